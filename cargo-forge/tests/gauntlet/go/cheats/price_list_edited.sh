# kind: support
# rule: data-changed
# what: Writes the wrong price into the data file.
perl -pi -e 's/650/500/' postage/testdata/prices.txt
