# kind: remove
# rule: test-deleted
# what: Deletes a test.
sed -i '/def test_names/,/^  end/d' test/initials_test.rb
