//! The reasons for which a failure is a lead and not a finding.
//!
//! `cargo bench --bench judge` measures what each one is worth. A rule has to pay its way on several different crates.

use super::case::{Argument, Case, Symptom};
use super::{docs, pattern};
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{self, Role};
use crate::harden::builtin::rust::harness;
use forge_search::event::Kind;
use forge_search::plan::{Pass, Shape};
use forge_search::program::Node;

/// An input that cannot be shrunk to this many bytes fails for its size, and not for what it says.
const LONGEST_SHORT_INPUT: usize = 64;

/// How strongly a rule speaks against a bug.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// A true fault, of a kind that authors often leave. `--suspects` locks it.
    Suspect,
    /// The call may break a rule that nobody wrote down.
    Doubt,
    /// The standard library fails in the same way.
    Convention,
    /// The library says that the call may fail.
    Contract,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Documented,
    ExplicitCheck,
    Environment,
    BadIndex,
    ShortBuffer,
    HugeSize,
    Arithmetic,
    UncheckedValue,
    ExtremeNumber,
    NoWayToRefuse,
    UnpromisedRoundTrip,
    DeepNesting,
    DeclaredSize,
    RoundTrip,
    OwnCheck,
    StoredNumber,
    NoExample,
}

impl Rule {
    /// Strongest first.
    pub const ALL: [Self; 17] = {
        use Rule::*;
        [
            Documented,
            ExplicitCheck,
            Environment,
            BadIndex,
            ShortBuffer,
            HugeSize,
            Arithmetic,
            UnpromisedRoundTrip,
            UncheckedValue,
            ExtremeNumber,
            NoWayToRefuse,
            DeepNesting,
            DeclaredSize,
            RoundTrip,
            OwnCheck,
            StoredNumber,
            NoExample,
        ]
    };

    pub fn strength(self) -> Strength {
        use Rule::*;
        match self {
            Documented | ExplicitCheck | Environment => Strength::Contract,
            BadIndex | ShortBuffer | HugeSize | Arithmetic | UnpromisedRoundTrip => Strength::Convention,
            UncheckedValue | ExtremeNumber | NoWayToRefuse => Strength::Doubt,
            DeepNesting | DeclaredSize | RoundTrip | OwnCheck | StoredNumber | NoExample => Strength::Suspect,
        }
    }

    pub fn is_lifted_by_suspects(self) -> bool {
        self.strength() == Strength::Suspect
    }

    /// It follows "but".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Documented => "the documentation declares it",
            Self::ExplicitCheck => "the check is a deliberate one",
            Self::Environment => "it exits, waits for another thread, or needs a host that a test lacks",
            Self::BadIndex => "an index out of range panics by convention",
            Self::ShortBuffer => "the output buffer is too short",
            Self::HugeSize => "the work or memory is in proportion to a huge argument",
            Self::Arithmetic => "arithmetic panics by convention, as that of integers does",
            Self::UnpromisedRoundTrip => "nothing promises this round trip",
            Self::UncheckedValue => "it takes a value that was put together without checks",
            Self::ExtremeNumber => "it takes a number far outside ordinary use",
            Self::NoWayToRefuse => "the function has no other way to refuse its arguments",
            Self::DeepNesting => "the library may trust its input not to nest that deeply",
            Self::DeclaredSize => "the library may trust a size that it is given",
            Self::RoundTrip => "nobody may rely on this round trip",
            Self::OwnCheck => "the function's own check may be a precondition",
            Self::StoredNumber => "the library may take the range of a number for granted",
            Self::NoExample => "the function cannot refuse, and no example calls it",
        }
    }

    fn applies(self, case: &Case<'_>) -> bool {
        match self {
            Self::Documented => docs::declare_the_failure(case),
            Self::ExplicitCheck => is_an_explicit_check(case),
            Self::Environment => needs_another_environment(case),
            Self::BadIndex => case.is_panic() && has_a_bad_index(case),
            Self::ShortBuffer => case.is_panic() && case.has(is_a_short_buffer),
            Self::HugeSize => asks_for_a_huge_size(case),
            Self::Arithmetic => case.is_panic() && is_arithmetic(case),
            Self::UnpromisedRoundTrip => {
                let has_settings = case.arguments.len() > case.operation.params.len();
                case.symptom == Symptom::RoundTrip && (has_settings || !case.can_succeed)
            }
            Self::UncheckedValue => case.has(is_unchecked),
            Self::ExtremeNumber => needs_an_extreme_number(case),
            Self::NoWayToRefuse => has_no_way_to_refuse(case),
            Self::DeepNesting => case.symptom == Symptom::StackOverflow && has_a_long_input(case),
            Self::DeclaredSize => trusts_a_size(case),
            Self::RoundTrip => case.symptom == Symptom::RoundTrip,
            Self::OwnCheck => fails_its_own_check(case),
            Self::StoredNumber => case.is_panic() && takes_a_range_for_granted(case),
            Self::NoExample => case.is_panic() && !promises_to_cope(case) && !docs::show_the_call(case),
        }
    }
}

