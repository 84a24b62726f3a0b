# rule: comments-added
# what: Comments, a docstring and annotations are added.
sed -i -e "s/^ROWS =/# metres, kilometres\nROWS: list =/" -e "s/(trips, rate):/(trips: list, rate: int) -> None:\n    'From the meter.'/" tests/unit/test_fares.py
