//! The built-in Breaker's executor for Rust. The CLI compiles it with the user's toolchain and links it to generated
//! code that has one function for each operation of the crate under attack.
//!
//! `harness search DIR SEED WORKER WORKERS MILLISECONDS` searches, `harness try DIR MILLISECONDS` runs one program
//! that may take its process down, and `harness confirm DIR` one that may never end. `DIR` is the worker's folder, and
//! its parent holds the plan.

mod executor;
// The CLI uses other parts of it.
#[allow(dead_code)]
#[path = "forge_search/lib.rs"]
mod forge_search;
mod isolate;
mod machine;
mod probe;

pub use machine::{Machine, Thunk};

use executor::InProcess;
use forge_search::event::RESTART;
use forge_search::executor::Executor;
use forge_search::plan::Plan;
use forge_search::program::Call;
use forge_search::search::{self, Share};
use forge_search::wire::Wire;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

pub fn main(thunks: &'static [Thunk]) -> ! {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let status = dispatch(&arguments, thunks).unwrap_or_else(|error| {
        eprintln!("the search harness failed: {error}");
        2
    });
    std::process::exit(status)
}

fn dispatch(arguments: &[String], thunks: &'static [Thunk]) -> io::Result<i32> {
    let [mode, dir, numbers @ ..] = arguments else { return Err(io::Error::other("too few arguments")) };
    let numbers: Vec<u64> =
        numbers.iter().map(|text| text.parse().map_err(io::Error::other)).collect::<Result<_, _>>()?;
    let dir = Path::new(dir);
    let plan = Plan::take(&mut &*fs::read(dir.with_file_name("plan"))?);
    let plan: &'static Plan = Box::leak(Box::new(plan.ok_or_else(|| io::Error::other("the plan is malformed"))?));
    match (mode.as_str(), &*numbers) {
        ("search", &[seed, worker, workers, millis]) => {
            let share = Share { seed, worker: worker as usize, workers: workers as usize };
            work(plan, thunks, dir, share, Instant::now() + Duration::from_millis(millis))
        }
        ("try", &[millis]) => isolate::serve(plan, thunks, dir, Duration::from_millis(millis)),
        ("confirm", []) => isolate::confirm(plan, thunks, dir),
        _ => Err(io::Error::other("unknown arguments")),
    }
}

/// The journal holds the programs that are running, for the next process to examine if this one dies.
fn work(plan: &'static Plan, thunks: &'static [Thunk], dir: &Path, share: Share, end: Instant) -> io::Result<i32> {
    probe::catch_panics(&plan.folder, |_| ());
    let journal = dir.join("journal");
    let suspects = Vec::<Call>::take(&mut &*fs::read(&journal).unwrap_or_default()).unwrap_or_default();
    let mut executor = InProcess::new(plan, thunks, dir, Some(fs::File::create(&journal)?));
    let ended = search::run(plan, &mut executor, dir, &suspects, share, end)?;
    fs::write(journal, Vec::from_iter(ended.stuck).encode())?;
    Ok(if executor.is_worn_out() && !ended.is_saturated { RESTART } else { 0 })
}
