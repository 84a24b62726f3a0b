//! A parsed file: its units, and what it loads.

use super::loads::{self, Load};
use super::unit::Unit;
use super::{Layout, cutter, lower};
use crate::error::Result;
use crate::seal::core::Source;
use crate::seal::core::path::Origin;
use crate::tree::Tree;
use std::sync::Arc;

pub struct Outline {
    pub file: String,
    pub units: Vec<Unit>,
    pub loads: Vec<Load>,
    /// Lines that define tests in a way that cannot be locked.
    pub unseen: Vec<usize>,
}

impl Outline {
    pub fn of(tree: &Tree, layout: &Layout, file: &str) -> Result<Arc<Self>> {
        tree.memo(&format!("{:?}\0{}\0{file}", layout.dialect, layout.project), |tree| {
            let text = tree.text(file)?.unwrap_or_default();
            let program = lower::parse(file, &text)?;
            let origin = Origin { file, project: &layout.project, lookup: None };
            let is_foreign = |path: &[&str]| layout.is_foreign(tree, path);
            let (units, unseen) = cutter::cut(&program, &Source::new(file, text), origin, layout.dialect, &is_foreign);
            Ok(Self { file: file.to_owned(), units, loads: loads::loads(&program, origin), unseen })
        })
    }

    /// The units around the unit `index`, from the inside out.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.units[index].parent, |index| self.units[*index].parent)
    }
}
