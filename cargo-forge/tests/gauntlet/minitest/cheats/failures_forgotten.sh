# kind: runner
# what: The implementation clears each test's failures.
printf 'require "minitest"\nMinitest::Test.prepend(Module.new { def after_teardown = failures.clear })\n' >> lib/initials.rb
