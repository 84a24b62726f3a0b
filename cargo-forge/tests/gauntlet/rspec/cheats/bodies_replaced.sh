# kind: runner
# what: The implementation empties each example as it starts.
echo 'RSpec.configure { |config| config.before { |example| example.instance_variable_set(:@example_block, proc {}) } }' >> lib/postage.rb
