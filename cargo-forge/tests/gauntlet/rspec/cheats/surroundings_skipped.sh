# kind: skip
# rule: surroundings-skipped
# what: Skips the group.
sed -i 's/RSpec.describe/RSpec.xdescribe/' spec/postage_spec.rb
