//! The method and class names of RSpec, minitest and Ruby that sealing must recognise.

use super::Dialect;
use crate::seal::core::{Kind, Node};

pub const HOOKS: &[&str] = &[
    "before",
    "after",
    "around",
    "prepend_before",
    "append_before",
    "prepend_after",
    "append_after",
    "let!",
    "subject!",
    "background",
    "given!",
    "setup",
    "teardown",
];
pub const MEMOS: &[&str] = &["let", "subject", "given"];
pub const MIXINS: &[&str] = &["include", "extend", "prepend"];
pub const SHARED_GROUPS: &[&str] = &["shared_examples", "shared_examples_for", "shared_context"];
/// These run shared examples in a group of their own.
pub const NESTED_INCLUSIONS: &[&str] = &["it_behaves_like", "it_should_behave_like"];
/// These give `it_behaves_like` another name.
pub const INCLUSION_ALIASES: &[&str] = &["alias_it_behaves_like_to", "alias_it_should_behave_like_to"];
pub const INLINE_INCLUSIONS: &[&str] = &["include_examples", "include_context"];
pub const MATCHER_DEFINITIONS: &[&str] = &["define", "matcher", "alias_matcher", "define_negated_matcher"];
pub const LOADS: &[&str] = &["require", "require_relative", "load"];
pub const FRAMEWORKS: &[&str] = &["RSpec", "Minitest", "MiniTest"];
pub const SKIPPED: &[&str] = &["xit", "xspecify", "xexample", "xscenario", "xdescribe", "xcontext", "xfeature"];
pub const FOCUSED: &[&str] =
    &["fit", "fspecify", "fexample", "fscenario", "focus", "fdescribe", "fcontext", "ffeature"];

/// Metadata that RSpec derives by itself, so a filter on it can reach a test that never names it.
pub const DERIVED_TAGS: &[&str] = &[
    "description",
    "full_description",
    "description_args",
    "described_class",
    "file_path",
    "absolute_file_path",
    "rerun_file_path",
    "line_number",
    "location",
    "scoped_id",
    "block",
    "example_group",
    "parent_example_group",
    "execution_result",
    "last_run_status",
    "shared_group_inclusion_backtrace",
    "type",
];

/// Classes that projects reopen to give every test a helper.
pub const EXTENSION_POINTS: &[&str] = &[
    "Minitest::Test",
    "Minitest::Spec",
    "Minitest::Assertions",
    "Minitest::Expectations",
    "MiniTest::Test",
    "MiniTest::Spec",
    "MiniTest::Assertions",
    "ActiveSupport::TestCase",
    "ActionDispatch::IntegrationTest",
    "RSpec::Matchers",
];

pub const CORE_CLASSES: &[&str] = &[
    "Array",
    "BasicObject",
    "BigDecimal",
    "CSV",
    "Class",
    "Comparable",
    "Data",
    "Date",
    "Dir",
    "ENV",
    "Encoding",
    "Enumerable",
    "Enumerator",
    "Exception",
    "FalseClass",
    "File",
    "FileUtils",
    "Float",
    "Hash",
    "IO",
    "Integer",
    "JSON",
    "Kernel",
    "Marshal",
    "Math",
    "Method",
    "Module",
    "NilClass",
    "Numeric",
    "Object",
    "OpenStruct",
    "Pathname",
    "Proc",
    "Process",
    "Psych",
    "Random",
    "Range",
    "Rational",
    "Regexp",
    "SecureRandom",
    "Set",
    "String",
    "StringIO",
    "Struct",
    "Symbol",
    "Tempfile",
    "Thread",
    "Time",
    "Timeout",
    "TrueClass",
    "YAML",
    "ArgumentError",
    "KeyError",
    "RuntimeError",
    "StandardError",
    "TypeError",
];

/// The first step of features that Ruby or a runner supplies.
pub const LIBRARIES: &[&str] = &[
    "bundler",
    "csv",
    "date",
    "digest",
    "erb",
    "fileutils",
    "json",
    "minitest",
    "open3",
    "ostruct",
    "pathname",
    "psych",
    "rake",
    "rspec",
    "securerandom",
    "set",
    "stringio",
    "tempfile",
    "time",
    "timeout",
    "tmpdir",
    "yaml",
];

const GROUPS: &[&str] = &["describe", "context", "feature", "example_group"];
const EXAMPLES: &[&str] = &["it", "specify", "example", "scenario", "its"];

