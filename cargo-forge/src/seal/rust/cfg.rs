//! Reads `cfg` attributes: whether an item is only for tests, and when it is built.

use forge_lock::rust::{Item, Source};
use std::ops::Range;

const DEPTH_LIMIT: usize = 16;

/// Whether the item is built only for tests.
pub fn is_test_only(source: &Source, item: &Item) -> bool {
    let mut gates = item.attributes.iter().filter(|it| it.path == "cfg" && it.conditions.is_empty());
    item.is_test() || gates.any(|gate| needs_test(source, gate.arguments.clone(), 0))
}

fn needs_test(source: &Source, predicate: Range<usize>, depth: usize) -> bool {
    let start = predicate.start;
    if predicate.len() < 3 || source.at(start + 1) != "(" || depth > DEPTH_LIMIT {
        return source.at(start) == "test";
    }
    let operands = source.list(start + 2..source.tokens[start + 1].partner);
    let is_test = |operand: &Range<usize>| needs_test(source, operand.clone(), depth + 1);
    // `any(test, feature = "std")` gates the implementation, and `any(test, feature = "test-utils")` a helper.
    let is_for_tests = |operand: &Range<usize>| crate::roles::names_test_support(&source.spell(operand.clone()));
    match source.at(start) {
        "all" => operands.iter().any(is_test),
        "any" => operands.iter().any(is_test) && operands.iter().all(is_for_tests),
        _ => false,
    }
}

/// What must hold, besides being a test build, for the item to be built and run.
pub fn conditions(source: &Source, item: &Item) -> Vec<String> {
    let mut found = Vec::new();
    for attribute in &item.attributes {
        let when: Vec<String> = attribute.conditions.iter().map(|it| source.spell(it.clone())).collect();
        let (when, arguments) = (when.join(", "), source.spell(attribute.arguments.clone()));
        match &*attribute.path {
            "cfg" if arguments != "test" => found.push(format!("cfg({arguments})")),
            "ignore" if when.is_empty() => found.push("#[ignore]".to_owned()),
            "ignore" => found.push(format!("#[ignore] under cfg({when})")),
            _ if attribute.makes_a_test() && !matches!(&*when, "" | "test") => found.push(format!("cfg({when})")),
            _ => {}
        }
    }
    found
}

/// The features that a condition names.
pub fn features(condition: &str) -> impl Iterator<Item = &str> {
    condition.split("feature = \"").skip(1).filter_map(|rest| rest.split('"').next())
}
