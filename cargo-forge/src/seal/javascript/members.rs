//! Splits a helper into pieces that are sealed separately, so that adding one is no change: a fake's methods, and the
//! tests of a shared suite.

use super::calls::Registration;
use super::outline::jumps;
use super::resolve::Sources;
use super::scope::{Item, Scope};
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use std::sync::Arc;

/// Methods that the language or a matcher calls on any object that has them.
const CALLED_UNSEEN: &str = "constructor then toString valueOf toJSON asymmetricMatch equals __proto__";

/// The code of `item` without those pieces, and each of them.
pub fn split(sources: Sources<'_>, item: &Item) -> (Node, Vec<Item>) {
    let value = item.node.child_of(Kind::Define, 1).unwrap_or(&item.node);
    let suite = value.expression().and_then(|call| Registration::of(sources, &item.scope, call)?.body);
    let (holder, pieces) = match (suite.as_ref().unwrap_or(value), value.kind) {
        (function, _) if function.is_function() => (function.children[2].clone(), tests(sources, item, function)),
        (class, Kind::Class) if class.signature().is_empty() => {
            (class.children[2].clone(), methods(item, class.body()))
        }
        (object, Kind::Map) => (object.clone(), methods(item, &object.children)),
        _ => return (item.node.clone(), Vec::new()),
    };
    if pieces.is_empty() {
        return (item.node.clone(), Vec::new());
    }
    let rest = holder.children.iter().filter(|child| pieces.iter().all(|piece| piece.node.id() != child.id()));
    (with(&item.node, &holder, &holder.holding(rest.cloned().collect())), pieces)
}

fn with(node: &Node, old: &Node, new: &Node) -> Node {
    match node.span.start <= old.span.start && old.span.end <= node.span.end {
        true if node.id() == old.id() => new.clone(),
        true => node.holding(node.children.iter().map(|child| with(child, old, new)).collect()),
        false => node.clone(),
    }
}

fn methods(owner: &Item, members: &[Node]) -> Vec<Item> {
    if members.iter().any(|member| member.key().is_none()) {
        return Vec::new();
    }
    let is_spare = |member: &&Node| {
        let is_a_spy = |value: &Node| matches!(value.callee().steps()[..], ["jest" | "vi", "fn"]);
        !member.text.ends_with("et")
            && member.value().is_some_and(|value| value.is_function() || is_a_spy(value))
            && !among(CALLED_UNSEEN, member.key().unwrap_or(""))
            && members.iter().filter(|other| other.key() == member.key()).count() == 1
    };
    let item = |member: &Node| Item {
        node: member.clone(),
        name: format!("{} of {}", member.key().unwrap_or(""), owner.name),
        ..owner.clone()
    };
    members.iter().filter(is_spare).map(item).collect()
}

fn tests(sources: Sources<'_>, owner: &Item, function: &Node) -> Vec<Item> {
    let mut inner = Scope::inside(&owner.scope).with_parameters_of(function).binding(function.body());
    inner.label.clone_from(&owner.name);
    let inner = Arc::new(inner);
    let test = |statement: &Node| {
        let found = Registration::of(sources, &inner, statement.expression()?)?;
        let chooses =
            |node: &Node| node.member().is_some_and(|(_, name)| name == "only") || among("fit fdescribe", &node.text);
        let name = format!("`{}`", found.title.written);
        (found.registrar.condition.is_none() && !statement.any(&chooses))
            .then(|| Item::new(&inner, statement, owner.kind, &name))
    };
    function.body().iter().take_while(|statement| !jumps(statement)).filter_map(test).collect()
}
