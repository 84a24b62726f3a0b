use super::options::{Against, Scope};
use crate::audit::{self, ChangedFile};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::harden::auditor;
use crate::harden::lanes::Lane;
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
    /// Also have this lane read the change, and any prose file that is named
    #[arg(long, value_name = "LANE")]
    auditor: Option<String>,
    /// Refuse an auditor that could send code off this machine
    #[arg(long)]
    local_only: bool,
}

impl Audit {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        if let Some(missing) = selection.patterns.iter().find(|pattern| !repo.root.join(&pattern.path).exists()) {
            return Err(Error::new(format!("{} does not exist", missing.typed)).remedy("check the spelling"));
        }
        let inspection = Inspection::unjudged(&repo, &self.against.check_options())?;
        let Inspection { tree, ledger, .. } = &inspection;
        let policy = ledger.policy(tree)?;
        let (change, mut findings) = read_change(&repo, &inspection, &policy, &selection)?;
        let gates = audit::gates::run(&repo.root, &policy, &Confinement::default(), &Default::default())?;
        findings.extend(gates.iter().filter_map(audit::gates::Gate::finding));
        findings.extend(locks::explain_damage(&ledger.store.damaged));
        if let Some(name) = &self.auditor {
            let config = Config::load(tree)?;
            let lane = Lane::named(name, &config, &repo.root, self.local_only || config.harden.local_only)?;
            findings.extend(auditor::audit_selection(&lane, tree, &change, &gates, &selection)?);
        }
        let report = audit::report(findings, &ledger.waived);
        super::leave_to_exit(inspection);
        Ok(report)
    }
}

pub fn read_change(
    repo: &Repo,
    inspection: &Inspection,
    policy: &Config,
    selection: &Selection,
) -> Result<(Vec<ChangedFile>, Vec<Finding>)> {
    let Inspection { tree, ledger, .. } = inspection;
    let change = audit::since(repo.require_git("audit")?, tree, ledger.commit())?;
    let mut findings = audit::audit(tree, &change, &ledger.locks, policy)?;
    findings.retain(|finding| finding.place.as_ref().is_none_or(|place| selection.covers_file(&place.file)));
    Ok((change, findings))
}
