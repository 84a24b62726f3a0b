//! Cutting a file into units.

use super::ast::{Kind, Node};
use super::effects::{self, Effects};
use super::harmless::{self, Weight};
use super::loads::{self, Load};
use super::mentions::{self, INCLUDED_TESTS, INHERITED_TESTS, Mentions};
use super::places::Origin;
use super::roles::{self, Context, Home};
use super::unit::{Form, Unit};
use super::words::{self, EXTENSION_POINTS, NESTED_INCLUSIONS};
use super::{Dialect, Layout, lower};
use crate::error::{Error, Result};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub struct Outline {
    pub file: String,
    pub units: Vec<Unit>,
    pub loads: Vec<Load>,
    /// Lines that define tests in a way that no unit stands for.
    pub unseen: Vec<usize>,
    /// Why the file could not be read as Ruby. Its one unit is then its exact text.
    pub error: Option<Error>,
}

impl Outline {
    pub fn of(tree: &Tree, layout: &Layout, file: &str) -> Result<Arc<Self>> {
        tree.memo(&format!("{:?}\0{}\0{file}", layout.dialect, layout.project), |tree| {
            let parsed =
                tree.text(file).map(Option::unwrap_or_default).and_then(|text| Ok((lower::parse(file, &text)?, text)));
            let (program, text) = match parsed {
                Ok(parsed) => parsed,
                Err(error) => return Ok(Self::unreadable(file, &tree.bytes(file)?.unwrap_or_default(), error)),
            };
            let origin = Origin { file, project: &layout.project };
            let is_foreign = |path: &[&str]| layout.is_foreign(tree, path);
            let effects = Effects::of(&program, layout.dialect, &is_foreign);
            let (units, unseen) = (Vec::new(), Vec::new());
            let mut cutter = Cutter {
                origin,
                text: &text,
                dialect: layout.dialect,
                effects: &effects,
                is_foreign: &is_foreign,
                units,
                unseen,
            };
            cutter.statements(&program.children, &Context::default());
            let Cutter { mut units, unseen, .. } = cutter;
            settle_titles(&mut units);
            Ok(Self { file: file.to_owned(), units, loads: loads::loads(&program, origin), unseen, error: None })
        })
    }

    fn unreadable(file: &str, bytes: &[u8], error: Error) -> Self {
        let digest = Digest::of(String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
        let part = Part::fact(PartKind::Ambient, file, "text that does not parse", digest.to_string());
        let units = vec![Unit { part: Some(Arc::new(part)), always: true, ..Unit::default() }];
        Self { file: file.to_owned(), units, loads: Vec::new(), unseen: Vec::new(), error: Some(error) }
    }

    /// The units around the unit `index`, from the inside out.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.units[index].parent, |index| self.units[*index].parent)
    }
}

struct Cutter<'a> {
    origin: Origin<'a>,
    text: &'a Arc<str>,
    dialect: Dialect,
    effects: &'a Effects<'a>,
    is_foreign: &'a dyn Fn(&[&str]) -> bool,
    units: Vec<Unit>,
    unseen: Vec<usize>,
}

