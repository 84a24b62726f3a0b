//! A Breaker's search near the inputs that a Builder has fixed. Every turn gets it, so none has the last word.

use super::Run;
use super::attack::{Request, Wave};
use crate::copy::Snapshot;
use crate::error::Result;
use crate::harden::lane::{Attack, Hypothesis};
use crate::harden::state::{Proven, Round};
use crate::process;
use crate::report::count;

pub(super) struct Revisit {
    wave: Wave,
    attacks: Vec<Attack>,
}

impl Run<'_> {
    /// `None` if none of `fixed`, whose tests pass on `candidate`, is from a Breaker that offers such a search.
    pub(super) fn revisit(&self, candidate: &Snapshot, fixed: &[&Proven]) -> Result<Option<Revisit>> {
        let (mut jobs, mut claims) = (Vec::new(), Vec::new());
        for (at, breaker) in self.breakers.iter().enumerate().filter(|(_, breaker)| breaker.revisits()) {
            for project in &self.projects {
                let is_its_own = |it: &&&Proven| {
                    it.lane == breaker.name() && it.attacked == project.dir && it.stack == project.stack.name()
                };
                let own: Vec<Hypothesis> =
                    fixed.iter().filter(is_its_own).map(|finding| finding.claim.clone()).collect();
                if !own.is_empty() {
                    jobs.push(self.job(at, project, None)?);
                    claims.push(own);
                }
            }
        }
        if jobs.is_empty() {
            return Ok(None);
        }
        self.say(&format!("round {}: searching near {}", self.round(), count(claims.concat().len(), "fixed input")));
        let wave = Wave { round: self.round(), view: self.view(&self.work.sync(candidate)?, candidate)?, jobs };
        let search = |(job, claims): (_, &Vec<Hypothesis>)| self.run_breaker(&wave, job, Request::Revisit(claims));
        let attacks = wave.jobs.iter().zip(&claims).map(search).collect::<Result<_>>()?;
        process::check_interrupt()?;
        Ok(Some(Revisit { wave, attacks }))
    }

    /// Locks what `revisit` found, as findings of the present round.
    pub(super) fn admit_neighbours(&mut self, Revisit { wave, attacks }: Revisit) -> Result<()> {
        let mut extra = Round::default();
        self.settle(&wave, attacks.into_iter().map(Ok).collect(), &mut extra)?;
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
    /// Why the turn cannot stand. A narrow fix does stand, and gets a new test, unless the turn is the last word.
    pub(super) fn objection(&self, is_the_last_word: bool) -> Option<String> {
        let neighbour = self.attacks.iter().flat_map(|attack| &attack.hypotheses).next().filter(|_| is_the_last_word);
        let objection = self.attacks.iter().find_map(|attack| attack.objection.clone());
        objection.or_else(|| neighbour.map(|claim| format!("after it, {}: {}", claim.title, claim.input)))
    }
}
