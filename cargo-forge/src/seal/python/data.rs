//! Finds a test's data files: those that paths in its code name, and those that pytest's plugins read for it.

use super::imports::Imports;
use super::module::Module;
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::{LOOKUPS, Origin, Reads};
use crate::seal::core::{Kind, Node, among};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::Digest;
use std::collections::HashMap;
use std::sync::Arc;

/// Evaluates path expressions, following imported constants.
pub struct Locator<'a> {
    pub tree: &'a Tree,
    pub imports: &'a Imports,
}

impl Locator<'_> {
    pub fn reads(&self, module: &Arc<Module>, code: &Node) -> Reads {
        self.within(module, LOOKUPS, |origin| origin.reads(code, &is_search_path_change))
    }

    pub fn path(&self, module: &Arc<Module>, expression: &Node, lookups: usize) -> Option<String> {
        self.within(module, lookups, |origin| origin.evaluate(expression))
    }

    fn within<T>(&self, module: &Arc<Module>, lookups: usize, work: impl FnOnce(Origin<'_>) -> T) -> T {
        let lookup = |name: &Node| {
            // A module that cannot be read is reported by the walk.
            let definitions = self.imports.definitions(self.tree, module, &name.dotted()?).ok()?;
            let [only] = &definitions[..] else { return None };
            self.path(&only.module, only.node().assigned_value()?, lookups.checked_sub(1)?)
        };
        work(Origin { file: &module.source.file, project: &self.imports.project, lookup: Some(&lookup) })
    }
}

/// `sys.path.insert(..)` and its like.
pub fn is_search_path_change(node: &Node) -> bool {
    node.kind == Kind::Call
        && matches!(node.callee().steps()[..], ["sys", "path", "insert" | "append"] | ["site", "addsitedir"])
}

/// Adds what a plugin's fixture reads for the test `name` of `file`, and returns the test's snapshot entries.
pub fn of_fixture(tree: &Tree, file: &str, name: &str, fixture: &str, reads: &mut Reads) -> Result<Vec<Arc<Part>>> {
    let (folder, stem) = (paths::parent(file), paths::file_name(file).trim_end_matches(".py"));
    let mut add = |path: &str| reads.add(&paths::join(folder, path));
    match fixture {
        "snapshot" => {
            let name = name.replace("::", ".");
            add(&format!("__snapshots__/{stem}/{name}{{.*,[[]*}}"));
            add(&format!("snapshots/{stem}/{name}"));
            let entries = snapshot_entries(tree, &paths::join(folder, &format!("__snapshots__/{stem}.ambr")))?;
            return Ok(entries.get(&name).cloned().unwrap_or_default());
        }
        "shared_datadir" | "lazy_shared_datadir" => add("data"),
        "vcr" | "vcr_cassette" => add(&format!("cassettes/{stem}")),
        _ if fixture.ends_with("_regression") || among("datadir lazy_datadir original_datadir", fixture) => add(stem),
        _ => {}
    }
    Ok(Vec::new())
}

/// The entries of a syrupy file, by the test that they belong to.
fn snapshot_entries(tree: &Tree, file: &str) -> Result<Arc<HashMap<String, Vec<Arc<Part>>>>> {
    const HEADER: &str = "# name: ";
    tree.memo(file, |tree| {
        let text = tree.text(file)?.unwrap_or_default();
        let starts = text.match_indices(HEADER).map(|(at, _)| at).filter(|at| *at == 0 || text[..*at].ends_with('\n'));
        let bounds: Vec<usize> = starts.chain([text.len()]).collect();
        let mut entries: HashMap<String, Vec<Arc<Part>>> = HashMap::new();
        for range in bounds.windows(2).map(|pair| pair[0]..pair[1]) {
            let entry = text[range.clone()].trim_end();
            let name = entry.lines().next().and_then(|line| line.strip_prefix(HEADER)).unwrap_or("");
            let test = name.split('[').next().unwrap_or(name);
            let test =
                test.rsplit_once('.').filter(|(_, index)| index.parse::<u32>().is_ok()).map_or(test, |(test, _)| test);
            let part = Part::source(PartKind::Data, file, name, Digest::of(entry), &text, range);
            entries.entry(test.to_owned()).or_default().push(Arc::new(part));
        }
        Ok(entries)
    })
}
