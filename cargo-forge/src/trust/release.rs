//! Unlocking, disputing, and accepting a known failure. Each returns the ids of the tests concerned.

use super::approval::decision;
use super::{Inspection, Ledger, Person, Shadow};
use crate::error::Result;
use crate::locks::{LockRef, Selection, Transaction, write_bits};
use crate::repo::Repo;
use forge_lock::store::DecisionKind;
use std::collections::HashSet;

/// Releases the selected tests, and the settings of each project that has no locked test left.
pub fn unlock(
    repo: &Repo,
    ledger: &Ledger,
    selection: &Selection,
    person: &Person,
    reason: &str,
) -> Result<Vec<String>> {
    let staying = ledger.locks.iter().filter(|lock_ref| lock_ref.is_test() && !selection.selects(lock_ref));
    let in_use: HashSet<_> = staying.map(LockRef::project_key).collect();
    let is_released = |lock_ref: &&LockRef| {
        if lock_ref.is_test() { selection.selects(lock_ref) } else { !in_use.contains(&lock_ref.project_key()) }
    };
    let released: Vec<&LockRef> = ledger.locks.iter().filter(is_released).collect();
    let mut transaction = Transaction::on(&ledger.store)?;
    if !released.is_empty() {
        let subjects = released.iter().map(|lock_ref| lock_ref.subject()).collect();
        person.decide(&mut transaction, &decision(DecisionKind::Unlock, reason, subjects))?;
    }
    let _writing = repo.hold_store(true);
    Shadow::commit(repo, &transaction)?;
    write_bits::give_back(&repo.root, &released)?;
    Ok(released.into_iter().filter(|lock_ref| lock_ref.is_test()).map(LockRef::id).collect())
}

/// Marks the inspected tests as known to fail. A decision for each test lets each be taken back alone.
pub fn accept_failures(repo: &Repo, inspection: &Inspection, person: &Person, reason: &str) -> Result<Vec<String>> {
    let mut transaction = Transaction::on(&inspection.ledger.store)?;
    for lock_ref in inspection.tests() {
        person.decide(&mut transaction, &decision(DecisionKind::KnownFailure, reason, vec![lock_ref.subject()]))?;
    }
    let _writing = repo.hold_store(true);
    Shadow::commit(repo, &transaction)?;
    Ok(inspection.tests().map(LockRef::id).collect())
}

/// Disputes the inspected tests, which needs no person. The caller holds the store exclusively.
pub fn dispute(repo: &Repo, inspection: &Inspection, reason: &str) -> Result<Vec<String>> {
    let mut transaction = Transaction::on(&inspection.ledger.store)?;
    for lock_ref in inspection.tests() {
        transaction.decide(&decision(DecisionKind::Dispute, reason, vec![lock_ref.subject()]), None);
    }
    transaction.write_decisions(&repo.root)?;
    Ok(inspection.tests().map(LockRef::id).collect())
}
