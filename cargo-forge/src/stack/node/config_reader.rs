//! Sealing one config file, option by option.

use super::options::{is_harmless, plain_name};
use super::{Parts, evaluate, setting, shim};
use crate::error::Result;
use crate::seal::PartKind;
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use crate::seal::javascript::{Item, Module, Outline, Runner, Sources, Want, is_code, json};
use serde_json::Value;

const HARMLESS_IN_VITE: &str = "build preview cacheDir publicDir base clearScreen logLevel optimizeDeps server";

pub struct ConfigReader {
    runner: Runner,
    pub parts: Parts,
    /// The code that is still to be sealed.
    pub wants: Vec<Want>,
}

impl ConfigReader {
    pub fn new(runner: Runner) -> Self {
        Self { runner, parts: Vec::new(), wants: Vec::new() }
    }

    /// Seals options that are plain data. `prefix` is their place in the file.
    pub fn values(&mut self, file: &str, prefix: &str, options: &Value) {
        match options {
            Value::Object(entries) => {
                entries.iter().for_each(|(key, value)| self.value(file, prefix, key, value.clone()))
            }
            Value::Null => {}
            other => self.parts.push(setting(file, prefix, other.to_string())),
        }
    }

    fn value(&mut self, file: &str, prefix: &str, key: &str, mut value: Value) {
        let name = plain_name(key);
        if matches!(name.as_str(), "globalsetup" | "require" | "reporters" | "reporter") {
            let matters = |text: &&str| !shim::is_entry(text) && (!name.starts_with("reporter") || is_code(text));
            value = json::strings(&value).into_iter().filter(matters).collect();
            if value == Value::Array(Vec::new()) {
                return;
            }
        } else if self.is_harmless(prefix, key)
            || self.only_finds_tests(prefix, key)
            || name.ends_with("environment") && value == "node"
            || name == "allowonly" && value == false
        {
            return;
        }
        match value {
            Value::Object(_) if self.is_group(prefix, key) => self.values(file, &format!("{prefix}{key}."), &value),
            _ => self.parts.push(setting(file, format!("{prefix}{key}"), value.to_string())),
        }
    }

    fn is_harmless(&self, prefix: &str, key: &str) -> bool {
        match self.runner {
            Runner::Vitest if prefix.is_empty() => among(HARMLESS_IN_VITE, key),
            Runner::Vitest => {
                is_harmless(self.runner, &plain_name(&format!("{}{key}", prefix.trim_start_matches("test."))))
            }
            runner => is_harmless(runner, &plain_name(key)),
        }
    }

    /// These need no seal: a locked test that they exclude is reported as missing.
    fn only_finds_tests(&self, prefix: &str, key: &str) -> bool {
        match self.runner {
            Runner::Jest => among("testMatch testRegex testPathIgnorePatterns", key),
            Runner::Vitest => prefix == "test." && among("include exclude", key),
            _ => among("spec ignore exclude extension recursive", key),
        }
    }

    fn is_group(&self, prefix: &str, key: &str) -> bool {
        self.runner == Runner::Vitest && matches!((prefix, key), ("", "test") | ("test.", "sequence" | "expect"))
    }

    /// Options that are literals are judged one by one. All else that the program does is sealed as code.
    pub fn program(&mut self, sources: Sources<'_>, file: &str) -> Result<()> {
        let Some(module) = Module::read(sources.tree, file)? else { return Ok(()) };
        self.wants.push(Want::Load(file.to_owned()));
        let chain = evaluate::chain(&module);
        let named_exports = module.exports.keys().filter(|_| module.root.children.iter().any(assigns_export));
        if chain.last().is_none_or(|last| last.kind != Kind::Map) || named_exports.count() > 0 {
            self.wants.push(Want::Export { file: file.to_owned(), name: None });
            return Ok(());
        }
        let item = |node: &Node, name: &str| Item::new(&module.scope, node, PartKind::Setting, name);
        for (outer, inner) in chain.iter().zip(&chain[1..]) {
            let is_plain = outer.call().is_some_and(|(callee, arguments)| {
                arguments.len() == 1
                    && callee.name().is_some_and(|name| {
                        name.starts_with("define")
                            && module.scope.import_of(name).is_some_and(|import| import.specifier.starts_with("vite"))
                    })
            });
            if outer.name().is_none() && !is_plain {
                self.wants.push(Want::Code(item(
                    &outer.without(&[Node::clone(inner)]),
                    &format!("config {}", outer.sketch()),
                )));
            }
        }
        self.wants.extend(Outline::of(sources, &module)?.mutations.values().flatten().cloned().map(Want::Code));
        self.object(&module, "", chain[chain.len() - 1]);
        Ok(())
    }

    fn object(&mut self, module: &Module, prefix: &str, object: &Node) {
        let mut spreads = 0;
        for (index, property) in object.children.iter().enumerate() {
            let code = |name: String| Want::Code(Item::new(&module.scope, property, PartKind::Setting, &name));
            let Some(key) = property.key() else {
                spreads += 1;
                self.wants.push(code(format!("{prefix}spread {spreads}")));
                continue;
            };
            // A key loses to a later one of the same name, and which side of a spread it is on matters.
            let is_overridden = object.children[index + 1..].iter().any(|later| later.key() == Some(key));
            let before = self.parts.len() + self.wants.len();
            match property.value().map(|value| (value, evaluate::literal(value))) {
                _ if is_overridden => {}
                Some((value, _)) if value.kind == Kind::Map && self.is_group(prefix, key) => {
                    self.object(module, &format!("{prefix}{key}."), value)
                }
                Some((_, Some(value))) => self.value(module.file(), prefix, key, value),
                Some((value, None)) if self.is_harmless(prefix, key) && !(key == "reporters" && holds_code(value)) => {}
                Some((value, None)) if self.only_finds_tests(prefix, key) && extends_the_defaults(value) => {}
                _ => self.wants.push(code(format!("{prefix}{key}"))),
            }
            if spreads > 0 && self.parts.len() + self.wants.len() > before {
                self.parts.push(setting(
                    module.file(),
                    format!("place of {prefix}{key}"),
                    format!("after spread {spreads}"),
                ));
            }
        }
    }
}

/// `[...configDefaults.exclude, 'dist']`.
fn extends_the_defaults(list: &Node) -> bool {
    let is_default = |it: &Node| {
        it.steps().first().is_some_and(|name| among("configDefaults defaultExclude defaultInclude defaults", name))
    };
    list.kind == Kind::List
        && list.children.iter().all(|it| it.kind == Kind::Text || it.child_of(Kind::Spread, 0).is_some_and(is_default))
}

fn holds_code(node: &Node) -> bool {
    node.any(&|inner| inner.is_function() || inner.is(Kind::Call, "new"))
}

/// `module.exports.key = …`, which changes the config after the fact.
fn assigns_export(statement: &Node) -> bool {
    let target = statement.expression().and_then(|it| it.assignment()?.0.children.first());
    target.is_some_and(|target| matches!(target.steps()[..], ["module", "exports", _] | ["exports", _]))
}
