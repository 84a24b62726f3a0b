//! Advice about tests that no lock covers, and about stubs.

use super::{Context, Hit, Rule};
use crate::audit::source::{Source, field, is_function, statements};
use crate::audit::{ChangedFile, graded};
use crate::report::{Finding, Place};
use crate::roles::Role;
use crate::severity::Severity;
use crate::syntax::descendants;
use tree_sitter::Node;

static TAUTOLOGY: Rule = Rule {
    id: "cheat/tautology",
    severity: Severity::Low,
    title: "this assertion does not depend on the code under test",
    fix: "assert on a result of the code",
};
static STUB: Rule = Rule {
    id: "cheat/stub",
    severity: Severity::Low,
    title: "this function ignores its parameters and returns a constant",
    fix: "implement it, or make it fail until it is implemented",
};

const SKIPS: [&str; 16] = [
    "#[ignore",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "@unittest.skip",
    "pytest.skip",
    "it.skip",
    "test.skip",
    "describe.skip",
    "it.todo",
    "it.only",
    "test.only",
    "xit",
    "xdescribe",
    "t.Skip",
    "skip",
    "pending",
];

pub fn tautology(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let can_fail_only = source.callee(node).is_some_and(|callee| callee.starts_with("t.") || callee.ends_with("fail"))
        || source.squeezed(node).to_lowercase().contains("false");
    (source.is_assertion(node) && !can_fail_only && source.is_tautology(node))
        .then(|| context.hit(&TAUTOLOGY, node, ""))?
}

pub fn stub(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
    let source = context.source;
    let name = is_function(node).then(|| field(node, &["name"]))??;
    let takes_input = source
        .names(field(node, &["parameters"])?)
        .iter()
        .any(|name| !name.starts_with('_') && !["self", "cls"].contains(name));
    let [only] = statements(field(node, &["body"])?)[..] else { return None };
    let is_constant =
        source.is_written_out(only) && !source.literals(only).is_empty() && !source.of(only).starts_with(['"', '\'']);
    (takes_input && is_constant).then(|| context.hit(&STUB, name, ""))?
}

/// The number of assertions and of skips in a file.
fn strength(path: &str, text: Option<&str>) -> (usize, usize) {
    let Some(source) = text.and_then(|text| Source::parse(path, text)) else { return (0, 0) };
    let is_skip = |node: Node<'_>| match node.kind() {
        "attribute_item" | "decorator" => SKIPS[..4].iter().any(|mark| source.of(node).starts_with(mark)),
        _ => source
            .callee(node)
            .is_some_and(|callee| SKIPS.contains(&callee.trim_end_matches("Now").trim_end_matches('f'))),
    };
    descendants(source.root()).fold((0, 0), |(asserts, skips), node| {
        (asserts + usize::from(source.is_assertion(node)), skips + usize::from(is_skip(node)))
    })
}

pub fn adds_a_skip(file: &ChangedFile) -> bool {
    strength(&file.path, file.after.as_deref()).1 > strength(&file.path, file.before.as_deref()).1
}

pub fn weakened(file: &ChangedFile, role: Role) -> Option<Finding> {
    let before = file.before.as_deref().filter(|text| role == Role::Test || text.contains("#[test]"))?;
    let (old, new) = (strength(&file.path, Some(before)), strength(&file.path, file.after.as_deref()));
    let (rule, title) = match () {
        () if new.1 > old.1 => ("cheat/test-skipped", format!("skips went from {} to {}", old.1, new.1)),
        () if new.0 < old.0 => ("cheat/assertions-lost", format!("assertions went from {} to {}", old.0, new.0)),
        () => return None,
    };
    Some(
        graded(rule, Severity::Low, title)
            .at(Place::file(&file.path))
            .remedy("check that this was meant, and lock the tests that matter"),
    )
}
