//! Watches the code under test from inside: SanitizerCoverage callbacks, the allocator and the panic hook.
//!
//! Work is counted in edges of the control-flow graph, so a busy machine cannot make a slow call look like a hang.
//! Unwinding out of a callback is not possible. A thread that passes a limit reports the fault and sleeps for ever.

use super::forge_search::event::{Fault, Kind};
use super::forge_search::executor::Allowance;
use super::machine;
use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// The stack of a test's thread. Unoptimised, the test needs more than the search did.
pub const STACK_BYTES: usize = 2 << 20;
const GIANT_ALLOCATION: usize = 1 << 30;
/// A run with this much fuel gets no more.
const AMPLE_FUEL: i64 = 7_500_000;
/// How many edges are watched in order to find the loop or the recursion.
const WATCHED_EDGES: i64 = 20_000;
const COMPARISONS: usize = 256;

static EDGES: AtomicU32 = AtomicU32::new(0);
/// Whether comparisons are recorded. It is cheaper to ask than the thread's probe.
static TRACING: AtomicBool = AtomicBool::new(false);
/// Counts the `match`es met, so that each time another few of the cases are recorded.
static SWITCHES: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static ACTIVE: Cell<*mut Probe> = const { Cell::new(ptr::null_mut()) };
}

/// The search for the edge that stands for a runaway loop or recursion.
#[derive(Clone, Copy)]
struct Watch {
    kind: Kind,
    left: i64,
    stack: usize,
    edge: u32,
}

type FirstRunFuel = Box<dyn Fn(&Probe) -> Option<i64>>;
type GiveUp = Box<dyn Fn(&mut Probe, Fault)>;

pub struct Probe {
    /// How often each edge was taken, up to 255.
    pub counts: Vec<u8>,
    /// The edges whose count is not 0. It has room for all of them.
    pub touched: Vec<u32>,
    comparisons: [(u64, u64); COMPARISONS],
    pub panic: Option<Fault>,
    pub live_bytes: usize,
    allocated_bytes: usize,
    allowance: Allowance,
    fuel: i64,
    last_edge: u32,
    stack_floor: usize,
    watch: Option<Watch>,
    /// More fuel, if the run has taken edges that no earlier run of this process took.
    first_run_fuel: FirstRunFuel,
    give_up: GiveUp,
}

pub fn edge_count() -> usize {
    EDGES.load(Ordering::Relaxed) as usize + 1
}

impl Probe {
    pub fn new(first_run_fuel: FirstRunFuel, give_up: GiveUp) -> Self {
        Self {
            counts: vec![0; edge_count()],
            touched: Vec::with_capacity(edge_count()),
            comparisons: [(0, 0); COMPARISONS],
            panic: None,
            live_bytes: 0,
            allocated_bytes: 0,
            allowance: Allowance::default(),
            fuel: 0,
            last_edge: 0,
            stack_floor: 0,
            watch: None,
            first_run_fuel,
            give_up,
        }
    }

    pub fn observe<T>(&mut self, allowance: Allowance, work: impl FnOnce() -> T) -> T {
        self.touched.drain(..).for_each(|edge| self.counts[edge as usize] = 0);
        TRACING.store(allowance.comparisons, Ordering::Relaxed);
        if allowance.comparisons {
            self.comparisons.fill((0, 0));
        }
        (self.allowance, self.fuel, self.watch, self.panic) = (allowance, allowance.fuel, None, None);
        (self.live_bytes, self.allocated_bytes) = (0, 0);
        self.stack_floor = stack_position().saturating_sub(STACK_BYTES);
        ACTIVE.set(self);
        let result = work();
        ACTIVE.set(ptr::null_mut());
        result
    }

    /// Operands that differed in the last run, if it recorded them.
    pub fn comparisons(&self) -> Vec<(u64, u64)> {
        let recorded = if self.allowance.comparisons { &self.comparisons[..] } else { &[] };
        recorded.iter().copied().filter(|(left, right)| left != right).collect()
    }

    /// The work of the last run, in edges.
    pub fn cost(&self) -> u64 {
        (self.allowance.fuel - self.fuel) as u64 + self.allocated_bytes as u64 / 8
    }

    #[cold]
    fn past_a_limit(&mut self, edge: u32, stack: usize) {
        let Some(mut watch) = self.watch else {
            if stack < self.stack_floor {
                self.watch_for(Kind::StackOverflow);
            } else if let Some(more) = (self.first_run_fuel)(self).filter(|_| self.allowance.fuel < AMPLE_FUEL) {
                self.fuel += more;
                self.allowance.fuel += more;
                self.allowance.memory *= 4;
            } else {
                self.watch_for(Kind::Hang);
            }
            return;
        };
        // A loop is known by the outermost frame that it keeps returning to.
        let outer = if watch.kind == Kind::StackOverflow { 0 } else { stack };
        watch.left -= 1;
        if stack < self.stack_floor - STACK_BYTES / 4 {
            self.abandon(Kind::StackOverflow, watch.edge);
        } else if watch.left >= 0 {
            if outer > watch.stack || (outer == watch.stack && edge < watch.edge) {
                (watch.stack, watch.edge) = (outer, edge);
            }
        } else if (outer, edge) == (watch.stack, watch.edge) || watch.left < -WATCHED_EDGES {
            self.abandon(watch.kind, watch.edge);
        }
        self.watch = Some(watch);
    }

    fn watch_for(&mut self, kind: Kind) {
        self.watch = Some(Watch { kind, left: WATCHED_EDGES, stack: 0, edge: u32::MAX });
        self.allowance.fuel -= self.fuel;
        self.fuel = 0;
    }

