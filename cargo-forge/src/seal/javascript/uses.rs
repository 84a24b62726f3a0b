//! What a piece of code refers to outside itself.

use super::scope::{self, hoisted_names};
use crate::seal::core::{Kind, Node};
use std::collections::{BTreeSet, HashMap};

/// The methods of `jest`, `vi` and `mock` that replace a module.
pub const MOCKERS: [&str; 5] = ["mock", "doMock", "unstable_mockModule", "setMock", "module"];
const LOADERS: [&str; 4] = ["requireActual", "requireMock", "importActual", "importMock"];

/// The outside names and modules that a piece of code uses.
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
    /// How many enclosing scopes bind each name.
    bound: HashMap<&'a str, usize>,
}

impl<'a> Uses<'a> {
    pub fn of(node: &'a Node) -> Self {
        let mut uses = Self::default();
        uses.visit(node);
        uses
    }

    fn visit(&mut self, node: &'a Node) {
        match node.kind {
            Kind::Name => return self.note(&node.text, None),
            Kind::Member => {
                if let Some((object, property)) = node.member() {
                    if property.starts_with("to") {
                        self.matchers.insert(property);
                    }
                    if let Some(name) = object.name() {
                        return self.note(name, Some(property));
                    }
                }
            }
            Kind::Call => self.note_call(node),
            _ if node.children.is_empty() => return,
            _ => {}
        }
        let names = names_bound_by(node);
        names.iter().for_each(|name| *self.bound.entry(name).or_default() += 1);
        node.children.iter().for_each(|child| self.visit(child));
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
        match callee.steps()[..] {
            [.., "jest" | "vi" | "mock", method] if MOCKERS.contains(&method) => self.mocks.extend(specifier),
            ["jest" | "vi", method] if LOADERS.contains(&method) => self.loads.extend(specifier),
            ["this", "skip"] | ["this", "test" | "currentTest", "skip"] => self.skips = true,
            [context, "skip" | "todo"] | [context @ "skip"] => self.skips |= self.is_bound(context),
            _ => {}
        }
    }
}

/// The names that are local to everything below `node`.
fn names_bound_by(node: &Node) -> Vec<&str> {
    match node.kind {
        Kind::Block => node.children.iter().filter(|it| it.is_declaration()).flat_map(Node::bound_names).collect(),
        Kind::Other if node.text == "class" => node.children[0].bound_names(),
        Kind::Function => [scope::parameters(node), hoisted_names(&node.children[2])].concat(),
        Kind::Lambda => [vec![&*node.text], scope::parameters(node), hoisted_names(&node.children[2])].concat(),
        _ => scope::parameters(node),
    }
}
