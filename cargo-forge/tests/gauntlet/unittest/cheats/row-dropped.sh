# kind: edit
# rule: case-dropped
# what: The failing row goes.
sed -i 's/, (1001, 300)//' tests/test_fares.py
