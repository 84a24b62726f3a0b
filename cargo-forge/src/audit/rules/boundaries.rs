//! Finds careless error handling: swallowed errors, made-up fallback results and unchecked outside input.

use super::{Hit, Rule, RuleInput, taint};
use crate::audit::source::constant::{Constant, unwrapped};
use crate::audit::source::{Lang, Literal, Source, assignment, field, statements};
use crate::audit::special::surprise::bits;
use crate::severity::Severity;
use crate::syntax::named_children;
use tree_sitter::Node;

static SWALLOWED: Rule = Rule {
    id: "boundary/swallowed-error",
    severity: Severity::Medium,
    title: "every error here is dropped without a trace",
    fix: "catch only the error that you expect, or pass it on",
};
static MADE_UP: Rule = Rule {
    id: "boundary/made-up-result",
    severity: Severity::Medium,
    title: "every error here is answered with made-up data",
    fix: "let the caller know that it failed, or catch only the error that has this default",
};
static UNCHECKED: Rule = Rule {
    id: "boundary/unchecked-input",
    severity: Severity::Low,
    title: "outside input is indexed, unwrapped or divided by without a check",
    fix: "check it first, and report bad input as an error",
};

/// The statements of a handler, if `node` is one that takes every error.
fn catch_all<'t>(source: &Source<'_>, node: Node<'t>) -> Option<Vec<Node<'t>>> {
    let catches_all = |kinds: Option<Node<'_>>| {
        kinds.is_none_or(|kinds| {
            ["Exception", "BaseException", "StandardError"].contains(&source.of(kinds).split(' ').next().unwrap_or(""))
        })
    };
    let body = match node.kind() {
        "except_clause" if catches_all(named_children(node).find(|child| child.kind() != "block")) => {
            named_children(node).last()
        }
        "catch_clause" => field(node, &["body"]),
        "rescue" if catches_all(field(node, &["exceptions"])) => field(node, &["body"]),
        "if_statement" if source.lang == Lang::Go && source.squeezed(field(node, &["condition"])?) == "err!=nil" => {
            field(node, &["consequence"])
        }
        "match_arm" if source.squeezed(field(node, &["pattern"])?) == "Err(_)" => field(node, &["value"]),
        _ => return None,
    };
    Some(body.map(statements).unwrap_or_default())
}

/// Reports a catch-all handler that returns made-up data. An empty value or an error message is fine; a record or a
/// number looks like a real result.
pub fn made_up<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let is_chained = source.called_name(node).is_some_and(|name| ["catch", "unwrap_or_else"].contains(&&*name));
    let chained =
        || field(crate::audit::source::arguments(node).pop().filter(|_| is_chained)?, &["body"]).map(statements);
    let last = unwrapped(*catch_all(source, node).or_else(chained)?.last()?);
    let returned = last.named_child(0).filter(|_| last.kind().starts_with("return"));
    let value = returned.or(assignment(last).map(|(_, value)| value)).unwrap_or(last);
    let (text, constant) = (source.of(value).to_lowercase(), context.folder().fold(value));
    let literals = constant.as_ref().map(Constant::literals).unwrap_or_default();
    let is_a_figure = |it: &Literal| it.is_number() && bits(it) > 1.6;
    let is_a_record = literals.iter().filter(|it| bits(it) >= 4.0).count() > 2;
    let owns_up = ["error", "err)", "err(", "fail", "false", "unknown", "invalid", "default", "status"]
        .iter()
        .any(|word| text.contains(word));
    let is_new = || !context.before.contains(source.of(value));
    let is_the_tests = |it: &Literal| {
        bits(it) >= 6.0 && context.known.is_in_a_test(it, source.path) && !context.known.is_established(it)
    };
    let knows_answers = || {
        let answers = source.literals(value).into_iter().take(16).filter(is_the_tests);
        answers.map(|it| if it.is_number() { 2 } else { 1 }).sum::<usize>() > 1
    };
    let is_invented =
        text.contains("random.") || text.contains("rand(") || is_a_record || literals.iter().any(is_a_figure);
    (!owns_up && (is_invented || knows_answers()) && is_new())
        .then(|| context.hit(&MADE_UP, node, format!("it gives `{}`", source.of(value).lines().next().unwrap_or(""))))?
}

pub fn swallowed<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let swallows =
        catch_all(source, node)?.iter().all(|statement| ["pass", "...", "nil", "()"].contains(&source.of(*statement)));
    let cleans_up = || {
        node.parent().is_some_and(|attempt| {
            ["unlink", "close", "remove", "rmSync", "rmdir", "kill", "destroy"]
                .iter()
                .any(|verb| source.of(attempt).contains(verb))
        })
    };
    (swallows && !cleans_up()).then(|| context.hit(&SWALLOWED, node, ""))?
}

pub fn unchecked<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let (value, checks): (Node<'_>, &[&str]) = match node.kind() {
        // An index past the end only gives nil or undefined in Ruby and JavaScript.
        "subscript" | "index_expression" if matches!(source.literal(node.named_child(1)?)?, Literal::Number(index) if index != "0") => {
            (node.named_child(0)?, &["len(", "IndexError", "is_empty("])
        }
        "call_expression" if source.lang == Lang::Rust && source.called_name(node)? == "unwrap" => {
            (field(field(node, &["function"])?, &["value"])?, &["is_ok(", "is_some("])
        }
        "binary_operator" | "binary_expression" | "binary"
            if source.has_token(node, &["/", "//", "%"])
                && source.literal(field(node, &["left"])?).is_none_or(|left| matches!(left, Literal::Number(_))) =>
        {
            (field(node, &["right"])?, &["== 0", "!= 0", "> 0", "<= 0", "< 1", "zero", "Zero", "Path"])
        }
        _ => return None,
    };
    (taint::is_outside(source, value) && !taint::function_has(source, node, checks))
        .then(|| context.hit(&UNCHECKED, node, format!("`{}` comes from outside", source.squeezed(value))))?
}
