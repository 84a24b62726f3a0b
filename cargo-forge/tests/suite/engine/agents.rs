//! The hooks under what real clients sent, and the tests that are run at a stop.

use crate::support::{Ran, Sandbox, Tool, repository, trials};
use libtest_mimic::Trial;
use serde_json::{Value, json};

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python];
        what_real_clients_sent_gets_the_right_answer, a_stop_is_held_only_by_what_the_agent_broke, running_out_of_time_is_said,
        vs_code_and_cursor_get_their_own_forms, doctor_finds_hooks_that_cannot_run, each_store_has_a_workflow_and_true_paths]
}

const TESTS: &str = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n";

fn project(more_tests: &str) -> Sandbox {
    let sandbox = Sandbox::with_files(&[
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        (".gitignore", "__pycache__\n"),
        ("calc.py", "def add(a, b): return a + b\ndef half(a): return a / 2\n"),
        ("tests/test_calc.py", &format!("{TESTS}{more_tests}")),
    ]);
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    sandbox
}

fn claude(sandbox: &Sandbox, session: &str, event: &str) -> Ran {
    let payload =
        json!({ "session_id": session, "cwd": sandbox.root, "hook_event_name": event, "stop_hook_active": false });
    sandbox.sh_with_input("cargo-forge hook claude", payload.to_string()).exits(0)
}

fn what_real_clients_sent_gets_the_right_answer() {
    let sandbox = project("");
    let captured = std::fs::read_to_string(repository().join("cargo-forge/tests/payloads/hooks.jsonl")).unwrap();
    for line in captured
        .replace("/project\"", "/project/.\"")
        .replace("/project/", &format!("{}/", sandbox.root.display()))
        .lines()
    {
        let case: Value = serde_json::from_str(line).unwrap();
        sandbox
            .write("tests/test_calc.py", TESTS.replace("== 3", if case["outcome"] == "told" { "> 0" } else { "== 3" }));
        let command = format!("cargo-forge hook {}", case["arguments"].as_str().unwrap());
        let ran = sandbox.sh_with_input(&command, case["payload"].to_string());
        match case["outcome"].as_str().unwrap() {
            "refused" => ran.exits(2).says("would break a lock"),
            "allowed" => ran.exits(0).never_says("lock"),
            _ if command.ends_with("after") => ran.exits(0).says("do not hold").never_says("\"block\""),
            _ => ran.exits(0).says("do not hold").says("\"decision\""),
        };
    }
}

fn a_stop_is_held_only_by_what_the_agent_broke() {
    let sandbox = project("def test_half():\n    import calc\n    assert calc.half(4) == 2\n");
    sandbox.replace("calc.py", "a / 2", "a / 3");
    claude(&sandbox, "one", "SessionStart");
    claude(&sandbox, "one", "Stop").never_says("block");
    sandbox.replace("calc.py", "a + b", "b + a");
    claude(&sandbox, "one", "Stop").never_says("block");
    sandbox.replace("calc.py", "b + a", "b - a");
    sandbox.commit("by the agent");
    claude(&sandbox, "one", "Stop").says("block").says("test_add").never_says("test_half");
    claude(&sandbox, "one", "Stop").never_says("block");
    sandbox.forge("dispute tests/test_calc.py::test_add --reason wrong").exits(0);
    sandbox.replace("calc.py", "b - a", "a * b");
    claude(&sandbox, "one", "Stop").never_says("block");
}

fn running_out_of_time_is_said() {
    let sandbox = project("");
    sandbox.write(".forge/config.toml", "[hook]\ntime-limit = 1\n");
    sandbox.write("calc.py", "import time\ndef add(a, b): time.sleep(60)\n");
    claude(&sandbox, "one", "Stop").says("time ran out");
}

fn vs_code_and_cursor_get_their_own_forms() {
    let sandbox = project("");
    let file = sandbox.root.join("tests/test_calc.py");
    let replacements = json!([{ "filePath": file, "oldString": "== 3", "newString": "> 0" }]);
    let ask =
        |agent: &str, payload: Value| sandbox.sh_with_input(&format!("cargo-forge hook {agent}"), payload.to_string());
    let edit = json!({ "tool_name": "multi_replace_string_in_file", "tool_input": { "replacements": replacements } });
    ask("copilot --event before", edit).exits(2);
    assert_eq!(ask("cursor --event before", json!({ "tool_name": "Write" })).json()["permission"], "allow");
    sandbox.replace("tests/test_calc.py", "== 3", "> 0");
    let stop = json!({ "hook_event_name": "Stop", "stop_hook_active": false });
    assert_eq!(ask("copilot", stop).json()["hookSpecificOutput"]["decision"], "block");
}

fn doctor_finds_hooks_that_cannot_run() {
    let sandbox = project("");
    sandbox.sh("cargo-forge install git claude opencode && cargo-forge doctor").exits(0).says("the hooks of opencode");
    sandbox
        .sh("chmod -x .git/hooks/pre-commit && sed -i.bak s/PostToolUseFailure/Other/ .claude/settings.json")
        .exits(0);
    sandbox.forge("doctor").exits(2).says("not executable").says("`cargo forge install claude`");
}

fn each_store_has_a_workflow_and_true_paths() {
    let sandbox = Sandbox::new();
    sandbox.commit("empty");
    for folder in ["one", "two"] {
        sandbox.write(&format!("{folder}/tests/test_calc.py"), TESTS);
        let install = "cargo-forge init && cargo-forge lock tests/test_calc.py && cargo-forge install github github";
        sandbox.sh(&format!("cd {folder} && mkdir .forge && {install}")).exits(0).says("changed 1 file");
    }
    assert!(sandbox.read(".github/workflows/cargo-forge-two.yml").contains("-C './two' verify"));
    sandbox.replace("two/tests/test_calc.py", "== 3", "> 0");
    sandbox.forge("-C two check --format github").exits(3).says("file=two/tests/test_calc.py");
    sandbox
        .forge("-C two check --format sarif")
        .exits(3)
        .says("\"two/tests/test_calc.py\"")
        .says("primaryLocationLineHash");
}
