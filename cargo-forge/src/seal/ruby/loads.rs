//! Follows `require` and similar calls to find the test-side files that a file loads.

use super::outline::Outline;
use super::words::LOADS;
use super::{Layout, lower};
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::{self, Origin, ROOT, UNKNOWN};
use crate::seal::core::{Kind, Node};
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Something that a statement loads, or adds to the load path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Load {
    /// A path, or a name to look for on the load path.
    Feature(String),
    /// A path in a statement that computes what it requires.
    Pattern(String),
    /// A folder that is put on the load path.
    Folder(String),
}

pub fn loads(program: &Node, origin: Origin<'_>) -> Vec<Load> {
    let (mut found, evaluate) = (Vec::new(), |node: &Node| origin.evaluate(node).unwrap_or(UNKNOWN.into()));
    for statement in &program.children {
        let mut is_computed = false;
        statement.visit(&mut |node| {
            let start = node.origin();
            if node.kind == Kind::Send && (start.is(Kind::Variable, "$LOAD_PATH") || start.is(Kind::Variable, "$:")) {
                found.extend(node.arguments().iter().map(|folder| Load::Folder(evaluate(folder))));
            }
            let is_load = node.commands(LOADS)
                || node.calls(&["autoload"])
                || (node.calls(LOADS) && node.is_called_on(&["Kernel"]));
            let feature = node.arguments().get(usize::from(node.text == "autoload"));
            match feature.filter(|_| is_load).map(&evaluate) {
                Some(place) if place.contains(UNKNOWN) => is_computed = true,
                Some(place) if node.text == "require_relative" && !place.starts_with(ROOT) => {
                    found.push(Load::Feature(format!("{ROOT}/{}/{place}", paths::parent(origin.file))));
                }
                place => found.extend(place.map(Load::Feature)),
            }
            true
        });
        if is_computed {
            let patterns = origin
                .reads(statement, &|_| false)
                .paths
                .into_iter()
                .map(|it| it.path)
                .filter(|place| place.contains('*'));
            found.extend(patterns.chain(["support/**/*.rb".to_owned()]).map(Load::Pattern));
        }
    }
    found
}

/// Whether the Ruby file `file` has `require_relative feature` among its top-level statements.
pub fn requires_relative(tree: &Tree, file: &str, feature: &str) -> Result<bool> {
    let program = lower::parse(file, &tree.text(file)?.unwrap_or_default())?;
    Ok(program
        .children
        .iter()
        .any(|node| node.commands(&["require_relative"]) && node.first_literal() == Some(feature)))
}

/// The outlines of the preloaded files, of `files`, and of all that these load, sorted by path.
pub fn loaded_with(tree: &Tree, layout: &Layout, files: &[String]) -> Result<Vec<Arc<Outline>>> {
    let mut loader =
        Loader { tree, layout, load_path: layout.load_path.clone(), seen: BTreeSet::new(), outlines: Vec::new() };
    for feature in &layout.preloads {
        loader.follow(&Load::Feature(feature.clone()), &layout.root)?;
    }
    // FactoryBot finds these by itself.
    loader.follow(&Load::Pattern(format!("{ROOT}/{}/factories/**/*.rb", layout.root)), "")?;
    loader.follow(&Load::Feature(format!("{ROOT}/{}/factories", layout.root)), "")?;
    for file in files {
        loader.enter(file)?;
    }
    loader.outlines.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(loader.outlines)
}

struct Loader<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    load_path: Vec<String>,
    seen: BTreeSet<String>,
    outlines: Vec<Arc<Outline>>,
}

impl Loader<'_> {
    fn enter(&mut self, file: &str) -> Result<()> {
        if self.seen.insert(file.to_owned()) {
            let outline = Outline::of(self.tree, self.layout, file)?;
            for load in &outline.loads {
                self.follow(load, paths::parent(file))?;
            }
            self.outlines.push(outline);
        }
        Ok(())
    }

    fn follow(&mut self, load: &Load, from: &str) -> Result<()> {
        let Layout { project, root, .. } = self.layout;
        let mut files = Vec::new();
        match load {
            Load::Folder(place) => {
                let folders = path::candidates(place, &[project]);
                let new: Vec<_> =
                    folders.into_iter().filter(|dir| !dir.contains(UNKNOWN) && !self.load_path.contains(dir)).collect();
                self.load_path.splice(0..0, new);
            }
            Load::Feature(place) => {
                let name = if place.ends_with(".rb") { place.clone() } else { format!("{place}.rb") };
                let folders = self
                    .load_path
                    .iter()
                    .filter(|_| !place.starts_with('.'))
                    .chain(place.contains('/').then_some(project));
                let folders: Vec<&str> = folders.map(String::as_str).collect();
                files.extend(path::candidates(&name, &folders).into_iter().find(|file| self.tree.is_file(file)));
            }
            Load::Pattern(place) => {
                for path in path::candidates(place, &[project, root, from]) {
                    let (folder, glob) = path::split_glob(&path);
                    let glob = if glob.ends_with('*') { glob + ".rb" } else { glob };
                    if crate::tree::compile_glob(&glob).is_ok() && self.layout.is_test_side(self.tree, folder)? {
                        files.extend(
                            self.tree
                                .list_through_links(folder, &glob)?
                                .iter()
                                .filter(|file| file.ends_with(".rb"))
                                .cloned(),
                        );
                    }
                }
            }
        }
        for file in files {
            if self.layout.is_test_side(self.tree, &file)? {
                self.enter(&file)?;
            }
        }
        Ok(())
    }
}
