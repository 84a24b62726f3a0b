//! Tells the search where to spend its time, runs it on every core, and says what it reached.

use super::catalog::{Operation, Ty};
use super::executor::{Piped, Tally};
use super::material::Material;
use super::replay::Earlier;
use super::sources::Item;
use super::{Function, Language, Subject};
use crate::error::{Context, Error, Result};
use crate::harden::builtin::Aim;
use crate::{files, paths, threads};
use forge_search::event::{Event, FailingCase, Progress};
use forge_search::plan::Plan;
use forge_search::search::Share;
use forge_search::wire::Wire;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

const MOST_WORDS: usize = 6000;
const EXAMPLES: usize = 3;

pub struct Search {
    pub plan: &'static Plan,
    pub found: Vec<FailingCase>,
    /// Findings of earlier rounds that still fail.
    pub unfixed: Vec<FailingCase>,
    pub tally: Tally,
    progress: Progress,
}

impl Subject<'_> {
    pub(super) fn function(&self, op: usize) -> Option<&Function> {
        self.api.functions.get(self.api.catalog.operations[op].function.as_ref()?)
    }
}

fn plan(subject: &Subject<'_>, material: &Material, earlier: &[Earlier], aim: Aim) -> Plan {
    let Subject { brief, sources, api, .. } = subject;
    let words = BTreeSet::from_iter(material.words.values().flatten());
    let mut plan = Plan {
        words: words.iter().step_by(words.len() / MOST_WORDS + 1).map(|word| word.as_bytes().to_vec()).collect(),
        numbers: material.numerals.iter().filter_map(|numeral| numeral.parse().ok()).collect(),
        floats: material.numerals.iter().filter(|it| it.contains('.')).filter_map(|it| it.parse().ok()).collect(),
        earlier: earlier.iter().map(|it| it.program.clone()).collect(),
        examples: api.examples.clone(),
        ..api.catalog.outline()
    };
    let is_changed = |item: &Item| {
        let mut hunks = brief.changed.iter().filter(|(file, _)| *file == item.file);
        hunks.any(|(_, lines)| lines.start() <= item.lines.end() && item.lines.start() <= lines.end())
    };
    let changed = sources.with_callers(&is_changed);
    let is_all = brief.focus.is_empty() || brief.focus.iter().any(|path| paths::below(path, brief.project).is_some());
    let in_focus =
        sources.with_callers(&|item| !is_all && brief.focus.iter().any(|it| paths::below(it, &item.file).is_some()));
    let numbers = |words: &BTreeSet<String>| {
        Vec::from_iter(
            words.iter().filter_map(|word| plan.words.binary_search_by(|it| it[..].cmp(word.as_bytes())).ok()),
        )
    };
    let own_words = BTreeMap::from_iter(material.words.iter().map(|(file, words)| (file, numbers(words))));
    for (number, (op, operation)) in plan.ops.iter_mut().zip(&api.catalog.operations).enumerate() {
        let Some(function) = subject.function(number) else { continue };
        let among = |items: &BTreeSet<usize>| function.item.is_some_and(|item| items.contains(&item));
        let is_a_target = match aim {
            Aim::WholeApi => is_all || among(&in_focus),
            Aim::EarlierFindings => {
                earlier.iter().any(|it| it.calls(&api.catalog).any(|key| Some(key) == operation.function.as_ref()))
            }
        };
        if is_a_target {
            (op.weight, op.reaches_change) = (weight(operation, function), among(&changed));
        }
        op.words = function.item.and_then(|item| own_words.get(&sources.items[item].file)).cloned().unwrap_or_default();
    }
    plan
}

fn weight(operation: &Operation, function: &Function) -> u32 {
    let reads_content = operation.params.iter().any(|ty| ty.has(&|ty| matches!(ty, Ty::Text | Ty::Bytes)));
    let weight = if reads_content { 4 } else { 1 + u32::from(!operation.params.is_empty()) };
    // Only a documented call can give a finding, and most input comes in through those that a guide shows.
    weight * if function.is_documented { 4 } else { 1 } * if function.is_in_a_guide && reads_content { 8 } else { 1 }
}

