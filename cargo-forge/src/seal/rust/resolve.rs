//! Resolves a path to test-side items, the implementation, or another crate.

use super::file::Entry;
use super::modules::{ModuleId, Modules};
use super::package::{Package, Target};
use crate::paths;
use crate::roles::{Role, names_test_support};
use forge_lock::rust::{Import, ItemKind, Space, VENDOR_DIR};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

const IMPORT_DEPTH_LIMIT: usize = 32;

/// How a name came into a module's scope.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Via {
    #[default]
    Nothing,
    Definition,
    Import,
    Glob,
    /// A glob of a module around it, as in `use super::*`.
    EnclosingGlob,
    /// It is the name of a crate.
    Crate,
}

/// What a name or a path resolves to.
#[derive(Clone, Default)]
pub struct Found {
    pub via: Via,
    /// Test-side items, each with its module.
    pub support: Vec<(ModuleId, Entry)>,
    pub modules: Vec<ModuleId>,
    /// The crate that it is in, by the name that a module of the given package uses for it.
    pub crates: Vec<(ModuleId, String)>,
    pub is_implementation: bool,
    /// The absolute path that was asked for, and the one at the end of all re-exports.
    pub written: String,
    pub defined: String,
}

impl Found {
    pub fn exists(&self) -> bool {
        self.via != Via::Nothing
    }

    /// The steps of the path as it was asked for, after its crate.
    pub fn subjects(&self) -> Vec<String> {
        self.written.split("::").skip(1).map(str::to_owned).collect()
    }

    fn merge(&mut self, other: Self, via: Via) {
        if !other.exists() {
            return;
        }
        if !self.exists() || (via == self.via && other.written < self.written) {
            (self.via, self.written, self.defined) = (via, other.written, other.defined);
        }
        self.support.extend(other.support);
        self.modules.extend(other.modules);
        self.crates.extend(other.crates);
        self.is_implementation |= other.is_implementation;
    }

    fn at(via: Via, path: String) -> Self {
        Self { via, written: path.clone(), defined: path, ..Self::default() }
    }
}

/// Name resolution across the module trees, without types.
pub struct Resolver<'a> {
    pub modules: Modules<'a>,
    /// Test-side modules that something was looked up in and that could not be read.
    pub faulty: Vec<ModuleId>,
    /// Config puts some files on the test side, so any local crate may hold support.
    enters_every_crate: bool,
    globs: HashMap<ModuleId, Vec<(Entry, Rc<Found>)>>,
    following: Vec<(Entry, Import)>,
}

impl<'a> Resolver<'a> {
    pub fn new(modules: Modules<'a>, enters_every_crate: bool) -> Self {
        Self { modules, faulty: Vec::new(), enters_every_crate, globs: HashMap::new(), following: Vec::new() }
    }

    /// What the first step of a path means in `module`, and what the whole path does. With `deep`, local crates of the
    /// implementation are read as well.
    pub fn path(&mut self, module: ModuleId, steps: &[String], space: Space, deep: bool) -> (Found, Found) {
        let Some((first, mut rest)) = steps.split_first() else { return Default::default() };
        let start = match (first.as_str(), rest) {
            ("crate" | "$crate", _) => self.module(self.modules[module].root),
            ("self", _) => self.module(module),
            ("super", _) => self.modules[module].parent.map(|parent| self.module(parent)).unwrap_or_default(),
            ("", [name, later @ ..]) => {
                rest = later;
                let root = self.modules[module].root;
                let from_root = self.modules[module].package.is_2015();
                let space = if rest.is_empty() { space } else { Space::Prefix };
                let found = if from_root { self.member(root, name, space, module, deep) } else { Found::default() };
                if found.exists() { found } else { self.crate_called(module, name, deep) }
            }
            (name, []) if space != Space::Prefix => self.name(module, name, space, deep),
            (name, _) => Some(self.name(module, name, Space::Prefix, deep))
                .filter(Found::exists)
                .unwrap_or_else(|| self.crate_called(module, name, deep)),
        };
        let whole = self.walk(start.clone(), rest, space, module, deep);
        (start, whole)
    }

