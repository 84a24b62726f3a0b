//! What the shims call before and after a plain run of the tests; `adapters/README.md` is the protocol.

use crate::error::{Context, Exit, Result};
use crate::locks::projects::Survey;
use crate::locks::{LockRef, Project, receipts, tests_by_id};
use crate::repo::Repo;
use crate::report::{Finding, Report};
use crate::stack::{LockedTest, PlainRun, RUN_VARIABLE};
use crate::tree::Tree;
use crate::trust::{CheckOptions, Inspection};
use crate::{files, paths};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Set by a shim for the processes that its tests start.
const NESTED_VARIABLE: &str = "FORGE_NESTED";

/// Checks the seals, and tells the shim which tests are locked and where their receipts go.
pub fn start(stack: &str, lists_tests: bool) -> Result<Report> {
    let repo = Repo::here()?;
    let (project, inspection) = inspect(&repo, stack)?;
    let report = seals(&inspection);
    if report.exit() != Exit::Good {
        return Ok(report);
    }
    let (receipts, dir, tests) = match own_run(stack) {
        Some((run, dir, tests)) => (run.join("receipts"), dir, tests),
        None => (files::scratch_dir("receipts")?.keep(), project.dir.clone(), locked_tests(&inspection)),
    };
    let data = project.stack.adapter_data(&inspection.tree, &dir, &tests)?;
    let report = report.with("root", &repo.root).with("receipts", receipts);
    let report = if lists_tests { report.with("tests", tests) } else { report };
    Ok(report.with("data", data))
}

/// Judges the receipts in `folder`.
pub fn finish(stack: &str, folder: &Path) -> Result<Report> {
    if own_run(stack).is_some_and(|(run, ..)| run.join("receipts") == folder) {
        return Ok(Report::default());
    }
    let (project, inspection) = inspect(&Repo::here()?, stack)?;
    let mut tests = locked_tests(&inspection);
    let evidence = project.stack.plain_run(&inspection.tree, &project.dir, &tests, folder);
    if is_receipts_folder(folder) {
        std::fs::remove_dir_all(folder).cannot(|| "remove the receipts".into())?;
    }
    let PlainRun { receipts: evidence, is_whole } = evidence?;
    if !is_whole {
        let seen: HashSet<&String> = evidence.iter().map(|receipt| &receipt.test).collect();
        tests.retain(|test| seen.contains(&test.id));
        tests.iter_mut().for_each(|test| test.cases = 0);
    }
    let mut report = seals(&inspection);
    if Finding::worst(&report.findings) == Exit::Good {
        report.findings = receipts::tampering(&receipts::results(stack, &tests, &evidence, false), &evidence);
        report.summary = "cargo forge: tampering during the run".into();
    }
    Ok(report)
}

/// Whether `folder` is named as those that [`start`] makes.
pub(crate) fn is_receipts_folder(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("forge-receipts-"))
}

/// A run that the binary started: its folder, project and tests.
fn own_run(stack: &str) -> Option<(PathBuf, String, Vec<LockedTest>)> {
    // tox passes on hardly any variable but PATH, where the run has put a link to this binary.
    let by_link = || Some(Path::new(&std::env::args_os().next()?).parent()?.parent()?.to_owned());
    let by_link = by_link().filter(|dir| dir.is_absolute() && std::env::var_os(NESTED_VARIABLE).is_none());
    let dir = std::env::var_os(RUN_VARIABLE).map(PathBuf::from).or(by_link)?;
    let (its_stack, project, tests): (String, _, _) =
        serde_json::from_slice(&std::fs::read(dir.join("tests.json")).ok()?).ok()?;
    (its_stack == stack).then_some((dir, project, tests))
}

fn seals(inspection: &Inspection) -> Report {
    let findings = inspection.findings();
    Report { summary: format!("cargo forge: {}", inspection.summary(&findings)), findings, ..Report::default() }
}

/// Judges the locks of the project around the working directory.
fn inspect(repo: &Repo, stack: &str) -> Result<(Project, Inspection)> {
    let project = std::cell::RefCell::new(Project::named(stack, &repo.cwd)?);
    let _reading = repo.hold_store(false);
    let inspection = Inspection::choosing(repo, &CheckOptions::default(), |tree, locks| {
        let mut project = project.borrow_mut();
        project.dir = project_around(&repo.cwd, stack, tree, locks)?;
        Ok(locks.iter().filter(|lock| project.owns(lock.record())).cloned().collect())
    })?;
    Ok((project.into_inner(), inspection))
}

/// The folder of the project of `stack` that a runner started in `cwd` works on.
fn project_around(cwd: &str, stack: &str, tree: &Tree, locks: &[LockRef]) -> Result<String> {
    let is_around = |(its_stack, dir): &(&str, &str)| *its_stack == stack && paths::below(dir, cwd).is_some();
    let locked =
        locks.iter().map(LockRef::project_key).filter(is_around).map(|(_, dir)| dir).max_by_key(|dir| dir.len());
    let Some(locked) = locked.filter(|dir| *dir != cwd) else { return Ok(cwd.to_owned()) };
    // A project between here and there has no locks of its own, and must not answer for the outer ones.
    let is_between = |other: &Project| is_around(&other.key()) && other.dir.len() > locked.len();
    let nearer = Survey::of(tree)?.projects.into_iter().find(is_between);
    Ok(nearer.map_or_else(|| locked.to_owned(), |nearer| nearer.dir))
}

fn locked_tests(inspection: &Inspection) -> Vec<LockedTest> {
    tests_by_id(&inspection.locks).into_values().map(|lock| inspection.ledger.store.locked_test(lock)).collect()
}
