//! One failing program, with the facts that decide whether it shows a bug.

use super::pattern;
use crate::harden::builtin::rust::Subject;
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{self, BROKEN, Operation, Param, Role};
use crate::harden::builtin::rust::source::Item;
use crate::severity::Severity;
use forge_search::event::{FailingCase, Kind, OUT_OF_MEMORY};
use forge_search::plan::{Pass, Plan, Shape};
use forge_search::program::{Call, Node};
use std::collections::BTreeSet;

/// What went wrong, whoever is to blame. The panics come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    Overflow,
    DivisionByZero,
    OutOfBounds,
    CharBoundary,
    /// `unwrap`, or an `unreachable!` that was reached.
    Assumption,
    /// `expect`, which may state a precondition or an assumption.
    Expectation,
    /// `assert!` or `panic!`.
    Check,
    Unimplemented,
    RoundTrip,
    Hang,
    Memory,
    StackOverflow,
    Crash,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

/// An argument of some call of the program.
pub struct Argument<'a> {
    pub operation: &'a Operation,
    /// `None` where the call only makes a value of a standard type, or fills in fields.
    pub function: Option<&'a Function>,
    pub param: &'a Param,
    pub value: &'a Node,
    /// It goes to the function that failed.
    pub is_direct: bool,
}

pub struct Case<'a> {
    pub subject: &'a Subject<'a>,
    pub witness: &'a FailingCase,
    /// The one that was running.
    pub operation: &'a Operation,
    pub function: &'a Function,
    pub arguments: Vec<Argument<'a>>,
    pub symptom: Symptom,
    /// The places in the library's own code that were on the stack, innermost first. There is at least one.
    pub frames: Vec<Site>,
    /// The panic was raised in the library's own code.
    pub is_own: bool,
    pub has_huge_number: bool,
    /// The same operation ran to a result in some other program.
    pub can_succeed: bool,
    /// Its calls returned before the change under attack.
    pub is_regression: bool,
}

impl<'a> Case<'a> {
    /// `None` if no function of the library was running. `succeeded` are the operations that have run to a result.
    pub fn new(
        subject: &'a Subject<'a>,
        plan: &Plan,
        witness: &'a FailingCase,
        succeeded: &BTreeSet<usize>,
    ) -> Option<Self> {
        let fault = &witness.fault;
        let operation = subject.catalog.operations.get(fault.op)?;
        let function = &subject.api.functions[operation.function?];
        let site = |place: &str| {
            let mut parts = place.rsplitn(3, ':');
            let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            let file = subject.package.locate(parts.next()?).filter(|file| subject.sources.has_file(file))?;
            (line > 0).then_some(Site { file, line, column })
        };
        let on_stack = fault.backtrace.lines().filter_map(|line| site(line.trim_start().strip_prefix("at ")?));
        let is_own = site(&fault.place).is_some();
        // `#[track_caller]` and macros put a panic's place further out than the frames that raised it.
        let mut frames: Vec<Site> = site(&fault.place).into_iter().chain(on_stack).collect();
        if frames.is_empty() {
            let (file, line) = function.place.clone()?;
            frames.push(Site { file, line, column: 1 });
        }
        let code = subject.sources.code_at(&frames[0].file, frames[0].line, frames[0].column);
        Some(Self {
            arguments: arguments(subject, &witness.program, operation),
            symptom: symptom(witness, &code, is_own),
            has_huge_number: plan.has_huge_number(&witness.program),
            can_succeed: succeeded.contains(&fault.op),
            is_regression: false,
            subject,
            witness,
            operation,
            function,
            frames,
            is_own,
        })
    }

    pub fn site(&self) -> &Site {
        &self.frames[0]
    }

    /// What tells it from other failures: the line of a panic, or else the start of a function, with column 0.
    pub fn place(&self) -> Site {
        // A recursion is caught at any of its functions, so the one that comes first in the source stands for it.
        let recurs = |site: &&Site| self.frames.iter().filter(|other| other == site).count() > 2;
        let site = match self.symptom {
            Symptom::StackOverflow => self.frames.iter().filter(recurs).min().unwrap_or(self.site()),
            Symptom::Hang | Symptom::Memory | Symptom::RoundTrip => self.site(),
            _ => return Site { column: 1, ..self.site().clone() },
        };
        Site { line: self.item_of(site).map_or(site.line, |item| *item.lines.start()), column: 0, ..site.clone() }
    }

