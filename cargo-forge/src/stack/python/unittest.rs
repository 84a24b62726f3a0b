//! unittest, and Django's `manage.py test`.
//!
//! Neither has plugins, so a module among the tests loads the shim when discovery imports it.

use super::environment::{self, Program};
use super::evidence::Judge;
use super::run::Launcher;
use super::shim::{self, HEADER, Shim};
use super::{detect, pytest};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::python::{Discovery, Patterns, Python, import_root};
use crate::seal::{self, Language, Part};
use crate::stack::{
    Authoring, Collection, LockedTest, PlainRun, Run, Runner, Session, Setup, Suite, TestWish, Version,
};
use crate::tree::Tree;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

pub struct Unittest;

const SHIM: Shim = Shim("unittest");
/// One for discovery's own pattern, and one for the pattern that it is usually given otherwise.
pub const GUARDS: [&str; 2] = ["test_forge_locks.py", "forge_locks_test.py"];
const IMPLICIT_MODULES: &str = "sitecustomize usercustomize unittest forge_unittest forge_imports";

pub fn is_guard(file: &str) -> bool {
    GUARDS.contains(&paths::file_name(file))
}

pub fn language(project: &str) -> Python {
    let discovery = Discovery {
        starts: Patterns::new([project]),
        files: Patterns::new(["test*.py", "*_test.py"]),
        skipped_folders: Patterns::new(pytest::SKIPPED_FOLDERS.split(' ')),
        ignored: Patterns::default(),
    };
    Python { project: project.to_owned(), discovery, is_unittest: true, ..Python::default() }
}

fn is_django(tree: &Tree, project: &str) -> bool {
    tree.is_file(&paths::join(project, "manage.py"))
}

/// The files that discovery would load, and that may have a test.
fn test_files(tree: &Tree, project: &str) -> Result<Vec<String>> {
    let (discovery, listed) = (language(project).discovery, tree.without_ignored().list(project, "**/*test*.py")?);
    let has_a_test = |file: &String| tree.glance(file).is_some_and(|text| detect::has_a_test_class(&text));
    Ok(listed.iter().filter(|file| discovery.collects(file) && has_a_test(file)).cloned().collect())
}

/// The project's guards, each with the text that it should have.
fn guards(tree: &Tree, project: &str) -> Result<Vec<(String, String)>> {
    let found = tree.list(project, &format!("**/{{{}}}", GUARDS.join(",")))?;
    let is_its_own = |file: &&String| tree.glance(file).is_some_and(|text| text.contains(&attach_call(project, file)));
    Ok(found.iter().filter(is_its_own).map(|file| (file.clone(), guard_text(tree, project, file))).collect())
}

/// Discovery may start at each top-level package or loose folder, and with either pattern. Each must load a guard.
fn guard_places(tree: &Tree, project: &str) -> Result<BTreeSet<String>> {
    let mut folders: BTreeMap<(String, &str), String> = BTreeMap::new();
    for file in test_files(tree, project)? {
        let (root, folder) = (import_root(tree, &file), paths::parent(&file));
        let top = paths::ancestors(folder).find(|dir| *dir == root || paths::parent(dir) == root).unwrap_or(folder);
        let name = GUARDS[usize::from(!paths::file_name(&file).starts_with("test"))];
        let common = folders.entry((top.to_owned(), name)).or_insert_with(|| folder.to_owned());
        *common =
            paths::ancestors(folder).find(|dir| paths::below(dir, common).is_some()).unwrap_or(project).to_owned();
    }
    let places: BTreeSet<String> = folders.into_iter().map(|((_, name), folder)| paths::join(&folder, name)).collect();
    Ok(if places.is_empty() { BTreeSet::from([paths::join(project, GUARDS[0])]) } else { places })
}

fn attach_call(project: &str, guard: &str) -> String {
    format!("[\"attach\"](here / \"{}\")", paths::relative(paths::parent(guard), project))
}

