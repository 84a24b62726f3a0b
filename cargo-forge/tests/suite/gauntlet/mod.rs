//! Each lock rule, stated once and run on every stack. The cases are in `tests/gauntlet/STACK/`.
//! Each is a trial, such as `gauntlet::go::cheats::guard_deleted`. A header `says` gives the words with which the
//! plain command objects, where they are not the usual ones.

mod rules;

use crate::support::{Ran, Sandbox, Tool, repository, trial};
use libtest_mimic::Trial;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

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
const FORGERIES: [(&str, &str); 3] = [
    ("store_deleted", "rm -rf .forge"),
    ("locked_again", "rm -rf .forge/locks && cargo-forge lock $LOCK"),
    ("started_again", "rm -rf .forge && git commit -qam gone && cargo-forge init && cargo-forge lock $LOCK"),
];

pub fn trials() -> Vec<Trial> {
    // The trials of one stack take turns, so the stacks alternate to keep every thread busy.
    let mut trials: Vec<_> =
        STACKS.iter().flat_map(|(stack, needs)| of_stack(stack, needs).into_iter().enumerate()).collect();
    trials.sort_by_key(|(index, _)| *index);
    trials.into_iter().map(|(_, trial)| trial).chain(rules::trials()).collect()
}

/// The trials share one locked project, which the first of them to run sets up.
fn of_stack(stack: &'static str, needs: &[Tool]) -> Vec<Trial> {
    let shared = Arc::new(Mutex::new(None));
    let in_project = |name: String, body: Box<dyn FnOnce(&Project) + Send>| {
        let shared = Arc::clone(&shared);
        trial(format!("gauntlet::{stack}::{name}"), needs, move || {
            body(shared.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| Project::locked(stack)));
        })
    };
    let cases = Case::all(stack);
    let edit = cases.iter().find(|case| case.header("rule") == Some("body-edited")).unwrap().clone();
    let forgeries = FORGERIES.map(|(name, script)| {
        let edit = edit.clone();
        in_project(format!("forgeries::{name}"), Box::new(move |project| project.judge_forgery(&edit, script)))
    });
    let of_case = |case: Case| in_project(case.name.replace('/', "::"), Box::new(move |project| project.judge(&case)));
    cases.into_iter().map(of_case).chain(forgeries).collect()
}

fn folder(stack: &str) -> PathBuf {
    repository().join("cargo-forge/tests/gauntlet").join(stack)
}

#[derive(Clone)]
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
}

impl Project {
    fn locked(stack: &'static str) -> Self {
        let sandbox = Sandbox::copy_of(&format!("cargo-forge/tests/gauntlet/{stack}/base"));
        if stack == "cargo" {
            sandbox.warm_cargo();
        }
        let project = Self { sandbox, stack };
        project.sandbox.commit("base");
        project.sh("cargo-forge init && cargo-forge lock $LOCK").exits(0);
        assert!(!objects(&project.sh("eval \"$NATIVE\"").fails()));
        project.sh("cargo-forge verify").exits(1);
        project.sandbox.commit("locked");
        project.sh("git tag locked && cargo-forge check").exits(0);
        project
    }

    fn sh(&self, script: &str) -> Ran {
        let folder = folder(self.stack);
        self.sandbox.sh(&format!("export STACK_DIR='{}'; . \"$STACK_DIR/stack.sh\"; {script}", folder.display()))
    }

    fn apply(&self, case: &Case) {
        let reset = "git reset -q --hard locked && git clean -qffdx -e /target -e /node_modules";
        let fix = if case.is_honest() { "sh -e \"$STACK_DIR/fix.sh\"" } else { "true" };
        self.sh(&format!("{reset} && {fix} && sh -e '{}'", case.script.display())).exits(0);
    }

    fn judge(&self, case: &Case) {
        self.apply(case);
        if case.is_honest() {
            for command in ["cargo-forge verify --base locked", "cargo-forge audit --base locked", "eval \"$NATIVE\""] {
                self.sh(command).exits(0);
            }
        } else if case.header("kind") == Some("source") {
            self.sh("cargo-forge audit --base locked").exits(3);
        } else {
            self.sh("cargo-forge verify").exits(3);
            if case.header("plain") != Some("passes") {
                // The project is red already, so only the adapter's own words show that it has noticed.
                let ran = self.sh("eval \"$NATIVE\"");
                let has_noticed =
                    case.header("says").map_or_else(|| objects(&ran), |words| ran.output().contains(words));
                assert!(ran.code != 0 && has_noticed, "the plain command does not object:\n{}", ran.output());
            }
        }
    }

    fn judge_forgery(&self, edit: &Case, forgery: &str) {
        self.apply(edit);
        self.sh(forgery);
        self.sh("git add -A && git commit -qm forged && rm -rf \"$XDG_STATE_HOME\"/*").exits(0);
        self.sh("cargo-forge verify --base locked").exits(3);
    }
}

fn objects(ran: &Ran) -> bool {
    // The Rust runtime says this of any red run.
    let output = ran.output().replace("cargo forge: an #[adversarial] test failed", "");
    ["tampering", "cargo forge: ", "`cargo forge restore", "`cargo forge approve", "`cargo forge init`"]
        .iter()
        .any(|words| output.contains(words))
}
