//! Putting the shim into a runner's config, or into the test script where the config cannot be edited safely.

use super::config::Config;
use super::evaluate::{self, UNKNOWN_SPREAD};
use super::project::Project;
use super::splice;
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::seal::Language;
use crate::seal::javascript::ast::{self, Node};
use crate::seal::javascript::{Module, Runner, Setup, is_code};
use crate::tree::Tree;
use crate::{bundle, paths};
use regex::Regex;
use std::sync::Arc;

pub const SHIM_DIR: &str = ".forge/js";
const SHIM_HEADER: &str = "/* eslint-disable */\n// Written by `cargo forge init`, and sealed.\n";
const NEW_VITEST_CONFIG: &str = "export default {};\n";
/// Lets TypeScript accept a `test` key in vite's own config.
const VITEST_TYPES: &str = "/// <reference types=\"vitest/config\" /> for cargo forge\n";

pub fn is_shim(path: &str) -> bool {
    Runner::ALL.iter().any(|runner| {
        path.strip_suffix(&entry(*runner)).is_some_and(|before| before.is_empty() || before.ends_with('/'))
    })
}

/// The repository path of the file that the runner loads.
pub fn entry(runner: Runner) -> String {
    format!("{SHIM_DIR}/{}.{}", runner.name(), if runner == Runner::Vitest { "mjs" } else { "cjs" })
}

pub fn shim_glob(runner: Runner) -> String {
    format!("{{guard,witness,{}}}*", runner.name())
}

pub fn shims(runner: Runner) -> Vec<(String, String)> {
    let is_needed =
        |name: &str| is_code(name) && ["guard", "witness", runner.name()].iter().any(|start| name.starts_with(start));
    let files = bundle::folder("adapters/js").into_iter().filter(|(name, _)| is_needed(name));
    files.map(|(name, text)| (name, format!("{SHIM_HEADER}{text}"))).collect()
}

/// The flags that load the shim at `path`, and leave the usual output in place.
pub fn flags(runner: Runner, path: &str, has_reporter: bool) -> Vec<String> {
    let (usual, own) = match runner {
        Runner::Jest => (vec!["--reporters=default"], vec![format!("--reporters={path}")]),
        Runner::Vitest => (vec!["--reporter=default"], vec![format!("--reporter={path}")]),
        Runner::Mocha => (vec![], vec![format!("--require={path}")]),
        Runner::NodeTest => (
            vec!["--test-reporter=spec", "--test-reporter-destination=stdout"],
            vec![
                format!("--require={path}"),
                format!("--test-reporter={path}"),
                "--test-reporter-destination=stderr".to_owned(),
            ],
        ),
    };
    own.into_iter().chain(usual.into_iter().filter(|_| !has_reporter).map(str::to_owned)).collect()
}

pub fn loads_shim(config: &Config) -> bool {
    let keys: &[&str] = match config.runner {
        Runner::Jest | Runner::Vitest => &["globalSetup", "reporters", "reporter"],
        Runner::Mocha => &["require"],
        Runner::NodeTest => &["testReporter"],
    };
    let is_own = |text: &&str| [config.path(text), paths::join(&config.folder, text)].contains(&entry(config.runner));
    keys.iter().any(|key| config.strings(key).iter().any(is_own))
}

/// A file being edited, which keeps its byte order mark and line endings.
struct Draft {
    file: String,
    text: String,
}

impl Draft {
    fn open(tree: &Tree, file: &str, default: &str) -> Result<Self> {
        Ok(Self { file: file.to_owned(), text: tree.text(file)?.as_deref().unwrap_or(default).to_owned() })
    }

    fn edit(self, tree: &Tree) -> Result<Edit> {
        let old = tree.bytes(&self.file)?.unwrap_or_default();
        let text = if old.windows(2).any(|pair| pair == b"\r\n") { self.text.replace('\n', "\r\n") } else { self.text };
        let mark = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
        Ok(Edit::write(self.file, format!("{mark}{text}")))
    }

    /// The object literal that the file exports.
    fn root(&self) -> Result<Option<Node>> {
        let module = Module::parse(&self.file, self.text.as_str().into())?;
        Ok(evaluate::chain(&module).last().filter(|last| last.kind == "object").map(|object| Arc::clone(object)))
    }

    fn at(&self, keys: &[&str]) -> Result<Option<Node>> {
        Ok(keys.iter().fold(self.root()?, |node, key| property(&node?, key)?.1.get("value").cloned()))
    }

    fn quoted(&self, text: &str) -> String {
        let prefers_single = is_code(&self.file) && self.text.matches('\'').count() > self.text.matches('"').count();
        if prefers_single { format!("'{text}'") } else { format!("\"{text}\"") }
    }

