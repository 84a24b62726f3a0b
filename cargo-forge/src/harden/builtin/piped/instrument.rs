//! Puts a counter at the start of each block of code. No line moves, so a stack's line numbers stay true.

use super::Language;
use super::sources::{Block, Item};
use crate::audit::source::{Source, field, is_function};
use crate::syntax::{self, named_children};
use std::collections::HashMap;
use tree_sitter::Node;

const LOOPS: [&str; 4] = ["for_statement", "for_in_statement", "while_statement", "do_statement"];
const BRANCHES: [&str; 7] = [
    "if_statement",
    "try_statement",
    "switch_statement",
    "expression_switch_statement",
    "type_switch_statement",
    "with_statement",
    "match_statement",
];
const STATEMENT_LISTS: [&str; 5] = ["statement_block", "statement_list", "block", "switch_case", "switch_default"];

/// A node that the walk is within.
#[derive(Clone, Copy)]
struct Scope<'t> {
    node: Node<'t>,
    item: Option<usize>,
    /// Its next statement starts a block.
    is_due: bool,
    /// That block is the start of a loop's body.
    starts_a_loop: bool,
    closing: &'static str,
}

pub struct Instrumenter<'a> {
    pub language: Language,
    pub items: &'a mut Vec<Item>,
    pub blocks: &'a mut Vec<Block>,
    /// Whether a function with this text must refuse to run.
    pub has_effects: &'a dyn Fn(&str) -> bool,
}

impl Instrumenter<'_> {
    /// The text with its counters. Its functions and blocks are added to the lists.
    pub fn run(&mut self, source: &Source<'_>) -> String {
        let (mut insertions, mut conditions) = (Vec::new(), HashMap::new());
        let (mut cursor, mut scopes) = (source.root().walk(), Vec::<Scope<'_>>::new());
        loop {
            let node = cursor.node();
            let mut scope = Scope { node, item: None, is_due: true, starts_a_loop: false, closing: "" };
            if let Some(parent) = scopes.last_mut() {
                let role = cursor.field_name();
                scope.item = parent.item;
                let is_a_body = LOOPS.contains(&parent.node.kind()) && role == Some("body");
                scope.starts_a_loop =
                    is_a_body || (parent.starts_a_loop && parent.is_due && node.kind() == "statement_list");
                let opening = match conditions.remove(&node.id()) {
                    Some(counter) => Some((format!("{counter} or ("), ")")),
                    None if node.is_named() && !node.is_extra() => {
                        self.counter(source, parent, &scope, role, &mut conditions)
                    }
                    None => None,
                };
                if let Some((opening, closing)) = opening {
                    insertions.push((node.start_byte(), opening));
                    scope.closing = closing;
                }
            }
            if is_function(node) || node.kind().starts_with("generator_function") {
                scope.item = (!node.has_error()).then(|| self.add_item(source, node, &scopes));
            }
            scopes.push(scope);
            if cursor.goto_first_child() {
                continue;
            }
            loop {
                let Some(Scope { node, closing, .. }) = scopes.pop() else { return with(source.text, &insertions) };
                insertions.extend((!closing.is_empty()).then(|| (node.end_byte(), closing.to_owned())));
                if cursor.goto_next_sibling() {
                    break;
                }
                cursor.goto_parent();
            }
        }
    }

    /// What goes before and after the node of `scope`, if it starts a block.
    fn counter(
        &mut self,
        source: &Source<'_>,
        parent: &mut Scope<'_>,
        scope: &Scope<'_>,
        role: Option<&str>,
        conditions: &mut HashMap<usize, String>,
    ) -> Option<(String, &'static str)> {
        let (item, node, kind, outer) = (parent.item?, scope.node, scope.node.kind(), parent.node.kind());
        let is_first = self.blocks.last().is_none_or(|block| block.item < item);
        let is_refused = is_first && (self.has_effects)(&source.text[self.items[item].bytes.clone()]);
        let name = if self.language == Language::Go { "forgeHit" } else { "_forge" };
        let mut count = |is_loop: bool| {
            self.blocks.push(Block { item, line: syntax::line(node), is_loop });
            format!("{name}({})", self.blocks.len() - 1)
        };
        if STATEMENT_LISTS.contains(&outer) && kind != "statement_list" && role != Some("value") {
            let is_a_string = kind == "expression_statement" && node.named_child(0)?.kind().ends_with("string");
            let branches = LOOPS.contains(&kind) || BRANCHES.contains(&kind);
            if is_a_string || !parent.is_due {
                parent.is_due |= branches;
                return None;
            }
            // In Python no statement can precede a compound one on its line.
            let is_compound = self.language == Language::Python && (branches || !kind.ends_with("_statement"));
            let condition = field(node, &["condition"]).filter(|_| is_compound);
            if is_compound && condition.is_none() {
                return None;
            }
            let counter = count(std::mem::take(&mut parent.starts_a_loop));
            parent.is_due = branches;
            if let Some(condition) = condition {
                conditions.insert(condition.id(), counter);
                return None;
            }
            return Some((format!("{}{counter}; ", if is_refused { "forgeRefuse(); " } else { "" }), ""));
        }
        let is_a_branch = outer == "else_clause" || (outer == "if_statement" && role == Some("consequence"));
        let is_an_operand = match (outer, role) {
            ("ternary_expression", Some("consequence" | "alternative")) | ("arrow_function", Some("body")) => true,
            ("binary_expression", Some("right")) => {
                matches!(field(parent.node, &["operator"])?.kind(), "&&" | "||" | "??")
            }
            _ => false,
        };
        match self.language {
            Language::JavaScript if kind == "statement_block" => None,
            Language::JavaScript if is_a_branch || scope.starts_a_loop => {
                Some((format!("{{{};", count(scope.starts_a_loop)), "}"))
            }
            Language::JavaScript if is_an_operand => Some((format!("({}, ", count(false)), ")")),
            _ => None,
        }
    }

    fn add_item(&mut self, source: &Source<'_>, function: Node<'_>, scopes: &[Scope<'_>]) -> usize {
        let class = scopes
            .iter()
            .rev()
            .find(|scope| scope.node.kind().starts_with("class") && scope.node.kind() != "class_body");
        let receiver = field(function, &["receiver"]).and_then(|list| field(named_children(list).next()?, &["type"]));
        let owner = receiver.or_else(|| field(class?.node, &["name"])).map_or("", |name| source.of(name));
        // A comment stands before the whole statement that holds the function.
        let holders = scopes.iter().rev().map(|scope| scope.node).take(3);
        let on_its_line = holders.take_while(|it| it.start_position().row == function.start_position().row);
        let start = on_its_line.filter(|it| it.kind() != "program").last().unwrap_or(function).start_byte();
        self.items.push(Item {
            name: source.function_name(function).to_owned(),
            owner: owner.trim_start_matches('*').split('[').next().unwrap_or(owner).to_owned(),
            file: source.path.to_owned(),
            lines: syntax::line(function)..=function.end_position().row + 1,
            bytes: function.byte_range(),
            comment: comment_before(&source.text[..start]),
        });
        self.items.len() - 1
    }
}

/// The comment with which `text` ends.
fn comment_before(text: &str) -> String {
    let is_a_comment = |line: &&str| ["//", "/*", "*"].iter().any(|start| line.trim_start().starts_with(start));
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(4000))..];
    let mut lines = Vec::from_iter(tail.trim_end().lines().rev().take_while(is_a_comment));
    lines.reverse();
    lines.join("\n")
}

