//! Starting a run, or taking one up again.

use super::builds::Builds;
use super::{Run, targets};
use crate::config::Config;
use crate::copy::{self, Blobs, Origin, Purpose};
use crate::error::{Context, Error, Result};
use crate::files::Edit;
use crate::harden::Isolation;
use crate::harden::lanes::{self, BUILTIN, Lane};
use crate::harden::state::{Options, RunDir, Stage, State};
use crate::locks::projects::Survey;
use crate::locks::{Project, Store, wiring};
use crate::repo::Repo;
use crate::report::{Progress, count};
use crate::stack::TestWish;
use crate::tree::Tree;
use std::fs::{self, File};
use std::time::Instant;

/// The limits that a run may be given when it is taken up again. They count from its first start.
pub struct Resumption {
    pub local_only: bool,
    pub time_limit_seconds: Option<u64>,
    pub max_cost_usd: Option<f64>,
}

impl<'a> Run<'a> {
    pub fn start(repo: &'a Repo, options: Options) -> Result<Self> {
        let dir = RunDir::create(repo)?;
        let started = Self::first_state(repo, &dir, options).and_then(|state| Self::open(repo, dir.clone(), state));
        let mut run = started.inspect_err(|_| drop(std::fs::remove_dir_all(&dir.path)))?;
        run.save()?;
        Ok(run)
    }

    pub fn resume(repo: &'a Repo, id: &str, limits: &Resumption) -> Result<Self> {
        let dir = RunDir::find(repo, id)?;
        if dir.is_finished() {
            return Err(Error::new(format!("run {} has finished", dir.id))
                .remedy(format!("see it with `cargo forge review {}`", dir.id)));
        }
        let mut state = dir.load()?;
        let options = &mut state.options;
        options.local_only |= limits.local_only;
        options.time_limit_seconds = limits.time_limit_seconds.or(options.time_limit_seconds);
        options.max_cost_usd = limits.max_cost_usd.or(options.max_cost_usd);
        Self::open(repo, dir, state)
    }

    fn first_state(repo: &Repo, dir: &RunDir, mut options: Options) -> Result<State> {
        let tree = Tree::open(&repo.root);
        let blobs = Blobs(dir.path.join("blobs"));
        let reading = repo.hold_store(false);
        let checkpoint = copy::checkpoint(repo, &Config::load(&tree)?.harden.include, &blobs)?;
        drop(reading);
        let mut base = checkpoint.clone();
        if let Some(name) = &options.base {
            let git = repo.require_git("--base")?;
            let fork_point = git.base(name)?.fork_point;
            let paths: Vec<String> =
                crate::audit::since(git, &tree, Some(&fork_point))?.into_iter().map(|file| file.path).collect();
            let edits: Vec<Edit> = paths
                .iter()
                .zip(git.read(&fork_point, &paths)?)
                .map(|(path, content)| Edit { path: path.clone(), content })
                .collect();
            base.edit(&edits, &blobs)?;
            if paths.is_empty() && options.task.is_empty() {
                return Err(Error::new(format!("nothing differs from {name}"))
                    .remedy("leave out --base to attack the code as it is"));
            }
        }
        if options.focus.is_empty() && !repo.cwd.is_empty() {
            let survey = Survey::of(&tree)?;
            let around = survey.nearest_dir(&repo.cwd).unwrap_or(&repo.cwd);
            options.focus.extend((!around.is_empty()).then(|| around.to_owned()));
        }
        Ok(State { options, base, current: checkpoint.clone(), checkpoint, ..State::default() })
    }

    fn open(repo: &'a Repo, dir: RunDir, mut state: State) -> Result<Self> {
        let turn = File::create(dir.path.join("mutex")).cannot(|| format!("write {}", dir.path.display()))?;
        if matches!(turn.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Err(Error::new(format!("run {} is still going", dir.id)).remedy("wait for it, or stop it first"));
        }
        let blobs = Blobs(dir.path.join("blobs"));
        let origin = Origin::new(&repo.root, &state.checkpoint, &blobs, state.copies_whole_tree)?;
        let builds = Builds::open(repo, &dir, &state);
        let work = builds.copy("work", &origin, Purpose::Testing)?;
        let tree = work.sync(&state.current)?;
        let config = Config::load(&tree)?;
        let options = &state.options;
        let lane = |name: &String| Lane::named(name, &config, &repo.root, options.local_only);
        let builder = options.builder.as_ref().map(lane).transpose()?;
        let auditor = options.auditor.as_ref().map(lane).transpose()?;
        let names = options.breakers.iter().map(String::as_str).chain(options.breakers.is_empty().then_some(BUILTIN));
        let breakers = names.map(|name| lanes::breaker(name, &config, &repo.root, options.local_only));
        let breakers = breakers.collect::<Result<Vec<_>>>()?;
        let lanes = || builder.iter().chain(breakers.iter().filter_map(|breaker| breaker.prompted())).chain(&auditor);
        for lane in lanes().filter(|lane| lane.agent.has_tools()) {
            lane.agent.examine()?;
        }
        lanes().filter(|_| options.max_cost_usd.is_some()).try_for_each(Lane::require_a_known_cost)?;
        let isolation = Isolation::new(&repo.root, &config).hiding(lanes());

        let mut projects = projects_in_scope(&tree, &state, &blobs)?;
        if let Some(error) = breakers.iter().map(|it| it.targets(&tree, &projects).err()).collect::<Option<Vec<_>>>() {
            return Err(error[0].clone());
        }
        projects.retain(|project| breakers.iter().any(|it| it.targets(&tree, std::slice::from_ref(project)).is_ok()));
        let unwired = unwired(&tree, &projects, options.test_dir.as_deref())?;
        if !unwired.is_empty() {
            wiring::wire(&work.root, &unwired)?;
            let wired = work.capture(&state.current)?;
            state.wiring.extend(state.current.differences(&wired));
            state.current = wired;
        }
        if state.built.0.is_empty() {
            (state.built, state.attacked) = (state.current.clone(), state.current.clone());
        }

        let store = Store::load(&work.root)?;
        let logs = dir.path.join("logs");
        let log = fs::create_dir_all(&logs)
            .and_then(|()| File::options().create(true).append(true).open(logs.join("progress.log")));
        let progress = Progress::logged("starting", log.cannot(|| format!("write {}", logs.display()))?);
        let (logs_written, last_step) = (fs::read_dir(&logs).map_or(1, Iterator::count).into(), Instant::now());
        let run = Self {
            repo,
            dir,
            state,
            config,
            blobs,
            origin,
            builds,
            work,
            projects,
            store,
            builder,
            breakers,
            auditor,
            isolation,
            results: None,
            logs_written,
            progress,
            last_step,
            _turn: turn,
        };
        run.introduce();
        Ok(run)
    }

