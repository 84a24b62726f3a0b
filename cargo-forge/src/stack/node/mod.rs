//! The JavaScript runners: jest, vitest, mocha and `node --test`. A project is a package.
//!
//! The shims report every test by its file and titles. Which lock that is, and what it proves, is decided here.

mod aliases;
mod attribution;
mod collect;
mod command;
mod config;
mod config_reader;
mod draft;
mod evaluate;
mod evidence;
mod glob;
mod guide;
mod installed;
mod options;
mod package_manager;
mod project;
mod reach;
mod run;
mod scripts;
mod settings;
mod shell;
mod shim;
mod splice;
mod titles;
mod wire;

use super::{Authoring, Collection, LockedTest, PlainRun, Run, Session, Setup, Stack, Suite, TestWish, Version};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::javascript::Runner;
use crate::seal::{Language, Part, PartKind};
use crate::tree::Tree;
use project::Project;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] =
    &[&NodeStack(Runner::Jest), &NodeStack(Runner::Vitest), &NodeStack(Runner::Mocha), &NodeStack(Runner::NodeTest)];

type Parts = Vec<Arc<Part>>;

fn setting(file: &str, name: impl Into<String>, value: impl Into<String>) -> Arc<Part> {
    Arc::new(Part::fact(PartKind::Setting, file, name, value))
}

struct NodeStack(Runner);

impl NodeStack {
    fn project(&self, tree: &Tree, dir: &str) -> Result<Arc<Project>> {
        Project::load(tree, self.0, dir)
    }
}

impl Setup for NodeStack {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        Project::detect(tree, self.0, files)
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(reach::may_hold_tests(file) && self.project(tree, project)?.invocation_for(tree, file)?.is_some())
    }

    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(self.project(tree, project)?))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        settings::parts(tree, &*self.project(tree, project)?)
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wire::wire(tree, self.0, project, false)
    }

    fn wire_fallback(&self, tree: &Tree, project: &str) -> Result<Option<Vec<Edit>>> {
        Ok(wire::wire(tree, self.0, project, true).ok())
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wire::unwire(tree, &*self.project(tree, project)?)
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(tree.is_file(&shim::entry(self.0)) && self.project(tree, project)?.configs.iter().all(shim::is_loaded_by))
    }
}

impl super::Runner for NodeStack {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        run::locked_tests(session, &*self.project(session.tree, session.project)?)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        run::whole_suite(session, &*self.project(session.tree, session.project)?)
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        collect::everything(session, &*self.project(session.tree, session.project)?)
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        collect::uncovered(session, &*self.project(session.tree, session.project)?, files)
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        installed::versions(session, &*self.project(session.tree, session.project)?)
    }

    fn is_quick_to_ask(&self) -> bool {
        true
    }

    fn runs_whole_files(&self) -> bool {
        self.0 == Runner::NodeTest
    }

    fn args_to_isolate(&self, test: &LockedTest) -> Option<String> {
        let selector = titles::Selector::of(test);
        let title = selector.titles.last().filter(|_| self.runs_whole_files() && !selector.open)?;
        Some(format!("--test-name-pattern={}", titles::pattern(title)))
    }

    fn process_of<'a>(&self, file: &'a str) -> &'a str {
        if self.0 == Runner::Mocha { "" } else { file }
    }

    fn adapter_data(&self, _tree: &Tree, _project: &str, tests: &[LockedTest]) -> Result<serde_json::Value> {
        let mut known: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for test in tests.iter().filter(|test| test.known_failure) {
            known.entry(&test.file).or_default().push(titles::Selector::of(test).pattern());
        }
        Ok(serde_json::json!({ "known_failures": known }))
    }

    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        let receipts = evidence::Evidence::read(folder)?.objections(tree, &*self.project(tree, project)?, tests)?;
        Ok(PlainRun { receipts, is_whole: false })
    }
}

impl Authoring for NodeStack {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        guide::test_path(tree, &*self.project(tree, project)?, wish)
    }

    fn toolchain(&self, session: &Session<'_>) -> Result<std::process::Command> {
        Ok(session.command("node"))
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        guide::test_guide(tree, &*self.project(tree, project)?)
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        command::test_command(session, &*self.project(session.tree, session.project)?, file)
    }
}
