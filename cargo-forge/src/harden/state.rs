//! All that a run knows, saved after each step so that `--resume` can go on from there.

use super::lane::Hypothesis;
use crate::copy::{Difference, Snapshot};
use crate::error::{Context, Error, Remedy, Result};
use crate::files;
use crate::locks::Project;
use crate::repo::Repo;
use crate::report::{Finding, TestResult};
use crate::severity::Severity;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub task: String,
    /// The task describes code that exists, so no Builder starts on it.
    pub attack_only: bool,
    pub invariants: String,
    pub base: Option<String>,
    /// Repository paths to keep to.
    pub focus: Vec<String>,
    pub builder: Option<String>,
    pub breakers: Vec<String>,
    pub auditor: Option<String>,
    pub rounds: u32,
    pub test_dir: Option<String>,
    pub budget_seconds: u64,
    pub seed: u64,
    pub locks_suspects: bool,
    pub jobs: usize,
    pub time_limit_seconds: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub local_only: bool,
}

impl Options {
    /// Whether an agent or a model takes part.
    pub fn has_lanes(&self) -> bool {
        self.builder.is_some()
            || self.auditor.is_some()
            || self.breakers.iter().any(|name| name != super::lanes::BUILTIN)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Baseline,
    Task,
    Attack,
    Fix,
    Simplify,
    Audit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    RanDry,
    /// The Breakers found nothing new, but a grave claim is unsettled or a test that was locked earlier fails.
    Unsettled,
    #[default]
    RoundLimit,
    TimeLimit,
    CostLimit,
    BreakersFailed,
    BuilderFailed,
    BuilderCheated,
}

/// A bug whose test passed the proof gate.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proven {
    pub number: usize,
    pub round: u32,
    pub lane: String,
    /// The folder of the project that its Breaker set out from.
    pub attacked: String,
    pub stack: String,
    pub project: String,
    pub test_file: String,
    /// The ids of its locks.
    pub tests: Vec<String>,
    /// The ids of its tests on other inputs. They join `tests` when the Builder has had its last turn.
    pub variants: Vec<String>,
    /// It had variants that could not be hidden, and so are among `tests`.
    pub variants_were_shown: bool,
    /// How many variants fail although `tests` pass.
    pub failing_variants: usize,
    /// How the test failed.
    pub failure: String,
    /// Its test never ends, or takes the runner down.
    pub ends_the_run: bool,
    /// Its test fails reliably only with these.
    pub runner_args: Vec<String>,
    pub fixed: bool,
    pub dispute: Option<String>,
    /// The test file, and whatever else had to change for it to run.
    pub files: Vec<Difference>,
    /// The helpers and data that its tests use, whichever finding brought them.
    pub needs: Vec<String>,
    /// What its variants add to `files`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Difference>,
    #[serde(flatten)]
    pub claim: Hypothesis,
}

impl Proven {
    pub fn project(&self) -> Result<Project> {
        Project::named(&self.stack, &self.project)
    }

    /// Its variants may have ended up in a second file.
    pub fn test_files(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter_map(|id| Some(id.split_once("::")?.0))
    }

    pub fn is_open(&self) -> bool {
        !self.fixed && self.dispute.is_none()
    }
}

/// A claim whose test was turned away.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unproven {
    pub lane: String,
    pub title: String,
    pub input: String,
    pub reason: String,
    /// The code held, the bug is known, or its Breaker withdrew it; there is nothing left to prove.
    pub settled: bool,
    pub severity: Severity,
    pub file: String,
    pub line: Option<usize>,
    /// The text of its test file.
    pub test: String,
}

/// A claim need not name its source file.
pub fn may_be_one_file(first: &str, second: &str) -> bool {
    first == second || first.is_empty() || second.is_empty()
}

/// The claims that no later turn has proven or settled under the same title and source file, each as it was last tried.
pub fn unsettled<'a>(rounds: &'a [Round], findings: &[Proven]) -> Vec<&'a Unproven> {
    let mut open: Vec<&Unproven> = Vec::new();
    for round in rounds {
        let is_like = |old: &Unproven, title: &str, file: &str| {
            old.title.eq_ignore_ascii_case(title) && may_be_one_file(&old.file, file)
        };
        let proven = || findings.iter().filter(|finding| finding.round == round.number).map(|finding| &finding.claim);
        let is_proven = |old: &Unproven| proven().any(|new| is_like(old, &new.title, &new.file));
        open.retain(|old| !is_proven(old) && !round.unproven.iter().any(|new| is_like(old, &new.title, &new.file)));
        // Within a round, a finding is no second try at a claim, so a title alone shows nothing.
        let has_a_twin = |it: &Unproven| {
            proven().any(|new| !it.file.is_empty() && new.file == it.file && is_like(it, &new.title, &new.file))
        };
        open.extend(round.unproven.iter().filter(|claim| !claim.settled && !has_a_twin(claim)));
    }
    open
}