    pub fn walk(&mut self, mut found: Found, steps: &[String], space: Space, asker: ModuleId, deep: bool) -> Found {
        for (index, step) in steps.iter().enumerate() {
            let space = if index + 1 < steps.len() { Space::Prefix } else { space };
            let holders = std::mem::take(&mut found.modules);
            if let Some(parent) = holders.first().filter(|_| step == "super").and_then(|id| self.modules[*id].parent) {
                found = self.module(parent);
                continue;
            }
            let mut next = Found::default();
            for &holder in &holders {
                next.merge(self.member(holder, step, space, asker, deep), Via::Definition);
                if !next.exists() && space == Space::Macro && self.modules[holder].parent.is_none() {
                    next = self.exported_macro(holder, step);
                }
                found.is_implementation |= !next.exists() && !self.modules[holder].is_test_side;
            }
            found.written = format!("{}::{step}", found.written);
            found.defined = if next.exists() { next.defined } else { format!("{}::{step}", found.defined) };
            found.support.extend(next.support);
            found.crates.extend(next.crates);
            found.is_implementation |= next.is_implementation;
            found.modules = next.modules;
        }
        found
    }

    pub fn import(&mut self, module: ModuleId, entry: &Entry, import: &Import, space: Space, deep: bool) -> Found {
        let key = (entry.clone(), import.clone());
        if self.following.contains(&key) || self.following.len() > IMPORT_DEPTH_LIMIT {
            return Found::default();
        }
        self.following.push(key);
        let first = import.path.first().map_or("", String::as_str);
        let is_from_root = self.modules[module].package.is_2015() && !matches!(first, "" | "self" | "super" | "crate");
        let found = match &import.path[..] {
            [_, name] if is_extern_crate(entry) && space == Space::Prefix => self.other_crate(module, name, deep),
            [_, _] if is_extern_crate(entry) => Found::default(),
            path if is_from_root => self.path(module, &[&[String::new()], path].concat(), space, deep).1,
            path => self.path(module, path, space, deep).1,
        };
        self.following.pop();
        found
    }

    /// What each glob import of `module` names.
    pub fn globs(&mut self, module: ModuleId) -> Vec<(Entry, Rc<Found>)> {
        if let std::collections::hash_map::Entry::Vacant(slot) = self.globs.entry(module) {
            slot.insert(Vec::new());
            let mut imports = self.modules.scope(module).imports.get("*").cloned().unwrap_or_default();
            // A glob may start from a name that `use super::*` brings.
            imports.sort_by_key(|(_, it)| (it.path.first().is_none_or(|step| step != "super"), it.path.clone()));
            for (entry, import) in imports {
                let found = Rc::new(self.import(module, &entry, &import, Space::Prefix, true));
                self.globs.entry(module).or_default().push((entry, found));
            }
        }
        self.globs[&module].clone()
    }

    /// What a glob of `target` gives `asker` for `name`.
    pub fn through_glob(&mut self, target: &Found, name: &str, space: Space, asker: ModuleId) -> Found {
        self.glob_member(target, name, space, asker, &mut HashSet::new())
    }

    fn module(&self, id: ModuleId) -> Found {
        Found { modules: vec![id], ..Found::at(Via::Definition, self.modules[id].path.clone()) }
    }

    fn name(&mut self, module: ModuleId, name: &str, space: Space, deep: bool) -> Found {
        let mut found = self.member(module, name, space, module, deep);
        if space == Space::Macro {
            for holder in self.modules.ancestors(module) {
                let with_macros = |_: &Modules<'_>, _, declaration: &Entry| declaration.item().has("macro_use");
                for source in self.modules.descend(holder, with_macros) {
                    found.merge(self.definitions(source, name, space, source), Via::Definition);
                }
            }
            if !found.exists() {
                found = self.macro_from_crate(module, name);
            }
        }
        found
    }

