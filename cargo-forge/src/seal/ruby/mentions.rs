//! Collects the names that a piece of code refers to. Each kind of name has its own prefix, so that a hash key is never
//! taken for a `let`.

use super::words::{self, INLINE_INCLUSIONS, LOADS, MIXINS, NESTED_INCLUSIONS, SKIPPED};
use crate::seal::core::path::{Origin, PathUse, Reads};
use crate::seal::core::{Kind, Node};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Mentioned by code that computes the name of a method or constant.
pub const COMPUTED: &str = "*";
/// Mentioned by code that runs the tests of the shared groups and modules that it includes.
pub const INCLUDED_TESTS: &str = "included tests";
/// Mentioned by a class that runs the tests of its superclass.
pub const INHERITED_TESTS: &str = "inherited tests";
const SHARED: &str = "shared ";

/// The names, strings and files that a piece of code refers to.
#[derive(Debug, Default)]
pub struct Mentions {
    pub names: BTreeSet<String>,
    /// Short strings and symbols.
    pub literals: BTreeSet<String>,
    pub reads: Arc<Reads>,
    pub mocked: Vec<String>,
    /// It may skip its test, or expect it to fail.
    pub skips: bool,
}

/// A method that is called on some other object.
pub fn sent(method: &str) -> String {
    format!(".{method}")
}

pub fn tag(symbol: &str) -> String {
    format!(":{symbol}")
}

/// A class or module that is used as a value, so that anything may call its methods.
pub fn whole(constant: &str) -> String {
    format!("whole {constant}")
}

pub fn shared_group(name: &Node) -> String {
    format!("{SHARED}{}", name.label().trim_start_matches(':'))
}

pub fn variable(node: &Node, file: &str) -> String {
    match node.kind {
        Kind::Name => format!("local {} {file}", node.binding.unwrap_or(0)),
        _ => node.text.clone(),
    }
}

impl Mentions {
    pub fn of(node: &Node, origin: Origin<'_>) -> Self {
        let mut mentions = Self::default();
        mentions.visit(node, origin.file, true);
        let loads_code =
            |it: &Node| it.commands(LOADS) || it.receiver().is_some() && it.body().iter().any(|it| it.commands(LOADS));
        let mut reads = origin.reads(node, &loads_code);
        // Rails loads these itself.
        let fixtures =
            ["test", "spec"].map(|root| PathUse { path: format!("{root}/fixtures/**/*.yml"), is_argument: true });
        reads.paths.extend(fixtures.into_iter().filter(|_| mentions.names.contains("fixtures")));
        mentions.reads = Arc::new(reads);
        mentions
    }

    /// Whether a string, symbol or constant here spells the name of `group`, which is as [`shared_group`] gives it.
    pub fn spells(&self, group: &str) -> bool {
        let name = group.strip_prefix(SHARED).unwrap_or(group);
        self.literals.contains(name) || self.names.contains(&whole(name.rsplit("::").next().unwrap_or(name)))
    }

    fn visit(&mut self, node: &Node, file: &str, as_value: bool) {
        match node.kind {
            Kind::Name | Kind::Variable => self.add(variable(node, file)),
            Kind::Constant => {
                self.add(node.text.clone());
                self.names.extend(as_value.then(|| whole(&node.text)));
                self.skips |= node.text == "Skip";
            }
            Kind::Symbol | Kind::Text if node.text.len() < 256 => {
                self.names.extend((node.kind == Kind::Symbol).then(|| tag(&node.text)));
                self.literals.insert(node.text.clone());
            }
            Kind::Send => self.call(node),
            Kind::Other if node.text == "alias" => {
                self.names.extend(node.children.iter().map(|name| name.text.clone()))
            }
            _ => {}
        }
        let mixes_in = node.calls(MIXINS) && (node.is_command() || node.origin().kind == Kind::Name);
        for (index, child) in node.children.iter().enumerate() {
            match node.kind {
                Kind::Send if index == 1 && mixes_in => {
                    child.children.iter().for_each(|module| self.visit(module, file, false));
                }
                Kind::Send => self.visit(child, file, index > 0 || node.text == "new"),
                Kind::Constant | Kind::Class | Kind::Module => self.visit(child, file, false),
                _ => self.visit(child, file, true),
            }
        }
    }

    fn call(&mut self, node: &Node) {
        let name = node.text.as_str();
        let on_self = node.is_command() || node.receiver().is_some_and(|receiver| receiver.commands(&["class"]));
        self.add(if on_self { name.to_owned() } else { sent(name) });
        if node.commands(&["is_expected", "should", "should_not", "its", "are_expected"]) {
            self.add("subject".to_owned());
        }
        if node.commands(&["get", "post", "put", "patch", "delete", "head", "last_response"]) {
            self.add("app".to_owned());
        }
        if node.calls(&["send", "__send__", "public_send", "method", "const_get", "stub_const", "alias_method"]) {
            let named = node.arguments().iter().take(if name == "alias_method" { 2 } else { 1 });
            for argument in named {
                match argument.literal() {
                    Some(target) => self.names.extend([target.to_owned(), sent(target), whole(target)]),
                    None if on_self || name == "const_get" => self.add(COMPUTED.to_owned()),
                    None => {}
                }
            }
        }
        if node.calls(&["receive", "stub", "stubs", "expects", "stub_const"]) {
            self.mocked.extend(node.first_literal().map(str::to_owned));
        }
        if node.commands(&["instance_double", "class_double", "instance_spy", "class_spy"]) {
            self.mocked.extend(node.arguments().first().map(|class| class.text.clone()));
        }
        if let Some(group) =
            node.arguments().first().filter(|_| node.calls(NESTED_INCLUSIONS) || node.calls(INLINE_INCLUSIONS))
        {
            self.add(shared_group(group));
            self.names.extend(node.calls(NESTED_INCLUSIONS).then(|| INCLUDED_TESTS.to_owned()));
        }
        let is_example = words::is_example(node, super::Dialect::RSpec);
        self.skips |= (on_self && (["skip", "pending"].contains(&name) || name.starts_with("skip_")))
            || node.commands(SKIPPED)
            || (is_example && node.block().is_none())
            || ((is_example || words::is_group(node)) && node.tags().any(|tag| tag == "skip" || tag == "pending"));
    }

    fn add(&mut self, name: String) {
        self.names.insert(name);
    }
}
