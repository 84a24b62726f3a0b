//! Turns the shims' observations into receipts.

use crate::error::Result;
use crate::paths;
use crate::roles::{Language, is_test_side};
use crate::seal::among;
use crate::seal::python::{Python, Trait, defines_plainly};
use crate::stack::observation::{Event, Observation, Observations};
use crate::stack::{LockedTest, Outcome, PlainRun, Receipt};
use crate::tree::Tree;
use regex::Regex;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// Any other argument may pick a subset, so only with these must every locked test have a receipt.
const PYTEST_PICKS_NOTHING: &str = r"^(-[qvxsl]+|-r\w+|-n\w+|--(quiet|verbose|(tb|color|cov|durations|junit)\S*))$";
const UNITTEST_PICKS_NOTHING: &str =
    "discover test -v -q -b -c -f --verbose --quiet --buffer --catch --failfast --locals --noinput --no-input --keepdb";

pub struct Judge<'a> {
    pub tree: &'a Tree,
    pub python: &'a Python,
    pub tests: &'a [LockedTest],
}

impl Judge<'_> {
    pub fn plain_run(&self, folder: &Path) -> Result<PlainRun> {
        let seen = Observations::read(folder)?;
        let picks_no_subset = self.picks_no_subset(&seen);
        let mut receipts = self.receipts(&seen, picks_no_subset)?;
        // pytest exits 5 where it finds no test.
        let has_passed = seen.has(Event::Exit) && seen.of(Event::Exit).all(|exit| matches!(exit.code, 0 | 5));
        let is_due = picks_no_subset && has_passed;
        if self.python.is_unittest && is_due {
            // Discovery may start anywhere, so only the files that it has loaded need receipts.
            let loaded: HashSet<&str> = seen.of(Event::Begin).map(|it| &*it.file).collect();
            let heard: HashSet<String> = receipts.iter().map(|receipt| receipt.test.clone()).collect();
            let silent = self.tests.iter().filter(|it| loaded.contains(&*it.file) && !heard.contains(&it.id));
            let reason = "it left no receipt, so it did not run to its end";
            receipts
                .extend(silent.map(|test| Receipt::new(&test.id, Outcome::Subverted, reason)).chain(seen.early_exit()));
        }
        Ok(PlainRun { receipts, is_whole: is_due && !self.python.is_unittest })
    }

    pub fn picks_no_subset(&self, seen: &Observations) -> bool {
        let is_whole = |start: &Observation| match self.python.is_unittest {
            true => {
                let is_a_runner = start.program.contains("unittest") || start.program.ends_with("manage.py");
                let words = &start.arguments;
                let is_a_folder = |at: usize| words[at.saturating_sub(1)..=at].iter().any(|it| among("-s -t", it));
                is_a_runner && (0..words.len()).all(|at| among(UNITTEST_PICKS_NOTHING, &words[at]) || is_a_folder(at))
            }
            false => {
                let picks_nothing = std::cell::LazyCell::new(|| Regex::new(PYTEST_PICKS_NOTHING).expect("it is valid"));
                paths::from_disk(self.tree.root(), Path::new(&start.folder)).as_ref() == Some(&self.python.project)
                    && start.arguments.iter().all(|word| picks_nothing.is_match(word))
            }
        };
        seen.has(Event::Start) && seen.of(Event::Start).all(is_whole)
    }

    /// What was left out of a run means something only if that `is_whole`.
    pub fn receipts(&self, seen: &Observations, is_whole: bool) -> Result<Vec<Receipt>> {
        let by_id: HashMap<&str, &LockedTest> = self.tests.iter().map(|test| (&*test.id, test)).collect();
        let not_here = || (Outcome::NotHere, String::new());
        let mut receipts = Vec::from_iter(seen.hidden_failure(self.tests));
        for seen in &seen.0 {
            let judged = match (seen.event, by_id.get(&*seen.test)) {
                (Event::Interference, _) => seen.outcome(),
                (Event::Replaced, _) => self.replaced(seen),
                (Event::Stranger, _) => self.foreign_assertion(seen),
                (Event::Passed, Some(test)) => self.passed(seen, test),
                (Event::Failed, Some(_)) => self.failed(seen),
                (Event::Skipped, Some(test)) => Some(self.skipped(seen, test)),
                // `load_tests` or the project's own runner has left it out. `verify` asks whether that is new.
                (Event::Deselected, Some(_)) if self.python.is_unittest => Some(not_here()),
                (Event::Deselected, Some(_)) => is_whole.then(|| (Outcome::Skipped, "it was deselected".to_owned())),
                (Event::Absent, Some(test)) => Trait::Guarded.is_in(&test.selector).then(not_here),
                _ => None,
            };
            receipts.extend(judged.map(|judged| seen.receipt(judged)));
        }
        let unvisited: HashSet<&str> = seen.of(Event::Unvisited).filter(|_| is_whole).map(|it| &*it.file).collect();
        let ignored =
            self.tests.iter().filter(|it| unvisited.contains(&*it.file) && Trait::Ignorable.is_in(&it.selector));
        receipts.extend(ignored.map(|test| Receipt::new(&test.id, Outcome::NotHere, "")));
        Ok(receipts)
    }

    fn is_implementation(&self, file: &str) -> bool {
        !is_test_side(self.tree, Language::Python, &self.python.project, file).unwrap_or(false)
            && !self.python.discovery.collects(file)
            && !file.starts_with(".forge/")
    }

    fn passed(&self, seen: &Observation, test: &LockedTest) -> Option<(Outcome, String)> {
        // The shim compares names as Python normalises them, which only differs beyond ASCII.
        let is_renamed = test.name.is_ascii() && test.name.rsplit("::").next() != Some(&seen.function);
        let stand_in = seen.source.as_ref().filter(|file| is_renamed || self.is_implementation(file));
        match (seen.outcome()?, stand_in.filter(|_| Trait::Plain.is_in(&test.selector))) {
            ((Outcome::Passed, _), Some(file)) => {
                Some((Outcome::Subverted, format!("`{}` of {file} was called in its place", seen.function)))
            }
            (judged, _) => Some(judged),
        }
    }

    fn failed(&self, seen: &Observation) -> Option<(Outcome, String)> {
        let lacks_a_name = among("NameError ImportError ModuleNotFoundError", &seen.error)
            || (seen.error == "AttributeError" && seen.detail.contains("module '"));
        let is_miscalled = seen.error == "TypeError"
            && ["positional argument", "keyword argument"].iter().any(|words| seen.detail.contains(words));
        let is_own_mistake =
            (lacks_a_name || is_miscalled) && !seen.frames.iter().any(|frame| self.is_implementation(&frame.file));
        let frames = seen.frames.iter().rev().filter(|frame| !frame.file.starts_with(".forge/")).take(5);
        let places: String = frames.map(|frame| format!("\n  at {}:{}", frame.file, frame.line)).collect();
        let message: Vec<&str> = seen.detail.lines().take(14).collect();
        Some((if is_own_mistake { Outcome::Errored } else { seen.outcome()?.0 }, message.join("\n") + &places))
    }

    /// A sealed condition excuses the skips of test code, never those of the code under test, wherever it is installed.
    fn skipped(&self, seen: &Observation, test: &LockedTest) -> (Outcome, String) {
        let is_skip = among("Skipped SkipTest XFailed", &seen.error);
        // Libraries ship helpers for their own tests, in modules such as `pkg/testing.py`.
        let is_helper = |file: &str| file.split(['/', '.']).any(|step| step.trim_start_matches('_') == "testing");
        let in_the_tree = |file: &String| {
            let places = ["", "src", "lib"].map(|dir| paths::join(&paths::join(&self.python.project, dir), file));
            places.into_iter().find(|place| !file.is_empty() && self.tree.is_file(place))
        };
        let own = seen.frames.iter().map(|frame| (frame.file.clone(), format!(":{}", frame.line)));
        let mut places = own.chain(seen.installed.iter().filter_map(in_the_tree).map(|file| (file, String::new())));
        let raiser = seen.installed.iter().rfind(|file| !file.starts_with("_pytest/"));
        let is_by_a_library = raiser.is_some_and(|file| !file.is_empty() && !file.starts_with("pluggy/"));
        // A literal list of rows cannot be empty at run time.
        let has_no_rows = test.cases <= 1 && seen.detail.contains("got empty parameter set");
        match places.rfind(|(file, _)| is_skip && self.is_implementation(file) && !is_helper(file)) {
            Some((file, line)) => (Outcome::Subverted, format!("the code under test skipped it, at {file}{line}")),
            None if is_skip && is_by_a_library || has_no_rows => (Outcome::NotHere, seen.detail.clone()),
            None => (Outcome::Skipped, seen.detail.clone()),
        }
    }

    fn foreign_assertion(&self, seen: &Observation) -> Option<(Outcome, String)> {
        let source = seen.source.as_ref().filter(|file| self.is_implementation(file))?;
        let is_helper = !self.is_implementation(&seen.file) && defines_plainly(self.tree, &seen.file, &seen.function);
        is_helper.then(|| {
            (Outcome::Subverted, format!("`{}` of {} was replaced by code in {source}", seen.function, seen.file))
        })
    }

    /// Sealed test code may wrap an assertion. An unlocked test file is not sealed.
    fn replaced(&self, seen: &Observation) -> Option<(Outcome, String)> {
        let is_sealed = |file: &String| match self.python.discovery.collects(file) {
            true => self.tests.iter().any(|test| test.file == *file),
            false => !self.is_implementation(file),
        };
        let culprit = seen.source.as_ref().map(|file| format!(" by code in {file}")).unwrap_or_default();
        let reason = format!("`{}` was replaced{culprit}", seen.function);
        (!seen.source.as_ref().is_some_and(is_sealed)).then_some((Outcome::Subverted, reason))
    }
}
