//! The test-side code that some declarations use, transitively.

use super::resolve::{Id, Item, Links, Resolver};
use super::source::Kind;
use crate::error::Result;
use crate::seal::among;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Methods that take effect without being named: testify's hooks, and those that libraries look for.
const CALLED_UNSEEN: &str = "SetupSuite SetupTest SetupSubTest BeforeTest AfterTest TearDownSubTest TearDownTest \
    TearDownSuite HandleStats T SetT SetS Equal Compare Is As Unwrap Error String GoString Format Matches MarshalJSON \
    UnmarshalJSON MarshalText UnmarshalText Errorf Fatal Fatalf Fail FailNow Failed Generate";

pub struct Reached {
    pub item: Item,
    pub links: Rc<Links>,
    /// Nothing names it. It may be called through an interface, so it must not change, but adding it alters nothing.
    pub is_spare: bool,
}

#[derive(Default)]
pub struct Reach {
    pub reached: Vec<Reached>,
    seen: HashSet<Id>,
    pending: Vec<Item>,
    selected: HashSet<String>,
    /// The methods of reached types that nothing has named yet, by name.
    unnamed: HashMap<String, Vec<Item>>,
    spare: Vec<Item>,
    /// The types of a suite, whose methods are only ever called by name.
    suite: HashSet<Id>,
}

impl Reach {
    pub fn within_suite(types: impl IntoIterator<Item = Id>) -> Self {
        Self { suite: types.into_iter().collect(), ..Self::default() }
    }

    /// Adds `roots` and all that they name.
    pub fn extend(&mut self, resolver: &mut Resolver<'_>, roots: impl IntoIterator<Item = Item>) -> Result<()> {
        self.pending.extend(roots);
        self.drain(resolver, false)
    }

    /// Notes that methods with these names are called. It takes effect with the next [`Reach::extend`].
    pub fn select<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            if !self.selected.contains(name) {
                self.selected.insert(name.clone());
                self.pending.extend(self.unnamed.remove(name).unwrap_or_default());
            }
        }
    }

    /// Adds what may be used without being named.
    pub fn add_spares(&mut self, resolver: &mut Resolver<'_>) -> Result<()> {
        while !self.spare.is_empty() {
            self.pending.append(&mut self.spare);
            self.drain(resolver, true)?;
        }
        Ok(())
    }

    fn drain(&mut self, resolver: &mut Resolver<'_>, is_spare: bool) -> Result<()> {
        while let Some(item) = self.pending.pop() {
            if !self.seen.insert(item.id()) {
                continue;
            }
            let links = resolver.links(&item)?;
            self.pending.extend(links.support.iter().cloned());
            self.spare.extend(links.possible.iter().cloned());
            self.select(&item.declaration.uses.selected);
            for called in item.declaration.uses.selected.iter().filter(|name| name.starts_with("Test")) {
                self.pending.extend(Item::all(&item.package, item.package.test_methods_named(called)));
            }
            if item.declaration.kind == Kind::Type {
                self.offer_methods(&item);
            }
            self.reached.push(Reached { item, links, is_spare });
        }
        Ok(())
    }

    fn offer_methods(&mut self, owner: &Item) {
        let is_suite = self.suite.contains(&owner.id());
        let (package, name) = (&owner.package, owner.declaration.name());
        let tests = if is_suite { &[] } else { package.test_methods(name) };
        for method in Item::all(package, package.methods(name).iter().chain(tests)) {
            if !is_suite {
                self.spare.push(method.clone());
            }
            self.offer(method);
        }
    }

    /// Adds a method once something names it.
    pub fn offer(&mut self, method: Item) {
        let name = method.declaration.name();
        match self.selected.contains(name) || among(CALLED_UNSEEN, name) {
            true => self.pending.push(method),
            false => self.unnamed.entry(name.to_owned()).or_default().push(method),
        }
    }
}
