//! Working copies of the user's tree, in which the project's own test command works and tests the copy's code.
//!
//! A copy holds a [`Snapshot`] of the project's files. Around it come the ignored files, the installed packages, and an
//! environment that leads into the copy wherever the user's leads into the original.

mod builds;
pub mod compare;
mod dependencies;
mod ignored;
mod neighbours;
mod node_modules;
mod python;
mod snapshot;

pub use snapshot::{Blobs, Difference, Entry, Kind, Snapshot};

use crate::error::{Context, Remedy, Result};
use crate::git::Git;
use crate::locks::projects::exclusion;
use crate::locks::verify::RunContext;
use crate::repo::Repo;
use crate::stack::{Confinement, Variables};
use crate::tree::{IgnoredPaths, Tree, project_files};
use crate::{files, paths, platform};
use builds::Builds;
use forge_lock::store::{DECISIONS_DIR, FORGE_DIR, LOCKS_DIR};
use ignored::Ignored;
use neighbours::Neighbours;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

const LOCK_FILES: [&str; 7] =
    ["Cargo.lock", "Gemfile.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock"];
/// Files that any test run may create or append to.
const RECORDS_OF_A_RUN: [&str; 3] = [".coverage", ".rspec_status", "go.work.sum"];
/// A marker file in a copy's folder, written once the installed packages are in place.
const READY_MARK: &str = "ready";

/// A dependency lock file, which the runner may update even if it is committed, as cargo does after `init`.
pub fn is_a_lock_file(path: &str) -> bool {
    LOCK_FILES.contains(&paths::file_name(path))
}

pub fn is_a_record_of_a_run(path: &str) -> bool {
    RECORDS_OF_A_RUN.contains(&paths::file_name(path))
}

/// A by-product of running tests. It counts as a change only if the project commits it.
fn is_by_product(path: &str) -> bool {
    let is_scratch = |step: &str| step.starts_with(".forge-draft-") || [".hypothesis", ".nyc_output"].contains(&step);
    is_a_lock_file(path) || is_a_record_of_a_run(path) || path.split('/').any(is_scratch)
}

fn files_of(root: &Path) -> Result<BTreeSet<String>> {
    let own = Tree::open(root).list(FORGE_DIR, "**")?;
    Ok(project_files(root).into_iter().chain(own.iter().cloned()).collect())
}

/// The user's tree with its uncommitted changes. Of ignored files it has only those that git tracks or `include` names.
pub fn checkpoint(repo: &Repo, include: &[String], blobs: &Blobs) -> Result<Snapshot> {
    let mut files = files_of(&repo.root)?;
    if let Some(git) = &repo.git {
        files.extend(git.tracked_with_submodules()?);
    }
    if !include.is_empty() {
        let is_included = exclusion(include)?;
        files.extend(Tree::open(&repo.root).list("", "**")?.iter().filter(|file| is_included(file)).cloned());
    }
    Snapshot::take(&repo.root, files, blobs)
}

/// A copy in `dir` keeps its builds from one command to the next, so only one may work there at a time.
pub fn wait_for_turn(dir: &Path) -> Result<fs::File> {
    let mutex = fs::create_dir_all(dir).and_then(|()| fs::File::create(dir.join("mutex")));
    let mutex =
        mutex.cannot(|| format!("create {}", dir.display())).remedy("point XDG_STATE_HOME at a writable folder")?;
    let _ = mutex.lock();
    Ok(mutex)
}

/// The user's tree, and what its copies need besides a snapshot.
pub struct Origin {
    pub root: PathBuf,
    /// Its copies get large ignored folders too, which most suites do without.
    pub is_copied_whole: bool,
    checkpoint: Snapshot,
    blobs: Blobs,
    ignored: Ignored,
    /// What sealing ignores in the user's tree, and must ignore in a copy too.
    unsealed: IgnoredPaths,
    has_new_decisions: bool,
    neighbours: Neighbours,
    builds: Builds,
}

