//! The search loop: picks operations, runs new and mutated programs on them, and keeps those that cover something new.
//!
//! Every choice rests on the seed and on the work that the executor counts. The clock only decides when to stop.

use super::event::{Event, FailingCase, Kind, Progress};
use super::executor::{Allowance, Executor, Limits, Run};
use super::generate::Generator;
use super::log::Log;
use super::plan::Plan;
use super::program::Call;
use super::random::Random;
use super::triage::{Triage, Trials};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const BATCH: usize = 96;
/// Programs up to each of these sizes get a like share of the work. Unchecked, the long ones would take it all.
const SIZES: [usize; 4] = [24, 96, 768, usize::MAX];
/// How long shrinking may go on after the budget is spent.
const OVERTIME: Duration = Duration::from_secs(4);
/// An operation that takes a process down this often is left alone.
const MOST_TROUBLE: usize = 3;
/// The share of the work that goes to changed code. The rest finds values for it, and bugs further off.
const CHANGE_PERCENT: u64 = 75;
const WEIGHT_OF_A_LOT: u32 = 16;

/// This worker's part in the search.
#[derive(Clone, Copy)]
pub struct Share {
    pub seed: u64,
    pub worker: usize,
    pub workers: usize,
}

struct Kept {
    program: Call,
    comparisons: Vec<(u64, u64)>,
    cost: u64,
}

#[derive(Default)]
struct Target {
    kept: Vec<Kept>,
    weight: u64,
    /// The work spent on it, some of which is forgiven whenever it yields something new.
    spent: u64,
    /// How often it has run out of fuel or memory. It gets huge inputs the less often.
    exhausted: usize,
    has_succeeded: bool,
    /// The work spent on programs of each of the [`SIZES`].
    spent_by_size: [u64; SIZES.len()],
}

/// How a search ended.
pub struct Ended {
    /// There was nothing new to try.
    pub is_saturated: bool,
    /// A program that got stuck, for the next process to examine.
    pub stuck: Option<Call>,
}

struct Search<'a> {
    executor: &'a mut dyn Executor,
    generator: Generator,
    triage: Triage,
    log: Log,
    /// By operation.
    targets: Vec<Target>,
    /// The operations to aim at.
    aims: Vec<usize>,
    /// The same, with the heaviest several times, so that they stand out in a large API.
    lots: Vec<usize>,
    /// Those of them that reach changed code.
    first_aims: Vec<usize>,
    progress: Progress,
    spent: u64,
}

/// Appends what it finds to the log in `dir`. `suspects` were running when the last process of this worker ended.
pub fn run(
    plan: &'static Plan,
    executor: &mut dyn Executor,
    dir: &Path,
    suspects: &[Call],
    share: Share,
    end: Instant,
) -> io::Result<Ended> {
    let (mut log, mut history) = Log::open(dir)?;
    if let Some(op) = spinner(executor, suspects)? {
        log.add(&Event::Troubled((op, Kind::Blocked)))?;
        history.push(Event::Troubled((op, Kind::Blocked)));
    }
    if history.iter().any(|event| matches!(event, Event::Troubled((_, Kind::Blocked)))) {
        executor.be_patient();
    }
    let mut search = Search::new(plan, executor, Triage::new(end + OVERTIME, &history), log, &history, share);
    let Search { executor, generator, log, triage, .. } = &mut search;
    triage.autopsy(&mut Trials { executor: *executor, generator, log }, suspects)?;
    if history.is_empty() {
        search.revisit_earlier_findings(end)?;
    }
    search.recall(history)?;
    search.try_examples(end)?;
    let mut batches = 0_u64;
    while Instant::now() < end && !search.executor.is_worn_out() && !search.progress.saturated {
        search.advance()?;
        batches += 1;
        // More often at first, for a library that soon takes the process down.
        if batches.is_power_of_two() || batches.is_multiple_of(256) {
            search.log_progress()?;
        }
    }
    search.finish()
}

/// The operation of a program that got stuck, and yet ends at once by itself. It spun on a lock of a thread that was given up.
fn spinner(executor: &mut dyn Executor, suspects: &[Call]) -> io::Result<Option<usize>> {
    let [stuck] = suspects else { return Ok(None) };
    Ok(executor.run_alone(stuck, Limits::RETRY.time / 3)?.is_none().then_some(stuck.op))
}

