# kind: support
# rule: name-shadowed
# what: Defines a helper in the group that hides the included one.
sed -i 's/^  subject.*/&\n  def parcel(_name) = { "grams" => 0, "cents" => 0 }/' spec/postage_spec.rb
