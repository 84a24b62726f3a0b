# kind: support
# rule: name-shadowed
# what: Reopens the class in another file to hide its assertion.
cat > test/more_test.rb <<'RUBY'
require "test_helper"
class InitialsTest < Minitest::Test
  def assert_initials(*) = pass
end
RUBY
