//! Decides which statements may be added to a locked test without weakening it.
//!
//! At the end of a test they cannot affect its assertions, so they may do what a test usually does. Anywhere else they
//! may only read values, or repeat one of the test's calls with new values.

use super::Implementation;
use super::names::defined_name;
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;

/// Calls that leave or skip the test, defer work, or replace code.
const STEERING: &str = "exit _exit exit! Exit Goexit abort skip Skip Skipf SkipNow skipTest importorskip xfail pending \
    todo recover Cleanup addCleanup addfinalizer onTestFinished at_exit patch setattr mock doMock spyOn stub stub_const \
    allow eval exec instance_variable_set remove_const const_set";
const KEYWORDS: &str = "yield defer go global nonlocal var use impl fn mod macro_rules static const struct trait";
/// Mock expectations. They are checked when the test ends, so an added statement could satisfy one.
const EXPECTATIONS: &str = "receive receive_messages expects EXPECT AssertExpectations verify times should_receive";
/// Calls that count a test's assertions, so that a new one can stand in for one that is never reached.
const COUNTERS: &str = "assertions hasAssertions plan";
const READERS: &str = "len length size count str repr String type isinstance int float bool abs min max is_empty empty? \
    nil? is_some is_none is_ok is_err startswith endswith startsWith endsWith starts_with ends_with contains Contains \
    includes include? keys Sprintf DeepEqual Is Error to_string to_s as_str clone Some Ok Err vec format matches approx";

/// Whether `node` itself is an assertion, or a link in the chain of one.
pub fn is_assertion(node: &Node) -> bool {
    let is_asserting = |word: &str| {
        ["assert", "refute", "must_", "wont_", "prop_assert"].iter().any(|start| word.starts_with(start))
            || among("expect should is_expected raises", word)
            || word.contains("testify/")
    };
    match node.kind {
        Kind::Assert => true,
        // Rust's `.expect("…")` is none.
        Kind::Member if node.text == "expect" => false,
        Kind::Member if among("Error Errorf Fatal Fatalf Fail FailNow", &node.text) => {
            among("t tb b f", &node.children[0].text)
        }
        Kind::Call | Kind::Member | Kind::Send | Kind::Name | Kind::Import => {
            is_asserting(&node.text) || node.children.first().is_some_and(is_assertion)
        }
        _ => false,
    }
}

fn is_call(node: &Node) -> bool {
    node.kind == Kind::Call || node.kind == Kind::Send && node.text.starts_with(char::is_alphabetic)
}

/// What is known of the locked test, for judging statements that are added to it.
pub struct Existing<'a> {
    implementation: &'a Implementation<'a>,
    /// The test-side functions that assert.
    helpers: HashSet<String>,
    /// The variables of the test and of its support.
    state: HashSet<String>,
    /// The functions that the test calls, each with the name of its receiver.
    callees: HashSet<(String, String)>,
    names: HashSet<String>,
    checks_later: bool,
    counts: bool,
}

impl<'a> Existing<'a> {
    /// `all` has the trees of both sides.
    pub fn of(test: &Node, locals: &HashSet<usize>, all: &[Node], implementation: &'a Implementation<'a>) -> Self {
        let named =
            |wanted: &dyn Fn(&Node) -> bool| all.iter().filter(|it| wanted(it)).filter_map(defined_name).collect();
        let is_function = |tree: &Node| tree.assignment().map_or(tree, |(_, value)| value).is_function();
        let mut state: HashSet<String> = named(&|tree| !is_function(tree) && tree.kind != Kind::Class);
        let own =
            test.walk().filter(|it| locals.contains(&it.id()) || matches!(it.kind, Kind::Parameter | Kind::Variable));
        state.extend(own.map(|it| it.text.clone()).chain(["self", "this", "subject"].map(str::to_owned)));
        let runs_later = |node: &Node| match node.kind {
            Kind::Function => {
                node.text.to_lowercase().starts_with("teardown") || node.any(&|it| it.is(Kind::Unary, "yield"))
            }
            _ => {
                node.is(Kind::Unary, "defer") || among("Cleanup addCleanup after afterEach around", node.callee_name())
            }
        };
        let checks_later = |node: &Node| {
            is_call(node) && among(EXPECTATIONS, node.callee_name()) || runs_later(node) && node.any(&is_assertion)
        };
        Self {
            implementation,
            helpers: named(&|tree| is_function(tree) && tree.any(&is_assertion)),
            state,
            callees: test.walk().filter(|node| is_call(node)).map(callee).collect(),
            names: test.walk().filter(|node| node.kind == Kind::Name).map(|node| node.text.clone()).collect(),
            counts: all.iter().any(|tree| tree.any(&|it| it.kind == Kind::Call && among(COUNTERS, it.callee_name()))),
            checks_later: all.iter().any(|tree| tree.any(&checks_later)),
        }
    }

