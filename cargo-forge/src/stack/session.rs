use super::{Confinement, LockedTest, environment};
use crate::config::{self, Config};
use crate::error::{Context, Result};
use crate::process::{self, Finished, Limits};
use crate::tree::Tree;
use crate::{files, paths, platform};
use regex::Regex;
use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// Names the folder of a run that the binary started: `tests.json` lists the tests, and `receipts/` takes the evidence.
pub const RUN_VARIABLE: &str = "FORGE_RUN";

/// Other control characters stay, since Go marks its own lines with one.
static COLOURS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(\[[0-9;?]*[A-Za-z]|\(B)\x0f?").expect("the pattern is valid"));

/// Environment variables, by name.
pub type Variables = BTreeMap<OsString, OsString>;

/// One run of one project's runner.
pub struct Session<'a> {
    pub tree: &'a Tree,
    pub project: &'a str,
    pub tests: &'a [LockedTest],
    /// The user's `--cmd`: a shell command to run in place of the runner that would be found.
    pub shell_command: Option<&'a str>,
    /// The user's own tree, when `tree` is a copy of it.
    pub origin: Option<&'a Path>,
    /// The files that the change commits. No runner is taken from among them.
    pub committed: &'a [String],
    /// The tree's code is to be imported ahead of an installed copy of it.
    pub prefers_the_tree: bool,
    /// What a copy changes in the environment.
    pub variables: Variables,
    /// The tree whose `.forge/` has the shims.
    pub adapters_root: &'a Path,
    /// A writable folder outside the tree that lasts from run to run, for build caches and content hashes. May not exist yet.
    pub cache_dir: PathBuf,
    pub confinement: Confinement,
    /// When every process has to have ended.
    pub deadline: Option<Instant>,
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
            committed: &[],
            prefers_the_tree: false,
            variables: Variables::new(),
            adapters_root: tree.root(),
            cache_dir,
            confinement,
            deadline: None,
            runner,
            config,
            run_dir,
        })
    }

    pub fn project_dir(&self) -> PathBuf {
        self.tree.root().join(self.project).components().collect()
    }

    /// Whether the change commits `path`, or a file below it. `path` is in the tree or in its origin.
    pub fn is_committed(&self, path: &Path) -> bool {
        let inside = [self.tree.root()].into_iter().chain(self.origin).find_map(|root| paths::from_disk(root, path));
        inside.is_some_and(|path| self.committed.iter().any(|file| paths::below(&path, file).is_some()))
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
        let within = |root: &Path| root.join(self.project).join(program);
        // A copy lacks a program that lies in a build cache.
        let borrowed = self.origin.filter(|_| !within(self.tree.root()).exists());
        let in_project = program.contains('/').then(|| within(borrowed.unwrap_or(self.tree.root())));
        let mut command = self.command(in_project.map_or_else(|| program.into(), PathBuf::into_os_string));
        command.args(args);
        Some(command)
    }

    /// A variable of the environment that commands get, before it is scrubbed.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.variables.get(std::ffi::OsStr::new(name)).cloned().or_else(|| env::var_os(name))
    }

    /// The program and arguments of `command`, as one would type them in the project's folder of any copy.
    pub fn command_line(&self, command: &Command) -> String {
        let in_tree = |word: &Path| {
            let path = paths::relative(self.project, &paths::from_disk(self.tree.root(), word)?);
            Some(if path.contains('/') { path } else { format!("./{path}") })
        };
        let on_path = |program: &Path| {
            let name = program.file_name()?;
            let path = self.variable("PATH")?;
            let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|path| platform::is_executable(path));
            (found? == program).then(|| name.to_string_lossy().into_owned())
        };
        let program = Path::new(command.get_program());
        let program = in_tree(program).or_else(|| on_path(program)).unwrap_or_else(|| program.display().to_string());
        let arguments =
            command.get_args().map(|word| in_tree(word.as_ref()).unwrap_or_else(|| word.display().to_string()));
        std::iter::once(program).chain(arguments).map(|word| platform::quoted(&word)).collect::<Vec<_>>().join(" ")
    }

    /// A repository path, as an argument for a runner in the project's folder.
    pub fn argument(&self, path: &str) -> String {
        Some(paths::relative(self.project, path))
            .filter(|path| !path.starts_with('-'))
            .unwrap_or_else(|| format!("./{}", paths::relative(self.project, path)))
    }

    /// Runs tests, within the limits and the sandbox.
    pub fn execute(&self, command: Command) -> Result<Finished> {
        let _ = std::fs::create_dir_all(&self.cache_dir);
        let scratch = self.scratch_dir();
        let writable = [&*scratch, self.run_dir.path(), self.tree.root(), &self.cache_dir];
        let mut command = self.confinement.wrap(command, &writable);
        let time = self.time_limit(self.confinement.time);
        let limits = Limits { memory_bytes: self.confinement.memory_bytes, ..Limits::time(time) };
        let mut finished = process::run(&mut command, &limits)?;
        for text in [&mut finished.stdout, &mut finished.stderr].into_iter().filter(|text| text.contains('\x1b')) {
            *text = COLOURS.replace_all(text, "").into_owned();
        }
        Ok(finished)
    }

    /// Runs a step that executes no test, such as fetching dependencies or compiling, outside the sandbox.
    pub fn prepare(&self, command: Command) -> Result<Finished> {
        let mut command = self.confinement.wrap_preparation(command);
        process::run(&mut command, &Limits::time(self.time_limit(None)))
    }

    fn time_limit(&self, own: Option<Duration>) -> Duration {
        let left = self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        own.unwrap_or(Duration::from_secs(self.config.verify.time_limit)).min(left)
    }

    fn prepared(&self, mut command: Command) -> Command {
        command.envs(&self.variables);
        environment::scrub(&mut command, &self.config.verify.keep_env);
        command.current_dir(self.project_dir()).env(RUN_VARIABLE, self.run_dir.path());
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
        env::join_paths(std::iter::once(first).chain(env::split_paths(&self.variable("PATH").unwrap_or_default()))).ok()
    }
}
