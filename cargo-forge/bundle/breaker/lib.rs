//! The search engine of the built-in Breaker. The CLI compiles it with the user's toolchain and links it to generated
//! code that has one function for each operation of the crate under attack.
//!
//! `harness search DIR SEED WORKER WORKERS MILLISECONDS` searches, `harness try DIR MILLISECONDS` runs one program
//! that may take its process down, and `harness confirm DIR` one that may never end. `DIR` is the worker's folder, and
//! its parent holds the plan.

mod executor;
mod generate;
mod isolate;
mod literals;
mod log;
mod machine;
mod mutate;
mod numbers;
mod probe;
mod random;
mod search;
mod shared;
mod shrink;
mod text;
mod triage;

pub use machine::{Machine, Thunk};

use shared::plan::Plan;
use shared::wire::Wire;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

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
    let plan = Plan::take(&mut &*std::fs::read(dir.with_file_name("plan"))?);
    let plan: &'static Plan = Box::leak(Box::new(plan.ok_or_else(|| io::Error::other("the plan is malformed"))?));
    match (mode.as_str(), &*numbers) {
        ("search", &[seed, worker, workers, millis]) => {
            let share = search::Share { seed, worker: worker as usize, workers: workers as usize };
            search::run(plan, thunks, dir, share, Instant::now() + Duration::from_millis(millis))
        }
        ("try", &[millis]) => isolate::serve(plan, thunks, dir, Duration::from_millis(millis)),
        ("confirm", []) => isolate::confirm(plan, thunks, dir),
        _ => Err(io::Error::other("unknown arguments")),
    }
}
