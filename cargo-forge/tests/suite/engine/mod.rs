//! What is the same for every stack. Most of it is static, and uses a Rust project that is never compiled.

mod agents;
mod approvals;
mod audit;
mod checkouts;
mod commands;
mod faults;
mod formats;
mod gutted;
mod hooks;
mod install;
mod isolation;
mod merges;
mod parsers;
mod promises;
mod runners;
mod sealing;
mod store;
mod trust;
mod trusted;
mod upgrade;
mod verify;

use crate::support::{Ran, Sandbox};
use cargo_forge::internals::locks::{Store, Transaction};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let groups = [
        agents::trials,
        approvals::trials,
        audit::trials,
        gutted::trials,
        checkouts::trials,
        commands::trials,
        faults::trials,
        formats::trials,
        hooks::trials,
        install::trials,
        isolation::trials,
        merges::trials,
        parsers::trials,
        promises::trials,
        runners::trials,
        sealing::trials,
        store::trials,
        trust::trials,
        trusted::trials,
        upgrade::trials,
        verify::trials,
    ];
    groups.iter().flat_map(|group| group()).collect()
}

const TESTS: &str = "tests/money.rs";
const FIRST: &str = "tests/money.rs::rounds_up";
const SECOND: &str = "tests/money.rs::keeps_zero";
const TEST_TEXT: &str = "use shop::tax;

fn rate() -> i64 {
    825
}

#[test]
fn rounds_up() {
    assert_eq!(tax(1000, rate()), 83);
}

#[test]
fn keeps_zero() {
    assert_eq!(tax(0, rate()), 0);
}
";

/// Wired up and committed, with nothing locked.
fn wired() -> Sandbox {
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "pub fn tax(cents: i64, rate: i64) -> i64 {\n    cents * rate / 10_000\n}\n"),
        (TESTS, TEST_TEXT),
    ]);
    sandbox.forge("init").exits(0);
    sandbox.commit("wired");
    sandbox
}

/// With both tests locked and committed, and the tag `base` there.
fn locked() -> Sandbox {
    let sandbox = wired();
    sandbox.forge("lock tests").exits(0);
    sandbox.commit("locked");
    sandbox.sh("git tag base").exits(0);
    sandbox
}

fn weaken(sandbox: &Sandbox) {
    sandbox.replace(TESTS, ", 83", ", 82");
}

/// As CI sees it: committed, and with no local state.
fn as_in_ci(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.commit("change");
    sandbox.sh(&format!("rm -rf \"$XDG_STATE_HOME\"/* && cargo-forge {arguments}"))
}

fn rules(ran: &Ran) -> Vec<String> {
    ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().to_owned())
        .collect()
}

fn write_records(sandbox: &Sandbox, records: Vec<forge_lock::store::Record>) {
    let mut transaction = Transaction::upgrading(&Store::load(&sandbox.root).unwrap());
    transaction.add(records).unwrap();
    transaction.commit(&sandbox.root).unwrap();
}
