//! Tells a bug from a caller's mistake, and ranks bugs.

use super::case::{Case, Symptom};
use crate::harden::builtin::api::Function;
use crate::harden::builtin::catalog::{self, Role};
use crate::harden::builtin::shared::plan::{Pass, Shape};
use crate::harden::builtin::shared::program::Node;
use crate::severity::Severity;
use regex::Regex;
use std::sync::LazyLock;

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("it is a literal"));
        &*PATTERN
    }};
}

/// Why a fault is not held against the library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Documented,
    Precondition,
    Unimplemented,
    Position,
    Buffer,
    Operator,
    Proportional,
    Fields,
Settings,
}

impl Excuse {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Documented => "the documentation declares it",
            Self::Precondition => "a deliberate check of a precondition",
            Self::Unimplemented => "marked as not implemented",
            Self::Position => "a position out of range, which panics by convention",
            Self::Buffer => "a buffer of the wrong length",
            Self::Operator => "arithmetic that panics as that of integers does",
            Self::Proportional => "work or memory in proportion to a huge argument",
            Self::Settings => "a round trip under settings that may not allow one",
Self::Fields => "public fields set to values that no constructor gives",
        }
    }
}

pub fn judge(case: &Case<'_>) -> Result<Severity, Excuse> {
    use Symptom::*;
    let (symptom, fallible) = (case.symptom, case.operation.wrapper.is_some());
    let takes_content = case.arguments().iter().any(|(_, _, node)| node.content().is_some());
    let is_arithmetic = catalog::is_operator(case.function) || ["Sum", "Product"].contains(&case.function.trait_name());
    match symptom {
        RoundTrip if case.arguments().len() > case.operation.params.len() => Err(Excuse::Settings),
        RoundTrip => Ok(Severity::Low),
        Unimplemented if !case.is_parser() => Err(Excuse::Unimplemented),
        Hang | Memory if case.witness.program.has_huge_number() => Err(Excuse::Proportional),
        _ if is_documented(case) => Err(Excuse::Documented),
        Check | Expectation if is_precondition(case) => Err(Excuse::Precondition),
        _ if is_arithmetic && symptom < RoundTrip => Err(Excuse::Operator),
        OutOfBounds | CharBoundary | Check | Overflow | Assumption | Expectation if is_misplaced(case) => {
            Err(Excuse::Position)
        }
        OutOfBounds | Check | Overflow | Assumption | Expectation if has_short_buffer(case) => Err(Excuse::Buffer),
        _ if case.sets_fields() && !case.is_parser() && !takes_content => Err(Excuse::Fields),
        _ if case.sets_fields() => Ok(Severity::Low),
        Overflow if has_extreme_integer(case) && !fallible && !takes_content => Ok(Severity::Low),
        _ if case.is_parser() || (takes_content && symptom >= Hang) => Ok(Severity::High),
        _ if has_extreme_integer(case) => Ok(Severity::Low),
        _ if fallible => Ok(Severity::High),
        _ => Ok(Severity::Medium),
    }
}

/// The prose of the docs, without examples and without promises not to panic.
fn prose(docs: &str) -> String {
    let text = docs.split("```").step_by(2).collect::<String>().to_lowercase();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    pattern!(r"(not|never|n't|without|instead of|rather than|no) (\w+ )?panic\w*|panic-free|non-panicking")
        .replace_all(&text, "")
        .into_owned()
}

fn is_documented(case: &Case<'_>) -> bool {
    let topic = match case.symptom {
        Symptom::Overflow => pattern!(
            r"overflow|underflow|too (large|big|small)|exceed|out of (range|bounds)|fit|negative|zero|\b0\b|less|greater"
        ),
        Symptom::DivisionByZero => pattern!(r"zero|\b0\b|empty"),
        Symptom::OutOfBounds => pattern!(r"bounds|range|length|\blen\b|small|short|large|empty|index|size|enough"),
        Symptom::CharBoundary => pattern!(r"boundar|ascii|utf-?8"),
        Symptom::StackOverflow => return says(case.function, pattern!(r"stack overflow|overflow the stack")),
        Symptom::Hang | Symptom::Memory => {
            return says(case.function, pattern!(r"infinite|forever|never (return|end|terminate)"));
        }
        Symptom::Crash => return says(case.function, pattern!(r"abort")),
        _ => pattern!(""),
    };
    let declares = |docs: &str| {
        let prose = prose(docs);
        // A declared panic excuses a slip only if it may be the one that is meant.
        prose.split(". ").skip_while(|sentence| !sentence.contains("panic")).any(|sentence| topic.is_match(sentence))
    };
    let on_stack = case.frames.iter().filter_map(|site| case.public_at(site));
    // A parser that hands bad input to a function that may panic is at fault itself.
    let mut callees = on_stack
        .filter(|_| case.operation.wrapper.is_none() && !case.operation.params.iter().any(catalog::Param::is_content));
    let mut makers = case.arguments().into_iter().filter_map(|(operation, ..)| operation.function);
    let owner = case.function.owner.as_ref().and_then(|owner| case.subject.api.types.get(owner.referent().path()));
    let is_explicit = matches!(case.symptom, Symptom::Check | Symptom::Expectation);
    declares(&case.function.docs)
        || callees.any(|function| declares(&function.docs))
        || (!case.is_parser() && is_explicit && owner.is_some_and(|owner| declares(&owner.docs)))
        || makers.any(|index| {
            says(
                &case.subject.api.functions[index],
                pattern!(r"(later|subsequent\w*|may|will|can) (\w+ ){0,3}(cause|lead to|result in) (\w+ ){0,2}panic"),
            )
        })
        || states_requirement(case)
}

