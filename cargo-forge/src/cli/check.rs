use super::options::{Against, Scope};
use crate::config::Config;
use crate::error::Result;
use crate::locks::{Selection, attributed, unlocked};
use crate::repo::Repo;
use crate::report::Report;
use crate::trust::{CheckOptions, Inspection};
use std::collections::HashSet;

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
        let inspection =
            Inspection::of(&repo, &CheckOptions { staged: self.staged, ..self.against.check_options() }, &selection)?;
        let report = report(&repo, &inspection, &selection);
        super::leave_to_exit(inspection);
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
        let inspection = Inspection::of(&repo, &self.against.check_options(), &selection)?;
        let findings = [inspection.findings(), inspection.approved_changes()?].concat();
        Ok(Report { unabridged: true, summary: inspection.summary(&findings), findings, ..Report::default() })
    }
}

pub fn report(repo: &Repo, inspection: &Inspection, selection: &Selection) -> Result<Report> {
    let mut findings = inspection.findings();
    if inspection.ledger.store.damaged.is_empty() {
        findings.extend(attributed::unlocked(&inspection.tree, &inspection.ledger.locks, selection)?);
        let Inspection { tree, ledger, cache, .. } = inspection;
        // A change that stops requiring locks is reported as such, so its own config will do here.
        let required = unlocked::required(tree, &ledger.locks, cache, selection, &Config::load(tree)?.lock.require)?;
        let attributed: HashSet<String> = findings.iter().flat_map(|finding| finding.tests.clone()).collect();
        findings.extend(
            required.into_iter().filter(|it| it.tests.is_empty() || !it.tests.iter().all(|id| attributed.contains(id))),
        );
        inspection.save_cache(repo);
        findings.extend(inspection.approved_changes()?);
    }
    Ok(Report { summary: inspection.summary(&findings), findings, ..Report::default() }
        .with("locked_tests", inspection.test_count()))
}
