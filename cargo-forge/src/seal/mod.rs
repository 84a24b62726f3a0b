//! From syntax to seals: what each test consists of, as digests that a formatter does not change.
//!
//! Nothing here starts a process or touches the disk. A seal is a pure function of what is read through a [`Tree`], and
//! must come out the same on every machine and in a fresh clone.

pub mod compare;
pub mod core;
pub mod go;
pub mod javascript;
pub mod python;
pub mod ruby;
pub mod rust;
#[cfg(test)]
mod tests;
pub mod toml;
pub mod yaml;

pub use core::data::Doubt;
pub use core::{DataSet, Excerpt, Part, adapter_part, among, data_folder};
pub use forge_lock::store::PartKind;

use crate::error::Result;
use crate::roles;
use crate::tree::Tree;
use forge_lock::Digest;
use std::sync::Arc;

/// The revision of the sealing rules for a stack's language. Raise it when a released digest changes.
pub fn revision(stack: &str) -> u32 {
    match stack {
        "cargo" => forge_lock::rust::REVISION,
        "go" => go::REVISION,
        "pytest" | "unittest" => python::REVISION,
        "rspec" | "minitest" => ruby::REVISION,
        _ => javascript::REVISION,
    }
}

/// A language, set up by a stack with what its runner decides: module paths, aliases, setup files.
pub trait Language {
    /// Finds the tests in `file` and seals each. A test that the runner would not run from here is left out.
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal>;
}

/// The canonical tree of a whole file, if it is in a language that is lowered file by file.
pub fn parse(file: &str, text: &str) -> Option<Result<core::Node>> {
    Some(match roles::Language::of(file)? {
        roles::Language::Go => go::parse(file, text),
        roles::Language::JavaScript => javascript::parse(file, text),
        roles::Language::Python => python::parse(file, text),
        roles::Language::Ruby => ruby::parse(file, text),
        roles::Language::Rust => return None,
    })
}

/// The digest of a whole file. That of code is blind to layout and comments.
pub fn digest_file(file: &str, text: &str) -> Result<Digest> {
    match crate::paths::extension(file) {
        "rs" => Ok(rust::file::File::parse(file, text.into())?.digest()),
        "go" => go::digest_file(file, text),
        "json" => Ok(forge_lock::json_digest(text)),
        _ => parse(file, text).map_or_else(|| Ok(Digest::of(text)), |tree| Ok(tree?.digest())),
    }
}

#[derive(Debug, Clone, Default)]
pub struct FileSeal {
    pub tests: Vec<SealedTest>,
    /// Parts that belong to every test of the file.
    pub shared: Vec<Arc<Part>>,
    /// Places that make tests which cannot be locked, by line, with the cause.
    pub unseen: Vec<(usize, &'static str)>,
}

#[derive(Debug, Clone, Default)]
pub struct SealedTest {
    /// Unique within the file, and independent of layout and of the order of tests.
    pub name: String,
    /// Counted from 1.
    pub line: usize,
    /// All but `data`. Exactly one has [`PartKind::Test`].
    pub parts: Vec<Arc<Part>>,
    pub data: Arc<DataSet>,
    /// It carries `#[adversarial]`.
    pub attributed: bool,
    /// The platform, feature or skip condition that it runs under, in words. The condition must be sealed as well.
    pub condition: Option<String>,
    /// How many cases it runs at least, or 0 when that cannot be told from the source.
    pub cases: u32,
    /// Stored with the lock, for the stack to find the test at run time. It must not depend on layout.
    pub selector: String,
    /// The names of implementation items that the test or its support uses and does not mock. Not part of the seal.
    pub subjects: Vec<String>,
    pub doubts: Vec<Doubt>,
}

impl SealedTest {
    pub fn parts_and_data(&self) -> impl Iterator<Item = &Arc<Part>> + Clone {
        self.parts.iter().chain(self.data.parts())
    }
}

/// Whether two texts of `file` differ in nothing but layout and comments.
pub fn is_same_code(file: &str, one: &str, other: &str) -> bool {
    one == other || digest_file(file, one).is_ok_and(|digest| digest_file(file, other) == Ok(digest))
}
