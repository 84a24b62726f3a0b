//! Faults that need a number which the programmer chose, and whose range the library may take for granted.
//!
//! A rate of 1.0 or a window of no bytes is written once, in the caller's source, and fails on the first run.

use super::case::Case;
use super::numbers::{self, Argument, SMALL_NUMBERS};
use super::{pattern, positions, promises};
use crate::harden::builtin::rust::api::Function;
use forge_search::program::Node;

pub fn may_be_broken(case: &Case<'_>) -> bool {
    let is_about_text = case.gives_text() || numbers::reads_text(case);
    let mut own = case.own_arguments().map(|(param, node)| (case.operation, param, node));
    let may_be_declared = promises::declares_a_panic(case.function) && own.any(|it| is_particular(case, it));
    !is_about_text && (may_be_declared || case.earlier_arguments().any(|it| is_an_unchecked_setting(case, it)))
}

fn is_an_unchecked_setting(case: &Case<'_>, argument @ (operation, param, node): Argument<'_>) -> bool {
    let Some(function) = case.function_of(operation).filter(|_| param.is_number()) else { return false };
    // The standard collections all work with no capacity.
    let is_a_capacity =
        [&*param.name, function.short_name()].iter().any(|name| pattern!("(^|_)cap(acity)?(_|$)").is_match(name));
    match () {
        () if case.vets_its_arguments(operation) || positions::is_place(&param.name) => false,
        () if is_a_capacity && *node == Node::Int(0) => false,
        // Shrinking would have dropped the call if its number did not matter, however plain that looks.
        () if function.takes_self() => is_a_setter(function) && !numbers::is_an_element(case, argument),
        () => is_particular(case, argument),
    }
}

fn is_a_setter(method: &Function) -> bool {
    pattern!("^(set|with)_").is_match(method.short_name())
}

/// Shrinking leaves a float at 0.5 and an integer at 1 if it can.
fn is_particular(case: &Case<'_>, argument @ (_, param, node): Argument<'_>) -> bool {
    let is_plain = match node {
        Node::Int(value) => SMALL_NUMBERS.contains(value),
        _ => *node == Node::Float(0.5),
    };
    param.is_number() && !is_plain && !numbers::is_an_element(case, argument)
}
