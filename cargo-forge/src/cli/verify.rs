use super::check;
use super::options::{Against, Scope};
use crate::error::{Exit, Result};
use crate::locks::verify::{self, RunContext, Verified};
use crate::locks::{self, merge};
use crate::report::{Finding, Progress, Report, TestResult, Verdict, count};
use crate::tree::Tree;
use crate::trust::Inspection;
use crate::trusted::Verifier;
use std::path::PathBuf;

/// Check the seals, run the locked tests, and demand a receipt from each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo forge verify
  cargo-forge verify --base origin/main --format github
  cargo forge verify --cmd 'npm test'
  cargo-forge verify --shard 1/4 --format json > shard-1.json
  cargo-forge verify --merge shard-*.json")]
pub struct Verify {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
    /// Run the tests with this shell command
    #[arg(long, value_name = "COMMAND")]
    cmd: Option<String>,
    /// Run only the I-th of N shares of the tests, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// Fail if a test's sealed condition keeps it, or one of its rows, from running here
    #[arg(long)]
    require_all: bool,
    /// Run nothing; demand a pass for every lock from these JSON reports of shards or platforms
    #[arg(long, value_name = "REPORT", num_args = 1.., conflicts_with_all = ["cmd", "shard"])]
    merge: Vec<PathBuf>,
}

fn shard(text: &str) -> std::result::Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, total)| Some((index.parse().ok()?, total.parse().ok()?)));
    numbers
        .filter(|(index, total)| (1..=*total).contains(index))
        .ok_or("write it as I/N with I from 1 to N, such as 2/4")
}

impl Verify {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let inspection = Inspection::of(&repo, &self.against.check_options(), &selection)?;
        let mut report = check::report(&repo, &inspection, &selection)?;
        let commit = repo.git.as_ref().and_then(|git| git.commit_of("HEAD"));
        let Inspection { ledger, locks, cache, breaches, .. } = &inspection;
        let verify = |work: &dyn Fn(&Verifier<'_>) -> Result<Verified>| {
            let committed = ledger.committed_files()?;
            let context = RunContext { shell_command: self.cmd.as_deref(), committed, ..RunContext::at_home(&repo) };
            work(&Verifier {
                repo: &repo,
                inspection: &inspection,
                context,
                progress: &Progress::start("running the locked tests"),
            })
        };
        if report.exit() == Exit::Tampered
            && ledger.base.is_some()
            && self.merge.is_empty()
            && self.shard.is_none_or(|it| it.0 == 1)
        {
            // This is only information for a reviewer, so an error here does not change the verdict.
            let review = verify(&|verifier| {
                Ok(Verified { findings: Vec::from_iter(verifier.as_locked()?), ..Verified::default() })
            });
            for finding in review.unwrap_or_default().findings {
                report.summary = format!("{}; {}", report.summary, finding.title);
                report.findings.push(finding);
            }
        }
        if report.exit() >= Exit::CannotJudge || !breaches.is_empty() || inspection.test_count() == 0 {
            return Ok(report.with("commit", commit));
        }
        let (results, findings) = if self.merge.is_empty() {
            let share =
                self.shard.map_or_else(|| locks.clone(), |(index, total)| verify::shard(locks.clone(), index, total));
            let mut run = verify(&|verifier| verifier.run(&share))?;
            let afterwards = locks::explain(&locks::judge_with(&Tree::open(&repo.root), locks, &ledger.texts, cache)?);
            run.findings.extend(afterwards.into_iter().map(|finding| finding.note("this changed while the tests ran")));
            (run.results, run.findings)
        } else {
            merge::merge(&self.merge, locks, commit.as_deref())?
        };
        report.findings.extend(findings);
        let lacks_a_row =
            |test: &TestResult| self.require_all && test.outcome == Verdict::Passed && test.skipped_cases > 0;
        let elsewhere: Vec<&TestResult> =
            results.iter().filter(|test| test.outcome == Verdict::NotHere || lacks_a_row(test)).collect();
        if !elsewhere.is_empty() && self.merge.is_empty() {
            let exit = if self.require_all { Exit::Failing } else { Exit::Good };
            let finding = Finding::new(
                "run/not-here",
                exit,
                format!(
                    "{} did not run here{}",
                    count(elsewhere.len(), "locked test"),
                    if elsewhere.iter().any(|it| lacks_a_row(it)) { " in full" } else { "" }
                ),
            );
            let tests = elsewhere.iter().map(|test| test.id.clone()).collect();
            report.findings.push(Finding {
                tests,
                ..finding
                    .note(if lacks_a_row(elsewhere[0]) { "a row was skipped" } else { &elsewhere[0].detail })
                    .remedy("verify where their sealed conditions hold, too")
            });
        }
        report.summary = summary(&results, report.exit());
        report.tests = results;
        Ok(report.with("commit", commit))
    }
}

fn summary(results: &[TestResult], exit: Exit) -> String {
    let labels = [
        (Verdict::Passed, "passed"),
        (Verdict::Failed, "failed"),
        (Verdict::Tampered, "without proof"),
        (Verdict::NotRun, "not run"),
        (Verdict::KnownFailure, "known to fail"),
        (Verdict::NotHere, "not run here"),
    ];
    let tally =
        labels.iter().map(|(outcome, label)| (results.iter().filter(|test| test.outcome == *outcome).count(), label));
    let tally: Vec<String> = tally
        .enumerate()
        .filter(|(at, (number, _))| *at == 0 || *number > 0)
        .map(|(_, (number, label))| format!("{number} {label}"))
        .collect();
    let verdict = ["verified", "not verified", "could not judge", "tampering"][exit as usize];
    format!("{verdict}: of {}, {}", count(results.len(), "locked test"), tally.join(", "))
}
