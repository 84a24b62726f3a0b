//! The odd numbers that a settled library answers for.
//!
//! Most numbers have a range that nobody wrote down, and no list of excuses covers them all. So the burden is the other way
//! round here: a fault that needs an odd number is a note, unless something shows that the number was meant to work.

use super::case::{Case, Symptom, is_extreme, is_input, is_ordinary};
use super::misuse::{self, LARGEST_PLAIN_SETTING};
use super::{fringe, pattern};
use crate::harden::builtin::api::Ty;
use crate::harden::builtin::catalog::{Operation, Param};
use crate::harden::builtin::shared::program::Node;

/// Keys, sizes and counts like these are in everyday use.
const SMALL_NUMBERS: std::ops::RangeInclusive<i128> = 1..=16;

type Argument<'a> = (&'a Operation, &'a Param, &'a Node);

pub fn needs_a_groundless_number(case: &Case<'_>) -> bool {
    let is_groundless = |argument: Argument<'_>| match argument.0.function == case.operation.function {
        true => !answers_for_its_own(case, argument),
        false => !answers_for_a_stored_one(case, argument),
    };
    !fringe::is_only_a_step_too_large(case)
        && case.arguments().into_iter().filter(|argument| is_odd(case, *argument)).any(is_groundless)
}

/// Shrinking has tried ordinary numbers in its place, so the fault needs this one.
fn is_odd(case: &Case<'_>, (operation, param, node): Argument<'_>) -> bool {
    let Some(function) = case.function_of(operation) else { return false };
    let is_an_element = function.inputs.iter().any(|(name, ty)| *name == param.name && is_a_parameter(ty));
    let is_plain = match node {
        Node::Int(value) => SMALL_NUMBERS.contains(value) || (*value == 0 && misuse::is_position(&param.name)),
        _ => is_ordinary(node),
    };
    param.is_number() && !is_plain && !is_an_element
}

fn is_a_parameter(ty: &Ty) -> bool {
    matches!(ty.referent(), Ty::Param(_))
}

/// The function that failed was handed the number.
fn answers_for_its_own(case: &Case<'_>, (_, param, node): Argument<'_>) -> bool {
    // `chunks(0)` and its kin say what is wrong, as a check of the library's own would.
    let is_refused_by_std = case.witness.fault.message.contains("must be non-zero");
    let is_past_any_size = case.function.takes_self() && param.ty.path() == "usize" && is_extreme(param, node);
    match () {
        () if is_refused_by_std => false,
        () if case.gives_text() || reads_text(case) => true,
        // The numbers beside a piece of a binary format come from an earlier piece, which was checked.
        () => case.can_refuse() && !case.reads_content() && !is_past_any_size,
    }
}

/// An earlier call took the number, and the fault came later.
fn answers_for_a_stored_one(case: &Case<'_>, (operation, param, node): Argument<'_>) -> bool {
    let is_an_amount = pattern!("(^|_)(cap|capacity|size|len|length|count|n|num|additional|bits|width|height)(_|$)")
        .is_match(&param.name);
    let is_a_stored_zero = *node == Node::Int(0) && matches!(case.symptom, Symptom::DivisionByZero | Symptom::Hang);
    let is_a_plain_setting = matches!(node, Node::Int(1..=LARGEST_PLAIN_SETTING));
    case.vets_its_arguments(operation)
        || is_a_plain_setting
        || is_an_amount
        || is_a_stored_zero
        || case.gives_text()
        || reads_text(case)
}

fn reads_text(case: &Case<'_>) -> bool {
    let mut own = case.operation.params.iter().zip(&case.witness.program.args);
    own.any(|(param, node)| is_input(case.operation, param) && matches!(node, Node::Text(_)))
}
