//! The last word on a fault in a settled library: it is locked only on some ground for thinking that the call should work.
//!
//! No list of excuses covers every precondition that nobody wrote down, so what has no excuse still needs a ground.

use super::case::{Case, Symptom, is_extreme, is_input};
use super::misuse::LARGEST_PLAIN_SETTING;
use super::rules::Excuse;
use super::usage::is_standard;
use super::{intent, pattern, positions};
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::Operation;
use forge_search::program::Node;

/// `is_shown` says that an example calls the function that failed.
pub fn excuse(case: &Case<'_>, is_shown: bool) -> Option<Excuse> {
    match () {
        () if misses_its_input(case) => Some(Excuse::Position),
        () if adds_to_the_largest_size(case) => Some(Excuse::FarNumber),
        // The caller has seen the header, and had its turn to refuse the size.
        () if case.symptom == Symptom::Memory && case.has_accepted_input() => Some(Excuse::Proportional),
        () if is_involved(case) => Some(Excuse::Involved),
        () => (!is_shown && !has_a_ground(case)).then_some(Excuse::Groundless),
    }
}

fn has_a_ground(case: &Case<'_>) -> bool {
    let is_never_a_check = matches!(case.symptom, Symptom::CharBoundary | Symptom::DivisionByZero);
    !case.symptom.is_panic()
        || is_never_a_check
        || case.can_refuse()
        || case.gives_text()
        || is_up_to_its_content(case)
        || has_a_familiar_contract(case, case.function)
        || trips_over_its_own_value(case)
        || (case.symptom == Symptom::Overflow && intent::shrinks_again(case))
}

/// The fault lies with a position that came beside the input: it is inside a character, or any input would have done.
fn misses_its_input(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let inputs = arguments.iter().filter(|(operation, param, _)| is_input(operation, param));
    let inputs: Vec<&[u8]> = inputs.filter_map(|(.., node)| node.content()).collect();
    let mut places = arguments.iter().filter_map(|(operation, param, node)| match node {
        Node::Int(at @ 1..) if operation.function.is_some() && positions::is_place(&param.name) => {
            Some(usize::try_from(*at).unwrap_or(usize::MAX))
        }
        _ => None,
    });
    let are_tokens = !inputs.is_empty() && inputs.iter().copied().all(is_a_token);
    let splits = |at: usize| {
        inputs.iter().any(|input| str::from_utf8(input).is_ok_and(|text| at < text.len() && !text.is_char_boundary(at)))
    };
    match case.symptom {
        Symptom::OutOfBounds => are_tokens && places.next().is_some(),
        Symptom::CharBoundary => places.any(|at| are_tokens || splits(at)),
        _ => false,
    }
}

/// One character, or two bytes, is what shrinking leaves of an input that only has to be there.
fn is_a_token(input: &[u8]) -> bool {
    input.len() <= 2 || str::from_utf8(input).is_ok_and(|text| text.chars().count() == 1)
}

/// No text is as wide or as long as the limit of a `usize`.
fn adds_to_the_largest_size(case: &Case<'_>) -> bool {
    case.witness.fault.message.contains("to add")
        && case.reads_content()
        && !case.can_refuse()
        && case.own_arguments().any(|(param, node)| param.ty.path() == "usize" && is_extreme(param, node))
}

/// The fault takes more than one input read once, such as a format beside the data, or a stream that other methods have moved.
fn is_involved(case: &Case<'_>) -> bool {
    let is_familiar = |call: &Operation| case.function_of(call).is_none_or(|it| has_a_familiar_contract(case, it));
    let inputs = case.arguments().into_iter().filter(|(operation, param, _)| is_input(operation, param));
    let inputs: Vec<_> = inputs.filter(|(operation, ..)| operation.function.is_some()).collect();
    let readers = inputs.iter().map(|(reader, ..)| *reader);
    let (own, earlier): (Vec<&Operation>, Vec<&Operation>) =
        readers.partition(|reader| reader.function == case.operation.function);
    let mut methods = case.calls().into_iter().filter(|call| case.function_of(call).is_some_and(Function::takes_self));
    match () {
        () if case.function.takes_self() && methods.all(is_familiar) => false,
        // A collection that was filled is no reader.
        () if own.is_empty() && earlier.iter().copied().all(is_familiar) => false,
        () if !earlier.is_empty() && case.has_steps() => true,
        // A pattern that compiled is meant to work on any text.
        () if !earlier.is_empty() && !own.is_empty() => earlier.iter().any(|reader| reader.wrapper.is_none()),
        // Two texts are compared or joined. Of two strings of bytes, one is usually a key or a format.
        () => {
            let are_texts = inputs.iter().all(|(.., node)| matches!(node, Node::Text(_)));
            inputs.len() > 1 && (!are_texts || case.symptom == Symptom::Check)
        }
    }
}

/// It is a function of text and nothing else was called, or shrinking could not make its own input bland.
fn is_up_to_its_content(case: &Case<'_>) -> bool {
    let is_bland = |content: &[u8]| content.iter().all(|&byte| byte == 0) || content.iter().all(|&byte| byte == b'a');
    let is_alone = case.calls().iter().filter(|call| call.function.is_some()).count() == 1;
    case.own_arguments().any(|(_, node)| {
        (is_alone && matches!(node, Node::Text(_))) || node.content().is_some_and(|content| !is_bland(content))
    })
}

/// It is a method of a standard trait, or is named as those of the standard collections are, which work in any state.
fn has_a_familiar_contract(case: &Case<'_>, function: &Function) -> bool {
    let name = pattern!(
        r"(?x)^(add|append|clear|contains|count|difference|drain|entry|extend|first|get|insert|intersect(ion)?|into_iter|is_empty
        |is_full|iter|keys|last|len|merge|peek|pop|push|put|remove|replace|reserve|retain|shrink|sort|truncate|union|values)(_|$)"
    );
    function.takes_self() && (is_standard(case.subject, function) || name.is_match(function.short_name()))
}

/// The receiver came from a constructor that could have refused it, that took a zero or that is a standard one, or it
/// was given a plain setting.
fn trips_over_its_own_value(case: &Case<'_>) -> bool {
    let was_let_in = case.earlier_arguments().any(|(operation, param, node)| match case.function_of(operation) {
        None => false,
        Some(setter) if setter.takes_self() => {
            matches!(node, Node::Int(2..=LARGEST_PLAIN_SETTING)) && !positions::is_position(&param.name)
        }
        Some(maker) => {
            case.vets_its_arguments(operation)
                || is_standard(case.subject, maker)
                || (param.is_number() && *node == Node::Int(0))
        }
    });
    case.function.takes_self() && was_let_in
}
