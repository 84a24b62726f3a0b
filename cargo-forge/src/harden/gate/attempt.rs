//! One run of some tests in the gate's copy, with an outcome for each that is its own.

use super::Gate;
use super::failure::{self, Failure};
use super::refusal::{OrRefused, Refusal};
use crate::audit::source::language_of;
use crate::copy::{Difference, Snapshot, is_a_lock_file, is_a_record_of_a_run};
use crate::error::Result;
use crate::files::{self, Edit};
use crate::harden::run::is_store_file;
use crate::harden::test_file;
use crate::locks::{Sealed, Store, receipts};
use crate::process::Ending;
use crate::report::{TestResult, Verdict, tail};
use crate::seal::SealedTest;
use crate::stack::{LockedTest, Outcome, Run};

/// How the runners that survive a test which never ends report it.
const TIMED_OUT: [&str; 2] = ["panic: test timed out", "the test program did not finish in time"];
/// How `node --test` reports a test whose promise nothing can settle, and every test after it.
pub const STILL_PENDING: &str = "Promise resolution is still pending";

pub struct Attempt<'a> {
    pub gate: &'a Gate<'a>,
    pub snapshot: Snapshot,
    pub sealed: &'a Sealed,
    pub runner_args: Vec<String>,
}

impl<'a> Attempt<'a> {
    pub fn new(gate: &'a Gate<'a>, snapshot: &Snapshot, sealed: &'a Sealed, runner_args: Vec<String>) -> Result<Self> {
        let mut snapshot = snapshot.clone();
        let tree = gate.copy.sync(&snapshot)?;
        // What the runner does to its lock file before any test has run is no test's doing.
        if snapshot.0.keys().any(|path| is_a_lock_file(path)) {
            sealed.project.stack.refresh_lock_file(&gate.context.session(&tree, &sealed.project, &[])?);
            snapshot = gate.copy.with_present_lock_files(&snapshot)?;
        }
        Ok(Self { gate, snapshot, sealed, runner_args })
    }

    pub fn each_alone(&self, tests: &[&SealedTest]) -> Result<Vec<OrRefused<Failure>>> {
        Ok(tests.iter().map(|test| self.together(&[test])).collect::<Result<Vec<_>>>()?.concat())
    }

    /// A test that passes is [`Refusal::Passes`]. What may be any one's fault is found out by running each alone.
    pub fn together(&self, tests: &[&SealedTest]) -> Result<Vec<OrRefused<Failure>>> {
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        let to_run: Vec<LockedTest> = tests.iter().map(|test| self.sealed.to_run(test)).collect();
        let (run, side_effect) = self.run(&self.with_only(tests)?, &to_run)?;
        if let Some(refusal) = side_effect {
            return if tests.len() > 1 { self.each_alone(tests) } else { Ok(vec![Err(refusal)]) };
        }
        let results = receipts::results("", &to_run, &run.receipts, run.broken.is_some());
        let was_cut_short = run.died_in_a_test || run.ending == Ending::TimedOut;
        let outcome = |(test, result): (&&SealedTest, TestResult)| match result.outcome {
            Verdict::NotRun | Verdict::Tampered if tests.len() > 1 && (was_cut_short || run.broken.is_none()) => {
                self.gate
                    .progress
                    .update(&format!("a run of {} was cut short; running {} alone", self.sealed.file, test.name));
                Ok(self.together(&[test])?.remove(0))
            }
            _ if tests.len() > 1 && result.detail.contains(STILL_PENDING) => Ok(self.together(&[test])?.remove(0)),
            _ => Ok(self.outcome(&run, result)),
        };
        tests.iter().zip(results).map(outcome).collect()
    }

    /// A test that hangs would otherwise seem to be the fault of each that follows it.
    fn with_only(&self, tests: &[&SealedTest]) -> Result<Snapshot> {
        let (mut snapshot, Self { gate, sealed, .. }) = (self.snapshot.clone(), self);
        if sealed.project.stack.runs_whole_files()
            && let Some(text) = test_file::with_others_blank(sealed, tests)
        {
            // The runner's guard would miss the locked tests of that file.
            if Store::load(gate.copy.sync(&snapshot)?.root())?.locks().any(|lock| lock.record().file == sealed.file) {
                snapshot.0.retain(|path, _| !is_store_file(path));
            }
            snapshot.edit(&[Edit::write(&sealed.file, text)], gate.copy.blobs())?;
        }
        Ok(snapshot)
    }

