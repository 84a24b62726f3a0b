use crate::git::Git;
use crate::tree::{Overlay, Tree};
use forge_lock::Digest;
use forge_lock::store::{self as format, Observed, Probe, Record};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Where copies of locked files can be found. Each is checked against its digest, so any source will do.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    /// Folders that hold a `.forge/text/`.
    pub roots: Vec<PathBuf>,
    pub commits: Vec<(Git, String)>,
}

/// The files as they were when a record was made.
pub struct Snapshot {
    pub tree: Tree,
    /// False if a file has changed since and no copy of it was kept, so that the tree shows its present content.
    pub complete: bool,
}

impl Texts {
    /// The copies that the store in `root` keeps.
    pub fn below(root: &Path) -> Self {
        Self { roots: vec![root.to_owned()], commits: Vec::new() }
    }

    pub fn get(&self, digest: Digest) -> Option<Vec<u8>> {
        let path = format::text_path(digest);
        let on_disk = self.roots.iter().filter_map(|root| std::fs::read(root.join(&path)).ok());
        let in_git = self.commits.iter().filter_map(|(git, commit)| git.read_one(commit, &path).ok().flatten());
        on_disk.chain(in_git).find_map(|bytes| {
            let without_crlf = || String::from_utf8_lossy(&bytes).replace("\r\n", "\n").into_bytes();
            if Digest::of(&bytes) == digest {
                Some(bytes)
            } else {
                Some(without_crlf()).filter(|lf| Digest::of(lf) == digest)
            }
        })
    }

    pub fn snapshot(&self, record: &Record, present: &Tree) -> Snapshot {
        let mut overlay = Overlay::default();
        let mut complete = true;
        for input in &record.inputs {
            match (&input.probe, input.observed) {
                (Probe::Kind(path), kind) => drop(overlay.kinds.insert(path.clone(), kind)),
                (Probe::Content(path), Observed::Bytes(digest)) => {
                    let content = if present.confirms(input) { present.bytes(path).ok().flatten() } else { None };
                    match content.or_else(|| self.get(digest).map(Arc::from)) {
                        Some(content) => drop(overlay.files.insert(path.clone(), Some(content))),
                        None => complete = false,
                    }
                }
                (Probe::Content(path), _) => drop(overlay.files.insert(path.clone(), None)),
                (Probe::Listing { dir, glob }, observed) => {
                    let files =
                        if present.confirms(input) { present.list(dir, glob).ok() } else { self.listing(observed) };
                    match files {
                        Some(files) => drop(overlay.listings.insert((dir.clone(), glob.clone()), files)),
                        None => complete = false,
                    }
                }
            }
        }
        Snapshot { tree: Tree::with_overlay(present.root(), overlay), complete }
    }

    pub fn listing(&self, observed: Observed) -> Option<Arc<[String]>> {
        let Observed::Bytes(digest) = observed else { return None };
        if digest == Digest::of("") {
            return Some(Arc::default());
        }
        Some(String::from_utf8(self.get(digest)?).ok()?.lines().map(str::to_owned).collect())
    }
}
