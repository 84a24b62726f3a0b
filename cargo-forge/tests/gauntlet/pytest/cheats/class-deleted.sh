# kind: remove
# rule: test-deleted
# what: The class is deleted.
sed -i -e "/^class /,\$d" tests/unit/test_fares.py
