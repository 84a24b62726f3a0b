//! Child processes: their own group, a time limit, Ctrl-C, and output of bounded size.

mod server;
mod trace;

pub use server::{Server, Silence};
pub use trace::log_commands;

use crate::error::{Context, Error, Result};
use crate::platform::{self, ProcessGroup};
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, Clone)]
pub struct Limits {
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    /// For each stream. Past it, the beginning and the end are kept.
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: None, memory_bytes: None, output_bytes: 256 << 20 }
    }
}

impl Limits {
    pub fn time(limit: Duration) -> Self {
        Self { time: Some(limit), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => write!(f, "did not finish in time"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// Standard output, then standard error.
    pub fn log(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// An error once the user has pressed Ctrl-C. Long loops call it, so that they unwind and clean up.
pub fn check_interrupt() -> Result<()> {
    match INTERRUPTED.load(Ordering::Relaxed) {
        true => Err(Error::new("interrupted")),
        false => Ok(()),
    }
}

/// Runs project code or a lane. Nothing that it started is left running afterwards.
pub fn run(command: &mut Command, limits: &Limits) -> Result<Finished> {
    run_with_input(command, limits, Vec::new())
}

pub fn run_with_input(command: &mut Command, limits: &Limits, input: Vec<u8>) -> Result<Finished> {
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let started = Instant::now();
    let (group, mut child) = spawn_in_a_group(command, limits.memory_bytes)?;
    feed(&mut child, input);
    let stdout = Capture::start(child.stdout.take(), limits.output_bytes);
    let stderr = Capture::start(child.stderr.take(), limits.output_bytes);
    let ending = wait(&mut child, &group, limits.time).cannot(|| "wait for a child process".into());
    drop(group);
    check_interrupt()?;
    let ending = ending?;
    trace::ended(command, ending, started.elapsed());
    Ok(Finished { ending, stdout: stdout.finish(), stderr: stderr.finish() })
}

/// Runs a short-lived tool that is not project code, such as git, and returns its exact output.
pub fn query(command: &mut Command, input: Vec<u8>) -> Result<Output> {
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    trace::starting(command);
    let mut child = command.spawn().map_err(|cause| could_not_start(command, &cause))?;
    feed(&mut child, input);
    child.wait_with_output().cannot(|| format!("read from `{}`", command.get_program().display()))
}

/// Runs a tool on the user's terminal, where it may ask for a passphrase.
pub fn interact(command: &mut Command) -> Result<ExitStatus> {
    trace::starting(command);
    command.status().map_err(|cause| could_not_start(command, &cause))
}

/// Gives `command` the environment and the folder of `model`.
pub fn inherit(command: &mut Command, model: &Command) {
    for (name, value) in model.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(dir) = model.get_current_dir() {
        command.current_dir(dir);
    }
}

pub fn copy_of(model: &Command) -> Command {
    let mut command = Command::new(model.get_program());
    inherit(command.args(model.get_args()), model);
    command
}

fn spawn_in_a_group(command: &mut Command, memory_bytes: Option<u64>) -> Result<(ProcessGroup, Child)> {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        let _ = ctrlc::set_handler(on_interrupt);
    });
    check_interrupt()?;
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    trace::starting(command);
    ProcessGroup::spawn(command, memory_bytes).map_err(|cause| could_not_start(command, &cause))
}

fn on_interrupt() {
    // A second Ctrl-C does not wait for the clean-up. The process groups end with this process.
    if INTERRUPTED.swap(true, Ordering::Relaxed) {
        std::process::exit(crate::error::Exit::CannotJudge as i32);
    }
}

fn could_not_start(command: &Command, cause: &io::Error) -> Error {
    let program = command.get_program().display();
    Error::new(format!("cannot run `{program}`: {cause}")).remedy(format!("install `{program}`, or put it on PATH"))
}

fn feed(child: &mut Child, input: Vec<u8>) {
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(&input));
    }
}

fn wait(child: &mut Child, group: &ProcessGroup, limit: Option<Duration>) -> io::Result<Ending> {
    let started = Instant::now();
    let mut asked_to_stop: Option<Instant> = None;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(match (asked_to_stop, status.code()) {
                (Some(_), _) => Ending::TimedOut,
                (None, Some(code)) => Ending::Exited(code),
                (None, None) => Ending::Signalled(platform::signal_of(status).unwrap_or(0)),
            });
        }
        match asked_to_stop {
            Some(asked) if asked.elapsed() > GRACE => child.kill()?,
            None if check_interrupt().is_err() || limit.is_some_and(|limit| started.elapsed() > limit) => {
                group.ask_to_stop();
                asked_to_stop = Some(Instant::now());
            }
            _ => {}
        }
        thread::sleep((started.elapsed() / 50).clamp(Duration::from_micros(500), Duration::from_millis(10)));
    }
}

#[derive(Default)]
struct Buffer {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

/// One output stream, read on a thread of its own.
struct Capture {
    kept: Arc<Mutex<Buffer>>,
    closed: mpsc::Receiver<()>,
}

impl Capture {
    fn start(stream: Option<impl Read + Send + 'static>, limit: usize) -> Self {
        let kept = Arc::new(Mutex::new(Buffer::default()));
        let (open, closed) = mpsc::channel::<()>();
        let shared = Arc::clone(&kept);
        thread::spawn(move || {
            let (_open, mut buffer) = (open, vec![0; 64 << 10]);
            let Some(mut stream) = stream else { return };
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                let mut kept = shared.lock().unwrap_or_else(PoisonError::into_inner);
                let (head, tail) = buffer[..count].split_at(count.min((limit / 2).saturating_sub(kept.head.len())));
                kept.head.extend(head);
                kept.tail.extend(tail);
                let excess = kept.tail.len().saturating_sub(limit / 2);
                kept.tail.drain(..excess);
                kept.dropped += excess;
            }
        });
        Self { kept, closed }
    }

    fn finish(self) -> String {
        // A daemon that left the group may hold the pipe open for ever.
        let _ = self.closed.recv_timeout(GRACE * 2);
        let Buffer { mut head, tail, dropped } =
            std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        if dropped > 0 {
            head.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        head.extend(tail);
        String::from_utf8_lossy(&head).into_owned()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_time_limit_ends_the_child_and_what_it_started() {
        let mut command = platform::shell("trap '' TERM; sleep 600 & echo $!; wait");
        let finished = run(&mut command, &Limits::time(Duration::from_millis(500))).unwrap();
        assert_eq!(finished.ending, Ending::TimedOut);
        let state = query(&mut platform::shell(&format!("ps -o stat= -p {}", finished.stdout.trim())), Vec::new());
        assert!(matches!(state.unwrap().stdout.first(), None | Some(b'Z')));
    }

    #[test]
    fn long_output_keeps_its_beginning_and_its_end() {
        let limits = Limits { output_bytes: 8, ..Limits::default() };
        let finished = run(&mut platform::shell("printf abcdefghijklmnop"), &limits).unwrap();
        assert_eq!(finished.stdout, "abcd\n[8 bytes left out]\nmnop");
    }
}
