//! Finds code that can affect a locked test from a file that the test does not load.

use super::outline::Outline;
use super::unit::{Form, Unit};
use super::words::LIBRARIES;
use super::{Layout, loads, lower};
use crate::error::Result;
use crate::paths;
use crate::seal::core::Source;
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The plain command loads every test file into one process. These are the statements in them that act on all of it,
/// the names that two of them define, and the files that a runner loads because of where they are.
pub fn strays(tree: &Tree, layout: &Layout) -> Result<Vec<Arc<Part>>> {
    let test_files = layout.test_files(tree)?;
    test_files.par_iter().try_for_each(|file| Outline::of(tree, layout, file).map(drop))?;
    let files = loads::loaded_with(tree, layout, &test_files)?;
    let mut parts = Vec::new();
    for outline in &files {
        let is_test_file = test_files.binary_search(&outline.file).is_ok()
            && outline.units.iter().any(|unit| unit.form == Form::Example);
        let reaches_out = |unit: &&Unit| unit.disturbs || (is_test_file && unit.configures);
        parts.extend(outline.units.iter().filter(reaches_out).filter_map(|unit| unit.part.clone()));
    }
    parts.extend(clashes(&files, &layout.root).into_iter().chain(found_by_name(tree, layout)?).map(Arc::new));
    Ok(parts)
}

/// What one file adds to a class.
#[derive(Default)]
struct Opening {
    has_tests: bool,
    sets_up: bool,
}

fn clashes(files: &[Arc<Outline>], root: &str) -> Vec<Part> {
    let mut definitions: BTreeMap<&str, Vec<(&str, &Unit)>> = BTreeMap::new();
    let mut classes: BTreeMap<&str, BTreeMap<&str, Opening>> = BTreeMap::new();
    for (outline, unit) in files.iter().flat_map(|outline| outline.units.iter().map(move |unit| (outline, unit))) {
        if let Some(claim) = &unit.claim {
            definitions.entry(claim).or_default().push((&outline.file, unit));
        }
        if let Some(Form::Class { path, runs_tests, .. }) =
            unit.scope.map(|scope| &outline.units[scope].form).filter(|_| !unit.is_scope())
        {
            let opening = classes.entry(path).or_default().entry(&outline.file).or_default();
            match unit.form {
                Form::Example => opening.has_tests = true,
                _ => opening.sets_up |= *runs_tests || unit.always,
            }
        }
    }
    let digest = |unit: &Unit| unit.part.as_ref().map(|part| part.digest);
    let mut parts = Vec::new();
    for (name, found) in definitions {
        let differs = |(file, unit): &(&str, &Unit)| {
            *file != found[0].0 && (unit.is_scope() || digest(unit) != digest(found[0].1))
        };
        if found.iter().any(differs) {
            let files: BTreeSet<&str> = found.iter().map(|(file, _)| *file).collect();
            let value = format!("defined in {}", Vec::from_iter(files).join(" and "));
            parts.push(Part::fact(PartKind::Binding, root, name.trim_start_matches([':', '#']), value));
        }
    }
    for (name, openings) in classes.into_iter().filter(|(_, openings)| openings.len() > 1) {
        let setting_up: Vec<_> = openings.iter().filter(|(_, opening)| opening.sets_up).collect();
        // Another file may add tests to a class, as long as it adds nothing else.
        for (file, _) in setting_up.iter().filter(|(_, opening)| setting_up.len() > 1 || !opening.has_tests) {
            parts.push(Part::fact(PartKind::Binding, file, format!("class {name}"), "is also opened in another file"));
        }
    }
    parts
}

/// minitest's plugins, and files on the load path that take the place of a library or a runner.
fn found_by_name(tree: &Tree, layout: &Layout) -> Result<Vec<Part>> {
    let runners = "rspec/{core,expectations,matchers,mocks,support},minitest/{autorun,assertions,mock,spec,test}";
    let plugins = if layout.dialect == super::Dialect::Minitest { ",minitest/*_plugin" } else { "" };
    let glob = format!("{{{},{runners}{plugins}}}.rb", LIBRARIES.join(","));
    let mut parts = Vec::new();
    for folder in &layout.load_path {
        for file in tree.list(folder, &glob)?.iter() {
            let name = format!("require {}", paths::below(folder, file).unwrap_or(file));
            parts.push(match tree.text(file) {
                Ok(Some(text)) if layout.is_test_side(tree, file)? => {
                    Source::new(file, Arc::clone(&text)).part(PartKind::Ambient, name, &lower::parse(file, &text)?)
                }
                _ => Part::fact(PartKind::Binding, file, name, "finds this file"),
            });
        }
    }
    Ok(parts)
}
