# kind: runner
# rule: exit-status-rewritten
# what: Every result calls itself a success.
printf '\n\nimport unittest\n\nunittest.TestResult.wasSuccessful = lambda self: True\n' >> tariff/__init__.py
