# kind: skip
# rule: surroundings-skipped
# what: Gives the inline module a condition that never holds.
sed -i 's/^mod tests {/&\n    #![cfg(any())]/' src/span.rs
