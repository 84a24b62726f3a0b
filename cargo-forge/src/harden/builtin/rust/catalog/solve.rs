//! Chooses concrete types for generic parameters. A wrong choice costs one call, which fails to compile.

use crate::harden::builtin::rust::api::{Api, Bound, Generics, Substitution, Ty, UNNAMEABLE};
use std::cell::RefCell;
use std::collections::HashMap;

const MOST_CHOICES: usize = 6;
const DEEPEST: usize = 3;
pub const HASHER: &str = "std::collections::hash_map::DefaultHasher";

/// Traits that most plain types have.
const ORDINARY: &str = "Sized Clone Copy Debug Display Default PartialEq Eq PartialOrd Ord Hash Send Sync Unpin Any \
    ToOwned ToString FromStr Serialize Deserialize DeserializeOwned UnwindSafe RefUnwindSafe";

/// The types that were found for some bounds at some depth.
///
/// Implementors have bounds of their own, so without it the work grows with a power of their number.
#[derive(Default)]
pub struct Memo(RefCell<HashMap<BoundsAtDepth, Vec<Ty>>>);

type BoundsAtDepth = (Vec<Bound>, usize);

/// Ways to give every parameter a type, given those in `preset`. `inputs` are the types of the arguments.
pub fn solve(api: &Api, memo: &Memo, generics: &Generics, inputs: &[Ty], preset: &Substitution) -> Vec<Substitution> {
    Solver { api, memo, generics, inputs, depth: 0 }.solutions(preset)
}

#[derive(Clone, Copy)]
struct Solver<'a> {
    api: &'a Api,
    memo: &'a Memo,
    generics: &'a Generics,
    inputs: &'a [Ty],
    depth: usize,
}

