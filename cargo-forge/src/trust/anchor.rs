use super::{CheckOptions, Shadow};
use crate::error::Result;
use crate::git::{Base, Git};
use crate::locks::{Store, record_path};
use crate::paths;
use crate::repo::Repo;
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR, PARTS_SUFFIX};
use std::collections::HashSet;

/// The store files that a change may not drop, by name.
pub(super) struct Anchor {
    pub base: Option<Base>,
    /// The commit that the files are in. There is none outside git, and before the first commit.
    pub commit: Option<(Git, String)>,
    pub committed: HashSet<String>,
    /// The store that governed this folder in that commit, if another governs it now.
    pub displaced: Option<String>,
    paths: Vec<String>,
    /// Records that only the shadow vouches for.
    pub shadowed: Vec<String>,
}

impl Anchor {
    pub fn find(repo: &Repo, options: &CheckOptions, shadow: &Shadow) -> Result<Self> {
        let base = options.base.as_deref().map(|name| repo.require_git("--base")?.base(name)).transpose()?;
        let name = base.as_ref().map_or("HEAD", |base| &base.fork_point);
        let mut folders = vec![LOCKS_DIR.to_owned(), DECISIONS_DIR.to_owned()];
        folders.extend(other_roots(repo, base.is_some()).map(|root| format!("{root}/{LOCKS_DIR}")));
        let listed = repo
            .git
            .as_ref()
            .map(|git| (git, git.files(name, &folders.iter().map(String::as_str).collect::<Vec<_>>())));
        let (commit, paths) = match listed {
            Some((git, Ok(paths))) => (Some((git.clone(), name.to_owned())), paths),
            Some((git, Err(error))) => {
                git.require_access()?;
                if base.is_some() || git.commit_of(name).is_some() {
                    return Err(error);
                }
                (None, Vec::new())
            }
            None => (None, Vec::new()),
        };
        let (mut paths, others): (Vec<String>, Vec<String>) =
            paths.into_iter().partition(|path| [LOCKS_DIR, DECISIONS_DIR].contains(&paths::parent(path)));
        let mut stores = others
            .iter()
            .map(|path| paths::parent(path))
            .filter(|dir| dir.ends_with(&format!("/{LOCKS_DIR}")) && !dir.starts_with(".forge/"));
        let displaced = stores.find(|dir| paths.is_empty() || !dir.starts_with("../")).map(str::to_owned);
        // What the other side of a merge has removed will not be in the merge commit, so it is not missed before it.
        if let Some((git, theirs)) =
            commit.as_ref().filter(|_| base.is_none()).and_then(|(git, _)| Some((git, git.merge_head()?)))
        {
            let files = |commit: &str| git.files(commit, &[LOCKS_DIR, DECISIONS_DIR]).map(HashSet::<String>::from_iter);
            let before = git.merge_base(&["HEAD", &theirs]).and_then(|fork| files(&fork)).unwrap_or_default();
            let after = files(&theirs)?;
            paths.retain(|path| after.contains(path) || !before.contains(path));
        }
        let committed: HashSet<String> = paths.iter().map(|path| paths::file_name(path).to_owned()).collect();
        // A commit may leave a new lock out; a base alone says what a branch must keep.
        let shadowed = if base.is_none() && !options.staged { shadow.forget(&committed) } else { Vec::new() };
        Ok(Self { base, commit, committed, displaced, paths, shadowed })
    }

    /// The anchor's store. Files are named by content, so those that `present` has are not read again.
    pub fn load(&self, present: &Store, shadow: &Shadow) -> Result<Store> {
        let is_absent = |name: &str| !present.has(name);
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
                // A record that is in a stash or on another branch was not deleted.
                let kept: HashSet<String> = git.ever_added(&["--all", "--reflog"], LOCKS_DIR)?.into_iter().collect();
                lost.retain(|path| !kept.contains(path));
            }
        }
        if !lost.is_empty() {
            lost.extend(
                shadow
                    .names(LOCKS_DIR, PARTS_SUFFIX)
                    .iter()
                    .filter(|name| is_absent(name))
                    .map(|name| record_path(name)),
            );
        }
        files.extend(lost.into_iter().map(|path| (path.clone(), shadow.read(&path))));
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

    /// The store at the base's tip, if that has moved on from the anchor's `trusted` one.
    pub fn tip_store(&self, trusted: &Store) -> Result<Option<Store>> {
        let (Some(base), Some((git, _))) =
            (self.base.as_ref().filter(|base| base.tip != base.fork_point), &self.commit)
        else {
            return Ok(None);
        };
        let at_tip = self.tip_files()?;
        let new: Vec<String> = at_tip.iter().filter(|path| !trusted.has(paths::file_name(path))).cloned().collect();
        let contents = git.read(&base.tip, &new)?;
        let gone = self.paths.iter().filter(|path| !at_tip.contains(*path)).map(|path| (path.as_str(), None));
        Ok(Some(
            trusted.with_files(new.iter().map(String::as_str).zip(contents.iter().map(Option::as_deref)).chain(gone)),
        ))
    }

    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.commit.as_ref().map_or(Ok(None), |(git, commit)| git.read_one(commit, path))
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