/// A change that the Builder made after the task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// The numbers of the findings that it was made for. None means that it had another reason.
    pub findings: Vec<usize>,
    pub files: Vec<Difference>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    pub number: u32,
    pub proven: usize,
    pub unproven: Vec<Unproven>,
    /// What went wrong with each Breaker that broke down.
    pub failed_lanes: Vec<String>,
    pub working_lanes: usize,
    pub fixed: usize,
    pub leads: Vec<super::lane::Lead>,
    pub notes: Vec<String>,
}

impl Round {
    pub fn ran_dry(&self) -> bool {
        self.proven == 0 && self.failed_lanes.is_empty() && self.unproven.iter().all(|claim| claim.settled)
    }
}

/// A Builder's turn that was sent back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Incident {
    pub round: u32,
    pub tampering: bool,
    /// Its work was kept, and hidden variants still failed.
    pub too_narrow: bool,
    pub reason: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub options: Options,
    pub stage: Stage,
    pub ending: Ending,
    /// The user's tree when the run began.
    pub checkpoint: Snapshot,
    /// What the change under attack is measured from.
    pub base: Snapshot,
    /// The work before any fix.
    pub built: Snapshot,
    /// The work as the Breakers last saw it, with their tests. All that the Builder has done since is audited as one.
    pub attacked: Snapshot,
    pub current: Snapshot,
    /// What the run has changed in order to wire up the projects.
    pub wiring: Vec<Difference>,
    /// As [`crate::copy::Origin::is_copied_whole`].
    pub copies_whole_tree: bool,
    /// The ids of the locked tests that pass only outside the sandbox.
    pub beyond_the_sandbox: Vec<String>,
    pub warnings: Vec<Finding>,
    /// The tests that were locked before the run and do not pass, what is reported of them, and the Builder's objections.
    pub older_results: Vec<TestResult>,
    pub older_failures: Vec<Finding>,
    pub older_disputes: BTreeMap<String, String>,
    /// Those among them that never end or take the runner down, and so are left out of every run.
    pub older_runaways: Vec<TestResult>,
    /// The tests that passed until a Builder's turn took them away.
    pub removed_tests: Vec<String>,
    pub steps: Vec<Step>,
    pub auditor_was_answered: bool,
    /// A Builder's turn was cut short, and its copy holds what it had done.
    pub turn_is_open: bool,
    pub rounds: Vec<Round>,
    pub findings: Vec<Proven>,
    pub incidents: Vec<Incident>,
    pub cost_usd: f64,
    pub seconds: f64,
}

impl State {
    pub fn unsettled(&self) -> Vec<&Unproven> {
        unsettled(&self.rounds, &self.findings)
    }
}

/// A run's folder, outside the user's tree.
#[derive(Debug, Clone)]
pub struct RunDir {
    pub id: String,
    pub path: PathBuf,
}

impl RunDir {
    pub fn create(repo: &Repo) -> Result<Self> {
        let id = format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..));
        let path = repo.work_dir().join("runs").join(&id);
        let created = std::fs::create_dir_all(&path).cannot(|| format!("create {}", path.display()));
        created.remedy("point XDG_STATE_HOME at a writable folder")?;
        Ok(Self { id, path })
    }

    /// Oldest first.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let entries =
            repo.work_dirs().into_iter().filter_map(|dir| std::fs::read_dir(dir.join("runs")).ok()).flatten().flatten();
        let mut runs: Vec<Self> = entries
            .map(|entry| Self { id: entry.file_name().to_string_lossy().into_owned(), path: entry.path() })
            .collect();
        runs.retain(|run| run.is_finished() || run.path.join("state.json").exists());
        runs.sort_by_cached_key(|run| {
            (run.id.get(..15).map(str::to_owned), std::fs::metadata(&run.path).and_then(|meta| meta.created()).ok())
        });
        runs
    }

    /// The run with this id, or with an id that ends so; `last` is the newest.
    pub fn find(repo: &Repo, id: &str) -> Result<Self> {
        let found = Self::all(repo).into_iter().rfind(|run| id == "last" || (id.len() >= 4 && run.id.ends_with(id)));
        found.ok_or_else(|| {
            Error::new(format!("this tree has no run `{id}`")).remedy("`cargo forge review` lists the runs")
        })
    }

    pub fn evidence(&self) -> PathBuf {
        self.path.join("evidence")
    }

    pub fn is_finished(&self) -> bool {
        self.evidence().is_dir()
    }

    pub fn save(&self, state: &State) -> Result<()> {
        files::write(&self.path.join("state.json"), &serde_json::to_vec(state).cannot(|| "save the run".into())?)
    }

    pub fn load(&self) -> Result<State> {
        let attempt = || format!("read the state of run {}", self.id);
        let state =
            serde_json::from_slice(&std::fs::read(self.path.join("state.json")).cannot(attempt)?).cannot(attempt);
        state.remedy("start a new run")
    }
}
