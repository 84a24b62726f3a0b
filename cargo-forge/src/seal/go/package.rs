//! Indexes the test-side declarations of a package by name.

use super::entry::Entry;
use super::module::is_passed_over;
use super::source::{Declaration, GoFile, Kind};
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Role, Roles};
use crate::tree::Tree;
use std::collections::HashMap;
use std::sync::Arc;

/// Assertion libraries, by a part of their import paths.
const ASSERTION_LIBRARIES: &str =
    "/testify/ /go-cmp/ /gomock/ /gomega/ /matryer/is/ /quicktest/ /gotest.tools/ /go-test/deep/";

/// Which of a folder's files make up a package.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    /// The test files that belong to the package under test, and the helper files among its others.
    #[default]
    Internal,
    /// The `_test` package.
    External,
    /// A package of helpers, as others import it.
    Helpers,
    /// Only the files that config puts on the test side.
    Configured,
}

/// The test-side files and declarations of one package.
#[derive(Debug, Default)]
pub struct Package {
    pub dir: String,
    pub view: View,
    pub sources: Vec<Arc<GoFile>>,
    /// A name has several declarations where build constraints choose between them.
    named: Index,
    /// By receiver. Those that a suite would run as tests are kept apart.
    methods: Index,
    test_methods: Index,
    test_methods_by_name: Index,
}

#[derive(Debug, Default)]
struct Index(HashMap<String, Vec<Arc<Declaration>>>);

impl Index {
    fn add(&mut self, key: &str, declaration: &Arc<Declaration>) {
        self.0.entry(key.to_owned()).or_default().push(Arc::clone(declaration));
    }

    fn get(&self, key: &str) -> &[Arc<Declaration>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

impl Package {
    pub fn load(tree: &Tree, dir: &str, view: View) -> Result<Arc<Self>> {
        tree.memo(&format!("{view:?} {dir}"), |tree| {
            let roles = Roles::of_tree(tree)?;
            let mut package = Self { dir: dir.to_owned(), view, ..Self::default() };
            for file in tree.list(dir, "*.go")?.iter().filter(|file| !is_passed_over(paths::file_name(file))) {
                let wanted = match (view, file.ends_with("_test.go"), roles.configured(file)) {
                    (_, _, Some(Role::Implementation)) => false,
                    (view, true, _) => matches!(view, View::Internal | View::External),
                    (View::External, false, _) => false,
                    (View::Internal, false, None) => roles::is_test_file(file, false),
                    (view, false, side) => view == View::Helpers || side.is_some(),
                };
                // A file that is never built need not be Go.
                if wanted
                    && !tree.text(file)?.is_some_and(|text| {
                        text.lines().any(|line| line == "//go:build ignore") && GoFile::load(tree, file).is_err()
                    })
                {
                    package.add(GoFile::load(tree, file)?);
                }
            }
            Ok(package)
        })
    }

    fn add(&mut self, source: Arc<GoFile>) {
        if source.file.is_external() != (self.view == View::External) {
            return;
        }
        for declaration in &source.declarations {
            match (declaration.kind, declaration.entry) {
                (_, Some(Entry::SuiteMethod)) => {
                    self.test_methods.add(&declaration.receiver, declaration);
                    self.test_methods_by_name.add(declaration.name(), declaration);
                }
                (Kind::Method, _) => self.methods.add(&declaration.receiver, declaration),
                _ => declaration.names.iter().for_each(|name| self.named.add(name, declaration)),
            }
        }
        self.sources.push(source);
    }

    pub fn named(&self, name: &str) -> &[Arc<Declaration>] {
        self.named.get(name)
    }

    pub fn methods(&self, receiver: &str) -> &[Arc<Declaration>] {
        self.methods.get(receiver)
    }

    pub fn test_methods(&self, receiver: &str) -> &[Arc<Declaration>] {
        self.test_methods.get(receiver)
    }

    pub fn test_methods_named(&self, name: &str) -> &[Arc<Declaration>] {
        self.test_methods_by_name.get(name)
    }

    pub fn declarations(&self) -> impl Iterator<Item = &Arc<Declaration>> {
        self.sources.iter().flat_map(|source| &source.declarations)
    }
}

pub fn is_assertion_library(import: &str) -> bool {
    let path = format!("/{import}/");
    ASSERTION_LIBRARIES.split(' ').any(|library| path.contains(library))
}
