//! Sorts the failures that the search found into bugs, one for each root cause, and leads.
//!
//! A failure is a bug unless a [`Rule`] applies to it. Changed code is held to more: the rules that only raise a doubt do
//! not count there, and no rule does for a call that returned before the change.

mod case;
mod causes;
mod docs;
mod precedent;
mod rules;

pub use case::{Case, Symptom};
pub use precedent::Precedent;
pub use rules::{Rule, Strength, applying_to};

use super::Subject;
use super::replay::Replay;
use super::workers::Search;
use crate::error::Result;
use crate::harden::lane::Brief;
use forge_search::plan::Plan;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("it is a literal"));
        &*PATTERN
    }};
}
use pattern;

/// The cases that fail at one place, best first.
pub type Failure<'a> = Vec<Case<'a>>;

pub struct Verdicts<'a> {
    /// Worst first. A bug is the failures that share a root cause.
    pub bugs: Vec<Vec<Failure<'a>>>,
    /// One case for each other place that fails, likeliest first.
    pub leads: Vec<(Rule, Case<'a>)>,
}

/// `returned_at_the_base` says, for each of the cases that it is given, whether its calls returned before the change.
pub fn classify<'a>(
    brief: &Brief<'_>,
    subject: &'a Subject<'a>,
    plan: &Plan,
    search: &'a Search,
    returned_at_the_base: impl FnOnce(&[&Case<'a>]) -> Result<Vec<bool>>,
) -> Result<Verdicts<'a>> {
    let case = |witness| Case::new(subject, plan, witness, &search.succeeded);
    let open = BTreeSet::from_iter(search.unfixed.iter().filter_map(case).map(|case| case.place()));
    let precedents = Vec::from_iter(Replay::all(brief).filter_map(|replay| replay.precedent));
    let (mut bugs, mut leads) = (Vec::new(), Vec::new());
    for case in search.found.iter().filter_map(case).filter(|case| !open.contains(&case.place())) {
        let is_changed = plan.ops[case.witness.fault.op].reaches_change;
        let counts = |rule: &Rule| match rule.strength() {
            Strength::Suspect => !is_changed && !brief.locks_suspects,
            Strength::Doubt => !is_changed,
            Strength::Convention | Strength::Contract => true,
        };
        let rule = applying_to(&case).find(counts);
        match rule.filter(|_| !precedents.iter().any(|earlier| earlier.overrules(&case, brief))) {
            Some(rule) => leads.push((rule, case)),
            None => bugs.push(case),
        }
    }
    leads.sort_by_cached_key(|(rule, case)| (rule.strength(), Reverse(case.severity()), case.length()));

    let locked = BTreeSet::from_iter(bugs.iter().map(Case::place));
    let mut routes = BTreeSet::new();
    leads.retain(|(_, case)| !locked.contains(&case.place()) && routes.insert((case.place(), case.witness.fault.op)));
    let runs_the_change = |case: &Case<'_>| case.calls().iter().any(|call| plan.ops[call.op].reaches_change);
    let candidates = Vec::from_iter(leads.iter().map(|(_, case)| case).filter(|case| runs_the_change(case)));
    let mut returned = returned_at_the_base(&candidates)?.into_iter();
    let regressions = leads.extract_if(.., |(_, case)| runs_the_change(case) && returned.next() == Some(true));
    bugs.extend(regressions.map(|(_, case)| Case { is_regression: true, ..case }));

    let mut places = BTreeSet::from_iter(bugs.iter().map(Case::place));
    leads.retain(|(_, case)| places.insert(case.place()));
    Ok(Verdicts { bugs: causes::group(by_place(bugs)), leads })
}

/// Worst first.
fn by_place(mut cases: Vec<Case<'_>>) -> Vec<Failure<'_>> {
    let order = |case: &Case<'_>| (Reverse(case.severity()), case.length());
    cases.sort_by_cached_key(order);
    let mut failures: BTreeMap<_, Failure<'_>> = BTreeMap::new();
    for case in cases {
        failures.entry(case.place()).or_default().push(case);
    }
    let mut failures = Vec::from_iter(failures.into_values());
    failures.sort_by_cached_key(|failure| order(&failure[0]));
    failures
}

impl Verdicts<'_> {
    pub fn precedent(&self, case: &Case<'_>) -> Precedent {
        Precedent::of(case, self.leads.iter().map(|(_, other)| other))
    }
}
