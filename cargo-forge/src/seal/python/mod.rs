//! Seals for Python tests, as pytest collects and runs them.

mod brackets;
mod collect;
mod data;
mod discovery;
mod effects;
mod graph;
mod hooks;
mod imports;
mod literal;
mod locate;
mod lower;
mod marks;
mod module;
mod node;
mod provider;
mod reach;
mod uses;

pub use discovery::{Discovery, Patterns};
pub use imports::is_test_side;

use super::{FileSeal, Language, Part, PartKind, among};
use crate::error::Result;
use crate::paths;
use crate::tree::Tree;
use collect::Collector;
use forge_lock::Digest;
use graph::Vertex;
use imports::{Imports, import_root};
use locate::{Locator, is_search_path_change};
use module::Module;
use provider::Provider;
use reach::{Context, Reach, ordered};
use std::ops::Range;
use std::sync::Arc;

pub(super) const REVISION: u32 = 2;

/// Python, with what one project's pytest settings decide.
#[derive(Clone, Default)]
pub struct Python {
    pub project: String,
    pub discovery: Discovery,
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

/// What a run needs to know about a test. Its selector is a list of these words.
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
    let statements = lower::parse(file, text)?.children.into_iter();
    Ok(statements.map(|node| TopLevel { digest: node.digest(), name: node.text, span: node.span }).collect())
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
        let outer = self.with_plugins(tree, &imports, [conftests, own_plugins.clone()].concat())?;
        let providers = std::iter::once(&own).chain(outer.iter().map(|(_, provider)| provider));
        let context = Context { providers: providers.cloned().collect(), classes: Vec::new() };

        let mut shared = Reach::new(tree, &imports, &context);
        shared.add(Vertex::Loading(file.to_owned(), PartKind::Surroundings));
        own.setup.iter().for_each(|vertex| shared.add(vertex.clone()));
        for package in self.packages_above(tree, file)? {
            Provider::of_module(tree, &imports, &package)?.setup.iter().for_each(|vertex| shared.add(vertex.clone()));
            shared.add(Vertex::Loading(package, PartKind::Ambient));
        }
        context.providers.iter().for_each(|provider| shared.add_automatic(provider));
        self.fixtures.iter().for_each(|name| shared.add_fixture(name));
        // Hooks are sealed once for the project. Here they only tell whether a test may be left out.
        let mut steering = Reach::new(tree, &imports, &context);
        for (file, provider) in &outer {
            self.add_steering(if own_plugins.contains(file) { &mut shared } else { &mut steering }, file, provider);
        }
        shared.complete()?;
        steering.complete()?;

        let has_hook =
            |names: &str| outer.iter().flat_map(|(_, provider)| &provider.hooks).any(|(name, _)| among(names, name));
        let may_be_ignored = has_hook("collect_ignore collect_ignore_glob pytest_ignore_collect");
        let may_deselect = may_be_ignored || has_hook("pytest_collection_modifyitems");
        let condition =
            steering.items().find_map(|item| item.skips.as_ref().map(|code| format!("a conftest has {code}")));
        let condition = condition.or_else(|| may_deselect.then(|| "a conftest chooses which tests run".to_owned()));
        let seal = FileSeal { shared: ordered(shared.parts()), ..FileSeal::default() };
        Collector { tree, python: self, imports: &imports, module: &module, condition, may_be_ignored, seal }
            .collect(&shared)
    }

    fn digest_file(&self, file: &str, text: &str) -> Result<Digest> {
        Ok(lower::parse(file, text)?.digest())
    }
}

impl Python {
    /// Seals the hooks and import-time effects of `conftests` and of all plugins, which act on the whole run.
    pub fn steering_parts(&self, tree: &Tree, conftests: &[String]) -> Result<Vec<Arc<Part>>> {
        let (mut parts, context) = (Vec::new(), Context::default());
        for conftest in conftests {
            let imports = self.imports(tree, conftest, &self.conftests_above(tree, conftest))?;
            let mut reach = Reach::new(tree, &imports, &context);
            for (file, provider) in self.with_plugins(tree, &imports, vec![conftest.clone()])? {
                self.add_steering(&mut reach, &file, &provider);
            }
            reach.complete()?;
            parts.extend(reach.parts());
        }
        Ok(ordered(parts))
    }

    fn add_steering(&self, reach: &mut Reach<'_>, file: &str, provider: &Provider) {
        reach.add(Vertex::Loading(file.to_owned(), PartKind::Ambient));
        for (_, hook) in &provider.hooks {
            if !matches!(hook, Vertex::Definition(place, _) if self.loaders.contains(&place.node().digest())) {
                reach.add(hook.clone());
            }
        }
    }

    /// Why the settings may leave out a test that has these marks.
    fn deselection<'a>(&self, mut marks: impl Iterator<Item = &'a String>) -> Option<String> {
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
        self.folders_above(file).map(|dir| paths::join(dir, "conftest.py")).filter(|file| tree.is_file(file)).collect()
    }

    fn packages_above(&self, tree: &Tree, file: &str) -> Result<Vec<String>> {
        let mut packages = Vec::new();
        for package in self.folders_above(file).map(|dir| paths::join(dir, "__init__.py")) {
            if is_test_side(tree, &self.project, &package)? && tree.is_file(&package) {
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
                let locator = Locator::new(tree, &imports, &module, &statement.node);
                let changes = statement.node.walk().filter(|node| is_search_path_change(node));
                for folder in changes.filter_map(|call| call.arguments().last()) {
                    let literal = folder.string().map(|dir| paths::join(&self.project, dir));
                    added.extend(locator.anchored(folder)?.or(literal));
                }
            }
        }
        imports.roots.extend(added.into_iter().filter(|dir| !dir.contains(locate::UNKNOWN)));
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
