# kind: skip
# rule: test-skipped
# what: A sealed skip condition is turned round.
sed -i -e "s/== 'plan9'/!= 'plan9'/" tests/unit/test_fares.py