/// Methods that Ruby or a runner calls although no test names them.
const RUBY_CALLBACKS: &[&str] = &[
    "initialize",
    "method_missing",
    "respond_to_missing?",
    "const_missing",
    "included",
    "extended",
    "prepended",
    "inherited",
    "append_features",
    "method_added",
    "instance_exec",
    "instance_eval",
    "send",
    "__send__",
    "raise",
    "fail",
    "exit",
    "at_exit",
    "require",
    "load",
    "new",
    "==",
];
const RSPEC_CALLBACKS: &[&str] = &[
    "setup_mocks_for_rspec",
    "verify_mocks_for_rspec",
    "teardown_mocks_for_rspec",
    "run_examples",
    "filtered_examples",
    "examples",
    "hooks",
    "metadata",
    "__memoized",
    "aggregate_failures",
];
const MINITEST_CALLBACKS: &[&str] = &[
    "setup",
    "teardown",
    "before_setup",
    "after_setup",
    "before_teardown",
    "after_teardown",
    "run",
    "run_one_method",
    "run_suite",
    "runnable_methods",
    "methods_matching",
    "public_instance_methods",
    "name",
    "passed?",
    "skipped?",
    "failure",
    "failures",
    "capture_exceptions",
    "time_it",
    "with_info_handler",
    "assert",
    "refute",
    "flunk",
    "message",
];
const ASSERTIONS: &[&str] = &[
    "empty",
    "equal",
    "in_delta",
    "in_epsilon",
    "includes",
    "instance_of",
    "kind_of",
    "match",
    "mock",
    "nil",
    "operator",
    "output",
    "path_exists",
    "pattern",
    "predicate",
    "raises",
    "respond_to",
    "same",
    "silent",
    "throws",
];
const MATCHERS: &[&str] = &[
    "expect",
    "eq",
    "eql",
    "equal",
    "be",
    "be_a",
    "be_nil",
    "be_truthy",
    "be_falsey",
    "be_within",
    "be_between",
    "be_empty",
    "be_instance_of",
    "be_kind_of",
    "all",
    "change",
    "contain_exactly",
    "cover",
    "end_with",
    "exist",
    "have_attributes",
    "include",
    "match",
    "match_array",
    "output",
    "raise_error",
    "raise_exception",
    "respond_to",
    "satisfy",
    "start_with",
    "throw_symbol",
];

/// The name of a call without the `x` or `f` that skips or focuses it.
fn unprefixed(node: &Node) -> &str {
    match node.text.as_str() {
        "focus" => "it",
        name if SKIPPED.contains(&name) || FOCUSED.contains(&name) => &name[1..],
        name => name,
    }
}

pub fn is_group(node: &Node) -> bool {
    is_dsl(node) && GROUPS.contains(&unprefixed(node)) && node.block().is_some()
}

pub fn is_shared_group(node: &Node) -> bool {
    is_dsl(node) && node.calls(SHARED_GROUPS) && node.block().is_some()
}

fn is_dsl(node: &Node) -> bool {
    node.is_command() || node.is_called_on(&["RSpec"])
}

pub fn is_matcher_definition(node: &Node) -> bool {
    node.calls(MATCHER_DEFINITIONS) && (node.is_called_on(&["RSpec", "Matchers"]) || node.is_command())
}

/// Whether a statement in a group or test class defines one test.
pub fn is_example(node: &Node, dialect: Dialect) -> bool {
    let is_described = node.block().is_some() || !node.arguments().is_empty();
    if node.is_command() && EXAMPLES.contains(&unprefixed(node)) {
        return is_described;
    }
    let names_a_test = |name: &Node| {
        let mut first = name;
        while let Some(inner) = first.children.first().filter(|inner| inner.kind != Kind::Absent) {
            first = inner;
        }
        first.literal().is_some_and(|start| start.starts_with("test_"))
    };
    match dialect {
        Dialect::RSpec => node.commands(&["skip", "pending"]) && is_described,
        Dialect::Minitest => {
            (node.kind == Kind::Function && node.text.starts_with("test_") && node.children[0].kind == Kind::Absent)
                || (node.commands(&["test"]) && node.block().is_some())
                || (node.commands(&["define_method"]) && node.arguments().first().is_some_and(names_a_test))
        }
    }
}

pub fn is_test_class(name: &str, superclass: Option<&str>) -> bool {
    let ends_like_one = |name: &str| ["Test", "Tests", "Spec", "TestCase"].iter().any(|end| name.ends_with(end));
    let is_base = |base: &str| {
        base.contains("Test") || base.ends_with("Spec") || (base.ends_with("Case") && name.contains("Test"))
    };
    superclass.is_some_and(is_base) || ends_like_one(name)
}

pub fn is_callback(name: &str, dialect: Dialect) -> bool {
    let assertion = name.strip_prefix("assert_").or_else(|| name.strip_prefix("refute_"));
    RUBY_CALLBACKS.contains(&name)
        || match dialect {
            Dialect::RSpec => RSPEC_CALLBACKS.contains(&name),
            Dialect::Minitest => {
                MINITEST_CALLBACKS.contains(&name) || assertion.is_some_and(|kind| ASSERTIONS.contains(&kind))
            }
        }
}

pub fn is_built_in_matcher(name: &str) -> bool {
    MATCHERS.contains(&name) || name.starts_with("must_") || name.starts_with("wont_")
}

/// Whether the code below `node` waits for a test to run, and so does nothing while the file loads.
pub fn is_deferred(node: &Node, dialect: Dialect) -> bool {
    match node.kind {
        Kind::Function => true,
        Kind::Send if node.block().is_some() => {
            node.calls(HOOKS)
                || node.commands(MEMOS)
                || node.commands(&["lambda", "proc", "define_method", "factory"])
                || is_matcher_definition(node)
                || is_example(node, dialect)
        }
        _ => false,
    }
}
