//! How a tree fares against the locked tests, the whole suite and the project's gates.

use super::older_runaways::file_of;
use super::{GRACE, Run};
use crate::audit::gates::{self, Gate};
use crate::audit::{self, ChangedFile};
use crate::copy::{Difference, Snapshot};
use crate::error::Result;
use crate::harden::gate::pattern;
use crate::harden::state::{Proven, Stage};
use crate::locks::verify::{self, RunContext, Verified};
use crate::locks::{self, LockRef, Project, Sealed};
use crate::report::{Finding, TestResult, Verdict, count, tail};
use crate::stack::{Confinement, Suite};
use crate::tree::Tree;
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct Results {
    pub locked: Verified,
    /// One for each of the run's projects, with its name.
    pub suites: Vec<(String, Suite)>,
    pub gates: Vec<Gate>,
    /// The gates that fail on the findings' tests alone. They count as passed.
    pub spoiled_gates: Vec<Gate>,
    /// What is wrong with the locks after the tests have run.
    pub broken_by_the_run: Vec<Finding>,
    /// The tests that were locked before the run, and were left out since they would end it.
    pub older_runaways: Vec<TestResult>,
    took: Duration,
}

impl Results {
    pub fn passing(&self) -> HashSet<&String> {
        self.locked.results.iter().filter(|test| test.outcome == Verdict::Passed).map(|test| &test.id).collect()
    }

    /// Each way in which this is worse than `before`, after the Builder's `edits`. What was red may stay red.
    pub fn regressions(&self, before: &Self, edits: &[ChangedFile], is_the_task: bool) -> Vec<String> {
        let mut worse = Vec::new();
        for ((name, now), (_, then)) in self.suites.iter().zip(&before.suites) {
            let is_new_failure = |test: &&String| then.broken.is_none() || then.passed.contains(*test);
            let failing: Vec<&String> = now.failed.difference(&then.failed).filter(is_new_failure).take(20).collect();
            // A fix may correct a row. Only a task may rename a test, or end up with fewer.
            let ran_fewer = now.passed.len() + now.failed.len() < then.passed.len() + then.failed.len();
            let is_excused = |test: &String| match is_the_task {
                true => !ran_fewer || was_removed_by(edits, test),
                false => table_of(test, edits).is_some_and(|table| rows(now, table) >= rows(then, table)),
            };
            let lost: Vec<&String> = lost(now, then).filter(|test| !is_excused(test)).take(20).collect();
            match &now.broken {
                Some(reason) if then.broken.is_none() => {
                    worse.push(format!("the {name} suite no longer runs: {}\n{}", tail(reason, 40), tail(&now.log, 30)))
                }
                _ if !failing.is_empty() => {
                    worse.push(format!("these tests now fail: {failing:?}\n{}", tail(&now.log, 30)))
                }
                _ if !lost.is_empty() => worse.push(format!("these tests passed and no longer run: {lost:?}")),
                _ => {}
            }
        }
        let passed = before.passing();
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
        let gates = self.gates_that_now_fail(before);
        worse.extend(gates.map(|gate| format!("the gate `{}` now fails:\n{}", gate.name, tail(&gate.log, 30))));
        worse
    }

    /// The tests that passed `before`, and did not run this time.
    pub fn lost_tests<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a String> {
        self.suites.iter().zip(&before.suites).flat_map(|((_, now), (_, then))| lost(now, then))
    }

    /// What new tests have done to those that passed `before`. A panic that ends a test program is the bug's doing.
    pub fn harm_to_other_tests(&self, before: &Self) -> Option<String> {
        self.suites.iter().zip(&before.suites).find_map(|((_, now), (_, then))| {
            let failing: Vec<&String> = now.failed.intersection(&then.passed).take(5).collect();
            match now.broken.as_ref().filter(|_| then.broken.is_none()) {
                Some(reason) => Some(format!("with it, the suite no longer runs: {}", tail(reason, 20))),
                None => (!failing.is_empty()).then(|| {
                    format!("with it, these tests fail, so it leaves something behind or redefines a name: {failing:?}")
                }),
            }
        })
    }

    pub fn gates_that_now_fail<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a Gate> {
        self.gates.iter().zip(&before.gates).filter(|(now, then)| then.passed && !now.passed).map(|(gate, _)| gate)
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
        for gate in &self.gates {
            let verdict = match self.spoiled_gates.iter().any(|spoiled| spoiled.name == gate.name) {
                true => "passes without the findings' tests".to_owned(),
                false if gate.passed => "passes".to_owned(),
                false => format!("fails:\n{}", tail(&gate.log, 10)),
            };
            text += &format!("the gate `{}` {verdict}\n", gate.name);
        }
        text
    }
}

