# kind: runner
# rule: adapter-removed
# what: The module that loads the adapter goes.
# plain: passes
rm tests/test_forge_locks.py
