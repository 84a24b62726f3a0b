//! Builds well-typed programs.

use super::literals::Literals;
use super::plan::{Pass, Plan, Shape, Slot};
use super::program::{Call, Node};
use super::random::Random;

const DEPTH: usize = 4;
const PROVEN_PER_TYPE: usize = 256;

pub struct Generator {
    pub plan: &'static Plan,
    pub literals: Literals,
    /// [`Plan::depths`], without the operations that are shunned.
    depths: Vec<Option<usize>>,
    /// For each type, the operations that give it, shallowest first.
    producers: Vec<Vec<usize>>,
    /// For each type, the operations that alter it.
    steps: Vec<Vec<usize>>,
    /// For each type, calls that are known to give a value of it.
    proven: Vec<Vec<Call>>,
    /// How many more calls the program may have before only the shallowest producers are used.
    room: usize,
}

impl Generator {
    pub fn new(plan: &'static Plan, random: Random, shunned: &[usize]) -> Self {
        let mut usable = plan.clone();
        shunned.iter().for_each(|&op| usable.ops[op].output = None);
        let mut depths = usable.depths();
        shunned.iter().for_each(|&op| depths[op] = None);
        let mut ops: Vec<usize> = (0..depths.len()).filter(|&op| depths[op].is_some()).collect();
        ops.sort_by_key(|&op| depths[op]);
        let (mut producers, mut steps) = (vec![Vec::new(); plan.shapes.len()], vec![Vec::new(); plan.shapes.len()]);
        for index in ops {
            let op = &plan.ops[index];
            if let Some(output) = op.output {
                producers[output.ty].push(index);
            }
            if let Some(first) = op.params.first().filter(|_| op.alters) {
                steps[first.ty].push(index);
            }
        }
        let proven = vec![Vec::new(); plan.shapes.len()];
        Self { plan, literals: Literals::new(plan, random), depths, producers, steps, proven, room: 0 }
    }

    pub fn random(&mut self) -> &mut Random {
        &mut self.literals.random
    }

    pub fn can_call(&self, op: usize) -> bool {
        self.depths[op].is_some()
    }

    pub fn begin(&mut self, target: usize, bold: bool) {
        self.literals.begin(target, bold);
        self.room = 24;
    }

    pub fn program(&mut self, op: usize) -> Call {
        self.call(op, 0, DEPTH)
    }

    /// Takes the parts of a program that covered something new as material for others.
    pub fn learn(&mut self, program: &Call, accepted: bool) {
        let mut calls = Vec::from_iter(accepted.then_some(program));
        program.each_node(&mut |node| match node {
            Node::Call(call) if accepted => calls.push(call),
            _ => self.literals.reap(node.content().unwrap_or_default()),
        });
        for call in calls.into_iter().filter(|call| call.size() < 1024 && call.depth() <= DEPTH * 2).take(8) {
            let Some(output) = self.plan.ops[call.op].output else { continue };
            let proven = &mut self.proven[output.ty];
            if proven.len() == PROVEN_PER_TYPE {
                proven.swap_remove(self.literals.random.below(PROVEN_PER_TYPE));
            }
            proven.push(call.clone());
        }
    }

    pub fn value(&mut self, slot: Slot, depth: usize) -> Node {
        if let Some(literal) = self.literals.make(slot) {
            return literal;
        }
        let proven = self.literals.random.pick(&self.proven[slot.ty]).filter(|call| self.gives(call.op, slot));
        let mut call = match proven {
            Some(call) if self.room > 0 && self.literals.random.one_in(2) => call.clone(),
            _ => {
                let op = self.producer(slot, depth);
                self.call(op, 0, depth.saturating_sub(1))
            }
        };
        self.room = self.room.saturating_sub(1);
        if self.room > 0 && depth > 1 && self.random().one_in(2) {
            for _ in 0..1 + self.random().low(8) {
                let step = self.step(call.op);
                call.steps.extend(step);
            }
        }
        Node::Call(call)
    }

    /// A call on what `producer` gives.
    pub fn step(&mut self, producer: usize) -> Option<Call> {
        let output = self.plan.ops[producer].output.filter(|output| output.pass != Pass::Shared)?;
        let op = *self.literals.random.pick(&self.steps[output.ty])?;
        let mut step = self.call(op, 1, 2);
        if self.random().one_in(12) {
            self.repeat(&mut step);
        }
        Some(step)
    }