fn guard_text(tree: &Tree, project: &str, guard: &str) -> String {
    let forbids_silencing = shim::settings_mention(tree, project, &["\"ALL\"", "PGH"]);
    format!(
        "{}\"\"\"Fail the run if a test locked by `cargo forge` was tampered with.\"\"\"\n\n\
         from __future__ import annotations\n\nimport pathlib\nimport runpy\n\nhere = pathlib.Path(__file__).resolve().parent\n\
         shim = runpy.run_path(str(here / \"{}\"))\nshim{}\n",
        if forbids_silencing { "# fmt: off\n" } else { HEADER },
        paths::relative(paths::parent(guard), &SHIM.path()),
        attach_call(project, guard),
    )
}

/// The folder from which `file` is imported, and its name from there.
fn module_of(tree: &Tree, project: &str, file: &str) -> (String, String) {
    let root = import_root(tree, file);
    // A folder without `__init__.py` can be a package too. It is one where something names it so.
    let package = paths::ancestors(file).find(|dir| paths::parent(dir) == root).unwrap_or(file);
    let dotted = paths::relative(project, package).replace('/', ".");
    let settings = tree.list(project, "{settings*.py,*/settings*.py,*/settings/*.py,*/*/apps.py}").unwrap_or_default();
    let names_it = |other: &String| root != project && tree.glance(other).is_some_and(|text| text.contains(&dotted));
    let is_relative = root == paths::parent(file) && tree.glance(file).is_some_and(|text| text.contains("\nfrom ."));
    let is_a_folder = is_relative || paths::below(project, &root).is_none() || settings.iter().any(names_it);
    let root = if is_a_folder { project.to_owned() } else { root };
    let name = paths::relative(&root, file).trim_end_matches(".py").replace('/', ".");
    (root, name)
}

fn command(session: &Session<'_>, plan: &mut Value) -> Result<Command> {
    let Session { tree, project, .. } = *session;
    let files: Vec<String> = match plan.get("files") {
        Some(files) => files.as_array().into_iter().flatten().filter_map(|it| Some(it.as_str()?.to_owned())).collect(),
        None => {
            test_files(tree, project)?.into_iter().chain(guards(tree, project)?.into_iter().map(|it| it.0)).collect()
        }
    };
    let (roots, mut modules): (BTreeSet<_>, Vec<_>) = files.iter().map(|file| module_of(tree, project, file)).unzip();
    let mut names = BTreeSet::new();
    for (module, file) in modules.iter_mut().zip(&files).filter(|(module, _)| !names.insert(String::clone(module))) {
        *module = paths::relative(project, file).trim_end_matches(".py").replace('/', ".");
    }
    let on_disk = |dir: &str| tree.root().join(dir).to_string_lossy().trim_end_matches('/').to_owned();
    plan["path"] = json!(Vec::from_iter(roots.iter().map(String::as_str).chain([project]).map(on_disk)));
    // `discover -s` and PYTHONPATH may have put these on the path. In last place they hide nothing.
    let others = files.iter().map(|file| paths::parent(file).to_owned()).chain([paths::join(project, "src")]);
    plan["last_path"] = json!(BTreeSet::from_iter(others.map(|dir| on_disk(&dir))));
    (plan["modules"], plan["django"]) = (json!(modules), json!(is_django(tree, project)));
    let mut command = environment::command(session, Program::Python)?;
    command.args(["-c", "import forge_unittest; forge_unittest.main()"]).args(&session.runner.args);
    Ok(command)
}

fn launcher<'a>(session: &'a Session<'a>) -> Launcher<'a> {
    Launcher { session, shim: SHIM, python: language(session.project), command }
}

