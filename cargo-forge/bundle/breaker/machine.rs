//! Runs a program: holds its values, and hands them to the generated functions.

use super::forge_search::event::{Fault, Kind};
use super::forge_search::plan::{Int, Plan, Shape};
use super::forge_search::program::{Call, Node};
use std::any::TypeId;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

pub type Thunk = fn(&mut Machine);

/// The operation that is running, or ran last.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// One more than the operation of the running program's last refused step, or zero.
static REFUSED_STEP: AtomicUsize = AtomicUsize::new(0);

/// A fault of the program that is running.
pub fn fault(kind: Kind) -> Fault {
    let refused_step = REFUSED_STEP.load(Ordering::Relaxed).checked_sub(1);
    Fault { refused_step, ..Fault::new(kind, RUNNING.load(Ordering::Relaxed)) }
}

struct Value {
    ty: TypeId,
    /// A `*mut T`, which is two words if `T` has no fixed size.
    pointer: MaybeUninit<[usize; 2]>,
    /// Drops a value that the machine owns.
    free: Option<unsafe fn(&Self)>,
}

impl Value {
    fn new<T: ?Sized + 'static>(pointer: *mut T, free: Option<unsafe fn(&Self)>) -> Self {
        const { assert!(size_of::<*mut T>() <= size_of::<[usize; 2]>()) };
        let mut value = Self { ty: TypeId::of::<T>(), pointer: MaybeUninit::uninit(), free };
        // SAFETY: the pointer fits, and has the alignment of a word.
        unsafe { value.pointer.as_mut_ptr().cast::<*mut T>().write(pointer) };
        value
    }

    fn pointer<T: ?Sized + 'static>(&self) -> *mut T {
        assert!(self.ty == TypeId::of::<T>(), "the plan gives each argument its type");
        // SAFETY: `new` wrote a pointer of this type.
        unsafe { self.pointer.as_ptr().cast::<*mut T>().read() }
    }

    /// # Safety
    /// `give_owned` made the value, it has not been taken, and nothing borrows it.
    unsafe fn take<T: 'static>(&self) -> Box<T> {
        unsafe { Box::from_raw(self.pointer()) }
    }
}

/// The references that this hands out claim to be `'static`. They are sound because a program is a tree, in which a
/// value has one user, and because values are dropped in the reverse of the order in which they were made.
pub struct Machine {
    plan: &'static Plan,
    thunks: &'static [Thunk],
    values: Vec<Value>,
    /// The indexes in `values` of the arguments of the running operation.
    arguments: Vec<usize>,
    /// The operations that the last program entered.
    pub(super) entered: Vec<usize>,
    /// The text or bytes that its last call returned.
    pub(super) said: Option<Vec<u8>>,
    refused: bool,
}

impl Machine {
    pub(super) fn new(plan: &'static Plan, thunks: &'static [Thunk]) -> Self {
        let (values, arguments, entered) = (Vec::new(), Vec::new(), Vec::new());
        Self { plan, thunks, values, arguments, entered, said: None, refused: false }
    }

    pub fn count(&self) -> usize {
        self.arguments.len()
    }

