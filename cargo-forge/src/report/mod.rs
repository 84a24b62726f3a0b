//! The result of a command, and its output formats.

mod finding;
mod github;
mod junit;
mod progress;
mod sarif;
mod terminal;
mod text;

pub use finding::{Finding, Place};
pub use progress::Progress;
pub use terminal::{render_diff, render_finding};
pub use text::{count, inert, listed, one_line, some_of, tail, unified_diff};

use crate::error::{Error, Exit};
use crate::{invocation, secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML
    Junit,
    /// Text, with GitHub Actions annotations and a job summary
    Github,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Failed,
    /// Its sealed condition does not hold here.
    NotHere,
    KnownFailure,
    Tampered,
    /// The build or the run broke before it.
    NotRun,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub id: String,
    pub stack: String,
    pub outcome: Verdict,
    pub detail: String,
    /// The digest of the lock that this is about.
    pub digest: String,
    /// How many of its rows or subtests a sealed condition kept from running.
    #[serde(default)]
    pub skipped_cases: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub tests: Vec<TestResult>,
    /// Shown to people before the findings.
    pub lines: Vec<String>,
    /// The closing line.
    pub summary: String,
    /// More fields for JSON.
    pub data: Map<String, Value>,
    /// Show every finding and whole diffs.
    pub unabridged: bool,
    /// The reader has the findings in another form already, so text leaves them out.
    pub shown: bool,
}

impl Report {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn exit(&self) -> Exit {
        Finding::worst(&self.findings)
    }

    #[must_use]
    pub fn with(mut self, field: &str, value: impl Serialize) -> Self {
        self.data.insert(field.to_owned(), json!(value));
        self
    }

    /// Text holds colour codes; print it through `anstream`, which drops them where they are not wanted.
    pub fn render(&self, command: &str, format: Format) -> String {
        let report = &self.for_output();
        match format {
            Format::Text => terminal::render(report),
            Format::Json => format!("{:#}\n", report.json(command)),
            Format::Sarif => format!("{:#}\n", sarif::render(report)),
            Format::Junit => junit::render(command, report),
            Format::Github => github::render(report),
        }
    }

    /// Masks keys, and spells the commands in hints as this user can run them. What a shim is told of the tests
    /// stays as it is, since it must match their names.
    fn for_output(&self) -> Self {
        let mut report = self.clone();
        report.findings = report.findings.into_iter().map(Finding::masked).collect();
        let hints = report.findings.iter_mut().map(|finding| &mut finding.remedy);
        hints.chain([&mut report.summary]).for_each(|hint| *hint = invocation::in_hint(hint));
        let details = report.tests.iter_mut().map(|test| &mut test.detail);
        details.chain(&mut report.lines).chain([&mut report.summary]).for_each(|text| *text = secrets::masked(text));
        report
            .data
            .iter_mut()
            .filter(|(field, _)| !["tests", "data"].contains(&&***field))
            .for_each(|(_, value)| secrets::mask_json(value));
        report
    }

    /// The report without colour, for a shim or an agent to pass on.
    pub fn plain_text(&self) -> String {
        anstream::adapter::strip_str(&terminal::render(&self.for_output())).to_string()
    }

    pub fn job_summary(&self, command: &str) -> String {
        github::job_summary(command, &self.for_output())
    }

    fn json(&self, command: &str) -> Value {
        let mut object = Map::new();
        object.extend([
            ("command".to_owned(), json!(command)),
            ("exit_code".to_owned(), json!(self.exit() as u8)),
            ("summary".to_owned(), json!(self.summary)),
            ("findings".to_owned(), json!(self.findings)),
            ("tests".to_owned(), json!(self.tests)),
        ]);
        object.extend(self.data.clone());
        Value::Object(object)
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self { findings: vec![error.into()], ..Self::default() }
    }
}
