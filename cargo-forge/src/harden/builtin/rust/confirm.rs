//! Builds and runs each test as `cargo test` would, and keeps for each bug the first that fails.
//!
//! The search runs optimised code, holds every borrow for ever and shares a process between programs. A test does not.

use super::features::Features;
use super::finding::Draft;
use super::judge::{Failure, Strength, Verdicts};
use super::package::Package;
use super::toolchain::{self, Build, Toolchain};
use super::write::Guard;
use super::{Subject, modules};
use crate::error::Result;
use crate::files;
use crate::harden::lane::{Attack, Hypothesis, Lead};
use crate::process::{self, Ending, Limits};
use crate::report::count;
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

/// For one library and one round. The next round brings up the rest.
const MOST_FINDINGS: usize = 12;
const TESTS_PER_FINDING: usize = 10;
const ATTEMPTS: usize = 3;
const TEST_TIME: Duration = Duration::from_secs(60);

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Passes,
    Fails,
    KillsTheBinary {
        overflows_the_stack: bool,
    },
    /// It did not compile, ran out of time, or exited in the middle.
    Unknown,
}

pub fn findings(
    toolchain: &Toolchain<'_>,
    subject: &Subject<'_>,
    verdicts: &Verdicts<'_>,
    attack: &mut Attack,
) -> Result<()> {
    let (locked, bugs): (Vec<_>, Vec<_>) =
        verdicts.bugs.iter().partition(|bug| Draft::new(&bug[0][0]).is_shown_by(toolchain.brief.failing));
    let (name, (tried, waiting)) = (&subject.package.name, bugs.split_at(bugs.len().min(MOST_FINDINGS)));
    if !locked.is_empty() {
        attack.notes.push(format!(
            "{name}: {} again, with a locked test that still fails",
            count(locked.len(), "bug") + " found"
        ));
    }
    let mut found: Vec<(Hypothesis, Vec<Draft<'_>>)> = Vec::new();
    let failures: Vec<&Failure<'_>> = tried.iter().flat_map(|bug| bug.iter().take(TESTS_PER_FINDING)).collect();
    let mut outcomes = confirm(toolchain, subject, &failures)?.into_iter();
    for bug in tried {
        let mut drafts =
            outcomes.by_ref().take(bug.len().min(TESTS_PER_FINDING)).flatten().collect::<Vec<_>>().into_iter();
        let Some(first) = drafts.next() else {
            attack
                .leads
                .push(Draft::new(&bug[0][0]).lead("it failed only in the search, and not as a test", Strength::Doubt));
            continue;
        };
        let taken = || attack.hypotheses.iter().chain(toolchain.brief.earlier).chain(found.iter().map(|(it, _)| it));
        let is_free = |slug: &String| taken().all(|other| other.slug != *slug);
        let numbered = (2..).map(|number| format!("{}_{number}", first.name()));
        let slug = std::iter::once(first.name()).chain(numbered).find(is_free).unwrap_or_default();
        let others: Vec<Draft<'_>> = drafts.filter(|other| other.guard == first.guard).collect();
        let hypothesis = first.hypothesis(slug, &others, verdicts.precedent(first.case));
        found.push((hypothesis, std::iter::once(first).chain(others).collect()));
    }
    attack.hypotheses.extend(modules::grouped(found));
    if !waiting.is_empty() {
        attack.notes.push(format!("{name}: {} lesser findings wait until these are fixed", waiting.len()));
    }
    let lead = |bug: &&Vec<Failure<'_>>| Draft::new(&bug[0][0]).lead("worse findings come first", Strength::Suspect);
    attack.leads.extend(waiting.iter().map(|bug| Lead { is_suspect: false, ..lead(bug) }));
    Ok(())
}

/// For each failure, the first of its witnesses that fails as a test.
fn confirm<'a>(
    toolchain: &Toolchain<'_>,
    subject: &Subject<'_>,
    failures: &[&'a Failure<'a>],
) -> Result<Vec<Option<Draft<'a>>>> {
    let drafts = |failure: &&'a Failure<'a>| failure.iter().map(Draft::new);
    let mut witnesses: Vec<_> = failures.iter().map(drafts).collect();
    let mut pending: BTreeMap<usize, Draft<'a>> = witnesses.iter_mut().filter_map(Iterator::next).enumerate().collect();
    let mut confirmed: Vec<Option<Draft<'a>>> = failures.iter().map(|_| None).collect();
    for _ in 0..ATTEMPTS {
        if pending.is_empty() {
            break;
        }
        let drafts = pending.iter().map(|(index, draft)| (*index, draft));
        let programs = build(toolchain, subject.package, &subject.package.features, drafts)??;
        for (index, draft) in std::mem::take(&mut pending) {
            match programs.get(&index).map_or(Ok(Outcome::Unknown), |program| run(toolchain, program))? {
                Outcome::Fails => confirmed[index] = Some(draft),
                Outcome::KillsTheBinary { overflows_the_stack } if draft.guard != Guard::Process => {
                    pending.insert(index, draft.contained(overflows_the_stack));
                }
                _ => pending.extend(witnesses[index].next().map(|next| (index, next))),
            }
        }
    }
    mark_those_that_need_features(toolchain, subject, &mut confirmed)?;
    Ok(confirmed)
}

