//! Evaluates path expressions, to find the data files that code reads.

use super::resolve::Sources;
use super::scope::{self, Item, Scope};
use crate::seal::core::path::{self, LOOKUPS, Origin, Reads, UNKNOWN};
use crate::seal::core::{Kind, Node};
use std::sync::Arc;

impl Sources<'_> {
    pub(super) fn reads(&self, item: &Item) -> Reads {
        let loads_code = |node: &Node| {
            let names_a_module = node.kind == Kind::Call
                && matches!(node.callee().steps()[..], ["jest" | "vi", _])
                && node.arguments().len() == 1;
            node.kind == Kind::Import || scope::required(node).is_some() || names_a_module
        };
        let mut reads = self.within(&item.scope, &self.setup.project, LOOKUPS, |it| it.reads(&item.node, &loads_code));
        // A config names code and folders for the runner to load, and those are sealed as they are used.
        let is_data_file = |path: &str| {
            !(path.contains([UNKNOWN, '*']) || super::is_code(path) || crate::paths::extension(path).is_empty())
        };
        reads.paths.retain(|it| !self.setup.reads_config || is_data_file(&it.path));
        reads
    }

    /// The repository path that an expression in a config file in `folder` gives, if it is fully known.
    pub fn path_of(&self, scope: &Arc<Scope>, node: &Node, folder: &str) -> Option<String> {
        let path = self.path(scope, node, folder, LOOKUPS)?;
        path::candidates(&path, &[folder]).pop().filter(|_| !path.contains(UNKNOWN))
    }

    fn path(&self, scope: &Arc<Scope>, node: &Node, project: &str, lookups: usize) -> Option<String> {
        self.within(scope, project, lookups, |origin| origin.evaluate(node))
    }

    fn within<T>(&self, scope: &Arc<Scope>, project: &str, lookups: usize, work: impl FnOnce(Origin<'_>) -> T) -> T {
        let lookup = |name: &Node| {
            let (home, value) = self.value_of(scope, name)?;
            self.path(&home, &value, project, lookups.checked_sub(1)?)
        };
        work(Origin { file: &scope.source.file, project, lookup: Some(&lookup) })
    }
}
