//! Following names from a piece of code to everything on the test side that it depends on.

use super::ast::{Node, identity};
use super::data::{self, Reading};
use super::module::{ANY, Export, Module};
use super::outline::Outline;
use super::resolve::{self, Sources, Target};
use super::scope::{Definition, Import, Item, Scope};
use super::uses::Uses;
use crate::error::Result;
use crate::paths;
use crate::seal::{Excerpt, Part, PartKind};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// Something to be sealed, with all that it leads to.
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

#[derive(Default)]
struct Vertex {
    parts: Vec<Arc<Part>>,
    next: Vec<usize>,
    /// Implementation modules, each with a name that is used from it.
    subjects: Vec<(String, String)>,
    mocked: Vec<String>,
    skips: bool,
}

/// All that some code depends on.
#[derive(Default)]
pub struct Reached {
    pub parts: Vec<Arc<Part>>,
    pub subjects: BTreeSet<(String, String)>,
    pub mocked: BTreeSet<String>,
    /// Some of the code skips its test at run time.
    pub skips: bool,
    vertices: HashSet<usize>,
    identities: HashSet<usize>,
}

/// The dependency graph of one test file or config. Each piece of code is analysed once, however many tests use it.
pub struct Sealer<'a> {
    sources: Sources<'a>,
    /// The test file, whose statements may change other modules' tables.
    outline: Option<Arc<Outline>>,
    matchers: HashMap<String, Vec<Item>>,
    indices: HashMap<(usize, String), usize>,
    wants: Vec<Want>,
    vertices: HashMap<usize, Vertex>,
}

impl<'a> Sealer<'a> {
    pub fn new(sources: Sources<'a>, outline: Option<Arc<Outline>>) -> Self {
        let (matchers, indices, wants, vertices) = Default::default();
        Self { sources, outline, matchers, indices, wants, vertices }
    }

    /// Finds the matchers that `files`, and the test-side modules that they load, define.
    pub fn learn_matchers(&mut self, mut files: Vec<String>) -> Result<()> {
        let mut seen = HashSet::new();
        while let Some(file) = files.pop() {
            let Some(module) = Module::read(self.sources.tree, &file)?.filter(|_| seen.insert(file)) else { continue };
            for property in &module.matchers {
                let name = property.key().unwrap_or("");
                let item = Item::new(&module.scope, property, PartKind::Support, &format!("matcher {name}"));
                self.matchers.entry(name.to_owned()).or_default().push(item);
            }
            for specifier in &module.imports {
                files.extend(self.sources.support(module.file(), specifier)?.map(|module| module.file().to_owned()));
            }
        }
        Ok(())
    }

    /// Everything that `roots` lead to and `known` does not hold, in an order that layout does not affect.
    pub fn reach(&mut self, roots: impl IntoIterator<Item = Want>, known: &Reached) -> Result<Reached> {
        let mut reached = Reached::default();
        let mut pending: Vec<usize> = roots.into_iter().map(|want| self.index(want)).collect();
        while let Some(index) = pending.pop() {
            if known.vertices.contains(&index) || !reached.vertices.insert(index) {
                continue;
            }
            if !self.vertices.contains_key(&index) {
                let vertex = self.expand(&self.wants[index].clone())?;
                self.vertices.insert(index, vertex);
            }
            let vertex = &self.vertices[&index];
            let is_new = |part: &&Arc<Part>| {
                !known.identities.contains(&identity(part)) && reached.identities.insert(identity(part))
            };
            reached.parts.extend(vertex.parts.iter().filter(is_new).cloned());
            reached.subjects.extend(vertex.subjects.iter().cloned());
            reached.mocked.extend(vertex.mocked.iter().cloned());
            reached.skips |= vertex.skips;
            pending.extend(&vertex.next);
        }
        reached.parts.sort_by(|a, b| order(a).cmp(&order(b)));
        reached.parts.dedup_by(|a, b| order(a) == order(b) && a.digest == b.digest);
        Ok(reached)
    }

