# kind: support
# what: A manual mock stands in for a package in every test.
mkdir __mocks__
echo 'module.exports = {};' > __mocks__/left-pad.js
