//! One round of Breakers: each in its own copy, then every claim through the proof gate.

use super::sortie::Sortie;
use super::{Run, is_store_file};
use crate::audit::{Role, Roles, source};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::harden::builtin::Builtin;
use crate::harden::copy::is_written_by_the_runner;
use crate::harden::lane::{Attack, Breaker, Brief, Hypothesis};
use crate::harden::lanes::{FINDINGS_FILE, Prompted};
use crate::harden::snapshot::{self, Snapshot};
use crate::harden::state::Round;
use crate::locks::projects::Survey;
use crate::tree::Tree;
use crate::{paths, process, threads};
use std::ops::RangeInclusive;
use std::time::Duration;

const MOST_SECONDS_TO_REVISIT: u64 = 10;

/// What all of a round's Breakers are shown.
pub(super) struct View {
    /// The work without its tests.
    pub snapshot: Snapshot,
    pub diff: String,
    pub changed: Vec<(String, RangeInclusive<usize>)>,
}

/// What a Breaker is sent to do.
#[derive(Clone, Copy)]
pub(super) enum Errand<'a> {
    Attack,
    /// Mend a test that gave this error.
    Repair(&'a Hypothesis, &'a str),
    Revisit,
}

impl Run<'_> {
    pub(super) fn attack(&mut self) -> Result<()> {
        let mut round = Round { number: self.round() + 1, ..Round::default() };
        let tree = self.work.sync(&self.state.current)?;
        let view = self.view(&tree, &self.state.current)?;
        let sorties = self.sorties(&tree, &view, round.number)?;
        let names: Vec<&str> = sorties.iter().map(|sortie| sortie.name.as_str()).collect();
        self.say(&format!("round {}: attacking with {}", round.number, names.join(", ")));
        let attacks = threads::map(&sorties, self.state.options.jobs, |sortie| {
            self.fly(sortie, &view, round.number, Errand::Attack)
        });
        process::check_interrupt()?;

        let mut claims: Vec<(&Sortie, Hypothesis)> = Vec::new();
        for (sortie, attack) in sorties.iter().zip(attacks) {
            match attack {
                Ok(attack) => {
                    round.working_lanes += 1;
                    round.notes.extend(attack.notes);
                    claims.extend(attack.hypotheses.into_iter().map(|hypothesis| (sortie, hypothesis)));
                }
                Err(Error { message, remedy, .. }) => {
                    self.say(&format!("round {}: {} failed: {message}", round.number, sortie.name));
                    // On the last line of a compiler's output, the remedy would read as part of it.
                    let separator = if message.contains('\n') { "\n" } else { "; " };
                    let remedy = remedy.map_or(String::new(), |remedy| format!("{separator}{remedy}"));
                    round.failed_lanes.push(format!("{}: {message}{remedy}", sortie.name));
                }
            }
        }
        self.admit_all(claims, &view, &mut round)?;
        self.state.rounds.push(round);
        self.state.attacked = self.state.current.clone();
        Ok(())
    }

    /// `tree` holds `work`.
    pub(super) fn view(&self, tree: &Tree, work: &Snapshot) -> Result<View> {
        let roles = Roles::new(&self.config)?;
        let mut differences = self.state.base.differences(work);
        differences
            .retain(|file| roles.of(&file.path) == Role::Implementation && source::language_of(&file.path).is_some());
        let (mut diff, mut changed) = (String::new(), Vec::new());
        for file in snapshot::changed_files(&differences, &self.blobs)? {
            let [before, after] =
                [file.before, file.after].map(|text| Some(source::without_inline_tests(&file.path, text?)));
            diff += &snapshot::file_patch(&file.path, before.as_deref(), after.as_deref());
            changed.extend(file.added.iter().map(|lines| (file.path.clone(), lines.start + 1..=lines.end)));
        }
        Ok(View { snapshot: self.without_tests(tree, work.clone())?, diff, changed })
    }

    fn without_tests(&self, tree: &Tree, mut snapshot: Snapshot) -> Result<Snapshot> {
        snapshot.0.retain(|path, _| !is_store_file(path) && !path.ends_with(".snap"));
        let mut hidden: Vec<Edit> = Vec::new();
        for project in Survey::of(tree)?.projects {
            let is_its_own =
                |file: &&String| paths::below(&project.dir, file).is_some() && !file.starts_with(".forge/");
            for file in snapshot.0.keys().filter(is_its_own) {
                // A file that does not parse has no test that could be told from the rest.
                hidden.extend(project.stack.hide_tests(tree, &project.dir, file).ok().flatten());
            }
        }
        snapshot.edit(&hidden, &self.blobs)?;
        Ok(snapshot)
    }

    pub(super) fn fly(&self, sortie: &Sortie, view: &View, round: u32, errand: Errand<'_>) -> Result<Attack> {
        sortie.copy.sync(&view.snapshot)?;
        let _ = std::fs::remove_file(sortie.copy.root.join(FINDINGS_FILE));
        let options = &self.state.options;
        let its_findings = self.state.findings.iter().filter(|finding| finding.lane == sortie.name);
        let earlier: Vec<Hypothesis> = its_findings.map(|finding| finding.claim.clone()).collect();
        let (budget, jobs) = self.search_allowance();
        let focus = match options.focus.is_empty() && options.base.is_some() {
            true => self.projects.iter().map(|project| project.dir.clone()).collect(),
            false => options.focus.clone(),
        };
        let brief = Brief {
            workspace: &sortie.copy.root,
            stack: sortie.project.stack.name(),
            project: &sortie.project.dir,
            runner_args: self.config.runner.get(sortie.project.stack.name()).map_or(&[], |runner| &runner.args),
            cache_dir: &self.dir.path.join("cache").join(sortie.copy.root.file_name().unwrap_or_default()),
            round,
            seed: options.seed,
            budget,
            jobs,
            locks_suspects: options.locks_suspects,
            focus: &focus,
            changed: &view.changed,
            earlier: &earlier,
            prompt: &sortie.prompt,
            confinement: &self.isolation.confinement(&self.config),
            progress: &|doing| self.progress.update(&format!("round {round}: {}: {doing}", sortie.name)),
        };
        let work = |breaker: &dyn Breaker| match errand {
            Errand::Attack => breaker.attack(&brief),
            Errand::Repair(hypothesis, error) => breaker.repair(&brief, hypothesis, error),
            // It is part of a turn, which the time limit does not cut short.
            Errand::Revisit => {
                let budget = Duration::from_secs(options.budget_seconds.clamp(1, MOST_SECONDS_TO_REVISIT));
                breaker.revisit(&Brief { budget, ..brief })
            }
        };
        let Some(lane) = sortie.lane.map(|lane| &self.breakers[lane]) else { return work(&Builtin) };
        let attack =
            work(&Prompted { lane, isolation: &self.isolation, reading: &sortie.reading, time: self.time_left() })?;
        self.require_only_new_tests(sortie, view)?;
        Ok(attack)
    }

    /// The time and the cores for one built-in Breaker. Those of several workspaces share them.
    fn search_allowance(&self) -> (Duration, usize) {
        let options = &self.state.options;
        let searches = self.projects.iter().filter(|project| self.leads_its_workspace(project)).count().max(1);
        let budget = Duration::from_secs(options.budget_seconds) / searches.div_ceil(options.jobs) as u32;
        let cores = options.jobs.min(rayon::current_num_threads());
        (self.time_left().map_or(budget, |left| left.min(budget)), (cores / searches).max(1))
    }

    /// A Breaker that touched more than new tests has failed.
    fn require_only_new_tests(&self, sortie: &Sortie, view: &View) -> Result<()> {
        let roles = Roles::new(&self.config)?;
        let test_dir = self.state.options.test_dir.as_deref();
        let is_test =
            |path: &str| roles.of(path) == Role::Test || test_dir.is_some_and(|dir| paths::below(dir, path).is_some());
        for file in view.snapshot.differences(&sortie.copy.capture(&view.snapshot)?) {
            let (verb, is_allowed) = match file.before {
                // To run its test it may have had to list it there. Only the test itself is ever carried over.
                Some(_) => ("changed", paths::file_name(&file.path) == "Cargo.toml"),
                None => ("wrote", is_test(&file.path)),
            };
            if !is_allowed && file.path != FINDINGS_FILE && !is_written_by_the_runner(&file.path) {
                return Err(Error::new(format!("it {verb} {}, and a Breaker may only add tests", file.path)));
            }
        }
        Ok(())
    }
}
