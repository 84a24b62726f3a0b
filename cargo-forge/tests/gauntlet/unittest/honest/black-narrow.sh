# rule: reformatted
# what: black runs at 40 columns.
black -q -l 40 . .forge/unittest
