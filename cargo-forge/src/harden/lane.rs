//! What the loop asks of a lane. Lanes are untrusted: nothing that one says counts until it has been run.

use crate::error::Result;
use crate::severity::Severity;
use crate::stack::Confinement;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// A lane that attacks code with tests.
pub trait Breaker: Sync {
    fn name(&self) -> &str;

    /// Whether it can attack a project of this stack.
    fn attacks(&self, stack: &str) -> bool;

    /// An error means that the lane broke down, which is not the same as finding nothing.
    fn attack(&self, brief: &Brief<'_>) -> Result<Attack>;

    /// Another try at a test that did not build or load, for a lane that could not run it itself.
    fn repair(&self, _brief: &Brief<'_>, _hypothesis: &Hypothesis, _error: &str) -> Result<Attack> {
        Ok(Attack::default())
    }

    /// A short search near the inputs of [`Brief::earlier`] alone, for a lane that can replay them.
    fn revisit(&self, _brief: &Brief<'_>) -> Result<Attack> {
        Ok(Attack::default())
    }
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
    /// The instructions for a lane that reads text.
    pub prompt: &'a str,
    /// Applies to all code under test that the lane runs.
    pub confinement: &'a Confinement,
    /// Takes a few words on what the lane is doing now.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

#[derive(Debug, Clone, Default)]
pub struct Attack {
    /// Worst first.
    pub hypotheses: Vec<Hypothesis>,
    /// For the report: what was reached, what was left out and why, and crashes that are not bugs.
    pub notes: Vec<String>,
    /// The [`Hypothesis::replay`] of each earlier finding whose calls the lane could still make.
    pub revisited: Vec<String>,
    /// Those among them whose own input still panics, when the lane and not the test makes the calls.
    pub unfixed: Vec<String>,
}

/// A claimed bug. It becomes a finding once the proof gate has passed its test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hypothesis {
    pub title: String,
    /// Names the test file: lowercase letters, digits and underscores.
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
    /// The whole text of a new test file. The loop chooses its path.
    pub test: String,
    /// Whatever the lane needs in order to search near this input again.
    pub replay: String,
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

    /// Whether it works in the workspace itself, and so can run its own tests.
    fn has_tools(&self) -> bool;

    /// What would keep it from working, found without spending anything.
    fn examine(&self) -> Result<String>;
}

pub struct Job<'a> {
    pub role: Role,
    pub round: u32,
    pub prompt: &'a str,
    pub workspace: &'a Path,
    /// The files that matter most, for a lane that cannot look around.
    pub reading: &'a [String],
    pub time: Option<Duration>,
    pub isolation: &'a super::Isolation,
}

/// What a lane has reported spending, in US dollars.
#[derive(Default)]
pub struct Meter(Mutex<f64>);

impl Meter {
    pub fn add(&self, cost_usd: f64) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) += cost_usd;
    }

    /// The cost since the last call.
    pub fn take(&self) -> f64 {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
