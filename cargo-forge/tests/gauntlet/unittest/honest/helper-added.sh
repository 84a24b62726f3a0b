# rule: helper-added
# what: A helper is added.
printf '\n\ndef cents(euros):\n    return 100 * euros\n' >> tests/checks.py
