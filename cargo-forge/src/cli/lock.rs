use super::options::Scope;
use crate::error::Result;
use crate::locks::verify::RunContext;
use crate::locks::{self, Selection, acquire, write_bits};
use crate::report::{Progress, Report, count, listed};
use crate::trust::{CheckOptions, Inspection, lock};

/// Lock tests, red or green; with no argument, every #[adversarial] test and those that config requires
///
/// It follows a locked test that provably asks no less: one that moved, was renamed, lost a skip, or gained rows or
/// assertions. Any other change needs `approve`. Naming a locked test takes back its dispute and its known failure.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge lock\n  cargo forge lock tests/test_money.py\n  cargo forge lock src/lib.rs::tests::rounds_half_even\n  cargo forge lock --all"
)]
pub struct Lock {
    #[command(flatten)]
    scope: Scope,
    /// Every test, also the plain ones beside #[adversarial] tests
    #[arg(long)]
    all: bool,
    /// Also make files that hold nothing but tests read-only
    #[arg(long)]
    read_only: bool,
    /// Lock nothing; delete retired records and unused parts. Best done while no other branch changes locks
    #[arg(long, conflicts_with_all = ["paths", "all", "read_only"])]
    prune: bool,
}

impl Lock {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        repo.require_initialised()?;
        let progress = Progress::start("sealing tests");
        let writing = repo.hold_store(true);
        let mut inspection = Inspection::while_held(&repo, &CheckOptions::default(), &Selection::default())?;
        if !inspection.ledger.store.damaged.is_empty() || (self.prune && !inspection.ledger.findings.is_empty()) {
            return Ok(Report { findings: inspection.findings(), ..Report::new("nothing was locked") });
        }
        if self.prune {
            let removed = locks::prune(&repo.root, &inspection.ledger.store)?;
            return Ok(Report::new(format!("pruned {}", count(removed, "file"))).with("pruned", removed));
        }
        let (chosen, mut findings) = acquire::choose(&inspection.tree, &selection, self.all)?;
        let (acquired, moved) = lock::lock(&repo, &mut inspection, &selection, &chosen)?;
        drop(writing);

        if self.read_only {
            findings.extend(write_bits::take(&inspection.tree, &chosen)?);
        }
        let attributed_only = selection.is_everything() && !self.all;
        progress.update("asking the runner for tests that could not be sealed");
        let (uncovered, warnings) = match attributed_only || chosen.is_empty() && !selection.is_everything() {
            true => Default::default(),
            false => locks::uncovered(
                &inspection.tree,
                (&selection, &chosen),
                &acquired.locked,
                &RunContext::at_home(&repo),
            )?,
        };
        findings.extend(warnings);
        findings.extend(locks::unseen::doubts(&chosen, &acquired.locked));
        findings.extend(inspection.findings());

        let mut summary = vec![format!("locked {}", count(acquired.locked.len(), "test"))];
        if !moved.is_empty() {
            summary.push(format!("followed {}", count(moved.len(), "lock")));
        }
        if !acquired.already_locked.is_empty() {
            summary.push(format!("{} already locked", acquired.already_locked.len()));
        }
        if chosen.is_empty() && attributed_only && moved.is_empty() {
            summary.push("none is #[adversarial], so name a path or pass --all".into());
        }
        let lines =
            [listed("Locked", &acquired.locked), listed("Followed", &moved), listed("Sealed", &acquired.support)]
                .concat();
        Ok(Report { findings, lines, ..Report::new(summary.join("; ")) }
            .with("locked", acquired.locked)
            .with("already_locked", acquired.already_locked)
            .with("moved", moved)
            .with("support", acquired.support)
            .with("uncovered", uncovered))
    }
}
