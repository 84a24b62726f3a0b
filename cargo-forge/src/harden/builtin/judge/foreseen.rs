//! Failures that the authors of a large or published library have most likely seen, and chosen to leave.

use super::case::{Case, Symptom};
use super::rules::{self, Excuse};
use super::usage::is_standard;
use super::{pattern, promises};
use crate::harden::builtin::api::Function;
use crate::harden::builtin::catalog::Operation;
use crate::harden::builtin::shared::plan::Pass;
use crate::harden::builtin::shared::program::Node;

pub fn excuse(case: &Case<'_>) -> Option<Excuse> {
    match () {
        () if case.function.is_deprecated => Some(Excuse::Deprecated),
        () if case.has_content() && promises::disowns_untrusted_input(case) => Some(Excuse::Documented),
        () if case.symptom == Symptom::RoundTrip => prints_the_name_of_a_variant(case).then_some(Excuse::Name),
        () if keeps_another_crates_contract(case) => Some(Excuse::ForeignTrait),
        () if reaches_a_limit(case) => Some(Excuse::Limit),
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

/// A default or a constant fails at once, whoever uses it, so it stands in for a value that is yet to be given.
fn uses_a_placeholder(case: &Case<'_>) -> bool {
    let is_alone = matches!(&*case.arguments(), [(_, param, _)] if param.name == "self" && !param.is_content());
    case.symptom.is_panic() && is_alone && case.calls().len() == 2 && !case.can_refuse()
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
    is_the_only_answer && case.operation.wrapper.is_none() && !has_taken_in_the_trouble(case)
}

/// `Key::from_bytes(bytes) -> Key` needs enough of them.
fn makes_a_value_of_its_input(case: &Case<'_>) -> bool {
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
