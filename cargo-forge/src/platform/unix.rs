use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

/// A command that runs `script` in the platform's shell.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    change_mode(path, |mode| if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 })
}

pub fn set_writable(path: &Path, writable: bool) -> io::Result<()> {
    change_mode(path, |mode| if writable { mode | 0o200 } else { mode & !0o222 })
}

fn change_mode(path: &Path, change: impl FnOnce(u32) -> u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(change(fs::metadata(path)?.permissions().mode())))
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Temporary files are private by default; one that replaces a user's file should follow the umask.
pub fn use_ordinary_permissions(builder: &mut tempfile::Builder<'_, '_>) {
    builder.permissions(Permissions::from_mode(0o666));
}

/// The signal that ended a process.
pub fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// A child and all that it starts. They end when this is dropped, and when this process is killed.
pub struct ProcessGroup {
    /// Leads the group, and kills it when its standard input closes, which `kill -9` on this process also causes.
    watchdog: Child,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command, memory_limit: Option<u64>) -> io::Result<(Self, Child)> {
        let mut watchdog = shell("trap '' TERM INT; read -r _; kill -s KILL 0");
        let watchdog = watchdog.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let group = Self { watchdog: watchdog.spawn()? };
        command.process_group(Pid::from_child(&group.watchdog).as_raw_nonzero().get());
        if let Some(bytes) = memory_limit {
            // The data limit spares the address space that V8 and Go reserve and never touch.
            let limit = move || {
                setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
                Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?)
            };
            // SAFETY: `setrlimit` is a bare system call, which is safe between fork and exec.
            unsafe { command.pre_exec(limit) };
        }
        Ok((group, command.spawn()?))
    }

    pub fn ask_to_stop(&self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::TERM);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.watchdog.wait();
    }
}

/// When the file last changed, by a clock that, unlike its modification time, no program can set.
pub fn changed_at(path: &Path) -> Option<std::time::SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let meta = fs::metadata(path).ok()?;
    let since_epoch = std::time::Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?);
    Some(std::time::UNIX_EPOCH + since_epoch)
}

pub fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(Resource::As).current
}
