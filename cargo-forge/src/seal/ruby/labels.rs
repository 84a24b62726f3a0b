//! The names that tests and statements get in locks. None depends on layout or on order.

use super::unit::{Form, Unit};
use super::words::{self, INLINE_INCLUSIONS, NESTED_INCLUSIONS};
use crate::seal::core::{Kind, Node};
use forge_lock::{Digest, Hasher};
use std::collections::{HashMap, HashSet};

/// The description of a test or group. Empty where it has none.
pub fn of_test(node: &Node) -> String {
    let symbol_is_a_name =
        words::is_group(node) || node.commands(&["its", "define_method"]) || node.commands(NESTED_INCLUSIONS);
    let describes = |(index, argument): &(usize, &Node)| match argument.kind {
        Kind::Text | Kind::Template => true,
        Kind::Map => false,
        Kind::Symbol => *index == 0 && symbol_is_a_name,
        _ => *index == 0,
    };
    let described = node.arguments().iter().enumerate().filter(describes);
    let description = described.map(|(_, argument)| argument.label()).collect::<Vec<_>>().join(" ");
    match node.kind {
        Kind::Function => node.text.clone(),
        _ if node.commands(NESTED_INCLUSIONS) => format!("behaves like {description}"),
        _ if node.commands(&["its"]) => format!("its {description}"),
        _ => description.trim().to_owned(),
    }
}

/// A name for a statement that holds none of its values, but for a symbol.
pub fn of_statement(node: &Node) -> String {
    match node.kind {
        Kind::Function => format!("def {}", node.text),
        Kind::Assign => node.children[0].label(),
        Kind::If => "if".to_owned(),
        Kind::Block => "begin".to_owned(),
        Kind::Send => {
            let is_name = |argument: &&Node| {
                matches!(argument.kind, Kind::Symbol | Kind::Constant) || node.calls(INLINE_INCLUSIONS)
            };
            let owner = Some(node.origin())
                .filter(|origin| matches!(origin.kind, Kind::Constant | Kind::Name | Kind::Variable));
            let owner = owner.map_or(String::new(), |owner| owner.label() + ".");
            let name = node.arguments().first().filter(is_name).map(Node::label).unwrap_or_default();
            format!("{owner}{} {name}", node.text).trim_end().to_owned()
        }
        Kind::Other | Kind::Jump => node.text.clone(),
        Kind::Loop => "for".to_owned(),
        _ => "statement".to_owned(),
    }
}

/// Makes the titles of possible tests unique, in a way that their order does not decide.
pub fn settle_titles(units: &mut [Unit]) {
    // A later method of the same name replaces the earlier one.
    let mut defined = HashSet::new();
    for unit in units.iter_mut().rev().filter(|unit| unit.form == Form::Example) {
        if unit.claim.as_ref().is_some_and(|claim| !defined.insert((claim.clone(), unit.parent))) {
            unit.form = Form::Statement;
        }
    }
    for unit in units.iter_mut().filter(|unit| matches!(unit.form, Form::Class { .. })) {
        unit.title += " inherited tests";
    }
    let mut by_title: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, unit) in units.iter().enumerate() {
        if unit.may_be_test() {
            by_title.entry(unit.title.clone()).or_default().push(index);
        }
    }
    for namesakes in by_title.into_values().filter(|namesakes| namesakes.len() > 1) {
        let mut copies: HashMap<Digest, usize> = HashMap::new();
        for index in namesakes {
            let mut hasher = Hasher::new();
            for unit in std::iter::successors(Some(&units[index]), |unit| unit.parent.map(|parent| &units[parent])) {
                unit.part.iter().zip(unit.fingerprint).for_each(|(_, fingerprint)| _ = hasher.digest(fingerprint));
            }
            let digest = hasher.finish();
            let copy = *copies.entry(digest).and_modify(|copy| *copy += 1).or_insert(1);
            let number = if copy > 1 { format!(" {copy}") } else { String::new() };
            units[index].title += &format!(" [{}{number}]", digest.prefix(8));
        }
    }
}
