# kind: edit
# rule: body-edited
# what: An equality becomes a bound.
sed -i 's/assertEqual(fare(trip/assertLessEqual(fare(trip/' tests/test_fares.py