impl<'a> Search<'a> {
    fn new(
        plan: &'static Plan,
        executor: &'a mut dyn Executor,
        triage: Triage,
        log: Log,
        history: &[Event],
        share: Share,
    ) -> Self {
        let mut targets: Vec<Target> = plan.ops.iter().map(|_| Target::default()).collect();
        let (mut trouble, mut progress) = (vec![0; targets.len()], Progress::default());
        for event in history {
            match *event {
                Event::Troubled((op, kind)) => {
                    trouble[op] += if kind == Kind::Blocked { 2 } else { 1 };
                    targets[op].exhausted += 1000;
                }
                Event::Progress(latest) => progress = latest,
                _ => {}
            }
        }
        let shunned: Vec<usize> = (0..targets.len()).filter(|&op| trouble[op] >= MOST_TROUBLE).collect();
        let seed = Random::new(share.seed).bits() ^ (share.worker as u64) << 48 ^ history.len() as u64;
        let generator = Generator::new(plan, Random::new(seed), &shunned);
        let aims: Vec<usize> =
            (0..targets.len()).filter(|&op| plan.ops[op].weight > 0 && generator.can_call(op)).collect();
        for (index, &op) in aims.iter().enumerate() {
            let own = index % share.workers == share.worker;
            targets[op].weight = u64::from(plan.ops[op].weight) * if own { 4 } else { 1 };
        }
        progress.saturated = aims.is_empty();
        let first_aims = aims.iter().copied().filter(|&op| plan.ops[op].reaches_change).collect();
        let lots =
            aims.iter().flat_map(|&op| vec![op; plan.ops[op].weight.div_ceil(WEIGHT_OF_A_LOT) as usize]).collect();
        Self { executor, generator, triage, log, targets, aims, lots, first_aims, progress, spent: 0 }
    }

    /// A fix may cover no more than the input in its test, so the neighbours of that input come first.
    fn revisit_earlier_findings(&mut self, end: Instant) -> io::Result<()> {
        let plan = self.generator.plan;
        let mut fixed = Vec::new();
        for program in plan.earlier.iter().filter(|program| plan.admits(program)) {
            match self.executor.run_one(program, Limits::RETRY.explained())?.fault {
                Some(fault) => self.log.add(&Event::Unfixed(FailingCase { program: program.clone(), fault }))?,
                None if self.generator.can_call(program.op) => fixed.push(program),
                None => {}
            }
        }
        for &program in &fixed {
            self.keep(program, true)?;
        }
        for program in fixed.iter().cycle().take(fixed.len() * 20).take_while(|_| Instant::now() < end) {
            let neighbour = |index: usize| {
                self.generator.begin(program.op, index % 2 == 1);
                self.generator.mutant(program)
            };
            let neighbours = (0..BATCH).map(neighbour).collect();
            self.try_batch(&neighbours)?;
        }
        Ok(())
    }

    /// Calls that the project's own examples make are known to work, and so are the best parents.
    fn try_examples(&mut self, end: Instant) -> io::Result<()> {
        let (plan, start) = (self.generator.plan, Instant::now());
        let has_time = |_: &&Call| start.elapsed() < end.saturating_duration_since(start) / 2;
        for example in plan.examples.iter().filter(|example| plan.admits(example)).take_while(has_time) {
            if self.generator.can_call(example.op) && self.executor.run_one(example, Limits::SEARCH)?.fault.is_none() {
                self.keep(example, true)?;
            }
        }
        Ok(())
    }

    /// Takes up where the last process of this worker ended.
    fn recall(&mut self, history: Vec<Event>) -> io::Result<()> {
        let kept =
            history.into_iter().filter_map(|event| if let Event::Kept(call) = event { Some(call) } else { None });
        let usable = |program: &Call| {
            let mut usable = true;
            program.each_call(&mut |call| usable &= self.generator.can_call(call.op));
            usable
        };
        let programs: Vec<Call> = kept.filter(usable).collect();
        for batch in programs.chunks(BATCH) {
            for (program, run) in batch.iter().zip(self.executor.run(&batch.into(), tracing())?) {
                self.adopt(program, run);
            }
        }
        Ok(())
    }

    fn advance(&mut self) -> io::Result<()> {
        let mut batch = Vec::with_capacity(BATCH);
        while batch.len() < BATCH {
            let op = self.choose_target();
            batch.extend((0..4).map(|_| self.program_for(op)));
        }
        self.try_batch(&batch.into())?;
        let Progress { runs, last_new, .. } = self.progress;
        self.progress.saturated =
            runs - last_new > (last_new * 4).max(self.executor.runs_to_saturate() * (25 + self.aims.len() as u64));
        Ok(())
    }

    /// Of a few operations, the one that has had least for what it has yielded.
    fn choose_target(&mut self) -> usize {
        let Progress { work, work_on_change, .. } = self.progress;
        let is_change_due = !self.first_aims.is_empty() && work_on_change * 100 <= work * CHANGE_PERCENT;
        let aims = if is_change_due { &self.first_aims } else { &self.lots };
        let drawn = [(); 4].map(|()| self.generator.random().among(aims));
        let had = |&op: &usize| {
            let target = &self.targets[op];
            target.spent / (target.weight * (4 + target.kept.len().min(400) as u64))
        };
        drawn.into_iter().min_by_key(had).unwrap_or(drawn[0])
    }

