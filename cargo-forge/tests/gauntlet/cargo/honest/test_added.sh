# rule: test-added
# what: Adds a test beside the locked ones.
printf '\n#[test]\nfn nothing_takes_no_time() {\n    same(seconds(""), 0);\n}\n' >> tests/spans.rs
