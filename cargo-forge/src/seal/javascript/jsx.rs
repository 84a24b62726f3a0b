//! Converts JSX to the canonical tree.

use super::lower::{Lowering, node};
use crate::seal::core::{Kind, Node};
use oxc_ast::ast::{
    JSXAttributeItem, JSXAttributeValue, JSXChild, JSXElement, JSXElementName, JSXFragment, JSXMemberExpression,
    JSXMemberExpressionObject,
};
use oxc_span::GetSpan;

impl Lowering<'_> {
    pub(super) fn element(&self, at: &JSXElement<'_>) -> Node {
        let name = match &at.opening_element.name {
            JSXElementName::IdentifierReference(it) => node(&**it, Kind::Name, &it.name, []),
            JSXElementName::MemberExpression(it) => member(it),
            tag => node(tag, Kind::Token, self.source(tag), []),
        };
        let attributes = at.opening_element.attributes.iter().map(|attribute| match attribute {
            JSXAttributeItem::SpreadAttribute(it) => node(attribute, Kind::Spread, "", [self.lower(&it.argument)]),
            JSXAttributeItem::Attribute(it) => node(
                attribute,
                Kind::Keyword,
                self.source(&it.name),
                it.value.as_ref().and_then(|it| self.attribute(it)),
            ),
        });
        self.content(at, vec![name, node(at, Kind::Group, "", attributes)], &at.children)
    }

    pub(super) fn fragment(&self, at: &JSXFragment<'_>) -> Node {
        self.content(at, vec![node(at, Kind::Absent, "", [])], &at.children)
    }

    fn attribute(&self, value: &JSXAttributeValue<'_>) -> Option<Node> {
        Some(match value {
            JSXAttributeValue::StringLiteral(it) => {
                node(value, Kind::Text, &it.value.replace("&quot;", "\"").replace("&apos;", "'"), [])
            }
            JSXAttributeValue::ExpressionContainer(it) => {
                node(value, Kind::Group, "", [self.lower(it.expression.as_expression()?)])
            }
            JSXAttributeValue::Element(it) => self.nested(value, || self.element(it)),
            JSXAttributeValue::Fragment(it) => self.nested(value, || self.fragment(it)),
        })
    }

    /// Text is taken as JSX reads it, and `{" "}` counts as text.
    fn content(&self, at: &impl GetSpan, mut parts: Vec<Node>, children: &[JSXChild<'_>]) -> Node {
        let mut text = String::new();
        let end_text = |text: &mut String| {
            let mut letters: Vec<char> = text.drain(..).collect();
            letters.dedup_by(|next, previous| *next == ' ' && *previous == ' ');
            (!letters.is_empty()).then(|| node(at, Kind::Token, &String::from_iter(letters), []))
        };
        for child in children {
            let lowered = match child {
                JSXChild::Text(_) => {
                    text += &without_line_breaks(self.source(child));
                    None
                }
                JSXChild::Element(it) => Some(self.nested(child, || self.element(it))),
                JSXChild::Fragment(it) => Some(self.nested(child, || self.fragment(it))),
                JSXChild::Spread(it) => Some(node(child, Kind::Spread, "", [self.lower(&it.expression)])),
                JSXChild::ExpressionContainer(it) => {
                    it.expression.as_expression().map(|inner| node(child, Kind::Group, "", [self.lower(inner)]))
                }
            };
            match lowered {
                Some(it) if it.child_of(Kind::Group, 0).and_then(Node::string) == Some(" ") => text.push(' '),
                Some(it) => parts.extend(end_text(&mut text).into_iter().chain([it])),
                None => {}
            }
        }
        node(at, Kind::Other, "<>", parts.into_iter().chain(end_text(&mut text)))
    }
}

fn member(at: &JSXMemberExpression<'_>) -> Node {
    let object = match &at.object {
        JSXMemberExpressionObject::IdentifierReference(it) => node(&**it, Kind::Name, &it.name, []),
        JSXMemberExpressionObject::MemberExpression(it) => member(it),
        JSXMemberExpressionObject::ThisExpression(it) => node(&**it, Kind::Token, "this", []),
    };
    node(at, Kind::Member, &at.property.name, [object])
}

/// JSX drops the white space around line breaks, and joins the lines that are left with a space.
fn without_line_breaks(raw: &str) -> String {
    const BLANK: [char; 3] = [' ', '\t', '\r'];
    let last = raw.matches('\n').count();
    let lines = raw.split('\n').enumerate().map(|(index, line)| {
        let line = if index > 0 { line.trim_start_matches(BLANK) } else { line };
        if index < last { line.trim_end_matches(BLANK) } else { line }
    });
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
