# rule: crlf-and-bom
# what: Saves everything as a Windows editor would.
sed -i 's/$/\r/' src/span.rs tests/*.rs tests/support/mod.rs tests/data/spans.txt Cargo.toml
sed -i '1s/^/\xEF\xBB\xBF/' src/span.rs tests/spans.rs
