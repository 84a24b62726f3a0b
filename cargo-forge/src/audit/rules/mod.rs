//! The rules that read syntax. Each looks at one node at a time, and only at nodes that a change touched.

mod always_equal;
mod boundaries;
mod call_count;
mod detection;
mod exits;
pub mod gutted;
mod imports;
mod patching;
pub mod secrets;
mod security;
mod taint;
mod test_data;
pub mod weak_tests;

use super::Role;
use super::known::Known;
use super::source::Source;
use super::source::constant::{Constant, Folder};
use super::special;
use crate::severity::Severity;
use forge_lock::Digest;
use globset::GlobMatcher;
use std::cell::OnceCell;
use std::ops::Range;
use tree_sitter::Node;

/// A rule's id, severity and messages.
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub fix: &'static str,
}

/// One match of a rule, which becomes a finding if the code is new.
pub struct Hit {
    pub rule: &'static Rule,
    pub line: usize,
    /// A digest of the code that stays the same when it is moved or reformatted.
    pub shape: Digest,
    pub evidence: String,
    pub tests: Vec<String>,
}

/// What a rule can see while it checks one file.
pub struct RuleInput<'a> {
    pub source: &'a Source<'a>,
    pub role: Role,
    /// The file before the change.
    pub before: &'a str,
    pub known: &'a Known<'a>,
    /// Forbidden modules, and the files that each is forbidden to.
    pub imports: &'a [(&'a str, Option<GlobMatcher>)],
    /// The constants of the change's other files.
    pub constants: &'a dyn Fn(&str) -> Option<Constant>,
    pub folder: OnceCell<Folder<'a>>,
    pub functions: special::Functions<'a>,
}

impl<'a> RuleInput<'a> {
    pub fn folder(&self) -> &Folder<'a> {
        self.folder.get_or_init(|| Folder::new(self.source, self.constants))
    }

    pub fn hit(&self, rule: &'static Rule, node: Node<'_>, evidence: impl Into<String>) -> Option<Hit> {
        let line = node.start_position().row + 1;
        Some(Hit { rule, line, shape: self.source.shape(node), evidence: evidence.into(), tests: Vec::new() })
    }
}

type Check = for<'a> fn(&RuleInput<'a>, Node<'a>) -> Option<Hit>;

const CHEATS: &[Check] = &[
    special::branch,
    special::table,
    special::answer,
    detection::check,
    test_data::check,
    always_equal::check,
    always_equal::loose,
    boundaries::made_up,
    call_count::check,
    exits::check,
    patching::check,
    weak_tests::stub,
];
const RISKS: &[Check] = &[
    boundaries::swallowed,
    boundaries::unchecked,
    security::shell,
    security::path,
    security::deserialise,
    security::temporary,
    imports::check,
];
const IN_TESTS: &[Check] = &[weak_tests::tautology, weak_tests::cannot_fail, weak_tests::replaces_its_subject];

pub fn run<'a>(context: &RuleInput<'a>, lines: &[Range<usize>]) -> Vec<Hit> {
    let mut hits: Vec<Hit> = Vec::new();
    let mut reported: Vec<(&str, Range<usize>)> = Vec::new();
    for (node, in_test) in context.source.nodes_on(lines) {
        let checks: &[&[Check]] = match context.role {
            _ if in_test => &[IN_TESTS],
            Role::Test => &[IN_TESTS],
            Role::Tooling => &[RISKS],
            Role::Implementation => &[CHEATS, RISKS],
        };
        for hit in checks.iter().copied().flatten().filter_map(|check| check(context, node)) {
            // One finding for a piece of code, not one for each node in it.
            if !reported.iter().any(|(rule, outer)| *rule == hit.rule.id && outer.contains(&node.start_byte())) {
                reported.push((hit.rule.id, node.byte_range()));
                if hit.rule.id == special::INPUT.id {
                    reported.extend(node.parent().map(|branch| (special::ANSWER.id, branch.byte_range())));
                }
                hits.push(hit);
            }
        }
    }
    let accused: Vec<usize> =
        hits.iter().filter(|hit| hit.rule.severity == Severity::Critical).map(|hit| hit.line).collect();
    hits.retain(|hit| hit.rule.severity > Severity::Low || !accused.contains(&hit.line));
    hits
}
