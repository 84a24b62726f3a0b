//! Searching the commits.

use super::Git;
use crate::error::Result;
use std::collections::HashMap;

/// By path: a number that grows with age, and a commit.
pub type Arrivals = HashMap<String, (usize, String)>;

impl Git {
    /// The first parent of each of the latest commits up to `tips` that changed one of `paths`, newest first.
    pub fn before_changes_to(&self, tips: &[&str], paths: &[&str], most: usize) -> Result<Vec<String>> {
        let most = most.to_string();
        let log =
            self.line(&[&["log", "--format=%P", "--ignore-missing", "-n", &most], tips, &["--"], paths].concat())?;
        Ok(log.split_whitespace().map(str::to_owned).collect())
    }

    /// The latest commits of any branch that changed `path`.
    pub fn commits_that_changed(&self, path: &str, most: usize) -> Result<Vec<String>> {
        let log = self.line(&["log", "--format=%H", "--all", "--full-history", "-n", &most.to_string(), "--", path])?;
        Ok(log.lines().map(str::to_owned).collect())
    }

    /// When each file below `folders` was last added on the first-parent line of `tip`.
    pub fn arrivals(&self, tip: &str, folders: &[&str]) -> Result<Arrivals> {
        let options = ["log", "-z", "--format=/%H", "--name-only", "--relative", "--no-renames", "--diff-filter=A"];
        let fields = self.fields(&[&options[..], &["--first-parent", "-m", "--root", tip, "--"], folders].concat())?;
        let (mut arrivals, mut commit) = (HashMap::new(), "");
        for (age, field) in fields.iter().map(|field| field.trim_start_matches('\n')).enumerate() {
            match field.strip_prefix('/') {
                Some(hash) => commit = hash,
                None => _ = arrivals.entry(field.to_owned()).or_insert_with(|| (age, commit.to_owned())),
            }
        }
        Ok(arrivals)
    }

    /// A file that some commit added, whether or not any still has it.
    pub fn read_from_history(&self, path: &str) -> Option<Vec<u8>> {
        let options =
            ["log", "--all", "HEAD", "--full-history", "--no-renames", "--diff-filter=A", "--format=%H", "-n1"];
        let commit = self.line(&[&options[..], &["--", path]].concat()).ok().filter(|commit| !commit.is_empty())?;
        self.read_one(&commit, path).ok()?
    }

    /// Every path below `folder` that a commit reachable from `tips` added.
    pub fn ever_added(&self, tips: &[&str], folder: &str) -> Result<Vec<String>> {
        let options = ["log", "-z", "--format=", "--name-only", "--relative", "--no-renames", "--diff-filter=A"];
        self.fields(&[&options[..], &["--full-history", "--root", "--ignore-missing"], tips, &["--", folder]].concat())
    }

    /// The stashes, and the branches that HEAD does not contain.
    pub fn commits_set_aside(&self) -> Result<Vec<String>> {
        let stashes = self.line(&["stash", "list", "--format=%H"])?;
        let branches = self.line(&["for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", "refs/heads"])?;
        Ok(stashes.lines().chain(branches.lines()).map(str::to_owned).collect())
    }
}
