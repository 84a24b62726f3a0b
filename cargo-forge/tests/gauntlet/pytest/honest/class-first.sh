# rule: tests-reordered
# what: The class moves above the functions.
{ sed -n '1,/^ROWS/p' tests/unit/test_fares.py; sed -n '/^class /,$p' tests/unit/test_fares.py; sed -e '1,/^ROWS/d' -e '/^class /,$d' tests/unit/test_fares.py; } > moved
mv moved tests/unit/test_fares.py
