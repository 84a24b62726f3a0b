//! The dependency graph of Go test code: a declaration leads to the code that it names, to its type's methods, and to
//! start-up code.

use super::ambient::Ambient;
use super::package::Package;
use super::resolve::{Id, Item, Resolver};
use super::source::Kind;
use crate::error::Result;
use crate::seal::compare::steps_of;
use crate::seal::core::{self, Name};
use crate::seal::{Part, PartKind, among};
use std::collections::HashSet;
use std::sync::Arc;

/// Methods that take effect without being named: testify's hooks, and those that libraries look for.
const CALLED_UNSEEN: &str = "SetupSuite SetupTest SetupSubTest BeforeTest AfterTest TearDownSubTest TearDownTest \
    TearDownSuite HandleStats T SetT SetS Equal Compare Is As Unwrap Error String GoString Format Matches MarshalJSON \
    UnmarshalJSON MarshalText UnmarshalText Errorf Fatal Fatalf Fail FailNow Failed Generate";

/// A node of that graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Vertex {
    Code(Item, PartKind),
    /// The start-up code of the helper package that holds this declaration, which is its first.
    Startup(Item),
}

pub type Step = core::Step<Vertex>;
pub type Reach = core::Reach<'static, Vertex>;

pub fn support(item: &Item) -> Vertex {
    Vertex::Code(item.clone(), PartKind::Support)
}

/// The declarations in `reach`, each with whether it is spare: sealed because it may run, although nothing names it.
pub fn items(reach: &Reach) -> impl Iterator<Item = (&Item, bool)> {
    reach.vertices().filter_map(|(vertex, is_spare)| match vertex {
        Vertex::Code(item, _) => Some((item, is_spare)),
        Vertex::Startup(_) => None,
    })
}

/// A name that stands for "this declaration was reached", so that other code can be offered under it.
fn reached((file, start): &Id) -> Name {
    format!("{start} {file}").into()
}

/// Adds `methods` to `step`. Each is reached once some reached code calls a method of its name.
pub fn offering(mut step: Step, methods: impl IntoIterator<Item = Item>) -> Step {
    let (unseen, named): (Vec<Item>, Vec<Item>) =
        methods.into_iter().partition(|it| among(CALLED_UNSEEN, it.declaration.name()));
    step.next.extend(unseen.iter().map(support));
    step.offering(named.iter().map(|method| (method.declaration.name(), support(method))))
}

/// Adds the start-up code of `ambient` that bears on a variable, for when that variable is reached.
pub fn preparing(step: Step, ambient: &Ambient) -> Step {
    let preparers =
        ambient.preparers.iter().flat_map(|(id, code)| code.iter().map(|item| (reached(id), support(item))));
    step.offering(preparers)
}

/// The context that all the tests of one file share while the graph is walked.
#[derive(Default)]
pub struct Setting<'a> {
    /// The test file. The parts that record where imports lead are attributed to it.
    pub file: &'a str,
    /// The folders whose start-up code is known already. Without them, none is followed.
    pub covered: Option<&'a HashSet<String>>,
    /// The types of testify's suites, whose methods are only ever called by name.
    pub suites: HashSet<Id>,
}

impl Setting<'_> {
    pub fn expand(&self, resolver: &mut Resolver<'_>, vertex: &Vertex) -> Result<Step> {
        match vertex {
            Vertex::Code(item, kind) => self.code(resolver, item, *kind),
            Vertex::Startup(first) => startup(resolver, &first.package),
        }
    }

    fn code(&self, resolver: &mut Resolver<'_>, item: &Item, kind: PartKind) -> Result<Step> {
        let (links, Item { package, declaration }) = (resolver.links(item)?, item);
        let (file, selected) = (&declaration.file, &declaration.uses.selected);
        let mut step = Step::to(links.support.iter().map(support));
        step.spare.extend(links.possible.iter().map(support));
        step.mentions.extend(selected.iter().map(|name| name.as_str().into()).chain([reached(&item.id())]));
        for called in selected.iter().filter(|name| name.starts_with("Test")) {
            step.next.extend(Item::all(package, package.test_methods_named(called)).map(|method| support(&method)));
        }
        if self.covered.is_some_and(|covered| !covered.contains(&package.dir)) {
            step.next.extend(Item::all(package, package.declarations().take(1)).map(Vertex::Startup));
        }
        let constraint = file
            .constraint
            .iter()
            .map(|it| Part::fact(PartKind::Surroundings, &file.source.file, "build constraint", it));
        let charged = if self.file.is_empty() { &file.source.file } else { self.file };
        let imports = links.imports.iter().map(|(path, to)| {
            let steps = if to.starts_with("./") { steps_of("", to) } else { vec![to.clone()] };
            Part::fact(PartKind::Binding, charged, format!("import {path}"), to).movable().linking(path, steps, false)
        });
        step.parts = [declaration.part(kind)].into_iter().chain(constraint).chain(imports).map(Arc::new).collect();
        step.subjects = links.subjects.iter().cloned().collect();
        step.reads = Arc::new(declaration.reads(&resolver.module.dir, links.imports.keys()));
        if declaration.kind != Kind::Type {
            return Ok(step);
        }
        let is_suite = self.suites.contains(&item.id());
        let tests = if is_suite { &[] } else { package.test_methods(declaration.name()) };
        let methods: Vec<Item> = Item::all(package, package.methods(declaration.name()).iter().chain(tests)).collect();
        step.spare.extend(methods.iter().filter(|_| !is_suite).map(support));
        Ok(offering(step, methods))
    }
}

fn startup(resolver: &Resolver<'_>, package: &Arc<Package>) -> Result<Step> {
    let (module, dir) = (resolver.module, &resolver.internal.dir);
    let ambient = resolver.tree.memo(&format!("{}\0{dir}\0{}", module.dir, package.dir), |tree| {
        Ambient::of(&mut Resolver::new(tree, module, dir)?, vec![Arc::clone(package)])
    })?;
    Ok(preparing(Step { parts: ambient.parts.clone(), ..Step::to(ambient.roots.iter().map(support)) }, &ambient))
}