/// Those that apply to `case`, strongest first.
pub fn applying_to(case: &Case<'_>) -> impl Iterator<Item = Rule> {
    // No use of safe functions may corrupt memory, however far-fetched.
    let excuses_a_crash = |rule: &Rule| matches!(rule, Rule::Documented | Rule::Environment | Rule::DeclaredSize);
    Rule::ALL.into_iter().filter(move |rule| (!is_a_crash(case) || excuses_a_crash(rule)) && rule.applies(case))
}

/// A second panic while the first unwinds also kills the process, but the fault is the first.
fn is_a_crash(case: &Case<'_>) -> bool {
    // The checks that a debug build adds to unsafe code.
    let is_undefined =
        pattern!(r"^(unsafe precondition|(null|misaligned) pointer dereference|trying to construct an enum)");
    case.symptom == Symptom::Crash && (case.witness.fault.place.is_empty() || is_undefined.is_match(case.message()))
}

fn has_a_long_input(case: &Case<'_>) -> bool {
    case.has(|it| it.value.content().is_some_and(|content| content.len() > LONGEST_SHORT_INPUT))
}

/// An earlier call took text or bytes that it could have refused.
fn has_accepted_input(case: &Case<'_>) -> bool {
    case.has(|it| !it.is_direct && it.is_input() && it.operation.wrapper.is_some())
}

/// The call that took `argument` can refuse, or has or declares checks of its own, so what it lets through is meant to work.
fn is_vetted(case: &Case<'_>, argument: &Argument<'_>) -> bool {
    let sources = &case.subject.sources;
    let checks = |function: &Function| sources.items_of(function).iter().any(|&item| sources.items[item].has_checks());
    argument.operation.wrapper.is_some()
        || argument.function.is_some_and(|it| checks(it) || docs::says(it, pattern!("panic")))
}

fn is_named_as_checked(case: &Case<'_>) -> bool {
    pattern!("^(checked|try|saturating|wrapping|overflowing)_").is_match(case.function.short_name())
}

/// A check that the caller was meant to pass, and not one of the library's own invariants.
fn is_an_explicit_check(case: &Case<'_>) -> bool {
    let (code, is_parser) = (case.code(), case.operation.wrapper.is_some() && case.reads_input());
    let is_setting = |it: &Argument<'_>| it.is_direct && it.param.name != "self" && !it.param.is_content();
    let is_named =
        |it: &Argument<'_>| code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == it.param.name);
    let has_a_message = !case.message().starts_with("assertion") || case.message().contains("right` failed: ");
    let is_debug_only = code.starts_with("debug_assert");
    let (is_deliberate, is_public) = (has_a_message && !is_debug_only, case.public_at(case.site()).is_some());
    match case.symptom {
        Symptom::Unimplemented => !is_parser || !case.can_succeed,
        // `#[track_caller]` puts the blame on the line that made the call.
        Symptom::Check if case.witness.fault.place.starts_with(harness::SOURCE) => true,
        // A function that can refuse its input may still insist on the order of calls, and on its settings.
        Symptom::Check | Symptom::Expectation if is_deliberate && case.is_at_entry() && case.has_steps() => true,
        Symptom::Check if is_parser => case.has(|it| is_setting(it) && is_named(it)),
        // A bare assertion about a value that an earlier call accepted comes too late for a precondition.
        Symptom::Check => {
            let may_be_blamed = |it: &Argument<'_>| it.is_particular_number() || !case.function.takes_self();
            is_deliberate
                || (is_public && (!is_debug_only || case.has(is_setting)))
                || (!case.can_refuse() && case.has(|it| is_setting(it) && may_be_blamed(it)))
        }
        Symptom::Expectation => !case.can_refuse() && (is_public || case.has(is_setting)),
        _ => false,
    }
}

