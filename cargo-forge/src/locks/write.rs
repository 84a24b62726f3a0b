use super::{LockRef, Sealed, Store, Stored, decision_path, record_path, signature_path};
use crate::error::{Context, Error, Result};
use crate::files::Edit;
use crate::seal::SealedTest;
use crate::tree::{Trace, Tree};
use foldhash::{HashMap, HashMapExt, HashSet};
use forge_lock::store::{self as format, Approvals, Decision, DecisionKind, Part, Record, SharedParts, Subject};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

/// Changes to the store, gathered in memory. Written in an order that never leaves a test unlocked, even if cut short.
#[derive(Default)]
pub struct Transaction {
    /// The store that it changes, with the shared parts that it adds.
    store: Store,
    /// The step of its decisions.
    pub step: u32,
    shared: Vec<String>,
    records: Vec<(Arc<Stored>, String)>,
    decisions: Vec<Edit>,
    removed: Vec<Edit>,
    /// For each new record, the files that sealing passed over because git ignores them.
    pub ignored: Vec<(String, Vec<String>)>,
    /// The files that were locked or approved, and what was read of them.
    sealed: Option<(Tree, Vec<Arc<Trace>>)>,
}

impl Transaction {
    pub fn on(store: &Store) -> Result<Self> {
        store.require_current()?;
        Ok(Self::upgrading(store))
    }

    pub fn upgrading(store: &Store) -> Self {
        Self { store: store.clone(), step: store.step().saturating_add(1), ..Self::default() }
    }

    /// Locks some tests of each file as they were sealed in `tree`.
    pub fn lock(&mut self, tree: &Tree, files: &[(&Sealed, Vec<&SealedTest>)]) -> Result<Vec<Arc<Stored>>> {
        self.remember(tree, files.iter().map(|(sealed, _)| *sealed));
        let records = files.par_iter().map(|(sealed, tests)| sealed.record(tests)).collect();
        let records = self.add_with(records, &self.store.merged_parts())?;
        self.ignored.extend(
            records.iter().zip(files).map(|(stored, (sealed, _))| (stored.identity().to_owned(), sealed.ignored())),
        );
        Ok(records)
    }

