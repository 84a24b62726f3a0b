//! Finds a test's data files: those that paths in its code name, and those that the compiler and insta read for it.

use super::file::{Entry, File};
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::{Origin, Reads};
use crate::seal::{Part, PartKind, among};
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::sync::Arc;

/// `project` is the folder of the test's package.
pub fn reads(entry: &Entry, project: &str) -> Reads {
    let mentions = entry.mentions();
    let names = || mentions.paths.iter().filter_map(|(steps, _)| steps.last()).chain(&mentions.members);
    // The tree takes a second parse, which few items need.
    let is_path = |text: &String| {
        !text.contains(' ')
            && (text.contains(['.', '/']) || text.contains("CARGO") || crate::roles::in_test_folder(text))
    };
    if !mentions.strings.iter().any(is_path)
        && !names().any(|name| {
            among("join read_dir read_to_string WalkDir from_str from_slice from_reader read open tempdir", name)
        })
    {
        return Reads { words: mentions.strings.clone(), ..Reads::default() };
    }
    let code = super::lower::item(entry.source(), entry.item());
    let mut reads = Origin { file: &entry.file.path, project, lookup: None }
        .reads(&code, &|it| it.is(crate::seal::core::Kind::Call, "!") && it.callee_name() == "include");
    reads.lists_unknown_folder |= names().any(|name| name == "WalkDir");
    reads
}

/// The files of items that `include!` takes in. One that holds an expression is sealed as data.
pub fn included(tree: &Tree, entry: &Entry) -> Result<Vec<Arc<Part>>> {
    let mut parts = Vec::new();
    for path in entry.mentions().includes.iter().map(|path| paths::join(paths::parent(&entry.file.path), path)) {
        parts.extend(match File::load(tree, &path) {
            Ok(file) => file.map(|file| file.whole_part(PartKind::Support)),
            Err(_) => Part::data(tree, &path)?,
        });
    }
    Ok(parts.into_iter().map(Arc::new).collect())
}

/// insta names a snapshot `crate__module__name.snap`, after the function unless the call gives a name.
/// `entries` are the test and its support, and `harness_name` is its path in the crate.
pub fn snapshots(tree: &Tree, harness_name: &str, entries: &[&Entry]) -> Result<Vec<Arc<Part>>> {
    let (module, test) = harness_name.rsplit_once("::").unwrap_or(("", harness_name));
    let takes_one = |name: &String| name.starts_with("assert_") && name.ends_with("snapshot");
    let mut parts = Vec::new();
    for entry in entries.iter().filter(|it| it.mentions().paths.iter().flat_map(|(steps, _)| steps).any(takes_one)) {
        let strings: BTreeSet<&str> =
            entries.iter().flat_map(|it| &it.mentions().strings).map(String::as_str).collect();
        let (folder, function) = (paths::join(paths::parent(&entry.file.path), "snapshots"), &entry.item().name);
        let (files, module) = (tree.list(&folder, "*.snap")?, module.replace("::", "__"));
        let is_own = |file: &&String| {
            let (prefix, name) = snapshot_name(file);
            let unnumbered = without_number(name);
            let is_case = prefix.ends_with(&format!("__{test}"));
            let is_given = strings.contains(unnumbered) || strings.contains(name);
            let is_default = |owner: &str| unnumbered == owner || Some(unnumbered) == owner.strip_prefix("test_");
            is_case || is_given || is_default(test) || is_default(function)
        };
        let nearby = || files.iter().filter(|file| function != test || file.contains(&module));
        // A name that is computed could be any.
        let is_computed = !nearby().any(|file| is_own(&file)) && strings.iter().any(|text| text.contains('{'));
        for file in nearby().filter(|file| is_computed || is_own(file)) {
            parts.extend(Part::data(tree, file)?.map(|part| Arc::new(Part { free_to_add: is_computed, ..part })));
        }
    }
    Ok(parts)
}

/// `shop__cart` and `total`, for `shop__cart__total@suffix.snap`.
fn snapshot_name(file: &str) -> (&str, &str) {
    let stem = paths::file_name(file).trim_end_matches(".snap").split('@').next().unwrap_or("");
    stem.rsplit_once("__").unwrap_or_default()
}

/// A test's second snapshot is called `name-2`.
fn without_number(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((unnumbered, number)) if number.parse::<u32>().is_ok() => unnumbered,
        _ => name,
    }
}
