use super::anchor::Anchor;
use super::authority::Authority;
use super::signature::{SIGNERS_PATH, Signers};
use super::{Shadow, Terms};
use crate::config::{self, Config};
use crate::error::{Exit, Result};
use crate::git::Base;
use crate::locks::{self, Held, Store, Texts, decision_path, record_path};
use crate::repo::Repo;
use crate::report::{Finding, Place, count, unified_diff};
use crate::tree::{Tree, decode};
use forge_lock::store::{Decision, DecisionKind, Subject};
use forge_lock::{Digest, Hasher};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// The locks that bind: those of the store, and those of the anchor that nobody with authority released.
pub struct Ledger {
    /// With the records that were removed, and without the decisions that lack authority.
    pub store: Store,
    /// Of two locks with one id, the more trusted comes last.
    pub locks: Vec<Held>,
    pub texts: Texts,
    pub base: Option<Base>,
    /// What is wrong with the store itself.
    pub findings: Vec<Finding>,
    /// The fingerprints of findings that a person accepted.
    pub waived: HashSet<Digest>,
    pub unbacked: BTreeMap<String, Arc<Decision>>,
    pub(super) removed: Vec<Held>,
    pub(super) trusted_records: HashSet<String>,
    pub(super) anchor: Anchor,
}

impl Ledger {
    /// `staged` is what the index has in place of the files on disk. The caller holds the store.
    pub(super) fn open(
        repo: &Repo,
        tree: &Tree,
        terms: &Terms,
        staged: &BTreeMap<String, Option<Vec<u8>>>,
    ) -> Result<Self> {
        let shadow = Shadow::of(repo);
        let (anchor, present) = std::thread::scope(|scope| {
            let anchor = scope.spawn(|| Anchor::find(repo, terms, &shadow));
            let present = Store::load(&repo.root);
            (anchor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), present)
        });
        let (anchor, mut present) = (anchor?, present?);
        if !staged.is_empty() {
            present = present.with_files(staged.iter().map(|(path, content)| (path.as_str(), content.as_deref())));
        }
        let trusted = anchor.load(&present, &shadow)?;
        let texts = Texts {
            roots: vec![repo.root.clone(), shadow.root.clone()],
            commits: anchor.commit.iter().cloned().collect(),
        };
        let authority = Authority::new(tree, terms, &anchor, &shadow);
        let mut review = Review::new(tree, &texts, &present, &trusted, &authority);
        review.follow_all(&anchor)?;
        let waived = review.waivers()?;
        let mut findings = review.findings(&anchor)?;
        if !authority.accepts_unsigned()? {
            let is_open = |finding: &Finding| finding.fingerprint.is_none_or(|print| !waived.contains(&print));
            findings.extend(policy_changes(tree, &anchor, &authority)?.into_iter().filter(is_open));
        }
        let Review { unbacked, removed, revived, successors, .. } = review;
        let mut store = present.filtered(|name| !unbacked.contains_key(name));
        store.records.extend(revived.iter().map(|held| (held.stored.name.clone(), Arc::clone(&held.stored))));
        let mut locks: Vec<Held> =
            store.locks().filter(|held| present.records.contains_key(&held.stored.name)).collect();
        locks.extend(revived);
        let trusted_records: HashSet<String> = trusted.records.keys().cloned().chain(successors).collect();
        if store.records.keys().any(|name| !trusted_records.contains(name)) {
            locks.sort_by_cached_key(|held| trusted_records.contains(&held.stored.name));
        }
        Ok(Self {
            store,
            locks,
            texts,
            base: anchor.base.clone(),
            findings,
            waived,
            unbacked,
            removed,
            trusted_records,
            anchor,
        })
    }

    /// The commit that the change is measured from.
    pub fn commit(&self) -> Option<&str> {
        self.anchor.commit.as_ref().map(|(_, commit)| commit.as_str())
    }

    pub fn is_committed(&self, held: &Held) -> bool {
        self.anchor.committed.contains(&held.stored.name)
    }

    /// The signers whose word the next check will want.
    pub fn signers(&self) -> Result<Signers> {
        Ok(Signers::parse(self.anchor.policy_file(SIGNERS_PATH)?.as_deref()))
    }

    /// The config that judges the change: the anchor's, unless it has none.
    pub fn policy(&self, tree: &Tree) -> Result<Arc<Config>> {
        match self.anchor.policy_file(config::PATH)? {
            Some(bytes) => Ok(Arc::new(Config::parse(&decode(config::PATH, &bytes)?)?)),
            None => Config::load(tree),
        }
    }
}

