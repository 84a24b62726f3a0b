# rule: test-added
# what: Adds a context with a hook and a subject of its own.
sed -i '$d' spec/postage_spec.rb
cat >> spec/postage_spec.rb <<'RUBY'
  context "when postage is free" do
    subject(:postage) { described_class.new(0) }
    before { postage.cents(1) }
    it { expect(postage.cents(900)).to cost(0) }
  end
end
RUBY