    fn member(&mut self, module: ModuleId, name: &str, space: Space, asker: ModuleId, deep: bool) -> Found {
        self.lookup(module, name, space, asker, deep, &mut HashSet::new())
    }

    fn lookup(
        &mut self,
        module: ModuleId,
        name: &str,
        space: Space,
        asker: ModuleId,
        deep: bool,
        seen: &mut HashSet<ModuleId>,
    ) -> Found {
        if !seen.insert(module) {
            return Found::default();
        }
        if self.modules[module].fault.is_some() && self.modules[module].is_test_side {
            self.faulty.push(module);
        }
        let is_inside = self.modules.ancestors(asker).contains(&module);
        let mut found = self.definitions(module, name, space, asker);
        for (entry, import) in self.modules.scope(module).imports.get(name).into_iter().flatten() {
            // `use anyhow::anyhow` does not hide the crate.
            let repeats_crate = space == Space::Prefix && import.path.len() > 1 && import.path[0] == name;
            if (is_inside || entry.item().is_public) && !repeats_crate {
                let mut imported = self.import(module, entry, import, space, deep);
                // The implementation may change which of its dependencies it re-exports.
                imported.crates.retain(|_| self.modules.is_test_side(module, entry) || is_extern_crate(entry));
                found.merge(imported, Via::Import);
            }
        }
        if !found.exists() {
            let around = self.modules.ancestors(module);
            for (entry, target) in self.globs(module) {
                let encloses = target.modules.iter().any(|id| around.contains(id));
                if is_inside || entry.item().is_public {
                    let inner = self.glob_member(&target, name, space, module, seen);
                    let is_own = |id: &ModuleId| !self.modules[*id].is_test_side || inner.via == Via::EnclosingGlob;
                    let via =
                        if encloses && target.modules.iter().all(is_own) { Via::EnclosingGlob } else { Via::Glob };
                    found.merge(inner, via);
                }
            }
        }
        found
    }

    fn glob_member(
        &mut self,
        target: &Found,
        name: &str,
        space: Space,
        asker: ModuleId,
        seen: &mut HashSet<ModuleId>,
    ) -> Found {
        let mut found = Found::default();
        for &holder in &target.modules {
            let inner = self.lookup(holder, name, space, asker, false, seen);
            let via = inner.via;
            found.merge(inner, via);
        }
        for (holder, entry) in target.support.iter().filter(|_| space == Space::Plain) {
            let is_variant = entry.item().body.clone().into_iter().flatten().any(|at| entry.source().at(at) == name);
            if is_variant && entry.item().kind == ItemKind::Type {
                let variant = Found::at(Via::Definition, format!("{}::{name}", target.defined));
                found.merge(Found { support: vec![(*holder, entry.clone())], ..variant }, Via::Definition);
            }
        }
        // What a test module re-exports keeps the path that it was imported by.
        let is_passed_on =
            found.via != Via::Definition && target.modules.iter().all(|id| self.modules[*id].is_test_side);
        if found.exists() {
            found.crates.extend(target.crates.iter().cloned());
            found.written = if is_passed_on { found.written } else { format!("{}::{name}", target.written) };
        }
        found
    }

    fn definitions(&mut self, module: ModuleId, name: &str, space: Space, asker: ModuleId) -> Found {
        let mut found = Found::default();
        for entry in self.modules.scope(module).named.get(name).into_iter().flatten() {
            let item = entry.item();
            let is_call = item.kind == ItemKind::Invocation;
            let is_visible =
                item.is_public || is_call || space == Space::Macro || self.modules.ancestors(asker).contains(&module);
            let may_define = is_call && (space != Space::Macro || is_assertion(name));
            if !(is_visible && (space.holds(item) || may_define)) {
                continue;
            }
            let mut one = Found::at(Via::Definition, format!("{}::{name}", self.modules[module].path));
            if item.kind == ItemKind::Module {
                one.modules = self.modules.children(module, entry);
            } else if self.modules.is_test_side(module, entry) || (space == Space::Macro && is_assertion(name)) {
                one.support.push((module, entry.clone()));
            } else {
                one.is_implementation = true;
            }
            found.merge(one, Via::Definition);
        }
        found
    }

