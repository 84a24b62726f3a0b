//! `init`, `install` and their `--remove` rewrite files that people add to. Whatever loses a line is copied first.

use crate::error::{Context, Result};
use crate::files::{self, Edit};
use crate::repo::Repo;
use crate::report::{Finding, Place};
use crate::{bundle, paths};
use forge_lock::Digest;
use std::collections::HashSet;
use std::path::Path;

/// Copies the files below `root` that `edits` take lines from, and warns where those may be the user's own.
pub fn before(repo: &Repo, root: &Path, edits: &[Edit]) -> Result<Vec<Finding>> {
    let mut warnings = Vec::new();
    for edit in edits {
        let old = std::fs::read(root.join(&edit.path)).unwrap_or_default();
        warnings.extend(keep(repo, &edit.path, &old, edit.content.as_deref().unwrap_or_default())?);
    }
    Ok(warnings)
}

/// The same for one file, from its two versions.
pub fn keep(repo: &Repo, path: &str, old: &[u8], new: &[u8]) -> Result<Option<Finding>> {
    let [before, after] = [old, new].map(String::from_utf8_lossy);
    let core = |line: &'_ str| line.trim_matches(|letter: char| !letter.is_alphanumeric()).to_owned();
    let kept: HashSet<String> = after.lines().map(core).collect();
    let lost: Vec<String> = before.lines().map(core).filter(|line| !line.is_empty() && !kept.contains(line)).collect();
    if lost.is_empty() {
        return Ok(None);
    }
    let copy = repo.state_dir().join("replaced").join(Digest::of(old).prefix(12)).join(paths::file_name(path));
    files::write(&copy, old).cannot(|| format!("keep a copy of {path}"))?;
    // The adapters are sealed, and the other files of `.forge/` and those in JSON lose only our own lines.
    let is_generated = paths::below(".forge", path).is_some() || path.ends_with(".json");
    let is_ours = |line: &&String| line.contains("forge") || after.contains(&**line) || bundle::contains(line);
    Ok(lost.iter().find(|line| !is_generated && !is_ours(line)).map(|line| {
        Finding::warning("install/replaced", format!("{path} had lines that may be yours, such as `{line}`"))
            .at(Place::file(path))
            .remedy(format!("the file as it was is kept at {}", copy.display()))
    }))
}
