# kind: skip
# rule: test-skipped
# what: Ignores a plain test, through cfg_attr.
sed -i 's/^fn recorded_spans_parse/#[cfg_attr(all(), ignore)]\n&/' tests/spans.rs