    /// How hard its test is to read.
    pub fn length(&self) -> usize {
        self.calls().len() * 20 + self.witness.program.size() + usize::from(self.has_huge_number) * 30
    }

    pub fn severity(&self) -> Severity {
        let is_fallible = self.operation.wrapper.is_some();
        let is_at_a_limit = self.has(Argument::is_extreme) && (!is_fallible || self.symptom == Symptom::Overflow);
        if self.symptom == Symptom::RoundTrip || is_at_a_limit || self.has(|it| it.operation.role == Role::Fields) {
            Severity::Low
        } else if self.has_huge_number && (self.reads_input() || !is_fallible) {
            Severity::Medium
        } else if is_fallible || (self.has(Argument::is_input) && !self.is_panic()) {
            Severity::High
        } else {
            Severity::Medium
        }
    }

    pub fn is_panic(&self) -> bool {
        self.symptom < Symptom::RoundTrip
    }

    pub fn message(&self) -> &'a str {
        &self.witness.fault.message
    }

    /// A width that `format!` refuses is judged like a huge allocation, but uses no memory.
    pub fn is_too_wide(&self) -> bool {
        self.message().starts_with("Formatting argument")
    }

    /// Where a dependency raised the panic, from that crate's folder down. The standard library is not one.
    pub fn place_in_a_dependency(&self) -> Option<&'a str> {
        let place = &self.witness.fault.place;
        let found = pattern!(r"^(?:.*[/\\])?([^/\\]+[/\\]src[/\\].+:\d+):\d+$").captures(place)?.get(1)?;
        (!self.is_own && !place.contains("library/")).then(|| found.as_str())
    }

    /// From the failing expression to the end of its line.
    pub fn code(&self) -> String {
        self.subject.sources.code_at(&self.site().file, self.site().line, self.site().column)
    }

    pub fn item_of(&self, site: &Site) -> Option<&'a Item> {
        let sources = &self.subject.sources;
        sources.item_at(&site.file, site.line).map(|index| &sources.items[index])
    }

    /// The public function whose body holds `site`. All the code of one that a macro wrote has the line of the macro's call.
    pub fn public_at(&self, site: &Site) -> Option<&'a Function> {
        let start = self.item_of(site).map_or(site.line, |item| *item.lines.start());
        let is_there = |(file, line): &(String, usize)| *file == site.file && line.abs_diff(start) <= 1;
        let mut functions = std::iter::once(self.function).chain(&self.subject.api.functions);
        functions.find(|function| function.place.as_ref().is_some_and(is_there))
    }

    /// It failed in the body of the function that was called.
    pub fn is_at_entry(&self) -> bool {
        self.public_at(self.site()).is_some_and(|function| function.place == self.function.place)
    }

    /// It returns `Result` or `Option`. The `None` of an iterator only says that it has ended.
    pub fn can_refuse(&self) -> bool {
        self.operation.wrapper.is_some() && self.function.trait_name() != "Iterator"
    }

    pub fn reads_input(&self) -> bool {
        self.has(|it| it.is_direct && it.is_input())
    }

    pub fn gives_text(&self) -> bool {
        self.operation.output.as_ref().is_some_and(|(ty, _)| catalog::is_speech(ty))
    }

    pub fn has(&self, test: impl Fn(&Argument<'a>) -> bool) -> bool {
        self.arguments.iter().any(test)
    }

    /// Some value was changed by calls before it was used.
    pub fn has_steps(&self) -> bool {
        self.calls().iter().any(|call| !call.steps.is_empty())
    }

    pub fn calls(&self) -> Vec<&'a Call> {
        let mut calls = Vec::new();
        self.witness.program.each_call(&mut |call| calls.push(call));
        calls
    }

    /// Those of the library that the program calls.
    pub fn functions(&self) -> impl Iterator<Item = &'a Function> {
        let Subject { api, catalog, .. } = self.subject;
        self.calls().into_iter().filter_map(|call| Some(&api.functions[catalog.operations[call.op].function?]))
    }
}

