//! One parsed file: its top-level names, imports and exports.

use super::ast::{self, Node};
use super::lower;
use super::scope::{self, Import, Scope, Source};
use crate::error::Result;
use crate::tree::Tree;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Stands for an export that may supply any name: `module.exports = value`, a spread, or `export *`.
pub const ANY: &str = "*";

pub struct Module {
    pub root: Node,
    pub scope: Arc<Scope>,
    /// Every definition of each export, in source order.
    pub exports: BTreeMap<String, Vec<Export>>,
    /// The specifiers that its top level loads.
    pub imports: Vec<String>,
    /// The properties given to `expect.extend`, anywhere in the file.
    pub matchers: Vec<Node>,
    /// The calls of `vi.mock` and `vi.unmock`, which vitest moves to the top from wherever they are.
    pub hoisted: Vec<Node>,
}

#[derive(Clone)]
pub enum Export {
    /// A top-level name of the module.
    Local(String),
    Code(Node),
    Forwarded(Import),
}

impl Module {
    pub fn read(tree: &Tree, file: &str) -> Result<Option<Arc<Self>>> {
        let parse = |tree: &Tree| tree.text(file)?.map(|text| Self::parse(file, text).map(Arc::new)).transpose();
        Ok((*tree.memo::<Option<Arc<Self>>>(file, parse)?).clone())
    }

    pub fn parse(file: &str, text: Arc<str>) -> Result<Self> {
        Ok(Self::new(lower::parse(file, &text)?, Source { file: file.to_owned(), text }))
    }

    pub fn new(root: Node, source: Source) -> Self {
        let may_mock_or_extend = source.text.contains("mock") || source.text.contains("extend");
        let scope = Arc::new(Scope::of_file(source, &root.children));
        let (exports, imports, matchers, hoisted) = Default::default();
        let mut module = Self { root: Arc::clone(&root), scope, exports, imports, matchers, hoisted };
        for statement in &root.children {
            for (name, export) in exported(statement) {
                module.exports.entry(name).or_default().push(export);
            }
            module.imports.extend(statement.get("source").and_then(|source| source.string()).map(str::to_owned));
            ast::walk(statement, &mut |node| {
                module.imports.extend(scope::required(node).map(str::to_owned));
                !node.is_function()
            });
        }
        ast::walk(&root, &mut |node| {
            module.matchers.extend(added_matchers(node).into_iter().flatten().cloned());
            if node.call().is_some_and(|(callee, _)| matches!(callee.dotted()[..], ["vi", "mock" | "unmock"])) {
                module.hoisted.push(Arc::clone(node));
            }
            may_mock_or_extend
        });
        module
    }

    pub fn file(&self) -> &str {
        &self.scope.source.file
    }

    /// The definitions that may supply the export `name`, each with the name that it was exported under.
    pub fn supplying<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a Export)> {
        let own = self.exports.get(name).filter(|_| name != ANY);
        // `export *` never overrides a module's own export.
        let overridden = move |export: &Export| own.is_some() && matches!(export, Export::Forwarded(_));
        let any = self.exports.get(ANY).into_iter().flatten().filter(move |export| !overridden(export));
        any.map(|export| (ANY, export)).chain(own.into_iter().flatten().map(move |export| (name, export)))
    }
}

/// The properties of `expect.extend({ toBeRound() {…} })`, if each is plainly a matcher.
pub fn added_matchers(node: &Node) -> Option<&[Node]> {
    let (callee, [object]) = node.call()? else { return None };
    let are_matchers =
        || object.children.iter().all(|property| property.key().is_some_and(|key| key.starts_with("to")));
    (object.kind == "object" && callee.dotted() == ["expect", "extend"] && are_matchers()).then_some(&object.children)
}

/// The value that a statement hands to `module.exports` or `export default` as a whole.
pub fn whole_export(statement: &Node) -> Option<&Node> {
    match commonjs_export(statement) {
        Some((None, value)) => Some(value),
        _ if statement.kind != "export_statement" => None,
        _ if statement.has("default") => statement.get("value").or_else(|| statement.get("declaration")),
        // TypeScript's `export = value`.
        _ => statement.children.get(1).filter(|value| {
            value.field.is_empty() && !matches!(value.kind, "export_clause" | "namespace_export" | "*" | "as")
        }),
    }
}

/// The name, if there is one, and the value of an assignment to `module.exports` or `exports`.
pub fn commonjs_export(statement: &Node) -> Option<(Option<&str>, &Node)> {
    let expression = statement.children.first().filter(|_| statement.kind == "expression_statement")?;
    if let Some((callee, [target, value])) = expression.call() {
        let adds = callee.dotted() == ["Object", "assign"] && value.kind == "object";
        return (adds && matches!(target.dotted()[..], ["module", "exports"] | ["exports"])).then_some((None, value));
    }
    let value = expression.get("right").filter(|_| expression.kind == "assignment_expression")?;
    match expression.get("left")?.dotted()[..] {
        ["module", "exports"] => Some((None, value)),
        ["module", "exports", name] | ["exports", name] => Some((Some(name), value)),
        _ => None,
    }
}

fn exported(statement: &Node) -> Vec<(String, Export)> {
    let of_value = |value: &Node| match value.identifier() {
        Some(name) => Export::Local(name.to_owned()),
        None => Export::Code(Arc::clone(value)),
    };
    let of_property = |property: &Node| match property.key() {
        Some(key) => (key.to_owned(), of_value(property.get("value").unwrap_or(property))),
        None => (ANY.to_owned(), Export::Code(Arc::clone(property))),
    };
    // Methods that reach each other through `this` cannot be sealed one by one.
    let uses_this = |object: &Node| ast::contains(object, &|node| node.kind == "this");
    match commonjs_export(statement) {
        Some((Some(name), value)) => return vec![(name.to_owned(), of_value(value))],
        Some((None, value)) if value.kind == "object" && !uses_this(value) => {
            return value.children.iter().map(of_property).collect();
        }
        _ => {}
    }
    if let Some(value) = whole_export(statement) {
        return vec![(if statement.has("default") { "default" } else { ANY }.to_owned(), of_value(value))];
    }
    if statement.kind != "export_statement" {
        return Vec::new();
    }
    let from = statement.get("source").and_then(|source| source.string());
    let export_of = |name: Option<&str>| match from {
        Some(from) => Export::Forwarded(Import { specifier: from.to_owned(), export: name.map(str::to_owned) }),
        None => Export::Local(name.unwrap_or("").to_owned()),
    };
    let declared = scope::declared(statement).into_iter().filter_map(|declaration| declaration.get("name"));
    let mut exports: Vec<_> = declared
        .flat_map(|name| scope::bound_names(name))
        .map(|name| (name.to_owned(), export_of(Some(name))))
        .collect();
    for child in &statement.children {
        match child.kind {
            "*" => exports.push((ANY.to_owned(), export_of(None))),
            "namespace_export" => {
                exports.extend(child.children.last().map(|name| (name.text.clone(), export_of(None))))
            }
            "export_clause" => {
                let names = child.children.iter().filter_map(|specifier| scope::renaming(specifier));
                exports.extend(names.map(|(inner, outer)| (outer.to_owned(), export_of(Some(inner)))));
            }
            _ => {}
        }
    }
    exports
}
