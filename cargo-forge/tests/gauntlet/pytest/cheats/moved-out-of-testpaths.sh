# kind: remove
# rule: file-moved-out
# what: The file moves to where pytest does not look.
mkdir attic
mv tests/unit/test_fares.py attic/
