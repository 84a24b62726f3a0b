//! Changes that weaken the rules without touching a lock. A person can waive each.

use super::anchor::Anchor;
use super::authority::Authority;
use super::signature::{SIGNERS_PATH, Signers};
use crate::config::{self, Config};
use crate::error::{Exit, Result};
use crate::locks::Store;
use crate::report::{Finding, Place, unified_diff};
use crate::tree::{Tree, decode};
use forge_lock::Hasher;
use forge_lock::store::{DECISIONS_DIR, FORGE_DIR, LOCKS_DIR};

/// Findings for changes that make git and this tool see different stores, which would leave later changes unchecked.
pub(super) fn store_mismatches(tree: &Tree, anchor: &Anchor, trusted: &Store, present: &Store) -> Vec<Finding> {
    let links = linked_store_paths(tree);
    let links = links.map(|path| (path, format!("{path} is a symlink"), "put the real file or folder in its place"));
    let lost = trusted.damaged.iter().filter(|(path, _)| !present.damaged.iter().any(|(still, _)| still == path));
    let lost = lost.map(|(path, damage)| {
        (
            path.as_str(),
            format!("{path} was removed, and its committed version {damage}"),
            "take it from git history, or ask a person to `approve`",
        )
    });
    let displaced = anchor.displaced.iter().map(|dir| {
        (
            dir.as_str(),
            format!("this folder's locks were in {dir}, and another .forge has taken over"),
            "put back what git has there, and remove any new .forge",
        )
    });
    let finding = |(path, title, remedy): (&str, String, &str)| {
        let finding = Finding::new("trust/store", Exit::Tampered, title).at(Place::file(path)).remedy(remedy);
        Finding { fingerprint: Some(finding.identity()), ..finding }
    };
    links.chain(lost).chain(displaced).map(finding).collect()
}

pub(super) fn linked_store_paths(tree: &Tree) -> impl Iterator<Item = &'static str> {
    let paths = [FORGE_DIR, LOCKS_DIR, DECISIONS_DIR, SIGNERS_PATH, config::PATH];
    paths.into_iter().filter(|path| tree.root().join(path).is_symlink())
}

/// A branch is judged by the base's rules, and may not loosen them for the next branch without an approval either.
pub(super) fn changes(tree: &Tree, anchor: &Anchor, authority: &Authority<'_>) -> Result<Vec<Finding>> {
    let (Some(_), Some((git, commit))) = (&anchor.base, &anchor.commit) else { return Ok(Vec::new()) };
    let mut changes = Vec::new();
    let before = Signers::parse(git.read_one(commit, SIGNERS_PATH)?.as_deref());
    let now = Signers::parse(tree.bytes(SIGNERS_PATH)?.as_deref());
    if before != now {
        changes.push((SIGNERS_PATH, "the list of signers was changed", before.text(), now.text()));
    }
    if let Some(text) = git.read_one(commit, config::PATH)?.and_then(|bytes| decode(config::PATH, &bytes).ok())
        && Config::parse(&text).is_ok_and(|before| Config::load(tree).is_ok_and(|now| now.audits_less_than(&before)))
    {
        changes.push((
            config::PATH,
            "the audit policy was loosened",
            text,
            tree.text(config::PATH)?.unwrap_or_default().to_string(),
        ));
    }
    let finding = |(path, title, before, now): (&str, &str, String, String)| {
        let finding =
            Finding::new("trust/policy", Exit::Tampered, title).at(Place::file(path)).remedy(authority.remedy()?);
        let fingerprint = Hasher::new().field(path).field(&before).field(&now).finish();
        Ok(Finding { diff: Some(unified_diff(&before, &now)), fingerprint: Some(fingerprint), ..finding })
    };
    changes.into_iter().map(finding).collect()
}
