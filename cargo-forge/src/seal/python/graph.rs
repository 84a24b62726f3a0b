//! The dependency graph of Python test code: which parts each statement, name and file adds to a lock, and what it
//! leads to.

use super::data::Locator;
use super::effects::{has_effect, is_test_code_in_disguise};
use super::imports::{Imports, LONGEST_NAME, import_targets};
use super::module::{Module, Place, Scope};
use super::uses::Uses;
use super::{marks, members};
use crate::error::Result;
use crate::seal::core::{self, Kind, Node, last_name, split_root};
use crate::seal::{Part, PartKind, among};
use crate::tree::Tree;
use std::collections::HashSet;
use std::sync::Arc;

/// A node of that graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Vertex {
    /// One statement; of a class, the header.
    Statement(Place, PartKind),
    /// A statement, and for a class everything in it.
    Definition(Place, PartKind),
    /// A dotted name, looked up among the globals of a file.
    Global(String, String),
    /// What happens when a file is imported.
    Loading(String, PartKind),
    /// Everything in a module that is used as a value.
    Whole(String),
}

pub type Step = core::Step<Vertex>;

// Prefixes for the kinds of name that code mentions. A name with none may be a member of the test's class.
pub const FIXTURE: &str = "fixture ";
pub const MARK: &str = "mark ";
/// Mentioned by code that computes the name of a member, or after [`FIXTURE`] that of a fixture.
pub const COMPUTED: &str = "*";
/// The prefix of a subject that is a whole module of the implementation.
pub const MODULE: &str = "module ";

impl Vertex {
    fn identity(&self) -> String {
        match self {
            Self::Statement(place, kind) => format!("s{}{}", *kind as u8, place.identity()),
            Self::Definition(place, kind) => format!("d{}{}", *kind as u8, place.identity()),
            Self::Global(file, dotted) => format!("g{file}\0{dotted}"),
            Self::Loading(file, kind) => format!("l{}{file}", *kind as u8),
            Self::Whole(file) => format!("w{file}"),
        }
    }

    pub fn step(&self, tree: &Tree, imports: &Imports) -> Result<Arc<Step>> {
        let build = |tree: &Tree| {
            let mut builder = Builder { tree, imports, step: Step::default() };
            match self {
                Self::Statement(place, kind) => builder.statement(place, *kind)?,
                Self::Definition(place, kind) => {
                    if place.node().kind == Kind::Class {
                        let (required, spare) = members::split(tree, imports, place)?;
                        builder.step.next.extend(required.into_iter().map(|member| Self::Definition(member, *kind)));
                        builder.step.spare.extend(spare.into_iter().map(|member| Self::Definition(member, *kind)));
                    }
                    builder.step.next.push(Self::Statement(place.clone(), *kind));
                }
                Self::Global(file, dotted) => builder.global(&Module::load(tree, file)?, dotted)?,
                Self::Loading(file, kind) => {
                    let module = Module::load(tree, file)?;
                    builder.loading(&module, &module.scope, *kind)?;
                    builder.unused_imports(&module)?;
                }
                Self::Whole(file) => {
                    let names = imports.globals(tree, &Module::load(tree, file)?)?;
                    builder.step.next.extend(names.into_iter().map(|name| Self::Global(file.clone(), name)));
                }
            }
            Ok(builder.step)
        };
        match self {
            Self::Statement(_, PartKind::Test) => build(tree).map(Arc::new),
            _ => tree.memo(&imports.key(&self.identity()), build),
        }
    }
}

struct Builder<'a> {
    tree: &'a Tree,
    imports: &'a Imports,
    step: Step,
}

