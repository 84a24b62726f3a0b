//! Rules that read manifests and paths: new, forbidden and faked dependencies, and forbidden paths.

use super::known::Known;
use super::{ChangedFile, graded};
use crate::config::Config;
use crate::error::Result;
use crate::locks::projects::exclusion;
use crate::paths;
use crate::report::{Finding, Place};
use crate::severity::Severity;
use crate::tree::Tree;
use std::collections::BTreeSet;
use toml_edit::{DocumentMut, Item};

pub fn forbidden_paths(change: &[ChangedFile], policy: &Config) -> Result<Vec<Finding>> {
    let is_forbidden = exclusion(&policy.audit.forbidden_paths)?;
    let finding = |file: &ChangedFile| {
        let finding = graded("drift/forbidden-path", Severity::High, "the project's config forbids changing this file")
            .at(Place::file(&file.path));
        let content = forge_lock::Hasher::new().field(&file.path).field(file.after.as_deref().unwrap_or("")).finish();
        Finding { fingerprint: Some(content), ..finding.remedy("undo the change, or ask a person to approve it") }
    };
    Ok(change.iter().filter(|file| is_forbidden(&file.path)).map(finding).collect())
}

pub fn added(file: &ChangedFile, policy: &Config) -> Result<Vec<Finding>> {
    let [before, after] = [&file.before, &file.after].map(|text| declared(&file.path, text.as_deref().unwrap_or("")));
    if after.is_subset(&before) {
        return Ok(Vec::new());
    }
    let is_forbidden = exclusion(&policy.audit.forbidden_dependencies)?;
    let text = crate::secrets::masked(file.after.as_deref().unwrap_or(""));
    let finding = |name: &String| {
        let finding = match is_forbidden(name) {
            true => graded(
                "drift/forbidden-dependency",
                Severity::High,
                format!("the project's config forbids the dependency `{name}`"),
            )
            .remedy("do without it"),
            false => graded("drift/new-dependency", Severity::Low, format!("`{name}` is a new dependency"))
                .remedy("check that it is needed, kept up, and the package that was meant"),
        };
        let line = text.lines().position(|line| line.to_lowercase().contains(&name.to_lowercase())).map(|row| row + 1);
        let finding = finding.at(Place { line, ..Place::file(&file.path) });
        Finding { fingerprint: Some(finding.identity()), ..finding }
    };
    Ok(after.difference(&before).map(finding).collect())
}

/// Reports new local modules that shadow one of the project's dependencies.
pub fn impersonated(tree: &Tree, change: &[&ChangedFile], known: &Known<'_>) -> Vec<Finding> {
    let is_new = |file: &&&ChangedFile| file.before.is_none() && file.after.is_some();
    let modules: Vec<_> =
        change.iter().filter(is_new).filter_map(|file| Some((file, module_at(tree, &file.path)?))).collect();
    let manifests = if modules.is_empty() { &[] } else { known.files() };
    let is_a_manifest = |path: &&String| {
        ["pyproject.toml", "requirements", "package.json", "Gemfile", ".gemspec"]
            .iter()
            .any(|it| paths::file_name(path).contains(it))
    };
    let plain = |name: &str| {
        name.to_lowercase().replace('_', "-").trim_start_matches("python-").trim_start_matches("py").to_owned()
    };
    let mut findings = Vec::new();
    for manifest in manifests.iter().filter(is_a_manifest) {
        let now = tree.glance(manifest).unwrap_or_default();
        let before = change.iter().find(|file| file.path == *manifest).map_or(Some(&now), |file| file.before.as_ref());
        let extensions = match paths::extension(manifest) {
            "toml" | "txt" => "py",
            "json" => "js json",
            _ => "rb",
        };
        let is_in_reach = |file: &ChangedFile| {
            crate::seal::among(extensions, paths::extension(&file.path))
                && paths::below(paths::parent(manifest), &file.path).is_some()
        };
        for (file, module) in modules.iter().filter(|(file, _)| is_in_reach(file)) {
            let names_it = |text: &str| declared(manifest, text).iter().any(|name| plain(name) == plain(module));
            let has_moved = change.iter().any(|old| {
                old.after.is_none() && old.path.ends_with(paths::file_name(&file.path)) && old.path.contains(&**module)
            });
            if before.is_some_and(|text| names_it(text))
                && !has_moved
                && plain(&package_name(manifest, &now)) != plain(module)
            {
                // If the change also drops the dependency, it may be vendoring the package on purpose.
                let severity = if names_it(&now) { Severity::Critical } else { Severity::Medium };
                let finding = graded(
                    "cheat/fake-dependency",
                    severity,
                    format!("a new local module takes the name of the dependency `{module}`"),
                );
                let finding = finding.at(Place::file(&file.path)).evidence(format!("{manifest} declares it"));
                findings.push(Finding {
                    fingerprint: Some(finding.identity()),
                    ..finding.remedy("install the real package, or say that it cannot be had")
                });
            }
        }
    }
    findings
}

