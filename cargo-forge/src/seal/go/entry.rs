//! Recognises entry points: the functions that `go test` and testify call.

use super::source::File;
use crate::seal::core::{Kind, Node};
use std::ops::Range;

/// A kind of entry point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Test,
    Fuzz,
    Example,
    /// A test that hands its `t` to testify's `suite.Run`.
    SuiteRunner,
    SuiteMethod,
    Init,
    Main {
        /// It always runs the tests, and exits with their result.
        faithful: bool,
        /// It may exit with success without running them.
        may_decline: bool,
    },
}

impl Entry {
    pub fn of(function: &Node, file: &File, has_output: bool) -> Option<Self> {
        let (name, parameters) = (&*function.text, function.signature());
        let takes = |wanted: &str| matches!(parameters, [only] if only.type_name() == wanted);
        let starts = |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(char::is_lowercase));
        match name {
            _ if function.kind != Kind::Function => None,
            _ if !function.decorators().is_empty() => {
                (name.starts_with("Test") && parameters.is_empty()).then_some(Self::SuiteMethod)
            }
            "init" => Some(Self::Init),
            _ if !file.source.file.ends_with("_test.go") => None,
            "TestMain" if takes("M") => Some(main(function)),
            _ if starts("Test") && takes("T") && runs_a_suite(function) => Some(Self::SuiteRunner),
            _ if starts("Test") && takes("T") => Some(Self::Test),
            _ if starts("Fuzz") && takes("F") => Some(Self::Fuzz),
            _ => (starts("Example") && parameters.is_empty() && has_output).then_some(Self::Example),
        }
    }
}

/// Whether the suite's methods become the function's own subtests, and its only ones.
fn runs_a_suite(function: &Node) -> bool {
    let mut runs = function.walk().filter(|node| node.kind == Kind::Call && node.callee_name() == "Run").peekable();
    runs.peek().is_some() && runs.all(|run| run.called().is_some_and(|(package, _)| package.ends_with("testify/suite")))
}

fn main(function: &Node) -> Entry {
    let m = &function.signature()[0].text;
    let is_run = |node: &Node| node.calls_on(m, "Run");
    let mentions = |name: &str| function.walk().filter(|node| node.name() == Some(name)).count();
    let exits: Vec<&Node> =
        function.walk().filter(|node| node.callee_name() == "Exit").flat_map(Node::arguments).collect();
    let named_exits = function.walk().filter(|node| node.kind != Kind::Text && node.text == "Exit");
    let run_at = function.walk().find(|node| is_run(node)).map_or(0, |run| run.span.start);
    let returns = function.outside_closures(|node| node.kind == Kind::Jump && matches!(&*node.text, "return" | "goto"));
    let successes = exits.iter().filter(|status| status.is(Kind::Number, "0"));
    let may_decline = returns.iter().chain(successes).any(|node| node.span.start < run_at);
    let running = function.body().iter().find(|statement| statement.span.contains(&run_at));
    let always_runs = running
        .is_some_and(|it| matches!(it.kind, Kind::Statement | Kind::Define) && !it.outside_closures(is_run).is_empty());
    let kept = running.and_then(Node::assignment).filter(|(_, value)| is_run(value));
    let result = kept.and_then(|(target, _)| target.children.first()?.name());
    let is_result = |status: &Node| result.is_some() && status.name() == result;
    let is_honest = |status: &&Node| {
        is_run(status) || is_result(status) || status.kind == Kind::Number && matches!(&*status.text, "1" | "2")
    };
    let exits_honestly = named_exits.count() == exits.len() && exits.iter().all(is_honest);
    let leaves_the_result_alone =
        result.is_none_or(|name| mentions(name) == 1 + exits.iter().filter(|it| is_result(it)).count());
    let faithful = always_runs && !may_decline && mentions(m) == 1 && exits_honestly && leaves_the_result_alone;
    Entry::Main { faithful, may_decline }
}

/// What an example must print: its last group of comments, if that starts with `Output:`.
pub fn expected_output(function: &Node, text: &str, comments: &[Range<usize>]) -> Option<String> {
    let body = function.child_of(Kind::Function, 2).filter(|_| function.text.starts_with("Example"))?;
    let follows_code =
        |comment: &Range<usize>| !text[..comment.start].rsplit('\n').next().unwrap_or("").trim().is_empty();
    let mut group: Vec<&Range<usize>> = Vec::new();
    for comment in comments.iter().filter(|comment| body.span.contains(&comment.start)) {
        let continues = group.last().is_some_and(|last| {
            let gap = &text[last.end..comment.start];
            gap.trim().is_empty() && gap.matches('\n').count() <= usize::from(!follows_code(group[0]))
        });
        if !continues {
            group.clear();
        }
        group.push(comment);
    }
    let content = |comment: &&Range<usize>| match text[(*comment).clone()].split_at_checked(2) {
        Some(("//", line)) => line.strip_prefix(' ').unwrap_or(line),
        block => block.map_or("", |(_, rest)| rest.trim_end_matches("*/")),
    };
    let lines: Vec<&str> = group.iter().map(content).flat_map(|lines| lines.split('\n')).map(str::trim_end).collect();
    let joined = lines.join("\n");
    let (heading, output) = joined.trim_start().split_once(':')?;
    let heading = heading.to_ascii_lowercase();
    matches!(&*heading, "output" | "unordered output").then(|| format!("{heading}\n{}", output.trim()))
}
