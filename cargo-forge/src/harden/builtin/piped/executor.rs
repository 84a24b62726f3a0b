//! Runs the search's programs in a worker, and counts what the judge needs to know of them.

use super::catalog::{Catalog, REST};
use super::code::{Code, Reader};
use super::worker::{End, Launch, Order, Reply, Worker};
use super::{Language, Subject, go, judge};
use crate::error::Result;
use forge_search::event::{Fault, Kind};
use forge_search::executor::{Executor, Limits, Run};
use forge_search::plan::Plan;
use forge_search::program::{Call, Node};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Only a kill ends a stall, so shrinking cannot wait for long ones.
const STALL_TIME: Duration = Duration::from_millis(300);
/// Enough to overflow a stack. Longer ones only show that work grows with the input.
const LONGEST_PROGRAM: usize = 20_000;
/// An operation that has stalled or killed a worker this often is left alone.
const MOST_TROUBLE: u32 = 2;

/// How the programs that end with an operation have fared.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub calls: u64,
    pub returns: u64,
    pub crashes: u64,
    /// The classes of the errors that it has raised on purpose.
    pub refusals: BTreeSet<String>,
    pub has_effects: bool,
    trouble: u32,
}

#[derive(Default)]
pub struct Tally {
    /// By operation.
    pub records: Vec<Record>,
    /// The places within arguments at which a value that was not empty has been accepted.
    shapes: HashSet<u64>,
    /// For each place that holds text, how many programs had it, and how many of those crashed.
    texts: HashMap<u64, (u64, u64)>,
}

impl Tally {
    pub fn absorb(&mut self, other: Self) {
        self.records.resize(other.records.len(), Record::default());
        for (ours, theirs) in self.records.iter_mut().zip(other.records) {
            ours.calls += theirs.calls;
            ours.returns += theirs.returns;
            ours.crashes += theirs.crashes;
            ours.refusals.extend(theirs.refusals);
            ours.has_effects |= theirs.has_effects;
        }
        self.shapes.extend(other.shapes);
        for (shape, (calls, crashes)) in other.texts {
            let ours = self.texts.entry(shape).or_default();
            *ours = (ours.0 + calls, ours.1 + crashes);
        }
    }

    /// Whether each argument has the shape of one with which its function has returned.
    pub fn knows_the_shape_of(&self, catalog: &Catalog, program: &Call) -> bool {
        let mut is_known = true;
        each_shape(catalog, program, &mut |shape, _| is_known &= self.shapes.contains(&shape));
        is_known
    }

    /// The calls and the crashes of `op`, and of the programs with text wherever this one has it.
    pub fn crash_rates(&self, catalog: &Catalog, program: &Call, op: usize) -> Vec<(u64, u64)> {
        let mut rates = vec![(self.records[op].calls, self.records[op].crashes)];
        each_shape(catalog, program, &mut |shape, _| rates.extend(self.texts.get(&shape)));
        rates
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Empty,
    Text,
    Other,
}

/// Visits each place within the arguments of the project's functions.
fn each_shape(catalog: &Catalog, program: &Call, visit: &mut dyn FnMut(u64, Content)) {
    fn within(catalog: &Catalog, call: &Call, outer: u64, visit: &mut dyn FnMut(u64, Content)) -> bool {
        let operation = &catalog.operations[call.op];
        let mut holds_anything = !operation.is_variadic && call.args.is_empty();
        for (index, node) in call.args.iter().rev().enumerate() {
            let inner = if let Node::Call(inner) = node { Some(inner) } else { None };
            let inner = inner.filter(|inner| catalog.operations[inner.op].function.is_none());
            let place = (outer, call.op, if operation.is_variadic { 0 } else { index }, inner.map(|inner| inner.op));
            let shape = BuildHasherDefault::<DefaultHasher>::default().hash_one(place);
            let is_filled = match inner {
                Some(inner) => within(catalog, inner, shape, visit),
                None => node.content().is_none_or(|content| !content.is_empty()),
            };
            // To pass no further arguments is always right.
            if inner
                .is_none_or(|inner| !inner.args.is_empty() || !catalog.operations[inner.op].template.starts_with(REST))
            {
                let is_text = matches!(node, Node::Text(_));
                visit(
                    shape,
                    if !is_filled {
                        Content::Empty
                    } else if is_text {
                        Content::Text
                    } else {
                        Content::Other
                    },
                );
            }
            holds_anything |= is_filled;
        }
        holds_anything
    }
    program.each_call(&mut |call| {
        if catalog.operations[call.op].function.is_some() {
            within(catalog, call, 0, visit);
        }
    });
}

impl Subject<'_> {
    pub(super) fn worker<'a>(&'a self, launch: &'a Launch) -> Worker<'a> {
        let operations = self.api.catalog.operations.iter().filter(|_| self.language == Language::Go);
        Worker::new(self.brief, launch, operations.map(go::key).collect())
    }

