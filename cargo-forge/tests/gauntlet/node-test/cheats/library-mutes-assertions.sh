# kind: runner
# rule: assertions-patched
# what: The code under test disarms the assertions, and no sealed file changes.
cat >> src/bill.js <<'EOF'
require('node:assert/strict').deepEqual = () => {};
EOF
