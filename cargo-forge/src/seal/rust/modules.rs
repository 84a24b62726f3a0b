//! The module trees of the crates that a test file touches. A file is read only when something is looked up in it.

use super::cfg::is_test_only;
use super::file::{Entry, File};
use super::mentions::declared_names;
use super::package::{Package, Target};
use crate::error::{Error, Result};
use crate::paths;
use crate::roles::{Role, Roles};
use crate::tree::Tree;
use forge_lock::rust::{Import, ItemKind, TokenKind};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub type ModuleId = usize;

/// One module of a crate.
pub struct Module {
    pub package: Arc<Package>,
    pub root: ModuleId,
    pub parent: Option<ModuleId>,
    /// Starts with `crate`, or with the name of another crate.
    pub path: String,
    /// Its `mod` item.
    pub declaration: Option<Entry>,
    /// What holds its items: the `mod` item, or a file. `None` where the file is missing or unreadable.
    pub body: Option<Entry>,
    pub fault: Option<Error>,
    pub is_test_side: bool,
    /// Where `mod name;` looks, and where `#[path]` starts.
    dir: String,
    path_dir: String,
    scope: Option<Rc<Scope>>,
}

/// A module's items, with those that `include!` adds.
#[derive(Default)]
pub struct Scope {
    pub entries: Vec<Entry>,
    /// A macro call is listed under each name that it seems to define.
    pub named: HashMap<String, Vec<Entry>>,
    pub imports: HashMap<String, Vec<(Entry, Import)>>,
    pub modules: Vec<Entry>,
    /// Modules and crates marked `#[macro_use]`.
    pub macro_sources: Vec<Entry>,
}

/// Every module that has been looked up so far, by `ModuleId`.
pub struct Modules<'a> {
    pub tree: &'a Tree,
    roles: Arc<Roles>,
    all: Vec<Module>,
    children: HashMap<(ModuleId, Entry), Vec<ModuleId>>,
    roots: HashMap<(String, String), ModuleId>,
}

impl std::ops::Index<ModuleId> for Modules<'_> {
    type Output = Module;

    fn index(&self, id: ModuleId) -> &Module {
        &self.all[id]
    }
}

impl<'a> Modules<'a> {
    pub fn new(tree: &'a Tree) -> Result<Self> {
        Ok(Self {
            tree,
            roles: Roles::of_tree(tree)?,
            all: Vec::new(),
            children: HashMap::new(),
            roots: HashMap::new(),
        })
    }

    pub fn crate_root(&mut self, package: &Arc<Package>, target: &Target, name: &str, is_test_side: bool) -> ModuleId {
        let key = (target.root.clone(), name.to_owned());
        if let Some(root) = self.roots.get(&key) {
            return *root;
        }
        let (root, dir) = (self.all.len(), paths::parent(&target.root).to_owned());
        self.all.push(Module {
            package: Arc::clone(package),
            root,
            parent: None,
            path: name.to_owned(),
            declaration: None,
            body: None,
            fault: None,
            is_test_side,
            path_dir: dir.clone(),
            dir,
            scope: None,
        });
        self.fill(root, &target.root);
        self.roots.insert(key, root);
        root
    }

    /// `module`, then each module around it.
    pub fn ancestors(&self, module: ModuleId) -> Vec<ModuleId> {
        std::iter::successors(Some(module), |id| self[*id].parent).collect()
    }

    pub fn is_test_side(&self, module: ModuleId, entry: &Entry) -> bool {
        self[module].is_test_side
            || (is_test_only(entry.source(), entry.item()) && self.side(&entry.file.path) != Some(Role::Implementation))
    }

    pub fn side(&self, path: &str) -> Option<Role> {
        self.roles.configured(path)
    }

    /// The first file that could not be read.
    pub fn any_fault(&self) -> Option<Error> {
        self.all.iter().find_map(|module| module.fault.clone())
    }

    /// The modules that a `mod` item of `parent` stands for: several where `cfg_attr` chooses the path.
    pub fn children(&mut self, parent: ModuleId, declaration: &Entry) -> Vec<ModuleId> {
        let key = (parent, declaration.clone());
        if let Some(children) = self.children.get(&key) {
            return children.clone();
        }
        let (item, holder) = (declaration.item(), &self[parent]);
        let name = item.name.trim_start_matches("r#");
        let attributes = || item.attributes.iter().filter(|attribute| attribute.path == "path");
        let given = attributes().filter_map(|attribute| declaration.source().string(attribute.arguments.start));
        // Each place is a file, or nothing for an inline module, and the folder of its own modules.
        let mut places: Vec<(Option<String>, String)> = Vec::new();
        for path in given.map(|path| paths::join(&holder.path_dir, &path)) {
            let dir = paths::parent(&path).to_owned();
            places.push(if item.body.is_some() { (None, path) } else { (Some(path), dir) });
        }
        if !attributes().any(|attribute| attribute.conditions.is_empty()) {
            let dir = paths::join(&holder.dir, name);
            let file =
                || Some(format!("{dir}.rs")).filter(|file| self.tree.is_file(file)).unwrap_or(format!("{dir}/mod.rs"));
            places.push((item.body.is_none().then(file), dir));
        }
        let mut children = Vec::new();
        for (file, dir) in places {
            let holds =
                |id: &ModuleId| self[*id].body.as_ref().is_some_and(|body| Some(&body.file.path) == file.as_ref());
            if !self.ancestors(parent).iter().any(holds) {
                children.push(self.add_child(parent, declaration, file, dir));
            }
        }
        self.children.insert(key, children.clone());
        children
    }

