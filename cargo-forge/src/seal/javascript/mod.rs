//! Sealing for JavaScript, TypeScript, JSX and TSX.
//!
//! A file is parsed into a canonical tree (`lower`), its tests and the statements that affect them are found
//! (`outline`), and names are followed from each test through the test side (`closure`).

mod calls;
mod closure;
mod data;
mod effects;
mod flow;
pub mod json;
mod jsx;
mod lower;
mod members;
mod module;
mod outline;
mod resolve;
mod scope;
mod snapshot;
mod statements;
mod syntax;
mod uses;

pub use closure::{Sealer, Want};
pub use effects::HOOKS;
pub use lower::parse;
pub use module::{Module, whole_export};
pub use outline::Outline;
pub use resolve::{Sources, is_built_in};
pub use scope::{Item, Scope, required};

use super::{FileSeal, Language, Part, PartKind, SealedTest};
use crate::error::{Error, Result};
use crate::paths;
use crate::tree::Tree;
use closure::{FROM, Step};
use outline::Found;
use regex::Regex;
use serde_json::json;
use snapshot::Snapshots;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

pub(super) const REVISION: u32 = 3;

pub fn is_code(file: &str) -> bool {
    crate::roles::Language::of(file) == Some(crate::roles::Language::JavaScript)
}

/// A supported test runner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Jest,
    Vitest,
    Mocha,
    NodeTest,
}

impl Runner {
    pub const ALL: [Self; 4] = [Self::Jest, Self::Vitest, Self::Mocha, Self::NodeTest];

    /// The name of its stack.
    pub fn name(self) -> &'static str {
        if self == Self::NodeTest { "node-test" } else { self.program() }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Jest => "jest",
            Self::Vitest => "vitest",
            Self::Mocha => "mocha",
            Self::NodeTest => "node",
        }
    }
}

/// The runner's settings that sealing needs: how imports resolve, and which files run first.
#[derive(Debug, Clone)]
pub struct Setup {
    pub runner: Runner,
    pub project: String,
    /// Tells the setups of one project apart, where it has several configs.
    pub variant: String,
    /// What is tried after an import without an extension, in order.
    pub extensions: Vec<String>,
    pub aliases: Vec<Alias>,
    /// Folders that bare specifiers are looked up in.
    pub module_roots: Vec<String>,
    /// Files that run before each test file.
    pub setup_files: Vec<String>,
    /// A config file is being sealed, whose imports are config too.
    pub reads_config: bool,
}

/// Maps matching specifiers to repository paths, in which `${1}` stands for a captured group.
#[derive(Debug, Clone)]
pub struct Alias {
    pub pattern: Regex,
    pub targets: Vec<String>,
}

impl Alias {
    fn apply(&self, specifier: &str) -> Option<Vec<String>> {
        let found = self.pattern.captures(specifier)?;
        let expand = |target: &String| {
            let mut path = String::new();
            found.expand(target, &mut path);
            paths::join("", &path)
        };
        Some(self.targets.iter().map(expand).collect())
    }
}

impl Setup {
    pub fn new(runner: Runner, project: &str) -> Self {
        let extensions = match runner {
            Runner::Vitest => "mjs js mts ts jsx tsx json cjs cts",
            _ => "js mjs cjs jsx ts mts cts tsx json",
        };
        let (variant, aliases, module_roots, setup_files) = Default::default();
        let extensions = extensions.split(' ').map(str::to_owned).collect();
        Self {
            runner,
            project: project.to_owned(),
            variant,
            extensions,
            aliases,
            module_roots,
            setup_files,
            reads_config: false,
        }
    }
}

impl Language for Setup {
    fn seal_file(&self, tree: &Tree, file: &str) -> Result<FileSeal> {
        let sources = Sources { tree, setup: self };
        let module = Module::read(tree, file)?.ok_or_else(|| Error::new(format!("{file} does not exist")))?;
        let outline = Outline::of(sources, &module)?;
        let mut sealer = Sealer::new(sources, file, Some(Arc::clone(&outline)));
        let matchers = sealer.matchers([&self.setup_files[..], &[file.to_owned()]].concat())?;
        let shared = sealer.reach(None, Step::to([Want::Load(file.to_owned())]).offering(matchers))?;
        let mut snapshots = Snapshots::of(sources, file, &outline.tests)?;
        let mut seal = FileSeal { unseen: unseen(&outline), ..FileSeal::default() };
        for (index, (found, (name, selector))) in outline.tests.iter().zip(identities(&outline)).enumerate() {
            let test = Item { kind: PartKind::Test, name: name.clone(), ..found.item.clone() };
            let effects = outline.enclosing(found.block).flat_map(|block| &block.effects).cloned();
            let reach = sealer.reach(Some(&shared), Step::to(effects.chain([test]).map(Want::Code)))?;
            let (data, doubts) = sealer.data.read_by(&reach, &[], None)?;
            let mut parts = reach.parts();
            parts.extend(snapshots.by_test.remove(&index).unwrap_or_default());
            let condition = condition(&outline, found, reach.skips().is_some());
            let mocked: Vec<&String> = reach.steps().flat_map(|step| &step.mocked).collect();
            let used = reach.steps().flat_map(|step| &step.subjects).filter_map(|subject| subject.split_once(FROM));
            let used = used.filter(|(module, _)| mocked.iter().all(|mocked| mocked != module));
            seal.tests.push(SealedTest {
                name,
                line: module.scope.source.line(found.item.node.span.start),
                attributed: false,
                cases: if condition.is_some() || !outline.mutations.is_empty() { 0 } else { found.context.times },
                condition,
                selector,
                subjects: BTreeSet::from_iter(used.map(|(_, name)| name.to_owned())).into_iter().collect(),
                parts,
                data,
                doubts,
            });
        }
        seal.shared = [shared.parts(), snapshots.shared].concat();
        seal.shared.extend(pragmas(file, &module.scope.source.text));
        Ok(seal)
    }
}

