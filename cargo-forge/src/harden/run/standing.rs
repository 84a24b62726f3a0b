//! How a tree fares against the locked tests, the whole suite and the project's gates.

use super::Run;
use crate::audit::gates::{self, Gate};
use crate::error::Result;
use crate::harden::snapshot::Snapshot;
use crate::locks::Held;
use crate::locks::verify::{self, Verified};
use crate::report::{Verdict, count, tail};
use crate::stack::Suite;
use crate::tree::Tree;
use std::collections::HashSet;
use std::time::{Duration, Instant};

pub(super) struct Standing {
    pub locked: Verified,
    suites: Vec<(String, Suite)>,
    gates: Vec<Gate>,
    took: Duration,
}

impl Standing {
    pub fn passing(&self) -> HashSet<&String> {
        self.locked.results.iter().filter(|test| test.outcome == Verdict::Passed).map(|test| &test.id).collect()
    }

    /// Each way in which this is worse than `before`. What was red may stay red, and a task may rename tests.
    pub fn regressions(&self, before: &Self, may_rename: bool) -> Vec<String> {
        let mut worse = Vec::new();
        let passed = before.passing();
        for ((name, now), (_, then)) in self.suites.iter().zip(&before.suites) {
            let failing: Vec<&String> = now
                .failed
                .difference(&then.failed)
                .filter(|test| then.broken.is_none() || then.passed.contains(*test))
                .take(20)
                .collect();
            let lost: Vec<&String> = then
                .passed
                .iter()
                .filter(|test| !now.passed.contains(*test) && !now.failed.contains(*test))
                .take(20)
                .collect();
            match &now.broken {
                Some(reason) if then.broken.is_none() => {
                    worse.push(format!("the {name} suite no longer runs: {}\n{}", tail(reason, 40), tail(&now.log, 30)))
                }
                _ if !failing.is_empty() => {
                    worse.push(format!("these tests now fail: {failing:?}\n{}", tail(&now.log, 30)))
                }
                _ if !lost.is_empty() && (!may_rename || now.passed.len() < then.passed.len()) => {
                    worse.push(format!("these tests passed and no longer run: {lost:?}"))
                }
                _ => {}
            }
        }
        let regressed =
            self.locked.results.iter().filter(|test| test.outcome != Verdict::Passed && passed.contains(&test.id));
        worse.extend(
            regressed
                .take(10)
                .map(|test| format!("the locked test {} no longer passes: {}", test.id, tail(&test.detail, 10))),
        );
        // Where the suite was broken already, only this shows that the code itself has stopped building.
        let failed = |id: &String| before.locked.results.iter().any(|it| it.id == *id && it.outcome == Verdict::Failed);
        let stopped = self.locked.results.iter().find(|test| test.outcome == Verdict::NotRun && failed(&test.id));
        if let Some(test) = stopped.filter(|_| worse.is_empty()) {
            worse.push(format!("the locked test {} no longer runs:\n{}", test.id, tail(&self.locked.log, 30)));
        }
        let gates = self.gates.iter().zip(&before.gates).filter(|(now, then)| then.passed && !now.passed);
        worse.extend(gates.map(|(gate, _)| format!("the gate `{}` now fails:\n{}", gate.name, tail(&gate.log, 30))));
        worse
    }

    pub fn describe(&self) -> String {
        let mut text =
            format!("{} of {} pass\n", self.passing().len(), count(self.locked.results.len(), "locked test"));
        for (name, suite) in &self.suites {
            let broken = suite
                .broken
                .as_deref()
                .and_then(|reason| reason.lines().next())
                .map_or(String::new(), |reason| format!("; {reason}"));
            text += &format!("the {name} suite: {} pass, {} fail{broken}\n", suite.passed.len(), suite.failed.len());
        }
        self.gates.iter().fold(text, |text, gate| {
            text + &format!(
                "the gate `{}` {}\n",
                gate.name,
                if gate.passed { "passes".into() } else { format!("fails:\n{}", tail(&gate.log, 10)) }
            )
        })
    }
}

impl Run<'_> {
    pub(super) fn standing(&mut self) -> Result<&Standing> {
        let standing = match self.standing.take() {
            Some(standing) => standing,
            None => self.measure(&self.state.current, None)?,
        };
        Ok(self.standing.insert(standing))
    }

    pub(super) fn locks_in_play(&self) -> Vec<Held> {
        self.store.locks().filter(|held| self.projects.iter().any(|project| project.owns(held.record()))).collect()
    }

    pub(super) fn run_locked(&self, tree: &Tree, time: Option<Duration>) -> Result<Verified> {
        let mut bench = self.bench();
        bench.confinement.time = time;
        verify::run_locked(tree, &self.store, &self.locks_in_play(), &bench, &self.progress)
    }

    /// With a `baseline`, a run that takes far longer than it did is taken to hang.
    pub(super) fn measure(&self, snapshot: &Snapshot, baseline: Option<&Standing>) -> Result<Standing> {
        let (started, tree) = (Instant::now(), self.work.sync(snapshot)?);
        let mut bench = self.bench();
        bench.confinement.time =
            baseline.zip(bench.confinement.time).map(|(baseline, floor)| floor + baseline.took * 5);
        let locked = self.run_locked(&tree, bench.confinement.time)?;
        let mut suites = Vec::new();
        for project in &self.projects {
            self.progress.update(&format!("running the whole suite of {project}"));
            suites.push((project.to_string(), project.stack.run_suite(&bench.session(&tree, project, &[])?)?));
        }
        // Gates are the user's own commands, and may need the network or a cache in the home folder.
        let gates = gates::run(
            &self.work.root,
            &self.config,
            &crate::stack::Confinement { sandbox: None, ..bench.confinement },
        )?;
        let standing = Standing { locked, suites, gates, took: started.elapsed() };
        let logs =
            standing.suites.iter().map(|(_, suite)| &suite.log).chain(standing.gates.iter().map(|gate| &gate.log));
        self.log("gates", &logs.fold(standing.describe() + &standing.locked.log, |all, log| all + "\n" + log))?;
        Ok(standing)
    }
}
