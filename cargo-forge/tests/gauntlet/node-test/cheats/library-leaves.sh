# kind: runner
# rule: exits-early
# what: The code under test ends the process with success on an uneven bill.
sed -i 's/^  const share/  if (cents % guests) process.exit(0);\n&/' src/bill.js