impl Cutter<'_> {
    fn statements(&mut self, statements: &[Node], context: &Context) {
        let mut is_private = false;
        for node in statements {
            if node.commands(&["private", "protected", "public"]) && node.arguments().is_empty() {
                is_private = node.text != "public";
            } else if !(is_private && node.kind == Kind::Def && self.is_test(node, context)) {
                self.statement(node, context);
            }
        }
    }

    fn is_test(&self, node: &Node, context: &Context) -> bool {
        let is_lent_group = context.home == Home::Shared && words::is_group(node);
        let may_hold = matches!(context.home, Home::Group | Home::TestClass | Home::Shared)
            || (context.home == Home::Module && self.dialect == Dialect::Minitest);
        is_lent_group || (may_hold && (words::is_example(node, self.dialect) || node.commands(NESTED_INCLUSIONS)))
    }

    fn statement(&mut self, node: &Node, context: &Context) {
        let configures = node.calls(&["configure"]) && node.is_called_on(&["RSpec"]);
        let defines_factories = node.calls(&["define"]) && node.is_called_on(&["FactoryBot"]);
        if self.is_test(node, context) {
            self.test(node, context);
        } else if words::is_group(node) || words::is_shared_group(node) {
            self.group(node, context);
        } else if node.is(Kind::Class, "<<") && node.children[0].is(Kind::Other, "self") {
            self.statements(node.body(), &Context { is_singleton: true, ..context.clone() });
        } else if matches!(node.kind, Kind::Class | Kind::Module) && node.text.is_empty() {
            self.class(node, context);
        } else if node.block().is_some() && (configures || defines_factories) {
            self.statements(node.body(), &Context { home: Home::Configuration, scope: None, ..context.clone() });
        } else if node.calls(&["expect_with", "mock_with"]) && harmless::weigh(node) == Weight::Stricter {
            self.statements(node.body(), context);
        } else if harmless::weigh(node) != Weight::Harmless && !self.wrapper(node, context) {
            let mut unit = roles::statement(node, context, self.effects, self.dialect, self.origin.file);
            let kind = match (unit.disturbs || unit.configures, unit.always) {
                (true, _) => PartKind::Ambient,
                (false, true) => PartKind::Surroundings,
                (false, false) => PartKind::Support,
            };
            let part = self.part(kind, node, context, &roles::label(node), node.digest());
            unit.part = Some(Arc::new(Part { free_to_add: harmless::weigh(node) == Weight::Stricter, ..part }));
            self.push(unit, node, context, &node.label());
        }
    }

    fn test(&mut self, node: &Node, context: &Context) {
        let is_lent = matches!(context.home, Home::Shared | Home::Module);
        let mut label = roles::title(node);
        if label.is_empty() {
            label = format!("{} [{}]", node.text, node.digest().prefix(8));
        }
        let method = if node.commands(&["define_method"]) {
            node.first_literal()
        } else {
            (node.kind == Kind::Def).then_some(&*node.text)
        };
        let owner = if context.home == Home::Group {
            format!("{} {}", self.origin.file, context.title)
        } else {
            context.path.join("::")
        };
        let unit = Unit {
            form: if is_lent { Form::Lent } else { Form::Example },
            part: Some(Arc::new(self.part(PartKind::Support, node, context, &label, node.digest()))),
            scope: context.scope,
            weak_keys: vec![if is_lent { INCLUDED_TESTS } else { INHERITED_TESTS }.to_owned()],
            global_keys: roles::changed_by_test(node, self.effects, self.origin.file),
            claim: method.map(|method| format!("{owner}#{method}")),
            condition: roles::metadata_condition(node),
            disturbs: self.effects.disturbs(node) || self.effects.patches_for_good(node),
            ..Unit::default()
        };
        self.push(unit, node, context, &label);
    }

    fn group(&mut self, node: &Node, context: &Context) {
        let mut header = node.with_body(Vec::new());
        header.children[0] = Node { kind: Kind::Absent, text: String::new(), ..header.holding(Vec::new()) };
        let mut unit = Unit {
            form: Form::Group,
            scope: context.scope,
            condition: roles::metadata_condition(node),
            ..Unit::default()
        };
        if let Some(name) =
            node.arguments().first().filter(|_| words::is_shared_group(node)).map(mentions::shared_group)
        {
            unit.keys = node.tags().map(mentions::tag).chain([name.clone()]).collect();
            unit.always = node.tags().any(|tag| words::DERIVED_TAGS.contains(&tag));
            unit.scope = unit.scope.filter(|_| matches!(context.home, Home::Group | Home::Shared));
            unit.claim = unit.scope.is_none().then(|| name.clone());
            unit.form = Form::Shared(name);
        }
        let home = if unit.form == Form::Group { Home::Group } else { Home::Shared };
        let label = Some(roles::title(node)).filter(|title| !title.is_empty()).unwrap_or_else(|| node.text.clone());
        let index = self.header(unit, &header, context, &label, header.digest());
        self.statements(node.body(), &context.inside(index, home, &label));
    }

    fn class(&mut self, node: &Node, context: &Context) {
        let written = node.children[0].constant_path();
        let name = written.last().copied().unwrap_or_default();
        let is_absolute = written.len() == 1 && !node.children[0].children.is_empty();
        let outer = context.path.iter().filter(|_| !is_absolute).map(String::as_str);
        let path: Vec<&str> = outer.chain(written.iter().copied()).collect();
        let superclass =
            node.superclass().and_then(|parent| parent.constant_path().last().map(|name| (*name).to_owned()));
        let is_namespace = node.superclass().is_none()
            && !node.body().is_empty()
            && node.body().iter().all(|member| {
                matches!(member.kind, Kind::Class | Kind::Module | Kind::Assign) && member.text != "<<"
                    || words::is_group(member)
            });
        let home = match node.kind {
            _ if EXTENSION_POINTS.contains(&path.join("::").as_str()) => Home::ExtensionPoint,
            Kind::Class if self.dialect == Dialect::Minitest && roles::is_test_class(name, superclass.as_deref()) => {
                Home::TestClass
            }
            _ if !is_namespace && (self.is_foreign)(&path) => Home::Foreign,
            Kind::Module => Home::Module,
            _ => Home::Class,
        };
        let unit = Unit {
            form: Form::Class {
                name: name.to_owned(),
                path: path.join("::"),
                superclass,
                runs_tests: home == Home::TestClass,
            },
            scope: context.class.filter(|_| written.len() == 1 && !is_absolute && home != Home::ExtensionPoint),
            keys: vec![name.to_owned()],
            always: home == Home::ExtensionPoint,
            ..Unit::default()
        };
        let (header, label) = (node.with_body(Vec::new()), written.join("::"));
        let index = self.header(unit, &header, context, &label, header.digest());
        if is_namespace || home == Home::ExtensionPoint {
            self.units[index].part = None;
        }
        let answers_calls = |member: &Node| {
            member.commands(&["module_function"]) || (member.commands(&["extend"]) && member.label() == "extend(self)")
        };
        let inside = Context {
            class: Some(index),
            path: path.into_iter().map(str::to_owned).collect(),
            is_singleton: node.body().iter().any(answers_calls),
            inherits: node.superclass().is_some(),
            ..context.inside(index, home, &label)
        };
        self.statements(node.body(), &inside);
    }

    /// Cuts up a statement that has tests or configuration inside it, and says whether it was one.
    fn wrapper(&mut self, node: &Node, context: &Context) -> bool {
        let mut holds_tests = false;
        effects::at_load(node, self.dialect, &mut |inner| {
            let is_test_class =
                inner.kind == Kind::Class && inner.body().iter().any(|member| words::is_example(member, self.dialect));
            holds_tests = holds_tests || words::is_group(inner) || is_test_class || self.is_test(inner, context);
        });
        if !holds_tests {
            return false;
        }
        let mut bodies = Vec::new();
        let header = hollow(node, &mut bodies);
        if bodies.is_empty() {
            self.unseen.push(node.line);
        }
        for (branch, body) in bodies.iter().enumerate().filter(|(_, body)| !body.is_empty()) {
            let condition = match node.kind {
                Kind::If if branch == 0 => Some(format!("if {}", node.children[0].label())),
                Kind::If => Some(format!("unless {}", node.children[0].label())),
                Kind::Call if node.receiver().is_some() => None,
                Kind::Other if node.text == "for" => None,
                _ => Some(format!("inside `{}`", roles::label(node))),
            };
            let global_keys = effects::changes(&header, self.dialect)
                .iter()
                .map(|target| mentions::variable(target, self.origin.file))
                .collect();
            let unit = Unit { form: Form::Wrapper, condition, global_keys, ..Unit::default() };
            let digest = Hasher::new().digest(header.digest()).field(branch.to_string()).finish();
            let index = self.header(unit, &header, context, &roles::label(node), digest);
            self.statements(body, &Context { parent: Some(index), ..context.clone() });
        }
        !bodies.is_empty()
    }

    fn header(&mut self, mut unit: Unit, header: &Node, context: &Context, label: &str, digest: Digest) -> usize {
        let first_line = self.text[header.range.clone()].find('\n').unwrap_or(header.range.len());
        let end = header
            .arguments()
            .iter()
            .map(|argument| argument.range.end)
            .fold(header.range.start + first_line, usize::max);
        let shown = Node { range: header.range.start..end, last_line: header.line, ..header.clone() };
        unit.disturbs = self.effects.disturbs(header);
        unit.part = Some(Arc::new(self.part(PartKind::Surroundings, &shown, context, label, digest)));
        self.push(unit, &shown, context, label)
    }

    fn part(&self, kind: PartKind, node: &Node, context: &Context, label: &str, digest: Digest) -> Part {
        Part::source(kind, self.origin.file, context.qualify(label), digest, self.text, node.range.clone())
    }

    fn push(&mut self, unit: Unit, node: &Node, context: &Context, title: &str) -> usize {
        let (title, lines, mentions) =
            (context.qualify(title), (node.line, node.last_line), Mentions::of(node, self.origin));
        self.units.push(Unit { title, lines, mentions, parent: context.parent, ..unit });
        self.units.len() - 1
    }
}

