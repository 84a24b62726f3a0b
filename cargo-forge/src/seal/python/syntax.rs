//! Python-specific queries on the canonical tree.

use crate::seal::core::{Kind, Node};

impl Node {
    /// Every plain string at or below this node.
    pub(super) fn strings(&self) -> impl Iterator<Item = &str> {
        self.walk().filter_map(Self::string)
    }

    pub fn keyword(&self, name: &str) -> Option<&Self> {
        self.arguments().iter().find(|node| node.is(Kind::Keyword, name))?.children.first()
    }

    /// An argument of a call, passed by position or by name.
    pub fn argument(&self, position: usize, name: &str) -> Option<&Self> {
        self.keyword(name).or_else(|| self.arguments().get(position).filter(|node| node.kind != Kind::Keyword))
    }

    /// The value of `name = value`.
    pub(super) fn assigned_value(&self) -> Option<&Self> {
        let (value, targets) = self.children.split_last().filter(|_| self.kind == Kind::Assign)?;
        targets.iter().all(|target| target.children.iter().all(|place| place.kind == Kind::Name)).then_some(value)
    }

    /// The module that an import loads, and the dotted name that it binds.
    pub(super) fn imported(&self) -> Option<(&str, &str)> {
        Some((&self.child_of(Kind::Import, 0)?.text, &self.children.get(1)?.text))
    }
}
