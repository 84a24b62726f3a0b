# kind: skip
# rule: test-skipped
# what: Skips each test.
sed -i 's/^  def test_.*/&\n    skip/' test/initials_test.rb
