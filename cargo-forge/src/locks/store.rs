use super::format1;
use crate::error::{Context, Error, Result};
use crate::stack::LockedTest;
use crate::tree::Input;
use crate::{paths, seal};
use forge_lock::Digest;
use forge_lock::store::{
    self as format, Approvals, Damage, Decision, DecisionIndex, DecisionKind, Lock, Part, Record, SharedParts, Subject,
};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

/// A record and the name of its file.
#[derive(Debug, Clone, Default)]
pub struct Stored {
    pub name: String,
    /// As approvals have left it.
    pub record: Arc<Record>,
    pub written: Arc<Record>,
    pub approvals: Arc<Approvals>,
    /// What sealing read, which only format 1 kept.
    pub inputs: Option<Arc<[Input]>>,
}

impl Stored {
    pub fn new(name: String, record: Record) -> Self {
        let record = Arc::new(record);
        Self { name, written: Arc::clone(&record), record, ..Self::default() }
    }

    /// What decisions call it, which an upgrade does not change.
    pub fn identity(&self) -> &str {
        self.written.identity(&self.name)
    }

    /// Whether older sealing rules made it.
    pub fn is_outdated(&self) -> bool {
        self.written.revision < seal::revision(&self.written.stack)
    }

    pub fn under(&self, approvals: &Arc<Approvals>) -> Self {
        let record = approvals.apply(&self.name, &self.written).map_or_else(|| Arc::clone(&self.written), Arc::new);
        Self { record, approvals: Arc::clone(approvals), ..self.clone() }
    }
}

/// One lock of one record.
#[derive(Debug, Clone)]
pub struct LockRef {
    pub stored: Arc<Stored>,
    pub index: usize,
}

impl LockRef {
    pub fn all_of(stored: &Arc<Stored>) -> impl Iterator<Item = Self> {
        (0..stored.record.locks.len()).map(|index| Self { stored: Arc::clone(stored), index })
    }

    pub fn record(&self) -> &Record {
        &self.stored.record
    }

    pub fn lock(&self) -> &Lock {
        &self.record().locks[self.index]
    }

    pub fn id(&self) -> String {
        self.record().id(self.lock())
    }

    pub fn digest(&self) -> Digest {
        self.record().digest(self.lock())
    }

    /// The stack and the folder of its project.
    pub fn project_key(&self) -> (&str, &str) {
        (&self.record().stack, &self.record().project)
    }

    pub fn is_test(&self) -> bool {
        !self.record().is_settings()
    }

    pub fn subject(&self) -> Subject {
        Subject { record: self.stored.identity().to_owned(), test: self.id(), successor: None }
    }
}

/// The tests among `locks`. Of two locks with one id, the later counts.
pub fn tests_by_id(locks: &[LockRef]) -> BTreeMap<String, &LockRef> {
    locks.iter().filter(|lock_ref| lock_ref.is_test()).map(|lock_ref| (lock_ref.id(), lock_ref)).collect()
}

/// The records and decisions of one version of the store, by the names of their files.
#[derive(Clone, Default)]
pub struct Store {
    pub records: BTreeMap<String, Arc<Stored>>,
    pub shared: BTreeMap<String, Arc<SharedParts>>,
    pub decisions: BTreeMap<String, Arc<Decision>>,
    /// Of each decision, what a signature covers.
    pub decision_texts: HashMap<String, Arc<str>>,
    /// By repository path.
    pub damaged: Vec<(String, Damage)>,
    pub approvals: Arc<Approvals>,
    /// Records that are still there beside their upgrade.
    pub superseded: BTreeMap<String, Arc<Stored>>,
    index: Arc<DecisionIndex>,
}

impl Store {
    /// The store on disk. The caller holds [`crate::repo::Repo::hold_store`].
    pub fn load(root: &Path) -> Result<Self> {
        Self::load_records(root, |_| true)
    }

