//! Starts pytest with this binary's own copy of the shim.
//!
//! pytest gets no paths, so it finds its settings and conftests as the plain command does. The shim keeps it out of
//! every file that is not wanted.

use super::evidence::{self, Observation, Sight};
use super::runner;
use super::settings::Settings;
use crate::error::{Context, Error, Result};
use crate::process::{Ending, Finished};
use crate::stack::{Run, Session, Suite, read_receipts};
use crate::{bundle, files};
use serde_json::json;
use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::process::Command;

pub fn locked_tests(session: &Session<'_>) -> Result<Run> {
    let finished = match session.shell_command {
        Some(script) => {
            let mut command = session.shell(script);
            command.env("PYTHONPATH", search_path(session)?);
            session.execute(command)?
        }
        None => {
            let files: BTreeSet<&String> = session.tests.iter().map(|test| &test.file).collect();
            session.execute(pytest(session, json!({ "task": "verify", "files": files }))?)?
        }
    };
    let seen = observations(session, &finished)?;
    // faulthandler speaks only while a test is under way.
    let has_a_stack = ["Timeout (", "Fatal Python error"].iter().any(|start| finished.stderr.contains(start));
    Ok(Run {
        died_in_a_test: has_a_stack && !has_ended(&seen),
        receipts: evidence::receipts(session.tree, session.project, session.tests, &seen)?,
        broken: broken(&seen, &finished),
        ending: finished.ending,
        log: finished.log(),
    })
}

pub fn whole_suite(session: &Session<'_>) -> Result<Suite> {
    let finished = session.execute(pytest(session, json!({ "task": "suite" }))?)?;
    let seen = observations(session, &finished)?;
    let names = |sight: Sight| {
        seen.iter().filter(move |seen| seen.saw == sight).map(|seen| format!("{}{}", seen.test, seen.case))
    };
    let failed: BTreeSet<String> = names(Sight::Failed).collect();
    let interference = seen.iter().find(|seen| seen.saw == Sight::Interference).map(|seen| seen.detail.clone());
    let unfinished = || (!has_ended(&seen)).then(|| "it ended before its last test".to_owned());
    Ok(Suite {
        passed: names(Sight::Passed).filter(|name| !failed.contains(name)).collect(),
        failed,
        broken: interference.or_else(|| broken(&seen, &finished)).or_else(unfinished),
        log: finished.log(),
    })
}

pub fn uncovered(session: &Session<'_>, files: &[String]) -> Result<Vec<String>> {
    let mut command = pytest(session, json!({ "task": "collect", "files": files }))?;
    command.arg("--collect-only");
    let finished = session.execute(command)?;
    let unknown = observations(session, &finished)?.into_iter().filter(|seen| seen.saw == Sight::Unknown);
    Ok(unknown.map(|seen| seen.test).collect::<BTreeSet<_>>().into_iter().collect())
}

fn pytest(session: &Session<'_>, mut plan: serde_json::Value) -> Result<Command> {
    let mut command = runner::command(session)?;
    let scratch = session.scratch_dir();
    for name in ["forge_pytest.py", "forge_imports.py"] {
        files::write(&scratch.join("shim").join(name), bundle::file(&format!("adapters/pytest/{name}")).as_bytes())?;
    }
    plan["root"] = json!(session.tree.root().to_string_lossy());
    plan["cache"] = json!(session.cache_dir.join("bytecode").to_string_lossy());
    plan["receipts"] = json!(session.receipts_dir().to_string_lossy());
    plan["tests"] = json!(session.tests);
    plan["whole"] = json!(true);
    files::write(&scratch.join("plan.json"), plan.to_string().as_bytes())?;
    command.env("FORGE_PYTEST_PLAN", scratch.join("plan.json")).env("PYTHONPATH", search_path(session)?);
    command.env_remove(crate::stack::RUN_VARIABLE);
    command.args(["-p", "forge_pytest", "--maxfail=0", "--continue-on-collection-errors"]);

    let settings = Settings::load(session.tree, session.project)?;
    // A coverage threshold cannot hold for a part of the suite.
    if settings.values("--cov").next().is_some() {
        command.arg("--no-cov");
    }
    // What an earlier run remembered must not choose the tests.
    if !settings.values("-p").any(|plugin| plugin == "no:cacheprovider") {
        command.arg("-o").arg(format!("cache_dir={}", scratch.join("cache").display()));
    }
    // The stack shows whether a test that never ends is stuck in the project's code.
    if let Some(time) = session.confinement.time.filter(|_| !settings.values("-p").any(|it| it == "no:faulthandler")) {
        command.arg("-o").arg(format!("faulthandler_timeout={}", time.as_secs_f64() / 2.0));
    }
    command.args(&session.runner.args);
    Ok(command)
}

pub fn test_command(session: &Session<'_>, file: Option<&str>) -> Result<String> {
    let mut command = runner::command(session)?;
    command.args(&session.runner.args).args(file.map(|file| session.argument(file)));
    Ok(session.command_line(&command))
}

/// The shim's folder, then the user's own.
fn search_path(session: &Session<'_>) -> Result<OsString> {
    let inherited = session.variable("PYTHONPATH").filter(|path| !path.is_empty());
    let folders = std::iter::once(session.scratch_dir().join("shim"));
    let joined = env::join_paths(folders.chain(inherited.iter().flat_map(env::split_paths)));
    joined.cannot(|| "set PYTHONPATH".into()).map_err(|error| {
        error.remedy("keep the project and TMPDIR in folders whose names have no separator of search paths")
    })
}

fn observations(session: &Session<'_>, finished: &Finished) -> Result<Vec<Observation>> {
    let seen: Vec<Observation> = read_receipts(&session.receipts_dir())?;
    let is_missing =
        finished.ending == Ending::Exited(127) || finished.stderr.trim_end().ends_with("No module named pytest");
    if seen.is_empty() && is_missing {
        return Err(Error::new(format!("pytest did not start: {}", finished.stderr.trim()))
            .remedy("install pytest, or set `command` under [runner.pytest] in .forge/config.toml"));
    }
    Ok(seen)
}

fn has_ended(seen: &[Observation]) -> bool {
    seen.iter().any(|seen| seen.saw == Sight::End)
}

/// A run that claims success has no excuse for a missing receipt.
fn broken(seen: &[Observation], finished: &Finished) -> Option<String> {
    let trouble = seen.iter().find(|seen| seen.saw == Sight::Trouble).map(|seen| seen.detail.clone());
    let reason = trouble.or_else(|| (!has_ended(seen)).then(|| format!("it {}", finished.ending)));
    reason.filter(|_| !finished.succeeded())
}
