//! Notices a definition or an import that takes over a name which a locked test gets from somewhere else.

use crate::check::Breach;
use crate::report;
use forge_lock::rust::{Binding, Import, Item, ItemKind, Source, Space};

/// `encloses_test` says that macros at the top of this file are in scope wherever the test is.
pub fn shadow(source: &Source, path: &str, binding: &Binding<'_>, encloses_test: bool) -> Option<Breach> {
    let is_prelude = binding.target == Binding::PRELUDE;
    let mut culprit = None;
    for item in source.items.iter().filter(|item| source.items[item.parent].kind == ItemKind::Module) {
        let is_here = item.module == binding.module;
        if item.kind == ItemKind::Import && is_here {
            for import in source.imports(item.head..item.tokens.end) {
                if import.name != binding.name || import.is_plain_crate() || is_prelude && import.is_from_std() {
                    continue;
                }
                if leads_to(&import, binding.target) {
                    return None;
                }
                culprit = Some(item);
            }
        } else if item.name == binding.name && binding.space.holds(item) {
            let is_above = item.module.is_empty() && encloses_test || binding.module.starts_with(&[&item.module, "::"].concat());
            if is_here || is_above && is_prelude && binding.space == Space::Macro {
                culprit = Some(item);
            }
        }
    }
    let culprit: &Item = culprit?;
    let bytes = source.bytes(&culprit.tokens);
    let summary = format!("takes `{}` from {}, but the name now means something else", binding.name, binding.target);
    let detail = report::difference(path, source.line_of(bytes.start), "", &source.text[bytes]);
    Some(Breach { detail, ..Breach::new(summary) })
}

/// The target is absolute, and where this file is mounted is not known, so only the end of the path is compared.
fn leads_to(import: &Import, target: &str) -> bool {
    let named = import.path.iter().rev().take_while(|step| !matches!(step.as_str(), "" | "crate" | "self" | "super"));
    let mut steps = target.rsplit("::");
    named.into_iter().all(|step| steps.next() == Some(step))
}
