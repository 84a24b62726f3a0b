//! Sealing for Python tests, as pytest or unittest collects and runs them.

mod collect;
mod data;
mod discovery;
mod effects;
mod graph;
mod hooks;
mod imports;
mod lower;
mod marks;
mod members;
mod module;
mod provider;
mod syntax;
mod uses;

pub use discovery::{Discovery, Patterns};
pub use imports::import_root;
pub use lower::parse;

use super::core::Graph;
use super::core::data::Data;
use super::core::path::{self, LOOKUPS, UNKNOWN};
use super::{FileSeal, Language, Part, PartKind, among};
use crate::error::Result;
use crate::paths;
use crate::tree::Tree;
use collect::Collector;
use data::{Locator, is_search_path_change};
use forge_lock::Digest;
use graph::{FIXTURE, Step, Vertex};
use imports::Imports;
use module::Module;
use provider::Provider;
use std::ops::Range;
use std::sync::Arc;

pub(super) const REVISION: u32 = 3;

/// Hooks that pytest takes from a conftest in any folder, and that can turn a failure into a pass.
const RUN_WIDE_HOOKS: &str = "pytest_configure pytest_unconfigure pytest_cmdline_main pytest_sessionstart \
    pytest_sessionfinish pytest_runtestloop pytest_runtest_protocol pytest_report_teststatus pytest_plugins";

/// The sealer for one Python project, with its runner's settings.
#[derive(Clone, Default)]
pub struct Python {
    pub project: String,
    pub discovery: Discovery,
    /// The runner is unittest, so there are no conftests, and only a `TestCase` has tests.
    pub is_unittest: bool,
    pub classes: Patterns,
    pub functions: Patterns,
    /// The folders that the settings put on `sys.path`.
    pub search_path: Vec<String>,
    /// The modules that the settings load as plugins.
    pub plugins: Vec<String>,
    /// The fixtures that the settings give to every test.
    pub fixtures: Vec<String>,
    /// The `-m` expression in the settings.
    pub mark_filter: Option<String>,
    /// An option in the settings that leaves tests out by name.
    pub name_filter: Option<String>,
    /// The functions that `init` may have written into a conftest. They are sealed as the adapter.
    pub loaders: Vec<Digest>,
}

/// A property of a test that `verify` needs to know. A test's selector is a list of these.
#[derive(Debug, Clone, Copy)]
pub enum Trait {
    /// pytest should call the very function that is written there.
    Plain,
    /// It is defined under an `if`.
    Guarded,
    /// A conftest may keep the plain command from collecting its file.
    Ignorable,
}

impl Trait {
    pub fn word(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Guarded => "guarded",
            Self::Ignorable => "ignorable",
        }
    }

    pub fn is_in(self, selector: &str) -> bool {
        among(selector, self.word())
    }
}

/// A statement at the top level of a file.
pub struct TopLevel {
    /// The name that it defines, if it is a definition or an import.
    pub name: String,
    pub digest: Digest,
    pub span: Range<usize>,
}

pub fn top_level(file: &str, text: &str) -> Result<Vec<TopLevel>> {
    let describe =
        |node: &super::core::Node| TopLevel { digest: node.digest(), name: node.text.clone(), span: node.span.clone() };
    Ok(lower::parse(file, text)?.children.iter().map(describe).collect())
}

/// Whether the global `name` of `file` can only be the undecorated function that is written there.
pub fn defines_plainly(tree: &Tree, file: &str, name: &str) -> bool {
    Module::load(tree, file).is_ok_and(|module| match module.scope.named(name) {
        [only] => {
            only.node.is_definition()
                && only.node.decorators().is_empty()
                && only.guards.is_empty()
                && module.scope.named("*").is_empty()
        }
        _ => false,
    })
}

