# rule: helper-added
# what: The helpers gain an export.
cat >> tests/helpers.js <<'EOF'
module.exports.largest = (amounts) => Math.max(...amounts);
EOF
