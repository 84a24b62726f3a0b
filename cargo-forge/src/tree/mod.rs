//! The repository as sealing sees it.
//!
//! Sealing reads files only through a [`Tree`], which notes every question and its answer. Those notes are a lock's
//! inputs: while the answers stay the same, the lock holds without parsing. A tree can also show edits that are not on
//! disk, or the files as they were when a test was locked.

mod decode;
mod disk;
mod ignored;
mod trace;

pub use decode::{SOURCE_LIMIT, decode};
pub use disk::{compile_glob, project_files};
pub use trace::Trace;

use crate::error::Result;
use crate::paths;
use forge_lock::Digest;
use forge_lock::store::{Input, Observed, Probe};
use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What stands in for the disk.
#[derive(Clone, Default)]
pub struct Overlay {
    /// New content, or `None` for a file that is gone.
    pub files: BTreeMap<String, Option<Arc<[u8]>>>,
    pub kinds: HashMap<String, Observed>,
    /// Keyed by folder and glob.
    pub listings: HashMap<(String, String), Arc<[String]>>,
}

type Content = Option<(Arc<[u8]>, Digest)>;
type Listing = (Arc<[String]>, Digest);
type Memo = (Result<Arc<dyn Any + Send + Sync>>, Arc<Trace>);

#[derive(Default)]
struct Shared {
    root: PathBuf,
    overlay: Overlay,
    contents: Cache<String, Result<Content>>,
    digests: Cache<String, Result<Observed>>,
    kinds: Cache<String, Observed>,
    listings: Cache<(String, String), Result<Listing>>,
    memos: Cache<(TypeId, String), Memo>,
}

/// One consistent view of the files: each question is answered once. Open a new tree after writing.
pub struct Tree {
    shared: Arc<Shared>,
    trace: Mutex<Trace>,
}

impl Tree {
    pub fn open(root: &Path) -> Self {
        Self::with_overlay(root, Overlay::default())
    }

