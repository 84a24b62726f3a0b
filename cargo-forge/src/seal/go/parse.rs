//! Go's syntax tree, and short ways to ask about its nodes.

use crate::error::Result;
use crate::seal::syntax::{self, named_children, text_of};
use tree_sitter::{Node, Tree};

/// How many closing parentheses are tried as the end of one `new(…)`.
const NESTING_LIMIT: usize = 32;

/// Parses `text`. Where `strict` is off, a syntax error stays in the tree.
pub fn parse(file: &str, text: &str, strict: bool) -> Result<Tree> {
    // The grammar wants a line break after the last declaration.
    let text = format!("{text}\n");
    let tree = syntax::parse_leniently(tree_sitter_go::LANGUAGE, file, &text)?;
    match (tree.root_node().has_error(), strict) {
        (false, _) => Ok(tree),
        (true, true) => syntax::parse(tree_sitter_go::LANGUAGE, file, &disguise_builtins(&text)),
        (true, false) => syntax::parse_leniently(tree_sitter_go::LANGUAGE, file, &disguise_builtins(&text)),
    }
}

/// The grammar wants a type after `new(` and `make(`, but either may be redefined, and since Go 1.26 `new` takes a value.
/// Another name of the same length makes an ordinary call and moves no byte, so nodes still read the original text.
fn disguise_builtins(text: &str) -> String {
    let parses = |name: &str, rest: &str| syntax::parse(tree_sitter_go::LANGUAGE, "", &format!("_ = {name}{rest}\n"));
    let mut disguised = text.to_owned();
    for (at, opening) in text.match_indices("new(").chain(text.match_indices("make(")) {
        let rest = &text[at + opening.len() - 1..];
        let mut candidates = rest.match_indices(')').take(NESTING_LIMIT).map(|(end, _)| &rest[..=end]);
        let arguments = candidates.find(|list| parses("New", list).is_ok() || parses("new", list).is_ok());
        if arguments.is_some_and(|list| parses("new", list).is_err()) {
            disguised.replace_range(at..=at, "N");
        }
    }
    disguised
}

pub fn field<'a>(node: Node<'a>, name: &str) -> Option<Node<'a>> {
    node.child_by_field_name(name)
}

/// The named nodes in a field that may repeat.
pub fn fields<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).filter(|child| child.is_named() && !child.is_extra()).collect()
}

/// The members of the list in a field: arguments, parameters, the sides of an assignment.
pub fn list<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    field(node, name).into_iter().flat_map(named_children).collect()
}

/// The text of a field, or nothing.
pub fn field_text<'a>(node: Node<'_>, name: &str, source: &'a str) -> &'a str {
    field(node, name).map_or("", |child| text_of(child, source))
}

/// `node` without the wrappers that mean nothing.
pub fn bare(mut node: Node<'_>) -> Node<'_> {
    while matches!(node.kind(), "parenthesized_expression" | "parenthesized_type" | "literal_element") {
        let Some(inner) = named_children(node).next() else { break };
        node = inner;
    }
    node
}

/// The statements of the block in a node's `body`.
pub fn statements(node: Node<'_>) -> Vec<Node<'_>> {
    list(node, "body").into_iter().flat_map(named_children).collect()
}

/// For a call of `a.b(…)`, the texts of `a` and `b`. For `b(…)`, the first is empty.
pub fn callee<'a>(call: Node<'_>, source: &'a str) -> Option<(&'a str, &'a str)> {
    let mut function = bare(field(call, "function").filter(|_| call.kind() == "call_expression")?);
    if function.kind() == "index_expression" {
        function = field(function, "operand")?;
    }
    match function.kind() {
        "identifier" => Some(("", text_of(function, source))),
        "selector_expression" => Some((field_text(function, "operand", source), field_text(function, "field", source))),
        _ => None,
    }
}

/// The nodes from `node` down that satisfy `wanted`, outermost only, and not inside function literals.
pub fn outside_closures<'a>(node: Node<'a>, wanted: impl Fn(Node<'a>) -> bool) -> Vec<Node<'a>> {
    let (mut found, mut pending) = (Vec::new(), vec![node]);
    while let Some(node) = pending.pop() {
        if wanted(node) {
            found.push(node);
        } else if node.kind() != "func_literal" {
            pending.extend(named_children(node));
        }
    }
    found
}

/// The name of the type in a receiver or an embedded field, without `*`, package or type arguments.
pub fn type_name<'a>(mut node: Node<'_>, source: &'a str) -> &'a str {
    loop {
        let inner = match node.kind() {
            "pointer_type" | "parenthesized_type" => named_children(node).next(),
            "generic_type" => field(node, "type"),
            "qualified_type" => field(node, "name"),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return text_of(node, source),
        }
    }
}
