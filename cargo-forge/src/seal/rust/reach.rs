//! The dependency graph of Rust test code: which parts an item adds to a lock, and which items its names lead to.

use super::file::Entry;
use super::modules::ModuleId;
use super::resolve::{Found, Resolver, Via, is_assertion};
use super::{data, impls, rewriters};
use crate::error::Result;
use crate::seal::{Part, PartKind, among};
use forge_lock::Digest;
use forge_lock::rust::{Binding, ItemKind, Space};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// Names that are in scope anyway, so that importing one from `std` changes nothing.
const PRELUDE: &str = "Box String Vec Option Some None Ok Err ToString ToOwned TryFrom TryInto FromIterator Iterator \
                       From Into Default Clone drop size_of Debug Hash";

const PRIMITIVES: &str = "bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";

/// An item, and the module that its names are looked up in: its own, or for a macro its caller's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ScopedItem {
    pub module: ModuleId,
    pub entry: Entry,
}

/// A node of that graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Vertex {
    Code(ScopedItem, PartKind),
    /// An impl that is free to add.
    Spare(ScopedItem),
    /// What code in this module may call without a path.
    Near(ModuleId),
    Impls(ModuleId),
    Impl(impls::Block),
}

pub type Step = crate::seal::core::Step<Vertex>;

#[derive(Default)]
struct Links {
    parts: Vec<Arc<Part>>,
    nodes: Vec<ScopedItem>,
    subjects: Vec<String>,
}

/// Expands the graph's nodes for one test file, and caches where each path leads.
pub struct Linker<'a> {
    pub resolver: Resolver<'a>,
    /// The module of the file being sealed. Paths below it are written from `self`, so that the file can move.
    pub home: ModuleId,
    paths: HashMap<(ModuleId, Vec<String>, Space), Rc<Links>>,
}

impl<'a> Linker<'a> {
    pub fn new(resolver: Resolver<'a>, home: ModuleId) -> Self {
        Self { resolver, home, paths: HashMap::new() }
    }

    /// `project` is the folder of the test's package.
    pub fn expand(&mut self, vertex: &Vertex, project: &str) -> Result<Step> {
        let (node, kind) = match vertex {
            Vertex::Code(node, kind) => (node, *kind),
            Vertex::Spare(node) => {
                return Ok(Step { spare: vec![Vertex::Code(node.clone(), PartKind::Support)], ..Step::default() });
            }
            Vertex::Near(module) => return Ok(impls::near(self, *module)),
            Vertex::Impls(module) => return Ok(impls::of_module(self, *module)),
            Vertex::Impl(block) => return Ok(block.step()),
        };
        let mut step = Step::to([Vertex::Near(node.module)]);
        step.parts = [vec![node.entry.part(kind)], data::included(self.resolver.modules.tree, &node.entry)?].concat();
        step.mentions = node
            .entry
            .mentions()
            .members
            .iter()
            .map(|name| name.as_str().into())
            .chain([node.entry.key().into()])
            .collect();
        step.reads = Arc::new(data::reads(&node.entry, project));
        for links in self.links(node) {
            step.parts.extend(links.parts.iter().cloned());
            step.subjects.extend(links.subjects.iter().cloned());
            step.next.extend(links.nodes.iter().map(|node| Vertex::Code(node.clone(), PartKind::Support)));
        }
        Ok(step)
    }

    fn links(&mut self, node: &ScopedItem) -> Vec<Rc<Links>> {
        let (mentions, mut all) = (node.entry.mentions(), Vec::new());
        for (steps, space) in &mentions.paths {
            let mut own = Links::default();
            let first_space = if steps.len() > 1 { Space::Prefix } else { *space };
            let mut is_imported = false;
            for import in mentions.imports.iter().filter(|import| import.name == steps[0] || import.name == "*") {
                let start = if import.name == "*" {
                    let target = self.resolver.import(node.module, &node.entry, import, Space::Prefix, true);
                    self.resolver.through_glob(&target, &steps[0], first_space, node.module)
                } else {
                    self.resolver.import(node.module, &node.entry, import, first_space, false)
                };
                is_imported |= start.exists();
                let found = self.resolver.walk(start, &steps[1..], *space, node.module, false);
                self.follow(&mut own, node.module, found);
            }
            all.extend(is_imported.then(|| Rc::new(own)));
            all.push(self.path(node.module, steps, *space, is_imported));
        }
        let parts = rewriters::parts(&mut self.resolver, node.module, &node.entry);
        let mut own = Links { parts, ..Links::default() };
        // An import in the body may be there for a trait's methods alone.
        for import in mentions.imports.iter().filter(|import| import.name != "*") {
            let mut found = self.resolver.import(node.module, &node.entry, import, Space::Plain, false);
            found.is_implementation = false;
            self.follow(&mut own, node.module, found);
        }
        all.push(Rc::new(own));
        all
    }

    fn path(&mut self, module: ModuleId, steps: &[String], space: Space, is_imported_in_body: bool) -> Rc<Links> {
        let key = (module, steps.to_vec(), space);
        if let Some(links) = self.paths.get(&key).filter(|_| !is_imported_in_body) {
            return Rc::clone(links);
        }
        let (start, found) = self.resolver.path(module, steps, space, false);
        let mut links = Links::default();
        if !is_imported_in_body {
            let first_space = if steps.len() > 1 { Space::Prefix } else { space };
            links.parts.extend(self.binding(module, &steps[0], first_space, &start).map(Arc::new));
        }
        self.follow(&mut links, module, found);
        let links = Rc::new(links);
        if !is_imported_in_body {
            self.paths.insert(key, Rc::clone(&links));
        }
        links
    }

