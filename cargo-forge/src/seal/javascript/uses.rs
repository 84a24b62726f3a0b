//! What a piece of code refers to outside itself.

use super::ast::{Node, Syntax};
use super::scope::{self, bound_names, hoisted_names};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// The methods of `jest`, `vi` and `mock` that replace a module.
pub const MOCKERS: [&str; 5] = ["mock", "doMock", "unstable_mockModule", "setMock", "module"];
const LOADERS: [&str; 4] = ["requireActual", "requireMock", "importActual", "importMock"];

#[derive(Default)]
pub struct Uses<'a> {
    /// Free names, each with the property that is read from it where it is not used whole.
    pub names: BTreeSet<(&'a str, Option<&'a str>)>,
    /// Properties that are named like matchers.
    pub matchers: BTreeSet<&'a str>,
    /// Modules that it loads by itself.
    pub loads: BTreeSet<&'a str>,
    /// Modules that it mocks.
    pub mocks: BTreeSet<&'a str>,
    /// It calls `skip` or `todo` on a test's context.
    pub skips: bool,
    holes: &'a [Node],
    /// How many enclosing scopes bind each name.
    bound: HashMap<&'a str, usize>,
}

impl<'a> Uses<'a> {
    pub fn of(node: &'a Node, holes: &'a [Node]) -> Self {
        let mut uses = Self { holes, ..Self::default() };
        uses.visit(node);
        uses
    }

    fn visit(&mut self, node: &'a Node) {
        if !self.holes.is_empty() && self.holes.iter().any(|hole| Arc::ptr_eq(hole, node)) {
            return;
        }
        match node.kind {
            "identifier" => return self.note(&node.text, None),
            "member_expression" => {
                if let Some((object, property)) = node.member() {
                    if property.starts_with("to") {
                        self.matchers.insert(property);
                    }
                    if let Some(name) = object.identifier() {
                        return self.note(name, Some(property));
                    }
                }
            }
            "call_expression" => self.note_call(node),
            _ if node.children.is_empty() => return,
            _ => {}
        }
        let names = names_bound_by(node);
        names.iter().for_each(|name| *self.bound.entry(name).or_default() += 1);
        let is_tag = node.kind.starts_with("jsx_") && node.kind.ends_with("element");
        for child in &node.children {
            let is_html_tag = is_tag && child.field == "name" && child.text.starts_with(char::is_lowercase);
            if !is_html_tag {
                self.visit(child);
            }
        }
        names.iter().for_each(|name| *self.bound.entry(name).or_default() -= 1);
    }

    fn is_bound(&self, name: &str) -> bool {
        self.bound.get(name).is_some_and(|count| *count > 0)
    }

    fn note(&mut self, name: &'a str, property: Option<&'a str>) {
        if !self.is_bound(name) {
            self.names.insert((name, property));
        }
    }

    fn note_call(&mut self, node: &'a Node) {
        self.loads.extend(scope::required(node));
        let Some((callee, arguments)) = node.call() else { return };
        let specifier = arguments.first().and_then(|first| first.string().or_else(|| scope::required(first)));
        match callee.dotted()[..] {
            [.., "jest" | "vi" | "mock", method] if MOCKERS.contains(&method) => self.mocks.extend(specifier),
            ["jest" | "vi", method] if LOADERS.contains(&method) => self.loads.extend(specifier),
            ["this", "skip"] | ["this", "test" | "currentTest", "skip"] => self.skips = true,
            [context, "skip" | "todo"] | [context @ "skip"] => self.skips |= self.is_bound(context),
            _ => {}
        }
    }
}

/// The names that are local to everything below `node`.
fn names_bound_by(node: &Syntax) -> Vec<&str> {
    let bound_at = |field| node.get(field).map(|pattern| bound_names(pattern)).unwrap_or_default();
    match node.kind {
        "statement_block" | "for_statement" | "switch_case" | "switch_default" => {
            let declarations =
                node.children.iter().flat_map(scope::declared).filter(|node| scope::is_declaration(node));
            declarations.filter_map(|declaration| declaration.get("name")).flat_map(|name| bound_names(name)).collect()
        }
        "for_in_statement" if node.get("kind").is_some() => bound_at("left"),
        "catch_clause" => bound_at("parameter"),
        "class" => bound_at("name"),
        _ if node.is_function() => {
            let own_name = if node.kind == "function_expression" { bound_at("name") } else { Vec::new() };
            let hoisted = node.get("body").map(|body| hoisted_names(body)).unwrap_or_default();
            [own_name, bound_at("parameters"), hoisted].concat()
        }
        _ => Vec::new(),
    }
}
