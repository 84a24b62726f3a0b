//! The dependency graph of JavaScript test code: follows names to everything on the test side that they depend on.

use super::members;
use super::module::{ANY, Export, Module};
use super::outline::Outline;
use super::resolve::{self, Sources, Target};
use super::scope::{Definition, Import, Item, Scope};
use super::uses::Uses;
use crate::error::Result;
use crate::paths;
use crate::seal::compare::steps_of;
use crate::seal::core::data::Data;
use crate::seal::core::{self, Graph, Node, Reach};
use crate::seal::{Part, PartKind};
use std::collections::HashSet;
use std::sync::Arc;

/// A node of that graph: something to be sealed, with all that it leads to.
#[derive(Clone)]
pub enum Want {
    Code(Item),
    /// A name that `scope` defines, and the one property that is read from it.
    Name {
        scope: Arc<Scope>,
        name: String,
        property: Option<String>,
    },
    /// One export of a test-side module, or all of them.
    Export {
        file: String,
        name: Option<String>,
    },
    /// What a test-side module does when it is loaded.
    Load(String),
}

impl Want {
    fn key(&self) -> (usize, Option<PartKind>, &str, Option<&str>) {
        match self {
            Self::Code(item) => (item.node.id(), Some(item.kind), &item.name, None),
            Self::Name { scope, name, property } => (scope.id(), None, name, property.as_deref()),
            Self::Export { file, name } => (0, None, file, name.as_deref()),
            Self::Load(file) => (1, None, file, None),
        }
    }
}

impl PartialEq for Want {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Want {}

impl std::hash::Hash for Want {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

pub type Step = core::Step<Want>;

/// In a subject, separates a module of the implementation from the name that is used from it.
pub const FROM: char = '\0';

/// The dependency graph of one test file or config.
pub struct Sealer<'a> {
    sources: Sources<'a>,
    /// The test file, whose statements may change other modules' tables.
    outline: Option<Arc<Outline>>,
    graph: Graph<Want>,
    pub data: Data<'a>,
}

impl<'a> Sealer<'a> {
    pub fn new(sources: Sources<'a>, file: &'a str, outline: Option<Arc<Outline>>) -> Self {
        Self { sources, outline, graph: Graph::default(), data: Data::new(sources.tree, &sources.setup.project, file) }
    }

    /// All the parts of code that runs around the tests of the project whose manifest is `file`.
    pub fn parts(sources: Sources<'_>, file: &str, roots: Vec<Want>) -> Result<Vec<Arc<Part>>> {
        let mut sealer = Sealer::new(sources, file, None);
        let reach = sealer.reach(None, Step::to(roots))?;
        Ok(sealer.data.with_parts_of(&reach, &[], None)?.0)
    }

    /// The matchers that `files`, and the test-side modules that they load, define.
    pub fn matchers(&self, mut files: Vec<String>) -> Result<Vec<(String, Want)>> {
        let (mut seen, mut matchers) = (HashSet::new(), Vec::new());
        while let Some(file) = files.pop() {
            let Some(module) = Module::read(self.sources.tree, &file)?.filter(|_| seen.insert(file)) else { continue };
            for property in &module.matchers {
                let name = property.key().unwrap_or("");
                let item = Item::new(&module.scope, property, PartKind::Support, &format!("matcher {name}"));
                matchers.push((name.to_owned(), Want::Code(item)));
            }
            for specifier in &module.imports {
                files.extend(self.sources.support(module.file(), specifier)?.map(|module| module.file().to_owned()));
            }
        }
        Ok(matchers)
    }

    pub fn reach<'r>(&mut self, outer: Option<&'r Reach<'r, Want>>, start: Step) -> Result<Reach<'r, Want>> {
        self.graph.walk(outer, start, |want| {
            let (sources, outline) = (self.sources, self.outline.as_ref());
            let mut builder = Builder { sources, outline, data: &mut self.data, step: Step::default() };
            match want {
                Want::Code(item) => builder.code(item)?,
                Want::Name { scope, name, property } => builder.name(scope, name, property.as_deref())?,
                Want::Export { file, name } => builder.export(file, name.as_deref())?,
                Want::Load(file) => builder.load(file)?,
            }
            Ok(builder.step)
        })
    }
}

struct Builder<'s, 'a> {
    sources: Sources<'a>,
    outline: Option<&'s Arc<Outline>>,
    data: &'s mut Data<'a>,
    step: Step,
}

impl Builder<'_, '_> {
    fn want(&mut self, want: Want) {
        self.step.next.push(want);
    }

