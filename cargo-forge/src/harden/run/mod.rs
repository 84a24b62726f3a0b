//! The loop itself. It keeps the locks in its own memory, works in copies, and judges only by running things.

mod admit;
mod assign;
mod attack;
mod baseline;
mod build;
mod builds;
mod candidate;
mod conclude;
mod findings;
mod jobs;
mod judge_turn;
mod older_runaways;
mod placement;
mod results;
mod revisit;
mod setup;
mod targets;
mod view;

pub use setup::Resumption;

use super::Isolation;
use super::evidence::Evidence;
use super::gate::Gate;
use super::lane::{Breaker, Job, Role};
use super::lanes::Lane;
use super::state::{Ending, Proven, RunDir, Stage, State};
use crate::config::Config;
use crate::copy::{Blobs, Copy, Origin, Purpose};
use crate::error::{Error, Result};
use crate::locks::verify::RunContext;
use crate::locks::{Project, Store};
use crate::repo::Repo;
use crate::report::Progress;
use crate::tree::Tree;
use crate::{files, paths, platform, process};
use builds::Builds;
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR};
use results::Results;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// How long a turn may go on past the run's time limit, to finish what it is writing.
const GRACE: Duration = Duration::from_secs(30);

pub struct Run<'a> {
    repo: &'a Repo,
    dir: RunDir,
    state: State,
    config: Arc<Config>,
    blobs: Blobs,
    origin: Arc<Origin>,
    builds: Builds,
    /// Where everything is judged. No lane works here.
    work: Copy,
    /// The projects whose tests are run. A round may attack fewer.
    projects: Vec<Project>,
    store: Store,
    builder: Option<Lane>,
    breakers: Vec<Box<dyn Breaker>>,
    auditor: Option<Lane>,
    isolation: Isolation,
    /// How `state.current` fares, once that has been measured.
    results: Option<Results>,
    progress: Progress,
    logs_written: AtomicUsize,
    last_step: Instant,
    _turn: std::fs::File,
}

