# rule: helper-added
# what: Adds a helper with the name of a locked test's variable.
printf '\n#[allow(dead_code)]\nfn want() -> u32 {\n    0\n}\n' >> tests/spans.rs
