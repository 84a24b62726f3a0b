use super::compare::{Change, Comparison};
use super::{Cache, LockRef, Project, Sealed, Stored, Texts, format1, ignored, merged, unjudged, upgrade};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::seal::core::data;
use crate::seal::{self, Excerpt, Part, PartKind};
use crate::tree::Tree;
use forge_lock::store::{BY_CONTENT, Lock, Record};
use rayon::prelude::*;
use std::collections::HashSet;
use std::sync::Arc;

/// Among this many, judging one record alone hardly delays the rest.
const MANY_RECORDS: usize = 32;

/// A lock that does not hold.
#[derive(Clone)]
pub struct Breach {
    pub lock_ref: LockRef,
    pub cause: Cause,
    /// The file as it is now, if it can be sealed.
    pub present: Option<Arc<Sealed>>,
    /// The test as it was locked, if it is gone and its text can be found.
    pub locked_test: Option<Arc<Part>>,
}

#[derive(Debug, Clone)]
pub enum Cause {
    /// The test is gone, or no longer runs from where it is.
    Missing,
    Unsealable(Error),
    Changed(Vec<Change>),
    /// Something that is no change to the lock's own parts, and that `approve` and `restore` cannot settle.
    Other(Box<Finding>),
}

impl Breach {
    pub fn changes(&self) -> &[Change] {
        match &self.cause {
            Cause::Changed(changes) => changes,
            _ => &[],
        }
    }

    /// The files in which the lock was broken, as far as is known.
    pub fn files(&self) -> Vec<&str> {
        match &self.cause {
            Cause::Changed(changes) => changes.iter().map(|change| change.file.as_str()).collect(),
            _ => self.lock_ref.record().parts_of(self.lock_ref.lock()).map(|part| part.file.as_str()).collect(),
        }
    }
}

/// The locks among `locks` that `tree` breaks. Locks of one record must be next to each other.
pub fn judge(tree: &Tree, locks: &[LockRef], texts: &Texts) -> Result<Vec<Breach>> {
    judge_with(tree, locks, texts, &Cache::default())
}

/// The same, without sealing what `cache` knows to hold.
pub fn judge_with(tree: &Tree, locks: &[LockRef], texts: &Texts, cache: &Cache) -> Result<Vec<Breach>> {
    // A mistake in config is the user's to mend, not a broken seal.
    Config::load(tree)?;
    let groups: Vec<&[LockRef]> = locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)).collect();
    let unknown = cache.without_known(tree, groups);
    let judge_group = |group: &[LockRef]| {
        let mut breaches = judge_record(tree, group, texts, cache)?;
        unjudged::set_apart(tree, &mut breaches);
        add_locked_text(tree, &mut breaches, texts);
        Ok(breaches)
    };
    // Threads that start together would each seal the support and data that all records share, so one goes ahead.
    let (first, rest) = unknown.split_at(usize::from(unknown.len() >= MANY_RECORDS));
    let mut breaches: Vec<Vec<Breach>> = first.iter().copied().map(judge_group).collect::<Result<_>>()?;
    breaches.extend(rest.par_iter().copied().map(judge_group).collect::<Result<Vec<_>>>()?);
    Ok(breaches.into_iter().flatten().collect())
}

/// Whether all of `locks` hold in `tree`. It is quicker than finding out how they do not.
pub fn holds(tree: &Tree, locks: &[LockRef], texts: &Texts) -> bool {
    let groups: Vec<&[LockRef]> = locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)).collect();
    groups.par_iter().all(|group| judge_record(tree, group, texts, &Cache::default()).is_ok_and(|it| it.is_empty()))
}

/// The locks that hold in `before`, and that `after` breaks.
pub fn newly_broken(before: &Tree, after: &Tree, locks: &[LockRef], texts: &Texts) -> Result<Vec<Breach>> {
    let mut breaches = judge(after, locks, &texts.starting_with(before))?;
    if !breaches.is_empty() {
        let broken: Vec<LockRef> = breaches.iter().map(|breach| breach.lock_ref.clone()).collect();
        let already: HashSet<String> =
            judge(before, &broken, texts)?.iter().map(|breach| breach.lock_ref.id()).collect();
        breaches.retain(|breach| !already.contains(&breach.lock_ref.id()));
    }
    Ok(breaches)
}