impl Origin {
    pub fn new(root: &Path, checkpoint: &Snapshot, blobs: &Blobs, is_copied_whole: bool) -> Result<Arc<Self>> {
        let committed = Git::at(root).and_then(|git| git.files("HEAD", &[DECISIONS_DIR]).ok()).unwrap_or_default();
        let mut origin = Self {
            has_new_decisions: checkpoint
                .0
                .keys()
                .any(|path| paths::parent(path) == DECISIONS_DIR && !committed.contains(path)),
            builds: Builds::default(),
            root: root.to_owned(),
            is_copied_whole,
            ignored: Ignored::survey(root, checkpoint, is_copied_whole),
            unsealed: IgnoredPaths::of_origin(root)?,
            neighbours: Neighbours::of(root, checkpoint, blobs)?,
            checkpoint: checkpoint.clone(),
            blobs: blobs.clone(),
        };
        origin.builds = Builds::of(&origin)?;
        Ok(Arc::new(origin))
    }

    /// The ignored files and folders that copies lack, for their size or because they may hold a secret.
    pub fn left_out(&self) -> impl Iterator<Item = &String> {
        self.ignored.secret.iter().chain(&self.ignored.large)
    }
}

/// What a copy is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only tests run in it.
    Testing,
    /// Someone changes the code in it, and may install packages.
    Editing,
    /// It never gets git's history, which has the tests.
    Blind,
    /// Only tests run in it, and neither it nor its last commit has any lock.
    WithoutLocks,
}

pub struct Copy {
    pub root: PathBuf,
    /// Holds `root`, and all else that belongs to this copy.
    pub folder: PathBuf,
    /// What to set for any program that runs in it.
    pub variables: Variables,
    pub origin: Arc<Origin>,
    purpose: Purpose,
}

impl Copy {
    /// Opens the copy in `folder`, with whatever an earlier use left there.
    pub fn new(folder: &Path, origin: &Arc<Origin>, purpose: Purpose) -> Result<Self> {
        let create = || -> io::Result<(PathBuf, PathBuf)> {
            fs::create_dir_all(folder)?;
            let folder = folder.canonicalize()?;
            Ok((origin.neighbours.lay_out(&folder.join("tree"))?, folder))
        };
        let (root, folder) = create().cannot(|| format!("create {}", folder.display()))?;
        let mut copy = Self { root, folder, variables: Variables::new(), origin: Arc::clone(origin), purpose };
        copy.variables = copy.environment();
        Ok(copy)
    }

    /// Whether it has ever been filled.
    pub fn is_ready(&self) -> bool {
        self.folder.join(READY_MARK).exists()
    }

    /// Makes the next [`Copy::sync`] take the installed packages and git's history from the origin anew.
    pub fn forget_surroundings(&self) {
        let _ = remove(&self.root.join(".git"));
        let _ = fs::remove_file(self.folder.join(READY_MARK));
    }

