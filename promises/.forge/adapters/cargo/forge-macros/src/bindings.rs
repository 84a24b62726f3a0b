//! Notices a definition or an import that takes over a name which a locked test gets from somewhere else.

use crate::check::Breach;
use crate::report;
use forge_lock::rust::{Binding, Import, Item, Source};

/// Compares what a module defines and imports under the name with what [`Binding::hint`] said when it was locked.
pub fn shadow(hint: &str, now: &Source, path: &str, binding: &Binding<'_>) -> Option<Breach> {
    let imports = hint.trim_start_matches('+');
    let definition = binding.definitions(now).get(hint.len() - imports.len()).copied();
    let culprit = definition.or_else(|| new_import(imports, now, binding))?;
    let bytes = now.bytes(&culprit.tokens);
    let summary = format!("takes `{}` from {}, but the name now means something else", binding.name, binding.target);
    let detail = report::difference(path, now.line_of(bytes.start), "", &now.text[bytes]);
    Some(Breach { detail, ..Breach::new(summary) })
}

fn new_import<'a>(old: &str, now: &'a Source, binding: &Binding<'_>) -> Option<&'a Item> {
    let is_suspect = |import: &Import| match old {
        // It may only spell out what a glob gave, which the binary alone can tell.
        "" if binding.target == Binding::ELSEWHERE => import.path.last() != Some(&import.name),
        "" => !import.is_from_std(),
        old => !old.split(' ').any(|old| may_be_the_same(old, import)),
    };
    binding.imports(now).into_iter().find(|(_, import)| is_suspect(import)).map(|(item, _)| item)
}

/// Where this file is mounted is not known, so only the ends of the paths are compared.
fn may_be_the_same(old: &str, new: &Import) -> bool {
    let is_named = |step: &&str| !matches!(*step, "" | "crate" | "self" | "super" | "std" | "core" | "alloc");
    let new = new.path.iter().rev().map(String::as_str).take_while(is_named);
    old.rsplit("::").take_while(is_named).zip(new).all(|(a, b)| a == b)
}
