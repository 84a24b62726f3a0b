//! Splits a file into units, which are sealed separately.

use super::context::{Home, Nesting};
use super::effects::{self, Effects};
use super::harmless::{self, Weight};
use super::mentions::{self, INCLUDED_TESTS, INHERITED_TESTS, Mentions};
use super::unit::{Form, Unit};
use super::words::{self, EXTENSION_POINTS, NESTED_INCLUSIONS};
use super::{Dialect, fingerprint, labels, roles};
use crate::seal::core::path::Origin;
use crate::seal::core::{Kind, Node, Source};
use crate::seal::{Part, PartKind};
use std::sync::Arc;

/// The units of `program`, and the lines that define tests in a way that cannot be locked.
pub fn cut(
    program: &Node,
    source: &Source,
    origin: Origin<'_>,
    dialect: Dialect,
    is_foreign: &dyn Fn(&[&str]) -> bool,
) -> (Vec<Unit>, Vec<usize>) {
    let effects = &Effects::of(program, dialect, is_foreign);
    let mut cutter = Cutter { origin, source, dialect, effects, is_foreign, units: Vec::new(), unseen: Vec::new() };
    cutter.statements(&program.children, &Nesting::default());
    labels::settle_titles(&mut cutter.units);
    (cutter.units, cutter.unseen)
}

struct Cutter<'a> {
    origin: Origin<'a>,
    source: &'a Source,
    dialect: Dialect,
    effects: &'a Effects<'a>,
    is_foreign: &'a dyn Fn(&[&str]) -> bool,
    units: Vec<Unit>,
    unseen: Vec<usize>,
}

