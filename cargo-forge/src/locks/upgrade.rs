//! Records that older rules or an older format made.

use super::{Sealed, Stored, Texts};
use crate::seal;
use crate::tree::Tree;
use forge_lock::store::{Lock, Part, Record};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The record that today's rules make of the text that `stored` answers for, with its locks in the same order.
/// So a new parser raises no alarm, and a stricter rule reaches old locks. Without that text, its digests stand.
pub fn renewed(present: &Tree, stored: &Stored, texts: &Texts) -> Arc<Record> {
    let old = &stored.record;
    let sealed = texts.as_recorded(present, stored).and_then(|version| Sealed::for_record(&version.tree, old).ok());
    let tests: Option<Vec<_>> =
        sealed.as_ref().and_then(|sealed| old.locks.iter().map(|lock| sealed.test(&lock.name)).collect());
    let mut record = match (&sealed, tests) {
        (Some(sealed), Some(tests)) => sealed.record(&tests),
        (Some(sealed), None) => lock_by_lock(old, sealed),
        (None, _) => Record::clone(old),
    };
    let mut locks: std::collections::HashMap<String, Lock> =
        record.locks.drain(..).map(|lock| (lock.name.clone(), lock)).collect();
    record.locks = old
        .locks
        .iter()
        .map(|lock| locks.remove(&lock.name).unwrap_or_else(|| Lock { parts: Vec::new(), ..lock.clone() }))
        .collect();
    let (revision, was) = (seal::revision(&old.stack), stored.identity().to_owned());
    Arc::new(Record { revision, was, follows: String::new(), ..record })
}

/// A test that today's rules do not find keeps the parts that it had.
fn lock_by_lock(old: &Record, sealed: &Sealed) -> Record {
    let mut record =
        Record { parts: Vec::new(), common: Vec::new(), locks: Vec::new(), sources: Vec::new(), ..old.clone() };
    for lock in &old.locks {
        let renewed = sealed.test(&lock.name).map(|test| sealed.record(&[test]));
        let (from, lock) = renewed.as_ref().map_or((old, lock), |record| (record, &record.locks[0]));
        let number = |part: &Part| {
            record.parts.iter().position(|known| **known == *part).unwrap_or_else(|| {
                record.parts.push(Arc::new(part.clone()));
                record.parts.len() - 1
            })
        };
        let parts = from.parts_of(lock).map(number).collect();
        record.locks.push(Lock { parts, ..lock.clone() });
    }
    record
}

/// Whether each lock of `new` asks just what the one of that name in `expected` does.
pub fn is_faithful(new: &Record, expected: &Record) -> bool {
    let parts = |record: &'_ Record, lock: &'_ Lock| -> BTreeSet<_> {
        record.parts_of(lock).map(|part| (part.kind, part.file.clone(), part.name.clone(), part.digest)).collect()
    };
    let selector = |lock: &Lock| seal::javascript::selector(&lock.name, &lock.selector);
    let is_same = |lock: &Lock| {
        expected.locks.iter().find(|old| old.name == lock.name).is_some_and(|old| {
            (old.cases, &old.condition, selector(old)) == (lock.cases, &lock.condition, selector(lock))
                && parts(expected, old) == parts(new, lock)
        })
    };
    (&new.stack, &new.project, &new.file, new.revision)
        == (&expected.stack, &expected.project, &expected.file, expected.revision)
        && new.locks.iter().all(is_same)
}
