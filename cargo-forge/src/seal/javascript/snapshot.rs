//! Snapshot files, sealed entry by entry.

use super::module::Module;
use super::outline::Found;
use super::{Runner, resolve::Sources};
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::fits;
use crate::seal::core::{Kind, Node};
use crate::seal::{Part, PartKind};
use std::collections::HashMap;
use std::sync::Arc;

/// The parts of one snapshot file.
#[derive(Default)]
pub struct Snapshots {
    /// The entries of each test, by its position in the outline.
    pub by_test: HashMap<usize, Vec<Arc<Part>>>,
    /// Statements that are not plain entries. The runner executes them all the same.
    pub shared: Vec<Arc<Part>>,
}

impl Snapshots {
    pub fn of(sources: Sources<'_>, test_file: &str, tests: &[Found]) -> Result<Self> {
        let (folder, name) = (paths::parent(test_file), paths::file_name(test_file));
        let (file, separator, hint) = match sources.setup.runner {
            Runner::NodeTest => (format!("{test_file}.snapshot"), " > ", " > "),
            Runner::Vitest => (paths::join(folder, &format!("__snapshots__/{name}.snap")), " > ", " > "),
            Runner::Jest | Runner::Mocha => (paths::join(folder, &format!("__snapshots__/{name}.snap")), " ", ": "),
        };
        let mut snapshots = Self::default();
        let Some(module) = Module::read(sources.tree, &file)? else { return Ok(snapshots) };
        let (mut fixed, mut varying) = (HashMap::<String, Vec<usize>>::new(), Vec::new());
        for (index, test) in tests.iter().enumerate() {
            match &pieces(test, separator)[..] {
                [title] => fixed.entry(title.clone()).or_default().push(index),
                pieces => varying.push((index, pieces.to_vec())),
            }
        }
        let mut seen = HashMap::new();
        for statement in &module.root.children {
            let part = |name: &str| module.scope.source.part(PartKind::Data, name, statement);
            // A second entry with the same key replaces the first.
            let Some(key) = entry_key(statement).filter(|key| seen.insert(*key, ()).is_none()) else {
                snapshots.shared.push(Arc::new(part(entry_key(statement).unwrap_or("code"))));
                continue;
            };
            let title = key.rsplit_once(' ').map_or(key, |(title, _count)| title);
            let mut titles = std::iter::once(title).chain(title.rmatch_indices(hint).map(|(end, _)| &title[..end]));
            let (owners, part) = match titles.clone().find_map(|title| fixed.get(title)) {
                Some(owners) => (owners.clone(), part(key)),
                // A pattern may also fit the entries of a test that is added later.
                None => {
                    let titles: Vec<&str> = titles.by_ref().collect();
                    let fitting = varying.iter().filter(|(_, pieces)| titles.iter().any(|title| fits(pieces, title)));
                    (fitting.map(|(index, _)| *index).collect(), part(key).free_to_add())
                }
            };
            let part = Arc::new(part);
            owners.into_iter().for_each(|owner| snapshots.by_test.entry(owner).or_default().push(Arc::clone(&part)));
        }
        Ok(snapshots)
    }
}

/// The key of ``exports[`key`] = `value`;``.
fn entry_key(statement: &Node) -> Option<&str> {
    let (target, value) = statement.expression()?.assignment()?;
    let (object, key) = target.children[0].member()?;
    (object.name() == Some("exports") && value.kind == Kind::Text).then_some(key)
}

/// The fixed text of a test's full title, around whatever varies.
fn pieces(test: &Found, separator: &str) -> Vec<String> {
    let mut text = test.context.titles.iter().map(|title| title.pieces.join("\0")).collect::<Vec<_>>().join(separator);
    if test.generated {
        text.push('\0');
    }
    // The runners spell line breaks out in keys.
    text.replace('\n', "\\n").replace('\r', "\\r").split('\0').map(str::to_owned).collect()
}
