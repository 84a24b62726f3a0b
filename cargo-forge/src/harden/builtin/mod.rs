//! The Breaker that needs no model: `forge_search`, and for each language a way to read, call and judge an API.

mod piped;
mod programs;
mod runs;
mod rust;

use super::lane::{Attack, Breaker, Brief, Feedback, Hypothesis, Layout};
use crate::error::{Error, Result};
use crate::locks::Project;
use crate::seal::rust::package as manifest;
use crate::tree::Tree;
use forge_lock::rust::STACK as CARGO;
use std::collections::HashSet;

pub struct Builtin;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    WholeApi,
    EarlierFindings,
}

fn search(brief: &Brief<'_>, aim: Aim) -> Result<Attack> {
    let mut attack = if brief.stack == CARGO { rust::attack_workspace(brief, aim) } else { piped::attack(brief, aim) }?;
    attack.hypotheses.sort_by_key(|hypothesis| std::cmp::Reverse(hypothesis.severity));
    attack.leads.sort_by_key(|lead| lead.rank);
    Ok(attack)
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
        let is_one = |project: &&Project| match project.stack.name() {
            CARGO => workspaces.insert(workspace(project)),
            stack => piped::Language::of(stack).is_some(),
        };
        let targets: Vec<Project> = projects.iter().filter(is_one).cloned().collect();
        match targets.is_empty() {
            true => {
                Err(Error::new("the built-in Breaker attacks Rust, Go, Python and JavaScript, and there is none here")
                    .remedy("name an agent or a model, such as `--breaker claude` or `--breaker ollama:MODEL`"))
            }
            false => Ok(targets),
        }
    }

    fn attack(&self, brief: &Brief<'_>) -> Result<Attack> {
        search(brief, Aim::WholeApi)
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
        let attack = search(brief, Aim::EarlierFindings).unwrap_or_else(unsearched);
        Ok(Attack { objection: objection(&attack, fixed), ..attack })
    }
}

fn objection(attack: &Attack, fixed: &[Hypothesis]) -> Option<String> {
    if let Some(lost) = fixed.iter().find(|claim| !attack.revisited.contains(&claim.replay)) {
        return Some(format!(
            "the built-in Breaker can no longer make the calls of \"{}\", so that fix cannot be checked; \
             keep them public, visible in the docs, and away from files, processes and the network\n{}",
            lost.title,
            attack.notes.join("\n")
        ));
    }
    let Hypothesis { title, input, .. } = fixed.iter().find(|claim| attack.unfixed.contains(&claim.replay))?;
    Some(format!("the test of \"{title}\" passes, but its calls still fail in another program: {input}"))
}
