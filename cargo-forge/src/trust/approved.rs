//! What a change has had approved, for whoever reviews it.

use super::Inspection;
use crate::error::{Exit, Result};
use crate::locks::{self, Change, LockRef, decision_path};
use crate::report::{Finding, Place};
use crate::severity::Severity;
use forge_lock::store::{Approvals, Decision, DecisionKind};
use std::collections::{HashMap, HashSet};

const RULE: &str = Finding::APPROVED;

impl Inspection {
    /// Under a base, a finding that fails nothing for each approved change, with its diff, reason and signer.
    pub fn approved_changes(&self) -> Result<Vec<Finding>> {
        let ledger = &self.ledger;
        let by_a_person =
            |name: &&String| !matches!(ledger.store.decisions[*name].kind, DecisionKind::Move | DecisionKind::Dispute);
        let names: Vec<&String> = ledger.decided.keys().filter(by_a_person).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let (approvals, now) =
            (Approvals::of(&mut names.iter().map(|name| &ledger.store.decisions[*name])), ledger.store.by_identity());
        let is_altered = |lock_ref: &LockRef| {
            now.get(lock_ref.stored.identity())
                .is_some_and(|now| !approvals.that_alter(&now.name, &now.record).is_empty())
        };
        let mut concerned: Vec<LockRef> = ledger.trusted.locks().collect();
        let altered: HashSet<String> = concerned
            .chunk_by(|a, b| a.stored.name == b.stored.name)
            .filter(|it| is_altered(&it[0]))
            .map(|it| it[0].stored.name.clone())
            .collect();
        concerned.retain(|lock_ref| altered.contains(&lock_ref.stored.name) || ledger.store.is_retired(lock_ref));
        let breaches = locks::judge(&self.tree, &concerned, &ledger.texts)?;
        let changes: HashMap<String, &Change> =
            breaches.iter().flat_map(|breach| breach.changes()).map(|change| (change.cause(), change)).collect();
        let still_broken: HashSet<_> =
            self.breaches.iter().flat_map(|breach| breach.changes()).map(Change::key).collect();

        let (mut findings, mut shown) = (Vec::new(), HashSet::new());
        for (cause, finding) in locks::explain_causes(&breaches) {
            let change = changes.get(&cause).copied();
            let covers = |name: &&String| {
                let decision = &ledger.store.decisions[*name];
                let retires = matches!(decision.kind, DecisionKind::Approve | DecisionKind::Unlock);
                (retires && decision.subjects.iter().any(|subject| finding.tests.contains(&subject.test)))
                    || change.is_some_and(|change| mentions(decision, change) && !still_broken.contains(&change.key()))
            };
            let behind: Vec<&String> = names.iter().copied().filter(covers).collect();
            if !behind.is_empty() {
                let title = format!("approved: {}", finding.title);
                let place = finding.place.clone().map(|place| place.labelled(""));
                let finding = Finding {
                    rule: RULE.into(),
                    exit: Exit::Good,
                    severity: Severity::Low,
                    title,
                    place,
                    remedy: String::new(),
                    ..finding
                };
                findings.push(behind.iter().fold(finding, |finding, name| finding.note(self.attribution(name))));
                shown.extend(behind);
            }
        }
        for name in names.into_iter().filter(|name| !shown.contains(name)) {
            let decision = &ledger.store.decisions[name];
            let finding = Finding::warning(
                RULE,
                format!("this change brings a decision of the kind `{}`", decision.kind.as_str()),
            );
            let waived = decision.waivers.iter().map(|(_, summary)| summary.as_str()).collect::<Vec<_>>().join("\n");
            let finding = finding.at(Place::file(&decision_path(name))).evidence(waived).note(self.attribution(name));
            findings.push(Finding {
                tests: decision.subjects.iter().map(|subject| subject.test.clone()).collect(),
                ..finding
            });
        }
        Ok(findings)
    }

    fn attribution(&self, decision: &str) -> String {
        let signer =
            self.ledger.decided[decision].as_ref().map_or("unsigned".to_owned(), |name| format!("signed by {name}"));
        match self.ledger.store.decisions[decision].reason.trim() {
            "" => format!("{signer}, with no reason given"),
            reason => format!("{signer}, with the reason: {reason}"),
        }
    }
}

fn mentions(decision: &Decision, change: &Change) -> bool {
    decision.parts().any(|part| part.key() == change.key())
}
