//! Builds each test's list of parts from the code that it reaches.

use super::ambient::Ambient;
use super::entry::Entry;
use super::module::Module;
use super::package::{Package, View};
use super::reach::{self, Reach, Setting, Step, Vertex};
use super::resolve::{Id, Item, Resolver, is_standard};
use super::source::{Declaration, GoFile, Kind};
use super::suite::Suite;
use super::uses::Target;
use super::{BUILT_WITH, MAIN_MAY_DECLINE};
use crate::error::Result;
use crate::paths;
use crate::seal::core::Graph;
use crate::seal::core::data::Data;
use crate::seal::{FileSeal, Part, PartKind, SealedTest};
use crate::tree::Tree;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// Parts of the paths of modules that are given a `t` to fail, and never skip it.
const NEVER_SKIP: [&str; 7] = ["testify", "gomock", "gomega", "matryer/is", "quicktest", "/assert", "/gold"];

/// What the tests of one folder share.
struct Folder {
    ambient: Ambient,
    suites: Vec<Suite>,
    parts: Vec<Arc<Part>>,
}

impl Folder {
    fn of(tree: &Tree, module: &Module, dir: &str) -> Result<Self> {
        let mut resolver = Resolver::new(tree, module, dir)?;
        let packages = resolver.packages().to_vec();
        let (ambient, suites) = (Ambient::of(&mut resolver, packages)?, Suite::all(&mut resolver)?);
        let roots = ambient.roots.iter().map(|root| Vertex::Code(root.clone(), PartKind::Ambient));
        let start = Step { parts: ambient.parts.clone(), ..Step::to(roots) };
        let setting = Setting { covered: Some(&ambient.covered), ..Setting::default() };
        let reach =
            Graph::default().walk(None, with_ambient(start, &ambient), |it| setting.expand(&mut resolver, it))?;
        let file = paths::join(dir, "main_test.go");
        let parts = without_vendored_copies(Data::new(tree, &module.dir, &file).with_parts_of(&reach, &[], None)?.0);
        Ok(Self { ambient, suites, parts })
    }
}

fn with_ambient(start: Step, ambient: &Ambient) -> Step {
    reach::preparing(reach::offering(start, ambient.extensions.iter().cloned()), ambient)
}

/// `go mod vendor` may add a copy of a helper, which changes nothing while it equals the original.
fn without_vendored_copies(mut parts: Vec<Arc<Part>>) -> Vec<Arc<Part>> {
    let originals: HashSet<_> = parts.iter().filter(|part| !is_vendored(part)).map(|part| part.digest).collect();
    parts.retain(|part| !is_vendored(part) || !originals.contains(&part.digest));
    parts
}

fn is_vendored(part: &Part) -> bool {
    part.file.starts_with("vendor/") || part.file.contains("/vendor/")
}

struct Sealer<'a> {
    resolver: Resolver<'a>,
    setting: Setting<'a>,
    graph: Graph<Vertex>,
    data: Data<'a>,
}

pub fn seal(tree: &Tree, module: &Module, source: &GoFile) -> Result<FileSeal> {
    let file = &*source.file.source.file;
    let dir = paths::parent(file);
    let folder = tree.memo(&format!("{}\0{dir}", module.dir), |tree| Folder::of(tree, module, dir))?;
    let suites = folder.suites.iter().flat_map(|suite| &suite.types).map(Item::id).collect();
    let mut sealer = Sealer {
        resolver: Resolver::new(tree, module, dir)?,
        setting: Setting { file, covered: Some(&folder.ambient.covered), suites },
        graph: Graph::default(),
        data: Data::new(tree, &module.dir, file),
    };
    let package = Package::load(tree, dir, if source.file.is_external() { View::External } else { View::Internal })?;
    let mut seal = FileSeal { shared: folder.parts.clone(), ..FileSeal::default() };
    seal.shared.push(Arc::new(Part::fact(PartKind::Surroundings, file, "package", &*source.file.package)));
    seal.shared.push(Arc::new(Part::fact(PartKind::Placement, file, "module", format!("./{}", module.dir))));
    for test in Item::all(&package, &source.declarations) {
        let suites: Vec<&Suite> = match test.declaration.entry {
            Some(Entry::SuiteRunner) if folder.suites.iter().any(|suite| suite.runner.id() == test.id()) => continue,
            Some(Entry::Test | Entry::Fuzz | Entry::Example | Entry::SuiteRunner) => Vec::new(),
            Some(Entry::SuiteMethod) => folder.suites.iter().filter(|suite| suite.runs(&test)).collect(),
            _ => continue,
        };
        if test.declaration.entry == Some(Entry::SuiteMethod) && suites.is_empty() {
            let reason = "no test function passes their type to `suite.Run` directly, so lock the one that runs them";
            seal.unseen.push((test.declaration.line(), reason));
        } else {
            seal.tests.push(sealer.test(&folder, &test, &suites)?);
        }
    }
    Ok(seal)
}

