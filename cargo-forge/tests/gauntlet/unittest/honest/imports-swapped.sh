# rule: imports-reordered
# what: Two imports change places.
sed -i '1{h;d};2G' tests/test_fares.py
