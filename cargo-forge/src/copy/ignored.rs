//! What the user's tree holds besides the project's own files: generated code, build output, installed packages.

use super::{Copy, Snapshot, is_a_lock_file, remove};
use crate::error::{Context, Result};
use crate::secrets::looks_secret;
use crate::tree::project_files;
use crate::{audit, files, paths};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::{fs, io};

/// An ignored folder with more than this is copied only for a suite that turns out to need it.
const MOST_FILES: usize = 5_000;
const MOST_BYTES: u64 = 64 << 20;
/// A larger file is not searched for keys.
const LARGEST_SETTINGS_FILE: u64 = 64 << 10;

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".forge"];
const CACHES: [&str; 6] = ["__pycache__", ".tox", ".nox", ".hypothesis", ".nyc_output", ".direnv"];
/// A folder that holds one of these is a cache, or a conda environment, which cannot be moved.
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "conda-meta"];

/// Repository paths.
#[derive(Default)]
pub(super) struct Ignored {
    /// Files and links that copies get.
    pub files: BTreeSet<String>,
    pub folders: Vec<String>,
    pub node_modules: Vec<String>,
    /// Python's virtual environments.
    pub environments: Vec<String>,
    pub secret: Vec<String>,
    pub large: Vec<String>,
    pub caches: Vec<String>,
    bytes: u64,
}

struct Survey<'a> {
    root: &'a Path,
    own_files: HashSet<&'a str>,
    own_folders: HashSet<&'a str>,
    is_unlimited: bool,
}

impl Ignored {
    pub fn survey(root: &Path, checkpoint: &Snapshot, is_unlimited: bool) -> Self {
        // A file that the user has added since the checkpoint is not an ignored one.
        let present = project_files(root);
        let own_files: HashSet<&str> = checkpoint.0.keys().chain(&present).map(String::as_str).collect();
        let own_folders = own_files.iter().flat_map(|file| paths::ancestors(paths::parent(file))).collect();
        let mut ignored = Self::default();
        Survey { root, own_files, own_folders, is_unlimited }.visit("", &mut ignored);
        ignored
    }

    fn is_too_large(&self) -> bool {
        self.files.len() + self.folders.len() > MOST_FILES || self.bytes > MOST_BYTES
    }

    fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.node_modules.extend(other.node_modules);
        self.environments.extend(other.environments);
        self.secret.extend(other.secret);
        self.large.extend(other.large);
        self.caches.extend(other.caches);
    }
}

impl Survey<'_> {
    /// Scans a folder of the project. Each ignored entry in it is either copied whole or skipped.
    fn visit(&self, dir: &str, all: &mut Ignored) {
        for (path, entry) in self.entries(dir) {
            let is_installed = paths::file_name(&path) == "node_modules";
            if self.own_folders.contains(&*path) && !is_installed {
                self.visit(&path, all);
            } else if !self.own_files.contains(&*path) && path != crate::repo::LOCAL_DIR {
                let mut found = Ignored::default();
                match self.take(&path, &entry, &mut found) {
                    Some(()) => all.add(found),
                    None => all.large.push(path),
                }
            }
        }
    }

    /// `None` once `found` has grown too large.
    fn take(&self, path: &str, entry: &fs::DirEntry, found: &mut Ignored) -> Option<()> {
        let (name, full) = (paths::file_name(path), entry.path());
        let Ok(meta) = entry.metadata() else { return Some(()) };
        let has = |mark: &&str| full.join(mark).exists();
        if name == "node_modules" && full.is_dir() {
            found.node_modules.push(path.to_owned());
        } else if !meta.is_file() && has(&"pyvenv.cfg") {
            found.environments.push(path.to_owned());
        } else if CACHES.contains(&name) || (meta.is_dir() && CACHE_MARKS.iter().any(has)) {
            found.caches.push(path.to_owned());
        } else if self.is_secret(path, &full, &meta) {
            found.secret.push(path.to_owned());
        } else if meta.is_dir() {
            // Another checkout, such as an agent's work tree, is rarely needed, and has the tests.
            (self.is_unlimited || !VERSION_CONTROL.iter().any(has)).then_some(())?;
            found.folders.push(path.to_owned());
            self.entries(path).try_for_each(|(path, entry)| self.take(&path, &entry, found))?;
        } else if meta.is_file() || meta.is_symlink() {
            found.bytes += meta.len();
            found.files.insert(path.to_owned());
        }
        (self.is_unlimited || !found.is_too_large()).then_some(())
    }

    fn is_secret(&self, path: &str, full: &Path, meta: &fs::Metadata) -> bool {
        // Built code may have a name such as `secrets.js` without holding a secret.
        let is_code = audit::source::language_of(path).is_some() && !self.own_folders.contains(paths::parent(path));
        let is_small_file = meta.is_file() && meta.len() <= LARGEST_SETTINGS_FILE;
        (looks_secret(paths::file_name(path)) && !is_code)
            || (is_small_file && fs::read_to_string(full).is_ok_and(|text| audit::masked(&text) != text))
    }

    fn entries(&self, dir: &str) -> impl Iterator<Item = (String, fs::DirEntry)> {
        let entries = fs::read_dir(self.root.join(dir)).into_iter().flatten().flatten();
        entries.filter_map(move |entry| {
            let name = entry.file_name().into_string().ok().filter(|name| !VERSION_CONTROL.contains(&&**name))?;
            Some((paths::join(dir, &name), entry))
        })
    }
}