/// A test that builds only with the configured features would break a plain `cargo test`.
fn mark_those_that_need_features(
    toolchain: &Toolchain<'_>,
    subject: &Subject<'_>,
    confirmed: &mut [Option<Draft<'_>>],
) -> Result<()> {
    if subject.package.features.extra.is_empty() || confirmed.iter().all(Option::is_none) {
        return Ok(());
    }
    let drafts = confirmed.iter().enumerate().filter_map(|(index, draft)| Some((index, draft.as_ref()?)));
    let plain = build(toolchain, subject.package, &Features::default(), drafts)?.unwrap_or_default();
    for (index, draft) in confirmed.iter_mut().enumerate() {
        draft.iter_mut().for_each(|draft| draft.needs_features = !plain.contains_key(&index));
    }
    Ok(())
}

/// The test binaries of the drafts that compile. The inner error says that the library itself does not.
pub fn build<'a>(
    toolchain: &Toolchain<'_>,
    package: &Package,
    features: &Features,
    drafts: impl Iterator<Item = (usize, &'a Draft<'a>)>,
) -> Result<Result<BTreeMap<usize, String>>> {
    toolchain.prepare(package, features, Build::Tests)?;
    let mut cargo = toolchain.cargo("build", package, Build::Tests);
    cargo.args(["--keep-going", "--message-format=json"]);
    for (bug, draft) in drafts {
        toolchain.write(package, Build::Tests, &format!("tests/bug_{bug}.rs"), draft.plain_test(package))?;
        cargo.arg(format!("--test=bug_{bug}"));
    }
    let finished = toolchain::run(toolchain.brief, cargo)?;
    let messages: Vec<Value> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if !messages
        .iter()
        .any(|message| message["reason"] == "compiler-artifact" && message["target"]["name"] == *package.library)
    {
        return Ok(Err(toolchain::failure(&format!("build {}", package.name), &finished.stderr)));
    }
    let program = |message: &Value| {
        let bug = message["target"]["name"].as_str()?.strip_prefix("bug_")?.parse().ok()?;
        Some((bug, message["executable"].as_str()?.to_owned()))
    };
    Ok(Ok(messages.iter().filter_map(program).collect()))
}

pub fn run(toolchain: &Toolchain<'_>, program: &str) -> Result<Outcome> {
    let (confinement, scratch) = (toolchain.brief.confinement, files::scratch_dir("confirm")?);
    let mut command = Command::new(program);
    command.arg("--test-threads=2").current_dir(scratch.path()).env("RUST_BACKTRACE", "0");
    let limits = Limits {
        time: Some(TEST_TIME),
        memory_bytes: confinement.memory_bytes.or(Some(2 << 30)),
        output_bytes: 1 << 16,
    };
    let finished = process::run(&mut confinement.wrap(command, &[scratch.path()]), &limits)?;
    Ok(match finished.ending {
        Ending::Exited(0) if finished.stdout.contains("test result: ok") => Outcome::Passes,
        Ending::Exited(0) | Ending::TimedOut => Outcome::Unknown,
        _ if finished.stdout.contains("test result: FAILED") => Outcome::Fails,
        _ => Outcome::KillsTheBinary { overflows_the_stack: finished.stderr.contains("overflowed its stack") },
    })
}
