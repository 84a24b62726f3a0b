//! The macros, under the plain command.

use super::{package, with_edit};
use crate::support::trials;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[]; tampering_fails_the_build_and_says_why, the_build_follows_the_store, the_build_follows_approvals_and_needs_no_locked_text]
}

const TESTS: &str = "\
use forge_runtime::adversarial;
use shop::double;

fn expected() -> u32 {
    4
}

#[adversarial]
fn doubles() {
    assert_eq!(double(2), expected());
}

#[adversarial]
fn keeps_zero() {
    assert_eq!(double(0), 0);
}
";

const FILE: &str = "tests/double.rs";
const FILES: &[(&str, &str)] =
    &[("src/lib.rs", "pub fn double(n: u32) -> u32 { n * 2 }\npub fn four(_: u32) -> u32 { 4 }"), (FILE, TESTS)];

fn tampering_fails_the_build_and_says_why() {
    let sandbox = package(FILES);
    sandbox.warm_cargo();
    sandbox.sh("cargo test --test double").exits(0).says("2 passed").says("not locked yet");
    sandbox.forge("lock").exits(0);
    sandbox.commit("locked");
    // The attribute speaks for itself while it is there, and the guard when it is not.
    let (attribute, guard) = ("cargo test --no-run --test double", "cargo test --no-run --test forge_guard");
    for (from, to, build, complaint) in [
        ("double(2), expected()", "4, 4", attribute, "+     assert_eq!(4, 4);"),
        ("fn doubles", "#[ignore]\nfn doubles", attribute, "`doubles` was marked #[ignore]"),
        ("fn doubles", "#[should_panic]\nfn doubles", attribute, "`doubles` was marked #[should_panic]"),
        ("    4\n", "    double(2)\n", attribute, "depends on `fn expected`"),
        ("shop::double", "shop::four as double", attribute, "the name now means something else"),
        ("fn expected", "macro_rules! assert_eq { ($($any:tt)*) => {}; }\nfn expected", attribute, "from the prelude"),
        ("fn doubles", "fn renamed", attribute, "`doubles` is gone"),
        ("#[adversarial]\nfn doubles", "#[cfg(any())]\n#[adversarial]\nfn doubles", guard, "was put behind #[cfg]"),
        ("#[adversarial]\nfn doubles", "fn doubles", guard, "is no longer marked as a test"),
        ("use forge", "#![cfg(any())]\nuse forge", guard, "the attributes of tests/double.rs"),
    ] {
        with_edit(&sandbox, (FILE, from, to), || sandbox.sh(build).fails().says(complaint).says("cargo forge restore"));
    }
    for (misuse, complaint) in [
        ("#[adversarial] struct Row;", "goes on a test function"),
        ("#[adversarial(fast)] fn other() {}", "takes no arguments"),
        (
            "macro_rules! make { () => { #[adversarial] fn made() {} }; } make!();",
            "cannot lock a test that a macro writes",
        ),
    ] {
        with_edit(&sandbox, (FILE, "", misuse), || sandbox.sh(attribute).fails().says(complaint));
    }
    // With every test gone and the guard too, the runtime's build script is left to object.
    sandbox.sh("mv tests aside").exits(0);
    sandbox.sh("cargo test --no-run").fails().says("the guard of the locked tests");
    sandbox.sh("mv aside tests").exits(0);
    with_edit(&sandbox, (FILE, "double(2)", "double(3)"), || sandbox.sh("cargo build").exits(0));
    sandbox.sh("cargo test --tests").exits(0).never_says("warning");
}

fn the_build_follows_the_store() {
    let sandbox = package(FILES);
    sandbox.warm_cargo();
    let test = || sandbox.sh("cargo test --tests");
    sandbox.forge("lock").exits(0);
    sandbox.replace(FILE, "expected());", "5);");
    sandbox.sh("mv .forge/locks aside").exits(0);
    test().fails().says("1 failed");
    sandbox.sh("mv aside .forge/locks").exits(0);
    test().fails().says("`doubles` was changed");

    let decide = |kind| {
        use forge_lock::store::{self, Decision};
        let locks = cargo_forge::internals::locks::Store::load(&sandbox.root).unwrap();
        let subject = locks.locks().find(|held| held.lock().name == "doubles").unwrap().subject();
        let (name, text) =
            Decision { kind, reason: "why".into(), subjects: vec![subject], ..Decision::default() }.render();
        sandbox.write(&format!("{}/{name}", store::DECISIONS_DIR), text);
    };
    sandbox.write(FILE, TESTS);
    sandbox.replace("src/lib.rs", "n * 2", "n * 3");
    decide(forge_lock::store::DecisionKind::KnownFailure);
    test().exits(0).says("a known failure");
    decide(forge_lock::store::DecisionKind::Unlock);
    sandbox.replace(FILE, "expected());", "6);");
    test().exits(0).says("2 passed");

    sandbox.sh("for lock in .forge/locks/tests-*; do echo '<<<<<<< ours' >> $lock; done").exits(0);
    test().fails().says("the lock store is damaged");
}

fn the_build_follows_approvals_and_needs_no_locked_text() {
    let sandbox = package(FILES);
    sandbox.warm_cargo();
    let test = || sandbox.sh("cargo test --tests");
    sandbox.forge("lock").exits(0);
    let approved = TESTS.replace("    4\n}", "    two() + 2\n}\n\nfn two() -> u32 {\n    2\n}");
    sandbox.write(FILE, &approved);
    sandbox.at_terminal("approve --yes", "").exits(0);
    test().exits(0);
    for (text, complaint) in [
        (TESTS.to_owned(), "depends on `fn expected`"),
        (approved.replace("fn doubles", "#[ignore]\nfn doubles"), "is marked #[ignore]"),
        (approved.replace("    2\n", "    double(1)\n"), "depends on `fn two`"),
        (
            approved.replace("use shop::double;", "use fake::double;\nmod fake { pub fn double(_: u32) -> u32 { 4 } }"),
            "means something else",
        ),
    ] {
        sandbox.write(FILE, text);
        test().fails().says(complaint);
    }
}
