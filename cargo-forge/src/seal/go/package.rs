//! The test-side declarations of a package, by name, and the conventions that tell them from the implementation.

use super::entry::Entry;
use super::module::is_passed_over;
use super::source::{Declaration, Kind, Source};
use crate::error::Result;
use crate::paths;
use crate::seal::{Boundary, Side, among};
use crate::tree::Tree;
use std::collections::HashMap;
use std::sync::Arc;

const HELPER_NAMES: &str = "test tests testing testdata testkit testlib testenv testutil testutils testhelper testhelpers \
    testsupport testtools testfixtures testcommon testsuite testcases fixture fixtures golden mock mocks fake fakes stub \
    stubs assert asserts assertions";

/// Words that end as `httptest` does by chance.
const NOT_HELPERS: &str = "latest attest contest protest detest fastest greatest shortest smartest lightest hottest \
    backtest speedtest pentest loadtest selftest";

/// Modules whose only use is to judge results, as parts of their import paths.
const ASSERTION_LIBRARIES: &str =
    "/testify/ /go-cmp/ /gomock/ /gomega/ /matryer/is/ /quicktest/ /gotest.tools/ /go-test/deep/";

/// Which of a folder's files are meant.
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

#[derive(Debug, Default)]
pub struct Package {
    pub dir: String,
    pub view: View,
    pub sources: Vec<Arc<Source>>,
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
            let boundary = Boundary::of(tree)?;
            let mut package = Self { dir: dir.to_owned(), view, ..Self::default() };
            for file in tree.list(dir, "*.go")?.iter().filter(|file| !is_passed_over(paths::file_name(file))) {
                let wanted = match (view, file.ends_with("_test.go"), boundary.side(file)) {
                    (_, _, Some(Side::Implementation)) => false,
                    (view, true, _) => matches!(view, View::Internal | View::External),
                    (View::External, false, _) => false,
                    (View::Internal, false, None) => is_helper_file(file),
                    (view, false, side) => view == View::Helpers || side.is_some(),
                };
                if wanted {
                    package.add(Source::load(tree, file)?);
                }
            }
            Ok(package)
        })
    }

    fn add(&mut self, source: Arc<Source>) {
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

/// Whether the path of the package in `dir` marks it as test support, in a step that `test_dir` does not share.
pub fn is_helper_folder(dir: &str, test_dir: &str) -> bool {
    paths::relative(test_dir, dir).split('/').any(is_helper_name)
}

fn is_helper_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    let endings = ["test", "testing", "testutil", "testutils", "mock", "mocks", "fakes"];
    among(HELPER_NAMES, &name) || endings.iter().any(|ending| name.ends_with(ending)) && !among(NOT_HELPERS, &name)
}

/// A file such as `testing.go` or `mock_store.go`, unless such things are what its package is for.
fn is_helper_file(file: &str) -> bool {
    let stem = paths::file_name(file).trim_end_matches(".go");
    let is_named_so = among("testing testutil testutils testhelper testhelpers", &stem.replace('_', ""))
        || stem.starts_with("mock_")
        || stem.ends_with("_mock");
    is_named_so && !is_helper_name(paths::file_name(paths::parent(file)))
}
