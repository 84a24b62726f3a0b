//! TypeScript's types, as far as their values can be written out.

use super::super::catalog::{ONE, REST, Template, Ty};
use super::super::{Language, code, dynamic};
use crate::audit::source::{Source, field};
use crate::syntax::named_children;
use std::collections::HashMap;
use tree_sitter::Node;

/// How many names are followed within one another. Types may be recursive.
const DEEPEST: usize = 4;

#[derive(Default)]
pub struct Types<'a> {
    named: HashMap<&'a str, (&'a Source<'a>, Node<'a>)>,
}

/// A property of an object type, and whether it may be left out.
type Property = (Option<Ty>, bool);

impl<'a> Types<'a> {
    pub fn add(&mut self, name: &'a str, source: &'a Source<'a>, node: Node<'a>) {
        let kinds = [
            "type_alias_declaration",
            "interface_declaration",
            "enum_declaration",
            "class_declaration",
            "abstract_class_declaration",
        ];
        if kinds.contains(&node.kind()) {
            self.named.entry(name).or_insert((source, node));
        }
    }

    pub fn ty(&self, source: &Source<'_>, node: Node<'_>) -> Option<Ty> {
        self.within(source, node, DEEPEST)
    }

    fn within(&self, source: &Source<'_>, node: Node<'_>, depth: usize) -> Option<Ty> {
        let parts = || named_children(node).filter(|it| !it.is_extra());
        let inner = |part: Node<'_>| self.within(source, part, depth);
        match node.kind() {
            "type_annotation" | "parenthesized_type" | "readonly_type" => inner(parts().next()?),
            "array_type" => inner(parts().next()?).map(Ty::list),
            "union_type" => Some(Ty::union(parts().filter_map(inner))).filter(|ty| *ty != Ty::Union(Vec::new())),
            "tuple_type" => {
                Some(Ty::Written(Template::new(format!("[{REST}]")), parts().map(inner).collect::<Option<_>>()?))
            }
            "literal_type" => Some(literal(source, parts().next()?)),
            "template_literal_type" => Some(Ty::Guess(Ty::Text.into())),
            "object_type" => self.record(source, node, depth, false),
            "generic_type" => {
                let arguments = Vec::from_iter(named_children(field(node, &["type_arguments"])?));
                let (name, last) = (source.of(field(node, &["name"])?), *arguments.last()?);
                match name {
                    "Array" | "ReadonlyArray" | "Iterable" | "ArrayLike" => inner(last).map(Ty::list),
                    "Record" | "Object" => {
                        Some(Ty::map(inner(arguments[0]).filter(|key| *key == Ty::Text)?, inner(last)?))
                    }
                    "Readonly" | "NonNullable" => inner(last),
                    "Partial" => self
                        .named
                        .get(source.of(last))
                        .and_then(|(source, it)| self.record(source, *it, depth.checked_sub(1)?, true)),
                    _ => self.by_name(name, depth),
                }
            }
            "predefined_type" | "type_identifier" | "nested_type_identifier" => {
                self.by_name(source.of(node).rsplit('.').next()?, depth)
            }
            _ => None,
        }
    }

    fn by_name(&self, name: &str, depth: usize) -> Option<Ty> {
        let Some(&(source, node)) = self.named.get(name) else {
            return Some(match name {
                "string" | "String" => Ty::Text,
                "number" | "Number" | "integer" | "int" => Ty::INT,
                "boolean" | "Boolean" => Ty::Bool,
                "Buffer" | "Uint8Array" => Ty::Bytes,
                "Date" => Ty::Written(
                    Template::new(format!("new Date({ONE} * 1e9)")),
                    vec![Ty::Int { bits: 12, signed: false }],
                ),
                "Array" => Ty::list(Ty::Any),
                "any" | "unknown" => Ty::Any,
                // A type parameter.
                _ if name.len() == 1 => Ty::Any,
                _ => return None,
            });
        };
        let depth = depth.checked_sub(1)?;
        match node.kind() {
            "type_alias_declaration" => self.within(source, field(node, &["value"])?, depth),
            "interface_declaration" => self.record(source, node, depth, false),
            "enum_declaration" => {
                let members = named_children(field(node, &["body"])?).filter(|it| !it.is_extra()).enumerate();
                let value = |(at, member): (usize, Node<'_>)| {
                    field(member, &["value"]).map_or(Ty::constant(at.to_string()), |it| literal(source, it))
                };
                Some(Ty::union(members.map(value)))
            }
            _ => Some(Ty::Object(name.to_owned())),
        }
    }

    fn record(&self, source: &Source<'_>, node: Node<'_>, depth: usize, is_partial: bool) -> Option<Ty> {
        let body = field(node, &["body", "value"]).unwrap_or(node);
        if let Some(index) = named_children(body).find(|it| it.kind() == "index_signature") {
            return Some(Ty::map(Ty::Text, self.within(source, field(index, &["type"])?, depth)?));
        }
        let (mut required, mut optional) = (Vec::new(), Vec::new());
        for (entry, is_optional) in self.properties(source, node, depth)? {
            match is_optional || is_partial {
                true => optional.extend(entry),
                false => required.push(entry?),
            }
        }
        let optional = (!optional.is_empty()).then_some(Ty::Union(optional));
        Some(match optional {
            Some(optional) if required.is_empty() => Ty::braced(optional),
            _ => Ty::Written(
                Template::new(format!("{{{REST}}}")),
                required.into_iter().chain(optional.map(Ty::several)).collect(),
            ),
        })
    }

    /// `None` if it inherits what is not known.
    fn properties(&self, source: &Source<'_>, node: Node<'_>, depth: usize) -> Option<Vec<Property>> {
        let mut found = Vec::new();
        for base in named_children(node).filter(|it| it.kind() == "extends_type_clause").flat_map(named_children) {
            let &(source, base) = self.named.get(source.of(field(base, &["name"]).unwrap_or(base)))?;
            found.extend(self.properties(source, base, depth.checked_sub(1)?)?);
        }
        let body = Some(field(node, &["body", "value"]).unwrap_or(node))
            .filter(|it| matches!(it.kind(), "object_type" | "interface_body"))?;
        for member in named_children(body).filter(|it| !it.is_extra()) {
            let entry = field(member, &["name"]).zip(field(member, &["type"])).and_then(|(name, ty)| {
                let key = source.string(name).unwrap_or_else(|| source.of(name).to_owned());
                Some(Ty::Written(dynamic::entry(Language::JavaScript, &key), vec![self.within(source, ty, depth)?]))
            });
            found.push((entry, source.has_token(member, &["?"])));
        }
        Some(found)
    }
}

fn literal(source: &Source<'_>, node: Node<'_>) -> Ty {
    Ty::constant(
        source.string(node).map_or_else(|| source.squeezed(node), |text| code::quoted(Language::JavaScript, &text)),
    )
}
