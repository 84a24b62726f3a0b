//! Putting the shim into a runner's config, or into the test script where the config cannot be edited safely.

use super::config::Config;
use super::draft::Draft;
use super::evaluate::UNKNOWN_SPREAD;
use super::project::Project;
use super::{shim, splice};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::paths;
use crate::seal::is_same_code;
use crate::seal::javascript::{Runner, is_code};
use crate::tree::Tree;
use regex::Regex;

const NEW_VITEST_CONFIG: &str = "export default {};\n";
/// Lets TypeScript accept a `test` key in vite's own config.
const VITEST_TYPES: &str = "/// <reference types=\"vitest/config\" /> for cargo forge\n";

/// Writes the shims that are missing or out of date. One that a formatter laid out anew stays.
fn shim_edits(tree: &Tree, runner: Runner) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (name, text) in shim::files(runner) {
        let path = paths::join(shim::DIR, &name);
        let is_current =
            |present: &str| present == text || shim::has_header(present) && is_same_code(&path, present, &text);
        if !tree.text(&path)?.is_some_and(|present| is_current(&present)) {
            edits.push(Edit::write(path, text));
        }
    }
    let (name, text) = shim::PRETTIER_CONFIG;
    let path = paths::join(shim::DIR, name);
    if !tree.is_file(&path) {
        edits.push(Edit::write(path, text));
    }
    Ok(edits)
}

pub fn wire(tree: &Tree, runner: Runner, dir: &str, only_scripts: bool) -> Result<Vec<Edit>> {
    let mut edits = shim_edits(tree, runner)?;
    for index in 0..Project::load(tree, runner, dir)?.configs.len() {
        let now = tree.edited(edits.iter().cloned());
        let project = Project::load(&now, runner, dir)?;
        if !shim::is_loaded_by(&project.configs[index]) {
            let holds = |edit: &Edit| {
                Project::load(&now.edited([edit.clone()]), runner, dir)
                    .is_ok_and(|wired| shim::is_loaded_by(&wired.configs[index]))
            };
            let config = &project.configs[index];
            let prefers_the_script = only_scripts || project.plan.has_script() && is_shared(&now, config)?;
            let edit = if prefers_the_script { None } else { into_config(&now, config)?.filter(holds) };
            edits.push(edit.map_or_else(|| into_script(&now, &project, index), Ok)?);
        }
    }
    Ok(edits)
}

/// Whether other packages build on a vitest config, and so would look for the shim in their own folders. A workspace file
/// counts too: in vitest 2, a `globalSetup` cannot reach its projects.
fn is_shared(tree: &Tree, config: &Config) -> Result<bool> {
    if config.runner != Runner::Vitest {
        return Ok(false);
    }
    let stem = config.file.as_deref().and_then(|file| file.rsplit_once('.')).map(|(stem, _)| stem);
    let imports_it = |other: &String| {
        let path = stem.map(|stem| paths::relative(paths::parent(other), stem));
        tree.glance(other).zip(path).is_some_and(|(text, path)| path.starts_with("../") && text.contains(&path))
    };
    Ok(config.workspace_file(tree).is_some()
        || tree.list(&config.folder, "*/**/vite*.config.*")?.iter().any(imports_it))
}

fn relative_entry(runner: Runner, from: &str) -> String {
    let path = paths::relative(from, &shim::entry(runner));
    if path.starts_with("../") { path } else { format!("./{path}") }
}

