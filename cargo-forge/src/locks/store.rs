use crate::error::{Context, Result};
use crate::paths;
use crate::stack::LockedTest;
use forge_lock::Digest;
use forge_lock::store::{self as format, Damage, Decision, Lock, Record, Standing, Subject};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// A record and the name of its file.
#[derive(Debug)]
pub struct Stored {
    pub name: String,
    pub record: Record,
}

/// One lock of one record.
#[derive(Debug, Clone)]
pub struct Held {
    pub stored: Arc<Stored>,
    pub index: usize,
}

impl Held {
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
        Subject { record: self.stored.name.clone(), test: self.id(), digest: self.digest(), successor: None }
    }
}

/// The tests among `locks`. Of two locks with one id, the later counts.
pub fn tests_by_id(locks: &[Held]) -> BTreeMap<String, &Held> {
    locks.iter().filter(|held| held.is_test()).map(|held| (held.id(), held)).collect()
}

/// The records and decisions of one version of the store.
#[derive(Default)]
pub struct Store {
    pub records: BTreeMap<String, Arc<Stored>>,
    pub decisions: BTreeMap<String, Arc<Decision>>,
    /// By repository path.
    pub damaged: Vec<(String, Damage)>,
    standing: Standing,
}

impl Store {
    /// The store on disk. The caller holds [`crate::repo::Repo::hold_store`].
    pub fn load(root: &Path) -> Result<Self> {
        Self::load_records(root, names(root, format::LOCKS_DIR, format::RECORD_SUFFIX)?)
    }

    /// The named records, and every decision.
    pub fn load_records(root: &Path, records: Vec<String>) -> Result<Self> {
        let records: Vec<_> = records.into_par_iter().map(|name| (format::read_record(root, &name), name)).collect();
        let mut store = Self::default();
        for (record, name) in records {
            store.add_record(name, record);
        }
        for name in names(root, format::DECISIONS_DIR, format::DECISION_SUFFIX)? {
            store.add_decision(&name, format::read_decision(root, &name));
        }
        Ok(store.settled())
    }

    /// This store with files put in or taken out, by repository path. Paths outside the store are passed over.
    pub fn with_files<'a>(&self, files: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>) -> Self {
        let mut store = self.filtered(|_| true);
        for (path, content) in files {
            let name = paths::file_name(path);
            store.damaged.retain(|(damaged, _)| damaged != path);
            if paths::parent(path) == format::LOCKS_DIR && name.ends_with(format::RECORD_SUFFIX) {
                store.records.remove(name);
                content.into_iter().for_each(|bytes| store.add_record(name.to_owned(), Record::parse(name, bytes)));
            } else if paths::parent(path) == format::DECISIONS_DIR && name.ends_with(format::DECISION_SUFFIX) {
                store.decisions.remove(name);
                content.into_iter().for_each(|bytes| store.add_decision(name, Decision::parse(name, bytes)));
            }
        }
        store.settled()
    }

    /// The part of this store whose file names pass `keep`.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut store = Self { records: self.records.clone(), decisions: self.decisions.clone(), ..Self::default() };
        store.records.retain(|name, _| keep(name));
        store.decisions.retain(|name, _| keep(name));
        store.damaged = self.damaged.iter().filter(|(path, _)| keep(paths::file_name(path))).cloned().collect();
        store.settled()
    }

    fn add_record(&mut self, name: String, record: std::result::Result<Record, Damage>) {
        match record {
            Ok(record) => drop(self.records.insert(name.clone(), Arc::new(Stored { name, record }))),
            Err(damage) => self.damaged.push((record_path(&name), damage)),
        }
    }

    fn add_decision(&mut self, name: &str, decision: std::result::Result<Decision, Damage>) {
        // Under a second name, a signed decision could be passed off as new.
        match decision.and_then(|decision| if decision.render().0 == name { Ok(decision) } else { Err(Damage::Edited) })
        {
            Ok(decision) => drop(self.decisions.insert(name.to_owned(), Arc::new(decision))),
            Err(damage) => self.damaged.push((decision_path(name), damage)),
        }
    }

    fn settled(self) -> Self {
        Self { standing: Standing::of(self.decisions.values().map(Arc::as_ref)), ..self }
    }

    /// The locks that no decision has retired, record by record.
    pub fn locks(&self) -> impl Iterator<Item = Held> {
        self.records.values().flat_map(Held::all_of).filter(|held| !self.is_retired(held))
    }

    pub fn is_retired(&self, held: &Held) -> bool {
        !self.decisions.is_empty() && self.standing.is_retired(&held.stored.name, &held.id())
    }

    pub fn is_known_failure(&self, held: &Held) -> bool {
        !self.decisions.is_empty() && self.standing.is_known_failure(&held.stored.name, &held.id())
    }

    /// Why someone holds the test to be wrong, if anyone does.
    pub fn dispute(&self, held: &Held) -> Option<&str> {
        let mut disputes = self.decisions.values().filter(|decision| decision.kind == format::DecisionKind::Dispute);
        let is_about = |subject: &Subject| subject.record == held.stored.name && subject.test == held.id();
        disputes.find(|decision| decision.subjects.iter().any(is_about)).map(|decision| decision.reason.as_str())
    }

    pub fn locked_test(&self, held: &Held) -> LockedTest {
        let lock = held.lock();
        LockedTest {
            id: held.id(),
            file: held.record().file.clone(),
            name: lock.name.clone(),
            selector: lock.selector.clone(),
            cases: lock.cases,
            condition: Some(lock.condition.clone()).filter(|condition| !condition.is_empty()),
            known_failure: self.is_known_failure(held),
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

/// A record's own file, and those of the texts that it may have kept.
pub fn paths_of(stored: &Stored) -> impl Iterator<Item = String> {
    let texts = stored.record.inputs.iter().filter_map(|input| match input.observed {
        format::Observed::Bytes(digest) => Some(format::text_path(digest)),
        _ => None,
    });
    std::iter::once(record_path(&stored.name)).chain(texts)
}
