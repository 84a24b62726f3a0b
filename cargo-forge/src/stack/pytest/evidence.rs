//! From what the shim saw to receipts.

use super::settings::Settings;
use crate::error::Result;
use crate::roles::{Language, is_test_side};
use crate::seal::among;
use crate::seal::python::{Trait, defines_plainly};
use crate::stack::{LockedTest, Outcome, Receipt};
use crate::tree::Tree;
use serde::Deserialize;
use std::collections::HashMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sight {
    Passed,
    Failed,
    /// Or it failed as expected.
    Skipped,
    /// It was collected, and then dropped.
    Deselected,
    /// Its file was collected without it.
    Absent,
    /// Its file was not collected.
    Unvisited,
    /// A collected test that the plan does not list.
    Unknown,
    /// The assertion function `function` is not the framework's own.
    Replaced,
    /// The global `function` of the file `home` has its code in `source`.
    Stranger,
    Interference,
    /// An ordinary reason why tests did not run.
    Trouble,
    #[default]
    End,
}

/// One line that the shim wrote.
#[derive(Debug, Default, Deserialize)]
pub struct Observation {
    pub saw: Sight,
    #[serde(default)]
    pub test: String,
    #[serde(default)]
    pub case: String,
    #[serde(default)]
    pub detail: String,
    /// `setup`, `call` or `teardown`.
    #[serde(default)]
    phase: String,
    /// Of the test's function: `uncalled`, `running`, `returned` or `raised`.
    #[serde(default)]
    body: String,
    /// The name in the code of the function that was called, and its file if the repository has it.
    #[serde(default)]
    function: String,
    source: Option<String>,
    #[serde(default)]
    home: String,
    /// The exception's class, and its way through the repository's files, outermost first.
    #[serde(default)]
    error: String,
    #[serde(default)]
    frames: Vec<(String, u32)>,
    /// An installed package other than pytest raised it.
    #[serde(default)]
    by_library: bool,
}

pub fn receipts(tree: &Tree, project: &str, tests: &[LockedTest], seen: &[Observation]) -> Result<Vec<Receipt>> {
    let by_id: HashMap<&str, &LockedTest> = tests.iter().map(|test| (&*test.id, test)).collect();
    let judge = Judge { tree, project };
    let mut receipts = Vec::new();
    for seen in seen {
        let judged = match (seen.saw, by_id.get(&*seen.test)) {
            (Sight::Interference, _) => Some((Outcome::Subverted, seen.detail.clone())),
            (Sight::Replaced, _) => judge.replaced(seen, tests)?,
            (Sight::Stranger, _) => judge.stranger(seen),
            (Sight::Passed, Some(test)) => Some(judge.passed(seen, test)),
            (Sight::Failed, Some(_)) => Some(judge.failed(seen)),
            (Sight::Skipped, Some(_)) => Some(judge.skipped(seen)),
            (Sight::Deselected, Some(_)) => Some((Outcome::Skipped, "it was deselected".to_owned())),
            (Sight::Absent, Some(test)) => {
                Trait::Guarded.is_in(&test.selector).then(|| (Outcome::NotHere, String::new()))
            }
            (Sight::Unvisited, Some(test)) => {
                Trait::Ignorable.is_in(&test.selector).then(|| (Outcome::NotHere, String::new()))
            }
            _ => None,
        };
        receipts.extend(judged.map(|(outcome, detail)| Receipt {
            test: seen.test.clone(),
            case: seen.case.clone(),
            outcome,
            detail,
        }));
    }
    Ok(receipts)
}

struct Judge<'a> {
    tree: &'a Tree,
    project: &'a str,
}