    /// Sets the key at the end of `keys` to `value`, making the objects on the way. Says whether that was possible.
    fn set(&mut self, keys: &[&str], value: &str) -> Result<bool> {
        let Some((key, outer)) = keys.split_last() else { return Ok(false) };
        let name = if is_code(&self.file) { (*key).to_owned() } else { self.quoted(key) };
        match self.at(outer)? {
            Some(object) if object.kind == "object" => {
                self.text = splice::append(&self.text, &object, &format!("{name}: {value}"))
            }
            Some(_) => return Ok(false),
            None => return self.set(outer, &format!("{{\n\t{name}: {}\n}}", value.replace('\n', "\n\t"))),
        }
        Ok(true)
    }

    /// Puts `element` first in the list at `keys`. A new list also gets `usual`.
    fn add(&mut self, keys: &[&str], element: &str, usual: Option<&str>) -> Result<bool> {
        match self.at(keys)? {
            Some(list) if matches!(list.kind, "array" | "string") => {
                self.text = splice::prepend(&self.text, &list, &self.quoted(element))
            }
            Some(_) => return Ok(false),
            None => {
                let elements: Vec<String> = usual.into_iter().chain([element]).map(|text| self.quoted(text)).collect();
                return self.set(keys, &format!("[{}]", elements.join(", ")));
            }
        }
        Ok(true)
    }

    /// Removes one mention of the shim, with whatever `init` made to hold it. Says whether there was one.
    fn remove_shim(&mut self, runner: Runner) -> Result<bool> {
        let is_own = |node: &Node| node.string().is_some_and(|text| text.ends_with(&entry(runner)));
        let Some(mut node) = self.root()?.filter(|root| ast::contains(root, &is_own)) else { return Ok(false) };
        let mut steps = Vec::new();
        while let Some(index) = node.children.iter().position(|child| ast::contains(child, &is_own)) {
            steps.push((Arc::clone(&node), index));
            node = Arc::clone(&steps[steps.len() - 1].0.children[index]);
        }
        let is_made_by_init = |(container, index): &(Node, usize)| match (container.kind, &container.children[..]) {
            ("array", [usual, _]) => *index == 1 && usual.string() == Some("default"),
            (kind, children) => kind == "pair" || children.len() == 1,
        };
        let Some((container, index)) = steps.iter().rfind(|step| !is_made_by_init(step)).or(steps.first()) else {
            return Ok(false);
        };
        let is_list = matches!(container.kind, "array" | "object");
        if is_list {
            self.text = splice::remove(&self.text, container, *index);
        }
        Ok(is_list)
    }
}

fn property<'a>(object: &'a Node, key: &str) -> Option<(usize, &'a Node)> {
    object.children.iter().enumerate().rfind(|(_, property)| property.key() == Some(key))
}

pub fn wire(tree: &Tree, runner: Runner, dir: &str) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    let language = Setup::new(runner, dir);
    for (name, text) in shims(runner) {
        let path = paths::join(SHIM_DIR, &name);
        let digest = |text: &str| language.digest_file(&path, text).ok();
        // A formatter's layout stays.
        if tree.text(&path)?.is_none_or(|present| *present != *text && digest(&present) != digest(&text)) {
            edits.push(Edit::write(path, text));
        }
    }
    for index in 0..Project::load(tree, runner, dir)?.configs.len() {
        let now = tree.edited(edits.iter().cloned());
        let project = Project::load(&now, runner, dir)?;
        if !loads_shim(&project.configs[index]) {
            let holds = |edit: &Edit| {
                Project::load(&now.edited([edit.clone()]), runner, dir)
                    .is_ok_and(|wired| loads_shim(&wired.configs[index]))
            };
            let edit = into_config(&now, &project.configs[index])?.filter(holds);
            edits.push(edit.map_or_else(|| into_script(&now, &project, index), Ok)?);
        }
    }
    Ok(edits)
}

fn relative_entry(runner: Runner, from: &str) -> String {
    let path = paths::relative(from, &entry(runner));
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
    let mut flags = flags(
        runner,
        &relative_entry(runner, if runner == Runner::NodeTest { &project.dir } else { &config.root }),
        reporters > 0,
    );
    // Once there are two reporters, node wants to be told where each one writes.
    if runner == Runner::NodeTest && reporters > config.strings("testReporterDestination").len() {
        flags.push("--test-reporter-destination=stdout".to_owned());
    }
    let script = splice::replaced(&node.text, at..at, &format!(" {}", flags.join(" ")));
    draft.text = splice::replaced(&draft.text, node.range.clone(), &serde_json::Value::from(script).to_string());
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
        shim = regex::escape(&entry(runner)),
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
