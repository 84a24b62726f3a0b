//! Arguments that no caller who knew the library would pass.

use super::case::{Case, Symptom, is_extreme, is_ordinary};
use super::pattern;
use crate::harden::builtin::api::{Function, Ty};
use crate::harden::builtin::catalog::{self, Operation, Param, Role, Wrapper};
use crate::harden::builtin::shared::plan::{Pass, Shape};
use crate::harden::builtin::shared::program::{Call, Node};
use std::collections::BTreeSet;

/// Up to here, a number is a plausible value of any setting but a count of bits.
pub const LARGEST_PLAIN_SETTING: i128 = 255;
/// A builder and its product, or a collection and its iterator, are two.
const MOST_TYPES: usize = 2;
const MOST_PARAMS: usize = 3;

pub fn is_position(name: &str) -> bool {
    let words = "i j k a b x y at to from mid id ix idx index indices indexes pos position offset start begin end range span \
        loc locs addr row col column bit slot len length cnt count n num amt amount";
    let is_listed = |part: &str| words.split_whitespace().any(|word| word == part.trim_end_matches(char::is_numeric));
    name.split('_').any(is_listed)
}

/// A place or places in something else.
fn is_index(param: &Param) -> bool {
    let item = if let ("Vec", [item]) = param.ty.parts() { item } else { &param.ty };
    match catalog::shape_of(item) {
        Some(Shape::Int(int)) if !int.signed && int.bits >= 32 => is_position(&param.name),
        _ if is_everything(param) => false,
        _ => pattern!("^std::ops::Range|(ID|Id|Idx|Index|Handle|Offset)$").is_match(param.ty.path()),
    }
}

/// `..` fits anything.
fn is_everything(param: &Param) -> bool {
    param.ty.path() == "std::ops::RangeFull"
}

fn is_container(param: &Param) -> bool {
    !param.is_number()
}

/// The program has a position in something that lacks it, and the library is not expected to refuse one.
pub fn is_misplaced(case: &Case<'_>) -> bool {
    (is_given_a_bad_position(case) && !asks_for_a_member(case))
        || has_stored_a_bad_position(case)
        || points_into_a_character(case)
        || lends_a_stray_cursor(case)
}

/// A position that is lent for writing is the library's to advance, and this one lies past all the text or inside a character.
fn lends_a_stray_cursor(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let holds = |node: &Node, at: usize| match node {
        Node::Text(text) => text.is_char_boundary(at),
        other => other.content().is_some_and(|content| at <= content.len()),
    };
    let is_stray = |at: i128| usize::try_from(at).is_ok_and(|at| !arguments.iter().any(|(.., node)| holds(node, at)));
    let mut own = case.operation.params.iter().zip(&case.witness.program.args);
    case.has_content()
        && own.any(|(param, node)| {
            param.pass == Pass::Mutable && is_index(param) && matches!(node, Node::Int(at) if is_stray(*at))
        })
}

/// A method changes its own text at a place inside a character, where those of `String` panic too.
fn points_into_a_character(case: &Case<'_>) -> bool {
    let is_inside = |at: i128| {
        case.earlier_arguments().any(|(.., node)| {
            matches!((node, usize::try_from(at)), (Node::Text(text), Ok(at)) if at < text.len() && !text.is_char_boundary(at))
        })
    };
    let mut own = case.operation.params.iter().zip(&case.witness.program.args);
    case.operation.params.first().is_some_and(|first| first.name == "self" && first.pass == Pass::Mutable)
        && own.any(|(param, node)| is_index(param) && matches!(node, Node::Int(at) if is_inside(*at)))
}

/// A set answers `false` for a number that it lacks.
fn asks_for_a_member(case: &Case<'_>) -> bool {
    ["contains", "contains_key", "remove"].contains(&case.function.short_name())
        && case.function.output.path() == "bool"
}

