use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};
use win32job::{ExtendedLimitInfo, Job};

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

/// A child and all that it starts. They end when this is dropped, and when this process is killed.
/// Memory is not limited here.
pub struct ProcessGroup {
    job: Mutex<Option<Job>>,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command, _memory_limit: Option<u64>) -> io::Result<(Self, Child)> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        let mut child = command.spawn()?;
        // A child that has already exited cannot be assigned, and need not be.
        if let Err(error) = job.assign_process(child.as_raw_handle() as isize)
            && child.try_wait()?.is_none()
        {
            child.kill()?;
            return Err(io::Error::other(error));
        }
        Ok((Self { job: Mutex::new(Some(job)) }, child))
    }

    /// Windows has no polite signal, so this closes the job, which kills its processes.
    pub fn ask_to_stop(&self) {
        self.job.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Windows has no timestamp that a program cannot set.
pub fn changed_at(_path: &Path) -> Option<std::time::SystemTime> {
    None
}

pub fn address_space_limit() -> Option<u64> {
    None
}
