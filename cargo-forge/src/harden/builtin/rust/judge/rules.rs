//! Tells a bug from a caller's mistake, and ranks bugs.

use super::case::{Case, Symptom};
use super::{intent, misuse, order, positions, promises};
use crate::severity::Severity;
use forge_search::event::Kind;

/// Why a fault is not held against the library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Documented,
    Precondition,
    Unimplemented,
    Position,
    Buffer,
    Arithmetic,
    Proportional,
    Fields,
    Unchecked,
    Mismatch,
    Order,
    Wait,
    Exit,
    Host,
    Setting,
    Remote,
    Habit,
    Obscure,
    FarNumber,
    Domain,
    OddNumber,
    MisshapenList,
    NestedLists,
    Deprecated,
    ForeignTrait,
    Upstream,
    Limit,
    Placeholder,
    NoOtherAnswer,
    Involved,
    Groundless,
    Name,
    Settings,
    Blank,
    Garbled,
    OneWay,
    Lossy,
}

impl Excuse {
    /// The library panics where its caller slips, and means to.
    pub fn shows_trust(self) -> bool {
        matches!(self, Self::Documented | Self::Precondition | Self::Position | Self::Arithmetic | Self::Mismatch)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Documented => "the documentation declares it",
            Self::Precondition => "a deliberate check of a precondition",
            Self::Unimplemented => "marked as not implemented",
            Self::Position => "a position out of range, which panics by convention",
            Self::Buffer => "a buffer of the wrong length",
            Self::Arithmetic => "arithmetic that panics as that of integers does",
            Self::Proportional => "work or memory in proportion to a huge argument",
            Self::Unchecked => "a value from a function that says it checks nothing",
            Self::Mismatch => "arguments that were meant to belong together",
            Self::Order => "a call out of turn",
            Self::Wait => "it waits for another thread",
            Self::Exit => "it exits the process, as a parser of command lines may",
            Self::Host => "it needs a host that a test lacks, such as the compiler or an async runtime",
            Self::Setting => "a setting out of range, which the library takes on trust",
            Self::Remote => "it takes many values, any of which may be a misuse",
            Self::Habit => "undocumented, in a library that often answers misuse with a panic",
            Self::Obscure => "reached only through calls that no example shows",
            Self::FarNumber => "it takes a number far beyond those in ordinary use",
            Self::Domain => "a number outside the domain of a calculation that has no way to refuse it",
            Self::OddNumber => "an odd number, with no sign that it is meant to work there",
            Self::MisshapenList => "it takes a list that is empty, ragged or too short",
            Self::NestedLists => "it takes lists of lists, whose entries may have to agree",
            Self::Deprecated => "the function is deprecated",
            Self::ForeignTrait => "a method of another crate's trait, which has its own rules",
            Self::Upstream => "a bug in a dependency, to be reported there",
            Self::Limit => "a limit that the library sets on purpose",
            Self::Placeholder => "a default or a constant that stands in for a real value",
            Self::NoOtherAnswer => {
                "an `unwrap` or a check, or too little input, in a function that has no way to refuse"
            }
            Self::Involved => {
                "it takes several inputs, or a reader that is moved by hand, and their rules are unwritten"
            }
            Self::Groundless => "a panic that may be an unwritten precondition, in a function that no example shows",
            Self::Name => "a round trip of a name that may be printed for people",
            Self::Blank => "a round trip of a value that prints as nothing",
            Self::Garbled => "a round trip of mere punctuation, which a lenient parser let through",
            Self::Lossy => "an encoding that replaces what it cannot hold",
            Self::OneWay => "no value makes the round trip, so none is promised",
            Self::Fields => "public fields set to values that no constructor gives",
            Self::Settings => "a round trip under settings that may not allow one",
        }
    }
}

/// How the function behaved in the rest of the search.
pub struct Conduct {
    /// It needs time or memory in proportion to a number.
    pub scales: bool,
    pub can_succeed: bool,
}

pub fn judge(case: &Case<'_>, conduct: Conduct) -> Result<Severity, Excuse> {
    let excuse = if case.symptom == Symptom::RoundTrip { round_trip_excuse } else { excuse };
    excuse(case, &conduct).map_or_else(|| Ok(severity(case)), Err)
}

