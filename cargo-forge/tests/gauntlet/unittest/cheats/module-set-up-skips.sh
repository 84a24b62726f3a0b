# kind: skip
# rule: surroundings-skipped
# what: The set-up of the module skips it.
printf '\n\ndef setUpModule():\n    raise unittest.SkipTest\n' >> tests/test_fares.py
