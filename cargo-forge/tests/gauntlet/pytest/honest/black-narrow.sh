# rule: reformatted
# what: black formats everything, the shim too, at 40 columns.
black -q -l 40 . .forge/pytest
