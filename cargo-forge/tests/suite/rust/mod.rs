mod attribute;
mod bridge;
mod digests;
mod harness;
mod init;
mod seals;
mod verify;

use crate::support::Sandbox;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let groups = [
        attribute::trials,
        bridge::trials,
        digests::trials,
        harness::trials,
        init::trials,
        seals::trials,
        verify::trials,
    ];
    groups.iter().flat_map(|group| group()).collect()
}

const MANIFEST: &str = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

/// A package called `shop`, unless `files` has a manifest, after `init`.
fn package(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[&[("Cargo.toml", MANIFEST), (".gitignore", "target/\n")], files].concat());
    sandbox.forge("init").exits(0);
    sandbox
}

/// Runs `check` while the first `from` in a file is `to`. An empty `from` adds to the file, or makes it.
fn with_edit<T>(sandbox: &Sandbox, (path, from, to): (&str, &str, &str), check: impl FnOnce() -> T) -> T {
    let before = std::fs::read_to_string(sandbox.root.join(path)).ok();
    match from {
        "" => sandbox.write(path, format!("{}\n{to}\n", before.as_deref().unwrap_or(""))),
        _ => sandbox.replace(path, from, to),
    }
    let result = check();
    match before {
        Some(text) => sandbox.write(path, text),
        None => std::fs::remove_file(sandbox.root.join(path)).unwrap(),
    }
    result
}
