//! Splits a helper class into members, so that it may gain a method that overrides nothing.

use super::imports::Imports;
use super::module::{Module, Place};
use crate::error::Result;
use crate::seal::among;
use crate::seal::core::{Kind, Node, last_name};
use crate::tree::Tree;

/// Bases that bring no method which a new one could override.
const EMPTY_BASES: &str = "object ABC ABCMeta Generic Protocol";
const PLAIN_DECORATORS: &str = "staticmethod classmethod property contextmanager asynccontextmanager";

/// The members of `class` and of its test-side bases, in two lists: those that affect every user of the class, and
/// those that are free to add.
pub fn split(tree: &Tree, imports: &Imports, class: &Place) -> Result<(Vec<Place>, Vec<Place>)> {
    let (mut classes, mut inherited, mut is_known) = (vec![class.clone()], Vec::new(), true);
    let mut next = 0;
    while let Some(class) = classes.get(next).cloned() {
        for base in bases(class.node()) {
            let mut found = imports.definitions(tree, &class.module, &base.dotted().unwrap_or_default())?;
            let of_implementation = found.is_empty().then(|| implemented(tree, imports, &class, base)).flatten();
            is_known &= found.iter().all(|it| it.node().kind == Kind::Class)
                && (!found.is_empty() || of_implementation.is_some());
            inherited.extend(of_implementation.into_iter().flatten());
            found.retain(|base| !classes.contains(base));
            classes.extend(found);
        }
        next += 1;
    }
    let members = |class: &Place| Vec::from_iter(class.statement.members.statements.iter().map(|it| class.member(it)));
    let all: Vec<Place> = classes.iter().flat_map(members).collect();
    let definitions = |name: &str| {
        classes.iter().map(|class| class.statement.members.named(name).len()).sum::<usize>()
            + inherited.iter().filter(|other| *other == name).count()
    };
    let is_known = is_known && definitions("__getattr__") + definitions("__getattribute__") == 0;
    let is_assigned = |name: &str| {
        let assigns =
            |node: &Node| node.kind == Kind::Target && node.places().iter().any(|it| it.is(Kind::Member, name));
        all.iter().any(|member| member.node().any(&assigns))
    };
    let is_required = |member: &Place| {
        let (node, name) = (member.node(), &member.node().text);
        !is_known
            || node.kind != Kind::Function
            || name.starts_with("__") && name.ends_with("__")
            || definitions(name) > 1
            || !node.decorators().iter().all(|it| among(PLAIN_DECORATORS, it.callee_name()) && !is_assigned(name))
    };
    Ok(all.iter().cloned().partition(is_required))
}

fn bases(class: &Node) -> impl Iterator<Item = &Node> {
    fn bare(base: &Node) -> &Node {
        base.child_of(Kind::Index, 0).or(base.child_of(Kind::Keyword, 0)).unwrap_or(base)
    }
    class.signature().iter().map(bare).filter(|base| !among(EMPTY_BASES, &base.text))
}

/// The members of a base class of the implementation, if its own text shows them all.
fn implemented(tree: &Tree, imports: &Imports, class: &Place, base: &Node) -> Option<Vec<String>> {
    let name = class.module.qualified(base)?;
    let route = imports.route(tree, &class.module.source.file, &name).ok()?;
    let module = Module::load(tree, &route.implementation.as_ref()?.file).ok()?;
    let found = module.scope.binder(last_name(&name)).filter(|it| it.node.kind == Kind::Class)?;
    bases(&found.node).next().is_none().then(|| found.members.names().map(str::to_owned).collect())
}
