//! Tells a bug from a caller's mistake, and ranks bugs.

use super::case::{Case, Symptom};
use super::{pattern, promises};
use crate::harden::builtin::catalog::{self, Param, Role};
use crate::harden::builtin::shared::plan::{Pass, Shape};
use crate::harden::builtin::shared::program::Node;
use crate::severity::Severity;

/// Why a fault is not held against the library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Documented,
    Precondition,
    Unimplemented,
    Position,
    Buffer,
    Arithmetic,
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
            Self::Arithmetic => "arithmetic that panics as that of integers does",
            Self::Proportional => "work or memory in proportion to a huge argument",
            Self::Fields => "public fields set to values that no constructor gives",
            Self::Settings => "a round trip under settings that may not allow one",
        }
    }
}

/// `scales` says that the function was seen to need time or memory in proportion to a number.
pub fn judge(case: &Case<'_>, scales: bool) -> Result<Severity, Excuse> {
    use Symptom::*;
    let (symptom, is_fallible) = (case.symptom, case.operation.wrapper.is_some());
    let is_panic = symptom < RoundTrip;
    match symptom {
        RoundTrip if case.arguments().len() > case.operation.params.len() => Err(Excuse::Settings),
        RoundTrip => Ok(Severity::Low),
        Unimplemented if !case.is_parser() => Err(Excuse::Unimplemented),
        Hang | Memory if case.has_huge_number => Err(Excuse::Proportional),
        _ if promises::is_documented(case) => Err(Excuse::Documented),
        Overflow | OutOfBounds if scales && has_extreme_integer(case) => Err(Excuse::Proportional),
        Check | Expectation if is_precondition(case) => Err(Excuse::Precondition),
        _ if is_panic && is_arithmetic(case) => Err(Excuse::Arithmetic),
        _ if is_panic && is_misplaced(case) => Err(Excuse::Position),
        _ if is_panic && has_short_buffer(case) => Err(Excuse::Buffer),
        _ if case.sets_fields() && !case.has_content() => Err(Excuse::Fields),
        _ if case.sets_fields() || has_extreme_integer(case) && (!is_fallible || symptom == Overflow) => {
            Ok(Severity::Low)
        }
        _ if case.has_huge_number && (case.reads_content() || !is_fallible) => Ok(Severity::Medium),
        _ if is_fallible || (case.has_content() && !is_panic) => Ok(Severity::High),
        _ => Ok(Severity::Medium),
    }
}

/// An operator, or a plain sum or product that has no way to say that its result does not fit.
fn is_arithmetic(case: &Case<'_>) -> bool {
    let (function, operation) = (case.function, case.operation);
    let is_infallible = operation.wrapper.is_none();
    let name = pattern!(r"^(add|sub|mul|div|rem|mod|pow\w?|neg|abs|shl|shr|recip|inv|sum|product)(_[a-z0-9_]+)?$");
    let is_numeric = matches!(case.symptom, Symptom::Overflow | Symptom::DivisionByZero) || !case.is_own;
    let grows = pattern!("attempt to (add|multiply|shift left)").is_match(&case.witness.fault.message);
    let gives_text = operation.output.as_ref().is_some_and(|(ty, _)| catalog::is_speech(ty));
    let is_too_large = has_extreme_integer(case) || (case.has_huge_number && case.is_at_entry());
    catalog::is_operator(function)
        || (is_infallible && is_numeric && !case.reads_content() && name.is_match(function.short_name()))
        || (is_infallible && grows && is_too_large && !gives_text && !case.has_content())
}

