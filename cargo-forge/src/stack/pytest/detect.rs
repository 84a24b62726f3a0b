//! Finds the folders that pytest is run in.

use super::settings::{self, CONFIG_FILES, SKIPPED_FOLDERS, TEST_FILES};
use crate::error::Result;
use crate::paths;
use crate::roles::{Language, is_test_side};
use crate::seal::among;
use crate::seal::python::Patterns;
use crate::tree::Tree;
use std::collections::BTreeSet;

pub fn projects(tree: &Tree, files: &[String]) -> Result<Vec<String>> {
    let configured = configured_folders(tree, files)?;
    let mut packaged = folders_with(files, "pyproject.toml setup.py setup.cfg");
    packaged.retain(|dir| !is_test_side(tree, Language::Python, "", dir).unwrap_or(false));
    let usual = Patterns::new(TEST_FILES.split(' '));
    let skipped = Patterns::new(SKIPPED_FOLDERS.split(' '));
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

fn configured_folders<'a>(tree: &Tree, files: &'a [String]) -> Result<BTreeSet<&'a str>> {
    let mut configured = BTreeSet::new();
    for dir in folders_with(files, CONFIG_FILES) {
        // A sample project among the tests is data, and need not even parse.
        let is_data = is_test_side(tree, Language::Python, "", paths::parent(dir))?;
        let is_inner = paths::ancestors(dir).any(|above| configured.contains(above));
        if !(is_data || (is_inner && is_test_side(tree, Language::Python, "", dir)?))
            && settings::read(tree, dir)?.is_some()
        {
            configured.insert(dir);
        }
    }
    Ok(configured)
}

fn folders_with<'a>(files: &'a [String], names: &str) -> BTreeSet<&'a str> {
    files.iter().filter(|file| among(names, paths::file_name(file))).map(|file| paths::parent(file)).collect()
}
