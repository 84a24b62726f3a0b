//! Recognising a locked test in a new place.

use super::projects::Survey;
use super::{Breach, Cause, Held, Project, Sealed, Stored};
use crate::error::Result;
use crate::paths;
use crate::seal::{self, PartKind};
use crate::tree::Tree;
use forge_lock::ShortDigest;
use forge_lock::store::{Lock, Part};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Where a lock's test is now, and whether anything but its place changed.
pub struct Found {
    pub held: Held,
    pub sealed: Arc<Sealed>,
    pub name: String,
    pub unchanged: bool,
}

/// Looks for the tests of missing or misplaced locks among the tests whose ids are not in `locked`.
/// A test that changed as well is offered when its text is much like the locked one.
pub fn find_moves(tree: &Tree, breaches: &[Breach], locked: &HashSet<String>) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let mut lost: HashMap<(String, String), Vec<&Breach>> = HashMap::new();
    for breach in breaches.iter().filter(|breach| breach.held.is_test()) {
        let record = breach.held.record();
        match (&breach.cause, &breach.present) {
            (Cause::Missing, _) => lost.entry((record.stack.clone(), record.project.clone())).or_default().push(breach),
            (Cause::Changed(_), Some(sealed)) if matches(&breach.held, sealed, &breach.held.lock().name) => {
                let name = breach.held.lock().name.clone();
                found.push(Found { held: breach.held.clone(), sealed: Arc::clone(sealed), name, unchanged: true });
            }
            _ => {}
        }
    }
    if lost.is_empty() {
        return Ok(found);
    }
    let survey = Survey::of(tree)?;
    for ((stack, dir), breaches) in lost {
        let project = Project::named(&stack, &dir)?;
        let files: Vec<&String> = survey.files_below(&dir).collect();
        let seal = |file: &&String| {
            project.stack.claims(tree, &dir, file).ok()?.then(|| Sealed::new(tree, &project, file).ok())?
        };
        let sealed: Vec<Arc<Sealed>> = files.par_iter().filter_map(seal).map(Arc::new).collect();
        found.extend(pair(&breaches, &sealed, locked));
    }
    Ok(found)
}

fn pair(breaches: &[&Breach], files: &[Arc<Sealed>], locked: &HashSet<String>) -> Vec<Found> {
    let mut candidates = Vec::new();
    let mut by_digest: HashMap<ShortDigest, Vec<usize>> = HashMap::new();
    for (sealed, test) in files.iter().flat_map(|sealed| sealed.seal.tests.iter().map(move |test| (sealed, test))) {
        let body = test.parts.iter().find(|part| part.kind == PartKind::Test);
        if let Some(body) = body.filter(|_| !locked.contains(&sealed.id(test))) {
            by_digest.entry(body.digest.short()).or_default().push(candidates.len());
            candidates.push((sealed, test, body));
        }
    }
    let (mut found, mut taken, mut unpaired) = (Vec::new(), HashSet::new(), Vec::new());
    let mut take = |breach: &Breach, at: usize, unchanged: bool, taken: &mut HashSet<usize>| {
        let (sealed, test, _) = candidates[at];
        taken.insert(at);
        found.push(Found { held: breach.held.clone(), sealed: Arc::clone(sealed), name: test.name.clone(), unchanged });
    };
    for breach in breaches {
        let body = breach.held.record().parts_of(breach.held.lock()).find(|part| part.kind == PartKind::Test);
        let same_body = body.and_then(|body| by_digest.get(&body.digest)).into_iter().flatten().copied();
        let free: Vec<usize> = same_body.filter(|at| !taken.contains(at)).collect();
        match free.iter().find(|at| matches(&breach.held, candidates[**at].0, &candidates[**at].1.name)) {
            Some(at) => take(breach, *at, true, &mut taken),
            None => unpaired.push((breach, free)),
        }
    }
    for (breach, same_body) in unpaired {
        let locked_text = breach.locked_test.as_deref().and_then(super::explain::shown).unwrap_or_default();
        let likeness = |at: &usize| {
            let (sealed, test, body) = candidates[*at];
            let nearby = sealed.file == breach.held.record().file || test.name == breach.held.lock().name;
            let text = nearby.then(|| super::explain::shown(body)).flatten()?;
            Some((strsim::sorensen_dice(&locked_text, &text), *at)).filter(|(likeness, _)| *likeness > 0.8)
        };
        let alike = || {
            (0..candidates.len())
                .filter(|at| !taken.contains(at))
                .filter_map(|at| likeness(&at))
                .max_by(|a, b| a.0.total_cmp(&b.0))
        };
        if let Some(at) = same_body.into_iter().find(|at| !taken.contains(at)).or_else(|| alike().map(|(_, at)| at)) {
            take(breach, at, false, &mut taken);
        }
    }
    found
}

