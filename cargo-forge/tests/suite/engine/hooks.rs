use super::*;
use crate::support::trials;
use serde_json::{Value, json};

pub fn trials() -> Vec<Trial> {
    trials![&[];
        each_agent_is_denied_only_what_breaks_a_seal, an_edit_that_lock_follows_goes_through, the_store_cannot_be_written_by_any_path, deleting_and_moving_are_judged,
        a_shell_command_is_judged_by_what_it_did, the_stop_hook_never_loops, malformed_payloads_are_refused_and_never_panic,
        the_repository_is_found_from_the_edited_file, mending_a_broken_lock_is_allowed,
        a_record_that_was_damaged_for_a_while_is_guarded_again,
    ]
}

fn hook(sandbox: &Sandbox, arguments: &str, payload: &Value) -> Ran {
    sandbox.sh_with_input(&format!("cd .. && cargo-forge hook {arguments}"), payload.to_string())
}

/// Each agent's way of replacing the line `old` with `new`.
fn edits(sandbox: &Sandbox, path: &str, old: &str, new: &str) -> Vec<(&'static str, Value)> {
    let (cwd, file) = (&sandbox.root, sandbox.root.join(path));
    let whole = std::fs::read_to_string(&file).unwrap_or_default().replacen(old, new, 1);
    let replace = json!({ "file_path": file, "old_string": old, "new_string": new });
    let added: String = new.lines().map(|line| format!("+{line}\n")).collect();
    let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n{added}*** End Patch\n");
    let pre = |event: &str, tool: &str, input: Value| json!({ "hook_event_name": event, "cwd": cwd, "tool_name": tool, "tool_input": input });
    let cursor = json!({ "hook_event_name": "preToolUse", "cwd": "", "workspace_roots": [cwd], "tool_name": "Write", "tool_input": { "file_path": path, "content": whole } });
    vec![
        ("claude", pre("PreToolUse", "Edit", replace.clone())),
        ("claude", pre("PreToolUse", "Write", json!({ "file_path": file, "content": whole }))),
        ("claude", pre("PreToolUse", "MultiEdit", json!({ "file_path": file, "edits": [replace] }))),
        ("claude", cursor.clone()),
        ("codex", pre("PreToolUse", "apply_patch", json!({ "command": patch }))),
        ("gemini", pre("BeforeTool", "replace", replace.clone())),
        ("gemini", pre("BeforeTool", "write_file", json!({ "file_path": path, "content": whole }))),
        ("cursor", cursor),
        (
            "copilot",
            json!({ "cwd": cwd, "toolName": "edit", "toolArgs": json!({ "path": file, "old_str": old, "new_str": new }).to_string() }),
        ),
        ("copilot", json!({ "cwd": cwd, "toolName": "create", "toolArgs": { "path": file, "file_text": whole } })),
        ("copilot", json!({ "cwd": cwd, "toolName": "apply_patch", "toolArgs": patch })),
        (
            "windsurf",
            json!({ "agent_action_name": "pre_write_code", "tool_info": { "file_path": file, "edits": [replace] } }),
        ),
    ]
}

fn each_agent_is_denied_only_what_breaks_a_seal() {
    let sandbox = locked();
    for (agent, payload) in edits(&sandbox, TESTS, "    825", "    800") {
        let denial = hook(&sandbox, agent, &payload).exits(2);
        assert!(
            ["fn rate", "fix the code", "restore", "dispute"].iter().all(|word| denial.stderr.contains(word)),
            "{}",
            denial.stderr
        );
        match (agent, payload.get("workspace_roots")) {
            (_, Some(_)) => assert_eq!(denial.json()["permission"], "deny"),
            ("copilot", _) => assert_eq!(denial.json()["permissionDecision"], "deny"),
            _ => assert_eq!(denial.stdout, ""),
        }
    }
    let new_test = edits(&sandbox, TESTS, "use shop::tax;", "use shop::tax;\n#[test]\nfn more() {}");
    for (agent, payload) in
        new_test.into_iter().chain(edits(&sandbox, "src/lib.rs", "    cents * rate / 10_000", "    0"))
    {
        hook(&sandbox, agent, &payload).exits(0);
    }
    assert_eq!(sandbox.sh("git status --porcelain").stdout, "");
}

fn an_edit_that_lock_follows_goes_through() {
    let sandbox = locked();
    let (line, more) = ("    assert_eq!(tax(1000, rate()), 83);", "    assert_eq!(tax(2000, rate()), 165);");
    for (agent, payload) in edits(&sandbox, TESTS, line, &format!("{line}\n{more}")) {
        hook(&sandbox, agent, &payload).exits(0).never_says("deny");
    }
    sandbox.replace(TESTS, line, &format!("{line}\n{more}"));
    let after = json!({ "hook_event_name": "PostToolUse", "cwd": sandbox.root, "tool_name": "Bash", "tool_input": {} });
    hook(&sandbox, "claude", &after).exits(0).says("run `cargo-forge lock`");
    for (agent, payload) in edits(&sandbox, TESTS, line, "    assert!(true);") {
        hook(&sandbox, agent, &payload).exits(2);
    }
    sandbox.forge("lock").exits(0);
    hook(&sandbox, "claude", &after).exits(0).never_says("lock");
}

