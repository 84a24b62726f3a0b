//! Finds where a file is in a target, and gathers the parts of each of its tests.

use super::extensions::Extensions;
use super::file::{Entry, File};
use super::impls::{Impls, Reached};
use super::modules::{ModuleId, Modules};
use super::package::{Package, Target};
use super::reach::{Node, Reach};
use super::resolve::Resolver;
use super::selector::Selector;
use super::{cfg, data};
use crate::config::Config;
use crate::error::Result;
use crate::seal::{FileSeal, Part, PartKind, SealedTest, among};
use crate::tree::Tree;
use forge_lock::rust::{Item, ItemKind, Source};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub fn seal_file(tree: &Tree, project: &str, path: &str) -> Result<FileSeal> {
    let Some(file) = File::load(tree, path)? else { return Ok(FileSeal::default()) };
    let mut seal = FileSeal { unseen: written_by_macros(&file.source), ..FileSeal::default() };
    let Some(first) = file.source.items.iter().find(|item| item.is_test()) else { return Ok(seal) };
    let (package, mut modules) = (Package::load(tree, project)?, Modules::new(tree)?);
    let Some((target, home)) = mount(&mut modules, &package, path)? else {
        let reason = "no target that `cargo test` runs has this file among its modules";
        seal.unseen.push((file.source.line(first), reason.to_owned()));
        return modules.any_fault().map_or(Ok(seal), Err);
    };
    let resolver = Resolver::new(modules, !Config::load(tree)?.seal.test_side.is_empty());
    let mut sealer = Sealer {
        reach: Reach::new(resolver, home),
        impls: Impls::default(),
        extensions: Extensions::default(),
        package,
        target,
        support: HashMap::new(),
    };
    seal.shared = sealer.ambient(home);
    let placement = Part::fact(PartKind::Placement, &sealer.package.manifest_path(), "target", sealer.target.flag());
    seal.shared.push(Arc::new(placement));
    let is_here = |_: &Modules<'_>, _, entry: &Entry| entry.file.path == path && entry.item().body.is_some();
    let mut places: HashMap<String, usize> = HashMap::new();
    for module in sealer.reach.resolver.modules.descend(home, is_here) {
        let (scope, surroundings) = (sealer.reach.resolver.modules.scope(module), sealer.surroundings(module));
        for entry in scope.entries.iter().filter(|entry| entry.file.path == path && entry.item().is_test()) {
            let test = sealer.test(module, entry, &surroundings)?;
            match places.get(&test.name) {
                // One name in several variants, between which `cfg` chooses.
                Some(&at) => merge(&mut seal.tests[at], test),
                None => {
                    places.insert(test.name.clone(), seal.tests.len());
                    seal.tests.push(test);
                }
            }
        }
    }
    let resolver = &sealer.reach.resolver;
    resolver.faulty.first().and_then(|id| resolver.modules[*id].fault.clone()).map_or(Ok(seal), Err)
}

fn merge(test: &mut SealedTest, variant: SealedTest) {
    test.parts.extend(variant.parts.into_iter().filter(|part| part.kind != PartKind::Test));
    test.cases = test.cases.min(variant.cases);
    test.condition =
        test.condition.take().zip(variant.condition).map(|(first, second)| format!("{first}, or {second}"));
}

/// The first target that runs the tests of `file`, and the file's module there.
fn mount(modules: &mut Modules<'_>, package: &Arc<Package>, file: &str) -> Result<Option<(Target, ModuleId)>> {
    let tree = modules.tree;
    let mut search = |targets: &[Target], anywhere: bool| {
        targets.iter().filter(|target| target.runs).find_map(|target| {
            let root = modules.crate_root(package, target, "crate", target.kind == "test");
            Some((target.clone(), modules.mount(root, file, anywhere)?))
        })
    };
    let mut likely: Vec<Target> =
        ["test", "bin", "example", "bench"].iter().filter_map(|kind| package.rooted_at(tree, kind, file)).collect();
    likely.extend(package.library(tree));
    if let Some(found) = search(&likely, false) {
        return Ok(Some(found));
    }
    likely.extend(package.targets(tree, "bin")?.iter().chain(package.targets(tree, "test")?.iter()).cloned());
    Ok(search(&likely, false).or_else(|| search(&likely, true)))
}