fn into_config(tree: &Tree, config: &Config) -> Result<Option<Edit>> {
    let (runner, options) = (config.runner, config.options());
    let shim = relative_entry(runner, &config.root);
    let new_file = paths::join(&config.folder, "vitest.config.mjs");
    let (file, outer): (&str, &[&str]) = match (runner, &config.file, &config.manifest) {
        (Runner::Mocha | Runner::Jest, _, Some(manifest)) => (manifest, &[runner.program()]),
        (Runner::Jest, Some(file), _) => (file, &[]),
        (Runner::Vitest, Some(file), _) if paths::below(&config.folder, file).is_some() => (file, &["test"]),
        (Runner::Vitest, None, _) => (&new_file, &["test"]),
        _ => return Ok(None),
    };
    let mut draft = Draft::open(tree, file, NEW_VITEST_CONFIG)?;
    let keys = |key| [outer, &[key]].concat();
    // A key that is added must not override one that comes from elsewhere.
    let may_hide = |draft: &Draft, key| -> Result<bool> {
        let is_inherited = options.get(key).is_some()
            || [options, &config.whole].iter().any(|object| object.get(UNKNOWN_SPREAD).is_some());
        let is_group_inherited = !options.is_null() && draft.at(outer)?.is_none();
        Ok(draft.at(&keys(key))?.is_none()
            && (is_inherited || is_group_inherited)
            && !draft.text.contains("mergeConfig("))
    };
    let is_wired = match runner {
        Runner::Jest if options.get("rootDir").is_some_and(|root| !root.is_string()) => false,
        Runner::Jest => {
            let shim = format!("<rootDir>/{}", shim.trim_start_matches("./"));
            let has_own_setup = options.get("globalSetup").is_some()
                || options["preset"].as_str().is_some_and(|preset| !preset.starts_with("ts-jest"));
            let sets_up = !has_own_setup
                && !may_hide(&draft, "globalSetup")?
                && draft.set(&keys("globalSetup"), &draft.quoted(&shim))?;
            let reports = !may_hide(&draft, "reporters")? && draft.add(&keys("reporters"), &shim, Some("default"))?;
            reports || sets_up
        }
        Runner::Vitest => {
            let needs_types =
                paths::file_name(file).starts_with("vite.") && file.ends_with("ts") && !draft.text.contains("vitest");
            let is_added = !may_hide(&draft, "globalSetup")? && draft.add(&keys("globalSetup"), &shim, None)?;
            if needs_types {
                draft.text.insert_str(0, VITEST_TYPES);
            }
            is_added
        }
        _ => draft.add(&keys("require"), &shim, None)?,
    };
    is_wired.then(|| draft.edit(tree)).transpose()
}

fn into_script(tree: &Tree, project: &Project, index: usize) -> Result<Edit> {
    let (runner, config) = (project.runner, &project.configs[index]);
    let manifest = paths::join(&project.dir, "package.json");
    let mut draft = Draft::open(tree, &manifest, "")?;
    let place = project.plan.invocations[index].place.as_ref();
    let Some((node, at)) = place.and_then(|(name, at)| Some((draft.at(&["scripts", name]).ok()??, *at))) else {
        let file = config.file.as_deref().unwrap_or(&manifest);
        return Err(Error::new(format!("cannot add the adapter to {file}: its options are not in one object")).remedy(
            format!("add a `test` script that runs {} to {manifest}, then run `cargo forge init` again", runner.name()),
        ));
    };
    let reporters = config
        .arguments
        .iter()
        .filter(|argument| matches!(argument.name.as_str(), "reporter" | "reporters" | "testreporter"))
        .count();
    let mut flags = shim::flags(
        runner,
        &relative_entry(runner, if runner == Runner::NodeTest { &project.dir } else { &config.root }),
        reporters > 0,
    );
    // Once there are two reporters, node wants to be told where each one writes.
    if runner == Runner::NodeTest && reporters > config.strings("testReporterDestination").len() {
        flags.push("--test-reporter-destination=stdout".to_owned());
    }
    let script = splice::replaced(&node.text, at..at, &format!(" {}", flags.join(" ")));
    draft.text = splice::replaced(&draft.text, node.span.clone(), &serde_json::Value::from(script).to_string());
    draft.edit(tree)
}

pub fn unwire(tree: &Tree, project: &Project) -> Result<Vec<Edit>> {
    let runner = project.runner;
    let manifest = paths::join(&project.dir, "package.json");
    let mut files: Vec<&String> =
        project.configs.iter().filter_map(|config| config.file.as_ref()).chain([&manifest]).collect();
    files.retain(|file| is_code(file) || file.ends_with(".json"));
    files.sort();
    files.dedup();
    let added = format!(
        r" --(?:require|reporters?)=[./]*{shim}(?: --test-reporter=[./]*{shim} --test-reporter-destination=stderr)?(?: --reporters?=default| --test-reporter=spec --test-reporter-destination=stdout)?",
        shim = regex::escape(&shim::entry(runner)),
    );
    let added = Regex::new(&added).expect("the pattern is valid");
    let mut edits = Vec::new();
    for file in files {
        let mut draft = Draft::open(tree, file, "")?;
        let before = draft.text.clone();
        draft.text = added.replace_all(&before, "").replacen(VITEST_TYPES, "", 1);
        while draft.remove_shim(runner)? {}
        if draft.text != before {
            let is_new = draft.text.trim_end_matches([';', '\n']) == NEW_VITEST_CONFIG.trim_end_matches([';', '\n'])
                && file.ends_with("vitest.config.mjs");
            edits.push(if is_new { Edit::remove(file) } else { draft.edit(tree)? });
        }
    }
    Ok(edits)
}
