//! Turns what a test reaches into its parts.

use super::ambient::Ambient;
use super::data::{self, Files};
use super::entry::Entry;
use super::module::Module;
use super::package::{Package, View};
use super::reach::{Reach, Reached};
use super::resolve::{Id, Item, Resolver, is_standard};
use super::source::{Declaration, Kind, Source};
use super::suite::Suite;
use super::uses::Target;
use super::{BUILT_WITH, MAIN_MAY_DECLINE};
use crate::error::Result;
use crate::paths;
use crate::seal::{FileSeal, Part, PartKind, SealedTest, among, data_folder};
use crate::tree::Tree;
use forge_lock::Digest;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

/// Parts of the paths of modules that are given a `t` to fail, and never skip it.
const NEVER_SKIP: [&str; 7] = ["testify", "gomock", "gomega", "matryer/is", "quicktest", "/assert", "/gold"];

/// What the tests of one folder share.
struct Folder {
    ambient: Ambient,
    suites: Vec<Suite>,
    parts: Parts,
}

/// Parts in an order that does not depend on the source's, each once.
#[derive(Default)]
struct Parts(BTreeMap<Key, Arc<Part>>);

type Key = (PartKind, String, String, Digest);

impl Parts {
    fn add(&mut self, part: &Arc<Part>) {
        let known = self.0.entry((part.kind, part.file.clone(), part.name.clone(), part.digest));
        let known = known.or_insert_with(|| Arc::clone(part));
        if known.free_to_add {
            *known = Arc::clone(part);
        }
    }

    /// Those that `shared` does not already hold as strictly.
    fn beyond(self, shared: &Self) -> Vec<Arc<Part>> {
        let is_held =
            |key: &Key, part: &Part| shared.0.get(key).is_some_and(|held| part.free_to_add || !held.free_to_add);
        self.0.into_iter().filter(|(key, part)| !is_held(key, part)).map(|(_, part)| part).collect()
    }
}

struct Sealer<'a> {
    resolver: Resolver<'a>,
    /// The file that is being sealed.
    file: &'a str,
    /// By declaration, and whether it is spare.
    parts: HashMap<(Id, bool), Arc<Part>>,
    data: HashMap<Id, Rc<Vec<Arc<Files>>>>,
}

pub fn seal(tree: &Tree, module: &Module, source: &Source) -> Result<FileSeal> {
    let file = &source.file;
    let dir = paths::parent(&file.path);
    let folder = tree.memo(&format!("{}\0{dir}", module.dir), |tree| Sealer::new(tree, module, dir, "")?.folder())?;
    let mut sealer = Sealer::new(tree, module, dir, &file.path)?;
    let package = Package::load(tree, dir, if file.is_external() { View::External } else { View::Internal })?;
    let mut seal = FileSeal { shared: folder.parts.0.values().cloned().collect(), ..FileSeal::default() };
    seal.shared.push(Arc::new(Part::fact(PartKind::Surroundings, &file.path, "package", &*file.package)));
    seal.shared.push(Arc::new(Part::fact(PartKind::Placement, &file.path, "module", format!("./{}", module.dir))));
    for test in Item::all(&package, &source.declarations) {
        let suites: Vec<&Suite> = match test.declaration.entry {
            Some(Entry::SuiteRunner) if folder.suites.iter().any(|suite| suite.runner.id() == test.id()) => continue,
            Some(Entry::Test | Entry::Fuzz | Entry::Example | Entry::SuiteRunner) => Vec::new(),
            Some(Entry::SuiteMethod) => folder.suites.iter().filter(|suite| suite.runs(&test)).collect(),
            _ => continue,
        };
        if test.declaration.entry == Some(Entry::SuiteMethod) && suites.is_empty() {
            let reason =
                "no test function passes this method's type to `suite.Run` directly; lock the one that runs it";
            seal.unseen.push((test.declaration.line, reason.to_owned()));
        } else {
            seal.tests.push(sealer.test(&folder, &test, &suites)?);
        }
    }
    Ok(seal)
}

impl<'a> Sealer<'a> {
    fn new(tree: &'a Tree, module: &'a Module, dir: &str, file: &'a str) -> Result<Self> {
        Ok(Self { resolver: Resolver::new(tree, module, dir)?, file, parts: HashMap::new(), data: HashMap::new() })
    }

