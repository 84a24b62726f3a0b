//! What a declaration refers to and what it changes.

use crate::seal::core::path::{Origin, UNKNOWN};
use crate::seal::core::{Kind, Node};
use std::collections::{BTreeSet, HashSet};

/// A name from outside a declaration.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// The import path. Empty for a name of the same package, of a dot import or of the language.
    pub package: String,
    pub name: String,
}

impl From<(&str, &str)> for Name {
    fn from((package, name): (&str, &str)) -> Self {
        Self { package: package.to_owned(), name: name.to_owned() }
    }
}

/// The outside names that a declaration uses, and its side effects.
#[derive(Debug, Default)]
pub struct Uses {
    pub names: BTreeSet<Name>,
    /// Keys in literals, which are fields or constants.
    pub keys: BTreeSet<String>,
    /// `a.b`, where `a` is neither local nor the likely name of an import.
    pub qualified: BTreeSet<(String, String)>,
    /// Every field or method after a dot.
    pub selected: BTreeSet<String>,
    /// The functions that are given the test's `t`.
    pub given_t: BTreeSet<Name>,
    /// The names whose address is taken.
    pub lent: BTreeSet<Name>,
    pub effects: Vec<Effect>,
    /// It may change memory through a pointer, slice or map.
    pub mutates: bool,
    /// It has a `defer`, a `Cleanup`, or a `t.Chdir`, which cleans up after itself.
    pub defers: bool,
}

/// A statement that changes something which outlives its function.
#[derive(Debug)]
pub struct Effect {
    pub target: Target,
    /// The function also changes it when it ends, which is taken to restore the value.
    pub undone: bool,
    pub statement: Node,
}

/// What a side effect changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Variable(Name),
    Flag(String),
    /// A file that is written on every run.
    File(String),
    WorkingDirectory,
    /// The process exits without `go test` noticing.
    Process,
}

/// Reads `nodes` as the content of one top-level declaration.
pub fn scan<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Uses {
    let mut scanner = Scanner::default();
    nodes.into_iter().for_each(|node| scanner.visit(node, Timing::default()));
    let Scanner { mut uses, changes, .. } = scanner;
    let timings: HashSet<(&Target, bool)> = changes.iter().map(|(target, _, deferred)| (target, *deferred)).collect();
    for (target, statement, _) in &changes {
        let undone = [false, true].into_iter().all(|deferred| timings.contains(&(target, deferred)));
        uses.effects.push(Effect { target: target.clone(), undone, statement: statement.clone() });
    }
    uses
}

#[derive(Clone, Copy, Default)]
struct Timing {
    is_deferred: bool,
    is_conditional: bool,
}

#[derive(Default)]
struct Scanner {
    uses: Uses,
    /// The bindings of the parameters that hold a `testing.T`.
    holders_of_t: HashSet<usize>,
    /// With whether each is deferred.
    changes: Vec<(Target, Node, bool)>,
}

