use super::options::{Scope, reason};
use super::{check, prompt};
use crate::error::{Error, Exit, Result};
use crate::locks::Transaction;
use crate::repo::Repo;
use crate::report::{Finding, Report, count, listed, render_finding};
use crate::trust::approval::{self, Questions};
use crate::trust::{CheckOptions, Inspection, Person, Shadow, release};

use std::path::PathBuf;

/// Review the changes under locks, cause by cause, and accept them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo forge approve
  cargo forge approve --base origin/main --key ~/.ssh/id_ed25519_sk
  cargo forge approve tests/test_money.py::test_rounding --known-failure --reason 'fixed in the next release'")]
pub struct Approve {
    #[command(flatten)]
    scope: Scope,
    /// Why; kept with the approval
    #[arg(long, value_parser = reason)]
    reason: Option<String>,
    /// Accept that the named tests fail for now: they stay locked, and no longer turn a run red
    #[arg(long, requires_all = ["reason", "paths"])]
    known_failure: bool,
    /// Also review the findings of `audit`, and waive those that you accept
    #[arg(long, conflicts_with = "known_failure")]
    audit: bool,
    /// Also review what the change adds on the test side, so that `verify` lets locked tests depend on it
    #[arg(long, conflicts_with = "known_failure")]
    additions: bool,
    /// Review all that differs from this branch or commit, and use its signers
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The SSH key to sign with; by default git's signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Accept every change without asking
    #[arg(long, short)]
    yes: bool,
}

impl Approve {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let check_options = CheckOptions { base: self.base.clone(), ..CheckOptions::default() };
        // The store is not locked during the review. What was shown is recorded, even if files change meanwhile.
        let reading = repo.hold_store(false);
        let inspection = Inspection::choosing(&repo, &check_options, |_, locks| {
            selection.require_matches(locks.iter())?;
            Ok(if self.known_failure { selection.narrow(locks) } else { locks.to_vec() })
        })?;
        drop(reading);
        if !inspection.ledger.store.damaged.is_empty() {
            return check::report(&repo, &inspection, &selection);
        }
        if self.known_failure {
            return self.accept_failures(&repo, &inspection);
        }
        let mut others = Vec::new();
        if self.audit {
            let policy = inspection.ledger.policy(&inspection.tree)?;
            (_, others) = super::audit::read_change(&repo, &inspection, &policy, &selection)?;
        }
        if self.additions {
            others.extend(crate::trusted::Plan::of(&inspection, &inspection.locks)?.additions(&inspection.tree));
        }
        others.retain(|finding| finding.exit != Exit::Good && !inspection.ledger.waived.contains(&finding.identity()));
        if inspection.breaches.is_empty() && inspection.ledger.findings.is_empty() && others.is_empty() {
            return Ok(Report::new("nothing to approve"));
        }
        let mut transaction = Transaction::on(&inspection.ledger.store)?;
        let person = Person::identify(&repo, &inspection.ledger, self.key.as_deref())?;
        let mut accepts_all = self.yes;
        let mut accepts = |finding: &Finding| {
            anstream::eprintln!(
                "{}",
                render_finding(&Finding { remedy: String::new(), ..finding.clone().masked() }, true)
            );
            if accepts_all {
                return Ok(true);
            }
            let answer = prompt::ask("Accept this? [y/N, or a for all the rest]")?.to_lowercase();
            accepts_all = ["a", "all"].contains(&&*answer);
            Ok(accepts_all || ["y", "yes"].contains(&&*answer))
        };
        let reason = self.reason.as_deref().unwrap_or("");
        let questions = Questions { inspection: &inspection, selection: &selection, others: &others };
        let accepted = approval::review(questions, reason, &person, &mut accepts, &mut transaction)?;
        let writing = repo.hold_store(true);
        Shadow::commit(&repo, &transaction)?;
        drop(writing);

        let groups = [
            ("Approved", &accepted.approved),
            ("Released", &accepted.released),
            ("Waived", &accepted.waived),
            ("Signed", &accepted.countersigned),
        ];
        let lines = groups.iter().flat_map(|(label, items)| listed(label, *items)).collect();
        let afterwards =
            Inspection::choosing(&repo, &CheckOptions { accept_unsigned: true, ..check_options }, |_, locks| {
                Ok(selection.narrow(locks))
            })?;
        let findings = afterwards.findings();
        let total = groups.iter().map(|(_, items)| items.len()).sum();
        let summary = format!("accepted {}; {}", count(total, "change"), afterwards.summary(&findings));
        Ok(Report { findings, lines, ..Report::new(summary) }
            .with("approved", accepted.approved)
            .with("released", accepted.released)
            .with("waived", accepted.waived))
    }

    fn accept_failures(&self, repo: &Repo, inspection: &Inspection) -> Result<Report> {
        if inspection.breaches.iter().any(|breach| breach.lock_ref.is_test()) {
            return Err(Error::new("a changed test cannot be known to fail")
                .remedy("run `cargo forge restore` or `cargo forge approve` first"));
        }
        let person = Person::identify(repo, &inspection.ledger, self.key.as_deref())?;
        let ids = release::accept_failures(repo, inspection, &person, self.reason.as_deref().unwrap_or(""))?;
        let summary = format!("{} known to fail; `cargo forge lock ID` takes that back", count(ids.len(), "test"));
        Ok(Report { lines: listed("Accepted", &ids), ..Report::new(summary) }.with("known_failures", ids))
    }
}
