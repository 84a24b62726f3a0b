//! The Breaker that needs no model.
//!
//! It reads a library's API, compiles every call that it can write into one harness, searches for programs that fail,
//! sets aside those that misuse the API, and writes the rest out as tests.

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
mod replay;
// The search harness compiles this too, and each side uses parts that the other does not.
#[allow(dead_code)]
#[path = "../../../bundle/breaker/shared/mod.rs"]
mod shared;
mod source;
mod toolchain;
mod workers;
mod write;

use super::lane::{Attack, Breaker, Brief, Feedback, Hypothesis, Layout};
use crate::error::{Error, Result};
use crate::locks::Project;
use crate::process;
use crate::seal::rust::package as manifest;
use crate::tree::Tree;
use api::Api;
use catalog::Catalog;
use package::Package;
use plan::Aim;
use replay::Replay;
use source::Sources;
use std::collections::HashSet;
use std::time::Duration;
use toolchain::Toolchain;

/// The report shows only the first notes, and those should include the share of the API that was reached.
const LEADING_NOTES_ON_SUSPECTS: usize = 7;

pub struct Builtin;

/// A library, and all that is known about it before the search.
struct Subject<'a> {
    package: &'a Package,
    api: Api,
    sources: Sources,
    catalog: Catalog,
}

impl Breaker for Builtin {
    fn name(&self) -> &str {
        super::lanes::BUILTIN
    }

    /// It takes on a whole Cargo workspace, so one member stands for each.
    fn targets(&self, tree: &Tree, projects: &[Project]) -> Result<Vec<Project>> {
        let mut workspaces = HashSet::new();
        let workspace =
            |member: &Project| manifest::Package::load(tree, &member.dir).ok().map(|it| it.workspace.0.clone());
        let packages = projects.iter().filter(|project| project.stack.name() == forge_lock::rust::STACK);
        let leaders: Vec<Project> = packages.filter(|member| workspaces.insert(workspace(member))).cloned().collect();
        match leaders.is_empty() {
            true => Err(Error::new("the built-in Breaker attacks Rust libraries, and there is none here")
                .remedy("name an agent or a model, such as `--breaker claude` or `--breaker ollama:MODEL`")),
            false => Ok(leaders),
        }
    }

    fn attack(&self, brief: &Brief<'_>) -> Result<Attack> {
        attack_workspace(brief, Aim::WholeApi)
    }

    /// Each test has been built alone, so one that does not build among its module's gets a file of its own.
    fn repair(&self, _brief: &Brief<'_>, feedback: &Feedback) -> Result<Attack> {
        let alone = |(claim, _): &(Hypothesis, String)| Hypothesis { layout: Layout::default(), ..claim.clone() };
        let shared = feedback.refused.iter().filter(|(claim, _)| claim.file_text() != claim.test);
        Ok(Attack { hypotheses: shared.map(alone).collect(), ..Attack::default() })
    }

    fn revisits(&self) -> bool {
        true
    }

    fn revisit(&self, brief: &Brief<'_>, fixed: &[Hypothesis]) -> Result<Attack> {
        let unsearched = |error: Error| Attack { notes: vec![error.message], ..Attack::default() };
        let attack = attack_workspace(brief, Aim::EarlierFindings).unwrap_or_else(unsearched);
        Ok(Attack { objection: objection(&attack, fixed), ..attack })
    }
}

fn objection(attack: &Attack, fixed: &[Hypothesis]) -> Option<String> {
    if let Some(lost) = fixed.iter().find(|claim| !attack.revisited.contains(&claim.replay)) {
        return Some(format!(
            "the built-in Breaker can no longer make the calls of \"{}\", so that fix cannot be checked; \
             keep them public, visible to rustdoc, and away from files, processes and the network\n{}",
            lost.title,
            attack.notes.join("\n")
        ));
    }
    let Hypothesis { title, input, .. } = fixed.iter().find(|claim| attack.unfixed.contains(&claim.replay))?;
    Some(format!("the test of \"{title}\" passes, but its calls still panic in another program: {input}"))
}

fn attack_workspace(brief: &Brief<'_>, aim: Aim) -> Result<Attack> {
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
    attack.hypotheses.sort_by_key(|hypothesis| std::cmp::Reverse(hypothesis.severity));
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
    let (engine, api) = std::thread::scope(|scope| {
        let engine = scope.spawn(|| toolchain.engine());
        let api = harness::read_api(toolchain, package);
        (engine.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), api)
    });
    let (api, sources) = (api?, Sources::read(brief.workspace, &package.dir, &package.local_dependencies));
    let mut subject = Subject { package, catalog: catalog::build(&api, &sources), api, sources };
    say("building a harness for");
    let program = harness::build(toolchain, &engine?, &mut subject)?;
    say("searching");
    let plan = plan::make(brief, &subject, aim);
    let search = workers::search(brief, &program, &plan, budget)?;
    let verdicts = judge::weigh(brief, &subject, &plan, &search);
    say("writing tests for");
    let suspects = finding::suspects(&package.name, &verdicts);
    let (leading, trailing) = suspects.split_at(suspects.len().min(LEADING_NOTES_ON_SUSPECTS));
    attack.notes.extend(match aim {
        Aim::WholeApi => [leading, &reach::describe(&subject, &plan, &search), trailing].concat(),
        Aim::EarlierFindings => reach::losses(&subject, Replay::all(brief)),
    });
    confirm::findings(toolchain, &subject, &verdicts, attack)?;
    if aim == Aim::WholeApi {
        attack.notes.extend(verdicts.notes(&package.name));
    }
    for text in brief.earlier.iter().map(|earlier| &earlier.replay) {
        let replay = Replay::parse(text).map(|replay| replay.respelled(&subject));
        let Some(replay) = replay.filter(|replay| replay.is_in_reach(&subject)) else { continue };
        attack.revisited.push(text.clone());
        attack.unfixed.extend(replay.still_panics(&subject, &search).then(|| text.clone()));
    }
    Ok(())
}
