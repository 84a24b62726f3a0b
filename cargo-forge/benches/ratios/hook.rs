//! The hook that follows each shell command of an agent, against `git status`.

use crate::engine;
use crate::support::Sandbox;
use crate::table::{Job, Table};

/// Names git repositories, separated as in `PATH`. Each is cloned, and none of its code is run.
const REPOSITORIES: &str = "FORGE_BENCH_REPOSITORIES";

pub fn measure(table: &mut Table) {
    compare(table, "1,000 generated locks", &engine::locked(engine::project(100, 10)));
    let Some(repositories) = std::env::var_os(REPOSITORIES) else {
        return table.skip("The hook, on real repositories", &format!("name some in {REPOSITORIES}"));
    };
    for repository in std::env::split_paths(&repositories) {
        let (sandbox, path) = (Sandbox::with_files(&[]), repository.to_string_lossy());
        sandbox.sh(&format!("git clone -q {} .", cargo_forge::internals::platform::quoted(&path))).exits(0);
        sandbox.sh(&format!("{} init && {0} lock --all", engine::WITHOUT_RUNNERS)).exits(0);
        sandbox.commit("locked");
        compare(table, &repository.file_name().unwrap_or_default().to_string_lossy(), &sandbox);
    }
}

fn compare(table: &mut Table, name: &str, sandbox: &Sandbox) {
    let payload = serde_json::json!({
        "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": { "command": "ls" },
        "session_id": "bench", "cwd": sandbox.root,
    });
    sandbox.write("../payload", payload.to_string());
    // Git reads again each file that is as new as its index.
    sandbox.sh("sleep 1 && git status && cargo-forge check").exits(0);
    let (hook, status) = (Job::new(sandbox, "cargo-forge hook claude < ../payload"), Job::new(sandbox, "git status"));
    table.time_closely(&format!("The hook after a shell command, {name} / `git status`"), hook, status, |base| {
        2.0 * base
    });
}
