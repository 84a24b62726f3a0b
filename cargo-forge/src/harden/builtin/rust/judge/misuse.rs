//! Arguments that no caller who knew the library would pass.

use super::case::{Case, Symptom, is_extreme, is_ordinary};
use super::pattern;
use super::positions::{is_index, is_position};
use crate::harden::builtin::rust::api::{Function, Ty};
use crate::harden::builtin::rust::catalog::{self, Operation, Param, Role};
use forge_search::plan::{Pass, Shape};
use forge_search::program::{Call, Node};
use std::collections::BTreeSet;

/// Up to here, a number is a plausible value of any setting but a count of bits.
pub const LARGEST_PLAIN_SETTING: i128 = 255;
/// A builder and its product, or a collection and its iterator, are two.
const MOST_TYPES: usize = 2;
const MOST_PARAMS: usize = 3;

/// The code only runs inside a procedural macro, an async runtime or a browser.
pub fn lacks_its_host(case: &Case<'_>) -> bool {
    let fault = &case.witness.fault;
    pattern!("outside of a procedural macro|there is no reactor running|on non-wasm").is_match(&fault.message)
        || fault.place.contains("library/proc_macro/")
}

/// No number can be written in base 0 or 1.
pub fn has_no_radix(case: &Case<'_>) -> bool {
    let is_radix = |param: &Param| ["base", "radix"].contains(&&*param.name) && param.is_number();
    case.arguments().iter().any(|(_, param, node)| is_radix(param) && matches!(node, Node::Int(0 | 1)))
}

pub fn has_odd_field(case: &Case<'_>) -> bool {
    let is_empty = |param: &Param, node: &Node| match node {
        Node::Call(list) => param.ty.path() == "Vec" && list.args.is_empty(),
        literal => literal.content().is_some_and(<[u8]>::is_empty),
    };
    let is_odd = |param: &Param, node| (param.is_number() && !is_ordinary(node)) || is_empty(param, node);
    case.arguments().iter().any(|(operation, param, node)| operation.role == Role::Fields && is_odd(param, node))
}

/// The search makes each argument by itself, so it cannot keep to a relation between them.
pub fn is_mismatched(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_data = |param: &&Param| {
        param.slice || (param.pass == Pass::Shared && param.name != "self") || param.ty.path() == "Vec"
    };
    let joins_data = |operation: &Operation| {
        let data: Vec<&Param> = operation.params.iter().filter(is_data).collect();
        operation.role == Role::Call && data.len() > 1 && !data.iter().all(|param| param.is_content())
    };
    let lists = case.own_arguments().filter(|(param, _)| param.ty.path() == "Vec" && param.pass == Pass::Shared);
    let length = |(_, node): (_, &Node)| {
        if let Node::Call(list) = node { list.args.len() } else { node.content().map_or(0, <[u8]>::len) }
    };
    let lengths: BTreeSet<usize> = lists.map(length).collect();
    let compares_lengths = case.code().matches(".len()").count() > 1;
    let is_far_position = |(_, param, node): &(_, &Param, &Node)| is_position(&param.name) && is_extreme(param, node);
    // A number that is lent for writing holds what an earlier call left in it.
    let is_forged_state =
        |(_, param, node): &(_, &Param, &Node)| param.pass == Pass::Mutable && is_extreme(param, node);
    case.earlier_arguments().any(|(operation, ..)| joins_data(operation))
        || arguments.iter().any(is_forged_state)
        || has_foreign_handle(case)
        || contradicts_its_maker(case)
        || is_a_cursor_beside_its_text(case)
        || (lengths.len() > 1
            && case.symptom == Symptom::OutOfBounds
            && case.operation.wrapper.is_none()
            && case.is_at_entry())
        || (lengths.len() > 1 && case.symptom == Symptom::Check && case.operation.wrapper.is_none() && compares_lengths)
        || (case.has_steps() && arguments.iter().any(is_far_position))
}

