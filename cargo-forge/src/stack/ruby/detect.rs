//! Finding the projects of each runner.

use super::minitest::Minitest;
use super::rspec::RSpec;
use crate::paths;
use crate::stack::Stack;
use crate::tree::Tree;
use std::collections::BTreeSet;

const RAKEFILES: &[&str] = &["Rakefile", "rakefile", "Rakefile.rb"];
const SIGNS_OF_MINITEST: &[&str] = &["minitest/autorun", "rails/test_help", "< Minitest::"];
/// Tests in these folders are data, or somebody else's.
const FOREIGN_FOLDERS: &[&str] = &["fixtures", "testdata", "vendor", "templates"];

pub fn rspec_projects(tree: &Tree, files: &[String]) -> Vec<String> {
    let option_files = own_files(files, ".rspec").filter(|file| paths::file_name(file) == ".rspec");
    let mut projects: BTreeSet<&str> = option_files.map(paths::parent).collect();
    let mut seen = BTreeSet::new();
    for file in own_files(files, "_spec.rb") {
        let Some(project) = project_of(&RSpec, tree, files, file, &[".rspec"], "spec") else { continue };
        let helper = paths::join(project, "spec/spec_helper.rb");
        let says = |word: &str| has_any(tree, file, &[word]) || has_any(tree, &helper, &[word]);
        // minitest has specs too.
        if seen.insert(project) && (says("RSpec") || !says("minitest")) {
            projects.insert(project);
        }
    }
    projects.into_iter().map(str::to_owned).collect()
}

pub fn minitest_projects(tree: &Tree, files: &[String]) -> Vec<String> {
    let mut projects = BTreeSet::new();
    for file in own_files(files, ".rb") {
        let folder = file.split('/').rev().find(|step| ["test", "tests", "spec"].contains(step));
        let Some(folder) = folder.or(file.ends_with("_test.rb").then_some("test")) else { continue };
        let Some(project) = project_of(&Minitest, tree, files, file, RAKEFILES, folder) else { continue };
        let is_rspec = folder == "spec" && tree.is_file(&paths::join(project, ".rspec"));
        if !is_rspec && !projects.contains(project) && has_any(tree, file, SIGNS_OF_MINITEST) {
            projects.insert(project);
        }
    }
    projects.into_iter().map(str::to_owned).collect()
}

fn own_files<'a>(files: &'a [String], suffix: &'a str) -> impl Iterator<Item = &'a str> {
    let is_foreign = |file: &str| file.split('/').any(|step| FOREIGN_FOLDERS.contains(&step));
    files.iter().map(String::as_str).filter(move |file| file.ends_with(suffix) && !is_foreign(file))
}

fn has_any(tree: &Tree, file: &str, signs: &[&str]) -> bool {
    tree.text(file).ok().flatten().is_some_and(|text| signs.iter().any(|sign| text.contains(sign)))
}

/// The project of a test file: the nearest folder with one of `marks`, if its runner reaches the file, or else the
/// folder below that which holds `folder`.
fn project_of<'a>(
    stack: &dyn Stack,
    tree: &Tree,
    files: &[String],
    file: &'a str,
    marks: &[&str],
    folder: &str,
) -> Option<&'a str> {
    let has = |dir: &str, name: &str| files.binary_search(&paths::join(dir, name)).is_ok();
    let folders = || paths::ancestors(paths::parent(file));
    let holds_tests = |dir: &str| paths::below(&paths::join(dir, folder), file).is_some();
    let marked =
        folders().find(|dir| marks.iter().any(|mark| has(dir, mark)) || (has(dir, "Gemfile") && holds_tests(dir)));
    if marked.is_some_and(|marked| holds_tests(marked) || stack.claims(tree, marked, file).unwrap_or(true)) {
        return marked;
    }
    folders().take_while(|dir| Some(*dir) != marked).filter(|dir| holds_tests(dir)).last().or(marked)
}