/// `node` without the lists of statements that it runs, which go to `bodies`.
fn hollow<'a>(node: &'a Node, bodies: &mut Vec<&'a [Node]>) -> Node {
    let kept = match node.kind {
        Kind::List => {
            bodies.push(&node.children);
            return node.holding(Vec::new());
        }
        Kind::Call => 2,
        Kind::If | Kind::Block | Kind::Assign => 1,
        Kind::Other => 0,
        _ => return node.clone(),
    };
    let child = |(index, child): (usize, &'a Node)| if index < kept { child.clone() } else { hollow(child, bodies) };
    node.holding(node.children.iter().enumerate().map(child).collect())
}

/// Makes the titles of possible tests unique, in a way that their order does not decide.
fn settle_titles(units: &mut [Unit]) {
    // A later method of the same name replaces the earlier one.
    let mut defined = HashSet::new();
    for unit in units.iter_mut().rev().filter(|unit| unit.form == Form::Example) {
        if unit.claim.as_ref().is_some_and(|claim| !defined.insert((claim.clone(), unit.parent))) {
            unit.form = Form::Statement;
        }
    }
    for unit in units.iter_mut().filter(|unit| matches!(unit.form, Form::Class { .. })) {
        unit.title += " inherited tests";
    }
    let mut by_title: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, unit) in units.iter().enumerate() {
        if matches!(unit.form, Form::Example | Form::Mixin(_) | Form::Macro(_) | Form::Class { .. }) {
            by_title.entry(unit.title.clone()).or_default().push(index);
        }
    }
    for namesakes in by_title.into_values().filter(|namesakes| namesakes.len() > 1) {
        let mut copies: HashMap<Digest, usize> = HashMap::new();
        for index in namesakes {
            let mut hasher = Hasher::new();
            for unit in std::iter::successors(Some(&units[index]), |unit| unit.parent.map(|parent| &units[parent])) {
                unit.part.iter().for_each(|part| _ = hasher.digest(part.digest));
            }
            let digest = hasher.finish();
            let copy = *copies.entry(digest).and_modify(|copy| *copy += 1).or_insert(1);
            units[index].title +=
                &format!(" [{}{}]", digest.prefix(8), if copy > 1 { format!(" {copy}") } else { String::new() });
        }
    }
}
