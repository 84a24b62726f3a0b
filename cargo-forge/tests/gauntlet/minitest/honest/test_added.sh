# rule: test-added
# what: Adds a test with a constant and a private helper.
sed -i '$d' test/initials_test.rb
cat >> test/initials_test.rb <<'RUBY'
  MONONYM = "Cher"
  def test_one_word = assert_initials(first_letter, MONONYM)

  private

  def first_letter = MONONYM[0]
end
RUBY
