use crate::error::{Context, Remedy, Result};
use crate::files::{self, Edit};
use crate::locks::snapshot::{self, SNAPSHOTS_DIR, TEXTS_DIR};
use crate::locks::{self, OWN_FILES, Transaction};
use crate::repo::Repo;
use crate::tree::{Trace, Tree};
use forge_lock::store::{self as format, Decision};
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

/// A copy, in local state, of the store files that this machine wrote and that are not committed yet, and of the text
/// that they lock.
pub struct Shadow {
    repo: Repo,
    /// A command in a sandbox writes to another place than one outside it, so both are read.
    pub roots: Vec<PathBuf>,
}

impl Shadow {
    pub fn of(repo: &Repo) -> Self {
        Self { repo: repo.clone(), roots: repo.state_dirs().iter().map(|dir| dir.join("shadow")).collect() }
    }

    /// Commits `transaction` to the repository's store, and keeps a copy. The caller holds the store exclusively.
    pub fn commit(repo: &Repo, transaction: &Transaction) -> Result<()> {
        let (shadow, paths) = (Self::of(repo), Vec::from_iter(transaction.paths()));
        // Files of one kind are ignored alike.
        let samples =
            paths.chunk_by(|a, b| crate::paths::extension(a) == crate::paths::extension(b)).map(|alike| &*alike[0]);
        repo.require_unignored(&samples.collect::<Vec<_>>())?;
        // If interrupted, this must leave no decision without its shadow copy, and no lock that only the shadow has.
        if transaction.has_decisions() {
            transaction.write_decisions(&shadow.create()?)?;
        }
        transaction.commit(&repo.root)?;
        // The locks stand without their copy, as on a machine that has no writable home.
        if let Some((tree, traces)) = transaction.remembered() {
            let _ = shadow.keep_text(&Vec::from_iter(paths.iter().map(|it| crate::paths::file_name(it))), tree, traces);
        }
        let _ = shadow.note_own_files(&transaction.ignored);
        let _ = shadow.create().and_then(|root| transaction.commit(&root));
        Ok(())
    }

    pub(super) fn create(&self) -> Result<PathBuf> {
        let root = self.repo.state_dir().join("shadow");
        let created = std::fs::create_dir_all(&root).cannot(|| format!("create {}", root.display()));
        created.remedy("point XDG_STATE_HOME at a writable folder").map(|()| root)
    }

    /// Keeps what `traces` read of `tree` until the last of the store files `made` is committed.
    pub(super) fn keep_text(&self, made: &[&str], tree: &Tree, traces: &[Arc<Trace>]) -> Result<()> {
        snapshot::save(&self.create()?, made, tree, (&self.repo.root, self.repo.git.as_ref()), traces)
    }

    /// Notes that ignored files are the user's own, as far as the named records go.
    pub(super) fn note_own_files(&self, records: &[(String, Vec<String>)]) -> Result<()> {
        let lines: String = records
            .iter()
            .flat_map(|(record, files)| files.iter().map(move |file| format!("{record}\t{file}\n")))
            .collect();
        if lines.is_empty() {
            return Ok(());
        }
        let list = self.create()?.join(OWN_FILES);
        files::write(&list, (std::fs::read_to_string(&list).unwrap_or_default() + &lines).as_bytes())
    }

    /// Sorted.
    pub(super) fn names(&self, dir: &str, suffix: &str) -> Vec<String> {
        let names = self.roots.iter().flat_map(|root| format::names(root, dir, suffix).unwrap_or_default());
        BTreeSet::from_iter(names).into_iter().collect()
    }

    pub(super) fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.roots.iter().find_map(|root| std::fs::read(root.join(path)).ok())
    }

    /// Whether a command on this machine made the decision. Any agent can write to the project, so the copy there
    /// counts only where there can be no other.
    pub(super) fn witnessed(&self, decision: &str) -> bool {
        let has = |root: &PathBuf| root.join(locks::decision_path(decision)).is_file();
        has(&self.roots[0]) || (has(&self.roots[1]) && self.roots[1].starts_with(self.repo.state_dir()))
    }

    pub fn remove(&self, path: &str) {
        for root in self.roots.iter().filter(|root| root.exists()) {
            let _ = Edit::remove(path).apply(root);
        }
    }

    /// Removes the copies of what is now committed, and returns the names of the records that are left.
    pub(super) fn forget(&self, committed: &HashSet<String>) -> Vec<String> {
        let (mut left, mut removed) = (Vec::new(), false);
        for (dir, suffix) in [(format::LOCKS_DIR, format::RECORD_SUFFIX), (SNAPSHOTS_DIR, "")] {
            let (old, new): (Vec<_>, Vec<_>) =
                self.names(dir, suffix).into_iter().partition(|name| committed.contains(name));
            old.iter().for_each(|name| self.remove(&format!("{dir}/{name}")));
            removed |= !old.is_empty();
            left.push(new);
        }
        if removed && left.iter().all(Vec::is_empty) {
            for dir in [TEXTS_DIR, format::LOCKS_DIR, locks::format1::TEXT_DIR] {
                self.roots.iter().for_each(|root| drop(std::fs::remove_dir_all(root.join(dir))));
            }
        }
        left.swap_remove(0)
    }

    /// The records that took another's place through a decision that `is_gone`.
    pub(super) fn successors(&self, is_gone: impl Fn(&str) -> bool) -> Vec<String> {
        let names = self.names(format::DECISIONS_DIR, format::DECISION_SUFFIX);
        let read = |name: &String| Decision::parse(name, &self.read(&locks::decision_path(name))?).ok();
        let decisions = names.iter().filter(|name| is_gone(name)).filter_map(read);
        decisions
            .flat_map(|(decision, _)| decision.subjects)
            .filter_map(|subject| Some(subject.successor?.record))
            .collect()
    }
}
