//! The odd numbers that a settled library answers for.
//!
//! Most numbers have a range that nobody wrote down, and no list of excuses covers them all. So the burden is the other way
//! round here: a fault that needs an odd number is a note, unless something shows that the number was meant to work.

use super::case::{Case, Symptom, is_extreme, is_input, is_ordinary};
use super::misuse::LARGEST_PLAIN_SETTING;
use super::rules::{self, Excuse};
use super::{intent, pattern, positions};
use crate::harden::builtin::rust::api::Ty;
use crate::harden::builtin::rust::catalog::{Operation, Param};
use forge_search::program::{Call, Node};

/// Keys, sizes and counts like these are in everyday use.
pub const SMALL_NUMBERS: std::ops::RangeInclusive<i128> = 1..=16;
/// The magnitudes of floats that measure something.
const PLAIN_FLOATS: std::ops::RangeInclusive<f64> = 1e-15..=1e15;

pub type Argument<'a> = (&'a Operation, &'a Param, &'a Node);

pub fn excuse(case: &Case<'_>) -> Option<Excuse> {
    let groundless = |argument| oddity(case, argument).filter(|&oddity| !is_meant_to_work(case, argument, oddity));
    match () {
        () if needs_a_far_time(case) || spells_a_far_number(case) => Some(Excuse::FarNumber),
        () if case.symptom == Symptom::Overflow && intent::shrinks_again(case) => None,
        () => case.arguments().into_iter().filter_map(groundless).min(),
    }
}

/// How the argument is odd, if it is. Shrinking has tried ordinary numbers in its place, so the fault needs this one.
fn oddity(case: &Case<'_>, argument @ (_, param, node): Argument<'_>) -> Option<Excuse> {
    let outgrows_its_type = pattern!("attempt to (shift|multiply)").is_match(&case.witness.fault.message);
    let is_a_calculation = rules::is_doubtful(case) && !case.has_content();
    Some(match *node {
        _ if !param.is_number() || is_ordinary(node) => return None,
        Node::Float(value) if value != 0.0 && !PLAIN_FLOATS.contains(&value.abs()) => Excuse::FarNumber,
        Node::Int(value) if is_extreme(param, node) || (outgrows_its_type && value != 0) => Excuse::FarNumber,
        Node::Float(_) if is_a_calculation => Excuse::Domain,
        Node::Int(..=0) if is_a_calculation && is_own(case, argument) && !case.has_steps() => Excuse::Domain,
        Node::Int(value) if SMALL_NUMBERS.contains(&value) => return None,
        Node::Int(0) if positions::is_position(&param.name) => return None,
        _ if is_an_element(case, argument) => return None,
        _ => Excuse::OddNumber,
    })
}

/// The library takes it as any `T`, or it goes into a standard container.
pub fn is_an_element(case: &Case<'_>, (operation, param, _): Argument<'_>) -> bool {
    case.function_of(operation).is_none_or(|function| {
        function.inputs.iter().any(|(name, ty)| *name == param.name && matches!(ty.referent(), Ty::Param(_)))
    })
}

fn is_own(case: &Case<'_>, (operation, ..): Argument<'_>) -> bool {
    operation.function == case.operation.function
}

fn is_meant_to_work(case: &Case<'_>, argument @ (operation, _, node): Argument<'_>, oddity: Excuse) -> bool {
    let is_far = oddity == Excuse::FarNumber && !prints_one_odd_number(case);
    // Nothing answers for a count of bits.
    let may_take_a_far_one =
        (case.can_refuse() || case.reads_content()) && !case.witness.fault.message.contains("to shift");
    match () {
        () if oddity == Excuse::Domain || (is_far && !may_take_a_far_one) => false,
        () if is_own(case, argument) => answers_for_its_own(case, argument),
        () if is_far => operation.wrapper.is_some() || is_in_a_list_of_the_last_call(case, node),
        () => answers_for_a_stored_one(case, argument),
    }
}

/// The function that failed was handed the number.
fn answers_for_its_own(case: &Case<'_>, (_, param, node): Argument<'_>) -> bool {
    // `chunks(0)` and its kin say what is wrong, as a check of the library's own would.
    let is_refused_by_std = case.witness.fault.message.contains("must be non-zero");
    let is_past_any_size = case.function.takes_self() && param.ty.path() == "usize" && is_extreme(param, node);
    // The `None` of a lookup means "absent", so an assertion on the way is all that can state the range.
    let is_ruled_out =
        case.symptom == Symptom::Check && case.is_own && case.function.takes_self() && !case.has_content();
    match () {
        () if is_refused_by_std => false,
        () if case.gives_text() || reads_text(case) => true,
        () if is_ruled_out => false,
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

pub fn reads_text(case: &Case<'_>) -> bool {
    case.own_arguments().any(|(param, node)| is_input(case.operation, param) && matches!(node, Node::Text(_)))
}

/// Any one number can be printed. The sum of two need not fit.
fn prints_one_odd_number(case: &Case<'_>) -> bool {
    let odd = case.arguments().into_iter().filter(|(_, param, node)| param.is_number() && !is_ordinary(node));
    let operands = case.operation.params.iter().filter(|param| param.is_number() && case.code_names(param));
    let joins_two = case.symptom == Symptom::Overflow && case.has_extreme_integer() && operands.count() > 1;
    case.gives_text() && odd.count() <= 1 && !joins_two
}

fn is_in_a_list_of_the_last_call(case: &Case<'_>, number: &Node) -> bool {
    let holds_it = |list: &Call| {
        case.subject.catalog.operations[list.op].is_variadic() && list.args.iter().any(|it| std::ptr::eq(it, number))
    };
    case.witness.program.args.iter().any(|node| matches!(node, Node::Call(list) if holds_it(list)))
}

/// Millions of years, which a function that cannot refuse is given.
fn needs_a_far_time(case: &Case<'_>) -> bool {
    let is_time = |operation: &Operation| operation.function.is_none() && operation.template.contains("time::Duration");
    let is_far = |(operation, param, node): &(&Operation, &Param, &Node)| is_time(operation) && is_extreme(param, node);
    let is_longest = |operation: &&Operation| is_time(operation) && operation.params.is_empty();
    !case.can_refuse() && (case.arguments().iter().any(is_far) || case.calls().iter().any(is_longest))
}

/// Printing rounds, so a number near the limit of its type may come back past it.
fn spells_a_far_number(case: &Case<'_>) -> bool {
    let is_far = |text: &str| pattern!(r"\d{10}|\d[eE][+-]?\d\d").is_match(text);
    let is_given_one = case.arguments().iter().any(|(.., node)| matches!(node, Node::Text(text) if is_far(text)));
    let prints_one = pattern!(r#"failed: "\d{10}"#).is_match(&case.witness.fault.message);
    case.symptom == Symptom::RoundTrip && (is_given_one || prints_one)
}