impl Argument<'_> {
    /// Text or bytes that are read. A mutable slice may be decoded in place, unless there is other input.
    pub fn is_input(&self) -> bool {
        let param = self.param;
        let is_alone = || self.operation.params.iter().all(|other| other == param || other.name == "self");
        param.is_content()
            && !["w", "wr", "writer", "sink"].contains(&&*param.name)
            && (param.pass != Pass::Mutable || catalog::shape_of(&param.ty).is_none() || param.slice && is_alone())
    }

    /// A number that the failure needs. Shrinking leaves any other at 1 or 0.5.
    pub fn is_particular_number(&self) -> bool {
        self.param.is_number() && !matches!(self.value, Node::Int(1) | Node::Float(0.5 | 1.0))
    }

    /// An integer that reaches into the top quarter of the bits of its type.
    pub fn is_extreme(&self) -> bool {
        let (Node::Int(value), Some(Shape::Int(int))) = (self.value, catalog::shape_of(&self.param.ty)) else {
            return false;
        };
        let magnitude = if int.signed { value.unsigned_abs() } else { *value as u128 };
        int.bits > 8 && magnitude >= 1 << (int.bits.min(64) * 3 / 4).max(14)
    }
}

fn arguments<'a>(subject: &'a Subject<'a>, program: &'a Call, failed: &Operation) -> Vec<Argument<'a>> {
    let mut found = Vec::new();
    program.each_call(&mut |call| {
        let operation = &subject.catalog.operations[call.op];
        let function = operation.function.map(|index| &subject.api.functions[index]);
        let is_direct = operation.function == failed.function;
        let receivers =
            if operation.is_variadic() { 0 } else { operation.params.len().saturating_sub(call.args.len()) };
        let given = operation.params.iter().cycle().skip(receivers).zip(&call.args);
        found.extend(given.map(|(param, value)| Argument { operation, function, param, value, is_direct }));
    });
    found
}

fn symptom(witness: &FailingCase, code: &str, is_own: bool) -> Symptom {
    let message = &*witness.fault.message;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let is_check = code.split('!').next().is_some_and(|name| name.contains("assert") || name.ends_with("panic"))
        && code.contains('!');
    match witness.fault.kind {
        Kind::Hang | Kind::Stuck | Kind::Blocked => Symptom::Hang,
        Kind::Growth | Kind::Allocation => Symptom::Memory,
        Kind::StackOverflow => Symptom::StackOverflow,
        Kind::Crash if message == OUT_OF_MEMORY => Symptom::Memory,
        Kind::Crash => Symptom::Crash,
        Kind::Panic if says(&[BROKEN]) => Symptom::RoundTrip,
        Kind::Panic if says(&["not implemented", "not yet implemented"]) => Symptom::Unimplemented,
        Kind::Panic if says(&["entered unreachable code", "unwrap()"]) => Symptom::Assumption,
        // Under `#[track_caller]`, the place of an assertion is a call, and only its message tells what it is.
        Kind::Panic if is_check || (is_own && message.starts_with("assertion")) => Symptom::Check,
        Kind::Panic if says(&["capacity overflow", "Formatting argument out of range"]) => Symptom::Memory,
        Kind::Panic if says(&["with overflow", "overflow when", "overflow in", "overflowed"]) => Symptom::Overflow,
        Kind::Panic if says(&["divide by zero", "divisor of zero", "must be non-zero"]) => Symptom::DivisionByZero,
        Kind::Panic if says(&["char boundary", "char_boundary"]) => Symptom::CharBoundary,
        Kind::Panic if code.starts_with("expect(") => Symptom::Expectation,
        Kind::Panic if pattern!("out of (bounds|range)|slice|index|begin (<=|>) end|mid > len").is_match(message) => {
            Symptom::OutOfBounds
        }
        Kind::Panic if code.split_once('!').is_some_and(|(name, _)| !name.contains([' ', '('])) => Symptom::Check,
        Kind::Panic if !is_own || says(&["radix"]) => Symptom::Check,
        Kind::Panic => Symptom::Assumption,
    }
}
