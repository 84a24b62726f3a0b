//! JavaScript-specific queries on the canonical tree.

use crate::seal::core::{Kind, Node};

impl Node {
    /// The name of a property of an object or a pattern, unless it is computed.
    pub fn key(&self) -> Option<&str> {
        self.child_of(Kind::Pair, 0)?.string()
    }

    /// The value of a property or of a declared variable.
    pub fn value(&self) -> Option<&Self> {
        self.child_of(Kind::Pair, 1).or_else(|| self.child_of(Kind::Define, 1))
    }

    /// What is before the dot or the square bracket.
    pub(super) fn object(&self) -> Option<&Self> {
        self.child_of(Kind::Member, 0).or_else(|| self.child_of(Kind::Index, 0))
    }

    /// The expression without a leading `await`.
    pub fn awaited(&self) -> &Self {
        self.child_of(Kind::Unary, 0).filter(|_| self.text == "await").unwrap_or(self)
    }

    /// The expression that a statement consists of.
    pub fn expression(&self) -> Option<&Self> {
        self.child_of(Kind::Statement, 0)
    }

    /// The names that a declaration, a pattern or a list of parameters binds.
    pub(super) fn bound_names(&self) -> Vec<&str> {
        match self.kind {
            Kind::Function | Kind::Class => vec![&self.text],
            Kind::Define => self.children[0].bound_names(),
            Kind::Group => self.children.iter().flat_map(Self::bound_names).collect(),
            Kind::Target => self.places().into_iter().filter_map(Self::name).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn is_declaration(&self) -> bool {
        self.kind == Kind::Define || self.is_definition()
    }

    /// A short description for people that does not depend on layout.
    pub fn sketch(&self) -> String {
        let part = |index: usize| self.children.get(index).map_or_else(String::new, Self::sketch);
        match self.kind {
            Kind::Name | Kind::Number | Kind::Token => self.text.clone(),
            Kind::Text => format!("'{}'", self.text.chars().take(60).flat_map(char::escape_debug).collect::<String>()),
            Kind::Member => format!("{}.{}", part(0), self.text),
            Kind::Index => format!("{}[{}]", part(0), part(1)),
            Kind::Binary => format!("{} {} {}", part(0), self.text, part(1)),
            Kind::Unary if self.text != "await" => format!("{}{}", self.text, part(0)),
            Kind::Assign | Kind::Update if self.children.len() > 1 => format!("{} =", part(0)),
            Kind::Define | Kind::Target | Kind::Statement | Kind::Unary => part(0),
            Kind::Import => format!("import {}", part(0)),
            Kind::Call => {
                let first = self.arguments().first().filter(|first| first.kind == Kind::Text);
                format!("{}({})", part(0), first.map_or_else(String::new, Self::sketch))
            }
            Kind::If => "if".to_owned(),
            Kind::Loop => "for in".to_owned(),
            Kind::Export => "export".to_owned(),
            Kind::Jump => self.text.clone(),
            Kind::Other if self.children.iter().any(|it| it.kind == Kind::Block) || self.text == "switch" => {
                self.text.clone()
            }
            _ => "…".to_owned(),
        }
    }
}
