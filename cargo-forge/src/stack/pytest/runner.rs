//! Finds the project's own pytest.

use crate::error::{Error, Result};
use crate::paths;
use crate::platform::find_program;
use crate::stack::Session;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Tools that keep a project's environment elsewhere: their lock file, their name, and how to ask for the folder.
const MANAGERS: [(&str, &str, &[&str]); 2] =
    [("poetry.lock", "poetry", &["env", "info", "--path"]), ("Pipfile.lock", "pipenv", &["--venv"])];

/// A command that starts pytest. Nothing is installed for it.
pub fn command(session: &Session<'_>) -> Result<Command> {
    if let Some(command) = session.configured_command() {
        return Ok(command);
    }
    let home = session.origin.unwrap_or(session.tree.root());
    let has = |name: &str| paths::ancestors(session.project).find(|dir| home.join(dir).join(name).is_file());
    // A copy has a twin of each virtual environment, and borrows any other kind.
    let within = |dir: &str, name: &OsStr| [session.tree.root(), home].map(|root| root.join(dir).join(name));
    let named = session.variable("UV_PROJECT_ENVIRONMENT").and_then(|name| Some(within(has("uv.lock")?, &name)));
    let usual =
        paths::ancestors(session.project).flat_map(|dir| [".venv", "venv", ".env", "env"].map(|name| (dir, name)));
    // A script that is about to be committed is no environment.
    let is_installed = |folder: &PathBuf| {
        let inside = [session.tree.root(), home].into_iter().find_map(|root| paths::from_disk(root, folder));
        let is_ignored = |path: String| session.tree.is_ignored(&format!("{path}/bin/pytest")).unwrap_or(false);
        ["bin/python", "Scripts"].iter().any(|name| folder.join(name).exists()) || inside.is_some_and(is_ignored)
    };
    let beside = usual.flat_map(|(dir, name)| within(dir, name.as_ref())).filter(is_installed);
    let managed = MANAGERS.iter().filter_map(|(lock, program, question)| {
        let folder = home.join(has(lock)?);
        let mut ask = session.command(find_program(program)?);
        ask.args(*question).current_dir(folder);
        Some(PathBuf::from(session.prepare(ask).ok().filter(|answer| answer.succeeded())?.stdout.trim()))
    });
    let active = session.variable("VIRTUAL_ENV").map(PathBuf::from);
    let environments = named.into_iter().flatten().chain(beside).chain(managed).chain(active);
    let mut environments = environments
        .filter(|folder| !session.is_committed(&folder.join("bin")) && !session.is_committed(&folder.join("lib")));
    if let Some(command) = environments.find_map(|environment| in_environment(session, &environment)) {
        return Ok(command);
    }
    if let Some(pytest) = find_program("pytest") {
        return Ok(session.command(pytest));
    }
    let mut pythons = ["python3", "python"].into_iter().filter_map(find_program);
    pythons.find_map(|python| as_module(session, &python)).ok_or_else(|| {
        let install = match (has("uv.lock"), has("poetry.lock")) {
            (Some(_), _) => "uv sync",
            (_, Some(_)) => "poetry install",
            _ => "python3 -m venv .venv && .venv/bin/pip install pytest",
        };
        Error::new("pytest is not installed in the project's environment or on PATH")
            .remedy(format!("run `{install}`, or set `command` under [runner.pytest] in .forge/config.toml"))
    })
}

fn in_environment(session: &Session<'_>, environment: &Path) -> Option<Command> {
    let bin = environment.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let [pytest, python] = ["pytest", "python"].map(|name| bin.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    let mut command = match pytest.is_file() {
        true => session.command(pytest),
        false => as_module(session, Some(&python).filter(|python| python.is_file())?)?,
    };
    // Tests start the environment's own programs by name.
    let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap_or_default();
    let path = env::join_paths(std::iter::once(bin).chain(env::split_paths(path))).ok()?;
    command.env("PATH", path);
    Some(command)
}

fn as_module(session: &Session<'_>, python: &Path) -> Option<Command> {
    let mut probe = session.command(python);
    probe.args(["-c", "import pytest"]).current_dir(session.scratch_dir());
    session.prepare(probe).ok().filter(|answer| answer.succeeded())?;
    let mut command = session.command(python);
    command.args(["-m", "pytest"]);
    Some(command)
}

pub fn describe(session: &Session<'_>) -> Result<String> {
    let mut command = command(session)?;
    let program = command.get_program().display().to_string();
    command.arg("--version");
    let answer = session.execute(command)?;
    let log = answer.log();
    let version = log.lines().find(|line| answer.succeeded() && line.starts_with("pytest "));
    version.map(|version| format!("{version} ({program})")).ok_or_else(|| {
        Error::new(format!("`{program} --version` {}: {}", answer.ending, log.trim()))
            .remedy("repair the environment, or set `command` under [runner.pytest] in .forge/config.toml")
    })
}
