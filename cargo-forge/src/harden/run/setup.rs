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
use crate::paths;
use crate::repo::Repo;
use crate::report::Progress;
use crate::tree::Tree;
use std::time::Instant;

impl<'a> Run<'a> {
    pub fn start(repo: &'a Repo, options: Options) -> Result<Self> {
        let dir = RunDir::create(repo)?;
        let started = Self::first_state(repo, &dir, options).and_then(|state| Self::open(repo, dir.clone(), state));
        let mut run = started.inspect_err(|_| drop(std::fs::remove_dir_all(&dir.path)))?;
        run.save()?;
        Ok(run)
    }

    pub fn resume(repo: &'a Repo, id: &str, local_only: bool) -> Result<Self> {
        let dir = RunDir::find(repo, id)?;
        if dir.is_finished() {
            return Err(Error::new(format!("run {} has finished", dir.id))
                .remedy(format!("see it with `cargo forge review {}`", dir.id)));
        }
        let mut state = dir.load()?;
        state.options.local_only |= local_only;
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
            let around =
                Survey::of(&tree)?.projects.into_iter().find(|project| paths::below(&project.dir, &repo.cwd).is_some());
            options.focus = Some(around.map_or_else(|| repo.cwd.clone(), |project| project.dir))
                .filter(|dir| !dir.is_empty())
                .into_iter()
                .collect();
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
        let mut unwired = Vec::new();
        for project in &projects {
            let wish =
                crate::stack::TestWish { slug: "name", round: 1, dir: options.test_dir.as_deref(), subject: None };
            let path = project.stack.test_path(&tree, &project.dir, &wish);
            if !project.stack.is_wired(
                &tree,
                &project.dir,
                &if options.test_dir.is_some() && projects.len() == 1 { path? } else { path.unwrap_or_default() },
            )? {
                unwired.push(project.clone());
            }
        }
        if !unwired.is_empty() {
            wiring::wire(&work.root, &unwired)?;
            state.current = work.capture(&state.current)?;
        }
        if state.built.0.is_empty() {
            (state.built, state.attacked) = (state.current.clone(), state.current.clone());
        }

        let (store, isolation) = (
            Store::load(&work.root)?,
            Isolation::new(&repo.root, &config).hiding(builder.iter().chain(&breakers).chain(&auditor)),
        );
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
        run.say(&format!("run {}; your tree stays as it is until you accept the result", run.dir.id));
        run.isolation.caveat().into_iter().for_each(|caveat| run.say(&format!("warning: {caveat}")));
        for breaker in run
            .breakers
            .iter()
            .filter(|breaker| run.builder.as_ref().is_some_and(|builder| builder.family == breaker.family))
        {
            run.say(&format!(
                "warning: the Breaker {} is of the Builder's model family, and may share its blind spots",
                breaker.name
            ));
        }
        Ok(run)
    }
}

/// The projects that hold the named paths, or the change since the base; otherwise all.
fn targets(tree: &Tree, state: &State) -> Result<Vec<Project>> {
    let all = Survey::of(tree)?.projects;
    let changed: Vec<String> = state.base.differences(&state.checkpoint).into_iter().map(|file| file.path).collect();
    let holds = |project: &Project, path: &String| {
        let nearest = all.iter().find(|other| paths::below(&other.dir, path).is_some());
        paths::below(path, &project.dir).is_some() || nearest.is_some_and(|nearest| nearest.dir == project.dir)
    };
    let is_target = |project: &&Project| {
        [&state.options.focus, &changed]
            .iter()
            .all(|paths| paths.is_empty() || paths.iter().any(|path| holds(project, path)))
    };
    let targets: Vec<Project> = all.iter().filter(is_target).cloned().collect();
    match targets.is_empty() {
        true => Err(Error::new("found no project to harden")
            .remedy("run it in a project that has a test runner; `cargo forge doctor` lists what was found")),
        false => Ok(targets),
    }
}
