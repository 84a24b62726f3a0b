//! Panics that the library's code shows to be meant.

use super::case::{Case, Symptom, is_extreme, is_ordinary};
use super::pattern;
use super::positions::is_position;
use crate::harden::builtin::rust::api::{Bound, Function, Ty};
use crate::harden::builtin::rust::catalog::{self, Param, Role};
use crate::harden::builtin::rust::harness;
use crate::harden::builtin::rust::source::Item;
use forge_search::event::Kind;
use forge_search::plan::Shape;
use forge_search::program::Node;

/// Arithmetic that has no way to say that its result does not fit, and so panics as that of integers does.
pub fn is_arithmetic(case: &Case<'_>) -> bool {
    let (function, message) = (case.function, &case.witness.fault.message);
    let is_operator = catalog::is_operator(function) || ["Sum", "Product"].contains(&function.trait_name());
    let is_numeric = matches!(case.symptom, Symptom::Overflow | Symptom::DivisionByZero);
    let counts = function.trait_name() == "Iterator" && function.name == "count" && is_numeric;
    let has_full_counter = case.earlier_arguments().any(|(_, param, node)| is_extreme(param, node));
    if is_operator
        || counts
        || (is_numeric && case.subject.api.has_a_checked_twin(function))
        || (has_full_counter && message.contains("to add"))
    {
        return true;
    }
    let is_named = pattern!(r"^(add|sub|mul|div|rem|mod|pow\w?|neg|abs|shl|shr|recip|inv|sum|product)(_[a-z0-9_]+)?$")
        .is_match(function.short_name());
    let grows = pattern!("attempt to (add|multiply|shift left)").is_match(message);
    let is_too_large = case.has_extreme_integer() || (case.has_huge_number && case.is_at_entry());
    let scales_by_a_unit = case.is_at_entry() && pattern!(r"^[\w.()]+ \* [A-Z_]+\W*$").is_match(&case.code());
    let cannot_fit =
        ((grows && (is_too_large || scales_by_a_unit)) || (is_numeric && has_full_counter)) && !shrinks_again(case);
    let narrows = case.symptom == Symptom::Assumption && case.has_extreme_integer();
    let can_refuse = case.can_refuse();
    match () {
        () if can_refuse && (case.has_content() || checks_by_name(function)) => false,
        () if is_numeric && is_for_any_number(case) => true,
        () if can_refuse => false,
        () if is_named && !case.reads_content() && (is_numeric || !case.is_own) => true,
        () => {
            !case.has_content()
                && (narrows || (cannot_fit && !case.gives_text()) || message.contains("duration to instant"))
        }
    }
}

/// In `(low + high) / 2`, only a step on the way is too large.
pub fn shrinks_again(case: &Case<'_>) -> bool {
    let gives_a_size = pattern!("(^|_)(size|len|length|capacity|bound)$").is_match(case.function.short_name());
    pattern!(r" (/|%|>>) ").is_match(&case.code()) && !gives_a_size && !case.witness.fault.message.contains("to shift")
}

pub fn checks_by_name(function: &Function) -> bool {
    pattern!("^(checked|try|saturating|wrapping|overflowing)_").is_match(function.short_name())
}

/// The function is a method of the built-in numbers, or leaves the kind of number, and so its range, to the caller.
fn is_for_any_number(case: &Case<'_>) -> bool {
    let (function, generics) = (case.function, &case.function.generics);
    let is_number = |owner: &Ty| matches!(catalog::shape_of(owner.referent()), Some(Shape::Int(_) | Shape::Float(_)));
    let is_numeric = |bound: &Bound| pattern!("^(Num|Integer|PrimInt|Signed|Unsigned|Add|Mul)$").is_match(bound.name());
    // Arithmetic on a type parameter goes through a trait. That on a length or an index does not.
    let is_on_a_parameter = !generics.params.is_empty()
        && pattern!(r"ops/(arith|bit)\.rs|num-(traits|integer)").is_match(&case.witness.fault.backtrace);
    let is_stamped_out = pattern!(r"!\([iu](8|16|32|64|128|size)\b").is_match(&case.line()) && function.name != "from";
    !case.gives_text()
        && (function.owner.as_ref().is_some_and(is_number)
            || (is_on_a_parameter && generics.bounds.iter().any(|(_, bound)| is_numeric(bound)))
            || ((is_on_a_parameter || is_stamped_out) && !case.has_content()))
}

