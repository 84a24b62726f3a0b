//! Whether a file is test side, implementation or tooling. Sealing, `audit` and `harden` all ask here.
//!
//! Only config and the path decide. Nothing that a file says changes the role of another.

use crate::config::Config;
use crate::error::Result;
use crate::paths;
use crate::seal::among;
use crate::tree::{Tree, compile_glob};
use globset::GlobMatcher;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Never sealed, and read by `audit` for cheats.
    Implementation,
    /// Sealed as far as locked tests reach it.
    Test,
    /// Build scripts, tool config, docs, examples and benchmarks, which may know about tests.
    Tooling,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Go,
    JavaScript,
    Python,
    Ruby,
    Rust,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match paths::extension(path) {
            "go" => Self::Go,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "py" => Self::Python,
            "rb" | "rake" => Self::Ruby,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    /// A statement that does nothing.
    pub fn empty_statement(self) -> &'static str {
        match self {
            Self::JavaScript => ";",
            Self::Python => "pass",
            Self::Ruby => "nil",
            Self::Go | Self::Rust => "",
        }
    }

    fn manifests(self) -> &'static str {
        match self {
            Self::Go => "go.mod",
            Self::JavaScript => "package.json",
            Self::Python => "pyproject.toml setup.py setup.cfg",
            Self::Ruby => "Gemfile",
            Self::Rust => "Cargo.toml",
        }
    }
}

// Names are compared in lower case, without `-` and `_`.
const TEST_FOLDERS: &str = "test tests unittests testdata testlib testutil testutils testhelper testhelpers \
    testsupport testfixtures forgeguard";
/// In Python and Rust, whose modules often have such names, these count only at the top of a project.
const LIKELY_TEST_FOLDERS: &str = "spec specs e2e fixture fixtures mocks golden goldens snapshots cassettes";
/// Go's helper packages, which are the implementation to their own tests.
const GO_HELPERS: &str = "testing testkit testenv testtools testcommon testsuite testcases fixture fixtures golden \
    mock mocks fake fakes stub stubs assert asserts assertions";
/// Ordinary words that happen to end in "test", unlike `httptest`.
const NOT_GO_HELPERS: &str = "latest attest contest protest detest fastest greatest shortest smartest lightest \
    hottest backtest speedtest pentest loadtest selftest";
/// Pieces of a JavaScript file's name. Those without "test" count only after a dot, as in `db.mock.js`.
const TEST_WORDS: &str = "test tests testd spec mock mocks stub fake fixture fixtures testutil testutils testhelper \
    testhelpers testsupport testdata testsetup setuptests";

const SOURCE_FOLDERS: &str = "src lib app pkg internal";
/// Only at the top of a project: further down they are modules like any other.
const TOOL_FOLDERS: &str = "scripts tools tasks xtask";
const SAMPLE_FOLDERS: &str = "examples example benches bench benchmarks benchmark docs doc fuzz";
const TOOL_FILES: &str = "setup.py noxfile.py tasks.py build.rs gulpfile.js magefile.go";

pub struct Roles {
    configured: Vec<(GlobMatcher, Role)>,
    root: PathBuf,
}

impl Roles {
    /// The roles of the files below `root`, under `config`.
    pub fn new(root: &Path, config: &Config) -> Result<Self> {
        let test_side = config.seal.test_side.iter().map(|glob| (glob, Role::Test));
        let globs = test_side.chain(config.seal.implementation.iter().map(|glob| (glob, Role::Implementation)));
        let rules = globs.map(|(glob, role)| Ok((compile_glob(&paths::join("", glob))?, role)));
        Ok(Self { configured: rules.collect::<Result<_>>()?, root: root.to_owned() })
    }

    pub fn of_tree(tree: &Tree) -> Result<Arc<Self>> {
        tree.memo("roles", |tree| Self::new(tree.root(), &*Config::load(tree)?))
    }

    /// What config says, which outranks every convention.
    pub fn configured(&self, path: &str) -> Option<Role> {
        let rule = self.configured.iter().find(|(glob, _)| paths::ancestors(path).any(|path| glob.is_match(path)));
        rule.map(|(_, role)| *role)
    }

