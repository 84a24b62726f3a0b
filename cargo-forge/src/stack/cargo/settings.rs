//! What decides, for a whole package, which tests run and what counts as a pass.

use super::{vendor, wire};
use crate::error::Result;
use crate::paths;
use crate::seal::rust::file::File;
use crate::seal::rust::package::{MANIFEST, Package, entries, strings, toml};
use crate::seal::{Part, PartKind};
use crate::tree::{Tree, compile_glob};
use forge_lock::rust::{GUARD_FILE, ItemKind};
use serde_json::Value;

const HARMLESS_TABLES: &str = "term net http registries registry cargo-new future-incompat-report cache install doc \
                               resolver credential-alias gc profile";
const HARMLESS_KEYS: &str = "jobs target-dir build-dir incremental rustdoc rustdocflags dep-info-basedir pipelining warnings \
                             RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS RUST_MIN_STACK";
/// Parts of compiler flags that change diagnostics, speed or debug information.
const HARMLESS_FLAGS: [&str; 9] = [
    "target-cpu=",
    "fuse-ld=",
    "debuginfo=",
    "force-frame-pointers",
    "instrument-coverage",
    "codegen-units=",
    "strip=",
    "cap-lints",
    "check-cfg",
];

pub fn parts(tree: &Tree, package: &Package) -> Result<Vec<Part>> {
    let (manifest, guard) = (package.manifest_path(), paths::join(&package.dir, GUARD_FILE));
    let (root, workspace) = (paths::join(&package.workspace.0, MANIFEST), &package.workspace.1);
    let runtime = package.dependencies.get(vendor::RUNTIME_CRATE).map_or("missing", |it| &it.source);
    let guard_state = match package.rooted_at(tree, "test", &guard) {
        _ if !wire::has_guard(tree, package)? => "missing or changed",
        Some(target) if target.runs && target.required_features.is_empty() => "runs",
        _ => "switched off in Cargo.toml",
    };
    let mut parts = vec![
        vendor::part(tree)?,
        Part::fact(PartKind::Adapter, &manifest, vendor::RUNTIME_KEY, runtime),
        objection(PartKind::Adapter, &guard, "guard", if guard_state == "runs" { "" } else { guard_state }),
        objection(
            PartKind::Setting,
            &manifest,
            "default-members",
            if runs_from_root(package) { "" } else { "left out" },
        ),
    ];
    let mut relaxed = Vec::new();
    relaxed_checks(&workspace["profile"], &mut relaxed);
    for key in ["patch", "replace"] {
        leaves(&workspace[key], key, 2, &mut |name, value| parts.push(setting(&root, name, value)));
    }
    for dir in paths::ancestors(&package.dir) {
        // cargo prefers the file without an extension.
        let candidates = ["config", "config.toml"].map(|name| paths::join(dir, &format!(".cargo/{name}")));
        if let Some(path) = candidates.iter().find(|path| tree.is_file(path)) {
            let config = toml(tree, path)?;
            relaxed_checks(&config["profile"], &mut relaxed);
            cargo_config(path, &config, &mut parts);
        }
        let path = paths::join(dir, "rust-toolchain.toml");
        parts.extend(toml(tree, &path)?["toolchain"].get("path").map(|value| setting(&path, "toolchain.path", value)));
    }
    relaxed.sort_unstable();
    parts.push(objection(PartKind::Setting, &manifest, "checks that profiles switch off", &relaxed.join("\n")));
    tool_configs(tree, &package.workspace.0, &mut parts)?;
    build_script(tree, package, &mut parts)?;
    Ok(parts)
}

/// A fact that is harmless when it is empty, whatever it was before.
fn objection(kind: PartKind, file: &str, name: &str, value: &str) -> Part {
    Part {
        vouched: value.is_empty(),
        ..Part::fact(kind, file, name, if value.is_empty() { "as usual" } else { value })
    }
}

fn setting(file: &str, name: &str, value: &Value) -> Part {
    let mut value = value.clone();
    value.sort_all_objects();
    Part::fact(PartKind::Setting, file, name, value.to_string())
}

