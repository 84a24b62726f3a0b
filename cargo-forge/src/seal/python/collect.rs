//! Finds the tests of a file as pytest collects them, and seals each.

use super::graph::{COMPUTED, FIXTURE, MARK, MODULE, Step, Vertex};
use super::imports::Imports;
use super::module::{Module, Place, Scope};
use super::provider::Provider;
use super::{Python, Trait, data, marks};
use crate::error::Result;
use crate::seal::core::data::Data;
use crate::seal::core::path::Reads;
use crate::seal::core::{self, Graph, Kind, Node, last_name};
use crate::seal::{FileSeal, Part, PartKind, SealedTest, among};
use crate::tree::Tree;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// Classes nested deeper than this can only be ones that inherit from the class around them.
const DEEPEST_CLASS: usize = 16;

/// What Django's test classes read or call on themselves, beyond what unittest's do.
const DJANGOS_MEMBERS: &str = "setUpTestData fixtures databases available_apps serialized_rollback reset_sequences \
    client client_class async_client async_client_class host port server_thread_class static_handler settings \
    modify_settings _overridden_settings _modified_settings _pre_setup _post_teardown _fixture_setup \
    _fixture_teardown _setup_and_call _databases_names _enter_atomics _rollback_atomics _assert_contains \
    _assert_form_error _assert_template_used _get_template_used _assertFooMessage _assert_raises_or_warns_cm \
    assertEqual assertNotEqual assertTrue assertFalse assertIn assertNotIn assertIs assertIsNone assertIsNotNone \
    assertRaises assertWarns assertGreater assertURLEqual assertHTMLEqual assertInHTML";

type Reach<'a> = core::Reach<'a, Vertex>;

/// Collects and seals the tests of one file.
pub struct Collector<'a> {
    pub tree: &'a Tree,
    pub python: &'a Python,
    pub imports: &'a Imports,
    pub module: &'a Arc<Module>,
    /// Why conftest hooks or the settings may leave out any test of this file.
    pub condition: Option<String>,
    pub may_be_ignored: bool,
    pub graph: Graph<Vertex>,
    pub data: Data<'a>,
    pub seal: FileSeal,
}

/// What the classes around a test add to it.
#[derive(Clone)]
struct Enclosure {
    prefix: String,
    parts: Vec<Arc<Part>>,
    cases: u32,
    guard: Option<String>,
    is_plain: bool,
    /// The line of the class, for a test that it inherits from another file.
    line: usize,
}

/// A class and its test-side bases, nearest first.
#[derive(Default)]
struct Lineage {
    classes: Vec<Place>,
    bindings: Vec<Arc<Part>>,
    is_test_case: bool,
    /// It has a base class that is neither test-side nor unittest's.
    is_opaque: bool,
    /// Such a base class is not Django's either.
    is_unknown: bool,
}