    pub fn owned<T: 'static>(&mut self, index: usize) -> T {
        let value = &mut self.values[self.arguments[index]];
        assert!(value.free.take().is_some(), "a value has one user");
        // SAFETY: the machine owned it until now.
        *unsafe { value.take() }
    }

    pub fn shared<T: ?Sized + 'static>(&self, index: usize) -> &'static T {
        // SAFETY: see the type.
        unsafe { &*self.values[self.arguments[index]].pointer() }
    }

    pub fn mutable<T: ?Sized + 'static>(&self, index: usize) -> &'static mut T {
        // SAFETY: see the type. The plan never fills a mutable slot with a shared reference.
        unsafe { &mut *self.values[self.arguments[index]].pointer() }
    }

    pub fn give_owned<T: 'static>(&mut self, value: T) {
        // SAFETY: `release` calls it once, after all that may borrow from the value has been dropped.
        let free = |value: &Value| drop(unsafe { value.take::<T>() });
        self.values.push(Value::new(Box::into_raw(Box::new(value)), Some(free)));
    }

    pub fn give_shared<T: ?Sized + 'static>(&mut self, value: &'static T) {
        self.values.push(Value::new(std::ptr::from_ref(value).cast_mut(), None));
    }

    pub fn give_mutable<T: ?Sized + 'static>(&mut self, value: &'static mut T) {
        self.values.push(Value::new(value, None));
    }

    /// Offers what an operation returned as input for others: an encoder knows what its decoder accepts.
    pub fn say(&mut self, content: &[u8]) {
        self.said = (content.len() <= 4096).then(|| content.to_vec());
    }

    /// The operation returned `Err` or `None`.
    pub fn refuse(&mut self) {
        self.refused = true;
    }

    /// Takes back a refusal that was made in advance, by an operation that may return early.
    pub fn accept(&mut self) {
        self.refused = false;
    }

    /// Whether the program ran to its end without a refusal; `None` if it panicked.
    pub(super) fn run(&mut self, program: &Call) -> Option<bool> {
        self.entered.clear();
        REFUSED_STEP.store(0, Ordering::Relaxed);
        let mut outcome = catch_unwind(AssertUnwindSafe(|| self.evaluate(program).is_some())).ok();
        while !self.values.is_empty() {
            outcome = catch_unwind(AssertUnwindSafe(|| self.release(0))).ok().and(outcome);
        }
        outcome
    }

    fn release(&mut self, keep: usize) {
        while self.values.len() > keep {
            if let Some(value @ Value { free: Some(free), .. }) = self.values.pop() {
                // SAFETY: values go in the reverse of the order in which they came.
                unsafe { free(&value) };
            }
        }
    }

    /// The index of the call's result, unless it or an argument was refused.
    fn evaluate(&mut self, call: &Call) -> Option<usize> {
        // A step may store its arguments in the receiver, so they are made first and dropped last.
        let mut prepared = Vec::new();
        for step in &call.steps {
            for _ in 0..step.times {
                prepared.push((step.op, self.evaluate_arguments(step, 1)?));
            }
        }
        let arguments = self.evaluate_arguments(call, 0)?;
        let result = self.values.len();
        self.enter(call.op, arguments).then_some(())?;
        for (op, mut arguments) in prepared {
            arguments[0] = result;
            if !self.enter(op, arguments) {
                REFUSED_STEP.store(op + 1, Ordering::Relaxed);
            }
            self.release(result + 1);
        }
        Some(result)
    }

    fn evaluate_arguments(&mut self, call: &Call, receivers: usize) -> Option<Vec<usize>> {
        let mut arguments = Vec::with_capacity(receivers + call.args.len());
        arguments.resize(receivers, 0);
        for node in &call.args {
            let shape = self.plan.shapes[self.plan.ops[call.op].param(arguments.len()).ty];
            match node {
                Node::Call(inner) => {
                    arguments.push(self.evaluate(inner)?);
                    continue;
                }
                Node::Int(value) => self.give_integer(*value, shape),
                Node::Float(value) if shape == Shape::Float(32) => self.give_owned(*value as f32),
                Node::Float(value) => self.give_owned(*value),
                Node::Text(text) => self.give_owned(text.clone()),
                Node::Bytes(bytes) => self.give_owned(bytes.clone()),
            }
            arguments.push(self.values.len() - 1);
        }
        Some(arguments)
    }

    fn enter(&mut self, op: usize, arguments: Vec<usize>) -> bool {
        RUNNING.store(op, Ordering::Relaxed);
        self.entered.push(op);
        (self.arguments, self.refused, self.said) = (arguments, false, None);
        self.thunks[op](self);
        !self.refused
    }

    fn give_integer(&mut self, value: i128, shape: Shape) {
        let Shape::Int(Int { bits, signed, size }) = shape else {
            return match shape {
                Shape::Bool => self.give_owned(value != 0),
                _ => self.give_owned(char::from_u32(value as u32).unwrap_or_default()),
            };
        };
        match (bits, signed) {
            (_, true) if size => self.give_owned(value as isize),
            (_, false) if size => self.give_owned(value as usize),
            (8, true) => self.give_owned(value as i8),
            (8, false) => self.give_owned(value as u8),
            (16, true) => self.give_owned(value as i16),
            (16, false) => self.give_owned(value as u16),
            (32, true) => self.give_owned(value as i32),
            (32, false) => self.give_owned(value as u32),
            (64, true) => self.give_owned(value as i64),
            (64, false) => self.give_owned(value as u64),
            (_, true) => self.give_owned(value),
            (_, false) => self.give_owned(value as u128),
        }
    }
}