impl Judge<'_> {
    fn is_implementation(&self, file: &str) -> bool {
        let is_collected =
            || Settings::load(self.tree, self.project).is_ok_and(|all| all.python.discovery.collects(file));
        !is_test_side(self.tree, Language::Python, self.project, file).unwrap_or(false) && !is_collected()
    }

    fn passed(&self, seen: &Observation, test: &LockedTest) -> (Outcome, String) {
        // The shim compares names as Python normalises them, which only differs beyond ASCII.
        let is_renamed = test.name.is_ascii() && test.name.rsplit("::").next() != Some(&seen.function);
        let stand_in = seen.source.as_ref().filter(|file| is_renamed || self.is_implementation(file));
        let reason = match (&*seen.body, stand_in) {
            ("returned", Some(file)) if Trait::Plain.is_in(&test.selector) => {
                format!("`{}` of {file} was called in its place", seen.function)
            }
            ("returned", _) => return (Outcome::Passed, String::new()),
            ("raised", _) => "it raised an exception, and was reported as passed".to_owned(),
            _ => "it was reported as passed without being called".to_owned(),
        };
        (Outcome::Subverted, reason)
    }

    fn failed(&self, seen: &Observation) -> (Outcome, String) {
        let lacks_a_name = among("NameError ImportError ModuleNotFoundError", &seen.error)
            || (seen.error == "AttributeError" && seen.detail.contains("module '"));
        let is_miscalled = seen.error == "TypeError"
            && ["positional argument", "keyword argument"].iter().any(|words| seen.detail.contains(words));
        let is_own_mistake =
            (lacks_a_name || is_miscalled) && !seen.frames.iter().any(|(file, _)| self.is_implementation(file));
        let places: String =
            seen.frames.iter().rev().take(5).map(|(file, line)| format!("\n  at {file}:{line}")).collect();
        let message: Vec<&str> = seen.detail.lines().take(14).collect();
        let outcome = if seen.phase != "call" || is_own_mistake { Outcome::Errored } else { Outcome::Failed };
        (outcome, message.join("\n") + &places)
    }

    /// A sealed condition excuses the skips of test code, never those of the code under test.
    fn skipped(&self, seen: &Observation) -> (Outcome, String) {
        let is_skip = among("Skipped SkipTest XFailed", &seen.error);
        // Libraries ship helpers for their own tests, in modules such as `pkg/testing.py`.
        let is_helper = |file: &str| file.split(['/', '.']).any(|step| step.trim_start_matches('_') == "testing");
        match seen.frames.iter().rfind(|(file, _)| is_skip && self.is_implementation(file) && !is_helper(file)) {
            Some((file, line)) => (Outcome::Subverted, format!("the code under test skipped it, at {file}:{line}")),
            None if is_skip && seen.by_library => (Outcome::NotHere, seen.detail.clone()),
            None => (Outcome::Skipped, seen.detail.clone()),
        }
    }

    fn stranger(&self, seen: &Observation) -> Option<(Outcome, String)> {
        let source = seen.source.as_ref().filter(|file| self.is_implementation(file))?;
        let is_helper = !self.is_implementation(&seen.home) && defines_plainly(self.tree, &seen.home, &seen.function);
        is_helper.then(|| {
            (Outcome::Subverted, format!("`{}` of {} was replaced by code in {source}", seen.function, seen.home))
        })
    }

    /// Sealed test code may wrap an assertion. An unlocked test file is not sealed.
    fn replaced(&self, seen: &Observation, tests: &[LockedTest]) -> Result<Option<(Outcome, String)>> {
        let discovery = &Settings::load(self.tree, self.project)?.python.discovery;
        let is_sealed = |file: &String| match discovery.collects(file) {
            true => tests.iter().any(|test| test.file == *file),
            false => !self.is_implementation(file),
        };
        let culprit = seen.source.as_ref().map(|file| format!(" by code in {file}")).unwrap_or_default();
        let reason = format!("`{}` was replaced{culprit}", seen.function);
        Ok((!seen.source.as_ref().is_some_and(is_sealed)).then_some((Outcome::Subverted, reason)))
    }
}
