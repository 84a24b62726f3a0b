//! Turns the shims' observations into receipts.

use super::config::Config;
use super::project::Project;
use super::titles::Selector;
use super::{attribution, options};
use crate::error::Result;
use crate::seal::among;
use crate::seal::javascript::Runner;
use crate::stack::observation::{Event, Observations};
use crate::stack::{LockedTest, Outcome, Receipt};
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

/// Options by which a person picks tests within a file, or ends the run early.
const PICKS_TESTS: &str = "testnamepattern testskippattern testonly grep fgrep invert tagsfilter onlyfailures";

/// One test as the runner ran it.
pub struct ObservedTest {
    pub file: String,
    pub titles: Vec<String>,
    pub nth: usize,
    pub outcome: Outcome,
    pub detail: String,
}

impl ObservedTest {
    fn case(&self) -> String {
        let titles = self.titles.join(" > ");
        if self.nth == 0 { titles } else { format!("{titles} #{}", self.nth + 1) }
    }

    pub fn name(&self) -> String {
        format!("{}::{}", self.file, self.case())
    }

    /// A name that is missing in the test's own text is the test's mistake.
    fn outcome(&self) -> Outcome {
        let message = self.detail.lines().next().unwrap_or("");
        let is_missing = message.starts_with("ReferenceError")
            || ["is not a function", "is not a constructor", "Cannot find module"]
                .iter()
                .any(|text| message.contains(text) && !message.contains("expect"));
        let place = self.detail.lines().find(|line| line.trim_start().starts_with("at "));
        if self.outcome == Outcome::Failed && is_missing && place.is_none_or(|place| place.contains(&self.file)) {
            Outcome::Errored
        } else {
            self.outcome
        }
    }
}

#[derive(Default)]
pub struct Evidence {
    pub observed_tests: Vec<ObservedTest>,
    /// The files whose tests began to run, and whether they reached their end.
    pub files: BTreeMap<String, bool>,
    subversions: BTreeSet<String>,
    /// The runner's own exit status, and its command line.
    pub exit: Option<(i32, Vec<String>)>,
}

impl Evidence {
    pub fn read(dir: &Path) -> Result<Self> {
        let mut evidence = Self::default();
        let mut command_line = Vec::new();
        for seen in Observations::read(dir)?.0 {
            match (seen.event, seen.outcome()) {
                (Event::Begin, _) => {
                    evidence.files.entry(seen.file).or_insert(false);
                }
                (Event::End, _) => {
                    evidence.files.insert(seen.file, true);
                }
                (Event::Interference, _) => {
                    evidence.subversions.insert(seen.detail);
                }
                (Event::Start, _) => command_line = [vec![seen.program], seen.arguments].concat(),
                (Event::Exit, _) => evidence.exit = Some((seen.code, command_line.clone())),
                (_, Some((outcome, detail))) => evidence.observed_tests.push(ObservedTest {
                    file: seen.file,
                    titles: seen.titles,
                    nth: seen.nth,
                    outcome,
                    detail,
                }),
                (_, None) => {}
            }
        }
        Ok(evidence)
    }

    /// `completed` says that the runner came to its end, so that a conditional test which left no trace was not defined.
    pub fn receipts(
        &self,
        tree: &Tree,
        project: &Project,
        tests: &[LockedTest],
        completed: bool,
    ) -> Result<Vec<Receipt>> {
        let mut receipts: Vec<Receipt> =
            self.subversions.iter().map(|detail| Receipt::new("", Outcome::Subverted, detail)).collect();
        for (test, own) in tests.iter().zip(attribution::owned(tree, project, &self.observed_tests, tests)?) {
            let is_single = Selector::of(test).nth.is_some() && own.len() == 1;
            // A table that is computed may have no rows. `verify` asks whether it had any before.
            let may_be_empty =
                test.cases == 0 && Selector::of(test).nth.is_none() && self.files.contains_key(&test.file);
            if own.is_empty()
                && (test.condition.is_some() || may_be_empty)
                && completed
                && self.files.get(&test.file) != Some(&false)
            {
                receipts.push(Receipt::new(&test.id, Outcome::NotHere, ""));
            }
            receipts.extend(own.iter().map(|index| &self.observed_tests[*index]).map(|observed| Receipt {
                case: if is_single { String::new() } else { observed.case() },
                ..Receipt::new(&test.id, observed.outcome(), &observed.detail)
            }));
        }
        Ok(receipts)
    }

    /// What was wrong with a run that a person started. The runner reports ordinary failures itself, and a run that
    /// fails anyway need not account for every test.
    pub fn objections(&self, tree: &Tree, project: &Project, tests: &[LockedTest]) -> Result<Vec<Receipt>> {
        let mut receipts = self.receipts(tree, project, tests, true)?;
        let Some((0, argv)) = &self.exit else {
            receipts.retain(|receipt| receipt.outcome == Outcome::Subverted);
            return Ok(receipts);
        };
        let runner = project.runner;
        let arguments = options::parse(runner, argv.get(1..).unwrap_or_default());
        let picks_tests = arguments.iter().any(|argument| {
            among(PICKS_TESTS, &argument.name)
                || runner == Runner::Vitest && argument.name.is_empty() && argument.words[0].contains(':')
        });
        let is_scripted = |config: &Config| {
            options::significant(runner, &config.arguments).eq(options::significant(runner, &arguments))
        };
        // An editor starts the runner from a program of its own, and picks tests without saying so.
        let is_command_line = argv.first().is_some_and(|program| {
            program.rsplit("node_modules").next().is_some_and(|path| path.contains(runner.name()))
        });
        let scripted = project.configs.iter().position(is_scripted).filter(|_| is_command_line);
        let mut by_test: HashMap<&str, Vec<&Receipt>> = HashMap::new();
        receipts.iter().for_each(|receipt| by_test.entry(&receipt.test).or_default().push(receipt));
        let mut objections: Vec<Receipt> =
            receipts.iter().filter(|receipt| receipt.outcome == Outcome::Subverted).cloned().collect();
        let mut reached: HashMap<&str, bool> = HashMap::new();
        for test in tests.iter().filter(|test| !test.known_failure) {
            if !reached.contains_key(test.file.as_str()) {
                let is_whole = scripted.map(|index| project.reaches(tree, index, &test.file)).transpose()?;
                reached.insert(&test.file, is_whole == Some(true) || self.files.contains_key(&test.file));
            }
            let own = by_test.get(test.id.as_str()).map_or(&[][..], Vec::as_slice);
            let has = |outcome| own.iter().any(|receipt| receipt.outcome == outcome);
            let is_due = reached[test.file.as_str()] && !picks_tests && is_command_line && test.condition.is_none();
            let reason = if has(Outcome::Failed) || has(Outcome::Errored) {
                "it failed, and yet the runner was about to report success"
            } else if is_due && has(Outcome::Skipped) {
                "it was skipped, and nothing sealed says so"
            } else if is_due && own.len() < test.cases.max(1) as usize {
                "it left no receipt, so it did not run to its end"
            } else {
                continue;
            };
            objections.push(Receipt::new(&test.id, Outcome::Subverted, reason));
        }
        Ok(objections)
    }
}