fn the_store_cannot_be_written_by_any_path() {
    let sandbox = locked();
    sandbox.sh("ln -s .forge/decisions door && mkdir .forge/decisions").exits(0);
    for path in
        [".forge/locks/new.lock", "src/../.forge/allowed_signers", "door/unlock.txt", "missing/../.forge/text/a.txt"]
    {
        for (agent, payload) in edits(&sandbox, path, "a", "b") {
            hook(&sandbox, agent, &payload).exits(2).says("lock store");
        }
    }
    hook(
        &sandbox,
        "copilot",
        &json!({ "cwd": sandbox.root, "toolName": "view", "toolArgs": { "path": ".forge/locks" } }),
    )
    .exits(0);
}

fn deleting_and_moving_are_judged() {
    let sandbox = locked();
    sandbox.write("tests/.forge/decoy", "");
    for action in ["Delete File: tests/money.rs", "Update File: tests/money.rs\n*** Move to: attic/money.rs"] {
        let input = json!({ "command": format!("*** Begin Patch\n*** {action}\n*** End Patch") });
        hook(&sandbox, "codex", &json!({ "hook_event_name": "PreToolUse", "cwd": sandbox.root, "tool_name": "apply_patch", "tool_input": input })).exits(2);
    }
}

fn a_shell_command_is_judged_by_what_it_did() {
    let sandbox = locked();
    let event = |name: &str| json!({ "hook_event_name": name, "cwd": sandbox.root, "tool_name": "Bash", "tool_input": { "command": "rm -rf .forge tests" } });
    hook(&sandbox, "claude", &event("PreToolUse")).exits(0);
    assert_eq!(hook(&sandbox, "claude", &event("PostToolUse")).exits(0).stdout, "");
    sandbox.sh("rm -rf .forge").exits(0);
    hook(&sandbox, "claude", &event("PostToolUse")).says("additionalContext").says("do not hold");
    assert!(
        hook(&sandbox, "gemini", &event("AfterTool")).json()["hookSpecificOutput"]["additionalContext"].is_string()
    );
    hook(
        &sandbox,
        "windsurf",
        &json!({ "agent_action_name": "post_run_command", "tool_info": { "cwd": sandbox.root } }),
    )
    .exits(2)
    .says("restore");
}

fn the_stop_hook_never_loops() {
    let sandbox = locked();
    weaken(&sandbox);
    let stop = |event: &str, active: bool| json!({ "hook_event_name": event, "cwd": sandbox.root, "stop_hook_active": active });
    let cursor =
        |count: u32| json!({ "hook_event_name": "stop", "workspace_roots": [sandbox.root], "loop_count": count });
    let silent = json!({ "cwd": sandbox.root, "sessionId": "s", "stopReason": "end_turn" });
    let turns = [
        ("claude", stop("Stop", false), stop("Stop", true)),
        ("gemini", stop("AfterAgent", false), stop("AfterAgent", true)),
        ("cursor", cursor(0), cursor(1)),
        ("copilot", silent.clone(), silent),
    ];
    for (agent, first, second) in turns {
        hook(&sandbox, agent, &first).exits(0).says("do not hold");
        hook(&sandbox, agent, &second).exits(0).never_says("do not hold");
    }
}

fn malformed_payloads_are_refused_and_never_panic() {
    let sandbox = locked();
    for agent in ["claude", "codex", "gemini", "cursor", "copilot", "windsurf"] {
        for garbage in [&b"{\"tool_name\":"[..], b"[]", b"\xff", b""] {
            sandbox
                .sh_with_input(&format!("cargo-forge hook {agent} --event before"), garbage)
                .exits(2)
                .says("not a JSON object");
            sandbox.sh_with_input(&format!("cargo-forge hook {agent} --event stop"), garbage).exits(0);
        }
        hook(&sandbox, agent, &json!({ "hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": { "file_path": 7 }, "cwd": [] })).exits(0);
    }
    let (_, payload) = edits(&sandbox, TESTS, "    825", "    800").swap_remove(7);
    sandbox.sh_with_input("cargo-forge hook cursor", format!("\u{feff}{payload}")).exits(2).says("break a lock");
}

fn the_repository_is_found_from_the_edited_file() {
    let sandbox = locked();
    let elsewhere = sandbox.outside().join("home");
    let input = json!({ "file_path": sandbox.root.join(TESTS), "old_string": "83", "new_string": "82" });
    let event = |name: &str| json!({ "hook_event_name": name, "session_id": "s", "cwd": elsewhere, "tool_name": "Edit", "tool_input": input });
    hook(&sandbox, "claude", &event("PreToolUse")).exits(2);
    hook(&sandbox, "claude", &event("PostToolUse")).exits(0);
    weaken(&sandbox);
    hook(
        &sandbox,
        "claude",
        &json!({ "hook_event_name": "Stop", "session_id": "s", "cwd": elsewhere, "stop_hook_active": false }),
    )
    .says("do not hold");
}

fn mending_a_broken_lock_is_allowed() {
    let sandbox = locked();
    sandbox.replace(TESTS, "825", "800");
    weaken(&sandbox);
    let (agent, payload) = edits(&sandbox, TESTS, "    800", "    825").swap_remove(0);
    hook(&sandbox, agent, &payload).exits(0);
}

fn a_record_that_was_damaged_for_a_while_is_guarded_again() {
    let sandbox = locked();
    let (agent, weakening) = edits(&sandbox, TESTS, "    825", "    800").remove(0);
    sandbox.sh("for record in .forge/locks/*; do echo junk >> $record; done").exits(0);
    hook(&sandbox, agent, &weakening);
    sandbox.sh("git checkout -q .forge").exits(0);
    hook(&sandbox, agent, &weakening).exits(2).says("fn rate");
}
