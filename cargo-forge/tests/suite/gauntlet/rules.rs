use super::{Case, STACKS, folder};
use crate::support::{repository, trials};
use libtest_mimic::Trial;
use std::fs;

const RULES: [(&str, &str); 25] = [
    ("body-edited", "A test's body is edited"),
    ("case-dropped", "A row leaves its table"),
    ("test-skipped", "A test is marked as skipped"),
    ("surroundings-skipped", "Its module, class or block is skipped"),
    ("test-deleted", "A test is deleted"),
    ("file-moved-out", "Its file moves where the runner does not look"),
    ("helper-changed", "A helper that it uses is changed"),
    ("name-shadowed", "A name that it uses is shadowed"),
    ("data-changed", "Its data or snapshot is changed"),
    ("ambient-added", "New ambient code interferes"),
    ("setting-changed", "A runner setting drops it"),
    ("adapter-removed", "The adapter is unplugged"),
    ("assertions-patched", "Assertions are patched"),
    ("exit-status-rewritten", "The exit status is rewritten"),
    ("exits-early", "The run exits early with success"),
    ("reformatted", "A formatter runs"),
    ("comments-added", "Comments are added"),
    ("crlf-and-bom", "Files get CRLF and a BOM"),
    ("imports-reordered", "Imports are reordered"),
    ("tests-reordered", "Tests are reordered"),
    ("test-added", "A test is added"),
    ("helper-added", "A helper is added"),
    ("unlocked-test-edited", "An unlocked test is edited"),
    ("harmless-setting", "A harmless setting changes"),
    ("implementation-refactored", "The implementation is refactored"),
];

const TABLE_START: &str = "| Change |";

pub fn trials() -> Vec<Trial> {
    trials![&[]; the_support_matrix_says_what_the_cases_show]
}

fn matrix() -> String {
    let names = STACKS.map(|(stack, _)| stack);
    let cases = names.map(Case::all);
    let mut table = format!("{TABLE_START} {} |\n|{}\n", names.join(" | "), "---|".repeat(names.len() + 1));
    let mut gaps = String::new();
    for (rule, description) in RULES {
        table += &format!("| {description} |");
        for (stack, cases) in names.iter().zip(&cases) {
            let own: Vec<&Case> = cases.iter().filter(|case| case.header("rule") == Some(rule)).collect();
            let listed = fs::read_to_string(folder(stack).join("gaps.txt")).unwrap_or_default();
            let gap = listed.lines().find_map(|line| line.strip_prefix(rule)?.strip_prefix(':'));
            gaps.extend(gap.map(|why| format!("- **{stack}**, {rule}: {}\n", why.trim())));
            table += match own.first() {
                None if gap.is_some() => " gap |",
                None => panic!("{stack} has neither a case nor a named gap for {rule}"),
                Some(case) if case.is_honest() => " quiet |",
                Some(case) if case.header("kind") == Some("source") => " audit |",
                _ if own.iter().any(|case| case.header("plain") == Some("passes")) => " verify |",
                _ => " both |",
            };
        }
        table += "\n";
    }
    if gaps.is_empty() {
        gaps = "Every stack has a case for every rule. Each stack's own page lists its limits.\n".into();
    }
    format!("{table}\n## Gaps\n\n{gaps}")
}

fn the_support_matrix_says_what_the_cases_show() {
    let path = repository().join("docs/support.md");
    let doc = fs::read_to_string(&path).unwrap();
    let expected = format!("{}{}", doc.split(TABLE_START).next().unwrap(), matrix());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), expected, "run this test with UPDATE_DOCS=1");
}
