use super::anchor::Anchor;
use super::authority::Authority;
use super::review::Review;
use super::signature::{SIGNERS_PATH, Signers};
use super::{Shadow, Terms, policy};
use crate::config::{self, Config};
use crate::error::Result;
use crate::git::Base;
use crate::locks::{Held, Store, Texts};
use crate::repo::Repo;
use crate::report::Finding;
use crate::tree::{Tree, decode};
use forge_lock::Digest;
use forge_lock::store::Decision;
use std::collections::{BTreeMap, HashSet};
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
        let mut waivable = policy::disguises(tree, &anchor, &trusted, &present);
        waivable.extend(policy::changes(tree, &anchor, &authority)?);
        if !waivable.is_empty() && !authority.accepts_unsigned()? {
            findings.extend(waivable.into_iter().filter(|finding| !waived.contains(&finding.identity())));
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
