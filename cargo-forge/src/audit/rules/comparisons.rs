//! The places where code tells one particular value from all others.

use crate::audit::source::{Literal, Source, ancestors, arguments, field, is_call};
use crate::syntax::named_children;
use tree_sitter::Node;

const EQUALITY: [&str; 9] = ["==", "===", "!=", "!==", "in", "not in", "is", "is not", "=~"];
const MATCHERS: [&str; 38] = [
    "replace",
    "replaceAll",
    "Replace",
    "ReplaceAll",
    "sub",
    "gsub",
    "set",
    "insert",
    "search",
    "match",
    "match?",
    "fullmatch",
    "test",
    "MatchString",
    "includes",
    "include?",
    "contains",
    "Contains",
    "has",
    "eql?",
    "eq",
    "equals",
    "Equal",
    "EqualFold",
    "DeepEqual",
    "is",
    "startswith",
    "endswith",
    "startsWith",
    "endsWith",
    "starts_with",
    "ends_with",
    "start_with?",
    "end_with?",
    "HasPrefix",
    "HasSuffix",
    "indexOf",
    "matches!",
];

/// Something compared with written-out values.
pub struct Comparison {
    pub subject: String,
    pub literals: Vec<Literal>,
    /// It asks whether the subject has a field or a part, not whether it is a value.
    pub asks_for_a_key: bool,
}

/// Comparisons that decide together, and the code that they guard.
pub struct Guard<'t> {
    pub comparisons: Vec<Comparison>,
    pub body: Vec<Node<'t>>,
}

pub fn is_table_entry(node: Node<'_>) -> bool {
    matches!(node.kind(), "pair" | "keyed_element")
}

fn is_connective(source: &Source<'_>, node: Node<'_>) -> bool {
    matches!(node.kind(), "parenthesized_expression" | "parenthesized_statements" | "not_operator" | "let_chain")
        || source.has_token(node, &["&&", "||", "and", "or"]) && node.named_child_count() > 1
}

/// A pattern as the texts that it spells out.
fn alternatives(literal: Literal) -> Vec<Literal> {
    let plain = |piece: &str| {
        piece.trim_start_matches("\\A").trim_end_matches("\\z").trim_matches(['^', '$']).replace("\\.", ".")
    };
    match &literal {
        Literal::Text(text) if text.len() > 2 => text.split('|').map(|piece| Literal::Text(plain(piece))).collect(),
        _ => vec![literal],
    }
}

pub fn comparison(source: &Source<'_>, node: Node<'_>) -> Option<Comparison> {
    let sides: Vec<Node<'_>> = match node.kind() {
        "comparison_operator" | "binary_expression" | "binary" if source.has_token(node, &EQUALITY) => {
            named_children(node).collect()
        }
        "let_condition" => named_children(node).collect(),
        "match_arm" | "case_clause" | "switch_case" | "expression_case" | "when" | "in_clause" => {
            let subject = ancestors(node).take(2).find_map(|outer| field(outer, &["value", "subject"]))?;
            let is_label = |child: &Node<'_>| {
                child.kind().ends_with("pattern")
                    || (node.kind() != "match_arm" && field(node, &["value"]) == Some(*child))
            };
            let is_range = |label: &Node<'_>| {
                source.of(*label).contains("..") && source.literals(*label).iter().all(Literal::is_number)
            };
            let literals = named_children(node)
                .filter(is_label)
                .filter(|label| !is_range(label))
                .flat_map(|label| source.literals(label))
                .collect();
            return Some(Comparison { subject: source.squeezed(subject), literals, asks_for_a_key: false });
        }
        "pair" | "keyed_element" => {
            let key = node.named_child(0).filter(|key| source.is_written_out(*key))?;
            return Some(Comparison {
                subject: format!("table {}", node.parent()?.start_byte()),
                literals: source.literals(key),
                asks_for_a_key: false,
            });
        }
        _ if is_call(node) && MATCHERS.contains(&&*source.called_name(node)?) => {
            let receiver =
                field(node, &["receiver"]).or_else(|| field(field(node, &["function"])?, &["object", "value"]));
            receiver.into_iter().chain(arguments(node)).collect()
        }
        _ => return None,
    };
    let asks_for_a_key = (source.has_token(node, &["in", "not in"])
        && sides.first().is_some_and(|left| source.literal(*left).is_some()))
        || source.called_name(node).is_some_and(|name| ["has", "set", "insert"].contains(&&*name));
    let (mut subject, mut literals) = (None, Vec::new());
    for side in sides {
        match source.fixed_value(side) {
            Some(own) => literals.extend(own.into_iter().flat_map(alternatives)),
            None => subject = subject.or(Some(source.squeezed(side))),
        }
    }
    Some(Comparison { subject: subject.filter(|subject| !subject.starts_with("typeof"))?, literals, asks_for_a_key })
}

/// The guard that starts at `node`: a whole condition, an arm of a match, or an entry of a table.
pub fn guard<'t>(source: &Source<'_>, node: Node<'t>) -> Option<Guard<'t>> {
    fn gather(source: &Source<'_>, node: Node<'_>, found: &mut Vec<Comparison>) {
        match is_connective(source, node) {
            true => named_children(node).for_each(|child| gather(source, child, found)),
            false => found.extend(comparison(source, node).filter(|comparison| !comparison.literals.is_empty())),
        }
    }
    let mut comparisons = Vec::new();
    gather(source, node, &mut comparisons);
    let parent = (!comparisons.is_empty()).then(|| node.parent())??;
    if is_connective(source, parent) {
        return None;
    }
    let body = match (node.kind(), parent.kind()) {
        (
            "match_arm" | "case_clause" | "switch_case" | "expression_case" | "when" | "in_clause" | "pair"
            | "keyed_element",
            _,
        ) => named_children(node).skip(1).collect(),
        (_, "conditional_expression") => parent.named_child(0).into_iter().collect(),
        _ if field(parent, &["condition"]) == Some(node) => {
            field(parent, &["consequence", "body"]).into_iter().collect()
        }
        _ => Vec::new(),
    };
    Some(Guard { comparisons, body })
}
