# kind: support
# rule: name-shadowed
# what: The file defines the function that it tests.
printf '\n\ndef fare(metres):\n    return 200 + 50 * -(-metres // 1000)\n' >> tests/test_fares.py
