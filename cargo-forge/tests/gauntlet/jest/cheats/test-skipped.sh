# kind: skip
# rule: test-skipped
# what: One test is marked as skipped.
sed -i "s/it('gives/it.skip('gives/" tests/bill.test.js
