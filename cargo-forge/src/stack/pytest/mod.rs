//! pytest. A project is a folder with pytest settings, or else with a Python manifest.
//!
//! A function in the project's `conftest.py` loads the shim under the plain command. `verify` brings its own copy.

mod evidence;
mod options;
mod run;
mod runner;
mod sealed;
mod settings;
mod wiring;

use super::{LockedTest, Receipt, Run, Session, Stack, Suite, TestWish};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::python::{Patterns, is_test_side};
use crate::seal::{Language, Part, among};
use crate::tree::Tree;
use settings::{CONFIG_FILES, Settings};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

pub(super) const STACKS: &[&dyn Stack] = &[&Pytest];

struct Pytest;

fn folders_with<'a>(files: &'a [String], names: &str) -> BTreeSet<&'a str> {
    files.iter().filter(|file| among(names, paths::file_name(file))).map(|file| paths::parent(file)).collect()
}

impl Stack for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        let mut configured = BTreeSet::new();
        for dir in folders_with(files, CONFIG_FILES) {
            // A sample project among the tests is data, and need not even parse.
            let is_data = is_test_side(tree, "", paths::parent(dir))?;
            let is_inner = paths::ancestors(dir).any(|above| configured.contains(above));
            if !(is_data || (is_inner && is_test_side(tree, "", dir)?)) && settings::read(tree, dir)?.is_some() {
                configured.insert(dir);
            }
        }
        let mut packaged = folders_with(files, "pyproject.toml setup.py setup.cfg");
        packaged.retain(|dir| !is_test_side(tree, "", dir).unwrap_or(false));
        let usual = Patterns::new(settings::TEST_FILES.split(' '));
        let skipped = Patterns::new(settings::SKIPPED_FOLDERS.split(' '));
        let mut projects = configured.clone();
        for file in files.iter().filter(|file| file.ends_with(".py")) {
            let nearest = |dirs: &BTreeSet<&str>| paths::ancestors(file).find(|dir| dirs.contains(dir));
            let is_reached = !paths::ancestors(paths::parent(file)).any(|dir| skipped.matches_path(dir));
            if is_reached && usual.matches_path(file) && nearest(&configured).is_none() {
                projects.insert(nearest(&packaged).unwrap_or(""));
            }
        }
        // A package without tests yet is where a Breaker will put the first.
        if projects.is_empty() && packaged.contains("") && files.iter().any(|file| file.ends_with(".py")) {
            projects.insert("");
        }
        Ok(projects.into_iter().map(str::to_owned).collect())
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(file.ends_with(".py") && Settings::load(tree, project)?.python.discovery.collects(file))
    }

    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Settings::load(tree, project)?.python.clone()))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        sealed::parts(tree, &*Settings::load(tree, project)?)
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wiring::wire(tree, project)
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wiring::unwire(tree, project)
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(tree.is_file(&wiring::shim_path()) && wiring::is_loaded(tree, project)?)
    }

    fn run(&self, session: &Session<'_>) -> Result<Run> {
        run::locked_tests(session)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        run::whole_suite(session)
    }

    fn describe_runner(&self, session: &Session<'_>) -> Result<String> {
        runner::describe(session)
    }

    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let discovery = &Settings::load(tree, project)?.python.discovery;
        let stem = format!("adversarial_{}_r{}", wish.slug, wish.round);
        let usual = ["tests", "test"].map(|dir| paths::join(project, dir));
        let existing = usual.iter().map(String::as_str).filter(|dir| tree.is_dir(dir));
        let started = discovery.starts.iter().filter(|dir| *dir != project && tree.is_dir(dir));
        let own = existing.chain(started).chain([&*usual[0]]);
        let folders: Vec<&str> = wish.dir.map_or_else(|| own.collect(), |dir| vec![dir]);
        let names = || discovery.files.iter().map(|pattern| paths::file_name(pattern).replacen('*', &stem, 1));
        let mut paths = folders.iter().flat_map(|dir| names().map(|name| paths::join(dir, &name)));
        paths.find(|path| path.contains(&stem) && !path.contains(['*', '?']) && discovery.collects(path)).ok_or_else(
            || {
                Error::new(format!("pytest would not collect a new test file in {}", folders[0]))
                    .remedy("choose a folder below `testpaths`, or widen `testpaths` and `python_files`")
            },
        )
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let settings = Settings::load(tree, project)?;
        let pattern = settings.python.functions.iter().next().unwrap_or("test");
        let name = match pattern.contains('*') {
            true => pattern.replacen('*', "keeps_an_empty_last_field", 1),
            false => format!("{}_keeps_an_empty_last_field", pattern.trim_end_matches('_')),
        };
        Ok(format!(
            "Write a pytest file of plain functions, named like the one below, that use `assert` and `pytest.raises`. \
             Import the code under test as its users do, without a leading `src.`, and otherwise only pytest and the \
             standard library. Do not skip, mark as xfail, change `sys.path`, or add a conftest or a hook.\n\n\
             ```python\nfrom parse import fields\n\n\ndef {name}():\n    assert fields(\"a,\") == [\"a\", \"\"]\n```\n"
        ))
    }

    fn uncovered(&self, session: &Session<'_>, files: &[String]) -> Result<Vec<String>> {
        run::uncovered(session, files)
    }

    fn receipts(&self, tree: &Tree, project: &str, tests: &[LockedTest], receipts: &Path) -> Result<Vec<Receipt>> {
        evidence::receipts(tree, project, tests, &super::read_receipts(receipts)?)
    }
}