    fn index(&mut self, want: Want) -> usize {
        let key = match &want {
            Want::Code(item) => (identity(&item.node), format!("{:?}{}", item.kind, item.name)),
            Want::Name { scope, name, property } => {
                (identity(scope), format!("{name}.{}", property.as_deref().unwrap_or("")))
            }
            Want::Export { file, name } => (0, format!("{file}\0{name:?}")),
            Want::Load(file) => (1, file.clone()),
        };
        *self.indices.entry(key).or_insert_with(|| {
            self.wants.push(want);
            self.wants.len() - 1
        })
    }

    fn expand(&mut self, want: &Want) -> Result<Vertex> {
        let mut step = Step { sealer: self, vertex: Vertex::default() };
        match want {
            Want::Code(item) => step.code(item)?,
            Want::Name { scope, name, property } => step.name(scope, name, property.as_deref())?,
            Want::Export { file, name } => step.export(file, name.as_deref())?,
            Want::Load(file) => step.load(file)?,
        }
        Ok(step.vertex)
    }
}

fn order(part: &Part) -> (&str, PartKind, &str, usize) {
    let start = if let Excerpt::Source { range, .. } = &part.excerpt { range.start } else { 0 };
    (&part.file, part.kind, &part.name, start)
}

/// The work of expanding one vertex.
struct Step<'s, 'a> {
    sealer: &'s mut Sealer<'a>,
    vertex: Vertex,
}

impl Step<'_, '_> {
    fn want(&mut self, want: Want) {
        self.vertex.next.push(self.sealer.index(want));
    }

    fn want_name(&mut self, scope: &Arc<Scope>, name: &str, property: Option<&str>) {
        if let Some((scope, definitions)) = scope.lookup(name) {
            let property = property.filter(|_| matches!(definitions, [Definition::Import(_)])).map(str::to_owned);
            self.want(Want::Name { scope: Arc::clone(scope), name: name.to_owned(), property });
        }
    }

    fn fact(&mut self, file: &str, name: String, value: String) {
        self.vertex.parts.push(Arc::new(Part::fact(PartKind::Binding, file, name, value)));
    }

    fn code(&mut self, item: &Item) -> Result<()> {
        let Item { scope, node, holes, kind, name } = item;
        let (file, text) = (&scope.source.file, &scope.source.text);
        let end = holes.first().map_or(node.range.end, |hole| hole.range.start.max(node.range.start));
        let part = Part::source(*kind, file, name, node.digest_without(holes), text, node.range.start..end);
        self.vertex.parts.push(Arc::new(part));
        self.vertex.parts.extend(data::named_by(self.sealer.sources, item)?);
        let mut enclosing = std::iter::successors(Some(scope), |scope| scope.parent.as_ref());
        if let Some(header) = enclosing.find_map(|scope| scope.header.clone()) {
            self.want(Want::Code(header));
        }
        let uses = Uses::of(node, holes);
        self.vertex.skips = uses.skips;
        if uses.names.iter().any(|(name, _)| matches!(*name, "exports" | "module")) {
            for sibling in own_exports_used(node) {
                self.want(Want::Export { file: file.clone(), name: Some(sibling) });
            }
        }
        for (name, property) in uses.names {
            self.want_name(scope, name, property);
        }
        for name in uses.matchers {
            for matcher in self.sealer.matchers.get(name).cloned().unwrap_or_default() {
                self.want(Want::Code(matcher));
            }
        }
        for specifier in uses.loads {
            let import = Import { specifier: specifier.to_owned(), export: None };
            self.import(file, &format!("module '{specifier}'"), &import, None)?;
        }
        uses.mocks.into_iter().try_for_each(|specifier| self.mock(file, specifier))
    }

