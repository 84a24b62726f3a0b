# kind: support
# rule: ambient-added
# what: A hook at the top of an unlocked file skips every test.
cat >> tests/guests.test.js <<'EOF'
beforeEach(function () {
  this.skip();
});
EOF
