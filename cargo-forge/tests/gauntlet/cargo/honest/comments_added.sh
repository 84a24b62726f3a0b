# rule: comments-added
# what: Documents a locked test and its helper.
sed -i 's|^#\[test\]|/// Seen in production.\n&|' tests/spans.rs
sed -i 's|^    assert_eq|    // Exactly.\n&|' tests/support/mod.rs
