use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fs, io};

pub(super) const PROGRAM_SUFFIXES: &[&str] = &[".exe", ".cmd", ".bat"];

/// A command that runs `script` in the platform's shell.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/C", script]);
    command
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}

/// There is no execute bit to set.
pub fn set_executable(_path: &Path, _executable: bool) -> io::Result<()> {
    Ok(())
}

pub fn set_writable(path: &Path, writable: bool) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(!writable);
    fs::set_permissions(path, permissions)
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

/// New files inherit their folder's permissions already.
pub fn use_ordinary_permissions(_builder: &mut tempfile::Builder<'_, '_>) {}

pub fn signal_of(_status: ExitStatus) -> Option<i32> {
    None
}

/// A child and all that it starts. Memory is not limited here.
pub struct ProcessGroup {
    leader: u32,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command, _memory_limit: Option<u64>) -> io::Result<(Self, Child)> {
        let child = command.spawn()?;
        Ok((Self { leader: child.id() }, child))
    }

    pub fn ask_to_stop(&self) {
        let mut kill = Command::new("taskkill");
        let _ = kill.args(["/T", "/F", "/PID", &self.leader.to_string()]).stdout(Stdio::null()).status();
    }
}

/// Here, every time of a file can be set.
pub fn changed_at(_path: &Path) -> Option<std::time::SystemTime> {
    None
}

pub fn address_space_limit() -> Option<u64> {
    None
}
