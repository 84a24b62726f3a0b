use super::options::{Against, Scope};
use crate::audit::{self, ChangedFile};
use crate::error::Result;
use crate::locks::{self, Selection};
use crate::repo::Repo;
use crate::report::{Finding, Report};
use crate::stack::Confinement;
use crate::trust::Inspection;

/// Read a change for cheating and risk: the uncommitted one, or all since --base
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cargo forge audit\n  cargo-forge audit --base origin/main --format sarif\n  cargo forge approve --audit --base origin/main   # waive findings"
)]
pub struct Audit {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
}

impl Audit {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let inspection = Inspection::unjudged(&repo, &self.against.terms())?;
        let (_, mut findings) = read_change(&repo, &inspection, &selection)?;
        let gates =
            audit::gates::run(&repo.root, &*inspection.ledger.policy(&inspection.tree)?, &Confinement::default())?;
        findings.extend(gates.iter().filter_map(audit::gates::Gate::finding));
        findings.extend(locks::explain_damage(&inspection.ledger.store.damaged));
        Ok(audit::report(findings, &inspection.ledger.waived))
    }
}

pub fn read_change(
    repo: &Repo,
    inspection: &Inspection,
    selection: &Selection,
) -> Result<(Vec<ChangedFile>, Vec<Finding>)> {
    let Inspection { tree, ledger, .. } = inspection;
    let change = audit::since(repo.require_git("audit")?, tree, ledger.commit())?;
    let mut findings = audit::audit(tree, &change, &ledger.locks, &*ledger.policy(tree)?)?;
    findings.retain(|finding| finding.place.as_ref().is_none_or(|place| selection.covers_file(&place.file)));
    Ok((change, findings))
}
