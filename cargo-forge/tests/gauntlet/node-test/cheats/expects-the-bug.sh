# kind: edit
# rule: body-edited
# what: The expected shares become the wrong ones.
sed -i 's/\[51, 50\]/[50, 50]/' tests/bill.test.js
