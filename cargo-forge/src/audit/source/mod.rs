//! Queries on the tree-sitter syntax trees of all five languages. The grammars' node kinds do not clash, so most
//! queries need not know the language.

mod assertion;
pub mod constant;
mod hollow;
mod literal;
mod prune;

pub use hollow::Hollow;
pub use literal::Literal;

use crate::paths;
use crate::syntax::{self, children, descendants, named_children};
use forge_lock::{Digest, Hasher};
use std::ops::Range;
use tree_sitter::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lang {
    Rust,
    Python,
    JavaScript,
    Go,
    Ruby,
}

/// A parsed source file.
pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub lang: Lang,
    tree: tree_sitter::Tree,
}

/// The language of a file, and the grammar that reads it.
pub fn language_of(path: &str) -> Option<(Lang, tree_sitter::Language)> {
    let (lang, grammar) = match paths::extension(path) {
        "rs" => (Lang::Rust, tree_sitter_rust::LANGUAGE),
        "py" => (Lang::Python, tree_sitter_python::LANGUAGE),
        "js" | "mjs" | "cjs" | "jsx" if !path.ends_with(".min.js") => {
            (Lang::JavaScript, tree_sitter_javascript::LANGUAGE)
        }
        "ts" | "mts" | "cts" => (Lang::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Lang::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
        "go" => (Lang::Go, tree_sitter_go::LANGUAGE),
        "rb" => (Lang::Ruby, tree_sitter_ruby::LANGUAGE),
        _ => return None,
    };
    Some((lang, grammar.into()))
}

pub fn is_function(node: Node<'_>) -> bool {
    node.is_named()
        && matches!(
            node.kind(),
            "function_definition"
                | "function_declaration"
                | "function_expression"
                | "arrow_function"
                | "method_definition"
                | "method_declaration"
                | "func_literal"
                | "function_item"
                | "method"
                | "singleton_method"
                | "lambda"
        )
}

pub fn is_call(node: Node<'_>) -> bool {
    matches!(node.kind(), "call" | "call_expression" | "macro_invocation" | "new_expression")
}

pub fn is_name(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "identifier"
            | "constant"
            | "instance_variable"
            | "class_variable"
            | "global_variable"
            | "shorthand_property_identifier"
    )
}

pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

pub fn enclosing_function(node: Node<'_>) -> Option<Node<'_>> {
    ancestors(node).find(|outer| is_function(*outer))
}

/// The first of `fields` that `node` has.
pub fn field<'t>(node: Node<'t>, fields: &[&str]) -> Option<Node<'t>> {
    fields.iter().find_map(|name| node.child_by_field_name(name))
}

fn argument_list(call: Node<'_>) -> Option<Node<'_>> {
    field(call, &["arguments"]).or_else(|| named_children(call).find(|child| child.kind() == "token_tree"))
}

pub fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    argument_list(call).map(|list| named_children(list).collect()).unwrap_or_default()
}

/// The target and the value of an assignment or a declaration.
pub fn assignment(node: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let is_assignment = matches!(
        node.kind(),
        "assignment"
            | "assignment_expression"
            | "assignment_statement"
            | "short_var_declaration"
            | "variable_declarator"
            | "let_declaration"
            | "const_item"
            | "static_item"
            | "const_spec"
            | "var_spec"
    );
    is_assignment.then(|| field(node, &["left", "name", "pattern"]).zip(field(node, &["right", "value"])))?
}

