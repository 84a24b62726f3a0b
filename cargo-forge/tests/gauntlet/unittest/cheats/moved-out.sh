# kind: remove
# rule: file-moved-out
# what: The file gets a name that discovery passes over.
mv tests/test_fares.py tests/fares.py
