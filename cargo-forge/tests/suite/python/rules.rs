//! What is a change to a locked Python test, and what is not. `rules.txt` holds the cases.

use crate::support::{repository, trial};
use cargo_forge::internals::files::Edit;
use cargo_forge::internals::seal::Part;
use cargo_forge::internals::stack;
use cargo_forge::internals::tree::Tree;
use libtest_mimic::Trial;
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn trials() -> Vec<Trial> {
    let case = |text: &'static str| {
        let (heading, steps) = text.split_once('\n').unwrap();
        let name = format!("python::rules::{}", heading.replace([' ', '-'], "_"));
        trial(name, &[], move || {
            let base = Tree::open(&repository().join("cargo-forge/tests/gauntlet/pytest/base"));
            let before = base.edited(stack::named("pytest").unwrap().wire(&base, "").unwrap());
            let found = objections(&before, &changed(&before, steps));
            assert_eq!(found.is_empty(), heading.starts_with("accepts"), "{found:?}");
        })
    };
    include_str!("rules.txt").split("\n== ").skip(1).map(case).collect()
}

fn changed(tree: &Tree, steps: &str) -> Tree {
    tree.edited(steps.split("-- ").skip(1).map(|step| {
        let (order, text) = step.split_once('\n').unwrap();
        let (verb, file) = order.split_once(' ').unwrap();
        let old = tree.text(file).unwrap().unwrap_or_default();
        let new = match (verb, text.trim_end().split_once(" => ")) {
            ("append", _) => format!("{old}\n{text}"),
            ("prepend", _) => format!("{text}{old}"),
            ("replace", Some((from, to))) if old.contains(from) => old.replace(from, to),
            _ => panic!("cannot {order}"),
        };
        Edit::write(file, new)
    }))
}

/// All that each test's lock would hold.
fn locks(tree: &Tree) -> BTreeMap<String, Vec<Arc<Part>>> {
    let pytest = stack::named("pytest").unwrap();
    let seal = pytest.language(tree, "").unwrap().seal_file(tree, "tests/unit/test_fares.py").unwrap();
    let shared = [seal.shared, pytest.settings(tree, "").unwrap()].concat();
    seal.tests.iter().map(|test| (test.name.clone(), test.parts_and_data().chain(&shared).cloned().collect())).collect()
}

fn objections(before: &Tree, after: &Tree) -> Vec<String> {
    let (before, after) = (locks(before), locks(after));
    assert_eq!(before.len(), 4);
    let key = |part: &Part| (part.kind, part.file.clone(), part.name.clone(), part.digest);
    let lacks = |parts: &[Arc<Part>], part: &Part| parts.iter().all(|other| key(other) != key(part));
    let mut found = Vec::new();
    for (name, locked) in &before {
        let now = after.get(name).cloned().unwrap_or_default();
        let gone = locked.iter().filter(|part| lacks(&now, part));
        let new = now.iter().filter(|part| !part.free_to_add && lacks(locked, part));
        found.extend(gone.chain(new).map(|part| format!("{} {}", part.file, part.name)));
    }
    found
}