impl Cutter<'_> {
    fn statements(&mut self, statements: &[Node], context: &Nesting) {
        let mut is_private = false;
        for node in statements {
            if node.commands(&["private", "protected", "public"]) && node.arguments().is_empty() {
                is_private = node.text != "public";
            } else if !(is_private && node.kind == Kind::Function && self.is_test(node, context)) {
                self.statement(node, context);
            }
        }
    }

    fn is_test(&self, node: &Node, context: &Nesting) -> bool {
        let is_lent_group = context.home == Home::Shared && words::is_group(node);
        let may_hold = matches!(context.home, Home::Group | Home::TestClass | Home::Shared)
            || (context.home == Home::Module && self.dialect == Dialect::Minitest);
        is_lent_group || (may_hold && (words::is_example(node, self.dialect) || node.commands(NESTED_INCLUSIONS)))
    }

    fn statement(&mut self, node: &Node, context: &Nesting) {
        let configures = node.calls(&["configure"]) && node.is_called_on(&["RSpec"]);
        let defines_factories = node.calls(&["define"]) && node.is_called_on(&["FactoryBot"]);
        if self.is_test(node, context) {
            self.test(node, context);
        } else if words::is_group(node) || words::is_shared_group(node) {
            self.group(node, context);
        } else if node.is(Kind::Class, "<<") && node.children[0].is(Kind::Other, "self") {
            self.statements(node.body(), &Nesting { is_singleton: true, ..context.clone() });
        } else if matches!(node.kind, Kind::Class | Kind::Module) && node.text.is_empty() {
            self.class(node, context);
        } else if node.block().is_some() && (configures || defines_factories) {
            self.statements(node.body(), &Nesting { home: Home::Configuration, scope: None, ..context.clone() });
        } else if context.home == Home::Configuration
            && node.commands(&["factory"])
            && node.body().iter().any(is_variant)
        {
            // A trait or an inner factory is sealed for the tests that name it.
            let (variants, own): (Vec<Node>, Vec<Node>) = node.body().iter().cloned().partition(is_variant);
            self.statement(&node.with_body(Some(own)), context);
            let title = context.qualify(&labels::of_statement(node));
            for variant in &variants {
                let first = self.units.len();
                self.statement(variant, &Nesting { title: title.clone(), ..context.clone() });
                // An inner factory builds on the one around it.
                let parent = node.arguments().first().filter(|_| variant.commands(&["factory"]));
                for unit in &mut self.units[first..] {
                    unit.mentions.names.extend(parent.and_then(Node::literal).map(mentions::tag));
                }
            }
        } else if node.calls(&["expect_with", "mock_with"]) && harmless::weight_of(node) == Weight::Stricter {
            self.statements(node.body(), context);
        } else if harmless::weight_of(node) != Weight::Harmless && !self.wrapper(node, context) {
            let mut unit = roles::statement(node, context, self.effects, self.dialect, self.origin.file);
            let kind = match (unit.disturbs || unit.configures, unit.always) {
                (true, _) => PartKind::Ambient,
                (false, true) => PartKind::Surroundings,
                (false, false) => PartKind::Support,
            };
            let part = self.part(kind, node, context, &labels::of_statement(node));
            unit.part = Some(Arc::new(Part { free_to_add: harmless::weight_of(node) == Weight::Stricter, ..part }));
            self.push(unit, node, context, &node.label());
        }
    }

    fn test(&mut self, node: &Node, context: &Nesting) {
        let is_lent = matches!(context.home, Home::Shared | Home::Module);
        let mut label = labels::of_test(node);
        if label.is_empty() {
            label = format!("{} [{}]", node.text, fingerprint::of(node).prefix(8));
        }
        let method = if node.commands(&["define_method"]) {
            node.first_literal()
        } else {
            (node.kind == Kind::Function).then_some(&*node.text)
        };
        let owner = if context.home == Home::Group {
            format!("{} {}", self.origin.file, context.title)
        } else {
            context.path.join("::")
        };
        let unit = Unit {
            form: if is_lent { Form::Lent } else { Form::Example },
            part: Some(Arc::new(self.part(PartKind::Support, node, context, &label))),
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

    fn group(&mut self, node: &Node, context: &Nesting) {
        let mut header = node.with_body(None);
        header.children[0] = header.replaced(Kind::Absent, "", Vec::new());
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
        let label = Some(labels::of_test(node)).filter(|title| !title.is_empty()).unwrap_or_else(|| node.text.clone());
        let index = self.header(unit, &header, context, &label);
        self.statements(node.body(), &context.inside(index, home, &label));
    }

    fn class(&mut self, node: &Node, context: &Nesting) {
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
            Kind::Class if self.dialect == Dialect::Minitest && words::is_test_class(name, superclass.as_deref()) => {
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
        let (header, label) = (node.with_body(None), written.join("::"));
        let index = self.header(unit, &header, context, &label);
        if is_namespace || home == Home::ExtensionPoint {
            self.units[index].part = None;
        }
        let answers_calls = |member: &Node| {
            member.commands(&["module_function"]) || (member.commands(&["extend"]) && member.label() == "extend(self)")
        };
        let inside = Nesting {
            class: Some(index),
            path: path.into_iter().map(str::to_owned).collect(),
            is_singleton: node.body().iter().any(answers_calls),
            inherits: node.superclass().is_some(),
            ..context.inside(index, home, &label)
        };
        self.statements(node.body(), &inside);
    }

    /// Cuts up a statement that has tests or configuration inside it, and says whether it was one.
    fn wrapper(&mut self, node: &Node, context: &Nesting) -> bool {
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
            self.unseen.push(self.source.line(node.span.start));
        }
        for (branch, body) in bodies.iter().enumerate().filter(|(_, body)| !body.is_empty()) {
            let condition = match node.kind {
                Kind::If if branch == 0 => Some(format!("if {}", node.children[0].label())),
                Kind::If => Some(format!("unless {}", node.children[0].label())),
                Kind::Send if node.receiver().is_some() => None,
                Kind::Loop => None,
                _ => Some(format!("inside `{}`", labels::of_statement(node))),
            };
            let global_keys = effects::changes(&header, self.dialect)
                .iter()
                .map(|target| mentions::variable(target, self.origin.file))
                .collect();
            let unit = Unit { form: Form::Wrapper, condition, global_keys, ..Unit::default() };
            let numbered = header.replaced(Kind::Group, branch.to_string(), vec![header.clone()]);
            let index = self.header(unit, &numbered, context, &labels::of_statement(node));
            let branch = forge_lock::Hasher::new().digest(fingerprint::of(&header)).field(branch.to_string()).finish();
            self.units[index].fingerprint = Some(branch);
            self.statements(body, &Nesting { parent: Some(index), ..context.clone() });
        }
        !bodies.is_empty()
    }

    fn header(&mut self, mut unit: Unit, header: &Node, context: &Nesting, label: &str) -> usize {
        unit.disturbs = self.effects.disturbs(header);
        unit.part = Some(Arc::new(self.part(PartKind::Surroundings, header, context, label)));
        let index = self.push(unit, header, context, label);
        self.units[index].lines.1 = self.units[index].lines.0;
        index
    }

    fn part(&self, kind: PartKind, node: &Node, context: &Nesting, label: &str) -> Part {
        self.source.part(kind, context.qualify(label), node)
    }

    fn push(&mut self, unit: Unit, node: &Node, context: &Nesting, title: &str) -> usize {
        let lines = (self.source.line(node.span.start), self.source.line(node.span.end.saturating_sub(1)));
        let fingerprint = (unit.form != Form::Statement).then(|| fingerprint::of(node));
        let (title, mentions) = (context.qualify(title), Mentions::of(node, self.origin));
        self.units.push(Unit { title, lines, fingerprint, mentions, parent: context.parent, ..unit });
        self.units.len() - 1
    }
}

fn is_variant(node: &Node) -> bool {
    node.commands(&["trait", "factory"]) && node.first_literal().is_some()
}

/// `node` without the lists of statements that it runs, which go to `bodies`.
fn hollow<'a>(node: &'a Node, bodies: &mut Vec<&'a [Node]>) -> Node {
    let kept = match node.kind {
        Kind::Block => {
            bodies.push(&node.children);
            return node.replaced(Kind::Hole, "", Vec::new());
        }
        Kind::Send | Kind::Lambda | Kind::Loop => 2,
        Kind::If | Kind::Assign => 1,
        Kind::Other => 0,
        _ => return node.clone(),
    };
    let child = |(index, child): (usize, &'a Node)| if index < kept { child.clone() } else { hollow(child, bodies) };
    node.holding(node.children.iter().enumerate().map(child).collect())
}
