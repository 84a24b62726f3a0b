//! All that the search knows about a library: numbered types, numbered operations on them, and mined literals.

use super::program::{Call, Node};
use super::wire::{Wire, wire_enum, wire_struct};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Where the library is on disk.
    pub folder: String,
    pub shapes: Vec<Shape>,
    pub ops: Vec<Op>,
    /// Strings, byte strings and sample files from the library.
    pub words: Vec<Vec<u8>>,
    pub numbers: Vec<i128>,
    pub floats: Vec<f64>,
    /// Programs that showed a bug in an earlier round.
    pub earlier: Vec<Call>,
    /// Programs from the project's examples and tests.
    pub examples: Vec<Call>,
    /// A step may be repeated even if calls make its arguments.
    pub repeats_calls: bool,
}
wire_struct!(Plan: folder, shapes, ops, words, numbers, floats, earlier, examples, repeats_calls);

/// How the values of a type come about: as literals, or from operations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Int(Int),
    /// The number of bits.
    Float(u32),
    Bool,
    Char,
    Text,
    Bytes,
    Built,
}
wire_enum!(Shape: 0 Int(int), 1 Float(bits), 2 Bool, 3 Char, 4 Text, 5 Bytes, 6 Built);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub signed: bool,
    /// It is as wide as a pointer.
    pub size: bool,
}
wire_struct!(Int: bits, signed, size);

impl Int {
    /// `value`, as a cast to this type would leave it. The upper half of `u128` is held as negative numbers.
    pub fn wrap(self, value: i128) -> i128 {
        let spare = 128 - self.bits;
        if self.signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
    }

    pub fn max(self) -> i128 {
        (u128::MAX >> (128 - self.bits + u32::from(self.signed))) as i128
    }

    pub fn min(self) -> i128 {
        self.wrap(self.max().wrapping_add(1))
    }
}

/// How a value is handed over, in a language with ownership; in the others it is always `Owned`. A value that can be handed over in one way can be in every later way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pass {
    Owned,
    Mutable,
    Shared,
}
wire_enum!(Pass: 0 Owned, 1 Mutable, 2 Shared);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub ty: usize,
    pub pass: Pass,
}
wire_struct!(Slot: ty, pass);

impl Slot {
    pub fn accepts(self, output: Self) -> bool {
        self.ty == output.ty && output.pass <= self.pass
    }
}

/// One compiled expression: a call, a constant, a variant, a container.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Op {
    pub params: Vec<Slot>,
    /// What it gives to other operations, unless it refuses.
    pub output: Option<Slot>,
    /// It takes any number of arguments of its one parameter's type.
    pub variadic: bool,
    /// It may change the value that it borrows first, and so can be a step.
    pub alters: bool,
    /// Its share of the search. With none, it only makes arguments.
    pub weight: u32,
    /// It may reach a line that the change under attack touched.
    pub reaches_change: bool,
    /// How much it counts against a program, when a simpler one is sought.
    pub oddness: u32,
    /// The words that its documentation and body mention.
    pub words: Vec<usize>,
}
wire_struct!(Op: params, output, variadic, alters, weight, reaches_change, oddness, words);

impl Op {
    pub fn param(&self, index: usize) -> Slot {
        self.params[if self.variadic { 0 } else { index }]
    }
}

impl Plan {
    /// For each operation, the least depth of calls that makes its arguments, if they can be made.
    pub fn depths(&self) -> Vec<Option<usize>> {
        let literal = |shape: &Shape| [(*shape != Shape::Built).then_some(0); 3];
        let mut of_slot: Vec<[Option<usize>; 3]> = self.shapes.iter().map(literal).collect();
        let mut depths = vec![None; self.ops.len()];
        for depth in 0.. {
            let ready = |op: &Op| op.params.iter().all(|slot| of_slot[slot.ty][slot.pass as usize].is_some());
            let new: Vec<usize> =
                (0..depths.len()).filter(|&op| depths[op].is_none() && ready(&self.ops[op])).collect();
            if new.is_empty() {
                break;
            }
            for op in new {
                depths[op] = Some(depth);
                let Some(output) = self.ops[op].output else { continue };
                for known in &mut of_slot[output.ty][output.pass as usize..] {
                    known.get_or_insert(depth + 1);
                }
            }
        }
        depths
    }

    /// Whether `call` fits this plan. One from an earlier round may not, if the API has changed.
    pub fn admits(&self, call: &Call) -> bool {
        self.admits_with(call, 0)
    }

    fn admits_with(&self, call: &Call, receivers: usize) -> bool {
        let Some(op) = self.ops.get(call.op) else { return false };
        let fits = |(index, node): (usize, &Node)| {
            let slot = op.param(index + receivers);
            match (node, self.shapes[slot.ty]) {
                (Node::Call(inner), Shape::Built) => {
                    self.admits(inner) && self.ops[inner.op].output.is_some_and(|output| slot.accepts(output))
                }
                (Node::Int(_), Shape::Int(_) | Shape::Bool | Shape::Char) | (Node::Float(_), Shape::Float(_)) => true,
                (Node::Text(_), Shape::Text) | (Node::Bytes(_), Shape::Bytes) => true,
                _ => false,
            }
        };
        let follows = |step: &Call| {
            self.admits_with(step, 1) && op.output.is_some_and(|output| self.ops[step.op].param(0).accepts(output))
        };
        (op.variadic || call.args.len() + receivers == op.params.len())
            && call.args.iter().enumerate().all(fits)
            && call.steps.iter().all(follows)
    }

    /// Whether a literal is so large that work or memory in proportion to it would run out.
    pub fn is_huge(&self, slot: Slot, node: &Node) -> bool {
        match (node, self.shapes[slot.ty]) {
            (Node::Int(value), Shape::Int(int)) => value.unsigned_abs() > 5000 || (*value < 0 && !int.signed),
            (Node::Float(value), _) => value.is_finite() && *value != 0.0 && !(1e-5..=1e5).contains(&value.abs()),
            _ => false,
        }
    }

    pub fn has_huge_number(&self, call: &Call) -> bool {
        self.arguments(call).into_iter().any(|(slot, node)| self.is_huge(slot, node))
    }

    /// Every argument within `call`, outer ones first, with the slot that it fills.
    pub fn arguments<'a>(&self, call: &'a Call) -> Vec<(Slot, &'a Node)> {
        let mut found = Vec::new();
        self.collect_arguments(call, 0, &mut found);
        found
    }

    fn collect_arguments<'a>(&self, call: &'a Call, receivers: usize, found: &mut Vec<(Slot, &'a Node)>) {
        for (index, node) in call.args.iter().enumerate() {
            found.push((self.ops[call.op].param(index + receivers), node));
            if let Node::Call(inner) = node {
                self.collect_arguments(inner, 0, found);
            }
        }
        call.steps.iter().for_each(|step| self.collect_arguments(step, 1, found));
    }
}
