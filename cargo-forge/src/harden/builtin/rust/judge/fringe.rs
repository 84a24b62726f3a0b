//! Fields, lists and sequences at the fringe of their types, which a large or published library takes its callers not to pass.
//!
//! Each is a true panic. The authors of a settled API answer such a report with a line of documentation, if at all.

use super::case::{Case, Symptom, is_input};
use super::pattern;
use super::rules::Excuse;
use super::usage::is_standard;
use crate::harden::builtin::rust::api::Ty;
use crate::harden::builtin::rust::catalog::{Operation, Param};
use forge_search::program::Node;
use std::collections::BTreeSet;

/// A longer sequence, made at random, most likely breaks the order in which the methods are meant to be called.
const MOST_KINDS_OF_STEP: usize = 3;

pub fn excuse(case: &Case<'_>) -> Option<Excuse> {
    match () {
        () if case.sets_fields() => Some(Excuse::Fields),
        () if kinds_of_step(case) > MOST_KINDS_OF_STEP => Some(Excuse::Order),
        () if case.gives_text() => None,
        () if needs_a_misshapen_list(case) => Some(Excuse::MisshapenList),
        () => needs_lists_that_agree(case).then_some(Excuse::NestedLists),
    }
}

fn kinds_of_step(case: &Case<'_>) -> usize {
    let mut kinds = BTreeSet::new();
    case.witness.program.each_call(&mut |call| kinds.extend(call.steps.iter().map(|step| step.op)));
    kinds.len()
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
    let inputs: Vec<&Node> =
        case.own_arguments().filter(|(param, _)| is_input(case.operation, param)).map(|(_, node)| node).collect();
    let has_bytes = inputs.iter().any(|node| matches!(node, Node::Bytes(_)));
    // Shrinking makes every byte zero if only their number matters.
    let is_blank = |node: &&Node| matches!(node, Node::Bytes(bytes) if bytes.iter().all(|&byte| byte == 0));
    let underflows = case.witness.fault.message.contains("to subtract");
    let is_up_to_their_number = (case.symptom == Symptom::OutOfBounds || underflows)
        && inputs.iter().all(is_blank)
        && !(case.has_steps() || is_standard(case.subject, case.function))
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
    !case.has_content() && case.arguments().iter().any(is_nested)
}
