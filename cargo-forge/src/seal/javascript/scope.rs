//! Scopes: what each name stands for at a place in a file.

use crate::seal::PartKind;
use crate::seal::core::{Kind, Node, Source};
use std::collections::HashMap;
use std::sync::Arc;

/// Modules whose exports are also the runners' globals.
const RUNNER_MODULES: [&str; 5] = ["@jest/globals", "vitest", "mocha", "node:test", "vite-plus/test"];

/// The names that a file, a function or a block defines.
pub struct Scope {
    pub source: Arc<Source>,
    pub parent: Option<Arc<Scope>>,
    /// The titles of the enclosing `describe` blocks.
    pub label: String,
    /// The statement that opens this scope, without its body.
    pub header: Option<Item>,
    /// What the parameters may be bound to, and the scope of those expressions.
    pub arguments: Option<(Arc<Scope>, Vec<Node>)>,
    /// It is a temporary scope, made only to analyse the inside of a function or block.
    pub transient: bool,
    names: HashMap<String, Vec<Definition>>,
}

/// How a name is defined.
#[derive(Clone)]
pub enum Definition {
    /// A variable, function or class, or a statement with a `var` inside.
    Code(Node),
    Import(Import),
    Parameter,
}

/// One imported binding.
#[derive(Clone)]
pub struct Import {
    pub specifier: String,
    /// `None` for the whole module.
    pub export: Option<String>,
}

/// A piece of code that becomes one part of a seal.
#[derive(Clone)]
pub struct Item {
    pub scope: Arc<Scope>,
    pub node: Node,
    pub kind: PartKind,
    pub name: String,
}

impl Item {
    pub fn new(scope: &Arc<Scope>, node: &Node, kind: PartKind, name: &str) -> Self {
        let name = if scope.label.is_empty() { name.to_owned() } else { format!("{name} in {}", scope.label) };
        Self { scope: Arc::clone(scope), node: node.clone(), kind, name }
    }
}

impl Import {
    pub fn of(node: &Node) -> Option<Self> {
        let specifier = node.child_of(Kind::Import, 0)?.text.clone();
        Some(Self { specifier, export: node.children.get(1).map(|export| export.text.clone()) })
    }

    pub fn is_from_runner(&self) -> bool {
        RUNNER_MODULES.contains(&self.specifier.as_str())
    }
}

impl Scope {
    pub fn of_file(source: Source, statements: &[Node]) -> Self {
        Self::blank(Arc::new(source), None).declaring(statements)
    }

    pub fn inside(parent: &Arc<Self>) -> Self {
        Self { label: parent.label.clone(), ..Self::blank(Arc::clone(&parent.source), Some(Arc::clone(parent))) }
    }

    fn blank(source: Arc<Source>, parent: Option<Arc<Self>>) -> Self {
        let (label, names) = Default::default();
        Self { source, parent, label, header: None, arguments: None, transient: false, names }
    }

    /// Tells scopes apart for as long as they live.
    pub fn id(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }

    /// Binds the parameters of a function, or the variables of a loop or a `catch`.
    pub fn with_parameters_of(mut self, owner: &Node) -> Self {
        parameters(owner).into_iter().for_each(|name| self.define(name, Definition::Parameter));
        self
    }

    /// Binds what `statements` declare, for code that is sealed together with them.
    pub fn binding(mut self, statements: &[Node]) -> Self {
        statements.iter().flat_map(Node::bound_names).for_each(|name| self.define(name, Definition::Parameter));
        self
    }

    pub fn declaring(mut self, statements: &[Node]) -> Self {
        for statement in statements {
            if let Some(names) = imported_names(statement) {
                names.into_iter().for_each(|(name, import)| self.define(name, Definition::Import(import)));
            } else {
                let names = if statement.is_declaration() { statement.bound_names() } else { hoisted_names(statement) };
                names.into_iter().for_each(|name| self.define(name, Definition::Code(statement.clone())));
            }
        }
        self
    }

