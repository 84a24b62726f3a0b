use super::{Held, Sealed, Store, Stored, decision_path, record_path, signature_path};
use crate::error::{Context, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::SealedTest;
use crate::tree::{Tree, listing_text};
use forge_lock::Digest;
use forge_lock::store::{self as format, Decision, DecisionKind, Input, Observed, Probe, Subject, Successor};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

/// Larger files are locked by digest alone.
const KEPT_TEXT_LIMIT: usize = 4 << 20;

/// Changes to the store, gathered in memory. Written in an order that never leaves a test unlocked, even if cut short.
#[derive(Default)]
pub struct Transaction {
    texts: BTreeMap<Digest, Arc<[u8]>>,
    records: Vec<(Arc<Stored>, String)>,
    decisions: Vec<Edit>,
    withdrawn: Vec<Edit>,
    considered: HashSet<Input>,
    /// For each record that a decision names, that decision.
    mentioned: HashMap<String, String>,
}

impl Transaction {
    pub fn on(store: &Store) -> Self {
        let mentions = store.decisions.iter().flat_map(|(name, decision)| {
            decision.subjects.iter().map(move |subject| (subject.record.clone(), name.clone()))
        });
        Self { mentioned: mentions.collect(), ..Self::default() }
    }

    /// Locks `tests` as `sealed` saw them in `tree`.
    pub fn lock(&mut self, tree: &Tree, sealed: &Sealed, tests: &[&SealedTest]) -> Result<Arc<Stored>> {
        let mut record = sealed.record(tests);
        let (mut name, mut text) = record.render();
        while let Some(decision) = self.mentioned.get(&name) {
            record.follows = format!("{name} {decision}");
            (name, text) = record.render();
        }
        for input in &record.inputs {
            let Observed::Bytes(digest) = input.observed else { continue };
            if !self.considered.insert(input.clone()) {
                continue;
            }
            let content = match &input.probe {
                Probe::Content(path) if !is_private(tree, path)? => tree.bytes(path)?,
                Probe::Listing { dir, glob } => Some(listing_text(&tree.list(dir, glob)?))
                    .filter(|text| !text.is_empty())
                    .map(|text| text.into_bytes().into()),
                _ => None,
            };
            self.texts
                .extend(content.filter(|content| content.len() <= KEPT_TEXT_LIMIT).map(|content| (digest, content)));
        }
        let stored = Arc::new(Stored { name, record });
        self.records.push((Arc::clone(&stored), text));
        Ok(stored)
    }

    /// Adds a decision, and returns its name.
    pub fn decide(&mut self, decision: &Decision, signature: Option<Vec<u8>>) -> String {
        let (name, text) = decision.render();
        self.decisions.extend(signature.map(|signature| Edit::write(signature_path(&name), signature)));
        self.decisions.push(Edit::write(decision_path(&name), text));
        name
    }

    /// Takes back a dispute or a known failure, which only makes the locks stricter.
    pub fn withdraw(&mut self, decision: &str) {
        self.withdrawn.extend([Edit::remove(decision_path(decision)), Edit::remove(signature_path(decision))]);
    }

    /// Locks each named test in place of a held one, and returns the subjects of the decision that says so.
    pub fn succeed(&mut self, tree: &Tree, pairs: &[(Held, Arc<Sealed>, String)]) -> Result<Vec<Subject>> {
        let mut by_file: BTreeMap<_, Vec<&(Held, Arc<Sealed>, String)>> = BTreeMap::new();
        for pair in pairs {
            by_file.entry((pair.1.project.key(), &pair.1.file)).or_default().push(pair);
        }
        let mut subjects = Vec::new();
        for pairs in by_file.into_values() {
            let sealed = &pairs[0].1;
            let names: BTreeSet<&String> = pairs.iter().map(|(_, _, name)| name).collect();
            let stored =
                self.lock(tree, sealed, &names.into_iter().filter_map(|name| sealed.test(name)).collect::<Vec<_>>())?;
            let new: HashMap<String, Held> =
                Held::all_of(&stored).map(|held| (held.lock().name.clone(), held)).collect();
            for (old, _, name) in pairs {
                let successor = new.get(name).map(|new| Successor {
                    record: stored.name.clone(),
                    test: new.id(),
                    digest: new.digest(),
                });
                subjects.push(Subject { successor, ..old.subject() });
            }
        }
        Ok(subjects)
    }

    pub fn locks(&self) -> impl Iterator<Item = Held> {
        self.records.iter().flat_map(|(stored, _)| Held::all_of(stored))
    }

    /// The files that committing may add.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let records = self.records.iter().flat_map(|(stored, _)| super::paths_of(stored));
        self.decisions.iter().map(|edit| edit.path.clone()).chain(records)
    }

    pub fn has_decisions(&self) -> bool {
        !self.decisions.is_empty()
    }

    pub fn write_decisions(&self, root: &Path) -> Result<()> {
        self.withdrawn.iter().chain(&self.decisions).try_for_each(|edit| edit.apply(root).map(drop))
    }

    /// Writes everything. The caller holds the store exclusively.
    pub fn commit(&self, root: &Path) -> Result<()> {
        let text =
            |(digest, content): (&Digest, &Arc<[u8]>)| Edit::write(format::text_path(*digest), &**content).apply(root);
        self.texts.par_iter().try_for_each(|entry| text(entry).map(drop))?;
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

/// Files that may hold credentials are never copied into the store.
fn is_private(tree: &Tree, path: &str) -> Result<bool> {
    let name = paths::file_name(path);
    let by_name =
        [".npmrc", ".yarnrc", ".env", ".netrc", ".pypirc", "credentials"].iter().any(|start| name.starts_with(start));
    Ok(tree.is_ignored(path)? || (by_name && !tree.bytes(path)?.is_some_and(|bytes| holds_no_credential(name, &bytes))))
}

fn holds_no_credential(name: &str, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    name.contains("rc") && !["auth", "token", "pass", "key", "@"].iter().any(|sign| text.contains(sign))
}

/// Removes records whose locks are all retired, and texts that no record needs. Returns how many files went.
///
/// It is never done unasked: git would take a removed record and its successor for a rename, and another branch may
/// still need a text.
pub fn prune(root: &Path, store: &Store) -> Result<usize> {
    // Nobody signs a move, so checking it needs the records on both of its sides.
    let moves = store
        .decisions
        .values()
        .filter(|decision| decision.kind == DecisionKind::Move)
        .flat_map(|moved| &moved.subjects);
    let moved: HashSet<&String> =
        moves.flat_map(|subject| subject.successor.iter().map(|next| &next.record).chain([&subject.record])).collect();
    let is_needed = |stored: &&Arc<Stored>| {
        moved.contains(&stored.name) || Held::all_of(stored).any(|held| !store.is_retired(&held))
    };
    let needed: HashSet<String> =
        store.records.values().filter(is_needed).flat_map(|stored| super::paths_of(stored)).collect();
    let mut removed = 0;
    for (dir, suffix) in [(format::LOCKS_DIR, format::RECORD_SUFFIX), (format::TEXT_DIR, ".txt")] {
        let names = format::names(root, dir, suffix).cannot(|| format!("list {dir}"))?;
        for path in names.iter().map(|name| format!("{dir}/{name}")).filter(|path| !needed.contains(path)) {
            removed += usize::from(Edit::remove(path).apply(root)?);
        }
    }
    Ok(removed)
}
