//! Finding the repository that a command is about.

use crate::error::{Context, Error, Result};
use crate::git::Git;
use crate::{paths, platform};
use forge_lock::Hasher;
use forge_lock::store::FORGE_DIR;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

const PROJECT_MARKS: [&str; 9] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "pytest.ini",
    "go.mod",
    "Gemfile",
    "Rakefile",
    ".rspec",
];

#[derive(Debug, Clone)]
pub struct Repo {
    /// The folder that holds `.forge/`, or will.
    pub root: PathBuf,
    /// The working directory, as a repository path.
    pub cwd: String,
    pub git: Option<Git>,
}

impl Repo {
    pub fn here() -> Result<Self> {
        Self::around(&std::env::current_dir().cannot(|| "find the working directory".into())?)
    }

    /// The nearest folder with `.forge/` inside the same git work tree; else the work tree; else the project.
    pub fn around(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().cannot(|| format!("open {}", dir.display()))?;
        let top = Git::top_level(&dir);
        let mut candidates = dir.ancestors().take_while(|folder| top.is_none_or(|top| folder.starts_with(top)));
        let root =
            candidates.find(|folder| folder.join(FORGE_DIR).is_dir()).or(top).unwrap_or_else(|| project_around(&dir));
        let cwd = paths::from_disk(root, &dir).unwrap_or_default();
        Ok(Self { root: root.to_owned(), cwd, git: Git::at(root) })
    }

    /// A copy that the tool made, which has no history.
    pub fn copy_at(root: &Path) -> Self {
        Self { root: root.to_owned(), cwd: String::new(), git: None }
    }

    pub fn is_initialised(&self) -> bool {
        self.root.join(FORGE_DIR).is_dir()
    }

    pub fn require_initialised(&self) -> Result<()> {
        match self.is_initialised() {
            true => Ok(()),
            false => Err(Error::new(format!("{} has no {FORGE_DIR} folder", self.root.display()))
                .remedy("run `cargo forge init`")),
        }
    }

    pub fn require_git(&self, purpose: &str) -> Result<&Git> {
        self.git.as_ref().ok_or_else(|| {
            Error::new(format!("{purpose} needs a git repository"))
                .remedy("run it in a clone, or run `git init` and commit")
        })
    }

    /// The repository path of a path that the user typed.
    pub fn path_of(&self, typed: &str) -> Result<String> {
        let mut full = PathBuf::new();
        for step in self.root.join(&self.cwd).join(typed).components() {
            match step {
                Component::ParentDir => drop(full.pop()),
                step => full.push(step),
            }
        }
        let through_links = || {
            let (known, real) = full.ancestors().find_map(|known| Some((known, known.canonicalize().ok()?)))?;
            paths::from_disk(&self.root, &real.join(full.strip_prefix(known).ok()?))
        };
        paths::from_disk(&self.root, &full).or_else(through_links).ok_or_else(|| {
            Error::new(format!("{typed} is outside the repository"))
                .remedy(format!("name a path below {}", self.root.display()))
        })
    }

    /// This work tree's local state. A new clone at the same path starts afresh, since its `.git` is newer.
    pub fn state_dir(&self) -> PathBuf {
        let anchor = Git::top_level(&self.root).map_or_else(|| self.root.clone(), |top| top.join(".git"));
        let born = fs::metadata(anchor).and_then(|meta| meta.created()).ok();
        let born = born.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default();
        let key =
            Hasher::new().field(self.root.as_os_str().as_encoded_bytes()).field(born.as_nanos().to_le_bytes()).finish();
        platform::state_home().join("trees").join(key.prefix(24))
    }

    /// Waits until no other command is writing the store, and with `exclusive` until none is reading it.
    /// A file system without locks gives `None`; each write is atomic even so.
    pub fn hold_store(&self, exclusive: bool) -> Option<File> {
        let in_state = || {
            fs::create_dir_all(self.state_dir()).ok()?;
            File::create(self.state_dir().join("mutex")).ok()
        };
        let file = File::open(&self.root).ok().or_else(in_state)?;
        if exclusive { file.lock() } else { file.lock_shared() }.ok()?;
        Some(file)
    }
}

/// Outside git: the nearest project, or the workspace that it is a member of.
fn project_around(dir: &Path) -> &Path {
    let Some(nearest) = dir.ancestors().find(|folder| PROJECT_MARKS.iter().any(|mark| folder.join(mark).is_file()))
    else {
        return dir;
    };
    let is_workspace = |folder: &&Path| {
        [("Cargo.toml", "[workspace"), ("package.json", "\"workspaces\""), ("pnpm-workspace.yaml", ""), ("go.work", "")]
            .iter()
            .any(|(file, sign)| fs::read_to_string(folder.join(file)).is_ok_and(|text| text.contains(sign)))
    };
    nearest.ancestors().find(is_workspace).unwrap_or(nearest)
}
