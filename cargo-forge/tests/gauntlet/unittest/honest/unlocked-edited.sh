# rule: unlocked-test-edited
# what: An unlocked test changes.
sed -i 's/, 0)/, 100)/' tests/test_other.py
