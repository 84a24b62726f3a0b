//! Folders in which lanes and tests work, in place of the user's tree.

use super::snapshot::{Blobs, Snapshot};
use crate::error::{Context, Result};
use crate::locks::projects::exclusion;
use crate::repo::Repo;
use crate::tree::{Tree, project_files};
use crate::{paths, platform};
use forge_lock::store::FORGE_DIR;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const LOCK_FILES: [&str; 4] = ["Cargo.lock", "Gemfile.lock", "package-lock.json", "uv.lock"];
/// Any run may add to these.
const RECORDS_OF_A_RUN: [&str; 3] = [".coverage", ".rspec_status", "go.work.sum"];

/// Even where the project keeps it, the runner brings it up to date, as cargo does Cargo.lock after `init`.
pub fn is_a_lock_file(path: &str) -> bool {
    LOCK_FILES.contains(&paths::file_name(path))
}

pub fn is_a_record_of_a_run(path: &str) -> bool {
    RECORDS_OF_A_RUN.contains(&paths::file_name(path))
}

/// It is nobody's change, unless the project keeps it.
pub fn is_written_by_the_runner(path: &str) -> bool {
    is_a_lock_file(path) || is_a_record_of_a_run(path)
}

fn is_by_product(path: &str) -> bool {
    is_written_by_the_runner(path)
        || path
            .split('/')
            .any(|step| step.starts_with(".forge-draft-") || [".hypothesis", ".nyc_output"].contains(&step))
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

pub struct Copy {
    pub root: PathBuf,
    origin: PathBuf,
    blobs: Blobs,
}

impl Copy {
    pub fn new(root: &Path, origin: &Path, blobs: &Blobs) -> Result<Self> {
        let root = std::fs::create_dir_all(root)
            .and_then(|()| root.canonicalize())
            .cannot(|| format!("create {}", root.display()))?;
        Ok(Self { root, origin: origin.to_owned(), blobs: blobs.clone() })
    }

    /// What the folder holds now. The files of `known` count even if they have since been ignored.
    pub fn capture(&self, known: &Snapshot) -> Result<Snapshot> {
        let mut files = files_of(&self.root)?;
        files.retain(|file| !is_by_product(file));
        files.extend(known.0.keys().cloned());
        Snapshot::take(&self.root, files, &self.blobs)
    }

    /// Makes the folder hold `snapshot`, and keeps its build products.
    pub fn sync(&self, snapshot: &Snapshot) -> Result<Tree> {
        // Putting an ignore file back can bring to light what it hid.
        for _ in 0..3 {
            let (gone, kept): (Vec<_>, Vec<_>) =
                self.capture(snapshot)?.differences(snapshot).into_iter().partition(|file| file.after.is_none());
            gone.iter().try_for_each(|file| self.blobs.place(&self.root, &file.path, None))?;
            kept.par_iter().try_for_each(|file| self.blobs.place(&self.root, &file.path, file.after.as_ref()))?;
            if !gone.iter().chain(&kept).any(|file| file.before.is_some() && file.path.ends_with(".gitignore")) {
                break;
            }
        }
        for dir in snapshot
            .0
            .keys()
            .filter(|file| ["package.json", "Cargo.toml", "Gemfile"].contains(&paths::file_name(file)))
            .map(|file| paths::parent(file))
        {
            self.borrow_dependencies(dir);
        }
        Ok(Tree::open(&self.root))
    }

    /// Installed packages are shared, and ignored lock files copied, so that nothing has to be resolved again.
    fn borrow_dependencies(&self, dir: &str) {
        let (from, to) = (self.origin.join(dir), self.root.join(dir));
        if from.join("node_modules").is_dir() {
            let _ = platform::symlink(&from.join("node_modules"), &to.join("node_modules"));
        }
        for name in LOCK_FILES.iter().filter(|name| name.ends_with(".lock") && !to.join(name).exists()) {
            let _ = std::fs::copy(from.join(name), to.join(name));
        }
    }
}
