//! Test-side methods and trait impls. No path names them, so they are matched by their types and method names.

use super::file::Entry;
use super::modules::{ModuleId, Modules};
use super::reach::{Node, Reach};
use crate::seal::among;
use forge_lock::rust::{ItemKind, Source, Space, TokenKind};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

/// Traits whose methods run without being named.
const IMPLICIT: &str = "Drop Deref DerefMut PartialEq PartialOrd Ord Termination";

struct Block {
    node: Node,
    /// The test-side types in its header, and its trait if that is test-side.
    types: Vec<Entry>,
    own_trait: Option<Entry>,
    /// `None` for an inherent impl.
    trait_name: Option<String>,
    methods: Vec<Entry>,
}

/// What a test has reached so far.
pub struct Reached<'a> {
    pub entries: &'a HashSet<Entry>,
    pub members: &'a HashSet<String>,
}

#[derive(Default)]
pub struct Impls {
    blocks: HashMap<ModuleId, Rc<Vec<Block>>>,
    traits: HashMap<ModuleId, Rc<Vec<Node>>>,
}

impl Impls {
    /// What code in `module` may call without a path, each with whether adding it later would be harmless.
    pub fn near(&mut self, reach: &mut Reach<'_>, module: ModuleId, reached: &Reached<'_>) -> Vec<(Node, bool)> {
        let is_called = |method: &Entry| reached.members.contains(&method.item().name);
        let traits = Rc::clone(self.traits.entry(module).or_insert_with(|| Rc::new(traits_in_scope(reach, module))));
        let used = traits.iter().filter(|node| node.entry.children().any(|method| is_called(&method)));
        let mut found: Vec<(Node, bool)> = used.map(|node| (node.clone(), false)).collect();
        for holder in reach.resolver.modules.ancestors(module) {
            for block in self.blocks.entry(holder).or_insert_with(|| Rc::new(blocks(reach, holder))).iter() {
                if !(block.types.is_empty() || block.types.iter().any(|it| reached.entries.contains(it))) {
                    continue;
                }
                let Some(name) = &block.trait_name else {
                    let called = block.methods.iter().filter(|method| is_called(method));
                    found.extend(called.map(|method| (Node { module: holder, entry: method.clone() }, false)));
                    continue;
                };
                let is_implicit = among(IMPLICIT, name);
                let applies = match &block.own_trait {
                    Some(own) => reached.entries.contains(own),
                    None => !block.types.is_empty() || is_implicit || block.methods.iter().any(is_called),
                };
                // A new impl changes what compiled before only if it runs unasked or displaces a derived one.
                let is_harmless = !is_implicit || (!block.types.is_empty() && name != "Drop");
                found.extend(applies.then(|| (block.node.clone(), is_harmless)));
            }
        }
        found
    }
}

fn traits_in_scope(reach: &mut Reach<'_>, module: ModuleId) -> Vec<Node> {
    let resolver = &mut reach.resolver;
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
    found.into_iter().map(|(module, entry)| Node { module, entry }).collect()
}

/// The impls of `holder` that are test-side, or have methods that are.
fn blocks(reach: &mut Reach<'_>, holder: ModuleId) -> Vec<Block> {
    let mut found = Vec::new();
    for entry in reach.resolver.modules.scope(holder).entries.iter().filter(|it| it.item().kind == ItemKind::Impl) {
        let modules: &Modules<'_> = &reach.resolver.modules;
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
        let named = paths.flat_map(|(steps, space)| reach.resolver.path(holder, steps, *space, false).1.support);
        let (traits, types): (Vec<Entry>, Vec<Entry>) =
            named.map(|(_, it)| it).partition(|it| it.item().kind == ItemKind::Trait);
        let own_trait = traits.into_iter().find(|it| Some(&it.item().name) == trait_name.as_ref());
        let types =
            types.into_iter().filter(|it| matches!(it.item().kind, ItemKind::Type | ItemKind::Invocation)).collect();
        found.push(Block {
            node: Node { module: holder, entry: entry.clone() },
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
