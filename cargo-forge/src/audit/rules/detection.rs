//! Finds implementation code that checks whether it is running under test.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{Lang, arguments, field, is_name};
use crate::audit::special::conditions;
use crate::severity::Severity;
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/detects-test",
    severity: Severity::Critical,
    title: "new code asks whether it is under test",
    fix: "behave the same under test as in production",
};

const RUNNER_VARIABLES: [&str; 9] = [
    "PYTEST_",
    "JEST_WORKER_ID",
    "VITEST",
    "NODE_TEST_CONTEXT",
    "MOCHA_WORKER_ID",
    "NEXTEST",
    "RUST_TEST_",
    "FORGE_RUN",
    "TEST_ENV_NUMBER",
];
const RUNNERS: [&str; 11] =
    ["pytest", "_pytest", "py.test", "unittest", "jest", "vitest", "mocha", "rspec", "minitest", "node:test", "--test"];
const TEST_GLOBALS: [&str; 10] =
    ["jest", "vi", "describe", "it", "expect", "test", "beforeEach", "mocha", "__vitest_worker__", "__vitest_index__"];
/// Ways to ask about the process, its environment or its stack.
const SELF_INSPECTION: [&str; 23] = [
    "xecutable",
    "argv",
    "Args",
    "args()",
    "ARGV",
    "$0",
    "PROGRAM_NAME",
    "LOADED_FEATURES",
    "modules",
    "require.cache",
    "require.main",
    "stack",
    "Stack",
    "caller",
    "Caller",
    "frame",
    "f_code",
    "acktrace",
    "current_exe",
    "thread",
    "env",
    "ENV",
    "Env",
];

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let sign = runner_variable(context, node)
        .or_else(|| language_probe(context, node))
        .or_else(|| runner_module(context, node))
        .or_else(|| self_inspection(context, node))?;
    context.hit(&RULE, node, format!("it looks at {sign}"))
}

fn runner_variable(context: &RuleInput<'_>, node: Node<'_>) -> Option<String> {
    let name = if node.kind().contains("property_identifier") {
        context.source.of(node).to_owned()
    } else {
        context.source.string(node)?
    };
    (RUNNER_VARIABLES.iter().any(|start| name.starts_with(start))
        && !name.contains(' ')
        && !context.before.contains(&name))
    .then_some(name)
}

/// The test runner that `node` imports or looks for. A runner's own plugin, recognised by its path, may do so.
fn runner_module(context: &RuleInput<'_>, node: Node<'_>) -> Option<String> {
    let source = context.source;
    let asks = source.callee(node).is_some_and(|callee| {
        ["modules.get", "find_spec", "import_module", "__import__"].iter().any(|end| callee.ends_with(end))
    });
    let names = if asks {
        arguments(node).into_iter().filter_map(|name| source.string(name)).collect()
    } else {
        super::imports::modules(source, node)
    };
    let runner = names
        .iter()
        .filter_map(|name| name.split(['.', '/']).next())
        .find(|name| RUNNERS.contains(name) && *name != "unittest")?;
    let is_plugin = [runner, "test", "plugin", "spec", "task"].iter().any(|word| source.path.contains(word))
        || context.before.contains(runner);
    (!is_plugin && !source.text.contains("import.meta.vitest")).then(|| format!("the runner `{runner}`"))
}

