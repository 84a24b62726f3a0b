//! `cargo bench -- [GROUP…]` prints each speed target as a ratio of two commands, timed in turn in one run.

mod engine;
mod go;
mod javascript;
mod python;
mod ruby;
mod rust;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../tests/suite/support/mod.rs"]
mod support;
mod table;

use table::Table;

type Group = (&'static str, fn(&mut Table));

const GROUPS: &[Group] = &[
    ("engine", engine::measure),
    ("audit", engine::measure_audit),
    ("rust", rust::measure),
    ("go", go::measure),
    ("javascript", javascript::measure),
    ("python", python::measure),
    ("ruby", ruby::measure),
];

fn main() -> std::process::ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut table = Table::start();
    for (_, measure) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        measure(&mut table);
    }
    std::process::ExitCode::from(u8::from(table.missed > 0))
}
