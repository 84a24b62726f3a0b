//! Finds what a module or a class provides to pytest: fixtures by name, and code that runs automatically.

use super::graph::{FIXTURE, Step, Vertex};
use super::hooks::is_reporting_hook;
use super::imports::Imports;
use super::module::{Module, Place, Statement};
use super::{Patterns, marks};
use crate::error::Result;
use crate::paths;
use crate::seal::core::{Kind, Name, Node, Offers};
use crate::seal::{PartKind, among};
use crate::tree::Tree;
use std::sync::Arc;

const MODULE_SETUP: &str = "pytestmark setup_module teardown_module setUpModule tearDownModule setup_function \
    teardown_function setup teardown pytest_generate_tests pytest_plugins";

/// Members that pytest or unittest call or read on their own.
const CLASS_SETUP: &str = "pytestmark setup teardown setup_method teardown_method setup_class teardown_class setUp \
    tearDown setUpClass tearDownClass asyncSetUp asyncTearDown pytest_generate_tests run debug doCleanups subTest \
    doClassCleanups defaultTestResult failureException fail skipTest addTypeEqualityFunc _callTestMethod _callSetUp \
    _callTearDown _callCleanup _callMaybeAsync _baseAssertEqual _getAssertEqualityFunc _formatMessage _outcome \
    _testMethodName assertListEqual assertDictEqual assertTupleEqual assertSetEqual assertSequenceEqual \
    assertMultiLineEqual";

/// The fixtures, set-up code and hooks of one module or class.
#[derive(Default)]
pub struct Provider {
    /// Its fixtures, and a class's members.
    pub offers: Arc<Offers<Vertex>>,
    /// The names of its autouse fixtures.
    automatic: Vec<Name>,
    /// Set-up code and marks, for the tests in it.
    pub setup: Vec<Vertex>,
    /// `load_tests`, which only unittest calls.
    pub loader: Option<Vertex>,
    /// For a conftest or a plugin: its hooks, and what else steers the whole run.
    pub hooks: Vec<(String, Vertex)>,
    /// The globs in its `collect_ignore` lists, where each is written out.
    pub ignored: Option<Patterns>,
    /// The modules that `pytest_plugins` names.
    pub plugins: Vec<String>,
}

impl Provider {
    /// Makes its fixtures available to the tests that `start` leads to, and applies its autouse ones.
    pub fn serve(&self, start: &mut Step) {
        start.offers.push(Arc::clone(&self.offers));
        start.mentions.extend(self.automatic.iter().cloned());
    }

    /// Whether the hook `name` is only a literal list of ignored files, which is sealed with the tests in those files.
    pub fn lists(&self, name: &str) -> bool {
        self.ignored.is_some() && name.starts_with("collect_ignore")
    }

    fn entry(&mut self, name: &str) -> &mut crate::seal::core::Offer<Vertex> {
        Arc::make_mut(&mut self.offers).entry(name.into()).or_default()
    }

    pub fn of_module(tree: &Tree, imports: &Imports, file: &str) -> Result<Arc<Self>> {
        tree.memo(&imports.key(file), |tree| {
            let module = Module::load(tree, file)?;
            let mut provider = Self::default();
            for name in imports.globals(tree, &module)? {
                let definitions = imports.definitions(tree, &module, &name)?;
                provider.add_global(&module, &name, &definitions);
                if steers_the_run(tree, imports, &module, &name, &definitions)? {
                    provider.add_hook(&module, &name, &definitions);
                }
            }
            provider.ignored = ignored_globs(&module);
            Ok(provider)
        })
    }

    fn add_global(&mut self, module: &Module, name: &str, definitions: &[Place]) {
        let global = Vertex::Global(module.source.file.clone(), name.to_owned());
        // Anything but a bare function may turn out to be a fixture.
        let is_bare = |place: &Place| place.node().is_definition() && place.node().decorators().is_empty();
        if definitions.is_empty() || !definitions.iter().all(is_bare) {
            self.offer(name, definitions, &global);
        }
        if among(MODULE_SETUP, name) {
            self.setup.push(global);
        } else if name == "load_tests" {
            self.loader = Some(global);
        }
        if name == "pytest_plugins" {
            self.plugins.extend(definitions.iter().flat_map(|place| place.node().strings()).map(str::to_owned));
        }
    }

