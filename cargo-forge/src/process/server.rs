//! A long-running child process that answers each line of input with one line.

use super::{Capture, spawn_in_a_group};
use crate::error::Result;
use crate::platform::ProcessGroup;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// It is killed when this is dropped.
pub struct Server {
    child: Child,
    _group: ProcessGroup,
    answers: Receiver<Vec<u8>>,
    stderr: Option<Capture>,
}

/// Why there is no answer.
pub enum Silence {
    TimedOut,
    /// With what it wrote to standard error.
    Died(String),
}

impl Server {
    /// Only lines that start with `marker` are answers, since the code that it loads may print too.
    pub fn start(command: &mut Command, memory_bytes: Option<u64>, marker: &'static str) -> Result<Self> {
        let (group, mut child) = spawn_in_a_group(command.stdin(Stdio::piped()), memory_bytes)?;
        let (stdout, (sender, answers)) = (child.stdout.take(), mpsc::channel());
        std::thread::spawn(move || {
            let lines =
                stdout.into_iter().flat_map(|stdout| BufReader::new(stdout).split(b'\n')).map_while(|it| it.ok());
            lines
                .filter_map(|line| Some(line.strip_prefix(marker.as_bytes())?.to_vec()))
                .try_for_each(|it| sender.send(it))
        });
        let stderr = Some(Capture::start(child.stderr.take(), 4096));
        Ok(Self { child, _group: group, answers, stderr })
    }

    pub fn send(&mut self, mut line: Vec<u8>) {
        line.push(b'\n');
        // If it has died, `receive` says so.
        let _ = self.child.stdin.as_mut().map(|stdin| stdin.write_all(&line));
    }

    pub fn receive(&mut self, time: Duration) -> std::result::Result<Vec<u8>, Silence> {
        self.answers.recv_timeout(time).map_err(|cause| match cause {
            RecvTimeoutError::Timeout => Silence::TimedOut,
            RecvTimeoutError::Disconnected => {
                Silence::Died(self.stderr.take().map(Capture::finish).unwrap_or_default())
            }
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
