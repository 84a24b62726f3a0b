//! A program is a tree of calls. Each value has one user, so a program obeys the borrow checker when written out.

use super::wire::{Wire, wire_enum, wire_struct};

/// The length of an output buffer that is taken to be long enough.
pub const ROOMY_BUFFER: usize = 1024;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    /// An integer, a `bool` or a `char`.
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Call(Call),
}
wire_enum!(Node: 0 Int(value), 1 Float(value), 2 Text(value), 3 Bytes(value), 4 Call(value));

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub op: usize,
    pub args: Vec<Node>,
    /// Calls on the result before it is used. The result is the first argument of each, and is left out of `args`.
    pub steps: Vec<Call>,
    /// How often a step is repeated.
    pub times: u32,
}
wire_struct!(Call: op, args, steps, times);

impl Node {
    /// The content of a text or of a byte string.
    pub fn content(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn is_roomy_buffer(&self) -> bool {
        matches!(self, Self::Bytes(bytes) if bytes.len() == ROOMY_BUFFER && bytes.iter().all(|&byte| byte == 0))
    }
}

impl Call {
    pub fn new(op: usize, args: Vec<Node>) -> Self {
        Self { op, args, steps: Vec::new(), times: 1 }
    }

    /// Visits every argument, in the order of [`Plan::arguments`](super::plan::Plan::arguments).
    pub fn each_node<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        for node in &self.args {
            visit(node);
            if let Node::Call(inner) = node {
                inner.each_node(visit);
            }
        }
        self.steps.iter().for_each(|step| step.each_node(visit));
    }

    /// Visits this call, and every call and step within it.
    pub fn each_call<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        for node in &self.args {
            if let Node::Call(inner) = node {
                inner.each_call(visit);
            }
        }
        self.steps.iter().for_each(|step| step.each_call(visit));
    }

    /// The argument that [`Self::each_node`] visits after `skip` others.
    pub fn node_mut(&mut self, skip: &mut usize) -> Option<&mut Node> {
        for node in &mut self.args {
            if *skip == 0 {
                return Some(node);
            }
            *skip -= 1;
            if let Node::Call(inner) = node
                && let Some(found) = inner.node_mut(skip)
            {
                return Some(found);
            }
        }
        self.steps.iter_mut().find_map(|step| step.node_mut(skip))
    }

    pub fn depth(&self) -> usize {
        let arguments =
            self.args.iter().filter_map(|node| if let Node::Call(inner) = node { Some(inner) } else { None });
        1 + arguments.chain(&self.steps).map(Self::depth).max().unwrap_or(0)
    }

    /// Roughly, the number of bytes of input.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.each_node(&mut |node| size += 1 + node.content().map_or(0, <[u8]>::len));
        self.each_call(&mut |call| size += call.times as usize);
        size
    }
}
