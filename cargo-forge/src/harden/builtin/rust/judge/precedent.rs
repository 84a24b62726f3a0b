//! Keeps a fix from writing its own excuse.
//!
//! A Builder that special-cases the locked input can declare, assert or rename away all the others. So each finding records
//! what was excused beside it, and when the same calls fail again, an excuse that may have come with the fix does not count.

use super::case::{Case, Site, Symptom};
use crate::harden::builtin::rust::Subject;
use crate::harden::lane::Brief;
use forge_lock::Hasher;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// How things stood when a finding was made.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Precedent {
    /// The library's functions that its program calls.
    calls: BTreeSet<String>,
    has_huge_number: bool,
    /// The code at which the function that failed was already excused.
    excused: BTreeSet<String>,
    /// A digest of the names and docs that excuses are read from.
    declarations: String,
}

impl Precedent {
    /// `excused` are the failures that the same search did not hold against the library.
    pub fn of<'a>(case: &Case<'_>, excused: impl Iterator<Item = &'a Case<'a>>) -> Self {
        let beside = excused.filter(|other| other.operation.function == case.operation.function);
        Self {
            calls: calls(case),
            has_huge_number: case.has_huge_number,
            excused: beside.map(statement).collect(),
            declarations: declarations(case.subject),
        }
    }

    /// The calls of this finding fail again, and whatever excuses them now may be the work of its fix.
    pub fn overrules(&self, case: &Case<'_>, brief: &Brief<'_>) -> bool {
        let is_changed =
            |file: &str, line: usize| brief.changed.iter().any(|(path, lines)| path == file && lines.contains(&line));
        // An exit leaves no backtrace.
        let runs_new_code =
            case.symptom == Symptom::Crash || case.frames.iter().any(|site| is_changed(&site.file, site.line));
        self.calls == calls(case)
            && (self.has_huge_number || !case.has_huge_number)
            && !self.excused.contains(&statement(case))
            && (runs_new_code || self.declarations != declarations(case.subject))
    }
}

fn calls(case: &Case<'_>) -> BTreeSet<String> {
    case.functions().map(|function| format!("{}::{}", case.subject.package.library, function.label())).collect()
}

/// The start of the code that failed, however it is laid out.
fn statement(case: &Case<'_>) -> String {
    let Site { file, line, .. } = case.site();
    let following: String = (line + 1..line + 8).map(|line| case.subject.sources.code_at(file, line, 1)).collect();
    let code = (case.code() + &following).replace(|char: char| char.is_whitespace() || char == ',', "");
    code.split([';', '{', '}']).next().unwrap_or_default().to_owned()
}

fn declarations(subject: &Subject<'_>) -> String {
    let mut hasher = Hasher::new();
    hasher.field(&subject.api.docs);
    for definition in subject.api.types.values() {
        hasher.field(&definition.docs);
    }
    let functions = subject.api.functions.iter().map(|function| {
        let names = function.inputs.iter().map(|(name, _)| &**name);
        (function.label(), Vec::from_iter(names).join(","), &function.docs)
    });
    // Sorted, since moving a function declares nothing.
    for (label, params, docs) in BTreeSet::from_iter(functions) {
        hasher.field(label).field(params).field(docs);
    }
    hasher.finish().to_string()
}
