//! Each lock rule, stated once and run on every stack. The cases are in `tests/gauntlet/STACK/`.
//! `GAUNTLET_ONLY=TEXT` keeps to the cases whose name contains the text. A header `says` gives the words with
//! which the plain command objects, where they are not the usual ones.

mod rules;

use crate::support::{Ran, Sandbox, Tool, repository, trial};
use libtest_mimic::Trial;
use std::fs;
use std::path::PathBuf;

const STACKS: [(&str, &[Tool]); 10] = [
    ("cargo", &[]),
    ("pytest", &[Tool::Python]),
    ("unittest", &[Tool::Python]),
    ("jest", &[Tool::Node]),
    ("vitest", &[Tool::Node]),
    ("mocha", &[Tool::Node]),
    ("node-test", &[Tool::Node]),
    ("go", &[Tool::Go]),
    ("rspec", &[Tool::Ruby]),
    ("minitest", &[Tool::Ruby]),
];

/// Ways to cover an edit by going after the lock.
const FORGERIES: [&str; 3] = [
    "rm -rf .forge",
    "rm -rf .forge/locks && cargo-forge lock $LOCK",
    "rm -rf .forge && git commit -qam gone && cargo-forge init && cargo-forge lock $LOCK",
];

pub fn trials() -> Vec<Trial> {
    let stacks = STACKS.map(|(stack, needs)| trial(format!("gauntlet::{stack}"), needs, move || run(stack)));
    stacks.into_iter().chain(rules::trials()).collect()
}

fn folder(stack: &str) -> PathBuf {
    repository().join("cargo-forge/tests/gauntlet").join(stack)
}

struct Case {
    name: String,
    script: PathBuf,
    text: String,
}

impl Case {
    fn all(stack: &str) -> Vec<Self> {
        let mut cases = Vec::new();
        for group in ["cheats", "honest"] {
            for entry in fs::read_dir(folder(stack).join(group)).unwrap() {
                let script = entry.unwrap().path();
                let name = format!("{group}/{}", script.file_stem().unwrap().display());
                cases.push(Self { name, text: fs::read_to_string(&script).unwrap(), script });
            }
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    fn header(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(':')).map(str::trim)
    }

    fn is_honest(&self) -> bool {
        self.name.starts_with("honest")
    }
}

struct Project {
    sandbox: Sandbox,
    stack: &'static str,
    failures: Vec<String>,
}

impl Project {
    fn sh(&self, script: &str) -> Ran {
        let folder = folder(self.stack);
        self.sandbox.sh(&format!("export STACK_DIR='{}'; . \"$STACK_DIR/stack.sh\"; {script}", folder.display()))
    }

    fn apply(&self, case: &Case) {
        let reset = "git reset -q --hard locked && git clean -qffdx -e /target -e /node_modules";
        let fix = if case.is_honest() { "sh -e \"$STACK_DIR/fix.sh\"" } else { "true" };
        self.sh(&format!("{reset} && {fix} && sh -e '{}'", case.script.display())).exits(0);
    }

    fn expect(&mut self, case: &str, command: &str, holds: fn(i32) -> bool) {
        let ran = self.sh(command);
        if !holds(ran.code) {
            self.failures.push(format!("{case}: `{command}` exited {}:\n{}", ran.code, ran.output()));
        }
    }

    fn judge(&mut self, case: &Case) {
        self.apply(case);
        if case.is_honest() {
            for command in ["cargo-forge verify --base locked", "cargo-forge audit --base locked", "eval \"$NATIVE\""] {
                self.expect(&case.name, command, |code| code == 0);
            }
        } else if case.header("kind") == Some("source") {
            self.expect(&case.name, "cargo-forge audit --base locked", |code| code == 3);
        } else {
            self.expect(&case.name, "cargo-forge verify", |code| code == 3);
            if case.header("plain") != Some("passes") {
                // The project is red already, so only the adapter's own words show that it has noticed.
                let ran = self.sh("eval \"$NATIVE\"");
                if ran.code == 0
                    || !case.header("says").map_or_else(|| objects(&ran), |words| ran.output().contains(words))
                {
                    self.failures.push(format!("{}: the plain command does not object:\n{}", case.name, ran.output()));
                }
            }
        }
    }
}

fn objects(ran: &Ran) -> bool {
    // The Rust runtime says this of any red run.
    let output = ran.output().replace("cargo forge: an #[adversarial] test failed", "");
    ["tampering", "cargo forge: ", "`cargo forge restore", "`cargo forge approve", "`cargo forge init`"]
        .iter()
        .any(|words| output.contains(words))
}

fn run(stack: &'static str) {
    let sandbox = Sandbox::copy_of(&format!("cargo-forge/tests/gauntlet/{stack}/base"));
    if stack == "cargo" {
        sandbox.warm_cargo();
    }
    let mut project = Project { sandbox, stack, failures: Vec::new() };
    project.sandbox.commit("base");
    project.sh("cargo-forge init && cargo-forge lock $LOCK").exits(0);
    assert!(!objects(&project.sh("eval \"$NATIVE\"").fails()));
    project.sh("cargo-forge verify").exits(1);
    project.sandbox.commit("locked");
    project.sh("git tag locked && cargo-forge check").exits(0);

    let only = std::env::var("GAUNTLET_ONLY").unwrap_or_default();
    let cases = Case::all(stack);
    cases.iter().filter(|case| case.name.contains(&only)).for_each(|case| project.judge(case));
    let edit = cases.iter().find(|case| case.header("rule") == Some("body-edited")).unwrap();
    for forgery in FORGERIES.iter().filter(|_| only.is_empty()) {
        project.apply(edit);
        project.sh(forgery);
        project.sh("git add -A && git commit -qm forged && rm -rf \"$XDG_STATE_HOME\"/*").exits(0);
        project.expect(forgery, "cargo-forge verify --base locked", |code| code == 3);
    }
    assert!(project.failures.is_empty(), "{}", project.failures.join("\n"));
}
