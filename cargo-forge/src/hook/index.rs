//! Which records looked at which paths, cached so that a decision on one edit need not open the whole store.
//!
//! Records are named after their content, so the list of names tells whether the cache is current.

use crate::error::{Context, Result};
use crate::files::{self, Edit};
use crate::locks::{Held, Store};
use crate::paths;
use crate::repo::Repo;
use forge_lock::Digest;
use forge_lock::store::{self as format, Probe};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// The locks that `edits` could break.
pub(super) fn locks_concerned(repo: &Repo, edits: &[Edit]) -> Result<Vec<Held>> {
    let _reading = repo.hold_store(false);
    let names =
        format::names(&repo.root, format::LOCKS_DIR, format::RECORD_SUFFIX).cannot(|| "list the locks".into())?;
    let (file, header) = (repo.state_dir().join("index"), format!("{}\n", Digest::of(names.join("\n"))));
    let index = match std::fs::read_to_string(&file).ok().filter(|index| index.starts_with(&header)) {
        Some(index) => index,
        None => {
            let store = Store::load(&repo.root)?;
            let index = header + &build(&store, &names);
            // A damaged record keeps its name when it is mended, and would stay missing from the cache.
            if store.damaged.is_empty() {
                let _ = files::write(&file, index.as_bytes());
            }
            index
        }
    };
    let comes_or_goes: Vec<bool> =
        edits.iter().map(|edit| edit.content.is_none() || !repo.root.join(&edit.path).exists()).collect();
    let is_affected = |probe: &str, path: &str| {
        let mut edits = edits.iter().zip(&comes_or_goes);
        edits.any(|(edit, comes_or_goes)| {
            (probe == "read" && edit.path == path)
                || (*comes_or_goes
                    && (paths::below(path, &edit.path).is_some() || paths::below(&edit.path, path).is_some()))
        })
    };
    let mut concerned = BTreeSet::new();
    for (probe, rest) in index.lines().filter_map(|line| line.split_once(' ')) {
        if let Some((numbers, _)) = rest.split_once(' ').filter(|(_, path)| is_affected(probe, path)) {
            concerned.extend(numbers.split(',').filter_map(|number| names.get(number.parse::<usize>().ok()?).cloned()));
        }
    }
    if concerned.is_empty() {
        return Ok(Vec::new());
    }
    Ok(Store::load_records(&repo.root, concerned.into_iter().collect())?.locks().collect())
}

fn build(store: &Store, names: &[String]) -> String {
    let mut readers: BTreeMap<(&str, &str), String> = BTreeMap::new();
    for (number, stored) in
        names.iter().enumerate().filter_map(|(number, name)| Some((number, store.records.get(name)?)))
    {
        for input in &stored.record.inputs {
            let key = match &input.probe {
                Probe::Content(path) => ("read", path.as_str()),
                Probe::Kind(path) | Probe::Listing { dir: path, .. } => ("look", path.as_str()),
            };
            let _ = write!(readers.entry(key).or_default(), "{number},");
        }
    }
    readers.iter().map(|((probe, path), numbers)| format!("{probe} {numbers} {path}\n")).collect()
}
