//! Works out the least number of subtests that a test runs, as far as its source shows.

use crate::seal::core::{Kind, Node};
use std::collections::HashMap;

/// A sum of products. Each term is a number, times the rows of some of the package's tables.
#[derive(Debug, Default)]
pub struct Plan(Vec<Term>);

#[derive(Debug, Clone)]
struct Term {
    times: u32,
    tables: Vec<String>,
}

impl Plan {
    pub fn of(function: &Node) -> Self {
        let mut planner = Planner { tables: HashMap::new(), terms: Vec::new() };
        planner.find_tables(function);
        let t = function.decorators().iter().chain(function.signature()).next().map_or("", |holder| &holder.text);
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
pub fn rows(value: &Node) -> Option<u32> {
    let kind = value.child_of(Kind::Composite, 0).filter(|kind| kind.kind == Kind::Other && kind.text != "struct");
    kind.and_then(|_| u32::try_from(value.children[1].children.len()).ok())
}

struct Planner<'a> {
    /// The names that the function defines or changes. One has a length only if it is defined and then just read.
    tables: HashMap<&'a str, Option<u32>>,
    terms: Vec<Term>,
}

impl<'a> Planner<'a> {
    fn find_tables(&mut self, node: &'a Node) {
        let mut note = |name: &'a Node, length| {
            self.tables.entry(&name.text).and_modify(|it| *it = None).or_insert(length);
        };
        let only_read = match node.kind {
            Kind::Name | Kind::Parameter => return note(node, None),
            Kind::Define => {
                node.children[0].children.iter().for_each(|name| note(name, node.children.last().and_then(rows)));
                node.children.first()
            }
            _ => {
                node.child_of(Kind::Loop, 1).or(node.child_of(Kind::Index, 0)).filter(|table| table.kind == Kind::Name)
            }
        };
        node.children
            .iter()
            .filter(|child| only_read.is_none_or(|it| it.id() != child.id()))
            .for_each(|it| self.find_tables(it));
    }

    /// Counts the subtests that the body of `owner` starts through `t`, up to the first statement that may leave it.
    fn block(&mut self, owner: &Node, t: &str, repeats: &Term) {
        for statement in owner.body() {
            let is_loop = statement.kind == Kind::Loop || statement.is(Kind::Other, "for");
            let only_continues = |jump: &&Node| is_loop && jump.text == "continue" && jump.children.is_empty();
            if !statement.outside_closures(|node| node.kind == Kind::Jump).iter().all(only_continues) {
                return;
            }
            if let Some(repeats) = statement.child_of(Kind::Loop, 1).and_then(|table| self.times(repeats, table)) {
                self.block(statement, t, &repeats);
            } else if let Some(call) = statement.child_of(Kind::Statement, 0).filter(|call| call.calls_on(t, "Run"))
                && let [_, body] = call.arguments()
            {
                self.terms.push(repeats.clone());
                self.block(body, body.signature().first().map_or(t, |inner| &inner.text), repeats);
            }
        }
    }

    fn times(&self, repeats: &Term, table: &Node) -> Option<Term> {
        let mut term = repeats.clone();
        match table.name().map(|name| self.tables.get(name)) {
            Some(None) => term.tables.push(table.text.clone()),
            Some(Some(length)) => term.times = term.times.saturating_mul((*length)?),
            None => term.times = term.times.saturating_mul(rows(table)?),
        }
        Some(term)
    }
}
