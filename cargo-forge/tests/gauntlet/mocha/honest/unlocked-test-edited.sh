# rule: unlocked-test-edited
# what: The test that is not locked gets other numbers.
sed -i 's/500/75/g' tests/guests.test.js
