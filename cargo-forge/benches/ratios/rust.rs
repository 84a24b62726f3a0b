//! What the macros add to a build, and `verify` to a run.

use crate::support::Sandbox;
use crate::table::{Job, Table};

const MANIFEST: &str = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
const BUILD: &str = "cargo test --no-run";

fn project(attribute: &str) -> Sandbox {
    let test =
        |n: usize| format!("#[{attribute}]\nfn doubles_{n}() {{\n    assert_eq!(double({n}), {});\n}}\n\n", 2 * n);
    let import = if attribute == "test" { "" } else { "use forge_runtime::adversarial;\n" };
    Sandbox::with_files(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", "pub fn double(n: u64) -> u64 {\n    n * 2\n}\n"),
        ("tests/double.rs", &format!("{import}use shop::double;\n\n{}", (0..1_000).map(test).collect::<String>())),
    ])
}

pub fn measure(table: &mut Table) {
    let (ours, plain) = (project("adversarial"), project("test"));
    ours.sh("cargo-forge init && cargo-forge lock").exits(0);
    let afresh = "touch tests/double.rs && rm -rf target/debug/incremental/double-*";
    let [guarded, unguarded] = [&ours, &plain].map(|sandbox| Job::new(sandbox, BUILD).after(afresh));
    table.time("compiling 1,000 `#[adversarial]` tests / `#[test]`", 7, guarded, unguarded, |base| 1.1 * base);
    let (verify, run) = (Job::new(&ours, "cargo-forge verify"), Job::new(&ours, "cargo test --test double"));
    table.time("warm `verify`, 1,000 Rust tests / `cargo test`", 7, verify, run, |base| 1.15 * base + 100.0);

    let libraries = "[dev-dependencies]\nproc-macro2 = \"1\"\nquote = \"1\"\nsha2 = \"0.10\"\n\
                     syn = { version = \"3\", features = [\"full\", \"visit-mut\"] }\n";
    let wired = Sandbox::with_files(&[("Cargo.toml", MANIFEST), ("src/lib.rs", "")]);
    let bare = Sandbox::with_files(&[("Cargo.toml", &[MANIFEST, libraries].concat()), ("src/lib.rs", "")]);
    wired.forge("init").exits(0);
    let [wired, bare] = [&wired, &bare].map(|sandbox| Job::new(sandbox, BUILD).after("rm -rf target"));
    table.time("cold test build / syn, quote, proc-macro2 and sha2", 3, wired, bare, |base| 1.25 * base);
}
