//! Checks that each lock of the anchor is still in the store, or was moved or released by a valid new decision.

use super::anchor::Anchor;
use super::authority::Authority;
use crate::error::{Exit, Result};
use crate::locks::{self, Follower, LockRef, Sealed, Store, Stored, decision_path, record_path};
use crate::report::{Finding, Place, count};
use forge_lock::Digest;
use forge_lock::store::{Approvals, Decision, DecisionKind, Subject};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// A decision's name, the decision, and one lock that it is about.
type Mention<'a> = (&'a String, &'a Arc<Decision>, &'a Subject);

pub(super) struct Review<'a> {
    follower: Follower<'a>,
    present: &'a Store,
    by_identity: HashMap<&'a str, &'a Arc<Stored>>,
    trusted: &'a Store,
    authority: &'a Authority<'a>,
    /// By record and test.
    new_decisions: HashMap<(&'a str, &'a str), Vec<Mention<'a>>>,
    pub unbacked: BTreeMap<String, Arc<Decision>>,
    pub removed: Vec<LockRef>,
    /// Locks that bind although the store does not have their record.
    pub revived: Vec<LockRef>,
    pub successors: BTreeSet<String>,
    /// Approvals of the anchor that the store does not have. They bind all the same.
    pub dropped: Vec<String>,
    seals: HashMap<String, Option<Arc<Sealed>>>,
    by_id: HashMap<String, HashMap<String, LockRef>>,
    at_step: HashMap<(String, u32), Arc<Stored>>,
    /// Whether each lock was released, by the lock that its moves are judged from; `None` while that is being found out.
    outcomes: HashMap<(String, String), HashMap<String, Option<bool>>>,
}

impl<'a> Review<'a> {
    pub fn new(follower: Follower<'a>, present: &'a Store, trusted: &'a Store, authority: &'a Authority<'a>) -> Self {
        let mut new_decisions: HashMap<_, Vec<_>> = HashMap::new();
        for (name, decision) in present.decisions.iter().filter(|(name, _)| !trusted.decisions.contains_key(*name)) {
            for subject in &decision.subjects {
                new_decisions
                    .entry((subject.record.as_str(), subject.test.as_str()))
                    .or_default()
                    .push((name, decision, subject));
            }
        }
        let (unbacked, removed, revived, successors, dropped, seals, by_id, at_step, outcomes) = Default::default();
        Self {
            follower,
            by_identity: present.by_identity(),
            present,
            trusted,
            authority,
            new_decisions,
            unbacked,
            removed,
            revived,
            successors,
            dropped,
            seals,
            by_id,
            at_step,
            outcomes,
        }
    }

    pub fn follow_all(&mut self, anchor: &Anchor) -> Result<()> {
        self.follow_approvals(anchor)?;
        let mut vanished = Vec::new();
        for stored in self.trusted.records.values() {
            let now = self
                .by_identity
                .get(stored.identity())
                .copied()
                .filter(|now| now.written.revision >= stored.written.revision);
            let is_the_same = now.is_some_and(|now| now.name == stored.name);
            if is_the_same && self.new_decisions.is_empty() {
                continue;
            }
            for lock_ref in LockRef::all_of(stored).filter(|lock_ref| !self.trusted.is_retired(lock_ref)) {
                let is_there =
                    is_the_same || (now.is_some() && self.find_lock(stored.identity(), &lock_ref.id()).is_some());
                if !self.is_released(&lock_ref.subject(), Some(&lock_ref), true)? && !is_there {
                    vanished.push(lock_ref);
                }
            }
        }
        for lock_ref in vanished {
            if !self.present.damaged.iter().any(|(path, _)| *path == record_path(&lock_ref.stored.name)) {
                self.removed.push(lock_ref.clone());
            }
            self.revived.push(lock_ref);
        }
        if anchor.base.is_some() && !self.new_decisions.is_empty() { self.follow_the_rest(anchor) } else { Ok(()) }
    }

    /// An approval of a change reaches locks that it does not name, so each new one needs a person behind it.
    fn follow_approvals(&mut self, anchor: &Anchor) -> Result<()> {
        let missing_from = |store: &'a Store, other: &'a Store| {
            store
                .decisions
                .iter()
                .filter(move |(name, decision)| decision.alters_locks() && !other.decisions.contains_key(*name))
        };
        for (name, decision) in missing_from(self.present, self.trusted) {
            // With no commit, as in an archive or a copy, there is only what this machine locked to hold it to.
            let alone = Approvals::of(&mut std::iter::once(decision));
            let concerns = |stored: &Arc<Stored>| !alone.that_alter(&stored.name, &stored.record).is_empty();
            let is_new = anchor.commit.is_some() || self.trusted.records.values().any(concerns);
            if is_new && !self.is_backed(name)? && !anchor.tip_files()?.contains(&decision_path(name)) {
                self.unbacked.insert(name.clone(), Arc::clone(decision));
            }
        }
        self.dropped = missing_from(self.trusted, self.present).map(|(name, _)| name.clone()).collect();
        Ok(())
    }

