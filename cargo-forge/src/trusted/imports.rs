//! What an import loads, and whether that is anything new.

use super::additions::{Setting, Source};
use super::effects::bound_names;
use crate::paths;
use crate::roles::Language;
use crate::seal::compare::{Implementation, steps_of};
use crate::seal::core::{Kind, Node};
use crate::seal::javascript::required;
use crate::seal::{self, among};
use std::collections::HashSet;

/// Loaded in any run, by the first step of their names.
const RUNNERS: &str = "__future__ typing pytest unittest vitest jest mocha node:test node:assert assert rspec testing";

pub struct Import<'a> {
    pub written: &'a str,
    pub module: Vec<String>,
    /// The name that Python takes from the module.
    pub item: Option<&'a str>,
    pub names: Vec<&'a str>,
}

impl<'a> Import<'a> {
    pub fn of(file: &str, node: &'a Node) -> Option<Self> {
        let import = |written: &'a str, names| Self { written, module: steps_of(file, written), item: None, names };
        match node.kind {
            Kind::Import if Language::of(file) == Some(Language::Python) => {
                let (from, target) = (&*node.children[0].text, &*node.children[1].text);
                let item = target.strip_prefix(from).map(|it| it.trim_start_matches('.')).filter(|it| !it.is_empty());
                Some(Self { item: item.or((node.text == "*").then_some("*")), ..import(from, vec![&*node.text]) })
            }
            Kind::Import => {
                let name = Some(&*node.text).filter(|it| !it.is_empty());
                Some(import(&node.children.first()?.text, Vec::from_iter(name)))
            }
            Kind::Export => {
                Some(import(&node.child_of(Kind::Export, 0)?.child_of(Kind::Import, 0)?.text, vec![&*node.text]))
            }
            Kind::Statement => Some(import(required(node.expression()?)?, Vec::new())),
            Kind::Define => {
                let value = node.value()?;
                Some(import(required(value.child_of(Kind::Member, 0).unwrap_or(value))?, bound_names(node)))
            }
            Kind::Send if node.receiver().is_none() && among("require require_relative", &node.text) => {
                let written = node.arguments().first()?.string()?;
                let relative = format!("{}{written}", if node.text == "require" { "" } else { "./" });
                Some(Self { module: steps_of(file, &relative), ..import(written, Vec::new()) })
            }
            _ => None,
        }
    }

    /// Whether it leads out of the repository.
    pub fn is_foreign(&self, file: &str, implementation: &Implementation<'_>) -> bool {
        let is_in_the_repository = |steps: &[String]| steps[0].is_empty() || !implementation.files(steps).is_empty();
        if Language::of(file) != Some(Language::JavaScript) {
            return !is_in_the_repository(&self.module) && !is_in_the_repository(&self.module[..1]);
        }
        let steps = self.written.split('/').take(1 + usize::from(self.written.starts_with('@')));
        let (package, root) = (Vec::from_iter(steps).join("/"), implementation.now.root());
        let installed = paths::ancestors(paths::parent(file))
            .find_map(|dir| root.join(dir).join("node_modules").join(&package).canonicalize().ok());
        !self.written.starts_with('.')
            && (seal::javascript::is_built_in(self.written)
                || installed.is_some_and(|path| path.iter().any(|step| step == "node_modules")))
    }

    /// A library counts too: it may be the very one that the implementation forgot to load.
    pub fn loads_nothing_new(&self, file: &str, old: &[Import<'_>], setting: &Setting<'_>) -> bool {
        let implementation = &setting.implementation;
        let was_loaded =
            |old: &Import<'_>| old.module == self.module || implementation.has_moved_whole(&old.module, &self.module);
        // pytest takes a fixture from wherever it is imported, and a name may be a module.
        let brings_more = |item: &str| {
            let text = |file: &String| implementation.now.glance(file).unwrap_or_default();
            let may_act = |file: &String| ["fixture", "def __getattr__"].iter().any(|word| text(file).contains(word));
            !old.iter().any(|old| was_loaded(old) && old.item == Some(item))
                && (implementation.files(&self.module).iter().any(may_act)
                    || !implementation.files(&[&self.module[..], &[item.to_owned()]].concat()).is_empty())
        };
        let is_needed = |file: &String| setting.needed_files.contains(&**file);
        among(RUNNERS, &self.module[0]) && self.is_foreign(file, implementation)
            || old.iter().any(was_loaded) && !self.item.is_some_and(brings_more)
            || self.names.is_empty() && implementation.files(&self.module).iter().any(is_needed)
    }
}

/// The packages that a Go file brings into its test program, where their start-up code will run.
pub fn new_packages(source: &Source<'_>, implementation: &Implementation<'_>) -> Vec<String> {
    let Implementation { before, now, .. } = implementation;
    let folder = paths::parent(source.file);
    let beside = now.list(folder, "*.go").unwrap_or_default();
    let is_trusted = |file: &String| if file.ends_with("_test.go") { before.glance(file) } else { now.glance(file) };
    let trusted: Vec<_> =
        beside.iter().filter_map(is_trusted).chain(source.olds.iter().map(|it| it.1.to_string())).collect();
    let is_new = |path: &&str| {
        !among(RUNNERS, path)
            && trusted.iter().all(|text| !text.contains(&format!("\"{path}\"")))
            && source.kept.iter().all(|part| part.link.as_ref().is_none_or(|link| link.name != *path))
            && implementation.folder_of_package(now, path).is_none_or(|steps| steps[1..].join("/") != folder)
    };
    let root = seal::parse(source.file, &source.text).and_then(Result::ok);
    let imports = root.iter().flat_map(Node::walk).filter(|it| it.kind == Kind::Import);
    imports.map(|it| &*it.text).collect::<HashSet<_>>().into_iter().filter(is_new).map(str::to_owned).collect()
}
