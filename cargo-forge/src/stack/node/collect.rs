//! Asking a runner which tests it finds, without running any.

use super::evidence::{Evidence, ObservedTest};
use super::project::Project;
use super::scripts::Invocation;
use super::titles::Selector;
use super::{attribution, command, installed, run, shim};
use crate::error::{Context, Result};
use crate::process::Ending;
use crate::seal::among;
use crate::seal::javascript::{Module, Runner, Sources, selectors};
use crate::stack::{Collection, Session};
use crate::tree::Tree;
use crate::{bundle, paths};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::process::Command;

const COLLECTOR: &str = "collect-node-test.cjs";
/// Tells the recorder in each worker about the run. Without the guard, nothing else sets it.
const WITNESS_VARIABLE: &str = "FORGE_JS_RUN";
/// Options of node's with which a test would run after all, or outside a process of its file's own.
const DEFEATS_COLLECTOR: &str = "testnamepattern testisolation experimentaltestisolation";

/// What the runner reports when it is started as the test script does it, with a filter that no test passes.
pub fn everything(session: &Session<'_>, project: &Project) -> Result<Collection> {
    let runner = project.runner;
    if runner == Runner::NodeTest {
        return uncovered(session, project, None);
    }
    let report = |index: usize| session.scratch_dir().join(format!("report-{index}.json"));
    let mut commands = Vec::new();
    for (index, invocation) in project.plan.invocations.iter().enumerate() {
        let mut command = installed::runner_command(session, runner, invocation)?;
        let shims = invocation.arguments.iter().filter(|it| it.value.as_deref().is_some_and(shim::is_entry));
        let (words, flags): (Vec<_>, Vec<_>) =
            command::kept_arguments(runner, invocation).chain(shims).partition(|it| it.name.is_empty());
        command.args((runner == Runner::Vitest).then_some("run"));
        command.args(words.iter().chain(&flags).flat_map(|it| &it.words)).args(&session.runner.args);
        let (listing, output) = match runner {
            Runner::Jest => ("--testNamePattern=(?!) --json", "--outputFile="),
            Runner::Vitest => ("--testNamePattern=(?!) --reporter=json", "--outputFile.json="),
            _ => ("--dry-run --no-parallel --reporter=json", "--reporter-option=output="),
        };
        command.args(command::single_run_flags(runner).split(' ').chain(listing.split(' ')));
        command.arg(format!("{output}{}", report(index).display()));
        commands.push(command);
    }
    let ran = run::launch(session, project, commands)?;
    let mut found =
        Collection { broken: (ran.ending != Ending::Exited(0)).then(|| ran.reason()), ..Collection::default() };
    for bytes in (0..project.configs.len()).filter_map(|index| std::fs::read(report(index)).ok()) {
        let report: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let name = |file: &Value, title: &Value| {
            let file = paths::from_disk(session.tree.root(), Path::new(file.as_str().unwrap_or("")));
            format!("{}::{}", file.unwrap_or_default(), title.as_str().unwrap_or("").trim())
        };
        found.tests.extend(list(&report["tests"]).iter().map(|test| name(&test["file"], &test["fullTitle"])));
        for file in list(&report["testResults"]) {
            found
                .tests
                .extend(list(&file["assertionResults"]).iter().map(|test| name(&file["name"], &test["fullName"])));
        }
    }
    Ok(Collection { log: ran.log, ..found })
}

pub fn uncovered(session: &Session<'_>, project: &Project, files: Option<&[String]>) -> Result<Collection> {
    // Only node has to be given its files.
    let all = if project.runner == Runner::NodeTest { project.spec_files(session.tree)? } else { Vec::new() };
    let is_chosen = |file: &String| files.is_none_or(|files| files.contains(file));
    let mut files: Vec<&str> = files.unwrap_or(&all).iter().map(String::as_str).collect();
    files.sort_unstable();
    let ran = if project.runner == Runner::NodeTest {
        let build = |invocation: &Invocation, share: &[&str]| node_collector(session, invocation, share);
        run::launch(session, project, command::for_each_invocation(session, project, &files, build)?)?
    } else {
        run::launch_some(session, project, &files, &[])?
    };
    let observed_tests = Evidence::read(&session.receipts_dir())?.observed_tests;
    let broken = (ran.ending != Ending::Exited(0) && observed_tests.is_empty()).then(|| ran.reason());
    let covered: HashSet<usize> =
        attribution::owned(session.tree, project, &observed_tests, session.tests)?.into_iter().flatten().collect();
    let mut imported: HashMap<&str, Vec<Selector>> = HashMap::new();
    let mut tests = BTreeSet::new();
    for (index, observed @ ObservedTest { file, titles, .. }) in observed_tests.iter().enumerate() {
        if covered.contains(&index) || !is_chosen(file) {
            continue;
        }
        if !imported.contains_key(file.as_str()) {
            imported.insert(file, imported_tests(session.tree, project, file)?);
        }
        if !imported[file.as_str()].iter().any(|selector| selector.matches(titles)) {
            tests.insert(observed.name());
        }
    }
    Ok(Collection { tests, broken, log: ran.log, ..Collection::default() })
}

/// A test file that imports another defines that one's tests a second time. They can be locked where they are written.
fn imported_tests(tree: &Tree, project: &Project, file: &str) -> Result<Vec<Selector>> {
    let (setup, _) = project.setup_for(tree, file)?;
    let sources = Sources { tree, setup: &setup };
    let mut seen = BTreeSet::from([file.to_owned()]);
    let mut pending = Vec::from_iter(Module::read(tree, file)?);
    let mut tests = Vec::new();
    while let Some(module) = pending.pop() {
        for specifier in &module.imports {
            let found = sources.support(module.file(), specifier)?;
            let Some(inner) = found.filter(|inner| seen.insert(inner.file().to_owned())) else { continue };
            if project.invocation_for(tree, inner.file())?.is_some() {
                tests.extend(selectors(sources, inner.file())?.iter().map(|text| Selector::parse(text)));
            }
            pending.push(inner);
        }
    }
    Ok(tests)
}

/// The shim cannot keep `node --test` from running a test, so a collector takes its place.
fn node_collector(session: &Session<'_>, invocation: &Invocation, files: &[&str]) -> Result<Command> {
    let scratch = session.scratch_dir();
    for (name, text) in bundle::folder("adapters/js") {
        if name == COLLECTOR || name == "witness.cjs" {
            std::fs::write(scratch.join(&name), text).cannot(|| format!("write {name} for the runner"))?;
        }
    }
    let run = serde_json::json!({
        "root": session.tree.root().to_string_lossy(),
        "receipts": session.receipts_dir().to_string_lossy(),
        "knownFailures": {},
    });
    let flags = command::kept_arguments(Runner::NodeTest, invocation)
        .filter(|argument| !argument.name.is_empty() && !among(DEFEATS_COLLECTOR, &argument.name));
    let mut command = installed::runner_command(session, Runner::NodeTest, invocation)?;
    command.env(WITNESS_VARIABLE, run.to_string());
    command.args(["--test", "--test-name-pattern=(?!)", "--require"]).arg(scratch.join(COLLECTOR));
    command.args(flags.flat_map(|argument| &argument.words)).args(&session.runner.args);
    command.args(files.iter().map(|file| command::on_disk(session, file)));
    Ok(command)
}
