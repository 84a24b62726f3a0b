//! From claims to locked findings.

use super::Run;
use super::attack::{Errand, View};
use super::sortie::Sortie;
use crate::error::Result;
use crate::files::Edit;
use crate::harden::gate::{self, Gate, Judgement, OrRefused, Refusal, Signatures};
use crate::harden::lane::Hypothesis;
use crate::harden::snapshot::Snapshot;
use crate::harden::state::{Proven, Round, Unproven};
use crate::locks::acquire::{self, Chosen};
use crate::locks::{self, Held, Project, Sealed, Store, Texts, Transaction};
use crate::paths;
use crate::report::tail;
use crate::stack::TestWish;
use crate::tree::Tree;
use std::collections::{BTreeMap, HashSet};

const MOST_FINDINGS: usize = 12;
/// However much a lane claims, the gate's work is bounded.
const MOST_CLAIMS: usize = 48;
const REPAIRS: usize = 2;

/// A claim's test in its place, not yet run.
struct Draft {
    /// The test file, and whatever else has to change for it to run.
    edits: Vec<Edit>,
    sealed: Sealed,
}

impl Run<'_> {
    pub(super) fn admit_all(
        &mut self,
        mut claims: Vec<(&Sortie, Hypothesis)>,
        view: &View,
        round: &mut Round,
    ) -> Result<()> {
        claims.sort_by_key(|(_, claim)| std::cmp::Reverse(claim.severity));
        let mut known = if claims.is_empty() { Signatures::default() } else { self.known_failures()? };
        let number = round.number;
        // For each lane, the error of its first test, or `None` once one has built.
        let mut unbuilt: BTreeMap<&str, Option<String>> = BTreeMap::new();
        for (tried, (sortie, mut claim)) in claims.into_iter().enumerate() {
            let (reason, settled) = if round.proven == MOST_FINDINGS || tried >= MOST_CLAIMS {
                ("the round was full".to_owned(), false)
            } else {
                self.progress.update(&format!("round {number}: proving: {}", claim.title));
                let verdict = self.admit_with_repairs(sortie, &mut claim, view, number, &mut known)?;
                match &verdict {
                    Err(Refusal::DoesNotBuild(error)) => _ = unbuilt.entry(&sortie.name).or_insert(Some(error.clone())),
                    _ => _ = unbuilt.insert(&sortie.name, None),
                }
                let Err(refusal) = verdict else {
                    self.say(&format!("round {number}: proven, {}: {}", claim.severity.as_str(), claim.title));
                    round.proven += 1;
                    continue;
                };
                self.say(&format!("round {number}: turned away: {}: {refusal}", claim.title));
                (self.isolation.redact(&refusal.to_string()), refusal.is_dry())
            };
            round.unproven.push(Unproven {
                lane: sortie.name.clone(),
                title: claim.title,
                input: claim.input,
                reason,
                settled,
            });
        }
        // The code has not held against tests that never ran.
        for (lane, error) in unbuilt.into_iter().filter_map(|(lane, error)| Some((lane, error?))) {
            round.working_lanes -= 1;
            let error = self.isolation.redact(&error);
            round
                .failed_lanes
                .push(format!("{lane}: none of its tests builds; check that the project's own do\n{error}"));
        }
        Ok(())
    }

    /// Gives a test that does not run back to its Breaker. `claim` becomes the last version that was tried.
    fn admit_with_repairs(
        &mut self,
        sortie: &Sortie,
        claim: &mut Hypothesis,
        view: &View,
        round: u32,
        known: &mut Signatures,
    ) -> Result<OrRefused<()>> {
        let mut verdict = self.admit(sortie, claim, round, known)?;
        for _ in 0..REPAIRS {
            let Err(refusal @ (Refusal::DoesNotBuild(_) | Refusal::Errored(_) | Refusal::NoTest)) = &verdict else {
                break;
            };
            let attack = self.fly(sortie, view, round, Errand::Repair(claim, &refusal.to_string())).unwrap_or_default();
            let Some(mended) = attack.hypotheses.into_iter().next() else { break };
            *claim = mended;
            verdict = self.admit(sortie, claim, round, known)?;
        }
        Ok(verdict)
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
    ) -> Result<OrRefused<()>> {
        let tree = self.work.sync(&self.state.current)?;
        let Draft { edits, sealed } = match self.draft(&tree, sortie, claim, round) {
            Ok(draft) => draft,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut snapshot = self.state.current.clone();
        snapshot.edit(&edits, &self.blobs)?;
        let failure = match self.put_through_the_gate(&snapshot, &sealed, claim, known)? {
            Ok(failure) => self.isolation.redact(&tail(&failure, 30)),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let files = self.state.current.differences(&snapshot);
        let tests = self.lock(&snapshot, &sealed)?;
        self.state.findings.push(Proven {
            number: self.state.findings.len() + 1,
            round,
            lane: sortie.name.clone(),
            stack: sealed.project.stack.name().to_owned(),
            project: sealed.project.dir,
            test_file: sealed.file,
            tests,
            failure,
            fixed: false,
            dispute: None,
            files,
            claim: claim.clone(),
        });
        Ok(Ok(()))
    }

    /// All that can be told about a claim without running it.
    fn draft(&self, tree: &Tree, sortie: &Sortie, claim: &Hypothesis, round: u32) -> OrRefused<Draft> {
        if claim.test.trim().is_empty() {
            return Err(Refusal::NoTest);
        }
        let blames_the_same_line = |other: &Proven| {
            other.lane != sortie.name
                && claim.line.is_some()
                && (&other.claim.file, other.claim.line) == (&claim.file, claim.line)
        };
        let mut unfixed = self.state.findings.iter().filter(|other| !other.fixed);
        if let Some(other) = unfixed.find(|other| other.claim.test == claim.test || blames_the_same_line(other)) {
            return Err(Refusal::Duplicate(other.test_file.clone()));
        }
        let holds_the_fault = |project: &&Project| {
            project.stack.name() == sortie.project.stack.name() && paths::below(&project.dir, &claim.file).is_some()
        };
        let project = self.projects.iter().find(holds_the_fault).unwrap_or(&sortie.project);
        let file =
            self.free_test_path(tree, project, claim, round).map_err(|error| Refusal::DidNotRun(error.message))?;
        let draft =
            Draft::new(tree, project, &file, &claim.test).map_err(|error| Refusal::DoesNotBuild(error.message))?;
        if draft.sealed.seal.tests.is_empty() { Err(Refusal::NoTest) } else { Ok(draft) }
    }

    fn free_test_path(&self, tree: &Tree, project: &Project, claim: &Hypothesis, round: u32) -> Result<String> {
        let subject = Some(claim.file.as_str()).filter(|file| tree.is_file(file));
        let dir = self.state.options.test_dir.as_deref();
        let mut number = 1;
        loop {
            let wish = TestWish { slug: &slug(&claim.slug, number), round, dir, subject };
            let file = project.stack.test_path(tree, &project.dir, &wish)?;
            if !tree.is_file(&file) {
                return Ok(file);
            }
            number += 1;
        }
    }

    fn put_through_the_gate(
        &self,
        snapshot: &Snapshot,
        sealed: &Sealed,
        claim: &Hypothesis,
        known: &mut Signatures,
    ) -> Result<Judgement> {
        let tree = self.work.sync(snapshot)?;
        let held: Vec<Held> = self.store.locks().collect();
        if let Some(breach) = locks::judge(&tree, &held, &Texts::default())?.first() {
            return Ok(Err(Refusal::Meddles(format!("it breaks the lock on {}", breach.held.id()))));
        }
        let gate = Gate { copy: &self.work, bench: &self.bench(), repeat: self.config.harden.repeat, pass_rate: None };
        let judgements = gate.judge(snapshot, &tree, sealed, &Vec::from_iter(&sealed.seal.tests), known)?;
        self.log("proof", &format!("{}\n{judgements:#?}\n\n{}", claim.title, claim.test))?;
        Ok(verdict_on_file(judgements))
    }

    /// Makes `snapshot` the work, with the tests of `proven` locked. Returns their ids.
    fn lock(&mut self, snapshot: &Snapshot, proven: &Sealed) -> Result<Vec<String>> {
        let tree = self.work.sync(snapshot)?;
        let chosen = Chosen::all(Sealed::new(&tree, &proven.project, &proven.file)?);
        let held: Vec<Held> = self.store.locks().collect();
        let mut transaction = Transaction::on(&self.store);
        let acquired = acquire::record(&tree, &[chosen], &HashSet::new(), &held, &mut transaction)?;
        transaction.commit(&self.work.root)?;
        self.store = Store::load(&self.work.root)?;
        self.state.current = self.work.capture(snapshot)?;
        self.standing = None;
        Ok(acquired.locked)
    }
}

impl Draft {
    fn new(tree: &Tree, project: &Project, file: &str, text: &str) -> Result<Self> {
        let mut edits = vec![Edit::write(file, text)];
        edits.extend(project.stack.adopt(&tree.edited(edits.clone()), &project.dir, file)?);
        let sealed = Sealed::new(&tree.edited(edits.clone()), project, file)?;
        Ok(Self { edits, sealed })
    }
}

/// A file proves a bug if one of its tests does and the others are sound. Otherwise the gravest refusal stands.
fn verdict_on_file(judgements: Vec<Judgement>) -> Judgement {
    let refusals = || judgements.iter().filter_map(|judgement| judgement.as_ref().err());
    if let Some(unsound) = refusals().find(|refusal| !refusal.is_dry()) {
        return Err(unsound.clone());
    }
    let dry = refusals().max_by_key(|refusal| **refusal != Refusal::Passes).cloned();
    judgements.into_iter().flatten().next().ok_or(dry.unwrap_or(Refusal::NoTest))
}

/// A name that is safe in every language's file names.
fn slug(wish: &str, number: usize) -> String {
    const LONGEST: usize = 56;
    let mut slug = String::new();
    for word in wish.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() <= LONGEST {
            slug = format!("{slug}_{}", word.to_ascii_lowercase());
        }
    }
    let starting_with_a_letter = slug.strip_prefix('_').filter(|rest| rest.starts_with(char::is_alphabetic));
    let slug = starting_with_a_letter.map_or_else(|| format!("bug{slug}"), str::to_owned);
    if number == 1 { slug } else { format!("{slug}_{number}") }
}
