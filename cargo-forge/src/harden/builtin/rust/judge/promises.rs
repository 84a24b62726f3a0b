//! Reads what a library's documentation says about panics.

use super::case::{Case, Symptom, is_ordinary};
use super::pattern;
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{Operation, Param, Wrapper};
use forge_search::program::Node;
use regex::Regex;
use std::collections::BTreeSet;

/// The prose of the docs, without examples and without promises not to panic.
fn prose(docs: &str) -> String {
    let text = docs.split("```").step_by(2).collect::<String>().to_lowercase();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let denial =
        pattern!(r"(not|never|n't|without|instead of|rather than|no) (\w+ )?panic\w*|panic-free|non-panicking");
    denial.replace_all(&text, "").into_owned()
}

/// Whether the docs speak of a panic, and from there on of `topic`.
fn declares(docs: &str, topic: &Regex) -> bool {
    prose(docs).split(". ").skip_while(|sentence| !sentence.contains("panic")).any(|sentence| topic.is_match(sentence))
}

pub fn declares_a_panic(function: &Function) -> bool {
    says(function, pattern!("panic"))
}

fn says(function: &Function, phrase: &Regex) -> bool {
    phrase.is_match(&prose(&function.docs))
}

pub fn is_documented(case: &Case<'_>) -> bool {
    let (function, is_fallible) = (case.function, case.operation.wrapper.is_some());
    let owner = function.owner.as_ref().and_then(|owner| case.subject.api.types.get(owner.referent().path()));
    // A declared panic excuses a slip only if it may be the one that is meant.
    let topic = match case.symptom {
        Symptom::StackOverflow => return says(function, pattern!(r"stack overflow|overflow the stack")),
        Symptom::Hang | Symptom::Memory => {
            let has_no_end =
                |owner: &str| pattern!(r"\b(endless|infinite|indefinite)(ly)?\b|forever").is_match(&prose(owner));
            return says(function, pattern!(r"infinite|forever|never (return|end|termin)"))
                || (!case.has_content() && owner.is_some_and(|owner| has_no_end(&owner.docs)))
                || breaks_a_stated_rule(case);
        }
        Symptom::Crash => return says(function, pattern!(r"abort")),
        _ if !is_fallible && !case.reads_content() => pattern!(""),
        Symptom::Overflow => {
            pattern!(r"flow|too (large|big|small)|exceed|range|bounds|fit|negative|zero|\b0\b|less|greater")
        }
        Symptom::DivisionByZero => pattern!(r"zero|\b0\b|empty"),
        Symptom::OutOfBounds => pattern!(r"bounds|range|length|\blen\b|small|short|large|empty|index|size|enough"),
        Symptom::CharBoundary => pattern!(r"boundar|ascii|utf-?8"),
        _ => pattern!(""),
    };
    // A parser that hands bad input to a function that may panic is at fault itself.
    let on_stack = case.frames.iter().filter_map(|site| case.public_at(site));
    let passes_its_input_on = case.is_a_thin_wrapper() && case.symptom == Symptom::Check;
    let mut callees = on_stack.filter(|_| !is_fallible && (!case.reads_content() || passes_its_input_on));
    let calls = case.calls().into_iter().filter_map(|operation| case.function_of(operation));
    let warning = pattern!(
        r"(later|subsequent\w*|may|will|can) (\w+ ){0,3}(cause|lead to|result in) (\w+ ){0,2}(panic|fail)|(must|should) (not|only) be called"
    );
    let is_explicit = matches!(case.symptom, Symptom::Check | Symptom::Expectation);
    // For a parser, a passing word in its type's docs is too little. A section and a check with a message are enough.
    let is_worded = case.symptom == Symptom::Check && case.is_explained() && !case.code().starts_with("debug_assert");
    let requirement = pattern!(
        r"\b(must (not )?(be|have|contain)|assume[sd]?|precondition|unspecified|(caller|user)'?s? (must|is responsible|responsibility))\b"
    );
    let settings = case.operation.params.iter().filter(|param| param.name != "self" && !param.is_content());
    let mut settings = settings.filter_map(|param| Regex::new(&format!(r"`{}\b", regex::escape(&param.name))).ok());
    let is_another = has_passed_the_declared_check(case) || is_far_from_the_declared_limit(case);
    (declares(&function.docs, topic) && !is_another)
        || models(case).any(|model| declares(&model.docs, topic))
        || (!case.reads_content()
            && !is_another
            && case.operation.wrapper != Some(Wrapper::Option)
            && settings.any(|name| declares(&function.docs, &name)))
        || pattern!(r"(^|_)(unwrap|expect|assert|must|strict|panic)(_|$)").is_match(function.short_name())
        || callees.any(|callee| declares(&callee.docs, topic) && !(callee.place == function.place && is_another))
        || (!case.is_parser() && is_explicit && owner.is_some_and(|owner| declares(&owner.docs, topic)))
        || (is_worded && owner.is_some_and(|owner| pattern!(r"(?m)^\s*#+ Panics?\s*$").is_match(&owner.docs)))
        || (!case.reads_content() && case.symptom == Symptom::Check && declares(&case.subject.api.docs, topic))
        || breaks_a_stated_rule(case)
        || changes_what_must_stay(case)
        || is_declared_internal(case)
        || calls.into_iter().any(|call| says(call, warning))
        || ((!is_fallible || (case.symptom == Symptom::Check && (case.is_explained() || case.has_steps())))
            && says(function, requirement))
}

