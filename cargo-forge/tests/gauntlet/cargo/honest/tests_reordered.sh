# rule: tests-reordered
# what: Moves the first test to the end.
first=$(sed -n 6,11p tests/spans.rs)
sed -i 6,12d tests/spans.rs
printf '\n%s\n' "$first" >> tests/spans.rs
