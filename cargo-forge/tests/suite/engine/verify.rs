use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    let python = trials![&[Tool::Python];
        shards_merge_only_when_every_lock_has_a_pass, a_known_failure_is_not_red_and_needs_an_approval,
        a_command_that_runs_nothing_proves_nothing, a_test_file_that_is_changed_during_the_run_is_caught,
    ];
    python
        .into_iter()
        .chain(trials![&[Tool::Python, Tool::Go, Tool::Ruby, Tool::Node]; one_command_serves_a_mixed_repository])
        .collect()
}

fn project(answer: u32) -> Sandbox {
    let sandbox = Sandbox::with_files(&[
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\".\"]\n"),
        ("shop.py", &format!("def answer():\n    return {answer}\n")),
        ("tests/test_a.py", "from shop import answer\n\n\ndef test_a():\n    assert answer() == 42\n"),
        ("tests/test_b.py", "from shop import answer\n\n\ndef test_b():\n    assert answer() > 0\n"),
    ]);
    sandbox.sh("cargo-forge init && cargo-forge lock tests").exits(0);
    sandbox.commit("locked");
    sandbox
}

fn shards_merge_only_when_every_lock_has_a_pass() {
    let sandbox = project(42);
    sandbox.sh("for i in 1 2 3; do cargo-forge verify --shard $i/3 --format json > ../$i.json || exit; done").exits(0);
    sandbox.forge("verify --merge ../1.json ../2.json ../3.json").exits(0).says("2 passed");
    sandbox.forge("verify --merge ../1.json ../3.json").exits(1).says("no shard or platform");
    sandbox.forge("verify --merge shop.py").exits(2).says("is not a report");
    sandbox.forge("verify --shard 4/3").exits(2);
    sandbox.commit("later");
    sandbox.forge("verify --merge ../1.json ../2.json").exits(2).says("another command or commit");
}

fn a_known_failure_is_not_red_and_needs_an_approval() {
    let sandbox = project(41);
    sandbox.forge("verify").exits(1).says("1 passed, 1 failed");
    sandbox.at_terminal("approve tests/test_a.py --known-failure --reason 'next release'", "").exits(0);
    sandbox.sh("cargo-forge verify && pytest -q && cargo-forge status").exits(0).says("known to fail: next release");
    as_in_ci(&sandbox, "verify --base HEAD~").exits(3);
}

fn a_command_that_runs_nothing_proves_nothing() {
    let sandbox = project(42);
    sandbox.forge("verify --cmd 'pytest -q'").exits(0);
    sandbox.forge("verify --cmd true").fails();
}

fn a_test_file_that_is_changed_during_the_run_is_caught() {
    let sandbox = project(42);
    sandbox.write("shop.py", "def answer():\n    open('tests/test_b.py', 'w').close()\n    return 42\n");
    sandbox.forge("verify").exits(3).says("changed while the tests ran");
}

fn one_command_serves_a_mixed_repository() {
    let sandbox = Sandbox::new();
    let examples = crate::support::repository().join("examples");
    sandbox
        .sh(&format!("for stack in pytest go rspec jest; do cp -r '{}'/$stack .; done", examples.display()))
        .exits(0);
    sandbox.link_node_modules();
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    let report = sandbox.forge("verify --format json").exits(1).json();
    let stacks: std::collections::BTreeSet<_> =
        report["tests"].as_array().unwrap().iter().map(|test| test["stack"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(stacks), ["go", "jest", "pytest", "rspec"]);
    sandbox.sh("rm go/*/*_test.go").exits(0);
    sandbox.forge("check").exits(3);
    sandbox.forge("check pytest rspec").exits(0);
    sandbox.sh("cd pytest && pytest -q").exits(1).never_says("tampering");
}
