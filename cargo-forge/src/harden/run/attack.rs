//! One round of Breakers: each in its own copy, then every claim through the proof gate.

use super::{Run, is_store_file};
use crate::audit::{Role, Roles, source};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::harden::builtin::Builtin;
use crate::harden::copy::Copy;
use crate::harden::lane::{Attack, Breaker, Brief, Hypothesis};
use crate::harden::lanes::{FINDINGS_FILE, Prompted};
use crate::harden::snapshot::{self, Snapshot};
use crate::harden::{prompts, state::Round};
use crate::locks::Project;
use crate::seal::rust::package::Package;
use crate::stack::TestWish;
use crate::tree::Tree;
use crate::{paths, process};
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

const RISKY_WORDS: [&str; 14] = [
    "auth",
    "token",
    "password",
    "secret",
    "crypt",
    "jwt",
    "session",
    "payment",
    "billing",
    "permission",
    "sanitiz",
    "redact",
    "unsafe",
    "mutex",
];

/// What all of a round's Breakers are shown.
pub(super) struct View {
    /// The work without its tests.
    pub snapshot: Snapshot,
    diff: String,
    changed: Vec<(String, RangeInclusive<usize>)>,
}

/// One Breaker at work on one project.
pub(super) struct Sortie {
    pub name: String,
    /// An index into the run's Breakers; none for the built-in one.
    lane: Option<usize>,
    pub project: Project,
    copy: Copy,
    prompt: String,
    reading: Vec<String>,
}

