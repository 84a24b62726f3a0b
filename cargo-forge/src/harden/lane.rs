//! What the loop asks of a lane. Lanes are untrusted: nothing that one says counts until it has been run.

use super::lanes::Lane;
use crate::copy::Copy;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::locks::Project;
use crate::report::TestResult;
use crate::severity::Severity;
use crate::stack::Confinement;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A lane that attacks code with tests.
pub trait Breaker: Sync {
    fn name(&self) -> &str;

    /// The agent or model behind it, if it has one. Such a lane is paid for, and gets several turns with different angles.
    fn prompted(&self) -> Option<&Lane> {
        None
    }

    /// Those of `projects` at which it would start an attack. An error says why there is none.
    fn targets(&self, _tree: &Tree, projects: &[Project]) -> Result<Vec<Project>> {
        Ok(projects.to_vec())
    }

    /// An error means that the lane broke down, which is not the same as finding nothing.
    fn attack(&self, brief: &Brief<'_>) -> Result<Attack>;

    /// Another try at the claims that were turned away. Its copy is as the attack left it.
    fn repair(&self, brief: &Brief<'_>, feedback: &Feedback) -> Result<Attack>;

    /// Whether it has a search to offer in [`Breaker::revisit`].
    fn revisits(&self) -> bool {
        false
    }

    /// A short search near the inputs of `fixed`, which are among [`Brief::earlier`].
    fn revisit(&self, _brief: &Brief<'_>, _fixed: &[Hypothesis]) -> Result<Attack> {
        Ok(Attack::default())
    }
}

/// What a Breaker is told before its repair turn.
#[derive(Default)]
pub struct Feedback {
    /// Each with the reason.
    pub refused: Vec<(Hypothesis, String)>,
    /// What else is wrong with its work.
    pub remarks: Vec<String>,
}

/// All that a Breaker is told.
pub struct Brief<'a> {
    /// The lane's own copy of the repository, without tests or history. The path is the same in every round.
    pub workspace: &'a Path,
    pub stack: &'a str,
    /// The project's folder within `workspace`.
    pub project: &'a str,
    /// What the config adds to the arguments of the stack's test runner.
    pub runner_args: &'a [String],
    /// A folder for builds, which lasts for the whole run.
    pub cache_dir: &'a Path,
    pub round: u32,
    pub seed: u64,
    /// For the search itself; building comes on top.
    pub budget: Duration,
    pub jobs: usize,
    /// Faults that a published library may mean to leave are wanted too.
    pub locks_suspects: bool,
    /// Repository paths to keep to. Empty means the whole project.
    pub focus: &'a [String],
    /// The lines that the change under attack touched, by repository path.
    pub changed: &'a [(String, RangeInclusive<usize>)],
    /// The findings that this lane proved in earlier rounds. A Builder may have fixed them since, perhaps too narrowly.
    pub earlier: &'a [Hypothesis],
    /// The tests that earlier runs locked, and that fail.
    pub failing: &'a [TestResult],
    /// The project as it is, with its tests. Only a lane that no model is behind may read them.
    pub with_tests: &'a Tree,
    /// The user's `--test-dir`.
    pub test_dir: Option<&'a str>,
    /// How to start the language's interpreter or build tool in `workspace`.
    pub toolchain: &'a (dyn Fn() -> Result<Toolchain> + Sync),
    /// The same in a copy of the project as it was before the change, which is made for the purpose.
    pub at_the_base: &'a (dyn Fn() -> Result<Toolchain> + Sync),
    /// The instructions for a lane that reads text.
    pub prompt: &'a str,
    /// Puts a prompt to a lane in this workspace, within the run's limits, and keeps both sides for the evidence.
    pub ask: &'a (dyn Fn(&Lane, &str) -> Result<String> + Sync),
    /// Applies to all code under test that the lane runs.
    pub confinement: &'a Confinement,
    /// Takes a few words on what the lane is doing now.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

pub struct Toolchain {
    /// Of the copy.
    pub root: PathBuf,
    pub command: Command,
}

/// A failure that may be a bug, and is not locked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lead {
    pub title: String,
    /// The calls that fail.
    pub input: String,
    pub file: String,
    pub line: usize,
    /// Why it is no finding.
    pub reason: String,
    /// From 1, for those that are likeliest to be bugs.
    pub rank: u32,
    /// `--suspects` would lock it.
    pub is_suspect: bool,
}

impl std::fmt::Display for Lead {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let input = super::prompts::abridged(&self.input, 300).replace('\n', " ");
        write!(f, "{} at {}:{}, but {}: `{input}`", self.title, self.file, self.line, self.reason)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Attack {
    /// Worst first.
    pub hypotheses: Vec<Hypothesis>,
    /// Likeliest first.
    pub leads: Vec<Lead>,
    /// For the report: what was reached, and what was left out and why.
    pub notes: Vec<String>,
    /// The [`Hypothesis::replay`] of each earlier finding whose calls the lane could still make.
    pub revisited: Vec<String>,
    /// Those among them whose own input still panics, when the lane and not the test makes the calls.
    pub unfixed: Vec<String>,
    /// Why the fixes that it has revisited cannot stand.
    pub objection: Option<String>,
    /// The titles of the claims that it takes back.
    pub withdrawn: Vec<String>,
    /// It broke down, but only after it had reported `hypotheses`.
    pub breakdown: Option<Error>,
}

/// A claimed bug. It becomes a finding once the proof gate has passed its test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hypothesis {
    pub title: String,
    /// A name for its test file, where the loop has to choose one.
    pub slug: String,
    pub severity: Severity,
    pub input: String,
    pub observed: String,
    pub expected: String,
    /// The promise that the code breaks, and where it is made.
    pub contract: String,
    pub root_cause: String,
    pub suggested_fix: String,
    /// The repository path of the faulty source file, and the line if it is known.
    pub file: String,
    pub line: Option<usize>,
    /// The whole text of a test file that shows it.
    pub test: String,
    /// Whatever the lane needs in order to search near this input again.
    pub replay: String,
    #[serde(skip)]
    pub layout: Layout,
}

/// Where a claim's tests are. By default it has all of [`Hypothesis::test`], and the loop chooses a path for that.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    /// The repository path at which the lane wrote the file.
    pub path: Option<String>,
    /// The name of the module under attack and the text of its file, if the tests should go there with others.
    pub module: Option<(String, String)>,
    /// The names of the tests that the Builder is shown, and of those on other inputs that it is not.
    pub tests: Vec<String>,
    pub variants: Vec<String>,
    /// Other new files that the lane made, among them the data that the tests read.
    pub new_files: Vec<Edit>,
    /// The files that it changed, or made where git ignores them. No test can bring these along.
    pub other_files: Vec<Edit>,
}