    fn allocate(&mut self, bytes: usize, released: usize) {
        if bytes >= GIANT_ALLOCATION {
            self.abandon(Kind::Allocation, self.last_edge);
        }
        let live_bytes = self.live_bytes.saturating_sub(released) + bytes;
        if live_bytes > self.allowance.memory {
            self.abandon(Kind::Growth, self.last_edge);
        }
        self.live_bytes = live_bytes;
        self.allocated_bytes += bytes.saturating_sub(released);
    }

    fn fault(&self, kind: Kind, edge: u32) -> Fault {
        let backtrace = if self.allowance.backtrace { Backtrace::force_capture().to_string() } else { String::new() };
        let backtrace = backtrace.lines().take(400).collect::<Vec<_>>().join("\n");
        Fault { edge, backtrace, ..machine::fault(kind) }
    }

    fn abandon(&mut self, kind: Kind, edge: u32) -> ! {
        ACTIVE.set(ptr::null_mut());
        let fault = self.fault(kind, edge);
        std::mem::replace(&mut self.give_up, Box::new(|_, _| ()))(self, fault);
        loop {
            std::thread::park();
        }
    }
}

/// Records panics on a watched thread, and passes each to `also`. Those of other threads stay quiet.
pub fn catch_panics(own_code: &'static str, also: fn(&Fault)) {
    let ordinary = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        let active = ACTIVE.replace(ptr::null_mut());
        // SAFETY: see `with_probe`.
        match unsafe { active.as_mut() } {
            Some(probe) if probe.panic.is_none() => {
                let place = info.location().map(ToString::to_string).unwrap_or_default();
                // A place in other code has many callers.
                let foreign = !place.starts_with(own_code);
                let payload = info.payload();
                let message = payload.downcast_ref::<String>().map(String::as_str);
                let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
                let fault = probe.fault(Kind::Panic, if foreign { probe.last_edge } else { 0 });
                also(probe.panic.insert(Fault { place, message: message.chars().take(400).collect(), ..fault }));
            }
            None if std::thread::current().name() == Some("main") => ordinary(info),
            _ => {}
        }
        ACTIVE.set(active);
    }));
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

#[inline(always)]
fn with_probe(work: impl FnOnce(&mut Probe)) {
    // SAFETY: the pointer is set only on the probe's own thread, while `observe` waits for the code under test.
    if let Some(probe) = unsafe { ACTIVE.get().as_mut() } {
        work(probe);
    }
}

struct Meter;

#[global_allocator]
static ALLOCATOR: Meter = Meter;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_probe(|probe| probe.allocate(layout.size(), 0));
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        with_probe(|probe| probe.allocate(layout.size(), 0));
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_probe(|probe| probe.allocate(size, layout.size()));
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        with_probe(|probe| probe.live_bytes = probe.live_bytes.saturating_sub(layout.size()));
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_cov_trace_pc_guard_init(start: *mut u32, end: *mut u32) {
    // SAFETY: LLVM passes the bounds of an array of guards, before `main` starts.
    let guards = unsafe { std::slice::from_raw_parts_mut(start, end.offset_from_unsigned(start)) };
    if guards.first() == Some(&0) {
        guards.fill_with(|| EDGES.fetch_add(1, Ordering::Relaxed) + 1);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_cov_trace_pc_guard(guard: *const u32) {
    with_probe(|probe| {
        // SAFETY: LLVM passes one of the guards that were numbered above.
        let edge = unsafe { *guard };
        let count = &mut probe.counts[edge as usize];
        if *count == 0 {
            probe.touched.push(edge);
        }
        *count = count.saturating_add(1);
        probe.last_edge = edge;
        probe.fuel -= 1;
        let stack = stack_position();
        if probe.fuel < 0 || stack < probe.stack_floor {
            probe.past_a_limit(edge, stack);
        }
    });
}

#[inline(always)]
fn compared(left: u64, right: u64) {
    if TRACING.load(Ordering::Relaxed) && left != right {
        record_comparison(left, right);
    }
}

/// A pair has one slot, so a loop cannot crowd out the rest.
#[inline(never)]
fn record_comparison(left: u64, right: u64) {
    let slot = (left.rotate_left(20) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    with_probe(|probe| probe.comparisons[slot as usize] = (left, right));
}

macro_rules! comparison_callbacks {
    ($($name:ident: $operand:ty),+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(left: $operand, right: $operand) {
            compared(left.into(), right.into());
        }
    )+};
}
comparison_callbacks! {
    __sanitizer_cov_trace_cmp1: u8, __sanitizer_cov_trace_const_cmp1: u8,
    __sanitizer_cov_trace_cmp2: u16, __sanitizer_cov_trace_const_cmp2: u16,
    __sanitizer_cov_trace_cmp4: u32, __sanitizer_cov_trace_const_cmp4: u32,
    __sanitizer_cov_trace_cmp8: u64, __sanitizer_cov_trace_const_cmp8: u64
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_cov_trace_switch(value: u64, table: *const u64) {
    if TRACING.load(Ordering::Relaxed) {
        // SAFETY: LLVM passes the number of cases, their width, and then the cases.
        let cases = unsafe { std::slice::from_raw_parts(table.add(2), *table as usize) };
        let turn = SWITCHES.fetch_add(1, Ordering::Relaxed) as usize * 8;
        (turn..turn + cases.len().min(8)).for_each(|index| compared(cases[index % cases.len()], value));
    }
}
