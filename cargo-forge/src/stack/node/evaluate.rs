//! Evaluates a JavaScript config file statically, as far as that is possible.

use crate::seal::core::{Kind, Node};
use crate::seal::javascript::{Module, Scope, Sources, required, whole_export};
use serde_json::{Map, Value};
use std::sync::Arc;

/// Starts a string that was worked out to be a repository path.
pub const FROM_ROOT: &str = "<repository>/";
/// The key of an object into which something unknown was spread.
pub const UNKNOWN_SPREAD: &str = "...";
/// The key of the object that stands for a regular expression.
pub const PATTERN: &str = "<pattern>";

const DEPTH: usize = 24;

/// The value of an expression that consists of literals alone.
pub fn literal(node: &Node) -> Option<Value> {
    Some(match node.kind {
        Kind::Text => node.text.clone().into(),
        Kind::Number => serde_json::from_str(&node.text).ok()?,
        Kind::Token => serde_json::from_str(&node.text).ok()?,
        Kind::List => node.children.iter().map(literal).collect::<Option<_>>()?,
        Kind::Map => {
            let entry = |pair: &Node| Some((pair.key()?.to_owned(), literal(pair.value()?)?));
            Value::Object(node.children.iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The expression that a config file exports. A JSON file is its own.
pub fn exported(module: &Module) -> Option<&Node> {
    let document = || module.root.children.first()?.children.first().filter(|node| node.kind == Kind::Map);
    module.root.children.iter().rev().find_map(whole_export).or_else(document)
}

/// The next expression on the way from an export to the object that holds the options.
pub fn inner<'a>(scope: &'a Arc<Scope>, node: &'a Node) -> Option<&'a Node> {
    if let Some(name) = node.name() {
        return scope.constant(name).map(|(_, value)| value);
    }
    if node.is_function() {
        let last = node.body().last().filter(|last| last.is(Kind::Jump, "return"))?;
        return last.children.last();
    }
    node.awaited().call().filter(|_| required(node).is_none())?.1.last()
}

/// Every expression from the export to the object of options, which is last if it was found.
pub fn chain(module: &Module) -> Vec<&Node> {
    std::iter::successors(exported(module), |node| inner(&module.scope, node)).take(DEPTH).collect()
}

pub struct Evaluator<'a> {
    pub sources: Sources<'a>,
}

impl Evaluator<'_> {
    /// Null stands for whatever is not known.
    pub fn module(&self, module: &Module) -> Value {
        exported(module).map_or(Value::Null, |node| self.value(&module.scope, node, DEPTH))
    }

    fn value(&self, scope: &Arc<Scope>, node: &Node, depth: usize) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return Value::Null };
        let of = |node: &Node| self.value(scope, node, depth);
        let spread = |node: &Node| node.children.last().filter(|_| node.kind == Kind::Spread).map(of);
        let import = node.name().and_then(|name| scope.import_of(name));
        let whole = import.filter(|import| import.export.as_deref().is_none_or(|name| name == "default"));
        if let Some(specifier) = required(node).or(whole.map(|import| import.specifier.as_str())) {
            let module = self
                .sources
                .resolve(&scope.source.file, specifier)
                .ok()
                .and_then(|found| Module::read(self.sources.tree, found.target.support()?).ok()?);
            return module
                .and_then(|module| Some(self.value(&module.scope, exported(&module)?, depth)))
                .unwrap_or_default();
        }
        match node.kind {
            Kind::List => {
                let elements = node.children.iter().flat_map(|element| match spread(element) {
                    Some(Value::Array(elements)) => elements,
                    _ => vec![of(element)],
                });
                elements.collect()
            }
            Kind::Map => {
                let mut entries = Map::new();
                for property in &node.children {
                    match (property.key(), spread(property)) {
                        (Some(key), _) => {
                            entries.insert(key.to_owned(), property.value().map(of).unwrap_or_default());
                        }
                        (None, Some(Value::Object(more))) => entries.extend(more),
                        (None, _) => {
                            entries.insert(UNKNOWN_SPREAD.to_owned(), Value::Null);
                        }
                    }
                }
                entries.into()
            }
            Kind::Other if node.text == "//" => serde_json::json!({ PATTERN: node.children[0].text }),
            _ => literal(node).unwrap_or_else(|| self.computed(scope, node, depth)),
        }
    }

    fn computed(&self, scope: &Arc<Scope>, node: &Node, depth: usize) -> Value {
        let of = |node: &Node| self.value(scope, node, depth);
        if let Some((home, value)) = self.sources.value_of(scope, node) {
            return self.value(&home, &value, depth);
        }
        if let Some((callee, [base, more])) = node.call()
            && callee.name() == Some("mergeConfig")
        {
            return merged(of(base), of(more));
        }
        let folder = crate::paths::parent(&scope.source.file);
        match (self.sources.path_of(scope, node, folder), node.member()) {
            (Some(path), _) => format!("{FROM_ROOT}{path}").into(),
            (None, Some((object, property))) => of(object)[property].clone(),
            (None, None) => inner(scope, node)
                .map(of)
                .filter(|value| value.is_object() || node.call().is_none())
                .unwrap_or_default(),
        }
    }
}

/// Objects merge and lists add up, as in vite and mocha.
pub fn merged(base: Value, more: Value) -> Value {
    match (base, more) {
        (Value::Object(mut base), Value::Object(more)) => {
            for (key, value) in more {
                let old = base.remove(&key).unwrap_or_default();
                base.insert(key, merged(old, value));
            }
            base.into()
        }
        (Value::Array(base), Value::Array(more)) => [base, more].concat().into(),
        (Value::Array(base), Value::String(more)) => [base, vec![more.into()]].concat().into(),
        (Value::String(base), Value::Array(more)) => [vec![base.into()], more].concat().into(),
        (base, Value::Null) => base,
        (_, more) => more,
    }
}
