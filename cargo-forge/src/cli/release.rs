//! The two ways to say that a lock should not stand: a person's, and an agent's.

use super::options::{listed, reason};
use crate::error::{Context, Result};
use crate::locks::{Held, Selection, Transaction};
use crate::platform;
use crate::repo::Repo;
use crate::report::{Report, count};
use crate::trust::approval::{Person, decision};
use crate::trust::{Inspection, Shadow, Terms};
use forge_lock::store::DecisionKind;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

/// Release locks, and give their files' write bits back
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
            Inspection::of(&repo, &Terms { base: self.base, ..Terms::default() }, &selection)?;
        let person = Person::identify(&repo, &ledger, self.key.as_deref())?;
        let project = |held: &Held| (held.record().stack.clone(), held.record().project.clone());
        let staying: HashSet<_> =
            ledger.locks.iter().filter(|held| held.is_test() && !selection.selects(held)).map(project).collect();
        let is_released =
            |held: &&Held| if held.is_test() { selection.selects(held) } else { !staying.contains(&project(held)) };
        let released: Vec<&Held> = ledger.locks.iter().filter(is_released).collect();
        let mut transaction = Transaction::on(&ledger.store);
        if !released.is_empty() {
            let subjects = released.iter().map(|held| held.subject()).collect();
            person.decide(&mut transaction, &decision(DecisionKind::Unlock, &self.reason, subjects))?;
        }
        let _writing = repo.hold_store(true);
        Shadow::commit(&repo, &transaction)?;
        let files: BTreeSet<&String> = released.iter().map(|held| &held.record().file).collect();
        for file in files.into_iter().filter(|file| repo.root.join(file).is_file()) {
            platform::set_writable(&repo.root.join(file), true).cannot(|| format!("make {file} writable"))?;
        }
        let ids: Vec<String> = released.iter().filter(|held| held.is_test()).map(|held| held.id()).collect();
        let summary = format!("unlocked {}", count(ids.len(), "test"));
        Ok(Report {
            findings: crate::locks::explain_damage(&ledger.store.damaged),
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
        let inspection = Inspection::while_held(&repo, &Terms::default(), &selection)?;
        let mut transaction = Transaction::on(&inspection.ledger.store);
        let mut ids = Vec::new();
        for held in inspection.locks.iter().filter(|held| held.is_test()) {
            transaction.decide(&decision(DecisionKind::Dispute, &self.reason, vec![held.subject()]), None);
            ids.push(held.id());
        }
        transaction.write_decisions(&repo.root)?;
        let summary = format!("disputed {}; leave each as it is, and tell a person why", count(ids.len(), "test"));
        Ok(Report {
            findings: crate::locks::explain_damage(&inspection.ledger.store.damaged),
            lines: listed("Disputed", &ids),
            ..Report::new(summary)
        }
        .with("disputed", ids))
    }
}
