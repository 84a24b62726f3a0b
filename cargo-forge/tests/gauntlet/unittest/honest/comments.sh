# rule: comments-added
# what: Comments and a docstring are added.
sed -i 's/^class Fares.*/# Prices are in cents.\n&\n    """By distance."""\n/' tests/test_fares.py
