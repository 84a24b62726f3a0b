//! Says how much of the API the search called, and why it did not call the rest.

use super::Subject;
use super::catalog::Omission;
use super::replay::Replay;
use super::workers::Search;
use forge_search::plan::Plan;
use std::collections::{BTreeMap, BTreeSet};

const EXAMPLES: usize = 3;

pub fn describe(subject: &Subject<'_>, plan: &Plan, search: &Search) -> Vec<String> {
    let Subject { package, api, catalog, .. } = subject;
    let function_of = |op: usize| catalog.operations.get(op)?.function;
    let reached: BTreeSet<usize> = search.reached.iter().filter_map(|&op| function_of(op)).collect();
    let aimed_at: BTreeSet<usize> =
        (0..plan.ops.len()).filter(|&op| plan.ops[op].weight > 0).filter_map(function_of).collect();
    let mut missed: BTreeMap<Omission, Vec<String>> = BTreeMap::new();
    for (index, omission) in catalog.functions.iter().filter(|(index, _)| !reached.contains(index)) {
        let otherwise = if aimed_at.contains(index) { Omission::NoValidArguments } else { Omission::OutOfFocus };
        missed.entry(omission.unwrap_or(otherwise)).or_default().push(format!("`{}`", api.functions[*index].label()));
    }
    let (name, called, all, runs) = (&package.name, reached.len(), catalog.functions.len(), search.runs);
    if all == 0 {
        let remedy = "if it has some behind a feature, turn that on with `runner.cargo.args` in the config";
        return vec![format!("{name}: nothing was searched, since it has no public functions of its own; {remedy}")];
    }
    let ending = if search.saturated && runs > 0 { ", and stopped early with nothing new to try" } else { "" };
    let share = called * 100 / all;
    let summary = format!("{name}: called {called} of {all} public functions ({share}%) in {runs} runs{ending}");
    let on_change = (search.work_on_change > 0)
        .then(|| format!("{name}: {}% of the search went to changed code", search.work_on_change * 100 / search.work));
    let reason = |(omission, mut labels): (Omission, Vec<String>)| {
        let count = labels.len();
        labels.dedup();
        labels.truncate(EXAMPLES);
        let more = if count > labels.len() { ", …" } else { "" };
        format!("{name}: {count} not called, {}: {}{more}", omission.describe(), labels.join(", "))
    };
    std::iter::once(summary).chain(on_change).chain(missed.into_iter().map(reason)).collect()
}

/// Says which functions of earlier findings are no longer called, and why.
pub fn losses(subject: &Subject<'_>, earlier: impl Iterator<Item = Replay>) -> Vec<String> {
    let Subject { package, api, catalog, .. } = subject;
    let earlier = Vec::from_iter(earlier);
    let loss = |label: &str| {
        let named = catalog.functions.iter().filter(|(index, _)| api.functions[**index].label() == label);
        let omissions: Vec<Omission> = named.map(|(_, omission)| *omission).collect::<Option<_>>()?;
        let reason = omissions.first().map_or("not in rustdoc's output", |omission| omission.describe());
        Some(format!("{}: `{label}` is not called: {reason}", package.name))
    };
    let labels: BTreeSet<&str> = earlier.iter().flat_map(|replay| replay.labels(&package.library)).collect();
    labels.into_iter().filter_map(loss).collect()
}
