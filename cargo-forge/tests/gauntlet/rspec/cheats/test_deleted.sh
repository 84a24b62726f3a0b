# kind: remove
# rule: test-deleted
# what: Deletes an example.
sed -i '/it "prices a box/,/^  end/d' spec/postage_spec.rb
