//! The canonical tree: what is left of source code once layout, comments, spelling and erased types are gone.

use crate::error::{Error, Result};
use crate::syntax::DEPTH_LIMIT;
use forge_lock::Digest;
use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

/// Each comment gives a node's text in quotes, and its children. The numbers go into digests, so a new kind goes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A child that is left out.
    Absent,
    /// Code that is sealed on its own, such as the body of a suite.
    Hole,
    /// A construct that no rule looks into. "A keyword or sign of the language"; its pieces.
    Other,
    /// "A keyword, an operator or a constant such as `true`".
    Token,
    Name,
    Number,
    /// "The value".
    Text,
    Bytes,
    /// Texts and the expressions between them.
    Template,
    /// "The field or method"; the object.
    Member,
    /// The object, then the index.
    Index,
    /// The function, then the arguments.
    Call,
    /// "The name of an argument or field"; its value.
    Keyword,
    Spread,
    /// "The operator"; the operands.
    Unary,
    Binary,
    /// The condition, and the value in each case.
    Choice,
    List,
    Tuple,
    Set,
    /// Pairs and spreads.
    Map,
    Pair,
    /// Go's `T{…}`: the type, then a list of elements.
    Composite,
    Comprehension,
    /// "The name"; a group of decorators or modifiers, a group of parameters, the body, then whatever else counts.
    Function,
    /// The same, as a value.
    Lambda,
    /// "The name"; decorators, bases and the body.
    Class,
    /// "The name"; its type and default, where they count.
    Parameter,
    /// The places that the construct around it assigns to.
    Target,
    /// A pattern, and the value that it takes in place of a missing one.
    Default,
    /// Children that belong together and are no statements.
    Group,
    Block,
    /// An expression that is evaluated for its effect.
    Statement,
    /// The target first and the value last. `Define` also declares the names.
    Define,
    Assign,
    /// "The operator"; the place, then the value.
    Update,
    Delete,
    /// "The name that it binds"; the module, and what is taken from it.
    Import,
    /// "The name"; the value.
    Export,
    /// Conditions and blocks in turn, then perhaps an `else` block.
    If,
    /// A loop over a collection: the target, the collection, the body.
    Loop,
    /// "`return`, `break`, `throw` or their like"; the values.
    Jump,
    Assert,
    /// Ruby's call of a method or an operator: "the name"; the receiver, a group of arguments, the block.
    Send,
    Symbol,
    /// A Ruby constant; the scope before `::`.
    Constant,
    /// A Ruby instance, class or global variable.
    Variable,
    Module,
}

/// Cheap to clone. A clone is the same node until one of them is changed.
#[derive(Clone)]
pub struct Node(Arc<Syntax>);

#[derive(Clone)]
pub struct Syntax {
    pub kind: Kind,
    pub text: String,
    pub children: Vec<Node>,
    pub span: Range<usize>,
    /// Where a local name is declared, in the languages whose lowering knows. Not part of the digest.
    pub binding: Option<usize>,
}

impl Deref for Node {
    type Target = Syntax;

    fn deref(&self) -> &Syntax {
        &self.0
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Syntax {
        Arc::make_mut(&mut self.0)
    }
}

impl Node {
    pub fn new(kind: Kind, text: impl Into<String>, children: Vec<Self>, span: Range<usize>) -> Self {
        Self(Arc::new(Syntax { kind, text: text.into(), children, span, binding: None }))
    }

    /// Another node in this one's place.
    pub fn replaced(&self, kind: Kind, text: impl Into<String>, children: Vec<Self>) -> Self {
        Self::new(kind, text, children, self.span.clone())
    }

    #[must_use]
    pub fn holding(&self, children: Vec<Self>) -> Self {
        self.replaced(self.kind, &*self.text, children)
    }

    #[must_use]
    pub fn bound_at(mut self, binding: Option<usize>) -> Self {
        self.binding = binding;
        self
    }

    /// This node with a hole in place of each of `inner`.
    #[must_use]
    pub fn without(&self, inner: &[Self]) -> Self {
        let is_inside = |hole: &Self| self.span.start <= hole.span.start && hole.span.end <= self.span.end;
        if inner.iter().any(|hole| hole.id() == self.id()) {
            self.replaced(Kind::Hole, "", Vec::new())
        } else if inner.iter().any(is_inside) {
            self.holding(self.children.iter().map(|child| child.without(inner)).collect())
        } else {
            self.clone()
        }
    }

    /// Tells nodes apart for as long as they live.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn digest(&self) -> Digest {
        let mut bytes = Vec::with_capacity(self.span.len());
        self.visit(&mut |node| {
            bytes.push(node.kind as u8);
            bytes.extend_from_slice(&(node.children.len() as u32).to_le_bytes());
            bytes.extend_from_slice(&(node.text.len() as u32).to_le_bytes());
            bytes.extend_from_slice(node.text.as_bytes());
            true
        });
        Digest::of(bytes)
    }

    /// Visits nodes in source order, and goes below those for which `enter` is true.
    pub fn visit<'a>(&'a self, enter: &mut impl FnMut(&'a Self) -> bool) {
        if enter(self) {
            self.children.iter().for_each(|child| child.visit(enter));
        }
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

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn is(&self, kind: Kind, text: &str) -> bool {
        self.kind == kind && self.text == text
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Lambda)
    }

