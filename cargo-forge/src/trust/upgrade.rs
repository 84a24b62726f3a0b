//! Upgrading the store needs no person, because anyone can work the upgrade out again.

use super::anchor::Anchor;
use super::{CheckOptions, Inspection, Shadow};
use crate::error::{Context, Error, Exit, Result};
use crate::files::Edit;
use crate::locks::format1::{KEPT_SUFFIX, TEXT_DIR, text_path};
use crate::locks::{self, LockRef, Sealed, Store, Stored, Texts, Transaction, record_path, upgrade};
use crate::repo::Repo;
use crate::report::{Finding, Place};
use crate::tree::{Observed, Tree};
use forge_lock::store::{DECISIONS_DIR, PartKind, Record};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// The names of the records in `present` that claim to be upgrades, and ask something else than the earlier record.
pub(super) fn unfaithful(
    tree: &Tree,
    texts: &Texts,
    anchor: &Anchor,
    present: &Store,
    [trusted, tip]: [&Store; 2],
) -> Vec<String> {
    let is_new =
        |stored: &&Arc<Stored>| !stored.written.was.is_empty() && !trusted.has(&stored.name) && !tip.has(&stored.name);
    let new: Vec<&Arc<Stored>> = present.records.values().chain(present.superseded.values()).filter(is_new).collect();
    if new.is_empty() {
        return Vec::new();
    }
    let earlier = [trusted, tip].map(|store| (store, store.by_identity()));
    let decisions = present.decisions.iter().filter(|(name, _)| !trusted.has(name)).flat_map(|(_, it)| &it.subjects);
    let successors: HashSet<&str> =
        decisions.filter_map(|subject| Some(subject.successor.as_ref()?.record.as_str())).collect();
    let is_faithful = |stored: &Stored| {
        let known =
            earlier.iter().find_map(|(store, records)| Some((*store, Stored::clone(records.get(stored.identity())?))));
        // A decision of this change names the earlier record.
        let from_history = || {
            let (path, git) = (record_path(stored.identity()), &anchor.commit.as_ref()?.0);
            let kept = tree.bytes(&format!("{path}{KEPT_SUFFIX}")).ok().flatten().map(|bytes| bytes.to_vec());
            let bytes = kept.or_else(|| git.read_from_history(&path))?;
            Some((trusted, present.parse(stored.identity(), &bytes).ok()?))
        };
        if known.is_none() && !successors.contains(stored.identity()) {
            return true;
        }
        known.or_else(from_history).is_some_and(|(store, old)| {
            let old = Arc::new(old);
            let expected =
                if old.is_outdated() { upgrade::renewed(tree, &old, texts) } else { Arc::clone(&old.record) };
            let is_kept = |lock_ref: LockRef| {
                store.is_retired(&lock_ref)
                    || present.is_retired(&lock_ref)
                    || stored.record.locks.iter().any(|lock| lock.name == lock_ref.lock().name)
            };
            // Two branches may each have upgraded it.
            (old.is_outdated() || !old.written.was.is_empty())
                && LockRef::all_of(&old).all(is_kept)
                && upgrade::is_faithful(&stored.under(&store.approvals).record, &expected)
        })
    };
    new.into_par_iter().filter(|stored| !is_faithful(stored)).map(|stored| stored.name.clone()).collect()
}

pub(super) fn explain(name: &str) -> Finding {
    Finding::new("trust/upgrade", Exit::Tampered, "this record is not the upgrade of the one that it replaces")
        .at(Place::file(&record_path(name)))
        .remedy("take .forge/ from the commit before the upgrade, and run `cargo forge init` again")
}

#[derive(Default)]
pub struct Upgraded {
    pub locks: usize,
    /// The stack and the folder of each project that has locks, if any were upgraded.
    pub projects: Vec<(String, String)>,
    pub warnings: Vec<Finding>,
}

