//! Test runners: finding them, wiring them up, running locked tests, and reading what they report.

mod cargo;
mod confinement;
mod environment;
mod go;
pub mod network;
mod node;
mod pytest;
mod receipt;
mod ruby;
mod session;

pub use confinement::{Confinement, Overlay};
pub use receipt::{Outcome, Receipt, read_receipts};
pub use session::{RUN_VARIABLE, Session, Variables};

use crate::error::Result;
use crate::files::Edit;
use crate::process::Ending;
use crate::seal::{Language, Part};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

/// One test runner. `project` is always the repository path of a project's folder, as `detect` gave it.
///
/// Methods that take a [`Tree`] are static: they read only through it and start no process.
pub trait Stack: Sync {
    /// Stored in locks and used in config, so it never changes.
    fn name(&self) -> &'static str;

    /// The folders of this runner's projects, given every file of the repository, sorted.
    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>>;

    /// Whether the root holds a project that has no tests yet, and that [`Stack::detect`] will find once it is wired up.
    fn could_start(&self, _tree: &Tree, _files: &[String]) -> bool {
        false
    }

    /// Whether `file` may hold tests that this project runs. It is asked of every file, so it should not parse.
    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool>;

    /// Whether a run leaves `file` alone unless it has tests in that file, or below it.
    fn is_loaded_only_for_its_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        self.claims(tree, project, file)
    }

    /// The language of the tests, set up for this project.
    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>>;

    /// What all of the project's tests depend on: runner settings, which config wins, ambient code, the adapter.
    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>>;

    /// The files as they should be after `init`. Applying the result twice changes nothing more.
    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>>;

    /// Undoes [`Stack::wire`] outside `.forge/`.
    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>>;

    /// Whether `init`, of any release, has wired up the project for the tests in `file`.
    fn is_wired(&self, tree: &Tree, project: &str, file: &str) -> Result<bool>;

    /// Runs `session.tests` and gathers the evidence. A missing runner is an error; a failing build is a [`Run`].
    fn run(&self, session: &Session<'_>) -> Result<Run>;

    /// Runs all of the project's tests, locked or not, as its plain command would.
    fn run_suite(&self, session: &Session<'_>) -> Result<Suite>;

    /// The runner that [`Stack::run`] would use, with its version, or why there is none.
    fn describe_runner(&self, session: &Session<'_>) -> Result<String>;

    /// Lets the runner bring the project's lock file up to date, as it does before a run. No test runs.
    ///
    /// If the runner is broken, the run itself says so.
    fn refresh_lock_file(&self, session: &Session<'_>) {
        let _ = self.describe_runner(session);
    }

    /// Where a new adversarial test file belongs, so that the plain command runs it.
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String>;

    /// A few sentences and a small example that tell a model how to write a test file for this project.
    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String>;

    /// The shell command that runs the test file `file`, or else the whole suite, from the project's folder in any copy.
    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String>;

    /// Whether [`Stack::run`] cannot leave out the other tests of a file.
    fn runs_whole_files(&self) -> bool {
        false
    }

    /// What the test files that share a process with `file` have in common.
    fn process_of<'a>(&self, _file: &'a str) -> &'a str {
        ""
    }

    /// Arguments under which the runner shows a fault that a test with this text may otherwise pass over.
    fn detector_args(&self, _text: &str) -> &'static [&'static str] {
        &[]
    }

    /// `text`, for the new test file `file`, with new names for what other files of its namespace declare already.
    fn rename_clashes(&self, _tree: &Tree, _file: &str, text: &str) -> Result<Renamed> {
        Ok(Renamed { text: text.to_owned(), names: Vec::new() })
    }

    /// What else must change for the plain command to run the new test file `file`, which is already in `tree`.
    fn adopt(&self, _tree: &Tree, _project: &str, _file: &str) -> Result<Vec<Edit>> {
        Ok(Vec::new())
    }

    /// How to take the tests out of `file`, for a Breaker that must not see them. The project must still build.
    fn hide_tests(&self, tree: &Tree, project: &str, file: &str) -> Result<Option<Edit>> {
        Ok(self.claims(tree, project, file)?.then(|| Edit::remove(file)))
    }

    /// Tests that the runner collects from `files` and that `session.tests`, all that sealing found there, leave out.
    fn uncovered(&self, _session: &Session<'_>, _files: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The lines on which `file` has examples that the plain command runs as tests.
    fn doctests(&self, _tree: &Tree, _project: &str, _file: &str) -> Vec<usize> {
        Vec::new()
    }

    /// Anything more that the shim needs in order to recognise `tests` in a run.
    fn adapter_data(&self, _tree: &Tree, _project: &str, _tests: &[LockedTest]) -> Result<serde_json::Value> {
        Ok(serde_json::Value::Null)
    }

    /// Reads what the shim wrote into the folder `receipts` during a run of `tests`.
    fn receipts(&self, _tree: &Tree, _project: &str, _tests: &[LockedTest], receipts: &Path) -> Result<Vec<Receipt>> {
        read_receipts(receipts)
    }
}

/// Every supported runner.
pub fn all() -> impl Iterator<Item = &'static dyn Stack> {
    [cargo::STACKS, pytest::STACKS, node::STACKS, go::STACKS, ruby::STACKS].into_iter().flatten().copied()
}

pub fn named(name: &str) -> Option<&'static dyn Stack> {
    all().find(|stack| stack.name() == name)
}

/// A test that has to show a receipt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedTest {
    /// `file::name`.
    pub id: String,
    pub file: String,
    pub name: String,
    pub selector: String,
    pub cases: u32,
    pub condition: Option<String>,
    /// A person accepted that it fails. Under the plain command, the shim should keep that from failing the run.
    pub known_failure: bool,
}

/// What running some tests showed.
#[derive(Debug, Clone)]
pub struct Run {
    pub receipts: Vec<Receipt>,
    /// Why tests could not run or finish for an ordinary reason: a compile or import error, a crash, the time limit.
    /// Without one, a missing receipt counts as tampering.
    pub broken: Option<String>,
    /// The worst ending among the runner's processes. Success despite a failed receipt counts as tampering.
    pub ending: Ending,
    /// The runner was killed or died with its tests loaded and one of them under way, which has no receipt.
    pub died_in_a_test: bool,
    /// The runner's output, for people.
    pub log: String,
}

/// A file's text after a renaming, and each old name with its new one.
pub struct Renamed {
    pub text: String,
    pub names: Vec<(String, String)>,
}

/// The result of a whole suite, by test names that are stable from run to run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Suite {
    pub passed: BTreeSet<String>,
    pub failed: BTreeSet<String>,
    /// As in [`Run::broken`].
    pub broken: Option<String>,
    pub log: String,
}

/// A new test file that needs a place.
#[derive(Debug, Clone, Copy)]
pub struct TestWish<'a> {
    /// Lowercase letters, digits and underscores, starting with a letter.
    pub slug: &'a str,
    pub round: u32,
    /// The user's `--test-dir`, as a repository path.
    pub dir: Option<&'a str>,
    /// The source file under attack, where a test has to sit in its package.
    pub subject: Option<&'a str>,
}
