//! Turns the shims' observations into receipts.

use crate::error::Result;
use crate::paths;
use crate::process::{Ending, Finished};
use crate::seal::among;
use crate::seal::ruby::{Dialect, Layout};
use crate::stack::observation::{Event, Observation, Observations};
use crate::stack::{LockedTest, Outcome, PlainRun, Receipt, Run};
use crate::tree::Tree;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

/// How the arguments start that pick tests within a file.
const RSPEC_FILTERS: &str = "-e -E -t -n --example --tag --only-f --next-f";
const MINITEST_FILTERS: &str = "-n -e -i -x -h --name --include --exclude --help";
/// How those start that pick files.
const RSPEC_PATTERNS: &str = "-P --pattern --exclude-pattern";
/// How those start under which RSpec reports tests that it has not run.
const RSPEC_REHEARSALS: &str = "--dry --bisect";

fn has_one_of<'a>(arguments: impl Iterator<Item = &'a String>, starts: &str) -> bool {
    // RSpec's short switches may be joined to what follows.
    let unjoined = |word: &String| format!("-{}", word.trim_start_matches('-').trim_start_matches(['b', 'w']));
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let mut words = arguments.map(|word| if is_short(word) { unjoined(word) } else { word.clone() });
    words.any(|word| starts.split(' ').any(|start| word.starts_with(start)))
}

pub struct Evidence<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    tests: &'a [LockedTest],
    seen: Observations,
}

impl<'a> Evidence<'a> {
    pub fn read(tree: &'a Tree, layout: &'a Layout, tests: &'a [LockedTest], folder: &Path) -> Result<Self> {
        let mut evidence = Self { tree, layout, tests, seen: Observations::read(folder)? };
        // In a file, such an option would make every run green.
        let rehearses = |start: &Observation| has_one_of(start.arguments.iter(), RSPEC_REHEARSALS);
        if layout.dialect == Dialect::RSpec && evidence.seen.of(Event::Start).any(rehearses) {
            evidence.seen.0.clear();
        }
        Ok(evidence)
    }

    /// The receipts of a run under the plain command, whose exit status the binary does not see.
    pub fn plain_run(&self) -> PlainRun {
        let succeeded = self.seen.claims_success();
        let mut receipts = self.receipts(succeeded);
        receipts.extend(self.seen.hidden_failure(self.tests));
        PlainRun { receipts, is_whole: succeeded && self.is_whole() }
    }

    pub fn run(&self, finished: &Finished) -> Run {
        let (log, cases) = (finished.log(), self.due_cases());
        let has_unfinished = cases.values().any(|has_ended| !has_ended);
        let broken = match finished.ending {
            Ending::Exited(0) => None,
            Ending::Exited(_) if cases.is_empty() => Some("the test files did not load".to_owned()),
            Ending::Exited(_) if !has_unfinished => None,
            ending => Some(format!("it {ending} before the last test")),
        };
        // A minimum for coverage is meant for the whole suite.
        let lacks_coverage =
            broken.is_none() && !self.seen.has(Event::Failed) && log.contains("SimpleCov failed with exit");
        let ending = if lacks_coverage { Ending::Exited(0) } else { finished.ending };
        let died_in_a_test = broken.is_some() && has_unfinished;
        Run { receipts: self.receipts(finished.succeeded()), broken, ending, died_in_a_test, log }
    }

    fn arguments(&self) -> impl Iterator<Item = &String> {
        self.seen.of(Event::Start).flat_map(|start| start.arguments.iter().chain(&start.defaults))
    }

