use crate::{platform, process};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The limits and the sandbox of a run's processes. By default there are none.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    /// Replaces the configured time limit.
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    /// Variables that hold keys.
    pub hidden_env: Vec<String>,
    /// The value that they have in a run. With none, they are not set.
    pub dummy_key: Option<&'static str>,
    /// bubblewrap. With it there is no network, and only `writable` and the run's own folders can be written.
    pub sandbox: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Folders that can be written in the sandbox too, but only until the process ends.
    pub throwaway: Vec<PathBuf>,
    /// A file in which the sandbox notes each attempt to reach a server outside it.
    pub network_log: Option<PathBuf>,
    /// For a run outside the sandbox.
    pub overlay: Option<Overlay>,
}

/// Sends what a run writes below one folder to another.
#[derive(Debug, Clone)]
pub struct Overlay {
    bubblewrap: PathBuf,
    folder: PathBuf,
    scratch: PathBuf,
}

impl Overlay {
    /// `None` where bubblewrap or the kernel cannot do it.
    pub fn over(folder: &Path, scratch: &Path) -> Option<Self> {
        ["upper", "work"].iter().try_for_each(|name| std::fs::create_dir(scratch.join(name))).ok()?;
        let overlay =
            Self { bubblewrap: platform::find_program("bwrap")?, folder: folder.into(), scratch: scratch.into() };
        succeeds(overlay.wrap(&platform::shell("exit 0"))).then_some(overlay)
    }

    fn wrap(&self, command: &Command) -> Command {
        let mut wrapped = Command::new(&self.bubblewrap);
        wrapped.args(["--dev-bind", "/", "/", "--die-with-parent", "--overlay-src"]).arg(&self.folder);
        wrapped
            .arg("--overlay")
            .args(["upper", "work"].map(|name| self.scratch.join(name)))
            .arg(&self.folder)
            .arg("--");
        followed_by(wrapped, command)
    }
}

impl Confinement {
    /// Whether a program can start under it on this machine.
    pub fn works(&self) -> bool {
        succeeds(self.wrap(platform::shell("exit 0"), &[]))
    }

    pub fn hide_keys(&self, command: &mut Command) {
        for name in &self.hidden_env {
            match self.dummy_key {
                Some(dummy) => command.env(name, dummy),
                None => command.env_remove(name),
            };
        }
    }

    /// `command`, for a step that runs no test and so stays outside the sandbox.
    pub(super) fn wrap_preparation(&self, mut command: Command) -> Command {
        self.hide_keys(&mut command);
        self.overlay.as_ref().map(|overlay| overlay.wrap(&command)).unwrap_or(command)
    }

    /// `command`, inside the sandbox if there is one, which may also write `scratch`. The first of those is its `TMPDIR`.
    pub fn wrap(&self, mut command: Command, scratch: &[&Path]) -> Command {
        let Some(sandbox) = &self.sandbox else { return self.wrap_preparation(command) };
        self.hide_keys(&mut command);
        let mut wrapped = Command::new(sandbox);
        wrapped.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        wrapped.args(["--unshare-net", "--unshare-pid", "--die-with-parent"]);
        for folder in &self.throwaway {
            wrapped.arg("--overlay-src").arg(folder).arg("--tmp-overlay").arg(folder);
        }
        // A socket does not connect through an overlay.
        for socket in super::network::sockets().iter().filter(|it| self.throwaway.iter().any(|dir| it.starts_with(dir)))
        {
            wrapped.arg("--ro-bind-try").args([socket, socket]);
        }
        let writable = self.writable.iter().chain(&self.network_log).map(PathBuf::as_path);
        for path in writable.chain(scratch.iter().copied()) {
            wrapped.arg("--bind-try").args([path, path]);
        }
        if let Some(dir) = scratch.first() {
            wrapped.env("TMPDIR", dir);
        }
        wrapped.arg("--").args(self.network_log.iter().flat_map(|log| super::network::watcher(log)));
        followed_by(wrapped, &command)
    }
}

/// `wrapper`, made to start `command` with its environment and in its folder.
fn followed_by(mut wrapper: Command, command: &Command) -> Command {
    process::inherit(&mut wrapper, command);
    wrapper.args(std::iter::once::<&OsStr>(command.get_program()).chain(command.get_args()));
    wrapper
}

fn succeeds(mut command: Command) -> bool {
    process::query(&mut command, Vec::new()).is_ok_and(|output| output.status.success())
}
