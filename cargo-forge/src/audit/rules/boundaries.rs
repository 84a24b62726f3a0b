use super::{Context, Hit, Rule, taint};
use crate::audit::source::{Lang, Literal, field, statements};
use crate::severity::Severity;
use crate::syntax::named_children;
use tree_sitter::Node;

static SWALLOWED: Rule = Rule {
    id: "boundary/swallowed-error",
    severity: Severity::Medium,
    title: "every error here is dropped without a trace",
    fix: "catch only the error that you expect, or pass it on",
};
static UNCHECKED: Rule = Rule {
    id: "boundary/unchecked-input",
    severity: Severity::Low,
    title: "outside input is indexed, unwrapped or divided by without a check",
    fix: "check it first, and report bad input as an error",
};

pub fn swallowed(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let is_empty = |body: Option<Node<'_>>| {
        body.is_none_or(|body| {
            statements(body).iter().all(|statement| ["pass", "...", "nil", "()"].contains(&source.of(*statement)))
        })
    };
    let catches_all = |kinds: Option<Node<'_>>| {
        kinds.is_none_or(|kinds| {
            ["Exception", "BaseException", "StandardError"].contains(&source.of(kinds).split(' ').next().unwrap_or(""))
        })
    };
    let swallows = match node.kind() {
        "except_clause" => {
            catches_all(named_children(node).find(|child| child.kind() != "block"))
                && is_empty(named_children(node).last())
        }
        "catch_clause" => is_empty(field(node, &["body"])),
        "rescue" => catches_all(field(node, &["exceptions"])) && is_empty(field(node, &["body"])),
        "if_statement" if source.lang == Lang::Go => {
            source.squeezed(field(node, &["condition"])?) == "err!=nil" && is_empty(field(node, &["consequence"]))
        }
        "match_arm" => source.squeezed(field(node, &["pattern"])?) == "Err(_)" && is_empty(field(node, &["value"])),
        _ => false,
    };
    let cleans_up = || {
        node.parent().is_some_and(|attempt| {
            ["unlink", "close", "remove", "rmSync", "rmdir", "kill", "destroy"]
                .iter()
                .any(|verb| source.of(attempt).contains(verb))
        })
    };
    (swallows && !cleans_up()).then(|| context.hit(&SWALLOWED, node, ""))?
}

pub fn unchecked(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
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