    /// Notes that the text of `files` is to be kept until it is committed.
    pub fn remember<'a>(&mut self, tree: &Tree, files: impl Iterator<Item = &'a Sealed>) {
        let (_, traces) = self.sealed.get_or_insert_with(|| (tree.edited([]), Vec::new()));
        traces.extend(files.map(|sealed| Arc::clone(&sealed.trace)));
    }

    pub fn remembered(&self) -> Option<&(Tree, Vec<Arc<Trace>>)> {
        self.sealed.as_ref().filter(|(_, traces)| !traces.is_empty())
    }

    pub fn add(&mut self, records: Vec<Record>) -> Result<Vec<Arc<Stored>>> {
        self.add_with(records, &[])
    }

    /// A part that is now the merge of several approved versions is locked as one of them, which `merged` gives, so
    /// that it goes wherever they go.
    fn add_with(&mut self, mut records: Vec<Record>, merged: &[Part]) -> Result<Vec<Arc<Stored>>> {
        let (approvals, step) = (Arc::clone(&self.store.approvals), self.store.step());
        for part in records.iter_mut().flat_map(|record| &mut record.parts).filter(|_| step > 0) {
            let version = merged.iter().find(|version| version.key() == part.key()).cloned();
            if let Some(fresh) = version.or_else(|| afresh(part, &approvals, step)) {
                *part = Arc::new(fresh);
            }
        }
        self.share(&records);
        let mut places: HashMap<&Part, (&str, usize)> = HashMap::new();
        for (name, parts) in &self.store.shared {
            places.extend(parts.0.iter().enumerate().map(|(index, part)| (&**part, (name.as_str(), index))));
        }
        let mentions = self
            .store
            .decisions
            .iter()
            .flat_map(|(name, it)| it.subjects.iter().map(move |subject| (&subject.record, name)));
        let mentioned: HashMap<&String, &String> = mentions.collect();
        let write = |mut record: Record| {
            let (mut name, mut text) = record.render(|part| places[part]);
            while let Some(decision) = mentioned.get(&name) {
                record.follows = format!("{name} {decision}");
                (name, text) = record.render(|part| places[part]);
            }
            let stored = self.store.parse(&name, text.as_bytes());
            let stored = stored.map_err(|damage| {
                Error::new(format!("cannot lock {}: its record {damage}", record.file)).remedy("rename the file")
            })?;
            Ok((Arc::new(stored.under(&approvals)), text))
        };
        let written: Vec<(Arc<Stored>, String)> = records.into_par_iter().map(write).collect::<Result<_>>()?;
        let stored = written.iter().map(|(stored, _)| Arc::clone(stored)).collect();
        self.records.extend(written);
        Ok(stored)
    }

    /// Gives each part outside the test files an entry, unless the store has one.
    fn share(&mut self, records: &[Record]) {
        let known: HashSet<&Arc<Part>> = self.store.shared.values().flat_map(|parts| &parts.0).collect();
        let outside = records.iter().flat_map(|record| {
            let mut is_used = vec![false; record.parts.len()];
            let used = record.common.iter().chain(record.locks.iter().flat_map(|lock| &lock.parts));
            used.for_each(|index| is_used[*index] = true);
            let parts = record.parts.iter().zip(is_used);
            parts.filter(|(part, is_used)| *is_used && part.file != record.file).map(|(part, _)| part)
        });
        // Records have most of their shared parts in the same allocations.
        let mut seen = HashSet::default();
        let outside = outside.filter(|part| seen.insert(Arc::as_ptr(part)));
        let new: HashSet<&Arc<Part>> = outside.filter(|part| !known.contains(part)).collect();
        let parts = SharedParts(BTreeSet::from_iter(new).into_iter().cloned().collect());
        if !parts.0.is_empty() {
            let (name, _) = parts.render();
            self.shared.push(record_path(&name));
            self.store.shared.insert(name, Arc::new(parts));
        }
    }

    /// Adds a decision, and returns its name.
    pub fn decide(&mut self, decision: &Decision, signature: Option<Vec<u8>>) -> String {
        let (name, text) = decision.render();
        self.put_decision(&name, &text, signature);
        name
    }

    pub fn put_decision(&mut self, name: &str, text: &str, signature: Option<Vec<u8>>) {
        self.decisions.extend(signature.map(|signature| Edit::write(signature_path(name), signature)));
        self.decisions.push(Edit::write(decision_path(name), text));
    }

    /// Makes the records that are added from now on allow for `approval`, which is about to be decided.
    pub fn expect(&mut self, approval: &Decision) {
        let (name, text) = approval.render();
        self.store = self.store.with_files([(decision_path(&name).as_str(), Some(text.as_bytes()))]);
    }

    /// Takes back a decision that counts for nothing, or whose absence only makes the locks stricter.
    pub fn withdraw(&mut self, decision: &str) {
        self.removed.extend([Edit::remove(decision_path(decision)), Edit::remove(signature_path(decision))]);
    }

    /// Locks each named test in place of an existing lock, and returns the subjects of the decision that says so.
    pub fn succeed(&mut self, tree: &Tree, pairs: &[(LockRef, Arc<Sealed>, String)]) -> Result<Vec<Subject>> {
        let mut by_file: BTreeMap<_, Vec<&(LockRef, Arc<Sealed>, String)>> = BTreeMap::new();
        for pair in pairs {
            by_file.entry((pair.1.project.key(), &pair.1.file)).or_default().push(pair);
        }
        let mut files = Vec::new();
        for pairs in by_file.values() {
            let (sealed, names): (&Sealed, BTreeSet<&String>) =
                (&pairs[0].1, pairs.iter().map(|(_, _, name)| name).collect());
            files.push((sealed, names.into_iter().filter_map(|name| sealed.test(name)).collect()));
        }
        let mut subjects = Vec::new();
        for (stored, pairs) in self.lock(tree, &files)?.iter().zip(by_file.values()) {
            let new: HashMap<String, LockRef> =
                LockRef::all_of(stored).map(|lock_ref| (lock_ref.lock().name.clone(), lock_ref)).collect();
            for (old, _, name) in pairs {
                subjects.push(Subject { successor: new.get(name).map(|new| Box::new(new.subject())), ..old.subject() });
            }
        }
        Ok(subjects)
    }

    pub fn locks(&self) -> impl Iterator<Item = LockRef> {
        self.records.iter().flat_map(|(stored, _)| LockRef::all_of(stored))
    }

    /// The files that committing may add.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let records = self.records.iter().map(|(stored, _)| record_path(&stored.name));
        self.shared.iter().chain(self.decisions.iter().map(|edit| &edit.path)).cloned().chain(records)
    }

    pub fn has_decisions(&self) -> bool {
        !self.decisions.is_empty()
    }

    pub fn write_decisions(&self, root: &Path) -> Result<()> {
        // A decision that is made anew may have the name of the one that it replaces.
        let is_gone = |edit: &&Edit| self.decisions.iter().all(|new| new.path != edit.path);
        self.decisions.iter().chain(self.removed.iter().filter(is_gone)).try_for_each(|edit| edit.apply(root).map(drop))
    }

    /// Writes everything. The caller holds the store exclusively.
    pub fn commit(&self, root: &Path) -> Result<()> {
        let used: BTreeSet<&String> = self.records.iter().flat_map(|(stored, _)| &stored.written.uses).collect();
        for name in used.into_iter().filter(|name| !root.join(record_path(name)).exists()) {
            Edit::write(record_path(name), self.store.shared[name].render().1).apply(root)?;
        }
        let record =
            |(stored, text): &(Arc<Stored>, String)| Edit::write(record_path(&stored.name), text.as_str()).apply(root);
        // Settings go first, so that no test is ever locked without them.
        for settings in [true, false] {
            let records = self.records.par_iter().filter(|(stored, _)| stored.record.is_settings() == settings);
            records.try_for_each(|entry| record(entry).map(drop))?;
        }
        self.write_decisions(root)
    }
}

