//! Finding a project's installed runner.

use super::project::Project;
use super::scripts::Invocation;
use crate::error::{Error, Result};
use crate::seal::javascript::Runner;
use crate::stack::{Session, Version};
use crate::{paths, platform};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn folders<'a>(session: &'a Session<'_>, root: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    paths::ancestors(session.project).map(|dir| root.join(dir))
}

/// The folders that hold installed programs, the nearest first.
fn modules<'a>(session: &'a Session<'_>) -> impl Iterator<Item = PathBuf> + 'a {
    let all = folders(session, session.tree.root()).map(|dir| dir.join("node_modules"));
    all.filter(|dir| [".bin", "jest", "vitest", "mocha"].iter().all(|name| !session.is_committed(&dir.join(name))))
}

/// Puts the project's programs on the `PATH` of `command`, as a package manager does for a script.
pub fn with_programs(session: &Session<'_>, mut command: Command) -> Command {
    let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).map(ToOwned::to_owned);
    let mut path: Vec<PathBuf> = env::split_paths(&path.or_else(|| env::var_os("PATH")).unwrap_or_default()).collect();
    // This binary stays first, so that no package can stand in for it.
    let after = path.len().min(1);
    path.splice(after..after, modules(session).map(|dir| dir.join(".bin")));
    if let Ok(path) = env::join_paths(path) {
        command.env("PATH", path);
    }
    command
}

/// The command that starts the runner as `invocation` does, without its arguments.
pub fn runner_command(session: &Session<'_>, runner: Runner, invocation: &Invocation) -> Result<Command> {
    let mut command = match session.configured_command() {
        Some(command) => command,
        None => {
            let words = [invocation.wrapper.iter().map(PathBuf::from).collect(), program(session, runner, invocation)?]
                .concat();
            let local = modules(session).map(|dir| dir.join(".bin").join(&words[0])).find(|path| path.is_file());
            let mut command = session.command(local.as_ref().unwrap_or(&words[0]));
            command.args(&words[1..]);
            command
        }
    };
    for (name, value) in &invocation.env {
        // In `NODE_OPTIONS="$NODE_OPTIONS --flag"`, what was there before has been scrubbed.
        command.env(name, value.replace(&format!("${name}"), ""));
    }
    Ok(with_programs(session, command))
}

pub fn versions(session: &Session<'_>, project: &Project) -> Result<Vec<Version>> {
    let runner = project.runner;
    let mut command = runner_command(session, runner, &project.plan.invocations[0])?;
    let mut node = session.command("node");
    [&mut node, &mut command].into_iter().for_each(|command| _ = command.arg("--version"));
    let node = Version::printed("Node.js", "20.0", &session.prepare(node)?, "install Node.js")?;
    let (name, oldest) = match runner {
        Runner::Jest => ("jest", "28.0"),
        Runner::Vitest => ("vitest", "2.0"),
        Runner::Mocha => ("mocha", "10.0"),
        Runner::NodeTest => return Ok(vec![node]),
    };
    let manifest =
        modules(session).find_map(|dir| read_manifest(&dir.join(name))).filter(|_| session.runner.command.is_empty());
    let own = match manifest.and_then(|it| Version::in_text(name, oldest, it["version"].as_str()?)) {
        Some(version) => version,
        None => Version::printed(name, oldest, &session.prepare(command)?, "install the project's packages")?,
    };
    Ok(vec![own, node])
}

fn read_manifest(package: &Path) -> Option<serde_json::Value> {
    serde_json::from_slice(&fs::read(package.join("package.json")).ok()?).ok()
}

fn program(session: &Session<'_>, runner: Runner, invocation: &Invocation) -> Result<Vec<PathBuf>> {
    if platform::find_program("node").is_none() {
        return Err(Error::new("node is not on PATH").remedy("install Node.js 20 or later"));
    }
    if runner == Runner::NodeTest {
        return Ok(if invocation.wrapper.last().is_some_and(|last| last == "tsx") {
            Vec::new()
        } else {
            vec!["node".into()]
        });
    }
    let name = runner.program();
    let root = session.tree.root();
    for package in modules(session).map(|dir| dir.join(name)) {
        let manifest = read_manifest(&package);
        if let Some(script) =
            manifest.as_ref().and_then(|manifest| manifest["bin"].as_str().or(manifest["bin"][name].as_str()))
        {
            // pnpm's launcher sets the module path that the runner's plugins rely on.
            let launcher = package.with_file_name(".bin").join(name);
            return Ok(match invocation.wrapper.first() {
                Some(first) if first == "node" => vec![package.join(script)],
                _ if cfg!(unix) && launcher.is_file() => vec![launcher],
                _ => vec!["node".into(), package.join(script)],
            });
        }
    }
    let has = |file: &str| folders(session, root).any(|dir| dir.join(file).exists());
    if has(".pnp.cjs") && platform::find_program("yarn").is_some() {
        return Ok(["yarn", "run", "--binaries-only", name].map(PathBuf::from).to_vec());
    }
    let manager = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")]
        .iter()
        .find(|(file, _)| has(file))
        .map_or("npm", |(_, manager)| manager);
    Err(Error::new(format!("{name} is not installed in this project"))
        .remedy(format!("run `{manager} install`, or name the command under [runner.{name}] in .forge/config.toml")))
}
