//! Sealing for Rust. `forge_lock::rust` splits files into items and digests them, as it does for the macros; this
//! module decides which items belong to a test.

mod cfg;
mod data;
mod extensions;
pub mod file;
mod impls;
mod lower;
mod mentions;
mod modules;
pub mod package;
mod reach;
mod resolve;
mod rewriters;
mod sealer;
pub mod selector;

pub use cfg::is_test_only;

use super::{FileSeal, Language};
use crate::error::Result;
use crate::tree::Tree;

/// The sealer for the Rust package in the folder `project`.
pub struct Rust {
    pub project: String,
}

impl Language for Rust {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        sealer::seal_file(tree, &self.project, file)
    }
}