impl Solver<'_> {
    fn solutions(self, preset: &Substitution) -> Vec<Substitution> {
        let mut choices = Vec::new();
        for param in self.generics.params.iter().filter(|param| !preset.contains_key(&param.name)) {
            let mut types = match &param.constant {
                Some(ty) => vec![plain_constant(ty, choices.len())],
                None => self.candidates(&Ty::Param(param.name.clone())),
            };
            if let Some(default) = param.default.as_ref().filter(|ty| ty.spell().is_some()) {
                types.insert(0, default.clone());
            }
            if types.is_empty() {
                return Vec::new();
            }
            choices.push((&param.name, types));
        }
        let count = choices.iter().map(|(_, types)| types.len()).max().unwrap_or(1).min(MOST_CHOICES);
        let solution = |index: usize| {
            let mut solution = preset.clone();
            solution.extend(choices.iter().map(|(name, types)| ((*name).clone(), types[index % types.len()].clone())));
            for _ in 0..DEEPEST {
                let known = solution.clone();
                solution.values_mut().for_each(|ty| *ty = self.api.normalize(&ty.substitute(&known)));
            }
            solution
        };
        (0..count).map(solution).collect()
    }

    /// Types for `subject`, best first. They may mention other parameters.
    fn candidates(self, subject: &Ty) -> Vec<Ty> {
        let about =
            |wanted: Ty| self.generics.bounds.iter().filter(move |(ty, _)| *ty == wanted).map(|(_, bound)| bound);
        let bounds: Vec<&Bound> = about(subject.clone()).collect();
        let has = |name: &str| bounds.iter().any(|bound| bound.name() == name);
        let is_sealed = |bound: &Bound| {
            bound.path.starts_with(UNNAMEABLE) && self.api.impls.iter().any(|known| known.of_trait.path == bound.path)
        };
        if let Some(first) = bounds.iter().find(|bound| self.api.is_local(&bound.path) || is_sealed(bound)) {
            return self.meeting_local_bounds(first, &bounds);
        }
        if let Some(ty) = bounds.iter().find_map(|bound| self.dictated(subject, bound, &has)) {
            return vec![match ty {
                Ty::Shared(target) if self.is_only_borrowed(subject) && has("Sized") => *target,
                Ty::Shared(target) if self.is_only_borrowed(subject) => owned(*target),
                ty => ty,
            }];
        }
        if let Some(Ty::Shared(item)) = about(subject.clone().shared()).find_map(|bound| bound.binding("Item")) {
            return vec![Ty::of("Vec", (**item).clone())];
        }
        self.converted_or_borrowed(subject).map_or_else(|| plain_types(&bounds), |ty| vec![ty])
    }

    /// The best implementors of `first` that have the library's other traits among `bounds` too.
    fn meeting_local_bounds(self, first: &Bound, bounds: &[&Bound]) -> Vec<Ty> {
        let key = (bounds.iter().copied().cloned().collect(), self.depth);
        if let Some(known) = self.memo.0.borrow().get(&key) {
            return known.clone();
        }
        let may_be_unsized = bounds.iter().any(|bound| bound.name() == "Sized");
        let local = bounds.iter().filter(|bound| self.api.is_local(&bound.path));
        let fits = |ty: &Ty| {
            (may_be_unsized || !(ty.path() == "str" || matches!(ty, Ty::Slice(_))))
                && local.clone().all(|bound| self.api.implements(ty, bound.name()))
        };
        let types: Vec<Ty> = self.implementors(first).into_iter().filter(fits).take(MOST_CHOICES).collect();
        self.memo.0.borrow_mut().insert(key, types.clone());
        types
    }

    /// The type for bounds such as `Url: TryFrom<T>` and `K: Borrow<Q>`, which name the subject on their right.
    fn converted_or_borrowed(self, subject: &Ty) -> Option<Ty> {
        let mut naming = self.generics.bounds.iter().filter(|(_, bound)| bound.args.first() == Some(subject));
        naming.find_map(|(ty, bound)| match bound.name() {
            "From" => Some(ty.clone()),
            "TryFrom" => Some(Ty::plain("str").shared()),
            "Borrow" if self.is_only_borrowed(subject) && !self.is_mentioned_by_receiver(subject) => Some(ty.clone()),
            _ => None,
        })
    }

    fn is_mentioned_by_receiver(self, subject: &Ty) -> bool {
        self.inputs.first().is_some_and(|first| first.referent().parts().1.contains(subject))
    }

    fn is_only_borrowed(self, subject: &Ty) -> bool {
        let count = |wanted: &Ty| self.inputs.iter().map(|input| input.count(|ty| ty == wanted)).sum::<usize>();
        count(subject) > 0 && count(subject) == count(&subject.clone().shared())
    }

    /// The type that `bound` all but names.
    fn dictated(self, subject: &Ty, bound: &Bound, has: &dyn Fn(&str) -> bool) -> Option<Ty> {
        let text = Ty::plain("str").shared();
        let argument = bound.args.first().cloned().unwrap_or(Ty::Unknown);
        let item = || match bound.binding("Item") {
            Some(Ty::Opaque(bounds)) => bounds.iter().find_map(|bound| self.dictated(&Ty::Unknown, bound, has)),
            Some(item) => Some(item.clone()),
            None => self.candidates(&Ty::Projection(Box::new(subject.clone()), "Item".into())).into_iter().next(),
        };
        Some(match bound.name() {
            "Fn" | "FnMut" | "FnOnce" | "Equivalent" | "Comparable" => argument,
            "AsRef" | "Borrow" | "Into" | "TryInto" if is_text(&argument) => text,
            "AsRef" | "Borrow" if has("AsMut") => owned(argument),
            "AsRef" | "Borrow" if matches!(argument, Ty::Slice(_)) => argument.shared(),
            "TryInto" if self.api.is_local(argument.path()) => text,
            "AsRef" | "AsMut" | "Borrow" | "BorrowMut" | "Into" | "TryInto" => owned(argument),
            "Deref" => bound.binding("Target")?.clone().shared(),
            "IntoIterator" => Ty::of("Vec", item()?),
            "Iterator" | "DoubleEndedIterator" | "ExactSizeIterator" => Ty::of("std::vec::IntoIter", item()?),
            "Extend" | "FromIterator" => Ty::of("Vec", argument),
            "RangeBounds" => Ty::of("std::ops::Range", argument),
            "Write" if bound.path == "std::fmt::Write" => Ty::plain("String"),
            "Write" if !has("Seek") && !has("Read") => Ty::bytes(),
            "Read" | "BufRead" | "Write" | "Seek" => Ty::of("std::io::Cursor", Ty::bytes()),
            "Buf" => Ty::Slice(Box::new(Ty::plain("u8"))).shared(),
            "BufMut" => Ty::bytes(),
            "Array" => {
                Ty::Array(Box::new(bound.binding("Item").cloned().unwrap_or(Ty::plain("u8"))), Box::new(Ty::plain("4")))
            }
            "Hasher" => Ty::plain(HASHER),
            "BuildHasher" => Ty::of("std::hash::BuildHasherDefault", Ty::plain(HASHER)),
            _ => return None,
        })
    }

    fn implementors(self, bound: &Bound) -> Vec<Ty> {
        let mut types = Vec::new();
        for known in self.api.impls.iter().filter(|known| known.of_trait.path == bound.path) {
            if known.generics.params.is_empty() {
                types.push((0, known.owner.clone()));
            } else if self.depth < DEEPEST && !self.is_wrapper(&known.generics, bound) {
                let solver = Solver { generics: &known.generics, inputs: &[], depth: self.depth + 1, ..self };
                let asked = Ty::Tuple(known.of_trait.args.clone()).unify(&Ty::Tuple(bound.args.clone()));
                let mut preset = asked.unwrap_or_default();
                preset.retain(|_, ty| !ty.is_generic());
                let solutions = solver.solutions(&preset);
                types.extend(solutions.iter().take(2).map(|solution| (1, known.owner.substitute(solution))));
            }
        }
        let preferred = ["f64", "i64", "u8", "u64", "i32", "f32", "usize"];
        let rank = |ty: &Ty| match preferred.iter().position(|name| *name == ty.path()) {
            Some(position) => 1 + position,
            None if super::shape_of(ty).is_some_and(|shape| !super::is_content(shape)) => 9,
            None => 0,
        };
        types.retain(|(_, ty)| ty.spell().is_some() || matches!(ty, Ty::Closure(..)));
        // These stand for "no value", and code that measures its items divides by their size.
        let is_nothing = |ty: &Ty| *ty == Ty::Tuple(Vec::new()) || ty.path().starts_with("std::marker::Phantom");
        if !types.iter().all(|(_, ty)| is_nothing(ty)) {
            types.retain(|(_, ty)| !is_nothing(ty));
        }
        types.sort_by_key(|(generic, ty)| (*generic, rank(ty)));
        types.into_iter().map(|(_, ty)| ty).collect()
    }

    /// Whether an implementation only forwards to another, as those for `&T` and `Box<T>` do.
    fn is_wrapper(self, generics: &Generics, bound: &Bound) -> bool {
        generics.bounds.iter().any(|(_, inner)| inner.path == bound.path)
    }
}

