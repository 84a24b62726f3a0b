//! Breaches that are not tampering: a file is not checked out, is in the middle of a merge, or has no locked text to compare.

use super::{Breach, Cause, Stored, Texts};
use crate::error::Exit;
use crate::report::{Finding, Place};
use crate::seal::PartKind;
use crate::tree::{NotCheckedOut, Tree};
use std::collections::BTreeSet;

pub const NOT_CHECKED_OUT: &str = "lock/not-checked-out";

pub(super) fn set_apart(tree: &Tree, breaches: &mut [Breach]) {
    for breach in breaches.iter_mut().filter(|breach| !matches!(breach.cause, Cause::Other(_))) {
        if let Some(finding) = conflict(tree, breach).or_else(|| not_checked_out(tree, breach)) {
            breach.cause = Cause::Other(Box::new(finding));
        }
    }
}

/// Digests that another parser made say nothing without the text that they were made of. Rust's have never changed.
pub fn without_its_text(tree: &Tree, stored: &Stored, texts: &Texts) -> Option<Finding> {
    (stored.record.stack != forge_lock::rust::STACK && texts.as_recorded(tree, stored).is_none()).then(|| {
        Finding::new("lock/outdated", Exit::CannotJudge, "older rules made some locks, and their text is not here")
            .remedy("commit the locks, or run `git fetch --unshallow`; then `cargo forge init` upgrades them")
    })
}

fn conflict(tree: &Tree, breach: &Breach) -> Option<Finding> {
    let unmerged = tree.checkout().unmerged();
    let mut files: BTreeSet<&str> = breach.files().into_iter().collect();
    match &breach.cause {
        Cause::Unsealable(error) => {
            files.retain(|file| error.message.contains(file));
            files.extend(error.place.iter().map(|(file, _)| file.as_str()));
            files.extend(unmerged.iter().map(String::as_str).filter(|file| error.message.contains(file)));
        }
        // Data may hold such lines by right.
        _ => files.retain(|file| unmerged.iter().any(|other| other == file)),
    }
    files.into_iter().find_map(|file| {
        let text = tree.glance(file)?;
        let line =
            text.lines().position(|line| line.starts_with("<<<<<<< ")).filter(|_| text.contains("\n>>>>>>> "))?;
        let finding = Finding::new("lock/conflict", Exit::CannotJudge, format!("{file} has merge conflict markers"));
        Some(
            finding
                .at(Place::on_line(file, &text, line + 1))
                .remedy("resolve the conflict, and keep the tests of both sides"),
        )
    })
}

fn not_checked_out(tree: &Tree, breach: &Breach) -> Option<Finding> {
    let why = |file: &str| Some((tree.checkout().not_checked_out(file)?, file.to_owned()));
    if breach.changes().iter().any(|change| change.kind == PartKind::Test && why(&change.file).is_none()) {
        return None;
    }
    let (why, file) = breach.files().into_iter().find_map(why)?;
    let (title, remedy) = match why {
        NotCheckedOut::Sparse => (
            "some locked files are outside the sparse checkout".to_owned(),
            "name the folders that you have, or widen it with `git sparse-checkout add`".to_owned(),
        ),
        NotCheckedOut::Submodule(dir) => {
            (format!("the submodule {dir} is not checked out"), "run `git submodule update --init`".to_owned())
        }
        NotCheckedOut::Filter(name) if name == "lfs" => {
            ("some locked files are only LFS pointers here".to_owned(), "run `git lfs pull`".to_owned())
        }
        NotCheckedOut::Filter(name) => (
            format!("git's filter `{name}` has not been run on some locked files"),
            "set up the filter, as by unlocking the repository, and check the files out again".to_owned(),
        ),
    };
    Some(Finding::new(NOT_CHECKED_OUT, Exit::CannotJudge, title).at(Place::file(&file)).remedy(remedy))
}
