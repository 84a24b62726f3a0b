//! Everything that some test code reaches: through names, fixtures and the members of its class.

use super::graph::{Item, Vertex};
use super::imports::Imports;
use super::module::Place;
use super::provider::Provider;
use crate::error::Result;
use crate::seal::{Excerpt, Part, PartKind};
use crate::tree::Tree;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// Where names are looked up that are no globals.
#[derive(Clone, Default)]
pub struct Context {
    /// From the test's class outwards to the plugins.
    pub providers: Vec<Arc<Provider>>,
    /// The test's class and its test-side bases.
    pub classes: Vec<Place>,
}

/// A walk over the graph. One that is nested in another leaves out what that has reached already.
pub struct Reach<'a> {
    tree: &'a Tree,
    imports: &'a Imports,
    pub context: &'a Context,
    outer: Option<&'a Reach<'a>>,
    seen: HashSet<String>,
    pending: Vec<Vertex>,
    items: Vec<Arc<Item>>,
    fixtures: BTreeSet<String>,
    members: BTreeSet<String>,
}

impl<'a> Reach<'a> {
    pub fn new(tree: &'a Tree, imports: &'a Imports, context: &'a Context) -> Self {
        let (seen, pending, items, fixtures, members) = Default::default();
        Self { tree, imports, context, outer: None, seen, pending, items, fixtures, members }
    }

    pub fn nested(&'a self) -> Self {
        Self { outer: Some(self), ..Self::new(self.tree, self.imports, self.context) }
    }

    /// A nested walk in a class, which may override fixtures and members that the outer code asked for.
    pub fn nested_in(&'a self, context: &'a Context) -> Self {
        let mut reach = Self { context, ..self.nested() };
        for layer in self.layers() {
            layer.fixtures.iter().for_each(|name| reach.look_up_fixture(name));
            layer.members.iter().for_each(|name| reach.look_up_member(name));
        }
        reach
    }

    pub fn add(&mut self, vertex: Vertex) {
        let identity = vertex.identity();
        if !self.layers().any(|layer| layer.seen.contains(&identity)) {
            self.seen.insert(identity);
            self.pending.push(vertex);
        }
    }

    /// Adds what `provider` runs for every test in it.
    pub fn add_automatic(&mut self, provider: &Provider) {
        provider.automatic.iter().for_each(|name| self.add_fixture(name));
    }

    pub fn add_fixture(&mut self, name: &str) {
        if !self.layers().any(|layer| layer.fixtures.contains(name)) {
            self.fixtures.insert(name.to_owned());
            self.look_up_fixture(name);
        }
    }

    /// Follows everything that was added, to the end.
    pub fn complete(&mut self) -> Result<()> {
        let mut words_read = 0;
        while !self.pending.is_empty() {
            while let Some(vertex) = self.pending.pop() {
                let item = vertex.item(self.tree, self.imports)?;
                item.next.iter().for_each(|vertex| self.add(vertex.clone()));
                item.fixtures.iter().for_each(|name| self.add_fixture(name));
                item.members.iter().for_each(|name| self.add_member(name));
                self.items.push(item);
            }
            if self.items.iter().any(|item| item.computes_names) {
                let unread = self.items[words_read..].to_vec();
                words_read = self.items.len();
                for word in unread.iter().flat_map(|item| &item.words) {
                    self.look_up_fixture(word);
                    self.add_member(word);
                }
            }
        }
        Ok(())
    }

    /// The parts that this walk found itself, in no order and with repeats.
    pub fn parts(&self) -> impl Iterator<Item = Arc<Part>> {
        self.items.iter().flat_map(|item| &item.parts).cloned()
    }

    pub fn own_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().map(Arc::as_ref)
    }

    /// The items of this walk, then those of the walks around it.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.layers().flat_map(Reach::own_items)
    }

    pub fn fixtures(&self) -> impl Iterator<Item = &String> {
        self.layers().flat_map(|layer| &layer.fixtures)
    }

    fn layers(&self) -> impl Iterator<Item = &Reach<'a>> {
        std::iter::successors(Some(self), |reach| reach.outer)
    }

    fn add_member(&mut self, name: &str) {
        if !self.layers().any(|layer| layer.members.contains(name)) {
            self.members.insert(name.to_owned());
            self.look_up_member(name);
        }
    }

    fn look_up_fixture(&mut self, name: &str) {
        for offer in self.context.providers.iter().filter_map(|provider| provider.fixtures.get(name)) {
            offer.vertices.iter().for_each(|vertex| self.add(vertex.clone()));
            if offer.is_final {
                break;
            }
        }
    }

    fn look_up_member(&mut self, name: &str) {
        for class in &self.context.classes {
            for member in class.statement.members.named(name) {
                self.add(Vertex::Definition(class.member(member), PartKind::Support));
            }
        }
    }
}

/// Tells a part from all others, and sorts those of one name in the order of their source.
pub fn position(part: &Part) -> (&str, &str, PartKind, usize, forge_lock::Digest) {
    let start = if let Excerpt::Source { range, .. } = &part.excerpt { range.start } else { 0 };
    (&part.file, &part.name, part.kind, start, part.digest)
}

/// Each part once, in a stable order.
pub fn ordered(parts: impl IntoIterator<Item = Arc<Part>>) -> Vec<Arc<Part>> {
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by(|a, b| position(a).cmp(&position(b)));
    parts.dedup_by(|a, b| position(a) == position(b));
    parts
}
