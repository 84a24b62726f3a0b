//! Where locked text comes from: git, and local state for what is not committed yet.
//!
//! Whatever is found is checked against the lock's digests, so any source will do.

use super::{LockRef, Sealed, Stored, decision_path, format1, record_path, snapshot};
use crate::git::{Arrivals, Git};
use crate::memo::Memo;
use crate::seal::Part;
use crate::tree::Tree;
use forge_lock::store::{DECISIONS_DIR, Decision, Key, LOCKS_DIR};
use forge_lock::{Digest, ShortDigest};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// How far back the history of a file is searched.
const MOST_COMMITS: usize = 24;

/// In local state, the ignored files that were there when tests were locked.
pub const OWN_FILES: &str = "own-files";

/// The files of the repository at some earlier time.
pub struct Version {
    pub tree: Tree,
    commit: Option<String>,
    executable: Vec<String>,
}

type FoundPart = (Arc<Version>, Arc<Part>);

/// Where the approvals of several branches came together, with the text that a file had there.
pub(super) enum Meeting {
    Commit(String, Arc<[u8]>),
    /// A shallow clone, an archive or a copy begins after that, and has only its first text to go by.
    BeforeHistory(Option<Arc<[u8]>>),
    NotYet,
}

#[derive(Clone, Default)]
pub struct Texts {
    /// The repository, and the commit that the change is measured from.
    anchor: Option<(Git, String)>,
    /// Folders of local state.
    kept: Vec<PathBuf>,
    first: Option<Arc<Version>>,
    found: Arc<Found>,
}

#[derive(Default)]
struct Found {
    commits: Memo<String, Option<Arc<Version>>>,
    histories: Memo<Vec<String>, Vec<String>>,
    snapshots: OnceLock<Vec<snapshot::Snapshot>>,
    kept: Memo<usize, Option<Arc<Version>>>,
    seals: Memo<(usize, String), Option<Arc<Sealed>>>,
    parts: Memo<String, Option<FoundPart>>,
    arrivals: Memo<String, Arc<Arrivals>>,
}

impl Texts {
    pub fn new(anchor: Option<(Git, String)>, kept: Vec<PathBuf>) -> Self {
        Self { anchor, kept, ..Self::default() }
    }

    /// The same, with `tree` as the likeliest source.
    #[must_use]
    pub fn starting_with(&self, tree: &Tree) -> Self {
        let first = Version { tree: tree.edited([]), commit: None, executable: Vec::new() };
        Self { first: Some(Arc::new(first)), ..Self::new(self.anchor.clone(), self.kept.clone()) }
    }

    pub fn commit(&self, present: &Tree, commit: &str) -> Option<Arc<Version>> {
        let (git, _) = self.anchor.as_ref()?;
        self.found.commits.get(commit, || {
            let tree = present.at_commit(git, commit).ok()?;
            Some(Arc::new(Version { tree, commit: Some(commit.to_owned()), executable: Vec::new() }))
        })
    }

    /// The versions in which a lock that was broken in `files` may have held, the likeliest first.
    pub fn candidates<'a>(&'a self, present: &'a Tree, files: &[&str]) -> impl Iterator<Item = Arc<Version>> + 'a {
        let files: Vec<String> = BTreeSet::from_iter(files.iter().filter(|file| !file.is_empty()))
            .into_iter()
            .map(|it| (*it).to_owned())
            .collect();
        let anchor = self.anchor.iter().filter_map(|(_, commit)| self.commit(present, commit));
        let kept = (0..self.snapshots().len()).filter_map(|index| self.kept_version(present, index));
        let history = std::iter::once(files).flat_map(|files| self.history(files));
        self.first
            .iter()
            .cloned()
            .chain(anchor)
            .chain(kept)
            .chain(history.filter_map(|commit| self.commit(present, &commit)))
    }

    fn snapshots(&self) -> &[snapshot::Snapshot] {
        self.found.snapshots.get_or_init(|| self.kept.iter().flat_map(|dir| snapshot::load_all(dir)).collect())
    }

    fn kept_version(&self, present: &Tree, index: usize) -> Option<Arc<Version>> {
        self.found.kept.get(&index, || {
            let snapshot::Snapshot { commit, inputs, executable, .. } = &self.snapshots()[index];
            let base = commit.as_ref().and_then(|commit| self.commit(present, commit));
            let base = base.as_ref().map_or(present, |base| &base.tree);
            let (tree, _) = snapshot::lay_over(base, inputs, &|digest| self.kept_text(digest));
            Some(Arc::new(Version { tree, commit: commit.clone(), executable: executable.clone() }))
        })
    }

