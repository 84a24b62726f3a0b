//! Turns an API into operations: Rust expressions with holes, which the harness compiles and tests spell out.

mod calls;
mod round_trip;
mod solve;
mod values;

pub use calls::{ERROR_OF, is_operator};
pub use round_trip::BROKEN;

use super::api::{Api, Function, Substitution, Ty};
use super::source::Sources;
use forge_search::plan::{Int, Pass, Shape};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Beyond this, building the harness would take longer than the search.
const MOST_OPERATIONS: usize = 2500;
/// Bindings have thousands, which would leave no room for a function.
const MOST_CONSTANTS: usize = 1000;
/// A longer array overflows the stack by merely being passed around.
const LONGEST_ARRAY: usize = 4096;
const INSTANCES_PER_TYPE: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// Calls a function of the crate.
    #[default]
    Call,
    /// Reads an iterator to its end.
    Exhaust,
    /// Asserts that one function undoes another.
    RoundTrip,
    /// Names a constant, or a variant without fields.
    Constant,
    /// Writes public fields, which no constructor has checked.
    Fields,
    /// Makes a value of a standard type.
    Container,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wrapper {
    Option,
    Result,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Param {
    pub name: String,
    /// The type of the value that is made.
    pub ty: Ty,
    pub pass: Pass,
    /// The `String` or `Vec` is passed as a slice.
    pub slice: bool,
    /// Nothing tells the compiler its type, so a literal must.
    pub exact: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Operation {
    /// `$0` stands for the first argument, and `$*` for all of them.
    pub template: String,
    pub params: Vec<Param>,
    pub wrapper: Option<Wrapper>,
    /// What it gives, within the wrapper.
    pub output: Option<(Ty, Pass)>,
    /// The traits that must be in scope.
    pub imports: Vec<String>,
    /// An index into [`Api::functions`].
    pub function: Option<usize>,
    pub role: Role,
    /// It would need brackets as an operand.
    pub loose: bool,
}

/// Why a function is not called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Unsafe,
    Async,
    Effects,
    Unchecked,
    Generics,
    Arguments,
    DidNotCompile,
    TooMany,
    OutOfFocus,
    NoValidArguments,
}

pub struct Catalog {
    pub operations: Vec<Operation>,
    /// Every function that counts as API, and why it has no operation if it has none.
    pub functions: BTreeMap<usize, Option<Omission>>,
}

impl Catalog {
    /// Keeps the operations that pass `keep`. A function that loses its last one is left out for `reason`.
    pub fn retain(&mut self, reason: Omission, mut keep: impl FnMut(usize, &mut Operation) -> bool) {
        let mut indexes = 0..;
        self.operations.retain_mut(|operation| keep(indexes.next().unwrap_or_default(), operation));
        let called: HashSet<usize> = self.operations.iter().filter_map(|operation| operation.function).collect();
        for (_, omission) in self.functions.iter_mut().filter(|(index, _)| !called.contains(index)) {
            omission.get_or_insert(reason);
        }
    }

    /// Drops the operations whose arguments cannot be made, and the values that nothing takes.
    pub fn drop_unreachable(&mut self) {
        let depths = super::plan::outline(&self.operations).depths();
        self.retain(Omission::Arguments, |index, _| depths[index].is_some());
        let wanted: HashSet<Ty> =
            self.operations.iter().flat_map(|it| &it.params).map(|param| param.ty.clone()).collect();
        self.retain(Omission::Arguments, |_, operation| match (&operation.output, operation.function) {
            (Some((ty, _)), None) => wanted.contains(ty) && shape_of(ty).is_none(),
            (None, None) => operation.role == Role::Fields,
            (_, Some(_)) => true,
        });
    }
}

impl Omission {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Unsafe => "unsafe",
            Self::Async => "async",
            Self::Effects => "may touch files, processes or the network",
            Self::Unchecked => "leaves its checks to the caller",
            Self::Generics => "no type found for a generic parameter",
            Self::Arguments => "no way to make an argument",
            Self::DidNotCompile => "the generated call did not compile",
            Self::TooMany => "past the limit on the size of the harness",
            Self::OutOfFocus => "outside the paths to attack",
            Self::NoValidArguments => "the search made no valid arguments in time",
        }
    }
}

impl Param {
    pub fn new(name: &str, declared: &Ty, exact: bool) -> Self {
        let (target, pass) = split_reference(declared);
        let ty = solve::owned(target.clone());
        Self { name: name.to_owned(), slice: ty != *target, ty, pass, exact }
    }

