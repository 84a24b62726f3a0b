//! What `rspec --format json` reports about a whole suite.

use crate::paths;
use crate::process::Finished;
use crate::stack::Suite;
use serde::Deserialize;
use std::collections::HashMap;
use std::path::Path;

#[derive(Deserialize)]
struct Report {
    examples: Vec<Example>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Summary {
    errors_outside_of_examples_count: usize,
}

#[derive(Deserialize)]
struct Example {
    /// The file and the position in it, as in `./spec/a_spec.rb[1:2]`.
    id: String,
    description: String,
    full_description: String,
    status: String,
}

impl Example {
    /// A name that stays the same from run to run.
    fn name(&self, project: &str) -> String {
        // A description that RSpec makes up can depend on the outcome, or hold an address.
        let is_made_up =
            ["is expected", "should", "example at"].iter().any(|start| self.description.starts_with(start))
                || self.full_description.contains("0x0");
        let (file, position) = self.id.rsplit_once('[').unwrap_or_default();
        let title = if is_made_up { position.trim_end_matches(']') } else { &self.full_description };
        format!("{}::{title}", paths::join(project, file))
    }
}

/// The result of a run that was to write its report to `file`.
pub fn read(file: &Path, project: &str, finished: &Finished) -> Suite {
    let report: Option<Report> = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut suite = Suite { log: finished.log(), ..Suite::default() };
    let mut namesakes: HashMap<String, usize> = HashMap::new();
    for example in report.iter().flat_map(|report| &report.examples) {
        let name = example.name(project);
        let name = match *namesakes.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} ({count})"),
        };
        match example.status.as_str() {
            "passed" => _ = suite.passed.insert(name),
            "failed" => _ = suite.failed.insert(name),
            _ => {}
        }
    }
    let is_complete = report.is_some_and(|report| report.summary.errors_outside_of_examples_count == 0)
        && (finished.succeeded() || !suite.failed.is_empty());
    suite.broken = (!is_complete).then(|| format!("rspec {} without completing its examples", finished.ending));
    suite
}
