//! One witness, with the facts that decide whether it shows a bug.

use super::pattern;
use crate::harden::builtin::rust::Subject;
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{self, BROKEN, Operation, Param, Role};
use crate::harden::builtin::rust::source::Item;
use forge_search::event::{Kind, OUT_OF_MEMORY, Witness};
use forge_search::plan::{Pass, Plan, Shape};
use forge_search::program::{Call, Node};

/// An input that cannot be shrunk to this many bytes fails for its size, and not for what it says.
const LONGEST_SLIP: usize = 64;

/// What went wrong, whoever is to blame.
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

impl Symptom {
    pub fn is_panic(self) -> bool {
        self < Self::RoundTrip
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

pub struct Case<'a> {
    pub subject: &'a Subject<'a>,
    pub witness: &'a Witness,
    /// The one that was running.
    pub operation: &'a Operation,
    pub function: &'a Function,
    pub symptom: Symptom,
    /// The places in the library's own code that were on the stack, innermost first. There is at least one.
    pub frames: Vec<Site>,
    /// The panic was raised in the library's own code.
    pub is_own: bool,
    pub has_huge_number: bool,
}

impl<'a> Case<'a> {
    /// `None` if no function of the library was running.
    pub fn new(subject: &'a Subject<'a>, plan: &Plan, witness: &'a Witness) -> Option<Self> {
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
        let raised = site(&fault.place);
        let is_own = raised.is_some();
        // `#[track_caller]` and macros put a panic's place further out than the frames that raised it.
        let mut frames: Vec<Site> = raised.into_iter().chain(on_stack).collect();
        if frames.is_empty() {
            let (file, line) = function.place.clone()?;
            frames.push(Site { file, line, column: 1 });
        }
        let code = subject.sources.code_at(&frames[0].file, frames[0].line, frames[0].column);
        let (symptom, has_huge_number) = (symptom(witness, &code, is_own), plan.has_huge_number(&witness.program));
        Some(Self { subject, witness, operation, function, symptom, frames, is_own, has_huge_number })
    }

    pub fn site(&self) -> &Site {
        &self.frames[0]
    }

    /// Where a dependency raised the panic, from that crate's folder down. The standard library is not one.
    pub fn place_in_a_dependency(&self) -> Option<&'a str> {
        dependency_place(&self.witness.fault.place).filter(|_| !self.is_own)
    }

    pub fn code(&self) -> String {
        let Site { file, line, column } = self.site();
        self.subject.sources.code_at(file, *line, *column)
    }

    /// [`Self::code`] and the next few lines, joined without their indentation.
    pub fn code_onwards(&self) -> String {
        let Site { file, line, .. } = self.site();
        let following = (line + 1..line + 8).map(|line| self.subject.sources.code_at(file, line, 1));
        std::iter::once(self.code()).chain(following).collect()
    }

    /// The whole line, of which [`Self::code`] is the end.
    pub fn line(&self) -> String {
        self.subject.sources.code_at(&self.site().file, self.site().line, 1)
    }

    /// The check that failed has a message of its own.
    pub fn is_explained(&self) -> bool {
        let message = &self.witness.fault.message;
        !message.starts_with("assertion") || message.contains("right` failed: ")
    }

    /// The failing expression mentions `param`.
    pub fn code_names(&self, param: &Param) -> bool {
        self.code().split(|char: char| !char.is_alphanumeric() && char != '_').any(|word| word == param.name)
    }

