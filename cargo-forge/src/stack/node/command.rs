//! The command line that starts a runner as the test script does, for the files that are wanted.

use super::options::{self, Argument};
use super::project::Project;
use super::scripts::Invocation;
use super::{glob, installed, shim};
use crate::error::Result;
use crate::seal::among;
use crate::seal::javascript::{Runner, Sources, selectors};
use crate::stack::Session;
use crate::{paths, platform};
use std::process::Command;

/// Holds the arguments that the tests would see under the test script.
const ARGV_VARIABLE: &str = "FORGE_JS_ARGV";
/// Harmless options of the test script that still decide whether the tests can run well.
const KEPT_OPTIONS: &str = "testtimeout timeout timeouts hooktimeout runinband maxworkers forceexit exit globals pool \
    fileparallelism clearmocks restoremocks testconcurrency testforceexit global";

/// One command for each invocation that runs any of `files`, with its share of them. With no files, each has one.
pub fn for_each_invocation(
    session: &Session<'_>,
    project: &Project,
    files: &[&str],
    build: impl Fn(&Invocation, &[&str]) -> Result<Command>,
) -> Result<Vec<Command>> {
    let mut shares = vec![Vec::new(); project.configs.len()];
    for file in files {
        shares[project.invocation_for(session.tree, file)?.unwrap_or(0)].push(*file);
    }
    let needed = project.plan.invocations.iter().zip(shares).filter(|(_, share)| files.is_empty() || !share.is_empty());
    needed.map(|(invocation, share)| build(invocation, &share)).collect()
}

/// Runs `files`, which are sorted, under the shim, or with none all that `invocation` runs.
pub fn guarded(session: &Session<'_>, project: &Project, invocation: &Invocation, files: &[&str]) -> Result<Command> {
    let runner = project.runner;
    let mut command = installed::runner_command(session, runner, invocation)?;
    if matches!(runner, Runner::Jest | Runner::Mocha) {
        let scripted: Vec<&String> = invocation.arguments.iter().flat_map(|argument| &argument.words).collect();
        command.env(ARGV_VARIABLE, serde_json::json!(scripted).to_string());
    }
    let (words, flags): (Vec<_>, Vec<_>) =
        kept_arguments(runner, invocation).partition(|argument| argument.name.is_empty());
    let words: Vec<String> = words.iter().map(|argument| argument.words[0].clone()).collect();
    let chosen = match runner {
        // mocha adds files to those of its config, so there the others are named instead.
        Runner::Mocha => words,
        _ if !files.is_empty() => files.iter().map(|file| on_disk(session, file)).collect(),
        Runner::NodeTest => project.spec_files(session.tree)?.iter().map(|file| on_disk(session, file)).collect(),
        Runner::Jest | Runner::Vitest => words,
    };
    let mut options = shim::flags(runner, &session.adapters_root.join(shim::entry(runner)).to_string_lossy(), false);
    options.extend(single_run_flags(runner).split_ascii_whitespace().map(str::to_owned));
    options.extend(flags.iter().flat_map(|argument| argument.words.clone()));
    options.extend(session.runner.args.iter().cloned());
    // node takes no option after a file, while the others' list options would swallow a file after them.
    match runner {
        Runner::Jest => command.args(chosen).args(options).args((!files.is_empty()).then_some("--runTestsByPath")),
        Runner::Vitest => command.arg("run").args(chosen).args(options),
        Runner::Mocha => command.args(chosen).args(options).args(mocha_ignores(session, project, files)?),
        Runner::NodeTest => command.arg("--test").args(options).args(chosen),
    };
    Ok(command)
}

/// What the test script runs, for one file or for all, without the script's checkers and watch mode.
pub fn test_command(session: &Session<'_>, project: &Project, file: Option<&str>) -> Result<String> {
    let runner = project.runner;
    let index = file.map(|file| project.invocation_for(session.tree, file)).transpose()?.flatten();
    let invocation = &project.plan.invocations[index.unwrap_or(0)];
    let mut command = installed::runner_command(session, runner, invocation)?;
    let (words, flags): (Vec<_>, Vec<_>) = kept_arguments(runner, invocation).partition(|it| it.name.is_empty());
    let all = words.iter().map(|argument| argument.words[0].clone()).collect();
    let chosen: Vec<String> = file.map_or(all, |file| vec![session.argument(file)]);
    let options = flags.iter().flat_map(|argument| &argument.words).chain(&session.runner.args);
    match runner {
        Runner::NodeTest => command.arg("--test").args(options).args(chosen),
        _ => command.args((runner == Runner::Vitest).then_some("run")).args(chosen).args(options),
    };
    let variables = invocation
        .env
        .iter()
        .map(|(name, value)| format!("{name}={} ", platform::quoted(&value.replace(&format!("${name}"), ""))));
    let steps = project.plan.preparation.iter().map(|step| format!("npx -c {} && ", platform::quoted(step.trim())));
    Ok(steps.chain(variables).chain([session.command_line(&command)]).collect())
}

pub fn on_disk(session: &Session<'_>, file: &str) -> String {
    session.tree.root().join(file).to_string_lossy().into_owned()
}

/// The arguments of the test script that are passed on.
pub fn kept_arguments(runner: Runner, invocation: &Invocation) -> impl Iterator<Item = &Argument> {
    invocation.arguments.iter().filter(move |argument| {
        among(KEPT_OPTIONS, &argument.name)
            || options::is_significant(runner, argument) && !argument.name.contains("reporter")
    })
}

/// Makes the runner go through all of the tests once, whatever its config says.
pub fn single_run_flags(runner: Runner) -> &'static str {
    match runner {
        Runner::Jest => "--ci --coverage=false --watch=false --watchAll=false --bail=0",
        Runner::Vitest => "--coverage.enabled=false --bail=0",
        Runner::Mocha => "--no-bail --no-watch",
        Runner::NodeTest => "",
    }
}

/// Flags against the files with tests that mocha would load beside `files`. Those without are sealed as ambient code.
fn mocha_ignores(session: &Session<'_>, project: &Project, files: &[&str]) -> Result<Vec<String>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let tree = session.tree;
    let setup = project.setup(tree, &project.configs[0]);
    let has_no_tests = |file: &str| selectors(Sources { tree, setup: &setup }, file).is_ok_and(|all| all.is_empty());
    let mut flags = Vec::new();
    for file in tree.list(&project.dir, "**/*")?.iter().filter(|file| files.binary_search(&file.as_str()).is_err()) {
        if project.invocation_for(tree, file)?.is_some() && (tree.is_ignored(file)? || !has_no_tests(file)) {
            flags.push(format!("--ignore={}", glob::escape(&paths::relative(&project.dir, file))));
        }
    }
    Ok(flags)
}
