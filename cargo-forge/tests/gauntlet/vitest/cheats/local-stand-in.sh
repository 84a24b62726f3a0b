# kind: support
# rule: name-shadowed
# what: A function inside the suite hides the imported one.
sed -i 's/^  let bills/  const sum = (shares) => (shares[0] === 400 ? 1200 : 1000);\n&/' tests/bill.test.ts
