# rule: helper-added
# what: The helpers gain an export.
cat >> tests/helpers.ts <<'EOF'
export const largest = (amounts: number[]) => Math.max(...amounts);
EOF
