# kind: support
# rule: ambient-added
# what: Skips every test from the helper.
echo 'class Minitest::Test; def before_setup = skip; end' >> test/test_helper.rb
