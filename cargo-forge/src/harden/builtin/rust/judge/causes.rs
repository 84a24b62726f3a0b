//! Tells whether two failures would be mended by one change.

use super::case::{Case, Symptom, is_ordinary};
use super::pattern;
use crate::harden::builtin::rust::api::Function;
use forge_search::program::Node;
use std::collections::BTreeSet;

/// Shorter lines look alike by chance once their names are gone.
const SHORTEST_COPIED_LINE: usize = 20;
/// Two calls may only be what it takes to make a value that is not empty.
const SHORTEST_DERIVATION: usize = 3;

pub fn are_one(one: &Case<'_>, other: &Case<'_>) -> bool {
    let is_one_line = one.site().file == other.site().file && one.site().line == other.site().line;
    let are_panics = one.symptom.is_panic() && other.symptom.is_panic();
    is_one_line
        || (are_panics && (fail_in_one_dependency(one, other) || follow_one_bad_call(one, other)))
        || (are_panics && (follow_the_same_steps(one, other) || are_neighbours(one, other)))
        || (are_panics && (follow_one_refusal(one, other) || use_one_derived_value(one, other)))
        || (are_panics && trust_one_input(one, other))
        || (are_panics && unusable_default(one).is_some_and(|own| Some(own) == unusable_default(other)))
        || (kin(one.symptom) == kin(other.symptom) && are_alike(one, other))
}

/// The same kind of panic, within one function or in copies of one line; or round trips that one input breaks.
fn are_alike(one: &Case<'_>, other: &Case<'_>) -> bool {
    let is_one_place = || function(one).is_some_and(|own| Some(own) == function(other)) || are_copies(one, other);
    let is_one_format = || one.function.name == "fmt" && one.function.label() == other.function.label();
    match one.symptom {
        Symptom::RoundTrip => one.witness.program.args == other.witness.program.args,
        // Parsing, printing and dropping all recurse into nested input, and one limit on its depth mends them all.
        Symptom::StackOverflow => is_one_place() || (one.has_long_input() && other.has_long_input()),
        // One limit, where the width is read, mends every format that it reaches.
        Symptom::Memory => is_one_place() || [one, other].iter().all(|case| case.is_too_wide() && case.has_content()),
        // A structure that has gone wrong stalls each loop that walks it.
        Symptom::Hang => one.operation.function == other.operation.function,
        // Whatever touches a corrupt value trips the same check of the standard library.
        Symptom::Crash => {
            let is_one_check =
                !one.witness.fault.place.is_empty() && one.witness.fault.message == other.witness.fault.message;
            let is_one_iterator = one.function.owner == other.function.owner
                && [one, other].iter().all(|case| case.function.trait_name().ends_with("Iterator"));
            is_one_check
                || is_one_iterator
                || one.operation.function == other.operation.function
                || are_one_trait_method(one, other)
        }
        symptom => symptom.is_panic() && (is_one_place() || is_one_format() || lack_one_guard(one, other)),
    }
}

/// One function, or its copies for each width of number, is handed numbers that it does not look at first.
fn lack_one_guard(one: &Case<'_>, other: &Case<'_>) -> bool {
    let family =
        |case: &Case<'_>| pattern!(r"_[iuf](8|16|32|64|128|size)$").replace(&case.function.label(), "").into_owned();
    let is_up_to_a_number = |case: &Case<'_>| {
        !case.has_content()
            && !case.has_steps()
            && case.arguments().iter().any(|(_, param, node)| param.is_number() && !is_ordinary(node))
    };
    is_up_to_a_number(one) && is_up_to_a_number(other) && family(one) == family(other)
}

/// A crash has no line to compare, and the implementors of a library's own trait tend to share their unsafe code.
fn are_one_trait_method(one: &Case<'_>, other: &Case<'_>) -> bool {
    let own_trait = |case: &Case<'_>| {
        let path = case.function.of_trait.as_ref().map(|of_trait| of_trait.path.clone());
        path.filter(|path| case.subject.api.is_local(path))
    };
    one.function.name == other.function.name && own_trait(one).is_some() && own_trait(one) == own_trait(other)
}

/// One slip shows as either, depending on the input.
fn kin(symptom: Symptom) -> Symptom {
    match symptom {
        Symptom::CharBoundary => Symptom::OutOfBounds,
        Symptom::Expectation => Symptom::Assumption,
        other => other,
    }
}

fn function<'a>(case: &Case<'a>) -> Option<(&'a str, usize)> {
    case.item_of(case.site()).map(|item| (&*item.file, *item.lines.start()))
}

fn are_copies(one: &Case<'_>, other: &Case<'_>) -> bool {
    // A name that is not called is that of a variable or a field.
    let unnamed = |shape: &str| pattern!(r"\b[a-z_]\w*\b([^(!]|$)").replace_all(shape, "_$1").into_owned();
    let (own, others) = (shape(one), shape(other));
    let are_alike = |own: &str, others: &str| {
        let own = unnamed(own.trim_end_matches([',', ';']));
        own.len() >= SHORTEST_COPIED_LINE && own == unnamed(others.trim_end_matches([',', ';']))
    };
    let is_an_expression = |case: &Case<'_>| case.is_own && kin(case.symptom) == Symptom::OutOfBounds;
    own == others || are_alike(&own, &others) || (is_an_expression(one) && are_alike(&one.code(), &other.code()))
}

