//! Bringing a run's result into the user's tree, and taking it out again.

use super::evidence::Evidence;
use super::snapshot::{Blobs, Difference, Entry, Kind};
use super::state::{Proven, RunDir};
use crate::error::{Context, Error, Result};
use crate::files::{self, Edit};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{self, Held, Project, Sealed, Transaction};
use crate::repo::Repo;
use crate::trust::approval::decision;
use crate::trust::{Inspection, Shadow, Terms};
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

/// Returns the files that changed, and the ids of the new locks.
pub fn apply(
    repo: &Repo,
    evidence: &Evidence,
    choices: &BTreeMap<usize, Choice>,
) -> Result<(Vec<String>, Vec<String>)> {
    let _writing = repo.hold_store(true);
    let (dir, manifest) = (&evidence.dir, &evidence.manifest);
    if is_applied(dir) {
        return Err(Error::new(format!("run {} is applied already", dir.id))
            .remedy(format!("`cargo forge rollback {}` undoes it", dir.id)));
    }
    let (dropped, kept): (Vec<&Proven>, Vec<&Proven>) =
        manifest.findings.iter().partition(|finding| choices.get(&finding.number) == Some(&Choice::Drop));
    let undo = Blobs(dir.path.join("undo"));
    let mut wanted = manifest.changes.clone();
    for change in &mut wanted {
        let mut content = evidence.blobs().get_some(change.after.as_ref())?;
        for own in dropped.iter().flat_map(|finding| &finding.files).filter(|own| own.path == change.path) {
            content = without(content, own, &evidence.blobs())?;
        }
        change.after =
            content.zip(change.after.as_ref()).map(|(content, entry)| undo.put(&content, entry.kind)).transpose()?;
        change.before.iter().try_for_each(|entry| undo.put(&evidence.blobs().get(entry)?, entry.kind).map(drop))?;
    }
    let files = rebase(repo, &wanted, &undo, "make the run again, or apply the diff.patch of its evidence by hand")?;

    let before = Inspection::unjudged_while_held(repo, &Terms::default())?;
    let tree = before.tree.edited(edits(&files, &undo)?);
    require_intact(&before, &tree, &before.ledger.locks)?;
    let mut chosen = Vec::new();
    for finding in &kept {
        let sealed = Sealed::new(&tree, &Project::named(&finding.stack, &finding.project)?, &finding.test_file)?;
        chosen.push(Chosen { names: sealed.seal.tests.iter().map(|test| test.name.clone()).collect(), sealed });
    }
    let taken: HashSet<String> = before.ledger.locks.iter().map(Held::id).collect();
    let mut transaction = Transaction::on(&before.ledger.store);
    let locked = acquire::record(&tree, &chosen, &taken, &before.ledger.locks, &mut transaction)?.locked;
    for held in transaction.locks().collect::<Vec<_>>() {
        let Some(finding) = kept.iter().find(|finding| !finding.fixed && finding.tests.contains(&held.id())) else {
            continue;
        };
        let mark = match choices.get(&finding.number) {
            Some(Choice::KnownFailure(reason)) => Some((DecisionKind::KnownFailure, reason)),
            _ => finding.dispute.as_ref().map(|reason| (DecisionKind::Dispute, reason)),
        };
        mark.into_iter()
            .for_each(|(kind, reason)| drop(transaction.decide(&decision(kind, reason, vec![held.subject()]), None)));
    }

    let journal =
        Journal { store_files: transaction.paths().filter(|path| !repo.root.join(path).exists()).collect(), files };
    files::write(&dir.path.join(JOURNAL), &serde_json::to_vec(&journal).cannot(|| "write the journal".into())?)?;
    let written = journal
        .files
        .iter()
        .try_for_each(|file| undo.place(&repo.root, &file.path, file.after.as_ref()))
        .and_then(|()| Shadow::commit(repo, &transaction));
    written
        .map_err(|error| error.remedy(format!("`cargo forge rollback {}` undoes the part that was applied", dir.id)))?;
    Ok((journal.files.into_iter().map(|file| file.path).collect(), locked))
}

