//! Recognises assertions, and those whose outcome is constant.

use super::{Source, arguments, assignment, enclosing_function, field, is_call, is_function, is_name, statements};
use crate::syntax::{descendants, named_children};
use std::ops::Range;
use tree_sitter::Node;

/// Names in an assertion that belong to the test framework.
const FRAMEWORK: [&str; 16] = [
    "t",
    "self",
    "pytest",
    "expect",
    "assert",
    "require",
    "eq",
    "eql",
    "be",
    "equal",
    "to",
    "not_to",
    "be_truthy",
    "be_falsey",
    "be_nil",
    "None",
];
const ALWAYS_FAIL: [&str; 13] = [
    "panic!",
    "unreachable!",
    "todo!",
    "unimplemented!",
    "panic",
    "fail",
    "flunk",
    "raise",
    "Fatal",
    "Fatalf",
    "Errorf",
    "Fail",
    "FailNow",
];

impl Source<'_> {
    pub fn is_assertion(&self, node: Node<'_>) -> bool {
        let is_outermost = || {
            node.parent().is_none_or(|parent| !matches!(parent.kind(), "member_expression" | "call" | "argument_list"))
        };
        let callee = || self.callee(node).filter(|_| is_outermost()).unwrap_or_default();
        let starts = [
            "assert",
            "debug_assert",
            "self.assert",
            "expect(",
            "expect{",
            "refute",
            "require.",
            "t.Error",
            "t.Fatal",
            "pytest.raises",
        ];
        node.kind() == "assert_statement" || (is_call(node) && starts.iter().any(|start| callee().starts_with(start)))
    }

    /// Whether an assertion looks at nothing but literals, or compares a thing with itself.
    pub fn is_tautology(&self, assertion: Node<'_>) -> bool {
        let is_fixed = |name: Node<'_>| {
            let text = self.of(name);
            let scope =
                enclosing_function(name).or_else(|| super::ancestors(name).find(|outer| outer.kind() == "do_block"));
            let is_used_once = |scope: Node<'_>| self.names(scope).iter().filter(|other| **other == text).count() == 2;
            let value = scope.filter(|scope| is_used_once(*scope)).and_then(|scope| self.value_of(text, scope, name));
            FRAMEWORK.contains(&text)
                || text.starts_with("assert")
                || text.starts_with("refute")
                || value.is_some_and(|value| self.literal(value).is_some())
        };
        // A message may mention anything.
        let subject = if assertion.kind() == "assert_statement" {
            assertion.named_child(0).unwrap_or(assertion)
        } else {
            assertion
        };
        descendants(subject).filter(|node| is_name(*node) || node.kind() == "this").all(is_fixed)
            || self.is_bare_false(assertion)
    }

    fn is_bare_false(&self, assertion: Node<'_>) -> bool {
        let is_plain = self
            .callee(assertion)
            .is_some_and(|callee| ["assert!", "assert", "assert.ok", "self.assertTrue"].contains(&&*callee));
        is_plain && arguments(assertion).first().is_some_and(|first| ["false", "False"].contains(&self.of(*first)))
    }

    /// In the test whose text is `range`, a statement that always runs and always gives the same outcome.
    pub fn constant_outcome(&self, range: &Range<usize>) -> Option<String> {
        let within = |node: &Node<'_>| node.start_byte() >= range.start && node.end_byte() <= range.end;
        let around = self.root().descendant_for_byte_range(range.start, range.end)?;
        let bodies = descendants(around)
            .filter(within)
            .filter(|node| is_function(*node) || matches!(node.kind(), "do_block" | "block"));
        let test = bodies.min_by_key(|node| std::cmp::Reverse(node.byte_range().len()))?;
        for statement in statements(field(test, &["body"]).unwrap_or(test)) {
            let fails = matches!(statement.kind(), "raise_statement" | "throw_statement")
                || self.called_name(statement).is_some_and(|name| {
                    ALWAYS_FAIL.contains(&&*name) || self.callee(statement).as_deref() == Some("t.Error")
                });
            if fails || (self.is_assertion(statement) && self.is_tautology(statement)) {
                return Some(self.of(statement).to_owned());
            }
            if assignment(statement).is_none() && may_return(statement) {
                break;
            }
        }
        None
    }
}

fn may_return(node: Node<'_>) -> bool {
    node.kind().starts_with("return") || named_children(node).any(|child| !is_function(child) && may_return(child))
}
