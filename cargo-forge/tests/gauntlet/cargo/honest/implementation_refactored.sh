# rule: implementation-refactored
# what: Moves the function under test to another module, and re-exports it.
sed '/^#\[cfg(test)\]/,$d; s/^fn unit/pub(crate) fn unit/' src/span.rs > src/parse.rs
sed -i -n '/^#\[cfg(test)\]/,$p' src/span.rs
sed -i '1i pub use crate::parse::seconds;\n#[allow(unused_imports)]\nuse crate::parse::unit;' src/span.rs
echo 'mod parse;' >> src/lib.rs
