use super::options::{Against, Scope};
use crate::config::Config;
use crate::error::Result;
use crate::locks::{Selection, attributed, unlocked};
use crate::repo::Repo;
use crate::report::Report;
use crate::threads;
use crate::tree::Tree;
use crate::trust::{CheckOptions, Inspection, LastPass};
use forge_lock::Digest;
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
        let options = CheckOptions { staged: self.staged, ..self.against.check_options() };
        let is_plain = options == CheckOptions::default() && selection.is_everything();
        if is_plain && let Some(report) = repeat_last_pass(&repo) {
            return Ok(report);
        }
        let inspection = Inspection::of(&repo, &options, &selection)?;
        let (report, marks) = report_and_marks(&repo, &inspection, &selection)?;
        if is_plain {
            LastPass::save(&repo, &inspection, marks);
        }
        super::leave_to_exit(inspection);
        Ok(report)
    }
}

/// The report of the last pass, if nothing that it rested on has changed.
fn repeat_last_pass(repo: &Repo) -> Option<Report> {
    let (pass, tree) = (LastPass::read(repo)?, Tree::open(&repo.root));
    let marks = pass.marks?;
    let (files, holds) =
        threads::join(|| attributed::files_to_search(&tree, pass.has_rust_locks), || pass.still_holds(repo, &tree));
    let holds = holds && attributed::Marks::find(&tree, &files.ok()?, &Selection::default()).digest() == marks;
    let report = Report::new(Inspection::summary_of_a_pass(pass.locked_tests)).with("locked_tests", pass.locked_tests);
    super::leave_to_exit((tree, pass));
    holds.then_some(report)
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
    Ok(report_and_marks(repo, inspection, selection)?.0)
}

/// Also returns the digest of the `#[adversarial]` marks, where they alone show that no test lacks a lock.
fn report_and_marks(repo: &Repo, inspection: &Inspection, selection: &Selection) -> Result<(Report, Option<Digest>)> {
    let (mut findings, mut marks) = (inspection.findings(), None);
    if inspection.ledger.store.damaged.is_empty() {
        let Inspection { tree, ledger, cache, .. } = inspection;
        let (unlocked, digest) = attributed::unlocked(tree, &ledger.locks, selection)?;
        findings.extend(unlocked);
        // A change that stops requiring locks is reported as such, so its own config will do here.
        let config = Config::load(tree)?;
        marks = digest.filter(|_| config.lock.require.is_empty());
        let required = unlocked::required(tree, &ledger.locks, cache, selection, &config.lock.require)?;
        let attributed: HashSet<String> = findings.iter().flat_map(|finding| finding.tests.clone()).collect();
        findings.extend(
            required.into_iter().filter(|it| it.tests.is_empty() || !it.tests.iter().all(|id| attributed.contains(id))),
        );
        inspection.save_cache(repo);
        findings.extend(inspection.approved_changes()?);
    }
    let report = Report { summary: inspection.summary(&findings), findings, ..Report::default() };
    Ok((report.with("locked_tests", inspection.test_count()), marks))
}
