//! The keys that can change a test's result in the config files of cargo, rustup, nextest and insta.

use super::rustflags;
use crate::error::Result;
use crate::paths;
use crate::seal::rust::package::{entries, toml};
use crate::seal::{Part, PartKind, among};
use crate::tree::Tree;
use serde_json::Value;

const HARMLESS_TABLES: &str = "term net http registries registry cargo-new future-incompat-report cache install doc \
                               resolver credential-alias gc profile";
const HARMLESS_KEYS: &str = "jobs target-dir build-dir incremental rustdoc rustdocflags dep-info-basedir pipelining warnings \
                             RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS RUST_MIN_STACK";
const USUAL_LINKERS: &str = "clang gcc cc rust-lld rust-lld.exe";

pub fn setting(file: &str, name: &str, value: &Value) -> Part {
    let mut value = value.clone();
    value.sort_all_objects();
    Part::fact(PartKind::Setting, file, name, value.to_string())
}

/// Each value below `value` with its dotted name, entering at most `depth` levels of tables.
pub fn leaves<'a>(value: &'a Value, name: &str, depth: usize) -> Vec<(String, &'a Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(table) if depth > 0 => {
            table.iter().flat_map(|(key, inner)| leaves(inner, &format!("{name}.{key}"), depth - 1)).collect()
        }
        _ => vec![(name.to_owned(), value)],
    }
}

/// For the `.cargo/config.toml` at `path`.
pub fn cargo(path: &str, config: &Value) -> Vec<Part> {
    let mut parts = Vec::new();
    for (table, content) in entries(config).filter(|(table, _)| !among(HARMLESS_TABLES, table)) {
        for (name, value) in leaves(content, table, if table == "env" { 1 } else { 2 }) {
            match name.rsplit('.').next().unwrap_or("") {
                // A patch can have any key, and name its crate in `package`.
                _ if table == "patch" => parts.push(setting(path, &name, value)),
                // An alias cannot replace a built-in command, but it can replace these.
                key if table == "alias" && !matches!(key, "forge" | "nextest" | "t") => {}
                key if among(HARMLESS_KEYS, key) => {}
                "linker" if value.as_str().is_some_and(|linker| among(USUAL_LINKERS, linker)) => {}
                "rustc-wrapper" if *value == "sccache" => {}
                "rustflags" => {
                    let flags = rustflags::effective(value);
                    parts.extend(flags.map(|flags| Part::fact(PartKind::Setting, path, &name, flags)));
                }
                _ => parts.push(setting(path, &name, value)),
            }
        }
    }
    parts
}

/// A toolchain that is given by its folder can be any programs.
pub fn toolchain(tree: &Tree, dir: &str) -> Result<Vec<Part>> {
    let (older, usual) = (paths::join(dir, "rust-toolchain"), paths::join(dir, "rust-toolchain.toml"));
    // The older file holds either the same TOML or a bare channel.
    let files = [(&older, toml(tree, &older).unwrap_or_default()), (&usual, toml(tree, &usual)?)];
    let folders = files.iter().filter_map(|(file, content)| Some((file, content["toolchain"].get("path")?)));
    Ok(folders.map(|(file, folder)| setting(file, "toolchain.path", folder)).collect())
}

/// Settings that make nextest skip a test or accept its failure.
pub fn nextest(tree: &Tree, root: &str) -> Result<Vec<Part>> {
    let path = paths::join(root, ".config/nextest.toml");
    let config = toml(tree, &path)?;
    let decides = |(key, value): (&String, &Value)| {
        among("default-filter run-extra-args", key) || (key == "slow-timeout" && value["on-timeout"] == "pass")
    };
    let mut parts = Vec::new();
    for (name, profile) in entries(&config["profile"]) {
        for (key, value) in entries(profile) {
            let mut overrides = value.as_array().into_iter().flatten().flat_map(entries);
            if key == "scripts" || decides((key, value)) || overrides.any(decides) {
                parts.push(setting(&path, &format!("profile.{name}.{key}"), value));
            }
        }
    }
    parts.extend(["script", "scripts"].iter().filter_map(|key| Some(setting(&path, key, config.get(key)?))));
    Ok(parts)
}

/// What can make insta accept any snapshot.
pub fn insta(tree: &Tree, root: &str) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for path in [".config/insta.yaml", "insta.yaml", ".insta.yaml"].map(|name| paths::join(root, name)) {
        let text = tree.text(&path)?.unwrap_or_default();
        for line in text.lines().map(str::trim).filter(|line| line.contains("update") || line.contains("force_pass")) {
            parts.push(Part::fact(PartKind::Setting, &path, line.split(':').next().unwrap_or(""), line));
        }
    }
    Ok(parts)
}
