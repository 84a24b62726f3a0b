//! Tells a dependency's own bug from the library's misuse of that dependency. No change to the library would mend the first.

use super::case::{Case, Symptom, dependency_place};
use super::pattern;

/// A function that is on the stack this often is part of the recursion.
const RECURRING: usize = 3;

pub fn is_at_fault(case: &Case<'_>) -> bool {
    match case.symptom {
        Symptom::StackOverflow => recurses_by_itself(case),
        symptom => symptom.is_panic() && slips_where_it_could_refuse(case),
    }
}

/// The backtrace is cut short, so the library is only in it if it takes part in the recursion.
fn recurses_by_itself(case: &Case<'_>) -> bool {
    let places = case.witness.fault.backtrace.lines().filter_map(|line| line.trim_start().strip_prefix("at "));
    let is_foreign = |place: &&str| dependency_place(place).is_some();
    case.frames.len() < RECURRING && places.filter(is_foreign).count() >= case.frames.len() + RECURRING * RECURRING
}

/// The library is ready for an error from the call, and gets a panic that nobody wrote.
fn slips_where_it_could_refuse(case: &Case<'_>) -> bool {
    let is_unwritten =
        pattern!(r"^(attempt to |called `|index out of bounds|(\w+ )?(byte|slice) index|range \w+ index)");
    let handles_an_error = pattern!(r"^(\?|\.(map_err|ok|ok_or\w*|or_else|is_ok|is_err|(with_)?context)\()");
    case.place_in_a_dependency().is_some()
        && is_unwritten.is_match(&case.witness.fault.message)
        && after_the_call(&case.code_onwards()).is_some_and(|rest| handles_an_error.is_match(rest))
}

fn after_the_call(code: &str) -> Option<&str> {
    let mut depth = 0;
    let end = code.find(|char| {
        depth += i32::from(char == '(') - i32::from(char == ')');
        char == ')' && depth == 0
    });
    Some(&code[end? + 1..])
}
