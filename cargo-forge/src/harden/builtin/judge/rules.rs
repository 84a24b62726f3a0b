//! Tells a bug from a caller's mistake, and ranks bugs.

use super::case::{Case, Symptom};
use super::{pattern, promises};
use crate::harden::builtin::catalog::{self, Operation, Param, Role, Wrapper};
use crate::harden::builtin::shared::plan::{Pass, Shape};
use crate::harden::builtin::shared::program::Node;
use crate::severity::Severity;
use std::collections::BTreeSet;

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
    Unchecked,
    Mismatch,
    Settings,
    OneWay,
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
            Self::Unchecked => "a value from a function that says it checks nothing",
            Self::Mismatch => "arguments that were meant to belong together",
            Self::OneWay => "no value makes the round trip, so none is promised",
            Self::Fields => "public fields set to values that no constructor gives",
            Self::Settings => "a round trip under settings that may not allow one",
        }
    }
}

/// How the function behaved in the rest of the search.
pub struct Conduct {
    /// It needs time or memory in proportion to a number.
    pub scales: bool,
    pub can_succeed: bool,
}

pub fn judge(case: &Case<'_>, conduct: Conduct) -> Result<Severity, Excuse> {
    use Symptom::*;
    let (symptom, is_fallible) = (case.symptom, case.operation.wrapper.is_some());
    let is_panic = symptom < RoundTrip;
    match symptom {
        RoundTrip if case.arguments().len() > case.operation.params.len() => Err(Excuse::Settings),
        RoundTrip if !conduct.can_succeed => Err(Excuse::OneWay),
        RoundTrip => Ok(Severity::Low),
        Unimplemented if !case.is_parser() => Err(Excuse::Unimplemented),
        Hang | Memory if case.has_huge_number => Err(Excuse::Proportional),
        Memory if case.witness.fault.message.contains("capacity") && !case.has_content() => Err(Excuse::Proportional),
        _ if promises::is_documented(case) => Err(Excuse::Documented),
        Overflow | OutOfBounds if conduct.scales && has_extreme_integer(case) => Err(Excuse::Proportional),
        Check | Expectation if is_precondition(case) => Err(Excuse::Precondition),
        _ if is_panic && is_arithmetic(case) => Err(Excuse::Arithmetic),
        _ if is_panic && is_misplaced(case) => Err(Excuse::Position),
        _ if is_panic && is_mismatched(case) => Err(Excuse::Mismatch),
        _ if is_panic && has_short_buffer(case) => Err(Excuse::Buffer),
        _ if case.sets_fields() && (!case.has_content() || case.has_huge_number) => Err(Excuse::Fields),
        _ if promises::has_unchecked_value(case) => Err(Excuse::Unchecked),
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
    let is_full_counter = |(setter, param, node): &(&Operation, &Param, &Node)| {
        setter.function != operation.function && is_extreme(param, node)
    };
    catalog::is_operator(function)
        || (function.trait_name() == "Iterator" && function.name == "count" && case.symptom == Symptom::Overflow)
        || (is_infallible && is_numeric && !case.reads_content() && name.is_match(function.short_name()))
        || (case.witness.fault.message.contains("to add") && case.arguments().iter().any(is_full_counter))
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
    let is_named = |param: &Param| case.code_names(param) || message.split([' ', '`']).any(|word| word == param.name);
    match (case.symptom, case.operation.wrapper) {
        // Even a function that can refuse its data may insist on its settings.
        (Symptom::Check, Some(_)) if case.is_parser() => {
            settings.any(is_named) || (is_deliberate && case.is_at_entry() && is_late(case) && case.has_steps())
        }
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
    let indexes_by = |param: &Param| !is_container(param) && case.code_names(param);
    let is_direct = case.symptom == Symptom::OutOfBounds && case.function.takes_self() && case.is_at_entry();
    // A cursor that was put outside its text fails at the next call.
    let places_a_cursor = |(operation, param, _): &(&Operation, &Param, _)| {
        let name = operation.function.map_or("", |index| case.subject.api.functions[index].short_name());
        let moves = pattern!("^(advance|skip|seek|back|set_pos)").is_match(name) && is_index(param);
        operation.function != case.operation.function && (moves || param.ty.path().starts_with("std::ops::Range"))
    };
    case.arguments().iter().any(places_a_cursor)
        || (is_direct && case.operation.wrapper != Some(Wrapper::Option) && params.iter().any(indexes_by))
        || (cannot_refuse && params.iter().any(is_container) && params.iter().any(is_index))
        || params.iter().zip(&case.witness.program.args).any(starts_past_the_end)
}

/// The search makes each argument by itself, so it cannot keep to a relation between them.
fn is_mismatched(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_data = |param: &&Param| {
        param.slice || (param.pass == Pass::Shared && param.name != "self") || param.ty.path() == "Vec"
    };
    let joins_data = |operation: &Operation| {
        let data: Vec<&Param> = operation.params.iter().filter(is_data).collect();
        operation.role == Role::Call && data.len() > 1 && !data.iter().all(|param| param.is_content())
    };
    let mut makers = arguments.iter().filter(|(operation, ..)| operation.function != case.operation.function);
    let own = case.operation.params.iter().zip(&case.witness.program.args);
    let lists = own.filter(|(param, _)| param.ty.path() == "Vec" && param.pass == Pass::Shared);
    let length = |(_, node): (_, &Node)| {
        if let Node::Call(list) = node { list.args.len() } else { node.content().map_or(0, <[u8]>::len) }
    };
    let lengths: BTreeSet<usize> = lists.map(length).collect();
    let is_far_position = |(_, param, node): &(_, &Param, &Node)| is_position(&param.name) && is_extreme(param, node);
    makers.any(|(operation, ..)| joins_data(operation))
        || (lengths.len() > 1
            && case.symptom == Symptom::OutOfBounds
            && case.operation.wrapper.is_none()
            && case.is_at_entry())
        || (case.has_steps() && arguments.iter().any(is_far_position))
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

fn has_extreme_integer(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(_, param, node)| is_extreme(param, node))
}

/// It reaches into the top quarter of the bits of its type.
fn is_extreme(param: &Param, node: &Node) -> bool {
    match (node, catalog::shape_of(&param.ty)) {
        (Node::Int(value), Some(Shape::Int(int))) if int.bits > 8 => {
            let magnitude = if int.signed { value.unsigned_abs() } else { *value as u128 };
            magnitude >= 1 << (int.bits.min(64) * 3 / 4).max(14)
        }
        _ => false,
    }
}
