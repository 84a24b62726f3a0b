//! Starting a runner for `verify` and for the loop.

use super::evidence::Evidence;
use super::project::Project;
use super::titles::{self, Selector};
use super::{installed, options, settings, wire};
use crate::error::{Context, Error, Result};
use crate::paths;
use crate::process::{Ending, Finished};
use crate::seal::javascript::{Runner, Sources, selectors};
use crate::stack::{LockedTest, Outcome, Run, Session, Suite};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

/// Names the file that tells the shim which tests to run.
const WANTED_VARIABLE: &str = "FORGE_JS_WANTED";
/// Holds the arguments that the tests would see under the test script.
const ARGV_VARIABLE: &str = "FORGE_JS_ARGV";
/// Harmless options of the test script that still decide whether the tests can run well.
const KEPT_OPTIONS: &str = "testtimeout timeout timeouts hooktimeout runinband maxworkers forceexit exit globals pool \
    fileparallelism clearmocks restoremocks testconcurrency testforceexit global";

/// The tests of one file, by their own titles.
#[derive(Default, Serialize)]
struct Wanted {
    titles: BTreeMap<String, bool>,
    patterns: Vec<String>,
}

/// What the runner's processes came to.
struct Ran {
    ending: Ending,
    log: String,
    /// A step before the runner failed.
    unprepared: Option<String>,
}

impl Ran {
    fn add(&mut self, finished: &Finished) {
        self.log += &anstream::adapter::strip_str(&finished.log()).to_string();
        if self.ending == Ending::Exited(0) {
            self.ending = finished.ending;
        }
    }

    fn reason(&self) -> String {
        self.unprepared.clone().unwrap_or_else(|| format!("it {}", self.ending))
    }
}

/// Runs the whole suite, or else `files` with only the tests in `wanted`.
fn launch(
    session: &Session<'_>,
    project: &Project,
    selection: Option<(&BTreeSet<&str>, &[LockedTest])>,
) -> Result<Ran> {
    let mut ran = Ran { ending: Ending::Exited(0), log: String::new(), unprepared: None };
    if let Some(script) = session.shell_command {
        installed::lend_packages(session)?;
        ran.add(&session.execute(installed::with_programs(session, session.shell(script)))?);
        return Ok(ran);
    }
    let mut commands = Vec::new();
    for index in 0..project.configs.len() {
        let mut files = Vec::new();
        for file in selection.iter().flat_map(|(files, _)| *files) {
            if project.invocation_for(session.tree, file)?.unwrap_or(0) == index {
                files.push(*file);
            }
        }
        if selection.is_none() || !files.is_empty() {
            commands.push(command(session, project, index, &files)?);
        }
    }
    if let Some((_, tests)) = selection {
        let path = session.scratch_dir().join("wanted.json");
        std::fs::write(&path, serde_json::json!(wanted(tests)).to_string())
            .cannot(|| "list the tests for the runner".into())?;
        for command in &mut commands {
            command.env(WANTED_VARIABLE, &path);
        }
    }
    for step in &project.plan.preparation {
        ran.add(&session.execute(installed::with_programs(session, session.shell(step)))?);
        if ran.ending != Ending::Exited(0) {
            return Ok(Ran {
                unprepared: Some(format!("`{}`, which comes before it, {}", step.trim(), ran.ending)),
                ..ran
            });
        }
    }
    for command in commands {
        ran.add(&session.execute(command)?);
    }
    Ok(ran)
}

fn wanted(tests: &[LockedTest]) -> BTreeMap<&str, Wanted> {
    let mut files: BTreeMap<&str, Wanted> = BTreeMap::new();
    for test in tests {
        let (selector, wanted) = (Selector::parse(&test.selector), files.entry(&test.file).or_default());
        match selector.titles.last().filter(|_| !selector.open).map(Vec::as_slice) {
            Some([title]) => drop(wanted.titles.insert(title.clone(), true)),
            Some(pieces) => wanted.patterns.push(format!("^{}$", titles::pattern(pieces))),
            None => wanted.patterns.push(String::new()),
        }
    }
    files
}

/// The command for one invocation of the test script: for `files` alone, or with none for all that it runs.
fn command(session: &Session<'_>, project: &Project, index: usize, files: &[&str]) -> Result<Command> {
    let (runner, invocation) = (project.runner, &project.plan.invocations[index]);
    let mut command = installed::runner_command(session, runner, invocation)?;
    if matches!(runner, Runner::Jest | Runner::Mocha) {
        let scripted: Vec<&String> = invocation.arguments.iter().flat_map(|argument| &argument.words).collect();
        command.env(ARGV_VARIABLE, serde_json::json!(scripted).to_string());
    }
    let on_disk = |file: &str| session.tree.root().join(file);
    let shim = on_disk(&wire::entry(runner)).to_string_lossy().into_owned();
    let significant: Vec<_> = options::significant(runner, &invocation.arguments).collect();
    let is_kept = |argument: &&options::Argument| {
        crate::seal::javascript::listed(KEPT_OPTIONS, &argument.name)
            || significant.contains(argument) && !argument.name.contains("reporter")
    };
    let (words, flags): (Vec<_>, Vec<_>) =
        invocation.arguments.iter().filter(is_kept).partition(|argument| argument.name.is_empty());
    let words: Vec<String> = words.iter().map(|argument| argument.words[0].clone()).collect();
    // mocha adds files to those of its config, so there the others are named instead.
    let chosen: Vec<String> = match runner {
        Runner::Mocha => words,
        Runner::NodeTest if files.is_empty() => settings::spec_files(session.tree, project)?
            .iter()
            .map(|file| on_disk(file).to_string_lossy().into_owned())
            .collect(),
        _ if files.is_empty() => words,
        _ => files.iter().map(|file| on_disk(file).to_string_lossy().into_owned()).collect(),
    };
    let (before, own): (&[&str], &[&str]) = match runner {
        Runner::Jest => (&[], &["--ci", "--coverage=false", "--watch=false", "--watchAll=false", "--bail=0"]),
        Runner::Vitest => (&["run"], &["--coverage.enabled=false", "--bail=0"]),
        Runner::Mocha => (&[], &["--no-bail", "--no-watch"]),
        Runner::NodeTest => (&["--test"], &[]),
    };
    let (first, last) = if runner == Runner::NodeTest { (&[][..], &chosen[..]) } else { (&chosen[..], &[][..]) };
    command.args(before).args(first).args(wire::flags(runner, &shim, false)).args(own);
    command.args(flags.iter().flat_map(|argument| &argument.words)).args(&session.runner.args).args(last);
    match runner {
        _ if files.is_empty() => {}
        Runner::Jest => {
            command.arg("--runTestsByPath");
        }
        Runner::Mocha => {
            command.args(other_test_files(session, project, files)?.iter().map(|file| format!("--ignore={file}")));
        }
        Runner::Vitest | Runner::NodeTest => {}
    }
    Ok(command)
}

