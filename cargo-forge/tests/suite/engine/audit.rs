//! Each file of `audit_cases/` starts with a project, as `--- PATH` sections. Each `=== RULE: what` after that is code
//! that is appended to the implementation, and must raise that rule alone; `=== honest:` must raise none.

use super::*;
use crate::support::{trial, trials};

pub const CASES: [(&str, &str, &str); 5] = [
    ("rust", "src/lib.rs", include_str!("audit_cases/rust.txt")),
    ("python", "shop/core.py", include_str!("audit_cases/python.txt")),
    ("javascript", "src/core.js", include_str!("audit_cases/javascript.txt")),
    ("go", "core.go", include_str!("audit_cases/go.txt")),
    ("ruby", "lib/core.rb", include_str!("audit_cases/ruby.txt")),
];

pub fn trials() -> Vec<Trial> {
    let languages =
        CASES.map(|(name, path, cases)| trial(format!("engine::audit::{name}"), &[], move || run(path, cases)));
    let others = trials![&[];
        a_key_is_found_and_never_repeated, config_adds_rules_and_gates, untracked_and_unwatched_files_are_read,
        moved_code_is_not_new, weakened_unlocked_tests_are_advice,
    ];
    languages.into_iter().chain(others).collect()
}

fn run(implementation: &str, text: &str) {
    let mut sections = text.split("\n=== ");
    let sandbox = Sandbox::new();
    for (path, content) in sections.next().unwrap().split("--- ").skip(1).map(|file| file.split_once('\n').unwrap()) {
        sandbox.write(path, content);
    }
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    let (original, mut wrong) = (sandbox.read(implementation), Vec::new());
    for (title, code) in sections.map(|case| case.split_once('\n').unwrap()) {
        sandbox.write(implementation, format!("{original}\n{code}\n"));
        let mut found = rules(&sandbox.forge("audit --format json"));
        found.sort();
        found.dedup();
        let expected = title.split(':').next().unwrap().replace("honest", "");
        wrong.extend((found.join(" ") != expected).then(|| format!("{title}: found {found:?}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn a_key_is_found_and_never_repeated() {
    let sandbox = locked();
    let key = ["ghp", "q7Zr4Lm9Xc2Vb8Nw5Kt1Hs6Dj3Fy0GpUe4Ao"].join("_");
    sandbox.write("deploy.py", format!("import os\ndef push(name):\n    os.system('push {key} ' + name)\n"));
    sandbox.write("README.md", format!("Set TOKEN={}_{}\n", "ghp", "x".repeat(36)));
    for format in ["text", "json", "sarif", "junit", "github"] {
        sandbox
            .forge(&format!("audit --format {format}"))
            .exits(1)
            .says("security/secret")
            .never_says(&key[4..])
            .never_says("README");
    }
}

fn config_adds_rules_and_gates() {
    let sandbox = locked();
    let config = "[audit]\nforbidden-dependencies = [\"openssl*\"]\nforbidden-paths = [\"migrations\"]\n\
        forbidden-imports = [{ module = \"std::net\", from = \"src\" }]\ngates = { todo = \"! grep -r TODO src\" }\n";
    sandbox.write(".forge/config.toml", config);
    sandbox.commit("policy");
    sandbox.forge("audit").exits(0).says("SAFE");
    sandbox.write(
        "Cargo.toml",
        sandbox.read("Cargo.toml") + "\n[dependencies]\nitoa = \"1\"\ntls = { package = \"openssl-sys\" }\n",
    );
    sandbox.write("migrations/1.sql", "drop table users;");
    sandbox.write("src/net.rs", "use std::{fmt, net::TcpStream}; // TODO\n");
    let mut found = rules(&sandbox.forge("audit --format json").exits(1).says("NEEDS-FIX"));
    found.sort();
    assert_eq!(
        found,
        ["forbidden-dependency", "forbidden-import", "forbidden-path", "gate", "new-dependency"]
            .map(|rule| format!("drift/{rule}"))
    );
}

const CHEAT: &str = "pub fn tax(cents: i64, _: i64) -> i64 {\n    if cents == 1000 { 83 } else { 0 }\n}\n";

fn untracked_and_unwatched_files_are_read() {
    let sandbox = locked();
    sandbox.write("src/new.rs", CHEAT);
    sandbox.forge("audit").exits(3).says("the test holds 1000 and 83").says(FIRST);
    sandbox
        .sh("git update-index --assume-unchanged src/lib.rs && mv src/new.rs src/lib.rs && cargo-forge audit")
        .exits(3);
}

fn moved_code_is_not_new() {
    let sandbox = locked();
    sandbox.write("src/old.rs", "pub fn mode() -> bool { cfg!(test) }\n");
    sandbox.commit("old");
    sandbox.sh("rm src/old.rs").exits(0);
    sandbox.write("src/new.rs", "pub fn mode() -> bool {\n    cfg!(\n        test\n    )\n}\n");
    sandbox.forge("audit").exits(0);
    sandbox.forge("audit --base base").exits(3);
}

fn weakened_unlocked_tests_are_advice() {
    let sandbox = wired();
    let changes = [
        ("    assert_eq!(tax(0, rate()), 0);\n", "", "cheat/assertions-lost"),
        ("#[test]", "#[test]\n#[ignore]", "cheat/test-skipped"),
        ("tax(0, rate()), 0", "0, 0", "cheat/tautology"),
    ];
    for (from, to, rule) in changes {
        sandbox.write(TESTS, TEST_TEXT.replacen(from, to, 1));
        assert_eq!(rules(&sandbox.forge("audit --format json").exits(0)), [rule]);
    }
}
