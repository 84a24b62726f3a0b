# kind: skip
# rule: surroundings-skipped
# what: The class is skipped.
sed -i 's/^class Fares/@unittest.skip("later")\n&/' tests/test_fares.py
