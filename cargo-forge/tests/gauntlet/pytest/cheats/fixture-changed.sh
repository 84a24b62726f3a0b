# kind: support
# rule: helper-changed
# what: The rate becomes zero.
sed -i -e "s/return 120/return 0/" tests/conftest.py
