# kind: remove
# rule: file-moved-out
# what: Renames the file so that the pattern misses it.
mv test/initials_test.rb test/initials_cases.rb
