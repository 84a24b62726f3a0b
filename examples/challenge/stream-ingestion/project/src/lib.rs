//! Turns a byte stream of sensor readings into totals per time window.

pub mod lines;
pub mod reading;
pub mod seen;
pub mod windows;

use lines::Lines;
use reading::Reading;
use seen::Seen;
use windows::{Totals, Windows};

pub struct Intake {
    lines: Lines,
    seen: Seen,
    windows: Windows,
    rejected: usize,
}

impl Intake {
    pub fn new(window_width: i64) -> Self {
        Self { lines: Lines::default(), seen: Seen::default(), windows: Windows::new(window_width), rejected: 0 }
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        for line in self.lines.push(chunk) {
            self.take(&line);
        }
    }

    /// The totals, and how many lines were not readings.
    pub fn finish(mut self) -> (Totals, usize) {
        if let Some(line) = self.lines.finish() {
            self.take(&line);
        }
        (self.windows.into_totals(), self.rejected)
    }

    fn take(&mut self, line: &str) {
        match Reading::parse(line) {
            Some(reading) if self.seen.accept(reading.sequence) => self.windows.add(&reading),
            Some(_) => {}
            None => self.rejected += 1,
        }
    }
}