    /// The files with which a record was made that the commit which the change is measured from does not have.
    pub fn where_made(&self, present: &Tree, stored: &Stored) -> Option<Arc<Version>> {
        match self.snapshots().iter().position(|snapshot| snapshot.records.contains(&stored.name)) {
            Some(index) => self.kept_version(present, index),
            None => self.commit(present, &self.arrival_of(&[record_path(&stored.name)])?),
        }
    }

    /// The commits that have each recent version of `files`, newest first.
    fn history(&self, files: Vec<String>) -> Vec<String> {
        let Some((git, _)) = &self.anchor else { return Vec::new() };
        self.found.histories.get(&files, || {
            let tips: Vec<String> = git.commit_of("HEAD").into_iter().chain(git.merge_head()).collect();
            let files: Vec<&str> = files.iter().map(String::as_str).collect();
            let earlier = git.before_changes_to(&["HEAD", "MERGE_HEAD"], &files, MOST_COMMITS).unwrap_or_default();
            [tips, earlier].concat()
        })
    }

    /// The different texts that `file` had up to `commit`, or else has had lately, newest first.
    pub(super) fn versions(&self, file: &str, commit: Option<&str>) -> Vec<Arc<[u8]>> {
        let Some((git, _)) = &self.anchor else { return Vec::new() };
        let commits = match commit {
            Some(commit) => git.before_changes_to(&[commit], &[file], MOST_COMMITS).unwrap_or_default(),
            // A squash or a cherry-pick that is not committed yet is known only from the other branch.
            None => {
                [self.history(vec![file.to_owned()]), git.commits_that_changed(file, MOST_COMMITS).unwrap_or_default()]
                    .concat()
            }
        };
        let mut versions: Vec<Arc<[u8]>> = Vec::new();
        for commit in commits {
            let text = git.as_checked_out(&commit, file).ok().map(Arc::from);
            versions.extend(text.filter(|text| !versions.contains(text)));
        }
        versions
    }

    pub(super) fn where_they_met(&self, approvals: &[&Decision], file: &str) -> Meeting {
        let Some((git, _)) = &self.anchor else {
            return Meeting::BeforeHistory(self.first.as_ref().and_then(|first| first.tree.bytes(file).ok().flatten()));
        };
        let commit = self.arrival_of(&approvals.iter().map(|it| decision_path(&it.render().0)).collect::<Vec<_>>());
        match commit.and_then(|commit| Some((git.as_checked_out(&commit, file).ok()?, commit))) {
            Some((text, commit)) if git.commit_of(&format!("{commit}^")).is_none() => {
                Meeting::BeforeHistory(Some(text.into()))
            }
            Some((text, commit)) => Meeting::Commit(commit, text.into()),
            None => Meeting::NotYet,
        }
    }

    /// The text of the lock's part that has this key and digest, and the version that it is in.
    pub(super) fn find_part(
        &self,
        present: &Tree,
        lock_ref: &LockRef,
        key: Key<'_>,
        digest: ShortDigest,
    ) -> Option<FoundPart> {
        self.found.parts.get(&format!("{key:?}{digest}"), || {
            let part_in = |version: Arc<Version>| {
                let sealed = self.seal(&version, &lock_ref.stored)?;
                let own = sealed.test(&lock_ref.lock().name).into_iter().flat_map(|test| test.parts_and_data());
                let part = own.chain(&sealed.seal.shared).find(|part| part.key() == key)?;
                Some((Arc::clone(&version), Arc::clone(part)))
            };
            let recorded = lock_ref.stored.is_outdated().then(|| self.as_recorded(present, &lock_ref.stored)).flatten();
            recorded.and_then(part_in).or_else(|| {
                self.candidates(present, &[key.1]).filter_map(part_in).find(|(_, part)| part.digest.short() == digest)
            })
        })
    }

    /// The files as they were when `lock_ref` was locked, or else at the commit that the change is measured from.
    pub(super) fn when_locked(&self, present: &Tree, lock_ref: &LockRef) -> Option<Arc<Version>> {
        self.as_recorded(present, &lock_ref.stored).or_else(|| self.candidates(present, &[]).next())
    }

