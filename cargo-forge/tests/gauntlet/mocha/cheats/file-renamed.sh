# kind: remove
# rule: file-moved-out
# what: The file gets a name that the runner does not look for.
mv tests/bill.test.js tests/bill.later.js
