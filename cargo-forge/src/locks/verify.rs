//! Running locked tests, each project's runner beside the others.

use super::{LockRef, Project, Store, receipts};
use crate::config::Config;
use crate::error::{Exit, Result};
use crate::report::{Finding, Progress, TestResult, Verdict, count};
use crate::stack::{Confinement, LockedTest, Session, Variables, Version};
use crate::tree::Tree;
use forge_lock::Digest;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Where and how runners are started.
#[derive(Clone, Default)]
pub struct RunContext<'a> {
    pub shell_command: Option<&'a str>,
    /// The user's tree, when the tests run in a copy of it.
    pub origin: Option<&'a Path>,
    pub variables: Variables,
    /// For the runner, before those of the config.
    pub runner_args: Vec<String>,
    pub cache_root: PathBuf,
    pub confinement: Confinement,
    /// The files that the change commits.
    pub committed: Vec<String>,
    /// Rows that were added to a test are left out.
    pub has_fewer_cases: bool,
    /// When every process has to have ended.
    pub deadline: Option<std::time::Instant>,
    /// As in [`Session::prefers_the_tree`].
    pub prefers_the_tree: bool,
    pub order: Order,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Usual,
    /// Or else shuffled, where the runner can do no better.
    Reversed,
    /// There is one test, and nothing else may run in its process.
    Alone,
}

impl<'a> RunContext<'a> {
    /// For running tests in the user's own tree.
    pub fn at_home(repo: &crate::repo::Repo) -> Self {
        Self { cache_root: repo.work_dir().join("cache"), ..Self::default() }
    }

    pub fn session(&'a self, tree: &'a Tree, project: &'a Project, tests: &'a [LockedTest]) -> Result<Session<'a>> {
        let stack = project.stack.name();
        let cache_dir = self.cache_root.join(format!("{stack}-{}", Digest::of(&project.dir).prefix(8)));
        let mut session = Session::new(tree, Config::load(tree)?, stack, &project.dir, tests, cache_dir)?;
        (session.shell_command, session.origin, session.committed) = (self.shell_command, self.origin, &self.committed);
        (session.confinement, session.variables) = (self.confinement.clone(), self.variables.clone());
        (session.prefers_the_tree, session.deadline) = (self.prefers_the_tree, self.deadline);
        let for_the_order = match (self.order, tests) {
            (Order::Alone, [test]) => project.stack.args_to_isolate(test),
            (Order::Reversed, _) => {
                session.variables.insert("FORGE_REVERSED".into(), "1".into());
                project.stack.args_to_reorder()
            }
            _ => None,
        };
        session.runner.args.splice(..0, self.runner_args.iter().cloned().chain(for_the_order));
        Ok(session)
    }
}

impl LockRef {
    pub fn not_run(&self, reason: &str) -> TestResult {
        let (stack, digest) = (self.record().stack.clone(), self.digest().to_string());
        TestResult {
            id: self.id(),
            stack,
            outcome: Verdict::NotRun,
            detail: reason.to_owned(),
            digest,
            skipped_cases: 0,
        }
    }
}

#[derive(Default)]
pub struct Verified {
    pub results: Vec<TestResult>,
    pub findings: Vec<Finding>,
    pub log: String,
}

impl Verified {
    pub fn exit(&self) -> Exit {
        Finding::worst(&self.findings)
    }

    pub fn absorb(&mut self, other: Self) {
        self.results.extend(other.results);
        self.findings.extend(other.findings);
        self.log += &other.log;
    }

    /// The ids of the tests whose outcome is `wanted`.
    pub fn with(&self, wanted: impl Fn(Verdict) -> bool) -> HashSet<String> {
        self.results.iter().filter(|result| wanted(result.outcome)).map(|result| result.id.clone()).collect()
    }
}

/// Runs the tests among `locks` and judges their receipts. A runner that is missing becomes a finding, so that it
/// cannot hide another project's tampering.
pub fn run_locked(
    tree: &Tree,
    store: &Store,
    locks: &[LockRef],
    context: &RunContext<'_>,
    progress: &Progress,
) -> Result<Verified> {
    let mut projects: BTreeMap<(&str, &str), BTreeMap<String, &LockRef>> = BTreeMap::new();
    for lock_ref in locks.iter().filter(|lock_ref| lock_ref.is_test()) {
        projects.entry(lock_ref.project_key()).or_default().insert(lock_ref.id(), lock_ref);
    }
    let run = |((stack, dir), locks): (&(&str, &str), &BTreeMap<String, &LockRef>)| -> Result<Verified> {
        let project = Project::named(stack, dir)?;
        let mut tests: Vec<LockedTest> = locks.values().map(|lock_ref| store.locked_test(lock_ref)).collect();
        tests.iter_mut().filter(|_| context.has_fewer_cases).for_each(|test| test.cases = 0);
        progress.update(&format!("running {} with {project}", count(tests.len(), "locked test")));
        let session = context.session(tree, &project, &tests)?;
        // A command of the user's own may bring another runner.
        let require_supported = || match context.shell_command {
            Some(_) => Ok(()),
            None => project.stack.versions(&session).iter().flatten().try_for_each(Version::require_supported),
        };
        if project.stack.is_quick_to_ask() {
            require_supported()?;
        }
        let run = project.stack.run(&session)?;
        let mut results = receipts::results(stack, &tests, &run.receipts, run.broken.is_some());
        if run.receipts.is_empty() && !project.stack.is_quick_to_ask() {
            require_supported()?;
        }
        for (result, lock_ref) in results.iter_mut().zip(locks.values()) {
            result.digest = lock_ref.digest().to_string();
        }
        let dispute = |id: &str| store.dispute(locks.get(id)?);
        let findings = receipts::findings(&project.to_string(), &results, &run, &dispute);
        Ok(Verified { findings, results, log: run.log })
    };
    let runs: Vec<Result<Verified>> = projects.par_iter().map(run).collect();
    crate::process::check_interrupt()?;
    let mut all = Verified::default();
    for run in runs {
        all.absorb(run.unwrap_or_else(|error| Verified { findings: vec![error.into()], ..Verified::default() }));
    }
    Ok(all)
}

/// The locks of shard `index`, counted from 1, of `total`. Files stay whole, and shards get about as many tests each.
pub fn shard(mut locks: Vec<LockRef>, index: usize, total: usize) -> Vec<LockRef> {
    let mut sizes: BTreeMap<String, usize> = BTreeMap::new();
    for lock_ref in locks.iter().filter(|lock_ref| lock_ref.is_test()) {
        *sizes.entry(lock_ref.record().file.clone()).or_default() += 1;
    }
    let mut files: Vec<(String, usize)> = sizes.into_iter().collect();
    files.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let mut loads = vec![0; total.min(files.len())];
    let mut ours = std::collections::HashSet::new();
    for (file, size) in files {
        let lightest = (0..loads.len()).min_by_key(|shard| loads[*shard]).unwrap_or(0);
        loads[lightest] += size;
        if lightest + 1 == index {
            ours.insert(file);
        }
    }
    locks.retain(|lock_ref| ours.contains(&lock_ref.record().file));
    locks
}
