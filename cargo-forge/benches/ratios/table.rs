use crate::support::Sandbox;
use std::process::Stdio;
use std::time::Instant;

/// A shell command to time. `prepare` runs before each timing, off the clock.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub sandbox: &'a Sandbox,
    pub prepare: &'a str,
    pub command: &'a str,
}

impl<'a> Job<'a> {
    pub fn new(sandbox: &'a Sandbox, command: &'a str) -> Self {
        Self { sandbox, prepare: "", command }
    }

    pub fn after(self, prepare: &'a str) -> Self {
        Self { prepare, ..self }
    }

    fn milliseconds(self) -> f64 {
        if !self.prepare.is_empty() {
            self.sandbox.sh(self.prepare).exits(0);
        }
        let mut command = self.sandbox.command(self.command);
        let started = Instant::now();
        let output = command.stdin(Stdio::null()).output().unwrap();
        let elapsed = started.elapsed();
        let said = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "`{}` failed:\n{}", self.command, String::from_utf8_lossy(&said));
        elapsed.as_secs_f64() * 1000.0
    }
}

/// The median milliseconds of each job over `runs` turns, after one turn to warm up.
pub fn medians<const N: usize>(runs: usize, jobs: [Job<'_>; N]) -> [f64; N] {
    let turns: Vec<[f64; N]> = (0..=runs).map(|_| jobs.map(Job::milliseconds)).collect();
    std::array::from_fn(|job| {
        let mut times: Vec<f64> = turns[1..].iter().map(|turn| turn[job]).collect();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

pub struct Table {
    pub missed: usize,
}

impl Table {
    pub fn start() -> Self {
        println!("| Measure | Ours | Baseline | Ratio | Limit | Holds |\n|---|---|---|---|---|---|");
        Self { missed: 0 }
    }

    /// `limit` gives the most milliseconds allowed for a baseline.
    pub fn time(&mut self, name: &str, runs: usize, ours: Job<'_>, baseline: Job<'_>, limit: fn(f64) -> f64) {
        let [ours, baseline] = medians(runs, [ours, baseline]);
        self.row(name, "ms", ours, baseline, limit(baseline));
    }

    pub fn row(&mut self, name: &str, unit: &str, ours: f64, baseline: f64, limit: f64) {
        self.missed += usize::from(ours > limit);
        let holds = if ours > limit { "NO" } else { "yes" };
        println!(
            "| {name} | {ours:.1} {unit} | {baseline:.1} {unit} | {:.2} | {limit:.1} {unit} | {holds} |",
            ours / baseline
        );
    }

    pub fn skip(&self, name: &str, why: &str) {
        println!("| {name} | | | | | not measured: {why} |");
    }
}