/// The docs give one condition and the function asserts it, so a slip further down its body is another panic.
fn has_passed_the_declared_check(case: &Case<'_>) -> bool {
    let (site, text) = (case.site(), prose(&case.function.docs));
    let declaration = text.split_once("panic").map_or("", |(_, rest)| rest);
    let has_one_condition = pattern!(r"\b(if|when|unless)\b").find_iter(declaration).count() == 1
        && !pattern!(r"\b(or|also|following|overflow\w*)\b| [-*] ").is_match(declaration);
    let asserts = |line: usize| case.subject.sources.code_at(&site.file, line, 1).starts_with("assert");
    matches!(case.symptom, Symptom::OutOfBounds | Symptom::Overflow | Symptom::DivisionByZero | Symptom::CharBoundary)
        && has_one_condition
        && case.is_at_entry()
        && case.item_of(site).is_some_and(|item| (*item.lines.start()..site.line).any(asserts))
}

/// The docs name only a count that no `usize` holds, which a short series of calls with small numbers cannot reach.
fn is_far_from_the_declared_limit(case: &Case<'_>) -> bool {
    let text = prose(&case.function.docs);
    let declaration = text.split_once("panic").map_or("", |(_, rest)| rest);
    pattern!(r"\b(if|when|unless)\b").find_iter(declaration).count() == 1
        && pattern!(r"(overflows|exceeds) (an? )?`?[iu]size").is_match(declaration)
        && !pattern!(r"\b(or|also|following)\b").is_match(declaration)
        && !case.has_huge_number
}

/// The README or the crate's front page says that untrusted input may cause a panic.
pub fn disowns_untrusted_input(case: &Case<'_>) -> bool {
    [&case.subject.sources.readme, &case.subject.api.docs].into_iter().any(|docs| warns_of_untrusted_input(docs))
}

fn warns_of_untrusted_input(docs: &str) -> bool {
    prose(docs).split(". ").any(|sentence| {
        pattern!(r"\b(may|can|will|might|could) panic").is_match(sentence)
            && pattern!("untrusted|malicious").is_match(sentence)
    })
}

pub fn disowns_the_round_trip(case: &Case<'_>) -> bool {
    says(case.function, pattern!(r"(not|n't) (\w+ ){0,3}(the original|round.?trip|reversible)|irreversible"))
}

