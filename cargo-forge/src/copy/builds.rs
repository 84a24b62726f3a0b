//! Workspace packages that others import through their ignored build output, such as `dist/`.
//!
//! Once a change touches such a package, the user's output is stale, and tests of it would not show the change.

use super::{Copy, Origin, Snapshot, remove};
use crate::audit::{declared_dependencies, package_name};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::process::{self, Limits};
use crate::report::tail;
use crate::roles::{Role, Roles};
use crate::stack::Confinement;
use crate::tree::Tree;
use crate::{files, paths, platform};
use forge_lock::{Digest, Hasher};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Default)]
pub(super) struct Builds {
    /// Each after those that it depends on.
    packages: Vec<Package>,
    /// What a build left, by the digest of its sources.
    outputs: Mutex<HashMap<Digest, Snapshot>>,
}

struct Package {
    dir: String,
    name: String,
    dependencies: BTreeSet<String>,
    output_folders: Vec<String>,
}

impl Builds {
    pub fn of(origin: &Origin) -> Result<Self> {
        let mut waiting = Vec::new();
        for path in origin.checkpoint.0.keys().filter(|path| paths::file_name(path) == "package.json") {
            let (dir, text) = (paths::parent(path), origin.checkpoint.text(path, &origin.blobs)?);
            let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
            let entries = ["main", "module", "exports", "bin"].map(|key| manifest[key].to_string()).concat();
            let is_an_entry = |folder: &&String| {
                let name = paths::below(dir, folder).unwrap_or("..");
                [format!("\"./{name}/"), format!("\"{name}/")].iter().any(|start| entries.contains(start))
            };
            let output_folders: Vec<String> = origin.ignored.folders.iter().filter(is_an_entry).cloned().collect();
            if manifest["scripts"]["build"].is_string() && !output_folders.is_empty() {
                let (name, dependencies) = (package_name(path, &text), declared_dependencies(path, &text));
                waiting.push(Package { dir: dir.to_owned(), name, dependencies, output_folders });
            }
        }
        let mut packages = Vec::new();
        while !waiting.is_empty() {
            let is_ready = |it: &Package| !waiting.iter().any(|other| it.dependencies.contains(&other.name));
            packages.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
        }
        Ok(Self { packages, ..Self::default() })
    }

    /// Each package whose sources in `snapshot` are not the user's, with their digest.
    fn stale<'a>(&'a self, origin: &Origin, snapshot: &Snapshot) -> Result<Vec<(&'a Package, Digest)>> {
        let roles = Roles::new(&origin.root, &Config::default())?;
        let sources = |package: &Package, snapshot: &Snapshot| {
            let is_a_source =
                |path: &str| paths::below(&package.dir, path).is_some() && roles.of(path) == Role::Implementation;
            let mut hasher = Hasher::new();
            hasher.field(&package.dir);
            snapshot
                .0
                .iter()
                .filter(|(path, _)| is_a_source(path))
                .for_each(|(path, it)| _ = hasher.field(path).field(&it.blob));
            hasher.finish()
        };
        let all = self.packages.iter().map(|package| (package, sources(package, snapshot)));
        Ok(all.filter(|(package, digest)| *digest != sources(package, &origin.checkpoint)).collect())
    }
}

/// Puts the output that was built from the sources of `snapshot` into `copy`. Returns the folders that it fills.
pub(super) fn restore(copy: &Copy, snapshot: &Snapshot) -> Result<Vec<String>> {
    let (builds, mut folders) = (&copy.origin.builds, Vec::new());
    let outputs = builds.outputs.lock().unwrap_or_else(PoisonError::into_inner);
    for (package, digest) in builds.stale(&copy.origin, snapshot)? {
        let Some(output) = outputs.get(&digest) else { continue };
        output.0.iter().try_for_each(|(path, entry)| copy.origin.blobs.place(&copy.root, path, Some(entry)))?;
        folders.extend(package.output_folders.iter().cloned());
    }
    Ok(folders)
}

impl Copy {
    /// Builds the packages that `snapshot` changes, for every copy. Call it after [`Copy::sync`], where no lane works.
    pub fn rebuild(&self, snapshot: &Snapshot, confinement: &Confinement) -> Result<()> {
        let builds = &self.origin.builds;
        let outputs = || builds.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        for (package, digest) in builds.stale(&self.origin, snapshot)? {
            if outputs().contains_key(&digest) {
                continue;
            }
            for folder in &package.output_folders {
                remove(&self.root.join(folder)).cannot(|| format!("clear {folder} in a copy"))?;
            }
            let (mut command, scratch) = (platform::shell("npm run build"), files::scratch_dir("build")?);
            command.current_dir(self.root.join(&package.dir)).envs(&self.variables);
            let mut command = confinement.wrap(command, &[scratch.path(), &self.root]);
            let finished = process::run(&mut command, &Limits::time(TIME_LIMIT))?;
            if !finished.succeeded() {
                let (dir, log) = (&package.dir, tail(&finished.log(), 20));
                return Err(Error::new(format!("`npm run build` in ./{dir} {}\n{log}", finished.ending))
                    .remedy("make the package build"));
            }
            let (tree, mut made) = (Tree::open(&self.root), BTreeSet::new());
            for folder in &package.output_folders {
                made.extend(tree.list(folder, "**")?.iter().cloned());
            }
            let output = Snapshot::take(&self.root, made, &self.origin.blobs)?;
            outputs().insert(digest, output);
        }
        Ok(())
    }
}