impl Builder<'_> {
    fn statement(&mut self, place: &Place, kind: PartKind) -> Result<()> {
        let (module, statement, node) = (&place.module, &place.statement, place.node());
        self.step.parts.push(Arc::new(place.part(kind)));
        // The bases of a test class are sealed member by member, for the tests that need each.
        let is_suite = node.kind == Kind::Class && kind == PartKind::Surroundings;
        let computed_bases = node.signature().iter().filter(|base| base.dotted().is_none());
        let code: Vec<&Node> =
            if is_suite { node.decorators().iter().chain(computed_bases).collect() } else { vec![node] };
        let uses = Uses::of(code.into_iter().chain(statement.guards.iter().map(|(condition, _)| condition)));
        for dotted in uses.globals {
            let root = split_root(&dotted).0;
            if !statement.owner.is_empty() {
                self.step.mentions.push(root.into());
            }
            let is_own_suite = statement.owner.split('.').any(|class| class == root) && root.starts_with("Test");
            if !is_own_suite {
                self.step.next.push(Vertex::Global(module.source.file.clone(), dotted));
            }
        }
        for target in &uses.imported {
            let route = self.follow(module, target)?;
            self.bind(module, &format!("import {}", split_root(target).0), route);
        }
        self.step.mentions.extend(uses.attributes.into_iter().map(Into::into));
        self.load_imports(module, node.walk())?;
        marks::read(place, kind == PartKind::Test, &mut self.step);

        // Uses of a class attribute are not followed, so it counts where it is defined.
        let code = node.assigned_value().filter(|_| !statement.owner.is_empty()).unwrap_or(node);
        self.step.reads = Arc::new(Locator { tree: self.tree, imports: self.imports }.reads(module, code));
        Ok(())
    }

    fn global(&mut self, module: &Arc<Module>, dotted: &str) -> Result<()> {
        let (root, rest) = split_root(dotted);
        let mut meanings: Vec<String> = Vec::new();
        for statement in module.scope.named(root) {
            let meaning = match statement.node.imported() {
                Some((_, target)) if statement.guards.is_empty() => target.to_owned(),
                _ => {
                    self.step.next.push(Vertex::Definition(Place::new(module, statement), PartKind::Support));
                    "its definition here".to_owned()
                }
            };
            if meanings.last() != Some(&meaning) {
                meanings.push(meaning);
            }
        }
        let mut origins = String::new();
        for statement in module.scope.named(root).iter().filter(|_| dotted.len() < LONGEST_NAME) {
            for target in import_targets(&statement.node, root, "") {
                let origin = self.imports.route(self.tree, &module.source.file, &target)?.describe();
                origins += if origins.contains(&origin) { "" } else { &origin };
                let route = self.follow(module, &format!("{target}{rest}"))?;
                if route != origin {
                    self.bind(module, dotted, route);
                }
            }
        }
        if meanings.len() > 1 || meanings.first().is_some_and(|meaning| !meaning.contains(' ')) || !origins.is_empty() {
            let meaning = format!("{}{origins}", meanings.join(", then "));
            let part = Part::fact(PartKind::Binding, &module.source.file, root, meaning.trim());
            self.step.parts.push(Arc::new(match &meanings[..] {
                [target] if !target.contains(' ') => self.imports.link(self.tree, part, target)?,
                _ => part,
            }));
        }
        let is_local = !meanings.is_empty();
        for statement in module.scope.named("*").iter().filter(|_| dotted.len() < LONGEST_NAME) {
            for target in import_targets(&statement.node, root, rest) {
                let subjects = self.step.subjects.len();
                self.follow(module, &target)?;
                if is_local {
                    self.step.subjects.truncate(subjects);
                }
            }
        }
        Ok(())
    }

    fn bind(&mut self, module: &Module, name: &str, meaning: String) {
        if !meaning.is_empty() {
            self.step.parts.push(Arc::new(Part::fact(PartKind::Binding, &module.source.file, name, meaning.trim())));
        }
    }

    /// Leads on to what an imported dotted name stands for, and says where that is.
    fn follow(&mut self, module: &Module, target: &str) -> Result<String> {
        let route = self.imports.route(self.tree, &module.source.file, target)?;
        for step in &route.steps {
            let file = step.file.clone();
            self.step.next.push(if step.rest.is_empty() {
                Vertex::Whole(file)
            } else {
                Vertex::Global(file, step.rest.clone())
            });
        }
        if route.is_implementation() {
            match route.implementation.as_ref().map_or(last_name(target), |step| &step.rest) {
                "" => self.step.subjects.push(format!("{MODULE}{}", last_name(target))),
                items => self.step.subjects.extend(items.split('.').map(str::to_owned)),
            }
        }
        Ok(route.describe())
    }

    fn loading(&mut self, module: &Arc<Module>, scope: &Scope, kind: PartKind) -> Result<()> {
        for statement in &scope.statements {
            let (place, node) = (Place::new(module, statement), &statement.node);
            if has_effect(self.tree, self.imports, &place)? {
                self.step.next.push(Vertex::Statement(place, kind));
            } else if !node.is_definition() {
                self.load_imports(module, node.walk())?;
            }
            // There is no way to know which names a star import from outside the test side replaces.
            if let Some((from, _)) = node.imported().filter(|_| node.text == "*") {
                let route = self.imports.route(self.tree, &module.source.file, from)?;
                if route.steps.is_empty() {
                    self.bind(module, &format!("from {from} import *"), format!("every name{}", route.describe()));
                }
            }
            self.loading(module, &statement.members, kind)?;
        }
        Ok(())
    }

    /// Checks whether an unused import is there to affect the tests. Only for such imports is the implementation read.
    fn unused_imports(&mut self, module: &Module) -> Result<()> {
        let (mut used, mut scopes) = (HashSet::new(), vec![&module.scope]);
        while let Some(scope) = scopes.pop() {
            let code = scope.statements.iter().flat_map(|statement| statement.node.walk());
            used.extend(code.filter(|node| matches!(node.kind, Kind::Name | Kind::Member)).map(|node| &*node.text));
            scopes.extend(scope.statements.iter().map(|statement| &statement.members));
        }
        for node in module.scope.statements.iter().map(|statement| &statement.node) {
            let Some((from, target)) = node.imported() else { continue };
            // `import a.b` binds `a`, whose uses say nothing of `b`.
            let is_submodule = from.len() > target.len();
            if used.contains(if is_submodule { last_name(from) } else { &node.text }) {
                continue;
            }
            let name = if is_submodule { from } else { target };
            let route = self.imports.route(self.tree, &module.source.file, name)?;
            if route.implementation.as_ref().is_some_and(|step| is_test_code_in_disguise(self.tree, &step.file)) {
                let part = Part::fact(
                    PartKind::Ambient,
                    &module.source.file,
                    format!("import {name}"),
                    "patches other code, or adds an autouse fixture",
                );
                self.step.parts.push(Arc::new(part));
            }
        }
        Ok(())
    }

    fn load_imports<'n>(&mut self, module: &Module, nodes: impl Iterator<Item = &'n Node>) -> Result<()> {
        for node in nodes {
            let mut names: Vec<&str> = node.imported().map(<[&str; 2]>::from).into_iter().flatten().collect();
            if node.kind == Kind::Call && among("import_module importorskip __import__", node.callee_name()) {
                names.extend(node.argument(0, "name").and_then(Node::string));
                names.iter().try_for_each(|name| self.follow(module, name).map(drop))?;
            }
            for name in names {
                let route = self.imports.route(self.tree, &module.source.file, name)?;
                self.step
                    .next
                    .extend(route.steps.iter().map(|step| Vertex::Loading(step.file.clone(), PartKind::Ambient)));
            }
        }
        Ok(())
    }
}
