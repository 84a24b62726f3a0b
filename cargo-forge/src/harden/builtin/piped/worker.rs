//! Talks to a worker, and starts another when it has died or had to be killed.

use super::Language;
use crate::error::{Error, Result};
use crate::harden::lane::Brief;
use crate::process::{self, Server, Silence};
use crate::report::tail;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::process::Command;
use std::time::Duration;

const START_TIME: Duration = Duration::from_secs(180);
const MEMORY_BYTES: u64 = 2 << 30;
/// A worker goes on to the next program of a batch for this long, and answering takes time too.
const SLACK: Duration = Duration::from_millis(250);

/// How to start a worker.
pub struct Launch {
    pub language: Language,
    pub command: Command,
    /// For each name that operations import, the file that it stands for, where the language needs that.
    pub modules: Vec<(String, String)>,
    /// The project's own formatters, if it has any, which read a file's text. All but Go's take its path too.
    pub formatters: Vec<Command>,
    /// It holds the worker's code.
    pub scratch: tempfile::TempDir,
}

/// The limits for each program of a batch, and what to report of it.
#[derive(Clone, Copy, Default)]
pub struct Order {
    /// In blocks.
    pub fuel: u64,
    pub time: Duration,
    pub learn: bool,
    pub tell: bool,
    pub probe: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum End {
    #[default]
    Returned,
    /// By a deliberate error.
    Refused,
    /// It reached for a file, a process, the network or the clock, or waited.
    Effect,
    /// An error that the language's runtime raised.
    Threw,
    /// Its fuel ran out.
    Hang,
    /// Its time ran out.
    Stuck,
    Died,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub end: End,
    /// The worker has ended with it.
    is_last: bool,
    pub work: u64,
    pub milliseconds: u64,
    /// The operation that was running.
    pub at: Option<usize>,
    pub class: String,
    pub message: String,
    /// Innermost first.
    pub frames: Vec<(String, usize)>,
    /// It was raised below the project's last frame.
    pub is_foreign: bool,
    /// Coverage that this worker had not seen.
    pub new: Vec<u32>,
    /// Blocks and their counts, most first.
    pub hot: Vec<(usize, u64)>,
    pub said: Option<String>,
    pub gave: super::dynamic::Outcome,
}

pub struct Worker<'a> {
    brief: &'a Brief<'a>,
    launch: &'a Launch,
    /// The keys of Go's operations, which each new process is told.
    keys: Vec<String>,
    server: Option<Server>,
}

impl<'a> Worker<'a> {
    pub fn new(brief: &'a Brief<'a>, launch: &'a Launch, keys: Vec<String>) -> Self {
        Self { brief, launch, keys, server: None }
    }

    /// The next request goes to a fresh process.
    pub fn restart(&mut self) {
        self.server = None;
    }

    pub fn describe<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.ask(&json!({ "describe": true }), START_TIME)?.map_err(failed_to_start)
    }

    /// A reply for each program, up to the first that stalls or kills the worker.
    pub fn run(&mut self, programs: &[Value], order: Order) -> Result<Vec<Reply>> {
        let Order { fuel, time, learn, tell, probe } = order;
        let (mut replies, mut at_once) = (Vec::<Reply>::new(), programs.len());
        // The others mostly stop themselves, and keep the replies that they have.
        let patience = if self.launch.language == Language::JavaScript { time + SLACK } else { time * 2 + SLACK };
        while replies.len() < programs.len() && replies.last().is_none_or(|last| !matches!(last.end, End::Stuck)) {
            let batch = &programs[replies.len()..programs.len().min(replies.len() + at_once)];
            let request = json!({
                "programs": batch, "fuel": fuel, "seconds": time.as_secs_f64(), "learn": learn, "tell": tell, "probe": probe,
            });
            match self.ask::<Vec<Reply>>(&request, patience)? {
                Ok(more) => {
                    self.server.take_if(|_| more.iter().any(|reply| reply.is_last));
                    replies.extend(more);
                }
                Err(_) if batch.len() > 1 => at_once = 1,
                Err(silence) => {
                    let (end, message) = match silence {
                        Silence::Died(said) => (End::Died, said),
                        Silence::TimedOut => (End::Stuck, String::new()),
                    };
                    replies.push(Reply { end, message, ..Reply::default() });
                    break;
                }
            }
        }
        Ok(replies)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Value, time: Duration) -> Result<std::result::Result<T, Silence>> {
        process::check_interrupt()?;
        let mut server = self.server.take().map_or_else(|| self.start(), Ok)?;
        server.send(request.to_string().into());
        // The code under attack can garble the answer, as by changing how its language writes JSON.
        let read = |line: Vec<u8>| serde_json::from_slice(&line).map_err(|cause| Silence::Died(cause.to_string()));
        let answer = server.receive(time).and_then(read);
        self.server = answer.is_ok().then_some(server);
        Ok(answer)
    }

    fn start(&self) -> Result<Server> {
        let confinement = self.brief.confinement;
        let mut command = confinement.wrap(process::copy_of(&self.launch.command), &[self.launch.scratch.path()]);
        let mut server = Server::start(&mut command, confinement.memory_bytes.or(Some(MEMORY_BYTES)), "forge:")?;
        server.receive(START_TIME).map_err(failed_to_start)?;
        if !self.keys.is_empty() {
            server.send(json!({ "use": self.keys }).to_string().into());
            server.receive(START_TIME).map_err(failed_to_start)?;
        }
        Ok(server)
    }
}

fn failed_to_start(silence: Silence) -> Error {
    let what = match silence {
        Silence::TimedOut => "did not load the project in time".to_owned(),
        Silence::Died(said) => format!("ended while it loaded the project:\n{}", tail(&said, 12)),
    };
    Error::new(format!("the built-in Breaker's worker {what}"))
        .remedy("check that the project's own tests run, or name another lane with `--breaker`")
}
