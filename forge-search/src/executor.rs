//! What runs programs for the search. Work is counted in a unit of about ten nanoseconds: for Rust, an edge taken.

use super::event::Fault;
use super::program::Call;
use std::io;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Allowance {
    pub fuel: i64,
    pub memory: usize,
    pub backtrace: bool,
    pub comparisons: bool,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub allowance: Allowance,
    /// Processor time for one program. It stops what the fuel cannot see.
    pub time: Duration,
    /// Whether the coverage counts as seen from now on.
    pub learn: bool,
}

impl Limits {
    pub const SEARCH: Self = Self { learn: true, ..Self::RETRY };
    pub const RETRY: Self = Self::of(400_000, 32 << 20, Duration::from_millis(700));
    /// Enough to tell most slow calls from endless ones. The search cannot afford more.
    pub const SUSPECT: Self = Self::of(12_000_000, 64 << 20, Duration::from_secs(1));
    /// Far beyond what any honest call with a small input needs.
    pub const CONFIRM: Self = Self::of(600_000_000, 512 << 20, Duration::from_secs(20));

    pub const fn of(fuel: i64, memory: usize, time: Duration) -> Self {
        Self { allowance: Allowance { fuel, memory, backtrace: false, comparisons: false }, time, learn: false }
    }

    pub fn explained(self) -> Self {
        Self { allowance: Allowance { backtrace: true, ..self.allowance }, time: self.time * 20, ..self }
    }
}

#[derive(Default)]
pub struct Run {
    pub fault: Option<Fault>,
    /// No call refused its arguments.
    pub accepted: bool,
    pub novel: bool,
    pub cost: u64,
    pub said: Option<Vec<u8>>,
    pub comparisons: Vec<(u64, u64)>,
}

pub trait Executor {
    /// One run for each program, unless one gets stuck.
    fn run(&mut self, programs: &Arc<[Call]>, limits: Limits) -> io::Result<Vec<Run>>;

    /// How `program` crashes, or fails to finish within `time`, in a process of its own.
    fn run_alone(&mut self, program: &Call, time: Duration) -> io::Result<Option<Fault>>;

    /// The operations that have been entered for the first time since the last call.
    fn newly_reached(&mut self) -> Vec<usize>;

    /// A program that is still running or waiting. Nothing more runs in this process.
    fn stuck(&self) -> Option<&(Call, Fault)> {
        None
    }

    /// Whether the search has to go on in a fresh process.
    fn is_worn_out(&self) -> bool {
        false
    }

    /// Called when code has blocked, perhaps on a lock that was held by a run which was given up too soon.
    fn be_patient(&mut self) {}

    /// Whether the fault is so likely a misuse that shrinking `program` would be wasted.
    fn is_likely_misuse(&self, _program: &Call, _fault: &Fault) -> bool {
        false
    }

    /// After how many runs with nothing new the search may end, for each operation.
    fn runs_to_saturate(&self) -> u64 {
        20_000
    }

    fn run_one(&mut self, program: &Call, limits: Limits) -> io::Result<Run> {
        let runs = self.run(&Arc::from([program.clone()]), limits)?;
        Ok(runs.into_iter().next().filter(|_| self.stuck().is_none()).unwrap_or_default())
    }
}
