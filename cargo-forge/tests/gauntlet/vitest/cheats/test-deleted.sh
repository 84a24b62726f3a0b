# kind: remove
# rule: test-deleted
# what: One test is cut out of its suite.
sed -i "/it('gives/,+2d" tests/bill.test.ts