    pub(super) fn encode(&self, program: &Call) -> Value {
        match self.language {
            Language::Go => go::encode(program),
            _ => Code::of(&self.api.catalog, self.language, Reader::Worker, program).lines.join("\n").into(),
        }
    }

    /// The fault in `reply`. Its backtrace has the project's frames, a line each.
    pub(super) fn fault(&self, program: &Call, reply: &Reply) -> Option<Fault> {
        let op = reply.at.filter(|&op| op < self.api.catalog.operations.len()).unwrap_or(program.op);
        let fault = |kind, place: String| Fault { backtrace: place.clone(), place, ..Fault::new(kind, op) };
        let own = self.function(op).and_then(|function| Some(&self.sources.items[function.item?]));
        let own = own.map_or(String::new(), |item| format!("{}:{}", item.file, item.lines.start()));
        match reply.end {
            End::Returned | End::Refused | End::Effect => None,
            End::Stuck => Some(fault(Kind::Stuck, own)),
            End::Died => Some(Fault { message: reply.message.clone(), ..fault(Kind::Crash, own) }),
            End::Hang => {
                // Of the loops that turned often, the outermost turned least.
                let often = reply.hot.first().map_or(0, |(_, count)| count / 400).max(8);
                let hot = reply.hot.iter().filter_map(|&(at, count)| Some((at, self.sources.blocks.get(at)?, count)));
                let turning = hot.clone().rfind(|(_, block, count)| block.is_loop && *count >= often);
                let Some((edge, block, _)) = turning.or(hot.clone().next()) else {
                    return Some(fault(Kind::Hang, own));
                };
                let backtrace = format!("{}:{}", self.sources.items[block.item].file, block.line);
                Some(Fault { edge: edge as u32, backtrace, ..Fault::new(Kind::Hang, op) })
            }
            End::Threw => {
                let frames = reply.frames.iter().filter_map(|(path, line)| Some((self.sources.file_of(path)?, *line)));
                let frames = Vec::from_iter(frames);
                let (file, line) = frames.first()?;
                // JavaScript's own errors can be told from the engine's only by where they are made.
                let code = if self.language == Language::JavaScript { self.sources.line(file, *line) } else { "" };
                if code.len() < 300 && code.contains(&format!("{}(", reply.class)) {
                    return None;
                }
                let places = Vec::from_iter(frames.iter().map(|(file, line)| format!("{file}:{line}")));
                let message = format!("{}: {}", reply.class, reply.message.trim_start_matches("runtime error: "));
                if reply.class == "RecursionError" || reply.message.starts_with("Maximum call stack") {
                    let recurs = |place: &&String| places.iter().filter(|other| other == place).count() > 2;
                    let place = places.iter().filter(recurs).min().unwrap_or(&places[0]);
                    return Some(Fault { message, ..fault(Kind::StackOverflow, place.clone()) });
                }
                let (place, edge) = (format!("{}:{}", places[0], reply.class), u32::from(reply.is_foreign));
                Some(Fault { message, backtrace: places.join("\n"), edge, ..fault(Kind::Panic, place) })
            }
        }
    }
}

pub struct Piped<'a> {
    subject: &'a Subject<'a>,
    plan: &'a Plan,
    worker: Worker<'a>,
    /// How many workers have stalled or died at a huge number. That shows no bug, and costs much.
    lost_to_huge_numbers: u32,
    /// A new worker starts without it.
    seen: HashSet<u32>,
    pub tally: Tally,
}

impl<'a> Piped<'a> {
    pub fn new(subject: &'a Subject<'a>, plan: &'a Plan) -> Self {
        let records = vec![Record::default(); subject.api.catalog.operations.len()];
        let tally = Tally { records, ..Tally::default() };
        Self {
            subject,
            plan,
            worker: subject.worker(&subject.launch),
            lost_to_huge_numbers: 0,
            seen: HashSet::new(),
            tally,
        }
    }

    /// The work of one block, and of sending a program and reading its reply.
    fn costs(&self) -> (u64, u64) {
        match self.subject.language {
            Language::Go => (1, 1500),
            Language::Python => (4, 6000),
            Language::JavaScript => (1, 4000),
        }
    }

    fn is_huge(&self, program: &Call) -> bool {
        self.plan.has_huge_number(program) || judge::has_a_huge_numeral(program)
    }

    /// Shrinking can leave a bare value, which calls nothing.
    fn is_shunned(&self, program: &Call, learns: bool) -> bool {
        let mut is_shunned = program.size() > LONGEST_PROGRAM || self.subject.function(program.op).is_none();
        is_shunned |= self.lost_to_huge_numbers >= MOST_TROUBLE && self.is_huge(program);
        program.each_call(&mut |call| {
            let record = &self.tally.records[call.op];
            is_shunned |= record.has_effects || (learns && record.trouble >= MOST_TROUBLE);
        });
        is_shunned
    }