/// A check that the caller was meant to pass, and not one of the library's own invariants.
pub fn is_precondition(case: &Case<'_>) -> bool {
    let (code, message) = (case.code(), &case.witness.fault.message);
    let name = case.item_of(case.site()).map_or("", |item| &item.name);
    let is_guard = pattern!(r"assert|check|valid|verify|ensure|panic|fail|expect|unwrap").is_match(name);
    let is_deliberate =
        case.is_explained() && !(code.starts_with("debug_assert") && (case.has_content() || case.has_steps()));
    let mut settings = case.operation.params.iter().filter(|param| param.name != "self" && !param.is_content());
    let has_settings = settings.clone().next().is_some();
    let is_named = |param: &Param| case.code_names(param) || message.split([' ', '`']).any(|word| word == param.name);
    match (case.symptom, case.operation.wrapper) {
        // Even a function that can refuse its data may insist on its settings.
        (Symptom::Check, Some(_)) if case.is_parser() => {
            settings.any(is_named)
                || states_a_rule_for_one_input(case)
                || (is_deliberate && case.is_at_entry() && is_late(case) && case.has_steps())
        }
        (Symptom::Check, Some(_)) => case.public_at(case.site()).is_some() || is_deliberate || is_in_its_macro(case),
        (Symptom::Check, None) if !case.is_own && !code.starts_with("assert!") => !case.reads_content(),
        // A bare assertion deep down, on a value that an earlier call accepted, is too late for a precondition.
        (Symptom::Check, None) => {
            let is_public = case.public_at(case.site()).is_some() || (is_in_its_macro(case) && !case.gives_text());
            is_public || is_guard || is_deliberate || (has_settings && !is_late(case))
        }
        (_, None) => case.public_at(case.site()).is_some() || has_settings,
        (_, Some(_)) => false,
    }
}

/// `#[track_caller]` on every function up to the check puts the blame on the line that made the call.
pub fn blames_its_caller(case: &Case<'_>) -> bool {
    let is_explicit = match case.symptom {
        Symptom::Check => pattern!(r"^[\w:]+!").is_match(&case.code()),
        _ => !case.can_refuse(),
    };
    is_explicit && case.witness.fault.place.starts_with(harness::SOURCE)
}

/// A macro wrote the function, and all its code has the line of that macro's call.
fn is_in_its_macro(case: &Case<'_>) -> bool {
    let site = case.site();
    case.function.place.as_ref().is_some_and(|(file, line)| *file == site.file && *line == site.line)
}

/// It cannot refuse, and says "input must be UTF-8" or "width must not be 0" of something that the caller passed.
pub fn tells_the_caller_a_rule(case: &Case<'_>) -> bool {
    let message = case.witness.fault.message.to_lowercase().replace('`', "");
    let arguments = case.arguments();
    let is_passed = |subject: &str| {
        (case.is_own && ["input", "argument", "parameter"].contains(&subject))
            || arguments.iter().any(|(_, param, _)| param.name == subject)
    };
    let mut rules = pattern!(r"(\w+) (must|cannot|can't|may not|needs to|has to) ").captures_iter(&message);
    !case.can_refuse() && rules.any(|rule| is_passed(&rule[1]))
}

/// `assert!(min <= max)`, where the caller gave both.
pub fn compares_two_arguments(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_passed = |name: &str| arguments.iter().any(|(_, param, _)| param.is_number() && param.name == name);
    let code = case.code();
    let compared = pattern!(r"^assert!\((?:self\.)?(\w+) [<>]=? (?:self\.)?(\w+)[,)]").captures(&code);
    compared.is_some_and(|names| is_passed(&names[1]) && is_passed(&names[2]))
}

/// `debug_assert!(false, …)` stands beside a fallback, so the author has seen this case and chosen what it does.
pub fn only_warns_in_debug_builds(case: &Case<'_>) -> bool {
    pattern!(r"^(debug_assert!\(false\b|debug_(unwrap|expect|panic)\w*!)").is_match(&case.code())
}

/// The process chose its status, which one that a signal killed cannot do.
pub fn exits(case: &Case<'_>) -> bool {
    case.witness.fault.message.starts_with("exit status: ")
}

/// `decode(alphabet, input)` says "alphabet must not repeat a character".
fn states_a_rule_for_one_input(case: &Case<'_>) -> bool {
    let message = case.witness.fault.message.to_lowercase();
    let inputs: Vec<&Param> = case.operation.params.iter().filter(|param| param.is_content()).collect();
    let is_ruled = |param: &&Param| {
        let name = if param.name == "self" { case.function.trait_name().to_lowercase() } else { param.name.clone() };
        ["must", "should", "cannot"].iter().any(|verb| message.contains(&format!("{name} {verb}")))
    };
    inputs.len() > 1 && inputs.iter().any(is_ruled)
}

/// It hands its arguments to another crate's function of the same name, and so takes on that one's contract.
pub fn wraps_its_namesake(case: &Case<'_>) -> bool {
    !case.is_own
        && case.operation.wrapper.is_none()
        && !case.gives_text()
        && case.item_of(case.site()).is_some_and(|item| item.mentions(&item.name) && item.is_thin())
}

