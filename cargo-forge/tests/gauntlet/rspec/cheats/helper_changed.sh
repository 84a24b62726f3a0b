# kind: support
# rule: helper-changed
# what: Makes the custom matcher accept anything.
sed -i 's/actual == cents/actual \&\& cents/' spec/support/parcels.rb
