# kind: support
# rule: data-changed
# what: The snapshot records the wrong shares.
sed -i 's/4 + 3/3 + 3/' tests/__snapshots__/bill.test.js.snap
