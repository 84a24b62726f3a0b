//! pytest's rules for which files and names are tests.

use crate::paths;
use globset::{GlobBuilder, GlobMatcher};

/// Shell patterns as pytest reads them, in which `*` crosses folders.
#[derive(Clone, Default)]
pub struct Patterns(Vec<(String, Option<GlobMatcher>)>);

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let compile = |pattern: String| {
            // Braces are plain characters to pytest. Compiling is slow, and most patterns have one `*` at most.
            let is_simple = !pattern.contains(['?', '[']) && pattern.matches('*').count() < 2;
            let glob = (!is_simple).then(|| GlobBuilder::new(&pattern.replace('{', "[{]").replace('}', "[}]")).build());
            (pattern, glob.and_then(Result::ok).map(|glob| glob.compile_matcher()))
        };
        Self(patterns.into_iter().map(|pattern| compile(pattern.into())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(pattern, _)| &**pattern)
    }

    /// For names of functions and classes, where a pattern may also be a prefix.
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|entry| name.starts_with(&entry.0) || fits(entry, name))
    }

    pub fn matches_whole(&self, path: &str) -> bool {
        self.0.iter().any(|entry| fits(entry, path))
    }

    /// A pattern without a slash is for the last step of the path; any other may start at any step.
    pub fn matches_path(&self, path: &str) -> bool {
        let tails = || std::iter::successors(Some(path), |rest| Some(rest.split_once('/')?.1));
        self.0.iter().any(|entry| match entry.0.contains('/') {
            true => tails().any(|tail| fits(entry, tail)),
            false => fits(entry, paths::file_name(path)),
        })
    }
}

fn fits((pattern, glob): &(String, Option<GlobMatcher>), text: &str) -> bool {
    match (glob, pattern.split_once('*')) {
        (Some(glob), _) => glob.is_match(text),
        (None, Some((start, end))) => text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        (None, None) => pattern == text,
    }
}

/// Where plain `pytest` looks for tests. Every path is from the repository's root.
#[derive(Clone, Default)]
pub struct Discovery {
    /// The folders and files that it starts from; never empty.
    pub starts: Patterns,
    pub files: Patterns,
    pub skipped_folders: Patterns,
    pub ignored: Patterns,
}

impl Discovery {
    pub fn collects(&self, file: &str) -> bool {
        let is_named = || self.starts.iter().any(|start| start == file);
        file.ends_with(".py") && (self.files.matches_path(file) || is_named()) && self.reaches(file)
    }

    /// Whether pytest's search visits `file`.
    pub fn reaches(&self, file: &str) -> bool {
        for path in paths::ancestors(file) {
            if self.starts.matches_whole(path) {
                return true;
            }
            if self.ignored.matches_whole(path) || (path != file && self.skipped_folders.matches_path(path)) {
                return false;
            }
        }
        false
    }
}