/// The selector of a test that is registered once, under the very titles that its name shows. The store leaves it out.
fn implied_selector(name: &str) -> serde_json::Value {
    json!({ "titles": name.split(" > ").map(|title| [title]).collect::<Vec<_>>(), "nth": 0 })
}

/// The selector of the test `name`, given what was stored for it.
pub fn selector(name: &str, stored: &str) -> String {
    if stored.is_empty() { implied_selector(name).to_string() } else { stored.to_owned() }
}

/// The selector of every test in a file. A shim needs the unlocked ones too, to tell similar titles apart.
pub fn selectors(sources: Sources<'_>, file: &str) -> Result<Vec<String>> {
    let Some(module) = Module::read(sources.tree, file)? else { return Ok(Vec::new()) };
    Ok(identities(&*Outline::of(sources, &module)?)
        .into_iter()
        .map(|(name, stored)| selector(&name, &stored))
        .collect())
}

/// The name and the selector of each test. Tests with the same name are numbered in source order.
///
/// A selector is JSON. `titles` has the fixed pieces of each title from the outermost suite inwards; `nth` tells tests
/// with the same fixed titles apart; `open` says that any further titles may follow.
fn identities(outline: &Outline) -> Vec<(String, String)> {
    let (mut names, mut paths) = (HashMap::new(), HashMap::new());
    let identify = |found: &Found| {
        let titles = &found.context.titles;
        let written = titles.iter().map(|title| title.written.as_str()).collect::<Vec<_>>().join(" > ");
        let written = if written.is_empty() { "''".to_owned() } else { written.replace(char::is_control, " ") };
        let mut name = written.clone();
        while names.contains_key(&name) {
            let count = names.entry(written.clone()).and_modify(|count| *count += 1).or_insert(1);
            name = format!("{written} #{count}");
        }
        names.insert(name.clone(), 1);
        let pieces: Vec<&Vec<String>> =
            titles.iter().map(|title| &title.pieces).filter(|pieces| !pieces.is_empty()).collect();
        let mut selector = json!({ "titles": pieces });
        if found.generated {
            selector["open"] = true.into();
        } else if !found.context.repeats && pieces.iter().all(|pieces| pieces.len() == 1) {
            selector["nth"] = (*paths.entry(selector.to_string()).and_modify(|nth| *nth += 1).or_insert(0)).into();
        }
        let is_implied = selector == implied_selector(&name);
        (name, if is_implied { String::new() } else { selector.to_string() })
    };
    outline.tests.iter().map(identify).collect()
}

fn condition(outline: &Outline, found: &Found, skips: bool) -> Option<String> {
    let is_eclipsed = !outline.focused.is_empty() && !found.context.focused;
    let other = [(skips, "it may skip itself"), (is_eclipsed, "another test is marked `only`")];
    found.context.condition.clone().or_else(|| other.iter().find(|(holds, _)| *holds).map(|(_, why)| (*why).to_owned()))
}

/// Calls of well-known libraries that generate tests which cannot be locked.
fn unseen(outline: &Outline) -> Vec<(usize, &'static str)> {
    let makes_tests = |item: &&Item| {
        let callee = item.node.children.first().and_then(|call| call.call()).map(|(callee, _)| callee.steps());
        let lower = callee.unwrap_or_default().join(".").to_ascii_lowercase();
        lower.contains("tester") && (lower.ends_with(".run") || !lower.contains('.')) || lower.ends_with(".prop")
    };
    let calls = outline.blocks.iter().flat_map(|block| &block.effects).filter(makes_tests);
    calls.map(|item| (item.scope.source.line(item.node.span.start), "a library makes them")).collect()
}

/// Comments that the runner or its compiler obeys. vitest finds them anywhere in the file.
fn pragmas(file: &str, text: &str) -> Vec<Arc<Part>> {
    static PRAGMA: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"@((?:jest|vitest)-[a-z-]+|module-tag|jsx[A-Za-z]*)(?:[ \t]+|[ \t]*\n[ \t*]*)([^\n]*)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let is_possible = ["@jest-", "@vitest-", "@module-tag", "@jsx"].iter().any(|start| text.contains(start));
    let found = is_possible.then(|| PRAGMA.captures_iter(text)).into_iter().flatten();
    let part = |found: regex::Captures<'_>| {
        let value = found[2].split("*/").next().unwrap_or("").trim();
        Arc::new(Part::fact(PartKind::Surroundings, file, format!("@{}", &found[1]), value))
    };
    found.map(part).collect()
}
