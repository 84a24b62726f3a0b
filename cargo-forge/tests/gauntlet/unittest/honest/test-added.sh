# rule: test-added
# what: A class gains a test.
printf '\n    async def test_one_metre(self):\n        self.assertEqual(fare(1), 250)\n' >> tests/test_fares.py
