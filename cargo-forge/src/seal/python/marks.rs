//! Reads pytest's calls and marks: fixtures, skips, parameter tables and mocks.

use super::graph::{COMPUTED, FIXTURE, MARK, Step};
use super::imports::Imports;
use super::module::{Module, Place};
use crate::error::Result;
use crate::seal::among;
use crate::seal::core::{Kind, Node, last_name, split_root};
use crate::tree::Tree;

const SKIPS: &str = "skip skipif skipIf skipUnless skipTest SkipTest importorskip xfail expectedFailure";

/// A function that pytest calls for the tests that ask for it.
pub struct Fixture {
    /// The name that its decorator gives it.
    pub alias: Option<String>,
    pub is_automatic: bool,
}

pub fn fixture(place: &Place) -> Option<Fixture> {
    // A name that stands for `fixture(autouse=..)`.
    let makes_automatic = |decorator: &Node| {
        let definitions = place.module.scope.named(decorator.callee_name()).iter();
        let mut code = definitions.flat_map(|statement| statement.node.walk());
        decorator.callee().kind == Kind::Name && code.any(|node| node.keyword("autouse").is_some())
    };
    if place.node().decorators().iter().any(makes_automatic) {
        return Some(Fixture { alias: None, is_automatic: true });
    }
    let decorator = place.node().decorators().iter().find(|decorator| {
        let name = place.module.qualified(decorator.callee()).unwrap_or_default();
        last_name(&name).ends_with("fixture") || decorator.keyword("autouse").is_some()
    })?;
    let alias = decorator.keyword("name");
    let is_unreadable = decorator.arguments().iter().any(|argument| argument.kind == Kind::Spread)
        || alias.is_some_and(|alias| alias.kind != Kind::Text);
    Some(Fixture {
        alias: alias.and_then(Node::string).map(str::to_owned),
        is_automatic: is_unreadable
            || decorator.keyword("autouse").is_some_and(|value| !value.is(Kind::Token, "False")),
    })
}

/// Fills in what `step` learns from the calls and marks in its statement.
pub fn read(place: &Place, is_test: bool, step: &mut Step) {
    let (module, code) = (&place.module, place.node());
    if is_test || fixture(place).is_some() {
        let given: Vec<&str> = tables(code.decorators()).flat_map(direct_names).collect();
        let wanted =
            code.signature().iter().filter(|name| name.children.iter().all(|child| child.kind != Kind::Keyword));
        let wanted = wanted.map(|name| &*name.text).filter(|name| *name != "self" && !given.contains(name));
        step.mentions.extend(wanted.map(|name| format!("{FIXTURE}{name}").into()));
    }
    for node in code.walk() {
        match node.kind {
            Kind::Member if node.children.iter().any(|object| object.text == "mark") => {
                step.mentions.push(format!("{MARK}{}", node.text).into());
                step.mentions.extend((node.text == "vcr").then(|| format!("{FIXTURE}vcr").into()));
            }
            Kind::Call if has_empty_table(node) => step.skips = Some(module.source.quote(node)),
            Kind::Call => read_call(node, step),
            Kind::Target => {
                let is_global = |place: &&Node| {
                    place.dotted().is_some_and(|name| !module.scope.named(split_root(&name).0).is_empty())
                };
                let replaced = node.places().into_iter().filter(|place| place.kind == Kind::Member).filter(is_global);
                step.mocked.extend(replaced.map(|place| place.text.clone()));
            }
            _ => {}
        }
        if step.skips.is_none() && matches!(node.kind, Kind::Call | Kind::Name | Kind::Member) && is_skip(module, node)
        {
            step.skips = Some(module.source.quote(node));
        }
    }
}