    pub fn with_overlay(root: &Path, overlay: Overlay) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self { shared: Arc::new(Shared { root, overlay, ..Shared::default() }), trace: Mutex::default() }
    }

    /// This view with some files changed in memory.
    pub fn edited(&self, edits: impl IntoIterator<Item = crate::files::Edit>) -> Self {
        let mut overlay = self.shared.overlay.clone();
        overlay.files.extend(edits.into_iter().map(|edit| (edit.path, edit.content.map(Arc::from))));
        Self::with_overlay(self.root(), overlay)
    }

    /// For running programs. Sealing must not read the disk through it, nor put it into a digest.
    pub fn root(&self) -> &Path {
        &self.shared.root
    }

    /// A file's exact content. A folder counts as no file; a link out of the repository is an error.
    pub fn bytes(&self, path: &str) -> Result<Option<Arc<[u8]>>> {
        if paths::is_outside(path) {
            return Ok(None);
        }
        let content = self.shared.contents.get(path, || self.load(path))?;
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
        match self.shared.overlay.files.get(path) {
            Some(bytes) => decode(path, bytes.as_ref()?).ok(),
            None if paths::is_outside(path) => None,
            None => decode(path, &disk::read(self.root(), path, |dir| self.is_inside(dir)).ok()??).ok(),
        }
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.noted_kind(path) == Observed::File
    }

    pub fn is_dir(&self, path: &str) -> bool {
        self.noted_kind(path) == Observed::Folder
    }

    /// The sorted repository paths of the files below `dir` whose path from `dir` matches `glob`.
    ///
    /// `*` stays within one folder and `**` crosses them. Files that git ignores are listed, since runners load them
    /// all the same; `.git`, `.forge`, `node_modules`, virtual environments and cache folders are not entered.
    pub fn list(&self, dir: &str, glob: &str) -> Result<Arc<[String]>> {
        if paths::is_outside(dir) {
            return Ok(Arc::default());
        }
        let (files, digest) = self.listing(dir, glob)?;
        self.note(Probe::Listing { dir: dir.to_owned(), glob: glob.to_owned() }, Observed::Bytes(digest));
        Ok(files)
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
        let view = Self { shared: Arc::clone(&self.shared), trace: Mutex::default() };
        let value = work(&view);
        (value, view.trace.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether a recorded question still has the recorded answer.
    pub fn confirms(&self, input: &Input) -> bool {
        let now = match &input.probe {
            Probe::Content(path) => self.shared.digests.get(path.as_str(), || {
                const KEPT_BYTES: usize = 256 << 10;
                let content = self.load(path)?;
                let observed = content.as_ref().map_or(Observed::Absent, |(_, digest)| Observed::Bytes(*digest));
                // Source files are often asked for again; large data files must not pile up.
                if content.as_ref().is_none_or(|(bytes, _)| bytes.len() <= KEPT_BYTES) {
                    let _ = self.shared.contents.get(path.as_str(), || Ok(content));
                }
                Ok(observed)
            }),
            Probe::Kind(path) => Ok(self.kind(path)),
            Probe::Listing { dir, glob } => self.listing(dir, glob).map(|(_, digest)| Observed::Bytes(digest)),
        };
        now == Ok(input.observed)
    }

    fn note(&self, probe: Probe, observed: Observed) {
        locked(&self.trace).add(Input { probe, observed });
    }

    fn load(&self, path: &str) -> Result<Content> {
        let bytes = match self.shared.overlay.files.get(path) {
            Some(bytes) => bytes.clone(),
            None => disk::read(self.root(), path, |dir| self.is_inside(dir))?.map(Arc::from),
        };
        Ok(bytes.map(|bytes| (Arc::clone(&bytes), Digest::of(bytes))))
    }

    fn is_inside(&self, dir: &str) -> bool {
        struct Inside(bool);
        let compute = |tree: &Self| Ok(Inside(disk::stays_inside(tree.root(), dir)));
        self.traced(|tree| tree.memo(dir, compute)).0.is_ok_and(|inside| inside.0)
    }

    fn noted_kind(&self, path: &str) -> Observed {
        if paths::is_outside(path) {
            return Observed::Absent;
        }
        let kind = self.kind(path);
        self.note(Probe::Kind(path.to_owned()), kind);
        kind
    }

    fn kind(&self, path: &str) -> Observed {
        self.shared.kinds.get(path, || {
            let overlay = &self.shared.overlay;
            let holds_a_file = || {
                let mut later = overlay.files.range(format!("{path}/")..format!("{path}0"));
                later.any(|(_, content)| content.is_some())
            };
            match (overlay.kinds.get(path), overlay.files.get(path)) {
                (Some(kind), _) => *kind,
                (_, Some(Some(_))) => Observed::File,
                _ if holds_a_file() => Observed::Folder,
                (_, overlaid) => match disk::kind(self.root(), path) {
                    Observed::File if overlaid.is_some() => Observed::Absent,
                    kind => kind,
                },
            }
        })
    }

    fn listing(&self, dir: &str, glob: &str) -> Result<Listing> {
        let key = (dir.to_owned(), glob.to_owned());
        self.shared.listings.get(&key, || {
            let files = match self.shared.overlay.listings.get(&key) {
                Some(files) => Arc::clone(files),
                None => disk::list(self.root(), dir, glob, &self.shared.overlay.files)?.into(),
            };
            let digest = Digest::of(listing_text(&files));
            Ok((files, digest))
        })
    }
}

/// A listing as the store keeps it: a path on each line.
pub fn listing_text(files: &[String]) -> String {
    files.iter().flat_map(|file| [file, "\n"]).collect()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the first answer for each key. No lock is held while one is computed.
struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    fn get<Q>(&self, key: &Q, compute: impl FnOnce() -> V) -> V
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: std::borrow::Borrow<Q>,
    {
        if let Some(value) = locked(&self.0).get(key) {
            return value.clone();
        }
        let value = compute();
        locked(&self.0).entry(key.to_owned()).or_insert(value).clone()
    }
}
