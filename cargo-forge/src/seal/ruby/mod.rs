//! Sealing for RSpec and minitest.
//!
//! A file is split into units: statements, and the first lines of groups and classes. A test's seal is its own unit,
//! the groups around it, and every unit that those reach by name in the files that are loaded with it.

mod context;
mod cutter;
mod effects;
mod fingerprint;
mod gemfile;
mod harmless;
mod labels;
mod layout;
mod loads;
mod lower;
mod mentions;
mod outline;
mod rakefile;
mod roles;
mod seals;
mod strays;
mod subjects;
mod syntax;
mod test_tasks;
#[cfg(test)]
mod tests;
mod unit;
mod words;
mod world;

pub use gemfile::gemfile_parts;
pub use layout::Layout;
pub use loads::requires_relative;
pub use lower::parse;
pub use rakefile::Rakefiles;
pub use seals::{Site, sites};
pub use strays::strays;

use super::{FileSeal, Language};
use crate::error::Result;
use crate::tree::Tree;

pub(super) const REVISION: u32 = 3;

/// The test framework that a project uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    RSpec,
    Minitest,
}

impl Language for Layout {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        seals::seal_file(tree, self, file)
    }
}