    /// The file of `stored`, sealed as `version` has it.
    pub(super) fn seal(&self, version: &Arc<Version>, stored: &Stored) -> Option<Arc<Sealed>> {
        let key = (Arc::as_ptr(version).addr(), stored.name.clone());
        self.found.seals.get(&key, || Sealed::for_record(&version.tree, &stored.record).ok().map(Arc::new))
    }

    /// The files that a record of older rules answers for. Its digests cannot confirm them, so they are those of the
    /// commit that brought the record or its last approval, with the copies that format 1 kept.
    pub fn as_recorded(&self, present: &Tree, stored: &Stored) -> Option<Arc<Version>> {
        self.found.commits.get(&record_path(&stored.name), || {
            let commit = self.arrival(stored);
            let base = commit.as_ref().and_then(|commit| self.commit(present, commit));
            let Some(inputs) = &stored.inputs else {
                let (git, _) = self.anchor.as_ref()?;
                // The oldest commit of a shallow clone seems to have brought everything.
                return base.filter(|_| {
                    commit.is_some_and(|it| git.commit_of(&format!("{it}^")).is_some()) || !git.is_shallow()
                });
            };
            let tree = base.as_ref().map_or(present, |base| &base.tree);
            // A file that was ignored then was never part of what the others have.
            let is_shared = |path: &str| match &base {
                Some(_) => [tree, present].iter().any(|tree| tree.without_ignored().is_file(path)),
                None => !present.is_ignored(path).unwrap_or(false),
            };
            let inputs = inputs.iter().filter(|input| !input.is_of_a_file() || is_shared(input.path()));
            let (tree, lost) =
                snapshot::lay_over(tree, inputs, &|digest| self.old_text(present, digest, commit.as_deref()));
            lost.is_empty().then(|| Arc::new(Version { tree, commit, executable: Vec::new() }))
        })
    }

    /// The commit that brought the record, or the last approval that altered it. `None` if they are not committed.
    fn arrival(&self, stored: &Stored) -> Option<String> {
        let approvals = stored.approvals.that_alter(&stored.name, &stored.written);
        let mut paths: Vec<String> = approvals.iter().map(|it| decision_path(&it.render().0)).collect();
        paths.push(record_path(&stored.name));
        self.arrival_of(&paths)
    }

    /// The commit that brought the last of these store files.
    fn arrival_of(&self, paths: &[String]) -> Option<String> {
        let (git, anchor) = self.anchor.as_ref()?;
        [anchor.as_str(), "HEAD"].into_iter().find_map(|tip| {
            let all = self
                .found
                .arrivals
                .get(tip, || Arc::new(git.arrivals(tip, &[LOCKS_DIR, DECISIONS_DIR]).unwrap_or_default()));
            let each: Option<Vec<_>> = paths.iter().map(|path| all.get(path)).collect();
            Some(each?.into_iter().min()?.1.clone())
        })
    }

    fn kept_text(&self, digest: Digest) -> Option<Vec<u8>> {
        self.kept.iter().find_map(|dir| std::fs::read(dir.join(snapshot::TEXTS_DIR).join(digest.to_string())).ok())
    }

    fn old_text(&self, present: &Tree, digest: Digest, arrival: Option<&str>) -> Option<Vec<u8>> {
        let path = format1::text_path(digest);
        let folders = self.kept.iter().map(PathBuf::as_path).chain([present.root()]);
        let commits = self
            .anchor
            .iter()
            .flat_map(|(git, anchor)| arrival.into_iter().chain([&**anchor]).map(move |it| (git, it)));
        let in_git = commits.filter_map(|(git, commit)| git.read_one(commit, &path).ok().flatten());
        folders
            .filter_map(|dir| std::fs::read(dir.join(&path)).ok())
            .chain(in_git)
            .find(|text| Digest::of(text) == digest)
    }

    pub fn is_executable(&self, version: &Version, path: &str) -> bool {
        let in_git = |((git, _), commit): (&(Git, String), &String)| git.is_executable(commit, path);
        version.executable.iter().any(|file| file == path)
            || self.anchor.as_ref().zip(version.commit.as_ref()).is_some_and(in_git)
    }

    pub(super) fn was_there_when_locked(&self, stored: &Stored, ignored: &str) -> bool {
        let mut lists = self.kept.iter().filter_map(|dir| std::fs::read_to_string(dir.join(OWN_FILES)).ok());
        let names_it =
            |(record, path): (&str, &str)| record == stored.identity() && crate::paths::below(path, ignored).is_some();
        lists.any(|list| list.lines().filter_map(|line| line.split_once('\t')).any(names_it))
    }
}