    /// The run, and what it did that no test may do.
    fn run(&self, snapshot: &Snapshot, tests: &[LockedTest]) -> Result<(Run, Option<Refusal>)> {
        let Self { gate, sealed, .. } = self;
        let (tree, scratch) = (gate.copy.sync(snapshot)?, files::scratch_dir("network")?);
        let (mut context, log) = (gate.context.clone(), scratch.path().join("log"));
        files::write(&log, b"")?;
        (context.runner_args, context.confinement.network_log) = (self.runner_args.clone(), Some(log.clone()));
        let run = sealed.project.stack.run(&context.session(&tree, &sealed.project, tests)?)?;

        // A new log or database is litter, and goes with the next sync. New code could be run.
        let matters = |file: &Difference| match file.before {
            Some(_) => !is_a_record_of_a_run(&file.path),
            None => language_of(&file.path).is_some() || file.path.starts_with(".forge/"),
        };
        let changed = snapshot.differences(&gate.copy.capture(snapshot)?).into_iter().filter(matters);
        let changed: Vec<String> = changed.map(|file| file.path).collect();
        let has_failed = run.ending != Ending::Exited(0);
        let reached = std::fs::read_to_string(&log).ok().filter(|_| has_failed).unwrap_or_default();
        let side_effect = match reached.lines().next() {
            _ if !changed.is_empty() => Some(Refusal::Meddles(changed.join(", "))),
            Some(place) => Some(Refusal::Confined(format!(
                "it tried to reach {place}; start a server within the test, or use a fake"
            ))),
            None => None,
        };
        Ok((run, side_effect))
    }

    fn outcome(&self, run: &Run, result: TestResult) -> OrRefused<Failure> {
        let failure = |text: String, trace: &str, ends_the_run: bool| {
            let places = failure::places(trace, &self.gate.copy.root, self.sealed);
            let own_lines =
                places.iter().filter(|(file, _)| *file == self.sealed.file).map(|(_, line)| *line).collect();
            let innermost = failure::innermost(trace, &self.gate.copy.root, self.sealed);
            Failure { text, places, own_lines, innermost, ends_the_run }
        };
        let errored = run.receipts.iter().any(|it| it.test == result.id && it.outcome == Outcome::Errored);
        let limit = self.gate.context.confinement.time.unwrap_or_default().as_secs();
        match result.outcome {
            Verdict::Passed => Err(Refusal::Passes),
            Verdict::Failed if result.detail.contains(STILL_PENDING) => {
                Ok(failure(format!("it did not finish: {}", result.detail), "", true))
            }
            Verdict::Failed if errored => Err(Refusal::Errored(tail(&result.detail, 20))),
            Verdict::Failed if TIMED_OUT.iter().any(|sign| result.detail.contains(sign)) => {
                Ok(failure(format!("it did not finish\n{}", result.detail), &result.detail, true))
            }
            Verdict::Failed => Ok(failure(result.detail.clone(), &result.detail, false)),
            Verdict::NotRun if run.died_in_a_test => {
                let what = match run.ending {
                    Ending::TimedOut => format!("it did not finish within {limit} seconds"),
                    ending => format!("it took its runner down, which {ending}"),
                };
                // Only Python prints the stack at that moment. Other runners may name the file for other reasons.
                let stack = run.log.split_once("(most recent call first)").map_or("", |(_, stack)| stack);
                let mut failure = failure(what, stack, true);
                failure.text.extend(failure.places.iter().take(8).map(|(file, line)| format!("\n  at {file}:{line}")));
                Ok(failure)
            }
            Verdict::NotRun => {
                let reason = run.broken.as_deref().unwrap_or("");
                Err(Refusal::DoesNotBuild(match reason.trim().contains('\n') {
                    true => tail(reason, 40),
                    false => format!("{reason}\n{}", tail(&run.log, 30)),
                }))
            }
            _ => Err(Refusal::DidNotRun(result.detail)),
        }
    }
}
