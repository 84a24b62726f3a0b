//! What the shims call; `adapters/README.md` is the protocol.

use super::check;
use crate::error::{Context, Exit, Result};
use crate::locks::projects::Survey;
use crate::locks::{Held, Project, receipts};
use crate::repo::Repo;
use crate::report::{Finding, Report};
use crate::stack::{LockedTest, RUN_VARIABLE};
use crate::tree::Tree;
use crate::trust::{Inspection, Terms};
use crate::{files, paths};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Adapter {
    Start {
        stack: String,
    },
    Finish {
        stack: String,
        #[arg(long)]
        receipts: PathBuf,
        #[arg(long)]
        whole: bool,
    },
}

impl Adapter {
    pub fn run(self) -> Exit {
        let outcome = match &self {
            Self::Start { stack } => start(stack),
            Self::Finish { stack, receipts, whole } => finish(stack, receipts, *whole),
        };
        let report = outcome.unwrap_or_else(Report::from);
        let message = if report.exit() == Exit::Good { String::new() } else { report.plain_text() };
        let mut answer = report.data.clone();
        answer.extend([("exit_code".to_owned(), json!(report.exit() as u8)), ("message".to_owned(), json!(message))]);
        let _ = std::io::stdout().write_all(format!("{}\n", Value::Object(answer)).as_bytes());
        report.exit()
    }
}

/// A run that the binary started: its folder, project and tests.
fn own_run(stack: &str) -> Option<(PathBuf, String, Vec<LockedTest>)> {
    let dir = PathBuf::from(std::env::var_os(RUN_VARIABLE)?);
    let (its_stack, project, tests): (String, _, _) =
        serde_json::from_slice(&std::fs::read(dir.join("tests.json")).ok()?).ok()?;
    (its_stack == stack).then_some((dir, project, tests))
}

/// Judges the locks of the project around the working directory.
fn inspect(repo: &Repo, stack: &str) -> Result<(Project, Inspection)> {
    let mut project = Project::named(stack, &repo.cwd)?;
    let _reading = repo.hold_store(false);
    let inspection = Inspection::choosing(repo, &Terms::default(), |tree: &Tree, locks: &[Held]| {
        let around = locks
            .iter()
            .map(Held::record)
            .filter(|record| record.stack == stack && paths::below(&record.project, &repo.cwd).is_some());
        if let Some(dir) =
            around.map(|record| &record.project).max_by_key(|dir| dir.len()).filter(|dir| **dir != repo.cwd)
        {
            // A project between here and there has no locks of its own, and must not answer for the outer ones.
            let is_between = |other: &Project| {
                other.stack.name() == stack
                    && other.dir.len() > dir.len()
                    && paths::below(&other.dir, &repo.cwd).is_some()
            };
            project.dir = Survey::of(tree)?
                .projects
                .into_iter()
                .find(is_between)
                .map_or_else(|| dir.clone(), |nearer| nearer.dir);
        }
        Ok(locks.iter().filter(|held| project.owns(held.record())).cloned().collect())
    })?;
    Ok((project, inspection))
}

fn seals(inspection: &Inspection) -> Report {
    let findings = inspection.findings();
    Report { summary: format!("cargo forge: {}", check::summary(inspection, &findings)), findings, ..Report::default() }
}

fn locked_tests(inspection: &Inspection) -> Vec<LockedTest> {
    let tests: BTreeMap<String, &Held> =
        inspection.locks.iter().filter(|held| held.is_test()).map(|held| (held.id(), held)).collect();
    tests.into_values().map(|held| inspection.ledger.store.locked_test(held)).collect()
}

fn start(stack: &str) -> Result<Report> {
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
    Ok(report.with("root", &repo.root).with("receipts", receipts).with("tests", tests).with("data", data))
}

fn finish(stack: &str, folder: &Path, whole: bool) -> Result<Report> {
    if own_run(stack).is_some_and(|(run, ..)| run.join("receipts") == folder) {
        return Ok(Report::default());
    }
    let (project, inspection) = inspect(&Repo::here()?, stack)?;
    let mut tests = locked_tests(&inspection);
    let evidence = project.stack.receipts(&inspection.tree, &project.dir, &tests, folder);
    if folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("forge-receipts-")) {
        std::fs::remove_dir_all(folder).cannot(|| "remove the receipts".into())?;
    }
    let evidence = evidence?;
    if !whole {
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
