//! The shim under `.forge/`, and the function in the project's `conftest.py` that loads it.

use super::super::shim::settings_mention;
use super::SHIM;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::python::{TopLevel, top_level};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::Digest;

/// pytest loads the conftest of such a folder before it collects anything.
const TEST_FOLDERS: [&str; 2] = ["tests", "test"];

/// Hooks that pytest calls as soon as it loads a conftest, each with the parameter that is the plugin manager.
const HOOKS: [(&str, &str); 3] = [
    ("pytest_addhooks", "pluginmanager"),
    ("pytest_plugin_registered", "manager"),
    ("pytest_addoption", "pluginmanager"),
];

/// Tells a conftest that `init` made from an empty one that the project needs for its import path.
const HEADER: &str = "# Created by `cargo forge init`. Fixtures of your own are welcome here.\n";
/// What a new conftest starts with where the project's linter asks for it, by the words in its settings.
const CONVENTIONS: [(&[&str], &str); 2] = [
    (&["\"D\"", "\"ALL\"", "pydocstyle", "flake8-docstrings"], "\"\"\"Set-up for all tests.\"\"\"\n"),
    (&["from __future__ import annotations"], "\nfrom __future__ import annotations\n"),
];

fn conftest(folder: &str) -> String {
    paths::join(folder, "conftest.py")
}

/// The folders whose conftest may load the shim for `project`.
fn folders(project: &str) -> impl Iterator<Item = String> {
    [""].into_iter().chain(TEST_FOLDERS).map(move |name| paths::join(project, name))
}

fn loader(project: &str, folder: &str, (hook, manager): (&str, &str)) -> String {
    let shim = paths::relative(project, &SHIM.path());
    // A hook that is called again for every plugin must not load the shim each time.
    let once = match hook {
        "pytest_plugin_registered" => {
            "    if globals().setdefault(\"_forge\", plugin) is not plugin:\n        return\n"
        }
        _ => "",
    };
    let plugin = if once.is_empty() { "" } else { "plugin: object, " };
    let up = if folder == project { "" } else { ".parent" };
    format!(
        "def {hook}({plugin}{manager}: object) -> None:\n    \
         \"\"\"Fail the run if a test locked by `cargo forge` was tampered with.\"\"\"\n    \
         import pathlib\n    import runpy\n\n{once}    \
         here = pathlib.Path(__file__).parent{up}\n    \
         shim = runpy.run_path(str(here / \"{shim}\"))\n    \
         shim[\"attach\"]({manager}, here)\n"
    )
}

fn digests(project: &str, folder: &str) -> Result<Vec<Digest>> {
    let text = HOOKS.map(|hook| loader(project, folder, hook)).concat();
    Ok(top_level("conftest.py", &text)?.iter().map(|function| function.digest).collect())
}

pub fn loader_digests(project: &str) -> Result<Vec<Digest>> {
    Ok([digests(project, project)?, digests(project, &paths::join(project, TEST_FOLDERS[0]))?].concat())
}

pub fn has_a_loader(tree: &Tree, folder: &str) -> Result<bool> {
    Ok(tree.text(&conftest(folder))?.is_some_and(|text| text.contains(&SHIM.file_name())))
}

fn statements(tree: &Tree, folder: &str) -> Result<Vec<TopLevel>> {
    top_level(&conftest(folder), &tree.text(&conftest(folder))?.unwrap_or_default())
}

/// The folder whose conftest has a loader that nothing later replaces.
pub fn loading_folder(tree: &Tree, project: &str) -> Result<Option<String>> {
    for folder in folders(project) {
        if has_a_loader(tree, &folder)? {
            let (statements, digests) = (statements(tree, &folder)?, digests(project, &folder)?);
            let at = statements.iter().rposition(|statement| digests.contains(&statement.digest));
            if at.is_some_and(|at| statements[at + 1..].iter().all(|later| later.name != statements[at].name)) {
                return Ok(Some(folder));
            }
        }
    }
    Ok(None)
}

pub fn parts(tree: &Tree, project: &str) -> Result<Vec<Part>> {
    let loads =
        |folder: String| Part::fact(PartKind::Adapter, &conftest(&folder), "loader", format!("loads {}", SHIM.path()));
    Ok([SHIM.part(tree)?].into_iter().chain(loading_folder(tree, project)?.map(loads)).collect())
}