    /// The role of `path` for the tests in the folder `project`.
    pub fn within(&self, project: &str, path: &str) -> Role {
        self.configured(path).unwrap_or_else(|| match Language::of(path) {
            language if is_named_for_tests(language, project, path) => Role::Test,
            _ if is_tooling(project, path) => Role::Tooling,
            _ => Role::Implementation,
        })
    }

    /// The same, without a given project. It looks on disk for the file's project, so sealing must not call it.
    pub fn of(&self, path: &str) -> Role {
        let (language, folder) = (Language::of(path), paths::parent(path));
        let is_library = || {
            let has_own_tests = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().ends_with("_test.go");
            language == Some(Language::Go)
                && !in_test_folder(folder)
                && std::fs::read_dir(self.root.join(folder)).is_ok_and(|it| it.flatten().any(has_own_tests))
        };
        match self.within("", path) {
            Role::Test if !is_library() => Role::Test,
            Role::Test => self.within(folder, path),
            _ => self.within(language.map_or("", |language| self.project_of(language, folder)), path),
        }
    }

    fn project_of<'a>(&self, language: Language, folder: &'a str) -> &'a str {
        let has = |dir: &str, name: &str| self.root.join(dir).join(name).is_file();
        let is_project =
            |dir: &&str| language.manifests().split(' ').any(|name| has(dir, name)) && !has(dir, "__init__.py");
        paths::ancestors(folder).find(is_project).unwrap_or("")
    }
}

/// Whether a file or folder belongs to the tests of `project`, which are written in `language`.
pub fn is_test_side(tree: &Tree, language: Language, project: &str, path: &str) -> Result<bool> {
    let configured = Roles::of_tree(tree)?.configured(path);
    Ok(configured.map_or_else(|| is_named_for_tests(Some(language), project, path), |role| role == Role::Test))
}

/// Whether the runner of `project` may load the file although nothing names it, while the code's users do not.
pub fn is_loaded_unasked(project: &str, path: &str) -> bool {
    paths::below(paths::parent(path), project).is_some()
        && among("__init__.py .env .env.local .env.test .env.test.local", paths::file_name(path))
}

/// Whether some step of `path` is a folder that holds tests or their data in every language.
pub fn in_test_folder(path: &str) -> bool {
    path.split('/').any(|step| is_test_folder(None, step, false))
}

/// Whether a crate or feature is called what test support is usually called.
pub fn names_test_support(name: &str) -> bool {
    let is_telling = |word: &str| ["test", "mock", "fixture", "assert"].iter().any(|stem| word.starts_with(stem));
    name.split(|c: char| !c.is_alphanumeric()).any(is_telling)
}

/// The conventions alone. Steps that `path` shares with `project` say nothing, unless it is a project of tests.
pub fn is_named_for_tests(language: Option<Language>, project: &str, path: &str) -> bool {
    let inside = paths::relative(project, path);
    let folders = if Language::of(path).is_some() { paths::parent(&inside) } else { &inside };
    let is_library = language == Some(Language::Ruby) && among("lib app", folders.split('/').next().unwrap_or(""));
    let mut folders = folders.split('/').enumerate();
    let is_project_of_tests =
        language != Some(Language::Go) && among("test tests", paths::file_name(project)) && !paths::is_outside(&inside);
    is_test_file(path, is_library)
        || !is_library && (is_project_of_tests || folders.any(|(at, step)| is_test_folder(language, step, at == 0)))
}

fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

fn is_test_folder(language: Option<Language>, step: &str, is_top: bool) -> bool {
    let name = plain(step);
    let is_likely = among(LIKELY_TEST_FOLDERS, &name);
    let by_language = match language {
        None => is_likely || is_top && (name == "testing" || step.starts_with("test_")),
        Some(Language::JavaScript | Language::Ruby) => is_likely,
        Some(Language::Rust) => is_likely && is_top,
        Some(Language::Python) => is_python_test_name(step) || is_top && (is_likely || among("testing t", step)),
        Some(Language::Go) => is_go_helper(&name) || name == "e2e",
    };
    by_language || among(TEST_FOLDERS, &name) || step.ends_with("_tests") || step.ends_with("-tests")
}

