//! Decisions that need a person: approving a change, releasing a lock, accepting a failure or a finding.

use super::signature::{Key, SIGNERS_PATH, Signers};
use super::{Inspection, Ledger};
use crate::error::{Error, Result};
use crate::locks::{self, Breach, Cause, Held, Transaction};
use crate::repo::Repo;
use crate::report::Finding;
use forge_lock::store::{Decision, DecisionKind, Subject};
use std::collections::{HashMap, HashSet};
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

/// Someone who may decide: the holder of a listed key, or, where none is listed, whoever is at a terminal.
pub struct Person {
    key: Option<Key>,
    signers: Signers,
    /// The decisions in history. One that is made again needs another name, or it would be taken for a replay.
    spent: HashSet<String>,
}

impl Person {
    pub fn identify(repo: &Repo, ledger: &Ledger, key: Option<&Path>) -> Result<Self> {
        let signers = ledger.signers()?;
        if signers.is_empty() && !std::io::stdin().is_terminal() {
            return Err(Error::new("this decision needs a person at a terminal").remedy(format!(
                "an agent can give its reasons with `cargo forge dispute ID --reason TEXT`; \
                 to decide from a script, commit a key to {SIGNERS_PATH} and pass --key"
            )));
        }
        let key =
            key.map(|path| Key::File(path.to_owned())).or_else(|| (!signers.is_empty()).then(|| Key::of_git(repo))?);
        if key.is_none() && !signers.is_empty() {
            return Err(Error::new(format!("{SIGNERS_PATH} lists signers, so this decision must be signed"))
                .remedy("pass --key FILE, or set git's gpg.format to ssh and user.signingkey to your key"));
        }
        let history =
            repo.git.as_ref().and_then(|git| git.ever_added(&["--all"], forge_lock::store::DECISIONS_DIR).ok());
        Ok(Self { key, signers, spent: history.into_iter().flatten().collect() })
    }

    pub fn decide(&self, transaction: &mut Transaction, decision: &Decision) -> Result<()> {
        let mut decision = decision.clone();
        while self.spent.contains(&locks::decision_path(&decision.render().0)) {
            decision.reason += " (again)";
        }
        self.sign(transaction, &decision)
    }

    fn sign(&self, transaction: &mut Transaction, decision: &Decision) -> Result<()> {
        let text = decision.render().1;
        let signature = self.key.as_ref().map(|key| key.sign(&text)).transpose()?;
        if let Some(signature) = &signature
            && !self.signers.is_empty()
            && !self.signers.accept(&text, signature)?
        {
            return Err(Error::new(format!("the committed {SIGNERS_PATH} does not list this key"))
                .remedy("sign with a listed key; a new signer counts once a listed one has approved and merged it"));
        }
        transaction.decide(decision, signature);
        Ok(())
    }
}

pub fn decision(kind: DecisionKind, reason: &str, subjects: Vec<Subject>) -> Decision {
    Decision { kind, reason: reason.to_owned(), subjects, waivers: Vec::new() }
}

/// What a person accepted in a review.
#[derive(Default)]
pub struct Accepted {
    pub approved: Vec<String>,
    pub released: Vec<String>,
    pub waived: Vec<String>,
    pub countersigned: Vec<String>,
}

/// Shows each cause to `accepts`, and records the locks of which every cause was accepted.
/// `others` are further findings that may be waived.
pub fn review(
    inspection: &Inspection,
    others: &[Finding],
    reason: &str,
    person: &Person,
    accepts: &mut dyn FnMut(&Finding) -> Result<bool>,
    transaction: &mut Transaction,
) -> Result<Accepted> {
    let Inspection { tree, ledger, breaches, .. } = inspection;
    let locked: HashSet<String> = ledger.locks.iter().map(Held::id).collect();
    let moves = locks::find_moves(tree, breaches, &locked)?;
    let moves: HashMap<String, &locks::Found> = moves.iter().map(|found| (found.held.id(), found)).collect();
    let refused = refused_locks(breaches, &moves, accepts)?;

    let mut accepted = Accepted::default();
    let (mut gone, mut changed) = (Vec::<Subject>::new(), Vec::new());
    for breach in breaches.iter().filter(|breach| !refused.contains(&breach.held.id())) {
        let held = breach.held.clone();
        match (&breach.cause, moves.get(&held.id()), &breach.present) {
            (Cause::Missing, Some(found), _) => changed.push((held, Arc::clone(&found.sealed), found.name.clone())),
            (Cause::Changed(_), _, Some(sealed)) => {
                changed.push((held, Arc::clone(sealed), breach.held.lock().name.clone()))
            }
            _ => gone.push(held.subject()),
        }
    }
    let settled: HashSet<String> =
        gone.iter().map(|subject| subject.test.clone()).chain(changed.iter().map(|(held, ..)| held.id())).collect();
    for (name, unbacked) in &ledger.unbacked {
        let mut tests = unbacked.subjects.iter().map(|subject| &subject.test);
        if tests.clone().all(|test| settled.contains(test)) {
            transaction.withdraw(name);
            continue;
        }
        let can_be_signed = unbacked.kind != DecisionKind::Move && !tests.any(|test| refused.contains(test));
        let is_about_it = |finding: &&Finding| finding.file().ends_with(name);
        if let Some(finding) = ledger.findings.iter().find(is_about_it)
            && can_be_signed
            && accepts(finding)?
        {
            person.sign(transaction, unbacked)?;
            accepted.countersigned.push(name.clone());
        }
    }
    accepted.released = gone.iter().map(|subject| subject.test.clone()).collect();
    accepted.approved = changed.iter().map(|(held, ..)| held.id()).collect();
    let changed = transaction.succeed(tree, &changed)?;
    for (kind, subjects) in [(DecisionKind::Approve, changed), (DecisionKind::Unlock, gone)] {
        if !subjects.is_empty() {
            person.decide(transaction, &decision(kind, reason, subjects))?;
        }
    }

    let waiver = waiver(ledger.findings.iter().chain(others), reason, accepts)?;
    if !waiver.waivers.is_empty() {
        person.decide(transaction, &waiver)?;
        accepted.waived = waiver.waivers.into_iter().map(|(_, summary)| summary).collect();
    }
    Ok(accepted)
}

/// Asks about each cause, and returns the ids of the locks that a refused one touches.
fn refused_locks(
    breaches: &[Breach],
    moves: &HashMap<String, &locks::Found>,
    accepts: &mut dyn FnMut(&Finding) -> Result<bool>,
) -> Result<HashSet<String>> {
    let has_moved = |breach: &Breach| matches!(breach.cause, Cause::Missing) && moves.contains_key(&breach.held.id());
    let (moved, in_place): (Vec<_>, Vec<_>) = breaches.iter().cloned().partition(has_moved);
    let renamed = moved.iter().map(|breach| locks::explain_move(breach, moves[&breach.held.id()]));
    let mut refused = HashSet::new();
    for finding in locks::explain(&in_place).into_iter().chain(renamed) {
        if finding.rule == "lock/unreadable" || !accepts(&finding)? {
            refused.extend(finding.tests);
        }
    }
    Ok(refused)
}

/// Asks about each finding that can be waived.
fn waiver<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    reason: &str,
    accepts: &mut dyn FnMut(&Finding) -> Result<bool>,
) -> Result<Decision> {
    let mut waiver = decision(DecisionKind::Waive, reason, Vec::new());
    for finding in findings {
        if let Some(fingerprint) = finding.fingerprint
            && accepts(finding)?
        {
            waiver.waivers.push((fingerprint, format!("{} in {}", finding.rule, finding.file())));
        }
    }
    Ok(waiver)
}
