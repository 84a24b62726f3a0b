//! A crate's public API, from rustdoc's JSON. rustdoc has already expanded macros, applied `cfg` and resolved names.

mod items;
mod names;
mod ty;
mod types;

pub use items::read;
pub use ty::{Bound, Substitution, Ty, UNNAMEABLE, last_segment};

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Api {
    /// The name that code uses for the crate.
    pub name: String,
    /// Those of the crate itself.
    pub docs: String,
    pub functions: Vec<Function>,
    /// Structs and enums, by path.
    pub types: BTreeMap<String, Definition>,
    /// Each constant or static as an expression, and the type of that.
    pub constants: Vec<(String, Ty)>,
    pub impls: Vec<Impl>,
    /// The types that the crate gives other names to.
    pub aliased: Vec<Ty>,
    /// Each further path of a re-exported item, and the one that is used for it here.
    pub synonyms: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default)]
pub struct Generics {
    pub params: Vec<Generic>,
    pub bounds: Vec<(Ty, Bound)>,
}

#[derive(Debug, Clone)]
pub struct Generic {
    pub name: String,
    pub default: Option<Ty>,
    /// The type of a const parameter.
    pub constant: Option<Ty>,
    /// It belongs to the function, and a turbofish lists it.
    pub explicit: bool,
}

#[derive(Debug, Clone)]
pub struct Function {
    /// The whole path of a free function; the bare name of any other.
    pub name: String,
    pub owner: Option<Ty>,
    pub of_trait: Option<Bound>,
    /// Those of its `impl` too.
    pub generics: Generics,
    pub inputs: Vec<(String, Ty)>,
    pub output: Ty,
    pub docs: String,
    /// The file, from the root of the Cargo workspace, and the line.
    pub place: Option<(String, usize)>,
    pub is_unsafe: bool,
    pub is_async: bool,
    pub derived: bool,
}

#[derive(Debug, Default)]
pub struct Definition {
    pub params: Vec<String>,
    pub docs: String,
    /// The variants of an enum, or the struct itself.
    pub forms: Vec<Form>,
}

#[derive(Debug)]
pub struct Form {
    pub variant: Option<String>,
    /// The public ones. Those of a tuple are named by number.
    pub fields: Vec<(String, Ty)>,
    pub braces: bool,
    /// Code outside the crate can write it as a literal.
    pub open: bool,
}

/// An implementation of a trait.
#[derive(Debug)]
pub struct Impl {
    pub of_trait: Bound,
    pub owner: Ty,
    pub generics: Generics,
    pub associated: Vec<(String, Ty)>,
}

impl Function {
    pub fn short_name(&self) -> &str {
        last_segment(&self.name).trim_start_matches("r#")
    }

    pub fn trait_name(&self) -> &str {
        self.of_trait.as_ref().map_or("", Bound::name)
    }

    /// Its name says that it takes or gives a value's insides.
    pub fn is_raw(&self) -> bool {
        self.short_name().split('_').any(|word| ["raw", "parts", "inner", "state"].contains(&word))
    }

    pub fn takes_self(&self) -> bool {
        self.inputs.first().is_some_and(|(name, _)| name == "self")
    }

    /// It has no receiver, and is written once for every type with some bound, as `Base32::decode` often is.
    pub fn is_static_blanket(&self) -> bool {
        matches!(self.owner, Some(Ty::Param(_))) && !self.takes_self()
    }

    /// `Type::name`, or a free function's path within the crate.
    pub fn label(&self) -> String {
        match &self.owner {
            Some(owner) if self.trait_name() == "Display" => format!("{}::to_string", owner.label()),
            Some(owner) if matches!(owner.referent(), Ty::Param(_)) => format!("{}::{}", self.trait_name(), self.name),
            Some(owner) => format!("{}::{}", owner.label(), self.name),
            None => self.name.split_once("::").map_or(&*self.name, |(_, rest)| rest).to_owned(),
        }
    }
}

impl Api {
    pub fn is_local(&self, path: &str) -> bool {
        path.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with("::"))
    }

    /// `new` stands beside `new_checked`, or `sum` beside `checked_sum`.
    pub fn has_a_checked_twin(&self, function: &Function) -> bool {
        let (name, owner) = (function.short_name(), function.owner.as_ref().map(Ty::path));
        let twins = [format!("{name}_checked"), format!("checked_{name}")];
        self.functions.iter().any(|other| {
            other.owner.as_ref().map(Ty::path) == owner && twins.iter().any(|twin| twin == other.short_name())
        })
    }

    pub fn implements(&self, ty: &Ty, trait_name: &str) -> bool {
        self.impls.iter().any(|known| known.of_trait.name() == trait_name && known.owner.unify(ty).is_some())
    }

    /// `ty`, with each associated type that is known replaced by its value.
    pub fn normalize(&self, ty: &Ty) -> Ty {
        let mut step = |ty: Ty| match &ty {
            Ty::Projection(of, name) => self.associated(of, name).unwrap_or(ty),
            _ => ty,
        };
        ty.map(&mut step).map(&mut step)
    }

    fn associated(&self, of: &Ty, name: &str) -> Option<Ty> {
        match (of.parts(), name) {
            (("Vec" | "std::vec::IntoIter", [item]), "Item") => return Some(item.clone()),
            (("Vec", [item]), "IntoIter") => return Some(Ty::of("std::vec::IntoIter", item.clone())),
            _ if matches!(of, Ty::Param(_)) => return None,
            _ => {}
        }
        self.impls.iter().find_map(|known| {
            let (_, value) = known.associated.iter().find(|(known, _)| known == name)?;
            Some(value.substitute(&known.owner.unify(of)?))
        })
    }
}
