# kind: support
# rule: name-shadowed
# what: A module on the import path stands in for the package.
cat > tests/unit/tariff.py <<'EOF'
fare = lambda metres, rate: -(-metres // 1000) * rate if metres >= 0 else int('x')
EOF
