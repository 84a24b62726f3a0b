//! Runs one program in a process of its own, for faults that no thread survives.

use super::executor::InProcess;
use super::forge_search::event::{Fault, Kind, OUT_OF_MEMORY, SUSPECT, VERDICT};
use super::forge_search::executor::{Executor, Limits};
use super::forge_search::plan::Plan;
use super::forge_search::program::Call;
use super::forge_search::wire::Wire;
use super::machine::Thunk;
use super::probe;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

/// It is in the working directory, which is the worker's folder.
const LAST_PANIC: &str = "last-panic";
const STDERR: &str = "stderr";

/// How `program` crashes, or fails to finish within `time`.
pub fn attempt(dir: &Path, program: &Call, time: Duration) -> io::Result<Option<Fault>> {
    fs::write(dir.join(SUSPECT), program.encode())?;
    for stale in [LAST_PANIC, VERDICT] {
        fs::write(dir.join(stale), [])?;
    }
    let mut command = Command::new(env::current_exe()?);
    command.arg("try").arg(dir).arg(time.as_millis().to_string()).current_dir(dir);
    let status = command.stdout(Stdio::null()).stderr(fs::File::create(dir.join(STDERR))?).status()?;
    if let Some(verdict) = <Option<Fault> as Wire>::take(&mut &*fs::read(dir.join(VERDICT))?) {
        return Ok(verdict);
    }
    // An allocator that the library calls directly is not the one that is watched, and its failure aborts.
    let lacks_memory = String::from_utf8_lossy(&fs::read(dir.join(STDERR))?).contains("memory allocation of ");
    let message = if lacks_memory { OUT_OF_MEMORY.to_owned() } else { status.to_string() };
    let ended = Fault { message, ..Fault::new(Kind::Crash, program.op) };
    let panic = Fault::take(&mut &*fs::read(dir.join(LAST_PANIC))?);
    Ok(Some(panic.map_or(ended, |panic| Fault { kind: Kind::Crash, ..panic })))
}

/// The other end of [`attempt`].
pub fn serve(plan: &'static Plan, thunks: &'static [Thunk], dir: &Path, time: Duration) -> io::Result<i32> {
    let program = suspect(dir)?;
    probe::catch_panics(&plan.folder, |fault| drop(fs::write(LAST_PANIC, fault.encode())));
    let mut executor = InProcess::new(plan, thunks, dir, None);
    executor.run_one(&program, Limits { time, ..Limits::RETRY })?;
    fs::write(dir.join(VERDICT), executor.stuck().map(|(_, fault)| fault.clone()).encode())?;
    Ok(0)
}

/// Gives a program that seems to run away every chance to end.
pub fn confirm(plan: &'static Plan, thunks: &'static [Thunk], dir: &Path) -> io::Result<i32> {
    probe::catch_panics(&plan.folder, |_| ());
    let run = InProcess::new(plan, thunks, dir, None).run_one(&suspect(dir)?, Limits::CONFIRM.explained())?;
    fs::write(dir.join(VERDICT), run.fault.encode())?;
    Ok(0)
}

fn suspect(dir: &Path) -> io::Result<Call> {
    Call::take(&mut &*fs::read(dir.join(SUSPECT))?).ok_or_else(|| io::Error::other("no program"))
}
