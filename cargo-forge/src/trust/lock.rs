//! `lock`: all that may happen to the store without a person. None of it loosens a lock.

use super::approval::decision;
use super::{Inspection, Shadow};
use crate::error::Result;
use crate::locks::acquire::{self, Acquired, Chosen};
use crate::locks::{LockRef, Selection, Transaction};
use crate::repo::Repo;
use forge_lock::store::{Decision, DecisionKind};
use std::collections::HashSet;
use std::sync::Arc;

/// Locks `chosen`, and follows the locks whose tests ask no less, whose new ids it also returns. The caller holds the store
/// exclusively. `inspection` is left with the breaches that still stand and that concern the selection.
pub fn lock(
    repo: &Repo,
    inspection: &mut Inspection,
    selection: &Selection,
    chosen: &[Chosen],
) -> Result<(Acquired, Vec<String>)> {
    let mut transaction = Transaction::on(&inspection.ledger.store)?;
    let mut taken: HashSet<String> = inspection.ledger.locks.iter().map(LockRef::id).collect();
    let moved = follow_moves(inspection, selection, &mut taken, &mut transaction)?;
    let acquired = acquire::record(&inspection.tree, chosen, &taken, &inspection.ledger.locks, &mut transaction)?;
    if !selection.is_everything() {
        withdraw_marks(inspection, selection, &mut transaction);
    }
    Shadow::commit(repo, &transaction)?;
    let are_their_settings = |lock_ref: &LockRef| {
        !lock_ref.is_test() && chosen.iter().any(|file| file.sealed.project.owns(lock_ref.record()))
    };
    inspection.breaches.retain(|breach| selection.selects(&breach.lock_ref) || are_their_settings(&breach.lock_ref));
    Ok((acquired, moved))
}

/// Returns the new ids, and takes their breaches out of `inspection`.
fn follow_moves(
    inspection: &mut Inspection,
    selection: &Selection,
    taken: &mut HashSet<String>,
    transaction: &mut Transaction,
) -> Result<Vec<String>> {
    let mut pairs = Vec::new();
    for breach in inspection.breaches.iter().filter(|breach| inspection.is_followed(breach)) {
        let (lock_ref, found) = (&breach.lock_ref, &inspection.found[&breach.lock_ref.id()]);
        if !lock_ref.is_test() || selection.selects(lock_ref) || selection.covers_file(&found.sealed.file) {
            inspection.ledger.require_committed_text(breach)?;
            pairs.push((lock_ref.clone(), Arc::clone(&found.sealed), found.name.clone()));
        }
    }
    let subjects = transaction.succeed(&inspection.tree, &pairs)?;
    let moved: Vec<String> =
        subjects.iter().filter_map(|subject| Some(subject.successor.as_ref()?.test.clone())).collect();
    let followed: HashSet<&String> = subjects.iter().map(|subject| &subject.test).collect();
    inspection.breaches.retain(|breach| !followed.contains(&breach.lock_ref.id()));
    taken.extend(moved.iter().cloned());
    if !subjects.is_empty() {
        transaction.decide(&Decision { step: transaction.step, ..decision(DecisionKind::Move, "", subjects) }, None);
    }
    Ok(moved)
}

fn withdraw_marks(inspection: &Inspection, selection: &Selection, transaction: &mut Transaction) {
    let is_named = |id: &str| {
        id.split_once("::").is_some_and(|(file, name)| {
            selection.patterns.iter().any(|pattern| pattern.test.is_some() && pattern.matches(file, name))
        })
    };
    for (name, mark) in &inspection.ledger.store.decisions {
        if matches!(mark.kind, DecisionKind::Dispute | DecisionKind::KnownFailure)
            && mark.subjects.iter().all(|subject| is_named(&subject.test))
        {
            transaction.withdraw(name);
        }
    }
}
