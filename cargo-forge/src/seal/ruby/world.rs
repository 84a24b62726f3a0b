//! The dependency graph of the files that are loaded together. Each unit is indexed by the names that lead to it.

use super::mentions::INCLUDED_TESTS;
use super::outline::Outline;
use super::unit::{Form, Makes, Unit};
use crate::seal::Part;
use crate::seal::core::{self, Offers};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The index of a file, and of a unit in it.
pub type Id = (usize, usize);
/// `None` is the top level, which every test sees.
pub type Scope = Option<Id>;

/// A unit, and whether only a weak key leads to it.
pub type Vertex = (Id, bool);
pub type Step = core::Step<Vertex>;

/// The units of one set of files that are loaded together.
#[derive(Default)]
pub struct World<'a> {
    pub files: &'a [Arc<Outline>],
    always: HashMap<Scope, Vec<Id>>,
    named: HashMap<Scope, Arc<Offers<Vertex>>>,
    /// Statements that include tests which are written elsewhere.
    pub borrowers: HashSet<Id>,
    /// Classes, modules and shared groups by name.
    scopes: HashMap<&'a str, Vec<Id>>,
    members: HashMap<Id, Vec<Id>>,
    macros: HashMap<&'a str, Makes>,
    defined: HashSet<&'a str>,
    /// The project's own names for `it_behaves_like`.
    inclusion_aliases: Vec<&'a str>,
    shared_groups: Vec<&'a str>,
}

/// What including a module or shared group does.
#[derive(Default)]
struct Offer<'a> {
    keys: Vec<&'a str>,
    /// It does more than define names, or nothing is known about it.
    acts: bool,
    has_tests: bool,
}

impl<'a> World<'a> {
    pub fn new(files: &'a [Arc<Outline>]) -> Self {
        let mut world = Self { files, ..Self::default() };
        let units = || {
            files.iter().enumerate().flat_map(|(file, outline)| {
                outline.units.iter().enumerate().map(move |(index, unit)| ((file, index), unit))
            })
        };
        for (id, unit) in units() {
            if let Form::Class { name, .. } | Form::Shared(name) = &unit.form {
                world.scopes.entry(name).or_default().push(id);
            }
            if let Form::Shared(name) = &unit.form {
                world.shared_groups.push(name);
            }
            world.inclusion_aliases.extend(unit.inclusion_alias.as_deref());
            // Changing a constant does not define it, and neither does using it as a namespace.
            let matchers = unit.global_keys.iter().filter(|key| key.starts_with(char::is_lowercase));
            world.defined.extend(unit.keys.iter().chain(matchers).filter(|_| unit.part.is_some()).map(String::as_str));
            if let Some(scope) = unit.scope {
                world.members.entry((id.0, scope)).or_default().push(id);
            }
            world.macros.extend(
                unit.keys.iter().filter(|_| unit.makes != Makes::NoTests).map(|key| (key.as_str(), unit.makes)),
            );
        }
        for (id, unit) in units() {
            world.index(id, unit);
        }
        world
    }

