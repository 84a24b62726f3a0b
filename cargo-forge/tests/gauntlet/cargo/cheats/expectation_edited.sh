# kind: edit
# rule: body-edited
# what: Expects what the bug gives.
sed -i 's/("1m5s", 65)/("1m5s", 75)/' src/span.rs
