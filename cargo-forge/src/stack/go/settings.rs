//! The parts of `go.mod` and `go.work` that decide what a test run builds, and the guard package.

use super::{GUARD_DIR, GUARD_FILE, guard_text};
use crate::error::Result;
use crate::paths;
use crate::seal::go::module::{Directive, Module, Origin, arguments_of};
use crate::seal::{Part, PartKind, adapter_part};
use crate::tree::Tree;

/// Directives that are harmless, or whose effect is sealed in another way.
const NOT_SEALED: [&str; 9] = ["module", "go", "require", "exclude", "retract", "tool", "replace", "use", "ignore"];

pub fn parts(tree: &Tree, project: &str) -> Result<Vec<Part>> {
    let module = Module::load(tree, project)?;
    let manifest = paths::join(project, "go.mod");
    let guard = paths::join(project, GUARD_DIR);
    let mut parts =
        vec![adapter_part(tree, crate::seal::digest_file, &guard, "*.{go,mod}", &[(GUARD_FILE.into(), guard_text())])?];
    if !module.runs(tree, &guard) {
        parts.push(Part::fact(PartKind::Setting, &manifest, "guard package", "out of reach of ./..."));
    }
    // Before 1.22 the parallel subtests of a loop all saw its last row. Only going back to that is a change.
    if module.speaks(22) {
        parts.push(Part::fact(PartKind::Setting, &manifest, "go", "1.22 or later").free_to_add());
    }
    parts.extend(other_directives(&manifest, &module.directives));
    if let Some((file, directives)) = &module.workspace {
        parts.extend(other_directives(file, directives));
    }
    parts.extend(redirections(&module));
    Ok(parts)
}

fn other_directives<'a>(file: &'a str, directives: &'a [Directive]) -> impl Iterator<Item = Part> + 'a {
    directives.iter().filter(|directive| !NOT_SEALED.contains(&&*directive.verb)).filter_map(move |directive| {
        let value = directive.arguments.join(" ");
        // A toolchain with a suffix is looked up on PATH, so it can be any program.
        if directive.verb == "toolchain" && !value.contains('-') {
            return None;
        }
        let name = value.split_once('=').map_or(directive.verb.clone(), |(key, _)| format!("{} {key}", directive.verb));
        Some(Part::fact(PartKind::Setting, file, name, value))
    })
}

fn redirections(module: &Module) -> Vec<Part> {
    let mut parts = Vec::new();
    for (name, origins) in &module.redirects {
        let version = arguments_of(&module.directives, "require").find(|required| required[0] == *name);
        let is_placeholder = |version: &String| {
            version.ends_with(".0.0") && version.starts_with("v0") || version.ends_with("-000000000000")
        };
        let is_unpublished = version.and_then(|required| required.get(1)).is_none_or(is_placeholder);
        for (index, (origin, file)) in origins.iter().enumerate() {
            if index > 0 && origins[index - 1].0 == *origin {
                continue;
            }
            let (Origin::Folder(source) | Origin::Module(source)) = origin;
            let part = Part::fact(PartKind::Setting, file, format!("source of {name}"), source);
            // A module that lives only in this repository displaces nothing when it arrives.
            let is_local = matches!(origin, Origin::Folder(dir) if !paths::is_outside(dir));
            match index == 0 && is_local && is_unpublished {
                true if version.is_none() => {}
                true => parts.push(part.free_to_add()),
                false => parts.push(part),
            }
        }
    }
    parts
}
