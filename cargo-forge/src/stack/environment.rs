//! Keeps the user's environment from steering a run.

use std::env;
use std::process::Command;

/// Variables that select tests, rewrite snapshots or inject code. `*` stands for any text.
const SCRUBBED: &[&str] = &[
    "FORGE_*",
    "UPDATE_*",
    "*_UPDATE",
    "*_UPDATE_*",
    "BLESS",
    "LD_PRELOAD",
    "DYLD_INSERT_LIBRARIES",
    "BASH_ENV",
    "CARGO_TARGET_*_RUNNER",
    "RUST_TEST_NOCAPTURE",
    "NEXTEST*",
    "INSTA_*",
    "TRYBUILD",
    "SNAPSHOTS",
    "PYTEST_*",
    "PYTHONSTARTUP",
    "PYTHONINSPECT",
    "PYTHONOPTIMIZE",
    "NODE_OPTIONS",
    "NODE_TEST_CONTEXT",
    "MOCHA_OPTIONS",
    "JEST_*",
    "VITEST*",
    "npm_config_node_options",
    "npm_config_script_shell",
    "GOFLAGS",
    "SPEC_OPTS",
    "SPEC",
    "RUBYOPT",
    "TESTOPT*",
    "TEST_OPT*",
    "TEST",
    "MT_NO_PLUGINS",
];

/// Takes those variables from `command`, apart from the ones in `kept`.
pub fn scrub(command: &mut Command, kept: &[String]) {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if SCRUBBED.iter().any(|pattern| matches(pattern, &text)) && !kept.iter().any(|kept| *kept == text) {
            command.env_remove(&name);
        }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(head) else { return false };
    let mut tails = (0..=name.len()).filter_map(|skipped| name.get(skipped..));
    tails.any(|tail| matches(rest, tail))
}
