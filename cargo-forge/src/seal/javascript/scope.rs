//! Scopes: what each name stands for at a place in a file.

use super::ast::{self, Node, Syntax};
use crate::seal::PartKind;
use std::collections::HashMap;
use std::sync::Arc;

/// Modules whose exports are also the runners' globals.
const RUNNER_MODULES: [&str; 5] = ["@jest/globals", "vitest", "mocha", "node:test", "vite-plus/test"];

pub struct Source {
    pub file: String,
    pub text: Arc<str>,
}

pub struct Scope {
    pub source: Arc<Source>,
    pub parent: Option<Arc<Scope>>,
    /// The titles of the enclosing `describe` blocks.
    pub label: String,
    /// The statement that opens this scope, without its body.
    pub header: Option<Item>,
    /// What the parameters may be bound to, and the scope of those expressions.
    pub arguments: Option<(Arc<Scope>, Vec<Node>)>,
    /// It is the inside of a function or block that is only being looked through.
    pub transient: bool,
    names: HashMap<String, Vec<Definition>>,
}

#[derive(Clone)]
pub enum Definition {
    /// A declarator, function, class or enum, or a statement with a `var` inside.
    Code(Node),
    Import(Import),
    Parameter,
}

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
    /// Nodes below it that are sealed on their own.
    pub holes: Vec<Node>,
    pub kind: PartKind,
    pub name: String,
}

impl Item {
    pub fn new(scope: &Arc<Scope>, node: &Node, kind: PartKind, name: &str) -> Self {
        let name = if scope.label.is_empty() { name.to_owned() } else { format!("{name} in {}", scope.label) };
        Self { scope: Arc::clone(scope), node: Arc::clone(node), holes: Vec::new(), kind, name }
    }
}

impl Import {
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

    pub fn with_parameters(mut self, pattern: Option<&Node>) -> Self {
        for name in pattern.map(|pattern| bound_names(pattern)).unwrap_or_default() {
            self.define(name, Definition::Parameter);
        }
        self
    }

