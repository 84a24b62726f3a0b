use super::{Confinement, LockedTest, environment};
use crate::config::{self, Config};
use crate::error::{Context, Result};
use crate::process::{self, Finished, Limits};
use crate::tree::Tree;
use crate::{files, platform};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

/// Names the folder of a run that the binary started: `tests.json` lists the tests, and `receipts/` takes the evidence.
pub const RUN_VARIABLE: &str = "FORGE_RUN";

/// One run of one project's runner.
pub struct Session<'a> {
    pub tree: &'a Tree,
    pub project: &'a str,
    pub tests: &'a [LockedTest],
    /// The user's `--cmd`: a shell command to run in place of the runner that would be found.
    pub shell_command: Option<&'a str>,
    /// The user's own tree, when `tree` is a copy of it. Installed tools are there, but the copy's code must be run.
    pub origin: Option<&'a Path>,
    /// A writable folder outside the tree that lasts from run to run, for build caches and content hashes. May not exist yet.
    pub cache_dir: PathBuf,
    pub confinement: Confinement,
    /// The `[runner.NAME]` table.
    pub runner: config::Runner,
    config: Arc<Config>,
    run_dir: tempfile::TempDir,
}

impl<'a> Session<'a> {
    pub fn new(
        tree: &'a Tree,
        config: Arc<Config>,
        stack: &str,
        project: &'a str,
        tests: &'a [LockedTest],
        cache_dir: PathBuf,
    ) -> Result<Self> {
        let run_dir = files::scratch_dir("run")?;
        let prepare = || -> std::io::Result<()> {
            for folder in ["receipts", "bin", "scratch"] {
                std::fs::create_dir(run_dir.path().join(folder))?;
            }
            std::fs::write(run_dir.path().join("tests.json"), serde_json::to_vec(&(stack, project, tests))?)
        };
        prepare().cannot(|| "prepare a folder for receipts".into())?;
        let runner = config.runner.get(stack).cloned().unwrap_or_default();
        let confinement = Confinement::default();
        Ok(Self {
            tree,
            project,
            tests,
            shell_command: None,
            origin: None,
            cache_dir,
            confinement,
            runner,
            config,
            run_dir,
        })
    }

    pub fn project_dir(&self) -> PathBuf {
        self.tree.root().join(self.project).components().collect()
    }

    pub fn receipts_dir(&self) -> PathBuf {
        self.run_dir.path().join("receipts")
    }

    /// An empty folder for this run's own files.
    pub fn scratch_dir(&self) -> PathBuf {
        self.run_dir.path().join("scratch")
    }

    /// A command in the project's folder, with a scrubbed environment in which shims find this binary and this run.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        self.prepared(Command::new(program))
    }

    /// The same, for a shell command.
    pub fn shell(&self, script: &str) -> Command {
        self.prepared(platform::shell(script))
    }

    /// The command that config names for the runner, if it names one.
    pub fn configured_command(&self) -> Option<Command> {
        let (program, args) = self.runner.command.split_first()?;
        let in_project =
            program.contains('/').then(|| self.origin.unwrap_or(self.tree.root()).join(self.project).join(program));
        let mut command = self.command(in_project.map_or_else(|| program.into(), PathBuf::into_os_string));
        command.args(args);
        Some(command)
    }

    /// Runs tests, within the limits and the sandbox.
    pub fn execute(&self, command: Command) -> Result<Finished> {
        let _ = std::fs::create_dir_all(&self.cache_dir);
        let scratch = self.scratch_dir();
        let writable = [&*scratch, self.run_dir.path(), self.tree.root(), &self.cache_dir];
        let mut command = self.confinement.wrap(command, &writable);
        let time = self.confinement.time.unwrap_or(Duration::from_secs(self.config.verify.time_limit));
        process::run(&mut command, &Limits { memory_bytes: self.confinement.memory_bytes, ..Limits::time(time) })
    }

    /// Runs a step that executes no test, such as fetching dependencies or compiling, outside the sandbox.
    pub fn prepare(&self, mut command: Command) -> Result<Finished> {
        self.confinement.hide_keys(&mut command);
        process::run(&mut command, &Limits::time(Duration::from_secs(self.config.verify.time_limit)))
    }

    fn prepared(&self, mut command: Command) -> Command {
        environment::scrub(&mut command, &self.config.verify.keep_env);
        command.current_dir(self.project_dir()).env(RUN_VARIABLE, self.run_dir.path()).env("NO_COLOR", "1");
        if let Some(path) = self.path_with_this_binary() {
            command.env("PATH", path);
        }
        command
    }

    fn path_with_this_binary(&self) -> Option<OsString> {
        let binary = env::current_exe().ok()?;
        let bin = self.run_dir.path().join("bin");
        let link = bin.join(format!("cargo-forge{}", env::consts::EXE_SUFFIX));
        // A folder of its own keeps the binary's neighbours from displacing the user's tools.
        let first =
            if link.exists() || platform::symlink(&binary, &link).is_ok() { bin } else { binary.parent()?.into() };
        env::join_paths(std::iter::once(first).chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()))).ok()
    }
}
