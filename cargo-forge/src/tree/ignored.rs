use super::Tree;
use crate::error::{Context, Result};
use crate::paths;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

impl Tree {
    /// Whether the repository's own `.gitignore` files exclude this file. Such a file is missing from a fresh clone,
    /// so it cannot be sealed as data.
    pub fn is_ignored(&self, path: &str) -> Result<bool> {
        for dir in paths::ancestors(paths::parent(path)) {
            let rules = self.memo(dir, |tree| tree.ignore_rules(dir))?;
            let verdict = rules.matched_path_or_any_parents(paths::below(dir, path).unwrap_or(path), false);
            if !verdict.is_none() {
                return Ok(verdict.is_ignore());
            }
        }
        Ok(false)
    }

    fn ignore_rules(&self, dir: &str) -> Result<Gitignore> {
        let path = paths::join(dir, ".gitignore");
        let mut rules = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&self.bytes(&path)?.unwrap_or_default()).lines() {
            // git passes over a pattern that it cannot read, too.
            let _ = rules.add_line(None, line.trim_start_matches('\u{feff}'));
        }
        rules.build().cannot(|| format!("read {path}"))
    }
}