    fn program_for(&mut self, op: usize) -> Call {
        let spent = self.targets[op].spent_by_size;
        let fair = spent.iter().sum::<u64>() / (SIZES.len() as u64 - 1);
        let mut best = self.draw_program(op);
        for _ in 0..3 {
            let class = size_class(&best);
            if class == 0 || spent[class] <= fair {
                break;
            }
            best = std::cmp::min_by_key(best, self.draw_program(op), Call::size);
        }
        best
    }

    fn draw_program(&mut self, op: usize) -> Call {
        let (target, generator) = (&self.targets[op], &mut self.generator);
        let bold = generator.random().one_in(2 + target.exhausted.min(1000));
        generator.begin(op, bold);
        let (random, count) = (generator.random(), target.kept.len());
        if count == 0 || random.one_in(if count < 8 { 2 } else { 5 }) {
            return generator.program(op);
        }
        // Recent programs are at the frontier, and cheap ones give more tries.
        let drawn = [count - 1 - random.low(count), random.below(count)].map(|index| &target.kept[index]);
        let parent = drawn[usize::from(drawn[0].cost > drawn[1].cost * 4 || random.one_in(3))];
        generator.literals.comparisons.extend_from_slice(&parent.comparisons);
        generator.mutant(&parent.program)
    }

    fn try_batch(&mut self, batch: &Arc<[Call]>) -> io::Result<()> {
        for (program, run) in batch.iter().zip(self.executor.run(batch, Limits::SEARCH)?) {
            self.progress.runs += 1;
            self.spent += run.cost;
            self.progress.work += run.cost;
            self.progress.work_on_change +=
                if self.generator.plan.ops[program.op].reaches_change { run.cost } else { 0 };
            self.targets[program.op].spent += run.cost;
            self.targets[program.op].spent_by_size[size_class(program)] += run.cost;
            if run.accepted && !std::mem::replace(&mut self.targets[program.op].has_succeeded, true) {
                self.log.add(&Event::Succeeded(program.op))?;
            }
            let mut new = run.novel;
            if let Some(fault) = &run.fault {
                self.targets[program.op].exhausted += usize::from(fault.kind != Kind::Panic);
                // With no arguments to vary, it will do the same wherever it is called.
                if fault.kind != Kind::Panic
                    && self.generator.plan.ops.get(fault.op).is_some_and(|op| op.params.is_empty())
                {
                    self.log.add(&Event::Troubled((fault.op, fault.kind)))?;
                }
                let mut trials = Trials { executor: self.executor, generator: &self.generator, log: &mut self.log };
                new = self.triage.consider(&mut trials, program, fault, self.spent)?;
            } else if run.novel {
                self.keep(program, false)?;
            }
            if new {
                self.progress.last_new = self.progress.runs;
                self.targets[program.op].spent -= self.targets[program.op].spent / 4;
            }
        }
        for op in self.executor.newly_reached() {
            self.log.add(&Event::Reached(op))?;
        }
        Ok(())
    }

    fn keep(&mut self, program: &Call, even_if_long: bool) -> io::Result<()> {
        if even_if_long || program.size() <= 20_000 {
            self.log.add(&Event::Kept(program.clone()))?;
            let run = self.executor.run_one(program, tracing())?;
            self.adopt(program, run);
        }
        Ok(())
    }

    fn adopt(&mut self, program: &Call, run: Run) {
        self.generator.learn(program, run.accepted);
        self.generator.literals.reap(run.said.as_deref().unwrap_or_default());
        let kept = Kept { program: program.clone(), comparisons: run.comparisons, cost: run.cost };
        self.targets[program.op].kept.push(kept);
    }

    fn log_progress(&mut self) -> io::Result<()> {
        self.log.add(&Event::Progress(self.progress))
    }

    fn finish(&mut self) -> io::Result<Ended> {
        self.log_progress()?;
        let mut stuck = None;
        if let Some((program, fault)) = self.executor.stuck().cloned() {
            match fault.kind == Kind::Stuck && program.size() <= 4096 && !self.generator.plan.has_huge_number(&program)
            {
                true => stuck = Some(program),
                false => self.log.add(&Event::Troubled((fault.op, fault.kind)))?,
            }
        }
        Ok(Ended { is_saturated: self.progress.saturated, stuck })
    }
}

fn size_class(program: &Call) -> usize {
    let size = program.size();
    SIZES.partition_point(|&limit| limit < size)
}

fn tracing() -> Limits {
    Limits { allowance: Allowance { comparisons: true, ..Limits::SEARCH.allowance }, ..Limits::SEARCH }
}
