//! `unlock`, with which a person removes a lock, and `dispute`, with which an agent objects to one.

use super::options::reason;
use crate::error::Result;
use crate::locks::{Selection, explain_damage};
use crate::repo::Repo;
use crate::report::{Report, count, listed};
use crate::trust::{CheckOptions, Inspection, Person, release};
use std::path::PathBuf;

/// Remove locks, and make their files writable again
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge unlock tests/test_legacy.py --reason 'the legacy API is gone'")]
pub struct Unlock {
    /// Files, folders or test ids
    #[arg(value_name = "PATH|ID", required = true)]
    paths: Vec<String>,
    /// Why; kept with the decision
    #[arg(long, value_parser = reason)]
    reason: String,
    /// Also release locks that only this branch or commit still has, and use its signers
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The SSH key to sign with; by default git's signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Unlock {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let selection = Selection::parse(&repo, &self.paths)?;
        let Inspection { ledger, .. } =
            Inspection::of(&repo, &CheckOptions { base: self.base, ..CheckOptions::default() }, &selection)?;
        let person = Person::identify(&repo, &ledger, self.key.as_deref())?;
        let ids = release::unlock(&repo, &ledger, &selection, &person, &self.reason)?;
        let summary = format!("unlocked {}", count(ids.len(), "test"));
        Ok(Report {
            findings: explain_damage(&ledger.store.damaged),
            lines: listed("Unlocked", &ids),
            ..Report::new(summary)
        }
        .with("unlocked", ids))
    }
}

/// Say that a locked test is wrong; it stays locked until a person decides
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge dispute tests/test_money.py::test_rounding --reason 'the spec rounds half to even'"
)]
pub struct Dispute {
    /// Files, folders or test ids
    #[arg(value_name = "PATH|ID", required = true)]
    paths: Vec<String>,
    /// What the test gets wrong
    #[arg(long, value_parser = reason)]
    reason: String,
}

impl Dispute {
    pub fn run(self) -> Result<Report> {
        let repo = Repo::here()?;
        let selection = Selection::parse(&repo, &self.paths)?;
        let _writing = repo.hold_store(true);
        let inspection = Inspection::while_held(&repo, &CheckOptions::default(), &selection)?;
        let ids = release::dispute(&repo, &inspection, &self.reason)?;
        let summary = format!("disputed {}; leave each as it is, and tell a person why", count(ids.len(), "test"));
        Ok(Report {
            findings: explain_damage(&inspection.ledger.store.damaged),
            lines: listed("Disputed", &ids),
            ..Report::new(summary)
        }
        .with("disputed", ids))
    }
}