pub fn run(subject: &Subject<'_>, material: &Material, earlier: &[Earlier], aim: Aim) -> Result<Search> {
    let brief = subject.brief;
    // The engine wants a plan that lasts as long as the process.
    let plan: &'static Plan = Box::leak(Box::new(plan(subject, material, earlier, aim)));
    let (end, workers) = (Instant::now() + brief.budget, brief.jobs.max(1));
    let search = |&worker: &usize| -> Result<(Vec<Event>, Tally)> {
        let (dir, mut executor) = (files::scratch_dir("search")?, Piped::new(subject, plan));
        let share = Share { seed: brief.seed.wrapping_add(u64::from(brief.round) << 32), worker, workers };
        forge_search::search::run(plan, &mut executor, dir.path(), &[], share, end).cannot(|| "search".into())?;
        Ok((Event::decode_all(&std::fs::read(dir.path().join("log")).unwrap_or_default()), executor.tally))
    };
    let progress = Progress { saturated: true, ..Progress::default() };
    let mut all = Search { plan, found: Vec::new(), unfixed: Vec::new(), tally: Tally::default(), progress };
    for result in threads::map(&Vec::from_iter(0..workers), workers, search) {
        let ((events, tally), mut last) = (result?, Progress::default());
        for event in events {
            match event {
                Event::Found(witness) => all.found.push(witness),
                Event::Unfixed(witness) => all.unfixed.push(witness),
                Event::Progress(progress) => last = progress,
                _ => {}
            }
        }
        all.tally.absorb(tally);
        all.progress.runs += last.runs;
        all.progress.work += last.work;
        all.progress.work_on_change += last.work_on_change;
        all.progress.saturated &= last.saturated;
    }
    Ok(all)
}

impl Search {
    /// How much of the API was called, and why the rest was not. To have called nothing is an error.
    pub fn describe(&self, subject: &Subject<'_>, aim: Aim) -> Result<Vec<String>> {
        let (api, name) =
            (&subject.api, if subject.brief.project.is_empty() { subject.brief.stack } else { subject.brief.project });
        if api.functions.is_empty() {
            let problems: String = api.problems.iter().take(EXAMPLES).map(|problem| format!("\n{problem}")).collect();
            let remedy = match subject.language {
                Language::Go => "name an internal package with `--path`, or another lane with `--breaker`",
                _ => "name the modules to attack with `--path`, or another lane with `--breaker`",
            };
            return Err(
                Error::new(format!("the built-in Breaker found no public function to call{problems}")).remedy(remedy)
            );
        }
        if self.progress.runs == 0 && !self.progress.saturated && aim == Aim::WholeApi {
            return Err(Error::new("the built-in Breaker's time ran out before it had tried anything")
                .remedy("raise `--budget`"));
        }
        let mut missed: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut ops: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for (op, operation) in api.catalog.operations.iter().enumerate() {
            operation.function.iter().for_each(|key| ops.entry(key).or_default().push(op));
        }
        for (key, function) in &api.functions {
            let any = |test: &dyn Fn(usize) -> bool| ops.get(key).is_some_and(|ops| ops.iter().any(|&op| test(op)));
            let reason = if api.with_effects.contains(key) || any(&|op| self.tally.records[op].has_effects) {
                "since they touch files, processes or the network, or wait"
            } else if any(&|op| self.tally.records[op].calls > 0) {
                continue;
            } else if ops.contains_key(key) && !any(&|op| self.plan.ops[op].weight > 0) {
                "since they are outside the focus"
            } else {
                "since no arguments were found for them in time"
            };
            missed.entry(reason).or_default().push(format!("`{}`", function.label));
        }
        let (all, Progress { runs, work, work_on_change, saturated, .. }) = (api.functions.len(), self.progress);
        let called = all - missed.values().map(Vec::len).sum::<usize>();
        let ending = if saturated && runs > 0 { ", and stopped early with nothing new to try" } else { "" };
        let mut notes =
            vec![format!("called {called} of {all} public functions ({}%) in {runs} runs{ending}", called * 100 / all)];
        notes.extend(
            (work_on_change > 0)
                .then(|| format!("{}% of the search went to changed code", work_on_change * 100 / work)),
        );
        for (reason, labels) in missed {
            let more = if labels.len() > EXAMPLES { ", …" } else { "" };
            notes.push(format!(
                "{} not called, {reason}: {}{more}",
                labels.len(),
                labels[..labels.len().min(EXAMPLES)].join(", ")
            ));
        }
        notes.extend(api.problems.iter().take(EXAMPLES).cloned());
        notes.extend(
            api.problems.get(EXAMPLES..).filter(|it| !it.is_empty()).map(|it| format!("nor were {} more", it.len())),
        );
        Ok(notes.into_iter().filter(|_| aim == Aim::WholeApi).map(|note| format!("{name}: {note}")).collect())
    }
}
