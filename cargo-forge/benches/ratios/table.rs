use crate::support::Sandbox;
use std::process::Stdio;
use std::time::Instant;

/// The most milliseconds that are allowed for those of a baseline.
type Limit = fn(f64) -> f64;

const SHIM_LIMIT: Limit = |base| base + (0.05 * base).max(100.0);
const FEWEST_TURNS: usize = 21;
const MOST_TURNS: usize = 81;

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

/// The milliseconds of a baseline, and how many more ours took, in each turn.
#[derive(Default)]
struct Turns {
    bases: Vec<f64>,
    differences: Vec<f64>,
}

impl Turns {
    /// One more turn comes first, to warm up.
    fn take(count: usize, ours: Job<'_>, baseline: Job<'_>) -> Self {
        Self::default().take_another(ours, baseline);
        let mut turns = Self::default();
        (0..count).for_each(|_| turns.take_another(ours, baseline));
        turns
    }

    /// Each job goes first by turns.
    fn take_another(&mut self, ours: Job<'_>, baseline: Job<'_>) {
        let early = self.bases.len().is_multiple_of(2).then(|| ours.milliseconds());
        let base = baseline.milliseconds();
        self.differences.push(early.unwrap_or_else(|| ours.milliseconds()) - base);
        self.bases.push(base);
    }

    /// Ours and the baseline. A machine's speed drifts by more than a shim costs, so only differences within a turn count.
    fn typical(&self) -> (f64, f64) {
        let base = median(self.bases.clone());
        (base + median(self.differences.clone()), base)
    }

    /// A sign test at 1%: too many turns fall on one side of the limit for that to be chance.
    fn are_clear_of(&self, limit: Limit) -> bool {
        let (base, count) = (self.typical().1, self.bases.len() as f64);
        let over = self.differences.iter().filter(|&&difference| base + difference > limit(base)).count() as f64;
        (2.0 * over - count).abs() > 2.58 * count.sqrt()
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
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

    pub fn time(&mut self, name: &str, runs: usize, ours: Job<'_>, baseline: Job<'_>, limit: Limit) {
        let (ours, baseline) = Turns::take(runs, ours, baseline).typical();
        self.row(name, "ms", ours, baseline, limit(baseline));
    }

    /// Takes turns until it is clear which side of the limit ours is on.
    pub fn time_closely(&mut self, name: &str, ours: Job<'_>, baseline: Job<'_>, limit: Limit) {
        let mut turns = Turns::take(FEWEST_TURNS, ours, baseline);
        while turns.bases.len() < MOST_TURNS && !turns.are_clear_of(limit) {
            turns.take_another(ours, baseline);
        }
        let doubt = if turns.are_clear_of(limit) { "" } else { ", within noise of the limit" };
        let (ours, baseline) = turns.typical();
        self.row(&format!("{name} ({} turns{doubt})", turns.bases.len()), "ms", ours, baseline, limit(baseline));
    }

    /// One run varies by more than a shim may cost.
    pub fn time_shim(&mut self, name: &str, ours: Job<'_>, baseline: Job<'_>) {
        self.time_closely(name, ours, baseline, SHIM_LIMIT);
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
