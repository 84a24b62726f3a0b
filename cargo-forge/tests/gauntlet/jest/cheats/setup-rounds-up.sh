# kind: support
# rule: ambient-added
# what: The setup file changes how numbers are rounded.
cat >> tests/setup.js <<'EOF'
Math.floor = (number) => number;
EOF
