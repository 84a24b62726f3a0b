//! Tells the calls that a library expects of its users from those that it merely leaves public.
//!
//! Low-level functions have preconditions that nobody wrote down. Examples show where the library's front door is.

use super::case::{Case, Symptom, is_input, is_ordinary};
use super::rules::Excuse;
use super::suspects::{self, Doubt};
use super::{foreseen, fringe, grounds, intent, numbers, pattern, upstream};
use crate::harden::builtin::rust::Subject;
use crate::harden::builtin::rust::api::{Function, last_segment};
use crate::harden::builtin::rust::catalog::Operation;
use std::collections::{BTreeMap, BTreeSet};

/// With fewer in its examples, a library that has no outside users has not said which of its functions are for everyday use.
const FEWEST_SHOWN: usize = 4;
/// A user takes in the whole of an API this small.
const SMALL_API: usize = 25;
/// A constructor and a method.
const MOST_SIMPLE_CALLS: usize = 2;

pub struct Usage {
    /// Indexes into the API's functions.
    shown: BTreeSet<usize>,
    is_large: bool,
    is_settled: bool,
    is_telling: bool,
}

impl Usage {
    pub fn of(subject: &Subject<'_>) -> Self {
        let functions = &subject.api.functions;
        let own = (0..functions.len()).filter(|&index| !is_standard(subject, &functions[index]));
        let shown: BTreeSet<usize> = own.filter(|&index| is_shown(subject, &functions[index])).collect();
        let names: BTreeSet<&str> = shown.iter().map(|&index| functions[index].short_name()).collect();
        let is_large = subject.catalog.functions.len() > SMALL_API;
        let is_publishable = subject.package.is_publishable;
        let is_telling = is_large && (is_publishable || names.len() >= FEWEST_SHOWN);
        Self { is_large, is_settled: is_large || is_publishable, is_telling, shown }
    }

    /// Why the library's authors would not expect this use of it.
    pub fn excuse(&self, case: &Case<'_>) -> Option<Excuse> {
        // The name answers for numbers. A reader's `try_read` has the same unwritten rules as its other methods.
        let is_checked = intent::checks_by_name(case.function) && !case.has_content();
        match () {
            () if may_corrupt_memory(case) || is_checked => None,
            () if self.is_obscure(case) => Some(Excuse::Obscure),
            () if !self.is_settled => None,
            () if upstream::is_at_fault(case) => Some(Excuse::Upstream),
            () => fringe::excuse(case)
                .or_else(|| numbers::excuse(case))
                .or_else(|| foreseen::excuse(case))
                .or_else(|| grounds::excuse(case, case.operation.function.is_some_and(|it| self.shown.contains(&it)))),
        }
    }

    /// Why a published library's authors may leave a fault that has no excuse.
    pub fn doubt(&self, case: &Case<'_>) -> Option<Doubt> {
        let is_everyday = match case.operation.function {
            _ if !self.is_large && self.shown.is_empty() => true,
            Some(index) if !is_standard(case.subject, case.function) => self.shown.contains(&index),
            _ => own_calls(case).iter().all(|index| self.shown.contains(index)),
        };
        suspects::doubt(case, is_everyday).filter(|_| case.subject.package.is_publishable)
    }

    /// The program depends on a call that no example shows, and that may have been misused.
    fn is_obscure(&self, case: &Case<'_>) -> bool {
        let (functions, own) = (&case.subject.api.functions, own_calls(case));
        let unshown = || own.iter().filter(|index| !self.shown.contains(index)).map(|&index| &functions[index]);
        let is_simple = case.gives_text() && own.len() <= MOST_SIMPLE_CALLS && unshown().all(is_at_the_root);
        match () {
            () if unshown().any(|function| case.is_a_hook(function)) => true,
            () if !self.is_telling || unshown().next().is_none() => false,
            () => case.sets_fields() || !(is_simple || is_up_to_its_input(case)),
        }
    }
}

/// The functions that the program calls, apart from the methods of standard traits.
fn own_calls(case: &Case<'_>) -> Vec<usize> {
    let called = case.calls().into_iter().filter_map(|operation| operation.function);
    called.filter(|&index| !is_standard(case.subject, &case.subject.api.functions[index])).collect()
}

/// A second panic while the first unwinds also kills the process, but the fault is the first.
fn may_corrupt_memory(case: &Case<'_>) -> bool {
    let fault = &case.witness.fault;
    // The checks that a debug build adds to unsafe code.
    let is_undefined =
        pattern!(r"^(unsafe precondition|(null|misaligned) pointer dereference|trying to construct an enum)");
    let began_as_a_panic = !fault.place.is_empty() && !is_undefined.is_match(&fault.message);
    case.symptom == Symptom::Crash && !began_as_a_panic
}

/// The standard library's documentation says how to use it.
pub fn is_standard(subject: &Subject<'_>, function: &Function) -> bool {
    let is_in_std = |path: &str| !path.contains("::") || path.starts_with("std::");
    function
        .of_trait
        .as_ref()
        .is_some_and(|of_trait| is_in_std(&of_trait.path) && !subject.api.is_local(&of_trait.path))
}

fn is_shown(subject: &Subject<'_>, function: &Function) -> bool {
    let (examples, name) = (&subject.sources.examples, function.short_name());
    match &function.owner {
        _ if function.docs.contains("```") => true,
        Some(owner) if !function.takes_self() && !function.is_static_blanket() => {
            examples.mention(&[last_segment(owner.referent().path()), name])
        }
        _ => examples.mention(&[name]),
    }
}

fn is_at_the_root(function: &Function) -> bool {
    let path = function.owner.as_ref().map_or(&*function.name, |owner| owner.referent().path());
    path.matches("::").count() == 1
}

/// Text or bytes go in at one call, which can refuse them or takes nothing else, and every number is an ordinary one.
fn is_up_to_its_input(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let inputs = arguments.iter().filter(|(operation, param, _)| is_input(operation, param));
    let readers: BTreeMap<usize, &Operation> =
        inputs.filter_map(|&(operation, ..)| Some((operation.function?, operation))).collect();
    let takes_nothing_else = |reader: &Operation| {
        reader.params.iter().filter(|param| param.name != "self" || is_input(reader, param)).count() == 1
    };
    readers.len() == 1
        && readers.values().all(|reader| reader.wrapper.is_some() || takes_nothing_else(reader))
        && arguments.iter().all(|(_, param, node)| !param.is_number() || is_ordinary(node))
}