    /// Whether a person picked tests within the files. Any other program than the usual one may have.
    fn is_filtered(&self) -> bool {
        let (program, filters) = match self.layout.dialect {
            Dialect::RSpec => ("rspec", RSPEC_FILTERS),
            Dialect::Minitest => ("rake", MINITEST_FILTERS),
        };
        let names_a_place = |word: &String| {
            word.ends_with(']') || word.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok())
        };
        self.seen.of(Event::Start).any(|start| paths::file_name(&start.program) != program)
            || has_one_of(self.arguments(), filters)
            || self.arguments().any(names_a_place)
    }

    fn is_whole(&self) -> bool {
        let names_files = |start: &Observation| {
            let place = |path: &Path| path.canonicalize().ok();
            let usual = place(&self.tree.root().join(&self.layout.root));
            let mut named = start
                .arguments
                .iter()
                .chain(&start.defaults)
                .filter_map(|word| place(&Path::new(&start.folder).join(word)));
            named.any(|path| Some(path) != usual)
        };
        self.layout.dialect == Dialect::RSpec
            && self.seen.has(Event::Start)
            && !(self.is_filtered()
                || has_one_of(self.arguments(), RSPEC_PATTERNS)
                || self.seen.of(Event::Start).any(names_files))
    }

    /// Whether each case that was due has ended, by test and case. minitest announces its cases before it filters them.
    fn due_cases(&self) -> BTreeMap<(&str, &str), bool> {
        let is_plan_kept = self.layout.dialect == Dialect::RSpec || !self.is_filtered();
        let has_ended = |seen: &Observation| match seen.event {
            Event::Planned => is_plan_kept.then_some(false),
            Event::Unfinished => Some(false),
            Event::Passed | Event::Failed | Event::Skipped => Some(true),
            _ => None,
        };
        self.seen.0.iter().filter_map(|seen| Some(((&*seen.test, &*seen.case), has_ended(seen)?))).collect()
    }

    fn receipts(&self, succeeded: bool) -> Vec<Receipt> {
        let by_id: HashMap<&str, &LockedTest> = self.tests.iter().map(|test| (&*test.id, test)).collect();
        let is_filtered = self.is_filtered();
        let judge = |seen: &Observation| match seen.event {
            Event::Absent if !is_filtered => {
                // A computed title stands for the rows of a loop, which may be none. `verify` asks whether that is new.
                let test = by_id.get(&*seen.test)?;
                let may_be_absent = !test.selector.is_empty() || test.name.contains("#{");
                let outcome = if may_be_absent { Outcome::NotHere } else { Outcome::Subverted };
                Some((outcome, "it was not defined, or was filtered out".to_owned()))
            }
            Event::Failed if self.is_own_mistake(seen) => Some((Outcome::Errored, seen.detail.clone())),
            _ => seen.outcome(),
        };
        let mut receipts: Vec<Receipt> = self.seen.0.iter().filter_map(|it| Some(it.receipt(judge(it)?))).collect();
        // A test with a case that was due and never ended has not passed.
        let unfinished: HashSet<&str> =
            self.due_cases().into_iter().filter(|(_, has_ended)| !has_ended).map(|((test, _), _)| test).collect();
        receipts.retain(|receipt| receipt.outcome > Outcome::Passed || !unfinished.contains(&*receipt.test));
        let cut_short =
            |test: &str| Receipt::new(test, Outcome::Subverted, "the run reported success without finishing it");
        receipts.extend(unfinished.into_iter().filter(|_| succeeded).map(cut_short).chain(self.seen.early_exit()));
        receipts
    }

    /// Whether the test itself gets a name or a call wrong, and so says nothing about the code under test.
    fn is_own_mistake(&self, failure: &Observation) -> bool {
        let (is_a, message) = (|class| among(&failure.error, class), failure.detail.lines().next().unwrap_or(""));
        let is_miscalled = is_a("ArgumentError")
            && [": wrong number of", ": missing keyword", ": unknown keyword"].iter().any(|it| message.contains(it));
        let lacks_a_name = is_a("ScriptError") || is_a("NameError") && !message.contains(" for nil");
        let mut callers = failure.frames.iter().rev().skip(usize::from(is_miscalled));
        let caller = callers.find(|frame| !among("new require method_missing const_missing", &frame.function));
        let file = caller.and_then(|frame| paths::from_disk(self.tree.root(), Path::new(&frame.file)));
        (is_miscalled || lacks_a_name) && file.is_some_and(|file| self.tests.iter().any(|test| test.file == file))
    }
}