/// A made-up closure gives the same answer each time, so a loop that waits for another never ends.
pub fn has_a_constant_callback(case: &Case<'_>) -> bool {
    pattern!(r"\|[_, ]*\| [^()]").is_match(&case.operation.template) && !case.reads_content()
}

/// `many(parser)` repeats a part that may take no input, and it is for the caller to give it one that does.
pub fn repeats_a_given_part(case: &Case<'_>) -> bool {
    let api = &case.subject.api;
    let Some(of_trait) = case.function.of_trait.as_ref().filter(|of_trait| api.is_local(&of_trait.path)) else {
        return false;
    };
    let is_a_part = |ty: &Ty| api.is_local(ty.path()) && api.implements(ty, of_trait.name());
    case.function.takes_self() && case.operation.params.first().is_some_and(|it| it.ty.parts().1.iter().any(is_a_part))
}

/// One call stored a place in a text, and this one is given a piece of that text and the place of the piece.
fn is_a_cursor_beside_its_text(case: &Case<'_>) -> bool {
    case.reads_content()
        && case.operation.params.iter().any(is_index)
        && case.earlier_arguments().any(|(_, param, _)| is_index(param))
}

/// A searcher was prepared for one `needle`, and is now given another.
fn contradicts_its_maker(case: &Case<'_>) -> bool {
    let is_specific = |param: &Param| {
        param.is_content()
            && !pattern!("^(.|self|str|string|text|input|data|bytes|buf|buffer|src|source|value|key|name|path)$")
                .is_match(&param.name)
    };
    let mut own = case.own_arguments().filter(|(param, _)| is_specific(param));
    own.any(|(param, node)| {
        case.earlier_arguments().any(|(operation, earlier, given)| {
            let is_maker = operation.params.iter().all(|param| param.name != "self");
            is_maker && earlier.name == param.name && given.content() != node.content()
        })
    })
}

/// A method is given a key, a state or a position that came from another value of its receiver's type.
fn has_foreign_handle(case: &Case<'_>) -> bool {
    let operations = &case.subject.catalog.operations;
    let mut found = false;
    case.witness.program.each_call(&mut |call: &Call| {
        let params = &operations[call.op].params;
        let Some(receiver) = params.first().filter(|param| param.name == "self") else { return };
        let others = params.iter().skip(1).rev().zip(call.args.iter().rev());
        for (_, node) in others.filter(|(param, _)| param.ty.count(|ty| *ty == receiver.ty) == 0) {
            let Node::Call(maker) = node else { continue };
            maker.each_call(&mut |inner| {
                let mut takes = operations[inner.op].params.iter();
                found |= takes.any(|param| param.ty == receiver.ty && case.subject.api.is_local(param.ty.path()));
            });
        }
    });
    found
}

/// Shrinking makes a buffer roomy and blank wherever the fault allows it.
pub fn has_bad_buffer(case: &Case<'_>) -> bool {
    let blames_it = pattern!("capacity|buffer|space").is_match(&case.witness.fault.message);
    let line = case.line();
    let written = pattern!(r"^(\w+)\[[^\]]*\]( = |\.copy_from_slice|\.fill|$)").captures(&line);
    let buffers = case.arguments().into_iter().filter(|(_, param, _)| param.pass == Pass::Mutable);
    buffers.into_iter().any(|(operation, param, node)| {
        let has_input = operation.params.iter().any(|other| other != param && other.name != "self");
        let is_blank = node.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
        let is_named = pattern!("out|dst|dest|target|into").is_match(&param.name);
        let is_written = written.as_ref().is_some_and(|target| target[1] == *param.name);
        let is_output = is_named || (is_blank && (has_input || is_written || operation.wrapper.is_none()));
        let is_short = param.slice && !node.is_roomy_buffer() && operation.role == Role::Call;
        let is_dirty = is_named && !is_blank && case.symptom == Symptom::Check;
        // Shrinking empties a list that does not matter, so a parser's own check is not put down to one that it was built with.
        let is_a_bystander = node.content().is_none()
            && operation.function != case.operation.function
            && case.is_parser()
            && !matches!(case.symptom, Symptom::OutOfBounds | Symptom::Assumption | Symptom::Expectation);
        (is_output && is_short && !is_a_bystander) || is_dirty || (blames_it && node.content().is_some())
    })
}

