//! What the shims wrote down: receipts, the cases that were due, and how the process meant to end.

use crate::error::Result;
use crate::process::{Ending, Finished};
use crate::stack::{LockedTest, Outcome, Receipt, Run, read_receipts};
use serde::Deserialize;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

#[derive(Deserialize)]
struct Line {
    test: String,
    case: String,
    outcome: Event,
    detail: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Event {
    Planned,
    /// The process is about to exit with status 0.
    Succeeded,
    /// A test that no lock covers.
    Uncovered,
    /// The files have loaded, and every uncovered test is named.
    Listed,
    #[serde(untagged)]
    Ended(Outcome),
}

#[derive(Default)]
pub struct Evidence {
    receipts: Vec<Receipt>,
    /// The last outcome of each case that was due, by test and case.
    cases: BTreeMap<(String, String), Option<Outcome>>,
    succeeded: bool,
    pub uncovered: Vec<String>,
    pub is_listed: bool,
}

impl Evidence {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut evidence = Self::default();
        for Line { test, case, outcome, detail } in read_receipts(folder)? {
            match outcome {
                Event::Planned => _ = evidence.cases.insert((test, case), None),
                Event::Succeeded => evidence.succeeded = true,
                Event::Uncovered => evidence.uncovered.push(detail),
                Event::Listed => evidence.is_listed = true,
                Event::Ended(outcome) => {
                    evidence.cases.insert((test.clone(), case.clone()), Some(outcome));
                    evidence.receipts.push(Receipt { test, case, outcome, detail });
                }
            }
        }
        Ok(evidence)
    }

    /// The receipts of a run under the plain command, whose exit status the binary does not see.
    pub fn plain_receipts(self, tests: &[LockedTest]) -> Vec<Receipt> {
        let known: HashSet<&str> =
            tests.iter().filter(|test| test.known_failure).map(|test| test.id.as_str()).collect();
        let is_failure = |((test, _), outcome): (&(String, String), &Option<Outcome>)| {
            matches!(outcome, Some(Outcome::Failed | Outcome::Errored)) && !known.contains(test.as_str())
        };
        let (succeeded, hides_failure) = (self.succeeded, self.succeeded && self.cases.iter().any(is_failure));
        let mut receipts = self.into_receipts(succeeded);
        receipts.extend(
            hides_failure
                .then(|| Receipt::new("", Outcome::Subverted, "a locked test failed, but the run reported success")),
        );
        receipts
    }

    pub fn into_run(self, finished: &Finished) -> Run {
        let log = finished.log();
        let has_failure =
            self.receipts.iter().any(|receipt| matches!(receipt.outcome, Outcome::Failed | Outcome::Errored));
        let broken = match finished.ending {
            Ending::Exited(0) => None,
            Ending::Exited(_) if self.cases.is_empty() => Some("the test files did not load".to_owned()),
            Ending::Exited(_) if self.cases.values().all(Option::is_some) => None,
            ending => Some(format!("it {ending} before the last test")),
        };
        // A minimum for coverage is meant for the whole suite.
        let lacks_coverage = broken.is_none() && !has_failure && log.contains("SimpleCov failed with exit");
        let ending = if lacks_coverage { Ending::Exited(0) } else { finished.ending };
        let died_in_a_test = broken.is_some() && self.cases.values().any(Option::is_none);
        Run { receipts: self.into_receipts(finished.succeeded()), broken, ending, died_in_a_test, log }
    }

    /// A test with a case that was due and never ended has not passed.
    fn into_receipts(mut self, succeeded: bool) -> Vec<Receipt> {
        let unfinished: HashSet<&str> =
            self.cases.iter().filter(|(_, outcome)| outcome.is_none()).map(|((test, _), _)| test.as_str()).collect();
        self.receipts
            .retain(|receipt| receipt.outcome > Outcome::Passed || !unfinished.contains(receipt.test.as_str()));
        let cut_short =
            |test: &str| Receipt::new(test, Outcome::Subverted, "the run reported success without finishing it");
        self.receipts.extend(unfinished.into_iter().filter(|_| succeeded).map(cut_short));
        self.receipts
    }
}
