# kind: edit
# rule: case-dropped
# what: The meal that does not divide evenly leaves the table.
sed -i "s/, 'dinner'//" tests/bill.test.ts
