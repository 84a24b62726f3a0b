//! Notices a definition or an import that takes over a name which a locked test gets from somewhere else.

use crate::check::Breach;
use crate::report;
use forge_lock::rust::{qualified, Binding, Import, Item, Source, Space};

/// Compares what a module defines and imports under the name, `before` and `now`.
pub fn shadow(before: &Source, now: &Source, path: &str, binding: &Binding<'_>) -> Option<Breach> {
    let culprit = new_definition(before, now, binding).or_else(|| new_import(before, now, binding))?;
    let bytes = now.bytes(&culprit.tokens);
    let summary = format!("takes `{}` from {}, but the name now means something else", binding.name, binding.target);
    let detail = report::difference(path, now.line_of(bytes.start), "", &now.text[bytes]);
    Some(Breach { detail, ..Breach::new(summary) })
}

fn new_definition<'a>(before: &Source, now: &'a Source, binding: &Binding<'_>) -> Option<&'a Item> {
    let keywords: &[&str] = match binding.space {
        Space::Plain => &["fn", "const", "static", "struct", "enum", "type", "trait"],
        Space::Prefix => &["mod", "struct", "enum", "type", "trait"],
        Space::Macro => &["macro_rules"],
    };
    let mut modules = vec![binding.module];
    if binding.target == Binding::PRELUDE {
        modules.extend(binding.module.match_indices("::").map(|(end, _)| &binding.module[..end]).chain([""]));
    }
    for module in modules {
        for keyword in keywords {
            let key = [keyword, " ", &qualified(module, binding.name)].concat();
            if let ([], [index, ..]) = (before.named(&key), now.named(&key)) {
                return Some(&now.items[*index]);
            }
        }
    }
    None
}

fn new_import<'a>(before: &Source, now: &'a Source, binding: &Binding<'_>) -> Option<&'a Item> {
    let (old, new) = (imports(before, binding), imports(now, binding));
    let is_suspect = |import: &Import| match &old[..] {
        // It may only spell out what a glob gave, which the binary alone can tell.
        [] if binding.target == Binding::ELSEWHERE => import.path.last() != Some(&import.name),
        [] => !import.is_from_std(),
        old => !old.iter().any(|(_, old)| may_be_the_same(old, import)),
    };
    new.into_iter().find(|(_, import)| is_suspect(import)).map(|(item, _)| item)
}

fn imports<'a>(source: &'a Source, binding: &Binding<'_>) -> Vec<(&'a Item, Import)> {
    let mut found = Vec::new();
    for keyword in ["use", "extern"] {
        let key = [keyword, " ", &qualified(binding.module, keyword)].concat();
        for item in source.named(&key).iter().map(|index| &source.items[*index]) {
            let imports = source.imports(item.head..item.tokens.end).into_iter();
            found.extend(imports.filter(|import| import.name == binding.name).map(|import| (item, import)));
        }
    }
    found
}

/// Where this file is mounted is not known, so only the ends of the paths are compared.
fn may_be_the_same(old: &Import, new: &Import) -> bool {
    let is_named =
        |step: &&String| !matches!(step.as_str(), "" | "crate" | "self" | "super" | "std" | "core" | "alloc");
    old.path.iter().rev().take_while(is_named).zip(new.path.iter().rev().take_while(is_named)).all(|(a, b)| a == b)
}
