# rule: test-added
# what: A new test joins the locked suite, with a title that a locked table could also give.
sed -i '$d' tests/bill.test.js
cat >> tests/bill.test.js <<'EOF'

  it('loses nothing of a snack', () => {
    assert.deepEqual(sum(split(5, 2)), 5);
  });
});
EOF