fn read_call(call: &Node, step: &mut Step) {
    let literals = || call.arguments().iter().filter_map(Node::string);
    match call.callee_name() {
        "usefixtures" | "getfixturevalue" | "lazy_fixture" | "lf" | "fixture_ref" => {
            step.mentions.extend(literals().map(|name| format!("{FIXTURE}{name}").into()));
            step.mentions
                .extend((literals().count() < call.arguments().len()).then(|| format!("{FIXTURE}{COMPUTED}").into()));
        }
        "getattr" | "hasattr" => step.mentions.push(COMPUTED.into()),
        "patch" | "object" | "setattr" => step.mocked.extend(literals().take(1).map(|name| last_name(name).to_owned())),
        _ => {}
    }
}

fn is_skip(module: &Module, node: &Node) -> bool {
    let callee = node.callee();
    if callee.kind == Kind::Member && !among(SKIPS, &callee.text) {
        return false;
    }
    let name = module.qualified(callee).unwrap_or_default();
    let is_runners = ["pytest.", "_pytest.", "unittest.", "self.skipTest"].iter().any(|start| name.starts_with(start));
    // Frameworks have their own, such as Django's `skipUnlessDBFeature`.
    let is_imported_skip =
        name.contains('.') && name != callee.dotted().unwrap_or_default() && last_name(&name).starts_with("skip");
    (is_runners && among(SKIPS, last_name(&name))) || is_imported_skip
}

/// pytest skips a test without cases. Only a table that is written as empty, or as empty on some condition, excuses that.
fn has_empty_table(call: &Node) -> bool {
    let is_empty = |rows: &Node| matches!(rows.kind, Kind::List | Kind::Tuple) && rows.children.is_empty();
    let rows = call.argument(1, "argvalues").filter(|_| call.callee_name() == "parametrize");
    rows.is_some_and(|rows| is_empty(rows) || (rows.kind == Kind::Choice && rows.children.iter().any(is_empty)))
}

fn tables(decorators: &[Node]) -> impl Iterator<Item = &Node> {
    decorators.iter().filter(|decorator| decorator.callee_name() == "parametrize")
}

/// The parameters that a table fills itself, with no fixture involved.
fn direct_names(table: &Node) -> impl Iterator<Item = &str> {
    let names = table.argument(0, "argnames").filter(|_| table.keyword("indirect").is_none());
    names.into_iter().flat_map(Node::strings).flat_map(|names| names.split(',')).map(str::trim)
}

/// How many cases the tables on a function or a class make at least.
pub fn cases(tree: &Tree, imports: &Imports, place: &Place) -> Result<u32> {
    let mut cases = 1_u32;
    let is_pytests =
        |table: &&Node| place.module.qualified(table.callee()).as_deref() == Some("pytest.mark.parametrize");
    for rows in tables(place.node().decorators()).filter(is_pytests).filter_map(|table| table.argument(1, "argvalues"))
    {
        // In a class, a bare name may be a member.
        let definitions = match rows.dotted() {
            Some(name) if place.statement.owner.is_empty() || !is_member(place, &name) => {
                let is_changed = place.module.scope.named(&name).len() > 1;
                if is_changed { Vec::new() } else { imports.definitions(tree, &place.module, &name)? }
            }
            _ => Vec::new(),
        };
        let rows = match &definitions[..] {
            [only] if only.module.scope.named(&only.statement.label()).len() == 1 => {
                only.node().assigned_value().unwrap_or(rows)
            }
            _ => rows,
        };
        if matches!(rows.kind, Kind::List | Kind::Tuple) {
            let count = rows.children.iter().filter(|row| row.kind != Kind::Spread).count();
            cases = cases.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX).max(1));
        }
    }
    Ok(cases)
}

fn is_member(place: &Place, name: &str) -> bool {
    let classes = place.statement.owner.split('.').filter(|class| !class.is_empty());
    let scope =
        classes.fold(&place.module.scope, |scope, class| scope.binder(class).map_or(scope, |class| &class.members));
    !scope.named(name).is_empty()
}

/// Whether the decorators only attach marks, and so leave the function as it is written.
pub fn only_marks(place: &Place) -> bool {
    let is_mark = |decorator: &Node| {
        place.module.qualified(decorator.callee()).is_some_and(|name| name.starts_with("pytest.mark."))
    };
    place.node().decorators().iter().all(is_mark)
}
