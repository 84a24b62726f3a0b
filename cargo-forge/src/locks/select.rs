use super::LockRef;
use crate::error::{Error, Result};
use crate::paths;
use crate::repo::Repo;
use std::collections::HashSet;

/// The paths and test ids that narrow a command. With none, it selects everything.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub patterns: Vec<Pattern>,
}

#[derive(Debug, Clone)]
pub struct Pattern {
    pub typed: String,
    pub path: String,
    /// A test's name, or the name of a module, class or block around tests.
    pub test: Option<String>,
}

impl Pattern {
    pub fn matches(&self, file: &str, name: &str) -> bool {
        match &self.test {
            None => paths::below(&self.path, file).is_some(),
            Some(test) => {
                let around =
                    |rest: &str| rest.is_empty() || ["::", " > ", "/", "#"].iter().any(|joint| rest.starts_with(joint));
                let is_tail = name.strip_suffix(test.as_str()).is_some_and(|outer| outer.ends_with("::"));
                self.path == file && (name.strip_prefix(test.as_str()).is_some_and(around) || is_tail)
            }
        }
    }

    fn selects(&self, lock_ref: &LockRef) -> bool {
        match lock_ref.is_test() {
            true => self.matches(&lock_ref.record().file, &lock_ref.lock().name),
            false => {
                self.typed == lock_ref.id()
                    || (self.test.is_none() && paths::below(&self.path, &lock_ref.record().project).is_some())
            }
        }
    }
}

impl Selection {
    /// Paths are taken from the working directory, or from the root where only that exists, as in ids that we print.
    pub fn parse(repo: &Repo, arguments: &[String]) -> Result<Self> {
        let pattern = |typed: &String| {
            let (path, test) = typed.split_once("::").map_or((typed.as_str(), None), |(path, test)| (path, Some(test)));
            let from_here = repo.path_of(path)?;
            let from_root = paths::join("", path);
            let only_from_root = !repo.root.join(&from_here).exists()
                && !paths::is_outside(&from_root)
                && (repo.root.join(&from_root).exists() || !repo.root.join(paths::parent(&from_here)).exists());
            let path = if only_from_root && !path.starts_with(['.', '/']) { from_root } else { from_here };
            Ok(Pattern { typed: typed.clone(), path, test: test.map(str::to_owned) })
        };
        Ok(Self { patterns: arguments.iter().map(pattern).collect::<Result<_>>()? })
    }

    pub fn is_everything(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn covers_file(&self, file: &str) -> bool {
        self.is_everything() || self.patterns.iter().any(|pattern| paths::below(&pattern.path, file).is_some())
    }

    pub fn selects(&self, lock_ref: &LockRef) -> bool {
        self.is_everything() || self.patterns.iter().any(|pattern| pattern.selects(lock_ref))
    }

    /// The selected locks, and the settings that the selected tests depend on.
    pub fn narrow(&self, locks: &[LockRef]) -> Vec<LockRef> {
        if self.is_everything() {
            return locks.to_vec();
        }
        let projects: HashSet<_> =
            locks.iter().filter(|lock_ref| self.selects(lock_ref)).map(LockRef::project_key).collect();
        let is_kept = |lock_ref: &&LockRef| {
            if lock_ref.is_test() { self.selects(lock_ref) } else { projects.contains(&lock_ref.project_key()) }
        };
        locks.iter().filter(is_kept).cloned().collect()
    }

    /// A typing mistake must not pass as "nothing is wrong".
    pub fn require_matches<'a>(&self, locks: impl Iterator<Item = &'a LockRef> + Clone) -> Result<()> {
        match self.patterns.iter().find(|pattern| !locks.clone().any(|lock_ref| pattern.selects(lock_ref))) {
            None => Ok(()),
            Some(pattern) => Err(Error::new(format!("`{}` matches no locked test", pattern.typed))
                .remedy("`cargo forge status` lists the ids; `cargo forge lock PATH` locks tests")),
        }
    }
}