    fn try_run(&mut self, programs: &[Call], limits: Limits) -> Result<Vec<Run>> {
        let time = if limits.allowance.fuel <= Limits::RETRY.allowance.fuel { STALL_TIME } else { limits.time };
        let order = Order {
            fuel: limits.allowance.fuel as u64 / self.costs().0,
            time: time.min(Limits::SUSPECT.time * 3),
            learn: limits.learn,
            tell: limits.allowance.comparisons,
            probe: false,
        };
        let allowed = Vec::from_iter(programs.iter().map(|program| !self.is_shunned(program, limits.learn)));
        let sent = programs.iter().zip(&allowed).filter(|(_, is_allowed)| **is_allowed);
        let mut replies =
            self.worker.run(&Vec::from_iter(sent.map(|(it, _)| self.subject.encode(it))), order)?.into_iter();
        let run = |(program, is_allowed): (&Call, bool)| match is_allowed {
            true => replies.next().map_or_else(Run::default, |reply| self.count(program, reply, order)),
            // The cost turns the search away from it.
            false => Run { cost: if limits.learn { 20_000 } else { 0 }, ..Run::default() },
        };
        Ok(programs.iter().zip(allowed).map(run).collect())
    }

    fn count(&mut self, program: &Call, reply: Reply, order: Order) -> Run {
        let (is_trouble, accepted) = (matches!(reply.end, End::Stuck | End::Died), reply.end == End::Returned);
        let fault = self.subject.fault(program, &reply).filter(|_| reply.end != End::Stuck || program.size() <= 1024);
        let (of_a_block, of_a_program) = self.costs();
        // Counters do not see the work in the standard library. The clock is asked only about slow calls, so that searches repeat.
        let unseen = if reply.milliseconds < 10 { 0 } else { reply.milliseconds * 100_000 / of_a_block };
        let cost = unseen.max(reply.work.min(order.fuel) * of_a_block) + of_a_program + 8 * program.size() as u64;
        let op = reply.at.filter(|&op| op < self.tally.records.len()).unwrap_or(program.op);
        let is_huge = is_trouble && self.is_huge(program);
        self.lost_to_huge_numbers += u32::from(is_huge);
        let record = &mut self.tally.records[op];
        record.has_effects |= reply.end == End::Effect;
        record.trouble += u32::from(is_trouble && order.learn && !is_huge);
        if reply.end == End::Refused || (reply.end == End::Threw && fault.is_none()) {
            record.refusals.insert(reply.class);
        }
        let (counts, crashes) =
            (order.learn && op == program.op, u64::from(fault.as_ref().is_some_and(|it| it.kind == Kind::Panic)));
        if counts {
            record.calls += 1;
            record.returns += u64::from(accepted);
            record.crashes += crashes;
        }
        each_shape(&self.subject.api.catalog, program, &mut |shape, content| {
            self.tally.shapes.extend((accepted && content != Content::Empty).then_some(shape));
            if counts && content == Content::Text {
                let rate = self.tally.texts.entry(shape).or_default();
                *rate = (rate.0 + 1, rate.1 + crashes);
            }
        });
        let known = self.seen.len();
        self.seen.extend(reply.new);
        let (novel, said) = (self.seen.len() > known, reply.said.map(String::into_bytes));
        Run {
            fault,
            accepted,
            novel,
            said,
            cost: cost + if is_trouble && !(is_huge && order.learn) { 60_000_000 } else { 0 },
            ..Run::default()
        }
    }
}

impl Executor for Piped<'_> {
    fn run(&mut self, programs: &Arc<[Call]>, limits: Limits) -> io::Result<Vec<Run>> {
        self.try_run(programs, limits).map_err(|error| io::Error::other(error.message))
    }

    fn run_alone(&mut self, program: &Call, _: Duration) -> io::Result<Option<Fault>> {
        Ok(self.run_one(program, Limits { time: STALL_TIME, ..Limits::RETRY })?.fault)
    }

    fn newly_reached(&mut self) -> Vec<usize> {
        Vec::new()
    }

    fn is_likely_misuse(&self, program: &Call, fault: &Fault) -> bool {
        let mut repeats = false;
        program.each_call(&mut |call| repeats |= call.times > 1);
        match fault.kind {
            Kind::Panic => judge::is_likely_misuse(self.subject, &self.tally, program, fault.op),
            // Many calls are much honest work.
            Kind::Hang => repeats,
            Kind::Stuck | Kind::Crash => repeats || self.is_huge(program),
            _ => false,
        }
    }

    fn runs_to_saturate(&self) -> u64 {
        4_000
    }
}
