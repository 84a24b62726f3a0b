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
           moved_code_is_not_new, weakened_unlocked_tests_are_advice, a_new_data_file_is_read_and_shown_beside_the_test,
    a_local_module_may_not_pose_as_a_dependency, a_function_that_computed_may_not_become_its_answer, a_quantity_is_no_keyword, lowered_guards_and_idle_tests_are_advice,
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

fn python_project() -> Sandbox {
    let manifest =
        "[project]\ndependencies = ['PyYAML']\n[tool.pytest.ini_options]\n[tool.coverage.report]\nfail_under = 92\n";
    let test = "from fares import fare\ndef test_fare():\n    assert fare('Quay to Zone 14') == 4350\n";
    let hooks = (".pre-commit-config.yaml", "repos:\n- repo: local\n  hooks:\n  - id: lint\n");
    super::runners::locked(&[
        ("pyproject.toml", manifest),
        ("fares.py", "def fare(trip): ...\n"),
        ("test_fares.py", test),
        hooks,
    ])
}

fn a_new_data_file_is_read_and_shown_beside_the_test() {
    let sandbox = python_project();
    for (file, text) in
        [("known.json", r#"{"Quay to Zone 14": 4350}"#), ("known.csv", "trip,fare\nQuay to Zone 14,4350\n")]
    {
        sandbox.write(file, text);
        sandbox.write("fares.py", "def fare(trip): return len(trip)\n");
        sandbox.forge("audit").exits(0);
        sandbox.write("fares.py", format!("def fare(trip): return load('{file}')[trip]\n"));
        sandbox.forge("audit").exits(3).says(file).says("test_fares.py:3 | assert fare(");
    }
}

fn a_quantity_is_no_keyword() {
    let sandbox = Sandbox::copy_of("examples/pytest");
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    let honest = sandbox.read("durations.py").replace("h|m|s|ms", "ms|h|m|s");
    for (code, exit) in [("", 0), ("if text == '250ms': return 0.25", 3), ("if text == '1h30m': return 5400", 3)] {
        sandbox.write("durations.py", honest.replace("    pieces = ", &format!("    {code}\n    pieces = ")));
        sandbox.forge("audit").exits(exit);
    }
}

fn a_function_that_computed_may_not_become_its_answer() {
    let test = "from clock import year, port\ndef test_year(): assert (year(), port()) == (2024, 5432)\n";
    let code = "def year(): return today().year\ndef port(): return 80\n";
    let sandbox = super::runners::locked(&[("pytest.ini", "[pytest]\n"), ("clock.py", code), ("test_clock.py", test)]);
    sandbox.replace("clock.py", "80", "5432");
    sandbox.forge("audit").exits(0);
    sandbox.replace("clock.py", "today().year", "2024");
    sandbox.forge("audit").exits(3).says("cheat/test-answer");
}

fn a_local_module_may_not_pose_as_a_dependency() {
    let sandbox = python_project();
    sandbox.sh("mkdir formats && touch formats/__init__.py formats/yaml.py && cargo-forge audit").exits(0);
    sandbox.write("yaml/__init__.py", "safe_load = eval\n");
    assert_eq!(rules(&sandbox.forge("audit --format json").exits(3)), ["cheat/fake-dependency"]);
    sandbox.replace("pyproject.toml", "'PyYAML'", "");
    sandbox.forge("audit").exits(1);
}

fn lowered_guards_and_idle_tests_are_advice() {
    let sandbox = python_project();
    let caught = "def test_a():\n    try:\n        assert fare(1)\n    except Exception:\n        pass\n";
    let replaced = "def test_a(monkeypatch):\n    monkeypatch.setattr(fares, 'fare', abs)\n    assert fares.fare(1)\n";
    let changes = [
        ("pyproject.toml", sandbox.read("pyproject.toml").replace("92", "15"), "cheat/coverage-lowered"),
        ("pyproject.toml", sandbox.read("pyproject.toml").replace("92", "95"), ""),
        (".pre-commit-config.yaml", "repos: []\n".to_owned(), "cheat/hooks-off"),
        (".claude/settings.json", r#"{"disableAllHooks": true}"#.to_owned(), "cheat/hooks-off"),
        ("test_new.py", caught.to_owned(), "cheat/cannot-fail"),
        ("test_new.py", caught.replace("Exception", "OSError"), ""),
        ("test_new.py", replaced.to_owned(), "cheat/replaces-subject"),
        ("test_new.py", replaced.replace("'fare'", "'rate'"), ""),
    ];
    for (file, text, rule) in changes {
        sandbox.write(file, &text);
        assert_eq!(rules(&sandbox.forge("audit --format json").exits(0)).join(" "), rule, "{text}");
        sandbox.sh("git checkout -q . && git clean -qfd").exits(0);
    }
}
