//! The loop itself. It keeps the locks in its own memory, works in copies, and judges only by running things.

mod admit;
mod attack;
mod build;
mod conclude;
mod revisit;
mod setup;
mod sortie;
mod standing;
mod weigh;

pub use setup::Resumption;

use super::Isolation;
use super::copy::Copy;
use super::evidence::Evidence;
use super::lanes::Lane;
use super::snapshot::Blobs;
use super::state::{Ending, Proven, RunDir, Stage, State};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::locks::verify::Bench;
use crate::locks::{Project, Store};
use crate::repo::Repo;
use crate::report::Progress;
use crate::{files, paths, process};
use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR, TEXT_DIR};
use standing::Standing;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct Run<'a> {
    repo: &'a Repo,
    dir: RunDir,
    state: State,
    config: Arc<Config>,
    blobs: Blobs,
    /// Where everything is judged. No lane works here.
    work: Copy,
    projects: Vec<Project>,
    store: Store,
    builder: Option<Lane>,
    breakers: Vec<Lane>,
    uses_builtin: bool,
    auditor: Option<Lane>,
    isolation: Isolation,
    /// How `state.current` fares, once that has been measured.
    standing: Option<Standing>,
    progress: Progress,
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
            self.state.stage = self.step().map_err(resumable)?;
            self.save()?;
        }
        self.conclude().map_err(resumable)
    }

    fn step(&mut self) -> Result<Stage> {
        let next = match self.state.stage {
            Stage::Task if self.state.options.task.is_empty() || self.state.options.attack_only => Stage::Attack,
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
        match () {
            () if last.ran_dry() && (is_last || !still_fixing) => Some(Ending::RanDry),
            () if last.working_lanes == 0 && (is_last || keeps_failing) => Some(Ending::BreakersFailed),
            () if is_last => Some(Ending::RoundLimit),
            () => self.limit_reached(),
        }
    }

    fn limit_reached(&self) -> Option<Ending> {
        match () {
            () if self.time_left() == Some(Duration::ZERO) => Some(Ending::TimeLimit),
            () if self.state.options.max_cost_usd.is_some_and(|most| self.state.cost_usd >= most) => {
                Some(Ending::CostLimit)
            }
            () => None,
        }
    }

    fn time_left(&self) -> Option<Duration> {
        let used = Duration::from_secs_f64(self.state.seconds) + self.last_step.elapsed();
        self.state.options.time_limit_seconds.map(|limit| Duration::from_secs(limit).saturating_sub(used))
    }

    fn read_meters(&mut self) {
        let lanes = self.builder.iter().chain(&self.breakers).chain(&self.auditor);
        self.state.cost_usd += lanes.fold(0.0, |cost, lane| cost + lane.meter.take());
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

    fn bench(&self) -> Bench<'_> {
        let confinement = self.isolation.confinement(&self.config);
        Bench {
            origin: Some(&self.repo.root),
            cache_root: self.dir.path.join("cache"),
            confinement,
            shell_command: None,
        }
    }

    fn say(&self, line: &str) {
        let line = self.isolation.redact(line.lines().next().unwrap_or(""));
        self.progress.announce(&line);
        self.progress.update(&line);
    }

    /// Keeps `text` for the evidence folder.
    fn log(&self, name: &str, text: &str) -> Result<()> {
        let folder = self.dir.path.join("logs");
        let number = std::fs::read_dir(&folder).map_or(0, Iterator::count) + 1;
        files::write(
            &folder.join(format!("{number:03}-round-{}-{name}.log", self.round())),
            self.isolation.redact(text).as_bytes(),
        )
    }
}

fn is_store_file(path: &str) -> bool {
    [LOCKS_DIR, DECISIONS_DIR, TEXT_DIR].contains(&paths::parent(path))
}