fn is_python_test_name(stem: &str) -> bool {
    ["test_", "tests_", "test-", "testutil", "testhelper"].iter().any(|start| stem.starts_with(start))
        || ["_test", "_tests"].iter().any(|end| stem.ends_with(end))
}

fn is_go_helper(name: &str) -> bool {
    let endings = ["test", "testing", "testutil", "testutils", "mock", "mocks", "fakes"];
    among(GO_HELPERS, name) || endings.iter().any(|end| name.ends_with(end)) && !among(NOT_GO_HELPERS, name)
}

/// Whether the file's own name says that it is test code.
pub fn is_test_file(path: &str, is_library: bool) -> bool {
    let name = paths::file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    match Language::of(path) {
        Some(Language::Python) => is_python_test_name(stem) || stem == "conftest" || among(TEST_FOLDERS, &plain(stem)),
        Some(Language::Ruby) => {
            let is_helper = stem == "spec_helper" || stem.starts_with("test_");
            stem.ends_with("_spec") || stem.ends_with("_test") || is_helper && !is_library
        }
        Some(Language::Rust) => among("test tests", stem) || stem.ends_with("_test") || stem.ends_with("_tests"),
        Some(Language::Go) => {
            let is_helper = among("testing testutil testutils testhelper testhelpers", &plain(stem))
                || stem.starts_with("mock_")
                || stem.ends_with("_mock");
            // Except in a package whose purpose is test support.
            stem.ends_with("_test") || is_helper && !is_go_helper(&plain(paths::file_name(paths::parent(path))))
        }
        Some(Language::JavaScript) | None => {
            let marks = |(at, word): (usize, String)| {
                among(TEST_WORDS, &word) && (at > 0 || word.contains("test")) || word == "spechelper"
            };
            stem.split('.').map(plain).enumerate().any(marks) && stem != name
                || stem.ends_with("-test")
                || stem.ends_with("_test")
        }
    }
}

fn is_tooling(project: &str, path: &str) -> bool {
    let inside = paths::below(project, path).unwrap_or(path);
    let (folder, name) = (paths::parent(inside), paths::file_name(inside));
    let outer: Vec<&str> = folder.split('/').take_while(|step| !among(SOURCE_FOLDERS, step)).collect();
    // Any folder of a Python project may be a package.
    let outside_packages = if Language::of(path) == Some(Language::Python) { 1 } else { usize::MAX };
    let is_config = [".config.", ".conf.", ".setup."].iter().any(|word| name.contains(word));
    outer.first().is_some_and(|top| among(TOOL_FOLDERS, top))
        || outer.iter().take(outside_packages).any(|step| among(SAMPLE_FOLDERS, step))
        || outer.iter().chain([&name]).any(|step| step.starts_with('.'))
        || folder.is_empty() && among(TOOL_FILES, name)
        || name.contains(".bench.")
        || is_config && outer.len() == folder.split('/').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_tooling_only_at_the_top_of_its_project() {
        let root = tempfile::tempdir().unwrap();
        let files = "api/pyproject.toml shop/__init__.py shop/setup.py shop/package.json crates/a/Cargo.toml \
            mock/mock_test.go";
        for file in files.split_whitespace() {
            crate::files::write(&root.path().join(file), b"").unwrap();
        }
        let roles = Roles::new(root.path(), &Config::default()).unwrap();
        let expected = [
            (Role::Tooling, "tasks.py api/tasks.py api/tools/x.py crates/a/build.rs web/vite.config.ts docs/conf.py"),
            (Role::Implementation, "shop/tasks.py shop/setup.py shop/tools/x.py shop/docs/views.py src/build.rs"),
            (Role::Implementation, "server/tasks/job.js src/app.config.ts shop/fixtures.py lib/test/x.rb mock/mock.go"),
            (
                Role::Test,
                "shop/tests.py src/db.mock.js spec/support/x.rb fake/db.go a/testdata/x.json mock/mock_test.go",
            ),
        ];
        for (role, files) in expected {
            files.split(' ').for_each(|file| assert_eq!(roles.of(file), role, "{file}"));
        }
    }
}