fn with(text: &str, insertions: &[(usize, String)]) -> String {
    let (mut out, mut from) = (String::new(), 0);
    for (at, insertion) in insertions {
        out.extend([&text[from..from.max(*at)], insertion]);
        from = from.max(*at);
    }
    out + &text[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instrumented(language: Language, path: &str, text: &str) -> (String, Vec<usize>) {
        let (items, blocks, has_effects) = (&mut Vec::new(), &mut Vec::new(), &|text: &str| text.contains("os."));
        let text = Instrumenter { language, items, blocks, has_effects }.run(&Source::parse(path, text).unwrap());
        (text, (0..blocks.len()).filter(|&at| blocks[at].is_loop).collect())
    }

    #[test]
    fn counters_keep_lines_directives_and_docstrings() {
        let python = "def f(a):\n    'Doc.'\n    while a:\n        if a or b: a -= 1\n    return a\n";
        let wanted = "def f(a):\n    'Doc.'\n    while _forge(0) or (a):\n        if _forge(1) or (a or b): _forge(2); a -= 1\n    _forge(3); return a\n";
        assert_eq!(instrumented(Language::Python, "a.py", python), (wanted.into(), vec![1]));
        let script = "function f(a) { 'use strict'; while (a) a--\nreturn a ? () => 1 : b }";
        let wanted = "function f(a) { 'use strict'; _forge(0); while (a) {_forge(1);a--}\n_forge(2); return a ? (_forge(3), () => (_forge(4), 1)) : (_forge(5), b) }";
        assert_eq!(instrumented(Language::JavaScript, "a.js", script), (wanted.into(), vec![1]));
        let go = "package a\nfunc F() {\n\tfor {\n\t\tos.Exit(1)\n\t}\n}\n";
        let wanted =
            "package a\nfunc F() {\n\tforgeRefuse(); forgeHit(0); for {\n\t\tforgeHit(1); os.Exit(1)\n\t}\n}\n";
        assert_eq!(instrumented(Language::Go, "a.go", go), (wanted.into(), vec![1]));
    }
}
