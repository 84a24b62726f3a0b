use super::{Shadow, Terms};
use crate::error::Result;
use crate::git::{Base, Git};
use crate::locks::{Store, record_path};
use crate::paths;
use crate::repo::Repo;
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR};
use std::collections::HashSet;

/// The store files that a change may not drop, by name.
pub(super) struct Anchor {
    pub base: Option<Base>,
    /// The commit that the files are in. There is none outside git, and before the first commit.
    pub commit: Option<(Git, String)>,
    pub committed: HashSet<String>,
    /// The locks that this folder answered to in that commit, if they are not the ones that it answers to now.
    pub displaced: Option<String>,
    paths: Vec<String>,
    /// Records that only the shadow vouches for.
    shadowed: Vec<String>,
}

impl Anchor {
    pub fn find(repo: &Repo, terms: &Terms, shadow: &Shadow) -> Result<Self> {
        let base = terms.base.as_deref().map(|name| repo.require_git("--base")?.base(name)).transpose()?;
        let name = base.as_ref().map_or("HEAD", |base| &base.fork_point);
        let mut folders = vec![LOCKS_DIR.to_owned(), DECISIONS_DIR.to_owned()];
        folders.extend(other_roots(repo, base.is_some()).map(|root| format!("{root}/{LOCKS_DIR}")));
        let listed = repo
            .git
            .as_ref()
            .map(|git| (git, git.files(name, &folders.iter().map(String::as_str).collect::<Vec<_>>())));
        let (commit, paths) = match listed {
            Some((git, Ok(paths))) => (Some((git.clone(), name.to_owned())), paths),
            Some((git, Err(error))) if base.is_some() || git.commit_of(name).is_some() => return Err(error),
            _ => (None, Vec::new()),
        };
        let (paths, others): (Vec<String>, Vec<String>) =
            paths.into_iter().partition(|path| [LOCKS_DIR, DECISIONS_DIR].contains(&paths::parent(path)));
        let mut stores = others
            .iter()
            .map(|path| paths::parent(path))
            .filter(|dir| dir.ends_with(&format!("/{LOCKS_DIR}")) && !dir.starts_with(".forge/"));
        let displaced = stores.find(|dir| paths.is_empty() || !dir.starts_with("../")).map(str::to_owned);
        let committed: HashSet<String> = paths.iter().map(|path| paths::file_name(path).to_owned()).collect();
        let mut shadowed = Vec::new();
        // A commit may leave a new lock out; a base alone says what a branch must keep.
        if base.is_none() && !terms.staged {
            let (old, new): (Vec<_>, Vec<_>) =
                shadow.record_names().into_iter().partition(|name| committed.contains(name));
            shadow.forget(old.iter());
            shadowed = new;
        }
        Ok(Self { base, commit, committed, displaced, paths, shadowed })
    }

    /// The anchor's store. Files are named by content, so those that `present` has are not read again.
    pub fn load(&self, present: &Store, shadow: &Shadow) -> Result<Store> {
        let is_absent = |name: &str| !present.records.contains_key(name) && !present.decisions.contains_key(name);
        let wanted = |path: &&String| !path.ends_with(".sig") && is_absent(paths::file_name(path));
        let absent: Vec<String> = self.paths.iter().filter(wanted).cloned().collect();
        let mut files: Vec<(String, Option<Vec<u8>>)> = Vec::new();
        let mut lost: Vec<String> =
            self.shadowed.iter().filter(|name| is_absent(name)).map(|name| record_path(name)).collect();
        if !lost.is_empty() {
            // Discarding an approval or a move brings back the lock that it replaced.
            let discarded = shadow.successors(is_absent);
            lost.retain(|path| !discarded.iter().any(|name| name == paths::file_name(path)));
        }
        if let Some((git, commit)) = &self.commit {
            files.extend(absent.iter().cloned().zip(git.read(commit, &absent)?));
            if !lost.is_empty() {
                // It went into a stash or another branch, not into the bin.
                let kept: HashSet<String> = git.ever_added(&["--all", "--reflog"], LOCKS_DIR)?.into_iter().collect();
                lost.retain(|path| !kept.contains(path));
            }
        }
        files.extend(lost.into_iter().map(|path| (path.clone(), std::fs::read(shadow.root.join(path)).ok())));
        let known = present.filtered(|name| {
            self.committed.contains(name) || self.shadowed.binary_search_by(|own| own.as_str().cmp(name)).is_ok()
        });
        Ok(match files.is_empty() {
            true => known,
            false => known.with_files(files.iter().map(|(path, content)| (path.as_str(), content.as_deref()))),
        })
    }

    /// The store's files at the base's tip, which a merge would bring together with the change.
    pub fn tip_files(&self) -> Result<HashSet<String>> {
        let (Some(base), Some((git, _))) = (&self.base, &self.commit) else { return Ok(HashSet::new()) };
        Ok(git.files(&base.tip, &[LOCKS_DIR, DECISIONS_DIR])?.into_iter().collect())
    }

    /// A file as the commit that sets policy has it.
    pub fn policy_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some((git, commit)) = &self.commit else { return Ok(None) };
        git.read_one(self.base.as_ref().map_or(commit, |base| &base.tip), path)
    }
}

/// Where else a store could govern the working directory: between it and the root, and with `above`, around the root.
fn other_roots(repo: &Repo, above: bool) -> impl Iterator<Item = String> {
    let depth = Git::top_level(&repo.root)
        .filter(|_| above)
        .map_or(0, |top| repo.root.ancestors().take_while(|dir| *dir != top).count());
    let below = paths::ancestors(&repo.cwd).filter(|dir| !dir.is_empty()).map(str::to_owned);
    below.chain((1..=depth).map(|steps| vec![".."; steps].join("/")))
}
