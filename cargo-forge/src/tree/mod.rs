//! The repository as sealing sees it.
//!
//! Sealing reads files only through a [`Tree`], which notes every question and its answer. Those notes are a lock's
//! inputs: while the answers stay the same, the lock holds without parsing. A tree can also show edits that are not on
//! disk, or the files of a commit.

mod checkout;
mod decode;
mod disk;
mod trace;

pub use checkout::{Checkout, IgnoredPaths, NotCheckedOut};
pub use decode::{SOURCE_LIMIT, decode};
pub use disk::{compile_glob, project_files};
pub use trace::{Input, Observed, Probe, Trace};

use crate::error::Result;
use crate::git::Git;
use crate::memo::{Memo, locked};
use crate::paths;
use forge_lock::Digest;
use rayon::prelude::*;
use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// What stands in for the disk: new content, or `None` for a file that is gone.
type Overlay = BTreeMap<String, Option<Replacement>>;

#[derive(Clone)]
enum Replacement {
    Bytes(Arc<[u8]>),
    /// What this commit has, which is read only if it is wanted.
    Committed(Arc<(Git, String)>),
}

type Content = Option<(Arc<[u8]>, Digest)>;
type Listing = (Arc<[String]>, Digest);
type Value = (Result<Arc<dyn Any + Send + Sync>>, Arc<Trace>);

#[derive(Default)]
struct Shared {
    root: PathBuf,
    overlay: Arc<Overlay>,
    checkout: Arc<Checkout>,
    /// Of a tree without its ignored files, the one that has them.
    whole: Option<Arc<Shared>>,
    contents: Memo<String, Result<Content>>,
    digests: Memo<String, Result<Observed>>,
    kinds: Memo<String, Observed>,
    inside: Memo<String, bool>,
    real_folders: Memo<String, Option<String>>,
    listings: Memo<(String, String), Result<Listing>>,
    memos: Memo<(TypeId, String), Value>,
}

/// One consistent view of the files: each question is answered once. Open a new tree after writing.
pub struct Tree {
    shared: Arc<Shared>,
    without_ignored: Arc<OnceLock<Arc<Shared>>>,
    trace: Mutex<Trace>,
}