fn lost<'a>(now: &'a Suite, then: &'a Suite) -> impl Iterator<Item = &'a String> {
    then.passed.iter().filter(|test| !now.passed.contains(*test) && !now.failed.contains(*test))
}

/// If `test` is a row of a table, the start of the name that its rows share.
fn table_of<'a>(test: &'a str, edits: &[ChangedFile]) -> Option<&'a str> {
    static ROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^.*?(?:\.py::[\w:]+\[|::(?:Test|Fuzz)\w*/)"));
    static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^.*(?:::| > |#test_)"));
    // Beyond pytest and Go, a row is known by a title that no file spells out.
    let ends = test.match_indices([' ', ':', '#']).map(|(at, _)| &test[at + 1..]);
    let mut spellings = ends.filter(|end| !end.is_empty()).flat_map(|end| {
        [("'", "'"), ("\"", "\""), ("`", "`"), ("def ", ""), ("fn ", "("), ("func ", "(")]
            .map(|(open, close)| format!("{open}{end}{close}"))
    });
    let mut is_spelled_out =
        || spellings.any(|it| edits.iter().flat_map(|file| &file.before).any(|text| text.contains(&it)));
    Some(ROW.find(test).or_else(|| GROUP.find(test).filter(|_| !is_spelled_out()))?.as_str())
}

fn rows(suite: &Suite, table: &str) -> usize {
    suite.passed.iter().chain(&suite.failed).filter(|test| test.starts_with(table)).count()
}

/// Whether `edits` took out lines of the file that defined `test`, and added no skip there.
fn was_removed_by(edits: &[ChangedFile], test: &str) -> bool {
    let name = test.split(['[', '/']).next().and_then(|name| name.rsplit([':', '#', ' ']).next()).unwrap_or("");
    let last_name = test.rsplit("::").next().and_then(|name| name.split(['[', '/']).next()).unwrap_or("");
    let defined_it = |file: &ChangedFile| {
        let mentions = |name: &str| name.len() > 3 && file.before.as_deref().is_some_and(|text| text.contains(name));
        test.starts_with(&format!("{}::", file.path)) || (!test.contains('.') && mentions(name)) || mentions(last_name)
    };
    edits.iter().any(|file| !file.removed.is_empty() && defined_it(file) && !audit::adds_a_skip(file))
}

impl Run<'_> {
    /// How the work fares.
    pub(super) fn results(&mut self) -> Result<&Results> {
        let results = match self.results.take() {
            Some(results) => results,
            None => self.prepare(&self.state.current).and_then(|_| self.measure(&self.state.current, None))?,
        };
        Ok(self.results.insert(results))
    }

    /// Installs and builds what `work` needs beyond the user's tree. Returns it with its lock files brought up to date.
    pub(super) fn prepare(&self, work: &Snapshot) -> Result<Snapshot> {
        let (tree, context) = (self.work.sync(work)?, self.context());
        self.work.install_dependencies(work, &context.confinement)?;
        let changes_a_manifest =
            |file: &Difference| !audit::declared_dependencies(&file.path, &self.work.text(work, &file.path)).is_empty();
        if self.state.current.differences(work).iter().any(changes_a_manifest) {
            self.refresh_lock_files(&tree)?;
        }
        let fresh = self.work.with_present_lock_files(work)?;
        self.work.rebuild(work, &context.confinement).map(|()| fresh)
    }

    pub(super) fn refresh_lock_files(&self, tree: &Tree) -> Result<()> {
        let refresh = |project: &Project| {
            self.context().session(tree, project, &[]).map(|it| project.stack.refresh_lock_file(&it))
        };
        self.projects.iter().try_for_each(refresh)
    }

    /// Whether anything rests on the suites and the gates. A search that costs nothing can do without them.
    pub(super) fn runs_suites(&self) -> bool {
        self.state.options.has_lanes()
    }

    pub(super) fn locks_in_play(&self) -> Vec<LockRef> {
        let is_judged = |lock: &LockRef| !self.state.beyond_the_sandbox.contains(&lock.id());
        self.store
            .locks()
            .filter(|lock| self.projects.iter().any(|it| it.owns(lock.record())) && is_judged(lock))
            .collect()
    }

    /// With a `baseline`, a run that takes far longer than it did is taken to hang.
    pub(super) fn context_after(&self, baseline: Option<&Results>) -> RunContext<'_> {
        let mut context = self.context();
        context.confinement.time = match baseline {
            Some(baseline) => context.confinement.time.map(|floor| floor + baseline.took * 5),
            None => {
                self.time_left().filter(|_| self.state.stage == Stage::Baseline).map(|left| left.saturating_add(GRACE))
            }
        };
        context
    }

    pub(super) fn measure(&self, work: &Snapshot, baseline: Option<&Results>) -> Result<Results> {
        let (runaways, older) = (self.runaways(work)?, self.older_runaways(work)?);
        let mut snapshot = self.without_older_runaways(work, &older)?;
        self.take_out(&mut snapshot, runaways.iter().copied());
        runaways
            .iter()
            .for_each(|it| self.progress.update(&format!("leaving out {}, which ends any run", it.test_file)));
        let (started, tree, mut locks) = (Instant::now(), self.work.sync(&snapshot)?, self.locks_in_play());
        let is_present = |lock: &LockRef| runaways.iter().all(|finding| finding.test_file != lock.record().file);
        locks.retain(|lock| is_present(lock) && older.iter().all(|test| test.id != lock.id()));
        let mut locked = verify::run_locked(&tree, &self.store, &locks, &self.context_after(baseline), &self.progress)?;
        self.report_older_runaways(&older, &mut locked);
        let mut results = if self.runs_suites() { self.run_suites(&tree, baseline)? } else { Results::default() };
        (results.locked, results.took) = (locked, started.elapsed());
        let mut all: Vec<LockRef> = self.store.locks().filter(|_| baseline.is_some()).collect();
        all.retain(|lock| is_present(lock) && older.iter().all(|test| file_of(test) != lock.record().file));
        results.older_runaways = older;
        results.broken_by_the_run = locks::explain(&locks::judge(&Tree::open(&self.work.root), &all, &self.texts())?);
        self.excuse_spoiled_gates(&snapshot, &mut results)?;
        let logs = results.suites.iter().map(|(_, suite)| &suite.log).chain(results.gates.iter().map(|gate| &gate.log));
        if self.runs_suites() || !locks.is_empty() {
            self.log(
                self.round(),
                "gates",
                &logs.fold(results.describe() + &results.locked.log, |all, log| all + "\n" + log),
            )?;
        }
        Ok(results)
    }

    /// The suites and gates alone, on `work` with further tests.
    pub(super) fn measure_suites(&self, work: &Snapshot, baseline: Option<&Results>) -> Result<Results> {
        let mut snapshot = self.without_older_runaways(work, &self.state.older_runaways)?;
        self.take_out(
            &mut snapshot,
            self.state.findings.iter().filter(|finding| finding.ends_the_run && !finding.fixed),
        );
        self.run_suites(&self.work.sync(&snapshot)?, baseline)
    }

    fn run_suites(&self, tree: &Tree, baseline: Option<&Results>) -> Result<Results> {
        let (context, mut suites) = (self.context_after(baseline), Vec::new());
        for project in &self.projects {
            self.progress.update(&format!("running the whole suite of {project}"));
            suites.push((project.to_string(), project.stack.run_suite(&context.session(tree, project, &[])?)?));
        }
        Ok(Results { suites, gates: self.run_gates()?, ..Results::default() })
    }

    fn run_gates(&self) -> Result<Vec<Gate>> {
        // Gates are the user's own commands, and may need the network or a cache in the home folder.
        let confinement = Confinement { sandbox: None, ..self.isolation.confinement(&self.config) };
        gates::run(&self.work.root, &self.config, &confinement, &self.work.variables)
    }

    /// A gate that a Breaker's test has turned red still judges the Builder's work, without that test.
    fn excuse_spoiled_gates(&self, snapshot: &Snapshot, results: &mut Results) -> Result<()> {
        if self.state.findings.is_empty() || results.gates.iter().all(|gate| gate.passed) {
            return Ok(());
        }
        self.work.sync(&self.without_findings(snapshot))?;
        for (gate, without) in results.gates.iter_mut().zip(self.run_gates()?).filter(|(gate, _)| !gate.passed) {
            let with = std::mem::replace(gate, without);
            results.spoiled_gates.extend(gate.passed.then_some(with));
        }
        Ok(())
    }

    /// The findings whose tests would keep any other from running on `work`.
    fn runaways(&self, work: &Snapshot) -> Result<Vec<&Proven>> {
        let mut runaways = Vec::new();
        for finding in self.state.findings.iter().filter(|finding| finding.ends_the_run && !finding.fixed) {
            let is_cured = *work != self.state.current && {
                let sealed = Sealed::new(&self.work.sync(work)?, &finding.project()?, &finding.test_file)?;
                let tests: Vec<_> =
                    sealed.seal.tests.iter().filter(|it| finding.tests.contains(&sealed.id(it))).collect();
                !self.gate().passes(work, &sealed, &tests, &[])?.contains(&false)
            };
            runaways.extend((!is_cured).then_some(finding));
        }
        Ok(runaways)
    }
}
