//! A parsed file as a list of statements, indexed by the names that they bind.

use super::lower;
use super::uses::bindings;
use crate::error::Result;
use crate::seal::core::{Kind, Node, Source, split_root};
use crate::seal::{Part, PartKind, among};
use crate::tree::Tree;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A parsed Python file.
pub struct Module {
    pub source: Source,
    pub scope: Scope,
}

/// The body of a module or a class. The branches of an `if` are laid out flat, each statement with its conditions.
#[derive(Default)]
pub struct Scope {
    pub statements: Vec<Arc<Statement>>,
    /// The statements that bind each name or change its value in place, in order. Star imports are under `*`.
    names: BTreeMap<String, Vec<Arc<Statement>>>,
}

/// One statement of a module or a class.
pub struct Statement {
    /// A class has a hole for its body here: its statements are in `members`.
    pub node: Node,
    /// The conditions that it stands under, and whether each must hold.
    pub guards: Vec<(Node, bool)>,
    /// `Outer.Inner.` for a member of those classes.
    pub owner: String,
    pub members: Scope,
}

/// A statement, and the file that it is in.
#[derive(Clone)]
pub struct Place {
    pub module: Arc<Module>,
    pub statement: Arc<Statement>,
}

impl Place {
    pub fn new(module: &Arc<Module>, statement: &Arc<Statement>) -> Self {
        Self { module: Arc::clone(module), statement: Arc::clone(statement) }
    }

    pub fn node(&self) -> &Node {
        &self.statement.node
    }

    pub fn member(&self, statement: &Arc<Statement>) -> Self {
        Self::new(&self.module, statement)
    }

    pub fn line(&self) -> usize {
        self.module.source.line(self.node().span.start)
    }

    /// Seals it with the conditions that it stands under.
    pub fn part(&self, kind: PartKind) -> Part {
        let Statement { node, guards, .. } = &*self.statement;
        let guarded = |inner: Node, (condition, holds): &(Node, bool)| {
            inner.replaced(Kind::If, if *holds { "" } else { "not" }, vec![condition.clone(), inner.clone()])
        };
        let mut part =
            self.module.source.part(kind, self.statement.label(), &guards.iter().rev().fold(node.clone(), guarded));
        part.also_shown.extend(guards.iter().map(|(condition, _)| condition.span.clone()));
        part
    }

    /// A key that is unique among the repository's statements.
    pub fn identity(&self) -> String {
        format!("{}\0{}\0{}", self.module.source.file, self.node().span.start, self.node().text)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.statement, &other.statement)
    }
}

impl Eq for Place {}

impl std::hash::Hash for Place {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.statement).hash(state);
    }
}

impl Module {
    /// A missing file reads as an empty one.
    pub fn load(tree: &Tree, file: &str) -> Result<Arc<Self>> {
        tree.memo(file, |tree| {
            let text = tree.text(file)?.unwrap_or_default();
            let mut scope = Scope::default();
            scope.extend(&lower::parse(file, &text)?.children, &[], "");
            scope.note_rebinding_functions();
            Ok(Self { source: Source::new(file, text), scope })
        })
    }

    /// The dotted name of an expression, with an imported first name spelt out: `pytest.mark.skip` for `mark.skip`.
    pub fn qualified(&self, node: &Node) -> Option<String> {
        let dotted = node.dotted()?;
        let (root, rest) = split_root(&dotted);
        let import = self.scope.named(root).iter().rev().find_map(|statement| statement.node.imported());
        Some(import.map_or_else(|| dotted.clone(), |(_, target)| format!("{target}{rest}")))
    }
}

impl Scope {
    pub fn named(&self, name: &str) -> &[Arc<Statement>] {
        self.names.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(String::as_str).filter(|name| *name != "*")
    }

    /// The last statement that gives `name` a new value.
    pub fn binder(&self, name: &str) -> Option<&Arc<Statement>> {
        self.named(name).iter().rfind(|statement| statement.binds(name))
    }

