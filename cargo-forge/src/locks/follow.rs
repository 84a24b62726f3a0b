//! Following a lock to a version of its test that asks no less, in the same place or another.

use super::projects::Survey;
use super::texts::Version;
use super::{Breach, Cause, LockRef, Project, Sealed, Texts, merged, upgrade};
use crate::error::Result;
use crate::seal::compare::{self, Followed, Implementation, Locked, Side};
use crate::seal::core::{Kind, Node};
use crate::seal::{self, Part, PartKind, SealedTest};
use crate::tree::Tree;
use forge_lock::Digest;
use forge_lock::store::{self as format, Lock, Record};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// Where a broken lock's test is now.
#[derive(Clone)]
pub struct Found {
    pub lock_ref: LockRef,
    pub sealed: Arc<Sealed>,
    pub name: String,
    /// `None` for a test that only resembles the locked one.
    pub followed: Option<Followed>,
}

/// Compares locks with the tests of one tree.
#[derive(Clone, Copy)]
pub struct Follower<'a> {
    pub tree: &'a Tree,
    pub texts: &'a Texts,
}

/// The parts of a lock with their text, and the version that had those which are not as they are now.
struct Recalled {
    parts: Vec<Locked>,
    version: Option<Arc<Version>>,
}

impl Follower<'_> {
    /// The record of `lock_ref`, as today's rules seal it.
    fn current_record(&self, lock_ref: &LockRef) -> Arc<Record> {
        let renewed = lock_ref.stored.is_outdated().then(|| upgrade::renewed(self.tree, &lock_ref.stored, self.texts));
        renewed.unwrap_or_else(|| Arc::clone(&lock_ref.stored.record))
    }

    /// `present` has the text of the parts that have not changed.
    fn recall(&self, lock_ref: &LockRef, present: Option<(&Sealed, &SealedTest)>) -> Recalled {
        let now: Vec<_> = present.into_iter().flat_map(|(sealed, test)| sealed.parts_of(test)).collect();
        let record = self.current_record(lock_ref);
        self.recall_parts(lock_ref, present, &Vec::from_iter(record.parts_of(&record.locks[lock_ref.index])), &now)
    }

    /// The same for some of the `locked` parts, where `now` has all present parts that could stand for them.
    fn recall_parts(
        &self,
        lock_ref: &LockRef,
        present: Option<(&Sealed, &SealedTest)>,
        locked: &[&format::Part],
        now: &[&Arc<Part>],
    ) -> Recalled {
        let now: HashMap<_, &Arc<Part>> = now.iter().map(|part| (part.key(), *part)).collect();
        let mut version = None;
        let recall = |stored: &format::Part| {
            // A merge of approved versions has no digest of its own, and the new lock is held to it as the old one was.
            let is_merged = |now: &Part| {
                let here = present.filter(|_| lock_ref.stored.approvals.lineage(stored).is_some());
                here.map(|(sealed, test)| sealed.record(&[test])).is_some_and(|here| {
                    merged::is_merge_of(self.tree, (&lock_ref.stored, &here, &here.locks[0]), stored, now, self.texts)
                })
            };
            if let Some(part) = now.get(&stored.key()).filter(|part| part.satisfies(stored.digest) || is_merged(part)) {
                return Locked::of(part);
            }
            let (place, text) = self.texts.find_part(self.tree, lock_ref, stored.key(), stored.digest).unzip();
            version = version.take().or(place);
            Locked { stored: stored.clone(), text }
        };
        Recalled { parts: locked.iter().copied().map(recall).collect(), version }
    }

    fn compare(&self, lock_ref: &LockRef, old: Recalled, new: &Side<'_>) -> Option<Followed> {
        let (record, lock) = (lock_ref.record(), lock_ref.lock());
        let before = old.version.as_ref().map_or(self.tree, |version| &version.tree);
        let implementation = Implementation { before, now: self.tree, project: &record.project };
        let old = Side { file: &record.file, parts: old.parts, condition: &lock.condition, cases: lock.cases };
        compare::follows(&old, new, &implementation)
    }

    /// How the test `name` follows from the lock `lock_ref`, if it does.
    pub fn follow_to_test(&self, lock_ref: &LockRef, sealed: &Sealed, name: &str) -> Option<Followed> {
        let test = sealed.test(name)?;
        let record = self.current_record(lock_ref);
        let (locked, now) = sealed.without_unchanged_data(&record, &record.locks[lock_ref.index], test);
        let (parts, condition) = (now.iter().copied().map(Locked::of).collect(), test.condition.as_deref());
        let new = Side { file: &sealed.file, parts, condition: condition.unwrap_or(""), cases: test.cases };
        self.compare(lock_ref, self.recall_parts(lock_ref, Some((sealed, test)), &locked, &now), &new)
    }

    /// Whether `new` is a lock that `lock` could have put in the place of `old`. `sealed` is its file as it is now.
    pub fn is_successor(&self, old: &LockRef, new: &LockRef, sealed: Option<&Sealed>) -> bool {
        let Lock { name, selector, condition, cases, .. } = new.lock();
        let present = sealed.and_then(|sealed| Some((sealed, sealed.test(name)?)));
        let side = Side { file: &new.record().file, parts: self.recall(new, present).parts, condition, cases: *cases };
        // One written by hand could have the runner look for another test.
        let is_selected = |test: &SealedTest| {
            let is_as_locked =
                side.parts.iter().any(|it| it.text.as_ref().is_some_and(|it| Arc::ptr_eq(it, body(test))));
            [test.selector.clone(), seal::javascript::selector(name, &test.selector)].contains(selector)
                || !is_as_locked && *selector == old.lock().selector
        };
        old.project_key() == new.project_key()
            && old.is_test() == new.is_test()
            && present.filter(|_| new.is_test()).is_none_or(|(_, test)| is_selected(test))
            && self.compare(old, self.recall(old, present), &side).is_some()
    }

    /// Whether all the text that `lock_ref` locks can be found.
    pub fn has_text(&self, lock_ref: &LockRef, sealed: Option<&Sealed>) -> bool {
        let present = sealed.and_then(|sealed| Some((sealed, sealed.test(&lock_ref.lock().name)?)));
        self.recall(lock_ref, present).parts.iter().all(|part| part.text.is_some())
    }

    /// The breaches that are followed. Missing tests are looked for among those whose ids are not in `locked`, and are
    /// also offered one that only resembles them.
    pub fn find(&self, breaches: &[Breach], locked: &HashSet<String>) -> Result<Vec<Found>> {
        let in_place = |breach: &Breach| {
            let sealed = breach.present.as_ref().filter(|_| matches!(breach.cause, Cause::Changed(_)))?;
            let (lock_ref, name) = (breach.lock_ref.clone(), breach.lock_ref.lock().name.clone());
            let followed = Some(self.follow_to_test(&lock_ref, sealed, &name)?);
            Some(Found { lock_ref, sealed: Arc::clone(sealed), name, followed })
        };
        let mut found: Vec<Found> = breaches.par_iter().filter_map(in_place).collect();
        let mut lost: HashMap<(&str, &str), Vec<&Breach>> = HashMap::new();
        for breach in breaches.iter().filter(|it| it.lock_ref.is_test() && matches!(it.cause, Cause::Missing)) {
            lost.entry(breach.lock_ref.project_key()).or_default().push(breach);
        }
        if lost.is_empty() {
            return Ok(found);
        }
        let survey = Survey::of(self.tree)?;
        for ((stack, dir), breaches) in lost {
            let (tree, project) = (self.tree, Project::named(stack, dir)?);
            let pending = tree.overlaid().filter(|file| crate::paths::below(dir, file).is_some());
            let files: BTreeSet<&String> = survey.files_below(dir).chain(pending).collect();
            let seal = |file: &&String| {
                project.stack.claims(tree, dir, file).ok()?.then(|| Sealed::new(tree, &project, file).ok())?
            };
            let sealed: Vec<Arc<Sealed>> = files.par_iter().filter_map(seal).map(Arc::new).collect();
            found.extend(self.pair(breaches, &sealed, locked));
        }
        Ok(found)
    }

    fn pair(&self, mut breaches: Vec<&Breach>, files: &[Arc<Sealed>], locked: &HashSet<String>) -> Vec<Found> {
        let tests = files.iter().flat_map(|sealed| sealed.seal.tests.iter().map(move |test| (sealed, test)));
        let candidates: Vec<_> = tests.filter(|(sealed, test)| !locked.contains(&sealed.id(test))).collect();
        let mut by_clue: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, (sealed, test)) in candidates.iter().enumerate() {
            let part = body(test);
            for clue in clues(&part.stored(), Some(part), &test.name, &sealed.file) {
                by_clue.entry(clue).or_default().push(at);
            }
        }
        let near = |breach: &Breach, clue: usize| {
            let (lock_ref, text) = (&breach.lock_ref, breach.locked_test.as_deref());
            let stored = lock_ref.record().parts_of(lock_ref.lock()).find(|part| part.kind == PartKind::Test);
            let clues = stored.map(|stored| clues(stored, text, &lock_ref.lock().name, &lock_ref.record().file));
            clues.and_then(|clues| by_clue.get(&clues[clue])).into_iter().flatten().copied()
        };
        let (mut found, mut taken) = (Vec::new(), HashSet::new());
        let mut take = |breach: &Breach, (at, followed): (usize, Option<Followed>), taken: &mut HashSet<usize>| {
            let (sealed, test) = candidates[at];
            taken.insert(at);
            found.push(Found {
                lock_ref: breach.lock_ref.clone(),
                sealed: Arc::clone(sealed),
                name: test.name.clone(),
                followed,
            });
        };
        for clue in 0..CLUES {
            breaches.retain(|breach| {
                let follows = |at: usize| {
                    Some((at, Some(self.follow_to_test(&breach.lock_ref, candidates[at].0, &candidates[at].1.name)?)))
                };
                let heir = near(breach, clue).filter(|at| !taken.contains(at)).find_map(follows);
                heir.map(|heir| take(breach, heir, &mut taken)).is_none()
            });
        }
        for breach in breaches {
            let locked_text = breach.locked_test.as_deref().and_then(super::explain::shown).unwrap_or_default();
            let likeness = |at: usize| {
                let text = super::explain::shown(body(candidates[at].1))?;
                Some((strsim::sorensen_dice(&locked_text, &text), at)).filter(|(likeness, _)| *likeness > 0.8)
            };
            let free = |clue: usize| near(breach, clue).filter(|at| !taken.contains(at));
            let alike = || (1..CLUES).flat_map(free).filter_map(likeness).max_by(|a, b| a.0.total_cmp(&b.0));
            if let Some(at) = free(0).next().or_else(|| alike().map(|(_, at)| at)) {
                take(breach, (at, None), &mut taken);
            }
        }
        found
    }
}

fn body(test: &SealedTest) -> &Arc<Part> {
    test.parts.iter().find(|part| part.kind == PartKind::Test).expect("a test has a body")
}

const CLUES: usize = 4;

/// What a test may share with its former self, the most telling first: its text, its statements, its name, its file.
fn clues(stored: &format::Part, text: Option<&Part>, name: &str, file: &str) -> [String; CLUES] {
    let statements = |tree: Node| tree.walk().find(|node| node.kind == Kind::Block).map(Node::digest);
    let statements = text.and_then(|part| statements(part.tree.as_ref()?.get()));
    let statements = statements.unwrap_or_else(|| Digest::of(name));
    [
        format!("text {}", stored.digest),
        format!("statements {statements}"),
        format!("name {name}"),
        format!("file {file}"),
    ]
}
