use super::compare::{Change, Comparison};
use super::sealed::key_of;
use super::{Held, Project, Sealed, Texts};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::seal::{self, Part, PartKind};
use crate::tree::Tree;
use forge_lock::store::{Lock, Record};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A lock that does not hold.
#[derive(Clone)]
pub struct Breach {
    pub held: Held,
    pub cause: Cause,
    /// The file as it is now, if it can be sealed.
    pub present: Option<Arc<Sealed>>,
    /// The test as it was locked, if its text was kept.
    pub locked_test: Option<Arc<Part>>,
}

#[derive(Debug, Clone)]
pub enum Cause {
    /// The test is gone, or no longer runs from where it is.
    Missing,
    Unsealable(Error),
    Changed(Vec<Change>),
}

/// The locks among `locks` that `tree` breaks. Locks of one record must be next to each other.
pub fn judge(tree: &Tree, locks: &[Held], texts: &Texts) -> Result<Vec<Breach>> {
    // A mistake in config is the user's to mend, not a broken seal.
    Config::load(tree)?;
    let groups: Vec<&[Held]> = locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)).collect();
    let breaches: Result<Vec<_>> = groups.into_par_iter().map(|group| judge_record(tree, group, texts)).collect();
    Ok(breaches?.into_iter().flatten().collect())
}

/// The locks that hold in `before`, and that `after` breaks.
pub fn newly_broken(before: &Tree, after: &Tree, locks: &[Held], texts: &Texts) -> Result<Vec<Breach>> {
    let mut breaches = judge(after, locks, texts)?;
    if !breaches.is_empty() {
        let already: HashSet<String> = judge(before, locks, texts)?.iter().map(|breach| breach.held.id()).collect();
        breaches.retain(|breach| !already.contains(&breach.held.id()));
    }
    Ok(breaches)
}

fn judge_record(tree: &Tree, locks: &[Held], texts: &Texts) -> Result<Vec<Breach>> {
    let record = locks[0].record();
    let project = Project::of(record)?;
    if !record.inputs.is_empty() && record.inputs.iter().all(|input| tree.confirms(input)) {
        return Ok(Vec::new());
    }
    let present = Sealed::new(tree, &project, &record.file).map(Arc::new);
    let recorded = causes(record, locks.iter().map(Held::lock), &present);
    let broken: Vec<(&Held, Cause)> =
        locks.iter().zip(recorded).filter_map(|(held, cause)| Some((held, cause?))).collect();
    if broken.is_empty() {
        return Ok(Vec::new());
    }

    // Sealing the kept text with today's rules gives the locked side of each diff. It also overrules the recorded
    // digests, so that a change of parser raises no alarm.
    let snapshot = texts.snapshot(record, tree);
    let before = Sealed::new(&snapshot.tree, &project, &record.file).ok();
    let mut renewed: HashMap<String, Option<Cause>> = HashMap::new();
    if let Some(before) = before.as_ref().filter(|_| snapshot.complete) {
        let record =
            before.record(&broken.iter().filter_map(|(held, _)| before.test(&held.lock().name)).collect::<Vec<_>>());
        renewed.extend(record.locks.iter().map(|lock| lock.name.clone()).zip(causes(
            &record,
            record.locks.iter(),
            &present,
        )));
    }
    let shared: HashMap<_, _> =
        before.iter().flat_map(|before| &before.seal.shared).map(|part| (key_of(part), part)).collect();
    let breach = |(held, cause): (&Held, Cause)| {
        let mut cause = renewed.remove(&held.lock().name).unwrap_or(Some(cause))?;
        let own = before.as_ref().and_then(|before| before.test(&held.lock().name)).map_or(&[][..], |test| &test.parts);
        if let Cause::Changed(changes) = &mut cause {
            for change in changes {
                let key = (change.kind, change.file.as_str(), change.name.as_str());
                let part = own.iter().find(|part| key_of(part) == key).or_else(|| shared.get(&key).copied());
                change.before = part.filter(|part| Some(part.digest) == change.locked).cloned();
            }
        }
        let locked_test = own.iter().find(|part| part.kind == PartKind::Test).cloned();
        Some(Breach { held: held.clone(), cause, present: present.clone().ok(), locked_test })
    };
    Ok(broken.into_iter().filter_map(breach).collect())
}

fn causes<'a>(
    record: &Record,
    locks: impl Iterator<Item = &'a Lock>,
    present: &Result<Arc<Sealed>>,
) -> Vec<Option<Cause>> {
    let present = match present {
        Ok(present) => present,
        Err(error) => return locks.map(|_| Some(Cause::Unsealable(error.clone()))).collect(),
    };
    let comparison = Comparison::new(record, present);
    let cause = |lock: &Lock| match present.test(&lock.name).map(|test| comparison.changes(lock, test)) {
        None => Some(Cause::Missing),
        Some(changes) => (!changes.is_empty()).then_some(Cause::Changed(changes)),
    };
    locks.map(cause).collect()
}

/// Whether a record is what sealing its own kept text gives. One written by hand could otherwise name the right digests
/// beside the raw hash of a weakened test, and pass unparsed. `None` when that cannot be told.
pub fn is_faithful(record: &Record, tree: &Tree, texts: &Texts) -> Option<bool> {
    let snapshot = texts.snapshot(record, tree);
    if record.scheme != seal::SCHEME || !snapshot.complete {
        return None;
    }
    let Ok(sealed) = Sealed::for_record(&snapshot.tree, record) else { return Some(false) };
    let tests: Vec<_> = record.locks.iter().filter_map(|lock| sealed.test(&lock.name)).collect();
    let expected = sealed.record(&tests);
    let inputs: HashSet<_> = record.inputs.iter().collect();
    Some(
        (&expected.parts, expected.shared, &expected.locks) == (&record.parts, record.shared, &record.locks)
            && expected.inputs.iter().all(|input| inputs.contains(input)),
    )
}