/// A tolerance that cannot be met, a limit that was moved, or an odd number that an earlier call stored without looking at it.
pub fn has_wild_setting(case: &Case<'_>) -> bool {
    let is_unattainable = |(_, param, node): (&Operation, &Param, &Node)| {
        pattern!("accuracy|tol(erance)?$|eps(ilon)?$|precision|step|threshold").is_match(&param.name)
            && matches!(node, Node::Float(value) if !(1e-9..f64::INFINITY).contains(value))
    };
    let is_stored_unseen = |(operation, param, node): (&Operation, &Param, &Node)| {
        let is_integer = matches!(catalog::shape_of(&param.ty), Some(Shape::Int(_)));
        let largest = if case.witness.fault.message.contains("to shift") { 7 } else { LARGEST_PLAIN_SETTING };
        let is_odd = matches!(node, Node::Int(value) if is_integer && !(-largest..=largest).contains(value))
            || matches!(node, Node::Float(value) if !value.is_finite());
        let converts = case.function_of(operation).is_none_or(|function| function.of_trait.is_some());
        is_odd && !converts && !case.vets_its_arguments(operation)
    };
    let moves_a_limit = |(operation, _, node): (&Operation, &Param, &Node)| {
        let name = case.function_of(operation).map_or("", Function::short_name);
        matches!(node, Node::Int(_)) && pattern!("limit|max_").is_match(name) && operation.wrapper.is_none()
    };
    let lifts_a_limit = |(_, param, node): (&Operation, &Param, &Node)| {
        pattern!("limit|depth").is_match(&param.name) && matches!(node, Node::Int(value) if *value > 1000)
    };
    let drops_the_limits = |operation: &Operation| {
        let lifts = pattern!(r"(?i)limits?::(none|max)$|unlimited|(no|disable|without)_\w*limit");
        case.function_of(operation).is_some_and(|function| lifts.is_match(&function.label()))
    };
    let multiplies_huge_sizes = case.witness.fault.message.contains("to multiply")
        && case.earlier_arguments().filter(|(_, param, node)| is_extreme(param, node)).count() > 1;
    // Whatever a value holds, it can be printed, and whatever the settings, text can be refused.
    let must_cope = case.reads_content() || case.gives_text();
    case.arguments().into_iter().any(is_unattainable)
        || case.earlier_arguments().any(moves_a_limit)
        || (case.symptom > Symptom::RoundTrip && case.arguments().into_iter().any(lifts_a_limit))
        || (case.symptom > Symptom::RoundTrip && case.calls().into_iter().any(drops_the_limits))
        || (multiplies_huge_sizes && !case.gives_text())
        || (!must_cope && case.earlier_arguments().any(is_stored_unseen))
}

/// Each further type or parameter brings rules of its own, and one of them has most likely been broken.
pub fn is_remote(case: &Case<'_>) -> bool {
    let mut types: BTreeSet<&Ty> = BTreeSet::new();
    case.witness.program.each_node(&mut |node| {
        let Node::Call(call) = node else { return };
        let operation = &case.subject.catalog.operations[call.op];
        let made = operation.output.iter().map(|(ty, _)| ty).filter(|ty| case.subject.api.is_local(ty.path()));
        types.extend(made.filter(|_| operation.role != Role::Constant));
    });
    let mut literals = case.arguments().into_iter().filter(|(_, _, node)| !matches!(node, Node::Call(_)));
    let only_parses = literals.next().is_some_and(|(_, param, _)| param.is_content()) && literals.next().is_none();
    let params = case.function.inputs.iter().filter(|(name, _)| name != "self").count();
    let is_plain_parser = case.is_parser() && !case.operation.params.iter().any(is_index);
    let is_low_level = params > MOST_PARAMS + usize::from(is_plain_parser);
    is_low_level || (types.len() > MOST_TYPES && !only_parses)
}
