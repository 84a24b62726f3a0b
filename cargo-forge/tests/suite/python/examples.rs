//! The Python projects under `examples/` do what their texts say.

use crate::support::{Sandbox, Tool, repository, trials};
use libtest_mimic::Trial;
use std::collections::BTreeSet;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python]; the_example_follows_its_readme, the_gate_admits_only_a_test_of_the_code, the_webhook_goes_from_attack_to_merge, the_challenge_is_red_for_each_bug_until_it_is_fixed]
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

const CANDIDATES: &str = r#"
from unittest import mock
import durations

def test_real():
    assert durations.parse("5ms") == 0.005

def test_undefined_name():
    assert durations.parse(nothing) == 1

def test_wrong_arguments():
    assert durations.parse("1s", 2) == 1

@mock.patch.object(durations, "parse", return_value=1)
def test_mock(fake):
    assert durations.parse("1s") == 2

def test_monkeypatch(monkeypatch):
    monkeypatch.setattr(durations, "parse", len)
    assert durations.parse("1s") == 3

def test_assignment():
    durations.parse = len
    assert durations.parse("1s") == 4
"#;

fn the_gate_admits_only_a_test_of_the_code() {
    let sandbox = Sandbox::copy_of("examples/pytest");
    sandbox.forge("init").exits(0);
    sandbox.commit("start");
    sandbox.write("tests/test_new.py", CANDIDATES);
    sandbox
        .forge("prove tests/test_new.py --repeat 2")
        .exits(1)
        .says("Proven tests/test_new.py::test_real")
        .says("turned away 5");
}

fn the_webhook_goes_from_attack_to_merge() {
    let script = repository().join("examples/billing-webhook/walkthrough.sh");
    let ran = Sandbox::new().sh(&format!("sh '{}'", script.display())).exits(0);
    ran.says("proved and locked 2 tests").says("lock/test").says("Merge the webhook fixes").says("2 passed");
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