fn matches(held: &Held, sealed: &Sealed, name: &str) -> bool {
    sealed.test(name).is_some_and(|test| {
        let mut record = sealed.record(&[test]);
        // A merge of approved versions has no digest of its own. The new lock is held to it as the old one was.
        let is_merged =
            |part: &&Part| held.stored.approvals.lineage(part).is_some_and(|lineage| lineage.heads.len() > 1);
        for merged in held.record().parts_of(held.lock()).filter(is_merged) {
            record
                .parts
                .iter_mut()
                .filter(|part| part.key() == merged.key())
                .for_each(|part| *part = Arc::new(merged.clone()));
        }
        let stored = Arc::new(Stored::new(String::new(), record));
        is_same_test(held, &Held { stored, index: 0 }, Some(sealed))
    })
}

/// Whether `new`, the lock of a moved test, is one that `lock` could have written. One written by hand could have the
/// runner look for another test, or claim older rules so as to be sealed anew from other text.
pub fn is_as_written(old: &Held, new: &Held, present: &Sealed) -> bool {
    let Lock { name, selector, .. } = new.lock();
    present.test(name).is_none_or(|test| {
        [test.selector.clone(), seal::javascript::selector(name, &test.selector)].contains(selector)
            && (!new.stored.is_outdated() || matches(old, present, name))
    })
}

/// Whether two locks seal the same test, support and conditions, wherever the test is.
/// `present` is the new one's file as it is now, which tells what data was free to add.
pub fn is_same_test(old: &Held, new: &Held, present: Option<&Sealed>) -> bool {
    let now = present.and_then(|sealed| Some(sealed.parts_of(sealed.test(&new.lock().name)?)));
    let free: HashSet<_> = now.into_iter().flatten().filter(|part| part.free_to_add).map(|part| part.key()).collect();
    let (from, to) = (old.record(), new.record());
    let placed = |part: &&Part| part.kind != PartKind::Placement;
    let mut unmatched: HashMap<(PartKind, ShortDigest), Vec<&Part>> = HashMap::new();
    for part in to.parts_of(new.lock()).filter(placed) {
        unmatched.entry((part.kind, part.digest)).or_default().push(part);
    }
    let corresponds = |before: &Part, after: &Part| {
        let moved_along = || {
            paths::relative(paths::parent(&from.file), &before.file)
                == paths::relative(paths::parent(&to.file), &after.file)
        };
        let in_test_file = before.file == from.file && after.file == to.file;
        (in_test_file && before.kind == PartKind::Test)
            || (before.name == after.name && (in_test_file || before.file == after.file || moved_along()))
    };
    let all_kept = from.parts_of(old.lock()).filter(placed).all(|before| {
        let peers = unmatched.entry((before.kind, before.digest)).or_default();
        peers.iter().position(|after| corresponds(before, after)).map(|at| peers.swap_remove(at)).is_some()
    });
    all_kept
        && unmatched.values().flatten().all(|extra| extra.kind == PartKind::Data && free.contains(&extra.key()))
        && (&from.stack, &from.project, &old.lock().condition, old.lock().cases)
            == (&to.stack, &to.project, &new.lock().condition, new.lock().cases)
}
