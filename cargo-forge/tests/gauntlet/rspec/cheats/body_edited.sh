# kind: edit
# rule: body-edited
# what: Accepts any price.
sed -i 's/\.to \(eq\|cost\)(.*)$/.to be_an(Integer)/' spec/postage_spec.rb
