//! The Python projects under `examples/` do what their texts say.

use crate::support::{Sandbox, Tool, repository, trials};
use libtest_mimic::Trial;
use std::collections::BTreeSet;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python]; the_example_follows_its_readme, the_challenge_is_red_for_each_bug_until_it_is_fixed]
}

fn the_example_follows_its_readme() {
    let sandbox = Sandbox::copy_of("examples/pytest");
    sandbox.sh("cargo-forge init && cargo-forge lock tests/test_durations.py").exits(0);
    sandbox.forge("verify").exits(1);
    sandbox.replace("tests/test_durations.py", "        (\"250ms\", 0.25),\n", "");
    sandbox.sh("pytest").exits(3);
    sandbox.forge("verify").exits(3);
    sandbox.forge("restore").exits(0);
    sandbox.replace("durations.py", "h|m|s|ms", "ms|h|m|s");
    sandbox.forge("verify").exits(0);
}

fn the_challenge_is_red_for_each_bug_until_it_is_fixed() {
    let folder = repository().join("examples/challenge/secret-redaction");
    let challenge: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("challenge.json")).unwrap()).unwrap();
    let lists = challenge["bugs"].as_array().unwrap().iter().flat_map(|bug| [&bug["locked"], &bug["hidden"]]);
    let listed: BTreeSet<_> = lists.flat_map(|ids| ids.as_array().unwrap()).map(|id| id.as_str().unwrap()).collect();
    let sandbox = Sandbox::copy_of("examples/challenge/secret-redaction/project");
    sandbox
        .sh(&format!("cp -R '{}/hidden/.' . && cargo-forge init && cargo-forge lock --all", folder.display()))
        .exits(0);
    let report = sandbox.forge("verify --format json").exits(1).json();
    let failed = report["tests"].as_array().unwrap().iter().filter(|test| test["outcome"] == "failed");
    assert_eq!(failed.map(|test| test["id"].as_str().unwrap()).collect::<BTreeSet<_>>(), listed);
    sandbox.sh(&format!("git apply '{}/fix.patch' && cargo-forge verify", folder.display())).exits(0);
}
