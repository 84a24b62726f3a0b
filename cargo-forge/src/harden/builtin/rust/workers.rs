//! Runs the harness on every core, starts it again when it dies, and gathers its logs.

use crate::error::{Context, Error, Result};
use crate::files;
use crate::harden::lane::Brief;
use crate::process::{self, Finished, Limits};
use forge_search::event::{Event, FailingCase, Fault, Kind, Progress, RESTART, SUSPECT, VERDICT};
use forge_search::plan::Plan;
use forge_search::wire::Wire;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

/// For a worker to finish with the fault that it is looking at when the budget ends.
const OVERTIME: Duration = Duration::from_secs(45);
const CONFIRM_TIME: Duration = Duration::from_secs(300);
const MOST_RUNAWAYS: usize = 4;
const MEMORY_BYTES: u64 = 4 << 30;
/// A worker that dies this often in a row with nothing new in its log is not started again.
const MOST_BARREN_DEATHS: usize = 4;

#[derive(Default)]
pub struct Search {
    pub found: Vec<FailingCase>,
    /// Findings of earlier rounds that still fail.
    pub unfixed: Vec<FailingCase>,
    /// The operations that were entered.
    pub reached: BTreeSet<usize>,
    /// Those that have also run to a result.
    pub succeeded: BTreeSet<usize>,
    pub runs: u64,
    pub work: u64,
    pub work_on_change: u64,
    /// Every worker ran out of new things to try before the budget ended.
    pub saturated: bool,
}

pub fn search(brief: &Brief<'_>, program: &Path, plan: &Plan, budget: Duration) -> Result<Search> {
    let dir = program.with_file_name("workers");
    let _ = fs::remove_dir_all(&dir);
    files::write(&dir.join("plan"), &plan.encode())?;
    let (dir, end) = (&dir, Instant::now() + budget);
    let logs: Vec<Result<Vec<Event>>> = std::thread::scope(|scope| {
        let start =
            |worker: usize| scope.spawn(move || supervise(brief, program, &dir.join(worker.to_string()), worker, end));
        let threads: Vec<_> = (0..brief.jobs.max(1)).map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut search = Search { saturated: true, ..Search::default() };
    for log in logs {
        let mut last = Progress::default();
        for event in log? {
            match event {
                Event::Found(witness) => search.found.push(witness),
                Event::Unfixed(witness) => search.unfixed.push(witness),
                Event::Reached(op) | Event::Troubled((op, _)) => _ = search.reached.insert(op),
                Event::Succeeded(op) => _ = search.succeeded.insert(op),
                Event::Progress(progress) => last = progress,
                Event::Kept(_) | Event::Examined(_) => {}
            }
        }
        search.runs += last.runs;
        search.work += last.work;
        search.work_on_change += last.work_on_change;
        search.saturated &= last.saturated;
    }
    search.found = with_runaways_confirmed(brief, program, plan, &dir.join("0"), search.found)?;
    Ok(search)
}

/// Proving that a call does not end takes seconds, so it is done once for each loop, when the search is over.
fn with_runaways_confirmed(
    brief: &Brief<'_>,
    program: &Path,
    plan: &Plan,
    dir: &Path,
    found: Vec<FailingCase>,
) -> Result<Vec<FailingCase>> {
    let is_suspect =
        |it: &FailingCase| matches!(it.fault.kind, Kind::Hang | Kind::Growth) && !plan.has_huge_number(&it.program);
    let (mut suspects, mut confirmed): (Vec<_>, Vec<_>) = found.into_iter().partition(is_suspect);
    let mut loops = BTreeSet::new();
    suspects.sort_by_key(|suspect| suspect.program.size());
    for suspect in suspects.into_iter().filter(|suspect| loops.insert(suspect.fault.edge)).take(MOST_RUNAWAYS) {
        files::write(&dir.join(SUSPECT), &suspect.program.encode())?;
        files::write(&dir.join(VERDICT), &[])?;
        run(brief, program, "confirm", dir, &[], CONFIRM_TIME)?;
        let verdict = <Option<Fault> as Wire>::take(&mut &*fs::read(dir.join(VERDICT)).unwrap_or_default());
        confirmed.extend(verdict.flatten().map(|fault| FailingCase { fault, ..suspect }));
    }
    Ok(confirmed)
}

fn run(brief: &Brief<'_>, program: &Path, mode: &str, dir: &Path, numbers: &[u64], time: Duration) -> Result<Finished> {
    let mut command = Command::new(program);
    command.arg(mode).arg(dir).args(numbers.iter().map(u64::to_string)).current_dir(dir).env("RUST_BACKTRACE", "0");
    let memory_bytes = brief.confinement.memory_bytes.or(Some(MEMORY_BYTES));
    let limits = Limits { time: Some(time), memory_bytes, output_bytes: 4096 };
    process::run(&mut brief.confinement.wrap(command, &[dir]), &limits)
}

fn supervise(brief: &Brief<'_>, program: &Path, dir: &Path, worker: usize, end: Instant) -> Result<Vec<Event>> {
    fs::create_dir_all(dir).cannot(|| format!("create {}", dir.display()))?;
    let log_size = || fs::metadata(dir.join("log")).map_or(0, |meta| meta.len());
    let (mut barren, mut overdue, mut last_death) = (0, false, None);
    loop {
        let (left, before) = (end.saturating_duration_since(Instant::now()), log_size());
        let seed = brief.seed.wrapping_add(u64::from(brief.round) << 32);
        let numbers = [seed, worker as u64, brief.jobs.max(1) as u64, left.as_millis() as u64];
        let finished = run(brief, program, "search", dir, &numbers, left + OVERTIME)?;
        barren = if log_size() > before { 0 } else { barren + 1 };
        let has_timed_out = finished.ending == process::Ending::TimedOut;
        if !finished.succeeded() && !has_timed_out && finished.ending != process::Ending::Exited(RESTART) {
            last_death = Some(early_death(&finished));
        }
        // One start after the end lets a worker look into what it died of.
        if finished.succeeded() || overdue || barren == MOST_BARREN_DEATHS || has_timed_out {
            let log = Event::decode_all(&fs::read(dir.join("log")).unwrap_or_default());
            return last_death.filter(|_| !log.iter().any(is_a_result)).map_or(Ok(log), Err);
        }
        overdue = Instant::now() >= end;
    }
}

fn is_a_result(event: &Event) -> bool {
    match event {
        Event::Progress(progress) => progress.runs > 0,
        // The program that a process died in is taken to be blocked if it ends when run alone.
        Event::Troubled((_, kind)) => *kind != Kind::Blocked,
        Event::Found(_) | Event::Unfixed(_) => true,
        Event::Kept(_) | Event::Examined(_) | Event::Reached(_) | Event::Succeeded(_) => false,
    }
}

fn early_death(finished: &Finished) -> Error {
    let (ending, said) = (&finished.ending, finished.stderr.trim());
    Error::new(format!("the search harness {ending} before it had tried anything to the end: {said}")).remedy(
        "check that `cargo test` can start this library's tests; if its calls share global state, name another lane with `--breaker`",
    )
}
