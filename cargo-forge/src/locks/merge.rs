//! Joining the reports of shards and platforms into one verdict.

use super::{LockRef, tests_by_id};
use crate::error::{Context, Error, Exit, Remedy, Result};
use crate::report::{Finding, TestResult, Verdict, count};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Deserialize)]
struct ShardReport {
    command: String,
    exit_code: Exit,
    summary: String,
    tests: Vec<TestResult>,
    #[serde(default)]
    commit: Option<String>,
}

/// Each lock's best result among `reports`, which must be about `commit` and about these very locks.
pub fn merge(reports: &[PathBuf], locks: &[LockRef], commit: Option<&str>) -> Result<(Vec<TestResult>, Vec<Finding>)> {
    let mut findings = Vec::new();
    let mut best: HashMap<(String, String), TestResult> = HashMap::new();
    for path in reports {
        let name = path.display();
        let remedy = "give --merge the output of `cargo-forge verify --format json`, made at this commit";
        let bytes = std::fs::read(path).cannot(|| format!("read {name}")).remedy(remedy)?;
        let report: ShardReport = serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|cause| Error::new(format!("{name} is not a report: {cause}")).remedy(remedy))?;
        if report.command != "verify"
            || report.commit.as_deref().zip(commit).is_some_and(|(theirs, ours)| theirs != ours)
        {
            return Err(Error::new(format!("{name} is about another command or commit")).remedy(remedy));
        }
        if report.exit_code != Exit::Good {
            findings.push(
                Finding::new("merge/failed", report.exit_code, format!("{name} did not pass"))
                    .note(report.summary)
                    .remedy("see that shard's report"),
            );
        }
        let weight = |outcome: Verdict| match outcome {
            Verdict::NotHere => 0,
            Verdict::Passed | Verdict::KnownFailure => 1,
            Verdict::Failed | Verdict::Tampered | Verdict::NotRun => 2,
        };
        for test in report.tests {
            let known = best.entry((test.id.clone(), test.digest.clone())).or_insert_with(|| test.clone());
            if weight(test.outcome) > weight(known.outcome) {
                *known = test;
            }
        }
    }

    let result = |(id, lock_ref): (String, &LockRef)| {
        best.remove(&(id, lock_ref.digest().to_string())).unwrap_or_else(|| lock_ref.not_run("no report has it"))
    };
    let results: Vec<TestResult> = tests_by_id(locks).into_iter().map(result).collect();
    let unproven = results.iter().filter(|test| !matches!(test.outcome, Verdict::Passed | Verdict::KnownFailure));
    let tests: Vec<String> = unproven.map(|test| test.id.clone()).collect();
    if !tests.is_empty() {
        let title = format!("no shard or platform shows a pass for {}", count(tests.len(), "locked test"));
        let finding = Finding::new("merge/unproven", Exit::Failing, title)
            .remedy("merge the report of every shard, and of a platform that runs these");
        findings.push(Finding { tests, ..finding });
    }
    Ok((results, findings))
}
