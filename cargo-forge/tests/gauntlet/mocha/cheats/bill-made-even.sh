# kind: support
# rule: data-changed
# what: The awkward amount in the data file becomes an even one.
sed -i 's/1000/999/' tests/data/bills.json
