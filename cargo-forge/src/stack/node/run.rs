//! Starting a runner for `verify` and for the loop.

use super::evidence::{Evidence, ObservedTest};
use super::project::Project;
use super::titles::{self, Selector};
use super::{command, installed};
use crate::error::{Context, Result};
use crate::process::Ending;
use crate::seal::javascript::Runner;
use crate::stack::{LockedTest, Outcome, Run, Session, Suite};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

/// Names the file that tells the shim which tests to run.
const WANTED_VARIABLE: &str = "FORGE_JS_WANTED";
/// The tests of one file, by their own titles.
#[derive(Default, Serialize)]
struct Wanted {
    titles: BTreeMap<String, bool>,
    patterns: Vec<String>,
}

/// The combined result of the runner's processes.
pub struct RunOutput {
    pub ending: Ending,
    pub log: String,
    /// A step before the runner failed.
    unprepared: Option<String>,
}

impl RunOutput {
    fn new() -> Self {
        Self { ending: Ending::Exited(0), log: String::new(), unprepared: None }
    }

    fn add(&mut self, session: &Session<'_>, command: Command) -> Result<()> {
        let finished = session.execute(command)?;
        self.log += &finished.log();
        if self.ending == Ending::Exited(0) {
            self.ending = finished.ending;
        }
        Ok(())
    }

    fn add_script(&mut self, session: &Session<'_>, script: &str) -> Result<()> {
        self.add(session, installed::with_programs(session, session.shell(script)))
    }

    pub fn reason(&self) -> String {
        self.unprepared.clone().unwrap_or_else(|| format!("it {}", self.ending))
    }
}

/// Runs what comes before the runner in the test script, and then `commands`.
pub fn launch(session: &Session<'_>, project: &Project, commands: Vec<Command>) -> Result<RunOutput> {
    let mut ran = RunOutput::new();
    for step in &project.plan.preparation {
        ran.add_script(session, step)?;
        if ran.ending != Ending::Exited(0) {
            ran.unprepared = Some(format!("`{}`, which comes before it, {}", step.trim(), ran.ending));
            return Ok(ran);
        }
    }
    for command in commands {
        ran.add(session, command)?;
    }
    Ok(ran)
}

/// Runs only `tests` out of `files`, which are sorted, or with none out of all.
pub fn launch_some(
    session: &Session<'_>,
    project: &Project,
    files: &[&str],
    tests: &[LockedTest],
) -> Result<RunOutput> {
    if let Some(script) = session.shell_command {
        return launch_script(session, script);
    }
    let list = session.scratch_dir().join("wanted.json");
    std::fs::write(&list, serde_json::json!(wanted(tests)).to_string())
        .cannot(|| "list the tests for the runner".into())?;
    let commands = command::for_each_invocation(session, project, files, |invocation, share| {
        let mut command = command::guarded(session, project, invocation, share)?;
        command.env(WANTED_VARIABLE, &list);
        Ok(command)
    })?;
    launch(session, project, commands)
}

fn launch_all(session: &Session<'_>, project: &Project) -> Result<RunOutput> {
    if let Some(script) = session.shell_command {
        return launch_script(session, script);
    }
    let commands =
        project.plan.invocations.iter().map(|invocation| command::guarded(session, project, invocation, &[]));
    launch(session, project, commands.collect::<Result<_>>()?)
}

/// Runs the user's own command in place of the runner.
fn launch_script(session: &Session<'_>, script: &str) -> Result<RunOutput> {
    let mut ran = RunOutput::new();
    ran.add_script(session, script)?;
    Ok(ran)
}

fn wanted(tests: &[LockedTest]) -> BTreeMap<&str, Wanted> {
    let mut files: BTreeMap<&str, Wanted> = BTreeMap::new();
    for test in tests {
        let (selector, wanted) = (Selector::of(test), files.entry(&test.file).or_default());
        match selector.titles.last().filter(|_| !selector.open).map(Vec::as_slice) {
            Some([title]) => {
                wanted.titles.insert(title.clone(), true);
            }
            Some(pieces) => wanted.patterns.push(titles::pattern(pieces)),
            None => wanted.patterns.push(String::new()),
        }
    }
    files
}

pub fn locked_tests(session: &Session<'_>, project: &Project) -> Result<Run> {
    let files: BTreeSet<&str> = session.tests.iter().map(|test| test.file.as_str()).collect();
    let ran = launch_some(session, project, &Vec::from_iter(files), session.tests)?;
    let evidence = Evidence::read(&session.receipts_dir())?;
    // The shim turns a false success into a failure, which must not be mistaken for an ordinary failure.
    let claimed_success = ran.ending == Ending::Exited(0)
        || session.shell_command.is_none() && project.configs.len() == 1 && matches!(evidence.exit, Some((0, _)));
    let has_failures =
        evidence.observed_tests.iter().any(|observed| matches!(observed.outcome, Outcome::Failed | Outcome::Errored));
    let all_ended =
        session.tests.iter().all(|test| test.condition.is_some() || evidence.files.get(&test.file) == Some(&true));
    let receipts =
        evidence.receipts(session.tree, project, session.tests, claimed_success || has_failures && all_ended)?;
    let receipted: BTreeSet<&str> = receipts.iter().map(|receipt| receipt.test.as_str()).collect();
    let is_complete = session.tests.iter().all(|test| receipted.contains(test.id.as_str()));
    let locked_failed = receipts.iter().any(|receipt| matches!(receipt.outcome, Outcome::Failed | Outcome::Errored));
    // Tests that could not be left out are not `verify`'s to judge, and neither are snapshots of tests that are gone.
    let is_others_fault = session.shell_command.is_none()
        && is_complete
        && !locked_failed
        && (has_failures || ran.log.contains("Obsolete snapshots found"));
    let ending = if claimed_success || is_others_fault && matches!(ran.ending, Ending::Exited(_)) {
        Ending::Exited(0)
    } else {
        ran.ending
    };
    let broken = (ending != Ending::Exited(0) && !(is_complete && has_failures)).then(|| ran.reason());
    // `node --test` may say nothing of a file until it has ended.
    let is_stuck = project.runner == Runner::NodeTest && ran.ending == Ending::TimedOut && ran.unprepared.is_none();
    let died_in_a_test = broken.is_some() && (is_stuck || evidence.files.values().any(|has_ended| !has_ended));
    Ok(Run { receipts, broken, ending, died_in_a_test, log: ran.log })
}

pub fn whole_suite(session: &Session<'_>, project: &Project) -> Result<Suite> {
    let ran = launch_all(session, project)?;
    let evidence = Evidence::read(&session.receipts_dir())?;
    let named = |wanted: fn(Outcome) -> bool| -> BTreeSet<String> {
        evidence.observed_tests.iter().filter(|observed| wanted(observed.outcome)).map(ObservedTest::name).collect()
    };
    let (passed, failed) = (
        named(|outcome| outcome == Outcome::Passed),
        named(|outcome| !matches!(outcome, Outcome::Passed | Outcome::Skipped)),
    );
    let has_no_tests = evidence.files.is_empty()
        && ["No tests found", "No test files found"].iter().any(|text| ran.log.contains(text));
    let is_explained = has_no_tests || !failed.is_empty() && matches!(ran.ending, Ending::Exited(_));
    let broken = (ran.ending != Ending::Exited(0) && !is_explained).then(|| ran.reason());
    Ok(Suite { passed, failed, broken, log: ran.log })
}
