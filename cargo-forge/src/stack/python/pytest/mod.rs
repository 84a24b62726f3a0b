//! pytest. A project is a folder with pytest settings, or else with a Python manifest.
//!
//! A function in the project's `conftest.py` loads the shim under the plain command. `verify` brings its own copy.

mod options;
mod run;
mod sealed;
mod settings;
mod wiring;

pub use settings::{CONFIG_FILES, SKIPPED_FOLDERS, TEST_FILES, read as read_settings};

use super::detect;
use super::environment::{self, Program};
use super::evidence::Judge;
use super::shim::Shim;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::{Language, Part};
use crate::stack::{
    Authoring, Collection, LockedTest, PlainRun, Run, Runner, Session, Setup, Suite, TestWish, Version,
};
use crate::tree::Tree;
use settings::Settings;
use std::path::Path;
use std::sync::Arc;

const SHIM: Shim = Shim("pytest");

pub struct Pytest;

impl Setup for Pytest {
    fn name(&self) -> &'static str {
        SHIM.0
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        Ok(detect::projects(tree, files)?.pytest)
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(file.ends_with(".py") && Settings::load(tree, project)?.python.discovery.collects(file))
    }

    fn is_loaded_only_for_its_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        if paths::file_name(file) != "conftest.py" {
            return self.claims(tree, project, file);
        }
        // pytest starts by loading those at and above its paths, and in the `test*` folders right below them.
        let (folder, discovery) = (paths::parent(file), &Settings::load(tree, project)?.python.discovery);
        let is_just_below =
            |start: &str| start == paths::parent(folder) && paths::file_name(folder).starts_with("test");
        let is_initial =
            |start: &str| start.contains('*') || paths::below(folder, start).is_some() || is_just_below(start);
        Ok(!discovery.starts.iter().any(is_initial))
    }

    fn doctests(&self, tree: &Tree, project: &str, file: &str) -> Vec<usize> {
        let is_run = |settings: Arc<Settings>| {
            let has = |option: &str| settings.arguments.iter().any(|argument| argument.name == option);
            let is_document = has("--doctest-glob") && matches!(crate::paths::extension(file), "rst" | "md" | "txt");
            (is_document || file.ends_with(".py") && has("--doctest-modules"))
                && settings.python.discovery.reaches(file)
        };
        let text =
            Settings::load(tree, project).is_ok_and(is_run).then(|| tree.glance(file)).flatten().unwrap_or_default();
        let (mut lines, mut is_inside) = (Vec::new(), false);
        for (at, line) in text.lines().enumerate() {
            let prompts = line.trim_start().starts_with(">>> ");
            lines.extend((prompts && !is_inside).then_some(at + 1));
            is_inside = (is_inside || prompts) && !line.contains("\"\"\"");
        }
        lines
    }

    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Settings::load(tree, project)?.python.clone()))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        sealed::parts(tree, &*Settings::load(tree, project)?)
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wiring::wire(tree, project, &wiring::usual_folder(tree, project)?)
    }

    fn wire_fallback(&self, tree: &Tree, project: &str) -> Result<Option<Vec<Edit>>> {
        wiring::test_folder(tree, project)?.map(|folder| wiring::wire(tree, project, &folder)).transpose()
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        wiring::unwire(tree, project)
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(tree.is_file(&SHIM.path()) && wiring::loading_folder(tree, project)?.is_some())
    }
}

impl Runner for Pytest {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        run::launcher(session)?.locked_tests()
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        run::launcher(session)?.whole_suite()
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        self.uncovered(session, None)
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        run::launcher(session)?.collect(files)
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        Ok(vec![environment::version(session, Program::Pytest, &["--version"], "pytest", "7.0")?])
    }

    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        Judge { tree, python: &Settings::load(tree, project)?.python, tests }.plain_run(folder)
    }
}

impl Authoring for Pytest {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let discovery = &Settings::load(tree, project)?.python.discovery;
        let stem = format!("adversarial_{}_r{}", wish.slug, wish.round);
        let usual = ["tests", "test"].map(|dir| paths::join(project, dir));
        let existing = usual.iter().map(String::as_str).filter(|dir| tree.is_dir(dir));
        let started = discovery.starts.iter().filter(|dir| *dir != project && tree.is_dir(dir));
        let own = existing.chain(started).chain([&*usual[0]]);
        let folders: Vec<&str> = wish.dir.map_or_else(|| own.collect(), |dir| vec![dir]);
        let names = || discovery.files.iter().map(|pattern| paths::file_name(pattern).replacen('*', &stem, 1));
        let mut candidates = folders.iter().flat_map(|dir| names().map(|name| paths::join(dir, &name)));
        let is_usable = |path: &String| path.contains(&stem) && !path.contains(['*', '?']) && discovery.collects(path);
        candidates.find(is_usable).ok_or_else(|| {
            Error::new(format!("pytest would not collect a new test file in {}", folders[0]))
                .remedy("choose a folder below `testpaths`, or widen `testpaths` and `python_files`")
        })
    }

    fn toolchain(&self, session: &Session<'_>) -> Result<std::process::Command> {
        crate::stack::python::environment::installed(session, crate::stack::python::environment::Program::Python)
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

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        run::test_command(session, file)
    }
}
