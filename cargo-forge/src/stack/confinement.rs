use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// How far the processes of a run are kept from the machine. By default, not at all.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    /// Replaces the configured time limit.
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    /// Variables that hold keys.
    pub hidden_env: Vec<String>,
    /// bubblewrap. With it there is no network, and only `writable` and the run's own folders can be written.
    pub sandbox: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Confinement {
    pub(super) fn hide_keys(&self, command: &mut Command) {
        for name in &self.hidden_env {
            command.env_remove(name);
        }
    }

    /// `command`, inside the sandbox if there is one, which may also write `scratch`. The first of those is its `TMPDIR`.
    pub fn wrap(&self, mut command: Command, scratch: &[&Path]) -> Command {
        self.hide_keys(&mut command);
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