impl Sealer<'_> {
    fn test(&mut self, folder: &Folder, test: &Item, suites: &[&Suite]) -> Result<SealedTest> {
        let declaration = &*test.declaration;
        let runners: Vec<&Item> = suites.iter().map(|suite| &suite.runner).collect();
        let around = runners.iter().map(|runner| Vertex::Code(Item::clone(runner), PartKind::Surroundings));
        let start = with_ambient(Step::to(around.chain([Vertex::Code(test.clone(), PartKind::Test)])), &folder.ambient);
        let reach = self.graph.walk(None, start, |vertex| self.setting.expand(&mut self.resolver, vertex))?;
        let names: Vec<&str> = runners.iter().chain([&test]).map(|item| item.declaration.name()).collect();
        let (mut data, doubts) = self.data.read_by(&reach, &names, None)?;
        if data.parts().iter().any(|part| is_vendored(part)) {
            data = Arc::new(crate::seal::DataSet::new(without_vendored_copies(data.parts().to_vec())));
        }
        let mut parts = reach.parts();
        let changed = self.changed_variables(&reach)?;
        for (item, _) in reach::items(&reach).filter(|(item, is_spare)| !is_spare && item.declaration.value.is_given) {
            // A variable that the test sets for itself is scratch space, which others may use too.
            if let Some(writers) = folder.ambient.writers.get(&item.id()).filter(|_| !changed.contains(&item.id())) {
                parts.extend(writers.iter().cloned());
            }
        }
        let rows = |table: &str| match Item::all(&test.package, test.package.named(table)).collect::<Vec<_>>()[..] {
            [ref only] if !changed.contains(&only.id()) && !folder.ambient.writers.contains_key(&only.id()) => {
                only.declaration.value.rows.unwrap_or(0)
            }
            _ => 0,
        };
        let mut selectors: Vec<String> =
            runners.iter().map(|runner| format!("{}/{}", runner.declaration.name(), declaration.name())).collect();
        selectors.sort();
        selectors.dedup();
        let subjects: BTreeSet<&String> = reach.steps().flat_map(|step| &step.subjects).collect();
        Ok(SealedTest {
            name: match declaration.kind {
                Kind::Method => format!("{}.{}", declaration.receiver, declaration.name()),
                _ => declaration.name().to_owned(),
            },
            line: declaration.line(),
            parts: without_vendored_copies(parts),
            data,
            doubts,
            attributed: false,
            condition: condition(&mut self.resolver, declaration, &runners, &reach, folder)?,
            cases: declaration.subtests.count(rows),
            selector: if selectors.is_empty() { declaration.name().to_owned() } else { selectors.join(" ") },
            subjects: subjects.into_iter().cloned().collect(),
        })
    }

    /// The variables that the reached code assigns to, or takes the address of.
    fn changed_variables(&mut self, reach: &Reach) -> Result<HashSet<Id>> {
        let mut changed = HashSet::new();
        for (item, _) in reach::items(reach) {
            let uses = &item.declaration.uses;
            let assigned = uses.effects.iter().filter_map(|effect| match &effect.target {
                Target::Variable(name) => Some(name),
                _ => None,
            });
            for name in assigned.chain(&uses.lent) {
                changed.extend(self.resolver.find(item, name, false)?.iter().map(Item::id));
            }
        }
        Ok(changed)
    }
}

/// What may keep the test from running, in words.
fn condition(
    resolver: &mut Resolver<'_>,
    test: &Declaration,
    runners: &[&Item],
    reach: &Reach,
    folder: &Folder,
) -> Result<Option<String>> {
    let files = runners.iter().map(|runner| &runner.declaration.file).chain([&test.file]);
    let constraints = files.filter_map(|file| file.constraint.as_ref());
    let mut reasons: BTreeSet<String> = constraints.map(|constraint| format!("{BUILT_WITH}{constraint}")).collect();
    for (item, _) in reach::items(reach) {
        let (uses, links) = (&item.declaration.uses, resolver.links(item)?);
        if ["Skip", "Skipf", "SkipNow"].iter().any(|name| uses.selected.contains(*name)) {
            reasons.insert("unless it skips itself".to_owned());
        }
        for callee in &uses.given_t {
            let asserts = NEVER_SKIP.iter().any(|library| callee.package.contains(library));
            let is_unseen = links.foreign.contains(callee) && !is_standard(&callee.package) && !asserts;
            if is_unseen || links.subjects.contains(&callee.name) {
                reasons.insert(format!("unless {} skips it", callee.name));
            }
        }
    }
    reasons.extend(folder.ambient.may_decline.then(|| MAIN_MAY_DECLINE.to_owned()));
    Ok((!reasons.is_empty()).then(|| reasons.into_iter().collect::<Vec<_>>().join("; ")))
}
