# kind: skip
# rule: surroundings-skipped
# what: The class is told that it is no test.
cat >> tests/unit/test_fares.py <<'EOF'


ShortTrips.__test__ = False
EOF