    /// A function that declares an imported or defined name `global` can replace it for every later test.
    fn note_rebinding_functions(&mut self) {
        for statement in &self.statements {
            let members = statement.members.statements.iter();
            let code = members.chain([statement]).flat_map(|statement| statement.node.walk());
            for name in code.filter(|node| node.is(Kind::Other, "global")).flat_map(|node| &node.children) {
                let is_code = |known: &Arc<Statement>| known.node.is_definition() || known.node.kind == Kind::Import;
                if let Some(list) = self.names.get_mut(&name.text).filter(|list| list.first().is_some_and(is_code)) {
                    list.push(Arc::clone(statement));
                }
            }
        }
    }

    fn extend(&mut self, nodes: &[Node], guards: &[(Node, bool)], owner: &str) {
        for node in nodes {
            if node.kind != Kind::If {
                self.push(node.clone(), guards, owner);
                continue;
            }
            let mut guards = guards.to_vec();
            let mut branches = node.children.iter();
            while let Some(first) = branches.next() {
                let Some(block) = branches.next() else {
                    self.extend(&first.children, &guards, owner);
                    break;
                };
                let condition = first.clone();
                // A class can have a `__name__` of its own.
                if !(owner.is_empty() && is_main_check(first)) {
                    self.push(first.clone(), &guards, owner);
                    self.extend(&block.children, &[&guards[..], &[(condition.clone(), true)]].concat(), owner);
                }
                guards.push((condition, false));
            }
        }
    }

    fn push(&mut self, mut node: Node, guards: &[(Node, bool)], owner: &str) {
        let mut members = Self::default();
        if node.kind == Kind::Class {
            members.extend(node.body(), &[], &format!("{owner}{}.", node.text));
            node = node.without(&node.children[2..3]);
        }
        let statement = Arc::new(Statement { node, guards: guards.to_vec(), owner: owner.to_owned(), members });
        let mut note = |name: &str| {
            let list = self.names.entry(name.to_owned()).or_default();
            if !list.last().is_some_and(|last| Arc::ptr_eq(last, &statement)) {
                list.push(Arc::clone(&statement));
            }
        };
        bindings(&statement.node, &mut |name, _| note(name));
        let at_import =
            statement.node.children.iter().take(if statement.node.is_definition() { 2 } else { usize::MAX });
        for node in at_import.flat_map(Node::walk) {
            changed_objects(node)
                .into_iter()
                .filter(|object| object.kind == Kind::Name)
                .for_each(|name| note(&name.text));
        }
        self.statements.push(statement);
    }
}

impl Statement {
    pub fn binds(&self, name: &str) -> bool {
        let mut binds = false;
        bindings(&self.node, &mut |bound, _| binds |= bound == name);
        binds
    }

    /// What its part is called.
    pub fn label(&self) -> String {
        let (owner, node) = (&self.owner, &self.node);
        let mut bound = None;
        bindings(node, &mut |name, _| bound = bound.or(Some(name)));
        match (node.kind, bound) {
            (Kind::Function, _) => format!("def {owner}{}", node.text),
            (Kind::Class, _) => format!("class {owner}{}", node.text),
            (_, Some(name)) => format!("{owner}{name}"),
            _ => {
                format!("statement {owner}{}", node.walk().find_map(Node::dotted).unwrap_or_default()).trim().to_owned()
            }
        }
    }
}

/// Methods that change a container in place.
pub const MUTATORS: &str = "append appendleft extend insert remove pop popleft popitem clear update setdefault add discard \
    sort reverse difference_update intersection_update __setitem__ __delitem__ __iadd__ __imul__ __setattr__ __init__";

/// The objects that `node` itself changes in place.
pub fn changed_objects(node: &Node) -> Vec<&Node> {
    let places = match node.kind {
        Kind::Target => node.places(),
        Kind::Update => node.children.iter().take(1).collect(),
        Kind::Call if among(MUTATORS, node.callee_name()) => vec![node.callee()],
        _ => return Vec::new(),
    };
    let parts = places.into_iter().filter(|place| matches!(place.kind, Kind::Member | Kind::Index));
    parts.filter_map(|place| place.children.first()).collect()
}

/// `__name__ == "__main__"`, which never holds under pytest.
fn is_main_check(condition: &Node) -> bool {
    condition.is(Kind::Binary, "==")
        && matches!(&condition.children[..], [name, value] if name.name() == Some("__name__") && value.string() == Some("__main__"))
}
