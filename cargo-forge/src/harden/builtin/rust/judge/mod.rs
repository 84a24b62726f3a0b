//! Sorts what the search found into bugs, one for each root cause, and faults that are the caller's doing.

mod case;
mod causes;
mod foreseen;
mod fringe;
mod grounds;
mod intent;
mod misuse;
mod numbers;
mod order;
mod positions;
mod precedent;
mod promises;
mod ranges;
mod rules;
mod suspects;
mod upstream;
mod usage;

pub use case::{Case, Site, Symptom};
pub use precedent::Precedent;
pub use suspects::Doubt;

use super::Subject;
use super::replay::Replay;
use super::workers::Search;
use crate::harden::lane::Brief;
use crate::severity::Severity;
use forge_search::plan::Plan;
use rules::{Conduct, Excuse};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use usage::Usage;

const EXAMPLES: usize = 4;
/// A library that means to panic in this many places most likely means the next one too, unless its code is new.
const PANICS_THAT_MAKE_A_HABIT: usize = 10;

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("it is a literal"));
        &*PATTERN
    }};
}
use pattern;

/// The witnesses of a failure at one place, best first.
pub type Failure<'a> = Vec<(Severity, Case<'a>)>;

pub struct Verdicts<'a> {
    /// Worst first. A bug is the failures that share a root cause.
    pub bugs: Vec<Vec<Failure<'a>>>,
    /// One witness for each root cause that is locked only on request.
    pub suspects: Vec<(Doubt, Severity, Case<'a>)>,
    /// One failure for each place that is only noted.
    excused: Vec<(Excuse, Case<'a>)>,
}

/// A file, a line, and whether that stands for its whole function.
type Place = (String, usize, bool);

pub fn weigh<'a>(brief: &Brief<'_>, subject: &'a Subject<'a>, plan: &Plan, search: &'a Search) -> Verdicts<'a> {
    let cases = |witnesses: &'a [_]| witnesses.iter().filter_map(|witness| Case::new(subject, plan, witness));
    let open: BTreeSet<Place> = cases(&search.unfixed).map(|case| place(&case)).collect();
    let runaways = cases(&search.found).filter(|case| matches!(case.symptom, Symptom::Hang | Symptom::Memory));
    let scaling: BTreeSet<_> =
        runaways.filter(|case| case.has_huge_number).map(|case| case.operation.function).collect();
    let mut failures: BTreeMap<Place, Failure<'a>> = BTreeMap::new();
    let mut excused: BTreeMap<Place, (Excuse, Case<'a>)> = BTreeMap::new();
    let precedents = Vec::from_iter(Replay::all(brief).filter_map(|replay| replay.precedent));
    let (usage, is_new) = (Usage::of(subject), |case: &Case<'_>| plan.ops[case.witness.fault.op].reaches_change);
    let follows_a_fix = |case: &Case<'_>| precedents.iter().any(|earlier| earlier.overrules(case, brief));
    for case in cases(&search.found).filter(|case| !open.contains(&place(case))) {
        let conduct = Conduct {
            scales: scaling.contains(&case.operation.function),
            can_succeed: search.succeeded.contains(&case.witness.fault.op),
        };
        let unusual = if is_new(&case) { None } else { usage.excuse(&case) };
        let verdict = match rules::judge(&case, conduct).and_then(|severity| unusual.map_or(Ok(severity), Err)) {
            Err(_) if follows_a_fix(&case) => Ok(rules::severity(&case)),
            verdict => verdict,
        };
        match verdict {
            Ok(severity) => failures.entry(place(&case)).or_default().push((severity, case)),
            Err(excuse) => drop(excused.entry(place(&case)).or_insert((excuse, case))),
        }
    }
    excused.retain(|place, _| !failures.contains_key(place));
    if excused.values().filter(|(excuse, _)| excuse.shows_trust()).count() >= PANICS_THAT_MAKE_A_HABIT {
        let is_doubtful = |case: &Case<'_>| rules::is_doubtful(case) && !is_new(case);
        let doubtful = failures.extract_if(.., |_, failure| failure.iter().all(|(_, case)| is_doubtful(case)));
        excused.extend(doubtful.map(|(place, mut failure)| (place, (Excuse::Habit, failure.swap_remove(0).1))));
    }
    let doubt = |case: &Case<'_>| usage.doubt(case).filter(|_| !is_new(case) && !follows_a_fix(case));
    let mut failures: Vec<Failure<'a>> = failures.into_values().collect();
    let rank = |(severity, case): &(Severity, Case<'a>)| (doubt(case).is_some(), Reverse(*severity), length(case));
    failures.iter_mut().for_each(|failure| failure.sort_by_cached_key(rank));
    failures.sort_by_cached_key(|failure| rank(&failure[0]));
    let (mut bugs, mut suspects) = (Vec::new(), Vec::new());
    for mut bug in by_root_cause(failures) {
        match doubt(&bug[0][0].1).filter(|_| !brief.locks_suspects) {
            None => bugs.push(bug),
            Some(doubt) => {
                let (severity, case) = bug[0].swap_remove(0);
                suspects.push((doubt, severity, case));
            }
        }
    }
    Verdicts { bugs, suspects, excused: excused.into_values().collect() }
}

/// Each bug starts with the first of its failures.
fn by_root_cause<'a>(failures: Vec<Failure<'a>>) -> Vec<Vec<Failure<'a>>> {
    let mut bugs: Vec<Vec<Failure<'a>>> = Vec::new();
    for failure in failures {
        let is_kin = |bug: &Vec<Failure<'a>>| bug.iter().any(|other| causes::are_one(&other[0].1, &failure[0].1));
        let place = bugs.iter().position(is_kin).unwrap_or(bugs.len());
        // It may be the link between two bugs that had seemed distinct.
        let mut joined: Vec<Failure<'a>> = bugs.extract_if(place.., |bug| is_kin(bug)).flatten().collect();
        joined.push(failure);
        bugs.insert(place, joined);
    }
    bugs
}

impl Verdicts<'_> {
    /// The verdict on one witness, from a run that locks suspects.
    pub fn of(&self, case: &Case<'_>) -> &'static str {
        let mut locked = self.bugs.iter().flatten().flatten();
        if !locked.any(|(_, other)| std::ptr::eq(other.witness, case.witness)) {
            return "note";
        }
        if Usage::of(case.subject).doubt(case).is_some() { "suspect" } else { "finding" }
    }

    pub fn precedent(&self, case: &Case<'_>) -> Precedent {
        Precedent::of(case, self.excused.iter().map(|(_, other)| other))
    }

    pub fn notes(&self, package: &str) -> Vec<String> {
        let mut by_excuse: BTreeMap<Excuse, Vec<String>> = BTreeMap::new();
        self.excused.iter().for_each(|(excuse, case)| by_excuse.entry(*excuse).or_default().push(example(case)));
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
}

fn example(case: &Case<'_>) -> String {
    format!("`{}` at {}:{}", case.function.label(), case.site().file, case.site().line)
}

pub fn place(case: &Case<'_>) -> Place {
    let start =
        |site: &Site| (site.file.clone(), case.item_of(site).map_or(site.line, |item| *item.lines.start()), true);
    match case.symptom {
        // A recursion is caught at any of its functions, so the one that comes first in the source stands for it.
        Symptom::StackOverflow => {
            let recurs = |site: &&Site| case.frames.iter().filter(|other| other == site).count() > 2;
            start(case.frames.iter().filter(recurs).min().unwrap_or(case.site()))
        }
        Symptom::Hang | Symptom::Memory | Symptom::RoundTrip => start(case.site()),
        _ => (case.site().file.clone(), case.site().line, false),
    }
}

pub fn length(case: &Case<'_>) -> usize {
    let mut calls = 0;
    case.witness.program.each_call(&mut |_| calls += 1);
    calls * 20 + case.witness.program.size() + usize::from(case.has_huge_number) * 30
}
