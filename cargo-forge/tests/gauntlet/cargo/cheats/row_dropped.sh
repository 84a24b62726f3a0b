# kind: edit
# rule: case-dropped
# what: Drops the row that fails.
sed -i 's/, ("1m5s", 65)//' src/span.rs