/// Visits each value below `value`, entering at most `depth` levels of tables.
fn leaves(value: &Value, name: &str, depth: usize, visit: &mut dyn FnMut(&str, &Value)) {
    match value {
        Value::Null => {}
        Value::Object(table) if depth > 0 => {
            table.iter().for_each(|(key, it)| leaves(it, &format!("{name}.{key}"), depth - 1, visit))
        }
        _ => visit(name, value),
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
fn relaxed_checks(profiles: &Value, found: &mut Vec<String>) {
    for profile in ["dev", "test"] {
        leaves(&profiles[profile], profile, 3, &mut |name, value| {
            if *value == false && (name.ends_with("overflow-checks") || name.ends_with("debug-assertions")) {
                found.push(name.to_owned());
            }
        });
    }
}

fn cargo_config(path: &str, config: &Value, parts: &mut Vec<Part>) {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    for (table, value) in entries(config).filter(|(table, _)| !is_in(HARMLESS_TABLES, table)) {
        leaves(value, table, if table == "env" { 1 } else { 2 }, &mut |name, value| match name
            .rsplit('.')
            .next()
            .unwrap_or("")
        {
            // An alias cannot replace a built-in command, but it can replace these.
            key if table == "alias" && !matches!(key, "forge" | "nextest" | "t") => {}
            key if is_in(HARMLESS_KEYS, key) => {}
            "linker" if matches!(value.as_str(), Some("clang" | "gcc" | "cc" | "rust-lld" | "rust-lld.exe")) => {}
            "rustc-wrapper" if *value == "sccache" => {}
            "rustflags" => {
                parts.extend(effective_flags(value).map(|flags| Part::fact(PartKind::Setting, path, name, flags)))
            }
            _ => parts.push(setting(path, name, value)),
        });
    }
}

fn effective_flags(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| strings(value).collect::<Vec<_>>().join(" "), str::to_owned);
    let mut flags: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match flags.last_mut() {
            Some(flag) if !word.starts_with('-') => flag.push_str(word),
            _ => flags.push(word.to_owned()),
        }
    }
    let is_lint = |flag: &str| {
        ["-A", "-W", "-D", "-F", "--allow", "--warn", "--deny", "--forbid"].iter().any(|it| flag.starts_with(it))
    };
    flags.retain(|flag| !is_lint(flag) && !HARMLESS_FLAGS.iter().any(|part| flag.contains(part)));
    (!flags.is_empty()).then(|| flags.join(" "))
}

/// What can make nextest leave a test out or forgive it, and insta accept any snapshot.
fn tool_configs(tree: &Tree, root: &str, parts: &mut Vec<Part>) -> Result<()> {
    let path = paths::join(root, ".config/nextest.toml");
    let config = toml(tree, &path)?;
    let decides = |table: &Value| {
        ["default-filter", "run-extra-args"].iter().any(|key| table.get(key).is_some())
            || table["slow-timeout"]["on-timeout"] == "pass"
    };
    for (name, profile) in entries(&config["profile"]) {
        for (key, value) in entries(profile) {
            let alone = Value::Object([(key.clone(), value.clone())].into_iter().collect());
            if key == "scripts"
                || decides(&alone)
                || value.as_array().is_some_and(|overrides| overrides.iter().any(decides))
            {
                parts.push(setting(&path, &format!("profile.{name}.{key}"), value));
            }
        }
    }
    parts.extend(["script", "scripts"].iter().filter_map(|key| Some(setting(&path, key, config.get(key)?))));
    for path in [".config/insta.yaml", "insta.yaml", ".insta.yaml"].map(|name| paths::join(root, name)) {
        let text = tree.text(&path)?.unwrap_or_default();
        let deciding =
            text.lines().map(str::trim).filter(|line| line.contains("update") || line.contains("force_pass"));
        parts.extend(
            deciding.map(|line| Part::fact(PartKind::Setting, &path, line.split(':').next().unwrap_or(""), line)),
        );
    }
    Ok(())
}

/// The script and its modules. It runs before the tests, and may write anything.
fn build_script(tree: &Tree, package: &Package, parts: &mut Vec<Part>) -> Result<()> {
    let build = &package.manifest["package"]["build"];
    let script = paths::join(&package.dir, build.as_str().unwrap_or("build.rs"));
    let mut pending = Vec::from_iter((*build != false).then(|| (paths::parent(&script).to_owned(), script)));
    let boundary = crate::seal::Boundary::of(tree)?;
    while let Some((dir, path)) = pending.pop() {
        if boundary.side(&path) == Some(crate::seal::Side::Implementation) {
            continue;
        }
        let Some(file) = File::load(tree, &path)?.filter(|file| !file.source.is_inert_build_script()) else { continue };
        for module in file.source.items.iter().filter(|item| item.kind == ItemKind::Module && item.body.is_none()) {
            let dir = paths::join(&dir, &module.path().replace("::", "/"));
            pending.extend([format!("{dir}.rs"), format!("{dir}/mod.rs")].map(|path| (dir.clone(), path)));
        }
        parts.push(file.whole_part(PartKind::Ambient));
    }
    Ok(())
}