/// Makes the ignored files of `copy` those of its origin again, whatever a test or a lane did to them.
/// The folders in `rebuilt` hold newer build output, and are skipped.
pub(super) fn refresh(copy: &Copy, snapshot: &Snapshot, rebuilt: &[String]) -> Result<()> {
    let ignored = &copy.origin.ignored;
    let (list, wanted) = (copy.folder.join("ignored"), Vec::from_iter(ignored.files.iter().cloned()).join("\0"));
    let earlier = fs::read_to_string(&list).unwrap_or_default();
    let is_stale = |path: &&str| !path.is_empty() && !ignored.files.contains(*path) && !snapshot.0.contains_key(*path);
    if earlier != wanted {
        earlier.split('\0').filter(is_stale).for_each(|path| _ = fs::remove_file(copy.root.join(path)));
        files::write(&list, wanted.as_bytes())?;
    }
    for dir in ignored.folders.iter().filter(|dir| !snapshot.0.contains_key(*dir)) {
        let _ = fs::create_dir_all(copy.root.join(dir));
    }
    let is_replaced =
        |path: &String| snapshot.0.contains_key(path) || rebuilt.iter().any(|dir| paths::below(dir, path).is_some());
    let wanted = ignored.files.par_iter().filter(|path| !is_replaced(path));
    wanted.try_for_each(|path| refresh_file(copy, path).cannot(|| format!("copy the ignored file {path}")))
}

fn refresh_file(copy: &Copy, path: &str) -> io::Result<()> {
    let (from, to) = (copy.origin.root.join(path), copy.root.join(path));
    let Ok(theirs) = fs::symlink_metadata(&from) else { return Ok(()) };
    let is_current = fs::symlink_metadata(&to).is_ok_and(|ours| {
        let is_same = ours.len() == theirs.len() && ours.modified().ok() == theirs.modified().ok();
        // The runner has brought a lock file up to date for this copy.
        is_same || is_a_lock_file(path) || (ours.is_symlink() && theirs.is_symlink())
    });
    let folder = to.parent().unwrap_or(&copy.root);
    // A lane may have put a file or a link in the folder's place.
    let is_inside = || fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).is_ok_and(|real| real == folder);
    if is_current || !is_inside() {
        return Ok(());
    }
    remove(&to)?;
    if theirs.is_symlink() {
        return copy.copy_link(&from, &to);
    }
    match fs::copy(&from, &to) {
        // The user's own tests could not read it either.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        copied => copied.and_then(|_| fs::File::open(&to)?.set_modified(theirs.modified()?)),
    }
}
