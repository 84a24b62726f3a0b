//! Test-side methods and trait impls. No path names them, so they are matched by their types and method names.

use super::file::Entry;
use super::modules::{ModuleId, Modules};
use super::reach::{Linker, ScopedItem, Step, Vertex};
use crate::seal::{PartKind, among};
use forge_lock::rust::{ItemKind, Source, Space, TokenKind};
use std::collections::HashSet;
use std::ops::Range;

/// Traits whose methods run without being named.
const IMPLICIT: &str = "Drop Deref DerefMut PartialEq PartialOrd Ord Termination";

/// One `impl` block.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Block {
    node: ScopedItem,
    /// The test-side types in its header, and its trait if that is test-side.
    types: Vec<Entry>,
    own_trait: Option<Entry>,
    /// `None` for an inherent impl.
    trait_name: Option<String>,
    methods: Vec<Entry>,
}

/// What code in `module` may call without a path: the traits in scope, and the impls of the modules around it.
pub fn near(linker: &mut Linker<'_>, module: ModuleId) -> Step {
    let traits = traits_in_scope(linker, module);
    let methods =
        traits.iter().flat_map(|node| node.entry.children().map(|it| (it.item().name.clone(), support(node.clone()))));
    Step::to(linker.resolver.modules.ancestors(module).into_iter().map(Vertex::Impls)).offering(methods)
}

/// An impl counts once one of its test-side types is reached.
pub fn of_module(linker: &mut Linker<'_>, holder: ModuleId) -> Step {
    let blocks = blocks(linker, holder);
    let typed = blocks.iter().flat_map(|block| block.types.iter().map(|it| (it.key(), Vertex::Impl(block.clone()))));
    Step::to(blocks.iter().filter(|block| block.types.is_empty()).cloned().map(Vertex::Impl)).offering(typed)
}

fn support(node: ScopedItem) -> Vertex {
    Vertex::Code(node, PartKind::Support)
}

impl Block {
    pub fn step(&self) -> Step {
        let names = self.methods.iter().map(|method| method.item().name.clone());
        let Some(name) = &self.trait_name else {
            let methods =
                self.methods.iter().map(|it| support(ScopedItem { module: self.node.module, entry: it.clone() }));
            return Step::default().offering(names.zip(methods));
        };
        // A new impl changes existing behaviour only if it runs implicitly or replaces a derived one.
        let is_implicit = among(IMPLICIT, name);
        let is_harmless = !is_implicit || (!self.types.is_empty() && name != "Drop");
        let whole = if is_harmless { Vertex::Spare(self.node.clone()) } else { support(self.node.clone()) };
        match &self.own_trait {
            Some(own) => Step::default().offering([(own.key(), whole)]),
            None if !self.types.is_empty() || is_implicit => Step::to([whole]),
            None => Step::default().offering(names.map(|name| (name, whole.clone()))),
        }
    }
}

fn traits_in_scope(linker: &mut Linker<'_>, module: ModuleId) -> Vec<ScopedItem> {
    let resolver = &mut linker.resolver;
    let (mut holders, mut found, mut next) = (vec![module], Vec::new(), 0);
    while let Some(&holder) = holders.get(next) {
        let scope = resolver.modules.scope(holder);
        let own = scope
            .entries
            .iter()
            .filter(|it| it.item().kind == ItemKind::Trait && resolver.modules.is_test_side(holder, it));
        found.extend(own.map(|entry| (holder, entry.clone())));
        for (entry, import) in scope.imports.values().flatten() {
            let may_be_trait =
                import.name != "*" && import.path.last().is_some_and(|last| last.starts_with(char::is_uppercase));
            if may_be_trait && resolver.modules.is_test_side(holder, entry) {
                found.extend(resolver.import(holder, entry, import, Space::Plain, false).support);
            }
        }
        if resolver.modules[holder].is_test_side {
            for target in resolver.globs(holder).iter().flat_map(|(_, glob)| glob.modules.clone()) {
                if !holders.contains(&target) {
                    holders.push(target);
                }
            }
        }
        next += 1;
    }
    found.retain(|(_, entry)| entry.item().kind == ItemKind::Trait);
    found.into_iter().map(|(module, entry)| ScopedItem { module, entry }).collect()
}

/// The impls of `holder` that are test-side, or have methods that are.
fn blocks(linker: &mut Linker<'_>, holder: ModuleId) -> Vec<Block> {
    let mut found = Vec::new();
    for entry in linker.resolver.modules.scope(holder).entries.iter().filter(|it| it.item().kind == ItemKind::Impl) {
        let modules: &Modules<'_> = &linker.resolver.modules;
        let is_whole = modules.is_test_side(holder, entry);
        let methods: Vec<Entry> = entry.children().filter(|it| is_whole || modules.is_test_side(holder, it)).collect();
        if methods.is_empty() && !is_whole {
            continue;
        }
        let (source, item) = (entry.source(), entry.item());
        let header = item.head..item.body.as_ref().map_or(item.tokens.end, |body| body.start);
        let trait_name = trait_name(source, header.clone()).filter(|_| is_whole).map(str::to_owned);
        let words: HashSet<&str> = header.map(|at| source.at(at)).collect();
        let paths = entry.mentions().paths.iter().filter(|(steps, _)| steps.iter().all(|step| words.contains(&**step)));
        let named = paths.flat_map(|(steps, space)| linker.resolver.path(holder, steps, *space, false).1.support);
        let (traits, types): (Vec<Entry>, Vec<Entry>) =
            named.map(|(_, it)| it).partition(|it| it.item().kind == ItemKind::Trait);
        let own_trait = traits.into_iter().find(|it| Some(&it.item().name) == trait_name.as_ref());
        let types =
            types.into_iter().filter(|it| matches!(it.item().kind, ItemKind::Type | ItemKind::Invocation)).collect();
        found.push(Block {
            node: ScopedItem { module: holder, entry: entry.clone() },
            types,
            own_trait,
            trait_name,
            methods,
        });
    }
    found
}

/// The last name of the trait in the `header` of an impl, if it has one.
fn trait_name(source: &Source, header: Range<usize>) -> Option<&str> {
    let keyword = header.clone().find(|at| source.at(*at) == "for" && source.at(at + 1) != "<")?;
    let (mut name, mut depth) = ("", 0);
    for at in header.start..keyword {
        match source.at(at) {
            "<" => depth += 1,
            ">" => depth -= 1,
            word if depth == 0 && source.tokens[at].kind == TokenKind::Word => name = word,
            _ => {}
        }
    }
    Some(name)
}
