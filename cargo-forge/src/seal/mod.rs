//! From syntax to seals: what each test consists of, as digests that a formatter does not change.
//!
//! Nothing here starts a process or touches the disk. A seal is a pure function of what is read through a [`Tree`], and
//! must come out the same on every machine and in a fresh clone.

mod boundary;
pub mod go;
pub mod javascript;
mod part;
pub mod python;
pub mod ruby;
pub mod rust;
pub mod syntax;
pub mod toml;
mod words;

pub use boundary::{Boundary, Side};
pub use forge_lock::store::PartKind;
pub use part::{Excerpt, Part, adapter_part, data_folder};
pub use words::among;

use crate::error::Result;
use crate::tree::Tree;
use forge_lock::Digest;
use std::sync::Arc;

/// The revision of the sealing rules for a stack's language. Raise it when a released digest changes.
pub fn revision(stack: &str) -> u32 {
    match stack {
        "cargo" => forge_lock::rust::REVISION,
        "go" => go::REVISION,
        "pytest" => python::REVISION,
        "rspec" | "minitest" => ruby::REVISION,
        _ => javascript::REVISION,
    }
}

/// A language, set up by a stack with what its runner decides: module paths, aliases, setup files.
pub trait Language {
    /// Finds the tests in `file` and seals each. A test that the runner would not run from here is left out.
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal>;

    /// The digest of a whole file, blind to layout and comments.
    fn digest_file(&self, file: &str, text: &str) -> Result<Digest>;
}

#[derive(Debug, Clone, Default)]
pub struct FileSeal {
    pub tests: Vec<SealedTest>,
    /// Parts that belong to every test of the file.
    pub shared: Vec<Arc<Part>>,
    /// Places that make tests which cannot be locked, by line, with the reason.
    pub unseen: Vec<(usize, String)>,
}

#[derive(Debug, Clone, Default)]
pub struct SealedTest {
    /// Unique within the file, and independent of layout and of the order of tests.
    pub name: String,
    /// Counted from 1.
    pub line: usize,
    /// Exactly one has [`PartKind::Test`].
    pub parts: Vec<Arc<Part>>,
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
}
