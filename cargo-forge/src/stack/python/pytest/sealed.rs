//! What all the tests of a project depend on: settings, plugins, conftest hooks and the adapter.

use super::super::shim;
use super::settings::{Settings, ini_section};
use super::wiring;
use crate::error::Result;
use crate::paths;
use crate::seal::python::Python;
use crate::seal::{Part, PartKind, among, toml};
use crate::tree::Tree;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const HARMLESS_KEYS: &str = "markers minversion required_plugins console_output_style cache_dir strict_config \
    strict_markers strict_parametrization_ids enable_assertion_pass_hook assertion_text_diff_style log_format \
    log_date_format log_auto_indent looponfailroots render_collapsed";
const HARMLESS_PREFIXES: &str =
    "junit_ log_cli log_file verbosity_ truncation_ tmp_path_ faulthandler_ timeout doctest_";

/// These decide which files and names are tests. They need no seal:
/// a locked test that they exclude is reported as missing.
const DISCOVERY_KEYS: &str = "testpaths norecursedirs python_files python_classes python_functions";
const DISCOVERY_OPTIONS: &str = "--ignore --ignore-glob";

/// Switches that may be turned on freely, but not off again.
const STRICTER_KEYS: &str = "xfail_strict strict_xfail strict";

/// Modules that Python runs on its own, or that would stand in for the runner.
const IMPLICIT_MODULES: &str = "sitecustomize usercustomize pytest _pytest pluggy forge_pytest forge_imports";

/// Where a `pyproject.toml` can say where a dependency comes from.
const SOURCE_TABLES: &str = "/tool/uv/sources /tool/poetry/dependencies /tool/poetry/dev-dependencies";
const REQUIREMENT_LISTS: &str = "/project/dependencies /tool/uv/dev-dependencies /tool/uv/override-dependencies \
    /tool/uv/constraint-dependencies";

pub fn parts(tree: &Tree, settings: &Settings) -> Result<Vec<Arc<Part>>> {
    let project = &settings.python.project;
    let mut parts = wiring::parts(tree, project)?;
    parts.extend(keys(settings));
    parts.extend(options(tree, settings)?);
    parts.extend(warning_filters(settings));
    parts.extend(manifest(tree, project)?);
    parts.extend(implicit_code(tree, &settings.python)?);

    let conftests = conftests(tree, &settings.python)?;
    let mut python = settings.python.clone();
    // A project within this one has a loader of its own.
    for folder in conftests.iter().map(|file| paths::parent(file)).filter(|folder| folder != project) {
        if wiring::has_a_loader(tree, folder)? {
            python
                .loaders
                .extend([wiring::loader_digests(folder)?, wiring::loader_digests(paths::parent(folder))?].concat());
        }
    }
    Ok(parts.into_iter().map(Arc::new).chain(python.steering_parts(tree, &conftests)?).collect())
}

fn keys(settings: &Settings) -> Vec<Part> {
    let mut parts = Vec::new();
    for key in settings.table.0.keys() {
        let words = settings.table.words(key).unwrap_or_default();
        let value = words.join(" ");
        let is_harmless = among(HARMLESS_KEYS, key)
            || among(DISCOVERY_KEYS, key)
            || HARMLESS_PREFIXES.split_whitespace().any(|start| key.starts_with(start))
            || key == "filterwarnings"
            // Only a higher level hides records from `caplog`.
            || (key == "log_level" && among("NOTSET DEBUG INFO WARNING", &value.to_uppercase()));
        if among(STRICTER_KEYS, key) {
            let is_on = among("true 1 yes on", &value.to_lowercase());
            parts.extend(is_on.then(|| Part::fact(PartKind::Setting, &settings.file, key, "true").free_to_add()));
        } else if !is_harmless {
            parts.push(Part::fact(PartKind::Setting, &settings.file, key, format!("{words:?}")));
        }
    }
    parts
}

fn options(tree: &Tree, settings: &Settings) -> Result<Vec<Part>> {
    let (mut parts, mut values) = (Vec::new(), BTreeMap::<&str, Vec<&str>>::new());
    for argument in settings.arguments.iter().filter(|argument| !argument.is_harmless()) {
        if let Some(file) = argument.value.strip_prefix('@') {
            parts.extend(Part::data(tree, &paths::join(&settings.python.project, file))?);
        }
        if !among(DISCOVERY_OPTIONS, &argument.name) && !among("-W --pythonwarnings", &argument.name) {
            values.entry(&argument.name).or_default().push(&argument.value);
        }
    }
    let fact = |(name, values): (&str, Vec<&str>)| {
        Part::fact(PartKind::Setting, &settings.file, format!("addopts {name}").trim_end(), format!("{values:?}"))
    };
    parts.extend(values.into_iter().map(fact));
    Ok(parts)
}