impl Language for Python {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        if !self.discovery.collects(file) || !tree.is_file(file) {
            return Ok(FileSeal::default());
        }
        let module = Module::load(tree, file)?;
        let conftests = self.conftests_above(tree, file);
        let imports = self.imports(tree, file, &conftests)?;
        let own = Provider::of_module(tree, &imports, file)?;
        let own_plugins = self.plugin_files(tree, &imports, file, &own.plugins)?;
        let outer = self.with_plugins(tree, &imports, [conftests, own_plugins].concat())?;
        let mut start = Step::to([Vertex::Loading(file.to_owned(), PartKind::Surroundings)]);
        let (mut steering, mut own_hooks) = (Step::default(), Step::default());
        start.next.extend(own.setup.iter().chain(own.loader.iter().filter(|_| self.is_unittest)).cloned());
        for package in self.packages_above(tree, file)? {
            start.next.extend(Provider::of_module(tree, &imports, &package)?.setup.iter().cloned());
            start.next.push(Vertex::Loading(package, PartKind::Ambient));
        }
        outer.iter().rev().map(|(_, provider)| provider).chain([&own]).for_each(|provider| provider.serve(&mut start));
        start.mentions.extend(self.fixtures.iter().map(|name| format!("{FIXTURE}{name}").into()));
        let mut hooks = Vec::new();
        for (conftest, provider) in &outer {
            let names_it = |globs: &Patterns| paths::ancestors(file).any(|path| globs.matches_whole(path));
            let may_ignore_it = provider.ignored.as_ref().is_none_or(names_it);
            let applies = |name: &str| may_ignore_it || !name.starts_with("collect_ignore");
            hooks.extend(provider.hooks.iter().map(|(name, _)| name).filter(|name| applies(name)));
            // The hooks of the project's own conftest are sealed once, with its settings.
            let is_sealed = |name: &str| applies(name) && (!self.is_at_the_top(conftest) || provider.lists(name));
            self.add_steering(&mut steering, conftest, provider, applies);
            self.add_steering(&mut own_hooks, conftest, provider, is_sealed);
        }
        own_hooks.next.retain(|vertex| !matches!(vertex, Vertex::Loading(file, _) if self.is_at_the_top(file)));
        let mut graph = Graph::default();
        let shared = graph.walk(None, start, |vertex| vertex.step(tree, &imports))?;
        let steering = graph.walk(None, steering, |vertex| vertex.step(tree, &imports))?;
        let own_hooks = graph.walk(None, own_hooks, |vertex| vertex.step(tree, &imports))?;
        let has_hook = |names: &str| hooks.iter().any(|name| among(names, name));
        let may_be_ignored = has_hook("collect_ignore collect_ignore_glob pytest_ignore_collect");
        let may_deselect = may_be_ignored || has_hook("pytest_collection_modifyitems");
        let condition = steering.skips().map(|code| format!("a conftest has {code}"));
        let condition = condition.or_else(|| may_deselect.then(|| "a conftest chooses which tests run".to_owned()));
        let mut data = Data::new(tree, &self.project, file);
        let parts = [shared.parts(), data.with_parts_of(&own_hooks, &[], None)?.0].concat();
        let seal = FileSeal { shared: parts, ..FileSeal::default() };
        Collector {
            tree,
            python: self,
            imports: &imports,
            module: &module,
            condition,
            may_be_ignored,
            graph,
            data,
            seal,
        }
        .collect(&shared)
    }
}

impl Python {
    /// Seals what `conftests` and all plugins do to the whole run. The rest of a conftest in a folder is sealed with the
    /// tests there.
    pub fn steering_parts(&self, tree: &Tree, conftests: &[String]) -> Result<Vec<Arc<Part>>> {
        let mut parts = Vec::new();
        for conftest in conftests {
            let imports = self.imports(tree, conftest, &self.conftests_above(tree, conftest))?;
            let mut start = Step::default();
            if self.is_at_the_top(conftest) {
                for (file, provider) in self.with_plugins(tree, &imports, vec![conftest.clone()])? {
                    self.add_steering(&mut start, &file, &provider, |name| !provider.lists(name));
                }
            } else {
                let provider = Provider::of_module(tree, &imports, conftest)?;
                self.add_steering(&mut start, conftest, &provider, |name| among(RUN_WIDE_HOOKS, name));
                start.next.retain(|vertex| !matches!(vertex, Vertex::Loading(..)));
                let patches = effects::patches(&Module::load(tree, conftest)?);
                start.next.extend(patches.into_iter().map(|place| Vertex::Statement(place, PartKind::Ambient)));
            }
            let reach = Graph::default().walk(None, start, |vertex| vertex.step(tree, &imports))?;
            parts.extend(Data::new(tree, &self.project, conftest).with_parts_of(&reach, &[], None)?.0);
        }
        Ok(parts)
    }

    fn is_at_the_top(&self, file: &str) -> bool {
        file == paths::join(&self.project, "conftest.py")
    }

