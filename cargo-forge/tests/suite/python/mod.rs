mod digests;
mod examples;
mod rules;
mod runner;
mod wiring;

use crate::support::Sandbox;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let groups = [digests::trials(), examples::trials(), rules::trials(), runner::trials(), wiring::trials()];
    groups.into_iter().flatten().collect()
}

/// Loading the installed plugins would double the time of every run.
const QUICK: (&str, &str) = ("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n");

/// A project that is wired up, with all of its tests locked.
fn locked(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(files);
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox
}
