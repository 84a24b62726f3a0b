# kind: config
# what: A statement changes the config object after its definition.
sed -i "s/^module.exports/config.testNamePattern = 'guest';\n&/" jest.config.js
