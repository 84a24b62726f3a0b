//! Tests that have no lock.

use super::projects::{Survey, exclusion};
use super::{Cache, LockRef, Sealed, Selection, acquire};
use crate::error::{Exit, Result};
use crate::report::{Finding, Place, count};
use crate::tree::Tree;
use forge_lock::Digest;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};

/// The tests of one file that have no lock.
pub struct Unlocked {
    pub file: String,
    pub ids: Vec<String>,
    line: usize,
}

/// Those in the files that are `wanted`, and the errors of the files that cannot be sealed.
pub fn find(
    tree: &Tree,
    locks: &[LockRef],
    cache: &Cache,
    wanted: impl Fn(&str) -> bool + Sync,
) -> Result<(Vec<Unlocked>, Vec<Finding>)> {
    let survey = Survey::of(tree)?;
    let mut locked: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for lock_ref in locks {
        locked.entry(&lock_ref.record().file).or_default().insert(&lock_ref.lock().name);
    }
    let of_file = |file: &String| -> Result<Option<Unlocked>> {
        let (none, owners) = (BTreeSet::new(), survey.owners(tree, file)?);
        let names = locked.get(file.as_str()).unwrap_or(&none);
        let owners: Vec<_> = owners.iter().map(|project| project.key()).collect();
        let fact = format!("{file}\t{}", Digest::of(format!("{names:?}{owners:?}")));
        if owners.is_empty() || cache.knows(tree, &fact) {
            return Ok(None);
        }
        let Some(sealed): Option<Sealed> = acquire::seal(tree, &survey, file)? else { return Ok(None) };
        let tests: Vec<_> = sealed.seal.tests.iter().filter(|test| !names.contains(test.name.as_str())).collect();
        if tests.is_empty() {
            cache.note_fact(fact, sealed.trace.clone());
        }
        let ids = tests.iter().map(|test| sealed.id(test)).collect();
        Ok(tests.first().map(|first| Unlocked { file: file.clone(), ids, line: first.line }))
    };
    let (mut found, mut errors) = (Vec::new(), Vec::<Finding>::new());
    for outcome in survey.files.par_iter().filter(|file| wanted(file)).map(of_file).collect::<Vec<_>>() {
        match outcome {
            Ok(unlocked) => found.extend(unlocked),
            Err(error) if errors.iter().any(|known| known.title == error.message) => {}
            Err(error) => errors.push(error.into()),
        }
    }
    Ok((found, errors))
}

/// A finding for each file below one of the `required` folders that has a test with no lock.
pub fn required(
    tree: &Tree,
    locks: &[LockRef],
    cache: &Cache,
    selection: &Selection,
    required: &[String],
) -> Result<Vec<Finding>> {
    if required.is_empty() {
        return Ok(Vec::new());
    }
    let is_required = exclusion(required)?;
    let (found, errors) = find(tree, locks, cache, |file| is_required(file) && selection.covers_file(file))?;
    let finding = |Unlocked { file, ids, line }| {
        let title = format!("{file} has {} with no lock, and config requires one there", count(ids.len(), "test"));
        let finding = Finding::new("lock/not-locked", Exit::Failing, title).remedy("run `cargo forge lock`");
        Finding { tests: ids, ..finding.at(Place::on_line(&file, &tree.glance(&file).unwrap_or_default(), line)) }
    };
    Ok(found.into_iter().map(finding).chain(errors).collect())
}