/// Returns the files that changed.
pub fn rollback(repo: &Repo, dir: &RunDir) -> Result<Vec<String>> {
    let _writing = repo.hold_store(true);
    let text = std::fs::read(dir.path.join(JOURNAL)).map_err(|_| {
        Error::new(format!("run {} is not applied", dir.id)).remedy("`cargo forge review` lists the runs")
    })?;
    let mut journal: Journal = serde_json::from_slice(&text).cannot(|| "read the journal".into())?;
    let undo = Blobs(dir.path.join("undo"));
    let before = Inspection::unjudged_while_held(repo, &Terms::default())?;
    let is_ours = |held: &Held| journal.store_files.contains(&locks::record_path(&held.stored.name));
    if before.ledger.locks.iter().any(|held| is_ours(held) && before.ledger.is_committed(held)) {
        return Err(Error::new(format!("the locks of run {} are committed", dir.id))
            .remedy("a person releases them with `cargo forge unlock`, and reverts the commit"));
    }
    let others: Vec<Held> = before.ledger.locks.iter().filter(|held| !is_ours(held)).cloned().collect();
    // Tests that were locked since then rest on the same settings record, and may share kept texts.
    let shared = before.ledger.locks.iter().filter(|held| {
        !is_ours(held)
            || (!held.is_test()
                && others.iter().any(|other| {
                    other.record().project == held.record().project && other.record().stack == held.record().stack
                }))
    });
    let staying: Vec<Held> = shared.cloned().collect();
    let needed: HashSet<String> = staying.iter().flat_map(|held| locks::paths_of(&held.stored)).collect();
    journal.store_files.retain(|path| !needed.contains(path));
    let reversed: Vec<Difference> =
        journal.files.into_iter().map(|file| Difference { before: file.after, after: file.before, ..file }).collect();
    let files = rebase(repo, &reversed, &undo, "undo your own edits to those lines first, or undo the run by hand")?;
    require_intact(&before, &before.tree.edited(edits(&files, &undo)?), &staying)?;

    for root in [&Shadow::of(repo).root, &repo.root].into_iter().filter(|root| root.exists()) {
        journal.store_files.iter().try_for_each(|path| Edit::remove(path).apply(root).map(drop))?;
    }
    files.iter().try_for_each(|file| undo.place(&repo.root, &file.path, file.after.as_ref()))?;
    std::fs::remove_file(dir.path.join(JOURNAL)).cannot(|| "remove the journal".into())?;
    Ok(files.into_iter().map(|file| file.path).collect())
}

fn edits(files: &[Difference], blobs: &Blobs) -> Result<Vec<Edit>> {
    files
        .iter()
        .map(|file| Ok(Edit { path: file.path.clone(), content: blobs.get_some(file.after.as_ref())? }))
        .collect()
}

fn require_intact(before: &Inspection, tree: &crate::tree::Tree, held: &[Held]) -> Result<()> {
    let already: HashSet<String> =
        locks::judge(&before.tree, held, &before.ledger.texts)?.iter().map(|breach| breach.held.id()).collect();
    match locks::judge(tree, held, &before.ledger.texts)?.iter().find(|breach| !already.contains(&breach.held.id())) {
        Some(breach) => {
            Err(Error::new(format!("that would break the lock on {}; nothing was changed", breach.held.id()))
                .remedy("a person can release it with `cargo forge unlock`"))
        }
        None => Ok(()),
    }
}

/// `content` without what a dropped finding added to it.
fn without(content: Option<Vec<u8>>, own: &Difference, blobs: &Blobs) -> Result<Option<Vec<u8>>> {
    let (Some(mut content), Some(before), Some(after)) =
        (content, blobs.get_some(own.before.as_ref())?, blobs.get_some(own.after.as_ref())?)
    else {
        return Ok(None);
    };
    let start = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let added = after.get(start..start + after.len().saturating_sub(before.len())).unwrap_or_default();
    if let Some(at) = content.windows(added.len().max(1)).position(|window| window == added) {
        content.drain(at..at + added.len());
    }
    Ok(Some(content))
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
