//! A stash or a branch switch takes a test away and leaves its uncommitted lock behind. That is no tampering.

use super::Ledger;
use crate::error::Result;
use crate::locks::{self, Breach, LockRef, Stored};
use crate::tree::Tree;
use std::collections::HashSet;
use std::sync::Arc;

/// The records that an uncommitted lock or approval makes broken in files which are as HEAD has them, while a stash or
/// another branch has the locked text.
pub(super) fn records(tree: &Tree, ledger: &Ledger, breaches: &[Breach]) -> Result<HashSet<String>> {
    let mut stashed = HashSet::new();
    let Some((git, head)) = ledger.anchor.commit.as_ref().filter(|_| ledger.base.is_none()) else { return Ok(stashed) };
    let is_uncommitted = |breach: &Breach| {
        let committed =
            ledger.trusted.records.get(&breach.lock_ref.stored.name).filter(|_| ledger.is_committed(&breach.lock_ref));
        // A lock that HEAD has is passed over only while it holds as HEAD has it.
        let holds_as_committed = |stored: &Arc<Stored>| {
            stored.record != breach.lock_ref.stored.record
                && locks::holds(
                    tree,
                    &Vec::from_iter(LockRef::all_of(stored).filter(|lock_ref| !ledger.store.is_retired(lock_ref))),
                    &ledger.texts,
                )
        };
        !ledger.is_committed(&breach.lock_ref) || committed.is_some_and(holds_as_committed)
    };
    let mut set_aside = None;
    for group in breaches
        .chunk_by(|a, b| Arc::ptr_eq(&a.lock_ref.stored, &b.lock_ref.stored))
        .filter(|it| is_uncommitted(&it[0]))
    {
        let Some(committed) = ledger.texts.commit(tree, head) else { continue };
        if group.iter().flat_map(Breach::files).any(|file| tree.bytes(file).ok() != committed.tree.bytes(file).ok()) {
            continue;
        }
        let commits = match &set_aside {
            Some(commits) => commits,
            None => set_aside.insert(git.commits_set_aside()?),
        };
        let locks: Vec<LockRef> = group.iter().map(|breach| breach.lock_ref.clone()).collect();
        let files = Vec::from_iter(group.iter().flat_map(Breach::files).map(str::to_owned).collect::<HashSet<_>>());
        // The commit lacks the untracked files that stayed behind with the lock, so only the broken ones are taken.
        let holds_with = |commit: &String| {
            let edits = git.read(commit, &files).unwrap_or_default().into_iter().zip(&files);
            locks::holds(
                &tree.edited(edits.map(|(content, path)| crate::files::Edit { path: path.clone(), content })),
                &locks,
                &ledger.texts,
            )
        };
        if commits.iter().any(holds_with) {
            stashed.insert(locks[0].stored.name.clone());
        }
    }
    Ok(stashed)
}