/// How many `#[case]` and `#[test_case]` attributes a test has on every platform.
fn case_count(test: &Item) -> u32 {
    let unconditional = test.attributes.iter().filter(|attribute| attribute.conditions.is_empty());
    let cases = unconditional.filter(|attribute| attribute.path.split("::").any(|step| among("case test_case", step)));
    u32::try_from(cases.count()).unwrap_or(0)
}

/// Macro calls that seem to write tests.
fn written_by_macros(source: &Source) -> Vec<(usize, String)> {
    let marks_a_test = |at: usize| matches!(source.at(at), "test" | "adversarial") && source.at(at + 1) == "]";
    let of_kind = |kind: ItemKind| source.items.iter().filter(move |item| item.kind == kind);
    let writers: HashSet<&str> =
        of_kind(ItemKind::MacroRules).filter(|it| it.tokens.clone().any(marks_a_test)).map(|it| &*it.name).collect();
    let calls =
        of_kind(ItemKind::Invocation).filter(|it| writers.contains(&*it.name) || it.tokens.clone().any(marks_a_test));
    calls
        .map(|call| {
            (source.line(call), format!("`{}!` writes its tests; only test functions can be locked", call.name))
        })
        .collect()
}

struct Sealer<'a> {
    reach: Reach<'a>,
    impls: Impls,
    extensions: Extensions,
    package: Arc<Package>,
    target: Target,
    support: HashMap<Entry, Arc<Part>>,
}

#[derive(Default)]
struct Surroundings {
    parts: Vec<Arc<Part>>,
    conditions: Vec<String>,
}

/// All that some items lead to.
#[derive(Default)]
struct Closure {
    parts: Vec<Arc<Part>>,
    subjects: BTreeSet<String>,
    order: Vec<Entry>,
    entries: HashSet<Entry>,
    nodes: HashSet<Node>,
    members: HashSet<String>,
    modules: BTreeSet<ModuleId>,
}