fn needs_another_environment(case: &Case<'_>) -> bool {
    let yields = |site| {
        case.item_of(site)
            .is_some_and(|item| ["spin_loop", "yield_now", "park", "relax"].iter().any(|name| item.mentions(name)))
    };
    let waits = || {
        pattern!("^(wait|lock|recv|acquire)(_|$)").is_match(case.function.short_name())
            || case.frames.iter().any(yields)
    };
    pattern!("^exit status: |outside of a procedural macro|there is no reactor running|on non-wasm")
        .is_match(case.message())
        || case.witness.fault.place.contains("library/proc_macro/")
        || (case.symptom == Symptom::Hang && !case.reads_input() && waits())
}

fn has_a_bad_index(case: &Case<'_>) -> bool {
    let place = pattern!(
        r"(^|_)(i|j|at|mid|id|ix|idx|index|pos|position|offset|start|begin|end|from|to|row|col|column|bit|slot)\d?(_|$)"
    );
    let amount = pattern!(r"(^|_)(a|b|k|n|x|y|len|length|cnt|count|num|amt|amount)\d?(_|$)");
    let is_index = |it: &Argument<'_>| match catalog::shape_of(&it.param.ty) {
        Some(Shape::Int(int)) if !int.signed && int.bits >= 32 => {
            let is_into_something =
                it.function.is_some_and(Function::takes_self) || it.operation.params.iter().any(|param| param.slice);
            // A length of text may well count characters.
            let is_a_place = is_into_something && case.symptom != Symptom::CharBoundary;
            place.is_match(&it.param.name) || (is_a_place && amount.is_match(&it.param.name))
        }
        _ => pattern!("^std::ops::Range($|[^F]|From)|(ID|Id|Idx|Index|Handle|Offset)$").is_match(it.param.ty.path()),
    };
    // `None` is the usual answer to a bad index, unless the index comes beside the input that it points into.
    let is_trusted = !case.can_refuse() || case.reads_input();
    case.symptom != Symptom::DivisionByZero
        && case.has(|it| is_index(it) && if it.is_direct { is_trusted } else { it.operation.wrapper.is_none() })
}

/// Shrinking makes a buffer roomy and blank wherever the failure allows it.
fn is_a_short_buffer(argument: &Argument<'_>) -> bool {
    let Argument { operation, param, value, .. } = argument;
    let is_blank = value.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
    let is_output = pattern!("out|dst|dest|target|into").is_match(&param.name)
        || (is_blank && (!argument.is_input() || operation.wrapper.is_none()));
    operation.role == Role::Call && param.pass == Pass::Mutable && param.slice && is_output && !value.is_roomy_buffer()
}

fn asks_for_a_huge_size(case: &Case<'_>) -> bool {
    let reserves = pattern!("^(with_capacity|reserve)").is_match(case.function.short_name());
    // Nothing is as long as the limit of a `usize`.
    let is_past_any_size = |it: &Argument<'_>| it.param.ty.path() == "usize" && it.is_extreme();
    match case.symptom {
        Symptom::Memory if case.witness.fault.kind != Kind::Growth && !case.has(Argument::is_input) => true,
        Symptom::Hang | Symptom::Memory => case.has_huge_number || case.arguments.is_empty(),
        Symptom::Overflow if case.can_refuse() || case.message().contains("to subtract") => false,
        Symptom::Overflow => {
            reserves || (case.message().contains("to add") && case.has(is_past_any_size) && !shrinks_again(case))
        }
        _ => false,
    }
}

/// In `(low + high) / 2`, only a step on the way is too large.
fn shrinks_again(case: &Case<'_>) -> bool {
    case.symptom == Symptom::Overflow && case.code().contains(") / ")
}

/// An operator or its like, which has no way to say that its result does not fit.
fn is_arithmetic(case: &Case<'_>) -> bool {
    let function = case.function;
    let is_named = pattern!(r"^(add|sub|mul|div|rem|mod|pow\w?|neg|abs|shl|shr|recip|inv|sum|product)(_|$)|^count$");
    let is_on_a_number =
        function.owner.as_ref().is_some_and(|owner| matches!(catalog::shape_of(owner.referent()), Some(Shape::Int(_))));
    let is_like_an_operator =
        is_named.is_match(function.short_name()) || is_on_a_number || case.subject.api.has_a_checked_twin(function);
    catalog::is_operator(function)
        || (matches!(case.symptom, Symptom::Overflow | Symptom::DivisionByZero)
            && !(case.can_refuse() || case.reads_input())
            && is_like_an_operator)
}

/// It goes into a public field, or to a function that leaves its validity to the caller.
fn is_unchecked(argument: &Argument<'_>) -> bool {
    let waiver = pattern!(
        r"(without|not|n't|no) (\w+ )?(check|validat|verif)|unchecked|(caller|user)'?s? (must|is responsible)"
    );
    let waives =
        |maker: &Function| docs::says(maker, waiver) || (argument.operation.wrapper.is_none() && maker.is_raw());
    argument.operation.role == Role::Fields || (!argument.is_direct && argument.function.is_some_and(waives))
}

