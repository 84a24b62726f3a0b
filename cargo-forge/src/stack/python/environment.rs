//! Finds the project's own Python, and its pytest.

use crate::error::{Error, Result};
use crate::paths;
use crate::platform::find_program;
use crate::stack::{Session, Version};
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Tools that keep a project's environment elsewhere: their lock file, their name, and how to ask for the folder.
const MANAGERS: [(&str, &str, &[&str]); 2] =
    [("poetry.lock", "poetry", &["env", "info", "--path"]), ("Pipfile.lock", "pipenv", &["--venv"])];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Python,
    Pytest,
}

/// A command that starts `program`. Nothing is installed for it.
pub fn command(session: &Session<'_>, program: Program) -> Result<Command> {
    session.configured_command().map_or_else(|| installed(session, program), Ok)
}

/// The same, whatever command the config names for the runner.
pub fn installed(session: &Session<'_>, program: Program) -> Result<Command> {
    let home = session.origin.unwrap_or(session.tree.root());
    let has = |name: &str| paths::ancestors(session.project).find(|dir| home.join(dir).join(name).is_file());
    // A copy has a twin of each virtual environment, and borrows any other kind.
    let within = |dir: &str, name: &OsStr| [session.tree.root(), home].map(|root| root.join(dir).join(name));
    let named = session.variable("UV_PROJECT_ENVIRONMENT").and_then(|name| Some(within(has("uv.lock")?, &name)));
    let usual =
        paths::ancestors(session.project).flat_map(|dir| [".venv", "venv", ".env", "env"].map(|name| (dir, name)));
    // An interpreter that the change itself commits is not trusted.
    let is_installed = |folder: &PathBuf| {
        let inside = [session.tree.root(), home].into_iter().find_map(|root| paths::from_disk(root, folder));
        let is_ignored = |path: String| session.tree.is_ignored(&format!("{path}/bin/pytest")).unwrap_or(false);
        ["bin/python", "Scripts"].iter().any(|name| folder.join(name).exists()) || inside.is_some_and(is_ignored)
    };
    let beside = usual.flat_map(|(dir, name)| within(dir, name.as_ref())).filter(is_installed);
    let managed = MANAGERS.iter().filter_map(|(lock, manager, question)| {
        let folder = home.join(has(lock)?);
        let mut ask = session.command(find_program(manager)?);
        ask.args(*question).current_dir(folder);
        Some(PathBuf::from(session.prepare(ask).ok().filter(|answer| answer.succeeded())?.stdout.trim()))
    });
    let active = session.variable("VIRTUAL_ENV").map(PathBuf::from);
    let environments = named.into_iter().flatten().chain(beside).chain(managed).chain(active);
    let mut environments = environments
        .filter(|folder| !session.is_committed(&folder.join("bin")) && !session.is_committed(&folder.join("lib")));
    if let Some(command) = environments.find_map(|environment| in_environment(session, &environment, program)) {
        return Ok(command);
    }
    let mut pythons = ["python3", "python"].into_iter().filter_map(find_program);
    if program == Program::Python {
        return pythons.next().map(|python| session.command(python)).ok_or_else(|| {
            Error::new("Python is not installed")
                .remedy("install it, or set `command` under [runner.unittest] in .forge/config.toml")
        });
    }
    if let Some(pytest) = find_program("pytest") {
        return Ok(session.command(pytest));
    }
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

fn in_environment(session: &Session<'_>, environment: &Path, program: Program) -> Option<Command> {
    let bin = environment.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let [pytest, python] = ["pytest", "python"].map(|name| bin.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    let python = Some(python).filter(|python| python.is_file());
    let mut command = match program {
        Program::Python => session.command(python?),
        Program::Pytest if pytest.is_file() => session.command(pytest),
        Program::Pytest => as_module(session, &python?)?,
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

pub fn version(
    session: &Session<'_>,
    program: Program,
    question: &[&str],
    name: &'static str,
    oldest: &'static str,
) -> Result<Version> {
    let mut command = command(session, program)?;
    command.args(question);
    let remedy = "repair the environment, or set the runner's `command` in .forge/config.toml";
    Version::printed(name, oldest, &session.execute(command)?, remedy)
}
