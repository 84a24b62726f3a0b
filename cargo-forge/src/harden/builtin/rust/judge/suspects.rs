//! Kinds of fault that the authors of published libraries more often leave than mend.
//!
//! Nothing excuses these, and nothing in the code says which way one will go. So they are shown, and locked only on request.

use super::case::{Case, Symptom};
use super::{foreseen, intent, ranges};
use forge_search::event::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Nesting,
    DeclaredSize,
    RoundTrip,
    OwnCheck,
    Range,
    Unpromised,
}

impl Doubt {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Nesting => "the library may trust its input not to nest that deeply",
            Self::DeclaredSize => "the library may trust a size that it is given",
            Self::RoundTrip => "nobody may rely on this round trip",
            Self::OwnCheck => "the function's own check may be a precondition",
            Self::Range => "the library may take the range of a number for granted",
            Self::Unpromised => "the function cannot refuse, and no example calls it",
        }
    }
}

/// `is_everyday` says that users are shown the call that failed.
pub fn doubt(case: &Case<'_>, is_everyday: bool) -> Option<Doubt> {
    let is_one_request = case.witness.fault.kind != Kind::Growth && !case.is_too_wide();
    match case.symptom {
        Symptom::RoundTrip => Some(Doubt::RoundTrip),
        Symptom::StackOverflow => case.needs_more_than_a_slip().then_some(Doubt::Nesting),
        Symptom::Memory if is_one_request => (!(is_everyday && case.can_refuse())).then_some(Doubt::DeclaredSize),
        Symptom::Crash => {
            (case.has_huge_number && case.place_in_a_dependency().is_some()).then_some(Doubt::DeclaredSize)
        }
        _ if fails_its_own_check(case) => Some(Doubt::OwnCheck),
        _ if ranges::may_be_broken(case) => Some(Doubt::Range),
        _ => (!is_everyday && !promises_to_cope(case)).then_some(Doubt::Unpromised),
    }
}

/// A check of the value's state, or an `unreachable!` that text or bytes lead to, is about the library and not its caller.
fn fails_its_own_check(case: &Case<'_>) -> bool {
    let is_written = match case.symptom {
        Symptom::Check => case.is_own && !case.has_steps(),
        Symptom::Assumption => case.code().starts_with("unreachable!") && !case.reads_content() && !case.has_steps(),
        _ => false,
    };
    is_written && case.is_at_entry() && case.own_arguments().any(|(param, _)| param.name != "self")
}

/// Its signature, its name or an earlier call's `Ok` says that the input is the library's to deal with.
fn promises_to_cope(case: &Case<'_>) -> bool {
    // An iterator refuses through its items.
    let can_refuse = case.can_refuse() || case.function.output.count(|ty| ty.path() == "Result") > 0;
    // Any `&str` may hold such characters, and nobody writes a slice in order to refuse them. But a constructor may
    // expect a notation that has none.
    let cuts_a_character = case.symptom == Symptom::CharBoundary && !foreseen::makes_a_value_of_its_input(case);
    can_refuse || cuts_a_character || case.has_accepted_input() || intent::checks_by_name(case.function)
}
