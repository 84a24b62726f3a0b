//! What a command found, in one shape, and each way of writing it down.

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
        match format {
            Format::Text => terminal::render(self),
            Format::Json => format!("{:#}\n", self.json(command)),
            Format::Sarif => format!("{:#}\n", sarif::render(self)),
            Format::Junit => junit::render(command, self),
            Format::Github => github::render(self),
        }
    }

    /// The report without colour, for a shim or an agent to pass on.
    pub fn plain_text(&self) -> String {
        anstream::adapter::strip_str(&terminal::render(self)).to_string()
    }

    pub fn job_summary(&self, command: &str) -> String {
        github::job_summary(command, self)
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