/// A decision's name, the decision, and one lock that it is about.
type Mention<'a> = (&'a String, &'a Arc<Decision>, &'a Subject);

/// Follows each of the anchor's locks through the new decisions, to a lock that is still there or to its release.
struct Review<'a> {
    tree: &'a Tree,
    texts: &'a Texts,
    present: &'a Store,
    trusted: &'a Store,
    authority: &'a Authority<'a>,
    /// By record and test.
    new_decisions: HashMap<(&'a str, &'a str), Vec<Mention<'a>>>,
    unbacked: BTreeMap<String, Arc<Decision>>,
    removed: Vec<Held>,
    /// Locks that bind although the store does not have their record.
    revived: Vec<Held>,
    successors: BTreeSet<String>,
    faithful: HashMap<String, bool>,
    by_id: HashMap<String, HashMap<String, Held>>,
}

impl<'a> Review<'a> {
    fn new(
        tree: &'a Tree,
        texts: &'a Texts,
        present: &'a Store,
        trusted: &'a Store,
        authority: &'a Authority<'a>,
    ) -> Self {
        let mut new_decisions: HashMap<_, Vec<_>> = HashMap::new();
        for (name, decision) in present.decisions.iter().filter(|(name, _)| !trusted.decisions.contains_key(*name)) {
            for subject in &decision.subjects {
                new_decisions
                    .entry((subject.record.as_str(), subject.test.as_str()))
                    .or_default()
                    .push((name, decision, subject));
            }
        }
        let (unbacked, removed, revived, successors, faithful, by_id) = Default::default();
        Self {
            tree,
            texts,
            present,
            trusted,
            authority,
            new_decisions,
            unbacked,
            removed,
            revived,
            successors,
            faithful,
            by_id,
        }
    }

    fn follow_all(&mut self, anchor: &Anchor) -> Result<()> {
        let mut vanished = Vec::new();
        for stored in self.trusted.records.values() {
            let is_there = self.present.records.contains_key(&stored.name);
            if is_there && self.new_decisions.is_empty() {
                continue;
            }
            for held in Held::all_of(stored).filter(|held| !self.trusted.is_retired(held)) {
                if !self.is_released(&held.subject(), Some(&held), 0)? && !is_there {
                    vanished.push(held);
                }
            }
        }
        let mut others: HashMap<String, Vec<Held>> = HashMap::new();
        for held in self.present.locks().take_while(|_| !vanished.is_empty()) {
            others.entry(held.id()).or_default().push(held);
        }
        for held in vanished {
            let mut namesakes = others.get(&held.id()).into_iter().flatten();
            // Going back from an uncommitted approval to the committed lock loses nothing.
            if !anchor.committed.contains(&held.stored.name)
                && namesakes.clone().any(|other| anchor.committed.contains(&other.stored.name))
            {
                continue;
            }
            let is_damaged = self.present.damaged.iter().any(|(path, _)| *path == record_path(&held.stored.name));
            if !is_damaged
                && !namesakes.any(|other| other.digest() == held.digest() && !self.present.is_known_failure(other))
            {
                self.removed.push(held.clone());
            }
            self.revived.push(held);
        }
        Ok(())
    }

