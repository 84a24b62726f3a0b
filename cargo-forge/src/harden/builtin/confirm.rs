//! Builds and runs each test as `cargo test` would, and keeps for each bug the first that fails.
//!
//! The search runs optimised code, holds every borrow for ever and shares a process between programs. A test does not.

use super::Subject;
use super::finding::Draft;
use super::judge::Bug;
use super::toolchain::{self, Build, Toolchain};
use super::write::Guard;
use crate::error::Result;
use crate::files;
use crate::harden::lane::Attack;
use crate::process::{self, Ending, Limits};
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

/// For one library and one round. The next round brings up the rest.
const MOST_FINDINGS: usize = 12;
const ATTEMPTS: usize = 3;
const TEST_TIME: Duration = Duration::from_secs(60);

enum Outcome {
    Fails,
    KillsTheBinary,
    Unconfirmed,
}

pub fn findings(
    toolchain: &Toolchain<'_>,
    subject: &Subject<'_>,
    bugs: Vec<Bug<'_>>,
    attack: &mut Attack,
) -> Result<()> {
    let (name, tried) = (&subject.package.name, bugs.len().min(MOST_FINDINGS));
    let mut witnesses: Vec<_> =
        bugs[..tried].iter().map(|bug| bug.iter().map(|(severity, case)| Draft::new(*severity, case))).collect();
    let mut pending: BTreeMap<usize, Draft<'_>> = witnesses.iter_mut().filter_map(Iterator::next).enumerate().collect();
    let mut confirmed = BTreeMap::new();
    for _ in 0..ATTEMPTS {
        let programs = build(toolchain, subject, &pending)?;
        for (bug, mut draft) in std::mem::take(&mut pending) {
            match programs.get(&bug).map_or(Ok(Outcome::Unconfirmed), |program| run(toolchain, program))? {
                Outcome::Fails => drop(confirmed.insert(bug, draft)),
                Outcome::KillsTheBinary if draft.guard != Guard::Process => {
                    draft.guard = Guard::Process;
                    pending.insert(bug, draft);
                }
                _ => pending.extend(witnesses[bug].next().map(|next| (bug, next))),
            }
        }
    }
    for draft in confirmed.values() {
        let is_free =
            |slug: &String| attack.hypotheses.iter().chain(toolchain.brief.earlier).all(|other| other.slug != *slug);
        let numbered = (2..).map(|number| format!("{}_{number}", draft.name()));
        let slug = std::iter::once(draft.name()).chain(numbered).find(is_free).unwrap_or_default();
        attack.hypotheses.push(draft.hypothesis(slug));
    }
    for (_, bug) in bugs[..tried].iter().enumerate().filter(|(index, _)| !confirmed.contains_key(index)) {
        let (label, site) = (bug[0].1.function.label(), bug[0].1.site());
        attack
            .notes
            .push(format!("{name}: `{label}` failed at {}:{} in the search, but not as a test", site.file, site.line));
    }
    if bugs.len() > tried {
        attack.notes.push(format!("{name}: {} lesser findings wait until these are fixed", bugs.len() - tried));
    }
    Ok(())
}

/// The test binaries of the drafts that compile.
fn build(
    toolchain: &Toolchain<'_>,
    subject: &Subject<'_>,
    drafts: &BTreeMap<usize, Draft<'_>>,
) -> Result<BTreeMap<usize, String>> {
    if drafts.is_empty() {
        return Ok(BTreeMap::new());
    }
    toolchain.prepare(subject.package, Build::Tests)?;
    let mut cargo = toolchain.cargo("build", subject.package, Build::Tests);
    cargo.args(["--keep-going", "--message-format=json"]);
    for (bug, draft) in drafts {
        let path = toolchain.folder(subject.package, Build::Tests).join(format!("tests/bug_{bug}.rs"));
        files::write(&path, draft.plain_test().as_bytes())?;
        cargo.arg(format!("--test=bug_{bug}"));
    }
    let finished = toolchain::run(toolchain.brief, cargo)?;
    let messages: Vec<Value> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if !messages.iter().any(|message| {
        message["reason"] == "compiler-artifact" && message["target"]["name"] == *subject.package.library
    }) {
        return Err(toolchain::failure(&format!("build {}", subject.package.name), &finished.stderr));
    }
    let program = |message: &Value| {
        let bug = message["target"]["name"].as_str()?.strip_prefix("bug_")?.parse().ok()?;
        Some((bug, message["executable"].as_str()?.to_owned()))
    };
    Ok(messages.iter().filter_map(program).collect())
}

fn run(toolchain: &Toolchain<'_>, program: &str) -> Result<Outcome> {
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
        Ending::Exited(0) | Ending::TimedOut => Outcome::Unconfirmed,
        _ if finished.stdout.contains("test result: FAILED") => Outcome::Fails,
        _ => Outcome::KillsTheBinary,
    })
}
