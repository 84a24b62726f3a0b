//! `init` and its undoing.

use super::Project;
use crate::config;
use crate::error::{Context, Result};
use crate::files::Edit;
use crate::tree::Tree;
use forge_lock::store::FORGE_DIR;
use std::path::Path;

/// Keeps git from converting the store's line endings, and keeps search tools and formatters out of it.
const HOUSEKEEPING: [(&str, &str); 3] = [
    (".forge/.gitattributes", "locks/** -text\ndecisions/** -text\ntext/** -text linguist-generated\n"),
    (".forge/.gitignore", "!/locks/**\n!/decisions/**\n!/text/**\n.forge-draft-*\n__pycache__/\n"),
    (".forge/.ignore", "/text/\n"),
];

/// Where the stacks put their shims.
const ADAPTER_DIRS: [&str; 4] = [".forge/adapters", ".forge/js", ".forge/pytest", ".forge/ruby"];

const STARTING_CONFIG: &str = "# Settings for cargo forge. None is required; its docs/config.md lists them.\n";

pub fn housekeeping() -> impl Iterator<Item = Edit> {
    HOUSEKEEPING.iter().map(|(path, text)| Edit::write(*path, *text))
}

/// Wires up each project, and returns the files that changed.
pub fn wire(root: &Path, projects: &[Project]) -> Result<Vec<String>> {
    let mut edits: Vec<Edit> = housekeeping().collect();
    if !root.join(config::PATH).exists() {
        edits.push(Edit::write(config::PATH, STARTING_CONFIG));
    }
    apply_all(root, edits, projects, |project, tree| project.stack.wire(tree, &project.dir))
}

/// Takes the wiring out of each project, and returns the files that changed.
pub fn unwire(root: &Path, projects: &[Project]) -> Result<Vec<String>> {
    apply_all(root, Vec::new(), projects, |project, tree| project.stack.unwire(tree, &project.dir))
}

/// Removes what `init` wrote under `.forge/`, and says whether anything else is still there.
pub fn remove_forge_dir(root: &Path) -> Result<bool> {
    let tree = Tree::open(root);
    let is_starting_config = tree.text(config::PATH)?.as_deref() == Some(STARTING_CONFIG);
    let is_ours = |file: &String| {
        ADAPTER_DIRS.iter().any(|dir| crate::paths::below(dir, file).is_some())
            || (file == config::PATH && is_starting_config)
            || HOUSEKEEPING.iter().any(|(path, _)| path == file)
    };
    let keeps_some = !tree.list(FORGE_DIR, "**")?.iter().all(is_ours);
    for dir in if keeps_some { &ADAPTER_DIRS[..] } else { &[FORGE_DIR] }.iter().filter(|dir| root.join(dir).exists()) {
        std::fs::remove_dir_all(root.join(dir)).cannot(|| format!("remove {dir}"))?;
    }
    Ok(keeps_some)
}

/// Plans every project before writing, so that one that cannot be wired leaves the tree as it was.
fn apply_all(
    root: &Path,
    mut edits: Vec<Edit>,
    projects: &[Project],
    plan: impl Fn(&Project, &Tree) -> Result<Vec<Edit>>,
) -> Result<Vec<String>> {
    for project in projects.iter().rev() {
        for edit in plan(project, &Tree::open(root).edited(edits.iter().cloned()))? {
            edits.retain(|earlier| earlier.path != edit.path);
            edits.push(edit);
        }
    }
    // What the users' files refer to must exist first.
    edits.sort_by_key(|edit| !edit.path.starts_with(FORGE_DIR));
    let mut changed = Vec::new();
    for edit in edits {
        if edit.apply(root)? {
            changed.push(edit.path);
        }
    }
    Ok(changed)
}