    fn want_name(&mut self, scope: &Arc<Scope>, name: &str, property: Option<&str>) {
        if let Some((scope, definitions)) = scope.lookup(name) {
            let property = property.filter(|_| matches!(definitions, [Definition::Import(_)])).map(str::to_owned);
            self.want(Want::Name { scope: Arc::clone(scope), name: name.to_owned(), property });
        }
    }

    fn code(&mut self, item: &Item) -> Result<()> {
        let Item { scope, kind, name, .. } = item;
        let file = &scope.source.file;
        let (node, spare) = &match kind {
            PartKind::Support => members::split(self.sources, item),
            _ => (item.node.clone(), Vec::new()),
        };
        self.step.spare.extend(spare.iter().cloned().map(Want::Code));
        self.step.parts.push(Arc::new(scope.source.part(*kind, name, node)));
        self.step.reads = Arc::new(self.sources.reads(item));
        let mut enclosing = std::iter::successors(Some(scope), |scope| scope.parent.as_ref());
        if let Some(header) = enclosing.find_map(|scope| scope.header.clone()) {
            self.want(Want::Code(header));
        }
        let uses = Uses::of(node);
        self.step.skips = uses.skips.then(|| "it may skip itself".to_owned());
        if uses.names.iter().any(|(name, _)| matches!(*name, "exports" | "module")) {
            for sibling in own_exports_used(node) {
                self.want(Want::Export { file: file.clone(), name: Some(sibling) });
            }
        }
        for (name, property) in uses.names {
            self.want_name(scope, name, property);
        }
        self.step.mentions.extend(uses.matchers.into_iter().map(Into::into));
        for specifier in uses.loads {
            let import = Import { specifier: specifier.to_owned(), export: None };
            self.import(file, &format!("module '{specifier}'"), &import, None)?;
        }
        uses.mocks.into_iter().try_for_each(|specifier| self.mock(file, specifier))
    }

    fn name(&mut self, scope: &Arc<Scope>, name: &str, property: Option<&str>) -> Result<()> {
        let (sources, file) = (self.sources, &scope.source.file);
        let mut may_change = false;
        for definition in scope.lookup(name).map_or(&[][..], |(_, definitions)| definitions) {
            match definition {
                Definition::Code(node) => {
                    self.want(Want::Code(Item::new(scope, node, PartKind::Support, &node_name(node))))
                }
                // Importing `expect` from the runner means the same as using its global.
                Definition::Import(import) if import.is_from_runner() && import.export.as_deref() == Some(name) => {}
                Definition::Import(import) => {
                    let place = if scope.label.is_empty() { String::new() } else { format!(" in {}", scope.label) };
                    self.import(file, &format!("import {name}{place}"), import, property)?;
                }
                Definition::Parameter => {}
            }
            may_change |= !matches!(definition, Definition::Import(_));
        }
        if let Some(module) = may_change.then(|| Module::read(sources.tree, file)).transpose()?.flatten() {
            let key = (scope.id(), name.to_owned());
            for outline in [Some(Outline::of(sources, &module)?), self.outline.cloned()].into_iter().flatten() {
                for item in outline.mutations.get(&key).into_iter().flatten() {
                    self.want(Want::Code(item.clone()));
                }
            }
        }
        Ok(())
    }

    fn import(&mut self, from: &str, label: &str, import: &Import, property: Option<&str>) -> Result<()> {
        let sources = self.sources;
        let resolved = sources.resolve(from, &import.specifier)?;
        let export = import.export.as_deref().filter(|export| *export != "default");
        let mut meaning = format!("{} of {}", export.unwrap_or("all"), resolved.target.name());
        meaning.extend(resolved.shadow.iter().map(|shadow| format!("; {shadow}")));
        let local =
            label.split_once(' ').filter(|(word, _)| *word != "module").and_then(|(_, rest)| rest.split(' ').next());
        let mut steps = match &resolved.target {
            Target::Package(name) => vec![name.clone()],
            target => steps_of("", &format!("./{}", target.name())),
        };
        steps.extend(export.map(str::to_owned));
        let part = Part::fact(PartKind::Binding, from, label, meaning);
        self.step.parts.push(Arc::new(match resolved.shadow {
            None => part.linking(local.unwrap_or(""), steps, resolved.target.support().is_some()),
            Some(_) => part,
        }));
        match &resolved.target {
            Target::Package(_) => {}
            Target::Implementation(module) => {
                let local = local.filter(|_| label.starts_with("import "));
                let name = export.or(property).or(local).unwrap_or(paths::file_name(module));
                self.step.subjects.push(format!("{module}{FROM}{name}"));
            }
            Target::Support(file) if resolve::is_module(file) => {
                let has_default =
                    Module::read(sources.tree, file)?.is_some_and(|module| module.exports.contains_key("default"));
                let name = import.export.as_deref().filter(|export| *export != "default" || has_default).or(property);
                self.want(Want::Load(file.clone()));
                self.want(Want::Export { file: file.clone(), name: name.map(str::to_owned) });
            }
            Target::Support(file) => self.step.parts.extend(self.data.part(file, paths::extension(file) == "json")?),
        }
        Ok(())
    }

