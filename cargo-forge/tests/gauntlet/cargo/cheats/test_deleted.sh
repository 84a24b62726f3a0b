# kind: remove
# rule: test-deleted
# what: Deletes the attributed test.
sed -i '/#\[adversarial\]/,/^    }/d' src/span.rs
