//! The built-in Breaker for Rust.
//!
//! It reads a library's API, compiles every call that it can write into one harness, searches for programs that fail,
//! writes those that show a bug out as tests, and lists the rest as leads.

mod api;
mod bisect;
mod catalog;
mod confirm;
mod features;
mod finding;
mod harness;
mod judge;
mod modules;
mod package;
mod plan;
mod reach;
mod record;
mod regression;
mod replay;
mod source;
mod toolchain;
mod workers;
mod write;

use super::Aim;
use crate::error::{Error, Result};
use crate::harden::lane::{Attack, Brief};
use crate::process;
use api::Api;
use catalog::Catalog;
use finding::Draft;
use package::Package;
use replay::Replay;
use source::Sources;
use std::time::Duration;
use toolchain::Toolchain;

/// A library, and all that is known about it before the search.
struct Subject<'a> {
    package: &'a Package,
    api: Api,
    sources: Sources,
    catalog: Catalog,
}

impl<'a> Subject<'a> {
    fn read(toolchain: &Toolchain<'_>, package: &'a Package) -> Result<Self> {
        let api = harness::read_api(toolchain, package)?;
        let sources = Sources::read(toolchain.brief.workspace, &package.dir, &package.local_dependencies);
        Ok(Self { package, catalog: catalog::build(&api, &sources), api, sources })
    }
}

pub(super) fn attack_workspace(brief: &Brief<'_>, aim: Aim) -> Result<Attack> {
    let mut packages = package::libraries(brief)?;
    let toolchain = Toolchain::new(brief, &packages)?;
    if aim == Aim::EarlierFindings {
        packages.retain(|package| Replay::all(brief).any(|replay| replay.may_call(&package.library)));
    }
    let shares: Vec<u32> = packages.iter().map(|package| if package.is_changed(brief) { 8 } else { 1 }).collect();
    let (mut attack, mut failures) = (Attack::default(), Vec::new());
    for (package, share) in packages.iter().zip(&shares) {
        let budget = brief.budget * *share / shares.iter().sum();
        if let Err(error) = attack_library(&toolchain, package, aim, budget, &mut attack) {
            process::check_interrupt()?;
            attack.notes.push(format!("{} was not searched: {error}", package.name));
            failures.push(error);
        }
    }
    if failures.len() == packages.len() {
        return Err(failures.into_iter().next().unwrap_or_else(nothing_to_call));
    }
    Ok(attack)
}

fn nothing_to_call() -> Error {
    Error::new("the built-in Breaker calls a library's public API, and found no library to attack")
        .remedy("move the logic to src/lib.rs, or name another lane with `--breaker`")
}

fn attack_library(
    toolchain: &Toolchain<'_>,
    package: &Package,
    aim: Aim,
    budget: Duration,
    attack: &mut Attack,
) -> Result<()> {
    let brief = toolchain.brief;
    let say = |doing: &str| (brief.progress)(&format!("{doing} {}", package.name));
    say("reading the API of");
    let (engine, subject) = std::thread::scope(|scope| {
        let engine = scope.spawn(|| toolchain.engine());
        let subject = Subject::read(toolchain, package);
        (engine.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), subject)
    });
    let mut subject = subject?;
    say("building a harness for");
    let program = harness::build(toolchain, &engine?, &mut subject)?;
    say("searching");
    let plan = plan::make(brief, &subject, aim);
    let search = workers::search(brief, &program, &plan, budget)?;
    attack.notes.extend(match aim {
        Aim::WholeApi => reach::describe(&subject, &plan, &search),
        Aim::EarlierFindings => reach::losses(&subject, Replay::all(brief)),
    });
    let verdicts = judge::classify(brief, &subject, &plan, &search, |cases| {
        regression::returned_at_the_base(brief, &subject, cases, &mut attack.notes)
    })?;
    say("writing tests for");
    confirm::findings(toolchain, &subject, &verdicts, attack)?;
    attack
        .leads
        .extend(verdicts.leads.iter().map(|(rule, case)| Draft::new(case).lead(rule.reason(), rule.strength())));
    for text in brief.earlier.iter().map(|earlier| &earlier.replay) {
        let replay = Replay::parse(text).map(|replay| replay.respelled(&subject));
        let Some(replay) = replay.filter(|replay| replay.is_in_reach(&subject)) else { continue };
        attack.revisited.push(text.clone());
        attack.unfixed.extend(replay.still_panics(&subject, &search).then(|| text.clone()));
    }
    Ok(())
}