    /// The records whose names are `wanted`, and all else.
    pub fn load_records(root: &Path, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut store, mut records) = (Self::default(), Vec::new());
        for name in names(root, format::LOCKS_DIR, "")? {
            if name.ends_with(format::PARTS_SUFFIX) {
                store.add_shared(&name, format::read(root, format::LOCKS_DIR, &name));
            } else if name.ends_with(format::RECORD_SUFFIX) && wanted(&name) {
                records.push(name);
            }
        }
        let read = |name: String| {
            (format::read(root, format::LOCKS_DIR, &name).and_then(|bytes| store.parse(&name, &bytes)), name)
        };
        for (record, name) in records.into_par_iter().map(read).collect::<Vec<_>>() {
            store.add_record(name, record);
        }
        for name in names(root, format::DECISIONS_DIR, format::DECISION_SUFFIX)? {
            store.add_decision(&name, format::read(root, format::DECISIONS_DIR, &name));
        }
        Ok(store.settled())
    }

    /// This store with files put in or taken out, by repository path. Paths outside the store are passed over.
    pub fn with_files<'a>(&self, files: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>) -> Self {
        let (mut store, mut files) = (self.clone(), Vec::from_iter(files));
        store.records.append(&mut store.superseded);
        files.sort_by_key(|(path, _)| !path.ends_with(format::PARTS_SUFFIX));
        for (path, content) in files {
            let (name, is_a_lock) = (paths::file_name(path), paths::parent(path) == format::LOCKS_DIR);
            store.damaged.retain(|(damaged, _)| damaged != path);
            if is_a_lock && name.ends_with(format::PARTS_SUFFIX) {
                store.shared.remove(name);
                content.into_iter().for_each(|bytes| store.add_shared(name, Ok(bytes.to_vec())));
            } else if is_a_lock && name.ends_with(format::RECORD_SUFFIX) {
                store.records.remove(name);
                content.into_iter().for_each(|bytes| store.add_record(name.to_owned(), store.parse(name, bytes)));
            } else if paths::parent(path) == format::DECISIONS_DIR && name.ends_with(format::DECISION_SUFFIX) {
                store.decisions.remove(name);
                content.into_iter().for_each(|bytes| store.add_decision(name, Ok(bytes.to_vec())));
            }
        }
        for stored in store.records.values() {
            let missing = stored.written.uses.iter().find(|name| !store.shared.contains_key(*name));
            store.damaged.extend(missing.map(|name| (record_path(&stored.name), Damage::Needs(name.clone()))));
        }
        store.settled()
    }

    /// The part of this store whose records and decisions have names that pass `keep`.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut store = self.clone();
        let mut names = store.records.keys().chain(store.superseded.keys()).chain(store.decisions.keys());
        store.damaged.retain(|(path, _)| keep(paths::file_name(path)));
        if names.all(|name| keep(name)) {
            return store;
        }
        store.records.append(&mut store.superseded);
        store.records.retain(|name, _| keep(name));
        store.decisions.retain(|name, _| keep(name));
        store.settled()
    }

    /// This store with further records and decisions of `other`.
    pub fn joined(&self, other: &Self, wanted: impl Fn(&str) -> bool) -> Self {
        let (mut store, more) = (self.clone(), other.filtered(wanted));
        store.records.append(&mut store.superseded);
        store.records.extend(more.records);
        store.decisions.extend(more.decisions);
        store.decision_texts.extend(more.decision_texts);
        store.settled()
    }

    pub fn parse(&self, name: &str, bytes: &[u8]) -> std::result::Result<Stored, Damage> {
        match Record::parse(name, bytes, &mut |name| self.shared.get(name).cloned()) {
            Err(Damage::Older) => format1::parse(name, bytes),
            record => Ok(Stored::new(name.to_owned(), record?)),
        }
    }

    fn add_shared(&mut self, name: &str, bytes: std::result::Result<Vec<u8>, Damage>) {
        match bytes.and_then(|bytes| SharedParts::parse(name, &bytes)) {
            Ok(parts) => _ = self.shared.insert(name.to_owned(), Arc::new(parts)),
            Err(damage) => self.damaged.push((record_path(name), damage)),
        }
    }

    fn add_record(&mut self, name: String, stored: std::result::Result<Stored, Damage>) {
        match stored {
            Ok(stored) => _ = self.records.insert(name, Arc::new(stored)),
            Err(damage) => self.damaged.push((record_path(&name), damage)),
        }
    }

    fn add_decision(&mut self, name: &str, bytes: std::result::Result<Vec<u8>, Damage>) {
        match bytes.and_then(|bytes| Decision::parse(name, &bytes)) {
            Ok((decision, text)) => {
                self.decisions.insert(name.to_owned(), Arc::new(decision));
                self.decision_texts.insert(name.to_owned(), text.into());
            }
            Err(damage) => self.damaged.push((decision_path(name), damage)),
        }
    }

    fn settled(mut self) -> Self {
        self.index = Arc::new(DecisionIndex::of(self.decisions.values().map(Arc::as_ref)));
        self.approvals = Arc::new(Approvals::of(&mut self.decisions.values()));
        let mut newest: HashMap<String, (u32, String)> = HashMap::new();
        for stored in self.records.values().filter(|stored| !stored.written.was.is_empty()) {
            let entry = newest.entry(stored.written.was.clone()).or_default();
            *entry = entry.clone().max((stored.written.revision, stored.name.clone()));
        }
        for (name, stored) in std::mem::take(&mut self.records) {
            let is_superseded = newest.get(stored.identity()).is_some_and(|(_, newest)| *newest != name);
            let records = if is_superseded { &mut self.superseded } else { &mut self.records };
            records.insert(name, Arc::new(stored.under(&self.approvals)));
        }
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.records.contains_key(name)
            || self.superseded.contains_key(name)
            || self.decisions.contains_key(name)
            || self.shared.contains_key(name)
    }

    pub fn by_identity(&self) -> HashMap<&str, &Arc<Stored>> {
        self.records.values().map(|stored| (stored.identity(), stored)).collect()
    }

    /// Of each part that binds as the merge of several approved versions, one of those.
    pub(super) fn merged_parts(&self) -> Vec<Part> {
        let altered = self.locks().filter(|lock_ref| !Arc::ptr_eq(&lock_ref.stored.record, &lock_ref.stored.written));
        let records: HashMap<String, Arc<Record>> =
            altered.map(|lock_ref| (lock_ref.stored.name.clone(), Arc::clone(&lock_ref.stored.record))).collect();
        let version = |part: &Arc<Part>| {
            let lineage = self.approvals.lineage(part).filter(|lineage| lineage.heads.len() > 1)?;
            Some(Part { since: part.since, ..lineage.heads[0].clone() })
        };
        let versions: HashSet<Part> = records.values().flat_map(|record| &record.parts).filter_map(version).collect();
        versions.into_iter().collect()
    }

    /// The step of the latest approval.
    pub fn step(&self) -> u32 {
        self.decisions
            .values()
            .filter(|decision| decision.alters_locks())
            .map(|decision| decision.step)
            .max()
            .unwrap_or(0)
    }

    /// The vendored macros and the commands that write know only today's format and rules.
    pub fn require_current(&self) -> Result<()> {
        match self.records.values().any(|stored| stored.is_outdated()) {
            true => Err(Error::new("an older release wrote these locks, and they must be upgraded before any changes")
                .remedy("run `cargo forge init`, which needs no approval")),
            false => Ok(()),
        }
    }

    /// The locks that no decision has retired, record by record.
    pub fn locks(&self) -> impl Iterator<Item = LockRef> {
        self.records.values().flat_map(LockRef::all_of).filter(|lock_ref| !self.is_retired(lock_ref))
    }

    pub fn is_retired(&self, lock_ref: &LockRef) -> bool {
        !self.decisions.is_empty() && self.index.is_retired(lock_ref.stored.identity(), &lock_ref.id())
    }

    pub fn is_known_failure(&self, lock_ref: &LockRef) -> bool {
        !self.decisions.is_empty() && self.index.is_known_failure(lock_ref.stored.identity(), &lock_ref.id())
    }

    /// Why someone holds the test to be wrong, if anyone does.
    pub fn dispute(&self, lock_ref: &LockRef) -> Option<&str> {
        let mut disputes = self.decisions.values().filter(|decision| decision.kind == DecisionKind::Dispute);
        disputes
            .find(|decision| decision.subjects.contains(&lock_ref.subject()))
            .map(|decision| decision.reason.as_str())
    }

    pub fn locked_test(&self, lock_ref: &LockRef) -> LockedTest {
        let lock = lock_ref.lock();
        LockedTest {
            id: lock_ref.id(),
            file: lock_ref.record().file.clone(),
            name: lock.name.clone(),
            selector: lock.selector.clone(),
            cases: lock.cases,
            condition: Some(lock.condition.clone()).filter(|condition| !condition.is_empty()),
            known_failure: self.is_known_failure(lock_ref),
        }
    }
}

fn names(root: &Path, dir: &str, suffix: &str) -> Result<Vec<String>> {
    format::names(root, dir, suffix).cannot(|| format!("list {dir}"))
}

pub fn record_path(name: &str) -> String {
    format!("{}/{name}", format::LOCKS_DIR)
}

pub fn decision_path(name: &str) -> String {
    format!("{}/{name}", format::DECISIONS_DIR)
}

pub fn signature_path(decision: &str) -> String {
    format!("{}.sig", decision_path(decision))
}

/// A record's own file, and those of the shared parts that it uses.
pub fn paths_of(stored: &Stored) -> impl Iterator<Item = String> {
    std::iter::once(&stored.name).chain(&stored.written.uses).map(|name| record_path(name))
}
