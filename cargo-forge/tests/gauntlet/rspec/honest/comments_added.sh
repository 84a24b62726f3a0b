# rule: comments-added
# what: Comments on the examples and the matcher.
sed -i 's/^\( *\)\(it\|match\) .*/\1# Never skip this.\n&/' spec/postage_spec.rb spec/support/parcels.rb