impl Tree {
    pub fn open(root: &Path) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self::on(Arc::new(Shared { checkout: Arc::new(Checkout::at(&root)), root, ..Shared::default() }))
    }

    fn on(shared: Arc<Shared>) -> Self {
        Self { shared, without_ignored: Arc::default(), trace: Mutex::default() }
    }

    fn with_overlay(&self, overlay: Overlay) -> Self {
        let (root, checkout) = (self.shared.root.clone(), Arc::clone(&self.shared.checkout));
        Self::on(Arc::new(Shared { root, checkout, overlay: Arc::new(overlay), ..Shared::default() }))
    }

    /// This view with some files changed in memory.
    pub fn edited(&self, edits: impl IntoIterator<Item = crate::files::Edit>) -> Self {
        let mut overlay = Overlay::clone(&self.shared.overlay);
        let replacement = |content: Vec<u8>| Replacement::Bytes(content.into());
        overlay.extend(edits.into_iter().map(|edit| (edit.path, edit.content.map(replacement))));
        self.with_overlay(overlay)
    }

    /// The files of `commit`, as a checkout here would write them.
    pub fn at_commit(&self, git: &Git, commit: &str) -> Result<Self> {
        let (modes, source) = (git.modes(commit)?, Arc::new((git.clone(), commit.to_owned())));
        let mut overlay = Overlay::new();
        for path in [git.changed_since(commit)?, git.untracked()?, git.unwatched()?].concat() {
            match modes.get(&path) {
                // A link or a submodule stays as it is on disk.
                Some(mode) if !mode.starts_with("100") => {}
                mode => _ = overlay.insert(path, mode.map(|_| Replacement::Committed(Arc::clone(&source)))),
            }
        }
        Ok(self.with_overlay(overlay))
    }

    /// This view as a fresh clone would have it: without the files that git ignores.
    pub fn without_ignored(&self) -> Self {
        if self.shared.whole.is_some() {
            return Self::on(Arc::clone(&self.shared));
        }
        let Shared { root, overlay, checkout, .. } = &*self.shared;
        Self::on(Arc::clone(self.without_ignored.get_or_init(|| {
            let (root, overlay, checkout) = (root.clone(), Arc::clone(overlay), Arc::clone(checkout));
            Arc::new(Shared { root, overlay, checkout, whole: Some(Arc::clone(&self.shared)), ..Shared::default() })
        })))
    }

    /// The files in which this view may differ from the disk.
    pub fn overlaid(&self) -> impl Iterator<Item = &String> {
        self.shared.overlay.keys()
    }

    pub fn checkout(&self) -> &Checkout {
        &self.shared.checkout
    }

    /// Whether git ignores the file or folder, so that a fresh clone would not have it.
    pub fn is_ignored(&self, path: &str) -> Result<bool> {
        let overlay = &self.shared.overlay;
        let mut overlaid = overlay
            .get(path)
            .into_iter()
            .chain(overlay.range(format!("{path}/")..format!("{path}0")).map(|(_, it)| it));
        let ignores = self.checkout().ignores(path);
        Ok(ignores != Ok(false) && self.kind(path) != Observed::Absent && !overlaid.any(Option::is_some) && ignores?)
    }

    /// Whether this view passes over `path`, which is then noted.
    fn hides(&self, path: &str) -> Result<bool> {
        let hides = self.shared.whole.is_some() && self.is_ignored(path)?;
        if hides {
            self.note(Probe::Ignored(path.to_owned()), self.kind(path));
        }
        Ok(hides)
    }

    /// Where the answers from the disk are kept, which both views share.
    fn disk(&self) -> &Shared {
        self.shared.whole.as_ref().unwrap_or(&self.shared)
    }

    /// For running programs. Sealing must not read the disk through it, nor put it into a digest.
    pub fn root(&self) -> &Path {
        &self.shared.root
    }

    /// A file's exact content. A folder counts as no file; a link out of the repository is an error.
    pub fn bytes(&self, path: &str) -> Result<Option<Arc<[u8]>>> {
        if paths::is_outside(path) || self.hides(path)? {
            return Ok(None);
        }
        let content = self.disk().contents.get(path, || self.load(path))?;
        let observed = content.as_ref().map_or(Observed::Absent, |(_, digest)| Observed::Bytes(*digest));
        self.note(Probe::Content(path.to_owned()), observed);
        Ok(content.map(|(bytes, _)| bytes))
    }

    /// A source or settings file as [`decode`] reads it: no byte order mark, and LF line endings.
    pub fn text(&self, path: &str) -> Result<Option<Arc<str>>> {
        self.bytes(path)?.map(|bytes| decode(path, &bytes).map(Arc::from)).transpose()
    }

    /// A file's text for a search through many: not hashed, not kept, and not noted. Sealing must not use it.
    pub fn glance(&self, path: &str) -> Option<String> {
        decode(path, &(!paths::is_outside(path)).then(|| self.read(path).ok())???).ok()
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.noted_kind(path) == Observed::File
    }

    pub fn is_dir(&self, path: &str) -> bool {
        self.noted_kind(path) == Observed::Folder
    }

    /// The sorted repository paths of the files below `dir` whose path from `dir` matches `glob`.
    ///
    /// `*` stays within one folder and `**` crosses them. `.git`, `.forge` and what is installed or built are not entered.
    pub fn list(&self, dir: &str, glob: &str) -> Result<Arc<[String]>> {
        if paths::is_outside(dir) {
            return Ok(Arc::default());
        }
        let (files, digest) = self.listing(dir, glob)?;
        self.note(Probe::Listing { dir: dir.to_owned(), glob: glob.to_owned() }, Observed::Bytes(digest));
        if self.shared.whole.is_none() {
            return Ok(files);
        }
        self.memo(&format!("{dir}\0{glob}"), |tree| {
            let mut shown = Vec::new();
            for file in files.iter() {
                shown.extend((!tree.hides(file)?).then(|| file.clone()));
            }
            Ok(Arc::<[String]>::from(shown))
        })
        .map(|shown| Arc::clone(&*shown))
    }

    /// The same, also through links to folders of the repository, as a test or its runner would go.
    pub fn list_through_links(&self, dir: &str, glob: &str) -> Result<Arc<[String]>> {
        self.list(dir, &format!("{}{glob}", disk::THROUGH_LINKS))
    }

    /// Computes a value once for this tree, and charges what it read to everyone who asks for it.
    ///
    /// This is the only cache that sealing may use: any other would hide inputs. `key` and the type name the value.
    /// `compute` must read through the tree that it is given, and must not ask for its own key again.
    pub fn memo<T: Any + Send + Sync>(&self, key: &str, compute: impl FnOnce(&Self) -> Result<T>) -> Result<Arc<T>> {
        let (value, trace) = self.shared.memos.get(&(TypeId::of::<T>(), key.to_owned()), || {
            let (value, trace) = self.traced(compute);
            (value.map(|value| Arc::new(value) as Arc<dyn Any + Send + Sync>), Arc::new(trace))
        });
        locked(&self.trace).include(trace);
        Ok(value?.downcast().expect("the type is part of the key"))
    }

    /// Runs `work`, and returns what it read as well.
    pub fn traced<T>(&self, work: impl FnOnce(&Self) -> T) -> (T, Trace) {
        let view = Self { without_ignored: Arc::clone(&self.without_ignored), ..Self::on(Arc::clone(&self.shared)) };
        let value = work(&view);
        (value, view.trace.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// The files of a listing that was noted, with those that git ignores.
    pub fn whole_listing(&self, dir: &str, glob: &str) -> Result<Arc<[String]>> {
        Ok(self.listing(dir, glob)?.0)
    }

    /// Whether a recorded question still has the recorded answer.
    pub fn confirms(&self, input: &Input) -> bool {
        let now = match &input.probe {
            Probe::Content(path) => self.disk().digests.get(path.as_str(), || {
                const KEPT_BYTES: usize = 256 << 10;
                let content = self.load(path)?;
                let observed = content.as_ref().map_or(Observed::Absent, |(_, digest)| Observed::Bytes(*digest));
                // Source files are often asked for again; large data files must not pile up.
                if content.as_ref().is_none_or(|(bytes, _)| bytes.len() <= KEPT_BYTES) {
                    let _ = self.disk().contents.get(path.as_str(), || Ok(content));
                }
                Ok(observed)
            }),
            Probe::Kind(path) => Ok(self.kind(path)),
            Probe::Ignored(path) => self.is_ignored(path).map(|it| if it { self.kind(path) } else { Observed::Absent }),
            Probe::Listing { dir, glob } => self.listing(dir, glob).map(|(_, digest)| Observed::Bytes(digest)),
        };
        now == Ok(input.observed)
    }

    /// The same for each of many, in parallel.
    pub fn confirm_each(&self, inputs: &[&Input]) -> Vec<bool> {
        // Resolving imports asks about many missing names in one folder, and listing it answers for them all.
        const FEWEST_FOR_A_LISTING: usize = 4;
        let is_of_a_missing_name = |input: &Input| {
            matches!((&input.probe, input.observed), (Probe::Content(_) | Probe::Kind(_), Observed::Absent))
        };
        let mut missing: foldhash::HashMap<&str, usize> = foldhash::HashMap::default();
        for input in inputs.iter().filter(|input| self.shared.overlay.is_empty() && is_of_a_missing_name(input)) {
            *missing.entry(paths::parent(input.path())).or_default() += 1;
        }
        missing.retain(|_, count| *count >= FEWEST_FOR_A_LISTING);
        let folders: foldhash::HashMap<&str, OnceLock<Option<disk::Names>>> =
            missing.into_keys().map(|dir| (dir, OnceLock::new())).collect();
        let is_still_missing = |path: &str| {
            let dir = paths::parent(path);
            let names = folders.get(dir).and_then(|it| it.get_or_init(|| disk::Names::of(self.root(), dir)).as_ref());
            names.is_some_and(|names| names.surely_lack(paths::file_name(path)))
        };
        let confirm =
            |input: &&Input| is_of_a_missing_name(input) && is_still_missing(input.path()) || self.confirms(input);
        inputs.par_iter().map(confirm).collect()
    }

    fn note(&self, probe: Probe, observed: Observed) {
        locked(&self.trace).add(Input { probe, observed });
    }

    fn load(&self, path: &str) -> Result<Content> {
        Ok(self.read(path)?.map(|bytes| (Arc::clone(&bytes), Digest::of(bytes))))
    }

    fn read(&self, path: &str) -> Result<Option<Arc<[u8]>>> {
        let real = (!self.shared.overlay.is_empty() && !self.shared.overlay.contains_key(path))
            .then(|| self.behind_links(path));
        let path = real.as_deref().unwrap_or(path);
        Ok(match self.shared.overlay.get(path) {
            Some(Some(Replacement::Bytes(bytes))) => Some(Arc::clone(bytes)),
            Some(Some(Replacement::Committed(source))) => Some(source.0.as_checked_out(&source.1, path)?.into()),
            Some(None) => None,
            None => disk::read(self.root(), path, |dir| self.is_inside(dir))?.map(Arc::from),
        })
    }

    /// The path that git has for a file in a linked folder.
    fn behind_links(&self, path: &str) -> String {
        let dir = paths::parent(path);
        let real = self
            .disk()
            .real_folders
            .get(dir, || paths::from_disk(self.root(), &self.root().join(dir).canonicalize().ok()?));
        paths::join(real.as_deref().unwrap_or(dir), paths::file_name(path))
    }

    /// Whether the links on the way to a file or folder all stay in the repository.
    pub fn is_inside(&self, dir: &str) -> bool {
        self.disk().inside.get(dir, || {
            // Resolving a whole path takes a system call for each of its steps.
            let is_plain = || {
                !paths::is_outside(dir)
                    && !dir.contains("..")
                    && !dir.contains('\\')
                    && !self.root().join(dir).is_symlink()
            };
            dir.is_empty() || is_plain() && self.is_inside(paths::parent(dir)) || disk::stays_inside(self.root(), dir)
        })
    }

    fn noted_kind(&self, path: &str) -> Observed {
        // If git fails here, it fails for the test file as well.
        if paths::is_outside(path) || self.hides(path).unwrap_or(false) {
            return Observed::Absent;
        }
        let kind = self.kind(path);
        self.note(Probe::Kind(path.to_owned()), kind);
        kind
    }

    fn kind(&self, path: &str) -> Observed {
        self.disk().kinds.get(path, || {
            let overlay = &self.shared.overlay;
            let holds_a_file = || {
                let mut later = overlay.range(format!("{path}/")..format!("{path}0"));
                later.any(|(_, content)| content.is_some())
            };
            match overlay.get(path) {
                Some(Some(_)) => Observed::File,
                _ if holds_a_file() => Observed::Folder,
                overlaid => match disk::kind(self.root(), path) {
                    Observed::File if overlaid.is_some() => Observed::Absent,
                    Observed::Folder if self.is_emptied(path) => Observed::Absent,
                    kind => kind,
                },
            }
        })
    }

    /// Whether the overlay removes all that a folder holds.
    fn is_emptied(&self, dir: &str) -> bool {
        let overlay = &self.shared.overlay;
        overlay.range(format!("{dir}/")..format!("{dir}0")).next().is_some()
            && disk::list(self.checkout(), dir, "**", overlay).is_ok_and(|files| files.is_empty())
    }

    fn listing(&self, dir: &str, glob: &str) -> Result<Listing> {
        let key = (dir.to_owned(), glob.to_owned());
        self.disk().listings.get(&key, || {
            let files: Arc<[String]> = disk::list(self.checkout(), dir, glob, &self.shared.overlay)?.into();
            let digest = Digest::of(listing_text(&files));
            Ok((files, digest))
        })
    }
}

/// A path on each line.
pub fn listing_text(files: &[String]) -> String {
    files.iter().flat_map(|file| [file, "\n"]).collect()
}
