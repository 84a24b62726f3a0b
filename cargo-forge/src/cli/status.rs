use super::check;
use super::options::{Against, Scope};
use crate::error::Result;
use crate::locks::{tests_by_id, unlocked};
use crate::report::{Report, count};
use crate::trust::Inspection;
use forge_lock::store::DecisionKind;
use serde::Serialize;
use std::collections::{HashMap, HashSet};

/// List the state of each lock, and the tests that have none
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo forge status\n  cargo forge status tests/ --format json")]
pub struct Status {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    against: Against,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: String,
    stack: &'a str,
    project: &'a str,
    file: &'a str,
    digest: String,
    intact: bool,
    condition: Option<&'a str>,
    /// The reason of the dispute or known failure, if the test has one.
    known_failure: Option<&'a str>,
    dispute: Option<&'a str>,
}

impl Status {
    pub fn run(self) -> Result<Report> {
        let (repo, selection) = self.scope.open()?;
        let inspection = Inspection::of(&repo, &self.against.check_options(), &selection)?;
        let broken: HashSet<String> = inspection.breaches.iter().map(|breach| breach.lock_ref.id()).collect();
        let mut reasons = HashMap::new();
        for decision in inspection.ledger.store.decisions.values() {
            let key = |subject: &forge_lock::store::Subject| {
                (decision.kind.as_str(), subject.record.clone(), subject.test.clone())
            };
            reasons.extend(decision.subjects.iter().map(|subject| (key(subject), decision.reason.as_str())));
        }

        let mut entries = Vec::new();
        for (id, locked) in tests_by_id(&inspection.locks) {
            let reason = |kind: DecisionKind| {
                reasons.get(&(kind.as_str(), locked.stored.identity().to_owned(), id.clone())).copied()
            };
            entries.push(Entry {
                stack: &locked.record().stack,
                project: &locked.record().project,
                file: &locked.record().file,
                digest: locked.digest().to_string(),
                intact: !broken.contains(&id),
                condition: Some(locked.lock().condition.as_str()).filter(|condition| !condition.is_empty()),
                known_failure: reason(DecisionKind::KnownFailure),
                dispute: reason(DecisionKind::Dispute),
                id,
            });
        }
        let line = |entry: &Entry<'_>| {
            let marks =
                [("only when", entry.condition), ("known to fail", entry.known_failure), ("disputed", entry.dispute)];
            let marks: String =
                marks.iter().filter_map(|(label, text)| Some(format!("  ({label}: {})", (*text)?))).collect();
            format!("{:>10} {}{marks}", if entry.intact { "Intact" } else { "Changed" }, entry.id)
        };
        let Inspection { tree, ledger, cache, .. } = &inspection;
        let (unlocked, _) = unlocked::find(tree, &ledger.locks, cache, |file| selection.covers_file(file))?;
        let places =
            unlocked.iter().map(|file| format!("{:>10} {} in {}", "No lock", count(file.ids.len(), "test"), file.file));
        let mut report = Report {
            lines: entries.iter().map(line).chain(places).collect(),
            ..check::report(&repo, &inspection, &selection)?
        };
        let ids: Vec<&String> = unlocked.iter().flat_map(|file| &file.ids).collect();
        if !ids.is_empty() {
            report.summary += &format!("; {} with no lock", count(ids.len(), "test"));
        }
        Ok(report.with("locks", entries).with("unlocked", ids))
    }
}