    fn add_steering(&self, start: &mut Step, file: &str, provider: &Provider, wanted: impl Fn(&str) -> bool) {
        let is_loader =
            |hook: &Vertex| matches!(hook, Vertex::Definition(it, _) if self.loaders.contains(&it.node().digest()));
        start.next.push(Vertex::Loading(file.to_owned(), PartKind::Ambient));
        let hooks = provider.hooks.iter().filter(|(name, hook)| wanted(name) && !is_loader(hook));
        start.next.extend(hooks.map(|(_, hook)| hook.clone()));
    }

    /// Why the settings may leave out a test that has these marks.
    fn deselection<'a>(&self, mut marks: impl Iterator<Item = &'a str>) -> Option<String> {
        let by_mark = self.mark_filter.as_ref().filter(|filter| {
            let words = filter.replace(['(', ')'], " ");
            let only_excludes =
                filter.split(" and ").all(|term| term.trim_start_matches([' ', '(']).starts_with("not"));
            !only_excludes || marks.any(|mark| among(&words, mark))
        });
        by_mark.map(|filter| format!("-m '{filter}'")).or_else(|| self.name_filter.clone())
    }

    /// The folders from that of `file` up to the project's.
    fn folders_above<'a>(&'a self, file: &'a str) -> impl Iterator<Item = &'a str> {
        paths::ancestors(paths::parent(file)).take_while(|dir| paths::below(&self.project, dir).is_some())
    }

    /// Nearest first.
    fn conftests_above(&self, tree: &Tree, file: &str) -> Vec<String> {
        let folders = self.folders_above(file).filter(|_| !self.is_unittest);
        folders.map(|dir| paths::join(dir, "conftest.py")).filter(|file| tree.is_file(file)).collect()
    }

    fn packages_above(&self, tree: &Tree, file: &str) -> Result<Vec<String>> {
        let mut packages = Vec::new();
        for package in self.folders_above(file).map(|dir| paths::join(dir, "__init__.py")) {
            if crate::roles::is_test_side(tree, crate::roles::Language::Python, &self.project, &package)?
                && tree.is_file(&package)
            {
                packages.push(package);
            }
        }
        Ok(packages)
    }

    fn imports(&self, tree: &Tree, file: &str, conftests: &[String]) -> Result<Imports> {
        let files = || std::iter::once(file).chain(conftests.iter().map(String::as_str));
        let mut roots: Vec<String> = files().map(|file| import_root(tree, file)).collect();
        roots.extend(self.search_path.iter().cloned().chain([self.project.clone(), paths::join(&self.project, "src")]));
        let mut imports = Imports { project: self.project.clone(), roots };
        let mut added = Vec::new();
        for file in files() {
            let module = Module::load(tree, file)?;
            for statement in module.scope.statements.iter().filter(|statement| !statement.node.is_definition()) {
                let changes = statement.node.walk().filter(|node| is_search_path_change(node));
                for folder in changes.filter_map(|call| call.arguments().last()) {
                    let path = Locator { tree, imports: &imports }
                        .path(&module, folder, LOOKUPS)
                        .filter(|it| !it.contains(UNKNOWN));
                    added.extend(path.iter().flat_map(|path| path::candidates(path, &[&self.project])));
                }
            }
        }
        imports.roots.extend(added);
        // Every root is searched, so their order decides nothing.
        imports.roots.sort();
        imports.roots.dedup();
        Ok(imports)
    }

    /// `files`, then the test-side plugins that they and the settings load.
    fn with_plugins(
        &self,
        tree: &Tree,
        imports: &Imports,
        mut files: Vec<String>,
    ) -> Result<Vec<(String, Arc<Provider>)>> {
        files.extend(self.plugin_files(tree, imports, "", &self.plugins)?);
        let mut found: Vec<(String, Arc<Provider>)> = Vec::new();
        let mut pending = std::collections::VecDeque::from(files);
        while let Some(file) = pending.pop_front() {
            if found.iter().all(|(known, _)| *known != file) {
                let provider = Provider::of_module(tree, imports, &file)?;
                pending.extend(self.plugin_files(tree, imports, &file, &provider.plugins)?);
                found.push((file, provider));
            }
        }
        Ok(found)
    }

    fn plugin_files(&self, tree: &Tree, imports: &Imports, from: &str, names: &[String]) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for name in names {
            let route = imports.route(tree, from, name)?;
            files.extend(route.steps.iter().filter(|step| step.rest.is_empty()).map(|step| step.file.clone()));
        }
        Ok(files)
    }
}
