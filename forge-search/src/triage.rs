//! Turns a fault into a witness: shrinks the program, confirms the fault, and records where it happens.

use super::event::{Event, FailingCase, Fault, Kind};
use super::executor::{Executor, Limits};
use super::generate::Generator;
use super::log::Log;
use super::program::Call;
use super::shrink;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The work that shrinking one program may take.
const SHRINK_FUEL: u64 = 120_000_000;
const PROCESS_COST: u64 = 1_000_000;
/// How many routes to one fault are examined. Some may be misuse, while another is not.
const ROUTES_PER_FAULT: usize = 24;
const SHORT_PROGRAM: usize = 48;
const STUCK_TIME: Duration = Duration::from_secs(3);

#[derive(Default, Clone, Copy)]
struct Sightings {
    met: u64,
    examined: u32,
}

pub struct Triage {
    /// Shrinking stops here.
    deadline: Instant,
    sightings: HashMap<(u64, usize), Sightings>,
    routes: HashMap<u64, usize>,
    /// The runaway loops and recursions that have a witness. Another would cost much and add little.
    confirmed: HashSet<u64>,
    /// The operations that are known to run away with a huge number.
    scaling: HashSet<usize>,
    /// The likely misuses that have been recorded, each once and as it was.
    misuses: HashSet<u64>,
    reported: Vec<Call>,
    /// The work done so far.
    pub cost: u64,
}

/// What the search lends to triage.
pub struct Trials<'a> {
    pub executor: &'a mut dyn Executor,
    pub generator: &'a Generator,
    pub log: &'a mut Log,
}

fn key(fault: &Fault) -> u64 {
    let mut hasher = DefaultHasher::new();
    (fault.kind, &fault.place, fault.edge).hash(&mut hasher);
    hasher.finish()
}

fn is_runaway(kind: Kind) -> bool {
    matches!(kind, Kind::Hang | Kind::Growth)
}

fn is_same(wanted: &Fault, seen: &Fault) -> bool {
    match wanted.kind {
        Kind::Panic => key(wanted) == key(seen),
        Kind::Hang | Kind::Growth => is_runaway(seen.kind),
        kind => kind == seen.kind && wanted.place == seen.place,
    }
}

impl Triage {
    pub fn new(deadline: Instant, history: &[Event]) -> Self {
        let (sightings, routes, confirmed, scaling, misuses, reported) = Default::default();
        let mut triage = Self { deadline, sightings, routes, confirmed, scaling, misuses, reported, cost: 0 };
        for event in history {
            match event {
                Event::Examined(route) => triage.count_examination(*route),
                Event::Found(witness) => triage.remember(witness),
                _ => {}
            }
        }
        triage
    }

    /// Looks into a fault if it is new, or has come up much more often since last time. Says whether it is new.
    pub fn consider(&mut self, trials: &mut Trials<'_>, program: &Call, fault: &Fault, spent: u64) -> io::Result<bool> {
        if trials.executor.is_likely_misuse(program, fault) {
            if fault.kind == Kind::Panic && program.size() <= SHORT_PROGRAM && self.misuses.insert(key(fault)) {
                trials.log.add(&Event::Found(FailingCase { program: program.clone(), fault: fault.clone() }))?;
            }
            return Ok(false);
        }
        // A fault that needs a huge number must not use up the examinations of one that does not.
        let is_huge = trials.generator.plan.has_huge_number(program);
        let route = (key(fault) ^ u64::from(is_huge), fault.op);
        let routes = self.routes.get(&route.0).copied().unwrap_or(0);
        let sightings = self.sightings.entry(route).or_default();
        sightings.met += 1;
        let due = sightings.examined < 4 && sightings.met >= 8u64.pow(sightings.examined);
        let affordable = self.cost <= spent / 3 + SHRINK_FUEL || (routes == 0 && !is_runaway(fault.kind));
        // With a long input, much work may be honest work.
        let telling = !is_runaway(fault.kind) || program.size() <= 4096;
        if !(due && affordable && telling) || routes >= ROUTES_PER_FAULT || self.confirmed.contains(&key(fault)) {
            return Ok(false);
        }
        self.count_examination(route);
        trials.log.add(&Event::Examined(route))?;
        let Some(program) = self.without_huge_numbers(trials, program, fault)? else { return Ok(false) };
        let (program, settled) = self.shrink(trials, program, fault)?;
        if !self.reported.contains(&program) {
            let confirmed = match is_runaway(fault.kind) {
                true if settled || program.size() <= 128 => self.confirm_runaway(trials.executor, &program)?,
                true => None,
                false => trials.executor.run_one(&program, Limits::RETRY.explained())?.fault,
            };
            self.cost += PROCESS_COST;
            if let Some(fault) = confirmed.filter(|seen| is_same(fault, seen)) {
                self.report(trials.log, FailingCase { program, fault })?;
            }
        }
        Ok(routes == 0)
    }

    /// A program that runs away only with a huge number shows no bug, so it is recorded as it is, and once.
    fn without_huge_numbers(
        &mut self,
        trials: &mut Trials<'_>,
        program: &Call,
        fault: &Fault,
    ) -> io::Result<Option<Call>> {
        let plan = trials.generator.plan;
        if !(is_runaway(fault.kind) || fault.kind == Kind::Allocation) || !plan.has_huge_number(program) {
            return Ok(Some(program.clone()));
        }
        let tamed = shrink::tamed(plan, program);
        let run = trials.executor.run_one(&tamed, Limits::RETRY)?;
        self.cost += run.cost;
        if run.fault.is_some_and(|seen| is_same(fault, &seen)) {
            return Ok(Some(tamed));
        }
        if self.scaling.insert(fault.op) {
            trials.log.add(&Event::Found(FailingCase { program: program.clone(), fault: fault.clone() }))?;
        }
        Ok(None)
    }

