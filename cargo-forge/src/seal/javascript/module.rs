//! One parsed file: its top-level names, imports and exports.

use super::lower;
use super::scope::{self, Import, Scope};
use crate::error::Result;
use crate::seal::core::{Kind, Node, Source};
use crate::tree::Tree;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Stands for an export that may supply any name: `module.exports = value`, a spread, or `export *`.
pub const ANY: &str = "*";

/// A parsed file.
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

/// Where the value of an export comes from.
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
        Ok(Self::new(lower::parse(file, &text)?, Source::new(file, text)))
    }

    pub fn new(root: Node, source: Source) -> Self {
        let may_mock_or_extend = source.text.contains("mock") || source.text.contains("extend");
        let scope = Arc::new(Scope::of_file(source, &root.children));
        let (exports, imports, matchers, hoisted) = Default::default();
        let mut module = Self { root: root.clone(), scope, exports, imports, matchers, hoisted };
        for statement in &root.children {
            for (name, export) in exported(statement) {
                module.exports.entry(name).or_default().push(export);
            }
            statement.visit(&mut |node| {
                module.imports.extend(Import::of(node).map(|import| import.specifier));
                module.imports.extend(scope::required(node).map(str::to_owned));
                !node.is_function()
            });
        }
        module.imports.dedup();
        root.visit(&mut |node| {
            module.matchers.extend(added_matchers(node).into_iter().flatten().cloned());
            if node.call().is_some_and(|(callee, _)| matches!(callee.steps()[..], ["vi", "mock" | "unmock"])) {
                module.hoisted.push(node.clone());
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
    (object.kind == Kind::Map && callee.steps() == ["expect", "extend"] && are_matchers()).then_some(&object.children)
}

/// The value that a statement hands to `module.exports` or `export default` as a whole.
pub fn whole_export(statement: &Node) -> Option<&Node> {
    match commonjs_export(statement) {
        Some((None, value)) => Some(value),
        _ => statement
            .child_of(Kind::Export, 0)
            .filter(|it| it.kind != Kind::Import && matches!(&*statement.text, "default" | ANY)),
    }
}

/// The name, if there is one, and the value of an assignment to `module.exports` or `exports`.
pub fn commonjs_export(statement: &Node) -> Option<(Option<&str>, &Node)> {
    let expression = statement.expression()?;
    if let Some((callee, [target, value])) = expression.call() {
        let adds = callee.steps() == ["Object", "assign"] && value.kind == Kind::Map;
        return (adds && matches!(target.steps()[..], ["module", "exports"] | ["exports"])).then_some((None, value));
    }
    let (target, value) = expression.assignment()?;
    match target.children[0].steps()[..] {
        ["module", "exports"] => Some((None, value)),
        ["module", "exports", name] | ["exports", name] => Some((Some(name), value)),
        _ => None,
    }
}

fn exported(statement: &Node) -> Vec<(String, Export)> {
    let of_value = |value: &Node| match value.name() {
        Some(name) => Export::Local(name.to_owned()),
        None => Export::Code(value.clone()),
    };
    let of_property = |property: &Node| match property.key() {
        Some(key) => (key.to_owned(), of_value(property.value().unwrap_or(property))),
        None => (ANY.to_owned(), Export::Code(property.clone())),
    };
    // Methods that reach each other through `this` cannot be sealed one by one.
    let uses_this = |object: &Node| object.any(&|node| node.is(Kind::Token, "this"));
    match commonjs_export(statement) {
        Some((Some(name), value)) => return vec![(name.to_owned(), of_value(value))],
        Some((None, value)) if value.kind == Kind::Map && !uses_this(value) => {
            return value.children.iter().map(of_property).collect();
        }
        _ => {}
    }
    match statement.child_of(Kind::Export, 0) {
        Some(value) => {
            vec![(statement.text.clone(), Import::of(value).map_or_else(|| of_value(value), Export::Forwarded))]
        }
        None => Vec::from_iter(whole_export(statement).map(|value| (ANY.to_owned(), of_value(value)))),
    }
}
