//! Files that git ignores are not sealed. This detects ignored code that runs with locked tests all the same.

use super::{LockRef, Sealed, Texts, explain};
use crate::error::Exit;
use crate::paths;
use crate::report::{Finding, Place};
use crate::seal::{Part, PartKind};
use crate::tree::{Tree, project_files};
use std::collections::{BTreeSet, HashSet};

/// An ignored file of code that runs with `locks` although they do not ask for it, or that takes a tracked module's
/// name. `whole` is the seal with ignored files. One that was there when the tests were locked here is in order.
pub(super) fn unsealed_code(
    tree: &Tree,
    locks: &[LockRef],
    sealed: &Sealed,
    whole: &Sealed,
    texts: &Texts,
) -> Option<Finding> {
    let files = |sealed: &Sealed| -> BTreeSet<String> {
        let tests = locks.iter().filter_map(|lock_ref| sealed.test(&lock_ref.lock().name));
        let parts = sealed.seal.shared.iter().chain(tests.flat_map(|test| &test.parts));
        parts
            .filter(|part| !matches!(part.kind, PartKind::Data | PartKind::Setting))
            .map(|part| part.file.clone())
            .collect()
    };
    let (own, all) = (files(sealed), files(whole));
    let is_asked_for = |file: &str| {
        let name = module_name(file);
        let mut locked = locks
            .iter()
            .filter_map(|lock_ref| Some((lock_ref, sealed.test(&lock_ref.lock().name)?)))
            .flat_map(|(lock_ref, test)| {
                sealed
                    .parts_of(test)
                    .filter(|part| lock_ref.record().parts_of(lock_ref.lock()).any(|locked| locked.key() == part.key()))
            });
        let runs_unasked = whole.seal.shared.iter().any(|part| part.file == file && part.kind == PartKind::Ambient);
        !runs_unasked
            && locked.any(|part| imports(part, name))
            && tree.memo("modules", |tree| Ok(module_names(tree))).is_ok_and(|modules| !modules.contains(name))
    };
    let file = all.difference(&own).find(|file| {
        tree.is_ignored(file).unwrap_or(false)
            && !texts.was_there_when_locked(&locks[0].stored, file)
            && !is_asked_for(file)
    })?;
    let finding =
        Finding::new("lock/ignored", Exit::Tampered, format!("{file} runs with locked tests, and git ignores it"));
    Some(
        finding
            .at(Place::file(file))
            .remedy("remove it; or let git have it, and a person can accept it with `cargo forge approve`"),
    )
}

fn module_name(file: &str) -> &str {
    match paths::file_name(file).split('.').next().unwrap_or("") {
        "__init__" | "index" | "mod" => paths::file_name(paths::parent(file)),
        stem => stem,
    }
}

fn module_names(tree: &Tree) -> HashSet<String> {
    project_files(tree.root()).iter().map(|file| module_name(file).to_owned()).collect()
}

/// Whether a locked part names the module in an import. A comment can be added freely, so one does not count.
fn imports(part: &Part, name: &str) -> bool {
    let is_an_import = |line: &str| {
        part.kind == PartKind::Binding
            || ["import ", "from ", "require", "mod "].iter().any(|word| line.trim_start().starts_with(word))
    };
    let text = explain::shown(part).unwrap_or_default();
    let mut code = text.lines().map(|line| line.split('#').next().unwrap_or("").split("//").next().unwrap_or(""));
    code.any(|line| line.contains(name) && is_an_import(line))
}