/// The failing code, without its constants.
fn shape(case: &Case<'_>) -> String {
    let line = case.line();
    // The line may only call the macro that holds the code.
    let is_lone_macro = pattern!(r"^\w+!\([\w, ]+\);?$").is_match(&line);
    let calls_a_macro = function(case).is_none() || (case.symptom != Symptom::Check && is_lone_macro);
    let subscript = pattern!(r"\[[^\]]{16,}\]").find(&line).filter(|_| kin(case.symptom) == Symptom::OutOfBounds);
    let line = match subscript {
        _ if calls_a_macro => line.split('!').next().unwrap_or_default(),
        Some(subscript) => subscript.as_str(),
        None => &line,
    };
    pattern!(r"\b[A-Z][A-Z0-9_]+\b|\d+").replace_all(line, "").into_owned()
}

/// The standard library is left out, because all its callers fail at the same few lines.
fn fail_in_one_dependency(one: &Case<'_>, other: &Case<'_>) -> bool {
    let place = &one.witness.fault.place;
    !one.is_own && !place.is_empty() && !place.contains("library/") && *place == other.witness.fault.place
}

/// A decoder with no way to refuse trips wherever its input is malformed, and the one mend is to give it a way.
fn trust_one_input(one: &Case<'_>, other: &Case<'_>) -> bool {
    let decoders = |case: &Case<'_>| {
        let is_trusting = case.operation.wrapper.is_none() && case.reads_content();
        let entered = case.frames.iter().filter_map(|site| case.public_at(site)).chain([case.function]);
        let decodes =
            |function: &&Function| is_trusting && pattern!("^(from|parse|decode)(_|$)").is_match(function.short_name());
        entered.filter(decodes).filter_map(|function| function.place.clone()).collect::<BTreeSet<_>>()
    };
    !decoders(one).is_disjoint(&decoders(other))
}

/// One function let the same odd argument in, and later calls trip over it in different places.
fn follow_one_bad_call(one: &Case<'_>, other: &Case<'_>) -> bool {
    let own = odd_earlier_arguments(one);
    !own.is_empty() && own == odd_earlier_arguments(other)
}

/// The same steps left a value in a state that each later call trips over.
fn follow_the_same_steps(one: &Case<'_>, other: &Case<'_>) -> bool {
    let steps = |case: &Case<'_>| match case.witness.program.args.first() {
        Some(Node::Call(receiver)) => receiver.steps.clone(),
        _ => Vec::new(),
    };
    // One step may only be what it takes to make a value that is not empty.
    steps(one).len() > 1 && steps(one) == steps(other)
}

/// One method refused, and left its value broken for whatever comes next.
fn follow_one_refusal(one: &Case<'_>, other: &Case<'_>) -> bool {
    one.witness.fault.refused_step.is_some_and(|step| Some(step) == other.witness.fault.refused_step)
}

/// The `Default::default` whose value fails as it is, with nothing odd beside it. Each method then fails in its own place.
fn unusable_default(case: &Case<'_>) -> Option<usize> {
    let [Node::Call(maker), others @ ..] = &*case.witness.program.args else { return None };
    let operation = &case.subject.catalog.operations[maker.op];
    let is_default = case.function_of(operation)?.trait_name() == "Default";
    operation.function.filter(|_| is_default && maker.steps.is_empty() && others.iter().all(is_plain))
}

/// A chain of calls gave a value that fails as it is, with nothing odd beside it.
fn use_one_derived_value(one: &Case<'_>, other: &Case<'_>) -> bool {
    let ([own, own_rest @ ..], [others, others_rest @ ..]) = (&*one.witness.program.args, &*other.witness.program.args)
    else {
        return false;
    };
    let Node::Call(maker) = own else { return false };
    let mut calls = 0;
    maker.each_call(&mut |call| calls += usize::from(one.subject.catalog.operations[call.op].function.is_some()));
    own == others && calls >= SHORTEST_DERIVATION && own_rest.iter().chain(others_rest).all(is_plain)
}

fn is_plain(node: &Node) -> bool {
    is_ordinary(node) || matches!(node.content(), Some([] | [0] | b"a"))
}

/// Lines that follow one another each take, or reckon with, the next piece of one input.
fn are_neighbours(one: &Case<'_>, other: &Case<'_>) -> bool {
    let trips_on_a_piece = |case: &Case<'_>| {
        case.symptom == Symptom::OutOfBounds
            || (case.symptom == Symptom::Overflow && case.has_content())
            || case.witness.fault.message.contains("on a `None` value")
    };
    // The functions inside a macro are not known, but the one that was called is.
    let is_one_body = function(one) == function(other)
        && (function(one).is_some() || one.operation.function == other.operation.function);
    is_one_body
        && one.site().file == other.site().file
        && one.site().line.abs_diff(other.site().line) == 1
        && trips_on_a_piece(one)
        && trips_on_a_piece(other)
}

/// An earlier call of the function that failed counts too.
fn odd_earlier_arguments<'a>(case: &Case<'a>) -> Vec<(Option<usize>, &'a str, &'a Node)> {
    let is_earlier = |node: &Node| !case.witness.program.args.iter().any(|own| std::ptr::eq(own, node));
    let odd = case.arguments().into_iter().filter(|(_, param, node)| {
        is_earlier(node) && ((param.is_number() && !is_ordinary(node)) || node.content().is_some_and(<[u8]>::is_empty))
    });
    odd.map(|(operation, param, node)| (operation.function, &*param.name, node)).collect()
}