    fn follow(&self, links: &mut Links, caller: ModuleId, found: Found) {
        let modules = &self.resolver.modules;
        for (root, name) in &found.crates {
            let package = &modules[*root].package;
            let own =
                || package.library(modules.tree).map(|library| crate::paths::relative(&package.dir, &library.root));
            let source = package.dependencies.get(name).map(|it| it.source.clone()).or_else(own).unwrap_or_default();
            let part = Part::fact(PartKind::Setting, &package.manifest_path(), format!("crate {name}"), source);
            links.parts.push(Arc::new(part.free_to_add()));
        }
        if found.is_implementation {
            links.subjects.extend(found.subjects());
        }
        for (home, entry) in found.support {
            links.parts.extend(self.declarations(home));
            let module = if entry.item().kind == ItemKind::MacroRules { caller } else { home };
            links.nodes.extend(entry.variants().map(|entry| ScopedItem { module, entry }));
        }
    }

    /// The `mod` items that lead to support, since `#[path]` could point them elsewhere.
    fn declarations(&self, module: ModuleId) -> Vec<Arc<Part>> {
        let modules = &self.resolver.modules;
        let around = modules.ancestors(self.home);
        let leading =
            modules.ancestors(module).into_iter().filter(|id| !around.contains(id) && modules[*id].is_test_side);
        let declarations = leading.filter_map(|id| modules[id].declaration.as_ref());
        declarations.filter(|it| it.item().body.is_none()).map(|it| it.part(PartKind::Support)).collect()
    }

    /// Where `module` gets a name that it does not define.
    fn binding(&mut self, module: ModuleId, name: &str, space: Space, found: &Found) -> Option<Part> {
        let modules = &self.resolver.modules;
        let (body, is_test_side) = (modules[module].body.clone()?, modules[module].is_test_side);
        let is_guarded_macro = space == Space::Macro && is_assertion(name);
        if matches!(name, "" | "crate" | "self" | "super") || !(is_test_side || is_guarded_macro) {
            return None;
        }
        let is_in_module = |(home, _): &(ModuleId, Entry)| *home == module || space == Space::Macro;
        if found.via == Via::Definition && (found.support.iter().any(is_in_module) || !found.modules.is_empty()) {
            return None;
        }
        let home = format!("{}::", modules[self.home].path);
        let short = |path: &str| path.strip_prefix(&home).map_or(path.to_owned(), |rest| format!("self::{rest}"));
        let is_std = found.defined.starts_with("std::") && found.defined.ends_with(&format!("::{name}"));
        let repeats_prelude = is_std && (space == Space::Macro || among(PRELUDE, name));
        let is_unknown = !found.exists() || repeats_prelude;
        if !found.exists() && among(PRIMITIVES, name) {
            return None;
        }
        let target = if is_unknown && is_guarded_macro { Binding::PRELUDE } else { Binding::ELSEWHERE };
        let binding = Binding { module: &body.item().path(), name, space, target };
        let fact = |path: &str| Part {
            hint: binding.hint(body.source()),
            ..Part::fact(PartKind::Binding, &body.file.path, binding.part_name(), short(path)).linking(
                name,
                short(path).split("::").map(str::to_owned).collect(),
                !found.support.is_empty(),
            )
        };
        if !is_unknown {
            // The implementation is free to change what it defines and imports.
            let is_given = matches!(found.via, Via::EnclosingGlob | Via::Definition)
                && found.support.is_empty()
                && !is_guarded_macro;
            let also_matches = Some(Digest::of(short(&found.defined)));
            return Some(Part {
                vouched: is_given,
                also_matches,
                ..fact(if is_given { &found.defined } else { &found.written })
            });
        }
        // It is in the prelude, is not an item at all, or comes through a glob whose names cannot be listed.
        let glob = self.likeliest_glob(module).filter(|_| !repeats_prelude);
        let is_builtin = is_guarded_macro || name == "test" || among(PRELUDE, name);
        let path = glob.filter(|_| !is_builtin).map_or(String::new(), |glob| format!("{}::{name}", glob.written));
        Some(Part { vouched: true, ..fact(&path) })
    }

    /// The glob import of `module` that a name which is found nowhere most likely comes through.
    fn likeliest_glob(&mut self, module: ModuleId) -> Option<Rc<Found>> {
        let mut globs: Vec<Rc<Found>> = self.resolver.globs(module).into_iter().map(|(_, glob)| glob).collect();
        globs.retain(|glob| glob.exists() && glob.support.is_empty());
        let modules = &self.resolver.modules;
        let around = modules.ancestors(module);
        let is_opaque = |id: &ModuleId| !around.contains(id) && !modules[*id].is_test_side;
        let of_implementation = globs.iter().find(|glob| glob.modules.iter().any(is_opaque));
        let of_another_crate = globs.iter().find(|glob| glob.modules.is_empty());
        of_implementation.or(of_another_crate).or(globs.first()).cloned()
    }
}
