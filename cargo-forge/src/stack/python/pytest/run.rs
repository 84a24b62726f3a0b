//! The command that starts pytest.
//!
//! pytest gets no paths, so it finds its settings and conftests as the plain command does. The shim keeps it out of
//! every file that is not wanted.

use super::super::environment::{self, Program};
use super::super::run::Launcher;
use super::SHIM;
use super::settings::Settings;
use crate::error::Result;
use crate::stack::Session;
use serde_json::Value;
use std::process::Command;

pub fn launcher<'a>(session: &'a Session<'a>) -> Result<Launcher<'a>> {
    Ok(Launcher { session, shim: SHIM, python: Settings::load(session.tree, session.project)?.python.clone(), command })
}

fn command(session: &Session<'_>, plan: &mut Value) -> Result<Command> {
    let mut command = environment::command(session, Program::Pytest)?;
    command.args(["-p", &SHIM.module(), "--maxfail=0", "--continue-on-collection-errors"]);
    command.args((plan["task"] == "collect").then_some("--collect-only"));

    let settings = Settings::load(session.tree, session.project)?;
    // A coverage threshold cannot hold for a part of the suite.
    if settings.values("--cov").next().is_some() {
        command.arg("--no-cov");
    }
    // What an earlier run remembered must not choose the tests.
    if !settings.values("-p").any(|plugin| plugin == "no:cacheprovider") {
        command.arg("-o").arg(format!("cache_dir={}", session.scratch_dir().join("cache").display()));
    }
    // The stack shows whether a test that never ends is stuck in the project's code.
    if let Some(time) = session.confinement.time.filter(|_| !settings.values("-p").any(|it| it == "no:faulthandler")) {
        command.arg("-o").arg(format!("faulthandler_timeout={}", time.as_secs_f64() / 2.0));
    }
    command.args(&session.runner.args);
    Ok(command)
}

pub fn test_command(session: &Session<'_>, file: Option<&str>) -> Result<String> {
    let mut command = environment::command(session, Program::Pytest)?;
    command.args(&session.runner.args).args(file.map(|file| session.argument(file)));
    Ok(session.command_line(&command))
}
