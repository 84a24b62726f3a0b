//! The Builder's turns: the task, the fixes and their simplification.

use super::weigh::Turn;
use super::{Run, is_store_file};
use crate::error::Result;
use crate::harden::copy::Copy;
use crate::harden::lane::{Job, Role};
use crate::harden::lanes::Lane;
use crate::harden::lanes::reply::{DISPUTE, EDIT_FORM};
use crate::harden::snapshot::{self, Difference};
use crate::harden::state::{Ending, Incident, Proven};
use crate::harden::{narrative, prompts};
use crate::process;
use crate::report::count;
use crate::tree::Tree;

impl Run<'_> {
    /// Each of these gives the reason to end the run, if there is one.
    pub(super) fn build_task(&mut self) -> Result<Option<Ending>> {
        let ending = self.work_on("builder-task", |run| run.state.current != run.state.built)?;
        if self.state.built == self.state.current && ending != Some(Ending::BuilderCheated) {
            let reason = "the task was not done; the logs keep the patch of each turn that was not accepted".into();
            self.state.incidents.push(Incident { round: 0, tampering: false, reason });
            return Ok(Some(Ending::BuilderFailed));
        }
        self.state.built = self.state.current.clone();
        Ok(ending)
    }

    pub(super) fn fix(&mut self) -> Result<Option<Ending>> {
        let is_done = |run: &Self| run.open_findings().next().is_none();
        if self.builder.is_none() || is_done(self) { Ok(None) } else { self.work_on("builder-fix", is_done) }
    }

    fn work_on(&mut self, prompt: &str, is_done: fn(&Self) -> bool) -> Result<Option<Ending>> {
        let (mut last, mut helped) = (Turn::Accepted, false);
        for _ in 0..=self.config.harden.retries {
            if let Some(limit) = self.limit_reached() {
                return Ok(Some(limit));
            }
            last = self.turn(prompt, &last, None)?;
            helped |= matches!(last, Turn::Accepted);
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
        let fixes = self.fixes();
        if !fixes.is_empty() && self.limit_reached().is_none() && self.state.ending != Ending::BuilderCheated {
            self.turn("simplify", &Turn::Accepted, Some(&fixes.into_iter().map(|file| file.path).collect::<Vec<_>>()))?;
        }
        Ok(())
    }

    /// What the Builder has changed since the task, without what came with the findings.
    fn fixes(&self) -> Vec<Difference> {
        let came_with_a_finding = |file: &Difference| {
            let mut theirs = self.state.findings.iter().flat_map(|finding| &finding.files);
            theirs.any(|own| own.path == file.path && own.after == file.after)
        };
        let mut fixes = self.state.built.differences(&self.state.current);
        fixes.retain(|file| !file.path.starts_with(".forge/") && !came_with_a_finding(file));
        fixes
    }

    /// `bounds` are the only files that the Builder may change, where it is limited.
    fn turn(&mut self, prompt: &str, last: &Turn, bounds: Option<&[String]>) -> Result<Turn> {
        self.standing()?;
        let was_cut_short = std::mem::replace(&mut self.state.turn_is_open, true);
        let Some(lane) = &self.builder else { return Ok(Turn::Accepted) };
        let copy = Copy::new(&self.dir.path.join("lanes/builder"), &self.repo.root, &self.blobs)?;
        if !was_cut_short && !matches!(last, Turn::Refused(_)) {
            copy.sync(&self.state.current)?;
        }
        self.dir.save(&self.state)?;
        let prompt = self.builder_prompt(prompt, &feedback(last), lane.agent.has_tools())?;
        let turn = match self.ask_builder(lane, &copy, &prompt, bounds)? {
            Ok(said) => self.weigh(copy.capture(&self.state.current)?, &said, bounds)?,
            Err(breakdown) => Turn::Refused(breakdown.message),
        };
        if let Turn::Refused(reason) | Turn::Cheated(reason) = &turn {
            self.note_incident(&copy, matches!(turn, Turn::Cheated(_)), reason)?;
        }
        self.state.turn_is_open = false;
        self.save()?;
        Ok(turn)
    }

    /// The inner error is the lane's own, and ends only its turn.
    fn ask_builder(&self, lane: &Lane, copy: &Copy, prompt: &str, bounds: Option<&[String]>) -> Result<Result<String>> {
        let concerned = self.open_findings().flat_map(|finding| [&finding.claim.file, &finding.test_file]);
        let reading = self.reading(&self.state.current, bounds.into_iter().flatten().chain(concerned), None, 0)?;
        let doing = match (bounds, self.open_findings().count()) {
            (Some(_), _) => "simplifying its fixes".to_owned(),
            (None, 0) => "working on the task".to_owned(),
            (None, open) => format!("fixing {}", count(open, "finding")),
        };
        self.say(&format!("round {}: {} is {doing}", self.round(), lane.name));
        let answer = lane.ask(&Job {
            role: Role::Builder,
            round: self.round(),
            prompt,
            workspace: &copy.root,
            reading: &reading,
            time: self.time_left(),
            isolation: &self.isolation,
        });
        process::check_interrupt()?;
        let said = answer.as_ref().unwrap_or_else(|error| &error.message);
        self.log("builder", &format!("{prompt}\n\n-----\n\n{said}"))?;
        Ok(answer)
    }

    /// Keeps the patch of a turn that was not accepted, and the reason.
    fn note_incident(&mut self, copy: &Copy, tampering: bool, reason: &str) -> Result<()> {
        let mut lost = self.state.current.differences(&copy.capture(&self.state.current)?);
        lost.retain(|file| !is_store_file(&file.path));
        self.log("refused-patch", &snapshot::patch(&lost, &self.blobs)?)?;
        let (round, verdict) = (self.round(), if tampering { "tampering, undone" } else { "not accepted" });
        self.say(&format!("round {round}: {verdict}: {reason}"));
        self.state.incidents.push(Incident { round, tampering, reason: self.isolation.redact(reason) });
        Ok(())
    }

    fn builder_prompt(&self, name: &str, feedback: &str, has_tools: bool) -> Result<String> {
        let mut open: Vec<&Proven> = self.open_findings().collect();
        open.sort_by_key(|finding| std::cmp::Reverse(finding.claim.severity));
        let findings: String = open.into_iter().map(narrative::for_builder).collect();
        let options = &self.state.options;
        let fixes = prompts::fenced(&snapshot::patch(&self.fixes(), &self.blobs)?);
        let values = [
            ("task", &*options.task),
            ("invariants", &options.invariants),
            ("findings", &findings),
            ("feedback", feedback),
            ("fixes", &fixes),
        ];
        let text = prompts::render(&Tree::open(&self.work.root), name, &values)?;
        Ok(match has_tools {
            true => format!(
                "{text}\nTo dispute a test, run `cargo forge dispute ID --reason TEXT`, or end your answer with a line `{DISPUTE} ID: REASON`.\n"
            ),
            false => format!("{text}\n{EDIT_FORM}\n"),
        })
    }
}

fn feedback(last: &Turn) -> String {
    let (opening, reason) = match last {
        Turn::Accepted => return String::new(),
        Turn::Refused(reason) => ("was not accepted. Your edits are still in place; mend this", reason),
        Turn::Cheated(reason) => ("was undone, because it tampered with the tests or cheated", reason),
    };
    format!("Your last turn {opening}:\n{}", prompts::fenced(reason))
}