    pub fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Class)
    }

    /// A child that is not absent, if this node is of that kind.
    pub fn child_of(&self, kind: Kind, index: usize) -> Option<&Self> {
        self.children.get(index).filter(|child| self.kind == kind && child.kind != Kind::Absent)
    }

    pub fn name(&self) -> Option<&str> {
        (self.kind == Kind::Name).then_some(&self.text)
    }

    pub fn string(&self) -> Option<&str> {
        (self.kind == Kind::Text).then_some(&self.text)
    }

    /// The object and the name, for `object.name`.
    pub fn member(&self) -> Option<(&Self, &str)> {
        Some((self.child_of(Kind::Member, 0)?, &self.text))
    }

    /// The names of `a.b.c`, or nothing for any other expression.
    pub fn steps(&self) -> Vec<&str> {
        let objects = std::iter::successors(Some(self), |node| node.child_of(Kind::Member, 0));
        let is_named = objects.clone().last().is_some_and(|root| {
            root.kind == Kind::Name || root.kind == Kind::Token && matches!(&*root.text, "this" | "import.meta")
        });
        let mut steps: Vec<&str> = objects.filter(|_| is_named).map(|node| &*node.text).collect();
        steps.reverse();
        steps
    }

    pub fn dotted(&self) -> Option<String> {
        Some(self.steps().join(".")).filter(|dotted| !dotted.is_empty())
    }

    pub fn call(&self) -> Option<(&Self, &[Self])> {
        self.children.split_first().filter(|_| self.kind == Kind::Call)
    }

    /// The function of a call; any other expression is its own.
    pub fn callee(&self) -> &Self {
        self.child_of(Kind::Call, 0).unwrap_or(self)
    }

    /// The last name of what is called: `skip` for `mark.skip(..)` and for `mark.skip`.
    pub fn callee_name(&self) -> &str {
        let callee = self.callee();
        if matches!(callee.kind, Kind::Name | Kind::Member | Kind::Send) { &callee.text } else { "" }
    }

    /// The object whose method is called.
    pub fn receiver(&self) -> Option<&Self> {
        self.child_of(Kind::Send, 0).or_else(|| self.child_of(Kind::Call, 0)?.child_of(Kind::Member, 0))
    }

    pub fn arguments(&self) -> &[Self] {
        let sent = self.child_of(Kind::Send, 1).map(|group| &group.children[..]);
        sent.or(self.call().map(|(_, arguments)| arguments)).unwrap_or_default()
    }

    /// The block that Ruby passes to a method.
    pub fn block(&self) -> Option<&Self> {
        self.child_of(Kind::Send, 2)
    }

    pub fn decorators(&self) -> &[Self] {
        self.section(0)
    }

    /// A function's parameters, or a class's bases.
    pub fn signature(&self) -> &[Self] {
        self.section(1)
    }

    /// The statements of a definition, of a loop, or of a call's block.
    pub fn body(&self) -> &[Self] {
        self.block().unwrap_or(self).section(2)
    }

    fn section(&self, index: usize) -> &[Self] {
        let has_sections = self.is_function() || matches!(self.kind, Kind::Class | Kind::Module | Kind::Loop);
        self.children.get(index).filter(|_| has_sections).map_or(&[], |group| &group.children)
    }

    /// The target and the value of an assignment or a definition.
    pub fn assignment(&self) -> Option<(&Self, &Self)> {
        let [target, .., value] = &self.children[..] else { return None };
        (matches!(self.kind, Kind::Assign | Kind::Define) && value.kind != Kind::Absent).then_some((target, value))
    }

    /// The places that a target assigns to, with unpacking undone.
    pub fn places(&self) -> Vec<&Self> {
        match self.kind {
            Kind::Target | Kind::Tuple | Kind::List | Kind::Map | Kind::Spread => {
                self.children.iter().flat_map(Self::places).collect()
            }
            Kind::Pair => self.children[1].places(),
            Kind::Default => self.children[0].places(),
            Kind::Absent => Vec::new(),
            _ => vec![self],
        }
    }
}

/// One line, as in `Call(Name"f" Number"1")`.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.kind)?;
        if !self.text.is_empty() {
            write!(f, "{:?}", self.text)?;
        }
        for (at, child) in self.children.iter().enumerate() {
            write!(f, "{}{child:?}", if at == 0 { '(' } else { ' ' })?;
        }
        f.write_str(if self.children.is_empty() { "" } else { ")" })
    }
}

/// Keeps a lowering, and so all later recursion over its tree, within the stack.
#[derive(Default)]
pub struct Depth {
    now: Cell<usize>,
    exceeded_at: Cell<Option<usize>>,
}

impl Depth {
    /// Call before lowering the node at `span`, and [`Depth::leave`] after. An error stands in for that node.
    pub fn enter(&self, span: &Range<usize>) -> std::result::Result<(), Node> {
        if self.now.get() >= DEPTH_LIMIT {
            self.exceeded_at.set(Some(span.start));
            return Err(Node::new(Kind::Absent, "", Vec::new(), span.clone()));
        }
        self.now.set(self.now.get() + 1);
        Ok(())
    }

    pub fn leave<T>(&self, lowered: T) -> T {
        self.now.set(self.now.get() - 1);
        lowered
    }

    pub fn check(&self, file: &str, text: &str) -> Result<()> {
        self.exceeded_at.get().map_or(Ok(()), |at| Err(Error::too_deep(file, crate::syntax::line_at(text, at))))
    }
}

/// Splits `a.b.c` into `a` and `.b.c`.
pub fn split_root(dotted: &str) -> (&str, &str) {
    dotted.split_at(dotted.find('.').unwrap_or(dotted.len()))
}

pub fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}
