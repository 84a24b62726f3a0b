use super::options::{Against, Scope};
use crate::audit::{self, ChangedFile};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::harden::Isolation;
use crate::harden::auditor::{self, Material};
use crate::harden::lanes::Lane;
use crate::locks::{self, Selection};
use crate::repo::Repo;
use crate::report::{Finding, Report, tail};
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
        let inspection = Inspection::unjudged(&repo, &self.against.terms())?;
        let (change, mut findings) = read_change(&repo, &inspection, &selection)?;
        let gates =
            audit::gates::run(&repo.root, &*inspection.ledger.policy(&inspection.tree)?, &Confinement::default())?;
        findings.extend(gates.iter().filter_map(audit::gates::Gate::finding));
        findings.extend(locks::explain_damage(&inspection.ledger.store.damaged));
        if let Some(name) = &self.auditor {
            let tree = &inspection.tree;
            let config = Config::load(tree)?;
            let lane = Lane::named(name, &config, &repo.root, self.local_only || config.harden.local_only)?;
            let isolation = Isolation::new(&repo.root, &config);
            let is_named_prose = |path: &String| {
                auditor::is_prose(path) && selection.patterns.iter().any(|pattern| pattern.path == *path)
            };
            let code = change.iter().filter(|file| selection.covers_file(&file.path) && !is_named_prose(&file.path));
            let patch: String = code
                .map(|file| auditor::file_patch(&file.path, file.before.as_deref(), file.after.as_deref()))
                .collect();
            let gates: String = gates.iter().map(|gate| format!("{}:\n{}\n", gate.name, tail(&gate.log, 20))).collect();
            let mut ask = |material: Material<'_>| match auditor::audit(&lane, tree, &material, &isolation) {
                Ok((said, _)) => findings.extend(said),
                Err(error) => findings.push(error.into()),
            };
            if !patch.is_empty() {
                ask(Material::Code { task: "", patch: &audit::masked(&patch), gates: &gates });
            }
            for path in selection.patterns.iter().map(|pattern| &pattern.path).filter(|path| is_named_prose(path)) {
                ask(Material::Prose { path, text: &audit::masked(tree.text(path)?.as_deref().unwrap_or("")) });
            }
        }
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
