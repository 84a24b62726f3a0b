/// Evidence about one run of one test, or of one of its cases.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receipt {
    /// The lock's id. Empty, with [`Outcome::Subverted`], for something wrong with the whole run.
    pub test: String,
    /// Tells the rows or subtests of one test apart. Of several receipts for one case, the worst counts.
    pub case: String,
    pub outcome: Outcome,
    /// The failure's message and place, or the reason for any other outcome.
    pub detail: String,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
