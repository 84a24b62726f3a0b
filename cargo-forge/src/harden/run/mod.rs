//! The loop itself. It keeps the locks in its own memory, works in copies, and judges only by running things.

mod admit;
mod attack;
mod build;
mod setup;
mod standing;

use super::Isolation;
use super::auditor::{self, Material};
use super::copy::Copy;
use super::evidence::{self, Evidence};
use super::lanes::Lane;
use super::snapshot::{self, Blobs, Difference};
use super::state::{Ending, RunDir, Stage, State};
use crate::audit;
use crate::config::Config;
use crate::error::{Exit, Result};
use crate::locks::verify::Bench;
use crate::locks::{Project, Store};
use crate::repo::Repo;
use crate::report::{Finding, Progress};
use crate::{files, process};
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
        let resumable = |error: crate::error::Error| {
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
        let still_fixing = last.fixed > 0 && findings.iter().any(super::state::Proven::is_open);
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

    fn save(&mut self) -> Result<()> {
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

    /// What the run would change in the user's tree. Locks are taken there anew, for the findings that are kept.
    fn changes(&self) -> Vec<Difference> {
        let mut changes = self.state.checkpoint.differences(&self.state.current);
        changes.retain(|change| !is_store_file(&change.path));
        changes
    }

    fn remarks_on_the_work(&mut self, tree: &crate::tree::Tree, changes: &[Difference]) -> Result<Vec<Finding>> {
        let change = snapshot::changed_files(changes, &self.blobs)?;
        // Cheating was judged after each turn, against the locks of that time.
        let mut remarks = audit::audit(tree, &change, &[], &self.config)?;
        let roles = audit::Roles::new(&self.config)?;
        for file in change.iter().filter(|file| roles.of(&file.path) == audit::Role::Test && !file.removed.is_empty()) {
            let diff =
                crate::report::unified_diff(file.before.as_deref().unwrap_or(""), file.after.as_deref().unwrap_or(""));
            let finding = Finding::warning(
                "harden/test-edited",
                format!("the Builder changed {}, which no lock covers", file.path),
            );
            remarks.push(Finding {
                diff: Some(diff),
                ..finding.remedy("check that it did not just make the test agree with its code")
            });
        }
        let found: Vec<String> = self.state.findings.iter().flat_map(|finding| finding.tests.clone()).collect();
        let red = self
            .standing()?
            .locked
            .findings
            .clone()
            .into_iter()
            .filter(|finding| finding.tests.iter().any(|test| !found.contains(test)));
        remarks.extend(red.map(|finding| Finding {
            evidence: finding.evidence.as_ref().map(|text| self.isolation.redact(text)),
            ..finding
        }));
        Ok(remarks)
    }

    fn conclude(mut self) -> Result<Evidence> {
        let changes = self.changes();
        let tree = self.work.sync(&self.state.current)?;
        let mut remarks: Vec<Finding> =
            self.isolation.caveat().map(|caveat| Finding::warning("harden/no-sandbox", caveat)).into_iter().collect();
        if self.builder.is_some() {
            remarks.extend(self.remarks_on_the_work(&tree, &changes)?);
        }
        let gates = match self.builder.is_some() || self.auditor.is_some() {
            true => self.standing()?.describe(),
            false => String::new(),
        };
        if let Some(lane) = self.auditor.as_ref().filter(|_| self.limit_reached().is_none()) {
            self.say(&format!("{} is auditing the patch", lane.name));
            let mut reviewed = self.state.base.differences(&self.state.current);
            reviewed.retain(|change| !change.path.starts_with(".forge/"));
            let material = Material::Code {
                task: &self.state.options.task,
                patch: &snapshot::patch(&reviewed, &self.blobs)?,
                gates: &gates,
            };
            match auditor::audit(lane, &tree, &material, &self.isolation) {
                Ok((findings, cost)) => {
                    (remarks, self.state.cost_usd) = ([remarks, findings].concat(), self.state.cost_usd + cost)
                }
                Err(error) => remarks.push(
                    Finding::new("harden/lane-failed", Exit::CannotJudge, format!("the auditor {} failed", lane.name))
                        .evidence(error.message),
                ),
            }
        }
        process::check_interrupt()?;
        evidence::write(&self.dir, &self.state, &changes, &self.blobs, &gates, remarks)?;
        for scratch in ["work", "lanes", "cache", "blobs", "logs"] {
            let _ = std::fs::remove_dir_all(self.dir.path.join(scratch));
        }
        let _ = std::fs::remove_file(self.dir.path.join("state.json"));
        Evidence::open(&self.dir)
    }
}

fn is_store_file(path: &str) -> bool {
    use forge_lock::store::{DECISIONS_DIR, LOCKS_DIR, TEXT_DIR};
    [LOCKS_DIR, DECISIONS_DIR, TEXT_DIR].contains(&crate::paths::parent(path))
}
