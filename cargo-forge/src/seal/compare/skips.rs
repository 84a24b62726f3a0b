//! How the runners register a test, and the ways in which they skip one or expect it to fail.

use crate::seal::among;
use crate::seal::core::{Kind, Node};

const TESTS: &str = "it test specify example scenario";
const SUITES: &str = "describe context suite feature";
const MARKS: &str = "skip skipif skipIf skipUnless runIf xfail expectedFailure ignore pending failing fails todo";
const EXPECTED_FAILURES: &str = "xfail expectedFailure should_panic pending failing fails expectFailure";

/// If `word` registers a test or a suite: whether it is a test, and whether it is skipped.
pub fn registration(word: &str) -> Option<(bool, bool)> {
    let plain = |word: &str| [SUITES, TESTS].iter().position(|words| among(words, word)).map(|at| at == 1);
    plain(word).map(|is_test| (is_test, false)).or_else(|| Some((plain(word.strip_prefix('x')?)?, true)))
}

/// The node whose text is that word, if `call` registers a test or a suite.
pub fn registrar(call: &Node) -> Option<&Node> {
    let mut callees =
        std::iter::successors(Some(call), |it| it.child_of(Kind::Call, 0).or(it.child_of(Kind::Member, 0)));
    let word = callees.find(|node| matches!(node.kind, Kind::Name | Kind::Send))?;
    registration(&word.text).map(|_| word)
}

/// `Some(true)` if `call` registers a test, and `Some(false)` if it registers a suite.
pub fn registers(call: &Node) -> Option<bool> {
    registration(&registrar(call)?.text).map(|(is_test, _)| is_test)
}

/// What is left of a callee such as `it.skip` or `test.skipIf(slow)` without that last step.
pub fn unskipped(callee: &Node) -> Option<&Node> {
    let (inner, mark) = if among("skipIf runIf", callee.callee_name()) { callee.callee() } else { callee }.member()?;
    (among(MARKS, mark) && registrar(inner).is_some()).then_some(inner)
}

/// A decorator, an attribute, an option or metadata that does nothing but skip.
pub fn is_mark(node: &Node) -> bool {
    match node.kind {
        Kind::Other if node.text == "#" => {
            node.walk().find(|it| it.kind == Kind::Name).is_some_and(|name| name.text == "ignore")
        }
        Kind::Pair => among(MARKS, &node.children[0].text),
        Kind::Keyword => node.text == "marks" && is_mark(&node.children[0]),
        Kind::Map | Kind::List => node.children.iter().all(is_mark),
        Kind::Symbol => among(MARKS, &node.text),
        _ => among(MARKS, node.callee_name()),
    }
}

pub fn only_marks_as_skipped(node: &Node) -> bool {
    node.assignment().is_some_and(|(target, value)| target.any(&|it| it.text == "pytestmark") && is_mark(value))
}

/// A statement that does nothing but skip its test, perhaps on a condition.
pub fn is_statement(node: &Node) -> bool {
    if node.kind == Kind::If {
        let mut statements = node.children.iter().filter(|it| it.kind == Kind::Block).flat_map(|it| &it.children);
        let is_alone = node.children[1..].iter().all(|it| matches!(it.kind, Kind::Block | Kind::Absent));
        return is_alone && statements.next().is_some_and(is_statement) && statements.next().is_none();
    }
    let call = node.child_of(Kind::Statement, 0).unwrap_or(node);
    let receiver = call.receiver().map_or("", |it| if it.kind == Kind::Call { it.callee_name() } else { &it.text });
    match call.kind {
        Kind::Send => receiver.is_empty() && call.block().is_none() && among("skip pending", &call.text),
        Kind::Call => {
            among("t tb T pytest self this ctx context", receiver)
                && among("skip Skip Skipf SkipNow skipTest xfail todo", call.callee_name())
        }
        _ => false,
    }
}

/// Whether a test that no longer skips in `block` goes on to its assertions. In a handler, or before a `return`, it
/// would pass without them.
pub fn may_leave(block: &Node, root: &Node) -> bool {
    let is_its_body = |it: &Node| it.is_function() && it.children.get(2).is_some_and(|body| body.id() == block.id());
    root.any(&is_its_body)
        && !block
            .children
            .windows(2)
            .any(|pair| is_statement(&pair[0]) && pair[1].kind == Kind::Jump && pair[1].children.is_empty())
}

/// Whether the test is expected to fail. If so, an added assertion could supply that failure.
pub fn expects_failure(tree: &Node) -> bool {
    tree.any(&|node| match node.kind {
        Kind::Member => {
            let is_the_runners =
                |object: &Node| registrar(object).is_some() || among("mark pytest unittest", &object.text);
            among(EXPECTED_FAILURES, &node.text) && is_the_runners(&node.children[0])
        }
        Kind::Name => among("xfail expectedFailure should_panic", &node.text),
        Kind::Send => node.text == "pending" && node.receiver().is_none(),
        Kind::Call | Kind::Group => {
            let options = node.children.iter().filter(|it| it.kind == Kind::Map).flat_map(|it| &it.children);
            let mut keys = options.filter_map(|it| it.child_of(Kind::Pair, 0)).chain(&node.children);
            keys.any(|key| key.kind != Kind::Name && among("pending fails expectFailure", &key.text))
        }
        _ => false,
    })
}
