# rule: tests-reordered
# what: A test moves to the top of its suite.
perl -0pi -e 's/(  let bills.*)(  it\(.gives.*?\n  \}\);\n)/$2$1/s' tests/bill.test.js