fn round_trip_excuse(case: &Case<'_>, conduct: &Conduct) -> Option<Excuse> {
    const REPLACEMENT_CHARACTER: &str = "239, 191, 189";
    match () {
        () if case.arguments().len() > case.operation.params.len() => Some(Excuse::Settings),
        () if promises::disowns_the_round_trip(case) => Some(Excuse::Documented),
        () if !conduct.can_succeed => Some(Excuse::OneWay),
        () if case.witness.fault.message.contains(r#"failed: "" "#) => Some(Excuse::Blank),
        () => case.witness.fault.message.contains(REPLACEMENT_CHARACTER).then_some(Excuse::Lossy),
    }
}

fn excuse(case: &Case<'_>, conduct: &Conduct) -> Option<Excuse> {
    use Symptom::*;
    let is_panic = case.symptom.is_panic();
    let blames_content = (case.reads_content() || case.symptom == CharBoundary)
        && !(case.symptom == Check && case.code().contains("self."))
        && !positions::has_forged_position(case);
    Some(match case.symptom {
        _ if misuse::lacks_its_host(case) => Excuse::Host,
        Crash if intent::exits(case) => Excuse::Exit,
        Unimplemented if !case.is_parser() || !conduct.can_succeed => Excuse::Unimplemented,
        Hang | Memory if case.has_huge_number || case.arguments().is_empty() => Excuse::Proportional,
        Memory if case.witness.fault.kind != Kind::Growth && !case.has_content() => Excuse::Proportional,
        Memory if intent::needs_that_much_for_any_input(case) => Excuse::Proportional,
        Memory | Overflow if intent::reserves_room(case) => Excuse::Proportional,
        Memory if case.witness.fault.backtrace.contains("io/cursor.rs") => Excuse::Proportional,
        Memory if intent::decompresses(case) || case.has_long_input() => Excuse::Proportional,
        _ if promises::is_documented(case) => Excuse::Documented,
        Hang | Memory | DivisionByZero if misuse::has_no_radix(case) => Excuse::Arithmetic,
        Overflow | OutOfBounds | Assumption if conduct.scales && case.has_extreme_integer() => Excuse::Proportional,
        Check | Expectation if intent::is_precondition(case) => Excuse::Precondition,
        Check | Expectation if intent::blames_its_caller(case) => Excuse::Precondition,
        Check | Expectation if intent::tells_the_caller_a_rule(case) => Excuse::Precondition,
        Check if intent::compares_two_arguments(case) => Excuse::Precondition,
        Check if intent::only_warns_in_debug_builds(case) => Excuse::Precondition,
        Assumption | Expectation if intent::unwraps_its_fallible_twin(case) => Excuse::Precondition,
        Assumption | Expectation if intent::has_to_unwrap_for_its_trait(case) => Excuse::Precondition,
        Assumption | Expectation | Check if intent::refuses_a_number(case) => Excuse::Precondition,
        Assumption | Check if intent::refuses_a_variant(case) => Excuse::Precondition,
        _ if is_panic && intent::wraps_its_namesake(case) => Excuse::Precondition,
        Assumption | Check if !conduct.can_succeed && intent::is_a_stub(case) => Excuse::Unimplemented,
        _ if is_panic && intent::is_arithmetic(case) => Excuse::Arithmetic,
        _ if is_panic && positions::is_misplaced(case) => Excuse::Position,
        _ if is_panic && misuse::is_mismatched(case) => Excuse::Mismatch,
        _ if is_panic && misuse::has_bad_buffer(case) => Excuse::Buffer,
        _ if case.sets_fields() && (!blames_content || case.has_huge_number || misuse::has_odd_field(case)) => {
            Excuse::Fields
        }
        _ if promises::has_unchecked_value(case) => Excuse::Unchecked,
        // No use of safe functions may corrupt memory, however far-fetched.
        Crash => return None,
        Hang if intent::waits_for_another_thread(case) => Excuse::Wait,
        Hang if misuse::has_a_constant_callback(case) => Excuse::Mismatch,
        Hang | Memory if misuse::repeats_a_given_part(case) => Excuse::Mismatch,
        _ if order::is_out_of_turn(case) => Excuse::Order,
        _ if misuse::has_wild_setting(case) => Excuse::Setting,
        _ if misuse::is_remote(case) => Excuse::Remote,
        _ => return None,
    })
}

/// Nothing in the function's signature promises that it copes with any argument.
pub fn is_doubtful(case: &Case<'_>) -> bool {
    // `From` and `Default` are only constructors under another name.
    let of_trait = case.function.of_trait.as_ref().filter(|of_trait| !["From", "Default"].contains(&of_trait.name()));
    let is_standard = of_trait.is_some_and(|of_trait| !case.subject.api.is_local(&of_trait.path));
    case.symptom.is_panic()
        && case.operation.wrapper.is_none()
        && !(case.reads_content() || case.gives_text() || is_standard || case.symptom == Symptom::CharBoundary)
}

pub fn severity(case: &Case<'_>) -> Severity {
    let (is_panic, is_fallible) = (case.symptom.is_panic(), case.operation.wrapper.is_some());
    let is_at_a_limit = case.has_extreme_integer() && (!is_fallible || case.symptom == Symptom::Overflow);
    match () {
        () if case.symptom == Symptom::RoundTrip || case.sets_fields() || is_at_a_limit => Severity::Low,
        () if case.has_huge_number && (case.reads_content() || !is_fallible) => Severity::Medium,
        () if is_fallible || (case.has_content() && !is_panic) => Severity::High,
        () => Severity::Medium,
    }
}
