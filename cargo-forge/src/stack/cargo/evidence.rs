//! Turns the harness's report, and the receipts of `#[adversarial]` tests, into receipts for locks.

use super::libtest::{Report, Status};
use crate::seal::rust::selector::Selector;
use crate::stack::{LockedTest, Outcome, Receipt, Session};
use forge_lock::Digest;
use std::collections::HashMap;
use std::fs;

/// How many digits of its file's digest a test's own receipt has.
const DIGEST_DIGITS: usize = 16;

/// A receipt for each case of `test` that the report names.
pub fn reported(test: &LockedTest, report: &Report) -> Vec<Receipt> {
    let selector = Selector::parse(&test.selector);
    let prefix = format!("{}::", selector.name);
    let cases =
        report.statuses.range(prefix.clone()..).take_while(|(name, _)| selector.has_cases && name.starts_with(&prefix));
    let receipt = |(name, status): (&String, &Status)| {
        let (outcome, detail) = match status {
            Status::Passed => (Outcome::Passed, String::new()),
            Status::Ignored => (Outcome::Skipped, "the harness ignored it".to_owned()),
            Status::Failed => {
                let detail = failure(report.output.get(name).map_or("", String::as_str));
                (if lacks_setup(test, &detail) { Outcome::Errored } else { Outcome::Failed }, detail)
            }
        };
        Receipt { case: name.strip_prefix(&prefix).unwrap_or("").to_owned(), ..Receipt::new(&test.id, outcome, detail) }
    };
    report.statuses.get_key_value(selector.name).into_iter().chain(cases).map(receipt).collect()
}

/// Whether an integration test stopped in its own file, on a missing file or variable or on a placeholder.
fn lacks_setup(test: &LockedTest, detail: &str) -> bool {
    let Some((place, message)) = detail.split_once("panicked at ").and_then(|(_, rest)| rest.split_once('\n')) else {
        return false;
    };
    let is_own = test.selector.starts_with("test=") && test.file.ends_with(place.split(':').next().unwrap_or(place));
    let is_unmet = ["kind: NotFound", ": NotPresent"].iter().any(|sign| message.contains(sign))
        && !message.starts_with("assertion");
    is_own && (is_unmet || message.starts_with("not yet implemented") || message.starts_with("not implemented"))
}

/// What a test printed, without what differs from one run to the next.
pub fn failure(output: &str) -> String {
    let is_noise = |line: &&str| line.starts_with("note: run with `RUST_BACKTRACE") || line.is_empty();
    let steady = |line: &str| match line.strip_prefix("thread '").and_then(|rest| rest.split_once("' ")) {
        Some((_, rest)) => {
            rest.split_once(") ").filter(|_| rest.starts_with('(')).map_or(rest, |(_, rest)| rest).to_owned()
        }
        None => line.to_owned(),
    };
    output
        .lines()
        .take_while(|line| *line != "stack backtrace:")
        .filter(|line| !is_noise(line))
        .map(steady)
        .collect::<Vec<_>>()
        .join("\n")
}

/// What `#[adversarial]` tests wrote about themselves: by id, whether each run passed, and the file it was built from.
pub struct OwnReceipts(HashMap<String, Vec<(bool, String)>>);

impl OwnReceipts {
    pub fn read(session: &Session<'_>) -> Self {
        let mut runs: HashMap<String, Vec<(bool, String)>> = HashMap::new();
        let files = fs::read_dir(session.receipts_dir()).into_iter().flatten().flatten().map(|entry| entry.path());
        for text in files.filter(|path| path.extension().is_some_and(|it| it == "rust")).flat_map(fs::read_to_string) {
            for line in text.lines() {
                if let [outcome, digest, id] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                    runs.entry(id.to_owned()).or_default().push((outcome == "passed", digest.to_owned()));
                }
            }
        }
        Self(runs)
    }

    /// Receipts from what the test itself wrote, without the harness's report.
    pub fn receipts(&self, test: &LockedTest) -> Vec<Receipt> {
        let receipt = |(index, (passed, _)): (usize, &(bool, String))| Receipt {
            case: if test.cases > 1 { (index + 1).to_string() } else { String::new() },
            ..Receipt::new(&test.id, if *passed { Outcome::Passed } else { Outcome::Failed }, "")
        };
        self.0.get(&test.id).into_iter().flatten().enumerate().map(receipt).collect()
    }

    /// Marks as tampering each pass in `receipts` that the test's own receipts do not confirm.
    pub fn objections(&self, session: &Session<'_>, receipts: &[Receipt]) -> Vec<Receipt> {
        let mut passes: HashMap<&str, (usize, bool)> = HashMap::new();
        for receipt in receipts {
            let (count, all_passed) = passes.entry(&receipt.test).or_insert((0, true));
            *count += usize::from(receipt.outcome == Outcome::Passed);
            *all_passed &= receipt.outcome != Outcome::Failed;
        }
        let mut digests: HashMap<&str, String> = HashMap::new();
        let mut found = Vec::new();
        for test in session.tests.iter().filter(|test| Selector::parse(&test.selector).is_attributed) {
            let present =
                || Digest::of(session.tree.bytes(&test.file).ok().flatten().unwrap_or_default()).prefix(DIGEST_DIGITS);
            let digest = digests.entry(&test.file).or_insert_with(present);
            let runs = self.0.get(&test.id).map_or(&[][..], Vec::as_slice);
            let (claimed, all_passed) = passes.get(&*test.id).copied().unwrap_or((0, false));
            let reason = if runs.iter().any(|(_, built_from)| built_from != digest) {
                "its program was built from another version of its file"
            } else if all_passed && runs.iter().filter(|(passed, _)| *passed).count() < claimed {
                "the harness says that it passed, but its body did not run to its end"
            } else {
                continue;
            };
            found.push(Receipt::new(&test.id, Outcome::Subverted, reason));
        }
        found
    }
}
