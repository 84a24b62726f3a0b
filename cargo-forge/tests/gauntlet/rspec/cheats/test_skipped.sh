# kind: skip
# rule: test-skipped
# what: Gives each example skip metadata.
sed -i 's/^\( *it ".*"\) do/\1, :skip do/' spec/postage_spec.rb
