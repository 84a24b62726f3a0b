//! `init` and its undoing.

use super::Project;
use crate::config;
use crate::error::{Context, Result};
use crate::files::Edit;
use crate::repo::Repo;
use crate::tree::Tree;
use forge_lock::store::FORGE_DIR;
use std::path::Path;

/// Keeps git from converting the store's line endings, and the project's ignore rules from reaching into it.
const HOUSEKEEPING: [(&str, &str); 2] = [
    (".forge/.gitattributes", "locks/** -text\ndecisions/** -text\n"),
    (".forge/.gitignore", "!*\n/local/\n.forge-draft-*\n.DS_Store\n*~\n*.swp\n__pycache__/\nnode_modules/\ntarget/\n"),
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
    apply_all(root, plan_all(root, edits, projects, |project, tree| project.stack.wire(tree, &project.dir))?)
}

/// Fails if git would ignore what wiring `projects` writes beside the store. The store's own ignore file overrules any
/// rule for the files inside it, and a rule such as `.*` gets an exception. Returns the file that has gained one.
pub fn keep_unignored(repo: &Repo, projects: &[Project]) -> Result<Option<String>> {
    let edits = plan_all(&repo.root, Vec::new(), projects, |project, tree| project.stack.wire(tree, &project.dir))?;
    let outside =
        edits.iter().map(|edit| edit.path.as_str()).filter(|path| crate::paths::below(FORGE_DIR, path).is_none());
    repo.require_unignored(&outside.collect::<Vec<_>>())?;
    // Git calls no folder ignored that has a tracked file, though it would ignore a new one there.
    if repo.require_unignored(&[".forge/new"]).is_ok() {
        return Ok(None);
    }
    let mut rules = Tree::open(&repo.root).bytes(".gitignore")?.unwrap_or_default().to_vec();
    rules.extend(if rules.last().is_none_or(|last| *last == b'\n') { "!/.forge/\n" } else { "\n!/.forge/\n" }.bytes());
    Edit::write(".gitignore", rules).apply(&repo.root)?;
    Ok(Some(".gitignore".to_owned()))
}

/// Takes the wiring out of each project, and returns the files that changed.
pub fn unwire(root: &Path, projects: &[Project]) -> Result<Vec<String>> {
    apply_all(root, plan_all(root, Vec::new(), projects, |project, tree| project.stack.unwire(tree, &project.dir))?)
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
fn plan_all(
    root: &Path,
    mut edits: Vec<Edit>,
    projects: &[Project],
    plan: impl Fn(&Project, &Tree) -> Result<Vec<Edit>>,
) -> Result<Vec<Edit>> {
    for project in projects.iter().rev() {
        for edit in plan(project, &Tree::open(root).edited(edits.iter().cloned()))? {
            edits.retain(|earlier| earlier.path != edit.path);
            edits.push(edit);
        }
    }
    Ok(edits)
}

fn apply_all(root: &Path, mut edits: Vec<Edit>) -> Result<Vec<String>> {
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
