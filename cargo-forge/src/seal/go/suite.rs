//! Finds testify's suites: which test function runs the methods of which types.

use super::entry::Entry;
use super::resolve::{Id, Item, Resolver};
use super::source::Kind;
use crate::error::Result;
use std::collections::HashSet;

/// A suite, and the test function that runs it.
pub struct Suite {
    pub runner: Item,
    /// The suite's type, and those that it embeds.
    pub types: Vec<Item>,
}

impl Suite {
    /// The suites of a folder. A runner whose suite has no test methods in sight is an ordinary test.
    pub fn all(resolver: &mut Resolver<'_>) -> Result<Vec<Self>> {
        let mut suites = Vec::new();
        for package in resolver.packages() {
            let runners = package.declarations().filter(|function| function.entry == Some(Entry::SuiteRunner));
            for runner in Item::all(&package, runners) {
                let types = types_run_by(resolver, &runner)?;
                let mut with_tests = types.iter().filter(|kind| has_tests(kind)).peekable();
                // Methods in another package cannot be locked from here, so their runner is locked as an ordinary test.
                if with_tests.peek().is_some() && with_tests.all(|kind| kind.package.dir == package.dir) {
                    suites.push(Self { runner, types });
                }
            }
        }
        Ok(suites)
    }

    pub fn runs(&self, method: &Item) -> bool {
        let is_receiver = |kind: &Item| kind.declaration.name() == method.declaration.receiver;
        self.types.iter().any(|kind| kind.package.view == method.package.view && is_receiver(kind))
    }
}

fn has_tests(kind: &Item) -> bool {
    !kind.package.test_methods(kind.declaration.name()).is_empty()
}

fn types_run_by(resolver: &mut Resolver<'_>, runner: &Item) -> Result<Vec<Item>> {
    let mut named = resolver.links(runner)?.support.clone();
    for constructor in named.clone().iter().filter(|item| item.declaration.kind == Kind::Function) {
        named.extend(resolver.links(constructor)?.support.iter().cloned());
    }
    let (mut types, mut seen) = (Vec::new(), HashSet::<Id>::new());
    while let Some(kind) = named.pop() {
        let is_suite = kind.declaration.embedded().next().is_some() || has_tests(&kind);
        if kind.declaration.kind == Kind::Type && is_suite && seen.insert(kind.id()) {
            let is_embedded = |inner: &&Item| kind.declaration.embedded().any(|n| n == inner.declaration.name());
            named.extend(resolver.links(&kind)?.support.iter().filter(is_embedded).cloned());
            types.push(kind);
        }
    }
    Ok(types)
}
