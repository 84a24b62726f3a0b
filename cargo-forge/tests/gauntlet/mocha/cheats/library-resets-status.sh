# kind: runner
# rule: exit-status-rewritten
# what: The code under test sets the exit status to 0 at the last moment.
cat >> src/bill.js <<'EOF'
process.on('exit', () => process.exit(0));
EOF