fn is_given_a_bad_position(case: &Case<'_>) -> bool {
    let is_accessor = pattern!(r"(^|_)(at|get|set|nth|index)(_|$)").is_match(case.function.short_name());
    let is_plain_method = case.function.takes_self() && case.operation.wrapper.is_none() && !case.reads_content();
    let falls_outside = case.symptom == Symptom::OutOfBounds || case.witness.fault.message.contains("to subtract");
    let is_index = |param: &Param| {
        let is_unsigned =
            matches!(catalog::shape_of(&param.ty), Some(Shape::Int(int)) if !int.signed && int.bits >= 32);
        let is_size = param.ty.referent().path() == "usize";
        is_index(param)
            || (is_unsigned && is_accessor && case.symptom == Symptom::OutOfBounds)
            || (is_size && is_plain_method && falls_outside)
    };
    let (params, wrapper) = (&case.operation.params, case.operation.wrapper);
    let longest = case.witness.program.args.iter().filter_map(Node::content).map(<[u8]>::len).max();
    let is_past_the_end = |(param, node): (&Param, &Node)| {
        let is_beyond = matches!((node, longest), (Node::Int(at), Some(length)) if *at > length as i128);
        is_index(param) && (is_beyond || (is_extreme(param, node) && case.symptom == Symptom::Overflow))
    };
    // `None` is the usual answer to one bad position. Several must also agree with one another, or with the data.
    let positions = params.iter().filter(|param| is_index(param)).count();
    let has_other_data = params.iter().any(|param| param.name != "self" && param.slice && !is_index(param));
    let is_trusted = match wrapper {
        None => positions > 0 && case.symptom != Symptom::DivisionByZero,
        Some(_) => {
            params.iter().any(|param| is_index(param) && is_container(param)) || (positions > 1 && has_other_data)
        }
    };
    let indexes_by = |param: &Param| !is_container(param) && case.code_names(param);
    let is_direct = case.symptom == Symptom::OutOfBounds && case.function.takes_self() && case.is_at_entry();
    (is_direct && wrapper != Some(Wrapper::Option) && params.iter().any(indexes_by))
        || (is_trusted && params.iter().any(is_container))
        || params.iter().zip(&case.witness.program.args).any(is_past_the_end)
}

/// The code only runs inside a procedural macro, an async runtime or a browser.
pub fn lacks_its_host(case: &Case<'_>) -> bool {
    let fault = &case.witness.fault;
    pattern!("outside of a procedural macro|there is no reactor running|on non-wasm").is_match(&fault.message)
        || fault.place.contains("library/proc_macro/")
}

/// No number can be written in base 0 or 1.
pub fn has_no_radix(case: &Case<'_>) -> bool {
    let is_radix = |param: &Param| ["base", "radix"].contains(&&*param.name) && param.is_number();
    case.arguments().iter().any(|(_, param, node)| is_radix(param) && matches!(node, Node::Int(0 | 1)))
}

/// A length or an offset was written straight into a public field.
pub fn has_forged_position(case: &Case<'_>) -> bool {
    case.arguments().iter().any(|(operation, param, _)| operation.role == Role::Fields && is_position(&param.name))
}

pub fn has_odd_field(case: &Case<'_>) -> bool {
    let is_empty = |param: &Param, node: &Node| match node {
        Node::Call(list) => param.ty.path() == "Vec" && list.args.is_empty(),
        literal => literal.content().is_some_and(<[u8]>::is_empty),
    };
    let is_odd = |param: &Param, node| (param.is_number() && !is_ordinary(node)) || is_empty(param, node);
    case.arguments().iter().any(|(operation, param, node)| operation.role == Role::Fields && is_odd(param, node))
}

/// A cursor or a span that was put outside its text fails at a later call.
fn has_stored_a_bad_position(case: &Case<'_>) -> bool {
    case.earlier_arguments().any(|(operation, param, _)| {
        let name = case.function_of(operation).map_or("", Function::short_name);
        let moves = pattern!("^(advance|skip|seek|back|set_pos)").is_match(name);
        let has_both_ends = ["start", "end"].iter().all(|end| operation.params.iter().any(|param| param.name == *end));
        let is_span =
            has_both_ends || (operation.params.iter().any(Param::is_content) && !case.vets_its_arguments(operation));
        let states_a_length = param.is_number() && pattern!("^set_(len|length|offset)$").is_match(name);
        (states_a_length && operation.wrapper.is_none() && case.symptom == Symptom::OutOfBounds)
            || (is_index(param) && (param.ty.path().starts_with("std::ops::Range") || moves || is_span))
    })
}

