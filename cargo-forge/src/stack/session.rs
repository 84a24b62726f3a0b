use super::LockedTest;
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

/// Variables that select tests, rewrite snapshots or inject code. `*` stands for any text.
const SCRUBBED: &[&str] = &[
    "FORGE_*",
    "UPDATE_*",
    "*_UPDATE",
    "*_UPDATE_*",
    "BLESS",
    "LD_PRELOAD",
    "DYLD_INSERT_LIBRARIES",
    "BASH_ENV",
    "CARGO_TARGET_*_RUNNER",
    "RUST_TEST_NOCAPTURE",
    "NEXTEST*",
    "INSTA_*",
    "TRYBUILD",
    "SNAPSHOTS",
    "PYTEST_*",
    "PYTHONSTARTUP",
    "PYTHONINSPECT",
    "PYTHONOPTIMIZE",
    "NODE_OPTIONS",
    "NODE_TEST_CONTEXT",
    "MOCHA_OPTIONS",
    "JEST_*",
    "VITEST*",
    "npm_config_node_options",
    "npm_config_script_shell",
    "GOFLAGS",
    "SPEC_OPTS",
    "SPEC",
    "RUBYOPT",
    "TESTOPT*",
    "TEST_OPT*",
    "TEST",
    "MT_NO_PLUGINS",
];

/// How far the processes of a run are kept from the machine. By default, not at all.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    /// Replaces the configured time limit.
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    /// Variables that hold keys.
    pub hidden_env: Vec<String>,
    /// bubblewrap. With it there is no network, and only `writable` and a private `/tmp` can be written.
    pub sandbox: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Confinement {
    /// `command`, inside the sandbox if there is one, which may also write `scratch`.
    pub fn wrap(&self, mut command: Command, scratch: &[&Path]) -> Command {
        for name in &self.hidden_env {
            command.env_remove(name);
        }
        let Some(sandbox) = &self.sandbox else { return command };
        let mut wrapped = Command::new(sandbox);
        wrapped.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        wrapped.args(["--unshare-net", "--unshare-pid", "--die-with-parent"]);
        for path in self.writable.iter().map(PathBuf::as_path).chain(scratch.iter().copied()) {
            wrapped.arg("--bind-try").args([path, path]);
        }
        if let Some(dir) = scratch.first() {
            wrapped.env("TMPDIR", dir);
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => wrapped.env(name, value),
                None => wrapped.env_remove(name),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            wrapped.current_dir(dir);
        }
        wrapped.arg("--").arg(command.get_program()).args(command.get_args());
        wrapped
    }
}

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
        let scratch =
            [&*self.scratch_dir(), self.run_dir.path(), self.tree.root(), &self.cache_dir].map(Path::to_owned);
        let mut command = self.confinement.wrap(command, &scratch.each_ref().map(PathBuf::as_path));
        let time = self.confinement.time.unwrap_or(Duration::from_secs(self.config.verify.time_limit));
        process::run(&mut command, &Limits { memory_bytes: self.confinement.memory_bytes, ..Limits::time(time) })
    }

    /// Runs a step that executes no test, such as fetching dependencies or compiling, outside the sandbox.
    pub fn prepare(&self, mut command: Command) -> Result<Finished> {
        for name in &self.confinement.hidden_env {
            command.env_remove(name);
        }
        process::run(&mut command, &Limits::time(Duration::from_secs(self.config.verify.time_limit)))
    }

    fn prepared(&self, mut command: Command) -> Command {
        for (name, _) in env::vars_os() {
            let name = name.to_string_lossy();
            if SCRUBBED.iter().any(|pattern| matches(pattern, &name))
                && !self.config.verify.keep_env.contains(&name.to_string())
            {
                command.env_remove(&*name);
            }
        }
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

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((head, rest)) => name
            .strip_prefix(head)
            .is_some_and(|name| (0..=name.len()).any(|skip| name.get(skip..).is_some_and(|name| matches(rest, name)))),
    }
}