fn judge_record(tree: &Tree, locks: &[LockRef], texts: &Texts, cache: &Cache) -> Result<Vec<Breach>> {
    let stored = &locks[0].stored;
    let project = Project::of(&stored.record)?;
    if stored.record.revision > seal::revision(&stored.record.stack) {
        return Err(Error::new(format!("a newer release locked {}", locks[0].id())).remedy("upgrade cargo-forge"));
    }
    let renewed = stored.is_outdated().then(|| upgrade::renewed(tree, stored, texts));
    let record = renewed.as_ref().unwrap_or(&stored.record);
    let present = Sealed::new(tree, &project, &record.file).map(Arc::new);
    let breach = |lock_ref: &LockRef, cause| Breach {
        lock_ref: lock_ref.clone(),
        cause,
        present: present.clone().ok(),
        locked_test: None,
    };
    let sealed = match &present {
        Ok(sealed) => sealed,
        Err(error) => {
            return Ok(locks.iter().map(|lock_ref| breach(lock_ref, Cause::Unsealable(error.clone()))).collect());
        }
    };
    let comparison = Comparison::new(record, sealed);
    let (mut traces, mut is_fully_traced) = (vec![Arc::clone(&sealed.trace)], true);
    let mut cause = |lock_ref: &LockRef| {
        let lock = &record.locks[lock_ref.index];
        let Some(test) = sealed.test(&lock.name) else { return Some(Cause::Missing) };
        let mut changes = comparison.changes(lock, test);
        changes.retain(|change| {
            let cover = approval_of(tree, (stored, record, lock), change, texts);
            is_fully_traced &= cover != Some(Cover::Merge);
            cover.is_none()
        });
        if changes.is_empty() {
            return None;
        }
        let (are_intact, trace) = tree.traced(|tree| changes.iter().all(|change| is_intact_data(tree, change)));
        traces.push(Arc::new(trace));
        (!are_intact).then_some(Cause::Changed(changes))
    };
    let breaches: Vec<Breach> = locks.iter().filter_map(|lock_ref| Some(breach(lock_ref, cause(lock_ref)?))).collect();
    if !breaches.is_empty() {
        let unjudged = renewed.as_ref().and_then(|_| unjudged::without_its_text(tree, stored, texts));
        let of_all = |finding: Finding| {
            locks.iter().map(|lock_ref| breach(lock_ref, Cause::Other(Box::new(finding.clone())))).collect()
        };
        return Ok(unjudged.map_or(breaches, of_all));
    }
    let whole = sealed.trace.saw_ignored().then(|| Sealed::of_view(tree, &project, &record.file).ok()).flatten();
    if let Some(finding) = whole.as_ref().and_then(|whole| ignored::unsealed_code(tree, locks, sealed, whole, texts)) {
        return Ok(locks.iter().map(|lock_ref| breach(lock_ref, Cause::Other(Box::new(finding.clone())))).collect());
    }
    if is_fully_traced {
        traces.extend(whole.map(|whole| whole.trace));
        cache.note(locks, traces);
    }
    Ok(Vec::new())
}

#[derive(PartialEq)]
enum Cover {
    /// The store alone shows it.
    Approval,
    /// It takes history to show that the part is the merge of approved versions.
    Merge,
}

/// How approvals that do not name this lock or this version of the part cover the change all the same, if they do.
fn approval_of(
    tree: &Tree,
    (stored, record, lock): (&Stored, &Record, &Lock),
    change: &Change,
    texts: &Texts,
) -> Option<Cover> {
    let approvals = &stored.approvals;
    let locked =
        match record.parts_of(lock).find(|part| change.locked == Some(part.digest) && part.key() == change.key()) {
            Some(part) => Some(part.clone()),
            None => approvals.allowed_gain(record, lock, change.key()),
        }?;
    let Some(now) = &change.now else {
        return approvals.allow_loss(record, lock, &locked).then_some(Cover::Approval);
    };
    if now.satisfies(locked.digest) || format1::is_its_adapter(stored, now) {
        return Some(Cover::Approval);
    }
    merged::is_merge_of(tree, (stored, record, lock), &locked, now, texts).then_some(Cover::Merge)
}

fn is_still_there(tree: &Tree, part: &Part) -> bool {
    match &part.excerpt {
        Excerpt::Source { text, range } => {
            tree.glance(&part.file).zip(text.get(range.clone())).is_some_and(|(now, locked)| now.contains(locked))
        }
        Excerpt::File(bytes) => tree.bytes(&part.file).is_ok_and(|now| now.as_ref() == Some(bytes)),
        Excerpt::Fact(_) => false,
    }
}

/// Whether a data file that the test no longer seems to read is as it was locked. Which files a computed name may
/// mean depends on what else is in the folder, and a new file there is no change.
fn is_intact_data(tree: &Tree, change: &Change) -> bool {
    let is_whole_file = change.kind == PartKind::Data && matches!(&*change.name, "" | BY_CONTENT);
    let now = || data::seal(tree, &change.file, change.name == BY_CONTENT).ok().flatten();
    is_whole_file && change.now.is_none() && change.locked.zip(now()).is_some_and(|(locked, now)| now.satisfies(locked))
}

/// Finds the locked side of each diff.
fn add_locked_text(tree: &Tree, breaches: &mut [Breach], texts: &Texts) {
    for Breach { lock_ref, cause, locked_test, .. } in breaches {
        match cause {
            Cause::Changed(changes) => {
                for change in changes {
                    change.before =
                        change.locked.and_then(|digest| Some(texts.find_part(tree, lock_ref, change.key(), digest)?.1));
                    change.is_private = tree.checkout().is_private(&change.file, change.kind);
                    change.is_only_use = matches!(change.kind, PartKind::Support | PartKind::Data)
                        && match (&change.before, &change.now) {
                            (Some(before), None) => is_still_there(tree, before),
                            (_, Some(now)) if change.locked.is_none() => texts
                                .when_locked(tree, lock_ref)
                                .is_some_and(|locked| is_still_there(&locked.tree, now)),
                            _ => false,
                        };
                }
            }
            Cause::Missing | Cause::Unsealable(_)
                if !tree.checkout().is_private(&lock_ref.record().file, PartKind::Test) =>
            {
                let test = lock_ref.record().parts_of(lock_ref.lock()).find(|part| part.kind == PartKind::Test);
                *locked_test = test.and_then(|part| Some(texts.find_part(tree, lock_ref, part.key(), part.digest)?.1));
            }
            _ => {}
        }
    }
}
