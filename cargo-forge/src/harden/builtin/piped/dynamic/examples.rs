//! The calls with literal arguments that tests, docs and comments make.

use super::super::catalog::{ONE, REST, Template, Ty};
use super::super::material::Material;
use super::super::{Language, code};
use super::value::Value;
use crate::audit::source::{self, Literal, Source, field};
use crate::syntax::{descendants, named_children};
use forge_search::program::Node as Leaf;
use std::collections::HashMap;
use tree_sitter::Node;

const LONGEST_VALUE: usize = 1500;
const DEEPEST: usize = 5;

pub struct Example {
    pub file: String,
    /// What stands before the function's name.
    pub qualifier: String,
    /// `None` for one that is not written out.
    pub arguments: Vec<Option<Value>>,
    pub keywords: Vec<(String, Value)>,
}

/// By the name of what is called.
pub fn gather(language: Language, material: &Material) -> HashMap<String, Vec<Example>> {
    let mut found: HashMap<String, Vec<Example>> = HashMap::new();
    for snippets in material.snippets.chunk_by(|a, b| a.0 == b.0) {
        let mut variables = HashMap::new();
        for (file, text) in snippets {
            let Some(source) = language.parse(file, text) else { continue };
            for node in descendants(source.root()) {
                let reader = Reader { language, source: &source, variables: &variables };
                if let Some((target, value)) = source::assignment(node) {
                    let value = reader.value(value, DEEPEST);
                    variables.insert(source.of(target).to_owned(), value);
                } else if let Some(callee) = field(node, &["function", "constructor"]).filter(|_| source::is_call(node))
                {
                    let mut steps = source.of(callee).rsplit('.').map(str::trim);
                    let (name, qualifier) = (steps.next().unwrap_or(""), steps.next().unwrap_or(""));
                    found.entry(name.to_owned()).or_default().push(reader.example(node, file, qualifier));
                }
            }
        }
    }
    found
}

/// The template of a record's entry.
pub fn entry(language: Language, key: &str) -> Template {
    let is_bare = language == Language::JavaScript
        && key.starts_with(char::is_alphabetic)
        && key.chars().all(char::is_alphanumeric);
    Template::entry(key, format!("{}: {ONE}", if is_bare { key.to_owned() } else { code::quoted(language, key) }))
}

struct Reader<'a> {
    language: Language,
    source: &'a Source<'a>,
    variables: &'a HashMap<String, Option<Value>>,
}

impl Reader<'_> {
    fn example(&self, call: Node<'_>, file: &str, qualifier: &str) -> Example {
        let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
        for argument in source::arguments(call).into_iter().filter(|it| !it.is_extra()) {
            match field(argument, &["name"]).zip(field(argument, &["value"])) {
                Some((name, value)) => {
                    keywords.extend(self.value(value, DEEPEST).map(|it| (self.source.of(name).to_owned(), it)))
                }
                None => arguments.push(self.value(argument, DEEPEST)),
            }
        }
        Example { file: file.to_owned(), qualifier: qualifier.to_owned(), arguments, keywords }
    }

    fn value(&self, node: Node<'_>, depth: usize) -> Option<Value> {
        let (text, depth) = (self.source.of(node), depth.checked_sub(1)?);
        let parts = || named_children(node).filter(|it| !it.is_extra());
        let items = || parts().map(|part| self.value(part, depth)).collect::<Option<Vec<_>>>();
        match node.kind() {
            _ if text.len() > LONGEST_VALUE => None,
            "identifier" => self.variables.get(text)?.clone(),
            "true" | "false" => Some(Value::literal(Ty::Bool, Leaf::Int((node.kind() == "true").into()))),
            "none" | "null" | "undefined" => Some(Value::written(Template::new(text), Vec::new())),
            "list" | "array" => items().map(Value::list),
            "tuple" => {
                items().filter(|it| it.len() > 1).map(|items| Value::written(Template::new(format!("({REST})")), items))
            }
            "dictionary" | "object" => items().map(|entries| Value::repeated(["{", "}"], entries)),
            "pair" => {
                let key = field(node, &["key"])?;
                let name = (key.kind() == "property_identifier").then(|| self.source.of(key).to_owned());
                let value = self.value(field(node, &["value"])?, depth + 1)?;
                Some(Value::written(entry(self.language, &name.or_else(|| self.source.string(key))?), vec![value]))
            }
            "unary_operator" | "unary_expression" => number(text),
            "regex" => None,
            _ => match self.source.literal(node)? {
                Literal::Text(content) if text.starts_with('b') => {
                    Some(Value::literal(Ty::Bytes, Leaf::Bytes(content.into())))
                }
                Literal::Text(content) => Some(Value::text(content)),
                Literal::Number(_) => number(text),
            },
        }
    }
}

fn number(text: &str) -> Option<Value> {
    let text = text.replace('_', "");
    text.parse::<i32>()
        .ok()
        .map(|int| Value::int(int.into()))
        .or_else(|| Some(Value::literal(Ty::Float(64), Leaf::Float(text.parse().ok()?))))
}
