//! Which projects a repository has, and which of them a file belongs to.

use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::paths;
use crate::stack::{self, Stack};
use crate::tree::{Tree, compile_glob, project_files};
use forge_lock::store::Record;

/// One runner in one folder.
#[derive(Clone)]
pub struct Project {
    pub stack: &'static dyn Stack,
    pub dir: String,
}

impl Project {
    pub fn named(stack: &str, dir: &str) -> Result<Self> {
        let stack = stack::named(stack).ok_or_else(|| {
            Error::new(format!("this release does not know the stack `{stack}`")).remedy("upgrade cargo-forge")
        })?;
        Ok(Self { stack, dir: dir.to_owned() })
    }

    pub fn of(record: &Record) -> Result<Self> {
        Self::named(&record.stack, &record.project)
    }

    pub fn key(&self) -> (&'static str, &str) {
        (self.stack.name(), &self.dir)
    }

    pub fn owns(&self, record: &Record) -> bool {
        self.key() == (record.stack.as_str(), record.project.as_str())
    }
}

impl std::fmt::Display for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.dir.as_str() {
            "" => f.write_str(self.stack.name()),
            dir => write!(f, "{} in {dir}", self.stack.name()),
        }
    }
}

/// The files and projects of a repository.
pub struct Survey {
    pub files: Vec<String>,
    /// Deepest first.
    pub projects: Vec<Project>,
}

impl Survey {
    pub fn of(tree: &Tree) -> Result<Self> {
        Self::of_files(tree, included_files(tree)?)
    }

    pub fn of_files(tree: &Tree, files: Vec<String>) -> Result<Self> {
        if let Some(unknown) = Config::load(tree)?.runner.keys().find(|name| stack::named(name).is_none()) {
            return Err(
                config::unknown_word("runner", unknown, stack::all().map(|stack| stack.name())).at(config::PATH, 1)
            );
        }
        let mut projects = Vec::new();
        for stack in stack::all() {
            projects.extend(stack.detect(tree, &files)?.into_iter().map(|dir| Project { stack, dir }));
        }
        projects.sort_by_key(|project| std::cmp::Reverse(paths::ancestors(&project.dir).count()));
        Ok(Self { files, projects })
    }

    /// The projects that may run tests in `file`, deepest first.
    pub fn owners(&self, tree: &Tree, file: &str) -> Result<Vec<&Project>> {
        let mut owners = Vec::new();
        for project in self.projects.iter().filter(|project| paths::below(&project.dir, file).is_some()) {
            if project.stack.claims(tree, &project.dir, file)? {
                owners.push(project);
            }
        }
        Ok(owners)
    }

    /// The folder of the deepest project that holds `path`.
    pub fn nearest_dir(&self, path: &str) -> Option<&str> {
        self.projects.iter().map(|project| project.dir.as_str()).find(|dir| paths::below(dir, path).is_some())
    }

    /// Whether naming `path` means `project`: it lies below the path, or is the nearest around it.
    pub fn means(&self, path: &str, project: &Project) -> bool {
        paths::below(path, &project.dir).is_some() || self.nearest_dir(path) == Some(&project.dir)
    }

    pub fn files_below<'a>(&'a self, dir: &'a str) -> impl Iterator<Item = &'a String> {
        let start = self.files.partition_point(|file| file.as_str() < dir);
        let candidates = self.files[start..].iter().take_while(move |file| file.starts_with(dir));
        candidates.filter(move |file| paths::below(dir, file).is_some())
    }
}

/// The repository's files, without those that config excludes.
pub fn included_files(tree: &Tree) -> Result<Vec<String>> {
    let mut files = project_files(tree.root());
    let is_excluded = exclusion(&Config::load(tree)?.exclude)?;
    files.retain(|file| !is_excluded(file));
    Ok(files)
}

/// Whether a path, or a folder around it, matches one of `globs`.
pub fn exclusion(globs: &[String]) -> Result<impl Fn(&str) -> bool + Sync + use<>> {
    let globs = globs.iter().map(|glob| compile_glob(&paths::join("", glob))).collect::<Result<Vec<_>>>()?;
    Ok(move |file: &str| globs.iter().any(|glob| paths::ancestors(file).any(|path| glob.is_match(path))))
}