/// A filter that turns warnings into errors may be added. It is sealed with the later ones, which can undo it.
fn warning_filters(settings: &Settings) -> Vec<Part> {
    let mut filters = settings.table.lines("filterwarnings");
    filters.extend(settings.values("-W").chain(settings.values("--pythonwarnings")).map(str::to_owned));
    let errors = filters.iter().enumerate().filter(|(_, filter)| filter.starts_with('e'));
    let part = |(at, filter): (usize, &String)| {
        let exceptions: BTreeSet<_> = filters[at..].iter().filter(|later| !later.starts_with('e')).collect();
        Part::fact(
            PartKind::Setting,
            &settings.file,
            format!("filterwarnings {filter}"),
            format!("except {exceptions:?}"),
        )
    };
    errors.map(part).map(Part::free_to_add).collect()
}

/// The plugins that the project installs, and dependencies that do not come from the registry.
fn manifest(tree: &Tree, project: &str) -> Result<Vec<Part>> {
    let file = paths::join(project, "pyproject.toml");
    let document = toml::parse_sorted(&file, &tree.text(&file)?.unwrap_or_default())?;
    let entries = |pointer: &str| document.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
    let fact = |name: String, value: &Value| Part::fact(PartKind::Setting, &file, name, value.to_string());
    let plugins = entries("/project/entry-points/pytest11").chain(entries("/tool/poetry/plugins/pytest11"));
    let mut parts: Vec<Part> = plugins.map(|(name, module)| fact(format!("plugin {name}"), module)).collect();

    let groups = entries("/tool/poetry/group").filter_map(|(_, group)| group["dependencies"].as_object()).flatten();
    let sources = SOURCE_TABLES.split_whitespace().flat_map(entries).chain(groups);
    for (name, source) in sources.filter(|(_, source)| is_outside_the_registry(source)) {
        parts.push(fact(format!("source of {name}"), source));
    }
    let named_lists = entries("/project/optional-dependencies").chain(entries("/dependency-groups"));
    let lists = REQUIREMENT_LISTS.split_whitespace().filter_map(|pointer| document.pointer(pointer));
    let requirements = named_lists.map(|(_, list)| list).chain(lists).filter_map(Value::as_array).flatten();
    let direct = requirements.filter_map(|requirement| requirement.as_str()?.split_once('@'));
    parts.extend(direct.map(|(name, url)| fact(format!("source of {}", name.trim()), &url.trim().into())));
    Ok(parts)
}

/// `source` is a table, or a list of them between which markers choose.
fn is_outside_the_registry(source: &Value) -> bool {
    match source.as_array() {
        Some(choices) => choices.iter().any(is_outside_the_registry),
        None => ["path", "file", "git", "url"].iter().any(|key| source.get(key).is_some()),
    }
}

/// Code that is loaded just because it is on `sys.path`.
fn implicit_code(tree: &Tree, python: &Python) -> Result<Vec<Part>> {
    let own = ["", "src", "tests"].map(|dir| paths::join(&python.project, dir));
    let folders: BTreeSet<String> = own.into_iter().chain(python.search_path.iter().cloned()).collect();
    let mut parts = shim::implicit_code(tree, &folders, IMPLICIT_MODULES)?;
    for folder in &folders {
        for file in tree.list(folder, "*/entry_points.txt")?.iter() {
            let plugins = ini_section(&tree.text(file)?.unwrap_or_default(), "pytest11").unwrap_or_default();
            for (name, module) in &plugins.0 {
                // An editable install writes the project's own plugins there, on some machines.
                if !is_declared(tree, &python.project, module.as_str().unwrap_or(""))? {
                    parts.push(Part::fact(PartKind::Setting, file, format!("plugin {name}"), module.to_string()));
                }
            }
        }
    }
    Ok(parts)
}

fn is_declared(tree: &Tree, project: &str, module: &str) -> Result<bool> {
    for name in ["pyproject.toml", "setup.cfg", "setup.py"] {
        if tree
            .text(&paths::join(project, name))?
            .is_some_and(|text| text.contains("pytest11") && text.contains(module))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Every conftest that the plain command loads.
fn conftests(tree: &Tree, python: &Python) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    for start in python.discovery.starts.iter() {
        let start = start.find(['*', '?', '[']).map_or(start, |at| paths::parent(&start[..at]));
        let above = paths::ancestors(start).take_while(|dir| paths::below(&python.project, dir).is_some());
        found.extend(above.map(|dir| paths::join(dir, "conftest.py")).filter(|file| tree.is_file(file)));
        let is_loaded = |file: &&String| paths::file_name(file) == "conftest.py" && python.discovery.reaches(file);
        found.extend(tree.list(start, "**/*conftest.py")?.iter().filter(is_loaded).cloned());
    }
    Ok(found.into_iter().collect())
}
