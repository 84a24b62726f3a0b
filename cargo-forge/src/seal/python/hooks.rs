//! Recognises conftest hooks that only declare options or report on the run. Those are not sealed.

use super::effects::{REWRITERS, is_test_code_in_disguise};
use super::imports::Imports;
use super::module::{Module, Place, changed_objects};
use super::uses::Uses;
use crate::error::Result;
use crate::seal::among;
use crate::seal::core::{Kind, Node, last_name, split_root};
use crate::tree::Tree;
use std::collections::HashSet;

/// Hooks that declare things or print, and what they may call while they do nothing else.
const REPORTING_HOOKS: &str = "pytest_configure pytest_addoption pytest_report_header pytest_terminal_summary \
    pytest_assertrepr_compare pytest_make_parametrize_id pytest_report_collectionfinish pytest_html_report_title \
    pytest_sessionstart pytest_sessionfinish pytest_unconfigure";
const REPORTING_CALLS: &str = "addoption addini getgroup getoption getini write write_line write_sep section line print \
    len str repr sum sorted isinstance format join get items values keys python_version platform version hookimpl";

/// Settings whose default a conftest could replace by declaring them again.
const PYTESTS_KEYS: &str = "python_files python_classes python_functions testpaths norecursedirs usefixtures \
    filterwarnings empty_parameter_set_mark collect_imported_tests";

/// Modules in which [`REPORTING_CALLS`] mean what they seem to.
const TRUSTED_MODULES: &str = "platform sys os pytest";

pub fn is_reporting_hook(tree: &Tree, imports: &Imports, place: &Place) -> Result<bool> {
    let function = place.node();
    if function.kind != Kind::Function || !among(REPORTING_HOOKS, &function.text) {
        return Ok(false);
    }
    let hook = Hook { module: &place.module, locals: function.walk().flat_map(local_names).collect() };
    Ok(function.walk().all(|node| hook.is_harmless(node)) && !reaches_test_code(tree, imports, place)?)
}

struct Hook<'a> {
    module: &'a Module,
    /// The names that it binds itself, and may have given to anything.
    locals: HashSet<&'a str>,
}

impl Hook<'_> {
    fn is_harmless(&self, node: &Node) -> bool {
        match node.kind {
            Kind::Call => self.only_reports(node),
            Kind::Name | Kind::Member => !among(REWRITERS, &node.text),
            Kind::Assert => false,
            Kind::Other | Kind::Jump => !among("raise global", &node.text),
            Kind::Keyword => node.text != "specname",
            Kind::Update => node.children.first().is_some_and(|place| place.kind == Kind::Name),
            _ => changed_objects(node).is_empty(),
        }
    }

    fn only_reports(&self, call: &Node) -> bool {
        let callee = call.callee();
        if callee.kind == Kind::Name && self.locals.contains(&*callee.text) {
            return false;
        }
        let qualified = self.module.qualified(callee).unwrap_or_default();
        let is_global = !self.module.scope.named(split_root(&callee.dotted().unwrap_or_default()).0).is_empty();
        if is_global && !among(TRUSTED_MODULES, split_root(&qualified).0) {
            return false;
        }
        let declared = call.argument(0, "name").and_then(Node::string);
        match if is_global { last_name(&qualified) } else { call.callee_name() } {
            "addinivalue_line" => declared == Some("markers"),
            "addini" => declared.is_some_and(|key| !among(PYTESTS_KEYS, key)),
            // With `dest`, an option can overwrite the value of one of pytest's own.
            name => among(REPORTING_CALLS, name) && call.keyword("dest").is_none(),
        }
    }
}

fn local_names(node: &Node) -> Vec<&str> {
    let is_trusted =
        |(_, target): (&str, &str)| among(TRUSTED_MODULES, split_root(target).0) && last_name(target) == node.text;
    match node.kind {
        Kind::Target => node.places().into_iter().filter(|to| to.kind == Kind::Name).map(|to| &*to.text).collect(),
        Kind::Parameter => vec![&node.text],
        Kind::Import if !node.imported().is_some_and(is_trusted) => vec![&node.text],
        _ => Vec::new(),
    }
}

/// Whether the hook uses test-side code, which can run with no visible call: as a decorator, as a sort key, or by being
/// imported.
fn reaches_test_code(tree: &Tree, imports: &Imports, hook: &Place) -> Result<bool> {
    for (from, target) in hook.node().walk().filter_map(Node::imported) {
        for name in [from, target] {
            let route = imports.route(tree, &hook.module.source.file, name)?;
            let is_disguised = route.implementation.iter().any(|step| is_test_code_in_disguise(tree, &step.file));
            if is_disguised || !route.steps.is_empty() {
                return Ok(true);
            }
        }
    }
    let is_code = |place: &Place| {
        let is_alias = place.node().assigned_value().is_some_and(|value| value.dotted().is_some());
        is_alias || place.node().walk().any(|node| node.is_definition() || node.kind == Kind::Lambda)
    };
    for dotted in Uses::of([hook.node()]).globals {
        for name in [split_root(&dotted).0, &dotted] {
            if imports.definitions(tree, &hook.module, name)?.iter().any(is_code) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
