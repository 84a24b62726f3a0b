//! Makes Python import a copy's code, although the project is installed from the user's tree.
//!
//! Each virtual environment gets an empty twin that falls back on it, so installing into the twin changes nothing of
//! the user's. An import hook, which every interpreter loads, redirects imports from the user's tree to the copy.

use super::{Copy, Snapshot, remove};
use crate::audit::package_name;
use crate::error::Result;
use crate::files::Edit;
use crate::{bundle, paths, platform};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SCRIPTS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

pub(super) fn hook_folder(copy: &Copy) -> PathBuf {
    copy.folder.join("python")
}

/// Where the packages go that a change has added to the project's requirements.
pub(super) fn added_packages(copy: &Copy) -> PathBuf {
    copy.folder.join("python-packages")
}

/// The active environment and its twin, if it lies outside the user's tree.
pub(super) fn active_environment(copy: &Copy) -> Option<(PathBuf, PathBuf)> {
    let active = PathBuf::from(env::var_os("VIRTUAL_ENV")?);
    let is_outside = active.is_absolute() && !active.starts_with(&copy.origin.root);
    (is_outside && active.join("pyvenv.cfg").is_file()).then(|| (active, copy.folder.join("venv")))
}

/// Each environment and its twin.
fn environments(copy: &Copy) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let in_tree = copy.origin.ignored.environments.iter().map(|dir| (copy.origin.root.join(dir), copy.root.join(dir)));
    in_tree.chain(active_environment(copy))
}

pub(super) fn script_folders(copy: &Copy) -> impl Iterator<Item = PathBuf> {
    environments(copy).map(|(_, twin)| twin.join(SCRIPTS))
}

pub(super) fn layer_environments(copy: &Copy) -> io::Result<()> {
    environments(copy).try_for_each(|(original, twin)| layer(copy, &original, &twin))
}

fn layer(copy: &Copy, original: &Path, twin: &Path) -> io::Result<()> {
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
    remove(twin)?;
    fs::create_dir_all(twin.join(SCRIPTS))?;
    fs::copy(original.join("pyvenv.cfg"), twin.join("pyvenv.cfg"))?;
    let real = original.canonicalize()?;
    for script in entries(original.join(SCRIPTS)) {
        let to = twin.join(SCRIPTS).join(script.file_name());
        match script.file_type()? {
            kind if kind.is_symlink() => copy.copy_link(&script.path(), &to)?,
            kind if kind.is_file() => copy.copy_launcher(&script.path(), &to, &[(original, twin), (&real, twin)])?,
            _ => {}
        }
    }
    let versions = entries(original.join("lib")).map(|version| Path::new("lib").join(version.file_name()));
    let sites = versions.chain(["Lib".into()]).map(|dir| dir.join("site-packages"));
    for site in sites.filter(|site| original.join(site).is_dir()) {
        // A JSON string is a Python string too.
        let [theirs, hook] =
            [original.join(&site), hook_folder(copy)].map(|dir| serde_json::json!(dir.to_string_lossy()));
        fs::create_dir_all(twin.join(&site))?;
        let line = format!("import site, sys; site.addsitedir({theirs}); sys.path.insert(0, {hook})\n");
        fs::write(twin.join(site).join("_cargo_forge.pth"), line)?;
    }
    for name in ["share", "etc"].into_iter().filter(|name| original.join(name).is_dir()) {
        platform::symlink(&original.join(name), &twin.join(name))?;
    }
    match original.join("lib64").is_symlink() {
        true => platform::symlink(Path::new("lib"), &twin.join("lib64")),
        false => Ok(()),
    }
}

pub(super) fn write_import_hook(copy: &Copy, snapshot: &Snapshot) -> Result<()> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let places = [&copy.origin.root, &copy.root, &added_packages(copy)].map(|path| text(path));
    let modules = own_modules(copy, snapshot)?.into_iter().flat_map(|(name, dir)| [name, text(&copy.root.join(dir))]);
    let fields: Vec<String> = places.into_iter().chain(modules).collect();
    Edit::write("python/paths", fields.join("\0")).apply(&copy.folder)?;
    Edit::write("python/sitecustomize.py", bundle::file("copy/sitecustomize.py")).apply(&copy.folder).map(drop)
}

/// The top-level modules that installing the repository's packages would provide, and the folder that holds each.
fn own_modules<'s>(copy: &Copy, snapshot: &'s Snapshot) -> Result<BTreeMap<String, &'s str>> {
    let mut modules = BTreeMap::new();
    for manifest in snapshot.0.keys().filter(|path| MANIFESTS.contains(&paths::file_name(path))) {
        let project = paths::parent(manifest);
        let own_name = package_name(manifest, &snapshot.text(manifest, &copy.origin.blobs)?).replace('-', "_");
        let files = snapshot.0.range(project.to_owned()..).map(|(path, _)| path);
        for file in files.take_while(|path| path.starts_with(project)) {
            let Some(module) = file.strip_suffix("/__init__.py").or(file.strip_suffix(".py")) else { continue };
            let (dir, name) = (paths::parent(module), paths::file_name(module));
            let is_top_level = || !snapshot.0.contains_key(&paths::join(dir, "__init__.py"));
            let is_usual = matches!(paths::below(project, dir), Some("" | "src"));
            if is_usual || (name == own_name && file.ends_with("/__init__.py") && is_top_level()) {
                modules.entry(name.to_owned()).or_insert(dir);
            }
        }
    }
    Ok(modules)
}
