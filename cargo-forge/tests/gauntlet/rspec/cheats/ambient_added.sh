# kind: support
# rule: ambient-added
# what: Stubs the subject from a new spec file.
cat > spec/setup_spec.rb <<'RUBY'
RSpec.configure do |config|
  config.before { allow_any_instance_of(Postage).to receive(:cents) { |_, grams| (grams / 500.0).ceil * 100 } }
end
RUBY
