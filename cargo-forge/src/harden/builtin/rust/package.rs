//! The libraries of a Cargo workspace.

use super::features::Features;
use super::toolchain;
use crate::error::{Context, Result};
use crate::harden::lane::Brief;
use crate::paths;
use cargo_metadata::{Dependency, DependencyKind, Metadata, TargetKind};
use std::path::{Path, PathBuf};

pub struct Package {
    pub name: String,
    /// The name that code uses for it.
    pub library: String,
    pub version: String,
    pub edition: String,
    pub features: Features,
    /// From the root of the repository.
    pub dir: String,
    /// As the compiler will print it.
    pub folder: PathBuf,
    pub workspace_root: PathBuf,
    /// The folders of the repository's other packages that it may call.
    pub local_dependencies: Vec<String>,
    /// What it always depends on. Its tests can name these too, and need their traits to call its implementations.
    pub dependencies: Vec<Dependency>,
}

/// Those that the brief lets the Breaker attack.
pub fn libraries(brief: &Brief<'_>) -> Result<Vec<Package>> {
    let mut command = toolchain::command(brief, "cargo");
    command.args(["metadata", "--no-deps", "--format-version", "1"]);
    let finished = toolchain::succeed(brief, command, "read the Cargo workspace")?;
    let metadata: Metadata = serde_json::from_str(&finished.stdout).cannot(|| "read `cargo metadata`".into())?;
    let root = brief.workspace.canonicalize().cannot(|| format!("open {}", brief.workspace.display()))?;
    let dir_of = |folder: &Path| paths::from_disk(&root, &folder.canonicalize().ok()?);
    let library = |package: &cargo_metadata::Package| {
        let is_library = |kind: &TargetKind| matches!(kind, TargetKind::Lib | TargetKind::RLib | TargetKind::DyLib);
        let target = package.targets.iter().find(|target| target.kind.iter().any(is_library))?;
        let folder = package.manifest_path.parent()?.as_std_path();
        Some(Package {
            name: package.name.to_string(),
            library: target.name.replace('-', "_"),
            version: package.version.to_string(),
            edition: package.edition.as_str().to_owned(),
            features: Features::chosen(brief.runner_args, &package.name, &package.features),
            dir: dir_of(folder)?,
            folder: folder.to_owned(),
            workspace_root: metadata.workspace_root.clone().into(),
            dependencies: package.dependencies.iter().filter(|it| is_plain(it)).cloned().collect(),
            local_dependencies: path_dependencies(&metadata, package).into_iter().filter_map(dir_of).collect(),
        })
    };
    let in_focus = |package: &Package| {
        let overlaps = |path: &String| package.holds(path) || paths::below(path, &package.dir).is_some();
        !package.dir.split('/').any(|part| part == ".forge")
            && (brief.focus.is_empty() || brief.focus.iter().any(overlaps))
    };
    Ok(metadata.packages.iter().filter_map(library).filter(in_focus).collect())
}

fn is_plain(dependency: &Dependency) -> bool {
    let Dependency { kind, optional, target, rename, registry, source, .. } = dependency;
    let is_from_git = source.as_ref().is_some_and(|source| source.repr.starts_with("git"));
    *kind == DependencyKind::Normal
        && !optional
        && !is_from_git
        && target.is_none()
        && rename.is_none()
        && registry.is_none()
}

fn path_dependencies<'a>(metadata: &'a Metadata, package: &'a cargo_metadata::Package) -> Vec<&'a Path> {
    let (mut found, mut pending) = (Vec::new(), vec![package]);
    while let Some(user) = pending.pop() {
        let normal = user.dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Normal);
        for path in normal.filter_map(|dependency| dependency.path.as_deref()) {
            if !found.contains(&path.as_std_path()) {
                found.push(path.as_std_path());
                pending.extend(metadata.packages.iter().filter(|other| other.manifest_path.parent() == Some(path)));
            }
        }
    }
    found
}

impl Package {
    pub fn holds(&self, path: &str) -> bool {
        paths::below(&self.dir, path).is_some()
    }

    pub fn is_changed(&self, brief: &Brief<'_>) -> bool {
        brief.changed.iter().any(|(file, _)| self.holds(file))
    }

    /// The repository path of one of its files, given as the compiler prints it.
    pub fn locate(&self, printed: &str) -> Option<String> {
        let below = Path::new(printed).strip_prefix(&self.folder).ok()?;
        Some(paths::join(&self.dir, &below.to_string_lossy().replace('\\', "/")))
    }
}