impl Run<'_> {
    /// Goes on from the saved stage to the end, and leaves the evidence.
    pub fn finish(mut self) -> Result<Evidence> {
        let id = self.dir.id.clone();
        let resumable = |error: Error| {
            let first = error.remedy.as_ref().map_or(String::new(), |remedy| format!("{remedy}; then "));
            error.remedy(format!("{first}`cargo forge harden --resume {id}` goes on; your tree is untouched"))
        };
        while self.state.stage != Stage::Audit {
            self.state.stage = match self.step() {
                // The remedy is a change to the user's tree, which only a new run would see.
                Err(error) if self.state.stage == Stage::Baseline && process::check_interrupt().is_ok() => {
                    let _ = std::fs::remove_dir_all(&self.dir.path);
                    return Err(error);
                }
                next => next.map_err(resumable)?,
            };
            self.save()?;
        }
        self.conclude().map_err(resumable)
    }

    fn step(&mut self) -> Result<Stage> {
        let next = match self.state.stage {
            Stage::Baseline => self.take_baseline().map(|()| Stage::Task)?,
            Stage::Task if !self.has_a_task_to_build() => Stage::Attack,
            Stage::Task => match self.build_task()? {
                Some(ending) => self.end(ending, Stage::Audit),
                None => Stage::Attack,
            },
            Stage::Attack => match self.limit_reached() {
                Some(ending) => self.end(ending, Stage::Audit),
                None => self.attack().map(|()| Stage::Fix)?,
            },
            Stage::Fix => match self.fix()?.or_else(|| self.reason_to_stop()) {
                Some(ending) => self.end(ending, Stage::Simplify),
                None => Stage::Attack,
            },
            Stage::Simplify => self.simplify().map(|()| Stage::Audit)?,
            Stage::Audit => Stage::Audit,
        };
        process::check_interrupt().map(|()| next)
    }

    fn end(&mut self, ending: Ending, next: Stage) -> Stage {
        self.state.ending = ending;
        next
    }

    fn reason_to_stop(&self) -> Option<Ending> {
        let State { rounds, options, findings, .. } = &self.state;
        let last = rounds.last()?;
        let is_last = last.number >= options.rounds;
        let still_fixing = last.fixed > 0 && findings.iter().any(Proven::is_open);
        // A lane gets one more round to recover.
        let keeps_failing = rounds.iter().rev().take(2).filter(|round| round.working_lanes == 0).count() == 2;
        if last.ran_dry() && (is_last || !still_fixing) {
            Some(Ending::RanDry)
        } else if last.working_lanes == 0 && (is_last || keeps_failing) {
            Some(Ending::BreakersFailed)
        } else if is_last {
            Some(Ending::RoundLimit)
        } else {
            self.limit_reached()
        }
    }

    fn limit_reached(&self) -> Option<Ending> {
        if self.time_left() == Some(Duration::ZERO) {
            return Some(Ending::TimeLimit);
        }
        self.state.options.max_cost_usd.is_some_and(|most| self.cost_usd() >= most).then_some(Ending::CostLimit)
    }

    fn cost_usd(&self) -> f64 {
        self.lanes().fold(self.state.cost_usd, |cost, lane| cost + lane.meter.read())
    }

    fn time_left(&self) -> Option<Duration> {
        let used = Duration::from_secs_f64(self.state.seconds) + self.last_step.elapsed();
        self.state.options.time_limit_seconds.map(|limit| Duration::from_secs(limit).saturating_sub(used))
    }

    fn read_meters(&mut self) {
        self.state.cost_usd += self.lanes().fold(0.0, |cost, lane| cost + lane.meter.take());
    }

    /// The agents and models of this run.
    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.builder.iter().chain(self.breakers.iter().filter_map(|breaker| breaker.prompted())).chain(&self.auditor)
    }

    fn has_a_task_to_build(&self) -> bool {
        !self.state.options.task.is_empty() && !self.state.options.attack_only
    }

    fn open_findings(&self) -> impl Iterator<Item = &Proven> {
        self.state.findings.iter().filter(|finding| finding.is_open())
    }

    fn save(&mut self) -> Result<()> {
        self.read_meters();
        self.state.seconds += std::mem::replace(&mut self.last_step, Instant::now()).elapsed().as_secs_f64();
        self.dir.save(&self.state)
    }

    fn round(&self) -> u32 {
        self.state.rounds.len() as u32
    }

    fn copy(&self, name: &str, purpose: Purpose) -> Result<Copy> {
        self.builds.copy(name, &self.origin, purpose)
    }

    fn context(&self) -> RunContext<'_> {
        self.work.context(self.builds.cache(), self.isolation.confinement(&self.config))
    }

    fn gate(&self) -> Gate<'_> {
        Gate {
            copy: &self.work,
            context: self.context(),
            config: &self.config,
            progress: &self.progress,
            repeat: self.config.harden.repeat,
            pass_rate: None,
        }
    }

    /// What a lane types at the root of its copy to run `file`, or the whole suite. `tree` shows the work.
    fn test_command(&self, tree: &Tree, project: &Project, file: Option<&str>) -> Result<String> {
        let command = project.stack.test_command(&self.context().session(tree, project, &[])?, file)?;
        Ok(match project.dir.as_str() {
            "" => command,
            dir => format!("(cd {} && {command})", platform::quoted(&format!("./{dir}"))),
        })
    }

    fn suite_commands(&self, tree: &Tree) -> Result<String> {
        self.projects.iter().map(|project| Ok(self.test_command(tree, project, None)? + "\n")).collect()
    }

    /// Asks `lane` to work in `copy`, within the time that is left.
    fn ask(
        &self,
        lane: &Lane,
        role: Role,
        round: u32,
        prompt: &str,
        copy: &Copy,
        reading: &[String],
    ) -> Result<String> {
        self.builds.hand_back();
        let left = self.time_left();
        let deadline = left.map_or(String::new(), |left| format!("You have {} seconds.\n", left.as_secs()));
        let name = copy.folder.file_name().unwrap_or_default().to_string_lossy();
        lane.ask(&Job {
            role,
            round,
            prompt: &format!("{prompt}{deadline}"),
            workspace: &copy.root,
            copy: Some(copy),
            reading,
            test_commands: &self.suite_commands(&Tree::open(&self.work.root)).unwrap_or_default(),
            time: left.map(|left| left.saturating_add(GRACE)),
            isolation: &self.isolation,
            transcript: &|prompt, answer| self.log_exchange(round, &name, prompt, answer),
        })
    }

    fn say(&self, line: &str) {
        let line = self.isolation.redact(line.lines().next().unwrap_or(""));
        self.progress.announce(&line);
        self.progress.update(&line);
    }

    /// Keeps `text` for the evidence folder.
    fn log(&self, round: u32, name: &str, text: &str) -> Result<()> {
        let number = self.logs_written.fetch_add(1, Ordering::Relaxed);
        let path = self.dir.path.join(format!("logs/{number:03}-round-{round}-{name}.log"));
        files::write(&path, self.isolation.redact(text).as_bytes())
    }

    /// A disk that has no room for this fails the next save too, and the answer is worth more.
    fn log_exchange(&self, round: u32, name: &str, prompt: &str, answer: &str) {
        let _ = self.log(round, name, &format!("{prompt}\n\n-----\n\n{answer}"));
    }
}

pub(super) fn is_store_file(path: &str) -> bool {
    [LOCKS_DIR, DECISIONS_DIR].contains(&paths::parent(path))
}