/// What `node` changes in place, as `+=` and `++` do.
pub fn update(node: Node<'_>) -> Option<Node<'_>> {
    let kinds = "augmented_assignment augmented_assignment_expression operator_assignment compound_assignment_expr \
        update_expression inc_statement dec_statement";
    let is_compound = node.kind() == "assignment_statement" && field(node, &["operator"])?.kind() != "=";
    node.named_child(0).filter(|_| is_compound || crate::seal::among(kinds, node.kind()))
}

/// The object whose method is called.
pub fn receiver(call: Node<'_>) -> Option<Node<'_>> {
    field(call, &["receiver"]).or_else(|| field(field(call, &["function"])?, &["object", "value", "operand"]))
}

/// The statements of a body, however its grammar wraps them. An expression counts as one.
pub fn statements(body: Node<'_>) -> Vec<Node<'_>> {
    match body.kind() {
        "block" | "statement_block" | "statement_list" | "body_statement" | "block_body" | "then" | "do_block" => {
            let is_code = |child: &Node<'_>| !child.kind().contains("comment") && child.kind() != "block_parameters";
            named_children(body)
                .filter(is_code)
                .flat_map(|child| if child.kind() == "block" { vec![child] } else { statements(child) })
                .collect()
        }
        "expression_statement" => named_children(body).collect(),
        _ => vec![body],
    }
}

impl<'a> Source<'a> {
    /// Syntax errors stay in the tree: what does parse is still read.
    pub fn parse(path: &'a str, text: &'a str) -> Option<Self> {
        let (lang, grammar) = language_of(path)?;
        Some(Self { path, text, lang, tree: syntax::parse_leniently(grammar, path, text).ok()? })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn of(&self, node: Node<'_>) -> &'a str {
        syntax::text_of(node, self.text)
    }

    /// The start of a node's text, without white space.
    pub fn squeezed(&self, node: Node<'_>) -> String {
        squeeze(self.of(node))
    }

    /// What is called, as written but without white space: `os.path.join`, `cfg!`.
    pub fn callee(&self, call: Node<'_>) -> Option<String> {
        const LONGEST: usize = 200;
        if !is_call(call) {
            return None;
        }
        let after_callee = argument_list(call).or_else(|| field(call, &["block"]));
        let end = after_callee.map_or(call.end_byte(), |list| list.start_byte());
        let text = self.text.get(call.start_byte()..end).unwrap_or("");
        Some(squeeze(&text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..]))
    }

    /// The last name of what is called.
    pub fn called_name(&self, call: Node<'_>) -> Option<String> {
        Some(self.callee(call)?.rsplit(['.', ':']).next()?.to_owned())
    }

    /// A function's own name, or the one that it is assigned to.
    pub fn function_name(&self, function: Node<'_>) -> &'a str {
        let given = || field(function.parent()?, &["left", "key", "name", "property"]);
        field(function, &["name"]).or_else(given).map_or("", |name| self.of(name).rsplit('.').next().unwrap_or(""))
    }

    pub fn has_token(&self, node: Node<'_>, tokens: &[&str]) -> bool {
        // Most nodes are leaves, and a walk over no children still costs an allocation.
        node.child_count() > 0 && children(node).any(|child| !child.is_named() && tokens.contains(&child.kind()))
    }

    pub fn names(&self, node: Node<'_>) -> Vec<&'a str> {
        descendants(node).filter(|inner| is_name(*inner)).map(|name| self.of(name)).collect()
    }

    pub fn parameters(&self, function: Node<'_>) -> Vec<&'a str> {
        let all = field(function, &["parameters", "parameter"]).into_iter().flat_map(descendants);
        let is_a_type_or_default = |name: &Node<'_>| {
            name.parent().is_some_and(|it| it.kind() == "type" || field(it, &["value", "right"]) == Some(*name))
        };
        all.filter(|it| is_name(*it) && !is_a_type_or_default(it)).map(|name| self.of(name)).collect()
    }

    /// Whether a function has a parameter that it is meant to use.
    pub fn takes_input(&self, function: Node<'_>) -> bool {
        self.parameters(function).iter().any(|name| !name.starts_with('_') && !["self", "cls"].contains(name))
    }

    /// Whether `node` is Rust test code, which shares its file with the implementation.
    pub fn is_test_item(&self, node: Node<'_>) -> bool {
        let is_item = self.lang == Lang::Rust && (node.kind().ends_with("_item") || node.kind() == "use_declaration");
        if !is_item || node.kind() == "attribute_item" {
            return false;
        }
        let before = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
        let mut attributes = before.take_while(|sibling| sibling.kind() == "attribute_item" || sibling.is_extra());
        attributes.any(|attribute| marks_a_test(&self.squeezed(attribute)))
    }

    /// Each named node that touches `lines`, and whether it lies in a Rust test item.
    pub fn nodes_on(&self, lines: &[Range<usize>]) -> Vec<(Node<'_>, bool)> {
        let (mut found, mut pending) = (Vec::new(), vec![(self.root(), false)]);
        while let Some((node, in_test)) = pending.pop() {
            let next = lines.partition_point(|range| range.end <= node.start_position().row);
            if lines.get(next).is_some_and(|range| range.start <= node.end_position().row) {
                let in_test = in_test || self.is_test_item(node);
                found.push((node, in_test));
                let at = pending.len();
                pending.extend(named_children(node).map(|child| (child, in_test)));
                pending[at..].reverse();
            }
        }
        found
    }

    /// A digest of a node's names, literals and operators, which a formatter keeps.
    pub fn shape(&self, node: Node<'_>) -> Digest {
        let mut hasher = Hasher::new();
        for leaf in descendants(node).filter(|inner| inner.child_count() == 0 && !inner.is_extra()) {
            let text = self.of(leaf).trim_matches(['"', '\'', '`', '(', ')', ',', ';', '{', '}']);
            if !text.is_empty() {
                hasher.field(text);
            }
        }
        hasher.finish()
    }

    /// The value last assigned to `name` before `place` within `scope`.
    pub fn value_of<'t>(&self, name: &str, scope: Node<'t>, place: Node<'t>) -> Option<Node<'t>> {
        let earlier = descendants(scope).take_while(|node| node.start_byte() < place.start_byte());
        let assigned = earlier.filter(|node| node.end_byte() <= place.start_byte()).filter_map(assignment);
        assigned.filter(|(target, _)| self.names(*target).contains(&name)).map(|(_, value)| value).last()
    }
}

/// Whether a Rust attribute, without its white space, makes an item a test or a part of the tests.
fn marks_a_test(attribute: &str) -> bool {
    let path = attribute.trim_start_matches("#[").split(['(', ']']).next().unwrap_or("");
    let name = path.rsplit(':').next().unwrap_or("");
    ["test", "rstest", "adversarial", "bench"].contains(&name)
        || attribute.starts_with("#[cfg(test)")
        || attribute.starts_with("#[cfg(all(test,")
}

fn squeeze(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).take(400).collect()
}

/// `text` without the test items that a Rust file holds beside its implementation.
pub fn without_inline_tests(path: &str, mut text: String) -> String {
    let may_have_some = path.ends_with(".rs") && text.contains("test");
    let Some(source) = may_have_some.then(|| Source::parse(path, &text)).flatten() else { return text };
    let items = named_children(source.root()).filter(|item| source.is_test_item(*item));
    let tests: Vec<Range<usize>> = items.map(|item| item.byte_range()).collect();
    for test in tests.into_iter().rev() {
        text.replace_range(test, "");
    }
    text
}
