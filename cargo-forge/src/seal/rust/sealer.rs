//! Finds where a file is in a target, and gathers the parts of each of its tests.

use super::extensions::Extensions;
use super::file::{Entry, File};
use super::modules::{ModuleId, Modules};
use super::package::{Package, Target};
use super::reach::{Linker, ScopedItem, Step, Vertex};
use super::resolve::Resolver;
use super::selector::Selector;
use super::{cfg, data};
use crate::config::Config;
use crate::error::Result;
use crate::seal::core::data::Data;
use crate::seal::core::{Graph, Reach};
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
        seal.unseen.push((file.source.line(first), reason));
        return modules.any_fault().map_or(Ok(seal), Err);
    };
    let resolver = Resolver::new(modules, !Config::load(tree)?.seal.test_side.is_empty());
    let mut sealer = Sealer {
        linker: Linker::new(resolver, home),
        graph: Graph::default(),
        data: Data::new(tree, project, path),
        extensions: Extensions::default(),
        package,
        target,
    };
    seal.shared = sealer.ambient(home)?;
    let placement = Part::fact(PartKind::Placement, &sealer.package.manifest_path(), "target", sealer.target.flag());
    seal.shared.push(Arc::new(placement));
    let is_here = |_: &Modules<'_>, _, entry: &Entry| entry.file.path == path && entry.item().body.is_some();
    let mut places: HashMap<String, usize> = HashMap::new();
    for module in sealer.linker.resolver.modules.descend(home, is_here) {
        let (scope, surroundings) = (sealer.linker.resolver.modules.scope(module), sealer.surroundings(module));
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
    let resolver = &sealer.linker.resolver;
    resolver.faulty.first().and_then(|id| resolver.modules[*id].fault.clone()).map_or(Ok(seal), Err)
}

fn merge(test: &mut SealedTest, variant: SealedTest) {
    test.parts.extend(variant.parts_and_data().filter(|part| part.kind != PartKind::Test).cloned());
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
fn written_by_macros(source: &Source) -> Vec<(usize, &'static str)> {
    let marks_a_test = |at: usize| matches!(source.at(at), "test" | "adversarial") && source.at(at + 1) == "]";
    let of_kind = |kind: ItemKind| source.items.iter().filter(move |item| item.kind == kind);
    let writers: HashSet<&str> =
        of_kind(ItemKind::MacroRules).filter(|it| it.tokens.clone().any(marks_a_test)).map(|it| &*it.name).collect();
    let calls =
        of_kind(ItemKind::Invocation).filter(|it| writers.contains(&*it.name) || it.tokens.clone().any(marks_a_test));
    calls.map(|call| (source.line(call), "a macro writes them")).collect()
}

struct Sealer<'a> {
    linker: Linker<'a>,
    graph: Graph<Vertex>,
    data: Data<'a>,
    extensions: Extensions,
    package: Arc<Package>,
    target: Target,
}

#[derive(Default)]
struct Surroundings {
    parts: Vec<Arc<Part>>,
    conditions: Vec<String>,
}

impl Sealer<'_> {
    fn surroundings(&self, module: ModuleId) -> Surroundings {
        let (modules, mut found) = (&self.linker.resolver.modules, Surroundings::default());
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
    fn ambient(&mut self, home: ModuleId) -> Result<Vec<Arc<Part>>> {
        let modules = &mut self.linker.resolver.modules;
        let mut roots = Vec::new();
        let mut searched = HashSet::new();
        for around in modules.ancestors(home) {
            let below = modules.descend(around, |modules, holder, entry| modules.is_test_side(holder, entry));
            for module in below.into_iter().filter(|module| searched.insert(*module)) {
                let scope = modules.scope(module);
                let marked = scope.entries.iter().filter(|it| it.item().is_ambient());
                roots.extend(
                    marked
                        .filter(|it| modules.is_test_side(module, it))
                        .map(|it| ScopedItem { module, entry: it.clone() }),
                );
            }
        }
        let reach = self.walk(roots.into_iter().map(|node| Vertex::Code(node, PartKind::Ambient)))?;
        Ok(self.data.with_parts_of(&reach, &[], None)?.0)
    }

    fn walk(&mut self, roots: impl IntoIterator<Item = Vertex>) -> Result<Reach<'static, Vertex>> {
        self.graph.walk(None, Step::to(roots), |vertex| self.linker.expand(vertex, &self.package.dir))
    }

    fn test(&mut self, module: ModuleId, entry: &Entry, surroundings: &Surroundings) -> Result<SealedTest> {
        let (source, item) = (entry.source(), entry.item());
        let reach = self.walk([Vertex::Code(ScopedItem { module, entry: entry.clone() }, PartKind::Test)])?;
        let (data, doubts) = self.data.read_by(&reach, &[&item.name], None)?;
        let mut parts = reach.parts();
        let mut subjects: BTreeSet<String> = reach.steps().flat_map(|step| step.subjects.clone()).collect();
        if subjects.is_empty() {
            subjects.extend(self.extensions.subjects(&mut self.linker.resolver, module, entry));
        }
        let conditions = [surroundings.conditions.clone(), cfg::conditions(source, item)].concat().join(" and ");
        parts.extend(
            surroundings
                .parts
                .iter()
                .cloned()
                .chain(cfg::features(&conditions).map(|it| self.feature(it, &conditions))),
        );
        let modules = &self.linker.resolver.modules;
        let full_path = format!("{}::{}", modules[module].path, item.name);
        let name = full_path.trim_start_matches("crate::");
        let entries: Vec<&Entry> = reach
            .vertices()
            .filter_map(|(it, _)| if let Vertex::Code(node, _) = it { Some(&node.entry) } else { None })
            .collect();
        parts.extend(data::snapshots(modules.tree, name, &entries)?);
        let strings = entries.iter().flat_map(|entry| &entry.mentions().strings);
        subjects.extend(strings.filter_map(|text| text.strip_prefix("CARGO_BIN_EXE_")).map(str::to_owned));
        let has_cases = ["rstest", "test_case", "test_matrix", "apply"].iter().any(|name| item.has(name));
        let attributed = item.has("adversarial");
        Ok(SealedTest {
            name: item.path(),
            line: source.line(item),
            parts,
            data,
            doubts,
            attributed,
            condition: Some(conditions).filter(|conditions| !conditions.is_empty()),
            cases: case_count(item),
            selector: Selector { target: &self.target.flag(), name, has_cases, is_attributed: attributed }.to_string(),
            subjects: subjects.into_iter().collect(),
        })
    }

    /// Whether a feature in a test's `conditions` is on by default. Turning it on is free where that runs more.
    fn feature(&self, name: &str, conditions: &str) -> Arc<Part> {
        let is_on = self.package.is_default_feature(name);
        let state = if is_on { "on by default" } else { "off by default" };
        let part = Part::fact(PartKind::Setting, &self.package.manifest_path(), format!("feature {name}"), state);
        Arc::new(Part { vouched: is_on && !conditions.contains("not("), ..part })
    }
}
