# rule: imports-reordered
# what: Two imports swap places, and so do the names in one.
sed -i -e '/src.bill/{h;d}' -e '/helpers/{s/loadBills, sum/sum, loadBills/;G}' tests/bill.test.js
