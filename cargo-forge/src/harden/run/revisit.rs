//! The built-in Breaker's search near the inputs that a Builder has fixed. Every turn gets it, so none has the last word.

use super::Run;
use super::attack::{Errand, View};
use super::sortie::Sortie;
use super::standing::Standing;
use crate::error::Result;
use crate::harden::builtin::Builtin;
use crate::harden::lane::{Attack, Breaker, Hypothesis};
use crate::harden::snapshot::Snapshot;
use crate::harden::state::{Proven, Round};
use crate::process;
use crate::report::count;

pub(super) struct Revisit {
    view: View,
    attacks: Vec<(Sortie, Result<Attack>)>,
    /// The findings whose tests pass.
    mended: Vec<Hypothesis>,
}

impl Run<'_> {
    /// `None` if `candidate`, which fares as `standing` says, mends no finding of that Breaker.
    pub(super) fn revisit(&self, candidate: &Snapshot, standing: &Standing) -> Result<Option<Revisit>> {
        let passing = standing.passing();
        let is_mended = |finding: &&Proven| {
            finding.lane == Builtin.name() && finding.tests.iter().all(|test| passing.contains(test))
        };
        let mended = Vec::from_iter(self.state.findings.iter().filter(is_mended).map(|finding| finding.claim.clone()));
        if mended.is_empty() {
            return Ok(None);
        }
        self.say(&format!("round {}: searching near {}", self.round(), count(mended.len(), "fixed input")));
        let view = self.view(&self.work.sync(candidate)?, candidate)?;
        let mut attacks = Vec::new();
        for number in 0..self.projects.len() {
            let Some(sortie) = self.builtin_sortie(number)? else { continue };
            let attack = self.fly(&sortie, &view, self.round(), Errand::Revisit);
            process::check_interrupt()?;
            attacks.push((sortie, attack));
        }
        Ok(Some(Revisit { view, attacks, mended }))
    }

    /// Locks what `revisit` found, as findings of the present round.
    pub(super) fn admit_neighbours(&mut self, revisit: Revisit) -> Result<()> {
        let claims = revisit.claims().map(|(sortie, claim)| (sortie, claim.clone())).collect();
        // A round of its own has room for them, however full the present one is.
        let mut extra = Round { number: self.round(), working_lanes: revisit.attacks.len(), ..Round::default() };
        self.admit_all(claims, &revisit.view, &mut extra)?;
        if extra.proven > 0 {
            self.state.attacked = self.state.current.clone();
        }
        if let Some(round) = self.state.rounds.last_mut() {
            round.proven += extra.proven;
            round.unproven.extend(extra.unproven);
            round.failed_lanes.extend(extra.failed_lanes);
        }
        Ok(())
    }
}

impl Revisit {
    /// Why the turn cannot stand. A narrow fix does stand, and gets a new test; a simplification has to hold.
    pub(super) fn objection(&self, is_a_simplification: bool) -> Option<String> {
        let was_searched =
            |claim: &Hypothesis| self.results().any(|(_, attack)| attack.revisited.contains(&claim.replay));
        if let Some(lost) = self.mended.iter().find(|claim| !was_searched(claim)) {
            return Some(format!(
                "the built-in Breaker can no longer make the calls of \"{}\", so that fix cannot be checked; \
                 keep them public, visible to rustdoc, and away from files, processes and the network\n{}",
                lost.title,
                self.reasons().join("\n")
            ));
        }
        let is_unfixed = |claim: &&Hypothesis| self.results().any(|(_, attack)| attack.unfixed.contains(&claim.replay));
        if let Some(Hypothesis { title, input, .. }) = self.mended.iter().find(is_unfixed) {
            return Some(format!(
                "the test of \"{title}\" passes, but its calls still panic in another program: {input}"
            ));
        }
        let (_, claim) = self.claims().next().filter(|_| is_a_simplification)?;
        Some(format!("after it, {}: {}", claim.title, claim.input))
    }

    fn results(&self) -> impl Iterator<Item = (&Sortie, &Attack)> {
        self.attacks.iter().filter_map(|(sortie, attack)| Some((sortie, attack.as_ref().ok()?)))
    }

    fn claims(&self) -> impl Iterator<Item = (&Sortie, &Hypothesis)> {
        self.results().flat_map(|(sortie, attack)| attack.hypotheses.iter().map(move |claim| (sortie, claim)))
    }

    /// What the Breaker said of the calls that it left out.
    fn reasons(&self) -> Vec<&str> {
        let errors = self.attacks.iter().filter_map(|(_, attack)| attack.as_ref().err());
        let notes = self.results().flat_map(|(_, attack)| &attack.notes);
        errors.map(|error| &error.message).chain(notes).map(String::as_str).collect()
    }
}