impl Setup for Unittest {
    fn name(&self) -> &'static str {
        SHIM.0
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        Ok(detect::projects(tree, files)?.unittest)
    }

    fn claims(&self, _tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(file.ends_with(".py") && !is_guard(file) && language(project).discovery.collects(file))
    }

    fn language(&self, _tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(language(project)))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        let folders = BTreeSet::from(["", "src", "tests"].map(|dir| paths::join(project, dir)));
        let mut parts = shim::implicit_code(tree, &folders, IMPLICIT_MODULES)?;
        parts.push(SHIM.part(tree)?);
        for (file, text) in guards(tree, project)? {
            let (folder, name) = (paths::parent(&file), paths::file_name(&file));
            let part = seal::adapter_part(tree, seal::digest_file, folder, name, &[(name.to_owned(), text)])?;
            parts.push(Part { file, ..part });
        }
        Ok(parts.into_iter().map(Arc::new).collect())
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        let mut guards = guards(tree, project)?;
        if guards.is_empty() {
            let places = guard_places(tree, project)?.into_iter();
            guards.extend(places.map(|file| (file.clone(), guard_text(tree, project, &file))));
        }
        Ok(guards
            .into_iter()
            .filter_map(|(file, text)| shim::renewed(tree, file, text))
            .chain(SHIM.edits(tree))
            .collect())
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        Ok(guards(tree, project)?.into_iter().map(|(file, _)| Edit::remove(file)).collect())
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(tree.is_file(&SHIM.path()) && !guards(tree, project)?.is_empty())
    }
}

impl Runner for Unittest {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        launcher(session).locked_tests()
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        launcher(session).whole_suite()
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        launcher(session).collect(None)
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        launcher(session).collect(files)
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        let mut versions = vec![environment::version(session, Program::Python, &["--version"], "Python", "3.8")?];
        if is_django(session.tree, session.project) {
            versions.push(environment::version(
                session,
                Program::Python,
                &["-m", "django", "--version"],
                "Django",
                "3.2",
            )?);
        }
        Ok(versions)
    }

    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        Judge { tree, python: &language(project), tests }.plain_run(folder)
    }
}

impl Authoring for Unittest {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let (files, stem) = (test_files(tree, project)?, format!("adversarial_{}_r{}", wish.slug, wish.round));
        let is_usual = files.is_empty() || files.iter().any(|file| paths::file_name(file).starts_with("test"));
        let folder = wish.dir.or(files.first().map(|file| paths::parent(file))).unwrap_or(project);
        let path = paths::join(folder, &if is_usual { format!("test_{stem}.py") } else { format!("{stem}_test.py") });
        match language(project).discovery.collects(&path) {
            true => Ok(path),
            false => Err(Error::new(format!("unittest would not find a new test file in {folder}"))
                .remedy("choose a folder of the project that has tests")),
        }
    }

    fn toolchain(&self, session: &Session<'_>) -> Result<std::process::Command> {
        crate::stack::python::environment::installed(session, crate::stack::python::environment::Program::Python)
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let module = if is_django(tree, project) { "django.test" } else { "unittest" };
        Ok(format!(
            "Write a Python file with one `{module}.TestCase` class. Import the code under test as its users do, and \
             otherwise only the standard library. Do not use pytest, skip, change `sys.path`, or define `load_tests`.\n\n\
             ```python\nfrom {module} import TestCase\n\nfrom parse import fields\n\n\nclass EmptyLastField(TestCase):\n    \
             def test_is_kept(self):\n        self.assertEqual(fields(\"a,\"), [\"a\", \"\"])\n```\n"
        ))
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        let Session { tree, project, .. } = *session;
        let mut command = environment::command(session, Program::Python)?;
        let guards = guards(tree, project)?;
        let guard = guards.first().filter(|_| guards.len() == 1).map(|(guard, _)| guard.clone());
        match file.or(guard.as_deref()) {
            _ if is_django(tree, project) => {
                command.args(["manage.py", "test", "--noinput"]).args(file.map(|it| module_of(tree, project, it).1))
            }
            Some(start) => {
                let usual = if start.ends_with("_test.py") { "*_test.py" } else { "test*.py" };
                let [folder, top] =
                    [paths::parent(start), &module_of(tree, project, start).0].map(|it| session.argument(it));
                command.args([
                    "-m",
                    "unittest",
                    "discover",
                    "-s",
                    &folder,
                    "-t",
                    &top,
                    "-p",
                    file.map_or(usual, paths::file_name),
                ])
            }
            None => command.args(["-m", "unittest"]),
        };
        Ok(session.command_line(command.args(&session.runner.args)))
    }
}
