//! Groups the failures that one change would mend.

use super::case::{Case, Symptom};
use super::{Failure, pattern};
use forge_search::program::{Call, Node};

/// Shorter lines look alike by chance once their names are gone.
const SHORTEST_COPIED_LINE: usize = 20;

/// Each group starts with the first of its failures.
pub fn group<'a>(failures: Vec<Failure<'a>>) -> Vec<Vec<Failure<'a>>> {
    let mut bugs: Vec<Vec<Failure<'a>>> = Vec::new();
    for failure in failures {
        let is_related = |bug: &Vec<Failure<'a>>| bug.iter().any(|other| share_a_cause(&other[0], &failure[0]));
        let first = bugs.iter().position(is_related).unwrap_or(bugs.len());
        // It may be the link between two bugs that had seemed distinct.
        let mut joined: Vec<Failure<'a>> = bugs.extract_if(first.., |bug| is_related(bug)).flatten().collect();
        joined.push(failure);
        bugs.insert(first, joined);
    }
    bugs
}

fn share_a_cause<'a>(one: &Case<'a>, other: &Case<'a>) -> bool {
    let is_one_function = same(one, other, |case| case.item_of(case.site()).map(std::ptr::from_ref));
    if !(one.is_panic() && other.is_panic()) {
        // Parsing, printing and dropping all recurse into nested input, and one limit on its depth mends them all.
        let is_nested = |case: &Case<'_>| case.symptom == Symptom::StackOverflow && case.witness.program.size() > 1000;
        let is_one_call = one.operation.function == other.operation.function;
        return one.symptom == other.symptom
            && (is_one_function || is_one_call || (is_nested(one) && is_nested(other)));
    }
    // A bad offset into a text shows as either, depending on the text.
    let kind =
        |case: &Case<'_>| if case.symptom == Symptom::CharBoundary { Symptom::OutOfBounds } else { case.symptom };
    (kind(one) == kind(other) && (is_one_function || same(one, other, line_without_names)))
        || same(one, other, Case::place_in_a_dependency)
        || same(one, other, |case| case.witness.fault.refused_step)
        || same(one, other, stored_numbers)
        || same(one, other, steps)
}

fn same<'a, T: PartialEq>(one: &Case<'a>, other: &Case<'a>, key: impl Fn(&Case<'a>) -> Option<T>) -> bool {
    key(one).is_some_and(|own| Some(own) == key(other))
}

/// Code that was copied has the same bug under other names. A name that is not called is a variable's or a constant's.
fn line_without_names(case: &Case<'_>) -> Option<String> {
    let line = case.subject.sources.code_at(&case.site().file, case.site().line, 1);
    let shape = pattern!(r"\b\w+\b([^(!]|$)").replace_all(line.trim_end_matches([',', ';']), "_$1");
    (shape.len() >= SHORTEST_COPIED_LINE).then(|| shape.into_owned())
}

/// One call let an odd number in, and later calls trip over it in different places.
fn stored_numbers<'a>(case: &Case<'a>) -> Option<Vec<(Option<usize>, &'a str, &'a Node)>> {
    let stored = case.arguments.iter().filter(|it| !it.is_direct && it.is_particular_number());
    let stored = Vec::from_iter(stored.map(|it| (it.operation.function, &*it.param.name, it.value)));
    (!stored.is_empty()).then_some(stored)
}

/// The same steps left the receiver broken. One step may only be what it takes to make a value that is not empty.
fn steps<'a>(case: &Case<'a>) -> Option<&'a [Call]> {
    match case.witness.program.args.first()? {
        Node::Call(receiver) if receiver.steps.len() > 1 => Some(&receiver.steps),
        _ => None,
    }
}
