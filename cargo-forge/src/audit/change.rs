//! The files of a change, with their text before and after and the lines that differ.

use crate::error::Result;
use crate::git::Git;
use crate::tree::{Tree, decode};
use rayon::prelude::*;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

/// One file of a change. A side is `None` where the file is absent, binary or over the size limit.
#[derive(Debug, Clone)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The file is there, and is not text of a size that can be read.
    pub is_opaque: bool,
    /// Sorted ranges of lines, counted from 0.
    pub added: Vec<Range<usize>>,
    pub removed: Vec<Range<usize>>,
}

impl ChangedFile {
    pub fn added_lines(&self) -> impl Iterator<Item = &str> {
        let is_added = move |row: &usize| {
            self.added
                .get(self.added.partition_point(|range| range.end <= *row))
                .is_some_and(|range| range.contains(row))
        };
        self.after
            .as_deref()
            .unwrap_or("")
            .lines()
            .enumerate()
            .filter(move |(row, _)| is_added(row))
            .map(|(_, line)| line)
    }

    pub fn new(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> Self {
        // A stray byte must not hide a file from the rules.
        let text = |bytes: &[u8]| match decode(path, bytes) {
            Ok(text) => Some(text),
            Err(_) => (bytes.len() <= crate::tree::SOURCE_LIMIT && !bytes.contains(&0))
                .then(|| String::from_utf8_lossy(bytes).into_owned()),
        };
        let exists = after.is_some();
        let (before, after) = (before.and_then(text), after.and_then(text));
        let is_opaque = exists && after.is_none();
        let [old, new] = [&before, &after].map(|text| text.as_deref().unwrap_or("").lines().collect::<Vec<_>>());
        let mut hunks =
            capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + Duration::from_secs(2)));
        hunks.retain(|hunk| !matches!(hunk, DiffOp::Equal { .. }));
        let ranges =
            |side: fn(&DiffOp) -> Range<usize>| hunks.iter().map(side).filter(|lines| !lines.is_empty()).collect();
        Self {
            path: path.to_owned(),
            is_opaque,
            added: ranges(DiffOp::new_range),
            removed: ranges(DiffOp::old_range),
            before,
            after,
        }
    }
}

/// Everything in the work tree that differs from `commit`, untracked files included; with no commit, everything.
pub fn since(git: &Git, tree: &Tree, commit: Option<&str>) -> Result<Vec<ChangedFile>> {
    let tracked = || commit.map_or_else(|| git.tracked(), |commit| git.changed_since(commit));
    let (tracked, (untracked, unwatched)) =
        rayon::join(tracked, || rayon::join(|| git.untracked(), || git.unwatched()));
    let paths: BTreeSet<String> = [tracked?, untracked?, unwatched?].into_iter().flatten().collect();
    let paths: Vec<String> =
        paths.into_iter().filter(|path| !path.starts_with(".forge/") && !path.ends_with('/')).collect();
    let before = commit.map_or_else(|| Ok(vec![None; paths.len()]), |commit| git.read(commit, &paths))?;
    let changed = |(path, before): (&String, &Option<Vec<u8>>)| {
        let after = tree.bytes(path).ok().flatten();
        (before.as_deref() != after.as_deref()).then(|| ChangedFile::new(path, before.as_deref(), after.as_deref()))
    };
    Ok(paths.par_iter().zip(&before).filter_map(changed).collect())
}