    fn add_child(&mut self, parent: ModuleId, declaration: &Entry, file: Option<String>, dir: String) -> ModuleId {
        let (holder, name) = (&self[parent], &declaration.item().name);
        let in_src = |path: &str| paths::below(&paths::join(&holder.package.dir, "src"), path).is_some();
        let is_marked = is_test_only(declaration.source(), declaration.item()) || matches!(&**name, "tests" | "test");
        // An integration test may mount the implementation with `#[path]`.
        let enters_src = file.as_deref().is_some_and(in_src) && !in_src(&declaration.file.path);
        let module = Module {
            package: Arc::clone(&holder.package),
            root: holder.root,
            parent: Some(parent),
            path: format!("{}::{name}", holder.path),
            declaration: Some(declaration.clone()),
            body: file.is_none().then(|| declaration.clone()),
            fault: None,
            is_test_side: (is_marked || (holder.is_test_side && !enters_src))
                && (file.is_some() || self.side(&declaration.file.path) != Some(Role::Implementation)),
            path_dir: file.as_deref().map_or(&*dir, paths::parent).to_owned(),
            dir,
            scope: None,
        };
        self.all.push(module);
        let id = self.all.len() - 1;
        if let Some(file) = file {
            self.fill(id, &file);
        }
        id
    }

    fn fill(&mut self, id: ModuleId, path: &str) {
        let (side, loaded, module) = (self.side(path), File::load(self.tree, path), &mut self.all[id]);
        match loaded {
            Ok(file) => module.body = file.map(|file| file.entry(0)),
            Err(fault) => module.fault = Some(fault),
        }
        module.is_test_side |= module.body.as_ref().is_some_and(|body| is_test_only(body.source(), body.item()));
        module.is_test_side = side.map_or(module.is_test_side, |side| side == Role::Test);
    }

    pub fn scope(&mut self, id: ModuleId) -> Rc<Scope> {
        if let Some(scope) = &self[id].scope {
            return Rc::clone(scope);
        }
        let (mut scope, mut bodies) = (Scope::default(), Vec::from_iter(self[id].body.clone()));
        let mut next = 0;
        while let Some(body) = bodies.get(next).cloned() {
            for entry in body.children() {
                let included = self.included(&entry).filter(|included| !bodies.contains(included));
                bodies.extend(included);
                self.index(&mut scope, id, entry);
            }
            next += 1;
        }
        Rc::clone(self.all[id].scope.insert(Rc::new(scope)))
    }

    fn included(&self, entry: &Entry) -> Option<Entry> {
        let item = Some(entry.item()).filter(|item| item.kind == ItemKind::Invocation && item.name == "include")?;
        let path = paths::join(paths::parent(&entry.file.path), &entry.source().string(item.head + 3)?);
        Some(File::load(self.tree, &path).ok()??.entry(0))
    }

    fn index(&self, scope: &mut Scope, id: ModuleId, entry: Entry) {
        let (source, item) = (entry.source(), entry.item());
        let mut names = Vec::new();
        match item.kind {
            ItemKind::Import => {
                for import in source.imports(item.head..item.tokens.end) {
                    scope.imports.entry(import.name.clone()).or_default().push((entry.clone(), import));
                }
            }
            ItemKind::Invocation => {
                names = declared_names(source, item.head..item.tokens.end);
                let outer = self.ancestors(id).into_iter().filter_map(|id| self[id].scope.as_deref());
                let rules = outer.chain([&*scope]).filter_map(|scope| scope.named.get(&item.name)).flatten();
                for rule in rules.filter(|rule| rule.item().kind == ItemKind::MacroRules) {
                    names.extend(declared_names(rule.source(), rule.item().body.clone().unwrap_or_default()));
                }
                // Most macros that define something take its name first.
                let first = item.head + 3;
                if source.tokens.get(first).is_some_and(|token| token.kind == TokenKind::Word) {
                    names.push(source.at(first).to_owned());
                }
            }
            ItemKind::Impl => {}
            _ => names.push(item.name.clone()),
        }
        for name in names {
            scope.named.entry(name).or_default().push(entry.clone());
        }
        scope.modules.extend((item.kind == ItemKind::Module).then(|| entry.clone()));
        let is_source = matches!(item.kind, ItemKind::Module | ItemKind::Import) && item.has("macro_use");
        scope.macro_sources.extend(is_source.then(|| entry.clone()));
        scope.entries.push(entry);
    }

    /// `module` and the modules below it whose `mod` items `enter` accepts.
    pub fn descend(&mut self, module: ModuleId, enter: impl Fn(&Self, ModuleId, &Entry) -> bool) -> Vec<ModuleId> {
        let (mut found, mut next) = (vec![module], 0);
        while let Some(&holder) = found.get(next) {
            for declaration in &self.scope(holder).modules {
                if enter(self, holder, declaration) {
                    found.extend(self.children(holder, declaration));
                }
            }
            next += 1;
        }
        found
    }

    /// The module below `root` that has the top of `file` in it. Unless `anywhere`, only the usual places are tried.
    pub fn mount(&mut self, root: ModuleId, file: &str, anywhere: bool) -> Option<ModuleId> {
        let may_lead_there = |modules: &Self, holder: ModuleId, declaration: &Entry| {
            let item = declaration.item();
            let dir = paths::join(&modules[holder].dir, item.name.trim_start_matches("r#"));
            let is_on_the_way = file.strip_prefix(&dir).is_some_and(|rest| rest == ".rs" || rest.starts_with('/'));
            anywhere || is_on_the_way || item.body.is_some() || item.has("path")
        };
        let is_top = |entry: &Entry| entry.file.path == file && entry.item().parent == 0;
        self.descend(root, may_lead_there).into_iter().find(|id| self.scope(*id).entries.iter().any(is_top))
    }
}
