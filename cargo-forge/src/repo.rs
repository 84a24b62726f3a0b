//! Finding the repository that a command is about.

use crate::error::{Context, Error, Result};
use crate::files::{self, Edit};
use crate::git::Git;
use crate::{paths, platform};
use forge_lock::Hasher;
use forge_lock::store::FORGE_DIR;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

/// Local state that has no other place. Git ignores it.
pub const LOCAL_DIR: &str = ".forge/local";
/// In a work tree's state folder, the path of the work tree. It is written whenever the folder is.
pub const ROOT_NOTE: &str = "root";
const WORK_POINTER: &str = "work";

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
                Component::ParentDir => _ = full.pop(),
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

    /// Where this work tree's local state may be: in the user's state folder, and in the project.
    /// A new clone at the same path starts afresh, since its `.git` is newer.
    pub fn state_dirs(&self) -> [PathBuf; 2] {
        let anchor = Git::top_level(&self.root).map_or_else(|| self.root.clone(), |top| top.join(".git"));
        let born = fs::metadata(anchor).and_then(|meta| meta.created()).ok();
        let born = born.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default();
        let key =
            Hasher::new().field(self.root.as_os_str().as_encoded_bytes()).field(born.as_nanos().to_le_bytes()).finish();
        [platform::state_home().join("trees").join(key.prefix(24)), self.root.join(LOCAL_DIR)]
    }

    /// Where to write local state: in the project only if the state folder is not writable, as in an agent's sandbox.
    pub fn state_dir(&self) -> PathBuf {
        let [home, local] = self.state_dirs();
        let note_root = |()| fs::write(home.join(ROOT_NOTE), self.root.as_os_str().as_encoded_bytes());
        let is_writable = fs::create_dir_all(&home).and_then(note_root).is_ok();
        if is_writable || !self.is_initialised() {
            return home;
        }
        let _ = Edit::write(format!("{LOCAL_DIR}/.gitignore"), "*\n").apply(&self.root);
        local
    }

    /// The text of the newest cache file called `name`. An agent whose sandbox guards the state folder can still write
    /// to the project, so the file there counts only for a command that cannot write anywhere else either.
    pub fn read_cache(&self, name: &str) -> Option<String> {
        let [home, local] = self.state_dirs();
        let local = Some(local).filter(|dir| dir.join(name).exists() && self.state_dir() == *dir);
        let modified = |file: &PathBuf| file.metadata().and_then(|meta| meta.modified()).ok();
        fs::read_to_string([home].iter().chain(&local).map(|dir| dir.join(name)).max_by_key(modified)?).ok()
    }

    /// Where copies of the project and their builds may be.
    pub fn work_dirs(&self) -> Vec<PathBuf> {
        let [home, local] = self.state_dirs();
        let temporary = fs::read_to_string(local.join(WORK_POINTER)).ok().map(PathBuf::from);
        std::iter::once(home)
            .chain(temporary.filter(|dir| dir.starts_with(std::env::temp_dir()) && dir.is_dir()))
            .collect()
    }

    /// Where to make them. Never in the project, whose runners would take a copy for a part of it.
    pub fn work_dir(&self) -> PathBuf {
        let (state, mut known) = (self.state_dir(), self.work_dirs());
        let create = || {
            let dir = files::scratch_dir("work").ok()?.keep();
            files::write(&state.join(WORK_POINTER), dir.as_os_str().as_encoded_bytes()).ok().map(|()| dir)
        };
        if state == known[0] { state } else { known.split_off(1).pop().or_else(create).unwrap_or(state) }
    }

    /// Fails if git would keep one of `paths` out of the next commit.
    pub fn require_unignored(&self, paths: &[&str]) -> Result<()> {
        let Some(git) = &self.git else { return Ok(()) };
        match git.ignoring_rules(paths)?.first() {
            None => Ok(()),
            Some((path, rule)) => Err(Error::new(format!("git ignores {path}, so no clone would have it"))
                .remedy(format!("narrow the rule at {rule}, or add an exception below it"))),
        }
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
