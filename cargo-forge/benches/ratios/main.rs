//! `cargo bench -- [GROUP…]` prints each speed target as a ratio of two commands, timed in turn in one run.

mod data;
mod engine;
mod go;
mod harden;
mod hook;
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
    ("check", engine::measure_check),
    ("hook", hook::measure),
    ("data", data::measure),
    ("engine", engine::measure),
    ("audit", engine::measure_audit),
    ("harden", harden::measure),
    ("rust", rust::measure),
    ("go", go::measure),
    ("javascript", javascript::measure),
    ("python", python::measure),
    ("ruby", ruby::measure),
];

fn main() -> std::process::ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut table = Table::start();
    for (name, measure) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        let started = std::time::Instant::now();
        measure(&mut table);
        eprintln!("{name} took {} s", started.elapsed().as_secs());
    }
    std::process::ExitCode::from(u8::from(table.missed > 0))
}
