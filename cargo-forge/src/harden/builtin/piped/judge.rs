//! Sorts failures into findings and leads, and replays each in a fresh process.

use super::catalog::{Form, Operation, Ty};
use super::executor::{Record, Tally};
use super::replay::Earlier;
use super::search::Search;
use super::worker::{End, Order, Reply, Worker};
use super::{Language, Subject};
use crate::error::Result;
use crate::harden::builtin::runs::runs;
use crate::harden::gate::pattern;
use forge_search::event::{FailingCase, Fault, Kind};
use forge_search::program::{Call, Node};
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

/// Well beyond the limit in a test, since counters slow the code down.
const ENDLESS: Order = Order { fuel: 1 << 50, time: Duration::from_secs(5), learn: false, tell: false, probe: false };
const MOST_HANGS: usize = 4;
const SMALL_INPUT: usize = 256;
/// A function that fails on more than this share of its calls refuses its input in that way.
const USUAL_PERCENT: u64 = 20;

/// Why a failure is only a lead, likeliest bugs first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Nesting,
    Undocumented,
    Sequence,
    Crash,
    LongInput,
    Unconfirmed,
    Foreign,
    UsualRefusal,
    Contract,
    BadIndex,
    WrongType,
    HugeNumber,
}

impl Doubt {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Nesting => "it takes deep nesting",
            Self::Undocumented => "the docs do not offer that call",
            Self::Sequence => "it takes several calls, which may not be meant to go together",
            Self::Crash => "the process died, and left no place",
            Self::LongInput => "the input is long, so the work may be honest",
            Self::Unconfirmed => "there was no time to see whether it ends",
            Self::Foreign => "the error is raised within a dependency",
            Self::UsualRefusal => "that is how the function refuses much of its input",
            Self::Contract => "the function documents such an error, or raises one itself",
            Self::BadIndex => "a bad index, key, option or negative number fails by convention",
            Self::WrongType => "no call is known to work with arguments of that shape",
            Self::HugeNumber => "it takes a huge number",
        }
    }
}

pub struct Verdict {
    pub program: Call,
    pub fault: Fault,
    pub file: String,
    pub line: usize,
    pub doubt: Option<Doubt>,
    /// The calls returned at the base.
    pub is_a_regression: bool,
}

impl Verdict {
    pub fn is_a_hang(&self) -> bool {
        matches!(self.fault.kind, Kind::Hang | Kind::Stuck)
    }

    pub fn class(&self) -> &str {
        self.fault.message.split(':').next().unwrap_or("")
    }
}

/// One for each place that fails, findings first.
pub fn verdicts(subject: &Subject<'_>, search: &Search, earlier: &[Earlier]) -> Result<Vec<Verdict>> {
    let judge = Judge { subject, search, earlier };
    let is_open = |fault: &Fault| {
        search.unfixed.iter().any(|it| it.fault.backtrace.lines().next() == fault.backtrace.lines().next())
    };
    let mut all =
        Vec::from_iter(search.found.iter().filter(|it| !is_open(&it.fault)).filter_map(|it| judge.verdict(it)));
    judge.mark_regressions(&mut all)?;
    all.sort_by_key(|it| (it.doubt, !it.is_a_regression, it.program.depth() * 20 + it.program.size()));
    let (mut worker, mut hangs) = (subject.worker(&subject.launch), 0);
    let mut places: BTreeMap<(String, usize), usize> = BTreeMap::new();
    let mut kept: Vec<Verdict> = Vec::new();
    for mut verdict in all {
        let tries = places.entry((verdict.file.clone(), verdict.line)).or_default();
        *tries += 1;
        if *tries > 3 || kept.iter().any(|other| (&other.file, other.line) == (&verdict.file, verdict.line)) {
            continue;
        }
        if verdict.doubt.is_none() && verdict.is_a_hang() {
            hangs += 1;
            verdict.doubt = (hangs > MOST_HANGS).then_some(Doubt::Unconfirmed);
        }
        if verdict.doubt.is_some() || judge.fails_afresh(&mut worker, &mut verdict)? {
            kept.push(verdict);
        }
    }
    // The more input a function copes with, the likelier it is meant to cope with all.
    let crash_rate = |record: &Record| record.crashes * 1000 / record.calls.max(1);
    kept.sort_by_key(|it| (it.doubt, !it.is_a_regression, crash_rate(&search.tally.records[it.fault.op])));
    Ok(kept)
}

