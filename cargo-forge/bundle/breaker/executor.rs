//! Runs batches of programs on a thread that can be given up, and judges what they covered.

use super::forge_search::event::{Fault, Kind};
use super::forge_search::executor::{Allowance, Executor, Limits, Run};
use super::forge_search::plan::Plan;
use super::forge_search::program::Call;
use super::forge_search::wire::Wire;
use super::isolate;
use super::machine::{self, Machine, Thunk};
use super::probe::{self, Probe};
use std::ffi::c_long;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What making, sending and judging a program costs, in edges.
const OVERHEAD: u64 = 1500;
const THREAD_COST: u64 = 100_000;
const FUEL_PER_INPUT_BYTE: i64 = 150;

/// What is granted to code that runs for the first time, which may be building a table behind a lock.
#[derive(Clone, Copy)]
struct Patience {
    fuel: i64,
    time: Duration,
    /// How often the run must have taken a new edge.
    turns: u8,
}

impl Patience {
    const USUAL: Self = Self { fuel: 30_000_000, time: Duration::ZERO, turns: u8::MAX };
    /// A `LazyLock` of regular expressions needs this. A thread that is given up inside one blocks all later calls.
    const GREAT: Self = Self { fuel: 1_000_000_000, time: Duration::from_secs(10), turns: 1 };
}

#[derive(Default)]
struct Ledger {
    runs: Vec<Run>,
    /// For each edge, a bit for each order of magnitude of its count that a kept program has shown.
    seen: Vec<u8>,
    /// The edges that any run has taken.
    warm: Vec<bool>,
    reached: Vec<bool>,
    newly_reached: Vec<usize>,
    leaked_bytes: usize,
}

type Batch = (Arc<[Call]>, usize, Limits);

pub struct InProcess {
    /// The worker's folder.
    dir: PathBuf,
    plan: &'static Plan,
    thunks: &'static [Thunk],
    ledger: Arc<Mutex<Ledger>>,
    /// The way to the thread, and its answer: whether it can take another batch.
    thread: Option<(Sender<Batch>, Receiver<bool>)>,
    abandoned: usize,
    patience: Patience,
    /// Holds the batch that is running, for the next process to examine if this one dies.
    journal: Option<File>,
    stuck: Option<(Call, Fault)>,
}

impl Executor for InProcess {
    fn run(&mut self, programs: &Arc<[Call]>, limits: Limits) -> io::Result<Vec<Run>> {
        if let Some(journal) = &mut self.journal {
            let mut record = programs.len().encode();
            programs.iter().for_each(|program| program.put(&mut record));
            journal.rewind()?;
            journal.write_all(&record)?;
        }
        while self.stuck.is_none() && self.finished() < programs.len() {
            let (batches, answers) = self.thread.take().map_or_else(|| self.start_thread(), Ok)?;
            batches.send((Arc::clone(programs), self.finished(), limits)).map_err(io::Error::other)?;
            match self.wait(&answers, limits.time.max(self.patience.time)) {
                Ok(true) => self.thread = Some((batches, answers)),
                Ok(false) => self.abandoned += 1,
                Err((index, kind)) => {
                    let fault = machine::fault(kind);
                    self.stuck = programs.get(index).map(|program| (program.clone(), fault));
                }
            }
        }
        Ok(std::mem::take(&mut lock(&self.ledger).runs))
    }

    fn run_alone(&mut self, program: &Call, time: Duration) -> io::Result<Option<Fault>> {
        isolate::attempt(&self.dir, program, time)
    }

    fn newly_reached(&mut self) -> Vec<usize> {
        std::mem::take(&mut lock(&self.ledger).newly_reached)
    }

    fn stuck(&self) -> Option<&(Call, Fault)> {
        self.stuck.as_ref()
    }

    /// Abandoned threads and leaks add up.
    fn is_worn_out(&self) -> bool {
        self.stuck.is_some() || self.abandoned > 200 || lock(&self.ledger).leaked_bytes > 768 << 20
    }

    fn be_patient(&mut self) {
        self.patience = Patience::GREAT;
    }
}

impl InProcess {
    pub fn new(plan: &'static Plan, thunks: &'static [Thunk], dir: &Path, journal: Option<File>) -> Self {
        let (seen, warm) = (vec![0; probe::edge_count()], vec![false; probe::edge_count()]);
        let ledger = Ledger { seen, warm, reached: vec![false; plan.ops.len()], ..Ledger::default() };
        let (ledger, patience) = (Arc::new(Mutex::new(ledger)), Patience::USUAL);
        Self { dir: dir.into(), plan, thunks, ledger, thread: None, abandoned: 0, patience, journal, stuck: None }
    }

