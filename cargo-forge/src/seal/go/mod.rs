//! Sealing for Go.
//!
//! A file is parsed (`lower`) into declarations (`source`), each with the names that it uses (`uses`). Those are
//! resolved across packages (`resolve`) and followed from each test (`reach`); `sealer` adds the ambient code and the
//! data files.

mod ambient;
mod cases;
mod constraint;
mod entry;
mod literal;
mod lower;
pub mod module;
mod package;
mod reach;
mod resolve;
mod sealer;
mod source;
mod suite;
mod syntax;
mod uses;

use super::{FileSeal, Language};
use crate::error::Result;
use crate::paths;
use crate::tree::Tree;
use forge_lock::Digest;
use module::Module;
use source::GoFile;

pub(super) const REVISION: u32 = 3;

/// How the condition of a test in a file with a build constraint begins.
pub const BUILT_WITH: &str = "built with ";

/// The condition of a test whose `TestMain` may exit with success without running it.
pub const MAIN_MAY_DECLINE: &str = "unless TestMain ends early";

/// The tests of the module in the folder `project`.
pub struct Go {
    pub project: String,
}

impl Language for Go {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        let module = Module::load(tree, &self.project)?;
        if !is_test_file(file) || !module.runs(tree, paths::parent(file)) {
            return Ok(FileSeal::default());
        }
        sealer::seal(tree, &module, &*GoFile::load(tree, file)?)
    }
}

pub fn parse(file: &str, text: &str) -> Result<super::core::Node> {
    Ok(lower::parse(file, text)?.root)
}

pub fn digest_file(file: &str, text: &str) -> Result<Digest> {
    Ok(GoFile::read(file, text.into())?.digest())
}

pub fn is_test_file(file: &str) -> bool {
    file.ends_with("_test.go") && !module::is_passed_over(paths::file_name(file))
}

/// The paths that a file imports.
pub fn imports(file: &str, text: &str) -> Result<Vec<String>> {
    // Imports come before every other declaration, so the rest need not be parsed.
    let starts = ["\nfunc ", "\ntype ", "\nvar ", "\nconst "].into_iter().filter_map(|keyword| {
        text.match_indices(keyword).map(|(at, _)| at).find(|at| text[..*at].rfind("/*") <= text[..*at].rfind("*/"))
    });
    let source = GoFile::read(file, text[..starts.min().unwrap_or(text.len())].into())?;
    Ok(source.file.imports.iter().map(|import| import.path.clone()).collect())
}

/// The names that a file declares at its top level.
pub fn declared_names(file: &str, text: &str) -> Result<Vec<String>> {
    let source = GoFile::read(file, text.into())?;
    let named = source.declarations.iter().filter(|declaration| declaration.receiver.is_empty());
    Ok(named.flat_map(|declaration| declaration.names.iter().cloned()).collect())
}
