//! What sealing read when each lock last held. While all of that is the same, the lock holds without parsing.
//!
//! It is local, compares content and never times, and can be deleted at any moment.

use super::{LockRef, Store};
use crate::files::{self, Edit};
use crate::memo::locked;
use crate::paths;
use crate::repo::Repo;
use crate::tree::{Input, Probe, Trace, Tree};
use foldhash::HashMap;
use forge_lock::Hasher;
use forge_lock::store::lines::{self, Writer};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const HEADER: &str = "forge-cache";
const FILE: &str = "inputs";

/// The indexes of the locks that held, and the indexes of their inputs.
type Entry = (Vec<usize>, Vec<usize>);
type Noted = (Vec<usize>, Vec<Arc<Trace>>);

#[derive(Default)]
pub struct Cache {
    /// A digest of this release and the approvals, since either can change a verdict.
    stamp: String,
    inputs: Vec<Input>,
    /// By the name of a record, or of a file whose tests are all locked.
    entries: BTreeMap<String, Entry>,
    is_current: bool,
    saved: AtomicUsize,
    noted: Mutex<BTreeMap<String, Noted>>,
}

impl Cache {
    /// The saved cache. Until [`Self::for_store`], it only tells which records an edit concerns.
    pub fn read(repo: &Repo) -> Self {
        let (mut cache, text) = (Self::default(), repo.read_cache(FILE));
        let read = lines::parse_text(&text.unwrap_or_default(), (HEADER, 2), &mut |keyword, fields| {
            match keyword {
                "stamp" => cache.stamp = fields.text()?,
                "held" => {
                    let (name, locks) = (fields.text()?, fields.indexes(1 << 20)?);
                    cache.entries.insert(name, (locks, fields.indexes(cache.inputs.len())?));
                }
                _ => cache.inputs.push(Input::read(keyword, fields)?),
            }
            Some(())
        });
        read.map_or_else(|_| Self::default(), |()| cache)
    }

    /// The same, for judging the locks of `store`.
    #[must_use]
    pub fn for_store(self, store: &Store) -> Self {
        let mut hasher = Hasher::new();
        hasher.field(env!("CARGO_PKG_VERSION"));
        for (name, _) in store.decisions.iter().filter(|(_, decision)| decision.alters_locks()) {
            hasher.field(name);
        }
        let stamp = hasher.finish().to_string();
        Self { is_current: stamp == self.stamp, stamp, ..self }
    }

    /// The indexes of the saved inputs of `group`, whose locks are all of one record.
    fn saved_inputs(&self, group: &[LockRef]) -> Option<&[usize]> {
        let (locks, inputs) = self.entries.get(&group[0].stored.name)?;
        (self.is_current && covers(locks, group)).then_some(inputs)
    }

    /// For each saved input, whether one of `groups` has it and `tree` still gives its answer.
    fn confirm(&self, tree: &Tree, groups: &[&[LockRef]]) -> Vec<bool> {
        let mut is_same = vec![false; self.inputs.len()];
        groups.iter().filter_map(|group| self.saved_inputs(group)).flatten().for_each(|at| is_same[*at] = true);
        let wanted: Vec<usize> = (0..is_same.len()).filter(|at| is_same[*at]).collect();
        let answers = tree.confirm_each(&Vec::from_iter(wanted.iter().map(|at| &self.inputs[*at])));
        wanted.into_iter().zip(answers).for_each(|(at, answer)| is_same[at] = answer);
        is_same
    }

