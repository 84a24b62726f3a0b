//! A value as an expression, before there are operations for it.

use super::super::Language;
use super::super::catalog::{Catalog, ONE, REST, Template, Ty};
use super::super::code::{self, Reader};
use forge_search::program::{Call, Node};
use std::collections::BTreeMap;

/// From a class to its bases, and to a union. Classes that share a name make cycles of them.
const MOST_CONVERSIONS: usize = 6;

#[derive(Debug, Clone, PartialEq)]
pub struct Value {
    pub ty: Ty,
    content: Content,
}

#[derive(Debug, Clone, PartialEq)]
enum Content {
    Literal(Node),
    Made(String, Vec<Value>),
}

impl Value {
    pub fn literal(ty: Ty, node: Node) -> Self {
        Self { ty, content: Content::Literal(node) }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::literal(Ty::Text, Node::Text(text.into()))
    }

    pub fn int(value: i128) -> Self {
        Self::literal(Ty::INT, Node::Int(value))
    }

    pub fn made(ty: Ty, template: String, parts: Vec<Self>) -> Self {
        Self { ty, content: Content::Made(template, parts) }
    }

    pub fn written(template: Template, parts: Vec<Self>) -> Self {
        Self::made(Ty::Written(template.clone(), parts.iter().map(|it| it.ty.clone()).collect()), template.text, parts)
    }

    /// `items` within `brackets`, which may be none.
    pub fn repeated([opening, closing]: [&str; 2], items: Vec<Self>) -> Self {
        let template = format!("{opening}{REST}{closing}");
        Self::made(
            Ty::Repeated(template.clone(), Ty::union(items.iter().map(|it| it.ty.clone())).into()),
            template,
            items,
        )
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::repeated(["[", "]"], items)
    }

    /// Ordinary values of `ty`, none of them empty. `objects` has one for each class that has been made.
    pub fn samples(ty: &Ty, objects: &BTreeMap<String, Self>) -> Vec<Self> {
        let first = |ty: &Ty| Self::samples(ty, objects).into_iter().next();
        match ty {
            Ty::Int { .. } => vec![Self::int(2), Self::int(0)],
            Ty::Float(_) => vec![Self::literal(ty.clone(), Node::Float(0.5))],
            Ty::Bool => vec![Self::literal(Ty::Bool, Node::Int(0))],
            Ty::Text => vec![Self::text("a"), Self::text("1")],
            Ty::Bytes => vec![Self::literal(Ty::Bytes, Node::Bytes(b"a".into()))],
            Ty::Any => vec![Self::text("a"), Self::int(2)],
            Ty::Object(class) => Vec::from_iter(objects.get(class).cloned()),
            Ty::Written(template, parts) => {
                let parts: Option<Vec<Self>> = parts.iter().map(first).collect();
                Vec::from_iter(parts.map(|parts| Self::written(template.clone(), parts)))
            }
            Ty::Repeated(template, item) => {
                // Options are best left out.
                let items = first(item).filter(|_| !matches!(**item, Ty::Union(_)) || template.starts_with('['));
                vec![Self::made(ty.clone(), template.clone(), Vec::from_iter(items))]
            }
            Ty::Union(members) => members.iter().filter_map(first).collect(),
            Ty::Guess(inner) => Self::samples(inner, objects),
        }
    }

    pub fn code(&self, language: Language) -> String {
        match &self.content {
            Content::Literal(node) => code::literal(language, Reader::Worker, node, &self.ty, &mut Default::default()),
            Content::Made(template, parts) => code::fill(template, parts.iter().map(|it| it.code(language)).collect()),
        }
    }

    /// It as a call of `op`, if it has that form.
    pub fn as_call(&self, catalog: &Catalog, op: usize) -> Option<Call> {
        self.as_call_within(catalog, op, MOST_CONVERSIONS)
    }

    fn as_call_within(&self, catalog: &Catalog, op: usize, conversions: usize) -> Option<Call> {
        let operation = &catalog.operations[op];
        let args = match &self.content {
            _ if operation.template.starts_with(ONE) && operation.template.len() == 1 => {
                vec![self.as_node(catalog, &operation.params[0], conversions.checked_sub(1)?)?]
            }
            Content::Made(template, parts) if operation.template.contains(template) => {
                (operation.is_variadic || parts.len() == operation.params.len()).then_some(())?;
                parts
                    .iter()
                    .enumerate()
                    .map(|(at, part)| part.as_node(catalog, operation.param(at), MOST_CONVERSIONS))
                    .collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(Call::new(op, args))
    }

    fn as_node(&self, catalog: &Catalog, ty: &Ty, conversions: usize) -> Option<Node> {
        match (&self.content, ty) {
            (Content::Literal(node), _) if self.ty == *ty => Some(node.clone()),
            (Content::Literal(Node::Int(value)), Ty::Float(_)) => Some(Node::Float(*value as f64)),
            (_, Ty::Int { .. } | Ty::Float(_) | Ty::Bool | Ty::Text | Ty::Bytes) => None,
            _ => catalog
                .producers(ty)
                .iter()
                .find_map(|&op| self.as_call_within(catalog, op, conversions))
                .map(Node::Call),
        }
    }
}
