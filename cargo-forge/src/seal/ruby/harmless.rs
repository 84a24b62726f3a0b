//! Statements that cannot turn a failing test into a passing one: output, order, coverage and stricter checks.

use super::words::LOADS;
use crate::seal::core::{Kind, Node};

/// How much a statement matters to a test's result, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Harmless,
    /// It may be added freely, but removing it is a change.
    Stricter,
    Matters,
}

const PRESENTATION: &[&str] = &[
    "order",
    "seed",
    "color",
    "color_mode",
    "color_enabled",
    "tty",
    "formatter",
    "default_formatter",
    "add_formatter",
    "profile_examples",
    "warnings",
    "full_backtrace",
    "filter_gems_from_backtrace",
    "filter_rails_from_backtrace!",
    "backtrace_exclusion_patterns",
    "backtrace_inclusion_patterns",
    "example_status_persistence_file_path",
    "silence_filter_announcements",
    "run_all_when_everything_filtered",
    "fail_fast",
    "disable_monkey_patching!",
    "expose_dsl_globally",
    "shared_context_metadata_behavior",
    "include_chain_clauses_in_custom_matcher_descriptions",
    "max_formatted_output_length",
    "syntax",
    "deprecation_stream",
    "pending_failure_output",
];
const CHECKS: &[&str] = &[
    "verify_partial_doubles",
    "verify_doubled_constant_names",
    "strict_predicate_matchers",
    "fail_if_no_examples",
    "raise_errors_for_deprecations!",
    "raise_on_warning",
    "on_potential_false_positives",
    "allow_message_expectations_on_nil",
];
const COVERAGE: &[&str] = &["SimpleCov", "Coveralls", "Coverage"];
/// Calls that only look something up.
const QUERIES: &[&str] = &[
    "[]",
    "fetch",
    "key?",
    "==",
    "!=",
    "!",
    "&&",
    "||",
    "seed",
    "files_to_run",
    "one?",
    "tty?",
    "to_i",
    "new",
    "join",
    "expand_path",
    "__dir__",
    "include?",
    "defined?",
    "glob",
    "sort",
    "root",
    "dirname",
    "__FILE__",
    "+",
    "to_s",
    "sort_by",
];

pub fn weight_of(statement: &Node) -> Weight {
    let all = |statements: &[Node]| statements.iter().map(weight_of).max().unwrap_or(Weight::Harmless);
    match statement.kind {
        Kind::Block => all(&statement.children),
        Kind::If if is_inert(&statement.children[0]) => all(&statement.children[1..]),
        Kind::Other if statement.text == "rescue" => all(&statement.children[2..]),
        Kind::Text => Weight::Harmless,
        Kind::Other if statement.text == "nil" => Weight::Harmless,
        Kind::Assign if is_inert(&statement.children[1]) => match &statement.children[0] {
            target if target.is(Kind::Variable, "$VERBOSE") => Weight::Harmless,
            target if target.is_called_on(&["Warning"]) || target.calls(&["sync"]) => Weight::Harmless,
            target => weigh_setting(target, statement.children.get(1)),
        },
        Kind::Send if only_loads(statement) => Weight::Harmless,
        Kind::Send if statement.arguments().iter().all(is_inert) => weigh_call(statement, all(statement.body())),
        _ => Weight::Matters,
    }
}

/// `require` of a computed path, or a loop of them. What the files do is weighed where they are written.
fn only_loads(call: &Node) -> bool {
    let is_loop = call.calls(&["each"]) && call.receiver().is_some_and(is_inert) && !call.body().is_empty();
    (is_loop && call.body().iter().all(only_loads))
        || (call.commands(&["require", "require_relative"]) && call.arguments().iter().all(is_inert))
}

fn weigh_call(call: &Node, body: Weight) -> Weight {
    let root = call.origin().constant_path();
    if root.first().is_some_and(|root| COVERAGE.contains(root)) {
        let reaches_out = |node: &Node| {
            matches!(node.kind, Kind::Function | Kind::Class | Kind::Module)
                || node.calls(&["exit", "exit!", "eval"])
                || (node.kind == Kind::Constant
                    && node.constant_path().first().is_some_and(|root| !COVERAGE.contains(root) && *root != "ENV"))
        };
        return if call.any(&reaches_out) { Weight::Matters } else { Weight::Harmless };
    }
    let on_config = call.origin().kind == Kind::Name;
    if on_config && call.calls(&["expect_with", "mock_with"]) && call.first_literal() == Some("rspec") {
        return body;
    }
    let aggregates = |inner: &Node| {
        inner.kind == Kind::Assign
            && inner.children[0].first_literal() == Some("aggregate_failures")
            && is_inert(&inner.children[1])
    };
    if on_config
        && call.calls(&["define_derived_metadata"])
        && call.block().is_some()
        && call.body().iter().all(aggregates)
    {
        return Weight::Harmless;
    }
    let only_focus =
        call.tags().eq(["focus"]) && call.calls(&["filter_run_when_matching", "filter_run", "filter_run_including"]);
    let is_harmless = (call.commands(LOADS) && call.first_literal().is_some())
        || call.commands(&["puts", "warn", "parallelize_me!", "private_constant"])
        || call.commands(&["i_suck_and_my_tests_are_order_dependent!"])
        || call.calls(&["srand", "make_my_diffs_pretty!"])
        || (on_config && only_focus)
        || (call.calls(&["use!"]) && root == ["Minitest", "Reporters"]);
    match call.block() {
        Some(_) => Weight::Matters,
        None if is_harmless => Weight::Harmless,
        None if call.calls(&["<<"]) => call.receiver().map_or(Weight::Matters, |list| weigh_setting(list, None)),
        None => weigh_setting(call, None),
    }
}

fn weigh_setting(setting: &Node, value: Option<&Node>) -> Weight {
    let origin = setting.origin();
    if origin.kind != Kind::Name && !origin.is(Kind::Constant, "RSpec") {
        return Weight::Matters;
    }
    let strict = if setting.text == "allow_message_expectations_on_nil" { "false" } else { "true" };
    let tightens = value.is_none_or(|value| value.is(Kind::Other, strict) || value.is(Kind::Symbol, "raise"));
    if setting.calls(PRESENTATION) {
        Weight::Harmless
    } else if setting.calls(CHECKS) && tightens {
        Weight::Stricter
    } else {
        Weight::Matters
    }
}

/// Whether evaluating `node` has no side effects.
pub fn is_inert(node: &Node) -> bool {
    !node.any(&|inner| match inner.kind {
        Kind::Send => !inner.calls(QUERIES),
        Kind::Assign | Kind::Function | Kind::Class | Kind::Module | Kind::Lambda => true,
        _ => inner.is(Kind::Other, "`"),
    })
}
