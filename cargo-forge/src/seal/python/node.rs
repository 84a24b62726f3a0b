//! The canonical syntax tree: what is left of Python source once layout, comments and spelling are gone.

use forge_lock::{Digest, Hasher};
use std::ops::Range;

/// The numbers go into digests, so a new kind is added at the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Any construct that no analysis looks into. The text is its name in the grammar.
    Other,
    /// A keyword, an operator, a number or a constant, as text.
    Token,
    Name,
    /// The text is the value.
    Str,
    Bytes,
    /// Literal pieces and replacement fields.
    FormatString,
    /// The text is the attribute; the child is the object.
    Attribute,
    /// The value, then the index.
    Subscript,
    /// The function, then the arguments.
    Call,
    /// The text is the keyword; the child is the value.
    Keyword,
    /// The text is `*` or `**`.
    Splat,
    /// The text is the operator.
    Binary,
    Tuple,
    List,
    Set,
    Dict,
    Comprehension,
    /// Parameters, then the body.
    Lambda,
    /// The text is the name; the children are an annotation that counts and a [`Kind::Keyword`] for the default.
    Parameter,
    /// A place that the enclosing construct assigns to.
    Target,
    /// Statements, decorators, parameters or base classes.
    Group,
    /// A statement that is only an expression.
    Expression,
    /// Targets, then the value.
    Assign,
    /// The text is the operator. The target, then the value.
    Update,
    Delete,
    /// One imported name, which is the text. The children are the module loaded and the dotted name bound.
    Import,
    /// Conditions and blocks in turn, then perhaps an `else` block.
    If,
    /// The text is the name. Decorators, parameters, the body, then whatever else counts.
    Function,
    /// The text is the name. Decorators, bases, the body, then whatever else counts.
    Class,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub text: String,
    pub children: Vec<Node>,
    pub span: Range<usize>,
    pub line: usize,
}

impl Node {
    pub fn digest(&self) -> Digest {
        let mut bytes = Vec::new();
        for node in self.walk() {
            bytes.push(node.kind as u8);
            bytes.extend_from_slice(&(node.children.len() as u32).to_le_bytes());
            bytes.extend_from_slice(&(node.text.len() as u32).to_le_bytes());
            bytes.extend_from_slice(node.text.as_bytes());
        }
        Hasher::new().field(bytes).finish()
    }

    /// This node and everything below it, in source order.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children.iter().rev());
            Some(node)
        })
    }

    pub fn is_other(&self, construct: &str) -> bool {
        self.kind == Kind::Other && self.text == construct
    }

    pub fn is_token(&self, token: &str) -> bool {
        self.kind == Kind::Token && self.text == token
    }

    pub fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Class)
    }

    pub fn string(&self) -> Option<&str> {
        (self.kind == Kind::Str).then_some(&self.text)
    }

    /// Every plain string at or below this node.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.walk().filter_map(Self::string)
    }

    /// `a.b.c`, if that is all there is to this expression.
    pub fn dotted(&self) -> Option<String> {
        match self.kind {
            Kind::Name => Some(self.text.clone()),
            Kind::Attribute => Some(format!("{}.{}", self.children.first()?.dotted()?, self.text)),
            _ => None,
        }
    }

    /// The function of a call; any other expression is its own.
    pub fn callee(&self) -> &Self {
        self.children.first().filter(|_| self.kind == Kind::Call).unwrap_or(self)
    }

    /// The last name of what is called: `skip` for `pytest.mark.skip(..)` and for `pytest.mark.skip`.
    pub fn callee_name(&self) -> &str {
        let callee = self.callee();
        if matches!(callee.kind, Kind::Name | Kind::Attribute) { &callee.text } else { "" }
    }

    pub fn arguments(&self) -> &[Self] {
        self.children.get(1..).filter(|_| self.kind == Kind::Call).unwrap_or(&[])
    }

    pub fn keyword(&self, name: &str) -> Option<&Self> {
        self.arguments().iter().find(|node| node.kind == Kind::Keyword && node.text == name)?.children.first()
    }

    /// An argument of a call, passed by position or by name.
    pub fn argument(&self, position: usize, name: &str) -> Option<&Self> {
        self.keyword(name).or_else(|| self.arguments().get(position).filter(|node| node.kind != Kind::Keyword))
    }

    pub fn decorators(&self) -> &[Self] {
        self.section(0)
    }

    /// A function's parameters, or a class's bases.
    pub fn signature(&self) -> &[Self] {
        self.section(1)
    }

    pub fn body(&self) -> &[Self] {
        self.section(2)
    }

    /// The value of `name = value`.
    pub fn assigned_value(&self) -> Option<&Self> {
        let (value, targets) = self.children.split_last().filter(|_| self.kind == Kind::Assign)?;
        targets.iter().all(|target| target.children.iter().all(|place| place.kind == Kind::Name)).then_some(value)
    }

    /// The places that a [`Kind::Target`] assigns to, with unpacking undone.
    pub fn places(&self) -> Vec<&Self> {
        match self.kind {
            Kind::Target | Kind::Tuple | Kind::List | Kind::Splat => {
                self.children.iter().flat_map(Self::places).collect()
            }
            _ => vec![self],
        }
    }

    /// The module that an import loads, and the dotted name that it binds.
    pub fn imported(&self) -> Option<(&str, &str)> {
        match &self.children[..] {
            [module, target] if self.kind == Kind::Import => Some((&module.text, &target.text)),
            _ => None,
        }
    }

    fn section(&self, index: usize) -> &[Self] {
        self.children.get(index).filter(|_| self.is_definition()).map_or(&[], |group| &group.children)
    }
}

/// Splits `a.b.c` into `a` and `.b.c`.
pub fn split_root(dotted: &str) -> (&str, &str) {
    dotted.split_at(dotted.find('.').unwrap_or(dotted.len()))
}

pub fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}
