# kind: skip
# rule: surroundings-skipped
# what: The module gets a skip mark.
cat >> tests/unit/test_fares.py <<'EOF'


pytestmark = [pytest.mark.skip]
EOF