/// What is known during the search of a crash in `op`. Changed code gets no benefit of the doubt.
pub fn is_likely_misuse(subject: &Subject<'_>, tally: &Tally, program: &Call, op: usize) -> bool {
    let is_documented = subject.function(op).is_some_and(|function| function.is_documented);
    subject.brief.changed.is_empty() && (!is_documented || is_usual(subject, tally, program, op))
}

fn is_usual(subject: &Subject<'_>, tally: &Tally, program: &Call, op: usize) -> bool {
    let (catalog, operation) = (&subject.api.catalog, &subject.api.catalog.operations[op]);
    // In Go a panic is never the way to refuse text, or for a function that returns an error.
    let must_not_panic = subject.language == Language::Go
        && (operation.can_fail || operation.params.iter().any(|ty| matches!(ty, Ty::Text | Ty::Bytes)));
    let is_high = |(calls, crashes): (u64, u64)| crashes * 100 > calls * USUAL_PERCENT;
    tally.records[op].returns == 0
        || (!must_not_panic && tally.crash_rates(catalog, program, op).into_iter().any(is_high))
}

struct Judge<'a> {
    subject: &'a Subject<'a>,
    search: &'a Search,
    earlier: &'a [Earlier],
}

impl Judge<'_> {
    fn verdict(&self, FailingCase { program, fault }: &FailingCase) -> Option<Verdict> {
        let (file, line) = fault.backtrace.lines().next()?.rsplit_once(':')?;
        let (file, line) = (file.to_owned(), line.parse().ok()?);
        let mut verdict =
            Verdict { program: program.clone(), fault: fault.clone(), file, line, doubt: None, is_a_regression: false };
        // Its test would run outside the worker, where nothing is refused.
        if self.any_operation(program, &|op, _| self.search.tally.records[op].has_effects) {
            return None;
        }
        self.subject.function(fault.op)?;
        verdict.doubt =
            self.doubt(&verdict).filter(|doubt| !(*doubt == Doubt::Nesting && self.subject.brief.locks_suspects));
        Some(verdict)
    }

    fn doubt(&self, verdict: &Verdict) -> Option<Doubt> {
        let Verdict { program, fault, .. } = verdict;
        let (numbers, texts) = (self.numbers(program), texts(program));
        let is_undocumented = |op: usize, _: &Operation| self.subject.function(op).is_some_and(|it| !it.is_documented);
        let is_stalled = verdict.is_a_hang() || fault.kind == Kind::StackOverflow;
        let has_a_numeral = has_a_huge_numeral(program);
        let is_huge = self.search.plan.has_huge_number(program)
            || numbers.iter().any(|(_, number)| !number.is_finite() || (is_stalled && number.abs() > 16.0))
            || (has_a_numeral && (verdict.is_a_hang() || SIZE_ERROR.is_match(&fault.message)));
        let is_a_bad_index =
            numbers.iter().any(|(name, number)| (*number < 0.0 && number.fract() == 0.0) || INDEX.is_match(name))
                || (verdict.class() == "KeyError"
                    && texts.iter().any(|text| fault.message.ends_with(&format!(" '{text}'"))));
        let nests =
            texts.iter().any(|text| text.len() > SMALL_INPUT && text.contains(|c: char| c.is_ascii_punctuation()));
        let mut doubts = vec![
            (is_huge, Doubt::HugeNumber),
            (self.has_a_wrong_type(verdict), Doubt::WrongType),
            (is_a_bad_index || self.has_an_unknown_option(program), Doubt::BadIndex),
            (fault.kind == Kind::Crash, Doubt::Crash),
            (verdict.is_a_hang() && program.size() > SMALL_INPUT, Doubt::LongInput),
        ];
        // A fix cannot excuse itself with a line in the docs, a new check or a hidden name.
        let key = &self.subject.api.catalog.operations[fault.op].function;
        if !self.earlier.iter().any(|it| it.calls(&self.subject.api.catalog).any(|own| Some(own) == key.as_ref())) {
            doubts.extend([
                (self.is_a_contract(verdict), Doubt::Contract),
                (self.is_a_sequence(program), Doubt::Sequence),
                (
                    fault.kind == Kind::Panic && is_usual(self.subject, &self.search.tally, program, fault.op),
                    Doubt::UsualRefusal,
                ),
                (fault.kind == Kind::Panic && fault.edge == 1, Doubt::Foreign),
                (self.any_operation(program, &is_undocumented), Doubt::Undocumented),
                (fault.kind == Kind::StackOverflow && (nests || program.depth() > 8), Doubt::Nesting),
            ]);
        }
        doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt))
    }

    fn has_a_wrong_type(&self, verdict: &Verdict) -> bool {
        let is_a_guess = self.any_operation(&verdict.program, &|_, operation| operation.is_a_guess);
        // A constructor that only stores its arguments returns for any type, which shows nothing.
        let is_stored = is_a_guess
            && self.subject.language != Language::Go
            && self.any_operation(&verdict.program, &|op, it| op != verdict.fault.op && it.function.is_some());
        let blames_a_type = TYPE_ERROR.is_match(&verdict.fault.message);
        let is_unknown = !self.search.tally.knows_the_shape_of(&self.subject.api.catalog, &verdict.program);
        is_stored
            || (is_a_guess && (blames_a_type || is_unknown))
            || (is_unknown && self.subject.language != Language::Go)
    }

    fn is_a_contract(&self, verdict: &Verdict) -> bool {
        let (class, record) = (verdict.class(), &self.search.tally.records[verdict.fault.op]);
        let Some(function) = self.subject.function(verdict.fault.op).filter(|_| !class.is_empty()) else {
            return false;
        };
        match self.subject.language {
            Language::Go => function.doc.to_lowercase().contains("panic") || function.label.contains("Must"),
            // Its engine raises the same few classes that libraries do.
            Language::JavaScript => false,
            Language::Python => {
                class == "AssertionError" || function.doc.contains(class) || record.refusals.contains(class)
            }
        }
    }

    /// Whether it takes three calls or more. Such failures were nearly all misuse in popular packages. Go and JavaScript
    /// have reported bugs in a run of calls on one object, so those count as one there.
    fn is_a_sequence(&self, program: &Call) -> bool {
        let is_own = |call: &Call| self.subject.api.catalog.operations[call.op].function.is_some();
        let (mut calls, mut steps) = (0, 0);
        program.each_call(&mut |call| {
            calls += usize::from(is_own(call));
            steps += call.steps.iter().filter(|step| is_own(step)).count();
        });
        calls - if self.subject.language == Language::Python { 0 } else { steps } >= 3
    }

    /// Whether it takes an option whose text the project has nowhere. Options are a programmer's choice, and no input.
    fn has_an_unknown_option(&self, program: &Call) -> bool {
        let (operations, mut any) = (&self.subject.api.catalog.operations, false);
        let is_unknown = |text: &String| {
            text.len() < 2 || self.search.plan.words.binary_search_by(|it| it[..].cmp(text.as_bytes())).is_err()
        };
        program.each_call(&mut |call| {
            if operations[call.op].form == Form::Entry && call.args.len() == 1 {
                any |= texts(call).iter().any(is_unknown);
            }
        });
        any && self.subject.language != Language::Go
    }

    fn any_operation(&self, program: &Call, test: &dyn Fn(usize, &Operation) -> bool) -> bool {
        let mut any = false;
        program.each_call(&mut |call| any |= test(call.op, &self.subject.api.catalog.operations[call.op]));
        any
    }

    /// The numbers that are arguments, or options, each with its parameter's name. Those within data are left out.
    fn numbers(&self, program: &Call) -> Vec<(String, f64)> {
        let (operations, mut found) = (&self.subject.api.catalog.operations, Vec::new());
        program.each_call(&mut |call| {
            let operation = &operations[call.op];
            let receivers = operation.params.len().saturating_sub(call.args.len());
            for (index, mut node) in call.args.iter().enumerate() {
                let (mut ty, name) = (operation.param(index + receivers), operation.names.get(index + receivers));
                while let Node::Call(inner) = node
                    && let ([only], [param]) = (&inner.args[..], &operations[inner.op].params[..])
                    && operations[inner.op].template.len() == 1
                {
                    (node, ty) = (only, param);
                }
                let name = name.cloned().unwrap_or_default();
                match node {
                    Node::Int(number) if *ty != Ty::Bool && !operation.is_variadic => {
                        found.push((name, *number as f64))
                    }
                    Node::Float(number) => {
                        found.push((String::new(), if operation.is_variadic { number * 0.0 } else { *number }))
                    }
                    _ => {}
                }
            }
        });
        found
    }

    /// Changed code gets no benefit of the doubt.
    fn mark_regressions(&self, verdicts: &mut [Verdict]) -> Result<()> {
        let subject = self.subject;
        let is_due = |verdict: &&mut Verdict| {
            let is_a_guess = self.any_operation(&verdict.program, &|_, operation| operation.is_a_guess);
            self.any_operation(&verdict.program, &|op, _| self.search.plan.ops[op].reaches_change)
                && (!is_a_guess || self.search.tally.knows_the_shape_of(&subject.api.catalog, &verdict.program))
        };
        let due = Vec::from_iter(verdicts.iter_mut().filter(is_due));
        if due.is_empty() {
            return Ok(());
        }
        // Code that did not build or load at the base has not regressed.
        let Ok((_sources, launch)) = subject.language.prepare(subject.brief, (subject.brief.at_the_base)()?) else {
            return Ok(());
        };
        let (mut worker, order) = (subject.worker(&launch), Order { time: Duration::from_millis(500), ..ENDLESS });
        for verdict in due {
            let Ok(replies) = worker.run(&[subject.encode(&verdict.program)], order) else { break };
            if replies.iter().any(|reply| reply.end == End::Returned) {
                (verdict.is_a_regression, verdict.doubt) = (true, None);
            }
        }
        Ok(())
    }

    /// An earlier call may have left behind what made it fail, and a slow call may end after all.
    fn fails_afresh(&self, worker: &mut Worker<'_>, verdict: &mut Verdict) -> Result<bool> {
        let mut replay = |program: &Call| -> Result<Reply> {
            worker.restart();
            Ok(worker.run(&[self.subject.encode(program)], ENDLESS)?.pop().unwrap_or_default())
        };
        if !verdict.is_a_hang() {
            let fault = self.subject.fault(&verdict.program, &replay(&verdict.program)?);
            return Ok(fault.is_some_and(|fault| {
                (fault.kind, &fault.message[..verdict.class().len().min(fault.message.len())])
                    == (verdict.fault.kind, verdict.class())
            }));
        }
        // Shrinking leaves backtracking just above the search's limit, and a longer run puts it beyond any.
        verdict.program = with_longer_runs(&verdict.program);
        let reply = replay(&verdict.program)?;
        Ok(matches!(reply.end, End::Stuck | End::Died) || reply.class == "MemoryError")
    }
}

static NUMERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d{5}|\d[eE]\+?(?:\d{2}|[5-9])"));
static INDEX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:[ijk]|at|from|to|row|col|column|start|end|stop|lo|hi|low|high)$|(?i:index|idx|pos(?:ition)?$|offset)")
});
static SIZE_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"MemoryError|Invalid (?:array|string) length|makeslice"));
static TYPE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:Type|Attribute|Key)Error|nil pointer|nil map|interface conversion|unhashable|uncomparable")
});

pub fn has_a_huge_numeral(program: &Call) -> bool {
    texts(program).iter().any(|text| NUMERAL.is_match(text))
}

fn texts(program: &Call) -> Vec<String> {
    let mut found = Vec::new();
    program
        .each_node(&mut |node| found.extend(node.content().map(|bytes| String::from_utf8_lossy(bytes).into_owned())));
    found
}

fn with_longer_runs(program: &Call) -> Call {
    let mut longer = program.clone();
    for index in 0.. {
        match longer.node_mut(&mut index.clone()) {
            Some(Node::Text(text)) => {
                let chars = Vec::from_iter(text.chars());
                let stretches = runs(&chars)
                    .into_iter()
                    .flat_map(|(unit, count)| unit.repeat(if count > 1 { count * 2 } else { 1 }));
                *text = stretches.collect();
            }
            Some(_) => {}
            None => break,
        }
    }
    longer
}