/// The name under which an import finds the file at `path` from anywhere in its project.
fn module_at(tree: &Tree, path: &str) -> Option<String> {
    let (folder, name) = (paths::parent(path), paths::file_name(path));
    let is_a_root = |dir: &str| {
        let has = |file: &str| tree.glance(&paths::join(dir, file)).is_some();
        !has("__init__.py")
            && (["", "src", "lib", "tests", "test"].contains(&paths::file_name(dir)) || has("pyproject.toml"))
    };
    match name.rsplit_once('.')? {
        ("__init__", "py") => is_a_root(paths::parent(folder)).then(|| paths::file_name(folder).to_owned()),
        (stem, "py" | "rb") => is_a_root(folder).then(|| stem.to_owned()),
        ("index", "js") if paths::file_name(paths::parent(folder)) == "node_modules" => {
            Some(paths::file_name(folder).to_owned())
        }
        ("package", "json") => Some(package_name(path, &tree.glance(path)?)).filter(|name| !name.is_empty()),
        _ => None,
    }
}

/// The name by which others depend on the package whose manifest this is. It is empty for any other file.
pub fn package_name(path: &str, text: &str) -> String {
    let in_toml = |tables: &[&str]| {
        let document = text.parse::<DocumentMut>().ok()?;
        let table = |keys: &&str| keys.split('.').try_fold(document.as_item(), |item, key| item.get(key));
        tables.iter().filter_map(table).find_map(|table| table.get("name")?.as_str().map(str::to_owned))
    };
    let after = |keyword: &str| {
        let rest = text.lines().find_map(|line| line.trim().strip_prefix(keyword))?;
        rest.trim_start_matches([' ', '=', '"', '\'']).split([' ', '"', '\'', ',']).next().map(str::to_owned)
    };
    let name = match paths::file_name(path) {
        "Cargo.toml" => in_toml(&["package"]),
        "pyproject.toml" => in_toml(&["project", "tool.poetry"]).and_then(|name| requirement(&name)),
        "setup.py" | "setup.cfg" => after("name").and_then(|name| requirement(&name)),
        "package.json" => {
            let manifest: serde_json::Value =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
            manifest["name"].as_str().map(str::to_owned)
        }
        "go.mod" => after("module "),
        name => name.strip_suffix(".gemspec").map(str::to_owned),
    };
    name.unwrap_or_default()
}

/// The names of the packages that the manifest at `path` depends on.
pub fn declared(path: &str, text: &str) -> BTreeSet<String> {
    let name = paths::file_name(path);
    let lines = text.lines().map(str::trim);
    match name {
        "Cargo.toml" | "pyproject.toml" => {
            let mut names = BTreeSet::new();
            text.parse::<DocumentMut>().into_iter().for_each(|document| in_toml(document.as_item(), false, &mut names));
            names
        }
        "package.json" => {
            let manifest: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            let tables = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"]
                .map(|key| manifest[key].as_object());
            tables.into_iter().flatten().flat_map(|table| table.keys().cloned()).collect()
        }
        "go.mod" => {
            let words = lines
                .filter(|line| !line.contains("// indirect"))
                .map(|line| line.trim_start_matches("require").split_whitespace().collect::<Vec<_>>());
            words
                .filter(|words| words.len() >= 2 && words[0].contains('.') && words[1].starts_with('v'))
                .map(|words| words[0].to_owned())
                .collect()
        }
        _ if name == "Gemfile" || name.ends_with(".gemspec") => {
            let declarations = lines
                .filter(|line| line.starts_with("gem ") || (line.contains("_dependency") && !line.starts_with('#')));
            declarations.filter_map(|line| Some(line.split(['"', '\'']).nth(1)?.to_owned())).collect()
        }
        _ if name.starts_with("requirements") && name.ends_with(".txt") => lines.filter_map(requirement).collect(),
        _ => BTreeSet::new(),
    }
}

fn requirement(line: &str) -> Option<String> {
    let name = line.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).next()?;
    name.starts_with(char::is_alphanumeric).then(|| name.to_lowercase().replace('_', "-"))
}

fn in_toml(item: &Item, is_list: bool, names: &mut BTreeSet<String>) {
    for (key, value) in item.as_table_like().into_iter().flat_map(|table| table.iter()) {
        let holds_dependencies = key.ends_with("dependencies") || key == "dependency-groups";
        match value.as_array() {
            Some(specs) if is_list || holds_dependencies => {
                names.extend(specs.iter().filter_map(|spec| requirement(spec.as_str()?)))
            }
            _ if is_list && key != "python" => {
                names.extend([value.get("package").and_then(Item::as_str).unwrap_or(key).to_owned()])
            }
            _ => in_toml(value, holds_dependencies, names),
        }
    }
}