    /// A macro that `#[macro_use] extern crate` brings from a crate of this repository.
    fn macro_from_crate(&mut self, module: ModuleId, name: &str) -> Found {
        let (root, mut found) = (self.modules[module].root, Found::default());
        for entry in self.modules.scope(root).macro_sources.iter().filter(|it| it.item().kind == ItemKind::Import) {
            let crate_name = entry.source().at(entry.item().head + 2);
            let other = self.other_crate(root, crate_name, is_assertion(name));
            for holder in other.modules {
                found.merge(self.exported_macro(holder, name), Via::Import);
            }
        }
        found
    }

    fn exported_macro(&mut self, root: ModuleId, name: &str) -> Found {
        let mut found = Found::default();
        for module in self.modules.descend(root, |_, _, _| true) {
            let scope = self.modules.scope(module);
            if scope.named.get(name).into_iter().flatten().any(|entry| entry.item().has("macro_export")) {
                found.merge(self.definitions(module, name, Space::Macro, module), Via::Definition);
            }
        }
        found
    }

    /// `extern crate a as b` at the root renames a crate for every module.
    fn crate_called(&mut self, module: ModuleId, name: &str, deep: bool) -> Found {
        let root = self.modules[module].root;
        let scope = self.modules.scope(root);
        let mut imports = scope.imports.get(name).into_iter().flatten();
        match imports.find(|(entry, import)| is_extern_crate(entry) && !import.is_plain_crate()) {
            Some((entry, import)) => Found { via: Via::Crate, ..self.import(root, entry, import, Space::Prefix, deep) },
            None => self.other_crate(module, name, deep),
        }
    }

    fn other_crate(&mut self, module: ModuleId, name: &str, deep: bool) -> Found {
        let (package, root) = (Arc::clone(&self.modules[module].package), self.modules[module].root);
        let tree = self.modules.tree;
        let dependency = package.dependencies.get(name);
        let owner = match dependency {
            Some(dependency) => dependency
                .dir
                .as_deref()
                .filter(|dir| !paths::is_outside(dir) && !dir.starts_with(VENDOR_DIR))
                .and_then(|dir| Package::load(tree, dir).ok()),
            None => Some(Arc::clone(&package)),
        };
        let library =
            owner.as_ref().and_then(|owner| owner.library(tree)).filter(|it| dependency.is_some() || it.name == name);
        if dependency.is_none() && library.is_none() {
            let is_std = matches!(name, "std" | "core" | "alloc");
            return if is_std { Found::at(Via::Crate, "std".to_owned()) } else { Found::default() };
        }
        let mut found = Found { crates: vec![(root, name.to_owned())], ..Found::at(Via::Crate, name.to_owned()) };
        if let Some((owner, library)) = owner.zip(library) {
            let is_helper = dependency.is_some_and(|it| it.is_for_tests_only && names_test_support(name));
            self.enter(&mut found, &owner, &library, is_helper, deep);
        }
        found
    }

    fn enter(&mut self, found: &mut Found, owner: &Arc<Package>, library: &Target, is_helper: bool, deep: bool) {
        let is_helper = self.modules.side(&library.root).map_or(is_helper, |side| side == Role::Test);
        if is_helper || deep || self.enters_every_crate {
            found.modules.push(self.modules.crate_root(owner, library, &found.written, is_helper));
        } else {
            found.is_implementation = true;
        }
    }
}

/// Whether `name` is an assertion macro. Redefining one decides whether tests pass, so it is test code wherever it is.
pub fn is_assertion(name: &str) -> bool {
    matches!(
        name.trim_start_matches("debug_"),
        "assert" | "assert_eq" | "assert_ne" | "panic" | "matches" | "unreachable"
    )
}

fn is_extern_crate(import: &Entry) -> bool {
    import.source().at(import.item().head) == "extern"
}
