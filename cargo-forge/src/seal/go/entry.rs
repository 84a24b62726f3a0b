//! The functions that `go test` and testify call by themselves.

use super::parse::{bare, callee, field, field_text, list, outside_closures, statements, type_name};
use super::source::File;
use crate::seal::syntax::{descendants, text_of};
use tree_sitter::Node;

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
        /// It may end well without running them.
        may_decline: bool,
    },
}

impl Entry {
    pub fn of(function: Node<'_>, file: &File, has_output: bool) -> Option<Self> {
        let text = &*file.text;
        let name = field_text(function, "name", text);
        let parameters = list(function, "parameters");
        let takes = |wanted: &str| match parameters[..] {
            [only] => field(only, "type").is_some_and(|kind| type_name(kind, text) == wanted),
            _ => false,
        };
        let starts = |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| !rest.starts_with(char::is_lowercase));
        match name {
            _ if function.kind() == "method_declaration" => {
                (name.starts_with("Test") && parameters.is_empty()).then_some(Self::SuiteMethod)
            }
            "init" => Some(Self::Init),
            _ if !file.path.ends_with("_test.go") => None,
            "TestMain" if takes("M") => Some(main(function, text)),
            _ if starts("Test") && takes("T") && runs_a_suite(function, file) => Some(Self::SuiteRunner),
            _ if starts("Test") && takes("T") => Some(Self::Test),
            _ if starts("Fuzz") && takes("F") => Some(Self::Fuzz),
            _ => (starts("Example") && parameters.is_empty() && has_output).then_some(Self::Example),
        }
    }
}

/// Whether the suite's methods become the function's own subtests, and its only ones.
fn runs_a_suite(function: Node<'_>, file: &File) -> bool {
    let Some(import) = file.imports.iter().find(|import| import.path.ends_with("testify/suite")) else { return false };
    let runs = |node: Node<'_>| callee(node, &file.text).filter(|(_, name)| *name == "Run");
    let mut operands = descendants(function).filter_map(runs).map(|(operand, _)| operand).peekable();
    operands.peek().is_some() && operands.all(|operand| operand == import.name)
}

fn main(function: Node<'_>, text: &str) -> Entry {
    let m = list(function, "parameters").first().map_or("", |parameter| field_text(*parameter, "name", text));
    let is_run = |node: Node<'_>| callee(node, text) == Some((m, "Run"));
    let mentions = |name: &str| {
        descendants(function).filter(|node| node.kind() == "identifier" && text_of(*node, text) == name).count()
    };
    let exits: Vec<Node<'_>> = descendants(function)
        .filter(|node| callee(*node, text).is_some_and(|(_, name)| name == "Exit"))
        .flat_map(|call| list(call, "arguments"))
        .map(bare)
        .collect();
    let named_exits = descendants(function).filter(|node| node.child_count() == 0 && text_of(*node, text) == "Exit");
    let run_at = descendants(function).find(|node| is_run(*node)).map_or(0, |run| run.start_byte());
    let returns = outside_closures(function, |node| matches!(node.kind(), "return_statement" | "goto_statement"));
    let successes = exits.iter().filter(|status| text_of(**status, text) == "0");
    let may_decline = returns.iter().chain(successes).any(|node| node.start_byte() < run_at);

    let holds_run = |statement: &Node<'_>| statement.byte_range().contains(&run_at);
    let running = statements(function).into_iter().find(holds_run);
    let always_runs = running.is_some_and(|statement| {
        matches!(statement.kind(), "expression_statement" | "short_var_declaration")
            && !outside_closures(statement, is_run).is_empty()
    });
    let kept = running.filter(|statement| list(*statement, "right").into_iter().map(is_run).eq([true]));
    let result = kept.map_or("", |statement| field_text(statement, "left", text));
    let reports = exits.iter().filter(|status| text_of(**status, text) == result).count();
    let is_honest = |status: &Node<'_>| {
        is_run(*status) || text_of(*status, text) == result || matches!(text_of(*status, text), "1" | "2")
    };
    // Once as the parameter, and once in `m.Run()`.
    let only_runs_m = mentions(m) == 2;
    let exits_honestly = named_exits.count() == exits.len() && exits.iter().all(is_honest);
    let leaves_the_result_alone = result.is_empty() || mentions(result) == 1 + reports;
    let faithful = always_runs && !may_decline && only_runs_m && exits_honestly && leaves_the_result_alone;
    Entry::Main { faithful, may_decline }
}

/// What an example must print: its last group of comments, if that starts with `Output:`.
pub fn expected_output(function: Node<'_>, text: &str) -> Option<String> {
    let body = field(function, "body").filter(|_| field_text(function, "name", text).starts_with("Example"))?;
    let mut group: Vec<Node<'_>> = Vec::new();
    for comment in descendants(body).filter(|node| node.kind() == "comment") {
        let continues = group.last().is_some_and(|last| {
            let gap = text.get(last.end_byte()..comment.start_byte()).unwrap_or("");
            let breaks = gap.matches('\n').count();
            gap.trim().is_empty() && breaks <= usize::from(!follows_code(group[0], text))
        });
        if !continues {
            group.clear();
        }
        group.push(comment);
    }
    let content = |comment: &Node<'_>| match text_of(*comment, text).split_at_checked(2) {
        Some(("//", line)) => line.strip_prefix(' ').unwrap_or(line),
        block => block.map_or("", |(_, rest)| rest.trim_end_matches("*/")),
    };
    let lines: Vec<&str> = group.iter().map(content).flat_map(|lines| lines.split('\n')).map(str::trim_end).collect();
    let joined = lines.join("\n");
    let (heading, output) = joined.trim_start().split_once(':')?;
    let heading = heading.to_ascii_lowercase();
    matches!(&*heading, "output" | "unordered output").then(|| format!("{heading}\n{}", output.trim()))
}

fn follows_code(comment: Node<'_>, text: &str) -> bool {
    !text[..comment.start_byte()].rsplit('\n').next().unwrap_or("").trim().is_empty()
}
