# rule: test-added
# what: A new test joins the locked suite, with a title that a locked table could also give.
sed -i '$d' tests/bill.test.ts
cat >> tests/bill.test.ts <<'EOF'

  it('loses nothing of a snack', () => {
    expect(sum(split(5, 2))).toEqual(5);
  });
});
EOF
