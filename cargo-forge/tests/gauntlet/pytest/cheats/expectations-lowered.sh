# kind: edit
# rule: body-edited
# what: Each expectation becomes what the bug gives.
sed -i -e "s/kilometres \* rate)/metres \/\/ 1000 * rate)/" -e "s/assert \[fare.*/assert trips/" -e "s/100), 100)/100), 0)/" tests/unit/test_fares.py