    /// The groups of locks, each of one record, that are not known to hold in `tree`.
    pub(super) fn without_known<'a>(&self, tree: &Tree, mut groups: Vec<&'a [LockRef]>) -> Vec<&'a [LockRef]> {
        let is_same = self.confirm(tree, &groups);
        groups.retain(|group| !self.saved_inputs(group).is_some_and(|inputs| inputs.iter().all(|at| is_same[*at])));
        let noted = locked(&self.noted).clone();
        groups.retain(|group| {
            let noted = noted.get(&group[0].stored.name).filter(|(locks, _)| covers(locks, group));
            !noted
                .is_some_and(|(_, traces)| Trace::sets(traces).into_iter().flatten().all(|input| tree.confirms(input)))
        });
        groups
    }

    /// All that `locks` depend on, if each is known to hold in `tree`, where they have just been judged.
    pub fn inputs_of(&self, tree: &Tree, locks: &[LockRef]) -> Option<BTreeSet<Input>> {
        let (mut traces, mut saved) = (Vec::new(), Vec::new());
        for group in locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)) {
            match locked(&self.noted).get(&group[0].stored.name).filter(|(locks, _)| covers(locks, group)) {
                Some((_, noted)) => traces.extend(noted.iter().cloned()),
                None => saved.push(group),
            }
        }
        let is_same = self.confirm(tree, &saved);
        let holds = |group: &&[LockRef]| self.saved_inputs(group).is_some_and(|it| it.iter().all(|at| is_same[*at]));
        let confirmed = self.inputs.iter().zip(&is_same).filter(|(_, is_same)| **is_same).map(|(input, _)| input);
        saved.iter().all(holds).then(|| confirmed.chain(Trace::sets(&traces).into_iter().flatten()).cloned().collect())
    }

    pub(super) fn note(&self, locks: &[LockRef], traces: Vec<Arc<Trace>>) {
        let indexes: BTreeSet<usize> = locks.iter().map(|lock| lock.index).collect();
        locked(&self.noted).insert(locks[0].stored.name.clone(), (indexes.into_iter().collect(), traces));
    }

    /// Whether nothing has changed since `fact` was noted.
    pub(super) fn knows(&self, tree: &Tree, fact: &str) -> bool {
        self.is_current
            && self
                .entries
                .get(fact)
                .is_some_and(|(_, inputs)| inputs.iter().all(|at| tree.confirms(&self.inputs[*at])))
    }

    pub(super) fn note_fact(&self, fact: String, trace: Arc<Trace>) {
        locked(&self.noted).insert(fact, (Vec::new(), vec![trace]));
    }

    /// The records that read nothing which `edits` change.
    pub fn untouched_by(&self, root: &std::path::Path, edits: &[Edit]) -> HashSet<&str> {
        let comes_or_goes: Vec<&Edit> =
            edits.iter().filter(|edit| edit.content.is_none() || !root.join(&edit.path).exists()).collect();
        let is_touched = |input: &Input| {
            let path = input.path();
            (matches!(input.probe, Probe::Content(_)) && edits.iter().any(|edit| edit.path == path))
                || comes_or_goes
                    .iter()
                    .any(|edit| paths::below(path, &edit.path).or(paths::below(&edit.path, path)).is_some())
        };
        let is_touched: Vec<bool> = self.inputs.iter().map(is_touched).collect();
        let untouched = self.entries.iter().filter(|(_, (_, inputs))| !inputs.iter().any(|at| is_touched[*at]));
        untouched.map(|(name, _)| name.as_str()).collect()
    }

    /// Writes what is new into the folder that `dir` gives. Without it the next check is only slower.
    pub fn save(&self, store: &Store, dir: impl FnOnce() -> PathBuf) {
        let noted = locked(&self.noted);
        if self.saved.swap(noted.len(), Ordering::Relaxed) == noted.len() {
            return;
        }
        let is_kept = |name: &String| {
            let is_replaced = |other: &String| other.split('\t').next() == name.split('\t').next();
            self.is_current
                && match name.contains('\t') {
                    true => !noted.keys().any(is_replaced),
                    false => store.records.contains_key(name) && !noted.contains_key(name),
                }
        };
        let kept: Vec<(&String, &Entry)> = self.entries.iter().filter(|(name, _)| is_kept(name)).collect();
        let old: BTreeSet<usize> = kept.iter().flat_map(|(_, (_, inputs))| inputs).copied().collect();
        let sets = Trace::sets(noted.values().flat_map(|(_, traces)| traces));
        let all: BTreeSet<&Input> =
            old.iter().map(|at| &self.inputs[*at]).chain(sets.iter().copied().flatten()).collect();
        let numbers: HashMap<&Input, usize> = all.iter().copied().zip(0..).collect();
        // Many records share one set, whose inputs are looked up once.
        let by_set: HashMap<_, Vec<usize>> = sets
            .iter()
            .map(|set| (std::ptr::from_ref(*set), set.iter().map(|input| numbers[input]).collect()))
            .collect();
        let renumbered: HashMap<usize, usize> = old.iter().map(|at| (*at, numbers[&self.inputs[*at]])).collect();

        let mut out = Writer::new(HEADER);
        out.line(&["stamp", &self.stamp]);
        all.iter().for_each(|input| input.write(&mut out));
        let mut write = |name: &str, locks: &[usize], mut inputs: Vec<usize>| {
            inputs.sort_unstable();
            inputs.dedup();
            out.line(&["held", name, &lines::ranges(locks), &lines::ranges(&inputs)]);
        };
        for (name, (locks, inputs)) in kept {
            write(name, locks, inputs.iter().map(|at| renumbered[at]).collect());
        }
        for (name, (locks, traces)) in &*noted {
            write(
                name,
                locks,
                Trace::sets(traces).into_iter().flat_map(|set| &by_set[&std::ptr::from_ref(set)]).copied().collect(),
            );
        }
        let _ = files::write(&dir().join(FILE), out.finish().as_bytes());
    }
}

/// Whether the sorted `indexes` have every lock of `group`.
fn covers(indexes: &[usize], group: &[LockRef]) -> bool {
    group.iter().all(|lock| indexes.binary_search(&lock.index).is_ok())
}
