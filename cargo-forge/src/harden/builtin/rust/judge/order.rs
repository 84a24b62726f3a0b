//! Methods that belong in a sequence, and were called out of it.

use super::case::{Case, Symptom};
use super::pattern;
use crate::harden::builtin::rust::api::Function;
use crate::harden::builtin::rust::catalog::{Operation, Param, Wrapper};
use forge_search::plan::Pass;
use forge_search::program::Node;

pub fn is_out_of_turn(case: &Case<'_>) -> bool {
    let is_callback = |operation: &Operation| {
        operation.params.first().is_some_and(|first| first.name == "self" && first.pass == Pass::Mutable)
            && !operation.params.iter().any(Param::is_content)
            && case.function_of(operation).is_some_and(|function| case.is_a_hook(function))
    };
    let line = case.line();
    let lacks_a_part = pattern!(r"self\.\w+(\.(as_ref|as_mut|take)\(\))?\.unwrap\(\)").is_match(&line);
    let is_being_set_up =
        case.calls().into_iter().filter(|call| call.function != case.operation.function).all(|call| {
            case.function_of(call).is_none_or(|function| !function.takes_self() || function.name.starts_with("set_"))
        });
    let is_too_soon = case.operation.wrapper.is_none()
        && (closes_what_is_not_open(case) || (lacks_a_part && (is_being_set_up || !case.has_steps())));
    let is_told_so = case.symptom == Symptom::Check
        && pattern!(r"(?i)(can ?not|can't|can only|must( not)?|should( not)?) (be called|call) ")
            .is_match(&case.witness.fault.message)
        && !case.reads_content();
    is_too_soon
        || is_told_so
        || (lacks_a_part && follows_the_end(case))
        || reads_on_after_an_error(case)
        || case.calls().into_iter().any(is_callback)
}

/// A decoder that has refused its input is left wherever the error found it.
fn reads_on_after_an_error(case: &Case<'_>) -> bool {
    let refused = case.witness.fault.refused_step.and_then(|op| case.subject.catalog.operations.get(op));
    let is_told_what_to_add = |step: &Operation| {
        let name = case.function_of(step).map_or("", Function::short_name);
        pattern!("^(try_)?(add|insert|push|set|remove|append|register)").is_match(name)
    };
    case.has_content()
        && refused.is_some_and(|step| step.wrapper == Some(Wrapper::Result) && !is_told_what_to_add(step))
}

/// An earlier `finish` or `close` on the receiver has taken out what this call needs.
fn follows_the_end(case: &Case<'_>) -> bool {
    let Some(Node::Call(receiver)) = case.witness.program.args.first() else { return false };
    let mut steps =
        receiver.steps.iter().filter_map(|step| case.function_of(&case.subject.catalog.operations[step.op]));
    steps.any(|step| pattern!("^(finish|finalize|close|shutdown)$").is_match(step.short_name()))
}

/// `close_group` with no `open_group` before it. Many calls can add what `pop` takes, so any one may be its opener.
fn closes_what_is_not_open(case: &Case<'_>) -> bool {
    let mut names = case.calls().into_iter().filter_map(|call| case.function_of(call)).map(Function::short_name);
    let is_opened = match case.function.short_name().split('_').next() {
        Some("pop") => true,
        Some("end" | "dedent" | "unindent" | "leave" | "exit" | "close") => {
            names.any(|name| pattern!("(^|_)(open|begin|start|enter|indent)(_|$)").is_match(name))
        }
        _ => return false,
    };
    // A stream that was fed text may be closed at any time.
    !case.has_steps() || !(is_opened || case.has_content())
}
