//! Positions that lie outside what they point into, where a panic is the convention.

use super::case::{Case, Symptom, is_extreme};
use super::pattern;
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{self, Param, Role, Wrapper};
use forge_search::plan::{Pass, Shape};
use forge_search::program::Node;

pub fn is_position(name: &str) -> bool {
    let words = "i j k a b x y at to from mid id ix idx index indices indexes pos position offset start begin end range span \
        loc locs addr row col column bit slot len length cnt count n num amt amount";
    let is_listed = |part: &str| words.split_whitespace().any(|word| word == part.trim_end_matches(char::is_numeric));
    name.split('_').any(is_listed)
}

/// A position that is not also a common name for an amount or a coordinate.
pub fn is_place(name: &str) -> bool {
    pattern!("(^|_)(i|at|id|ix|idx|index|pos|position|offset|start|begin|end)(_|$)").is_match(name)
}

/// A place or places in something else.
pub fn is_index(param: &Param) -> bool {
    let item = if let ("Vec", [item]) = param.ty.parts() { item } else { &param.ty };
    match catalog::shape_of(item) {
        Some(Shape::Int(int)) if !int.signed && int.bits >= 32 => is_position(&param.name),
        _ if is_everything(param) => false,
        _ => pattern!("^std::ops::Range|(ID|Id|Idx|Index|Handle|Offset)$").is_match(param.ty.path()),
    }
}

/// `..` fits anything.
fn is_everything(param: &Param) -> bool {
    param.ty.path() == "std::ops::RangeFull"
}

fn is_container(param: &Param) -> bool {
    !param.is_number()
}

/// The program has a position in something that lacks it, and the library is not expected to refuse one.
pub fn is_misplaced(case: &Case<'_>) -> bool {
    ((is_given_a_bad_position(case) || misses_its_text(case)) && !asks_for_a_member(case))
        || has_stored_a_bad_position(case)
}

/// A position lies past the end of the call's own text, or splits a character of a text that is edited, as `String` forbids.
/// One that is lent for writing is the library's to advance, so it may do neither.
fn misses_its_text(case: &Case<'_>) -> bool {
    let is_given_its_text = case.own_arguments().any(|(_, node)| node.content().is_some());
    let texts: Vec<&Node> = match is_given_its_text {
        true => case.own_arguments().map(|(_, node)| node).collect(),
        false => case.arguments().into_iter().map(|(.., node)| node).collect(),
    };
    let Some(longest) = texts.iter().filter_map(|text| text.content()).map(<[u8]>::len).max() else { return false };
    let edits = case.operation.params.first().is_some_and(|first| first.name == "self" && first.pass == Pass::Mutable);
    case.own_arguments().filter(|(param, _)| is_index(param)).any(|(param, node)| {
        let Node::Int(at @ 0..) = node else { return false };
        let (at, is_lent) = (usize::try_from(*at).unwrap_or(usize::MAX), param.pass == Pass::Mutable);
        let splits = |text: &&Node| matches!(text, Node::Text(text) if at < text.len() && !text.is_char_boundary(at));
        (at > longest && (is_lent || is_given_its_text)) || ((is_lent || edits) && texts.iter().any(splits))
    })
}

/// A set answers `false` for a number that it lacks.
fn asks_for_a_member(case: &Case<'_>) -> bool {
    ["contains", "contains_key", "remove"].contains(&case.function.short_name())
        && case.function.output.path() == "bool"
}

fn is_given_a_bad_position(case: &Case<'_>) -> bool {
    let is_accessor = pattern!(r"(^|_)(at|get|set|nth|index)(_|$)").is_match(case.function.short_name());
    let is_plain_method = case.function.takes_self() && case.operation.wrapper.is_none() && !case.reads_content();
    let falls_outside = case.symptom == Symptom::OutOfBounds || case.witness.fault.message.contains("to subtract");
    let is_index = |param: &Param| {
        let is_unsigned =
            matches!(catalog::shape_of(&param.ty), Some(Shape::Int(int)) if !int.signed && int.bits >= 32);
        let is_size = param.ty.referent().path() == "usize";
        is_index(param)
            || (is_unsigned && is_accessor && case.symptom == Symptom::OutOfBounds)
            || (is_size && is_plain_method && falls_outside)
    };
    let (params, wrapper) = (&case.operation.params, case.operation.wrapper);
    let is_far = |(param, node): (&Param, &Node)| is_index(param) && is_extreme(param, node);
    // `None` is the usual answer to one bad position. Several must also agree with one another, or with the data.
    let positions = params.iter().filter(|param| is_index(param)).count();
    let has_other_data = params.iter().any(|param| param.name != "self" && param.slice && !is_index(param));
    let is_trusted = match wrapper {
        None => positions > 0 && case.symptom != Symptom::DivisionByZero,
        Some(_) => {
            params.iter().any(|param| is_index(param) && is_container(param)) || (positions > 1 && has_other_data)
        }
    };
    let indexes_by = |param: &Param| !is_container(param) && case.code_names(param);
    let is_direct = case.symptom == Symptom::OutOfBounds && case.function.takes_self() && case.is_at_entry();
    (is_direct && wrapper != Some(Wrapper::Option) && params.iter().any(indexes_by))
        || (is_trusted && params.iter().any(is_container))
        || (case.symptom == Symptom::Overflow && case.own_arguments().any(is_far))
}

/// A length or an offset was written straight into a public field.
pub fn has_forged_position(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(operation, param, _)| operation.role == Role::Fields && is_position(&param.name))
}

/// A cursor or a span that was put outside its text fails at a later call.
fn has_stored_a_bad_position(case: &Case<'_>) -> bool {
    case.earlier_arguments().any(|(operation, param, _)| {
        let name = case.function_of(operation).map_or("", Function::short_name);
        let moves = pattern!("^(advance|skip|seek|back|set_pos)").is_match(name);
        let has_both_ends = ["start", "end"].iter().all(|end| operation.params.iter().any(|param| param.name == *end));
        let is_span =
            has_both_ends || (operation.params.iter().any(Param::is_content) && !case.vets_its_arguments(operation));
        let states_a_length = param.is_number() && pattern!("^set_(len|length|offset)$").is_match(name);
        (states_a_length && operation.wrapper.is_none() && case.symptom == Symptom::OutOfBounds)
            || (is_index(param) && (param.ty.path().starts_with("std::ops::Range") || moves || is_span))
    })
}