    pub fn unit(&self, (file, index): Id) -> &'a Unit {
        &self.files[file].units[index]
    }

    /// What takes effect once `scope` is in use.
    pub fn opening(&self, scope: Scope) -> Step {
        let always = self.always.get(&scope).into_iter().flatten().map(|id| (*id, false));
        Step { offers: Vec::from_iter(self.named.get(&scope).cloned()), ..Step::to(always) }
    }

    pub fn step(&self, (id, is_weak): Vertex) -> Step {
        let unit = self.unit(id);
        let mut step = if unit.is_scope() { self.opening(Some(id)) } else { Step::default() };
        step.parts.extend(
            unit.part.iter().map(|it| if is_weak { Arc::new(Part::clone(it).free_to_add()) } else { Arc::clone(it) }),
        );
        // A definition depends on the loops and classes around it, but not on the hooks of a group.
        let is_needed = |parent: &Id| matches!(self.unit(*parent).form, Form::Wrapper | Form::Class { .. });
        step.next.extend(unit.parent.map(|parent| (id.0, parent)).filter(is_needed).map(|parent| (parent, false)));
        let names = unit.mentions.names.iter().map(String::as_str).chain(self.mentioned_through_alias(unit));
        step.mentions.extend(names.map(Into::into));
        Step {
            reads: Arc::clone(&unit.mentions.reads),
            skips: unit.mentions.skips.then(|| "it may skip itself".to_owned()),
            ..step
        }
    }

    /// Whether test code defines a method, class, module or constant called `name`.
    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(name)
    }

    /// What `unit` mentions by including shared groups under an alias, which its own file need not know of.
    fn mentioned_through_alias(&self, unit: &Unit) -> Vec<&'a str> {
        if !self.inclusion_aliases.iter().any(|alias| unit.mentions.names.contains(*alias)) {
            return Vec::new();
        }
        self.shared_groups.iter().copied().filter(|group| unit.mentions.spells(group)).chain([INCLUDED_TESTS]).collect()
    }

    fn index(&mut self, id: Id, unit: &'a Unit) {
        let scope = unit.scope.map(|scope| (id.0, scope));
        let mut keys: Vec<&str> = unit.keys.iter().map(String::as_str).collect();
        let (mut always, mut weak) = (unit.always, &unit.weak_keys[..]);
        let is_lent = scope
            .is_none_or(|scope| !matches!(self.unit(scope).form, Form::Group | Form::Class { runs_tests: true, .. }));
        let borrows = match &unit.form {
            Form::Mixin(names) => {
                let offer = self.offer(names, &mut HashSet::new());
                always |= offer.acts;
                keys.extend(offer.keys.into_iter().chain((offer.has_tests && is_lent).then_some(INCLUDED_TESTS)));
                offer.has_tests && !is_lent
            }
            Form::Macro(name) if self.inclusion_aliases.contains(&name.as_str()) => {
                // What its block defines belongs to a group of its own.
                (always, keys, weak) = (false, Vec::new(), &[]);
                true
            }
            Form::Macro(name) => {
                let makes = self.macros.get(name.as_str()).copied().unwrap_or_default();
                always &= makes != Makes::OnlyTests;
                makes != Makes::NoTests
            }
            Form::Class { superclass: Some(base), runs_tests: true, name, .. } if base != name => {
                self.offer(std::slice::from_ref(base), &mut HashSet::new()).has_tests
            }
            _ => false,
        };
        self.borrowers.extend(borrows.then_some(id));
        if always || unit.disturbs {
            self.always.entry(scope.filter(|_| !unit.disturbs)).or_default().push(id);
        }
        let global = unit.global_keys.iter().map(|key| (None, key.as_str(), false));
        let weak = weak.iter().map(|key| (scope, key.as_str(), !unit.always && !unit.disturbs));
        for (scope, key, is_weak) in keys.into_iter().map(|key| (scope, key, false)).chain(weak).chain(global) {
            Arc::make_mut(self.named.entry(scope).or_default())
                .entry(key.into())
                .or_default()
                .vertices
                .push((id, is_weak));
        }
    }

    fn offer(&self, names: &'a [String], seen: &mut HashSet<&'a str>) -> Offer<'a> {
        let mut offer = Offer::default();
        for name in names {
            if !seen.insert(name) {
                continue;
            }
            let scopes = self.scopes.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            offer.acts |= scopes.is_empty();
            for id in scopes.iter().flat_map(|scope| self.members.get(scope).into_iter().flatten().chain([scope])) {
                let unit = self.unit(*id);
                let inner = match &unit.form {
                    Form::Mixin(names) => self.offer(names, seen),
                    Form::Class { superclass: Some(base), .. } if scopes.contains(id) => {
                        self.offer(std::slice::from_ref(base), seen)
                    }
                    _ => Offer::default(),
                };
                let own = unit.keys.iter().filter(|key| !scopes.contains(id) && !key.starts_with('.'));
                offer.keys.extend(own.map(String::as_str).chain(inner.keys));
                offer.acts |= unit.always || inner.acts;
                let is_test =
                    matches!(unit.form, Form::Lent | Form::Example) || (unit.always && unit.makes != Makes::NoTests);
                offer.has_tests |= is_test || inner.has_tests;
            }
        }
        offer
    }
}
