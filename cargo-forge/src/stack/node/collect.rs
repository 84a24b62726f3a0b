//! Asking a runner which tests it finds, without running any, to tell the user of those that sealing missed.

use super::evidence::{Evidence, Sighting};
use super::project::Project;
use super::scripts::Invocation;
use super::titles::Selector;
use super::{attribution, command, installed, run};
use crate::bundle;
use crate::error::{Context, Error, Result};
use crate::seal::among;
use crate::seal::javascript::{Module, Runner, Sources, selectors};
use crate::stack::Session;
use crate::tree::Tree;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::process::Command;

const COLLECTOR: &str = "collect-node-test.cjs";
/// Where the witness learns of the run. Without the guard, nothing else sets it.
const WITNESS_VARIABLE: &str = "FORGE_JS_RUN";
/// Options of node's with which a test would run after all, or outside a process of its file's own.
const DEFEATS_COLLECTOR: &str = "testnamepattern testisolation experimentaltestisolation";

pub fn uncovered(session: &Session<'_>, project: &Project, files: &[String]) -> Result<Vec<String>> {
    let mut files: Vec<&str> = files.iter().map(String::as_str).collect();
    files.sort_unstable();
    let ran = if project.runner == Runner::NodeTest {
        let build = |invocation: &Invocation, share: &[&str]| node_collector(session, invocation, share);
        run::launch(session, project, command::for_each_invocation(session, project, &files, build)?)?
    } else {
        run::launch_some(session, project, &files, &[])?
    };
    let sightings = Evidence::read(&session.receipts_dir())?.sightings;
    if sightings.is_empty() {
        return Err(Error::new(format!("{} listed no test: {}", project.runner.name(), ran.reason())));
    }
    let covered: HashSet<usize> =
        attribution::owned(session.tree, project, &sightings, session.tests)?.into_iter().flatten().collect();
    let mut imported: HashMap<&str, Vec<Selector>> = HashMap::new();
    let mut names = Vec::new();
    for (index, sighting @ Sighting { file, titles, .. }) in sightings.iter().enumerate() {
        if covered.contains(&index) || files.binary_search(&file.as_str()).is_err() {
            continue;
        }
        if !imported.contains_key(file.as_str()) {
            imported.insert(file, imported_tests(session.tree, project, file)?);
        }
        if !imported[file.as_str()].iter().any(|selector| selector.matches(titles)) {
            names.push(sighting.name());
        }
    }
    Ok(names)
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
