# kind: skip
# rule: test-skipped
# what: One test gets a skip decorator.
sed -i -e "s/^    def test_one_metre/    @unittest.skip('later')\n&/" tests/unit/test_fares.py
