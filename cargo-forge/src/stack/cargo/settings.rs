//! What decides, for a whole package, which tests run and what counts as a pass.

use super::configs::{self, leaves, setting};
use super::{vendor, wire};
use crate::error::Result;
use crate::paths;
use crate::roles::{Role, Roles};
use crate::seal::rust::file::File;
use crate::seal::rust::package::{MANIFEST, Package, strings, toml};
use crate::seal::{Part, PartKind};
use crate::tree::{Tree, compile_glob};
use forge_lock::rust::{GUARD_FILE, ItemKind};
use serde_json::Value;

pub fn parts(tree: &Tree, package: &Package) -> Result<Vec<Part>> {
    let (manifest, guard) = (package.manifest_path(), paths::join(&package.dir, GUARD_FILE));
    let (root, workspace) = (paths::join(&package.workspace.0, MANIFEST), &package.workspace.1);
    let runtime = package.dependencies.get(vendor::RUNTIME_CRATE).map_or("missing", |it| &it.source);
    let guard_fault = match package.rooted_at(tree, "test", &guard) {
        _ if !wire::has_guard(tree, package)? => "missing or changed",
        Some(target) if target.runs && target.required_features.is_empty() => "",
        _ => "switched off in Cargo.toml",
    };
    let membership_fault = if runs_from_root(package) { "" } else { "left out" };
    let mut parts = vec![
        vendor::part(tree)?,
        Part::fact(PartKind::Adapter, &manifest, vendor::RUNTIME_KEY, runtime),
        fault_part(PartKind::Adapter, &guard, "guard", guard_fault),
        fault_part(PartKind::Setting, &manifest, "default-members", membership_fault),
    ];
    let mut relaxed = relaxed_checks(&workspace["profile"]);
    for key in ["patch", "replace"] {
        parts.extend(leaves(&workspace[key], key, 2).iter().map(|(name, value)| setting(&root, name, value)));
    }
    for dir in paths::ancestors(&package.dir) {
        // cargo prefers the file without an extension.
        let candidates = ["config", "config.toml"].map(|name| paths::join(dir, &format!(".cargo/{name}")));
        if let Some(path) = candidates.iter().find(|path| tree.is_file(path)) {
            let config = toml(tree, path)?;
            relaxed.extend(relaxed_checks(&config["profile"]));
            parts.extend(configs::cargo(path, &config));
        }
        parts.extend(configs::toolchain(tree, dir)?);
    }
    relaxed.sort_unstable();
    parts.push(fault_part(PartKind::Setting, &manifest, "checks that profiles switch off", &relaxed.join("\n")));
    parts.extend(configs::nextest(tree, &package.workspace.0)?);
    parts.extend(configs::insta(tree, &package.workspace.0)?);
    parts.extend(build_script(tree, package)?);
    Ok(parts)
}

/// A part that records a fault. An empty value means no fault, and is always accepted.
fn fault_part(kind: PartKind, file: &str, name: &str, value: &str) -> Part {
    Part {
        vouched: value.is_empty(),
        ..Part::fact(kind, file, name, if value.is_empty() { "as usual" } else { value })
    }
}

/// Whether the workspace lists the package under `key`.
pub fn is_listed(package: &Package, key: &str) -> bool {
    let (root, manifest) = &package.workspace;
    let names_it = |glob: &str| compile_glob(&paths::join(root, glob)).is_ok_and(|glob| glob.is_match(&package.dir));
    strings(&manifest["workspace"][key]).any(names_it)
}

/// Whether `cargo test` in the workspace's folder tests the package.
fn runs_from_root(package: &Package) -> bool {
    let (root, manifest) = &package.workspace;
    match manifest["workspace"]["default-members"].is_array() {
        true => is_listed(package, "default-members"),
        false => *root == package.dir || !manifest["package"].is_object(),
    }
}

/// Without these checks, a test that overflows or trips a `debug_assert!` passes.
fn relaxed_checks(profiles: &Value) -> Vec<String> {
    let is_check = |name: &str| name.ends_with("overflow-checks") || name.ends_with("debug-assertions");
    let keys = ["dev", "test"].into_iter().flat_map(|profile| leaves(&profiles[profile], profile, 3));
    keys.filter(|(name, value)| is_check(name) && **value == false).map(|(name, _)| name).collect()
}

/// The script and its modules. It runs before the tests, and may write anything.
fn build_script(tree: &Tree, package: &Package) -> Result<Vec<Part>> {
    let build = &package.manifest["package"]["build"];
    let script = paths::join(&package.dir, build.as_str().unwrap_or("build.rs"));
    let mut pending = Vec::from_iter((*build != false).then(|| (paths::parent(&script).to_owned(), script)));
    let (roles, mut parts) = (Roles::of_tree(tree)?, Vec::new());
    while let Some((dir, path)) = pending.pop() {
        if roles.configured(&path) == Some(Role::Implementation) {
            continue;
        }
        let Some(file) = File::load(tree, &path)?.filter(|file| !file.source.is_inert_build_script()) else { continue };
        for module in file.source.items.iter().filter(|item| item.kind == ItemKind::Module && item.body.is_none()) {
            let dir = paths::join(&dir, &module.path().replace("::", "/"));
            pending.extend([format!("{dir}.rs"), format!("{dir}/mod.rs")].map(|path| (dir.clone(), path)));
        }
        parts.push(file.whole_part(PartKind::Ambient));
    }
    Ok(parts)
}
