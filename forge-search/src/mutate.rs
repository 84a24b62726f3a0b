//! Changes a program a little, keeping it well typed.

use super::generate::Generator;
use super::plan::Slot;
use super::program::{Call, Node};

const MOST_NODES: usize = 400;
/// Everything that handles a program recurses into it.
const DEEPEST: usize = 24;
const MOST_STEPS: usize = 48;

impl Generator {
    pub fn mutant(&mut self, parent: &Call) -> Call {
        let mut program = parent.clone();
        parent.each_node(&mut |node| self.literals.relate(node));
        for _ in 0..1 + self.random().low(3) {
            let arguments = self.plan.arguments(&program);
            // Texts have the most to give, so they get several chances.
            let draws = [(); 3].map(|()| self.literals.random.below(arguments.len()));
            let is_text = |&index: &usize| arguments.get(index).is_some_and(|(_, node)| node.content().is_some());
            let mut index = draws.into_iter().find(is_text).filter(|_| self.random().one_in(2)).unwrap_or(draws[0]);
            let Some(&(slot, _)) = arguments.get(index) else { break };
            let fits = |&&(other, _): &&(Slot, &Node)| other.ty == slot.ty && other.pass <= slot.pass;
            let twin = self.random().pick(&arguments).filter(fits).filter(|_| self.random().one_in(8));
            let (twin, may_grow) = (twin.map(|(_, node)| (*node).clone()), arguments.len() < MOST_NODES);
            let Some(node) = program.node_mut(&mut index) else { break };
            match (twin, node) {
                (Some(twin), node) if may_grow => *node = twin,
                (_, Node::Call(call)) if may_grow && !self.random().one_in(4) => self.reshape(slot, call),
                (_, node @ Node::Call(_)) => *node = self.value(slot, 3),
                (_, node) => self.literals.change(slot, node),
            }
        }
        if program.depth() > DEEPEST { parent.clone() } else { program }
    }

    fn reshape(&mut self, slot: Slot, call: &mut Call) {
        let op = &self.plan.ops[call.op];
        if op.variadic {
            let (at, other) = (self.random().below(call.args.len()), self.random().below(call.args.len()));
            match self.random().below(5) {
                0 if at < call.args.len() => _ = call.args.remove(at),
                1 if at < call.args.len() => call.args.swap(at, other),
                2 => call.args.extend_from_within(at..),
                _ => call.args.insert(at, self.value(op.params[0], 2)),
            }
            return;
        }
        let (at, any) = (self.random().below(call.steps.len()), !call.steps.is_empty());
        match self.random().below(8) {
            0 if any => _ = call.steps.remove(at),
            1 if any => self.repeat(&mut call.steps[at]),
            2 if any && call.steps.len() < MOST_STEPS => call.steps.extend_from_within(at..),
            choice => match self.step(call.op).filter(|_| choice != 3 && call.steps.len() < MOST_STEPS) {
                Some(step) if choice < 6 => call.steps.push(step),
                Some(step) => call.steps.insert(at, step),
                None => *call = self.wrap(slot, call).unwrap_or_else(|| call.clone()),
            },
        }
    }
}