/// Rewrites the records of older releases from the text that they locked. The caller holds the store exclusively.
///
/// Nothing old goes before all that is new is there, so it can be killed and run again.
pub fn write(repo: &Repo) -> Result<Upgraded> {
    let on_disk = Store::load(&repo.root)?;
    let is_old = |stored: &&Arc<Stored>| stored.is_outdated();
    let old: Vec<&Arc<Stored>> = on_disk.records.values().chain(on_disk.superseded.values()).filter(is_old).collect();
    if old.is_empty() && !repo.root.join(TEXT_DIR).exists() {
        return Ok(Upgraded::default());
    }
    let Inspection { tree, ledger, .. } = Inspection::unjudged_while_held(repo, &CheckOptions::default())?;
    if let Some(finding) = ledger.findings.first() {
        return Err(
            Error::new(format!("the store cannot be upgraded as it is: {}", finding.title)).remedy(&finding.remedy)
        );
    }
    let is_needed = |stored: &&Arc<Stored>| LockRef::all_of(stored).any(|lock_ref| !ledger.store.is_retired(&lock_ref));
    let renew = |stored: &&Arc<Stored>| {
        let mut record = Record::clone(&upgrade::renewed(&tree, stored, &ledger.texts));
        let mut locks = LockRef::all_of(stored);
        record.locks.retain(|_| locks.next().is_some_and(|lock_ref| !ledger.store.is_retired(&lock_ref)));
        record
    };
    let needed: Vec<&Arc<Stored>> = ledger.store.records.values().filter(is_old).filter(is_needed).collect();
    if let Some(finding) = needed.iter().find_map(|stored| locks::without_its_text(&tree, stored, &ledger.texts)) {
        return Err(Error::new(finding.title).remedy(finding.remedy));
    }
    let mut transaction = Transaction::upgrading(&ledger.store);
    let new = transaction.add(needed.par_iter().map(renew).collect())?;
    transaction.commit(&repo.root)?;

    let shadow = Shadow::of(repo);
    for (old, new) in needed.iter().zip(&new) {
        let ignored = Sealed::for_record(&tree, &new.record).map(|sealed| sealed.ignored()).unwrap_or_default();
        let was_read = |file: &String| {
            old.inputs.iter().flat_map(|inputs| &**inputs).any(|it| it.is_of_a_file() && it.path() == file)
        };
        let _ = shadow.note_own_files(&[(new.identity().to_owned(), ignored.into_iter().filter(was_read).collect())]);
        if !ledger.anchor.committed.contains(&old.name) {
            let _ = keep_uncommitted(repo, (&tree, &ledger.texts), old, new);
        }
    }
    for name in named_by_unmerged_decisions(repo, &ledger.store)
        .into_iter()
        .filter(|name| old.iter().any(|it| it.name == **name))
    {
        let path = record_path(name);
        Edit { content: std::fs::read(repo.root.join(&path)).ok(), path: path + KEPT_SUFFIX }.apply(&repo.root)?;
    }
    let warnings = leaks(repo, &tree, old.iter().copied().chain(ledger.trusted.records.values()));
    for stored in &old {
        shadow.remove(&record_path(&stored.name));
    }
    if repo.root.join(TEXT_DIR).exists() {
        std::fs::remove_dir_all(repo.root.join(TEXT_DIR)).cannot(|| format!("remove {TEXT_DIR}"))?;
    }
    for path in old.iter().map(|stored| record_path(&stored.name)).chain([".forge/.ignore".to_owned()]) {
        Edit::remove(path).apply(&repo.root)?;
    }
    let projects: HashSet<(String, String)> = ledger
        .locks
        .iter()
        .map(|lock_ref| (lock_ref.record().stack.clone(), lock_ref.record().project.clone()))
        .collect();
    Ok(Upgraded {
        locks: transaction.locks().filter(LockRef::is_test).count(),
        projects: projects.into_iter().collect(),
        warnings,
    })
}

/// The records that took another's place through a decision which the main branch does not have yet. `--base` must
/// see what was decided, and after a squash no commit would have them.
fn named_by_unmerged_decisions<'a>(repo: &Repo, store: &'a Store) -> Vec<&'a String> {
    let Some(git) = &repo.git else { return Vec::new() };
    let main = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD"]
        .iter()
        .find_map(|name| git.commit_of(name));
    let merged = main.and_then(|main| git.files(&main, &[DECISIONS_DIR]).ok()).unwrap_or_default();
    let unmerged = store.decisions.iter().filter(|(name, _)| !merged.contains(&locks::decision_path(name)));
    unmerged.flat_map(|(_, it)| &it.subjects).filter_map(|subject| Some(&subject.successor.as_ref()?.record)).collect()
}

/// Gives a lock that git does not have yet its shadow copy.
fn keep_uncommitted(repo: &Repo, (tree, texts): (&Tree, &Texts), old: &Stored, new: &Stored) -> Result<()> {
    let shadow = Shadow::of(repo);
    let root = shadow.create()?;
    for path in locks::paths_of(new) {
        Edit { content: std::fs::read(repo.root.join(&path)).ok(), path }.apply(&root)?;
    }
    let Some(version) = texts.as_recorded(tree, old) else { return Ok(()) };
    shadow.keep_text(&[&new.name], &version.tree, &[Sealed::for_record(&version.tree, &new.record)?.trace])
}

/// A warning for each committed copy of a file that git was meant to ignore or to encrypt.
fn leaks<'a>(repo: &Repo, tree: &Tree, records: impl Iterator<Item = &'a Arc<Stored>>) -> Vec<Finding> {
    let Some(git) = &repo.git else { return Vec::new() };
    let committed: HashSet<String> = git.ever_added(&["--all"], TEXT_DIR).unwrap_or_default().into_iter().collect();
    let mut copies: BTreeMap<&str, String> = BTreeMap::new();
    for input in
        records.flat_map(|stored| stored.inputs.iter().flat_map(|inputs| &**inputs)).filter(|it| it.is_of_a_file())
    {
        if let Observed::Bytes(digest) = input.observed
            && (committed.contains(&text_path(digest)) || repo.root.join(text_path(digest)).exists())
        {
            copies.insert(input.path(), text_path(digest));
        }
    }
    let paths: Vec<&str> = copies.keys().copied().filter(|path| !path.starts_with(".forge/")).collect();
    let ignored: HashSet<String> =
        git.ignoring_rules(&paths).unwrap_or_default().into_iter().map(|(path, _)| path).collect();
    // Another machine's rules may have ignored a file that no commit ever had.
    let is_private = |path: &&str| {
        ignored.contains(*path)
            || tree.checkout().is_private(path, PartKind::Test)
            || (!tree.is_file(path) && git.read_from_history(path).is_none())
    };
    let warning = |path: &str| {
        Finding::warning(
            "store/leak",
            format!("an earlier release copied {path}, which git ignores or encrypts, to {}", copies[path]),
        )
        .at(Place::file(path))
        .remedy("the copy is deleted, but commits that had it still do; change any secret that the file holds")
    };
    paths.into_iter().filter(is_private).map(warning).collect()
}
