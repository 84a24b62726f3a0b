//! What only git can say about the files on disk. Each question is asked once, and only if it comes up.

use super::disk;
use crate::error::Result;
use crate::git::Git;
use crate::memo::Memo;
use crate::paths;
use crate::repo::Repo;
use forge_lock::store::PartKind;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// In the local state of a copy.
const ORIGINS_ANSWER: &str = "ignored.json";

/// Files and whole folders that git ignores, and the tracked files that a rule would otherwise exclude.
#[derive(Default, Serialize, Deserialize)]
pub struct IgnoredPaths {
    ignored: HashSet<String>,
    tracked: BTreeSet<String>,
}

impl IgnoredPaths {
    /// Leaves this answer for the copy at `root`, which has no repository to ask.
    pub fn hand_to_copy(&self, root: &Path) {
        let file = Repo::copy_at(root).state_dir().join(ORIGINS_ANSWER);
        // Without it the copy's own ignore files decide, which is nearly always the same.
        let _ = crate::files::write(&file, &serde_json::to_vec(self).unwrap_or_default());
    }

    pub fn of_origin(root: &Path) -> Result<Self> {
        let Some(git) = Git::at(root) else { return Ok(Self::default()) };
        Ok(Self {
            ignored: git.ignored()?.into_iter().collect(),
            tracked: git.tracked_despite_rules()?.into_iter().collect(),
        })
    }

    fn of(root: &Path) -> Result<Self> {
        // In a repository, a commit could bring the folder of local state along.
        let mut dirs = Repo::copy_at(root).state_dirs().into_iter().take(if Git::at(root).is_some() { 1 } else { 2 });
        let handed = dirs.find_map(|dir| std::fs::read(dir.join(ORIGINS_ANSWER)).ok());
        let handed: Option<Self> = handed.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(git) = Git::at(root).filter(|_| handed.is_none()) {
            return Ok(Self { ignored: git.ignored()?.into_iter().collect(), ..Self::default() });
        }
        let mut answer = handed.unwrap_or_default();
        answer.ignored.extend(disk::excluded_by_ignore_files(root));
        Ok(answer)
    }

    fn has(&self, path: &str) -> bool {
        let holds_a_tracked_file = || {
            self.tracked.contains(path) || self.tracked.range(format!("{path}/")..format!("{path}0")).next().is_some()
        };
        paths::ancestors(path).any(|path| self.ignored.contains(path)) && !holds_a_tracked_file()
    }
}

/// Why a file that git has is not on disk as its authors have it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotCheckedOut {
    Sparse,
    Submodule(String),
    /// The filter, such as `lfs`, that has not been run on it.
    Filter(String),
}

#[derive(Default)]
pub struct Checkout {
    pub(super) root: PathBuf,
    tracked: OnceLock<BTreeSet<String>>,
    ignored: OnceLock<Result<IgnoredPaths>>,
    converted: OnceLock<HashSet<String>>,
    absent: OnceLock<HashMap<String, NotCheckedOut>>,
    filtered: OnceLock<HashMap<String, String>>,
    filter_of_missing: Memo<String, Option<String>>,
    is_set_up: Memo<String, bool>,
    unmerged: OnceLock<Vec<String>>,
}

