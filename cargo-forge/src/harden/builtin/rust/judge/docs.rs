//! Reads what a library's documentation and examples say about a call.

use super::case::{Case, Symptom};
use super::pattern;
use crate::harden::builtin::rust::Subject;
use crate::harden::builtin::rust::api::{Function, last_segment};
use regex::Regex;

/// The prose of the docs, without examples and without promises not to panic.
fn prose(docs: &str) -> String {
    let text = docs.split("```").step_by(2).collect::<String>().to_lowercase();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let denial =
        pattern!(r"(not|never|n't|without|instead of|rather than|no) (\w+ )?panic\w*|panic-free|non-panicking");
    denial.replace_all(&text, "").into_owned()
}

pub fn says(function: &Function, phrase: &Regex) -> bool {
    phrase.is_match(&prose(&function.docs))
}

/// Whether the docs speak of a panic, and from there on of `topic`.
fn declares(docs: &str, topic: &Regex) -> bool {
    prose(docs).split(". ").skip_while(|sentence| !sentence.contains("panic")).any(|sentence| topic.is_match(sentence))
}

pub fn declare_the_failure(case: &Case<'_>) -> bool {
    let (function, must_cope) = (case.function, case.can_refuse() || case.reads_input());
    // Where input is to be handled, a declared panic has to be about the kind of thing that went wrong.
    let topic = match case.symptom {
        Symptom::StackOverflow => return says(function, pattern!("stack overflow|overflow the stack")),
        Symptom::Hang | Symptom::Memory => {
            return says(function, pattern!("infinite|forever|never (return|end|termin)"));
        }
        Symptom::Crash => return says(function, pattern!("abort")),
        Symptom::RoundTrip => {
            return says(
                function,
                pattern!(r"(not|n't) (\w+ ){0,3}(the original|round.?trip|reversible)|irreversible"),
            );
        }
        _ if !must_cope => pattern!(""),
        Symptom::Overflow => {
            pattern!(r"flow|too (large|big|small)|exceed|range|bounds|fit|negative|zero|\b0\b|less|greater")
        }
        Symptom::DivisionByZero => pattern!(r"zero|\b0\b|empty"),
        Symptom::OutOfBounds => pattern!(r"bounds|range|length|\blen\b|small|short|large|empty|index|size|enough"),
        Symptom::CharBoundary => pattern!(r"boundar|ascii|utf-?8"),
        _ => pattern!(""),
    };
    // A parser that hands bad input to a function that may panic is at fault itself.
    let mut callees = case.frames.iter().filter(|_| !must_cope).filter_map(|site| case.public_at(site));
    let requirement = pattern!(
        r"\b((must|should) (not |only )?(be|have|contain)|assume[sd]?|precondition|(caller|user)'?s? (must|is responsible))\b"
    );
    declares(&function.docs, topic)
        || callees.any(|callee| declares(&callee.docs, topic))
        || pattern!(r"(^|_)(unwrap|expect|assert|must|strict|panic)(_|$)").is_match(function.short_name())
        || (!case.can_refuse() && says(function, requirement))
}

/// An example calls it, or the library has none and so has not said which of its functions are for everyday use.
pub fn show_the_call(case: &Case<'_>) -> bool {
    let subject = case.subject;
    // The standard library's documentation shows how to use the methods of its traits.
    let is_own = |function: &&Function| function.of_trait.as_ref().is_none_or(|it| subject.api.is_local(&it.path));
    let is_shown = |function: &Function| is_in_an_example(subject, function);
    let is_called = match is_own(&case.function) {
        true => is_shown(case.function),
        false => case.functions().filter(is_own).all(is_shown),
    };
    is_called || !subject.api.functions.iter().filter(is_own).any(is_shown)
}

fn is_in_an_example(subject: &Subject<'_>, function: &Function) -> bool {
    let (examples, name) = (&subject.sources.examples, function.short_name());
    match &function.owner {
        _ if function.docs.contains("```") => true,
        Some(owner) if !function.takes_self() && !function.is_static_blanket() => {
            examples.mention(&[last_segment(owner.referent().path()), name])
        }
        _ => examples.mention(&[name]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_declared_panic_on_the_topic_counts() {
        let zero = pattern!("zero");
        assert!(declares("Divides.\n\n# Panics\n\nIf `by` is\nzero.", zero));
        assert!(!declares("Gives zero for nothing. Panics if it is too long.", zero));
        assert!(!declares("It will never panic, even for zero.", zero));
        assert!(!declares("```\npanic!(\"zero\");\n```", zero));
    }
}