    fn is_backed(&self, decision: &str) -> Result<bool> {
        self.authority.backs(decision, &self.present.decision_texts[decision])
    }

    /// A decision about a lock that the merge base lacks could still meet that lock in a merge.
    fn follow_the_rest(&mut self, anchor: &Anchor) -> Result<()> {
        let at_tip = anchor.tip_files()?;
        for ((record, test), mentions) in self.new_decisions.clone() {
            let lock_ref = self.find_lock(record, test);
            let is_the_branchs_own = lock_ref.as_ref().is_some_and(|lock_ref| lock_ref.stored.name == record)
                && !at_tip.contains(&record_path(record));
            let is_harmless = |(name, decision, _): &Mention<'_>| {
                at_tip.contains(&decision_path(name))
                    || (is_the_branchs_own && decision.kind == DecisionKind::KnownFailure)
            };
            if !mentions.iter().all(is_harmless) && !self.outcomes.contains_key(&(record.to_owned(), test.to_owned())) {
                // Text that no commit has cannot be locked on another branch.
                let has_text = lock_ref.as_ref().is_some_and(|lock_ref| self.has_text(lock_ref));
                let subject = lock_ref.as_ref().map_or_else(|| mentions[0].2.clone(), LockRef::subject);
                self.is_released(&subject, lock_ref.as_ref(), has_text || !is_the_branchs_own)?;
            }
        }
        Ok(())
    }

    /// Whether valid decisions retire the lock. Each decision about it that is not valid is noted.
    ///
    /// A chain of moves is proven from its `origin` to its end, since the texts in between may never be committed.
    fn is_released(&mut self, lock: &Subject, origin: Option<&LockRef>, needs_proof: bool) -> Result<bool> {
        let Some(mentions) = self.new_decisions.get(&(&lock.record, &lock.test)).cloned() else { return Ok(false) };
        let key = (lock.record.clone(), lock.test.clone());
        let from = origin.map_or(String::new(), |origin| format!("{} {}", origin.stored.name, origin.index));
        let outcomes = self.outcomes.entry(key.clone()).or_default();
        if let Some(outcome) = outcomes.get(&from) {
            return Ok(*outcome == Some(true));
        }
        outcomes.insert(from.clone(), None);
        let mut released = false;
        for (name, decision, subject) in mentions {
            let next = subject.successor.as_ref();
            let next_lock = next.and_then(|next| self.find_lock(&next.record, &next.test));
            let next_key = next.map(|next| (next.record.clone(), next.test.clone()));
            // A chain that came back to its start would retire every lock in it.
            let is_a_cycle =
                next_key.and_then(|key| self.outcomes.get(&key)).is_some_and(|all| all.values().any(Option::is_none));
            let is_a_move = decision.kind == DecisionKind::Move;
            let is_proven = match decision.kind {
                DecisionKind::Dispute | DecisionKind::Waive => continue,
                _ if is_a_cycle => false,
                DecisionKind::Move => origin
                    .zip(next_lock.as_ref())
                    .is_some_and(|(old, new)| !needs_proof || self.is_move(old, new, decision.step)),
                _ => self.is_backed(name)?,
            };
            let mut is_valid = is_proven;
            if let Some(next) = next.filter(|_| is_proven || is_a_move && !is_a_cycle && origin.is_some()) {
                let later = self.new_decisions.get(&(&*next.record, &*next.test)).into_iter().flatten();
                let follows_an_approval = later.into_iter().all(|(_, later, _)| later.step != decision.step);
                let start = if is_proven && (!is_a_move || follows_an_approval) { next_lock.as_ref() } else { origin };
                let stands = is_proven && next_lock.as_ref().is_some_and(|lock_ref| !self.trusted.is_retired(lock_ref));
                is_valid = self.is_released(next, start, needs_proof)? || stands;
                self.successors.extend(is_valid.then(|| next.record.clone()));
            }
            if is_valid {
                released |= decision.kind != DecisionKind::KnownFailure;
            } else {
                self.unbacked.insert(name.clone(), Arc::clone(decision));
            }
        }
        self.outcomes.entry(key).or_default().insert(from, Some(released));
        Ok(released)
    }

    fn sealed(&mut self, lock_ref: &LockRef) -> Option<Arc<Sealed>> {
        let seal = || Sealed::for_record(self.follower.tree, lock_ref.record()).ok().map(Arc::new);
        self.seals.entry(lock_ref.stored.name.clone()).or_insert_with(seal).clone()
    }

    fn has_text(&mut self, lock_ref: &LockRef) -> bool {
        let sealed = self.sealed(lock_ref);
        self.follower.has_text(lock_ref, sealed.as_deref())
    }

    fn find_lock(&mut self, record: &str, test: &str) -> Option<LockRef> {
        let stored = *self.by_identity.get(record)?;
        let index = || LockRef::all_of(stored).map(|lock_ref| (lock_ref.id(), lock_ref)).collect();
        self.by_id.entry(record.to_owned()).or_insert_with(index).get(test).cloned()
    }

    fn is_move(&mut self, old: &LockRef, new: &LockRef, step: u32) -> bool {
        let sealed = self.sealed(new);
        // Both locks are compared as they stood when the move was made.
        let is_earlier = |name: &String, approval: &Decision| {
            self.trusted.decisions.contains_key(name) || (approval.step < step && !self.unbacked.contains_key(name))
        };
        let [old, new_then] = [old, new].map(|lock_ref| {
            let stored = self.at_step.entry((lock_ref.stored.name.clone(), step)).or_insert_with(|| {
                let all: BTreeMap<_, _> = self.present.decisions.iter().chain(&self.trusted.decisions).collect();
                let mut earlier = all.into_iter().filter(|(name, it)| is_earlier(name, it)).map(|(_, it)| it);
                Arc::new(lock_ref.stored.under(&Arc::new(Approvals::of(&mut earlier))))
            });
            LockRef { stored: Arc::clone(stored), index: lock_ref.index }
        });
        // An old mark on the new place would make a move into a known failure.
        let is_unmarked = !self.trusted.is_retired(new) && !self.trusted.is_known_failure(new);
        is_unmarked && self.follower.is_successor(&old, &new_then, sealed.as_deref())
    }

    pub fn waivers(&self) -> Result<HashSet<Digest>> {
        let mut waived = HashSet::new();
        for (name, decision) in
            self.present.decisions.iter().filter(|(_, decision)| decision.kind == DecisionKind::Waive)
        {
            if !self.trusted.decisions.contains_key(name) && self.is_backed(name)? {
                waived.extend(decision.waivers.iter().map(|(fingerprint, _)| *fingerprint));
            }
        }
        Ok(waived)
    }

    pub fn findings(&self, anchor: &Anchor) -> Result<Vec<Finding>> {
        let mut findings = locks::explain_damage(&self.present.damaged);
        for (name, decision) in &self.unbacked {
            let title = match decision.kind {
                DecisionKind::Move => "a lock was moved to a test that cannot be shown to ask as much".to_owned(),
                kind => format!("this `{}` decision is not approved, or does not match its locks", kind.as_str()),
            };
            let finding = Finding::new("trust/unapproved", Exit::Tampered, title).at(Place::file(&decision_path(name)));
            let tests = decision.subjects.iter().map(|subject| subject.test.clone()).collect();
            findings.push(Finding { tests, ..finding.evidence(&decision.reason).remedy(self.authority.remedy()?) });
        }
        if !self.removed.is_empty() {
            let since = anchor.base.as_ref().map_or(String::new(), |base| format!(" since {}", base.name));
            let title = format!("{} left the store{since} with no approval", count(self.removed.len(), "lock"));
            let remedy = match &anchor.base {
                Some(base) => format!(
                    "run `cargo forge restore --base {0}`; a person can release locks with `cargo forge unlock --base {0}`",
                    base.name
                ),
                None => "run `cargo forge restore`; a person can release locks with `cargo forge unlock`".to_owned(),
            };
            let finding = Finding::new("trust/removed", Exit::Tampered, title)
                .at(Place::file(&record_path(&self.removed[0].stored.name)));
            findings.push(Finding { tests: self.removed.iter().map(LockRef::id).collect(), ..finding.remedy(remedy) });
        }
        for name in
            self.dropped.iter().filter(|name| !self.present.damaged.iter().any(|(path, _)| path.ends_with(*name)))
        {
            let base = anchor.base.as_ref().map_or(String::new(), |base| format!(" --base {}", base.name));
            let finding =
                Finding::new("trust/removed", Exit::Tampered, "an approval left the store, as after a revert");
            let remedy = format!(
                "run `cargo forge restore{base}`; a person can accept a revert with `cargo forge approve{base}`"
            );
            findings.push(finding.at(Place::file(&decision_path(name))).remedy(remedy));
        }
        Ok(findings)
    }
}