    pub fn item_of(&self, site: &Site) -> Option<&'a Item> {
        let sources = &self.subject.sources;
        sources.item_at(&site.file, site.line).map(|index| &sources.items[index])
    }

    /// The public function whose body holds `site`.
    pub fn public_at(&self, site: &Site) -> Option<&'a Function> {
        let item = self.item_of(site)?;
        let is_there = |(file, line): &(String, usize)| *file == item.file && line.abs_diff(*item.lines.start()) <= 1;
        self.subject.api.functions.iter().find(|function| function.place.as_ref().is_some_and(is_there))
    }

    /// The fault is in the body of the function that was called.
    pub fn is_at_entry(&self) -> bool {
        self.public_at(self.site()).is_some_and(|function| function.place == self.function.place)
    }

    /// The library's function that was entered first does little but call another.
    pub fn is_a_thin_wrapper(&self) -> bool {
        let sources = &self.subject.sources;
        sources.items_of(self.function).iter().any(|&item| sources.items[item].is_thin())
    }

    /// The function that was called takes text or bytes.
    pub fn reads_content(&self) -> bool {
        self.operation.params.iter().any(|param| is_input(self.operation, param))
    }

    /// Some call of the program does.
    pub fn has_content(&self) -> bool {
        self.arguments().iter().any(|(operation, param, _)| is_input(operation, param))
    }

    pub fn has_long_input(&self) -> bool {
        self.has_content() && self.witness.program.size() > 1000
    }

    pub fn needs_more_than_a_slip(&self) -> bool {
        self.arguments().iter().any(|(.., node)| node.content().is_some_and(|content| content.len() > LONGEST_SLIP))
    }

    /// An earlier call took text or bytes that it could have refused.
    pub fn has_accepted_input(&self) -> bool {
        self.earlier_arguments().any(|(operation, param, _)| operation.wrapper.is_some() && is_input(operation, param))
    }

    /// The `None` of an iterator says that it has ended, and nothing else.
    pub fn can_refuse(&self) -> bool {
        self.operation.wrapper.is_some() && self.function.trait_name() != "Iterator"
    }

    /// A width that `format!` refuses is judged like a huge allocation, but uses no memory.
    pub fn is_too_wide(&self) -> bool {
        self.witness.fault.message.starts_with("Formatting argument")
    }

    /// It takes text or bytes, and has a way to refuse them.
    pub fn is_parser(&self) -> bool {
        self.operation.wrapper.is_some() && self.reads_content()
    }

    /// Every argument of the program, with the operation and the parameter that take it.
    pub fn arguments(&self) -> Vec<(&'a Operation, &'a Param, &'a Node)> {
        let mut found = Vec::new();
        self.witness.program.each_call(&mut |call: &'a Call| {
            let operation = &self.subject.catalog.operations[call.op];
            let receivers = operation.params.len().saturating_sub(call.args.len());
            let params = operation.params.iter().cycle().skip(if operation.is_variadic() { 0 } else { receivers });
            found.extend(params.zip(&call.args).map(|(param, node)| (operation, param, node)));
        });
        found
    }

    pub fn calls(&self) -> Vec<&'a Operation> {
        let mut found = Vec::new();
        self.witness.program.each_call(&mut |call| found.push(&self.subject.catalog.operations[call.op]));
        found
    }

    /// The arguments of the program's last call.
    pub fn own_arguments(&self) -> impl Iterator<Item = (&'a Param, &'a Node)> + use<'a> {
        self.operation.params.iter().zip(&self.witness.program.args)
    }

    /// The arguments of the calls before the one that failed.
    pub fn earlier_arguments(&self) -> impl Iterator<Item = (&'a Operation, &'a Param, &'a Node)> {
        self.arguments().into_iter().filter(|(operation, ..)| operation.function != self.operation.function)
    }

    pub fn function_of(&self, operation: &Operation) -> Option<&'a Function> {
        operation.function.map(|index| &self.subject.api.functions[index])
    }

    /// It can refuse, or has checks of its own, so what it lets through is meant to work.
    pub fn vets_its_arguments(&self, operation: &Operation) -> bool {
        let sources = &self.subject.sources;
        let checks = |function: &Function| {
            function.docs.to_lowercase().contains("panic")
                || sources.items_of(function).iter().any(|&item| sources.items[item].has_checks())
        };
        operation.wrapper.is_some() || self.function_of(operation).is_some_and(checks)
    }

    /// It belongs to a trait whose implementors the library takes, and so is the library's to call.
    pub fn is_a_hook(&self, function: &Function) -> bool {
        let api = &self.subject.api;
        let is_taken = |path: &str| {
            api.functions.iter().any(|other| other.generics.bounds.iter().any(|(_, bound)| bound.path == path))
        };
        !function.is_static_blanket()
            && function
                .of_trait
                .as_ref()
                .is_some_and(|of_trait| api.is_local(&of_trait.path) && is_taken(&of_trait.path))
    }

    pub fn gives_text(&self) -> bool {
        self.operation.output.as_ref().is_some_and(|(ty, _)| catalog::is_speech(ty))
    }

    pub fn has_extreme_integer(&self) -> bool {
        self.arguments().iter().any(|(_, param, node)| is_extreme(param, node))
    }

    /// Some value was changed by calls before it was used.
    pub fn has_steps(&self) -> bool {
        self.arguments().iter().any(|(_, _, node)| matches!(node, Node::Call(call) if !call.steps.is_empty()))
    }

    pub fn sets_fields(&self) -> bool {
        self.arguments().iter().any(|(operation, ..)| operation.role == Role::Fields)
    }
}

/// `place` from its crate's folder down, unless it is in the standard library.
pub fn dependency_place(place: &str) -> Option<&str> {
    let found = pattern!(r"^(?:.*[/\\])?([^/\\]+[/\\]src[/\\].+:\d+):\d+$").captures(place)?.get(1)?;
    (!place.contains("library/")).then(|| found.as_str())
}

/// Shrinking leaves a number at one of these if its value does not matter.
pub fn is_ordinary(node: &Node) -> bool {
    matches!(node, Node::Int(1) | Node::Float(0.5 | 1.0))
}

/// It reaches into the top quarter of the bits of its type.
pub fn is_extreme(param: &Param, node: &Node) -> bool {
    match (node, catalog::shape_of(&param.ty)) {
        (Node::Int(value), Some(Shape::Int(int))) if int.bits > 8 => {
            let magnitude = if int.signed { value.unsigned_abs() } else { *value as u128 };
            magnitude >= 1 << (int.bits.min(64) * 3 / 4).max(14)
        }
        _ => false,
    }
}

/// Text or bytes that are read. A mutable slice may be decoded in place, unless there is other input.
pub fn is_input(operation: &Operation, param: &Param) -> bool {
    let is_alone = || operation.params.iter().all(|other| other == param || other.name == "self");
    param.is_content()
        && !["w", "wr", "writer", "sink"].contains(&&*param.name)
        && (param.pass != Pass::Mutable || catalog::shape_of(&param.ty).is_none() || param.slice && is_alone())
}

fn symptom(witness: &Witness, code: &str, is_own: bool) -> Symptom {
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
        Kind::Panic
            if says(&[
                "out of bounds",
                "out of range",
                "slice",
                "index",
                "begin <= end",
                "begin > end",
                "mid > len",
            ]) =>
        {
            Symptom::OutOfBounds
        }
        Kind::Panic if code.split_once('!').is_some_and(|(name, _)| !name.contains([' ', '('])) => Symptom::Check,
        Kind::Panic if !is_own || says(&["radix"]) => Symptom::Check,
        Kind::Panic => Symptom::Assumption,
    }
}