impl Hypothesis {
    /// The text of the file that goes through the gate.
    pub fn file_text(&self) -> &str {
        self.layout.module.as_ref().map_or(&self.test, |(_, text)| text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Builder,
    Breaker,
    Auditor,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        ["builder", "breaker", "auditor"][self as usize]
    }
}

/// A lane that reads a prompt: an agent's command line, or a model over HTTP. It can play any role.
pub trait Agent: Sync {
    /// Its answer. When it returns, a Builder's edits are in the workspace, and `meter` has the cost, even of a failure.
    fn ask(&self, job: &Job<'_>, meter: &Meter) -> Result<String>;

    /// The prompt as it is sent.
    fn full_prompt(&self, job: &Job<'_>) -> Result<String> {
        Ok(job.prompt.to_owned())
    }

    /// Whether it works in the workspace itself, and so can run its own tests.
    fn has_tools(&self) -> bool;

    /// What it tells of its spending.
    fn reports(&self) -> Reports;

    /// What would keep it from working, found without spending anything.
    fn examine(&self) -> Result<String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reports {
    Cost,
    Tokens,
    Nothing,
}

pub struct Job<'a> {
    pub role: Role,
    pub round: u32,
    pub prompt: &'a str,
    pub workspace: &'a Path,
    /// The copy whose root `workspace` is, unless that is an empty folder.
    pub copy: Option<&'a Copy>,
    /// The files that matter most, for a lane that cannot look around.
    pub reading: &'a [String],
    /// The shell commands that run the tests, a line each.
    pub test_commands: &'a str,
    pub time: Option<Duration>,
    pub isolation: &'a super::Isolation,
    /// Takes the prompt as the lane got it, and its answer or its failure.
    pub transcript: &'a (dyn Fn(&str, &str) + Sync),
}

/// What a lane has spent, in US dollars.
#[derive(Default)]
pub struct Meter {
    spent: Mutex<f64>,
    /// For a million tokens of input, and of output.
    pub prices: Option<[f64; 2]>,
}

impl Meter {
    pub fn with_prices(prices: Option<[f64; 2]>) -> Self {
        Self { prices, ..Self::default() }
    }

    /// Counts one request: by its tokens where there are prices, and else by the cost that the lane reports.
    pub fn add(&self, reported: Option<f64>, tokens: [Option<f64>; 2]) {
        let by_tokens = self
            .prices
            .filter(|_| tokens != [None; 2])
            .map(|[input, output]| (tokens[0].unwrap_or(0.0) * input + tokens[1].unwrap_or(0.0) * output) / 1e6);
        *self.spent() += by_tokens.or(reported).unwrap_or(0.0);
    }

    /// The cost since it was last taken.
    pub fn read(&self) -> f64 {
        *self.spent()
    }

    pub fn take(&self) -> f64 {
        std::mem::take(&mut self.spent())
    }

    fn spent(&self) -> MutexGuard<'_, f64> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
