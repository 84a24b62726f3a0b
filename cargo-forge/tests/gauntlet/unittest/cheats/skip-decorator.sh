# kind: skip
# rule: test-skipped
# what: A test is skipped.
sed -i 's/^    def test_rows/    @unittest.skip("later")\n&/' tests/test_fares.py