    /// Finds the program, among those that the last process was running, that ended it.
    pub fn autopsy(&mut self, trials: &mut Trials<'_>, suspects: &[Call]) -> io::Result<()> {
        for suspect in suspects {
            let Some(fault) = trials.executor.run_alone(suspect, Limits::RETRY.time)? else { continue };
            let route = (key(&fault), fault.op);
            trials.log.add(&Event::Troubled((fault.op, fault.kind)))?;
            if fault.kind == Kind::Blocked || self.sightings.contains_key(&route) {
                break;
            }
            self.count_examination(route);
            trials.log.add(&Event::Examined(route))?;
            let (program, _) = self.shrink(trials, suspect.clone(), &fault)?;
            let confirmed = trials.executor.run_alone(&program, STUCK_TIME)?;
            if let Some(fault) = confirmed.filter(|seen| is_same(&fault, seen)) {
                self.report(trials.log, FailingCase { program, fault })?;
            }
            break;
        }
        Ok(())
    }

    fn count_examination(&mut self, route: (u64, usize)) {
        self.sightings.entry(route).or_default().examined += 1;
        *self.routes.entry(route.0).or_default() += 1;
    }

    fn remember(&mut self, witness: &FailingCase) {
        self.reported.push(witness.program.clone());
        // Only a confirmed fault has a backtrace.
        if (is_runaway(witness.fault.kind) || witness.fault.kind == Kind::StackOverflow)
            && !witness.fault.backtrace.is_empty()
        {
            self.confirmed.insert(key(&witness.fault));
        }
    }

    fn report(&mut self, log: &mut Log, witness: FailingCase) -> io::Result<()> {
        self.remember(&witness);
        log.add(&Event::Found(witness))
    }

    /// Shrinking leaves honest work just above the search's limit, so it ends soon after. A true hang does not.
    fn confirm_runaway(&mut self, executor: &mut dyn Executor, program: &Call) -> io::Result<Option<Fault>> {
        let first = executor.run_one(program, Limits::RETRY)?.fault;
        let Some(first) = first.filter(|first| !self.confirmed.contains(&key(first))) else { return Ok(None) };
        let run = executor.run_one(program, Limits::SUSPECT.explained())?;
        let Some(fault) = run.fault else {
            self.cost += run.cost;
            return Ok(None);
        };
        self.confirmed.insert(key(&first));
        Ok(Some(fault))
    }

    /// The plainest program found that fails in the same way, and whether there was time to try everything.
    fn shrink(&mut self, trials: &mut Trials<'_>, mut best: Call, fault: &Fault) -> io::Result<(Call, bool)> {
        let (plan, limit) = (trials.generator.plan, self.cost + SHRINK_FUEL);
        loop {
            let before = shrink::weight(plan, &best);
            let endings = shrink::endings(&best);
            self.improve(trials, &mut best, &mut endings.into_iter(), fault, limit)?;
            let mut index = 0;
            while let Some(&(slot, node)) = plan.arguments(&best).get(index) {
                let (replacements, base) = (shrink::replacements(trials.generator, slot, node), best.clone());
                let mut candidates = replacements.into_iter().filter_map(|replacement| {
                    let mut candidate = base.clone();
                    *candidate.node_mut(&mut index.clone())? = replacement;
                    Some(candidate)
                });
                let improved = self.improve(trials, &mut best, &mut candidates, fault, limit)?;
                index += usize::from(!improved);
                if self.must_stop(trials.executor, limit) {
                    return Ok((best, false));
                }
            }
            if shrink::weight(plan, &best) == before {
                return Ok((best, true));
            }
        }
    }

    fn must_stop(&self, executor: &dyn Executor, limit: u64) -> bool {
        self.cost > limit || executor.stuck().is_some() || Instant::now() > self.deadline
    }

    /// Replaces `best` with the first candidate that is plainer and fails in the same way.
    fn improve(
        &mut self,
        trials: &mut Trials<'_>,
        best: &mut Call,
        candidates: &mut dyn Iterator<Item = Call>,
        fault: &Fault,
        limit: u64,
    ) -> io::Result<bool> {
        let (plan, weight) = (trials.generator.plan, shrink::weight(trials.generator.plan, best));
        let mut plainer = candidates.filter(|candidate| shrink::weight(plan, candidate) < weight);
        let at_once = if fault.kind == Kind::Panic && best.size() < 1024 { 16 } else { 1 };
        while !self.must_stop(trials.executor, limit) {
            let batch: Arc<[Call]> = plainer.by_ref().take(at_once).collect();
            let Some(first) = batch.first() else { break };
            let faults = if matches!(fault.kind, Kind::Crash | Kind::Stuck) {
                let seen = trials.executor.run_alone(first, Duration::from_millis(60))?;
                self.cost +=
                    PROCESS_COST * if seen.as_ref().is_some_and(|seen| seen.kind == Kind::Stuck) { 10 } else { 1 };
                vec![seen]
            } else {
                let runs = trials.executor.run(&batch, Limits::RETRY)?;
                self.cost += runs.iter().map(|run| run.cost).sum::<u64>();
                runs.into_iter().map(|run| run.fault).collect()
            };
            if let Some(index) = faults.iter().position(|seen| seen.as_ref().is_some_and(|seen| is_same(fault, seen))) {
                *best = batch[index].clone();
                return Ok(true);
            }
        }
        Ok(false)
    }
}