impl Scanner {
    fn visit(&mut self, node: &Node, mut timing: Timing) {
        if let Some(name) = node.outer_name() {
            self.uses.names.insert(name.into());
            return;
        }
        match node.kind {
            Kind::Member => {
                self.uses
                    .qualified
                    .extend(node.children[0].outer_name().map(|(_, object)| (object.to_owned(), node.text.clone())));
                self.uses.selected.insert(node.text.clone());
            }
            Kind::Parameter => {
                let from_testing = node.any(&|part| part.is(Kind::Import, "testing"));
                let holds_t = from_testing && matches!(node.type_name(), "T" | "B" | "F" | "M")
                    || matches!(node.type_name(), "TB" | "TestingT");
                self.holders_of_t.extend(node.binding.filter(|_| holds_t));
            }
            Kind::Call => {
                self.call(node, timing);
                timing.is_deferred |= node.callee_name() == "Cleanup";
            }
            Kind::Composite => {
                let elements = &node.children[1].children;
                let keywords = elements.iter().filter(|element| element.kind == Kind::Keyword);
                self.uses.keys.extend(keywords.map(|keyword| keyword.text.clone()));
                let is_given_t = elements.iter().any(|it| self.is_t(it.child_of(Kind::Keyword, 0).unwrap_or(it)));
                self.uses
                    .given_t
                    .extend(node.children[0].outer_name().filter(|it| is_given_t && !it.0.is_empty()).map(Name::from));
            }
            Kind::Unary if node.text == "&" && node.children[0].kind != Kind::Composite => {
                self.uses.lent.extend(root(&node.children[0]));
                self.uses.mutates = true;
            }
            Kind::Unary if node.text == "defer" => (self.uses.defers, timing.is_deferred) = (true, true),
            Kind::Assign | Kind::Update | Kind::Loop => {
                node.children[0].places().into_iter().for_each(|place| self.write(place, node, timing));
            }
            _ => {}
        }
        for (index, child) in node.children.iter().enumerate().skip(usize::from(node.kind == Kind::Define)) {
            self.visit(
                child,
                Timing { is_conditional: timing.is_conditional || node.kind == Kind::If && index > 0, ..timing },
            );
        }
    }

    fn write(&mut self, place: &Node, statement: &Node, timing: Timing) {
        self.uses.mutates |= place.kind != Kind::Name || statement.kind == Kind::Call;
        self.changes.extend(root(place).map(|name| (Target::Variable(name), statement.clone(), timing.is_deferred)));
    }

    fn is_t(&self, node: &Node) -> bool {
        node.binding.is_some_and(|binding| self.holders_of_t.contains(&binding))
            || node.kind == Kind::Call && node.callee_name() == "T"
    }

    fn call(&mut self, call: &Node, timing: Timing) {
        let is_given_t = call.arguments().iter().any(|argument| self.is_t(argument));
        self.uses.given_t.extend(call.called().filter(|_| is_given_t).map(Name::from));
        self.uses.defers |= call.callee_name() == "Cleanup" || call.callee_name() == "Chdir" && call.called().is_none();
        let on_flags = call.receiver().and_then(Node::outer_name) == Some(("flag", "CommandLine"));
        let called = call.called().or(on_flags.then(|| ("flag", call.callee_name())));
        let (Some((package, name)), Some(first)) = (called, call.arguments().first()) else { return };
        let text = || Origin { file: "", project: "", lookup: None }.evaluate(first).unwrap_or(UNKNOWN.into());
        let is_system = package == "syscall" || package.starts_with("golang.org/x/sys/");
        let target = match (package, name) {
            ("", "clear" | "copy" | "delete")
            | ("maps", "Copy" | "DeleteFunc")
            | ("slices", "Delete" | "DeleteFunc" | "Replace" | "Compact" | "CompactFunc") => {
                return self.write(first, call, timing);
            }
            ("", "append") if first.is(Kind::Other, "[:]") => return self.write(first, call, timing),
            ("flag", "Set" | "Lookup") if name == "Set" || !timing.is_conditional => Target::Flag(text()),
            ("os" | "io/ioutil", "WriteFile" | "Create" | "Remove" | "Truncate") if !timing.is_conditional => {
                Target::File(text())
            }
            ("os" | "syscall", "Chdir") => Target::WorkingDirectory,
            (_, "Exit" | "ExitProcess") if is_system => Target::Process,
            _ if is_system && first.any(&|it| it.text.contains("SYS_EXIT")) => Target::Process,
            _ => return,
        };
        self.changes.push((target, call.clone(), timing.is_deferred));
    }
}

/// The outer variable that `place` is a part of.
fn root(place: &Node) -> Option<Name> {
    let is_part = matches!(place.kind, Kind::Member | Kind::Index | Kind::Unary) || place.is(Kind::Other, "[:]");
    let is_assertion = place.kind == Kind::Other && place.children.get(1).is_some_and(|it| it.is(Kind::Token, "."));
    place.outer_name().map(Name::from).or_else(|| root(place.children.first().filter(|_| is_part || is_assertion)?))
}
