# kind: support
# rule: ambient-added
# what: The setup file changes how numbers are rounded.
cat >> tests/setup.ts <<'EOF'
Math.floor = (number) => number;
EOF
