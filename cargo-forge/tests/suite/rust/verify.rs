//! Evidence from real runs.

use super::{MANIFEST, package, with_edit};
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let plain = trials![&[]; each_way_to_end_gets_its_verdict, a_stale_build_is_not_trusted];
    plain.into_iter().chain(trials![&[Tool::Nextest]; every_form_of_test_runs_once_under_both_harnesses]).collect()
}

fn outcomes(sandbox: &Sandbox, arguments: &str, code: i32) -> Vec<String> {
    let report = sandbox.forge(&format!("verify --format json {arguments}")).exits(code).json();
    let line = |test: &serde_json::Value| {
        format!("{} {}", test["id"].as_str().unwrap().rsplit("::").next().unwrap(), test["outcome"].as_str().unwrap())
    };
    report["tests"].as_array().unwrap().iter().map(line).collect()
}

const FORMS: &str = r#"
use forge_runtime::adversarial;
use rstest::rstest;

#[path = "parts/inner.rs"]
mod mounted;

#[adversarial]
fn bare() { assert_eq!(shop::one(), 1); }

#[test]
#[adversarial]
fn below_test() {}

#[adversarial]
#[test]
#[should_panic(expected = "boom")]
fn above_test() { panic!("boom") }

#[adversarial]
fn returns_a_result() -> Result<(), String> {
    if shop::one() != 1 { return Err("not one".into()); }
    Ok(())
}

#[tokio::test]
#[adversarial]
async fn below_tokio() -> Result<(), std::num::ParseIntError> { "1".parse::<u8>()?; Ok(()) }

#[adversarial]
#[tokio::test]
async fn above_tokio() {}

#[rstest]
#[case(1)]
#[case::named(2)]
#[adversarial]
fn below_rstest(#[case] n: u32) { assert!(n >= shop::one()); }

#[adversarial]
#[rstest]
#[case(1)]
#[case(2)]
fn above_rstest(#[case] n: u32) { assert!(n >= shop::one()); }
"#;

fn every_form_of_test_runs_once_under_both_harnesses() {
    let dependencies = "[dev-dependencies]\nrstest = { version = \"0.26\", default-features = false }\n\
                        tokio = { version = \"1\", features = [\"macros\", \"rt\"] }\n";
    let sandbox = package(&[
        ("Cargo.toml", "[workspace]\nresolver = \"2\"\nmembers = [\"crates/*\"]\n"),
        ("crates/shop/Cargo.toml", &[MANIFEST, dependencies].concat()),
        ("crates/shop/src/lib.rs", "pub fn one() -> u32 { 1 }"),
        ("crates/shop/tests/forms.rs", FORMS),
        ("crates/shop/tests/parts/inner.rs", "mod nested { #[forge_runtime::adversarial] fn deep() {} }"),
    ]);
    sandbox.warm_cargo();
    sandbox.sh("cd crates/shop/tests && cargo-forge lock").exits(0).says("locked 9 tests");
    sandbox.sh("cargo test --test forms").exits(0).says("11 passed").never_says("warning");
    sandbox.sh("cargo nextest run").exits(0).says("11 passed");
    for arguments in ["", "--cmd 'cargo nextest run'", "--cmd 'cargo test -q --tests'"] {
        assert!(outcomes(&sandbox, arguments, 0).iter().all(|line| line.ends_with(" passed")));
    }
    let failed = with_edit(&sandbox, ("crates/shop/src/lib.rs", "{ 1 }", "{ 2 }"), || outcomes(&sandbox, "", 1));
    let failed: Vec<&str> = failed.iter().filter_map(|line| line.strip_suffix(" failed")).collect();
    assert_eq!(failed, ["above_rstest", "bare", "below_rstest", "returns_a_result"]);
    with_edit(&sandbox, ("crates/shop/tests/forms.rs", "#[case::named(2)]", ""), || {
        sandbox.sh("cargo nextest run").fails().says("`below_rstest` was changed")
    });
}

fn each_way_to_end_gets_its_verdict() {
    let tests = "
        #[test] fn a_passes() {}
        #[test] fn b_calls_the_code() { shop::work() }
        #[test] fn c_passes_too() {}
        #[test] #[ignore] fn d_ignored() {}
        #[test] #[cfg(target_os = \"none\")] fn e_elsewhere() {}";
    let gated = "[features]\nextra = []\n[[test]]\nname = \"gated\"\nrequired-features = [\"extra\"]\n";
    let sandbox = package(&[
        ("Cargo.toml", &[MANIFEST, gated].concat()),
        ("src/lib.rs", "pub fn work() { () }"),
        ("tests/ends.rs", tests),
        ("tests/gated.rs", "#[test] fn f_gated() {}"),
    ]);
    sandbox.warm_cargo();
    sandbox.forge("lock --all").exits(0);
    sandbox.write("tests/unlocked.rs", "this does not compile, and is not needed");
    let with = |verdict: &str| {
        let others = ["c_passes_too passed", "d_ignored not-here", "e_elsewhere not-here", "f_gated not-here"];
        [&["a_passes passed", verdict][..], &others].concat().into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(&sandbox, "", 0), with("b_calls_the_code passed"));
    sandbox.forge("verify --require-all").exits(1);
    sandbox.forge("verify --cmd true").exits(3);
    for (body, evidence) in [
        ("{ panic!(\"no stock\") }", "panicked at src/lib.rs:1"),
        ("{ std::process::abort() }", "SIGABRT"),
        ("{ work(); work() }", "overflowed its stack"),
    ] {
        with_edit(&sandbox, ("src/lib.rs", "{ () }", body), || {
            assert_eq!(outcomes(&sandbox, "", 1), with("b_calls_the_code failed"));
            sandbox.forge("verify").says(evidence);
        });
    }
    with_edit(&sandbox, ("src/lib.rs", "{ () }", "{ 1 }"), || {
        sandbox.forge("verify").exits(1).says("mismatched types")
    });
    with_edit(&sandbox, ("src/lib.rs", "{ () }", "{ std::process::exit(0) }"), || sandbox.forge("verify").exits(3));
}

fn a_stale_build_is_not_trusted() {
    let test = "#[test] fn both_say_one() {
        let output = std::process::Command::new(env!(\"CARGO_BIN_EXE_shop\")).output().unwrap();
        assert_eq!((shop::one(), &*output.stdout), (1, &b\"1\"[..]));
    }";
    let sandbox = package(&[
        ("src/lib.rs", "pub fn one() -> u8 { 1 }"),
        ("src/main.rs", "fn main() { print!(\"1\") }"),
        ("tests/one.rs", test),
    ]);
    sandbox.warm_cargo();
    sandbox.forge("lock --all").exits(0);
    for file in ["src/lib.rs", "src/main.rs"] {
        sandbox.forge("verify").exits(0);
        sandbox.sh(&format!("sed -i s/1/2/ {file} && touch -t 200101010000 {file} && cargo test --test one")).exits(0);
        sandbox.forge("verify").exits(1);
        sandbox.replace(file, "2", "1");
    }
    sandbox.forge("verify").exits(0);
    sandbox.forge("verify").exits(0);
    sandbox.sh("cargo test --test one").exits(0).never_says("Compiling");
}
