//! One round of Breakers: each attacks in its own copy, and has a repair turn if the proof gate turns a claim away.

use super::admit::Admission;
use super::jobs::BreakerJob;
use super::view::View;
use super::{Run, targets};
use crate::copy::{self, Copy, Difference, Kind, Purpose};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::harden::lane::{self, Attack, Brief, Feedback, Hypothesis, Toolchain};
use crate::harden::lanes::{FINDINGS_FILE, Lane};
use crate::harden::state::{Round, Unproven};
use crate::harden::{patch, prompts};
use crate::locks::Project;
use crate::report::{Verdict, count};
use crate::roles::{Role, Roles};
use crate::severity::Severity;
use crate::tree::Tree;
use crate::{paths, process, threads};
use std::time::Duration;

const MOST_LEADS: usize = 20;
const MOST_SECONDS_TO_REVISIT: u64 = 10;

/// What a Breaker is asked to do.
#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Attack,
    Repair(&'a Feedback),
    /// Search near the inputs of these findings, which have been fixed.
    Revisit(&'a [Hypothesis]),
}

/// The jobs that run side by side, and what all of them are shown.
pub(super) struct Wave {
    pub round: u32,
    pub view: View,
    pub jobs: Vec<BreakerJob>,
}

impl Run<'_> {
    pub(super) fn attack(&mut self) -> Result<()> {
        let mut round = Round { number: self.round() + 1, ..Round::default() };
        if self.runs_suites() {
            self.results()?;
        }
        let tree = self.work.sync(&self.state.current)?;
        let (view, projects) = (self.view(&tree, &self.state.current)?, self.projects_to_attack(&tree)?);
        let mut wave = Wave { round: round.number, jobs: self.jobs(&tree, &view, &projects, round.number)?, view };
        self.announce(&wave, &projects);
        // Searches come first, so that models can follow up their leads.
        let searches = wave.jobs.partition_point(|job| self.breakers[job.breaker].prompted().is_none());
        let run = |wave: &Wave, jobs| {
            threads::map(&wave.jobs[jobs], self.state.options.jobs, |job| self.run_breaker(wave, job, Request::Attack))
        };
        let mut attacks = run(&wave, 0..searches);
        let leads = attacks.iter().flatten().flat_map(|attack| attack.leads.iter().take(MOST_LEADS));
        let leads: String = leads.map(|lead| format!("- {lead}\n")).collect();
        for job in wave.jobs[searches..].iter_mut().filter(|_| !leads.is_empty()) {
            job.prompt += &format!(
                "\nA search found these failures, and could not tell whether they are bugs:\n{}",
                prompts::fenced(&leads)
            );
        }
        attacks.extend(run(&wave, searches..wave.jobs.len()));
        process::check_interrupt()?;
        self.settle(&wave, attacks, &mut round)?;
        self.state.rounds.push(round);
        self.state.attacked = self.state.current.clone();
        Ok(())
    }

    /// Where there is a change, only the projects that it concerns.
    fn projects_to_attack(&self, tree: &Tree) -> Result<Vec<Project>> {
        let state = &self.state;
        let changed: Vec<String> = self.change(&state.current).into_iter().map(|file| file.path).collect();
        let has_a_change = state.options.base.is_some() || self.has_a_task_to_build();
        let affected = targets::affected(tree, &state.current, &self.blobs, &self.projects, &changed)?;
        Ok(if has_a_change && !affected.is_empty() { affected } else { self.projects.clone() })
    }

    fn announce(&self, wave: &Wave, projects: &[Project]) {
        let paid = wave.jobs.iter().filter(|job| self.breakers[job.breaker].prompted().is_some()).count();
        let mut names: Vec<&str> = Vec::new();
        for job in &wave.jobs {
            names.extend((!names.contains(&&*job.name)).then_some(&*job.name));
        }
        let projects: Vec<String> = projects.iter().map(Project::to_string).collect();
        let turns = match paid {
            0 => String::new(),
            _ => format!(": {}, and at most {paid} more for repairs", count(paid, "Breaker turn")),
        };
        self.say(&format!("round {}: attacking {} with {}{turns}", wave.round, projects.join(", "), names.join(", ")));
    }

    /// Takes what the jobs of `wave` reported through the gate and their repair turns, and locks what is proven.
    pub(super) fn settle(&mut self, wave: &Wave, mut attacks: Vec<Result<Attack>>, round: &mut Round) -> Result<()> {
        let mut admission = Admission::new(self, wave)?;
        let claims =
            |attack: &mut Result<Attack>| attack.as_mut().map_or(Vec::new(), |it| std::mem::take(&mut it.hypotheses));
        admission.consider(attacks.iter_mut().map(claims).enumerate().collect())?;

        let mut repairs: Vec<(usize, Feedback)> = Vec::new();
        for (at, attack) in attacks.iter().enumerate().filter(|_| self.limit_reached().is_none()) {
            let mut feedback = admission.feedback(at);
            if let Err(error) = attack.as_ref().map_err(|error| &error.message)
                && !self.tests_written(wave, &wave.jobs[at])?.is_empty()
            {
                feedback.remarks.push(format!("You have written tests, but no report of them could be read: {error}"));
            }
            repairs.extend((!feedback.refused.is_empty() || !feedback.remarks.is_empty()).then_some((at, feedback)));
        }
        let repair =
            |(at, feedback): &(usize, Feedback)| self.run_breaker(wave, &wave.jobs[*at], Request::Repair(feedback));
        let mut mended = threads::map(&repairs, self.state.options.jobs, repair);
        process::check_interrupt()?;
        admission.consider(repairs.iter().map(|(at, _)| *at).zip(mended.iter_mut().map(claims)).collect())?;
        for ((at, _), repair) in repairs.iter().zip(mended) {
            match repair {
                Ok(repair) if attacks[*at].is_err() => attacks[*at] = Ok(repair),
                Ok(repair) => admission.withdraw(*at, &repair.withdrawn),
                Err(error) => round.notes.push(format!("{}: its repair turn failed: {error}", wave.jobs[*at].name)),
            }
        }

        for (at, (job, attack)) in wave.jobs.iter().zip(attacks).enumerate() {
            let failure = match attack {
                Ok(attack) => {
                    round.notes.extend(attack.notes);
                    round.leads.extend(attack.leads);
                    let unbuilt = admission.why_nothing_builds(at);
                    round.working_lanes += usize::from(unbuilt.is_none());
                    unbuilt.or(attack.breakdown)
                }
                Err(error) => {
                    let test = patch::patch(&self.tests_written(wave, job)?, &self.blobs)?;
                    // Nothing says what they are meant to show, so they are not locked, and may be grave.
                    round.unproven.extend((!test.is_empty()).then(|| Unproven {
                        lane: job.name.clone(),
                        title: format!("the tests that {} wrote in round {}", job.name, wave.round),
                        reason: self.isolation.redact(&format!("no report of them could be read: {}", error.message)),
                        severity: Severity::High,
                        test: self.isolation.redact(&test),
                        ..Unproven::default()
                    }));
                    Some(error)
                }
            };
            round.failed_lanes.extend(failure.map(|error| self.describe_failure(wave, job, error)));
        }
        let (proven, unproven) = admission.finish();
        round.unproven.extend(unproven);
        round.proven += self.lock_findings(wave, proven)?;
        Ok(())
    }

    fn describe_failure(&self, wave: &Wave, job: &BreakerJob, Error { message, remedy, .. }: Error) -> String {
        self.say(&format!("round {}: {} failed: {message}", wave.round, job.name));
        // On the last line of a compiler's output, the remedy would read as part of it.
        let separator = if message.contains('\n') { "\n" } else { "; " };
        let remedy = remedy.map_or(String::new(), |remedy| format!("{separator}{remedy}"));
        self.isolation.redact(&format!("{}: {message}{remedy}", job.name))
    }

    pub(super) fn run_breaker(&self, wave: &Wave, job: &BreakerJob, request: Request<'_>) -> Result<Attack> {
        let (options, round, breaker) = (&self.state.options, wave.round, &*self.breakers[job.breaker]);
        let confinement = &self.isolation.confinement(&self.config);
        if !matches!(request, Request::Repair(_)) {
            job.copy.sync(&wave.view.snapshot)?;
            job.copy.install_dependencies(&wave.view.snapshot, confinement)?;
            // Some agents can create a file, and not its folder.
            job.test_path.iter().for_each(|path| _ = std::fs::create_dir_all(job.copy.root.join(paths::parent(path))));
        }
        let its_findings = self.state.findings.iter().filter(|finding| finding.lane == job.name);
        let earlier: Vec<Hypothesis> = its_findings.map(|finding| finding.claim.clone()).collect();
        let failing =
            self.state.older_results.iter().filter(|it| matches!(it.outcome, Verdict::Failed | Verdict::KnownFailure));
        let focus = match options.focus.is_empty() && (options.base.is_some() || self.has_a_task_to_build()) {
            true => {
                self.projects_to_attack(&Tree::open(&job.copy.root))?.into_iter().map(|project| project.dir).collect()
            }
            false => options.focus.clone(),
        };
        let (budget, jobs) = self.search_allowance(wave, job);
        let progress =
            &|doing: &str| self.progress.update(&format!("round {round}: {}, on {}: {doing}", job.name, job.project));
        let ask = |lane: &Lane, prompt: &str| {
            progress(if matches!(request, Request::Attack) { "attacking" } else { "repairing" });
            let answer = self.ask(lane, lane::Role::Breaker, round, prompt, &job.copy, &job.reading);
            progress("done");
            answer
        };
        let cache_dir = &self.builds.cache().join(job.copy.folder.file_name().unwrap_or_default());
        let toolchain = |copy: &Copy| {
            let (tree, context) = (Tree::open(&copy.root), copy.context(cache_dir.clone(), confinement.clone()));
            let command = job.project.stack.toolchain(&context.session(&tree, &job.project, &[])?)?;
            Ok(Toolchain { root: copy.root.clone(), command })
        };
        let at_the_base = || {
            let copy = self
                .copy(&format!("{}-base", job.copy.folder.file_name().unwrap_or_default().display()), Purpose::Blind)?;
            copy.sync(&self.state.base)?;
            copy.install_dependencies(&self.state.base, confinement)?;
            toolchain(&copy)
        };
        let brief = Brief {
            with_tests: &Tree::open(&self.work.root),
            test_dir: options.test_dir.as_deref(),
            toolchain: &|| toolchain(&job.copy),
            at_the_base: &at_the_base,
            workspace: &job.copy.root,
            stack: job.project.stack.name(),
            project: &job.project.dir,
            runner_args: self.config.runner.get(job.project.stack.name()).map_or(&[], |runner| &runner.args),
            cache_dir,
            round,
            seed: options.seed,
            budget,
            jobs,
            locks_suspects: options.locks_suspects,
            focus: &focus,
            changed: &wave.view.changed,
            earlier: &earlier,
            failing: &failing.cloned().collect::<Vec<_>>(),
            prompt: &job.prompt,
            ask: &ask,
            confinement,
            progress,
        };
        let mut attack = match request {
            Request::Attack => breaker.attack(&brief),
            Request::Repair(feedback) => breaker.repair(&brief, feedback),
            // It is part of a turn, which the time limit does not cut short.
            Request::Revisit(fixed) => {
                let budget = Duration::from_secs(options.budget_seconds.clamp(1, MOST_SECONDS_TO_REVISIT));
                breaker.revisit(&Brief { budget, ..brief }, fixed)
            }
        }?;
        self.attach_new_files(wave, job, &mut attack)?;
        if let Ok(report) = std::fs::read_to_string(job.copy.root.join(FINDINGS_FILE)) {
            self.log(round, &format!("{}-report", job.copy.folder.file_name().unwrap_or_default().display()), &report)?;
        }
        Ok(attack)
    }

    /// The time and the cores for a search. A lane's jobs on several workspaces share them.
    fn search_allowance(&self, wave: &Wave, job: &BreakerJob) -> (Duration, usize) {
        let options = &self.state.options;
        let searches = wave.jobs.iter().filter(|other| other.breaker == job.breaker).count().max(1);
        let budget = Duration::from_secs(options.budget_seconds) / searches.div_ceil(options.jobs) as u32;
        let cores = options.jobs.min(rayon::current_num_threads());
        (self.time_left().map_or(budget, |left| left.min(budget)), (cores / searches).max(1))
    }

    /// What the job has done to its copy.
    fn edits(&self, wave: &Wave, job: &BreakerJob) -> Result<Vec<Difference>> {
        let mut edits = wave.view.snapshot.differences(&job.copy.capture(&wave.view.snapshot)?);
        edits.retain(|file| paths::file_name(&file.path) != FINDINGS_FILE && !file.path.starts_with(".forge/"));
        Ok(edits)
    }

    fn tests_written(&self, wave: &Wave, job: &BreakerJob) -> Result<Vec<Difference>> {
        let (roles, mut edits) = (Roles::new(&self.repo.root, &self.config)?, self.edits(wave, job)?);
        edits.retain(|file| file.before.is_none() && roles.of(&file.path) == Role::Test);
        Ok(edits)
    }

    /// Gives each claim the new files that its tests may need, and takes keys out of all that a lane wrote.
    fn attach_new_files(&self, wave: &Wave, job: &BreakerJob, attack: &mut Attack) -> Result<()> {
        attack.leads.iter_mut().for_each(|lead| lead.input = self.isolation.redact(&lead.input));
        if attack.hypotheses.is_empty() && self.breakers[job.breaker].prompted().is_none() {
            return Ok(());
        }
        let (mut new_files, mut other_files, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for file in self.edits(wave, job)? {
            let content = self.blobs.get_some(file.after.as_ref().filter(|entry| entry.kind != Kind::Link))?;
            let redact =
                |bytes: Vec<u8>| str::from_utf8(&bytes).map(|text| self.isolation.redact(text).into()).unwrap_or(bytes);
            changed.extend((file.before.is_some() && !copy::is_a_lock_file(&file.path)).then(|| file.path.clone()));
            let list = if file.before.is_some() { &mut other_files } else { &mut new_files };
            list.extend(content.map(|content| Edit::write(file.path, redact(content))));
        }
        let (roles, tree) = (Roles::new(&self.repo.root, &self.config)?, Tree::open(&job.copy.root));
        for path in job.copy.new_ignored_files(&wave.view.snapshot)?.into_iter().filter(|it| roles.of(it) == Role::Test)
        {
            other_files.extend(tree.bytes(&path).ok().flatten().map(|content| Edit::write(path, &*content)));
        }
        if !changed.is_empty() {
            attack.notes.push(format!(
                "{} changed {} in its copy, which was not taken over",
                job.name,
                changed.join(", ")
            ));
        }
        for claim in &mut attack.hypotheses {
            let Hypothesis {
                title, slug, input, observed, expected, contract, root_cause, suggested_fix, test, ..
            } = claim;
            for text in [title, slug, input, observed, expected, contract, root_cause, suggested_fix, test] {
                *text = self.isolation.redact(text);
            }
            (claim.layout.new_files, claim.layout.other_files) = (new_files.clone(), other_files.clone());
        }
        Ok(())
    }
}
