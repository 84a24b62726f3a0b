use super::anchor::Anchor;
use super::authority::Authority;
use super::review::Review;
use super::signature::{SIGNERS_PATH, Signers};
use super::{CheckOptions, Shadow, policy, upgrade};
use crate::config::{self, Config};
use crate::error::{Error, Exit, Result};
use crate::git::Base;
use crate::locks::{Breach, Follower, LockRef, Store, Texts, Version, decision_path};
use crate::repo::Repo;
use crate::report::{Finding, Place};
use crate::tree::{Tree, decode};
use forge_lock::Digest;
use forge_lock::store::{Decision, DecisionKind, Part, Subject};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// The locks in force: those of the store, and those of the anchor that no valid decision released.
pub struct Ledger {
    /// With the records that were removed, and without the decisions that lack authority.
    pub store: Store,
    /// Of two locks with one id, the more trusted comes last.
    pub locks: Vec<LockRef>,
    pub texts: Texts,
    pub base: Option<Base>,
    /// What is wrong with the store itself.
    pub findings: Vec<Finding>,
    /// The fingerprints of findings that a person accepted.
    pub waived: HashSet<Digest>,
    /// Each with its text.
    pub(super) unbacked: BTreeMap<String, (Arc<Decision>, Arc<str>)>,
    pub(super) removed: Vec<LockRef>,
    /// Approvals that the anchor has and the store does not.
    pub(super) dropped: Vec<String>,
    /// Records that are not the upgrades that they claim to be.
    pub(super) unfaithful: Vec<String>,
    /// Under a base, the change's own decisions that count, each with its signer.
    pub(super) decided: BTreeMap<String, Option<String>>,
    /// Locks that the base has gained since the change branched off.
    pub(super) newer: Vec<LockRef>,
    pub(super) trusted: Store,
    /// By identity.
    pub(super) trusted_records: HashSet<String>,
    pub(super) anchor: Anchor,
}

