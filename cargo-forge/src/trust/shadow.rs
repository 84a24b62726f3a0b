use crate::error::{Context, Remedy, Result};
use crate::locks::{self, Transaction};
use crate::repo::Repo;
use forge_lock::store as format;
use std::path::PathBuf;

/// A copy, outside the work tree, of the store files that this machine wrote and that are not committed yet.
pub struct Shadow {
    pub root: PathBuf,
}

impl Shadow {
    pub fn of(repo: &Repo) -> Self {
        Self { root: repo.state_dir().join("shadow") }
    }

    /// Commits `transaction` to the repository's store, and keeps a copy. The caller holds the store exclusively.
    pub fn commit(repo: &Repo, transaction: &Transaction) -> Result<()> {
        let shadow = Self::of(repo);
        // Cut short at any point, this must not leave a decision unwitnessed, nor a lock in the shadow alone.
        if transaction.has_decisions() {
            shadow.create()?;
            transaction.write_decisions(&shadow.root)?;
        }
        transaction.commit(&repo.root)?;
        // The locks stand without their copy, as on a machine that has no writable home.
        let _ = shadow.create().and_then(|()| transaction.commit(&shadow.root));
        Ok(())
    }

    fn create(&self) -> Result<()> {
        let created = std::fs::create_dir_all(&self.root).cannot(|| format!("create {}", self.root.display()));
        created.remedy("point XDG_STATE_HOME at a writable folder")
    }

    pub(super) fn record_names(&self) -> Vec<String> {
        format::names(&self.root, format::LOCKS_DIR, format::RECORD_SUFFIX).unwrap_or_default()
    }

    /// Whether a command on this machine made the decision.
    pub(super) fn witnessed(&self, decision: &str) -> bool {
        self.root.join(locks::decision_path(decision)).is_file()
    }

    /// Drops records that git now looks after.
    pub(super) fn forget<'a>(&self, records: impl Iterator<Item = &'a String>) {
        let removed = records.filter(|name| std::fs::remove_file(self.root.join(locks::record_path(name))).is_ok());
        if removed.count() > 0 && self.record_names().is_empty() {
            let _ = std::fs::remove_dir_all(self.root.join(format::TEXT_DIR));
        }
    }

    /// The records that took another's place through a decision that `is_gone`.
    pub(super) fn successors(&self, is_gone: impl Fn(&str) -> bool) -> Vec<String> {
        let names = format::names(&self.root, format::DECISIONS_DIR, format::DECISION_SUFFIX).unwrap_or_default();
        let decisions =
            names.iter().filter(|name| is_gone(name)).filter_map(|name| format::read_decision(&self.root, name).ok());
        decisions.flat_map(|decision| decision.subjects).filter_map(|subject| Some(subject.successor?.record)).collect()
    }
}
