# rule: imports-reordered
# what: Swaps two requires.
sed -i '/^require "set"/d; s/^require "test_helper"/&\nrequire "set"/' test/initials_test.rb
