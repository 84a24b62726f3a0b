//! Test runners: finding them, wiring them up, running locked tests, and reading what they report.

mod cargo;
mod confinement;
mod environment;
mod go;
pub mod network;
mod node;
pub mod observation;
mod python;
mod receipt;
mod ruby;
mod session;
mod traits;
mod version;

pub use confinement::{Confinement, Overlay};
pub use receipt::{Outcome, Receipt};
pub use session::{RUN_VARIABLE, Session, Variables};
pub use traits::{Authoring, Runner, Setup, Stack};
pub use version::Version;

use crate::process::Ending;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Every supported runner.
pub fn all() -> impl Iterator<Item = &'static dyn Stack> {
    [cargo::STACKS, python::STACKS, node::STACKS, go::STACKS, ruby::STACKS].into_iter().flatten().copied()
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

/// What a run under the plain command showed.
#[derive(Debug, Default)]
pub struct PlainRun {
    pub receipts: Vec<Receipt>,
    /// The user picked no subset and the run was not cut short, so every locked test must have a receipt.
    pub is_whole: bool,
}

/// What a runner finds without running it.
#[derive(Debug, Default)]
pub struct Collection {
    /// Each starts with its file and `::`, where that is known.
    pub tests: BTreeSet<String>,
    /// Descriptions of other things that wiring must not change.
    pub facts: BTreeSet<String>,
    /// Why the list may be incomplete.
    pub broken: Option<String>,
    pub log: String,
}

impl Collection {
    /// What a process listed. It has failed if it did not succeed.
    pub fn listed(tests: impl IntoIterator<Item = String>, finished: &crate::process::Finished) -> Self {
        let broken = (!finished.succeeded()).then(|| format!("it {}", finished.ending));
        Self { tests: tests.into_iter().collect(), broken, log: finished.log(), ..Self::default() }
    }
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