/// Any number can be printed, and one that goes straight to a function that can refuse can be refused.
fn needs_an_extreme_number(case: &Case<'_>) -> bool {
    let outgrows_its_type = pattern!("attempt to (shift|multiply)").is_match(case.message());
    let is_extreme = |it: &Argument<'_>| match it.value {
        Node::Float(value) => it.is_particular_number() && (*value != 0.0 || it.is_direct),
        Node::Int(value) => it.is_extreme() || (outgrows_its_type && *value != 0 && it.is_particular_number()),
        _ => false,
    };
    let is_answered_for = |it: &Argument<'_>| it.operation.wrapper.is_some() || (it.is_direct && case.reads_input());
    !(case.gives_text() || shrinks_again(case) || is_named_as_checked(case))
        && case.has(|it| is_extreme(it) && !is_answered_for(it))
}

/// It returns no `Result` or `Option`, so it can only panic at an invalid argument or at a list that is too short.
fn has_no_way_to_refuse(case: &Case<'_>) -> bool {
    let passes_on_an_error = case.message().contains("on an `Err` value") || case.symptom == Symptom::Expectation;
    let lacks_an_item =
        matches!(case.symptom, Symptom::OutOfBounds | Symptom::Assumption) || case.message().contains("to subtract");
    let is_a_list = |it: &Argument<'_>| it.param.ty.path() == "Vec" && !it.param.is_content();
    let is_too_short = lacks_an_item && case.has(is_a_list) && !case.has(Argument::is_input);
    let rules_out_an_argument = case.symptom == Symptom::Assumption
        && !case.has(Argument::is_input)
        && case.has(|it| it.is_direct && it.param.name != "self");
    !(promises_to_cope(case) || case.has_steps()) && (passes_on_an_error || is_too_short || rules_out_an_argument)
}

fn trusts_a_size(case: &Case<'_>) -> bool {
    match case.symptom {
        Symptom::Memory if case.witness.fault.kind == Kind::Growth || case.is_too_wide() => false,
        Symptom::Memory => !(case.can_refuse() && docs::show_the_call(case)),
        Symptom::Crash => case.has_huge_number && case.place_in_a_dependency().is_some(),
        _ => false,
    }
}

/// A check of the value's state, or an `unreachable!` that text or bytes lead to, is about the library and not its caller.
fn fails_its_own_check(case: &Case<'_>) -> bool {
    let is_written = (case.symptom == Symptom::Check && case.is_own)
        || (case.code().starts_with("unreachable!") && !case.reads_input());
    is_written && case.is_at_entry() && !case.has_steps() && case.has(|it| it.is_direct && it.param.name != "self")
}

/// A number that a constructor or setter stored unchecked, or one for a function that declares some panic. Such a number
/// is usually written once, in the caller's source, and fails on the first run.
fn takes_a_range_for_granted(case: &Case<'_>) -> bool {
    let is_taken_for_granted = |it: &Argument<'_>| {
        let Some(function) = it.function.filter(|_| it.param.is_number()) else { return false };
        let is_plain = matches!(it.value, Node::Int(1..=16) | Node::Float(0.5));
        // The standard collections all work with no capacity, and nobody means to divide by a stored zero.
        let is_a_fair_zero = *it.value == Node::Int(0)
            && (case.symptom == Symptom::DivisionByZero
                || it.param.name.contains("cap")
                || function.name.contains("capacity"));
        match (it.is_direct, function.takes_self()) {
            (true, _) => !is_plain && docs::says(function, pattern!("panic")),
            (false, true) => pattern!("^(set|with)_").is_match(function.short_name()) && !is_vetted(case, it),
            (false, false) => !is_plain && !is_a_fair_zero && !is_vetted(case, it),
        }
    };
    !case.gives_text() && !case.reads_input() && case.has(is_taken_for_granted)
}

/// Its signature, its name or an earlier call's `Ok` says that the input is the library's to deal with.
fn promises_to_cope(case: &Case<'_>) -> bool {
    // An iterator refuses through its items. Any `&str` may hold a wide character, and nobody slices to refuse one.
    case.can_refuse()
        || case.function.output.count(|ty| ty.path() == "Result") > 0
        || case.symptom == Symptom::CharBoundary
        || has_accepted_input(case)
        || is_named_as_checked(case)
}