    fn folder(mut self) -> Result<Folder> {
        let packages = self.resolver.packages().to_vec();
        let ambient = Ambient::of(&mut self.resolver, packages)?;
        let mut reach = Reach::default();
        reach.extend(&mut self.resolver, ambient.roots.iter().cloned())?;
        let mut parts = Parts::default();
        self.complete(&mut reach, &ambient, &mut parts)?;
        let roots: HashSet<Id> = ambient.roots.iter().map(Item::id).collect();
        self.collect(&reach, |item| roots.contains(&item.id()).then_some(PartKind::Ambient), None, &mut parts)?;
        ambient.parts.iter().for_each(|part| parts.add(part));
        Ok(Folder { suites: Suite::all(&mut self.resolver)?, ambient, parts })
    }

    fn test(&mut self, folder: &Folder, test: &Item, suites: &[&Suite]) -> Result<SealedTest> {
        let declaration = &*test.declaration;
        let runners: Vec<&Item> = suites.iter().map(|suite| &suite.runner).collect();
        let mut reach = Reach::within_suite(suites.iter().flat_map(|suite| &suite.types).map(Item::id));
        reach.extend(&mut self.resolver, runners.iter().copied().chain([test]).cloned())?;
        let mut parts = Parts::default();
        self.complete(&mut reach, &folder.ambient, &mut parts)?;
        let role = |item: &Item| match item.id() {
            id if id == test.id() => Some(PartKind::Test),
            id => runners.iter().any(|runner| runner.id() == id).then_some(PartKind::Surroundings),
        };
        let owners: Vec<&str> = runners.iter().chain([&test]).map(|item| item.declaration.name()).collect();
        self.collect(&reach, role, Some(&owners), &mut parts)?;
        if declaration.entry == Some(Entry::Fuzz) {
            let corpus = paths::join(&test.package.dir, &format!("testdata/fuzz/{}", declaration.name()));
            data_folder(self.resolver.tree, &corpus, "*")?.iter().for_each(|part| parts.add(part));
        }
        let changed = self.changed_variables(&reach)?;
        for Reached { item, .. } in reach.reached.iter().filter(|r| !r.is_spare && r.item.declaration.value.is_given) {
            // A variable that the test sets for itself is scratch space, which others may use too.
            if let Some(writers) = folder.ambient.writers.get(&item.id()).filter(|_| !changed.contains(&item.id())) {
                writers.iter().for_each(|part| parts.add(part));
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
        let subjects: BTreeSet<&String> = reach.reached.iter().flat_map(|reached| &reached.links.subjects).collect();
        Ok(SealedTest {
            name: match declaration.kind {
                Kind::Method => format!("{}.{}", declaration.receiver, declaration.name()),
                _ => declaration.name().to_owned(),
            },
            line: declaration.line,
            parts: parts.beyond(&folder.parts),
            attributed: false,
            condition: condition(declaration, &runners, &reach, folder),
            cases: declaration.subtests.count(rows),
            selector: if selectors.is_empty() { declaration.name().to_owned() } else { selectors.join(" ") },
            subjects: subjects.into_iter().cloned().collect(),
        })
    }

    /// Adds the start-up code that bears on what was reached, and then the spares.
    fn complete(&mut self, reach: &mut Reach, ambient: &Ambient, parts: &mut Parts) -> Result<()> {
        ambient.extensions.iter().for_each(|method| reach.offer(method.clone()));
        reach.extend(&mut self.resolver, [])?;
        let mut others: BTreeMap<String, Arc<Ambient>> = BTreeMap::new();
        let mut next = 0;
        while let Some(Reached { item, .. }) = reach.reached.get(next) {
            next += 1;
            let (id, package) = (item.id(), Arc::clone(&item.package));
            let mut roots = Vec::new();
            if !ambient.covered.contains(&package.dir) && !others.contains_key(&package.dir) {
                let (module, dir) = (self.resolver.module, &self.resolver.internal.dir);
                let other = self.resolver.tree.memo(&format!("{}\0{dir}\0{}", module.dir, package.dir), |tree| {
                    Ambient::of(&mut Resolver::new(tree, module, dir)?, vec![Arc::clone(&package)])
                })?;
                roots.extend(other.roots.iter().cloned());
                other.parts.iter().for_each(|part| parts.add(part));
                others.insert(package.dir.clone(), other);
            }
            for ambient in others.values().map(|other| &**other).chain([ambient]) {
                roots.extend(ambient.preparers.get(&id).into_iter().flatten().cloned());
            }
            reach.extend(&mut self.resolver, roots)?;
        }
        reach.add_spares(&mut self.resolver)
    }

    /// `role` gives the kind of the items that are more than support. `owners` are the names that the test runs under.
    fn collect(
        &mut self,
        reach: &Reach,
        role: impl Fn(&Item) -> Option<PartKind>,
        owners: Option<&[&str]>,
        parts: &mut Parts,
    ) -> Result<()> {
        let owners = owners.and_then(|owners| names_that_pick_files(reach, owners));
        let is_vendored = |item: &Item| format!("/{}", item.package.dir).contains("/vendor/");
        let originals = reach.reached.iter().filter(|reached| !is_vendored(&reached.item));
        let originals: HashSet<Digest> = originals.map(|reached| reached.item.declaration.digest).collect();
        for reached @ Reached { item, links, is_spare } in &reach.reached {
            let declaration = &*item.declaration;
            if is_vendored(item) && originals.contains(&declaration.digest) {
                continue;
            }
            let loosen = |part: Part| Arc::new(if *is_spare { part.free_to_add() } else { part });
            match role(item) {
                Some(kind) => parts.add(&Arc::new(declaration.part(kind))),
                None => {
                    let known = self.parts.entry((item.id(), *is_spare));
                    parts.add(known.or_insert_with(|| loosen(declaration.part(PartKind::Support))));
                }
            }
            if let Some(constraint) = &declaration.file.constraint {
                let part = Part::fact(PartKind::Surroundings, &declaration.file.path, "build constraint", constraint);
                parts.add(&loosen(part));
            }
            for (import, origin) in &links.imports {
                let file = if self.file.is_empty() { &declaration.file.path } else { self.file };
                parts.add(&loosen(Part::fact(PartKind::Binding, file, format!("import {import}"), origin).movable()));
            }
            for files in self.data(reached)?.iter() {
                files.read_by(owners.as_deref()).into_iter().for_each(|part| parts.add(part));
            }
        }
        Ok(())
    }

    fn data(&mut self, Reached { item, links, .. }: &Reached) -> Result<Rc<Vec<Arc<Files>>>> {
        if let Some(known) = self.data.get(&item.id()) {
            return Ok(Rc::clone(known));
        }
        let Resolver { tree, module, internal, .. } = &self.resolver;
        let implied = links.imports.keys().flat_map(|import| data::implied_paths(import)).copied();
        let mut found = Vec::new();
        for pattern in item.declaration.uses.paths.iter().map(String::as_str).chain(implied) {
            found.extend(data::named_by(tree, &[&internal.dir, &item.package.dir, &module.dir], pattern)?);
        }
        for pattern in &item.declaration.value.embeds {
            found.push(data::embedded(tree, &item.package.dir, pattern)?);
        }
        Ok(Rc::clone(self.data.entry(item.id()).or_insert(Rc::new(found))))
    }

    /// The variables that the reached code assigns to, or takes the address of.
    fn changed_variables(&mut self, reach: &Reach) -> Result<HashSet<Id>> {
        let mut changed = HashSet::new();
        for Reached { item, .. } in &reach.reached {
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

/// The test names whose data files the reached code reads, where it goes by name. `None` stands for all files.
fn names_that_pick_files<'a>(reach: &'a Reach, owners: &[&'a str]) -> Option<Vec<&'a str>> {
    let all_uses = || reach.reached.iter().map(|reached| &reached.item.declaration.uses);
    let asks_its_name = all_uses().any(|uses| uses.selected.contains("Name"));
    let mut imports = reach.reached.iter().flat_map(|reached| reached.links.imports.keys());
    let goes_by_name = asks_its_name || imports.any(|import| !data::implied_paths(import).is_empty());
    // Where a folder is listed, every file in it is read, whatever it is called.
    let lists_files =
        all_uses().flat_map(|uses| &uses.names).any(|name| among("ReadDir Glob Walk WalkDir", &name.name));
    let mentioned = all_uses().flat_map(|uses| &uses.paths).map(String::as_str).filter(|text| text.starts_with("Test"));
    (goes_by_name && !lists_files).then(|| owners.iter().copied().chain(mentioned).collect())
}

/// What may keep the test from running, in words.
fn condition(test: &Declaration, runners: &[&Item], reach: &Reach, folder: &Folder) -> Option<String> {
    let files = runners.iter().map(|runner| &runner.declaration.file).chain([&test.file]);
    let constraints = files.filter_map(|file| file.constraint.as_ref());
    let mut reasons: BTreeSet<String> = constraints.map(|constraint| format!("{BUILT_WITH}{constraint}")).collect();
    for Reached { item, links, .. } in &reach.reached {
        let uses = &item.declaration.uses;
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
    (!reasons.is_empty()).then(|| reasons.into_iter().collect::<Vec<_>>().join("; "))
}