/// A part that is locked now, marked so that the approvals up to `step` leave it alone, if they would not otherwise.
pub(super) fn afresh(part: &Part, approvals: &Approvals, step: u32) -> Option<Part> {
    let may_be_lost = || {
        approvals
            .mentions(part.key())
            .iter()
            .any(|(_, is_added, _, reach)| !is_added && *reach != format::Reach::Listed)
    };
    (approvals.current(part).is_some() || may_be_lost()).then(|| Part { since: step, ..part.clone() })
}

/// Removes records whose locks are all retired, and shared parts that no record uses. Returns how many files went.
///
/// It is never done unasked: git would take a removed record and its successor for a rename, and another branch may
/// still need the parts.
pub fn prune(root: &Path, store: &Store) -> Result<usize> {
    // Nobody signs a move, so checking it needs the records on both of its sides.
    let moves = store
        .decisions
        .values()
        .filter(|decision| decision.kind == DecisionKind::Move)
        .flat_map(|moved| &moved.subjects);
    let moved: HashSet<&str> = moves
        .flat_map(|subject| subject.successor.iter().map(|next| &*next.record).chain([&*subject.record]))
        .collect();
    let is_needed = |stored: &&Arc<Stored>| {
        moved.contains(stored.identity()) || LockRef::all_of(stored).any(|lock_ref| !store.is_retired(&lock_ref))
    };
    let needed: HashSet<String> =
        store.records.values().filter(is_needed).flat_map(|stored| super::paths_of(stored)).collect();
    let mut removed = 0;
    for suffix in [format::RECORD_SUFFIX, format::PARTS_SUFFIX, super::format1::KEPT_SUFFIX] {
        let names = format::names(root, format::LOCKS_DIR, suffix).cannot(|| "list the locks".into())?;
        for path in names.iter().map(|name| record_path(name)).filter(|path| !needed.contains(path)) {
            removed += usize::from(Edit::remove(path).apply(root)?);
        }
    }
    Ok(removed)
}
