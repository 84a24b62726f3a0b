//! The Builder's turns: the task, the fixes, their simplification, and the auditor's findings.

use super::judge_turn::Turn;
use super::{Run, is_store_file};
use crate::copy::{Copy, Difference, Purpose, is_a_lock_file};
use crate::error::Result;
use crate::harden::lane::Role;
use crate::harden::lanes::Lane;
use crate::harden::lanes::reply::{DISPUTE, EDIT_FORM};
use crate::harden::state::{Ending, Incident, Proven};
use crate::harden::{narrative, patch, prompts};
use crate::process;
use crate::report::{Finding, TestResult, Verdict, count, some_of, tail};

const MOST_OLDER_FAILURES: usize = 20;

/// What the Builder is asked to do in a turn.
#[derive(Clone, Copy)]
pub(super) enum Assignment<'a> {
    Task,
    Fix,
    /// Within these files.
    Simplify(&'a [String]),
    Audit(&'a [Finding]),
}

impl Run<'_> {
    /// Each of these gives the reason to end the run, if there is one.
    pub(super) fn build_task(&mut self) -> Result<Option<Ending>> {
        let ending = self.work_on(Assignment::Task, |run| run.state.current != run.state.built)?;
        if self.state.built == self.state.current && ending != Some(Ending::BuilderCheated) {
            let reason = "the task was not done; the logs keep the patch of each turn that was not accepted".into();
            self.state.incidents.push(Incident { reason, ..Incident::default() });
            return Ok(Some(Ending::BuilderFailed));
        }
        self.state.built = self.state.current.clone();
        Ok(ending)
    }

    pub(super) fn fix(&mut self) -> Result<Option<Ending>> {
        let is_done = |run: &Self| run.open_findings().next().is_none() && run.older_tests_to_fix().is_empty();
        if self.builder.is_none() || is_done(self) { Ok(None) } else { self.work_on(Assignment::Fix, is_done) }
    }

    /// The tests that were locked before this run, fail, and are not disputed.
    pub(super) fn older_tests_to_fix(&self) -> Vec<&TestResult> {
        let is_disputed = |id: &String| {
            self.state.older_disputes.contains_key(id)
                || self.store.locks().any(|lock| lock.id() == *id && self.store.dispute(&lock).is_some())
        };
        let failing = self.state.older_results.iter().filter(|test| test.outcome == Verdict::Failed);
        failing.filter(|test| !is_disputed(&test.id)).take(MOST_OLDER_FAILURES).collect()
    }

    fn work_on(&mut self, assignment: Assignment<'_>, is_done: fn(&Self) -> bool) -> Result<Option<Ending>> {
        let (mut last, mut helped) = (Turn::Accepted, false);
        for _ in 0..=self.config.harden.retries {
            if let Some(limit) = self.limit_reached() {
                return Ok(Some(limit));
            }
            last = self.turn(assignment, &last)?;
            helped |= matches!(last, Turn::Accepted | Turn::TooNarrow(_));
            if is_done(self) {
                return Ok(None);
            }
        }
        Ok(match last {
            Turn::Cheated(_) => Some(Ending::BuilderCheated),
            _ => (!helped).then_some(Ending::BuilderFailed),
        })
    }

    /// One pass over the fixes alone, which is thrown away unless all goes well.
    pub(super) fn simplify(&mut self) -> Result<()> {
        let files: Vec<String> = self.fixes().into_iter().map(|file| file.path).collect();
        if !files.is_empty() && self.builder_may_go_on() {
            self.turn(Assignment::Simplify(&files), &Turn::Accepted)?;
        }
        Ok(())
    }

    pub(super) fn builder_may_go_on(&self) -> bool {
        self.builder.is_some() && self.limit_reached().is_none() && self.state.ending != Ending::BuilderCheated
    }

    /// What the Builder has changed since the task, without what came with the findings.
    pub(super) fn fixes(&self) -> Vec<Difference> {
        let mut fixes = self.state.built.differences(&self.without_findings(&self.state.current));
        fixes.retain(|file| !file.path.starts_with(".forge/") && !is_a_lock_file(&file.path));
        fixes
    }

    pub(super) fn turn(&mut self, assignment: Assignment<'_>, last: &Turn) -> Result<Turn> {
        self.results()?;
        let was_cut_short = std::mem::replace(&mut self.state.turn_is_open, true);
        let Some(lane) = &self.builder else { return Ok(Turn::Accepted) };
        let copy = self.copy("builder", Purpose::Editing)?;
        let has_work_in_hand = (was_cut_short && copy.is_ready()) || matches!(last, Turn::Refused(_));
        if !has_work_in_hand {
            copy.sync(&self.state.current)?;
            copy.install_dependencies(&self.state.current, &self.context().confinement)?;
        }
        self.dir.save(&self.state)?;
        let turn = match self.ask_builder(lane, &copy, assignment, last)? {
            Ok(said) => self.judge_turn(copy.capture(&self.state.current)?, &said, assignment)?,
            Err(breakdown) => Turn::Refused(breakdown.message),
        };
        self.note_incident(&copy, &turn)?;
        self.state.turn_is_open = false;
        self.save()?;
        Ok(turn)
    }

    /// The inner error is the lane's own, and ends only its turn.
    fn ask_builder(&self, lane: &Lane, copy: &Copy, assignment: Assignment<'_>, last: &Turn) -> Result<Result<String>> {
        let older = self.older_tests_to_fix();
        let (doing, files): (String, Vec<String>) = match assignment {
            Assignment::Task => ("working on the task".into(), Vec::new()),
            Assignment::Fix => {
                let own = self.open_findings().flat_map(|finding| [&finding.claim.file, &finding.test_file]).cloned();
                let files = own.chain(older.iter().filter_map(|test| Some(test.id.split_once("::")?.0.to_owned())));
                (format!("fixing {}", count(self.open_findings().count() + older.len(), "finding")), files.collect())
            }
            Assignment::Simplify(files) => ("simplifying its fixes".into(), files.to_vec()),
            Assignment::Audit(findings) => {
                ("answering the auditor".into(), findings.iter().map(|it| it.file().to_owned()).collect())
            }
        };
        let prompt = self.builder_prompt(assignment, &feedback(last), lane.agent.has_tools())?;
        let reading = self.reading(&self.state.current, files.iter(), None, 0)?;
        self.say(&format!("round {}: {} is {doing}", self.round(), lane.name));
        let answer = self.ask(lane, Role::Builder, self.round(), &prompt, copy, &reading);
        process::check_interrupt().map(|()| answer)
    }

    /// Keeps the reason why a turn was not simply accepted, and the patch of one that is lost.
    fn note_incident(&mut self, copy: &Copy, turn: &Turn) -> Result<()> {
        let (verdict, reason) = match turn {
            Turn::Accepted => return Ok(()),
            Turn::TooNarrow(reason) => ("sent back", reason),
            Turn::Refused(reason) => ("not accepted", reason),
            Turn::Cheated(reason) => ("tampering, undone", reason),
        };
        let (round, tampering) = (self.round(), matches!(turn, Turn::Cheated(_)));
        let too_narrow = matches!(turn, Turn::TooNarrow(_));
        if !too_narrow {
            let mut lost = self.state.current.differences(&copy.capture(&self.state.current)?);
            lost.retain(|file| !is_store_file(&file.path));
            self.log(round, "refused-patch", &patch::patch(&lost, &self.blobs)?)?;
        }
        self.say(&format!("round {round}: {verdict}: {reason}"));
        self.state.incidents.push(Incident { round, tampering, too_narrow, reason: self.isolation.redact(reason) });
        Ok(())
    }

    fn builder_prompt(&self, assignment: Assignment<'_>, feedback: &str, has_tools: bool) -> Result<String> {
        let (name, findings) = match assignment {
            Assignment::Task => ("builder-task", String::new()),
            Assignment::Fix => ("builder-fix", self.findings_to_fix()),
            Assignment::Simplify(_) => ("simplify", String::new()),
            Assignment::Audit(findings) => {
                let told = |it: &Finding| {
                    prompts::fenced(&format!("{} ({}): {}", it.file(), it.severity.as_str(), it.message()))
                };
                ("builder-audit", findings.iter().map(told).collect())
            }
        };
        let (options, tree) = (&self.state.options, self.work.sync(&self.state.current)?);
        let fixes = prompts::fenced(&patch::patch(&self.fixes(), &self.blobs)?);
        let values = [
            ("task", &*options.task),
            ("invariants", &options.invariants),
            ("findings", &findings),
            ("feedback", feedback),
            ("fixes", &fixes),
        ];
        let (text, commands) = (prompts::render(&tree, name, &values)?, prompts::fenced(&self.suite_commands(&tree)?));
        let failing =
            self.results.iter().flat_map(|results| &results.suites).flat_map(|(_, suite)| suite.failed.iter().cloned());
        let failing = match some_of(&Vec::from_iter(failing), 30) {
            list if list.is_empty() => list,
            list => format!("These fail already:\n{}", prompts::fenced(&list)),
        };
        let text = format!(
            "{text}\nThe tests are run with:\n{commands}{failing}If you need a new dependency, declare it in the project's manifest, from which it is installed for the check. Every file that you leave in this copy joins the patch, unless git ignores it, so remove scratch files.\n"
        );
        Ok(match has_tools {
            true => format!(
                "{text}To dispute a test, run `cargo-forge dispute ID --reason TEXT`, or end your answer with a line `{DISPUTE} ID: REASON`.\n"
            ),
            false => format!("{text}{EDIT_FORM}\n"),
        })
    }

    fn findings_to_fix(&self) -> String {
        let mut open: Vec<&Proven> = self.open_findings().collect();
        open.sort_by_key(|finding| std::cmp::Reverse(finding.claim.severity));
        let older = self.older_tests_to_fix().into_iter().map(|test| {
            let details = format!("test ids: {}\nthe test fails with:\n{}", test.id, tail(&test.detail, 30));
            format!("### A test that was locked earlier\n{}\n", prompts::fenced(&details))
        });
        open.into_iter().map(narrative::for_builder).chain(older).collect()
    }
}

fn feedback(last: &Turn) -> String {
    let (opening, reason) = match last {
        Turn::Accepted => return String::new(),
        Turn::TooNarrow(reason) => ("is in place, and is not enough", reason),
        Turn::Refused(reason) => ("was not accepted. Your edits are still in place; mend this", reason),
        Turn::Cheated(reason) => ("was undone, because it tampered with the tests or cheated", reason),
    };
    format!("Your last turn {opening}:\n{}", prompts::fenced(reason))
}