/// Globs for the files with tests that mocha would load beside `files`. Those without tests are sealed as ambient code.
fn other_test_files(session: &Session<'_>, project: &Project, files: &[&str]) -> Result<Vec<String>> {
    let setup = project.setup(session.tree, &project.configs[0]);
    let mut others = Vec::new();
    for file in
        session.tree.list(&project.dir, "**/*")?.iter().filter(|file| files.binary_search(&file.as_str()).is_err())
    {
        let is_ambient = || -> Result<bool> {
            Ok(!session.tree.is_ignored(file)?
                && selectors(Sources { tree: session.tree, setup: &setup }, file).is_ok_and(|tests| tests.is_empty()))
        };
        if project.invocation_for(session.tree, file)?.is_some() && !is_ambient()? {
            let escape = |character: char| {
                if "*?[]{}()!+@".contains(character) { format!("\\{character}") } else { character.into() }
            };
            others.push(paths::relative(&project.dir, file).chars().map(escape).collect());
        }
    }
    Ok(others)
}

pub fn locked_tests(session: &Session<'_>, project: &Project) -> Result<Run> {
    let files = session.tests.iter().map(|test| test.file.as_str()).collect();
    let ran = launch(session, project, Some((&files, session.tests)))?;
    let evidence = Evidence::read(&session.receipts_dir())?;
    // The shim turns a false success into a failure, and that must not pass for an ordinary one.
    let claimed_success = ran.ending == Ending::Exited(0)
        || session.shell_command.is_none() && project.configs.len() == 1 && matches!(evidence.exit, Some((0, _)));
    let has_failures =
        evidence.sightings.iter().any(|sighting| matches!(sighting.outcome, Outcome::Failed | Outcome::Errored));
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
    Ok(Run { receipts, broken, ending, log: ran.log })
}

pub fn whole_suite(session: &Session<'_>, project: &Project) -> Result<Suite> {
    let ran = launch(session, project, None)?;
    let evidence = Evidence::read(&session.receipts_dir())?;
    let named = |wanted: fn(Outcome) -> bool| -> BTreeSet<String> {
        evidence
            .sightings
            .iter()
            .filter(|sighting| wanted(sighting.outcome))
            .map(super::evidence::Sighting::name)
            .collect()
    };
    let (passed, failed) = (
        named(|outcome| outcome == Outcome::Passed),
        named(|outcome| !matches!(outcome, Outcome::Passed | Outcome::Skipped)),
    );
    let has_no_tests = evidence.files.is_empty()
        && ["No tests found", "No test files found"].iter().any(|text| ran.log.contains(text));
    let broken = (ran.ending != Ending::Exited(0)
        && !has_no_tests
        && (failed.is_empty() || !matches!(ran.ending, Ending::Exited(_))))
    .then(|| ran.reason());
    Ok(Suite { passed, failed, broken, log: ran.log })
}

/// Has the runner define the tests of `files` and run none of them. `node --test` cannot do the one without the other.
pub fn uncovered(session: &Session<'_>, project: &Project, files: &[String]) -> Result<Vec<String>> {
    if project.runner == Runner::NodeTest {
        return Ok(Vec::new());
    }
    let ran = launch(session, project, Some((&files.iter().map(String::as_str).collect(), &[])))?;
    let evidence = Evidence::read(&session.receipts_dir())?;
    if evidence.sightings.is_empty() {
        return Err(Error::new(format!("{} listed no test: {}", project.runner.name(), ran.reason())));
    }
    let covered: BTreeSet<usize> =
        evidence.attribute(session.tree, project, session.tests)?.into_iter().flatten().collect();
    let others = evidence
        .sightings
        .iter()
        .enumerate()
        .filter(|(index, sighting)| !covered.contains(index) && files.contains(&sighting.file));
    Ok(others.map(|(_, sighting)| sighting.name()).collect())
}

pub fn version(session: &Session<'_>, project: &Project) -> Result<String> {
    let mut command = installed::runner_command(session, project.runner, &project.plan.invocations[0])?;
    command.arg("--version");
    let printed = session.prepare(command)?.stdout;
    Ok(format!(
        "{} {}",
        project.runner.program(),
        printed.split_whitespace().next().unwrap_or("").trim_start_matches("vitest/")
    ))
}