impl Collector<'_> {
    pub fn collect(mut self, shared: &Reach<'_>) -> Result<FileSeal> {
        let top =
            Enclosure { prefix: String::new(), parts: Vec::new(), cases: 1, guard: None, is_plain: true, line: 1 };
        let module = self.module;
        if self.python.is_unittest || !is_switched_off(&module.scope) {
            for name in self.imports.globals(self.tree, module)? {
                self.global(&name, shared, &top)?;
            }
        }
        self.seal.tests.sort_by_key(|test| test.line);
        self.seal.unseen.sort();
        Ok(self.seal)
    }

    fn walk<'r>(&mut self, outer: Option<&'r Reach<'r>>, start: Step) -> Result<Reach<'r>> {
        self.graph.walk(outer, start, |vertex| vertex.step(self.tree, self.imports))
    }

    fn global(&mut self, name: &str, shared: &Reach<'_>, top: &Enclosure) -> Result<()> {
        let module = self.module;
        let binder = module.scope.binder(name).map(|statement| Place::new(module, statement));
        let rivals = module.scope.named(name).iter().map(|statement| Place::new(module, statement));
        match binder {
            Some(place) if place.node().kind != Kind::Import => {
                // A later star import may replace it.
                let mut rivals: Vec<Place> = rivals.collect();
                if !module.scope.named("*").is_empty() {
                    rivals.extend(self.imports.definitions(self.tree, module, name)?);
                }
                self.entry(name, &place, &rivals, shared, top, false)
            }
            binder => {
                let definitions = self.imports.definitions(self.tree, module, name)?;
                let line = binder.as_ref().map_or(1, Place::line);
                let Some(place) = definitions.last().filter(|place| place.node().is_definition()) else {
                    return Ok(());
                };
                if binder.is_none() && (name.starts_with('_') || !place.module.scope.named("__all__").is_empty()) {
                    return Ok(());
                }
                let guard = binder.as_ref().and_then(guard_of);
                self.entry(name, place, &definitions, shared, &Enclosure { line, guard, ..top.clone() }, false)
            }
        }
    }

    /// Collects what `place` binds to `name`. `rivals` are all the statements that bind or change that name.
    fn entry(
        &mut self,
        name: &str,
        place: &Place,
        rivals: &[Place],
        outer: &Reach<'_>,
        around: &Enclosure,
        in_test_case: bool,
    ) -> Result<()> {
        let node = place.node();
        let is_test = if in_test_case { name.starts_with("test") } else { self.python.functions.matches(name) };
        let rivals = rivals.iter().filter(|rival| !Arc::ptr_eq(&rival.statement, &place.statement));
        let rivals = rivals.map(|rival| Vertex::Definition(rival.clone(), PartKind::Support));
        match node.kind {
            Kind::Function if is_test && marks::fixture(place).is_none() => {
                self.test(name, place, rivals, outer, around)
            }
            Kind::Class if !in_test_case => self.class(name, place, rivals, outer, around),
            Kind::Function | Kind::Class | Kind::Delete => Ok(()),
            _ => {
                let makes_code = node.walk().any(|node| node.is_definition() || node.kind == Kind::Lambda)
                    || node.assigned_value().is_some_and(|value| value.kind == Kind::Call || value.dotted().is_some());
                if makes_code
                    && (is_test || self.python.classes.matches(name))
                    && place.module.source.file == self.module.source.file
                {
                    self.seal.unseen.push((place.line(), "they are not made by a plain `def` or `class`"));
                }
                Ok(())
            }
        }
    }

    fn class(
        &mut self,
        name: &str,
        class: &Place,
        rivals: impl Iterator<Item = Vertex>,
        outer: &Reach<'_>,
        around: &Enclosure,
    ) -> Result<()> {
        let mut lineage = Lineage::default();
        self.trace(class, &mut lineage)?;
        let scopes = || lineage.classes.iter().map(|class| &class.statement.members);
        let is_pytest = !self.python.is_unittest;
        let switch = scopes().find(|scope| is_pytest && scope.binder("__test__").is_some());
        let has_constructor = scopes().any(|scope| scope.binder("__init__").or(scope.binder("__new__")).is_some());
        let is_named = (self.python.classes.matches(name) || switch.is_some()) && !has_constructor;
        let is_too_deep = around.prefix.matches("::").count() > DEEPEST_CLASS;
        // Under unittest, a base from elsewhere is there to make it a `TestCase`.
        lineage.is_test_case |=
            !is_pytest && lineage.is_unknown && scopes().flat_map(Scope::names).any(|it| it.starts_with("test"));
        if !(is_named || lineage.is_test_case)
            || switch.is_some_and(is_switched_off)
            || is_too_deep
            || is_abstract(&lineage)
        {
            return Ok(());
        }

        let is_test = |name: &str| name.starts_with("test") || self.python.functions.matches(name);
        let is_inherited = |name: &str| lineage.is_unknown || lineage.is_opaque && among(DJANGOS_MEMBERS, name);
        let mut start = Step::to(rivals);
        for class in lineage.classes.iter().rev() {
            let provider = Provider::of_class(class, is_inherited, is_test);
            provider.serve(&mut start);
            start.next.extend(provider.setup);
        }
        let reach = self.walk(Some(outer), start)?;
        let is_here = class.module.source.file == self.module.source.file;
        let inside = Enclosure {
            prefix: format!("{}{name}::", around.prefix),
            parts: [&around.parts[..], &lineage.bindings].concat(),
            cases: around.cases.saturating_mul(marks::cases(self.tree, self.imports, class)?),
            guard: guard_of(class).or_else(|| around.guard.clone()),
            is_plain: around.is_plain && !lineage.is_opaque && lineage.classes.iter().all(marks::only_marks),
            line: if is_here { class.line() } else { around.line },
        };
        for member in scopes().flat_map(Scope::names).collect::<BTreeSet<_>>() {
            let found = lineage.classes.iter().find_map(|class| Some((class, class.statement.members.binder(member)?)));
            let Some((owner, binder)) = found else { continue };
            let rivals: Vec<Place> =
                owner.statement.members.named(member).iter().map(|rival| owner.member(rival)).collect();
            self.entry(member, &owner.member(binder), &rivals, &reach, &inside, lineage.is_test_case)?;
        }
        Ok(())
    }

    /// Adds `class` and its bases. A base that several share comes after them all, as in Python's own order.
    fn trace(&mut self, class: &Place, lineage: &mut Lineage) -> Result<()> {
        let (mut seen, mut pending) = (HashSet::new(), vec![(class.clone(), false)]);
        while let Some((class, is_done)) = pending.pop() {
            if is_done {
                lineage.classes.push(class);
            } else if seen.insert(class.identity()) {
                pending.push((class.clone(), true));
                for base in class.node().signature() {
                    pending.extend(self.base(&class, base, lineage)?.into_iter().map(|base| (base, false)));
                }
            }
        }
        lineage.classes.reverse();
        Ok(())
    }

    fn base(&mut self, class: &Place, base: &Node, lineage: &mut Lineage) -> Result<Vec<Place>> {
        let base = base.children.first().filter(|_| base.kind == Kind::Index).unwrap_or(base);
        let Some(dotted) = base.dotted() else {
            (lineage.is_opaque, lineage.is_unknown) = (true, true);
            return Ok(Vec::new());
        };
        let mut definitions = self.imports.definitions(self.tree, &class.module, &dotted)?;
        definitions.retain(|place| !Arc::ptr_eq(&place.statement, &class.statement));
        let (classes, aliases): (Vec<_>, Vec<_>) =
            definitions.into_iter().partition(|place| place.node().kind == Kind::Class);
        let global = Vertex::Global(class.module.source.file.clone(), dotted);
        if aliases.is_empty() {
            lineage.bindings.extend(global.step(self.tree, self.imports)?.parts.iter().cloned());
        } else {
            lineage.bindings.extend(self.walk(None, Step::to([global]))?.parts());
        }
        if classes.is_empty() {
            let name = class.module.qualified(base).unwrap_or_default();
            lineage.is_test_case |= name.ends_with("TestCase");
            let is_opaque = !(name.starts_with("unittest.") || among("object ABC Generic", last_name(&name)));
            lineage.is_opaque |= is_opaque;
            lineage.is_unknown |= is_opaque && !["django.", "rest_framework."].iter().any(|it| name.starts_with(it));
        }
        Ok(classes)
    }

    fn test(
        &mut self,
        name: &str,
        place: &Place,
        rivals: impl Iterator<Item = Vertex>,
        outer: &Reach<'_>,
        around: &Enclosure,
    ) -> Result<()> {
        let is_expanded = |decorator: &Node| {
            let name = place.module.qualified(decorator.callee()).unwrap_or_default();
            name.ends_with("parameterized.expand") || name.starts_with("ddt.") || name.contains(".parameterized.")
        };
        if place.node().decorators().iter().any(is_expanded) {
            self.seal.unseen.push((place.line(), "a decorator turns a function into tests of other names"));
            return Ok(());
        }
        let direct =
            self.walk(Some(outer), Step::to(rivals.chain([Vertex::Statement(place.clone(), PartKind::Test)])))?;
        // Where a name is computed, any string in reach may be it.
        let mut computed = Step::default();
        for kind in ["", FIXTURE].into_iter().filter(|kind| direct.mentions(&format!("{kind}{COMPUTED}"))) {
            let words = direct.steps().flat_map(|step| &step.reads.words);
            computed.mentions.extend(words.map(|word| format!("{kind}{word}").into()));
        }
        let reach = self.walk(Some(&direct), computed)?;
        let (full_name, mut implied, mut snapshots) =
            (format!("{}{name}", around.prefix), Reads::default(), Vec::new());
        for fixture in reach.mentioned().filter_map(|name| name.strip_prefix(FIXTURE)) {
            snapshots.extend(data::of_fixture(self.tree, &self.module.source.file, &full_name, fixture, &mut implied)?);
        }
        let (data, doubts) = self.data.read_by(&reach, &[name], Some(&implied))?;
        let parts = [reach.parts(), around.parts.clone(), snapshots].concat();
        let guard = guard_of(place).or_else(|| around.guard.clone());
        let is_bound_once = !place.statement.owner.is_empty() || self.module.scope.named(name).len() <= 1;
        let traits = [
            (Trait::Plain, around.is_plain && is_bound_once && marks::only_marks(place) && place.node().text == name),
            (Trait::Guarded, guard.is_some()),
            (Trait::Ignorable, self.may_be_ignored),
        ];
        let words: Vec<&str> = traits.iter().filter(|(_, holds)| *holds).map(|(known, _)| known.word()).collect();
        let skips = reach.skips().map(str::to_owned);
        let deselected = || self.python.deselection(reach.mentioned().filter_map(|name| name.strip_prefix(MARK)));
        let mocked: HashSet<&String> = reach.steps().flat_map(|step| &step.mocked).collect();
        // A module that is named beside a mock is usually there to be patched.
        let subjects = reach.steps().flat_map(|step| &step.subjects).filter_map(|it| match it.strip_prefix(MODULE) {
            Some(module) => mocked.is_empty().then_some(module),
            None => (!mocked.contains(it)).then_some(it.as_str()),
        });
        self.seal.tests.push(SealedTest {
            name: full_name,
            line: if place.module.source.file == self.module.source.file { place.line() } else { around.line },
            parts,
            data,
            doubts,
            attributed: false,
            condition: guard.or(skips).or_else(deselected).or_else(|| self.condition.clone()),
            cases: around.cases.saturating_mul(marks::cases(self.tree, self.imports, place)?),
            selector: words.join(" "),
            subjects: subjects.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect(),
        });
        Ok(())
    }
}

fn guard_of(place: &Place) -> Option<String> {
    let (condition, holds) = place.statement.guards.last()?;
    Some(format!("{} {}", if *holds { "if" } else { "unless" }, place.module.source.quote(condition)))
}

/// `__test__ = False`.
fn is_switched_off(scope: &Scope) -> bool {
    scope
        .binder("__test__")
        .and_then(|binder| binder.node.assigned_value())
        .is_some_and(|value| value.is(Kind::Token, "False"))
}

/// pytest does not collect a class that still has an abstract method.
fn is_abstract(lineage: &Lineage) -> bool {
    let scopes = || lineage.classes.iter().map(|class| &class.statement.members);
    let bases = lineage.classes.iter().flat_map(|class| class.node().signature());
    let has_abc = bases.flat_map(Node::walk).any(|base| base.text.starts_with("ABC"));
    let nearest = |name| scopes().find_map(|scope| scope.binder(name));
    let members = scopes().flat_map(Scope::names).filter_map(nearest);
    let mut decorators = members.flat_map(|member| member.node.decorators());
    has_abc && decorators.any(|decorator| decorator.callee_name() == "abstractmethod")
}
