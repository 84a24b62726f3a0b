# rule: helper-added
# what: Adds an assertion to the shared module, and a helper for every test.
sed -i 's/^module.*/&\n  def assert_no_initials(name) = assert_initials("", name)/' test/test_helper.rb
echo 'class Minitest::Test; def any_name = "Al Bo"; end' >> test/test_helper.rb