/// The failing call has ordinary arguments, so the trouble lies in its receiver.
fn is_late(case: &Case<'_>) -> bool {
    let is_ordinary = |node: &Node| is_ordinary(node) || node.content().is_some_and(|content| content.len() == 1);
    let mut own = case.own_arguments().skip(1);
    case.function.takes_self() && own.all(|(param, node)| is_ordinary(node) && !is_position(&param.name))
}

/// `replace` is `try_replace(..).unwrap()`, or `from` is `text.parse().unwrap()`, so the caller had the choice.
pub fn unwraps_its_fallible_twin(case: &Case<'_>) -> bool {
    let line = case.line();
    let name = case.item_of(case.site()).map_or("", |item| &item.name);
    let twins = [format!("try_{name}("), format!("checked_{name}("), format!("{name}_opt(")];
    let only_parses = pattern!(r"^(\w+\.(parse|try_into)\(\)|\w+::from_str\(&?\w+\))\.(unwrap|expect)\(.*\)$");
    case.operation.wrapper.is_none()
        && (twins.iter().any(|twin| line.contains(twin))
            || (["from", "new"].contains(&name) && only_parses.is_match(&line)))
}

/// A standard trait leaves no way to refuse: `from` passes on an error, or a collection of fixed capacity is overfilled.
pub fn has_to_unwrap_for_its_trait(case: &Case<'_>) -> bool {
    let function = case.function;
    match function.trait_name() {
        "From" => {
            case.witness.fault.message.contains("on an `Err` value") && (case.is_at_entry() || is_in_its_macro(case))
        }
        "FromIterator" | "Extend" => function.generics.params.iter().any(|param| param.constant.is_some()),
        _ => false,
    }
}

/// A conversion from a number has no way to refuse one, so it unwraps a refusal or ends its `match` with a panic.
pub fn refuses_a_number(case: &Case<'_>) -> bool {
    let params = &case.operation.params;
    let is_thin = case.item_of(case.site()).is_some_and(Item::is_thin);
    case.operation.wrapper.is_none()
        && !case.gives_text()
        && case.is_at_entry()
        && !params.is_empty()
        && params.iter().all(Param::is_number)
        && (is_thin || case.line().starts_with("_ =>"))
}

/// The function has an arm for the variant that it was given, and that arm says why it must not come.
pub fn refuses_a_variant(case: &Case<'_>) -> bool {
    let operations = &case.subject.catalog.operations;
    let is_a_variant =
        matches!(&*case.witness.program.args, [Node::Call(call)] if operations[call.op].role == Role::Constant);
    is_a_variant
        && !case.function.takes_self()
        && case.is_at_entry()
        && pattern!(r#"^\w+::\w+ => (unreachable|panic)!\(""#).is_match(&case.line())
}

/// The caller asked for that much, as with `Vec::with_capacity`.
pub fn reserves_room(case: &Case<'_>) -> bool {
    pattern!("^(with_capacity|reserve)").is_match(case.function.short_name())
        && case.operation.wrapper.is_none()
        && !case.witness.fault.message.contains("to subtract")
}

/// One request is too large even for input that is all zeros, so a setting asked for it, as for a password hash.
pub fn needs_that_much_for_any_input(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_blank = |node: &Node| node.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
    case.witness.fault.kind == Kind::Allocation
        && arguments.iter().all(|(.., node)| is_blank(node))
        && arguments.iter().any(|(_, param, _)| param.name != "self" && case.subject.api.is_local(param.ty.path()))
}

/// Its input states the size of its output, and a large output from a small input is its purpose.
pub fn decompresses(case: &Case<'_>) -> bool {
    pattern!("(de|un)compress|inflate").is_match(case.function.short_name())
        && pattern!(r"vec!\[|with_capacity|reserve|resize").is_match(&case.line())
}

/// It is meant to stay where it is until another thread has done its part, and the program has only one.
pub fn waits_for_another_thread(case: &Case<'_>) -> bool {
    let yields = |item: &Item| ["spin_loop", "yield_now", "park", "relax"].iter().any(|name| item.mentions(name));
    !case.reads_content()
        && (pattern!("^(wait|lock|recv|acquire)(_|$)").is_match(case.function.short_name())
            || case.frames.iter().filter_map(|site| case.item_of(site)).any(yields))
}

/// The function's first statement is the panic, or the panic is an `unreachable!` that no text or bytes led to.
pub fn is_a_stub(case: &Case<'_>) -> bool {
    let opens_the_body = |line: usize| case.item_of(case.site()).is_some_and(|item| line <= item.lines.start() + 1);
    let (line, message) = (case.line(), &case.witness.fault.message);
    (opens_the_body(case.site().line) && pattern!(r"^(unreachable|panic)!").is_match(&line))
        || (is_in_its_macro(case) && message.contains("unreachable code: "))
        || (!case.has_content() && message.contains("unreachable code"))
}
