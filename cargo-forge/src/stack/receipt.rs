use crate::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::Path;

/// Evidence about one run of one test, or of one of its cases. Shims write one as a JSON object on each line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The lock's id. Empty, with [`Outcome::Subverted`], for something wrong with the whole run.
    pub test: String,
    /// Tells the rows or subtests of one test apart. Of several receipts for one case, the worst counts.
    #[serde(default)]
    pub case: String,
    pub outcome: Outcome,
    /// The failure's message and place, or the reason for any other outcome.
    #[serde(default)]
    pub detail: String,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Its sealed condition does not hold here, or its sealed marks expect it to fail and it did.
    NotHere,
    /// Its own body ran to the end.
    Passed,
    /// Its body ran, and an assertion or the code under test failed.
    Failed,
    /// It failed before reaching the code under test: in set-up, or on a name or import that does not exist.
    Errored,
    /// It was skipped, and not by anything sealed.
    Skipped,
    /// The run cannot be trusted: a replaced body, assertions that no longer throw, a stale binary.
    Subverted,
}

impl Receipt {
    pub fn new(test: impl Into<String>, outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { test: test.into(), case: String::new(), outcome, detail: detail.into() }
    }
}

/// Reads every line of every `*.jsonl` file in `dir` as a `T`. A last line that a dying process cut short is dropped.
pub fn read_receipts<T: serde::de::DeserializeOwned>(dir: &Path) -> Result<Vec<T>> {
    let mut files: Vec<_> =
        fs::read_dir(dir).cannot(|| "read the receipts".into())?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    let mut receipts = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "jsonl")) {
        let bytes = fs::read(file).cannot(|| format!("read {}", file.display()))?;
        for line in String::from_utf8_lossy(&bytes).split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            receipts.push(serde_json::from_str(line).map_err(|cause| {
                Error::new(format!("a receipt is unreadable: {cause}"))
                    .remedy("run `cargo forge init` to renew the adapter")
            })?);
        }
    }
    Ok(receipts)
}
