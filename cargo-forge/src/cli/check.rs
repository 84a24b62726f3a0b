use super::options::{Against, Scope};
use crate::error::{Exit, Result};
use crate::locks::{Selection, attributed};
use crate::report::{Finding, Report, count};
use crate::trust::{Inspection, Terms};

/// Check that the seals are intact; runs no project code
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge check\n  cargo forge check --staged\n  cargo-forge check --base origin/main --format sarif"
)]
pub struct Check {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
    /// Judge what is staged for the next commit
    #[arg(long)]
    staged: bool,
}

impl Check {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let inspection = Inspection::of(&repo, &Terms { staged: self.staged, ..self.against.terms() }, &selection)?;
        let report = report(&inspection, &selection);
        // Freeing a large store takes longer than leaving it to the end of the process.
        std::mem::forget(inspection);
        report
    }
}

/// Show all that changed under a lock
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge diff\n  cargo forge diff tests/test_money.py --base main")]
pub struct Diff {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
}

impl Diff {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let inspection = Inspection::of(&repo, &self.against.terms(), &selection)?;
        let findings = inspection.findings();
        Ok(Report { unabridged: true, summary: summary(&inspection, &findings), findings, ..Report::default() })
    }
}

pub fn report(inspection: &Inspection, selection: &Selection) -> Result<Report> {
    let mut findings = inspection.findings();
    if inspection.ledger.store.damaged.is_empty() {
        findings.extend(attributed::unlocked(&inspection.tree, &inspection.ledger.locks, selection)?);
    }
    Ok(Report { summary: summary(inspection, &findings), findings, ..Report::default() }
        .with("locked_tests", inspection.test_count()))
}

pub fn summary(inspection: &Inspection, findings: &[Finding]) -> String {
    let locked = count(inspection.test_count(), "locked test");
    match (Finding::worst(findings), inspection.breaches.len()) {
        (Exit::Good, _) if inspection.test_count() == 0 => "no tests are locked".to_owned(),
        (Exit::Good, _) => format!("seals intact on {locked}"),
        (Exit::Failing, _) => format!("seals intact on {locked}, but some tests are not locked yet"),
        (Exit::CannotJudge, _) => "could not judge the locks".to_owned(),
        (Exit::Tampered, 0) => "tampering: the lock store was changed".to_owned(),
        (Exit::Tampered, broken) => format!("tampering: {} broken", count(broken, "lock")),
    }
}
