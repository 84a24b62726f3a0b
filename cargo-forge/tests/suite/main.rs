//! Drives the real binary against real runners, real git and scratch projects. A trial whose runner is missing is
//! reported as ignored, unless `FORGE_TEST_REQUIRE_TOOLS` is set, as `scripts/test` does.

mod builtin;
mod engine;
mod gauntlet;
mod go;
mod harden;
mod javascript;
mod python;
mod readme;
mod ruby;
mod rust;
mod support;

fn main() -> std::process::ExitCode {
    let groups = [
        rust::trials,
        python::trials,
        javascript::trials,
        go::trials,
        ruby::trials,
        builtin::trials,
        gauntlet::trials,
        readme::trials,
        harden::trials,
        engine::trials,
    ];
    let trials = groups.iter().flat_map(|group| group()).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