    fn add_hook(&mut self, module: &Module, name: &str, definitions: &[Place]) {
        let is_indirect = |statement: &Arc<Statement>| !statement.binds(name) || statement.node.kind == Kind::Import;
        let vertices = match definitions.is_empty() || module.scope.named(name).iter().any(is_indirect) {
            true => vec![Vertex::Global(module.source.file.clone(), name.to_owned())],
            false => definitions.iter().map(|place| Vertex::Definition(place.clone(), PartKind::Ambient)).collect(),
        };
        self.hooks.extend(vertices.into_iter().map(|vertex| (name.to_owned(), vertex)));
    }

    /// `is_inherited` says whether a base class from elsewhere may use a member of that name.
    pub fn of_class(class: &Place, is_inherited: impl Fn(&str) -> bool, is_test: impl Fn(&str) -> bool) -> Self {
        let mut provider = Self::default();
        let members = &class.statement.members;
        provider.setup.push(Vertex::Statement(class.clone(), PartKind::Surroundings));
        for name in members.names() {
            for place in members.named(name).iter().map(|member| class.member(member)) {
                provider.entry(name).vertices.push(Vertex::Definition(place.clone(), PartKind::Support));
                let is_dunder = name.starts_with("__") && name.ends_with("__");
                if among(CLASS_SETUP, name)
                    || is_dunder
                    || (is_inherited(name) && !is_test(name) && place.node().kind != Kind::Class)
                {
                    provider.setup.push(Vertex::Definition(place.clone(), PartKind::Surroundings));
                }
                if !place.node().is_definition() || !place.node().decorators().is_empty() {
                    provider.offer(
                        name,
                        std::slice::from_ref(&place),
                        &Vertex::Definition(place.clone(), PartKind::Support),
                    );
                }
            }
        }
        provider
    }

    fn offer(&mut self, name: &str, definitions: &[Place], vertex: &Vertex) {
        let mut names = Vec::new();
        for (place, fixture) in definitions.iter().filter_map(|place| Some((place, marks::fixture(place)?))) {
            let name = fixture.alias.unwrap_or_else(|| name.to_owned());
            let extends = place.node().signature().iter().any(|parameter| parameter.text == name);
            self.automatic.extend(fixture.is_automatic.then(|| format!("{FIXTURE}{name}").into()));
            names.push((name, !extends && definitions.len() == 1 && place.statement.guards.is_empty()));
        }
        if names.is_empty() {
            names.push((name.to_owned(), false));
        }
        for (name, is_final) in names {
            let offer = self.entry(&format!("{FIXTURE}{name}"));
            offer.vertices.push(vertex.clone());
            // A definite fixture hides the one that it overrides, unless it requests that one.
            offer.is_final = is_final;
        }
    }
}

fn ignored_globs(module: &Module) -> Option<Patterns> {
    fn texts(value: &Node) -> Option<Vec<&str>> {
        let inner = match value.kind {
            Kind::Text => return Some(vec![&value.text]),
            Kind::List | Kind::Tuple => &value.children[..],
            Kind::Choice | Kind::Assign | Kind::Update => &value.children[1..],
            Kind::Statement if among("append extend", value.children[0].callee_name()) => value.children[0].arguments(),
            _ => return None,
        };
        Some(inner.iter().map(texts).collect::<Option<Vec<_>>>()?.concat())
    }
    let statements = ["collect_ignore", "collect_ignore_glob"].into_iter().flat_map(|name| module.scope.named(name));
    let written = statements.map(|statement| texts(&statement.node)).collect::<Option<Vec<_>>>()?.concat();
    Some(Patterns::new(written.into_iter().map(|path| paths::join(paths::parent(&module.source.file), path))))
}

/// Whether pytest takes the global `name` for a hook or a list of files to ignore, and it may do more than report.
fn steers_the_run(tree: &Tree, imports: &Imports, module: &Module, name: &str, definitions: &[Place]) -> Result<bool> {
    if !name.starts_with("pytest_") && !name.starts_with("collect_ignore") {
        return Ok(false);
    }
    if definitions.is_empty() {
        // `import pytest_asyncio` is no hook.
        let imports_a_module =
            |statement: &Arc<Statement>| statement.node.imported().is_some_and(|(_, target)| !target.contains('.'));
        return Ok(!module.scope.named(name).iter().all(imports_a_module));
    }
    for place in definitions {
        let is_renamed = place.node().text != name;
        if is_renamed || !(marks::fixture(place).is_some() || is_reporting_hook(tree, imports, place)?) {
            return Ok(true);
        }
    }
    Ok(false)
}