    fn introduce(&self) {
        self.say(&format!("run {}; your tree stays as it is until you accept the result", self.dir.id));
        if let Some(caveat) = self.isolation.caveat() {
            self.say(&format!("warning: {caveat}"));
        }
        if self.state.stage == Stage::Baseline && self.runs_suites() {
            self.say(&self.plan());
        }
        let builders_family = self.builder.as_ref().map(|builder| &builder.family);
        for Lane { name, .. } in self
            .breakers
            .iter()
            .filter_map(|it| it.prompted())
            .filter(|breaker| Some(&breaker.family) == builders_family)
        {
            self.say(&format!(
                "warning: the Breaker {name} is of the Builder's model family, and may share its blind spots"
            ));
        }
    }

    /// The most turns that the run can take. Each round says how many of its own there are.
    fn plan(&self) -> String {
        let (options, turns) = (&self.state.options, self.config.harden.retries + 1);
        let prompted = self.breakers.iter().filter(|breaker| breaker.prompted().is_some()).count();
        let projects = match self.has_a_task_to_build() {
            true => format!("for each project that the task concerns, of {}", self.projects.len()),
            false if self.projects.len() == 1 => format!("for {}", self.projects[0]),
            false => format!("for each of {} projects", self.projects.len()),
        };
        let breakers = (prompted > 0).then(|| match (prompted.max(2), prompted.max(4)) {
            (fewest, most) if fewest == most => format!("{most} Breaker turns and their repairs {projects}"),
            (fewest, most) => format!("{fewest} to {most} Breaker turns and their repairs {projects}"),
        });
        let builder = self.builder.as_ref().map(|_| format!("up to {}", count(turns as usize, "Builder turn")));
        let each_round: Vec<String> = breakers.into_iter().chain(builder).collect();
        let besides = u32::from(self.has_a_task_to_build()) * turns
            + u32::from(self.builder.is_some())
            + u32::from(self.auditor.is_some()) * if self.builder.is_some() { 3 } else { 1 };
        let parts = [
            Some(format!("at most {}", count(options.rounds as usize, "round"))),
            (!each_round.is_empty()).then(|| format!("each with {}", each_round.join(", and "))),
            (besides > 0).then(|| format!("up to {} besides", count(besides as usize, "turn"))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

/// The projects that hold the named paths. Unless a task may change any, only those that a change since the base concerns.
fn projects_in_scope(tree: &Tree, state: &State, blobs: &Blobs) -> Result<Vec<Project>> {
    let (survey, options) = (Survey::of(tree)?, &state.options);
    let changed: Vec<String> = state.base.differences(&state.checkpoint).into_iter().map(|file| file.path).collect();
    let mut targets = match changed.is_empty() || (!options.task.is_empty() && !options.attack_only) {
        true => survey.projects.clone(),
        false => targets::affected(tree, &state.checkpoint, blobs, &survey.projects, &changed)?,
    };
    targets.retain(|project| options.focus.is_empty() || options.focus.iter().any(|path| survey.means(path, project)));
    match targets.is_empty() {
        true => Err(Error::new("found no project to harden")
            .remedy("run it in a project that has a test runner; `cargo forge doctor` lists what was found")),
        false => Ok(targets),
    }
}

/// The projects in which a new test would not be guarded yet.
fn unwired(tree: &Tree, projects: &[Project], test_dir: Option<&str>) -> Result<Vec<Project>> {
    let wish = TestWish { slug: "name", round: 1, dir: test_dir, subject: None };
    let mut unwired = Vec::new();
    for project in projects {
        let path = match project.stack.test_path(tree, &project.dir, &wish) {
            // Among several projects, the named folder may suit another.
            Err(error) if test_dir.is_some() && projects.len() == 1 => return Err(error),
            path => path.unwrap_or_default(),
        };
        if !project.stack.is_wired(tree, &project.dir, &path)? {
            unwired.push(project.clone());
        }
    }
    Ok(unwired)
}