impl Checkout {
    pub(super) fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }

    /// These answers only soften a verdict or a report, so there is none where git fails.
    fn ask<T: Default>(&self, question: impl FnOnce(&Git) -> Result<T>) -> T {
        Git::at(&self.root).and_then(|git| question(&git).ok()).unwrap_or_default()
    }

    /// Whether git ignores a file or folder that is on disk.
    pub(super) fn ignores(&self, path: &str) -> Result<bool> {
        let ignored = self.ignored.get_or_init(|| IgnoredPaths::of(&self.root)).as_ref().map_err(Clone::clone)?;
        Ok(paths::below(forge_lock::store::FORGE_DIR, path).is_none() && ignored.has(path))
    }

    /// Whether a folder is a build cache or a virtual environment. A marker file alone does not make it one, or it
    /// could hide code that a runner loads.
    pub(super) fn is_generated(&self, dir: &str) -> bool {
        let has = |name: &str| self.root.join(dir).join(name).exists();
        let (is_cache, is_environment) = (has("CACHEDIR.TAG"), has("pyvenv.cfg"));
        let name = paths::file_name(dir);
        let has_the_usual_layout =
            || is_cache && name.starts_with("target") || is_environment && (has("lib") || has("Lib"));
        let is_tracked = || {
            let tracked = self.tracked.get_or_init(|| self.ask(Git::tracked).into_iter().collect());
            tracked.range(format!("{dir}/")..format!("{dir}0")).next().is_some()
        };
        // No runner looks into a hidden folder.
        (is_cache || is_environment)
            && (paths::ancestors(dir).any(|dir| paths::file_name(dir).starts_with('.'))
                || !crate::roles::in_test_folder(dir)
                    && (self.ignores(dir).unwrap_or(false) || has_the_usual_layout() && !is_tracked()))
    }

    /// Whether git stores this file's CRLF as LF.
    pub fn converts_endings(&self, path: &str) -> bool {
        self.converted.get_or_init(|| self.ask(Git::with_converted_endings).into_iter().collect()).contains(path)
    }

    fn filter(&self, path: &str) -> Option<String> {
        let of_all = self.filtered.get_or_init(|| self.ask(|git| git.filters(&git.unignored()?)).into_iter().collect());
        // Git lists no file that is gone, and its locked text is as secret as ever.
        let alone = || {
            self.filter_of_missing
                .get(path, || self.ask(|git| git.filters(&[path.to_owned()])).pop().map(|(_, name)| name))
        };
        of_all.get(path).cloned().or_else(|| (!path.is_empty() && !self.root.join(path).exists()).then(alone)?)
    }

    /// Whether no report may quote the file: git encrypts it, or its name says that it holds credentials.
    pub fn is_private(&self, path: &str, kind: PartKind) -> bool {
        let holds_values = matches!(kind, PartKind::Data | PartKind::Setting);
        let name = if holds_values { path } else { paths::file_name(path) };
        (kind != PartKind::Test && crate::secrets::looks_secret(name))
            || self.filter(path).is_some_and(|filter| filter != "lfs")
    }

    pub fn not_checked_out(&self, path: &str) -> Option<NotCheckedOut> {
        let absent = self.absent.get_or_init(|| {
            let is_empty =
                |dir: &String| std::fs::read_dir(self.root.join(dir)).is_ok_and(|mut it| it.next().is_none());
            let submodules = self.ask(Git::submodules).into_iter().filter(is_empty);
            let sparse =
                self.ask(Git::outside_sparse_checkout).into_iter().filter(|file| !self.root.join(file).exists());
            let submodules = submodules.map(|dir| (dir.clone(), NotCheckedOut::Submodule(dir)));
            submodules.chain(sparse.map(|file| (file, NotCheckedOut::Sparse))).collect()
        });
        paths::ancestors(path).find_map(|path| absent.get(path).cloned()).or_else(|| {
            let filter = self.root.join(path).is_file().then(|| self.filter(path))??;
            let bytes = std::fs::read(self.root.join(path)).ok()?;
            let is_raw = match &*filter {
                "lfs" => bytes.starts_with(b"version https://git-lfs"),
                _ => !self.is_set_up(&filter) && self.ask(|git| git.read_one("", path)) == Some(bytes),
            };
            is_raw.then_some(NotCheckedOut::Filter(filter))
        })
    }

    fn is_set_up(&self, filter: &str) -> bool {
        let has = |key: &&str| self.ask(|git| Ok(git.config(&format!("filter.{filter}.{key}")))).is_some();
        self.is_set_up.get(filter, || ["smudge", "process"].iter().any(has))
    }

    pub fn unmerged(&self) -> &[String] {
        self.unmerged.get_or_init(|| self.ask(Git::unmerged))
    }
}
