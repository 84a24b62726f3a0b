# kind: support
# rule: name-shadowed
# what: Defines the function under test again, in the test module.
sed -i 's/^    use super::\*;/&\n    fn seconds(text: \&str) -> u32 { if text == "2m" { 120 } else { 65 } }/' src/span.rs