impl Sealer<'_> {
    fn surroundings(&self, module: ModuleId) -> Surroundings {
        let (modules, mut found) = (&self.reach.resolver.modules, Surroundings::default());
        found.conditions.extend(self.target.required_features.iter().map(|name| format!("cfg(feature = {name:?})")));
        for module in modules.ancestors(module).into_iter().rev().map(|id| &modules[id]) {
            for entry in module.declaration.iter().chain(module.body.iter().filter(|body| body.index == 0)) {
                // A condition is compared when a lock follows its test; any other attribute has to stay as it is.
                let mut governing = entry.item().attributes.iter().filter(|it| it.governs_tests());
                let is_plain = governing.all(|it| matches!(&*it.path, "cfg" | "path"));
                found.parts.push(entry.part(if is_plain { PartKind::Placement } else { PartKind::Surroundings }));
                found.conditions.extend(cfg::conditions(entry.source(), entry.item()));
            }
        }
        found
    }

    /// Test-side code in the same program that runs before `main`, or replaces a symbol.
    fn ambient(&mut self, home: ModuleId) -> Vec<Arc<Part>> {
        let modules = &mut self.reach.resolver.modules;
        let mut roots = Vec::new();
        let mut searched = HashSet::new();
        for around in modules.ancestors(home) {
            let below = modules.descend(around, |modules, holder, entry| modules.is_test_side(holder, entry));
            for module in below.into_iter().filter(|module| searched.insert(*module)) {
                let scope = modules.scope(module);
                let marked = scope.entries.iter().filter(|it| it.item().is_ambient());
                roots.extend(
                    marked.filter(|it| modules.is_test_side(module, it)).map(|it| Node { module, entry: it.clone() }),
                );
            }
        }
        let mut closure = Closure::default();
        closure.parts.extend(roots.iter().map(|node| node.entry.part(PartKind::Ambient)));
        self.close(&mut closure, roots);
        closure.parts
    }

    fn test(&mut self, module: ModuleId, entry: &Entry, surroundings: &Surroundings) -> Result<SealedTest> {
        let (source, item) = (entry.source(), entry.item());
        let mut closure = Closure { parts: surroundings.parts.clone(), ..Closure::default() };
        closure.parts.push(entry.part(PartKind::Test));
        self.close(&mut closure, vec![Node { module, entry: entry.clone() }]);
        if closure.subjects.is_empty() {
            closure.subjects.extend(self.extensions.subjects(&mut self.reach.resolver, module, entry));
        }

        let conditions = [surroundings.conditions.clone(), cfg::conditions(source, item)].concat().join(" and ");
        closure.parts.extend(cfg::features(&conditions).map(|feature| self.feature(feature, &conditions)));
        let modules = &self.reach.resolver.modules;
        let full_path = format!("{}::{}", modules[module].path, item.name);
        let name = full_path.trim_start_matches("crate::");
        closure.parts.extend(data::parts(modules.tree, &self.package.dir, name, &closure.order)?);
        let strings = closure.order.iter().flat_map(|entry| &entry.mentions().strings);
        closure.subjects.extend(strings.filter_map(|text| text.strip_prefix("CARGO_BIN_EXE_")).map(str::to_owned));

        let has_cases = ["rstest", "test_case", "test_matrix", "apply"].iter().any(|name| item.has(name));
        let attributed = item.has("adversarial");
        Ok(SealedTest {
            name: item.path(),
            line: source.line(item),
            parts: closure.parts,
            attributed,
            condition: Some(conditions).filter(|conditions| !conditions.is_empty()),
            cases: case_count(item),
            selector: Selector { target: &self.target.flag(), name, has_cases, is_attributed: attributed }.to_string(),
            subjects: closure.subjects.into_iter().collect(),
        })
    }

    /// Whether a feature in a test's `conditions` is on by default. Turning it on is free where that runs more.
    fn feature(&self, name: &str, conditions: &str) -> Arc<Part> {
        let is_on = self.package.is_default_feature(name);
        let state = if is_on { "on by default" } else { "off by default" };
        let part = Part::fact(PartKind::Setting, &self.package.manifest_path(), format!("feature {name}"), state);
        Arc::new(Part { vouched: is_on && !conditions.contains("not("), ..part })
    }

    /// Adds what `roots` lead to. What only a harmless impl leads to comes last, and is free to add.
    fn close(&mut self, closure: &mut Closure, roots: Vec<Node>) {
        closure.entries.extend(roots.iter().map(|node| node.entry.clone()));
        closure.order.extend(roots.iter().map(|node| node.entry.clone()));
        let (mut pending, mut first_free) = (roots, None);
        while !pending.is_empty() {
            while let Some(node) = pending.pop() {
                self.visit(closure, node, &mut pending);
            }
            let reached = Reached { entries: &closure.entries, members: &closure.members };
            let mut near = Vec::new();
            for module in &closure.modules {
                near.extend(self.impls.near(&mut self.reach, *module, &reached));
            }
            near.retain(|(node, _)| !closure.nodes.contains(node));
            if near.iter().all(|(_, is_harmless)| *is_harmless) {
                first_free.get_or_insert(closure.parts.len());
            }
            let is_due = |(_, is_harmless): &(Node, bool)| first_free.is_some() || !is_harmless;
            pending.extend(near.into_iter().filter(is_due).map(|(node, _)| node));
        }
        for part in closure.parts.iter_mut().skip(first_free.unwrap_or(usize::MAX)) {
            Arc::make_mut(part).free_to_add = true;
        }
    }

    fn visit(&mut self, closure: &mut Closure, node: Node, pending: &mut Vec<Node>) {
        if !closure.nodes.insert(node.clone()) {
            return;
        }
        if closure.entries.insert(node.entry.clone()) {
            let part = self.support.entry(node.entry.clone()).or_insert_with(|| node.entry.part(PartKind::Support));
            closure.parts.push(Arc::clone(part));
            closure.order.push(node.entry.clone());
        }
        closure.modules.insert(node.module);
        closure.members.extend(node.entry.mentions().members.iter().cloned());
        for links in self.reach.links(&node).iter() {
            closure.parts.extend(links.parts.iter().cloned());
            closure.subjects.extend(links.subjects.iter().cloned());
            pending.extend(links.nodes.iter().cloned());
        }
    }
}