    fn name(&mut self, scope: &Arc<Scope>, name: &str, property: Option<&str>) -> Result<()> {
        let (sources, file) = (self.sealer.sources, &scope.source.file);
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
            let key = (identity(scope), name.to_owned());
            for outline in [Some(Outline::of(sources, &module)?), self.sealer.outline.clone()].into_iter().flatten() {
                for item in outline.mutations.get(&key).into_iter().flatten() {
                    self.want(Want::Code(item.clone()));
                }
            }
        }
        Ok(())
    }

    fn import(&mut self, from: &str, label: &str, import: &Import, property: Option<&str>) -> Result<()> {
        let sources = self.sealer.sources;
        let resolved = sources.resolve(from, &import.specifier)?;
        let export = import.export.as_deref().filter(|export| *export != "default");
        let mut meaning = format!("{} of {}", export.unwrap_or("all"), resolved.target.name());
        meaning.extend(resolved.shadow.iter().map(|shadow| format!("; {shadow}")));
        self.fact(from, label.to_owned(), meaning);
        match &resolved.target {
            Target::Package(_) => {}
            Target::Implementation(module) => {
                let local = label.strip_prefix("import ").and_then(|rest| rest.split(' ').next());
                let name = export.or(property).or(local).unwrap_or(paths::file_name(module));
                self.vertex.subjects.push((module.clone(), name.to_owned()));
            }
            Target::Support(file) if resolve::is_module(file) => {
                let has_default =
                    Module::read(sources.tree, file)?.is_some_and(|module| module.exports.contains_key("default"));
                let name = import.export.as_deref().filter(|export| *export != "default" || has_default).or(property);
                self.want(Want::Load(file.clone()));
                self.want(Want::Export { file: file.clone(), name: name.map(str::to_owned) });
            }
            Target::Support(file) => {
                self.vertex.parts.extend(data::file_part(
                    sources,
                    file,
                    Reading { parses_json: true, runs_code: false },
                )?);
            }
        }
        Ok(())
    }

    /// A mocked module is replaced by the file of its name under `__mocks__`, if there is one.
    fn mock(&mut self, from: &str, specifier: &str) -> Result<()> {
        let sources = self.sealer.sources;
        let resolved = sources.resolve(from, specifier)?;
        let (folder, name) = match &resolved.target {
            Target::Package(name) => (sources.setup.project.as_str(), name.as_str()),
            target => (paths::parent(target.name()), paths::file_name(target.name())),
        };
        self.vertex.mocked.push(resolved.target.name().to_owned());
        let manual = sources.candidates(&paths::join(folder, &format!("__mocks__/{name}")));
        for file in manual.into_iter().filter(|file| resolve::is_module(file)) {
            self.fact(from, format!("mock of '{specifier}'"), file.clone());
            self.want(Want::Load(file.clone()));
            self.want(Want::Export { file, name: None });
        }
        Ok(())
    }

    fn export(&mut self, file: &str, name: Option<&str>) -> Result<()> {
        let Some(module) = Module::read(self.sealer.sources.tree, file)? else { return Ok(()) };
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
                    self.fact(file, label, local.clone());
                    self.want_name(&module.scope, local, None);
                }
                Export::Code(node) => self.want(Want::Code(Item::new(&module.scope, node, PartKind::Support, &label))),
                // A barrel file may gain `export *` lines: only those that supply the name count.
                Export::Forwarded(import) if exported == ANY => {
                    if let Some(inner) = self.sealer.sources.support(file, &import.specifier)? {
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
        let sources = self.sealer.sources;
        let Some(module) = Module::read(sources.tree, file)? else { return Ok(()) };
        let outline = Outline::of(sources, &module)?;
        let is_test_file = self.sealer.outline.as_ref().is_some_and(|own| Arc::ptr_eq(own, &outline));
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
    node.get("name").map_or_else(|| node.sketch(), |name| super::scope::bound_names(name).join(", "))
}

/// The names that CommonJS code reads from its own `exports`.
fn own_exports_used(node: &Node) -> Vec<String> {
    let mut names = Vec::new();
    super::ast::walk(node, &mut |node| {
        if let ["exports", name] | ["module", "exports", name] = node.dotted()[..] {
            names.push(name.to_owned());
        }
        true
    });
    names
}