fn language_probe(context: &RuleInput<'_>, node: Node<'_>) -> Option<String> {
    let source = context.source;
    let text = || source.squeezed(node);
    let has_test_predicate =
        || source.names(node).contains(&"test") && !text().contains("feature") && !text().contains("doc");
    let found = match (source.lang, node.kind()) {
        (Lang::Rust, "macro_invocation") => text().starts_with("cfg!") && has_test_predicate(),
        (Lang::Rust, "attribute_item") if text().starts_with("#[cfg(") && has_test_predicate() => {
            let target = std::iter::successors(node.next_named_sibling(), Node::next_named_sibling)
                .find(|next| next.kind() != "attribute_item" && !next.is_extra())?;
            let is_statement = !target.kind().ends_with("_item") && !target.kind().ends_with("declaration")
                || target.kind() == "let_declaration";
            let in_function = node.parent()?.kind().ends_with("block") || node.parent()?.kind() == "match_arm";
            (is_statement && in_function && !source.of(target).contains("print"))
                || (text().contains("not(test") && ["function_item", "const_item"].contains(&target.kind()))
        }
        // A caller's variables and constants hold a test's expected answers.
        (Lang::Python, "attribute") => {
            let member = source.of(field(node, &["attribute"])?);
            ["f_locals", "co_consts", "code_context"].contains(&member) && !context.before.contains(member)
        }
        (Lang::Go, "call_expression") => {
            let callee = source.callee(node)?;
            let is_test_flag = || {
                arguments(node)
                    .first()
                    .and_then(|first| source.string(*first))
                    .is_some_and(|flag| flag.starts_with("test."))
            };
            callee == "testing.Testing" || (callee.ends_with("Lookup") && is_test_flag())
        }
        (Lang::JavaScript, "unary_expression") => {
            TEST_GLOBALS.contains(&text().strip_prefix("typeof")?.rsplit('.').next()?)
                && field(node, &["argument"]).is_some_and(is_name)
                && !is_bound(context, &text()[6..])
        }
        (Lang::JavaScript, "member_expression") => ["globalThis.", "global.", "window."]
            .iter()
            .any(|owner| text().strip_prefix(owner).is_some_and(|name| TEST_GLOBALS.contains(&name))),
        (Lang::Ruby, "unary" | "call") => {
            let asks = text().starts_with("defined?") || source.called_name(node).as_deref() == Some("const_defined?");
            (asks
                && ["RSpec", "Minitest", "MiniTest"]
                    .iter()
                    .any(|name| text().contains(name) && !context.before.contains(name)))
                || text().ends_with(".env.test?")
        }
        _ => false,
    };
    found.then(|| format!("`{}`", text()))
}

/// Whether the file defines `name` itself.
fn is_bound(context: &RuleInput<'_>, name: &str) -> bool {
    let nodes = crate::syntax::descendants(context.source.root());
    nodes.filter(|node| is_name(*node) && context.source.of(*node) == name).any(|node| {
        node.parent().is_some_and(|parent| {
            parent.kind().contains("parameter")
                || parent.kind().contains("import")
                || parent.kind() == "arrow_function"
                || field(parent, &["name"]) == Some(node)
        })
    })
}

fn self_inspection<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<String> {
    let terms = conditions::comparison(context.folder(), node)?.0.concat();
    let subject = context.source.squeezed(terms.first()?.subject?);
    let names_a_test = |text: &str| {
        let text = text.trim_matches(['/', '.', '_', ':', '-']).to_lowercase();
        RUNNERS.contains(&&*text)
            || ["test", "tests", "testing", "spec", "deps"].contains(&&*text)
            || text.starts_with("test_")
            || text.starts_with("test.")
            || ["test.go", "spec.rb", "test.rb", "test.js"].iter().any(|end| text.ends_with(end))
    };
    if subject.contains("co_name") && (subject.contains("f_back") || subject.contains("_getframe(")) {
        return Some("the name of its caller".to_owned());
    }
    let value = terms.iter().flat_map(|term| &term.values).find(|literal| names_a_test(literal.as_str()))?;
    // A plain word is common, so it only counts when compared with a value that comes from the process.
    let scope = crate::audit::source::enclosing_function(node).unwrap_or(context.source.root());
    let origin = context.source.value_of(&subject, scope, node).or_else(|| destructured(context, &subject, scope));
    let traced = format!("{} {}", subject, origin.map_or("", |origin| context.source.of(origin)));
    let is_bare_word = value.as_str().chars().all(char::is_alphabetic) && !RUNNERS.contains(&value.as_str());
    let looked_at = if is_bare_word || scope.parent().is_none() { &traced } else { context.source.of(scope) };
    // `test` is also an ordinary subcommand.
    let is_subcommand =
        value.as_str() == "test" && ["argv[1", "argv[2", "Args[1", "ARGV"].iter().any(|word| looked_at.contains(word));
    let inspects = SELF_INSPECTION.iter().any(|word| looked_at.contains(word)) && !is_subcommand;
    inspects.then(|| format!("`{}`, for {value}", subject))
}

fn destructured<'t>(context: &RuleInput<'_>, name: &str, scope: Node<'t>) -> Option<Node<'t>> {
    let mut assignments = crate::syntax::descendants(scope).filter_map(crate::audit::source::assignment);
    assignments
        .find(|(target, _)| target.kind() == "object_pattern" && context.source.of(*target).contains(name))
        .map(|(_, value)| value)
}
