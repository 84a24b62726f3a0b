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

/// The milliseconds of both jobs over `runs` turns, after one turn to warm up. A machine's speed drifts by more than a
/// shim costs, so ours is the baseline's median plus the median difference within a turn, and each goes first by turns.
fn typical(runs: usize, ours: Job<'_>, baseline: Job<'_>) -> (f64, f64) {
    let turn = |index: usize| {
        let early = index.is_multiple_of(2).then(|| ours.milliseconds());
        let base = baseline.milliseconds();
        (early.unwrap_or_else(|| ours.milliseconds()) - base, base)
    };
    turn(0);
    let (differences, bases): (Vec<f64>, Vec<f64>) = (1..=runs).map(turn).unzip();
    let base = median(bases);
    (base + median(differences), base)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
        let (ours, baseline) = typical(runs, ours, baseline);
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
