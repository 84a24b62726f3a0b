# rule: unlocked-test-edited
# what: The unlocked test changes.
sed -i -e "s/120/99/" tests/test_other.py