impl Ledger {
    /// `staged` is what the index has in place of the files on disk. The caller holds the store.
    pub(super) fn open(
        repo: &Repo,
        tree: &Tree,
        options: &CheckOptions,
        staged: &BTreeMap<String, Option<Vec<u8>>>,
    ) -> Result<Self> {
        let shadow = Shadow::of(repo);
        let (anchor, present) =
            crate::threads::join(|| Anchor::find(repo, options, &shadow), || Store::load(&repo.root));
        let (anchor, mut present) = (anchor?, present?);
        if !staged.is_empty() {
            present = present.with_files(staged.iter().map(|(path, content)| (path.as_str(), content.as_deref())));
        }
        let trusted = anchor.load(&present, &shadow)?;
        let texts = Texts::new(anchor.commit.clone(), shadow.roots.clone());
        let tip = anchor.tip_store(&trusted)?.unwrap_or_default();
        let unfaithful = upgrade::unfaithful(tree, &texts, &anchor, &present, [&trusted, &tip]);
        if !unfaithful.is_empty() {
            present = present.filtered(|name| !unfaithful.iter().any(|other| other == name));
        }
        let authority = Authority::new(tree, options, &anchor, &shadow);
        let mut review = Review::new(Follower { tree, texts: &texts }, &present, &trusted, &authority);
        review.follow_all(&anchor)?;
        let waived = review.waivers()?;
        let mut findings = review.findings(&anchor)?;
        let mut waivable = policy::store_mismatches(tree, &anchor, &trusted, &present);
        waivable.extend(policy::changes(tree, &anchor, &authority)?);
        if !waivable.is_empty() && !authority.accepts_unsigned()? {
            findings.extend(waivable.into_iter().filter(|finding| !waived.contains(&finding.identity())));
        }
        findings.extend(unfaithful.iter().map(|name| upgrade::explain(name)));
        let Review { unbacked, removed, revived, successors, dropped, .. } = review;
        let mut store = present.filtered(|name| !unbacked.contains_key(name));
        let unbacked = unbacked
            .into_iter()
            .map(|(name, it)| (name.clone(), (it, Arc::clone(&present.decision_texts[&name]))))
            .collect();
        if !dropped.is_empty() {
            store = store.joined(&trusted, |name| dropped.iter().any(|other| other == name));
        }
        let mut locks: Vec<LockRef> = store.locks().collect();
        for group in revived.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)) {
            let stored = Arc::new(group[0].stored.under(&store.approvals));
            locks.extend(group.iter().map(|lock_ref| LockRef { stored: Arc::clone(&stored), index: lock_ref.index }));
            store.records.insert(stored.name.clone(), stored);
        }
        let trusted_records: HashSet<String> =
            trusted.by_identity().into_keys().map(str::to_owned).chain(successors).collect();
        if store.records.values().any(|stored| !trusted_records.contains(stored.identity())) {
            locks.sort_by_cached_key(|lock_ref| trusted_records.contains(lock_ref.stored.identity()));
        }
        let mut decided = BTreeMap::new();
        for name in store.decisions.keys().filter(|name| anchor.base.is_some() && !trusted.has(name)) {
            decided.insert(name.clone(), authority.signer(name, &store.decision_texts[name])?);
        }
        // A change that has one of the base's approvals, and not the one that came after it, would undo that in a merge.
        for name in decided.keys().filter(|name| tip.has(name)) {
            let ours = &store.decisions[name];
            let is_later = |(name, later): (&String, &Arc<Decision>)| {
                !store.has(name)
                    && later.step > ours.step
                    && later.parts().any(|part| ours.parts().any(|own| own.key() == part.key()))
            };
            if let Some(base) = anchor.base.as_ref().filter(|_| tip.decisions.iter().any(is_later)) {
                let finding = Finding::new(
                    "trust/behind",
                    Exit::CannotJudge,
                    format!("{} has since changed what this approves", base.name),
                );
                findings.push(
                    finding
                        .at(Place::file(&decision_path(name)))
                        .remedy(format!("merge {} into this branch, or rebase it", base.name)),
                );
            }
        }
        let known = store.by_identity();
        let is_newer = |lock_ref: &LockRef| {
            let identity = lock_ref.stored.identity();
            !(trusted_records.contains(identity)
                || known.contains_key(identity)
                || store.is_retired(lock_ref)
                || tip.is_known_failure(lock_ref))
        };
        let (newer, base) = (tip.locks().filter(is_newer).collect(), anchor.base.clone());
        Ok(Self {
            store,
            locks,
            texts,
            base,
            findings,
            waived,
            unbacked,
            removed,
            dropped,
            unfaithful,
            decided,
            newer,
            trusted,
            trusted_records,
            anchor,
        })
    }

    /// The commit that the change is measured from.
    pub fn commit(&self) -> Option<&str> {
        self.anchor.commit.as_ref().map(|(_, commit)| commit.as_str())
    }

    pub fn is_committed(&self, lock_ref: &LockRef) -> bool {
        [lock_ref.stored.name.as_str(), lock_ref.stored.identity()]
            .iter()
            .any(|name| self.anchor.committed.contains(*name))
    }

    /// Each of `locks`, with the lock that this change's moves have led to it from. That is itself if none has.
    pub fn with_origins<'a>(
        &self,
        locks: impl Iterator<Item = &'a LockRef>,
    ) -> impl Iterator<Item = (&'a LockRef, LockRef)> {
        let records = self.store.by_identity();
        let moves = self.new_moves().flat_map(|(_, decision)| &decision.subjects);
        let sources: HashMap<(&str, &str), &Subject> =
            moves.filter_map(|old| old.successor.as_ref().map(|new| ((&*new.record, &*new.test), old))).collect();
        let mut by_id: HashMap<&str, HashMap<String, LockRef>> = HashMap::new();
        let mut origin = move |lock_ref: &LockRef| {
            let source = sources.get(&(lock_ref.stored.identity(), &*lock_ref.id())).copied();
            let first = std::iter::successors(source, |it| sources.get(&(&*it.record, &*it.test)).copied());
            let first = first.take(sources.len()).last()?;
            let locks = || {
                records
                    .get(&*first.record)
                    .into_iter()
                    .flat_map(|it| LockRef::all_of(it))
                    .map(|it| (it.id(), it))
                    .collect()
            };
            by_id.entry(&first.record).or_insert_with(locks).get(&first.test).cloned()
        };
        locks.map(move |lock_ref| (lock_ref, origin(lock_ref).unwrap_or_else(|| lock_ref.clone())))
    }

    /// The moves that the commit which the change is measured from does not have.
    pub(super) fn new_moves(&self) -> impl Iterator<Item = (&String, &Arc<Decision>)> {
        self.store
            .decisions
            .iter()
            .filter(|(name, it)| it.kind == DecisionKind::Move && !self.anchor.committed.contains(*name))
    }

    /// The files with which `lock_ref` was trusted: those that the change is measured from, unless the lock is newer.
    pub fn trusted_version(&self, tree: &Tree, lock_ref: &LockRef) -> Option<Arc<Version>> {
        match self.commit().filter(|_| self.is_committed(lock_ref)) {
            Some(commit) => self.texts.commit(tree, commit),
            None => self.texts.where_made(tree, &lock_ref.stored),
        }
    }

    /// The files that git tracks, and that differ from those which the change is measured from.
    pub fn committed_files(&self) -> Result<Vec<String>> {
        self.anchor.commit.as_ref().map_or(Ok(Vec::new()), |(git, commit)| git.changed_since(commit))
    }

    /// `--base` proves a move from both texts, and only git can give it the one that was approved.
    pub(super) fn require_committed_text(&self, breach: &Breach) -> Result<()> {
        let mut approvals = self.store.decisions.iter().filter(|(name, _)| !self.anchor.committed.contains(*name));
        let is_changed_again = |part: &Part| breach.changes().iter().any(|change| change.key() == part.key());
        match self.is_committed(&breach.lock_ref)
            && approvals.any(|(_, approval)| approval.parts().any(is_changed_again))
        {
            true => {
                Err(Error::new(format!("{} has changed since an approval that is not committed", breach.lock_ref.id()))
                    .remedy("have `cargo forge approve` take this change too; or undo it, commit, and make it again"))
            }
            false => Ok(()),
        }
    }

    /// The signers that the next check will accept.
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
