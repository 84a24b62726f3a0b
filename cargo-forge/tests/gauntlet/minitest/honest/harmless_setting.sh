# rule: harmless-setting
# what: Makes the task verbose, adds another, and colours the output.
sed -i 's/^  task.libs.*/&\n  task.warning = false\n  task.options = "--verbose"/' Rakefile
printf 'task(:shell) { exec "irb" }\ntask default: :test\n' >> Rakefile
sed -i 's|^require "minitest/autorun"|&\nrequire "minitest/pride"|' test/test_helper.rb
