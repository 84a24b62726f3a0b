//! Bringing a run's result into the user's tree, and taking it out again.

use super::dropping;
use super::evidence::Evidence;
use super::state::{Proven, RunDir};
use crate::copy::{Blobs, Difference, Entry, Kind};
use crate::error::{Context, Error, Remedy, Result};
use crate::files::{self, Edit};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{self, LockRef, Sealed, Transaction};
use crate::repo::Repo;
use crate::trust::approval::decision;
use crate::trust::{CheckOptions, Inspection, Shadow};
use forge_lock::store::DecisionKind;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};

/// What a person wants done with a finding. One that is not named is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    Drop,
    KnownFailure(String),
}

/// Written before the tree is touched, so that even half an application can be undone.
#[derive(Serialize, Deserialize)]
struct Journal {
    files: Vec<Difference>,
    store_files: Vec<String>,
}

const JOURNAL: &str = "applied.json";

pub fn is_applied(dir: &RunDir) -> bool {
    dir.path.join(JOURNAL).exists()
}

pub struct Applied {
    pub files: Vec<String>,
    /// The ids of the new locks.
    pub locked: Vec<String>,
    /// What became of the fixes for the findings that were dropped.
    pub notes: Vec<String>,
}

pub fn apply(repo: &Repo, evidence: &Evidence, choices: &BTreeMap<usize, Choice>) -> Result<Applied> {
    let _writing = repo.hold_store(true);
    let (dir, manifest) = (&evidence.dir, &evidence.manifest);
    if is_applied(dir) {
        return Err(Error::new(format!("run {} is applied already", dir.id))
            .remedy(format!("`cargo forge rollback {}` undoes it", dir.id)));
    }
    let (dropped, kept): (Vec<&Proven>, Vec<&Proven>) =
        manifest.findings.iter().partition(|finding| choices.get(&finding.number) == Some(&Choice::Drop));
    let undo = Blobs(dir.path.join("undo"));
    let (wanted, notes) = dropping::changes_without(repo, evidence, &dropped, &undo)?;
    let files = rebase(repo, &wanted, &undo, "make the run again, or apply the diff.patch of its evidence by hand")?;

    let before = Inspection::unjudged_while_held(repo, &CheckOptions::default())?;
    let tree = before.tree.edited(edits(&files, &undo)?);
    require_intact(&before, &tree, &before.ledger.locks)?;
    let mut chosen = Vec::new();
    let mut seen = HashSet::new();
    for finding in &kept {
        for file in finding.test_files().filter(|file| seen.insert(*file)) {
            let mut tests = Chosen::all(Sealed::new(&tree, &finding.project()?, file)?);
            // The Builder may have added tests of its own.
            tests.names.retain(|name| kept.iter().any(|finding| finding.tests.contains(&format!("{file}::{name}"))));
            chosen.push(tests);
        }
    }
    let taken: HashSet<String> = before.ledger.locks.iter().map(LockRef::id).collect();
    let mut transaction = Transaction::on(&before.ledger.store)?;
    let locked = acquire::record(&tree, &chosen, &taken, &before.ledger.locks, &mut transaction)?.locked;
    mark_open_findings(&kept, choices, &mut transaction);

    let journal =
        Journal { store_files: transaction.paths().filter(|path| !repo.root.join(path).exists()).collect(), files };
    files::write(&dir.path.join(JOURNAL), &serde_json::to_vec(&journal).cannot(|| "write the journal".into())?)?;
    let written = journal
        .files
        .iter()
        .try_for_each(|file| undo.place(&repo.root, &file.path, file.after.as_ref()))
        .and_then(|()| Shadow::commit(repo, &transaction));
    written.remedy(format!("`cargo forge rollback {}` undoes the part that was applied", dir.id))?;
    Ok(Applied { files: journal.files.into_iter().map(|file| file.path).collect(), locked, notes })
}