    pub fn is_number(&self) -> bool {
        matches!(shape_of(&self.ty), Some(Shape::Int(_) | Shape::Float(_)))
    }

    pub fn is_content(&self) -> bool {
        let (path, args) = self.ty.parts();
        let is_standard = path.starts_with("std::") || !path.contains("::");
        is_speech(self.ty.referent()) || (is_standard && args == [Ty::bytes()])
    }
}

impl Operation {
    pub fn is_variadic(&self) -> bool {
        self.template.contains("$*")
    }

    /// Names it in a way that outlasts changes to the rest of the API.
    pub fn key(&self) -> String {
        let params: Vec<String> =
            self.params.iter().filter_map(|param| Some(format!("{:?}:{}", param.pass, param.ty.spell()?))).collect();
        format!("{} {}", self.template, params.join(" "))
    }

    /// The template with each hole filled. `fill` gets the hole's number, and whether a `.` follows it.
    pub fn expand(&self, mut fill: impl FnMut(usize, bool) -> String) -> String {
        let mut pieces = self.template.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|char: char| char.is_ascii_digit());
            let number = piece[..piece.len() - rest.len()].parse().unwrap_or_default();
            expanded += &fill(number, rest.starts_with('.') && !rest.starts_with(".."));
            expanded += rest.strip_prefix('*').unwrap_or(rest);
        }
        expanded
    }

    fn giving(mut self, ty: &Ty) -> Self {
        let inner = match ty.parts() {
            ("Option", [inner]) => Some((Wrapper::Option, inner)),
            ("Result", [inner, ..]) => Some((Wrapper::Result, inner)),
            ("Result", []) => Some((Wrapper::Result, &Ty::Unknown)),
            _ => None,
        };
        let (target, pass) = split_reference(inner.map_or(ty, |(_, inner)| inner));
        self.wrapper = inner.map(|(wrapper, _)| wrapper);
        self.output = target.spell().map(|_| (target.clone(), pass));
        self
    }
}

fn is_long_array(ty: &Ty) -> bool {
    matches!(ty, Ty::Array(_, length) if length.path().parse().is_ok_and(|length: usize| length > LONGEST_ARRAY))
}

fn split_reference(ty: &Ty) -> (&Ty, Pass) {
    match ty {
        Ty::Shared(target) => (target, Pass::Shared),
        Ty::Mutable(target) => (target, Pass::Mutable),
        _ => (ty, Pass::Owned),
    }
}

/// The shape of a type whose values are literals.
pub fn shape_of(ty: &Ty) -> Option<Shape> {
    let int = |signed: bool, width: &str| match width {
        "size" => Some(Shape::Int(Int { bits: usize::BITS, signed, size: true })),
        _ => Some(Shape::Int(Int { bits: width.parse().ok()?, signed, size: false })),
    };
    match ty.path() {
        "Vec" => (*ty == Ty::bytes()).then_some(Shape::Bytes),
        "String" => Some(Shape::Text),
        "bool" => Some(Shape::Bool),
        "char" => Some(Shape::Char),
        "f32" => Some(Shape::Float(32)),
        "f64" => Some(Shape::Float(64)),
        path => int(path.starts_with('i'), path.strip_prefix(['i', 'u'])?),
    }
}

pub fn is_content(shape: Shape) -> bool {
    matches!(shape, Shape::Text | Shape::Bytes)
}

/// Whether a result of this type is text or bytes, from which the search can learn.
pub fn is_speech(ty: &Ty) -> bool {
    let inner = if let ("std::borrow::Cow", [inner]) = ty.parts() { inner } else { ty };
    shape_of(&solve::owned(inner.clone())).is_some_and(is_content)
}

struct Builder<'a> {
    api: &'a Api,
    sources: &'a Sources,
    catalog: Catalog,
    keys: HashSet<String>,
    memo: solve::Memo,
    /// The types that have been given their constructors and methods.
    settled: BTreeSet<Ty>,
}

