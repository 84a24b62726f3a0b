use super::review;
use crate::config::Config;
use crate::error::{Context, Error, Exit, Remedy, Result};
use crate::harden::prove;
use crate::harden::run::{Resumption, Run};
use crate::harden::state::Options;
use crate::locks::Selection;
use crate::repo::Repo;
use crate::report::{Finding, Report};
use crate::tree::{Tree, decode};
use crate::trust::{CheckOptions, Inspection};
use std::path::PathBuf;

/// Attack the code with failing tests, lock those that prove a bug, and have a Builder fix them
///
/// All work happens in a copy. With no lane named, the built-in Breaker attacks Rust, Go, Python or JavaScript, with no model.
/// A lane is claude, codex, gemini, cursor, copilot, opencode, llama, ollama, openai, openrouter or anthropic, each with
/// an optional :MODEL; builtin; cmd:COMMAND; or a [lane.NAME] of .forge/config.toml.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo forge harden
  cargo forge harden --base main --breaker codex --builder claude
  cargo forge harden 'implement JWT refresh' --builder claude --breaker gemini --rounds 5
  cargo forge harden --breaker ollama:qwen3-coder --local-only --jobs 1")]
pub struct Harden {
    /// What the Builder should implement first
    task: Option<String>,
    /// Attack the code as it is; a task then only says what it should do
    #[arg(long)]
    harden: bool,
    /// Attack what changed since this branch or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Keep to this file or folder; repeatable
    #[arg(long, value_name = "PATH")]
    path: Vec<String>,
    /// The lane that writes and fixes code
    #[arg(long, value_name = "LANE")]
    builder: Option<String>,
    /// A lane that attacks; repeatable
    #[arg(long, value_name = "LANE")]
    breaker: Vec<String>,
    /// A lane that reads the final patch
    #[arg(long, value_name = "LANE")]
    auditor: Option<String>,
    /// A file with invariants and approved behaviour, for every lane to read
    #[arg(long, value_name = "FILE")]
    invariants: Option<PathBuf>,
    /// The most rounds [default: 5, or 1 with no Builder]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Where new tests go
    #[arg(long, value_name = "DIR")]
    test_dir: Option<String>,
    /// How long the built-in Breaker searches in each round
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    budget: u64,
    /// Repeats the built-in Breaker's search
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Also lock what the built-in Breaker only suspects in a published library, such as a stack overflow on deep nesting
    #[arg(long)]
    suspects: bool,
    /// How many lanes work at once; 1 suits a single GPU
    #[arg(long, value_name = "N", default_value_t = 64, hide_default_value = true, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// End the loop after this long
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// End the loop when the lanes have reported this cost
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
    /// Refuse any lane that could send code off this machine
    #[arg(long)]
    local_only: bool,
    /// Go on with a run that was cut short, by default the last; it keeps its options, apart from the limits
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "last", conflicts_with_all = ["task", "base", "builder", "breaker", "auditor", "rounds", "path", "suspects"])]
    resume: Option<String>,
    /// Apply the result without asking
    #[arg(long, short)]
    yes: bool,
}

fn amount(text: &str) -> std::result::Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("give a number of dollars, such as 2.50")
}

impl Harden {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let run = match &self.resume {
            Some(id) => {
                let limits = Resumption {
                    local_only: self.local_only,
                    time_limit_seconds: self.time_limit,
                    max_cost_usd: self.max_cost,
                };
                Run::resume(&repo, id, &limits)?
            }
            None => {
                let options = self.options(&repo)?;
                let inspection = match repo.is_initialised() {
                    true => Inspection::of(&repo, &CheckOptions::default(), &Selection::default())?,
                    false => Inspection::unjudged(&repo, &CheckOptions::default())?,
                };
                inspection.ledger.store.require_current()?;
                let findings = inspection.findings();
                if Finding::worst(&findings) != Exit::Good {
                    return Ok(Report { findings, ..Report::new("nothing was started, since the locks do not hold") });
                }
                Run::start(&repo, options)?
            }
        };
        review::offer(&repo, &run.finish()?, self.yes, Default::default())
    }

    fn options(&self, repo: &Repo) -> Result<Options> {
        let config = Config::load(&Tree::open(&repo.root))?;
        let builder = self.builder.clone().or_else(|| config.harden.builder.clone());
        let task = self.task.clone().unwrap_or_default();
        if !task.is_empty() && !self.harden && builder.is_none() {
            return Err(Error::new("a task needs a Builder")
                .remedy("name one, such as `--builder claude`, or pass --harden to attack code that exists"));
        }
        let read = |path: &PathBuf| {
            let bytes = std::fs::read(path).cannot(|| format!("read {}", path.display()));
            decode(&path.to_string_lossy(), &bytes.remedy("give --invariants a text file")?)
        };
        let test_dir = self.test_dir.as_deref().map(|dir| repo.path_of(dir)).transpose()?;
        let focus = self.path.iter().map(|path| repo.path_of(path)).collect::<Result<Vec<_>>>()?;
        if let Some(missing) = focus.iter().find(|path| !repo.root.join(path).exists()) {
            return Err(Error::new(format!("{missing} does not exist")).remedy("check the spelling"));
        }
        Ok(Options {
            task,
            attack_only: self.harden,
            invariants: self.invariants.as_ref().map(read).transpose()?.unwrap_or_default(),
            base: self.base.clone(),
            focus: if focus.iter().any(String::is_empty) { Vec::new() } else { focus },
            rounds: self.rounds.unwrap_or(if builder.is_some() { 5 } else { 1 }),
            builder,
            breakers: if self.breaker.is_empty() { config.harden.breakers.clone() } else { self.breaker.clone() },
            auditor: self.auditor.clone().or_else(|| config.harden.auditor.clone()),
            test_dir: test_dir.or_else(|| config.harden.test_dir.clone()),
            budget_seconds: self.budget,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            locks_suspects: self.suspects || config.harden.suspects,
            jobs: self.jobs.into(),
            time_limit_seconds: self.time_limit,
            max_cost_usd: self.max_cost,
            local_only: self.local_only || config.harden.local_only,
        })
    }
}

/// Put new tests through the proof gate, and lock those that show a real bug
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge prove tests/adversarial/test_replay.py\n  cargo forge prove tests/test_prompt.py --repeat 20 --pass-rate 0.9"
)]
pub struct Prove {
    /// Files, folders or test ids
    #[arg(value_name = "PATH|ID", required = true)]
    paths: Vec<String>,
    /// How often to run each test [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// For a subject that is random by nature: a test shows a bug if it passes less than this share of the runs
    #[arg(long, value_name = "SHARE", requires = "repeat", value_parser = share)]
    pass_rate: Option<f64>,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| *share > 0.0 && *share <= 1.0)
        .ok_or("give a number above 0 and up to 1, such as 0.9")
}

impl Prove {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        prove::prove(&repo, &Selection::parse(&repo, &self.paths)?, self.repeat, self.pass_rate)
    }
}

/// What the proof gate starts inside the sandbox, around a test command
#[derive(clap::Args)]
pub struct WatchNetwork {
    log: PathBuf,
    #[arg(long)]
    port: Vec<u16>,
    #[arg(last = true, required = true)]
    command: Vec<std::ffi::OsString>,
}

impl WatchNetwork {
    pub fn run(self) -> u8 {
        let mut command = std::process::Command::new(&self.command[0]);
        crate::stack::network::watch(&self.log, &self.port, command.args(&self.command[1..]))
    }
}