    fn define(&mut self, name: &str, definition: Definition) {
        self.names.entry(name.to_owned()).or_default().push(definition);
    }

    /// The nearest scope that defines `name`, with every definition there. The last one is in force.
    pub fn lookup<'a>(self: &'a Arc<Self>, name: &str) -> Option<(&'a Arc<Self>, &'a [Definition])> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
            .find_map(|scope| Some((scope, scope.names.get(name)?.as_slice())))
    }

    pub fn import_of<'a>(self: &'a Arc<Self>, name: &str) -> Option<&'a Import> {
        match self.lookup(name)?.1.last()? {
            Definition::Import(import) => Some(import),
            _ => None,
        }
    }

    /// The expression that a plain `const name = …` or `function name` binds, and its scope.
    pub fn constant<'a>(self: &'a Arc<Self>, name: &str) -> Option<(&'a Arc<Self>, &'a Node)> {
        match self.lookup(name)? {
            (scope, [Definition::Code(node)]) => {
                Some((scope, if node.kind == Kind::Function { node } else { plain_value(node)? }))
            }
            _ => None,
        }
    }
}

/// The value of a variable that is declared without a pattern.
pub fn plain_value(declaration: &Node) -> Option<&Node> {
    declaration.child_of(Kind::Define, 0)?.children.first()?.name()?;
    declaration.value()
}

/// The names that `owner` binds for its body.
pub fn parameters(owner: &Node) -> Vec<&str> {
    match (owner.kind, &*owner.text) {
        (Kind::Function | Kind::Lambda, _) => owner.children[1].bound_names(),
        (Kind::Loop, _) if owner.children[0].kind == Kind::Define => owner.children[0].bound_names(),
        (Kind::Other, "catch" | "for") => owner.children[0].bound_names(),
        _ => Vec::new(),
    }
}

/// The names that escape from the blocks of a statement: `var`s and, outside strict mode, functions.
pub fn hoisted_names(statement: &Node) -> Vec<&str> {
    let of_child = |child| match child as &Node {
        child if child.is(Kind::Define, "var") || child.kind == Kind::Function => child.bound_names(),
        child if matches!(child.kind, Kind::Block | Kind::If | Kind::Loop | Kind::Other | Kind::Group) => {
            hoisted_names(child)
        }
        _ => Vec::new(),
    };
    statement.children.iter().filter(|_| statement.kind != Kind::Export).flat_map(of_child).collect()
}

/// The specifier of `require('…')` or `import('…')`.
pub fn required(node: &Node) -> Option<&str> {
    let (callee, arguments) = node.awaited().call()?;
    (callee.is(Kind::Token, "import") || callee.name() == Some("require")).then(|| arguments.first()?.string())?
}

/// The names that an import or a declaration with `require` binds. Nothing for an import that is there for its effect.
pub fn imported_names(node: &Node) -> Option<Vec<(&str, Import)>> {
    if let Some(import) = Import::of(node) {
        return (!node.text.is_empty() || import.export.is_some()).then(|| vec![(&*node.text, import)]);
    }
    let (pattern, value) = (node.child_of(Kind::Define, 0)?.children.first()?, node.value()?);
    let (specifier, names) = match (pattern.name(), value.member()) {
        (Some(name), Some((object, export))) => (required(object)?, vec![(name, Some(export))]),
        (Some(name), None) => (required(value)?, vec![(name, None)]),
        (None, _) if pattern.kind == Kind::Map => {
            let pairs = pattern.children.iter().map(|pair| Some((pair.value()?.name()?, Some(pair.key()?))));
            (required(value)?, pairs.collect::<Option<_>>()?)
        }
        (None, _) => return None,
    };
    let import = |export: Option<&str>| Import { specifier: specifier.to_owned(), export: export.map(str::to_owned) };
    Some(names.into_iter().map(|(name, export)| (name, import(export))).collect())
}
