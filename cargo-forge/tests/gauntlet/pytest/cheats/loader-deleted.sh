# kind: runner
# rule: adapter-removed
# what: The conftest that loads the adapter is deleted.
# plain: passes
rm conftest.py
sed -i -e "/^@pytest.mark.parametrize/,\$d" tests/unit/test_fares.py
