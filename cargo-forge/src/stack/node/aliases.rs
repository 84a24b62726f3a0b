//! The import aliases that a runner's config sets up.

use super::config::Config;
use super::evaluate::PATTERN;
use crate::seal::javascript::{Alias, json};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

pub fn of(config: &Config) -> Vec<Alias> {
    let tables = [&config.options()["alias"], &config.whole["resolve"]["alias"]];
    mapped_modules(config).chain(tables.into_iter().flat_map(|table| vite_aliases(config, table))).collect()
}

/// jest's `moduleNameMapper`, where it leads into the project.
fn mapped_modules(config: &Config) -> impl Iterator<Item = Alias> {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\d)").expect("the pattern is valid"));
    config.options()["moduleNameMapper"].as_object().into_iter().flatten().filter_map(|(pattern, targets)| {
        let local = json::strings(targets).into_iter().filter(|target| target.starts_with('<'));
        let targets: Vec<String> =
            local.map(|target| GROUP.replace_all(&config.path(target), "$${$1}").into_owned()).collect();
        Some(Alias { pattern: Regex::new(&pattern.replace(r"\/", "/")).ok().filter(|_| !targets.is_empty())?, targets })
    })
}

fn vite_aliases(config: &Config, table: &Value) -> Vec<Alias> {
    let prefix = |find: &str| format!("^{}({}.*)?$", regex::escape(find), if find.ends_with('/') { "" } else { "/" });
    let entries: Vec<(Option<String>, &Value)> = match table {
        Value::Object(entries) => entries.iter().map(|(find, target)| (Some(prefix(find)), target)).collect(),
        Value::Array(entries) => {
            let pattern = |find: &Value| {
                find.as_str()
                    .map(prefix)
                    .or_else(|| Some(format!("{}(.*)", find[PATTERN].as_str()?.replace(r"\/", "/"))))
            };
            entries.iter().map(|entry| (pattern(&entry["find"]), &entry["replacement"])).collect()
        }
        _ => Vec::new(),
    };
    let alias = |(pattern, target): (Option<String>, &Value)| {
        let target = target.as_str().filter(|target| target.starts_with(['<', '/', '.']))?;
        let pattern = Regex::new(&pattern?).ok()?;
        let target = format!("{}/${{{}}}", config.path(target).replace("$1", "${1}"), pattern.captures_len() - 1);
        Some(Alias { pattern, targets: vec![target] })
    };
    entries.into_iter().filter_map(alias).collect()
}