    pub fn declaring(mut self, statements: &[Node]) -> Self {
        for statement in statements.iter().flat_map(declared) {
            match imported_names(statement) {
                Some((_, names)) => {
                    names.into_iter().for_each(|(name, import)| self.define(name, Definition::Import(import)));
                }
                None if is_declaration(statement) => {
                    for name in statement.get("name").map(|name| bound_names(name)).unwrap_or_default() {
                        self.define(name, Definition::Code(Arc::clone(statement)));
                    }
                }
                None => {
                    for name in hoisted_names(statement) {
                        self.define(name, Definition::Code(Arc::clone(statement)));
                    }
                }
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

    /// The expression that a plain `const name = …` binds, and its scope.
    pub fn constant<'a>(self: &'a Arc<Self>, name: &str) -> Option<(&'a Arc<Self>, &'a Node)> {
        match self.lookup(name)? {
            (scope, [Definition::Code(node)]) if node.get("name")?.kind == "identifier" => {
                Some((scope, node.get("value")?))
            }
            _ => None,
        }
    }
}

/// The declarators of a variable statement, the declaration of an export, or else the statement itself.
pub fn declared(statement: &Node) -> Vec<&Node> {
    match statement.kind {
        "lexical_declaration" | "variable_declaration" | "using_declaration" => {
            statement.children.iter().filter(|child| child.kind == "variable_declarator").collect()
        }
        "export_statement" => statement.get("declaration").map_or_else(|| vec![statement], declared),
        _ => vec![statement],
    }
}

pub fn is_declaration(node: &Syntax) -> bool {
    node.kind == "variable_declarator" || node.kind.ends_with("_declaration")
}

/// The names that a pattern or a parameter list binds.
pub fn bound_names(pattern: &Syntax) -> Vec<&str> {
    match pattern.kind {
        "identifier" => vec![&pattern.text],
        "pair_pattern" => pattern.get("value").map(|value| bound_names(value)).unwrap_or_default(),
        "assignment_pattern" | "object_assignment_pattern" => {
            pattern.get("left").map(|left| bound_names(left)).unwrap_or_default()
        }
        "formal_parameters" | "object_pattern" | "array_pattern" | "rest_pattern" => {
            pattern.children.iter().flat_map(|child| bound_names(child)).collect()
        }
        _ => Vec::new(),
    }
}

/// The names that escape from the blocks of a statement: `var`s and, outside strict mode, functions.
pub fn hoisted_names(statement: &Syntax) -> Vec<&str> {
    fn named(node: &Node) -> Vec<&str> {
        node.get("name").map(|name| bound_names(name)).unwrap_or_default()
    }
    let of_child = |child| match child as &Node {
        child if child.kind == "variable_declaration" => child.children.iter().flat_map(named).collect(),
        child if child.kind == "function_declaration" => named(child),
        child if child.is_function() || child.kind.ends_with("_expression") => Vec::new(),
        child => hoisted_names(child),
    };
    let mut names: Vec<&str> = statement.children.iter().flat_map(of_child).collect();
    if statement.kind == "for_in_statement" && statement.has("var") {
        names.extend(statement.get("left").map(|left| bound_names(left)).unwrap_or_default());
    }
    names
}

/// The specifier of `require('…')` or `import('…')`.
pub fn required(node: &Node) -> Option<&str> {
    let (callee, arguments) = ast::awaited(node).call()?;
    (callee.kind == "import" || callee.identifier() == Some("require")).then(|| arguments.first()?.string())?
}

/// The module that an `import` statement or a declarator with `require` loads, and the names that it binds.
pub fn imported_names(node: &Node) -> Option<(&str, Vec<(&str, Import)>)> {
    let (specifier, names) = match node.kind {
        "import_statement" => {
            let holder = node.children.iter().find(|child| child.kind == "import_require_clause").unwrap_or(node);
            let mut names = Vec::new();
            node.children.iter().for_each(|clause| clause_names(clause, &mut names));
            (holder.get("source")?.string()?, names)
        }
        "variable_declarator" => {
            let (pattern, value) = (node.get("name")?, node.get("value")?);
            match (pattern.identifier(), value.member()) {
                (Some(name), Some((object, export))) => (required(object)?, vec![(name, Some(export))]),
                (Some(name), None) => (required(value)?, vec![(name, None)]),
                (None, _) if pattern.kind == "object_pattern" => {
                    let pairs =
                        pattern.children.iter().map(|pair| Some((pair.get("value")?.identifier()?, Some(pair.key()?))));
                    (required(value)?, pairs.collect::<Option<_>>()?)
                }
                (None, _) => return None,
            }
        }
        _ => return None,
    };
    let import = |export: Option<&str>| Import { specifier: specifier.to_owned(), export: export.map(str::to_owned) };
    Some((specifier, names.into_iter().map(|(name, export)| (name, import(export))).collect()))
}

fn clause_names<'a>(clause: &'a Node, names: &mut Vec<(&'a str, Option<&'a str>)>) {
    for child in &clause.children {
        match (clause.kind, child.kind) {
            ("import_clause", "identifier") => names.push((&child.text, Some("default"))),
            ("namespace_import" | "import_require_clause", "identifier") => names.push((&child.text, None)),
            (_, "import_specifier") => names.extend(renaming(child).map(|(export, local)| (local, Some(export)))),
            _ => clause_names(child, names),
        }
    }
}

/// The two names of `a as b` in an import or export list.
pub fn renaming(specifier: &Syntax) -> Option<(&str, &str)> {
    fn word(node: &Node) -> &str {
        if node.text.is_empty() { node.kind } else { &node.text }
    }
    let name = specifier.get("name")?;
    Some((word(name), word(specifier.get("alias").unwrap_or(name))))
}
