//! The log that a worker appends to. The CLI reads its findings there, and a restarted worker its memory.

use super::program::Call;
use super::wire::{Wire, wire_enum, wire_struct};

/// The exit status of a worker that has budget left, but needs a fresh process.
pub const RESTART: i32 = 75;

/// The files of a process that runs one program: the program, and the fault if there was one.
pub const SUSPECT: &str = "suspect";
pub const VERDICT: &str = "verdict";

/// The message of a crash that only a failed allocation caused.
pub const OUT_OF_MEMORY: &str = "out of memory";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Panic,
    /// It ran on and on.
    Hang,
    /// It ran on and on, and filled the memory as it did.
    Growth,
    /// It asked for a gigabyte or more at once.
    Allocation,
    StackOverflow,
    /// The process died.
    Crash,
    /// It kept the processor busy in code without coverage counters.
    Stuck,
    /// It waited, for a lock, a channel or the clock.
    Blocked,
}
wire_enum!(Kind: 0 Panic, 1 Hang, 2 Growth, 3 Allocation, 4 StackOverflow, 5 Crash, 6 Stuck, 7 Blocked);

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    /// The operation that was running.
    pub op: usize,
    /// `file:line:column` of a panic or an exception.
    pub place: String,
    /// An edge of the control-flow graph that tells this fault from others, where `place` does not.
    pub edge: u32,
    pub message: String,
    pub backtrace: String,
    /// The operation of the last step that refused its arguments, after which the program went on.
    pub refused_step: Option<usize>,
}
wire_struct!(Fault: kind, op, place, edge, message, backtrace, refused_step);

impl Fault {
    pub fn new(kind: Kind, op: usize) -> Self {
        let (place, message, backtrace) = Default::default();
        Self { kind, op, place, edge: 0, message, backtrace, refused_step: None }
    }
}

/// A shrunk program, and how it fails.
#[derive(Debug, Clone, PartialEq)]
pub struct FailingCase {
    pub program: Call,
    pub fault: Fault,
}
wire_struct!(FailingCase: program, fault);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Progress {
    pub runs: u64,
    /// The value of `runs` when something new was last seen.
    pub last_new: u64,
    pub work: u64,
    pub work_on_change: u64,
    pub saturated: bool,
}
wire_struct!(Progress: runs, last_new, work, work_on_change, saturated);

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A program that covered something new.
    Kept(Call),
    /// The fault with this key, met in this operation, has been looked into once more.
    Examined((u64, usize)),
    Found(FailingCase),
    /// A program from an earlier round fails as it did.
    Unfixed(FailingCase),
    Reached(usize),
    /// The operation took a process down, or blocked.
    Troubled((usize, Kind)),
    Progress(Progress),
    /// A program that ends with the operation ran without a fault or a refusal.
    Succeeded(usize),
}
wire_enum!(Event: 0 Kept(call), 1 Examined(key), 2 Found(witness), 3 Unfixed(witness), 4 Reached(op), 5 Troubled(op),
    6 Progress(progress), 7 Succeeded(op));