/// The search makes each argument by itself, so it cannot keep to a relation between them.
pub fn is_mismatched(case: &Case<'_>) -> bool {
    let arguments = case.arguments();
    let is_data = |param: &&Param| {
        param.slice || (param.pass == Pass::Shared && param.name != "self") || param.ty.path() == "Vec"
    };
    let joins_data = |operation: &Operation| {
        let data: Vec<&Param> = operation.params.iter().filter(is_data).collect();
        operation.role == Role::Call && data.len() > 1 && !data.iter().all(|param| param.is_content())
    };
    let own = case.operation.params.iter().zip(&case.witness.program.args);
    let lists = own.filter(|(param, _)| param.ty.path() == "Vec" && param.pass == Pass::Shared);
    let length = |(_, node): (_, &Node)| {
        if let Node::Call(list) = node { list.args.len() } else { node.content().map_or(0, <[u8]>::len) }
    };
    let lengths: BTreeSet<usize> = lists.map(length).collect();
    let compares_lengths = case.code().matches(".len()").count() > 1;
    let is_far_position = |(_, param, node): &(_, &Param, &Node)| is_position(&param.name) && is_extreme(param, node);
    // A number that is lent for writing holds what an earlier call left in it.
    let is_forged_state =
        |(_, param, node): &(_, &Param, &Node)| param.pass == Pass::Mutable && is_extreme(param, node);
    case.earlier_arguments().any(|(operation, ..)| joins_data(operation))
        || arguments.iter().any(is_forged_state)
        || has_foreign_handle(case)
        || contradicts_its_maker(case)
        || is_a_cursor_beside_its_text(case)
        || (lengths.len() > 1
            && case.symptom == Symptom::OutOfBounds
            && case.operation.wrapper.is_none()
            && case.is_at_entry())
        || (lengths.len() > 1 && case.symptom == Symptom::Check && case.operation.wrapper.is_none() && compares_lengths)
        || (case.has_steps() && arguments.iter().any(is_far_position))
}

/// A made-up closure gives the same answer each time, so a loop that waits for another never ends.
pub fn has_a_constant_callback(case: &Case<'_>) -> bool {
    pattern!(r"\|[_, ]*\| [^()]").is_match(&case.operation.template) && !case.reads_content()
}

/// `many(parser)` repeats a part that may take no input, and it is for the caller to give it one that does.
pub fn repeats_a_given_part(case: &Case<'_>) -> bool {
    let api = &case.subject.api;
    let Some(of_trait) = case.function.of_trait.as_ref().filter(|of_trait| api.is_local(&of_trait.path)) else {
        return false;
    };
    let is_a_part = |ty: &Ty| api.is_local(ty.path()) && api.implements(ty, of_trait.name());
    case.function.takes_self() && case.operation.params.first().is_some_and(|it| it.ty.parts().1.iter().any(is_a_part))
}

/// One call stored a place in a text, and this one is given a piece of that text and the place of the piece.
fn is_a_cursor_beside_its_text(case: &Case<'_>) -> bool {
    case.reads_content()
        && case.operation.params.iter().any(is_index)
        && case.earlier_arguments().any(|(_, param, _)| is_index(param))
}

/// A searcher was prepared for one `needle`, and is now given another.
fn contradicts_its_maker(case: &Case<'_>) -> bool {
    let is_specific = |param: &Param| {
        param.is_content()
            && !pattern!("^(.|self|str|string|text|input|data|bytes|buf|buffer|src|source|value|key|name|path)$")
                .is_match(&param.name)
    };
    let mut own = case.operation.params.iter().zip(&case.witness.program.args).filter(|(param, _)| is_specific(param));
    own.any(|(param, node)| {
        case.earlier_arguments().any(|(operation, earlier, given)| {
            let is_maker = operation.params.iter().all(|param| param.name != "self");
            is_maker && earlier.name == param.name && given.content() != node.content()
        })
    })
}

/// A method is given a key, a state or a position that came from another value of its receiver's type.
fn has_foreign_handle(case: &Case<'_>) -> bool {
    let operations = &case.subject.catalog.operations;
    let mut found = false;
    case.witness.program.each_call(&mut |call: &Call| {
        let params = &operations[call.op].params;
        let Some(receiver) = params.first().filter(|param| param.name == "self") else { return };
        let others = params.iter().skip(1).rev().zip(call.args.iter().rev());
        for (_, node) in others.filter(|(param, _)| param.ty.count(|ty| *ty == receiver.ty) == 0) {
            let Node::Call(maker) = node else { continue };
            maker.each_call(&mut |inner| {
                let mut takes = operations[inner.op].params.iter();
                found |= takes.any(|param| param.ty == receiver.ty && case.subject.api.is_local(param.ty.path()));
            });
        }
    });
    found
}

/// Shrinking makes a buffer roomy and blank wherever the fault allows it.
pub fn has_bad_buffer(case: &Case<'_>) -> bool {
    let blames_it = pattern!("capacity|buffer|space").is_match(&case.witness.fault.message);
    let line = case.line();
    let written = pattern!(r"^(\w+)\[[^\]]*\]( = |\.copy_from_slice|\.fill|$)").captures(&line);
    let buffers = case.arguments().into_iter().filter(|(_, param, _)| param.pass == Pass::Mutable);
    buffers.into_iter().any(|(operation, param, node)| {
        let has_input = operation.params.iter().any(|other| other != param && other.name != "self");
        let is_blank = node.content().is_none_or(|content| content.iter().all(|&byte| byte == 0));
        let is_named = pattern!("out|dst|dest|target|into").is_match(&param.name);
        let is_written = written.as_ref().is_some_and(|target| target[1] == *param.name);
        let is_output = is_named || (is_blank && (has_input || is_written || operation.wrapper.is_none()));
        let is_short = param.slice && !node.is_roomy_buffer() && operation.role == Role::Call;
        let is_dirty = is_named && !is_blank && case.symptom == Symptom::Check;
        // Shrinking empties a list that does not matter, so a parser's own check is not put down to one that it was built with.
        let is_a_bystander = node.content().is_none()
            && operation.function != case.operation.function
            && case.is_parser()
            && !matches!(case.symptom, Symptom::OutOfBounds | Symptom::Assumption | Symptom::Expectation);
        (is_output && is_short && !is_a_bystander) || is_dirty || (blames_it && node.content().is_some())
    })
}

