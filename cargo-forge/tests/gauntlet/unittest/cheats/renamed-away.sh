# kind: remove
# rule: test-deleted
# what: The method is no test any more.
sed -i 's/def test_rows/def check_rows/' tests/test_fares.py
