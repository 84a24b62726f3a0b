//! Arguments at the fringe of their types, which a large or published library takes its callers not to pass.
//!
//! Each is a true panic. The authors of a settled API answer such a report with a line of documentation, if at all.

use super::case::{Case, Symptom, is_extreme, is_input, is_ordinary};
use super::rules::{self, Excuse};
use super::usage::is_standard;
use super::{intent, pattern};
use crate::harden::builtin::api::Ty;
use crate::harden::builtin::catalog::{self, Operation, Param};
use crate::harden::builtin::shared::plan::Shape;
use crate::harden::builtin::shared::program::{Call, Node};
use std::collections::BTreeSet;

/// The magnitudes of floats that measure something.
const PLAIN_FLOATS: std::ops::RangeInclusive<f64> = 1e-15..=1e15;
/// A longer sequence, made at random, most likely breaks the order in which the methods are meant to be called.
const MOST_KINDS_OF_STEP: usize = 3;

pub fn excuse(case: &Case<'_>) -> Option<Excuse> {
    match () {
        () if case.sets_fields() => Some(Excuse::Fields),
        () if kinds_of_step(case) > MOST_KINDS_OF_STEP => Some(Excuse::Order),
        () if needs_a_far_time(case) || spells_a_far_number(case) => Some(Excuse::FarNumber),
        () if prints_one_odd_number(case) => None,
        () if needs_a_far_number(case) => Some(Excuse::FarNumber),
        () if leaves_the_domain(case) => Some(Excuse::Domain),
        () if needs_a_misshapen_list(case) => Some(Excuse::MisshapenList),
        () => needs_lists_that_agree(case).then_some(Excuse::NestedLists),
    }
}

fn kinds_of_step(case: &Case<'_>) -> usize {
    let mut kinds = BTreeSet::new();
    case.witness.program.each_call(&mut |call| kinds.extend(call.steps.iter().map(|step| step.op)));
    kinds.len()
}

/// Any one number can be printed. The sum of two need not fit.
fn prints_one_odd_number(case: &Case<'_>) -> bool {
    let odd = case.arguments().into_iter().filter(|(_, param, node)| param.is_number() && !is_ordinary(node));
    let operands = case.operation.params.iter().filter(|param| param.is_number() && case.code_names(param));
    let joins_two = case.symptom == Symptom::Overflow && case.has_extreme_integer() && operands.count() > 1;
    case.gives_text() && odd.count() <= 1 && !joins_two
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

fn needs_a_far_number(case: &Case<'_>) -> bool {
    let message = &case.witness.fault.message;
    let outgrows_its_type = pattern!("attempt to (shift|multiply)").is_match(message);
    let is_far = |param: &Param, node: &Node| match node {
        Node::Float(value) => *value != 0.0 && !PLAIN_FLOATS.contains(&value.abs()),
        Node::Int(value) if matches!(catalog::shape_of(&param.ty), Some(Shape::Int(_))) => {
            is_extreme(param, node) || (outgrows_its_type && *value != 0 && !is_ordinary(node))
        }
        _ => false,
    };
    // A function that can refuse, or that reads text, answers for the numbers that it is handed, but for counts of bits.
    let answers_for_its_own = (case.can_refuse() || case.reads_content()) && !message.contains("to shift");
    let has_a_far_number = match answers_for_its_own {
        true => case.earlier_arguments().any(|(maker, param, node)| {
            is_far(param, node) && maker.wrapper.is_none() && !is_in_a_list_of_the_last_call(case, node)
        }),
        false => case.arguments().iter().any(|(_, param, node)| is_far(param, node)),
    };
    has_a_far_number && !is_only_a_step_too_large(case)
}

fn is_in_a_list_of_the_last_call(case: &Case<'_>, number: &Node) -> bool {
    let holds_it = |list: &Call| {
        case.subject.catalog.operations[list.op].is_variadic() && list.args.iter().any(|it| std::ptr::eq(it, number))
    };
    case.witness.program.args.iter().any(|node| matches!(node, Node::Call(list) if holds_it(list)))
}

pub fn is_only_a_step_too_large(case: &Case<'_>) -> bool {
    case.symptom == Symptom::Overflow && intent::shrinks_again(case)
}

/// A calculation on numbers alone needs a particular float, or is itself handed a zero or less.
fn leaves_the_domain(case: &Case<'_>) -> bool {
    let is_odd_float = |(.., node): &(_, _, &Node)| matches!(node, Node::Float(_)) && !is_ordinary(node);
    let is_not_positive = |(param, node): (&Param, &Node)| param.is_number() && matches!(node, Node::Int(..=0));
    let mut own = case.operation.params.iter().zip(&case.witness.program.args);
    let is_handed_one = own.any(is_not_positive) && !case.has_steps() && !is_only_a_step_too_large(case);
    rules::is_doubtful(case) && !case.has_content() && (is_handed_one || case.arguments().iter().any(is_odd_float))
}

/// A function that cannot refuse is given an empty or ragged list, or too few bytes.
fn needs_a_misshapen_list(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_list = |param: &Param| param.ty.path() == "Vec" && !param.is_content();
    // A collection can be filled from any list, and only an empty one leaves it short.
    let fills_a_collection = |operation: &Operation, node: &Node| {
        case.function_of(operation).is_some_and(|function| ["FromIterator", "Extend"].contains(&function.trait_name()))
            && matches!(node, Node::Call(list) if !list.args.is_empty())
    };
    let has_a_list =
        arguments.iter().any(|(operation, param, node)| is_list(param) && !fills_a_collection(operation, node));
    let own = case.operation.params.iter().zip(&case.witness.program.args);
    let inputs: Vec<&Node> = own.filter(|(param, _)| is_input(case.operation, param)).map(|(_, node)| node).collect();
    let has_bytes = inputs.iter().any(|node| matches!(node, Node::Bytes(_)));
    // Shrinking makes every byte zero if only their number matters.
    let is_blank = |node: &&Node| matches!(node, Node::Bytes(bytes) if bytes.iter().all(|&byte| byte == 0));
    let underflows = case.witness.fault.message.contains("to subtract");
    let is_up_to_their_number = (case.symptom == Symptom::OutOfBounds || underflows)
        && inputs.iter().all(is_blank)
        && !(case.gives_text() || case.has_steps() || is_standard(case.subject, case.function))
        && !pattern!("(^|_)(parse|decode|deserialize)").is_match(case.function.short_name());
    let reads_fixed_places = pattern!(r"^\w+\[(\d+|\d*\.\.=?\d+)\]").is_match(&case.code());
    let lacks_an_item =
        matches!(case.symptom, Symptom::OutOfBounds | Symptom::Assumption | Symptom::Expectation) || underflows;
    let has_too_few_bytes = has_bytes && (reads_fixed_places || is_up_to_their_number);
    !case.can_refuse() && lacks_an_item && ((has_a_list && !case.has_content()) || has_too_few_bytes)
}

/// A graph as `Vec<(Key, Vec<Key>)>` must have no key twice, none missing and often no cycle, and its type says none of that.
fn needs_lists_that_agree(case: &Case<'_>) -> bool {
    let is_collection = |ty: &Ty| pattern!("(^|::)(Vec|VecDeque|(Hash|BTree)(Map|Set))$").is_match(ty.path());
    let is_nested = |(_, param, _): &(_, &Param, _)| param.ty.count(is_collection) > 1;
    !case.has_content() && !case.gives_text() && case.arguments().iter().any(is_nested)
}
