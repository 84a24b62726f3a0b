//! The results of earlier runs, kept in local state to detect a test that has turned green without a second run.

use crate::locks::LockRef;
use crate::repo::Repo;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcomes {
    commit: String,
    /// The locks that pass with the implementation of `commit`.
    pub green: BTreeSet<String>,
    /// The locks that were last seen to fail, each with the commit that the change was measured from.
    pub red: BTreeMap<String, String>,
}

impl Outcomes {
    pub fn key(lock_ref: &LockRef) -> String {
        lock_ref.digest().prefix(16)
    }

    pub fn load(repo: &Repo, commit: &str) -> Self {
        let stored = std::fs::read(path(repo)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let Self { commit: then, green, red } = stored.unwrap_or_default();
        Self { commit: commit.to_owned(), green: if then == commit { green } else { BTreeSet::new() }, red }
    }

    pub fn save(&self, repo: &Repo) {
        let _ = serde_json::to_vec(self).map(|bytes| crate::files::write(&path(repo), &bytes));
    }
}

fn path(repo: &Repo) -> PathBuf {
    repo.state_dir().join("cache/outcomes.json")
}
