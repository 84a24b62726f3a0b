use super::Sealed;
use crate::paths;
use crate::seal::{Part, PartKind, SealedTest};
use foldhash::HashMap;
use forge_lock::ShortDigest;
use forge_lock::store::{self as format, Key, Lock, Record};
use std::sync::Arc;

/// A part that is not as it was locked.
#[derive(Debug, Clone)]
pub struct Change {
    pub kind: PartKind,
    pub file: String,
    pub name: String,
    /// `None` for a part that is new.
    pub locked: Option<ShortDigest>,
    /// The locked part, where its text can be found.
    pub before: Option<Arc<Part>>,
    /// `None` for a part that is gone.
    pub now: Option<Arc<Part>>,
    /// No report may quote its text.
    pub is_private: bool,
    /// It is untouched support or data, and only its use has come or gone.
    pub is_only_use: bool,
}

impl Change {
    pub fn key(&self) -> Key<'_> {
        (self.kind, &self.file, &self.name)
    }

    /// The same for every lock that this very change touches.
    pub fn cause(&self) -> String {
        format!("{:?}", (self.key(), self.locked, self.now.as_ref().map(|part| part.digest)))
    }
}

/// Compares the locks of one record with one sealed file, looking at the parts that all tests share only once.
pub(super) struct Comparison<'a> {
    record: &'a Arc<Record>,
    present: &'a Sealed,
    locked_shared: HashMap<Key<'a>, ShortDigest>,
    present_shared: HashMap<Key<'a>, &'a Arc<Part>>,
    /// Shared parts that the other side's shared parts do not account for.
    open_locked: Vec<usize>,
    open_present: Vec<&'a Arc<Part>>,
}

impl<'a> Comparison<'a> {
    pub fn new(record: &'a Arc<Record>, present: &'a Sealed) -> Self {
        // Thousands of data files can be common to all locks, and those of a data set are compared elsewhere.
        let mut outside_sets = present.seal.shared.iter().chain(present.seal.tests.iter().flat_map(|test| &test.parts));
        let has_other_data = outside_sets.any(|part| part.kind == PartKind::Data);
        let may_be_present = |part: &format::Part| has_other_data || part.kind != PartKind::Data;
        let shared = record.common.iter().map(|index| &*record.parts[*index]).filter(|part| may_be_present(part));
        let locked_shared: HashMap<_, _> = shared.map(|part| (part.key(), part.digest)).collect();
        let present_shared: HashMap<_, _> = present.seal.shared.iter().map(|part| (part.key(), part)).collect();
        let is_met = |index: &usize| {
            let part = &record.parts[*index];
            may_be_present(part) && present_shared.get(&part.key()).is_some_and(|now| now.satisfies(part.digest))
        };
        let open_locked = record.common.iter().copied().filter(|index| !is_met(index)).collect();
        let is_open = |part: &&Arc<Part>| {
            !(part.free_to_add && part.needed_by.is_empty() || locked_shared.contains_key(&part.key()))
        };
        let open_present = present.seal.shared.iter().filter(is_open).collect();
        Self { record, present, locked_shared, present_shared, open_locked, open_present }
    }

    pub fn changes(&self, lock: &Lock, test: &SealedTest) -> Vec<Change> {
        let unchanged = self.present.unchanged_data(self.record, &test.data);
        let in_doubt = |index: &usize| {
            let is_unchanged = unchanged.as_ref().is_some_and(|unchanged| unchanged.position(*index).is_some());
            (!is_unchanged).then(|| &*self.record.parts[*index])
        };
        let own_locked = lock.parts.iter().filter_map(in_doubt);
        let locked: HashMap<_, _> = own_locked.clone().map(|part| (part.key(), part.digest)).collect();
        let present: HashMap<_, _> = test.parts.iter().map(|part| (part.key(), part)).collect();
        let change = |(kind, file, name): Key<'_>, locked, now: Option<&Arc<Part>>| Change {
            kind,
            file: file.to_owned(),
            name: name.to_owned(),
            locked,
            before: None,
            now: now.cloned(),
            is_private: false,
            is_only_use: false,
        };
        let mut changes = Vec::new();
        for part in own_locked.chain(self.open_locked.iter().filter_map(in_doubt)) {
            let key = part.key();
            let now =
                present.get(&key).or_else(|| self.present_shared.get(&key)).copied().or_else(|| test.data.get(key));
            if !now.is_some_and(|now| now.satisfies(part.digest)) {
                changes.push(change(key, Some(part.digest), now));
            }
        }
        for part in test.parts.iter().chain(self.open_present.iter().copied()) {
            let is_locked =
                |part: &Part| locked.contains_key(&part.key()) || self.locked_shared.contains_key(&part.key());
            if !is_locked(part) && !part.may_appear(is_locked) {
                changes.push(change(part.key(), None, Some(part)));
            }
        }
        if changes.iter().any(|change| change.now.is_none()) {
            let is_new = |key: Key<'_>| !locked.contains_key(&key) && !self.locked_shared.contains_key(&key);
            let parts = test.parts.iter().chain(self.present_shared.values().copied());
            excuse_moves(&mut changes, parts.filter(|part| part.movable && is_new(part.key())));
        }
        changes
    }
}

/// Drops the changes that only say that one of `arrivals` came, unchanged, from another file of its folder.
fn excuse_moves<'a>(changes: &mut Vec<Change>, arrivals: impl Iterator<Item = &'a Arc<Part>>) {
    let mut arrivals: Vec<&Arc<Part>> = arrivals.collect();
    arrivals.sort_by_key(|part| part.key());
    for part in arrivals {
        let is_origin = |change: &Change| {
            (change.locked, change.kind, &change.name) == (Some(part.digest.short()), part.kind, &part.name)
                && change.now.is_none()
                && paths::parent(&change.file) == paths::parent(&part.file)
        };
        if let Some(origin) = changes.iter().position(is_origin) {
            changes.remove(origin);
            changes.retain(|change| !change.now.as_ref().is_some_and(|now| Arc::ptr_eq(now, part)));
        }
    }
}
