//! Runs the locked tests or the whole suite, and collects the results.

use super::batch::{self, Batch};
use super::command::Runner;
use super::events::{State, Transcript};
use super::{GUARD_DIR, evidence, hazards};
use crate::error::Result;
use crate::paths;
use crate::process::{Ending, Finished};
use crate::stack::{LockedTest, Outcome, Receipt, Run, Session, Suite};
use std::collections::{BTreeSet, HashSet};

pub fn locked_tests(session: &Session<'_>) -> Result<Run> {
    let runner = Runner::new(session)?;
    let receipts = hazards::subversions(session.tree, session.project, session.tests)?;
    let mut run = Run { receipts, broken: None, ending: Ending::Exited(0), died_in_a_test: false, log: String::new() };
    let left_out = runner.files_not_built()?;
    let is_built = |test: &&LockedTest| !hazards::has_constraint(test) || !left_out.contains(&test.file);
    let (mut waiting, mut elsewhere): (Vec<&LockedTest>, Vec<&LockedTest>) = session.tests.iter().partition(is_built);
    if let Some(script) = session.shell_command {
        let finished = runner.users_command(script)?;
        let transcript = record(&mut run, &finished);
        // The user's command may set build tags of its own.
        let has_run = |test: &mut &LockedTest| {
            let package = transcript.packages.get(&runner.package_of(test));
            package.is_some_and(|package| test.selector.split(' ').all(|name| package.tests.contains_key(name)))
        };
        waiting.extend(elsewhere.extract_if(.., has_run));
        if !gather(&runner, &mut run, &waiting, &transcript).is_empty() && !finished.succeeded() {
            run.broken = Some(why_broken(&finished, &transcript));
        }
    } else {
        runner.download(&runner.packages(waiting.iter().copied()))?;
        run_all(&runner, &mut run, waiting)?;
    }
    let not_here =
        |test: &LockedTest| Receipt::new(&test.id, Outcome::NotHere, test.condition.as_deref().unwrap_or(""));
    run.receipts.extend(elsewhere.into_iter().map(not_here));
    Ok(run)
}

pub fn whole_suite(session: &Session<'_>) -> Result<Suite> {
    let runner = Runner::new(session)?;
    runner.download(&["./...".to_owned()])?;
    let finished = match session.shell_command {
        Some(script) => runner.users_command(script)?,
        None => runner.test(&["-json", "-count=1"], &["./...".to_owned()])?,
    };
    let transcript = Transcript::read(&finished.stdout);
    let mut suite = Suite { log: format!("{}{}", transcript.log, finished.stderr), ..Suite::default() };
    let guard = runner.module.import_path(&paths::join(session.project, GUARD_DIR));
    let mut is_explained = finished.succeeded();
    let mut is_whole = finished.ending != Ending::TimedOut;
    for (path, package) in &transcript.packages {
        is_explained |= package.succeeded == Some(false);
        if *path == guard {
            continue;
        }
        let failures_before = suite.failed.len();
        for (name, test) in &package.tests {
            match test.state {
                State::Passed => suite.passed.insert(format!("{path}::{name}")),
                State::Failed | State::Running => suite.failed.insert(format!("{path}::{name}")),
                State::Skipped | State::Paused => false,
            };
        }
        is_whole &= package.succeeded == Some(true) || suite.failed.len() > failures_before;
    }
    suite.broken = (!is_explained || !is_whole).then(|| why_broken(&finished, &transcript));
    Ok(suite)
}

/// The tests that `go test -list` finds in `files`, and sealing did not.
pub fn uncovered(session: &Session<'_>, files: &[String]) -> Result<Vec<String>> {
    let runner = Runner::new(session)?;
    let sealed: HashSet<(&str, &str)> = (session.tests.iter())
        .flat_map(|test| test.selector.split([' ', '/']).map(|name| (paths::parent(&test.file), name)))
        .collect();
    let mut missed = Vec::new();
    for file in files {
        let dir = paths::parent(file);
        let text = session.tree.text(file)?.unwrap_or_default();
        let doubtful: BTreeSet<&str> =
            batch::test_functions(&text).filter(|name| !sealed.contains(&(dir, name))).collect();
        if !doubtful.is_empty() {
            let listed = runner.test(&["-vet=off", "-list=."], &[batch::package_argument(session.project, dir)])?;
            // A suite's runner is covered by the locks on its methods, wherever they are.
            let is_missed = |name: &&str| doubtful.contains(name) && !text.contains("testify/suite");
            missed.extend(listed.stdout.lines().filter(is_missed).map(|name| format!("{file}::{name}")));
        }
    }
    Ok(missed)
}

/// A panic ends a package's test program, so the remaining tests are run again.
fn run_all(runner: &Runner<'_>, run: &mut Run, tests: Vec<&LockedTest>) -> Result<()> {
    let mut batches = Batch::plan(runner.session.tree, runner.session.project, tests)?;
    while let Some(batch) = batches.pop() {
        let selection = batch.selection();
        let finished = runner.test(&[&batch::FLAGS[..], &[&selection]].concat(), &batch.packages)?;
        let transcript = record(run, &finished);
        let unheard = gather(runner, run, &batch.tests, &transcript);
        if unheard.len() < batch.tests.len() && finished.ending != Ending::TimedOut {
            batches.extend(Batch::plan(runner.session.tree, runner.session.project, unheard)?);
        } else if !finished.succeeded() {
            let reasons = run.broken.take().into_iter().chain([why_broken(&finished, &transcript)]);
            run.broken = Some(reasons.collect::<Vec<_>>().join("\n"));
        }
    }
    Ok(())
}

/// Adds the receipts of `tests` to `run`, and returns the tests that have none.
fn gather<'t>(
    runner: &Runner<'_>,
    run: &mut Run,
    tests: &[&'t LockedTest],
    transcript: &Transcript,
) -> Vec<&'t LockedTest> {
    let mut unheard = Vec::new();
    for test in tests {
        match transcript.packages.get(&runner.package_of(test)).map(|package| evidence::receipts(test, package)) {
            Some(receipts) if !receipts.is_empty() => run.receipts.extend(receipts),
            _ => unheard.push(*test),
        }
    }
    unheard
}

fn record(run: &mut Run, finished: &Finished) -> Transcript {
    let transcript = Transcript::read(&finished.stdout);
    run.log.extend([transcript.log.as_str(), &finished.stderr]);
    if !finished.succeeded() && run.ending != Ending::TimedOut {
        run.ending = finished.ending;
    }
    transcript
}

fn why_broken(finished: &Finished, transcript: &Transcript) -> String {
    let failed = transcript.packages.values().filter(|package| package.succeeded != Some(true));
    let said = [&transcript.build_errors, &finished.stderr].into_iter().chain(failed.map(|package| &package.output));
    let lines: Vec<&str> = said.flat_map(|text| text.lines()).take(20).collect();
    format!("go test {}\n{}", finished.ending, lines.join("\n")).trim_end().to_owned()
}