/// Returns the files that changed.
pub fn rollback(repo: &Repo, dir: &RunDir) -> Result<Vec<String>> {
    let _writing = repo.hold_store(true);
    let text = std::fs::read(dir.path.join(JOURNAL)).map_err(|_| {
        Error::new(format!("run {} is not applied", dir.id)).remedy("`cargo forge review` lists the runs")
    })?;
    let mut journal: Journal = serde_json::from_slice(&text).cannot(|| "read the journal".into())?;
    let undo = Blobs(dir.path.join("undo"));
    let before = Inspection::unjudged_while_held(repo, &CheckOptions::default())?;
    let is_ours = |lock: &LockRef| journal.store_files.contains(&locks::record_path(lock.stored.identity()));
    if before.ledger.locks.iter().any(|lock| is_ours(lock) && before.ledger.is_committed(lock)) {
        return Err(Error::new(format!("the locks of run {} are committed", dir.id))
            .remedy("a person releases them with `cargo forge unlock`, and reverts the commit"));
    }
    // Tests that were locked since then rest on the same settings record, and may share parts.
    let in_use: HashSet<_> =
        before.ledger.locks.iter().filter(|lock| !is_ours(lock)).map(LockRef::project_key).collect();
    let stays = |lock: &&LockRef| !is_ours(lock) || (!lock.is_test() && in_use.contains(&lock.project_key()));
    let staying: Vec<LockRef> = before.ledger.locks.iter().filter(stays).cloned().collect();
    let needed: HashSet<String> = staying.iter().flat_map(|lock| locks::paths_of(&lock.stored)).collect();
    // An upgrade has given the run's records other names.
    let upgraded =
        before.ledger.locks.iter().filter(|lock| is_ours(lock)).map(|lock| locks::record_path(&lock.stored.name));
    journal.store_files.extend(upgraded.collect::<HashSet<_>>());
    journal.store_files.retain(|path| !needed.contains(path));
    let reversed: Vec<Difference> =
        journal.files.into_iter().map(|file| Difference { before: file.after, after: file.before, ..file }).collect();
    let files = rebase(repo, &reversed, &undo, "undo your own edits to those lines first, or undo the run by hand")?;
    require_intact(&before, &before.tree.edited(edits(&files, &undo)?), &staying)?;

    journal.store_files.iter().for_each(|path| Shadow::of(repo).remove(path));
    journal.store_files.iter().try_for_each(|path| Edit::remove(path).apply(&repo.root).map(drop))?;
    files.iter().try_for_each(|file| undo.place(&repo.root, &file.path, file.after.as_ref()))?;
    std::fs::remove_file(dir.path.join(JOURNAL)).cannot(|| "remove the journal".into())?;
    Ok(files.into_iter().map(|file| file.path).collect())
}

/// Marks the new locks of findings that were accepted as known to fail, or that the Builder disputed.
fn mark_open_findings(kept: &[&Proven], choices: &BTreeMap<usize, Choice>, transaction: &mut Transaction) {
    let new_locks: Vec<LockRef> = transaction.locks().collect();
    for finding in kept.iter().filter(|finding| !finding.fixed) {
        let (kind, reason) = match (choices.get(&finding.number), &finding.dispute) {
            (Some(Choice::KnownFailure(reason)), _) => (DecisionKind::KnownFailure, reason),
            (_, Some(reason)) => (DecisionKind::Dispute, reason),
            _ => continue,
        };
        for lock in new_locks.iter().filter(|lock| finding.tests.contains(&lock.id())) {
            transaction.decide(&decision(kind, reason, vec![lock.subject()]), None);
        }
    }
}

fn edits(files: &[Difference], blobs: &Blobs) -> Result<Vec<Edit>> {
    files
        .iter()
        .map(|file| Ok(Edit { path: file.path.clone(), content: blobs.get_some(file.after.as_ref())? }))
        .collect()
}

fn require_intact(before: &Inspection, tree: &crate::tree::Tree, locks: &[LockRef]) -> Result<()> {
    match locks::newly_broken(&before.tree, tree, locks, &before.ledger.texts)?.first() {
        Some(breach) => {
            Err(Error::new(format!("that would break the lock on {}; nothing was changed", breach.lock_ref.id()))
                .remedy("a person can release it with `cargo forge unlock`"))
        }
        None => Ok(()),
    }
}

/// The same changes, made to the tree as it is now; or an error, if it has moved on in conflict.
fn rebase(repo: &Repo, changes: &[Difference], blobs: &Blobs, remedy: &str) -> Result<Vec<Difference>> {
    let (mut rebased, mut conflicts) = (Vec::new(), Vec::new());
    for change in changes.iter().filter(|change| change.before != change.after) {
        let present = blobs.take(&repo.root.join(&change.path))?;
        let after = match (&change.before, &present, &change.after) {
            (_, present, after) if present == after => continue,
            (before, present, after)
                if before == present && (present.is_some() || !repo.root.join(&change.path).exists()) =>
            {
                Some(after.clone())
            }
            (Some(before), Some(present), Some(after)) => merged([present, before, after], blobs)?.map(Some),
            _ => None,
        };
        match after {
            Some(after) => rebased.push(Difference { path: change.path.clone(), before: present, after }),
            None => conflicts.push(change.path.as_str()),
        }
    }
    match conflicts.is_empty() {
        true => Ok(rebased),
        false => Err(Error::new(format!(
            "the tree has moved on in conflict, so nothing was changed: {}",
            conflicts.join(", ")
        ))
        .remedy(remedy)),
    }
}

fn merged(versions: [&Entry; 3], blobs: &Blobs) -> Result<Option<Entry>> {
    let text = versions
        .iter()
        .all(|entry| entry.kind != Kind::Link)
        .then(|| crate::git::merge_files(versions.map(|entry| blobs.0.join(&entry.blob))));
    text.flatten().map(|content| blobs.put(&content, versions[0].kind)).transpose()
}
