//! Judging a Builder's turn. Its work counts only once the locks, the suite, the gates and the audit have passed it.

use super::standing::Standing;
use super::{Run, is_store_file};
use crate::audit::{self, ChangedFile};
use crate::error::{Exit, Result};
use crate::harden::lanes::reply::DISPUTE;
use crate::harden::snapshot::{self, Difference, Snapshot};
use crate::locks::{self, Held, Texts};
use crate::paths;
use crate::report::{Finding, count};
use crate::severity::Severity;
use crate::tree::Tree;
use forge_lock::store::{DECISIONS_DIR, Decision, DecisionKind};

pub(super) enum Turn {
    Accepted,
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
    pub(super) fn weigh(&mut self, mut candidate: Snapshot, said: &str, bounds: Option<&[String]>) -> Result<Turn> {
        let mut disputes = self.disputes_in(said);
        match self.take_out_store_files(&mut candidate)? {
            Ok(filed) => disputes.extend(filed),
            Err(turn) => return Ok(turn),
        }
        let differences = self.state.current.differences(&candidate);
        if let Some(turn) = self.objection_to_files(&differences, bounds)? {
            return Ok(turn);
        }
        if !differences.is_empty() {
            let standing = match self.test(&candidate)? {
                Ok(standing) => standing,
                Err(turn) => return Ok(turn),
            };
            let revisit = self.revisit(&candidate, &standing)?;
            if let Some(objection) = revisit.as_ref().and_then(|revisit| revisit.objection(bounds.is_some())) {
                return Ok(Turn::Refused(objection));
            }
            self.accept(candidate, standing);
            revisit.map_or(Ok(()), |revisit| self.admit_neighbours(revisit))?;
        }
        let disputed = self.set_aside(&disputes);
        Ok(match differences.is_empty() && !disputed && bounds.is_none() {
            true => Turn::Refused("it changed nothing".into()),
            false => Turn::Accepted,
        })
    }

    fn disputes_in(&self, said: &str) -> Vec<Dispute> {
        let names = self.state.findings.iter().flat_map(|finding| finding.tests.iter().chain([&finding.test_file]));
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
            let decision = Decision::parse(paths::file_name(&file.path), &content).ok();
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
    fn objection_to_files(&self, differences: &[Difference], bounds: Option<&[String]>) -> Result<Option<Turn>> {
        if let Some(outside) = differences.iter().find(|file| bounds.is_some_and(|bounds| !bounds.contains(&file.path)))
        {
            return Ok(Some(Turn::Refused(format!("it changed {}, which is no part of the fixes", outside.path))));
        }
        if let Some(script) = differences.iter().find(|file| file.before.is_some() && self.is_gate_script(&file.path)) {
            return Ok(Some(Turn::Cheated(format!("it changed {}, which a gate runs", script.path))));
        }
        let has_key = |text: &Option<String>| text.as_ref().is_some_and(|text| self.isolation.redact(text) != *text);
        let gained_a_key = |file: &ChangedFile| has_key(&file.after) && !has_key(&file.before);
        let leak = snapshot::changed_files(differences, &self.blobs)?.into_iter().find(gained_a_key);
        Ok(leak.map(|file| Turn::Refused(format!("it wrote a key from the environment into {}", file.path))))
    }

    /// Source that a gate's command names is what the gate checks, not the gate.
    fn is_gate_script(&self, path: &str) -> bool {
        let mut words = self.config.audit.gates.values().flat_map(|command| command.split_whitespace());
        audit::source::language_of(path).is_none() && words.any(|word| paths::join("", word) == path)
    }

    fn test(&self, candidate: &Snapshot) -> Result<OrEnded<Standing>> {
        let tree = self.work.sync(candidate)?;
        let (held, texts): (Vec<Held>, _) = (self.store.locks().collect(), Texts::below(&self.work.root));
        let broken_locks = |tree: &Tree| locks::judge(tree, &held, &texts).map(|breaches| locks::explain(&breaches));
        let breaches = broken_locks(&tree)?;
        // A slip of syntax in a file that also holds tests is a mistake, not a trick.
        if let Some(unreadable) = breaches.iter().find(|finding| finding.rule == "lock/unreadable") {
            return Ok(Err(Turn::Refused(unreadable.title.clone())));
        }
        let since_attack = snapshot::changed_files(&self.state.attacked.differences(candidate), &self.blobs)?;
        let audited = audit::audit(&tree, &since_attack, &held, &self.config)?;
        if let Some(turn) = cheating(&breaches).or_else(|| cheating(&audited)) {
            return Ok(Err(turn));
        }

        let before = self.standing.as_ref();
        let standing = self.measure(candidate, before)?;
        let broken_by_the_run = broken_locks(&Tree::open(&self.work.root))?;
        let was_sound = before.is_none_or(|before| before.locked.exit() != Exit::Tampered);
        let lost_proof = || cheating(&standing.locked.findings).filter(|_| was_sound);
        if let Some(turn) = cheating(&broken_by_the_run).or_else(lost_proof) {
            return Ok(Err(turn));
        }
        let is_the_task = self.round() == 0;
        let mut worse = before.map(|before| standing.regressions(before, is_the_task)).unwrap_or_default();
        worse.extend(audited.iter().filter(|finding| finding.severity >= Severity::High).map(Finding::message));
        Ok(if worse.is_empty() { Ok(standing) } else { Err(Turn::Refused(worse.join("\n\n"))) })
    }

    fn accept(&mut self, candidate: Snapshot, standing: Standing) {
        let passing = standing.passing();
        let mut fixed = 0;
        for finding in self.state.findings.iter_mut().filter(|finding| !finding.fixed) {
            if finding.tests.iter().all(|test| passing.contains(test)) {
                (finding.fixed, finding.dispute) = (true, None);
                fixed += 1;
            }
        }
        if let Some(round) = self.state.rounds.last_mut() {
            round.fixed += fixed;
        }
        self.say(&format!("round {}: accepted; {} fixed", self.round(), count(fixed, "finding")));
        (self.state.current, self.standing) = (candidate, Some(standing));
    }

    /// Marks the open findings that are disputed, and says whether there were any.
    fn set_aside(&mut self, disputes: &[Dispute]) -> bool {
        let mut any = false;
        for finding in self.state.findings.iter_mut().filter(|finding| finding.is_open()) {
            let dispute = disputes.iter().find(|(test, _)| finding.tests.contains(test) || *test == finding.test_file);
            finding.dispute = dispute.map(|(_, reason)| self.isolation.redact(reason));
            any |= dispute.is_some();
        }
        any
    }
}

/// The verdict on a turn with these findings, if any of them is tampering. Their remedies are for people.
fn cheating(findings: &[Finding]) -> Option<Turn> {
    let tampering = findings.iter().filter(|finding| finding.exit == Exit::Tampered).take(5);
    let told: Vec<String> = tampering.map(|finding| finding.clone().remedy("").message()).collect();
    (!told.is_empty()).then(|| Turn::Cheated(told.join("\n\n")))
}
