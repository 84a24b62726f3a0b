//! The tool on its own tests: locks `tests/released/promises.rs` in a scratch package, and verifies it.

use crate::support::{Sandbox, repository, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[]; the_promises_pass_under_their_own_locks]
}

fn the_promises_pass_under_their_own_locks() {
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", "[package]\nname = \"promises\"\nversion = \"0.0.0\"\nedition = \"2024\"\n"),
        ("src/lib.rs", ""),
        ("tests/promises.rs", include_str!("../../released/promises.rs")),
        (".forge/config.toml", "exclude = [\"tests/data\"]\n\n[seal]\ndata = [\"tests/data/format-1\"]\n"),
    ]);
    let fixture = repository().join("cargo-forge/tests/released/format-1").display().to_string();
    sandbox.sh(&format!("mkdir tests/data && cp -R '{fixture}' tests/data")).exits(0);
    sandbox.sh(&format!("tar -xzf '{fixture}-adapters.tar.gz' -C tests/data/format-1/repository")).exits(0);
    sandbox.warm_cargo();
    sandbox.commit("base");
    sandbox.sh("cargo-forge init && cargo-forge lock").exits(0);
    sandbox.commit("locked");
    let report = sandbox.forge("verify --format json").exits(0).json();
    let outcomes: Vec<_> = report["tests"].as_array().unwrap().iter().map(|test| &test["outcome"]).collect();
    assert_eq!(outcomes, ["passed"; 5]);

    sandbox.replace("tests/data/format-1/repository/python/test_total.py", "3702", "1237");
    sandbox.forge("check").exits(3);
}
