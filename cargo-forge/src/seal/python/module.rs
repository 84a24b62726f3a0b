//! A parsed file as a list of statements, indexed by the names that they bind.

use super::lower;
use super::node::{Kind, Node, split_root};
use super::uses::bindings;
use crate::error::Result;
use crate::seal::among;
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Module {
    pub file: String,
    pub text: Arc<str>,
    pub scope: Scope,
}

/// The body of a module or a class. The branches of an `if` are laid out flat, each statement with its conditions.
#[derive(Default)]
pub struct Scope {
    pub statements: Vec<Arc<Statement>>,
    /// The statements that bind each name or change its value in place, in order. Star imports are under `*`.
    names: BTreeMap<String, Vec<Arc<Statement>>>,
}

pub struct Statement {
    /// A class has an empty body here: its statements are in `members`.
    pub node: Node,
    /// The conditions that it stands under, and whether each must hold.
    pub guards: Vec<(Arc<Node>, bool)>,
    /// Of the node and the guards.
    pub digest: Digest,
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

    /// Tells it from every other statement of the repository.
    pub fn identity(&self) -> String {
        format!("{}\0{}\0{}", self.module.file, self.node().span.start, self.node().text)
    }
}

impl Module {
    /// A missing file reads as an empty one.
    pub fn load(tree: &Tree, file: &str) -> Result<Arc<Self>> {
        tree.memo(file, |tree| {
            let text = tree.text(file)?.unwrap_or_default();
            let mut scope = Scope::default();
            scope.extend(lower::parse(file, &text)?.children, &[], "");
            scope.note_rebinding_functions();
            Ok(Self { file: file.to_owned(), text, scope })
        })
    }

    /// The dotted name of an expression, with an imported first name spelt out: `pytest.mark.skip` for `mark.skip`.
    pub fn qualified(&self, node: &Node) -> Option<String> {
        let dotted = node.dotted()?;
        let (root, rest) = split_root(&dotted);
        let import = self.scope.named(root).iter().rev().find_map(|statement| statement.node.imported());
        Some(import.map_or_else(|| dotted.clone(), |(_, target)| format!("{target}{rest}")))
    }

    /// The source of `node` on one line, for people.
    pub fn quote(&self, node: &Node) -> String {
        let words = self.text.get(node.span.clone()).unwrap_or("").split_whitespace().take(40);
        words.collect::<Vec<_>>().join(" ").chars().take(100).collect()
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
            for name in code.filter(|node| node.is_other("global_statement")).flat_map(|node| &node.children) {
                let is_code = |known: &Arc<Statement>| known.node.is_definition() || known.node.kind == Kind::Import;
                if let Some(list) = self.names.get_mut(&name.text).filter(|list| list.first().is_some_and(is_code)) {
                    list.push(Arc::clone(statement));
                }
            }
        }
    }

    fn extend(&mut self, nodes: Vec<Node>, guards: &[(Arc<Node>, bool)], owner: &str) {
        for node in nodes {
            if node.kind != Kind::If {
                self.push(node, guards, owner);
                continue;
            }
            let mut guards = guards.to_vec();
            let mut branches = node.children.into_iter();
            while let Some(first) = branches.next() {
                let Some(block) = branches.next() else {
                    self.extend(first.children, &guards, owner);
                    break;
                };
                let condition = Arc::new(first.clone());
                // A class can have a `__name__` of its own.
                if !(owner.is_empty() && is_main_check(&first)) {
                    self.push(first, &guards, owner);
                    self.extend(block.children, &[&guards[..], &[(Arc::clone(&condition), true)]].concat(), owner);
                }
                guards.push((condition, false));
            }
        }
    }

    fn push(&mut self, mut node: Node, guards: &[(Arc<Node>, bool)], owner: &str) {
        let mut members = Self::default();
        if node.kind == Kind::Class {
            let body = std::mem::take(&mut node.children[2].children);
            members.extend(body, &[], &format!("{owner}{}.", node.text));
        }
        let mut hasher = Hasher::new();
        for (condition, holds) in guards {
            hasher.digest(condition.digest()).field([u8::from(*holds)]);
        }
        let digest = hasher.digest(node.digest()).finish();
        let statement = Arc::new(Statement { node, guards: guards.to_vec(), digest, owner: owner.to_owned(), members });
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
    let parts = places.into_iter().filter(|place| matches!(place.kind, Kind::Attribute | Kind::Subscript));
    parts.filter_map(|place| place.children.first()).collect()
}

/// `__name__ == "__main__"`, which never holds under pytest.
fn is_main_check(condition: &Node) -> bool {
    matches!(&condition.children[..], [name, equals, value]
        if name.kind == Kind::Name && name.text == "__name__" && equals.is_token("==") && value.string() == Some("__main__"))
}
