//! Which names a piece of code binds, and which it takes from outside.

use crate::seal::core::{Kind, Node, split_root};
use std::collections::{BTreeSet, HashSet};

/// The outside names that a piece of code uses.
#[derive(Default)]
pub struct Uses {
    /// Dotted names that start with a global.
    pub globals: BTreeSet<String>,
    /// Dotted names reached through an import inside the code.
    pub imported: BTreeSet<String>,
    /// Every attribute that is named, on whatever object.
    pub attributes: BTreeSet<String>,
}

impl Uses {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut reader = Reader::default();
        nodes.into_iter().for_each(|node| reader.visit(node));
        reader.uses
    }
}

/// Calls `found` with each name that `node` binds in the scope that it stands in, and the node that binds it.
pub fn bindings<'a>(node: &'a Node, found: &mut impl FnMut(&'a str, &'a Node)) {
    match node.kind {
        Kind::Function | Kind::Class | Kind::Import => {
            found(&node.text, node);
            // `:=` in a decorator or a default binds out here.
            node.decorators().iter().chain(node.signature()).for_each(|child| bindings(child, found));
            return;
        }
        Kind::Lambda => return,
        Kind::Other if node.text == "for" => return,
        Kind::Target => {
            node.places().into_iter().filter(|place| place.kind == Kind::Name).for_each(|name| found(&name.text, node));
        }
        Kind::Update => node.children.iter().take(1).filter(|place| place.kind == Kind::Name).for_each(|name| {
            found(&name.text, node);
        }),
        _ => {}
    }
    node.children.iter().for_each(|child| bindings(child, found));
}

#[derive(Default)]
struct Reader<'a> {
    uses: Uses,
    locals: Vec<HashSet<&'a str>>,
    imports: Vec<&'a Node>,
}

impl<'a> Reader<'a> {
    fn visit(&mut self, node: &'a Node) {
        match node.kind {
            Kind::Name | Kind::Member => self.reference(node),
            Kind::Target => {
                node.places().into_iter().filter(|place| place.kind != Kind::Name).for_each(|place| self.visit(place));
            }
            Kind::Function | Kind::Lambda => self.function(node),
            Kind::Comprehension => self.comprehension(node),
            _ => node.children.iter().for_each(|child| self.visit(child)),
        }
    }

    fn reference(&mut self, node: &'a Node) {
        let mut object = node;
        while let (Kind::Member, Some(inner)) = (object.kind, object.children.first()) {
            self.uses.attributes.insert(object.text.clone());
            object = inner;
        }
        let Some(dotted) = node.dotted() else { return self.visit(object) };
        let (root, rest) = split_root(&dotted);
        let imports = self.imports.iter().filter(|import| import.text == root).filter_map(|import| import.imported());
        self.uses.imported.extend(imports.map(|(_, target)| format!("{target}{rest}")));
        if !self.locals.iter().any(|scope| scope.contains(root)) {
            self.uses.globals.insert(dotted);
        }
    }

    fn function(&mut self, node: &'a Node) {
        let (parameters, body) = (node.signature(), &node.children[2]);
        node.children.iter().filter(|child| !std::ptr::eq(*child, body)).for_each(|child| self.visit(child));
        let mut locals: HashSet<&str> = parameters.iter().map(|name| name.text.trim_start_matches('*')).collect();
        let outer_imports = self.imports.len();
        bindings(body, &mut |name, binder| {
            locals.insert(name);
            self.imports.extend((binder.kind == Kind::Import).then_some(binder));
        });
        for name in body.walk().filter(|node| node.is(Kind::Other, "global")).flat_map(|node| &node.children) {
            locals.remove(&*name.text);
        }
        self.locals.push(locals);
        self.visit(body);
        self.locals.pop();
        self.imports.truncate(outer_imports);
    }

    fn comprehension(&mut self, node: &'a Node) {
        let clauses = || node.children.iter().filter(|child| child.is(Kind::Other, "for"));
        // The first iterable is evaluated outside.
        clauses().take(1).for_each(|clause| self.visit(clause));
        let targets = clauses().flat_map(|clause| &clause.children).filter(|child| child.kind == Kind::Target);
        let names = targets.flat_map(Node::places).filter(|place| place.kind == Kind::Name);
        self.locals.push(names.map(|name| &*name.text).collect());
        let first = clauses().next();
        let others = node.children.iter().filter(|child| !first.is_some_and(|first| std::ptr::eq(*child, first)));
        others.for_each(|child| self.visit(child));
        self.locals.pop();
    }
}
