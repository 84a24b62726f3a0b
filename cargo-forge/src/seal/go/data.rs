//! The data files that a test reads: `testdata`, golden files, snapshots, a fuzz corpus and `//go:embed`.

use crate::error::Result;
use crate::paths;
use crate::seal::{Part, among, data_folder};
use crate::tree::Tree;
use std::collections::HashMap;
use std::sync::Arc;

const DATA_FOLDERS: &str = "testdata _testdata test_data test-data fixtures _fixtures test-fixtures golden goldens \
    testcases snapshots .snapshots __snapshots__";

/// Libraries that find their files by the test's name, as words in their import paths.
const SNAPSHOT_LIBRARIES: [&str; 6] = ["golden", "goldie", "autogold", "cupaloy", "go-snaps", "approval"];

/// The data files that one piece of code may read.
#[derive(Default)]
pub struct Files {
    common: Vec<Arc<Part>>,
    /// Files that are named after a test, by the first word of that name.
    owned: HashMap<String, Vec<Arc<Part>>>,
}

impl Files {
    /// Those of the tests called `owners`, or of all tests.
    pub fn read_by(&self, owners: Option<&[&str]>) -> Vec<&Arc<Part>> {
        let owned: Vec<&Vec<Arc<Part>>> = match owners {
            Some(owners) => owners.iter().filter_map(|owner| self.owned.get(first_word(owner))).collect(),
            None => self.owned.values().collect(),
        };
        self.common.iter().chain(owned.into_iter().flatten()).collect()
    }

    fn add(&mut self, dir: &str, part: Arc<Part>) {
        let is_test_name =
            |step: &&str| step.strip_prefix("Test").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        match paths::below(dir, &part.file).unwrap_or("").split('/').find(is_test_name) {
            Some(name) => self.owned.entry(first_word(name).to_owned()).or_default().push(part),
            None => self.common.push(part),
        }
    }
}

fn first_word(name: &str) -> &str {
    name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or(name)
}

/// The paths that the library at `import` reads without being told.
pub fn implied_paths(import: &str) -> &'static [&'static str] {
    match SNAPSHOT_LIBRARIES.iter().any(|library| import.contains(library)) {
        true => &["testdata/*", ".snapshots/*", "__snapshots__/*"],
        false => &[],
    }
}

/// The files that `pattern` may name. `dirs` are the folders that it may start from, the test's own first.
pub fn named_by(tree: &Tree, dirs: &[&str], pattern: &str) -> Result<Vec<Arc<Files>>> {
    let from_unknown = pattern.strip_prefix('*').and_then(|rest| rest.strip_prefix('/'));
    let pattern = from_unknown.unwrap_or(pattern);
    let known = &pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())];
    let in_data_folder = known.split('/').any(|step| among(DATA_FOLDERS, step));
    let has_extension = paths::extension(pattern).starts_with(char::is_alphabetic);
    let starts_anywhere = from_unknown.is_some() && in_data_folder;
    if known.starts_with('/') || !(in_data_folder || known.contains('/') || has_extension && known == pattern) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for dir in dirs.iter().take(if starts_anywhere { dirs.len() } else { 1 }) {
        let path = paths::join(dir, known);
        let first_step = known.split_once('/').map(|(first, _)| paths::join(dir, first));
        let may_exist = match first_step {
            _ if in_data_folder => true,
            Some(first) => tree.is_dir(&first) && paths::below(&path, dir).is_none(),
            None => tree.list(dir, "*")?.binary_search(&path).is_ok(),
        };
        if may_exist {
            let key = format!("{dir}\0{known}\0{}", known == pattern);
            found.push(tree.memo(&key, |tree| match (in_data_folder, known == pattern) {
                (true, is_whole) => in_folder(tree, &path, is_whole, known.ends_with('/')),
                (false, true) => loose(tree, std::slice::from_ref(&path)),
                (false, false) => {
                    let folder = if known.ends_with('/') { &path } else { paths::parent(&path) };
                    loose(tree, starting_with(&tree.list(folder, "*")?, &path))
                }
            })?);
        }
    }
    Ok(found)
}

/// What a path in a data folder stands for. Code often derives one name from another, as `a.golden` from `a.input`.
fn in_folder(tree: &Tree, path: &str, is_whole: bool, is_folder: bool) -> Result<Files> {
    let mut files = Files::default();
    let (dir, prefix) = match is_folder || tree.is_dir(path) {
        true => (path, format!("{path}/")),
        false if is_whole && tree.is_file(path) => {
            files.common.extend(Part::data(tree, path)?.map(Arc::new));
            let stem = path.strip_suffix(paths::extension(path)).filter(|stem| stem.ends_with('.')).unwrap_or(path);
            (paths::parent(path), stem.to_owned())
        }
        false if among(DATA_FOLDERS, paths::file_name(path)) => return Ok(files),
        false => (paths::parent(path), path.to_owned()),
    };
    for file in starting_with(&tree.list(dir, "**/*")?, &prefix).iter().filter(|file| *file != path) {
        // Go's fuzzer owns this folder, and only the fuzz test of the same name reads it.
        if paths::below(dir, file).is_some_and(|rest| rest.starts_with("fuzz/Fuzz")) {
            continue;
        }
        if let Some(part) = Part::data(tree, file)? {
            match is_whole && prefix != format!("{path}/") {
                true => files.common.push(Arc::new(part.free_to_add())),
                false => files.add(dir, Arc::new(part.free_to_add())),
            }
        }
    }
    Ok(files)
}

/// Files outside a data folder. A test may have written them itself, and source and prose are not data.
fn loose(tree: &Tree, candidates: &[String]) -> Result<Files> {
    let mut files = Files::default();
    for file in candidates.iter().filter(|file| !among("go mod sum work md s c h", paths::extension(file))) {
        files.common.extend(Part::data(tree, file)?.map(|part| Arc::new(part.free_to_add())));
    }
    Ok(files)
}

fn starting_with<'a>(sorted: &'a [String], prefix: &str) -> &'a [String] {
    let from = &sorted[sorted.partition_point(|file| file.as_str() < prefix)..];
    &from[..from.partition_point(|file| file.starts_with(prefix))]
}

/// The files that a `//go:embed` pattern in `dir` takes in.
pub fn embedded(tree: &Tree, dir: &str, pattern: &str) -> Result<Arc<Files>> {
    let pattern = pattern.trim_start_matches("all:");
    tree.memo(&format!("embed\0{dir}\0{pattern}"), |tree| {
        let path = paths::join(dir, pattern);
        let mut files = Files::default();
        if !pattern.contains(['*', '?', '[']) {
            files.common.extend(Part::data(tree, &path)?.map(Arc::new));
            files.common.extend(data_folder(tree, &path, "**/*")?.iter().cloned());
            return Ok(files);
        }
        let glob = pattern.replace('{', "\\{").replace('}', "\\}");
        for glob in [format!("{glob}/**"), glob] {
            files.common.extend(data_folder(tree, dir, &glob)?.iter().cloned());
        }
        Ok(files)
    })
}
