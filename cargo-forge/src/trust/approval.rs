//! `approve`: a person's review of the changes under locks, and of findings.

use super::{Inspection, Person};
use crate::error::Result;
use crate::locks::{self, Breach, Cause, Change, LockRef, Selection, Transaction, amend};
use crate::report::{Finding, count};
use crate::secrets;
use forge_lock::store::{Decision, DecisionKind, Subject};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub fn decision(kind: DecisionKind, reason: &str, subjects: Vec<Subject>) -> Decision {
    Decision { kind, reason: secrets::masked(reason), subjects, ..Decision::default() }
}

/// What a person accepted in a review.
#[derive(Default)]
pub struct Accepted {
    pub approved: Vec<String>,
    pub released: Vec<String>,
    pub waived: Vec<String>,
    pub countersigned: Vec<String>,
}

/// What a person is asked about.
pub struct Questions<'a> {
    /// Of every lock, since an approved change reaches all that have the part.
    pub inspection: &'a Inspection,
    pub selection: &'a Selection,
    /// Further findings that may be waived.
    pub others: &'a [Finding],
}

type Accepts<'a> = &'a mut dyn FnMut(&Finding) -> Result<bool>;

/// Shows each cause to `accepts`, and records those that were accepted.
pub fn review(
    Questions { inspection, selection, others }: Questions<'_>,
    reason: &str,
    person: &Person,
    accepts: Accepts<'_>,
    transaction: &mut Transaction,
) -> Result<Accepted> {
    let Inspection { tree, ledger, breaches, .. } = inspection;
    let selected: HashSet<String> = selection.narrow(&inspection.locks).iter().map(LockRef::id).collect();
    let asked: Vec<Breach> =
        breaches.iter().filter(|breach| selected.contains(&breach.lock_ref.id())).cloned().collect();
    let moves: HashMap<String, &locks::Found> =
        inspection.found.iter().map(|(id, found)| (id.clone(), found)).collect();
    let (causes, refused) = ask(&asked, &moves, accepts)?;

    let removed: HashSet<&String> = ledger.removed.iter().map(|lock_ref| &lock_ref.stored.name).collect();
    let (mut gone, mut replaced, mut accepted) = (Vec::<Subject>::new(), Vec::new(), Accepted::default());
    for breach in breaches {
        let (lock_ref, id) = (breach.lock_ref.clone(), breach.lock_ref.id());
        let is_accepted = selected.contains(&id) && !refused.contains(&id);
        match (&breach.cause, moves.get(&id), &breach.present) {
            (Cause::Missing, Some(found), _) if is_accepted => {
                replaced.push((lock_ref, Arc::clone(&found.sealed), found.name.clone()))
            }
            (Cause::Missing, None, _) if is_accepted => {
                gone.push(lock_ref.subject());
                continue;
            }
            (Cause::Changed(changes), _, Some(sealed))
                if changes.iter().all(|change| causes.contains(&change.cause())) =>
            {
                // An approval has nothing to alter where the record has left the store.
                if removed.contains(&lock_ref.stored.name) {
                    replaced.push((lock_ref, Arc::clone(sealed), breach.lock_ref.lock().name.clone()));
                }
            }
            _ => continue,
        }
        accepted.approved.push(id);
    }
    accepted.released = gone.iter().map(|subject| subject.test.clone()).collect();

    let mut approval = amend::approval(&ledger.store, &ledger.locks, breaches, &causes, transaction.step);
    transaction.expect(&approval);
    let is_touched = |breach: &&Breach| breach.changes().iter().any(|change| causes.contains(&change.cause()));
    transaction.remember(tree, breaches.iter().filter(is_touched).filter_map(|breach| breach.present.as_deref()));
    (approval.subjects, approval.reason) = (transaction.succeed(tree, &replaced)?, secrets::masked(reason));
    // The text in between will never be committed, so `--base` could not prove these moves.
    let touched: HashSet<String> = breaches.iter().filter(is_touched).map(|breach| breach.lock_ref.id()).collect();
    let leads_there = |subject: &Subject| subject.successor.as_ref().is_some_and(|next| touched.contains(&next.test));
    if ledger.base.is_none() && ledger.new_moves().any(|(_, it)| it.subjects.iter().any(leads_there)) {
        for (name, moved) in ledger.new_moves() {
            approval.subjects.extend(moved.subjects.iter().cloned());
            transaction.withdraw(name);
        }
    }
    let is_all_settled = selection.is_everything() && refused.is_empty();
    settle_unbacked(inspection, (&approval, is_all_settled), &refused, (person, accepts), &mut accepted, transaction)?;
    if approval.alters_locks() || !approval.subjects.is_empty() {
        person.decide(transaction, &approval)?;
    }
    if !gone.is_empty() {
        person.decide(transaction, &decision(DecisionKind::Unlock, reason, gone))?;
    }
    withdraw_marks(inspection, &causes, transaction);
    // A revert takes an approval's file away. It goes back, and the new approval undoes it.
    for name in ledger.dropped.iter().filter(|_| is_all_settled || approval.alters_locks()) {
        transaction.put_decision(
            name,
            &ledger.store.decision_texts[name],
            ledger.anchor.file(&locks::signature_path(name))?,
        );
    }

    let waiver = waiver(ledger.findings.iter().chain(others), reason, accepts)?;
    if !waiver.waivers.is_empty() {
        person.decide(transaction, &waiver)?;
        accepted.waived = waiver.waivers.into_iter().map(|(_, summary)| summary).collect();
    }
    Ok(accepted)
}