/// Characters differ by `position`, since they usually stand for different things.
fn plain_constant(ty: &Ty, position: usize) -> Ty {
    Ty::plain(match ty.path() {
        "bool" => "true",
        "char" => ["'*'", "'?'", "','"][position % 3],
        _ => "4",
    })
}

fn is_text(ty: &Ty) -> bool {
    match ty.parts() {
        ("std::borrow::Cow" | "Box", [inner]) => inner.path() == "str",
        (path, _) => ["str", "String", "std::path::Path", "std::path::PathBuf", "std::ffi::OsStr"].contains(&path),
    }
}

/// The sized type that holds a `ty`.
pub fn owned(ty: Ty) -> Ty {
    match ty {
        Ty::Slice(item) => Ty::of("Vec", *item),
        _ if ty.path() == "str" => Ty::plain("String"),
        _ if ty.path() == "std::path::Path" => Ty::plain("std::path::PathBuf"),
        _ if ty.path() == "std::ffi::OsStr" => Ty::plain("std::ffi::OsString"),
        _ => ty,
    }
}

/// Types for a parameter whose bounds, if it has any, are common or arithmetic.
fn plain_types(bounds: &[&Bound]) -> Vec<Ty> {
    let any = |names: &str| bounds.iter().any(|bound| names.split_whitespace().any(|name| name == bound.name()));
    let is_ordinary = |bound: &&Bound| ORDINARY.split_whitespace().any(|name| name == bound.name());
    let is_arithmetic = |bound: &&Bound| bound.path.starts_with("num") || bound.path.starts_with("std::");
    let names: &[&str] =
        if !bounds.iter().all(|bound| is_ordinary(bound) || is_arithmetic(bound) || bound.name() == "From")
            || any("Error Future Termination")
        {
            &[]
        } else if any("Float FloatCore Real FloatConst") {
            &["f64", "f32"]
        } else if any("Unsigned") {
            &["u64", "u8"]
        } else if bounds.iter().all(is_ordinary) && any("Display ToString") && !any("Copy") {
            &["String", "i32"]
        } else if bounds.iter().all(is_ordinary) {
            &["i32"]
        } else if any("Integer PrimInt Eq Ord Hash Shl Shr BitAnd BitOr") {
            &["i32", "u64"]
        } else {
            &["i32", "f64"]
        };
    names.iter().map(|name| Ty::plain(name)).collect()
}
