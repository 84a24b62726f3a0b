//! Makes and changes the leaves of programs, drawing on what the library and the search so far have supplied.

use super::plan::{Pass, Plan, Shape, Slot};
use super::program::{Node, ROOMY_BUFFER};
use super::random::Random;

const HARVEST_LIMIT: usize = 4096;

pub struct Literals {
    pub plan: &'static Plan,
    pub random: Random,
    /// Whether this program may have huge numbers and long runs.
    pub bold: bool,
    /// The operation that the program is aimed at.
    pub target: usize,
    /// The numbers and lengths elsewhere in the program.
    pub related: Vec<i128>,
    /// The texts and byte strings elsewhere in the program.
    pub siblings: Vec<Vec<u8>>,
    /// Operands that were compared, and differed, when the program last ran.
    pub comparisons: Vec<(u64, u64)>,
    /// Inputs and outputs of programs that covered something new.
    pub harvest: Vec<Vec<u8>>,
}

impl Literals {
    pub fn new(plan: &'static Plan, random: Random) -> Self {
        let (related, siblings, comparisons, harvest) = Default::default();
        Self { plan, random, bold: false, target: 0, related, siblings, comparisons, harvest }
    }

    pub fn begin(&mut self, target: usize, bold: bool) {
        (self.target, self.bold) = (target, bold);
        self.related.clear();
        self.siblings.clear();
        self.comparisons.clear();
    }

    /// Lets later literals of the program resemble this one.
    pub fn relate(&mut self, node: &Node) {
        if let Node::Int(value) = node {
            self.related.push(*value);
        } else if let Some(content) = node.content() {
            self.related.push(content.len() as i128);
            if content.len() <= 256 && self.siblings.len() < 8 {
                self.siblings.push(content.to_vec());
            }
        }
    }

    pub fn reap(&mut self, content: &[u8]) {
        if (1..=2048).contains(&content.len()) {
            if self.harvest.len() == HARVEST_LIMIT {
                self.harvest.swap_remove(self.random.below(HARVEST_LIMIT));
            }
            self.harvest.push(content.to_vec());
        }
    }

    /// One of the comparisons, either way round.
    pub fn comparison(&mut self) -> Option<(u64, u64)> {
        let &(left, right) = self.random.pick(&self.comparisons)?;
        Some(if self.random.one_in(4) { (left, right) } else { (right, left) })
    }

    /// A literal for `slot`, unless its type is built by calls.
    pub fn make(&mut self, slot: Slot) -> Option<Node> {
        let node = match self.plan.shapes[slot.ty] {
            Shape::Int(int) => return Some(Node::Int(self.int(int))),
            Shape::Float(bits) => Node::Float(self.float(bits)),
            Shape::Bool => Node::Int(self.random.below(2) as i128),
            Shape::Char => Node::Int(self.char() as i128),
            Shape::Text => Node::Text(into_text(self.content(false))),
            Shape::Bytes if slot.pass == Pass::Mutable && !self.random.one_in(3) => {
                let fitted = self.random.pick(&self.related).map_or(0, |&length| length.clamp(0, 4096) as usize);
                let lengths = [ROOMY_BUFFER, ROOMY_BUFFER, fitted, self.random.low(70)];
                Node::Bytes(vec![0; self.random.among(&lengths)])
            }
            Shape::Bytes => Node::Bytes(self.content(true)),
            Shape::Built => return None,
        };
        self.relate(&node);
        Some(node)
    }

    pub fn change(&mut self, slot: Slot, node: &mut Node) {
        match (&mut *node, self.plan.shapes[slot.ty]) {
            (Node::Int(value), Shape::Int(int)) => *value = self.change_int(*value, int),
            (Node::Float(value), Shape::Float(bits)) => *value = self.change_float(*value, bits),
            (Node::Bytes(bytes), _) if !self.random.one_in(16) => self.edit(bytes, true),
            (Node::Text(text), _) if !self.random.one_in(16) => {
                let mut bytes = std::mem::take(text).into_bytes();
                self.edit(&mut bytes, false);
                *text = into_text(bytes);
            }
            _ => *node = self.make(slot).unwrap_or_else(|| node.clone()),
        }
    }
}

/// The valid parts of `bytes`.
pub fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().utf8_chunks().map(|chunk| chunk.valid()).collect())
}