    /// Whether valid decisions retire the lock. Each decision about it that is not valid is noted.
    fn is_released(&mut self, lock: &Subject, held: Option<&Held>, depth: usize) -> Result<bool> {
        const LONGEST_CHAIN: usize = 1000;
        let mut released = false;
        for (name, decision, subject) in
            self.new_decisions.get(&(&lock.record, &lock.test)).cloned().unwrap_or_default()
        {
            let next = subject.successor.as_ref();
            let next_held =
                next.and_then(|next| self.held(&next.record, &next.test).filter(|held| held.digest() == next.digest));
            let mut is_valid = subject.digest == lock.digest && depth < LONGEST_CHAIN;
            is_valid = is_valid
                && match decision.kind {
                    DecisionKind::Dispute | DecisionKind::Waive => continue,
                    DecisionKind::Move => held.zip(next_held.as_ref()).is_some_and(|(old, new)| self.is_move(old, new)),
                    _ => self.authority.backs(name, decision)?,
                };
            if let Some(next) = next.filter(|_| is_valid) {
                let next = Subject {
                    record: next.record.clone(),
                    test: next.test.clone(),
                    digest: next.digest,
                    successor: None,
                };
                let stands = next_held.as_ref().is_some_and(|held| !self.trusted.is_retired(held));
                is_valid = self.is_released(&next, next_held.as_ref(), depth + 1)? || stands;
                self.successors.insert(next.record);
            }
            if is_valid {
                released |= decision.kind != DecisionKind::KnownFailure;
            } else {
                self.unbacked.insert(name.clone(), Arc::clone(decision));
            }
        }
        Ok(released)
    }

    fn held(&mut self, record: &str, test: &str) -> Option<Held> {
        let stored = self.present.records.get(record)?;
        let index = || Held::all_of(stored).map(|held| (held.id(), held)).collect();
        self.by_id.entry(record.to_owned()).or_insert_with(index).get(test).cloned()
    }

    fn is_move(&mut self, old: &Held, new: &Held) -> bool {
        // A chain of moves that came back to its start would retire every lock in it.
        let is_new = !self.trusted.records.contains_key(&new.stored.name) || !self.trusted.is_retired(new);
        let check = || locks::is_faithful(new.record(), self.tree, self.texts) == Some(true);
        is_new && locks::is_same_test(old, new) && *self.faithful.entry(new.stored.name.clone()).or_insert_with(check)
    }

    fn waivers(&self) -> Result<HashSet<Digest>> {
        let mut waived = HashSet::new();
        for (name, decision) in
            self.present.decisions.iter().filter(|(_, decision)| decision.kind == DecisionKind::Waive)
        {
            if !self.trusted.decisions.contains_key(name) && self.authority.backs(name, decision)? {
                waived.extend(decision.waivers.iter().map(|(fingerprint, _)| *fingerprint));
            }
        }
        Ok(waived)
    }

    fn findings(&self, anchor: &Anchor) -> Result<Vec<Finding>> {
        let mut findings = locks::explain_damage(&self.present.damaged);
        for (name, decision) in &self.unbacked {
            let title = match decision.kind {
                DecisionKind::Move => "a lock was moved to a test that is not the same".to_owned(),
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
            findings.push(Finding { tests: self.removed.iter().map(Held::id).collect(), ..finding.remedy(remedy) });
        }
        Ok(findings)
    }
}

/// A branch is judged by the base's rules, and may not loosen them for the next branch without an approval either.
fn policy_changes(tree: &Tree, anchor: &Anchor, authority: &Authority<'_>) -> Result<Vec<Finding>> {
    let (Some(_), Some((git, commit))) = (&anchor.base, &anchor.commit) else { return Ok(Vec::new()) };
    let mut changes = Vec::new();
    let before = Signers::parse(git.read_one(commit, SIGNERS_PATH)?.as_deref());
    let now = Signers::parse(tree.bytes(SIGNERS_PATH)?.as_deref());
    if before != now {
        changes.push((SIGNERS_PATH, "the list of signers was changed", before.text(), now.text()));
    }
    if let Some(text) = git.read_one(commit, config::PATH)?.and_then(|bytes| decode(config::PATH, &bytes).ok())
        && Config::parse(&text).is_ok_and(|before| Config::load(tree).is_ok_and(|now| now.audits_less_than(&before)))
    {
        changes.push((
            config::PATH,
            "the audit policy was loosened",
            text,
            tree.text(config::PATH)?.unwrap_or_default().to_string(),
        ));
    }
    let finding = |(path, title, before, now): (&str, &str, String, String)| {
        let finding =
            Finding::new("trust/policy", Exit::Tampered, title).at(Place::file(path)).remedy(authority.remedy()?);
        let fingerprint = Hasher::new().field(path).field(&before).field(&now).finish();
        Ok(Finding { diff: Some(unified_diff(&before, &now)), fingerprint: Some(fingerprint), ..finding })
    };
    changes.into_iter().map(finding).collect()
}
