//! What a shim saw, in the one format that they all write; `adapters/README.md` describes it. The rules that hold for
//! every runner are here.

mod format1;

use super::{LockedTest, Outcome, Receipt};
use crate::error::{Context, Error, Result};
use serde::Deserialize;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// How the files of this version of the format end.
const SUFFIX: &str = ".v2.jsonl";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The runner `program` was started in `folder`, with `arguments`.
    #[default]
    Start,
    /// The tests of `file` are loaded, and then they have all ended.
    Begin,
    End,
    /// The runner has collected its tests.
    Collected,
    Planned,
    Passed,
    Failed,
    /// The test was skipped, or failed as expected.
    Skipped,
    /// It was under way when the process ended.
    Unfinished,
    /// It was collected, and then dropped.
    Deselected,
    /// Its file was loaded without it.
    Absent,
    /// `file` was not loaded.
    Unvisited,
    /// A collected test that the shim was not told of.
    Unknown,
    /// The module `function` was loaded, from `source` if that is in the repository.
    Imported,
    /// The assertion `function` is not the framework's own, but has its code in `source`.
    Replaced,
    /// The global `function` of `file` has its code in `source`.
    Stranger,
    Interference,
    /// An ordinary reason why tests did not run.
    Trouble,
    /// The runner is about to end with `code`.
    Exit,
}

/// How far a test's own function got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    #[default]
    Uncalled,
    Running,
    Raised,
    Returned,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Frame {
    pub file: String,
    pub line: u32,
    #[serde(default)]
    pub function: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Observation {
    pub event: Event,
    /// A lock's id. A shim that is not told the ids gives `file`, `titles` and `nth`.
    pub test: String,
    pub case: String,
    pub file: String,
    pub titles: Vec<String>,
    /// Among the tests of the file that have these titles.
    pub nth: usize,
    pub body: Body,
    pub function: String,
    pub source: Option<String>,
    pub detail: String,
    /// The exception's classes.
    pub error: String,
    /// Its stack frames, outermost first.
    pub frames: Vec<Frame>,
    /// For each of its last frames, the file below the folder of installed packages, if it is there.
    pub installed: Vec<String>,
    pub program: String,
    pub arguments: Vec<String>,
    /// The arguments that the runner reads from the user's own files.
    pub defaults: Vec<String>,
    pub folder: String,
    pub code: i32,
}

impl Observation {
    /// The test's outcome, from the runner's result and what was seen of the test's body.
    pub fn outcome(&self) -> Option<(Outcome, String)> {
        let false_pass = |what: &str| (Outcome::Subverted, format!("it was reported as passed, but its body {what}"));
        Some(match (self.event, self.body) {
            (Event::Passed, Body::Returned) => (Outcome::Passed, String::new()),
            (Event::Passed, Body::Raised) => false_pass("failed"),
            (Event::Passed, Body::Running) => false_pass("did not run to the end"),
            (Event::Passed, Body::Uncalled) => false_pass("never ran"),
            (Event::Failed, Body::Uncalled) => (Outcome::Errored, self.detail.clone()),
            (Event::Failed, _) => (Outcome::Failed, self.detail.clone()),
            (Event::Skipped, _) => (Outcome::Skipped, self.detail.clone()),
            (Event::Interference, _) => (Outcome::Subverted, self.detail.clone()),
            _ => return None,
        })
    }

    pub fn receipt(&self, (outcome, detail): (Outcome, String)) -> Receipt {
        Receipt { test: self.test.clone(), case: self.case.clone(), outcome, detail }
    }
}

/// Everything that the processes of one run wrote.
pub struct Observations(pub Vec<Observation>);

impl Observations {
    /// A last line that a dying process cut short is dropped.
    pub fn read(dir: &Path) -> Result<Self> {
        let entries = fs::read_dir(dir).cannot(|| "read the receipts".into())?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let mut all = Vec::new();
        for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "jsonl")) {
            let is_current = file.to_string_lossy().ends_with(SUFFIX);
            let bytes = fs::read(file).cannot(|| format!("read {}", file.display()))?;
            for line in String::from_utf8_lossy(&bytes).split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                let read = if is_current { serde_json::from_str(line).map(|it| vec![it]) } else { format1::read(line) };
                all.extend(read.map_err(|cause| {
                    Error::new(format!("a receipt is unreadable: {cause}"))
                        .remedy("run `cargo forge init` to renew the adapter")
                })?);
            }
        }
        Ok(Self(all))
    }

    pub fn of(&self, event: Event) -> impl Iterator<Item = &Observation> + Clone {
        self.0.iter().filter(move |seen| seen.event == event)
    }

    pub fn has(&self, event: Event) -> bool {
        self.of(event).next().is_some()
    }

    /// Whether the runner was about to exit 0, each time that it ran.
    pub fn claims_success(&self) -> bool {
        self.has(Event::Exit) && self.of(Event::Exit).all(|exit| exit.code == 0)
    }

    /// A tampering receipt for a run that claims success although one of `tests` failed in it.
    pub fn hidden_failure(&self, tests: &[LockedTest]) -> Option<Receipt> {
        let known: HashSet<&str> = tests.iter().filter(|test| test.known_failure).map(|test| &*test.id).collect();
        (self.claims_success() && self.of(Event::Failed).any(|failure| !known.contains(&*failure.test)))
            .then(|| Receipt::new("", Outcome::Subverted, "a locked test failed, but the run reported success"))
    }

    /// A tampering receipt for a run that claims success before it knew its tests.
    pub fn early_exit(&self) -> Option<Receipt> {
        (self.has(Event::Start) && self.claims_success() && !self.has(Event::Collected))
            .then(|| Receipt::new("", Outcome::Subverted, "the process ended with success before any test ran"))
    }
}
