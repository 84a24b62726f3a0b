//! What a statement of test code may do when its file is loaded.
//!
//! A statement does nothing only if all of it is known to do nothing. A wrong guess the other way costs one more run.

use crate::roles::Language;
use crate::seal::among;
use crate::seal::compare::registers;
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;

/// Calls that keep their callback for the tests that ask for it.
const DEFERRING: &str = "before after around beforeEach afterEach beforeAll afterAll setup teardown let let! subject \
    fn lambda proc its factory trait sequence";
/// Calls of the runners and the standard libraries that only describe a test or make a value.
const DESCRIBING: &str = "fixture param staticmethod classmethod property dataclass contextmanager skip skipIf skipUnless \
    patch object raises approx Path range freeze timeout slow New Errorf MustCompile";

/// A statement, without the statements that it runs in blocks of its own.
pub struct Statement {
    pub whole: Node,
    pub header: Node,
    pub is_top_level: bool,
}

/// The statements that are run when `root` is loaded, outermost first.
pub fn statements(root: &Node, language: Language) -> Vec<Statement> {
    let (mut all, mut blocks) = (Vec::new(), vec![root.clone()]);
    while let Some(block) = blocks.pop() {
        for whole in &block.children {
            let mut bodies = Vec::new();
            if language != Language::Go
                && !matches!(whole.kind, Kind::Define | Kind::Assign | Kind::Export | Kind::Pair)
            {
                at_load(whole, &mut |node| {
                    let is_a_body = node.kind == Kind::Block
                        && node.id() != whole.id()
                        && !node.children.iter().any(|it| it.kind == Kind::Jump || it.is(Kind::Other, "rescue"));
                    bodies.extend(is_a_body.then(|| node.clone()));
                    !is_a_body && !matches!(node.kind, Kind::Assign | Kind::Define)
                });
            }
            all.push(Statement {
                whole: whole.clone(),
                header: whole.without(&bodies),
                is_top_level: block.id() == root.id(),
            });
            blocks.extend(bodies);
        }
    }
    all
}

/// Visits what is evaluated at once, and goes below those nodes for which `enter` is true.
pub fn at_load<'a>(node: &'a Node, enter: &mut impl FnMut(&'a Node) -> bool) {
    if !enter(node) {
        return;
    }
    let runs_callbacks = matches!(node.kind, Kind::Call | Kind::Send)
        && registers(node) != Some(true)
        && !among(DEFERRING, node.callee_name());
    for (at, child) in node.children.iter().enumerate() {
        match child.kind {
            _ if node.kind == Kind::Function && at == 2 => {}
            Kind::Lambda if !runs_callbacks => child.children.iter().take(2).for_each(|it| at_load(it, enter)),
            _ => at_load(child, enter),
        }
    }
}

pub fn bound_names(node: &Node) -> Vec<&str> {
    match node.kind {
        Kind::Function | Kind::Class | Kind::Import => vec![&*node.text],
        Kind::Define | Kind::Assign => {
            let places = node.children[0].places().into_iter();
            places.filter(|it| matches!(it.kind, Kind::Name | Kind::Constant)).map(|it| &*it.text).collect()
        }
        _ => Vec::new(),
    }
    .into_iter()
    .filter(|name| !among("_ *", name) && !name.is_empty())
    .collect()
}

/// What decides whether a statement of one file does nothing.
pub struct Surroundings<'a> {
    pub language: Language,
    /// The names that stand for code of the repository.
    pub own_names: HashSet<&'a str>,
    /// Those of them that come from another file. Even to iterate over one, or to derive from it, may run its code.
    pub imported_names: HashSet<&'a str>,
    /// Every word of the file's trusted text.
    pub old_words: HashSet<&'a str>,
    pub runs_every_test: bool,
}

impl Surroundings<'_> {
    pub fn is_inert(&self, statement: &Statement) -> bool {
        let (mut is_inert, only_passes_on) = (true, is_an_export(&statement.whole));
        at_load(&statement.header, &mut |node| {
            let is_imported = node.name().is_some_and(|name| self.imported_names.contains(name));
            is_inert &= self.is_inert_itself(node, statement.is_top_level) && (only_passes_on || !is_imported);
            is_inert
        });
        is_inert
    }

    fn is_known(&self, callee: &Node) -> bool {
        let root = std::iter::successors(Some(callee), |it| {
            it.children.first().filter(|_| matches!(it.kind, Kind::Call | Kind::Member))
        })
        .last()
        .unwrap_or(callee);
        let is_foreign = match root.kind {
            Kind::Import => !root.text.contains('.'),
            Kind::Send => root.receiver().is_none_or(|it| it.kind != Kind::Constant || it.text == "RSpec"),
            _ => self.language != Language::Go && !self.own_names.contains(&*root.text),
        };
        let name = callee.callee_name();
        is_foreign
            && (registers(callee).is_some_and(|is_test| !is_test || !self.runs_every_test)
                || among(DEFERRING, name)
                || among(DESCRIBING, name)
                || callee.callee().steps().contains(&"mark"))
    }

    fn is_inert_itself(&self, node: &Node, is_top_level: bool) -> bool {
        let is_old = |it: &Node| it.kind == Kind::Absent || self.old_words.contains(&*it.text);
        match node.kind {
            Kind::Send if !node.text.starts_with(char::is_alphabetic) => node.text != "<<",
            Kind::Call | Kind::Send => self.is_known(node),
            // Reading one may run a getter, or load a file.
            Kind::Member => {
                self.language == Language::Go || !self.own_names.contains(node.steps().first().unwrap_or(&""))
            }
            Kind::Constant => is_old(node) || self.own_names.contains(&*node.text),
            Kind::Function => match self.language {
                Language::Go => !among("init TestMain", &node.text),
                Language::Ruby => !is_top_level && node.children[0].kind == Kind::Absent,
                Language::Python => {
                    !node.text.starts_with("pytest_") && node.decorators().iter().all(|it| self.is_known(it))
                }
                _ => true,
            },
            Kind::Class if self.language == Language::Ruby => node.children[0].text.contains("Test"),
            Kind::Class if self.language != Language::Go => {
                node.signature().iter().all(|base| is_old(base) && !self.own_names.contains(&*base.text))
                    && node.decorators().iter().all(|it| self.is_known(it))
            }
            Kind::Assign => is_an_export(node) || bound_names(node).len() == node.children[0].places().len(),
            Kind::Module | Kind::Update | Kind::Delete | Kind::Jump => false,
            Kind::Import => node.children.is_empty(),
            _ => true,
        }
    }
}

pub fn is_an_export(node: &Node) -> bool {
    let assignment = node.expression().unwrap_or(node).assignment();
    node.kind == Kind::Export
        || assignment.is_some_and(|(target, _)| {
            target.places().iter().any(|it| matches!(it.steps()[..], ["module" | "exports", ..]))
        })
}
