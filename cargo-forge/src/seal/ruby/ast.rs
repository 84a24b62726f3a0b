//! Ruby's syntax in one canonical form, in which two spellings of the same code are the same tree.

use forge_lock::{Digest, Hasher};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Stands for a missing receiver, block or superclass.
    Absent,
    /// A method call, an operator or an index: receiver, `List` of arguments, `Block`.
    Call,
    /// `List` of parameters, `List` of statements.
    Block,
    List,
    Local,
    /// Its one child, if any, is the scope before `::`.
    Constant,
    /// An instance, class or global variable.
    Variable,
    Text,
    /// A string with interpolation.
    Template,
    Symbol,
    Array,
    Hash,
    Pair,
    /// Target, value. The text is the operator.
    Assign,
    /// Owner of a singleton method, parameters, statements.
    Def,
    /// Name, superclass, statements.
    Class,
    /// The same three, with no superclass.
    Module,
    /// Condition, and the statements of each branch.
    If,
    /// Anything that no rule looks into. The text says what it is.
    Other,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub text: String,
    pub children: Vec<Node>,
    pub range: Range<usize>,
    pub line: usize,
    pub last_line: usize,
    /// For a local variable, where it was declared. Not part of the digest.
    pub binding: usize,
}

impl Node {
    pub fn digest(&self) -> Digest {
        let mut bytes = Vec::new();
        self.walk(&mut |node| {
            bytes.push(node.kind as u8);
            bytes.extend_from_slice(&(node.children.len() as u32).to_le_bytes());
            bytes.extend_from_slice(&(node.text.len() as u32).to_le_bytes());
            bytes.extend_from_slice(node.text.as_bytes());
            true
        });
        Hasher::new().field(bytes).finish()
    }

    /// Visits nodes in source order, and goes below those for which `visit` is true.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self) -> bool) {
        if visit(self) {
            for child in &self.children {
                child.walk(visit);
            }
        }
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn is(&self, kind: Kind, text: &str) -> bool {
        self.kind == kind && self.text == text
    }

    /// Whether this calls one of `names`, on any receiver.
    pub fn calls(&self, names: &[&str]) -> bool {
        self.kind == Kind::Call && names.contains(&self.text.as_str())
    }

    /// Whether this calls one of `names` on `self`.
    pub fn commands(&self, names: &[&str]) -> bool {
        self.calls(names) && self.is_command()
    }

    pub fn is_command(&self) -> bool {
        self.kind == Kind::Call && self.receiver().is_none_or(|receiver| receiver.is(Kind::Other, "self"))
    }

    pub fn receiver(&self) -> Option<&Self> {
        self.child_of(Kind::Call, 0)
    }

    pub fn arguments(&self) -> &[Self] {
        self.child_of(Kind::Call, 1).map_or(&[], |list| &list.children)
    }

    pub fn block(&self) -> Option<&Self> {
        self.child_of(Kind::Call, 2)
    }

    pub fn superclass(&self) -> Option<&Self> {
        self.child_of(Kind::Class, 1)
    }

    fn child_of(&self, kind: Kind, index: usize) -> Option<&Self> {
        self.children.get(index).filter(|child| self.kind == kind && child.kind != Kind::Absent)
    }

    /// The statements of a definition, or of a call's block.
    pub fn body(&self) -> &[Self] {
        match self.kind {
            Kind::Call => self.block().map_or(&[], Self::body),
            Kind::Block | Kind::Def | Kind::Class | Kind::Module => {
                self.children.last().map_or(&[], |list| &list.children)
            }
            _ => &[],
        }
    }

    /// This node with `body` in place of its own statements.
    pub fn with_body(&self, body: Vec<Self>) -> Self {
        let Some((last, rest)) = self.children.split_last().filter(|_| self.kind != Kind::List) else {
            return self.holding(body);
        };
        self.holding(rest.iter().cloned().chain([last.with_body(body)]).collect())
    }

    /// A node of the same kind and place, with other children.
    pub fn holding(&self, children: Vec<Self>) -> Self {
        Self { text: self.text.clone(), children, range: self.range.clone(), ..*self }
    }

    /// The value of a plain string or symbol.
    pub fn literal(&self) -> Option<&str> {
        matches!(self.kind, Kind::Text | Kind::Symbol).then_some(&self.text)
    }

    /// The first argument, if it is a plain string or symbol.
    pub fn first_literal(&self) -> Option<&str> {
        self.arguments().first()?.literal()
    }

    /// The symbols and keyword names among a call's arguments, which RSpec reads as metadata.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        let entries = self.arguments().iter().flat_map(|argument| match argument.kind {
            Kind::Hash => &argument.children[..],
            _ => std::slice::from_ref(argument),
        });
        let keys = entries.map(|entry| if entry.kind == Kind::Pair { &entry.children[0] } else { entry });
        keys.filter(|key| key.kind == Kind::Symbol).map(|key| key.text.as_str())
    }

    /// Where a chain of calls starts: `a` in `a.b[0].c`.
    pub fn origin(&self) -> &Self {
        match self.receiver() {
            Some(receiver) => receiver.origin(),
            None if self.is(Kind::Other, "&.") => self.children.first().map_or(self, Self::origin),
            None => self,
        }
    }

    /// `["A", "B"]` for `A::B`, and nothing for what is no constant.
    pub fn constant_path(&self) -> Vec<&str> {
        if self.kind != Kind::Constant {
            return Vec::new();
        }
        let mut path = self.children.first().map(Self::constant_path).unwrap_or_default();
        path.push(&self.text);
        path
    }

    pub fn is_called_on(&self, path: &[&str]) -> bool {
        self.receiver().is_some_and(|receiver| receiver.constant_path() == path)
    }

    /// A short rendering on one line, for names. It does not depend on layout.
    pub fn label(&self) -> String {
        let child = |index: usize| self.children.get(index).map(Self::label).unwrap_or_default();
        let list = |nodes: &[Self]| nodes.iter().map(Self::label).collect::<Vec<_>>().join(", ");
        match self.kind {
            Kind::Text => self.text.chars().flat_map(printable).collect(),
            Kind::Symbol => std::iter::once(':').chain(self.text.chars().flat_map(printable)).collect(),
            Kind::Local | Kind::Variable => self.text.clone(),
            Kind::Constant => self.constant_path().join("::"),
            Kind::List => list(&self.children),
            Kind::Template => {
                let piece = |node: &Self| match node.kind {
                    Kind::Text => node.label(),
                    _ => format!("#{{{}}}", node.label()),
                };
                self.children.iter().map(piece).collect()
            }
            Kind::Call if self.text == "[]" => format!("{}[{}]", child(0), child(1)),
            Kind::Call if self.text == "!" => format!("!({})", child(0)),
            Kind::Call if !self.text.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                format!("{} {} {}", child(0), self.text, child(1)).trim_end().to_owned()
            }
            Kind::Call => {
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