/// A check that the caller was meant to pass, and not one of the library's own invariants.
fn is_precondition(case: &Case<'_>) -> bool {
    let (code, message) = (case.code(), &case.witness.fault.message);
    let name = case.item_of(case.site()).map_or("", |item| &item.name);
    let is_guard = pattern!(r"assert|check|valid|verify|ensure|panic|fail|expect|unwrap").is_match(name);
    let is_deliberate = !message.starts_with("assertion") && !code.starts_with("debug_assert");
    let mut settings = case.operation.params.iter().filter(|param| param.name != "self" && !param.is_content());
    let has_settings = settings.clone().next().is_some();
    let is_named = |param: &Param| {
        let words = code.split(|char: char| !char.is_alphanumeric() && char != '_');
        words.chain(message.split([' ', '`'])).any(|word| word == param.name)
    };
    match (case.symptom, case.operation.wrapper) {
        // Even a function that can refuse its data may insist on its settings.
        (Symptom::Check, Some(_)) if case.is_parser() => settings.any(is_named),
        (Symptom::Check, Some(_)) => case.is_at_entry() || is_deliberate,
        (Symptom::Check, None) if !case.is_own => !case.reads_content(),
        // A bare assertion deep down, on a value that an earlier call accepted, is too late for a precondition.
        (Symptom::Check, None) => {
            case.public_at(case.site()).is_some() || is_guard || is_deliberate || (has_settings && !is_late(case))
        }
        (_, None) => case.is_at_entry() || (has_settings && !case.reads_content()),
        (_, Some(_)) => false,
    }
}

/// The failing call has ordinary arguments, so the trouble lies in its receiver.
fn is_late(case: &Case<'_>) -> bool {
    let is_ordinary = |node: &Node| {
        matches!(node, Node::Int(1) | Node::Float(0.5 | 1.0))
            || node.content().is_some_and(|content| content.len() == 1)
    };
    let mut own = case.operation.params.iter().zip(&case.witness.program.args).skip(1);
    case.function.takes_self() && own.all(|(param, node)| is_ordinary(node) && !is_position(&param.name))
}

fn is_position(name: &str) -> bool {
    let words = "i j k a b x y at to from mid id ix idx index indices pos position offset start begin end range span \
        row col column bit slot len length cnt count n amt amount";
    let is_listed = |part: &str| words.split_whitespace().any(|word| word == part.trim_end_matches(char::is_numeric));
    name.split('_').any(is_listed)
}

/// The call was given a position in something that does not have it, and is not expected to refuse one.
fn is_misplaced(case: &Case<'_>) -> bool {
    let is_accessor = pattern!(r"(^|_)(at|get|set|nth|index)(_|$)").is_match(case.function.short_name());
    let is_index = |param: &Param| match catalog::shape_of(&param.ty) {
        Some(Shape::Int(int)) if !int.signed && int.bits >= 32 => {
            is_position(&param.name) || (is_accessor && case.symptom == Symptom::OutOfBounds)
        }
        _ => param.ty.path().starts_with("std::ops::Range"),
    };
    let is_container = |param: &Param| !matches!(catalog::shape_of(&param.ty), Some(Shape::Int(_) | Shape::Float(_)));
    let params = &case.operation.params;
    let starts_past_the_end = |(param, node): (&Param, &Node)| {
        let longest = case.witness.program.args.iter().filter_map(Node::content).map(<[u8]>::len).max();
        is_index(param) && matches!((node, longest), (Node::Int(at), Some(length)) if *at > length as i128)
    };
    let cannot_refuse = case.operation.wrapper.is_none() && case.symptom != Symptom::DivisionByZero;
    (cannot_refuse && params.iter().any(is_container) && params.iter().any(is_index))
        || params.iter().zip(&case.witness.program.args).any(starts_past_the_end)
}

/// Shrinking makes a buffer roomy wherever the fault allows it.
fn has_short_buffer(case: &Case<'_>) -> bool {
    let blames_it = pattern!("capacity|buffer|space").is_match(&case.witness.fault.message);
    let buffers = case.arguments().into_iter().filter(|(_, param, _)| param.pass == Pass::Mutable);
    buffers.into_iter().any(|(operation, param, node)| {
        let has_input = operation.params.iter().any(|other| other != param && other.name != "self");
        let is_blank = node.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
        let is_named = pattern!("out|dst|dest|target|into").is_match(&param.name);
        let is_output = is_named || (is_blank && (has_input || operation.wrapper.is_none()));
        let is_short = param.slice && !node.is_roomy_buffer() && operation.role == Role::Call;
        (is_output && is_short) || (blames_it && node.content().is_some())
    })
}

/// One in the top quarter of the bits of its type.
fn has_extreme_integer(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(_, param, node)| match (node, catalog::shape_of(&param.ty)) {
        (Node::Int(value), Some(Shape::Int(int))) if int.bits > 8 => {
            let magnitude = if int.signed { value.unsigned_abs() } else { *value as u128 };
            magnitude >= 1 << (int.bits.min(64) * 3 / 4).max(14)
        }
        _ => false,
    })
}
