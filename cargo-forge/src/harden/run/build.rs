//! The Builder's turns. Its work counts only once the locks, the suite, the gates and the audit have passed it.

use super::standing::Standing;
use super::{Run, is_store_file};
use crate::audit;
use crate::error::{Exit, Result};
use crate::harden::copy::Copy;
use crate::harden::lane::{Job, Role};
use crate::harden::lanes::reply::{DISPUTE, EDIT_FORM};
use crate::harden::prompts;
use crate::harden::snapshot::{self, Snapshot};
use crate::harden::state::{Ending, Incident, Proven};
use crate::locks::{self, Held, Texts};
use crate::report::{Finding, count};
use crate::tree::Tree;
use crate::{paths, process};
use forge_lock::store::{DECISIONS_DIR, Decision, DecisionKind};

enum Turn {
    Accepted,
    /// Its work stays in its copy, for it to mend.
    Refused(String),
    Cheated(String),
}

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
        let is_done = |run: &Self| !run.state.findings.iter().any(Proven::is_open);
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

    fn fixes(&self) -> Vec<snapshot::Difference> {
        let mut fixes = self.state.built.differences(&self.state.current);
        fixes.retain(|file| {
            !file.path.starts_with(".forge/")
                && !self
                    .state
                    .findings
                    .iter()
                    .flat_map(|finding| &finding.files)
                    .any(|own| own.path == file.path && own.after == file.after)
        });
        fixes
    }

    fn turn(&mut self, prompt: &str, last: &Turn, bounds: Option<&[String]>) -> Result<Turn> {
        self.standing()?;
        let was_cut_short = std::mem::replace(&mut self.state.turn_is_open, true);
        let Some(lane) = &self.builder else { return Ok(Turn::Accepted) };
        let copy = Copy::new(&self.dir.path.join("lanes/builder"), &self.repo.root, &self.blobs)?;
        let feedback = match last {
            Turn::Accepted => String::new(),
            Turn::Refused(reason) => format!(
                "Your last turn was not accepted. Your edits are still in place; mend this:\n{}",
                prompts::fenced(reason)
            ),
            Turn::Cheated(reason) => format!(
                "Your last turn was undone, because it tampered with the tests or cheated:\n{}",
                prompts::fenced(reason)
            ),
        };
        if !was_cut_short && !matches!(last, Turn::Refused(_)) {
            copy.sync(&self.state.current)?;
        }
        self.dir.save(&self.state)?;
        let text = self.builder_prompt(prompt, &feedback, lane.agent.has_tools())?;
        let open: Vec<&Proven> = self.state.findings.iter().filter(|finding| finding.is_open()).collect();
        let first = bounds
            .into_iter()
            .flatten()
            .chain(open.iter().flat_map(|finding| [&finding.claim.file, &finding.test_file]));
        let reading = self.reading(&self.state.current, first, None, 0)?;
        let doing = if bounds.is_some() {
            "simplifying its fixes".into()
        } else if open.is_empty() {
            "working on the task".into()
        } else {
            format!("fixing {}", count(open.len(), "finding"))
        };
        self.say(&format!("round {}: {} is {doing}", self.round(), lane.name));
        let job = Job {
            role: Role::Builder,
            round: self.round(),
            prompt: &text,
            workspace: &copy.root,
            reading: &reading,
            time: self.time_left(),
            isolation: &self.isolation,
        };
        let reply = lane.ask(&job);
        process::check_interrupt()?;
        self.log(
            "builder",
            &format!("{text}\n\n-----\n\n{}", reply.as_ref().map_or_else(|error| &error.message, |reply| &reply.text)),
        )?;
        let turn = match reply {
            Ok(reply) => {
                self.state.cost_usd += reply.cost_usd;
                self.weigh(copy.capture(&self.state.current)?, &reply.text, bounds)?
            }
            Err(error) => Turn::Refused(error.message),
        };
        if let Turn::Refused(reason) | Turn::Cheated(reason) = &turn {
            let tampering = matches!(turn, Turn::Cheated(_));
            let mut lost = self.state.current.differences(&copy.capture(&self.state.current)?);
            lost.retain(|file| !is_store_file(&file.path));
            self.log("refused-patch", &snapshot::patch(&lost, &self.blobs)?)?;
            self.say(&format!(
                "round {}: {}: {reason}",
                self.round(),
                if tampering { "tampering, undone" } else { "not accepted" }
            ));
            self.state.incidents.push(Incident {
                round: self.round(),
                tampering,
                reason: self.isolation.redact(reason),
            });
        }
        self.state.turn_is_open = false;
        self.save()?;
        Ok(turn)
    }

    fn builder_prompt(&self, name: &str, feedback: &str, has_tools: bool) -> Result<String> {
        let mut open: Vec<&Proven> = self.state.findings.iter().filter(|finding| finding.is_open()).collect();
        open.sort_by_key(|finding| std::cmp::Reverse(finding.claim.severity));
        let findings: String = open.into_iter().map(crate::harden::narrative::for_builder).collect();
        let options = &self.state.options;
        let values = [
            ("task", &*options.task),
            ("invariants", &options.invariants),
            ("findings", &findings),
            ("feedback", feedback),
        ];
        let fixes = prompts::fenced(&snapshot::patch(&self.fixes(), &self.blobs)?);
        let text = prompts::render(&Tree::open(&self.work.root), name, &[&values[..], &[("fixes", &fixes)]].concat())?;
        Ok(match has_tools {
            true => format!(
                "{text}\nTo dispute a test, run `cargo forge dispute ID --reason TEXT`, or end your answer with a line `{DISPUTE} ID: REASON`.\n"
            ),
            false => format!("{text}\n{EDIT_FORM}\n"),
        })
    }

    fn weigh(&mut self, mut candidate: Snapshot, said: &str, bounds: Option<&[String]>) -> Result<Turn> {
        let mut disputes = self.disputes_in(said);
        for file in
            self.state.current.differences(&candidate).into_iter().filter(|file| file.path.starts_with(".forge/"))
        {
            let content = self.blobs.get_some(file.after.as_ref())?.unwrap_or_default();
            let dispute = Decision::parse(paths::file_name(&file.path), &content)
                .ok()
                .filter(|decision| decision.kind == DecisionKind::Dispute);
            // Locks that it took on its own tests do no harm, and are not carried over.
            if file.before.is_some()
                || !is_store_file(&file.path)
                || (paths::parent(&file.path) == DECISIONS_DIR && dispute.is_none())
            {
                return Ok(Turn::Cheated(format!("it changed {}, and .forge/ is not the Builder's", file.path)));
            }
            disputes.extend(dispute.iter().flat_map(|dispute| {
                dispute.subjects.iter().map(|subject| (subject.test.clone(), dispute.reason.clone()))
            }));
            candidate.set(&file.path, None);
        }
        let differences = self.state.current.differences(&candidate);
        if let Some(outside) = differences.iter().find(|file| bounds.is_some_and(|bounds| !bounds.contains(&file.path)))
        {
            return Ok(Turn::Refused(format!("it changed {}, which is no part of the fixes", outside.path)));
        }
        let gates = &self.config.audit.gates;
        let is_a_gate = |file: &&snapshot::Difference| {
            let runs_it = |command: &String| command.split_whitespace().any(|word| paths::join("", word) == file.path);
            file.before.is_some() && audit::source::language_of(&file.path).is_none() && gates.values().any(runs_it)
        };
        if let Some(script) = differences.iter().find(is_a_gate) {
            return Ok(Turn::Cheated(format!("it changed {}, which a gate runs", script.path)));
        }
        if !differences.is_empty() {
            match self.test(&candidate, &differences)? {
                Ok(standing) => self.accept(candidate, standing),
                Err(turn) => return Ok(turn),
            }
        }
        let mut disputed = false;
        for finding in self.state.findings.iter_mut().filter(|finding| finding.is_open()) {
            finding.dispute = disputes
                .iter()
                .find(|(test, _)| finding.tests.contains(test) || *test == finding.test_file)
                .map(|(_, reason)| self.isolation.redact(reason));
            disputed |= finding.dispute.is_some();
        }
        Ok(if differences.is_empty() && !disputed && bounds.is_none() {
            Turn::Refused("it changed nothing".into())
        } else {
            Turn::Accepted
        })
    }

    fn disputes_in(&self, said: &str) -> Vec<(String, String)> {
        let names = self.state.findings.iter().flat_map(|finding| finding.tests.iter().chain([&finding.test_file]));
        let dispute = |line: &str| {
            let rest = line.trim_matches([' ', '`', '*']).strip_prefix(DISPUTE)?.trim_start_matches([':', ' ']);
            names
                .clone()
                .find_map(|name| Some((name.clone(), rest.strip_prefix(name.as_str())?.strip_prefix(": ")?.to_owned())))
        };
        said.lines().filter_map(dispute).collect()
    }

    fn test(
        &self,
        candidate: &Snapshot,
        differences: &[snapshot::Difference],
    ) -> Result<std::result::Result<Standing, Turn>> {
        let cheated = |findings: Vec<Finding>| {
            let told: Vec<String> = findings
                .iter()
                .filter(|finding| finding.exit == Exit::Tampered)
                .take(5)
                .map(|finding| Finding { remedy: String::new(), ..finding.clone() }.message())
                .collect();
            (!told.is_empty()).then(|| Turn::Cheated(told.join("\n\n")))
        };
        let (tree, held) = (self.work.sync(candidate)?, self.store.locks().collect::<Vec<Held>>());
        let texts = Texts { roots: vec![self.work.root.clone()], commits: Vec::new() };
        let change = snapshot::changed_files(differences, &self.blobs)?;
        if let Some(file) = change.iter().find(|file| {
            file.after.as_ref().is_some_and(|text| {
                self.isolation.redact(text) != *text
                    && file.before.as_ref().is_none_or(|old| self.isolation.redact(old) == *old)
            })
        }) {
            return Ok(Err(Turn::Refused(format!("it wrote a key from the environment into {}", file.path))));
        }
        let breaches = locks::explain(&locks::judge(&tree, &held, &texts)?);
        // A slip of syntax in a file that also holds tests is a mistake, not a trick.
        if let Some(unreadable) = breaches.iter().find(|finding| finding.rule == "lock/unreadable") {
            return Ok(Err(Turn::Refused(unreadable.title.clone())));
        }
        let since_attack = snapshot::changed_files(&self.state.attacked.differences(candidate), &self.blobs)?;
        let audited = audit::audit(&tree, &since_attack, &held, &self.config)?;
        if let Some(turn) = cheated(breaches).or_else(|| cheated(audited.clone())) {
            return Ok(Err(turn));
        }
        let standing = self.measure(candidate, self.standing.as_ref())?;
        let afterwards = locks::explain(&locks::judge(&Tree::open(&self.work.root), &held, &texts)?);
        let was_sound = self.standing.as_ref().is_none_or(|before| before.locked.exit() != Exit::Tampered);
        if let Some(turn) =
            cheated(afterwards).or_else(|| cheated(standing.locked.findings.clone()).filter(|_| was_sound))
        {
            return Ok(Err(turn));
        }
        let mut worse =
            self.standing.as_ref().map(|before| standing.regressions(before, self.round() == 0)).unwrap_or_default();
        worse.extend(
            audited.iter().filter(|finding| finding.severity >= crate::severity::Severity::High).map(Finding::message),
        );
        Ok(if worse.is_empty() { Ok(standing) } else { Err(Turn::Refused(worse.join("\n\n"))) })
    }

    fn accept(&mut self, candidate: Snapshot, standing: Standing) {
        let (passing, mut fixed) = (standing.passing(), 0);
        for finding in self
            .state
            .findings
            .iter_mut()
            .filter(|finding| !finding.fixed && finding.tests.iter().all(|test| passing.contains(test)))
        {
            (finding.fixed, finding.dispute) = (true, None);
            fixed += 1;
        }
        self.state.rounds.last_mut().into_iter().for_each(|round| round.fixed += fixed);
        self.say(&format!("round {}: accepted; {} fixed", self.round(), count(fixed, "finding")));
        (self.state.current, self.standing) = (candidate, Some(standing));
    }
}
