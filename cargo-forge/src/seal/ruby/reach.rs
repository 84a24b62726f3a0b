//! Following names from unit to unit.

use super::mentions::INHERITED_TESTS;
use super::unit::Form;
use super::world::{Id, Scope, World};
use std::collections::{BTreeSet, HashSet};

/// The units that some code depends on, beyond those of `outer`. A test's reach lies inside its group's, and that inside
/// its file's, so each is worked out once.
pub struct Reach<'a> {
    world: &'a World<'a>,
    outer: Option<&'a Reach<'a>>,
    pub units: BTreeSet<Id>,
    pub names: HashSet<&'a str>,
    scopes: Vec<Scope>,
    pending: Vec<Id>,
}

impl<'a> Reach<'a> {
    /// What runs for every test.
    pub fn ambient(world: &'a World<'a>) -> Self {
        let mut reach = Self {
            world,
            outer: None,
            units: BTreeSet::new(),
            names: HashSet::new(),
            scopes: Vec::new(),
            pending: Vec::new(),
        };
        reach.open(None);
        reach.settle();
        reach
    }

    /// What `units` and `names` add to this.
    pub fn extended<'b>(&'b self, units: impl IntoIterator<Item = Id>, names: &[&'b str]) -> Reach<'b> {
        let pending: Vec<Id> = units.into_iter().collect();
        let mut reach = Reach {
            world: self.world,
            outer: Some(self),
            units: BTreeSet::new(),
            names: HashSet::new(),
            scopes: Vec::new(),
            pending,
        };
        let own = reach.pending.first().copied();
        reach.settle();
        for name in names {
            reach.mention(name);
        }
        if names.contains(&INHERITED_TESTS) {
            reach.pending.retain(|id| self.world.unit(*id).scope.map(|scope| (id.0, scope)) != own);
        }
        reach.settle();
        reach
    }

    pub fn layers(&self) -> impl Iterator<Item = &Reach<'a>> {
        std::iter::successors(Some(self), |reach| reach.outer)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.layers().any(|layer| layer.names.contains(name))
    }

    fn settle(&mut self) {
        while let Some(id) = self.pending.pop() {
            if self.layers().any(|layer| layer.units.contains(&id)) {
                continue;
            }
            self.units.insert(id);
            let unit = self.world.unit(id);
            if unit.is_scope() {
                self.open(Some(id));
            }
            // A definition depends on the loops and classes around it, but not on the hooks of a group.
            let parent = unit.parent.map(|parent| (id.0, parent));
            self.pending.extend(
                parent.filter(|parent| matches!(self.world.unit(*parent).form, Form::Wrapper | Form::Class { .. })),
            );
            let aliased = self.world.mentioned_through_alias(unit);
            for name in unit.mentions.names.iter().map(String::as_str).chain(aliased) {
                self.mention(name);
            }
        }
    }

    fn open(&mut self, scope: Scope) {
        self.pending.extend(self.world.always.get(&scope).into_iter().flatten());
        if let Some(named) = self.world.named.get(&scope) {
            self.scopes.push(scope);
            // Walking the shorter side keeps a group with thousands of definitions and contexts linear.
            let wanted: Vec<Id> = if named.len() < self.layers().map(|layer| layer.names.len()).sum() {
                named.iter().filter(|(key, _)| self.mentions(key)).flat_map(|(_, ids)| ids).copied().collect()
            } else {
                self.layers()
                    .flat_map(|layer| &layer.names)
                    .filter_map(|name| named.get(name))
                    .flatten()
                    .copied()
                    .collect()
            };
            self.pending.extend(wanted);
        }
    }

    fn mention(&mut self, name: &'a str) {
        if !self.mentions(name) {
            self.names.insert(name);
            let scopes = self.layers().flat_map(|layer| &layer.scopes);
            let wanted: Vec<Id> =
                scopes.filter_map(|scope| self.world.named[scope].get(name)).flatten().copied().collect();
            self.pending.extend(wanted);
        }
    }
}
