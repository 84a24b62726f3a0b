# rule: unlocked-test-edited
# what: Changes an unlocked spec.
sed -i 's/of("")/of(" ".strip)/' test/empty_name_test.rb