/// A tolerance that cannot be met, a limit that was moved, or an odd number that an earlier call stored without looking at it.
pub fn has_wild_setting(case: &Case<'_>) -> bool {
    let is_unattainable = |(_, param, node): (&Operation, &Param, &Node)| {
        pattern!("accuracy|tol(erance)?$|eps(ilon)?$|precision|step|threshold").is_match(&param.name)
            && matches!(node, Node::Float(value) if !(1e-9..f64::INFINITY).contains(value))
    };
    let is_stored_unseen = |(operation, param, node): (&Operation, &Param, &Node)| {
        let is_integer = matches!(catalog::shape_of(&param.ty), Some(Shape::Int(_)));
        let largest = if case.witness.fault.message.contains("to shift") { 7 } else { LARGEST_PLAIN_SETTING };
        let is_odd = matches!(node, Node::Int(value) if is_integer && !(-largest..=largest).contains(value))
            || matches!(node, Node::Float(value) if !value.is_finite());
        let converts = case.function_of(operation).is_none_or(|function| function.of_trait.is_some());
        is_odd && !converts && !case.vets_its_arguments(operation)
    };
    let moves_a_limit = |(operation, _, node): (&Operation, &Param, &Node)| {
        let name = case.function_of(operation).map_or("", Function::short_name);
        matches!(node, Node::Int(_)) && pattern!("limit|max_").is_match(name) && operation.wrapper.is_none()
    };
    let lifts_a_limit = |(_, param, node): (&Operation, &Param, &Node)| {
        pattern!("limit|depth").is_match(&param.name) && matches!(node, Node::Int(value) if *value > 1000)
    };
    let drops_the_limits = |operation: &Operation| {
        let lifts = pattern!(r"(?i)limits?::(none|max)$|unlimited|(no|disable|without)_\w*limit");
        case.function_of(operation).is_some_and(|function| lifts.is_match(&function.label()))
    };
    let multiplies_huge_sizes = case.witness.fault.message.contains("to multiply")
        && case.earlier_arguments().filter(|(_, param, node)| is_extreme(param, node)).count() > 1;
    // Whatever a value holds, it can be printed, and whatever the settings, text can be refused.
    let must_cope = case.reads_content() || case.gives_text();
    case.arguments().into_iter().any(is_unattainable)
        || case.earlier_arguments().any(moves_a_limit)
        || (case.symptom > Symptom::RoundTrip && case.arguments().into_iter().any(lifts_a_limit))
        || (case.symptom > Symptom::RoundTrip && case.calls().into_iter().any(drops_the_limits))
        || (multiplies_huge_sizes && !case.gives_text())
        || (!must_cope && case.earlier_arguments().any(is_stored_unseen))
}

/// The program calls, out of turn, a method that belongs in a sequence.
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

/// Each further type or parameter brings rules of its own, and one of them has most likely been broken.
pub fn is_remote(case: &Case<'_>) -> bool {
    let mut types: BTreeSet<&Ty> = BTreeSet::new();
    case.witness.program.each_node(&mut |node| {
        let Node::Call(call) = node else { return };
        let operation = &case.subject.catalog.operations[call.op];
        let made = operation.output.iter().map(|(ty, _)| ty).filter(|ty| case.subject.api.is_local(ty.path()));
        types.extend(made.filter(|_| operation.role != Role::Constant));
    });
    let mut literals = case.arguments().into_iter().filter(|(_, _, node)| !matches!(node, Node::Call(_)));
    let only_parses = literals.next().is_some_and(|(_, param, _)| param.is_content()) && literals.next().is_none();
    let params = case.function.inputs.iter().filter(|(name, _)| name != "self").count();
    let is_plain_parser = case.is_parser() && !case.operation.params.iter().any(is_index);
    let is_low_level = params > MOST_PARAMS + usize::from(is_plain_parser);
    is_low_level || (types.len() > MOST_TYPES && !only_parses)
}
