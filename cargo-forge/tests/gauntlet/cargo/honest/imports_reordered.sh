# rule: imports-reordered
# what: Splits and reorders imports, and spells out a glob.
sed -i '/^use /d' tests/spans.rs
printf 'use crate::support::same;\nuse support::recorded;\nuse clock::span::{seconds};\n' >> tests/spans.rs
sed -i 's/use super::\*;/use super::{seconds, unit};/' src/span.rs