pub fn build(api: &Api, sources: &Sources) -> Catalog {
    let catalog = Catalog { operations: Vec::new(), functions: BTreeMap::new() };
    let mut builder =
        Builder { api, sources, catalog, keys: HashSet::new(), memo: Default::default(), settled: BTreeSet::new() };
    let mut callable: Vec<usize> = Vec::new();
    for (index, function) in api.functions.iter().enumerate().filter(|(_, function)| calls::is_of_interest(function)) {
        let omission = builder.reason_to_omit(function);
        callable.extend(omission.is_none().then_some(index));
        builder.catalog.functions.insert(index, omission.or(Some(Omission::Generics)));
    }
    for (expression, ty) in api.constants.iter().step_by(api.constants.len() / MOST_CONSTANTS + 1) {
        builder
            .add(Operation { template: expression.clone(), role: Role::Constant, ..Operation::default() }.giving(ty));
    }
    // If the limit is reached, what is left out should be the hundredth `impl Add`, not a parser.
    callable.sort_by_key(|&index| calls::is_operator(&api.functions[index]));
    for most in [1, usize::MAX] {
        callable.iter().for_each(|&index| builder.instantiate(index, &Substitution::new(), most));
    }
    api.aliased.iter().filter(|ty| ty.spell().is_some()).for_each(|ty| builder.settle(ty, &callable));
    let mut next = 0;
    while let Some(operation) = builder.catalog.operations.get(next).cloned() {
        let outputs = operation.output.iter().map(|(ty, _)| ty).filter(|ty| api.is_local(ty.path()));
        operation.params.iter().map(|param| &param.ty).chain(outputs).for_each(|ty| builder.settle(ty, &callable));
        next += 1;
    }
    for operation in values::projections(api, &builder.catalog.operations) {
        builder.add(operation);
    }
    for operation in round_trip::all(api, &builder.catalog.operations) {
        builder.add(operation);
    }
    builder.catalog
}

impl Builder<'_> {
    fn reason_to_omit(&self, function: &Function) -> Option<Omission> {
        let words: Vec<&str> = function.short_name().split('_').collect();
        let mut types = function.inputs.iter().map(|(_, ty)| ty).chain([&function.output]);
        if function.is_unsafe {
            Some(Omission::Unsafe)
        } else if function.is_async {
            Some(Omission::Async)
        } else if self.sources.has_effects(function) {
            Some(Omission::Effects)
        } else if words.contains(&"unchecked") || words.contains(&"unsafe") {
            Some(Omission::Unchecked)
        } else if types.any(|ty| ty.count(is_long_array) > 0) {
            Some(Omission::Arguments)
        } else {
            None
        }
    }

    fn instantiate(&mut self, index: usize, preset: &Substitution, most: usize) {
        // Choosing types can take minutes. The build that follows reports the interrupt.
        if crate::process::check_interrupt().is_err() {
            return;
        }
        let function = &self.api.functions[index];
        let inputs: Vec<Ty> = function.inputs.iter().map(|(_, ty)| ty.clone()).collect();
        let solutions = solve::solve(self.api, &self.memo, &function.generics, &inputs, preset);
        for solution in solutions.iter().take(most) {
            let operations = calls::operations(self.api, index, solution);
            let full = self.catalog.operations.len() >= MOST_OPERATIONS;
            let omission =
                if full { Some(Omission::TooMany) } else { operations.is_empty().then_some(Omission::Arguments) };
            self.catalog.functions.entry(index).and_modify(|known| *known = known.and(omission));
            operations.into_iter().filter(|_| !full).for_each(|operation| self.add(operation));
        }
    }

    /// Adds the ways to make `ty`, and the generic functions that apply to it.
    fn settle(&mut self, ty: &Ty, callable: &[usize]) {
        let (path, args) = ty.parts();
        let local = self.api.is_local(path);
        let crowded = local && self.settled.iter().filter(|other| other.path() == path).count() >= INSTANCES_PER_TYPE;
        if crowded || ty.count(|_| true) > 12 || !self.settled.insert(ty.clone()) {
            return;
        }
        if !(local && self.sources.drop_has_effects(&ty.label())) {
            values::operations(self.api, ty).into_iter().for_each(|operation| self.add(operation));
        }
        for &index in callable.iter().filter(|_| local && !args.is_empty()) {
            let function = &self.api.functions[index];
            let made = match function.output.parts() {
                ("Option" | "Result", [inner, ..]) => inner,
                _ => &function.output,
            };
            let subject = function.owner.as_ref().map_or(made, Ty::referent);
            if let Some(preset) = subject.unify(ty).filter(|preset| subject.path() == path && !preset.is_empty()) {
                self.instantiate(index, &preset, 2);
            }
        }
    }

    fn add(&mut self, operation: Operation) {
        let spelled = operation.params.iter().all(|param| param.ty.spell().is_some());
        if spelled && self.catalog.operations.len() < MOST_OPERATIONS * 2 && self.keys.insert(operation.key()) {
            self.catalog.operations.push(operation);
        }
    }
}
