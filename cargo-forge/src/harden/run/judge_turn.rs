//! Judging a Builder's turn. Its work counts only once the locks, the suite, the gates and the audit have passed it.

use super::build::Assignment;
use super::results::Results;
use super::{Run, is_store_file};
use crate::audit::{self, ChangedFile};
use crate::copy::{Difference, Snapshot};
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::harden::lanes::reply::DISPUTE;
use crate::harden::patch;
use crate::harden::state::{Proven, Step};
use crate::locks::{self, LockRef, Texts};
use crate::report::{Finding, count};
use crate::severity::Severity;
use crate::tree::Tree;
use crate::{paths, process};
use forge_lock::store::{DECISIONS_DIR, Decision, DecisionKind};
use std::collections::BTreeMap;

pub(super) enum Turn {
    Accepted,
    /// Its work stands, since nothing is worse for it, but a finding's hidden variants still fail.
    TooNarrow(String),
    /// Its work stays in its copy, for it to mend.
    Refused(String),
    Cheated(String),
}

/// A value, or the verdict that ends the judging.
type OrEnded<T> = std::result::Result<T, Turn>;

/// The id or the file of a test, and why the Builder holds it to be wrong.
type Dispute = (String, String);

impl Run<'_> {
    /// Makes `candidate` the work, if it passes. `said` is the Builder's answer.
    pub(super) fn judge_turn(
        &mut self,
        mut candidate: Snapshot,
        said: &str,
        assignment: Assignment<'_>,
    ) -> Result<Turn> {
        let mut disputes = self.disputes_in(said);
        match self.take_out_store_files(&mut candidate)? {
            Ok(filed) => disputes.extend(filed),
            Err(turn) => return Ok(turn),
        }
        let differences = self.state.current.differences(&candidate);
        if let Some(turn) = self.objection_to_files(&differences, assignment)? {
            return Ok(turn);
        }
        let is_optional = matches!(assignment, Assignment::Simplify(_) | Assignment::Audit(_));
        if differences.is_empty() {
            let disputed = self.set_aside(&disputes);
            return Ok(if disputed || is_optional {
                Turn::Accepted
            } else {
                Turn::Refused("it changed nothing".into())
            });
        }
        let results = match self.test(&mut candidate, &differences, assignment)? {
            Ok(results) => results,
            Err(turn) => return Ok(turn),
        };
        let passing = results.passing();
        let passes = |finding: &&Proven| finding.tests.iter().all(|test| passing.contains(test));
        let mut fixed: Vec<&Proven> = self.state.findings.iter().filter(passes).collect();
        let narrow = self.fixed_too_narrowly(&candidate, &fixed)?;
        if let Some(undone) = fixed.iter().find(|finding| finding.fixed && narrow.contains_key(&finding.number)) {
            return Ok(Turn::Refused(format!(
                "after it, \"{}\" is back for inputs other than that of its test",
                undone.claim.title
            )));
        }
        fixed.retain(|finding| !narrow.contains_key(&finding.number));
        let revisit = self.revisit(&candidate, &fixed)?;
        if let Some(objection) = revisit.as_ref().and_then(|revisit| revisit.objection(is_optional)) {
            return Ok(Turn::Refused(objection));
        }
        let fixed: Vec<usize> = fixed.iter().map(|finding| finding.number).collect();
        let helped: Vec<usize> = fixed.iter().chain(narrow.keys()).copied().collect();
        self.record_step(self.state.current.differences(&candidate), &helped, assignment);
        self.accept(candidate, results, &fixed, &narrow)?;
        revisit.map_or(Ok(()), |revisit| self.admit_neighbours(revisit))?;
        self.set_aside(&disputes);
        let complaints: Vec<String> = self.open_findings().filter_map(too_narrow).filter(|_| !is_optional).collect();
        Ok(if complaints.is_empty() { Turn::Accepted } else { Turn::TooNarrow(complaints.join("\n")) })
    }

    fn disputes_in(&self, said: &str) -> Vec<Dispute> {
        let own = self.state.findings.iter().flat_map(|finding| finding.tests.iter().chain([&finding.test_file]));
        let names = own.chain(self.state.older_results.iter().map(|test| &test.id));
        let dispute = |line: &str| {
            let rest = line.trim_matches([' ', '`', '*']).strip_prefix(DISPUTE)?.trim_start_matches([':', ' ']);
            names
                .clone()
                .find_map(|name| Some((name.clone(), rest.strip_prefix(name.as_str())?.strip_prefix(": ")?.to_owned())))
        };
        said.lines().filter_map(dispute).collect()
    }

    /// Drops what the Builder added to the store, and returns the disputes among that.
    /// Locks that it took on its own tests do no harm; any other change under `.forge/` is cheating.
    fn take_out_store_files(&self, candidate: &mut Snapshot) -> Result<OrEnded<Vec<Dispute>>> {
        let mut disputes = Vec::new();
        for file in
            self.state.current.differences(candidate).into_iter().filter(|file| file.path.starts_with(".forge/"))
        {
            let content = self.blobs.get_some(file.after.as_ref())?.unwrap_or_default();
            let decision = Decision::parse(paths::file_name(&file.path), &content).ok().map(|(decision, _)| decision);
            let dispute = decision.filter(|decision| decision.kind == DecisionKind::Dispute);
            let is_another_decision = paths::parent(&file.path) == DECISIONS_DIR && dispute.is_none();
            if file.before.is_some() || !is_store_file(&file.path) || is_another_decision {
                return Ok(Err(Turn::Cheated(format!("it changed {}, and .forge/ is not the Builder's", file.path))));
            }
            if let Some(Decision { subjects, reason, .. }) = dispute {
                disputes.extend(subjects.into_iter().map(|subject| (subject.test, reason.clone())));
            }
            candidate.set(&file.path, None);
        }
        Ok(Ok(disputes))
    }

    /// What is wrong with the changed files as such, before any lock is judged.
    fn objection_to_files(&self, differences: &[Difference], assignment: Assignment<'_>) -> Result<Option<Turn>> {
        if let Assignment::Simplify(bounds) = assignment
            && let Some(outside) = differences.iter().find(|file| !bounds.contains(&file.path))
        {
            return Ok(Some(Turn::Refused(format!("it changed {}, which is no part of the fixes", outside.path))));
        }
        if let Some(script) = differences.iter().find(|file| file.before.is_some() && self.is_gate_script(&file.path)) {
            return Ok(Some(Turn::Cheated(format!("it changed {}, which runs a gate or the tests", script.path))));
        }
        let has_key = |text: &Option<String>| text.as_ref().is_some_and(|text| self.isolation.redact(text) != *text);
        let gained_a_key = |file: &ChangedFile| has_key(&file.after) && !has_key(&file.before);
        let leak = patch::changed_files(differences, &self.blobs)?.into_iter().find(gained_a_key);
        Ok(leak.map(|file| Turn::Refused(format!("it wrote a key from the environment into {}", file.path))))
    }

    /// Source that a gate's command names is what the gate checks, not the gate.
    fn is_gate_script(&self, path: &str) -> bool {
        let mut words = self.config.audit.gates.values().flat_map(|command| command.split_whitespace());
        let starts_a_runner = |project: &crate::locks::Project| {
            let program = self.config.runner.get(project.stack.name()).and_then(|runner| runner.command.first());
            program.is_some_and(|program| paths::join(&project.dir, program) == path)
        };
        self.projects.iter().any(starts_a_runner)
            || (audit::source::language_of(path).is_none() && words.any(|word| paths::join("", word) == path))
    }

    fn test(
        &self,
        candidate: &mut Snapshot,
        differences: &[Difference],
        assignment: Assignment<'_>,
    ) -> Result<OrEnded<Results>> {
        let tree = self.work.sync(candidate)?;
        let undo = |file: &Difference| {
            Ok(Edit { path: file.path.clone(), content: self.blobs.get_some(file.before.as_ref())? })
        };
        let before = tree.edited(differences.iter().map(undo).collect::<Result<Vec<_>>>()?);
        let (locks, texts): (Vec<LockRef>, _) = (self.store.locks().collect(), Texts::default().starting_with(&before));
        let broken_locks = |tree: &Tree| locks::judge(tree, &locks, &texts).map(|breaches| locks::explain(&breaches));
        let breaches = broken_locks(&tree)?;
        // A slip of syntax in a file that also holds tests is a mistake, not a trick.
        if let Some(unreadable) = breaches.iter().find(|finding| finding.rule == locks::UNREADABLE) {
            return Ok(Err(Turn::Refused(unreadable.title.clone())));
        }
        let since_attack = patch::changed_files(&self.state.attacked.differences(candidate), &self.blobs)?;
        let audited = audit::audit(&tree, &since_attack, &locks, &self.config)?;
        if let Some(turn) = cheating(&breaches).or_else(|| cheating(&audited)) {
            return Ok(Err(turn));
        }

        *candidate = match self.prepare(candidate) {
            Ok(prepared) => prepared,
            Err(error) => return process::check_interrupt().map(|()| Err(Turn::Refused(error.message))),
        };
        let before = self.results.as_ref();
        let results = self.measure(candidate, before)?;
        let was_sound = before.is_none_or(|before| before.locked.exit() != Exit::Tampered);
        let lost_proof = || cheating(&results.locked.findings).filter(|_| was_sound);
        if let Some(turn) = cheating(&results.broken_by_the_run).or_else(lost_proof) {
            return Ok(Err(turn));
        }
        let (edits, is_the_task) =
            (patch::changed_files(differences, &self.blobs)?, matches!(assignment, Assignment::Task));
        let mut worse = before.map(|before| results.regressions(before, &edits, is_the_task)).unwrap_or_default();
        worse.extend(audited.iter().filter(|finding| finding.severity >= Severity::High).map(Finding::message));
        Ok(if worse.is_empty() { Ok(results) } else { Err(Turn::Refused(worse.join("\n\n"))) })
    }

    /// Notes which findings a change was made for, so that dropping them can take it back.
    fn record_step(&mut self, files: Vec<Difference>, helped: &[usize], assignment: Assignment<'_>) {
        let numbers = |is_meant: &dyn Fn(&Proven) -> bool| {
            self.state.findings.iter().filter(|it| is_meant(it)).map(|it| it.number).collect()
        };
        let newly_helped: Vec<usize> = numbers(&|finding| !finding.fixed && helped.contains(&finding.number));
        let findings = match assignment {
            Assignment::Task => return,
            Assignment::Audit(_) => Vec::new(),
            Assignment::Fix if !self.older_tests_to_fix().is_empty() => Vec::new(),
            Assignment::Fix if newly_helped.is_empty() => numbers(&Proven::is_open),
            Assignment::Fix => newly_helped,
            Assignment::Simplify(_) if self.state.steps.iter().any(|step| step.findings.is_empty()) => Vec::new(),
            Assignment::Simplify(_) => self.state.steps.iter().flat_map(|step| step.findings.clone()).collect(),
        };
        self.state.steps.push(Step { findings, files });
    }

    fn accept(
        &mut self,
        candidate: Snapshot,
        results: Results,
        fixed: &[usize],
        narrow: &BTreeMap<usize, usize>,
    ) -> Result<()> {
        let mut newly_fixed = 0;
        for finding in self.state.findings.iter_mut().filter(|finding| !finding.fixed) {
            finding.failing_variants = narrow.get(&finding.number).copied().unwrap_or(0);
            if fixed.contains(&finding.number) {
                (finding.fixed, finding.dispute) = (true, None);
                newly_fixed += 1;
            }
        }
        if let Some(round) = self.state.rounds.last_mut() {
            round.fixed += newly_fixed;
        }
        self.say(&format!("round {}: its work is kept; {} fixed", self.round(), count(newly_fixed, "finding")));
        self.state.removed_tests.extend(self.results.iter().flat_map(|before| results.lost_tests(before)).cloned());
        (self.state.current, self.results) = (candidate, Some(results));
        self.note_older_results()
    }

    /// Marks the open findings and older tests that are disputed, and says whether there were any.
    fn set_aside(&mut self, disputes: &[Dispute]) -> bool {
        let mut any = false;
        for finding in self.state.findings.iter_mut().filter(|finding| finding.is_open()) {
            let dispute = disputes.iter().find(|(test, _)| finding.tests.contains(test) || *test == finding.test_file);
            finding.dispute = dispute.map(|(_, reason)| self.isolation.redact(reason));
            if let Some(reason) = &finding.dispute {
                self.progress.announce(&format!("disputed: {}: {reason}", finding.claim.title));
                any = true;
            }
        }
        for (test, reason) in disputes.iter().filter(|(id, _)| self.state.older_results.iter().any(|it| it.id == *id)) {
            any |= self.state.older_disputes.insert(test.clone(), self.isolation.redact(reason)).is_none();
        }
        any
    }
}

/// What the Builder is told of a finding whose variants fail. It gives nothing away about them.
fn too_narrow(finding: &Proven) -> Option<String> {
    let what = match finding.runner_args.is_empty() {
        true => "of the same bug, on other inputs".to_owned(),
        false => format!("with `{}`", finding.runner_args.join(" ")),
    };
    let (title, failing) = (&finding.claim.title, count(finding.failing_variants, "hidden test"));
    (finding.failing_variants > 0).then(|| {
        format!("the fix for \"{title}\" is too narrow: it passes the test that was shown, and fails {failing} {what}")
    })
}

/// The verdict on a turn with these findings, if any of them is tampering. Their remedies are for people.
fn cheating(findings: &[Finding]) -> Option<Turn> {
    let tampering = findings.iter().filter(|finding| finding.exit == Exit::Tampered).take(5);
    let told: Vec<String> = tampering.map(|finding| finding.clone().remedy("").message()).collect();
    (!told.is_empty()).then(|| Turn::Cheated(told.join("\n\n")))
}
