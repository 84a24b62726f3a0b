//! Wires up the test runners for `init`, and unwires them for `init --remove`.

use super::proof::{Prover, undoing};
use crate::backup;
use crate::error::Result;
use crate::files::Edit;
use crate::locks::verify::RunContext;
use crate::locks::{Project, Store, wiring};
use crate::paths;
use crate::repo::Repo;
use crate::report::{Finding, Place, Progress};
use crate::stack::Collection;
use crate::tree::Tree;
use forge_lock::rust::STACK as CARGO;
use std::collections::BTreeMap;

pub struct Wired {
    pub changed: Vec<String>,
    pub warnings: Vec<Finding>,
}

pub fn wire(repo: &Repo, projects: &[Project], wants_proof: bool) -> Result<Wired> {
    let (tree, progress) = (Tree::open(&repo.root), Progress::start("wiring up"));
    let prover = Prover { root: &repo.root, context: RunContext::at_home(repo), progress: &progress };
    let store = Store::load(&repo.root)?;
    let (mut before, mut warnings): (Vec<(&Project, Collection)>, _) = (Vec::new(), Vec::new());
    // A project with locks is being repaired, and its adapter may rightly refuse to run.
    let is_new = |project: &&Project| {
        !project.stack.is_wired(&tree, &project.dir, "").unwrap_or(false)
            && !store.records.values().any(|stored| project.owns(&stored.record))
    };
    for project in projects.iter().filter(|_| wants_proof).filter(is_new) {
        let found = if prover.has_runner(project)? { Some(prover.collect(project)?) } else { None };
        let reason = found.as_ref().map_or(Some("its runner is not installed"), |it| {
            it.broken.as_deref().filter(|_| it.tests.is_empty() && !it.log.contains("no tests"))?.lines().next()
        });
        warnings.extend(reason.map(|reason| {
            Finding::warning("init/unproven", format!("could not check that {project} finds the same tests as before"))
                .note(reason)
                .remedy("run the tests once before you commit")
        }));
        before.extend(found.map(|found| (project, found)));
    }
    let mut fallbacks: Vec<Project> = Vec::new();
    loop {
        let mut edits = wiring::plan(&repo.root, projects, &fallbacks)?;
        edits.extend(wiring::exception(repo, &edits)?);
        let lock_files = cargo_lock_files(&tree, projects);
        let undo = undoing(&repo.root, edits.iter().map(|edit| &edit.path).chain(lock_files.keys()));
        let mut wired = apply(repo, edits, &lock_files)?;
        let mut proofs = before.iter().map(|(project, found)| (project, prover.require_the_same(project, found)));
        let Some((project, Err(error))) = proofs.find(|(_, proof)| proof.is_err()) else {
            wired.warnings.extend(warnings);
            return Ok(wired);
        };
        wiring::apply_all(&repo.root, undo)?;
        let is_tried = fallbacks.iter().any(|it| it.key() == project.key());
        if is_tried || project.stack.wire_fallback(&tree, &project.dir)?.is_none() {
            return Err(error);
        }
        fallbacks.push((*project).clone());
    }
}

/// With `is_everything`, the adapters go too.
pub fn unwire(repo: &Repo, projects: &[Project], is_everything: bool) -> Result<Wired> {
    let lock_files = cargo_lock_files(&Tree::open(&repo.root), projects);
    let mut wired = apply(repo, wiring::plan_removal(&repo.root, projects)?, &lock_files)?;
    if is_everything {
        let (edits, keeps_some) = wiring::plan_emptying(&repo.root)?;
        wired.warnings.extend(apply(repo, edits, &BTreeMap::new())?.warnings);
        wiring::remove_leftovers(&repo.root, keeps_some);
    }
    Ok(wired)
}

/// Each Cargo.lock that there is, with a project that it is for.
fn cargo_lock_files<'a>(tree: &Tree, projects: &'a [Project]) -> BTreeMap<String, &'a Project> {
    let nearest =
        |dir: &str| paths::ancestors(dir).map(|dir| paths::join(dir, "Cargo.lock")).find(|it| tree.is_file(it));
    projects.iter().filter(|it| it.stack.name() == CARGO).filter_map(|it| Some((nearest(&it.dir)?, it))).collect()
}

/// Makes `edits`, and has cargo bring `lock_files` in line with the manifests.
fn apply(repo: &Repo, edits: Vec<Edit>, lock_files: &BTreeMap<String, &Project>) -> Result<Wired> {
    let warnings = backup::before(repo, &repo.root, &edits)?;
    let mut wired = Wired { changed: wiring::apply_all(&repo.root, edits)?, warnings };
    let has_new_manifests = wired.changed.iter().any(|path| paths::file_name(path) == "Cargo.toml");
    for (file, project) in lock_files.iter().filter(|_| has_new_manifests) {
        let read = || std::fs::read_to_string(repo.root.join(file)).unwrap_or_default();
        let (before, tree, context) = (read(), Tree::open(&repo.root), RunContext::at_home(repo));
        project.stack.refresh_lock_file(&context.session(&tree, project, &[])?);
        if read() != before {
            wired.changed.push(file.clone());
        } else if project.stack.is_wired(&tree, &project.dir, "")? && !before.contains("forge-lock-runtime") {
            let finding = Finding::warning("init/lock-file", format!("cargo could not bring {file} up to date"));
            wired.warnings.push(finding.at(Place::file(file)).remedy("run `cargo check`; until then `--locked` fails"));
        }
    }
    Ok(wired)
}