    fn finished(&self) -> usize {
        lock(&self.ledger).runs.len()
    }

    /// The thread's answer, or the program at which it stopped making progress, and how.
    fn wait(&self, answers: &Receiver<bool>, limit: Duration) -> Result<bool, (usize, Kind)> {
        let (mut index, mut started) = (usize::MAX, Duration::ZERO);
        let mut last_busy = (Instant::now(), Duration::ZERO);
        loop {
            if let Ok(answer) = answers.recv_timeout(Duration::from_millis(40)) {
                return Ok(answer);
            }
            let (now, finished) = (processor_time(), self.finished());
            if finished != index {
                (index, started, last_busy) = (finished, now, (Instant::now(), now));
            } else if now.saturating_sub(started) > limit {
                return Err((index, Kind::Stuck));
            } else if now.saturating_sub(last_busy.1) > Duration::from_millis(4) {
                last_busy = (Instant::now(), now);
            } else if last_busy.0.elapsed() > Duration::from_millis(1500) {
                return Err((index, Kind::Blocked));
            }
        }
    }

    fn start_thread(&self) -> io::Result<(Sender<Batch>, Receiver<bool>)> {
        let ((batches, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        let (plan, thunks, ledger, patience) = (self.plan, self.thunks, Arc::clone(&self.ledger), self.patience);
        let thread = std::thread::Builder::new().stack_size(probe::STACK_BYTES * 2);
        thread.spawn(move || serve(Machine::new(plan, thunks), patience, &ledger, &inbox, &outbox))?;
        Ok((batches, answers))
    }
}

fn serve(
    mut machine: Machine,
    patience: Patience,
    ledger: &Arc<Mutex<Ledger>>,
    inbox: &Receiver<Batch>,
    outbox: &Sender<bool>,
) {
    let (reader, writer, farewell) = (Arc::clone(ledger), Arc::clone(ledger), outbox.clone());
    let first_run_fuel = move |probe: &Probe| {
        let ledger = lock(&reader);
        let is_new = |&edge: &u32| probe.counts[edge as usize] >= patience.turns && !ledger.warm[edge as usize];
        probe.touched.iter().any(is_new).then_some(patience.fuel)
    };
    let give_up = move |probe: &mut Probe, fault: Fault| {
        let (op, cost) = (fault.op, probe.cost() + THREAD_COST);
        lock(&writer).record(Run { fault: Some(fault), cost, ..Run::default() }, probe, &[op], false);
        let _ = farewell.send(false);
    };
    let mut probe = Probe::new(Box::new(first_run_fuel), Box::new(give_up));
    for (programs, first, Limits { allowance, learn, .. }) in inbox {
        for program in &programs[first..] {
            let size = program.size();
            let allowance = Allowance { fuel: allowance.fuel + size as i64 * FUEL_PER_INPUT_BYTE, ..allowance };
            let outcome = probe.observe(allowance, || machine.run(program));
            let fault = probe.panic.take().filter(|_| outcome.is_none());
            let run = Run {
                cost: probe.cost() + OVERHEAD * if fault.is_some() { 4 } else { 1 } + size as u64 * 4,
                accepted: outcome == Some(true),
                said: machine.said.take(),
                comparisons: probe.comparisons(),
                novel: false,
                fault,
            };
            let learn = learn && run.fault.is_none();
            lock(ledger).record(run, &probe, &machine.entered, learn);
        }
        let _ = outbox.send(true);
    }
}

impl Ledger {
    fn record(&mut self, mut run: Run, probe: &Probe, entered: &[usize], learn: bool) {
        for &edge in &probe.touched {
            let (edge, count) = (edge as usize, probe.counts[edge as usize]);
            self.warm[edge] = true;
            let magnitude = if count <= 3 { 1 << (count - 1) } else { 2 << count.ilog2().min(6) };
            if learn && self.seen[edge] & magnitude == 0 {
                self.seen[edge] |= magnitude;
                run.novel = true;
            }
        }
        for &op in entered {
            if !std::mem::replace(&mut self.reached[op], true) {
                self.newly_reached.push(op);
            }
        }
        self.leaked_bytes += probe.live_bytes.saturating_sub(run.said.as_ref().map_or(0, Vec::len));
        self.runs.push(run);
    }
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The processor time of this process. The C library of Windows gives elapsed time instead.
fn processor_time() -> Duration {
    unsafe extern "C" {
        safe fn clock() -> c_long;
    }
    let ticks = u64::try_from(clock()).unwrap_or(0);
    if cfg!(windows) { Duration::from_millis(ticks) } else { Duration::from_micros(ticks) }
}
