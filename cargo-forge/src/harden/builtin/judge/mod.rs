//! Sorts what the search found into bugs, one for each root cause, and faults that are the caller's doing.

mod case;
mod rules;

pub use case::{Case, Site, Symptom};

use super::Subject;
use super::workers::Search;
use crate::severity::Severity;
use rules::Excuse;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const EXAMPLES: usize = 4;

/// The witnesses of one root cause, best first.
pub type Bug<'a> = Vec<(Severity, Case<'a>)>;

pub struct Verdicts<'a> {
    /// Worst first.
    pub bugs: Vec<Bug<'a>>,
    pub notes: Vec<String>,
}

/// A file, a line, and whether the code there runs away or panics.
type Cause = (String, usize, bool);

pub fn weigh<'a>(subject: &'a Subject<'a>, search: &'a Search) -> Verdicts<'a> {
    let cases = |witnesses: &'a [_]| witnesses.iter().filter_map(|witness| Case::new(subject, witness));
    let open: BTreeSet<Cause> = cases(&search.unfixed).map(|case| cause(&case)).collect();
    let mut bugs: BTreeMap<Cause, Bug<'a>> = BTreeMap::new();
    let mut excused: BTreeMap<Cause, (Excuse, String)> = BTreeMap::new();
    for case in cases(&search.found).filter(|case| !open.contains(&cause(case))) {
        match rules::judge(&case) {
            Ok(severity) => bugs.entry(cause(&case)).or_default().push((severity, case)),
            Err(excuse) => {
                let example = format!("`{}` at {}:{}", case.function.label(), case.site().file, case.site().line);
                excused.entry(cause(&case)).or_insert((excuse, example));
            }
        }
    }
    excused.retain(|cause, _| !bugs.contains_key(cause));
    let mut bugs: Vec<Bug<'a>> = bugs.into_values().collect();
    let rank = |(severity, case): &(Severity, Case<'a>)| (Reverse(*severity), length(case));
    bugs.iter_mut().for_each(|bug| bug.sort_by_key(rank));
    bugs.sort_by_key(|bug| rank(&bug[0]));
    Verdicts { bugs, notes: notes(&subject.package.name, excused.into_values()) }
}

fn cause(case: &Case<'_>) -> Cause {
    let start =
        |site: &Site| (site.file.clone(), case.item_of(site).map_or(site.line, |item| *item.lines.start()), true);
    match case.symptom {
        // A recursion is caught at any of its functions, so the one that comes first in the source stands for it.
        Symptom::StackOverflow => {
            let recurring =
                case.frames.iter().filter(|site| case.frames.iter().filter(|other| other == site).count() > 2);
            start(recurring.min().unwrap_or(case.site()))
        }
        Symptom::Hang | Symptom::Memory | Symptom::RoundTrip => start(case.site()),
        _ => (case.site().file.clone(), case.site().line, false),
    }
}

fn length(case: &Case<'_>) -> usize {
    let mut calls = 0;
    case.witness.program.each_call(&mut |_| calls += 1);
    calls * 20 + case.witness.program.size() + usize::from(case.witness.program.has_huge_number()) * 30
}

fn notes(package: &str, excused: impl Iterator<Item = (Excuse, String)>) -> Vec<String> {
    let mut by_excuse: BTreeMap<Excuse, Vec<String>> = BTreeMap::new();
    excused.for_each(|(excuse, example)| by_excuse.entry(excuse).or_default().push(example));
    let note = |(excuse, examples): (Excuse, Vec<String>)| {
        let (count, more) = (examples.len(), if examples.len() > EXAMPLES { ", …" } else { "" });
        format!(
            "{package}: {count} not locked, {}: {}{more}",
            excuse.describe(),
            examples[..count.min(EXAMPLES)].join(", ")
        )
    };
    by_excuse.into_iter().map(note).collect()
}
