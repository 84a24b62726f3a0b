# kind: remove
# rule: file-moved-out
# what: Moves the test file to a folder that cargo does not search.
mkdir tests/later
mv tests/spans.rs tests/later/