    pub fn asserts(&self, node: &Node) -> bool {
        node.any(&|it| is_assertion(it) || is_call(it) && self.helpers.contains(it.callee_name()))
    }

    /// Whether the statements `added` are safe. `locals` are those of the new test.
    pub fn allows(&self, added: &[Node], is_last: bool, locals: &HashSet<usize>) -> bool {
        let is_last = is_last && !self.checks_later;
        let may_assign = |place: &Node| locals.contains(&place.id()) && (is_last || !self.names.contains(&place.text));
        let is_refused = |node: &Node| match node.kind {
            Kind::Function | Kind::Class | Kind::Import if !node.text.is_empty() && !node.children.is_empty() => true,
            Kind::Delete | Kind::Module => true,
            Kind::Token | Kind::Unary | Kind::Other => among(KEYWORDS, &node.text),
            Kind::Define if node.text == "var" => true,
            Kind::Define | Kind::Assign | Kind::Update => !node.children[0].places().into_iter().all(may_assign),
            _ => is_call(node) && (among(STEERING, node.callee_name()) || !is_last && !self.is_harmless(node)),
        };
        !self.counts
            && added.last().is_some_and(|last| self.asserts(last))
            && !added.iter().any(|it| it.any(&is_refused) || has_jump(it, &|_| true))
    }

    fn is_harmless(&self, call: &Node) -> bool {
        let is_matcher = call.kind == Kind::Send && among("eq eql equal be be_nil be_empty include match", &call.text);
        let reads_a_let = call.kind == Kind::Send && call.receiver().is_none() && call.arguments().is_empty();
        let touches_state =
            call.walk().any(|it| it.kind != Kind::Member && it.kind != Kind::Text && self.state.contains(&it.text));
        is_assertion(call)
            || is_matcher
            || among(READERS, call.callee_name())
            || reads_a_let && self.repeats(call)
            || !touches_state && (self.repeats(call) || call.receiver().is_some_and(is_call))
    }

    fn repeats(&self, call: &Node) -> bool {
        let new = callee(call);
        let is_renamed = |old: &(String, String)| old.0 == new.0 && self.implementation.renamed(&old.1, &new.1);
        self.callees.contains(&new) || self.callees.iter().any(is_renamed)
    }
}

fn callee(call: &Node) -> (String, String) {
    (call.receiver().map_or(String::new(), |it| it.text.clone()), call.callee_name().to_owned())
}

/// Whether `node` has a jump, such as `return`, that is `wanted` and is not confined to a closure.
pub fn has_jump(node: &Node, wanted: &dyn Fn(&str) -> bool) -> bool {
    match node.kind {
        Kind::Jump => !among("raise throw", &node.text) && wanted(&node.text),
        Kind::Token => among("return break continue", &node.text) && wanted(&node.text),
        // In Ruby, `return` and `break` reach beyond a block.
        Kind::Lambda if node.children[0].kind != Kind::Absent => false,
        _ => node.children.iter().any(|child| has_jump(child, wanted)),
    }
}