fn says(function: &Function, phrase: &Regex) -> bool {
    phrase.is_match(&prose(&function.docs))
}

/// The docs of a function that cannot refuse its arguments say what they must be.
fn states_requirement(case: &Case<'_>) -> bool {
    let requirement = pattern!(
        r"\b(must (not )?(be|have|contain)|assumes?|assumed|precondition|(caller|user)'?s? (must|is responsible|responsibility)|undefined|unspecified)\b"
    );
    case.operation.wrapper.is_none() && says(case.function, requirement)
}

/// A check that the caller was meant to pass, and not one of the library's own invariants.
fn is_precondition(case: &Case<'_>) -> bool {
    let (code, message) = (case.code(), &case.witness.fault.message);
    let in_public = case.public_at(case.site());
    let name = case.item_of(case.site()).map_or("", |item| &item.name);
    let is_guard = pattern!(r"assert|check|valid|verify|ensure|panic|fail|expect|unwrap").is_match(name);
    let is_worded = !message.starts_with("assertion");
    let has_numbers = case.operation.params.iter().any(|param| param.name != "self" && !param.is_content());
    let at_entry = in_public.is_some_and(|function| function.place == case.function.place);
    let is_debug = code.starts_with("debug_assert");
    if case.operation.wrapper.is_some() {
        // Even a function that can refuse its data may insist on its settings.
        let on_settings = case
            .operation
            .params
            .iter()
            .any(|param| !param.is_content() && param.name != "self" && code.contains(&param.name));
        return case.symptom == Symptom::Check
            && if case.is_parser() { on_settings } else { at_entry || (is_worded && !is_debug) };
    }
    if case.symptom == Symptom::Expectation {
        return at_entry || (has_numbers && !case.operation.params.iter().any(catalog::Param::is_content));
    }
    // A bare assertion deep down, on a value that an earlier call accepted, fails too late to be a precondition.
    in_public.is_some() || is_guard || !case.is_own || (is_worded && !is_debug) || (has_numbers && !is_late(case))
}

/// The failing call has ordinary arguments, so the trouble lies in its receiver.
fn is_late(case: &Case<'_>) -> bool {
    let own = case.operation.params.iter().zip(&case.witness.program.args).skip(1);
    let is_ordinary = |node: &Node| {
        matches!(node, Node::Int(1) | Node::Float(0.5 | 1.0))
            || node.content().is_some_and(|content| content.len() == 1)
    };
    case.function.takes_self() && own.into_iter().all(|(param, node)| is_ordinary(node) && !is_position(&param.name))
}

fn is_position(name: &str) -> bool {
    pattern!(r"^_?(\w+_)?(i|j|k|a|b|x|y|at|to|from|mid|id|ix|idx|index|indices|pos|position|offset|start|begin|end|range|span|row|col|column|bit|len|length|cnt|count|n|amt|amount)(_\w+|\d)?$").is_match(name)
}

/// The call cannot refuse, and was given a position in something that does not have it.
fn is_misplaced(case: &Case<'_>) -> bool {
    let is_index = |param: &catalog::Param| {
        let is_unsigned =
            matches!(catalog::shape_of(&param.ty), Some(Shape::Int(int)) if !int.signed && int.bits >= 32);
        (is_unsigned && is_position(&param.name)) || param.ty.path().starts_with("std::ops::Range")
    };
    let params = &case.operation.params;
    let has_container =
        params.iter().any(|param| !matches!(catalog::shape_of(&param.ty), Some(Shape::Int(_) | Shape::Float(_))));
    case.operation.wrapper.is_none() && has_container && params.iter().any(is_index)
}

/// Shrinking makes a buffer roomy wherever the fault allows it.
fn has_short_buffer(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(operation, param, node)| {
        let is_output = param.pass == Pass::Mutable && param.slice && !node.is_roomy_buffer();
        let has_input = operation.params.iter().any(|other| other != *param && other.name != "self");
        let is_blank = node.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
        let is_named = pattern!("out|dst|dest|target|into").is_match(&param.name);
        let is_blamed = param.pass == Pass::Mutable && node.content().is_some() && pattern!("capacity|buffer|space").is_match(&case.witness.fault.message);
        is_blamed || is_output && operation.role == Role::Call && (is_named || (is_blank && (has_input || operation.wrapper.is_none())))
    })
}

pub fn has_extreme_integer(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(_, param, node)| match (node, catalog::shape_of(&param.ty)) {
        (Node::Int(value), Some(Shape::Int(int))) if int.bits >= 32 => {
            let magnitude = if int.signed { value.unsigned_abs() } else { *value as u128 };
            magnitude >= 1 << (int.bits.min(64) / 2 + int.bits.min(64) / 4)
        }
        _ => false,
    })
}