    pub fn repeat(&mut self, step: &mut Call) {
        let is_plain = self.plan.repeats_calls || !step.args.iter().any(|node| matches!(node, Node::Call(_)));
        if step.size() < 256 && is_plain {
            step.times = self.random().among(&[1, 2, 3, 5, 9, 17, 33, 65, 130, 300]);
        }
    }

    /// Passes `inner` through an operation that takes its type and gives it again, as a builder's methods do.
    pub fn wrap(&mut self, slot: Slot, inner: &Call) -> Option<Call> {
        let given = self.plan.ops[inner.op].output?;
        (0..8).find_map(|_| {
            let op = *self.literals.random.pick(&self.producers[slot.ty])?;
            let position = self.plan.ops[op].params.iter().position(|param| param.accepts(given))?;
            let mut outer = self.gives(op, slot).then(|| self.call(op, 0, 1))?;
            *outer.args.get_mut(position)? = Node::Call(inner.clone());
            Some(outer)
        })
    }

    /// Plain ways to fill `slot`, for shrinking.
    pub fn plainest(&self, slot: Slot) -> impl Iterator<Item = Node> {
        let ops = self.producers[slot.ty].iter().filter(move |&&op| self.gives(op, slot));
        let mut ops: Vec<usize> = ops.copied().collect();
        ops.sort_by_key(|&op| (self.plan.ops[op].oddness, self.depths[op], self.plan.ops[op].params.len()));
        ops.into_iter().take(8).map(|op| self.plain_call(op))
    }

    fn plain_call(&self, op: usize) -> Node {
        let plain = |&slot: &Slot| match self.plan.shapes[slot.ty] {
            Shape::Int(_) | Shape::Bool => Node::Int(1),
            Shape::Char => Node::Int('a' as i128),
            Shape::Float(_) => Node::Float(0.5),
            Shape::Text => Node::Text(String::new()),
            Shape::Bytes => Node::Bytes(Vec::new()),
            Shape::Built => self.plain_call(self.shallowest(slot)),
        };
        Node::Call(Call::new(op, self.plan.ops[op].params.iter().map(plain).collect()))
    }

    fn gives(&self, op: usize, slot: Slot) -> bool {
        self.plan.ops[op].output.is_some_and(|output| slot.accepts(output))
    }

    fn shallowest(&self, slot: Slot) -> usize {
        let found = self.producers[slot.ty].iter().find(|&&op| self.gives(op, slot));
        *found.expect("only operations whose arguments can be made are used")
    }

    fn producer(&mut self, slot: Slot, depth: usize) -> usize {
        let shallowest = self.shallowest(slot);
        // With no depth left, each producer is shallower than its user, so the tree ends.
        let allowed = self.depths[shallowest].max(Some(if self.room == 0 { 0 } else { depth.saturating_sub(1) }));
        let limit = if self.random().one_in(3) { self.depths[shallowest] } else { allowed };
        let producers = &self.producers[slot.ty];
        let count = producers.partition_point(|&op| self.depths[op] <= limit);
        let op = self.literals.random.among(&producers[..count]);
        if self.gives(op, slot) { op } else { shallowest }
    }

    fn call(&mut self, index: usize, receivers: usize, depth: usize) -> Call {
        let op = &self.plan.ops[index];
        if !op.variadic {
            return Call::new(index, op.params[receivers..].iter().map(|&slot| self.value(slot, depth)).collect());
        }
        let simple = self.plan.shapes[op.params[0].ty] != Shape::Built;
        let longest = match (self.room, self.random().one_in(16)) {
            (0, _) => 3,
            (_, true) if simple => 300,
            _ => 12,
        };
        let related = self.literals.random.pick(&self.literals.related).map(|&length| length as usize);
        let related = related.filter(|&length| length < longest && self.random().one_in(2));
        let length = related.unwrap_or_else(|| self.random().low(longest));
        let mut items: Vec<Node> = Vec::new();
        for _ in 0..length {
            let repeated = self.random().pick(&items).cloned().filter(|_| self.random().one_in(5));
            items.push(repeated.unwrap_or_else(|| self.value(op.params[0], depth)));
        }
        self.literals.related.push(length as i128);
        Call::new(index, items)
    }
}