impl Run<'_> {
    pub(super) fn attack(&mut self) -> Result<()> {
        let mut round = Round { number: self.round() + 1, ..Round::default() };
        let tree = self.work.sync(&self.state.current)?;
        let view = self.view(&tree)?;
        let sorties = self.sorties(&tree, &view, round.number)?;
        let names: Vec<&str> = sorties.iter().map(|sortie| sortie.name.as_str()).collect();
        self.say(&format!("round {}: attacking with {}", round.number, names.join(", ")));

        let queue = Mutex::new(sorties.iter().enumerate());
        let next = || queue.lock().ok()?.next();
        let mut attacks: Vec<(usize, Result<Attack>)> = std::thread::scope(|scope| {
            let work = || {
                std::iter::from_fn(next)
                    .map(|(at, sortie)| (at, self.fly(sortie, &view, round.number, None)))
                    .collect::<Vec<_>>()
            };
            let workers = (0..self.state.options.jobs.min(sorties.len()))
                .map(|_| std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, work));
            let workers: Vec<_> = workers.flatten().collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        process::check_interrupt()?;
        attacks.sort_by_key(|(at, _)| *at);

        let mut claims: Vec<(&Sortie, Hypothesis)> = Vec::new();
        for (at, attack) in attacks {
            let sortie = &sorties[at];
            match attack {
                Ok(attack) => {
                    round.working_lanes += 1;
                    self.state.cost_usd += attack.cost_usd;
                    round.notes.extend(attack.notes);
                    claims.extend(attack.hypotheses.into_iter().map(|hypothesis| (sortie, hypothesis)));
                }
                Err(Error { message, remedy, .. }) => {
                    self.say(&format!("round {}: {} failed: {message}", round.number, sortie.name));
                    round.failed_lanes.push(format!(
                        "{}: {message}{}",
                        sortie.name,
                        remedy.map_or(String::new(), |remedy| format!("; {remedy}"))
                    ));
                }
            }
        }
        self.admit_all(claims, &view, &mut round)?;
        self.state.rounds.push(round);
        self.state.attacked = self.state.current.clone();
        Ok(())
    }

    fn view(&self, tree: &Tree) -> Result<View> {
        let roles = Roles::new(&self.config)?;
        let mut snapshot = self.state.current.clone();
        snapshot.0.retain(|path, _| !is_store_file(path) && !path.ends_with(".snap"));
        let mut hidden: Vec<Edit> = Vec::new();
        for project in crate::locks::projects::Survey::of(tree)?.projects {
            for file in snapshot
                .0
                .keys()
                .filter(|file| paths::below(&project.dir, file).is_some() && !file.starts_with(".forge/"))
            {
                // A file that does not parse has no test that could be told from the rest.
                hidden.extend(project.stack.hide_tests(tree, &project.dir, file).ok().flatten());
            }
        }
        snapshot.edit(&hidden, &self.blobs)?;
        let mut differences = self.state.base.differences(&self.state.current);
        differences
            .retain(|file| roles.of(&file.path) == Role::Implementation && source::language_of(&file.path).is_some());
        let (mut diff, mut changed) = (String::new(), Vec::new());
        for file in snapshot::changed_files(&differences, &self.blobs)? {
            let [before, after] =
                [file.before, file.after].map(|text| Some(source::without_inline_tests(&file.path, text?)));
            diff += &snapshot::file_patch(&file.path, before.as_deref(), after.as_deref());
            changed.extend(file.added.iter().map(|lines| (file.path.clone(), lines.start + 1..=lines.end)));
        }
        Ok(View { snapshot, diff, changed })
    }

    /// Two prompted Breakers, or up to four where the work touches something risky; and each named lane at least once.
    fn sorties(&self, tree: &Tree, view: &View, round: u32) -> Result<Vec<Sortie>> {
        let subject =
            format!("{} {:?} {}", self.state.options.task, self.state.options.focus, view.diff).to_lowercase();
        let risks = RISKY_WORDS.iter().filter(|word| subject.contains(*word)).count();
        let prompted = if self.breakers.is_empty() { 0 } else { (2 + risks.min(2)).max(self.breakers.len()) };
        let mut sorties = Vec::new();
        for (number, project) in self.projects.iter().enumerate() {
            let builtin = (self.uses_builtin && self.leads_its_workspace(project)).then_some(None);
            for seat in builtin.into_iter().chain((0..prompted).map(Some)) {
                let lane = seat.map(|seat| seat % self.breakers.len());
                let folder =
                    self.dir.path.join("lanes").join(format!("breaker-{number}-{}", seat.map_or(0, |seat| seat + 1)));
                let name = seat.zip(lane).map_or(Builtin.name().to_owned(), |(seat, lane)| {
                    format!("{} #{}", self.breakers[lane].name, seat + 1)
                });
                let prompt = seat
                    .map(|seat| self.breaker_prompt(tree, view, project, seat, &name, round))
                    .transpose()?
                    .unwrap_or_default();
                let reading = self.reading(
                    &view.snapshot,
                    view.changed.iter().map(|(path, _)| path),
                    Some(project),
                    seat.unwrap_or(0) + round as usize,
                )?;
                sorties.push(Sortie {
                    name,
                    lane,
                    project: project.clone(),
                    copy: Copy::new(&folder, &self.repo.root, &self.blobs)?,
                    prompt,
                    reading,
                });
            }
        }
        Ok(sorties)
    }

    /// The built-in Breaker takes on a whole Cargo workspace, so one member stands for each.
    fn leads_its_workspace(&self, project: &Project) -> bool {
        let tree = Tree::open(&self.work.root);
        let workspace =
            |member: &Project| Package::load(&tree, &member.dir).ok().map(|package| package.workspace.0.clone());
        let mut members = self
            .projects
            .iter()
            .filter(|other| Builtin.attacks(other.stack.name()) && workspace(other) == workspace(project));
        members.next().is_some_and(|first| first.key() == project.key())
    }

    /// Source files for a lane without tools: `first`, then the rest, from a start that differs between lanes and rounds.
    pub(super) fn reading<'p>(
        &self,
        snapshot: &Snapshot,
        first: impl Iterator<Item = &'p String>,
        project: Option<&Project>,
        turn: usize,
    ) -> Result<Vec<String>> {
        let (roles, focus) = (Roles::new(&self.config)?, &self.state.options.focus);
        let is_source = |path: &&String| {
            roles.of(path) == Role::Implementation
                && (source::language_of(path).is_some() || paths::file_name(path) == "README.md")
        };
        let in_scope = |path: &&String| {
            project.is_none_or(|project| paths::below(&project.dir, path).is_some())
                && (focus.is_empty() || focus.iter().any(|dir| paths::below(dir, path).is_some()))
        };
        let mut rest: Vec<String> = snapshot.0.keys().filter(is_source).filter(in_scope).cloned().collect();
        fastrand::Rng::with_seed(self.state.options.seed.wrapping_add(turn as u64)).shuffle(&mut rest);
        let mut seen = std::collections::HashSet::new();
        Ok(first.cloned().chain(rest).filter(|path| seen.insert(path.clone())).collect())
    }

    fn breaker_prompt(
        &self,
        tree: &Tree,
        view: &View,
        project: &Project,
        seat: usize,
        name: &str,
        round: u32,
    ) -> Result<String> {
        let options = &self.state.options;
        let subject =
            view.changed.iter().map(|(path, _)| path.as_str()).find(|path| paths::below(&project.dir, path).is_some());
        let test_path = project.stack.test_path(
            tree,
            &project.dir,
            &TestWish { slug: "name_of_the_bug", round, dir: options.test_dir.as_deref(), subject },
        )?;
        let known: String = self.state.findings.iter().map(|finding| format!("- {}\n", finding.claim.title)).collect();
        let earlier = self
            .state
            .rounds
            .last()
            .into_iter()
            .flat_map(|round| &round.unproven)
            .filter(|claim| !claim.settled && claim.lane != name);
        let hypotheses: String =
            earlier.take(12).map(|claim| format!("- {} (input: {})\n", claim.title, claim.input)).collect();
        prompts::render(
            tree,
            "breaker",
            &[
                ("angle", prompts::ANGLES[(seat + (round as usize - 1) * 2) % prompts::ANGLES.len()]),
                ("task", &options.task),
                ("invariants", &options.invariants),
                (
                    "scope",
                    &if options.focus.is_empty() {
                        format!("the project in ./{}", project.dir)
                    } else {
                        options.focus.join(", ")
                    },
                ),
                ("diff", &prompts::fenced(&prompts::abridged(&view.diff, 24_000))),
                ("known", &known),
                ("hypotheses", &prompts::abridged(&hypotheses, 2_000)),
                ("guide", &prompts::render(tree, "attack-guide", &[])?),
                ("test_path", &test_path),
                ("test_guide", &project.stack.test_guide(tree, &project.dir)?),
            ],
        )
    }

    /// Lets one Breaker work, or mend a test that gave an error. One that touched more than new tests has failed.
    pub(super) fn fly(
        &self,
        sortie: &Sortie,
        view: &View,
        round: u32,
        mend: Option<(&Hypothesis, &str)>,
    ) -> Result<Attack> {
        sortie.copy.sync(&view.snapshot)?;
        let _ = std::fs::remove_file(sortie.copy.root.join(FINDINGS_FILE));
        let options = &self.state.options;
        let earlier: Vec<Hypothesis> = self
            .state
            .findings
            .iter()
            .filter(|finding| finding.lane == sortie.name)
            .map(|finding| finding.claim.clone())
            .collect();
        let builtins = self.projects.iter().filter(|project| self.leads_its_workspace(project)).count().max(1);
        let budget = Duration::from_secs(options.budget_seconds) / builtins.div_ceil(options.jobs) as u32;
        let changed_projects: Vec<String> =
            self.projects.iter().filter(|_| options.base.is_some()).map(|project| project.dir.clone()).collect();
        let brief = Brief {
            workspace: &sortie.copy.root,
            stack: sortie.project.stack.name(),
            project: &sortie.project.dir,
            cache_dir: &self.dir.path.join("cache").join(sortie.copy.root.file_name().unwrap_or_default()),
            round,
            seed: options.seed,
            budget: self.time_left().map_or(budget, |left| left.min(budget)),
            jobs: (options.jobs.min(rayon::current_num_threads()) / builtins).max(1),
            focus: if options.focus.is_empty() { &changed_projects } else { &options.focus },
            changed: &view.changed,
            earlier: &earlier,
            prompt: &sortie.prompt,
            confinement: &self.isolation.confinement(&self.config),
            progress: &|doing| self.progress.update(&format!("round {round}: {}: {doing}", sortie.name)),
        };
        let Some(lane) = sortie.lane else {
            return if mend.is_some() { Ok(Attack::default()) } else { Builtin.attack(&brief) };
        };
        let breaker = Prompted {
            lane: &self.breakers[lane],
            isolation: &self.isolation,
            reading: &sortie.reading,
            time: self.time_left(),
        };
        let attack = mend
            .map_or_else(|| breaker.attack(&brief), |(hypothesis, error)| breaker.repair(&brief, hypothesis, error))?;
        let roles = Roles::new(&self.config)?;
        let in_test_dir = |path: &str| options.test_dir.as_ref().is_some_and(|dir| paths::below(dir, path).is_some());
        for file in view
            .snapshot
            .differences(&sortie.copy.capture(&view.snapshot)?)
            .iter()
            .filter(|file| file.path != FINDINGS_FILE)
        {
            let is_test = roles.of(&file.path) == Role::Test || in_test_dir(&file.path);
            // To run its test it may have had to list it there. Only the test itself is ever carried over.
            let is_wiring = || file.before.is_some() && paths::file_name(&file.path) == "Cargo.toml";
            if (file.before.is_some() || !is_test) && !is_wiring() {
                return Err(Error::new(format!(
                    "it {} {}, and a Breaker may only add tests",
                    if file.before.is_some() { "changed" } else { "wrote" },
                    file.path
                )));
            }
        }
        Ok(attack)
    }
}