/// The folder of the tests, if the project's own has no conftest and needs none.
pub fn test_folder(tree: &Tree, project: &str) -> Result<Option<String>> {
    let starts = &Settings::load(tree, project)?.python.discovery.starts;
    let is_reached =
        |folder: &String| starts.iter().any(|start| start == project || paths::below(folder, start).is_some());
    Ok(folders(project)
        .skip(1)
        .find(|it| tree.is_dir(it) && is_reached(it))
        .filter(|_| !tree.is_file(&conftest(project))))
}

/// A new conftest in the project's folder makes that folder importable. Under tox and nox it would then hide the
/// installed package, and to mypy it is a second module of the same name.
pub fn usual_folder(tree: &Tree, project: &str) -> Result<String> {
    let Some(tests) = test_folder(tree, project)? else { return Ok(project.to_owned()) };
    let mentions = |word: &str| settings_mention(tree, project, &[word]);
    let is_importable = Settings::load(tree, project)?.python.search_path.iter().any(|dir| dir == project);
    let would_hide =
        !is_importable && !tree.is_dir(&paths::join(project, "src")) && (mentions("tox") || mentions("nox"));
    let would_clash = tree.is_file(&conftest(&tests)) && mentions("mypy");
    let is_a_package = tree.is_file(&paths::join(&tests, "__init__.py"));
    Ok(if !is_a_package && (would_hide || would_clash) { tests } else { project.to_owned() })
}

pub fn wire(tree: &Tree, project: &str, folder: &str) -> Result<Vec<Edit>> {
    let mut edits = SHIM.edits(tree);
    if loading_folder(tree, project)?.is_some() {
        return Ok(edits);
    }
    let (file, statements) = (conftest(folder), statements(tree, folder)?);
    let is_free = |(hook, _): &(&str, &str)| statements.iter().all(|statement| statement.name != *hook);
    let hook = HOOKS.into_iter().find(is_free).ok_or_else(|| {
        Error::new(format!("{file} already defines every hook that could load the adapter"))
            .remedy("move `pytest_addhooks` into a plugin module, then run `cargo forge init` again")
    })?;
    let conventions = CONVENTIONS.iter().filter(|(words, _)| settings_mention(tree, project, words));
    let start = conventions.fold(HEADER.to_owned(), |start, (_, text)| start + text);
    let mut content = tree.bytes(&file)?.map_or_else(|| start.into_bytes(), |bytes| bytes.to_vec());
    let mut loader = loader(project, folder, hook);
    if settings_mention(tree, project, &["\"ALL\"", "\"PL\"", "\"PLC\""]) {
        loader =
            loader.replace("pathlib\n", "pathlib  # noqa: PLC0415\n").replace("runpy\n", "runpy  # noqa: PLC0415\n");
    }
    let gap = match content.last() {
        None => "",
        Some(b'\n') => "\n\n",
        Some(_) => "\n\n\n",
    };
    let newline = if content.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    content.extend(format!("{gap}{loader}").replace('\n', newline).bytes());
    edits.push(Edit::write(file, content));
    Ok(edits)
}

pub fn unwire(tree: &Tree, project: &str) -> Result<Vec<Edit>> {
    without_loaders(tree, conftest(&loading_folder(tree, project)?.unwrap_or_else(|| project.to_owned())))
}

/// Works on lines of bytes, so that the file keeps its encoding and line endings.
fn without_loaders(tree: &Tree, file: String) -> Result<Vec<Edit>> {
    let (Some(bytes), Some(text)) = (tree.bytes(&file)?, tree.text(&file)?) else { return Ok(Vec::new()) };
    let is_loader = |statement: &TopLevel| {
        HOOKS.iter().any(|(hook, _)| *hook == statement.name)
            && text[statement.span.clone()].contains(&SHIM.file_name())
    };
    let line_of = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let mut lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
    let loaders: Vec<TopLevel> = top_level(&file, &text)?.into_iter().filter(is_loader).collect();
    for loader in loaders.iter().rev() {
        let (first, last) = (line_of(loader.span.start), line_of(loader.span.end - 1));
        let gap = lines[..first].iter().rev().take(2).take_while(|line| line.trim_ascii().is_empty()).count();
        lines.drain(first - gap..=last);
    }
    let rest = lines.concat();
    let is_written_by_init = |line: &&[u8]| {
        let line = String::from_utf8_lossy(line.trim_ascii());
        [HEADER, CONVENTIONS[0].1, CONVENTIONS[1].1, ""].iter().any(|text| text.trim() == line)
    };
    Ok(match rest.starts_with(HEADER.trim().as_bytes()) && lines.iter().all(is_written_by_init) {
        true => vec![Edit::remove(file)],
        false => loaders.first().map(|_| Edit::write(file, rest)).into_iter().collect(),
    })
}
