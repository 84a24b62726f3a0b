//! Finds the names that a piece of code defines, declares as locals, and takes from outside.

use crate::roles::Language;
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;

/// The one name by which other code gets at a definition.
pub fn defined_name(node: &Node) -> Option<String> {
    let named = match node.kind {
        Kind::Class | Kind::Module if node.text.is_empty() => &node.children[0],
        Kind::Function | Kind::Class => node,
        Kind::Define | Kind::Assign => match node.children[0].places()[..] {
            [only] if matches!(only.kind, Kind::Name | Kind::Constant) => only,
            _ => return None,
        },
        Kind::Send if among("let subject", &node.text) => node.arguments().first()?,
        _ => return None,
    };
    Some(named.text.clone())
}

/// Every name in `node` that may stand for something outside it.
pub fn mentions(node: &Node) -> HashSet<String> {
    let is_named = |it: &&Node| {
        use Kind::{Constant, Import, Keyword, Member, Name, Parameter, Send, Symbol};
        matches!(it.kind, Name | Member | Send | Constant | Import | Symbol | Keyword | Parameter)
    };
    let locals = locals(node, None);
    node.walk().filter(is_named).filter(|it| !locals.contains(&it.id())).map(|it| it.text.clone()).collect()
}

/// The ids of the nodes that name a variable which is declared inside a function of `root`.
/// Without a language, only what is a declaration in all of them counts.
pub fn locals(root: &Node, language: Option<Language>) -> HashSet<usize> {
    let mut scopes = Scopes { language, names: Vec::new(), locals: HashSet::new() };
    match language {
        Some(Language::Go | Language::Ruby) => {
            let is_inside = |node: &&Node| node.binding.is_some_and(|at| at > root.span.start && at < root.span.end);
            scopes.locals.extend(root.walk().filter(is_inside).map(Node::id));
        }
        _ => scopes.visit(root),
    }
    scopes.locals
}

struct Scopes<'a> {
    language: Option<Language>,
    names: Vec<&'a str>,
    locals: HashSet<usize>,
}

impl<'a> Scopes<'a> {
    fn visit(&mut self, node: &'a Node) {
        if node.kind == Kind::Name && self.names.contains(&&*node.text) {
            self.locals.insert(node.id());
        }
        let outer = self.names.len();
        for (at, child) in node.children.iter().enumerate() {
            // Decorators, defaults and a loop's collection are evaluated outside.
            let is_inside = match node.kind {
                Kind::Function | Kind::Lambda => at == 2 || at == 1 && self.language != Some(Language::Python),
                Kind::Loop => at != 1,
                _ => true,
            };
            self.names.truncate(outer);
            if is_inside && (!child.children.is_empty() || child.kind == Kind::Name) {
                self.names.extend(self.declared_by(node, at));
            }
            let is_a_field = node.children.get(at + 1).is_some_and(|next| next.is(Kind::Token, ":"));
            if !(is_a_field && child.kind == Kind::Name) {
                self.visit(child);
            }
        }
        self.names.truncate(outer);
    }

    /// What `node` declares for its child at `at`.
    fn declared_by(&self, node: &'a Node, at: usize) -> Vec<&'a str> {
        let names = |target: &'a Node| target.places().into_iter().filter_map(Node::name);
        let defined = |it: &'a Node| it.child_of(Kind::Define, 0).into_iter().flat_map(names);
        let mut declared: Vec<&str> = match node.kind {
            _ if self.language == Some(Language::Python) => return python_locals(node),
            Kind::Function | Kind::Lambda => {
                node.signature().iter().filter(|it| it.kind == Kind::Target).flat_map(names).collect()
            }
            Kind::Block if self.language == Some(Language::Rust) => {
                node.children[..at].iter().filter(|it| it.text == "let").flat_map(defined).collect()
            }
            Kind::Define if node.text == "let" && at == 0 => defined(node).collect(),
            Kind::Block => node.children.iter().flat_map(defined).collect(),
            Kind::Loop if self.language == Some(Language::JavaScript) => defined(&node.children[0]).collect(),
            Kind::Loop => defined(&node.children[0]).chain(names(&node.children[0])).collect(),
            Kind::Other if node.text == "for" => node.children[0].children.iter().flat_map(defined).collect(),
            // A closure of Rust.
            Kind::Other => {
                let mut pieces = node.children.split(|it| it.is(Kind::Token, "|"));
                let opens = pieces.next().is_some_and(|before| before.iter().all(|it| it.kind == Kind::Token));
                pieces.next().filter(|_| opens).into_iter().flatten().flat_map(names).collect()
            }
            _ => Vec::new(),
        };
        // In Rust, a capitalised name in a pattern is a constant or a type.
        declared.retain(|name| self.language != Some(Language::Rust) || !name.starts_with(char::is_uppercase));
        declared
    }
}

/// Parameters are left out: callers and pytest know them by name.
fn python_locals(scope: &Node) -> Vec<&str> {
    let (mut bound, mut kept) = (Vec::new(), Vec::new());
    if scope.is_function() || scope.kind == Kind::Comprehension {
        scope.visit(&mut |node| {
            match node.kind {
                Kind::Target => bound.extend(node.places().into_iter().filter_map(Node::name)),
                Kind::Parameter => kept.push(node.text.trim_start_matches('*')),
                Kind::Other if node.text == "global" => kept.extend(node.children.iter().filter_map(Node::name)),
                _ => {}
            }
            node.id() == scope.id() || !(node.is_definition() || node.kind == Kind::Comprehension)
        });
    }
    bound.retain(|name| !kept.contains(name));
    bound
}
