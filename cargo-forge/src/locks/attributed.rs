//! Finding `#[adversarial]` tests that are not locked yet, while parsing as few files as possible.

use super::projects::{Survey, included_files};
use super::{LockRef, Sealed, Selection};
use crate::error::{Exit, Result};
use crate::report::{Finding, Place};
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use rayon::prelude::*;
use std::collections::HashMap;

const ATTRIBUTE: &str = "adversarial";

/// Whether `file` could hold an attributed test.
pub fn may_be_in(tree: &Tree, file: &str) -> bool {
    !apparent_tests(tree, file).is_empty()
}

/// The name of the function after each thing that looks like the attribute.
fn apparent_tests(tree: &Tree, file: &str) -> Vec<String> {
    let Some(bytes) = file.ends_with(".rs").then(|| tree.bytes(file).ok().flatten()).flatten() else {
        return Vec::new();
    };
    // Few files have the word, and this is the quickest search.
    if std::str::from_utf8(&bytes).is_ok_and(|text| !text.contains(ATTRIBUTE)) {
        return Vec::new();
    }
    let text = String::from_utf8_lossy(&bytes);
    let name_after = |(at, _): (usize, &str)| {
        let rest = text[at + ATTRIBUTE.len()..].trim_start();
        let is_attribute = rest.starts_with([']', '(', ')', ',']) && text[..at].trim_end().ends_with(['[', ':', ',']);
        let name = rest.split_once("fn ").filter(|_| is_attribute)?.1.trim_start();
        Some(name.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '#')).next()?.to_owned())
    };
    text.match_indices(ATTRIBUTE).filter_map(name_after).collect()
}

pub fn has_rust_locks(locks: &[LockRef]) -> bool {
    locks.iter().any(|lock_ref| lock_ref.record().stack == forge_lock::rust::STACK)
}

/// The files to search, which are none in a repository without Rust.
pub fn files_to_search(tree: &Tree, expects_rust: bool) -> Result<Vec<String>> {
    if expects_rust || tree.is_file("Cargo.toml") { included_files(tree) } else { Ok(Vec::new()) }
}

/// Each file that seems to have attributed tests, with their names.
pub struct Marks(Vec<(String, Vec<String>)>);

impl Marks {
    pub fn find(tree: &Tree, files: &[String], selection: &Selection) -> Self {
        let of_file = |file: &String| {
            let names = apparent_tests(tree, file);
            (!names.is_empty()).then(|| (file.clone(), names))
        };
        Self(files.par_iter().filter(|file| selection.covers_file(file)).filter_map(of_file).collect())
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::new();
        for (file, names) in &self.0 {
            hasher.field(file).field(names.join(" "));
        }
        hasher.finish()
    }
}

/// A finding for each attributed test without a lock. Where the marks alone show that there is none, also their digest.
pub fn unlocked(tree: &Tree, locks: &[LockRef], selection: &Selection) -> Result<(Vec<Finding>, Option<Digest>)> {
    let files = files_to_search(tree, locks.is_empty() || has_rust_locks(locks))?;
    let marks = Marks::find(tree, &files, selection);
    let mut locked: HashMap<&str, Vec<&str>> = HashMap::new();
    for lock_ref in locks.iter().filter(|_| !marks.0.is_empty()) {
        locked.entry(&lock_ref.record().file).or_default().push(&lock_ref.lock().name);
    }
    let is_accounted_for = |file: &str, names: &[String]| {
        let mut spare: HashMap<&str, usize> = HashMap::new();
        for name in locked.get(file).into_iter().flatten() {
            *spare.entry(name.rsplit("::").next().unwrap_or(name)).or_default() += 1;
        }
        let take =
            |name: &String| spare.get_mut(name.as_str()).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        names.iter().all(take)
    };
    let suspects = marks.0.iter().filter(|(file, names)| !is_accounted_for(file, names));
    let suspects: Vec<&String> = suspects.map(|(file, _)| file).collect();
    if suspects.is_empty() {
        return Ok((Vec::new(), Some(marks.digest())));
    }
    let survey = Survey::of_files(tree, files)?;
    let mut findings = Vec::new();
    for file in suspects {
        let owner = survey.owners(tree, file)?.into_iter().next();
        // A file that does not parse is the compiler's to report, unless a lock depends on it.
        let Some(sealed) = owner.and_then(|project| Sealed::new(tree, project, file).ok()) else { continue };
        let names: std::collections::HashSet<&str> = locked.get(file.as_str()).into_iter().flatten().copied().collect();
        let text = tree.text(file)?.unwrap_or_default();
        for test in sealed.seal.tests.iter().filter(|test| test.attributed && !names.contains(test.name.as_str())) {
            let finding = Finding::new(
                "lock/not-locked",
                Exit::Failing,
                format!("#[adversarial] test `{}` is not locked yet", test.name),
            );
            findings.push(
                finding
                    .at(Place::on_line(file, &text, test.line))
                    .about(sealed.id(test))
                    .remedy("run `cargo forge lock`"),
            );
        }
    }
    Ok((findings, None))
}