/// The functions that the docs of this one call it the same as. One that returns another type may panic where it must not.
fn models<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Function> {
    let (function, text) = (case.function, prose(&case.function.docs));
    let reference = pattern!(
        r"\b(see( also)?|same (\w+ )?as|like|(similar|equivalent|identical) to|(alias|shorthand) (of|for)) [\[`]+(\w+::)*(?<name>\w+)"
    );
    let names: Vec<String> = reference.captures_iter(&text).map(|found| found["name"].to_owned()).collect();
    case.subject.api.functions.iter().filter(move |other| {
        other.owner == function.owner
            && other.output.path() == function.output.path()
            && names.iter().any(|name| name == other.short_name())
    })
}

/// The docs say what an argument must be, and the program's is no ordinary one.
fn breaks_a_stated_rule(case: &Case<'_>) -> bool {
    let rule = pattern!(
        r"\b(must|should|needs? to|ha(s|ve) to|required to|expected to) (\w+ )?(be|have|contain|lie|fit|exceed)\b"
    );
    let rules_out_one = pattern!(r"\b(must|should) be (at least [2-9]|(greater|more|larger) than [1-9])");
    let breaks = |(operation, param, node): (&Operation, &Param, &Node)| {
        let names_it = |sentence: &str| {
            sentence.split(|char: char| !char.is_alphanumeric() && char != '_').any(|word| word == param.name)
        };
        let is_ruled = |function: &Function, rule: &Regex| {
            prose(&function.docs).split(". ").any(|it| rule.is_match(it) && names_it(it))
        };
        let is_setting = param.name != "self" && param.name.len() > 1 && !param.is_content();
        let is_odd = if param.is_number() { !is_ordinary(node) } else { param.slice };
        let is_broken = |function| {
            (is_odd && is_ruled(function, rule)) || (*node == Node::Int(1) && is_ruled(function, rules_out_one))
        };
        is_setting && case.function_of(operation).is_some_and(is_broken)
    };
    says(case.function, pattern!(r"(must|should) (only (contain|consist)|(contain|consist of) only)"))
        || case.arguments().into_iter().any(breaks)
}

/// The docs ask for the same text at each call, and the program has two.
fn changes_what_must_stay(case: &Case<'_>) -> bool {
    let inputs = case.arguments().into_iter().filter(|(_, param, _)| param.is_content());
    let contents: BTreeSet<&[u8]> = inputs.filter_map(|(.., node)| node.content()).collect();
    contents.len() > 1 && says(case.function, pattern!(r"\b(always|must|should) (\w+ ){1,3}(same|identical)\b"))
}

fn is_declared_internal(case: &Case<'_>) -> bool {
    let warning = pattern!(
        r"internal use|internal (trait|api|function|helper)|not be (used|called) directly|(this|it) is an implementation detail|not part of the public api"
    );
    case.calls().into_iter().filter_map(|operation| case.function_of(operation)).any(|function| says(function, warning))
}

/// The program made a value with a function that leaves its validity to the caller.
pub fn has_unchecked_value(case: &Case<'_>) -> bool {
    let waiver = pattern!(
        r"(without|not|n't|no) (\w+ )?(check|validat|verif)|unchecked|(caller|user)'?s? (must|is responsible)"
    );
    case.earlier_arguments().any(|(operation, ..)| {
        // Whatever plain numbers a value was put together from, it can be printed.
        let is_printed =
            case.gives_text() && operation.params.iter().all(|it| it.is_number() || it.ty.path() == "bool");
        let is_raw = |maker: &Function| maker.is_raw() && !(is_printed && maker.short_name() == "from_parts");
        let is_unchecked = |maker| says(maker, waiver) || (operation.wrapper.is_none() && is_raw(maker));
        case.function_of(operation).is_some_and(is_unchecked)
    })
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

    #[test]
    fn a_boast_about_untrusted_input_is_no_warning() {
        assert!(warns_of_untrusted_input("It is fast. It may\npanic on untrusted input."));
        assert!(!warns_of_untrusted_input("It will not panic on untrusted input."));
        assert!(!warns_of_untrusted_input("It is fit for untrusted input. `get` may panic."));
    }
}
