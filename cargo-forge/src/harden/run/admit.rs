//! From claims to locked findings.

use super::Run;
use super::attack::{Sortie, View};
use crate::error::Result;
use crate::files::Edit;
use crate::harden::gate::{self, Gate, Refusal, Signatures};
use crate::harden::lane::Hypothesis;
use crate::harden::state::{Proven, Round, Unproven};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{self, Held, Project, Sealed, Store, Texts, Transaction};
use crate::paths;
use crate::report::tail;
use crate::stack::TestWish;
use std::collections::HashSet;

const MOST_FINDINGS: usize = 12;
/// However much a lane claims, the gate's work is bounded.
const MOST_CLAIMS: usize = 48;
const REPAIRS: usize = 2;

impl Run<'_> {
    pub(super) fn admit_all(
        &mut self,
        mut claims: Vec<(&Sortie, Hypothesis)>,
        view: &View,
        round: &mut Round,
    ) -> Result<()> {
        claims.sort_by_key(|(_, claim)| std::cmp::Reverse(claim.severity));
        let mut known = if claims.is_empty() { Signatures::default() } else { self.known_failures()? };
        for (tried, (sortie, mut claim)) in claims.into_iter().enumerate() {
            let unproven = |claim: &Hypothesis, reason: String, settled: bool| Unproven {
                lane: sortie.name.clone(),
                title: claim.title.clone(),
                input: claim.input.clone(),
                reason,
                settled,
            };
            if round.proven == MOST_FINDINGS || tried >= MOST_CLAIMS {
                round.unproven.push(unproven(&claim, "the round was full".into(), false));
                continue;
            }
            self.progress.update(&format!("round {}: proving: {}", round.number, claim.title));
            let mut verdict = self.admit(sortie, &claim, round.number, &mut known)?;
            for _ in 0..REPAIRS {
                let Err(refusal @ (Refusal::DoesNotBuild(_) | Refusal::Errored(_) | Refusal::NoTest)) = &verdict else {
                    break;
                };
                let mended =
                    self.fly(sortie, view, round.number, Some((&claim, &refusal.to_string()))).unwrap_or_default();
                self.state.cost_usd += mended.cost_usd;
                let Some(next) = mended.hypotheses.into_iter().next() else { break };
                (verdict, claim) = (self.admit(sortie, &next, round.number, &mut known)?, next);
            }
            match verdict {
                Ok(finding) => {
                    self.say(&format!(
                        "round {}: proven, {}: {}",
                        round.number,
                        finding.claim.severity.as_str(),
                        finding.claim.title
                    ));
                    self.state.findings.push(finding);
                    round.proven += 1;
                }
                Err(refusal) => {
                    self.say(&format!("round {}: turned away: {}: {refusal}", round.number, claim.title));
                    round.unproven.push(unproven(
                        &claim,
                        self.isolation.redact(&refusal.to_string()),
                        refusal.is_dry(),
                    ));
                }
            }
        }
        Ok(())
    }

    fn known_failures(&self) -> Result<Signatures> {
        let tree = self.work.sync(&self.state.current)?;
        let measured = self.standing.is_none().then(|| self.run_locked(&tree, None)).transpose()?;
        let locked = measured.as_ref().or(self.standing.as_ref().map(|standing| &standing.locked));
        Ok(gate::known_failures(&tree, &self.locks_in_play(), locked.map_or(&[], |locked| &locked.results)))
    }

    /// Puts a claim's test through the gate and, if it passes, into the work, locked.
    fn admit(
        &mut self,
        sortie: &Sortie,
        claim: &Hypothesis,
        round: u32,
        known: &mut Signatures,
    ) -> Result<std::result::Result<Proven, Refusal>> {
        if claim.test.trim().is_empty() {
            return Ok(Err(Refusal::NoTest));
        }
        let same_cause = |other: &&Proven| {
            !other.fixed
                && (other.claim.test == claim.test
                    || (other.lane != sortie.name
                        && claim.line.is_some()
                        && (&other.claim.file, other.claim.line) == (&claim.file, claim.line)))
        };
        if let Some(other) = self.state.findings.iter().find(same_cause) {
            return Ok(Err(Refusal::Duplicate(other.test_file.clone())));
        }
        let tree = self.work.sync(&self.state.current)?;
        let owns = |project: &&Project| {
            project.stack.name() == sortie.project.stack.name() && paths::below(&project.dir, &claim.file).is_some()
        };
        let project = self.projects.iter().find(owns).unwrap_or(&sortie.project).clone();
        let subject = Some(claim.file.as_str()).filter(|file| tree.is_file(file));
        let mut file = String::new();
        for number in 1.. {
            let wish = TestWish {
                slug: &slug(&claim.slug, number),
                round,
                dir: self.state.options.test_dir.as_deref(),
                subject,
            };
            file = match project.stack.test_path(&tree, &project.dir, &wish) {
                Ok(file) => file,
                Err(error) => return Ok(Err(Refusal::DidNotRun(error.message))),
            };
            if !tree.is_file(&file) {
                break;
            }
        }
        let mut edits = vec![Edit::write(&file, claim.test.as_str())];
        let sealed = project.stack.adopt(&tree.edited(edits.clone()), &project.dir, &file).and_then(|more| {
            edits.extend(more);
            Sealed::new(&tree.edited(edits.clone()), &project, &file)
        });
        let sealed = match sealed {
            Ok(sealed) if sealed.seal.tests.is_empty() => return Ok(Err(Refusal::NoTest)),
            Ok(sealed) => sealed,
            Err(error) => return Ok(Err(Refusal::DoesNotBuild(error.message))),
        };
        let mut snapshot = self.state.current.clone();
        snapshot.edit(&edits, &self.blobs)?;
        let tree = self.work.sync(&snapshot)?;
        let held: Vec<Held> = self.store.locks().collect();
        if let Some(breach) = locks::judge(&tree, &held, &Texts::default())?.first() {
            return Ok(Err(Refusal::Meddles(format!("it breaks the lock on {}", breach.held.id()))));
        }

        let gate = Gate { copy: &self.work, bench: &self.bench(), repeat: self.config.harden.repeat, pass_rate: None };
        let judgements = gate.judge(&snapshot, &tree, &sealed, &sealed.seal.tests.iter().collect::<Vec<_>>(), known)?;
        self.log("proof", &format!("{}\n{judgements:#?}\n\n{}", claim.title, claim.test))?;
        let refusals = || judgements.iter().filter_map(|judgement| judgement.as_ref().err());
        let failure = match (refusals().find(|refusal| !refusal.is_dry()), judgements.iter().flatten().next()) {
            (None, Some(failure)) => self.isolation.redact(&tail(failure, 30)),
            (worst, _) => {
                return Ok(Err(worst
                    .or(refusals().max_by_key(|refusal| **refusal != Refusal::Passes))
                    .cloned()
                    .unwrap_or(Refusal::NoTest)));
            }
        };

        let names = sealed.seal.tests.iter().map(|test| test.name.clone()).collect();
        let mut transaction = Transaction::on(&self.store);
        let tree = self.work.sync(&snapshot)?;
        let tests = acquire::record(
            &tree,
            &[Chosen { sealed: Sealed::new(&tree, &project, &file)?, names }],
            &HashSet::new(),
            &held,
            &mut transaction,
        )?
        .locked;
        transaction.commit(&self.work.root)?;
        let files = self.state.current.differences(&snapshot);
        (self.store, self.state.current, self.standing) =
            (Store::load(&self.work.root)?, self.work.capture(&snapshot)?, None);
        let (number, lane, stack) =
            (self.state.findings.len() + 1, sortie.name.clone(), project.stack.name().to_owned());
        Ok(Ok(Proven {
            number,
            round,
            lane,
            stack,
            project: project.dir,
            test_file: file,
            tests,
            failure,
            fixed: false,
            dispute: None,
            files,
            claim: claim.clone(),
        }))
    }
}

/// A name that is safe in every language's file names.
fn slug(wish: &str, number: usize) -> String {
    let words = wish.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.fold(String::new(), |slug, word| {
        if slug.len() + word.len() > 56 { slug } else { format!("{slug}_{}", word.to_ascii_lowercase()) }
    });
    let slug = if slug.get(1..).is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
        slug[1..].to_owned()
    } else {
        format!("bug{slug}")
    };
    if number == 1 { slug } else { format!("{slug}_{number}") }
}