    /// For running tests in this copy.
    pub fn context(&self, cache_root: PathBuf, confinement: Confinement) -> RunContext<'_> {
        let (origin, variables) = (Some(&*self.origin.root), self.variables.clone());
        RunContext { origin, variables, cache_root, confinement, ..RunContext::default() }
    }

    pub fn blobs(&self) -> &Blobs {
        &self.origin.blobs
    }

    /// The text that `snapshot` has for `path`, if any.
    pub fn text(&self, snapshot: &Snapshot, path: &str) -> String {
        snapshot.text(path, &self.origin.blobs).unwrap_or_default()
    }

    /// What the folder holds now. The files of `known` count even if they have since been ignored.
    pub fn capture(&self, known: &Snapshot) -> Result<Snapshot> {
        let mut files = files_of(&self.root)?;
        files.retain(|file| !is_by_product(file) && !self.origin.ignored.files.contains(file));
        files.extend(known.0.keys().cloned());
        Snapshot::take(&self.root, files, &self.origin.blobs)
    }

    /// `snapshot`, with its lock files as they are here now.
    pub fn with_present_lock_files(&self, snapshot: &Snapshot) -> Result<Snapshot> {
        let (mut fresh, paths) = (snapshot.clone(), snapshot.0.keys().filter(|path| is_a_lock_file(path)));
        fresh.0.extend(Snapshot::take(&self.root, paths.cloned().collect(), &self.origin.blobs)?.0);
        Ok(fresh)
    }

    /// The files that were made here since it held `known`, and that [`Copy::capture`] passes over as ignored.
    pub fn new_ignored_files(&self, known: &Snapshot) -> Result<Vec<String>> {
        let (own, all) = (files_of(&self.root)?, Tree::open(&self.root).list("", "**")?);
        let is_old = |file: &String| known.0.contains_key(file) || self.origin.ignored.files.contains(file);
        Ok(all.iter().filter(|file| !own.contains(*file) && !is_old(file) && !is_by_product(file)).cloned().collect())
    }

    /// Makes the folder hold `snapshot`, and keeps its build products.
    pub fn sync(&self, snapshot: &Snapshot) -> Result<Tree> {
        let blobs = &self.origin.blobs;
        // Restoring an ignore file can reveal files that the edited one hid.
        for _ in 0..3 {
            let (gone, kept): (Vec<_>, Vec<_>) =
                self.capture(snapshot)?.differences(snapshot).into_iter().partition(|file| file.after.is_none());
            gone.iter().try_for_each(|file| blobs.place(&self.root, &file.path, None))?;
            kept.par_iter().try_for_each(|file| blobs.place(&self.root, &file.path, file.after.as_ref()))?;
            if !gone.iter().chain(&kept).any(|file| file.before.is_some() && file.path.ends_with(".gitignore")) {
                break;
            }
        }
        // Locks that a lane made here have been removed, and must not be reported as missing.
        Repo::copy_at(&self.root).state_dirs().iter().for_each(|dir| drop(fs::remove_dir_all(dir)));
        if !self.is_ready() {
            self.add_packages()?;
        }
        ignored::refresh(self, snapshot, &builds::restore(self, snapshot)?)?;
        python::write_import_hook(self, snapshot)?;
        // At first a failure is ignored: few suites need git, and the comparison with the user's tree finds those.
        self.add_history(snapshot).or_else(|error| if self.origin.is_copied_whole { Err(error) } else { Ok(()) })?;
        self.origin.unsealed.hand_to_copy(&self.root);
        Ok(Tree::open(&self.root))
    }

    fn add_packages(&self) -> Result<()> {
        let add = || -> io::Result<()> {
            node_modules::mirror(self, self.purpose == Purpose::Editing)?;
            python::layer_environments(self)?;
            let link = self.folder.join(format!("bin/cargo-forge{}", env::consts::EXE_SUFFIX));
            remove(&link)?;
            fs::create_dir_all(self.folder.join("bin"))?;
            platform::symlink(&env::current_exe()?, &link)
        };
        add().cannot(|| "give a copy of the project its installed packages".into())?;
        files::write(&self.folder.join(READY_MARK), b"")
    }

    fn add_history(&self, snapshot: &Snapshot) -> Result<()> {
        // A runner's guard would object to a committed lock that is left out on purpose, and to a decision that is
        // neither committed nor made here.
        let mut own = self.origin.checkpoint.0.keys().filter(|path| paths::below(FORGE_DIR, path).is_some());
        let lacks_locks = self.origin.has_new_decisions || own.any(|path| !snapshot.0.contains_key(path));
        if lacks_locks && self.purpose != Purpose::WithoutLocks {
            return remove(&self.root.join(".git")).cannot(|| "take git's history from a copy".into());
        }
        let is_missing = self.origin.root.join(".git").exists() && !self.root.join(".git").exists();
        let git = (is_missing && self.purpose != Purpose::Blind).then(|| Git::at(&self.origin.root)).flatten();
        let left_out: &[&str] = if self.purpose == Purpose::WithoutLocks { &[LOCKS_DIR, DECISIONS_DIR] } else { &[] };
        git.map_or(Ok(()), |git| git.share_history_with(&self.root, left_out))
    }

    /// Where `path` is for this copy, if it lies in the user's tree or their active Python environment.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let moves = python::active_environment(self).into_iter().chain([(self.origin.root.clone(), self.root.clone())]);
        let mut moved = moves.filter_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)));
        moved.next().filter(|_| !path.starts_with(&self.folder)).map(|path| path.components().collect())
    }

    fn environment(&self) -> Variables {
        let mut variables = Variables::new();
        let search = |name: &str| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
        let moved = |path: PathBuf| self.counterpart(&path).unwrap_or(path);
        let mut set = |name: OsString, paths: Vec<PathBuf>| {
            variables.extend(env::join_paths(paths).ok().map(|value| (name, value)));
        };
        for (name, value) in env::vars_os() {
            let paths: Vec<PathBuf> = env::split_paths(&value).collect();
            // A cache or a toolchain that the user keeps in the tree stays where it is.
            let is_copied = |path: &PathBuf| self.counterpart(path).is_some() && !self.origin.lacks(path);
            if paths.iter().any(is_copied) {
                set(name, paths.into_iter().map(moved).collect());
            }
        }
        let programs = search("PATH").into_iter().flat_map(|dir| self.counterpart(&dir).into_iter().chain([dir]));
        let scripts = python::script_folders(self);
        set("PATH".into(), std::iter::once(self.folder.join("bin")).chain(programs).chain(scripts).collect());
        let modules = search("PYTHONPATH").into_iter().filter(|dir| !dir.as_os_str().is_empty());
        set("PYTHONPATH".into(), std::iter::once(python::hook_folder(self)).chain(modules.map(moved)).collect());
        if env::var_os("CARGO_TARGET_DIR").is_some() {
            set("CARGO_TARGET_DIR".into(), vec![self.folder.join("target")]);
        }
        // These managers would otherwise install everything again before they run a command.
        let settings = [("UV_NO_SYNC", "1"), ("pnpm_config_verify_deps_before_run", "false")];
        variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
        variables.extend(node_modules::settings(self));
        variables
    }

    /// Makes the link at `from` again at `to`, so that it leads into the copy where it led into the user's tree.
    fn copy_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let target = fs::read_link(from)?;
        let inside = to.parent().and_then(|dir| paths::from_disk(&self.root, dir));
        let stays_inside = inside.is_some_and(|dir| !paths::is_outside(&paths::join(&dir, &target.to_string_lossy())));
        let target = match self.counterpart(&target) {
            Some(moved) => moved,
            None if target.is_absolute() || stays_inside || target.components().count() == 1 => target,
            None => from.canonicalize().unwrap_or(target),
        };
        platform::symlink(&target, to)
    }

    /// Copies a launcher, which names its folder in its text. A compiled program is linked to.
    fn copy_launcher(&self, from: &Path, to: &Path, moves: &[(&Path, &Path)]) -> io::Result<()> {
        const LARGEST: u64 = 256 << 10;
        let text = (fs::metadata(from)?.len() <= LARGEST).then(|| fs::read_to_string(from).ok()).flatten();
        let Some(text) = text else { return platform::symlink(from, to) };
        let moved = moves.iter().map(|(old, new)| (old.to_string_lossy(), new.to_string_lossy()));
        let text = moved
            .into_iter()
            .find(|(old, _)| text.contains(&**old))
            .map_or(text.clone(), |(old, new)| text.replace(&*old, &new));
        fs::write(to, text)?;
        fs::set_permissions(to, fs::metadata(from)?.permissions())
    }
}

impl Origin {
    /// Whether `path`, in the user's tree, is one that copies do not get.
    fn lacks(&self, path: &Path) -> bool {
        let Some(path) = paths::from_disk(&self.root, path) else { return false };
        self.left_out().chain(&self.ignored.caches).any(|dir| paths::below(dir, &path).is_some())
    }
}

/// Removes whatever is at `path`, and does not follow a link.
fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
