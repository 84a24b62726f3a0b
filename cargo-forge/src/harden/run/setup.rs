//! Starting a run, or taking one up again.

use super::Run;
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::files::Edit;
use crate::harden::copy::{self, Copy};
use crate::harden::lanes::{BUILTIN, Lane};
use crate::harden::snapshot::Blobs;
use crate::harden::state::{Options, RunDir, State};
use crate::harden::{Isolation, builtin::Builtin, lane::Breaker};
use crate::locks::projects::Survey;
use crate::locks::{Project, Store, wiring};
use crate::repo::Repo;
use crate::report::Progress;
use crate::stack::TestWish;
use crate::tree::Tree;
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
        let turn = std::fs::File::create(dir.path.join("mutex")).cannot(|| format!("write {}", dir.path.display()))?;
        if matches!(turn.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Err(Error::new(format!("run {} is still going", dir.id)).remedy("wait for it, or stop it first"));
        }
        let blobs = Blobs(dir.path.join("blobs"));
        let work = Copy::new(&dir.path.join("work"), &repo.root, &blobs)?;
        let tree = work.sync(&state.current)?;
        let config = Config::load(&tree)?;
        let options = &state.options;
        let lane = |name: &String| Lane::named(name, &config, &repo.root, options.local_only);
        let builder = options.builder.as_ref().map(lane).transpose()?;
        let auditor = options.auditor.as_ref().map(lane).transpose()?;
        let breakers = options.breakers.iter().filter(|name| *name != BUILTIN).map(lane).collect::<Result<Vec<_>>>()?;
        let uses_builtin = breakers.len() < options.breakers.len() || breakers.is_empty();
        for lane in builder.iter().chain(&breakers).chain(&auditor).filter(|lane| lane.agent.has_tools()) {
            lane.agent.examine()?;
        }

        let mut projects = targets(&tree, &state)?;
        projects.retain(|project| !breakers.is_empty() || Builtin.attacks(project.stack.name()));
        if projects.is_empty() {
            return Err(Error::new("the built-in Breaker attacks Rust libraries, and there is none here")
                .remedy("name an agent or a model, such as `--breaker claude` or `--breaker ollama:MODEL`"));
        }
        let unwired = unwired(&tree, &projects, options.test_dir.as_deref())?;
        if !unwired.is_empty() {
            wiring::wire(&work.root, &unwired)?;
            state.current = work.capture(&state.current)?;
        }
        if state.built.0.is_empty() {
            (state.built, state.attacked) = (state.current.clone(), state.current.clone());
        }

        let store = Store::load(&work.root)?;
        let isolation = Isolation::new(&repo.root, &config).hiding(builder.iter().chain(&breakers).chain(&auditor));
        let (progress, last_step) = (Progress::start("starting"), Instant::now());
        let run = Self {
            repo,
            dir,
            state,
            config,
            blobs,
            work,
            projects,
            store,
            builder,
            breakers,
            uses_builtin,
            auditor,
            isolation,
            standing: None,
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
        let builders_family = self.builder.as_ref().map(|builder| &builder.family);
        for Lane { name, .. } in self.breakers.iter().filter(|breaker| Some(&breaker.family) == builders_family) {
            self.say(&format!(
                "warning: the Breaker {name} is of the Builder's model family, and may share its blind spots"
            ));
        }
    }
}

/// The projects that hold the named paths, or the change since the base; otherwise all.
fn targets(tree: &Tree, state: &State) -> Result<Vec<Project>> {
    let survey = Survey::of(tree)?;
    let changed: Vec<String> = state.base.differences(&state.checkpoint).into_iter().map(|file| file.path).collect();
    let is_among =
        |paths: &[String], project: &Project| paths.is_empty() || paths.iter().any(|path| survey.means(path, project));
    let mut targets = survey.projects.clone();
    targets.retain(|project| is_among(&state.options.focus, project) && is_among(&changed, project));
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
