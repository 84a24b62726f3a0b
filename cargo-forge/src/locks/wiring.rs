//! `init` and its undoing.

use super::Project;
use crate::config;
use crate::error::Result;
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
const ADAPTER_DIRS: [&str; 5] = [".forge/adapters", ".forge/js", ".forge/pytest", ".forge/ruby", ".forge/unittest"];

const STARTING_CONFIG: &str = "# Settings for cargo forge. None is required; its docs/config.md lists them.\n";

pub fn housekeeping() -> impl Iterator<Item = Edit> {
    HOUSEKEEPING.iter().map(|(path, text)| Edit::write(*path, *text))
}

/// Wires up each project, and returns the files that changed.
pub fn wire(root: &Path, projects: &[Project]) -> Result<Vec<String>> {
    apply_all(root, plan(root, projects, &[])?)
}

/// What wires up each project. Those in `otherwise` get their second choice.
pub fn plan(root: &Path, projects: &[Project], otherwise: &[Project]) -> Result<Vec<Edit>> {
    let tree = Tree::open(root);
    // Lines that the user has added come last, where they have the last word. Those of format 1 go.
    let with_own_lines = |(path, text): &(&str, &str)| {
        let present = tree.text(path)?.unwrap_or_default();
        let is_own = |line: &&str| {
            text.lines().all(|ours| ours != *line)
                && !["text/", "!/locks/", "!/decisions/", "!/text/"].iter().any(|it| line.starts_with(it))
        };
        Ok(Edit::write(*path, present.lines().filter(is_own).fold((*text).to_owned(), |all, line| all + line + "\n")))
    };
    let mut edits = HOUSEKEEPING.iter().map(with_own_lines).collect::<Result<Vec<_>>>()?;
    edits.extend((!root.join(config::PATH).exists()).then(|| Edit::write(config::PATH, STARTING_CONFIG)));
    plan_all(root, edits, projects, |project, tree| {
        let is_second = otherwise.iter().any(|it| it.key() == project.key());
        let second = if is_second { project.stack.wire_fallback(tree, &project.dir)? } else { None };
        second.map_or_else(|| project.stack.wire(tree, &project.dir), Ok)
    })
}

/// Fails if git would ignore what `edits` write beside the store. The store's own ignore file overrules any rule for the
/// files inside it, and a rule such as `.*` needs an exception, which is returned.
pub fn exception(repo: &Repo, edits: &[Edit]) -> Result<Option<Edit>> {
    let outside =
        edits.iter().map(|edit| edit.path.as_str()).filter(|path| crate::paths::below(FORGE_DIR, path).is_none());
    repo.require_unignored(&outside.collect::<Vec<_>>())?;
    // Git calls no folder ignored that has a tracked file, though it would ignore a new one there.
    if repo.require_unignored(&[".forge/new"]).is_ok() {
        return Ok(None);
    }
    let mut rules = Tree::open(&repo.root).bytes(".gitignore")?.unwrap_or_default().to_vec();
    rules.extend(if rules.last().is_none_or(|last| *last == b'\n') { "!/.forge/\n" } else { "\n!/.forge/\n" }.bytes());
    Ok(Some(Edit::write(".gitignore", rules)))
}

/// What takes the wiring out of each project.
pub fn plan_removal(root: &Path, projects: &[Project]) -> Result<Vec<Edit>> {
    plan_all(root, Vec::new(), projects, |project, tree| project.stack.unwire(tree, &project.dir))
}

/// What removes the files that `init` wrote under `.forge/`, and whether anything else is there.
pub fn plan_emptying(root: &Path) -> Result<(Vec<Edit>, bool)> {
    let tree = Tree::open(root);
    let is_as_written = |file: &str| {
        let mut written = HOUSEKEEPING.into_iter().chain([(config::PATH, STARTING_CONFIG)]);
        written.any(|(path, text)| path == file && tree.glance(file).as_deref() == Some(text))
    };
    let is_an_adapter = |file: &str| ADAPTER_DIRS.iter().any(|dir| crate::paths::below(dir, file).is_some());
    let files = tree.list(FORGE_DIR, "**")?;
    let keeps_some = files.iter().any(|file| !is_an_adapter(file) && !is_as_written(file));
    Ok((files.iter().filter(|file| !keeps_some || is_an_adapter(file)).map(Edit::remove).collect(), keeps_some))
}

/// Removes what runners and builds have left beside the adapters.
pub fn remove_leftovers(root: &Path, keeps_some: bool) {
    for dir in if keeps_some { &ADAPTER_DIRS[..] } else { &[FORGE_DIR] } {
        let _ = std::fs::remove_dir_all(root.join(dir));
    }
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

pub fn apply_all(root: &Path, mut edits: Vec<Edit>) -> Result<Vec<String>> {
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
