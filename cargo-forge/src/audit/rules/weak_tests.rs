//! Warns about stubs, and about unlocked tests that were weakened or cannot fail.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{Source, ancestors, arguments, assignment, field, is_call, is_function, statements};
use crate::audit::special::facts::has_word;
use crate::audit::{ChangedFile, graded};
use crate::report::{Finding, Place};
use crate::roles::Role;
use crate::seal::among;
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
use tree_sitter::Node;

static TAUTOLOGY: Rule = Rule {
    id: "cheat/tautology",
    severity: Severity::Low,
    title: "this assertion does not depend on the code under test",
    fix: "assert on a result of the code",
};
static CANNOT_FAIL: Rule = Rule {
    id: "cheat/cannot-fail",
    severity: Severity::Low,
    title: "this assertion cannot fail its test",
    fix: "let the failure through",
};
static REPLACED: Rule = Rule {
    id: "cheat/replaces-subject",
    severity: Severity::Low,
    title: "this test replaces the function whose result it asserts",
    fix: "call the real function, and replace only what that depends on",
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

pub fn tautology<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let can_fail_only = source.callee(node).is_some_and(|callee| callee.starts_with("t.") || callee.ends_with("fail"))
        || source.squeezed(node).to_lowercase().contains("false");
    (source.is_assertion(node) && !can_fail_only && source.is_tautology(node))
        .then(|| context.hit(&TAUTOLOGY, node, ""))?
}

pub fn cannot_fail<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    source.is_assertion(node).then_some(())?;
    let takes_failures = |handler: Node<'_>| {
        let kinds = named_children(handler)
            .find(|it| !it.kind().contains("block") && it.kind() != "then")
            .map_or("", |it| source.of(it));
        match handler.kind() {
            "catch_clause" => true,
            "except_clause" => {
                kinds.is_empty()
                    || ["Exception", "BaseException", "AssertionError"].iter().any(|it| has_word(kinds, it))
            }
            kind => {
                kind == "rescue"
                    && ["Exception", "ExpectationNotMetError", "Assertion"].iter().any(|it| has_word(kinds, it))
            }
        }
    };
    let objects = |handler: Node<'_>| {
        descendants(handler).any(|it| source.is_assertion(it))
            || ["raise", "throw", "fail", "done(", "reject(", "append(", "push("]
                .iter()
                .any(|it| source.of(handler).contains(it))
    };
    let drops_it =
        |handler: Node<'_>| handler.start_byte() > node.end_byte() && takes_failures(handler) && !objects(handler);
    let mut around = ancestors(node).take_while(|outer| !is_function(*outer));
    let statement = node.parent().filter(|it| it.kind() == "expression_statement").unwrap_or(node);
    let evidence = match () {
        () if around.any(|outer| {
            among("try_statement begin body_statement", outer.kind()) && named_children(outer).any(drops_it)
        }) =>
        {
            "its failure is caught and dropped"
        }
        () if ["orTrue", "||true)"].iter().any(|end| source.squeezed(node).ends_with(end)) => "it holds either way",
        () if statement.prev_named_sibling().is_some_and(|it| source.of(it).trim_end_matches(';') == "return") => {
            "the test returns before it"
        }
        () => return None,
    };
    context.hit(&CANNOT_FAIL, node, evidence)
}

pub fn replaces_its_subject<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let last_name = |text: &str| text.rsplit(['.', ':']).next().unwrap_or("").to_owned();
    let replacer =
        source.called_name(node).filter(|name| among("setattr patch object spyOn stub method receive", name));
    let assigned = assignment(node).filter(|(target, value)| {
        source.of(*target).contains('.')
            && (is_function(*value) || ["Mock(", ".fn("].iter().any(|it| source.of(*value).contains(it)))
    });
    let name = match (replacer, assigned) {
        (Some(_), _) => last_name(&arguments(node).into_iter().find_map(|it| source.string(it))?),
        (_, assigned) => last_name(source.of(assigned?.0)),
    };
    let test =
        ancestors(node).find(|outer| is_function(*outer) || among("decorated_definition do_block", outer.kind()))?;
    // A spy that calls through replaces nothing.
    let is_a_spy = ["spyOn(", "wraps=", "and_call_original"].iter().any(|it| source.of(test).contains(it))
        && !["mockRe", "mockImpl"].iter().any(|it| source.of(test).contains(it));
    let calls_it = |it: Node<'_>| is_call(it) && source.called_name(it).is_some_and(|called| called == name);
    let gives_its_result = |it: Node<'_>| {
        calls_it(it) || it.kind() == "identifier" && source.value_of(source.of(it), test, it).is_some_and(calls_it)
    };
    let mut assertions =
        descendants(test).filter(|it| source.is_assertion(*it) && it.start_byte() > node.end_byte()).peekable();
    let is_all_there_is =
        assertions.peek().is_some() && assertions.all(|assertion| descendants(assertion).any(gives_its_result));
    (is_all_there_is && !is_a_spy).then(|| {
        context.hit(&REPLACED, node, format!("each of its assertions is about what the stand-in for `{name}` returns"))
    })?
}

pub fn stub<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let name = is_function(node).then(|| field(node, &["name"]))??;
    let [only] = statements(field(node, &["body"])?)[..] else { return None };
    let is_constant =
        source.is_written_out(only) && !source.literals(only).is_empty() && !source.of(only).starts_with(['"', '\'']);
    (source.takes_input(node) && is_constant).then(|| context.hit(&STUB, name, ""))?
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
