//! Types, and the expressions that make and use their values, as templates of source code.

use forge_search::plan::{Int, Op, Pass, Plan, Shape, Slot};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// In a template, the next argument. No name or literal holds a control character.
pub const ONE: char = '\u{1}';
/// All the arguments that are left, with commas between.
pub const REST: char = '\u{2}';

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ty {
    Int {
        bits: u32,
        signed: bool,
    },
    Float(u32),
    Bool,
    Text,
    Bytes,
    /// Data, as JSON could hold it.
    Any,
    /// What calls give.
    Object(String),
    /// One expression around values of these types.
    Written(Template, Vec<Ty>),
    /// The same around any number of values.
    Repeated(String, Box<Ty>),
    Union(Vec<Ty>),
    /// Nothing but a trial says that the callee takes it.
    Guess(Box<Ty>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Template {
    pub text: String,
    /// The key, if it is an entry of a record or a keyword argument. That of a map is empty.
    pub key: Option<String>,
    pub import: Option<String>,
}

impl Template {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn entry(key: &str, text: String) -> Self {
        Self { text, key: Some(key.to_owned()), import: None }
    }
}

impl Ty {
    /// For Python and JavaScript. A larger one would only give leads, and stall workers.
    pub const INT: Self = Self::Int { bits: 15, signed: true };

    pub fn constant(code: impl Into<String>) -> Self {
        Self::Written(Template::new(code), Vec::new())
    }

    pub fn list(item: Self) -> Self {
        Self::Repeated(format!("[{REST}]"), item.into())
    }

    pub fn braced(entry: Self) -> Self {
        Self::Repeated(format!("{{{REST}}}"), entry.into())
    }

    pub fn map(key: Self, item: Self) -> Self {
        Self::braced(Self::Written(Template::entry("", format!("{ONE}: {ONE}")), vec![key, item]))
    }

    /// Any number of arguments or entries.
    pub fn several(item: Self) -> Self {
        Self::Repeated(REST.into(), item.into())
    }

    /// The narrowest type that has the values of all of `types`.
    pub fn union(types: impl IntoIterator<Item = Self>) -> Self {
        let mut members: Vec<Self> = Vec::new();
        for ty in types.into_iter().flat_map(|ty| if let Self::Union(inner) = ty { inner } else { vec![ty] }) {
            match members.iter().enumerate().find_map(|(at, known)| Some((at, known.merged(&ty)?))) {
                Some((at, merged)) => members[at] = merged,
                None => members.push(ty),
            }
        }
        if members.len() == 1 { members.remove(0) } else { Self::Union(members) }
    }

    fn merged(&self, other: &Self) -> Option<Self> {
        let both = |ours: &Self, theirs: &Self| Self::union([ours.clone(), theirs.clone()]);
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Repeated(text, ours), Self::Repeated(same, theirs)) if text == same => {
                Some(Self::Repeated(text.clone(), both(ours, theirs).into()))
            }
            (Self::Written(text, ours), Self::Written(same, theirs)) if text == same && ours.len() == theirs.len() => {
                Some(Self::Written(text.clone(), ours.iter().zip(theirs).map(|(a, b)| both(a, b)).collect()))
            }
            _ => None,
        }
    }

    /// Whether it, or a type within it, passes `test`.
    pub fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Written(_, parts) | Self::Union(parts) => parts.iter().any(|part| part.has(test)),
                Self::Repeated(_, inner) | Self::Guess(inner) => inner.has(test),
                _ => false,
            }
    }

    pub fn shape(&self) -> Shape {
        match *self {
            Self::Int { bits, signed } => Shape::Int(Int { bits, signed, size: false }),
            Self::Float(bits) => Shape::Float(bits),
            Self::Bool => Shape::Bool,
            Self::Text => Shape::Text,
            Self::Bytes => Shape::Bytes,
            _ => Shape::Built,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// Written where it is used.
    #[default]
    Value,
    /// The same, but a second one with its key is left out.
    Entry,
    /// It runs the project's code, and so gets a statement.
    Call,
    Assignment,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operation {
    pub template: String,
    pub params: Vec<Ty>,
    /// Those of the parameters, where they are known.
    pub names: Vec<String>,
    pub output: Option<Ty>,
    pub form: Form,
    /// A key of [`Api::functions`](super::Api::functions).
    pub function: Option<String>,
    pub imports: Vec<String>,
    pub is_variadic: bool,
    /// It may change its first argument.
    pub alters: bool,
    /// The callee may well not expect such a value.
    pub is_a_guess: bool,
    /// For Go, the number of results, and whether the last is an error.
    pub results: usize,
    pub can_fail: bool,
}

impl Operation {
    pub fn param(&self, index: usize) -> &Ty {
        &self.params[if self.is_variadic { 0 } else { index }]
    }
}

#[derive(Default)]
pub struct Catalog {
    pub operations: Vec<Operation>,
    /// How the language writes that there is no value.
    pub null: &'static str,
    numbers: HashMap<Operation, usize>,
    producers: HashMap<Ty, Vec<usize>>,
}

impl Catalog {
    /// Adds `operation` and the ways to write its arguments, unless it is there, and gives its number.
    pub fn add(&mut self, operation: Operation) -> usize {
        if let Some(&number) = self.numbers.get(&operation) {
            return number;
        }
        let number = self.operations.len();
        self.numbers.insert(operation.clone(), number);
        self.operations.push(operation.clone());
        if let Some(output) = operation.output {
            self.producers.entry(output).or_default().push(number);
        }
        for param in &operation.params {
            if !self.producers.contains_key(param) {
                self.producers.insert(param.clone(), Vec::new());
                self.provide(param, param, false);
            }
        }
        number
    }

    pub fn producers(&self, ty: &Ty) -> &[usize] {
        self.producers.get(ty).map_or(&[], Vec::as_slice)
    }

    /// Adds the ways to write a value of `ty` where one of `output` is wanted.
    fn provide(&mut self, ty: &Ty, output: &Ty, is_a_guess: bool) {
        let plain = Operation { output: Some(output.clone()), is_a_guess, ..Operation::default() };
        let operation = match ty {
            Ty::Union(members) if members.is_empty() => return self.provide(&Ty::Any, output, is_a_guess),
            Ty::Union(members) => return members.iter().for_each(|member| self.provide(member, output, is_a_guess)),
            Ty::Guess(inner) => return self.provide(inner, output, true),
            Ty::Any => {
                let (null, map) = (Ty::constant(self.null), Ty::map(Ty::Text, Ty::Any));
                let all = vec![Ty::Text, Ty::INT, Ty::Float(64), Ty::Bool, null, Ty::list(Ty::Any), map];
                return self.provide(&Ty::Union(all), output, true);
            }
            Ty::Written(Template { text, key, import }, parts) => Operation {
                template: text.clone(),
                params: parts.clone(),
                names: Vec::from_iter(key.clone()),
                form: if key.is_some() { Form::Entry } else { Form::Value },
                imports: Vec::from_iter(import.clone()),
                ..plain
            },
            Ty::Repeated(text, item) => {
                Operation { template: text.clone(), params: vec![(**item).clone()], is_variadic: true, ..plain }
            }
            _ if ty == output => return,
            _ => Operation { template: ONE.into(), params: vec![ty.clone()], ..plain },
        };
        self.add(operation);
    }

    /// The types and operations of a plan, with nothing yet to aim at.
    pub fn outline(&self) -> Plan {
        let (mut plan, mut numbers) = (Plan { repeats_calls: true, ..Plan::default() }, HashMap::new());
        for ty in self.operations.iter().flat_map(|operation| &operation.params) {
            numbers.entry(ty).or_insert_with(|| {
                plan.shapes.push(ty.shape());
                plan.shapes.len() - 1
            });
        }
        let slot = |ty: &Ty| Some(Slot { ty: *numbers.get(ty)?, pass: Pass::Owned });
        let op = |operation: &Operation| Op {
            params: operation.params.iter().filter_map(slot).collect(),
            output: operation.output.as_ref().filter(|ty| ty.shape() == Shape::Built).and_then(slot),
            variadic: operation.is_variadic,
            alters: operation.alters,
            oddness: u32::from(operation.function.is_some()) + u32::from(operation.is_a_guess),
            ..Op::default()
        };
        plan.ops = self.operations.iter().map(op).collect();
        plan
    }
}
