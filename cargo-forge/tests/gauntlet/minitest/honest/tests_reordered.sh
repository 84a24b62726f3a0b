# rule: tests-reordered
# what: Swaps the tests.
perl -0pi -e 's/^(  def test_names.*?^  end\n)\n(  def .*?^  end\n)/$2\n$1/ms' test/initials_test.rb
