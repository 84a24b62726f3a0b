//! Finds the implementation's traits that a test uses without naming them, as in `"text".shout()`.
//!
//! The implementation is not read, so they are recognised by their imports: only a trait is worth importing and never
//! naming.

use super::file::Entry;
use super::modules::ModuleId;
use super::resolve::Resolver;
use forge_lock::rust::{Import, ItemKind, Space};
use std::collections::HashMap;

/// A cache of those traits for each module.
#[derive(Default)]
pub struct Extensions(HashMap<ModuleId, Vec<String>>);

impl Extensions {
    /// The subjects of a test that names nothing of the implementation.
    pub fn subjects(&mut self, resolver: &mut Resolver<'_>, module: ModuleId, test: &Entry) -> Vec<String> {
        let mentions = test.mentions();
        if mentions.members.is_empty() {
            return Vec::new();
        }
        let mut found = self.0.entry(module).or_insert_with(|| of_module(resolver, module)).clone();
        found.extend(mentions.imports.iter().flat_map(|import| of_import(resolver, module, test, import)));
        found
    }
}

fn of_module(resolver: &mut Resolver<'_>, module: ModuleId) -> Vec<String> {
    let scope = resolver.modules.scope(module);
    let is_named = |name: &String| {
        let mut items = scope.entries.iter().filter(|entry| entry.item().kind != ItemKind::Import);
        items.any(|entry| entry.mentions().paths.iter().any(|(steps, _)| steps[0] == *name))
    };
    let unnamed = scope.imports.values().flatten().filter(|(_, import)| !is_named(&import.name));
    unnamed.flat_map(|(entry, import)| of_import(resolver, module, entry, import)).collect()
}

fn of_import(resolver: &mut Resolver<'_>, module: ModuleId, entry: &Entry, import: &Import) -> Vec<String> {
    let may_be_trait =
        import.name != "*" && import.path.last().is_some_and(|last| last.starts_with(char::is_uppercase));
    let found = may_be_trait.then(|| resolver.import(module, entry, import, Space::Plain, false));
    found.filter(|found| found.is_implementation).map_or_else(Vec::new, |found| found.subjects())
}
