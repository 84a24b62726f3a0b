//! A stash or a branch switch takes a test away and leaves its uncommitted lock behind. That is no tampering.

use super::Ledger;
use crate::error::Result;
use crate::locks::Breach;
use crate::tree::Tree;
use forge_lock::Digest;
use forge_lock::store::{Observed, Probe};
use std::collections::HashSet;

/// The uncommitted records whose changed files are as HEAD has them, while a stash or another branch has the locked text.
pub(super) fn records(tree: &Tree, ledger: &Ledger, breaches: &[Breach]) -> Result<HashSet<String>> {
    let mut parked = HashSet::new();
    let Some((git, head)) = ledger.anchor.commit.as_ref().filter(|_| ledger.base.is_none()) else { return Ok(parked) };
    let mut seen = HashSet::new();
    let mut set_aside = None;
    for stored in breaches.iter().map(|breach| &breach.held.stored) {
        if ledger.anchor.committed.contains(&stored.name) || !seen.insert(&stored.name) {
            continue;
        }
        let changed = stored.record.inputs.iter().filter(|input| !tree.confirms(input));
        let (paths, locked): (Vec<String>, Vec<Observed>) = changed
            .filter_map(|input| match &input.probe {
                Probe::Content(path) => Some((path.clone(), input.observed)),
                _ => None,
            })
            .unzip();
        let observe =
            |content: Option<&[u8]>| content.map_or(Observed::Absent, |bytes| Observed::Bytes(Digest::of(bytes)));
        let in_commit = |commit: &str| -> Result<Vec<Observed>> {
            Ok(git.read(commit, &paths)?.iter().map(|content| observe(content.as_deref())).collect())
        };
        let on_disk: Vec<Observed> =
            paths.iter().map(|path| observe(tree.bytes(path).ok().flatten().as_deref())).collect();
        if paths.is_empty() || in_commit(head)? != on_disk {
            continue;
        }
        let commits = match &set_aside {
            Some(commits) => commits,
            None => set_aside.insert(git.commits_set_aside()?),
        };
        if commits.iter().any(|commit| in_commit(commit).is_ok_and(|content| content == locked)) {
            parked.insert(stored.name.clone());
        }
    }
    Ok(parked)
}