    /// A mocked module is replaced by the file of its name under `__mocks__`, if there is one.
    fn mock(&mut self, from: &str, specifier: &str) -> Result<()> {
        let sources = self.sources;
        let resolved = sources.resolve(from, specifier)?;
        let (folder, name) = match &resolved.target {
            Target::Package(name) => (sources.setup.project.as_str(), name.as_str()),
            target => (paths::parent(target.name()), paths::file_name(target.name())),
        };
        self.step.mocked.push(resolved.target.name().to_owned());
        let manual = sources.candidates(&paths::join(folder, &format!("__mocks__/{name}")));
        for file in manual.into_iter().filter(|file| resolve::is_module(file)) {
            self.step.parts.push(Arc::new(Part::fact(
                PartKind::Binding,
                from,
                format!("mock of '{specifier}'"),
                &file,
            )));
            self.want(Want::Load(file.clone()));
            self.want(Want::Export { file, name: None });
        }
        Ok(())
    }

    fn export(&mut self, file: &str, name: Option<&str>) -> Result<()> {
        let Some(module) = Module::read(self.sources.tree, file)? else { return Ok(()) };
        let exports: Vec<(&str, &Export)> = match name {
            Some(name) => module.supplying(name).collect(),
            None => {
                module.exports.iter().flat_map(|(name, all)| all.iter().map(|export| (name.as_str(), export))).collect()
            }
        };
        for (exported, export) in exports {
            let label = format!("export {exported}");
            match export {
                Export::Local(local) => {
                    let part = Part::fact(PartKind::Binding, file, label, local);
                    self.step.parts.push(Arc::new(part.linking(exported, vec![local.clone()], true)));
                    self.want_name(&module.scope, local, None);
                }
                Export::Code(node) => self.want(Want::Code(Item::new(&module.scope, node, PartKind::Support, &label))),
                // A barrel file may gain `export *` lines: only those that supply the name count.
                Export::Forwarded(import) if exported == ANY => {
                    if let Some(inner) = self.sources.support(file, &import.specifier)? {
                        self.want(Want::Export { file: inner.file().to_owned(), name: name.map(str::to_owned) });
                    } else {
                        self.import(file, &format!("{label} from '{}'", import.specifier), import, name)?;
                    }
                }
                Export::Forwarded(import) => self.import(file, &label, import, None)?,
            }
        }
        Ok(())
    }

    fn load(&mut self, file: &str) -> Result<()> {
        let sources = self.sources;
        let Some(module) = Module::read(sources.tree, file)? else { return Ok(()) };
        let outline = Outline::of(sources, &module)?;
        let is_test_file = self.outline.is_some_and(|own| Arc::ptr_eq(own, &outline));
        let kind = if is_test_file { PartKind::Surroundings } else { PartKind::Ambient };
        for item in
            outline.blocks[0].effects.iter().chain(&outline.intrusions).chain(&outline.focused).chain(&outline.patches)
        {
            self.want(Want::Code(Item { kind, ..item.clone() }));
        }
        for specifier in &module.imports {
            if let Some(inner) = sources.support(file, specifier)? {
                self.want(Want::Load(inner.file().to_owned()));
            }
        }
        Ok(())
    }
}

fn node_name(node: &Node) -> String {
    if node.is_declaration() { node.bound_names().join(", ") } else { node.sketch() }
}

/// The names that CommonJS code reads from its own `exports`.
fn own_exports_used(node: &Node) -> Vec<String> {
    let mut names = Vec::new();
    node.visit(&mut |node| {
        if let ["exports", name] | ["module", "exports", name] = node.steps()[..] {
            names.push(name.to_owned());
        }
        true
    });
    names
}
