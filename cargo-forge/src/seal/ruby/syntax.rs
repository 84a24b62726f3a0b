//! Ruby-specific queries on the canonical tree.

use crate::seal::core::{Kind, Node};

impl Node {
    /// Whether this calls one of `names`, on any receiver.
    pub(super) fn calls(&self, names: &[&str]) -> bool {
        self.kind == Kind::Send && names.contains(&self.text.as_str())
    }

    /// Whether this calls one of `names` on `self`.
    pub(super) fn commands(&self, names: &[&str]) -> bool {
        self.calls(names) && self.is_command()
    }

    pub(super) fn is_command(&self) -> bool {
        self.kind == Kind::Send && self.receiver().is_none_or(|receiver| receiver.is(Kind::Other, "self"))
    }

    pub(super) fn superclass(&self) -> Option<&Self> {
        self.child_of(Kind::Class, 1)
    }

    /// A class, a method or a call with a block, with `body` in place of its statements, or else a hole.
    pub(super) fn with_body(&self, body: Option<Vec<Self>>) -> Self {
        match (self.children.split_last().filter(|_| self.kind != Kind::Block), body) {
            (Some((last, rest)), body) => self.holding(rest.iter().cloned().chain([last.with_body(body)]).collect()),
            (None, Some(body)) => self.holding(body),
            (None, None) => self.replaced(Kind::Hole, "", Vec::new()),
        }
    }

    /// The value of a plain string or symbol.
    pub(super) fn literal(&self) -> Option<&str> {
        matches!(self.kind, Kind::Text | Kind::Symbol).then_some(&self.text)
    }

    /// The first argument, if it is a plain string or symbol.
    pub(super) fn first_literal(&self) -> Option<&str> {
        self.arguments().first()?.literal()
    }

    /// The symbols and keyword names among a call's arguments, which RSpec reads as metadata.
    pub(super) fn tags(&self) -> impl Iterator<Item = &str> {
        let entries = self.arguments().iter().flat_map(|argument| match argument.kind {
            Kind::Map => &argument.children[..],
            _ => std::slice::from_ref(argument),
        });
        let keys = entries.map(|entry| if entry.kind == Kind::Pair { &entry.children[0] } else { entry });
        keys.filter(|key| key.kind == Kind::Symbol).map(|key| key.text.as_str())
    }

    /// Where a chain of calls starts: `a` in `a.b[0].c`.
    pub(super) fn origin(&self) -> &Self {
        match self.receiver() {
            Some(receiver) => receiver.origin(),
            None if self.is(Kind::Other, "&.") => self.children.first().map_or(self, Self::origin),
            None => self,
        }
    }

    /// `["A", "B"]` for `A::B`, and nothing for what is no constant.
    pub(super) fn constant_path(&self) -> Vec<&str> {
        if self.kind != Kind::Constant {
            return Vec::new();
        }
        let mut path = self.children.first().map(Self::constant_path).unwrap_or_default();
        path.push(&self.text);
        path
    }

    pub(super) fn is_called_on(&self, path: &[&str]) -> bool {
        self.receiver().is_some_and(|receiver| receiver.constant_path() == path)
    }

    /// A short rendering on one line, for names. It does not depend on layout.
    pub(super) fn label(&self) -> String {
        let child = |index: usize| self.children.get(index).map(Self::label).unwrap_or_default();
        let list = |nodes: &[Self]| nodes.iter().map(Self::label).collect::<Vec<_>>().join(", ");
        match self.kind {
            Kind::Text => self.text.chars().flat_map(printable).collect(),
            Kind::Symbol => std::iter::once(':').chain(self.text.chars().flat_map(printable)).collect(),
            Kind::Name | Kind::Variable | Kind::Number => self.text.clone(),
            Kind::Constant => self.constant_path().join("::"),
            Kind::Block | Kind::Group => list(&self.children),
            Kind::Template => {
                let piece = |node: &Self| match node.kind {
                    Kind::Text => node.label(),
                    _ => format!("#{{{}}}", node.label()),
                };
                self.children.iter().map(piece).collect()
            }
            Kind::Send if self.text == "[]" => format!("{}[{}]", child(0), child(1)),
            Kind::Send if self.text == "!" => format!("!({})", child(0)),
            Kind::Send if !self.text.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                format!("{} {} {}", child(0), self.text, child(1)).trim_end().to_owned()
            }
            Kind::Send => {
                let dot = if self.receiver().is_some() { "." } else { "" };
                let arguments = if self.arguments().is_empty() { String::new() } else { format!("({})", child(1)) };
                format!("{}{dot}{}{arguments}", child(0), self.text)
            }
            Kind::Absent => String::new(),
            Kind::Other if self.children.is_empty() => self.text.chars().flat_map(printable).collect(),
            _ => "...".to_owned(),
        }
    }
}

fn printable(character: char) -> Vec<char> {
    if character.is_control() { character.escape_default().collect() } else { vec![character] }
}
