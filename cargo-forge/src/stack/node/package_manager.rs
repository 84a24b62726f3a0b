//! Sealing what changes how a package's scripts run, or where its dependencies come from.

use super::options::plain_name;
use super::{Parts, setting};
use crate::error::Result;
use crate::paths;
use crate::seal::among;
use crate::seal::javascript::json;
use crate::tree::Tree;
use serde_json::Value;

const SCRIPT_OPTIONS: &str = "scriptshell nodeoptions ignorescripts ifpresent shellemulator workspace \
    workspaces prefix userconfig globalconfig enableprepostscripts injectenvironmentfiles";

pub fn parts(tree: &Tree, dir: &str) -> Result<Parts> {
    Ok([script_options(tree, dir)?, redirected_dependencies(tree, dir)?].concat())
}

/// Other keys of these files may hold tokens, and are not read.
fn script_options(tree: &Tree, dir: &str) -> Result<Parts> {
    let mut parts = Vec::new();
    for file in [".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"].map(|name| paths::join(dir, name)) {
        for line in tree.text(&file)?.unwrap_or_default().lines().map(str::trim) {
            let (key, value) = line.split_once(['=', ':', ' ', '\t']).unwrap_or((line, ""));
            let key = key.trim_matches(['"', '\'', '[', ']']);
            if among(SCRIPT_OPTIONS, &plain_name(key).replace('_', "")) {
                parts.push(setting(&file, key, value.trim_matches(['=', ' ', '"', '\''])));
            }
        }
    }
    Ok(parts)
}

fn redirected_dependencies(tree: &Tree, dir: &str) -> Result<Parts> {
    let file = paths::join(dir, "package.json");
    let manifest = json::read(tree, &file)?;
    let keys = ["dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions"];
    let tables = keys.iter().map(|key| &manifest[key]).chain([&manifest["pnpm"]["overrides"]]);
    let mut parts = Vec::new();
    for (name, value) in tables.filter_map(Value::as_object).flatten() {
        let sources = json::strings(value).into_iter().filter_map(redirection);
        parts.extend(sources.map(|source| setting(&file, format!("source of {name}"), source)));
    }
    Ok(parts)
}

/// Where a dependency comes from, unless that is the registry or the workspace.
fn redirection(source: &str) -> Option<&str> {
    if !source.contains([':', '/']) || source.starts_with("workspace:") || source.starts_with("catalog:") {
        return None;
    }
    Some(match source.rsplit_once('@') {
        Some((alias, _version)) if source.starts_with("npm:") => alias,
        Some((_password, address)) => address,
        None => source,
    })
}
