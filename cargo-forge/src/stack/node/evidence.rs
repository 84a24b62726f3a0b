//! From what the shims saw to receipts.

use super::options;
use super::project::Project;
use super::titles::Selector;
use crate::error::Result;
use crate::seal::javascript::{Runner, Sources, listed, selectors};
use crate::stack::{LockedTest, Outcome, Receipt, read_receipts};
use crate::tree::Tree;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

/// Options by which a person picks tests within a file, or ends the run early.
const PICKS_TESTS: &str = "testnamepattern testskippattern testonly grep fgrep invert tagsfilter onlyfailures";

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event {
    Begin { file: String },
    End { file: String },
    Test(Sighting),
    Subverted { detail: String },
    Exit { code: i32, argv: Vec<String> },
}

/// One test as the runner ran it.
#[derive(Deserialize)]
pub struct Sighting {
    pub file: String,
    pub titles: Vec<String>,
    pub nth: usize,
    pub outcome: Outcome,
    #[serde(default)]
    pub detail: String,
}

impl Sighting {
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
    pub sightings: Vec<Sighting>,
    /// The files whose tests began to run, and whether they reached their end.
    pub files: BTreeMap<String, bool>,
    subversions: BTreeSet<String>,
    /// The runner's own exit status, and its command line.
    pub exit: Option<(i32, Vec<String>)>,
}

impl Evidence {
    pub fn read(dir: &Path) -> Result<Self> {
        let mut evidence = Self::default();
        for event in read_receipts(dir)? {
            match event {
                Event::Begin { file } => drop(evidence.files.entry(file).or_insert(false)),
                Event::End { file } => drop(evidence.files.insert(file, true)),
                Event::Test(sighting) => evidence.sightings.push(sighting),
                Event::Subverted { detail } => drop(evidence.subversions.insert(detail)),
                Event::Exit { code, argv } => evidence.exit = Some((code, argv)),
            }
        }
        Ok(evidence)
    }

    /// For each of `tests`, the indices of its sightings.
    pub fn attribute(&self, tree: &Tree, project: &Project, tests: &[LockedTest]) -> Result<Vec<Vec<usize>>> {
        let mut by_file: HashMap<&str, (Vec<usize>, Vec<usize>)> = HashMap::new();
        tests.iter().enumerate().for_each(|(index, test)| by_file.entry(&test.file).or_default().0.push(index));
        let mut strays = Vec::new();
        for (index, sighting) in self.sightings.iter().enumerate() {
            match by_file.get_mut(sighting.file.as_str()) {
                Some((_, seen)) => seen.push(index),
                None if project.runner == Runner::NodeTest => strays.push(index),
                None => {}
            }
        }
        let parsed: Vec<Selector> = tests.iter().map(|test| Selector::parse(&test.selector)).collect();
        let mut owned = vec![Vec::new(); tests.len()];
        for (file, (locked, seen)) in by_file {
            let titles = |index: usize| self.sightings[index].titles.as_slice();
            let mut same_titles: HashMap<Vec<&str>, Vec<usize>> = HashMap::new();
            seen.iter().for_each(|index| {
                same_titles.entry(titles(*index).iter().map(String::as_str).collect()).or_default().push(*index)
            });
            let has_patterns = locked.iter().any(|test| parsed[*test].nth.is_none());
            let all: Vec<Selector> = match has_patterns {
                true => selectors(Sources { tree, setup: &project.setup_for(tree, file)?.0 }, file)?
                    .iter()
                    .map(|(_, selector)| Selector::parse(selector))
                    .collect(),
                false => Vec::new(),
            };
            let fixed: HashSet<(Vec<&str>, usize)> = all.iter().filter_map(Selector::fixed).collect();
            let patterns: Vec<&Selector> = all.iter().filter(|selector| selector.nth.is_none()).collect();
            // Titles that came up more often than the fixed tests explain also belong to a pattern, and since the
            // runs cannot be told apart, each owner answers for all of them.
            let mut open: Vec<(usize, usize)> = Vec::new();
            for (key, indices) in same_titles.iter().filter(|_| has_patterns) {
                let last = indices.iter().map(|index| self.sightings[*index].nth).max().unwrap_or(0);
                if !fixed.contains(&(key.clone(), last)) {
                    let weights = patterns
                        .iter()
                        .filter(|pattern| pattern.matches(titles(indices[0])))
                        .map(|pattern| pattern.weight());
                    let best = weights.max().filter(|_| last == 0).unwrap_or(0);
                    open.extend(indices.iter().map(|index| (*index, best)));
                }
            }
            open.sort_unstable();
            for test in locked {
                let selector = &parsed[test];
                let mut own: Vec<usize> = match selector.fixed() {
                    Some((key, nth)) => same_titles
                        .get(&key)
                        .into_iter()
                        .flatten()
                        .copied()
                        .filter(|index| self.sightings[*index].nth == nth)
                        .collect(),
                    None => open
                        .iter()
                        .filter(|(index, best)| selector.weight() >= *best && selector.matches(titles(*index)))
                        .map(|(index, _)| *index)
                        .collect(),
                };
                if own.len() < tests[test].cases.max(1) as usize && selector.nth.is_none_or(|nth| nth == 0) {
                    // node reports a test under the file that holds its code, which for a generated one is a helper.
                    let helpers = strays.iter().filter(|index| {
                        selector.open && !tests.iter().any(|test| test.file == self.sightings[**index].file)
                    });
                    own = seen
                        .iter()
                        .chain(helpers)
                        .copied()
                        .filter(|index| selector.matches_loosely(titles(*index)))
                        .collect();
                }
                owned[test] = own;
            }
        }
        Ok(owned)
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
        for (test, own) in tests.iter().zip(self.attribute(tree, project, tests)?) {
            let is_single = Selector::parse(&test.selector).nth.is_some() && own.len() == 1;
            if own.is_empty() && test.condition.is_some() && completed && self.files.get(&test.file) != Some(&false) {
                receipts.push(Receipt::new(&test.id, Outcome::NotHere, ""));
            }
            receipts.extend(own.iter().map(|index| &self.sightings[*index]).map(|sighting| Receipt {
                case: if is_single { String::new() } else { sighting.case() },
                ..Receipt::new(&test.id, sighting.outcome(), &sighting.detail)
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
            listed(PICKS_TESTS, &argument.name)
                || runner == Runner::Vitest && argument.name.is_empty() && argument.words[0].contains(':')
        });
        let is_scripted = |config: &super::config::Config| {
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
            let reason = match () {
                () if has(Outcome::Failed) || has(Outcome::Errored) => {
                    "it failed, and yet the runner was about to report success"
                }
                () if is_due && has(Outcome::Skipped) => "it was skipped, and nothing sealed says so",
                () if is_due && own.len() < test.cases.max(1) as usize => {
                    "it left no receipt, so it did not run to its end"
                }
                () => continue,
            };
            objections.push(Receipt::new(&test.id, Outcome::Subverted, reason));
        }
        Ok(objections)
    }
}