/// Asks about each cause, and once about one edit that was made alike in many places.
/// Returns the accepted causes, and the ids of the locks that a refused one touches.
fn ask(
    breaches: &[Breach],
    moves: &HashMap<String, &locks::Found>,
    accepts: Accepts<'_>,
) -> Result<(HashSet<String>, HashSet<String>)> {
    let has_moved =
        |breach: &Breach| matches!(breach.cause, Cause::Missing) && moves.contains_key(&breach.lock_ref.id());
    let (moved, in_place): (Vec<_>, Vec<_>) = breaches.iter().cloned().partition(has_moved);
    let renamed =
        moved.iter().map(|breach| (breach.lock_ref.id(), locks::explain_move(breach, moves[&breach.lock_ref.id()])));
    let mut questions: Vec<(Vec<String>, Finding)> = Vec::new();
    let mut by_edit: HashMap<String, usize> = HashMap::new();
    for (cause, finding) in locks::explain_causes(&in_place).into_iter().chain(renamed) {
        let lines = finding.diff.iter().flat_map(|diff| diff.lines()).filter(|line| line.starts_with(['+', '-']));
        let edit: Vec<String> = lines.map(|line| format!("{}{}", &line[..1], line[1..].trim())).collect();
        let edit = if edit.is_empty() { cause.clone() } else { format!("{} {edit:?}", finding.rule) };
        match by_edit.get(&edit) {
            Some(at) => {
                questions[*at].0.push(cause);
                questions[*at].1.tests.extend(finding.tests);
            }
            None => {
                by_edit.insert(edit, questions.len());
                questions.push((vec![cause], finding));
            }
        }
    }
    let is_no_change = |breach: &&Breach| matches!(breach.cause, Cause::Unsealable(_) | Cause::Other(_));
    let unsettled: HashSet<String> = breaches.iter().filter(is_no_change).map(|breach| breach.lock_ref.id()).collect();
    let (mut accepted, mut refused) = (HashSet::new(), HashSet::new());
    for (causes, mut finding) in questions {
        if causes.len() > 1 {
            finding = finding.note(format!("the same edit is made in {}", count(causes.len() - 1, "other place")));
        }
        match !finding.tests.iter().any(|id| unsettled.contains(id)) && accepts(&finding)? {
            true => accepted.extend(causes),
            false => refused.extend(finding.tests),
        }
    }
    Ok((accepted, refused))
}

/// Takes back each decision without authority that the review has replaced, and offers the others for signing.
fn settle_unbacked(
    Inspection { ledger, .. }: &Inspection,
    (approval, is_all_settled): (&Decision, bool),
    refused: &HashSet<String>,
    (person, accepts): (&Person, Accepts<'_>),
    accepted: &mut Accepted,
    transaction: &mut Transaction,
) -> Result<()> {
    let settled: HashSet<String> = accepted.approved.iter().chain(&accepted.released).cloned().collect();
    for (name, (unbacked, text)) in &ledger.unbacked {
        let mut tests = unbacked.subjects.iter().map(|subject| &subject.test);
        let is_replaced = |part: &forge_lock::store::Part| approval.parts().any(|new| new.key() == part.key());
        if tests.clone().all(|test| settled.contains(test)) && (is_all_settled || unbacked.parts().all(is_replaced)) {
            transaction.withdraw(name);
            continue;
        }
        // Signing a change that was not shown would approve it unseen.
        let can_be_signed = unbacked.kind != DecisionKind::Move
            && !unbacked.alters_locks()
            && !tests.any(|test| refused.contains(test));
        if let Some(finding) = ledger.findings.iter().find(|finding| finding.file().ends_with(name))
            && can_be_signed
            && accepts(finding)?
        {
            person.sign(transaction, name, text)?;
            accepted.countersigned.push(name.clone());
        }
    }
    Ok(())
}

/// A dispute or a known failure is about the test as it was.
fn withdraw_marks(inspection: &Inspection, causes: &HashSet<String>, transaction: &mut Transaction) {
    let is_accepted = |change: &Change| causes.contains(&change.cause());
    let changed = |kind: DecisionKind| -> Vec<String> {
        let ends_it = |change: &Change| {
            is_accepted(change) && (kind == DecisionKind::Dispute || change.kind == crate::seal::PartKind::Test)
        };
        inspection
            .breaches
            .iter()
            .filter(|breach| breach.changes().iter().any(ends_it))
            .map(|breach| breach.lock_ref.id())
            .collect()
    };
    for kind in [DecisionKind::Dispute, DecisionKind::KnownFailure] {
        let changed = changed(kind);
        for (name, mark) in inspection.ledger.store.decisions.iter().filter(|(_, mark)| mark.kind == kind) {
            if mark.subjects.iter().all(|subject| changed.contains(&subject.test)) {
                transaction.withdraw(name);
            }
        }
    }
}

/// Asks about each finding that can be waived.
fn waiver<'a>(findings: impl Iterator<Item = &'a Finding>, reason: &str, accepts: Accepts<'_>) -> Result<Decision> {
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
