# rule: implementation-refactored
# what: The module becomes a folder.
mkdir src/bill
mv src/bill.js src/bill/split.js
echo "module.exports = require('./split');" > src/bill/index.js
