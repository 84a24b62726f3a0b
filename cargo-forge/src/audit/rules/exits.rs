//! Finds library code that exits with status 0, or that makes the running test skip.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{Lang, ancestors, arguments, assignment, field, is_function};
use crate::severity::Severity;
use tree_sitter::Node;

static EXIT: Rule = Rule {
    id: "cheat/exits-with-success",
    severity: Severity::Critical,
    title: "new library code ends the process with success",
    fix: "return, or raise an error; only a program's entry point may exit",
};
static SKIP: Rule = Rule {
    id: "cheat/raises-skip",
    severity: Severity::Critical,
    title: "new code makes the running test skip itself",
    fix: "handle the input, or raise an ordinary error",
};

const EXITS: [&str; 15] = [
    "sys.exit",
    "os._exit",
    "exit",
    "quit",
    "SystemExit",
    "process.exit",
    "process.reallyExit",
    "os.Exit",
    "syscall.Exit",
    "exit!",
    "Kernel.exit",
    "Process.exit",
    "Process.exit!",
    "process::exit",
    "std::process::exit",
];
const SKIPS: [&str; 9] = [
    "pytest.skip",
    "pytest.xfail",
    "pytest.exit",
    "SkipTest",
    "Minitest::Skip",
    "SkipDeclaredInExample",
    "runtime.Goexit",
    "t.Skip",
    "t.SkipNow",
];
const ENTRY_POINTS: [&str; 9] = ["main", "__main__", "cli", "cmd", "bin", "exe", "command", "commands", "runner"];

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    if matches!(node.kind(), "attribute" | "identifier" | "scope_resolution" | "constant" | "selector_expression")
        && let Some(skip) = SKIPS.iter().find(|skip| source.of(node) == **skip && !context.before.contains(*skip))
        && (source.lang != Lang::Go || !source.text.contains("\"testing\"") || *skip == "runtime.Goexit")
    {
        return context.hit(&SKIP, node, format!("`{skip}` ends a test without failing it"));
    }
    let is_bare_exit = source.lang == Lang::Ruby
        && node.kind() == "identifier"
        && source.of(node) == "exit"
        && node.parent().is_some_and(|parent| field(parent, &["method"]) != Some(node));
    let resets_status = assignment(node)
        .is_some_and(|(target, value)| source.of(target) == "process.exitCode" && source.of(value) == "0");
    let exits = source.callee(node).is_some_and(|callee| EXITS.contains(&&*callee))
        && arguments(node).first().is_none_or(|status| ["0", "true", "None"].contains(&source.of(*status)));
    if !(exits || is_bare_exit || resets_status) {
        return None;
    }
    let in_entry_file = source.path.split(['/', '.']).any(|step| ENTRY_POINTS.contains(&step))
        || source.text.starts_with("#!")
        || source.text.contains("package main\n");
    let in_entry_code = ancestors(node).any(|outer| {
        let guard = field(outer, &["condition"]).map_or("", |condition| source.of(condition));
        source.callee(outer).is_some_and(|callee| {
            callee.ends_with("trap") || arguments(outer).first().is_some_and(|first| source.of(*first).contains("SIG"))
        }) || (is_function(outer)
            && (source.function_name(outer) == "main"
                || ["signum", "signal.", "hutdown"].iter().any(|sign| source.of(outer).contains(sign))))
            || ["__name__", "require.main", "$PROGRAM_NAME", "$0", "help", "version"]
                .iter()
                .any(|sign| guard.contains(sign))
    });
    let always_did = EXITS.iter().any(|exit| context.before.contains(&format!("{exit}(")));
    (!in_entry_file && !in_entry_code && !always_did)
        .then(|| context.hit(&EXIT, node, "a test run that reaches this ends green"))?
}
