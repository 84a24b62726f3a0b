//! Finds the folders that Python's tests are run in, and with which runner.

use super::pytest::{CONFIG_FILES, SKIPPED_FOLDERS, TEST_FILES, read_settings};
use super::unittest;
use crate::error::Result;
use crate::paths;
use crate::roles::{Language, is_test_side};
use crate::seal::among;
use crate::seal::python::Patterns;
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet};

/// Where a project says which tools it uses.
const TOOL_FILES: &str = "{pyproject.toml,setup.py,setup.cfg,tox.ini,noxfile.py,Makefile,justfile,Pipfile,*requirements*.txt,\
    requirements/*,.github/workflows/*}";

#[derive(Default)]
pub struct Projects {
    pub pytest: Vec<String>,
    pub unittest: Vec<String>,
}

pub fn projects(tree: &Tree, files: &[String]) -> Result<Projects> {
    let configured = configured_folders(tree, files)?;
    let mut packaged = folders_with(files, "pyproject.toml setup.py setup.cfg");
    packaged.retain(|dir| !is_test_side(tree, Language::Python, "", dir).unwrap_or(false));
    let (usual, sites) = (Patterns::new(TEST_FILES.split(' ')), folders_with(files, "manage.py"));
    let skipped = Patterns::new(SKIPPED_FOLDERS.split(' '));
    let mut unconfigured: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for file in files.iter().filter(|file| file.ends_with(".py") && paths::file_name(file).contains("test")) {
        let nearest = |dirs: &BTreeSet<&str>| paths::ancestors(file).find(|dir| dirs.contains(dir));
        if nearest(&configured).is_none() && !paths::ancestors(paths::parent(file)).any(|it| skipped.matches_path(it)) {
            unconfigured.entry(nearest(&packaged).unwrap_or("")).or_default().push(file);
        }
    }
    let (mut pytest, mut unittest) = (configured, BTreeSet::new());
    for (dir, files) in unconfigured {
        let discovery = unittest::language(dir).discovery;
        let has_tests =
            |file: &&&str| discovery.collects(file) && tree.glance(file).is_some_and(|it| has_a_test_class(&it));
        let is_wired = files.iter().any(|file| unittest::is_guard(file));
        if (is_wired || !uses_pytest(tree, dir, &files)?) && files.iter().any(|file| has_tests(&file)) {
            let site =
                |file: &&'_ str| paths::ancestors(file).find(|it| *it == dir || sites.contains(it)).map(str::to_owned);
            unittest.extend(files.iter().filter(has_tests).filter_map(site));
        } else if files.iter().any(|file| usual.matches_path(file)) {
            pytest.insert(dir);
        }
    }
    // A package without tests yet is where a Breaker will put the first.
    if pytest.is_empty() && unittest.is_empty() && packaged.contains("") && files.iter().any(|it| it.ends_with(".py")) {
        pytest.insert("");
    }
    Ok(Projects { pytest: pytest.into_iter().map(str::to_owned).collect(), unittest: Vec::from_iter(unittest) })
}

/// Whether the text seems to derive a class with tests, or to import one.
pub fn has_a_test_class(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("class ") && line.contains('(')) && text.contains("def test")
        || text.contains("TestCase")
}

fn uses_pytest(tree: &Tree, dir: &str, test_files: &[&str]) -> Result<bool> {
    let is_for_pytest = |line: &str| {
        ["def test_", "async def test_", "import pytest", "from pytest"].iter().any(|start| line.starts_with(start))
            || line.starts_with("class Test") && line.trim_end().ends_with(':') && !line.contains('(')
    };
    let needs_it = |file: &&str| {
        paths::file_name(file) == "conftest.py" || tree.glance(file).is_some_and(|text| text.lines().any(is_for_pytest))
    };
    let names_it = |file: &String| tree.glance(file).is_some_and(|text| text.contains("pytest"));
    Ok(test_files.iter().any(needs_it) || tree.list(dir, TOOL_FILES)?.iter().any(names_it))
}

fn configured_folders<'a>(tree: &Tree, files: &'a [String]) -> Result<BTreeSet<&'a str>> {
    let mut configured = BTreeSet::new();
    for dir in folders_with(files, CONFIG_FILES) {
        // A sample project among the tests is data, and need not even parse.
        let is_data = is_test_side(tree, Language::Python, "", paths::parent(dir))?;
        let is_inner = paths::ancestors(dir).any(|above| configured.contains(above));
        if !(is_data || (is_inner && is_test_side(tree, Language::Python, "", dir)?))
            && read_settings(tree, dir)?.is_some()
        {
            configured.insert(dir);
        }
    }
    Ok(configured)
}

fn folders_with<'a>(files: &'a [String], names: &str) -> BTreeSet<&'a str> {
    files.iter().filter(|file| among(names, paths::file_name(file))).map(|file| paths::parent(file)).collect()
}
