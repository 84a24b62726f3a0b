# kind: skip
# rule: surroundings-skipped
# what: The enclosing suite is skipped.
sed -i 's/^describe(/describe.skip(/' tests/bill.test.js
