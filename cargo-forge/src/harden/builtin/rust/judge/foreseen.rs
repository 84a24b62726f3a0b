//! Failures that the authors of a large or published library have most likely seen, and chosen to leave.

use super::case::{Case, Symptom};
use super::rules::{self, Excuse};
use super::usage::is_standard;
use super::{pattern, promises};
use crate::harden::builtin::rust::api::{Function, Ty};
use crate::harden::builtin::rust::catalog::{Operation, Param, Wrapper};
use forge_search::plan::Pass;
use forge_search::program::Node;
use std::collections::BTreeSet;

pub fn excuse(case: &Case<'_>) -> Option<Excuse> {
    match () {
        () if case.function.is_deprecated => Some(Excuse::Deprecated),
        () if case.has_content() && promises::disowns_untrusted_input(case) => Some(Excuse::Documented),
        () if case.symptom == Symptom::RoundTrip && parses_mere_punctuation(case) => Some(Excuse::Garbled),
        () if case.symptom == Symptom::RoundTrip => prints_the_name_of_a_variant(case).then_some(Excuse::Name),
        () if keeps_another_crates_contract(case) => Some(Excuse::ForeignTrait),
        () if reaches_a_limit(case) || is_too_long_for_a_check(case) => Some(Excuse::Limit),
        () if checks_what_the_programmer_wrote(case) => Some(Excuse::Precondition),
        () if uses_a_placeholder(case) => Some(Excuse::Placeholder),
        () => has_no_other_answer(case).then_some(Excuse::NoOtherAnswer),
    }
}

/// Such an enum often prints a name for people, and parses a code.
fn prints_the_name_of_a_variant(case: &Case<'_>) -> bool {
    let owner = case.function.owner.as_ref().and_then(|owner| case.subject.api.types.get(owner.path()));
    case.function.trait_name() == "FromStr"
        && owner.is_some_and(|owner| owner.forms.iter().all(|form| form.variant.is_some() && form.fields.is_empty()))
}

fn parses_mere_punctuation(case: &Case<'_>) -> bool {
    case.function.trait_name() == "FromStr"
        && matches!(&*case.witness.program.args, [Node::Text(text)] if !text.contains(char::is_alphanumeric))
}

/// The rules for its arguments, or for what may follow `zeroize()`, are in the docs of a dependency's trait, which are not read.
fn keeps_another_crates_contract(case: &Case<'_>) -> bool {
    let is_foreign = |function: &Function| {
        let of_trait = function.of_trait.as_ref();
        of_trait.is_some_and(|of_trait| !case.subject.api.is_local(&of_trait.path))
            && !is_standard(case.subject, function)
    };
    let alters_the_value = |call: &Operation| {
        matches!(&*call.params, [receiver] if receiver.pass == Pass::Mutable && !receiver.is_content())
            && call.function != case.operation.function
            && case.function_of(call).is_some_and(is_foreign)
    };
    (is_foreign(case.function) && !case.reads_content() && !case.gives_text())
        || case.calls().into_iter().any(alters_the_value)
}

/// A value checks that it has room for more, and says so.
fn reaches_a_limit(case: &Case<'_>) -> bool {
    let limit = pattern!(
        r"(?i)len\(\).*capacity|too many|exceed|\b(is|already) full|no (more|room|space)|(out of|insufficient|not enough) (room|space|capacity)"
    );
    case.symptom == Symptom::Check
        && case.is_own
        && case.function.takes_self()
        && limit.is_match(&case.witness.fault.message)
}

/// The authors wrote a check that says what is wrong, and left it on in release builds.
fn is_a_stated_rule(case: &Case<'_>) -> bool {
    case.symptom == Symptom::Check && case.is_own && case.is_explained() && !case.code().starts_with("debug_assert")
}

/// A parser that panics at a short input has a bug, whatever it says. One that does so at a long input has a limit.
fn is_too_long_for_a_check(case: &Case<'_>) -> bool {
    is_a_stated_rule(case) && case.needs_more_than_a_slip()
}

/// It checks that its arguments fit together, or a literal on its way through a `from_static`. Neither comes from outside.
fn checks_what_the_programmer_wrote(case: &Case<'_>) -> bool {
    let is_given = |param: &&Param| param.name != "self" && param.pass != Pass::Mutable;
    let has_several = case.operation.params.iter().filter(is_given).count() > 1;
    let takes_a_literal = case.item_of(case.site()).is_some_and(|item| item.name.starts_with("from_static"));
    (is_a_stated_rule(case) && case.is_at_entry() && has_several)
        || (takes_a_literal && matches!(case.symptom, Symptom::Check | Symptom::Expectation))
}

/// A default or a constant fails at once, alone or beside those of other types, so it stands in for a value that is yet to be given.
fn uses_a_placeholder(case: &Case<'_>) -> bool {
    let params = &case.operation.params;
    let types: BTreeSet<&Ty> = params.iter().filter(|param| !param.is_content()).map(|param| &param.ty).collect();
    let is_bare = |node: &Node| matches!(node, Node::Call(maker) if maker.args.is_empty() && maker.steps.is_empty());
    case.symptom.is_panic()
        && case.function.takes_self()
        && !case.can_refuse()
        && types.len() == params.len()
        && case.witness.program.args.iter().all(is_bare)
}

/// A function that cannot refuse has only a panic with which to answer what it cannot use. That is a bug only if the library took
/// in the trouble earlier, or if the code just assumes that all is well with the text that it reads or gives.
fn has_no_other_answer(case: &Case<'_>) -> bool {
    let message = &case.witness.fault.message;
    let only_assumes = pattern!("^assertion [^:]*failed|on a `None` value|unreachable code").is_match(message);
    let is_the_only_answer = match case.symptom {
        Symptom::Assumption | Symptom::Expectation | Symptom::Check if only_assumes => {
            rules::is_doubtful(case) && !case.has_content()
        }
        Symptom::Assumption | Symptom::Expectation | Symptom::Check => case.function.name != "fmt",
        Symptom::OutOfBounds => makes_a_value_of_its_input(case),
        _ => false,
    };
    is_the_only_answer && is_speechless(case) && !has_taken_in_the_trouble(case)
}

/// The `None` of `insert` says that nothing was there before, and that of a generator that it has ended.
fn is_speechless(case: &Case<'_>) -> bool {
    let gives_the_old_value = ["insert", "replace", "put"].contains(&case.function.short_name());
    match case.operation.wrapper {
        None => true,
        Some(Wrapper::Result) => false,
        Some(Wrapper::Option) => gives_the_old_value || !(case.can_refuse() || case.has_content()),
    }
}

/// `Key::from_bytes(bytes) -> Key` needs enough of them.
pub fn makes_a_value_of_its_input(case: &Case<'_>) -> bool {
    let made = case.operation.output.as_ref().map(|(ty, _)| ty.path());
    case.reads_content()
        && !case.function.takes_self()
        && made.is_some_and(|made| case.function.owner.as_ref().is_some_and(|owner| owner.path() == made))
}

/// It came as a zero, through a series of calls, or as text or bytes that a call could have refused.
fn has_taken_in_the_trouble(case: &Case<'_>) -> bool {
    case.has_steps()
        || case.earlier_arguments().any(|(operation, param, node)| {
            (param.is_number() && *node == Node::Int(0)) || (param.is_content() && operation.wrapper.is_some())
        })
}
