//! One file as sealing sees it: its units, and what it loads.

use super::loads::{self, Load};
use super::places::Origin;
use super::unit::Unit;
use super::{Layout, cutter, lower};
use crate::error::{Error, Result};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::Digest;
use std::sync::Arc;

pub struct Outline {
    pub file: String,
    pub units: Vec<Unit>,
    pub loads: Vec<Load>,
    /// Lines that define tests in a way that no unit stands for.
    pub unseen: Vec<usize>,
    /// Why the file could not be read as Ruby. Its one unit is then its exact text.
    pub error: Option<Error>,
}

impl Outline {
    pub fn of(tree: &Tree, layout: &Layout, file: &str) -> Result<Arc<Self>> {
        tree.memo(&format!("{:?}\0{}\0{file}", layout.dialect, layout.project), |tree| {
            let parsed =
                tree.text(file).map(Option::unwrap_or_default).and_then(|text| Ok((lower::parse(file, &text)?, text)));
            let (program, text) = match parsed {
                Ok(parsed) => parsed,
                Err(error) => return Ok(Self::unreadable(file, &tree.bytes(file)?.unwrap_or_default(), error)),
            };
            let origin = Origin { file, project: &layout.project };
            let is_foreign = |path: &[&str]| layout.is_foreign(tree, path);
            let (units, unseen) = cutter::cut(&program, &text, origin, layout.dialect, &is_foreign);
            Ok(Self { file: file.to_owned(), units, loads: loads::loads(&program, origin), unseen, error: None })
        })
    }

    fn unreadable(file: &str, bytes: &[u8], error: Error) -> Self {
        let digest = Digest::of(String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
        let part = Part::fact(PartKind::Ambient, file, "text that does not parse", digest.to_string());
        let units = vec![Unit { part: Some(Arc::new(part)), always: true, ..Unit::default() }];
        Self { file: file.to_owned(), units, loads: Vec::new(), unseen: Vec::new(), error: Some(error) }
    }

    /// The units around the unit `index`, from the inside out.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.units[index].parent, |index| self.units[*index].parent)
    }
}
