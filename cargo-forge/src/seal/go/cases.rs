//! How many subtests a test runs at least, as far as its source shows.

use super::parse::{bare, callee, field, field_text, fields, list, outside_closures, statements};
use crate::seal::syntax::{named_children, text_of};
use std::collections::HashMap;
use tree_sitter::Node;

/// A sum of products. Each term is a number, times the rows of some of the package's tables.
#[derive(Debug, Default)]
pub struct Plan(Vec<Term>);

#[derive(Debug, Clone)]
struct Term {
    times: u32,
    tables: Vec<String>,
}

impl Plan {
    pub fn of(function: Node<'_>, text: &str) -> Self {
        let mut planner = Planner { text, tables: HashMap::new(), terms: Vec::new() };
        planner.find_tables(function);
        let holder = list(function, "receiver").into_iter().chain(list(function, "parameters")).next();
        let t = holder.map_or("", |holder| field_text(holder, "name", text));
        planner.block(function, t, &Term { times: 1, tables: Vec::new() });
        Self(planner.terms)
    }

    /// `rows` gives the length of a table, or 0 where that is not known.
    pub fn count(&self, rows: impl Fn(&str) -> u32) -> u32 {
        let product = |term: &Term| term.tables.iter().map(|table| rows(table)).fold(term.times, u32::saturating_mul);
        self.0.iter().map(product).fold(0, u32::saturating_add)
    }
}

/// The length of a slice, array or map literal.
pub fn rows(value: Node<'_>) -> Option<u32> {
    let value = bare(value);
    let kind = field(value, "type").filter(|_| value.kind() == "composite_literal")?;
    field(kind, "element").or(field(kind, "key"))?;
    u32::try_from(list(value, "body").len()).ok()
}

struct Planner<'a> {
    text: &'a str,
    /// Each name that the function does more with than read rows from. It has a length if all else is its definition.
    tables: HashMap<&'a str, Option<u32>>,
    terms: Vec<Term>,
}

impl Planner<'_> {
    fn find_tables(&mut self, node: Node<'_>) {
        let (names, values) = match node.kind() {
            "identifier" => (vec![node], Vec::new()),
            "short_var_declaration" => (list(node, "left"), list(node, "right")),
            "var_spec" => (fields(node, "name"), list(node, "value")),
            kind => {
                let read = match kind {
                    "range_clause" => field(node, "right"),
                    "index_expression" => field(node, "operand"),
                    _ => None,
                };
                let read = read.filter(|table| table.kind() == "identifier");
                return named_children(node).filter(|child| Some(*child) != read).for_each(|c| self.find_tables(c));
            }
        };
        for (index, name) in names.into_iter().enumerate() {
            let length = values.get(index).and_then(|value| rows(*value));
            self.tables.entry(text_of(name, self.text)).and_modify(|length| *length = None).or_insert(length);
        }
        values.into_iter().for_each(|value| self.find_tables(value));
    }

    /// Counts the subtests that the body of `owner` starts through `t`, up to the first statement that may leave it.
    fn block(&mut self, owner: Node<'_>, t: &str, repeats: &Term) {
        for statement in statements(owner) {
            let jumps = outside_closures(statement, |node| {
                matches!(node.kind(), "return_statement" | "goto_statement" | "break_statement" | "continue_statement")
            });
            let is_loop = statement.kind() == "for_statement";
            let only_continues = |jump: &Node<'_>| jump.kind() == "continue_statement" && jump.named_child_count() == 0;
            if !jumps.iter().all(|jump| is_loop && only_continues(jump)) {
                return;
            }
            let Some(first) = named_children(statement).next() else { continue };
            if is_loop && first.kind() == "range_clause" {
                if let Some(repeats) = field(first, "right").and_then(|table| self.times(repeats, bare(table))) {
                    self.block(statement, t, &repeats);
                }
            } else if statement.kind() == "expression_statement"
                && callee(first, self.text) == Some((t, "Run"))
                && let [_, body] = list(first, "arguments")[..]
            {
                self.terms.push(repeats.clone());
                let inner = list(body, "parameters").first().map_or(t, |inner| field_text(*inner, "name", self.text));
                if body.kind() == "func_literal" {
                    self.block(body, inner, repeats);
                }
            }
        }
    }

    fn times(&self, repeats: &Term, table: Node<'_>) -> Option<Term> {
        let (mut term, name) = (repeats.clone(), text_of(table, self.text));
        match (table.kind(), self.tables.get(name)) {
            ("identifier", None) => term.tables.push(name.to_owned()),
            ("identifier", Some(length)) => term.times = term.times.saturating_mul((*length)?),
            _ => term.times = term.times.saturating_mul(rows(table)?),
        }
        Some(term)
    }
}
