//! Types and bounds, as far as calling a function needs them.

use std::collections::BTreeMap;

/// Starts the path of a type or trait that a test has no way to name.
pub const UNNAMEABLE: char = '?';

pub type Substitution = BTreeMap<String, Ty>;

/// Lifetimes are left out: the harness makes them all `'static`, and tests infer them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ty {
    /// A primitive, a constant, or a path as a test would write it, with its generic arguments.
    Named(String, Vec<Ty>),
    Shared(Box<Ty>),
    Mutable(Box<Ty>),
    Slice(Box<Ty>),
    /// The element and the length.
    Array(Box<Ty>, Box<Ty>),
    Tuple(Vec<Ty>),
    Param(String),
    /// An associated type.
    Projection(Box<Ty>, String),
    /// `impl Trait` or `dyn Trait`.
    Opaque(Vec<Bound>),
    /// The inputs and the output.
    Closure(Vec<Ty>, Box<Ty>),
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bound {
    pub path: String,
    pub args: Vec<Ty>,
    /// Such as `Item = u8`.
    pub bindings: Vec<(String, Ty)>,
}

pub fn last_segment(path: &str) -> &str {
    path.rsplit([':', UNNAMEABLE]).next().unwrap_or(path)
}

impl Bound {
    pub fn name(&self) -> &str {
        last_segment(&self.path)
    }

    pub fn binding(&self, name: &str) -> Option<&Ty> {
        self.bindings.iter().find(|(known, _)| known == name).map(|(_, ty)| ty)
    }

    pub fn map(&self, change: &mut dyn FnMut(Ty) -> Ty) -> Self {
        let args = self.args.iter().map(|ty| ty.map(change)).collect();
        let bindings = self.bindings.iter().map(|(name, ty)| (name.clone(), ty.map(change))).collect();
        Self { path: self.path.clone(), args, bindings }
    }
}

impl Ty {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn plain(path: &str) -> Self {
        Self::Named(path.to_owned(), Vec::new())
    }

    pub fn of(path: &str, argument: Self) -> Self {
        Self::Named(path.to_owned(), vec![argument])
    }

    pub fn bytes() -> Self {
        Self::of("Vec", Self::plain("u8"))
    }

    pub fn shared(self) -> Self {
        Self::Shared(Box::new(self))
    }

    /// Its path and arguments. Both are empty unless it is named.
    pub fn parts(&self) -> (&str, &[Self]) {
        match self {
            Self::Named(path, args) => (path, args),
            _ => ("", &[]),
        }
    }

    pub fn path(&self) -> &str {
        self.parts().0
    }

    /// What it refers to, or itself.
    pub fn referent(&self) -> &Self {
        match self {
            Self::Shared(inner) | Self::Mutable(inner) => inner.referent(),
            _ => self,
        }
    }

    /// Rebuilds the type from its leaves up.
    pub fn map(&self, change: &mut dyn FnMut(Self) -> Self) -> Self {
        let mut all = |types: &[Self]| types.iter().map(|ty| ty.map(change)).collect::<Vec<_>>();
        let rebuilt = match self {
            Self::Named(path, args) => Self::Named(path.clone(), all(args)),
            Self::Tuple(items) => Self::Tuple(all(items)),
            Self::Closure(inputs, output) => Self::Closure(all(inputs), Box::new(output.map(change))),
            Self::Shared(inner) => inner.map(change).shared(),
            Self::Mutable(inner) => Self::Mutable(Box::new(inner.map(change))),
            Self::Slice(item) => Self::Slice(Box::new(item.map(change))),
            Self::Array(item, length) => Self::Array(Box::new(item.map(change)), Box::new(length.map(change))),
            Self::Projection(of, name) => Self::Projection(Box::new(of.map(change)), name.clone()),
            Self::Opaque(bounds) => Self::Opaque(bounds.iter().map(|bound| bound.map(change)).collect()),
            Self::Param(_) | Self::Unknown => self.clone(),
        };
        change(rebuilt)
    }

    /// How many of its parts, itself included, pass `test`.
    pub fn count(&self, test: impl Fn(&Self) -> bool) -> usize {
        let mut count = 0;
        self.map(&mut |ty| {
            count += usize::from(test(&ty));
            ty
        });
        count
    }

    pub fn mentions(&self, param: &str) -> bool {
        self.count(|ty| matches!(ty, Self::Param(name) if name == param)) > 0
    }

    pub fn is_generic(&self) -> bool {
        self.count(|ty| matches!(ty, Self::Param(_))) > 0
    }

    pub fn substitute(&self, substitution: &Substitution) -> Self {
        self.map(&mut |ty| match &ty {
            Self::Param(name) => substitution.get(name).cloned().unwrap_or(ty),
            _ => ty,
        })
    }

    /// The values of its parameters that make it `concrete`.
    pub fn unify(&self, concrete: &Self) -> Option<Substitution> {
        let mut found = Substitution::new();
        self.unify_into(concrete, &mut found).then_some(found)
    }

    fn unify_into(&self, concrete: &Self, found: &mut Substitution) -> bool {
        let mut all = |ours: &[Self], theirs: &[Self]| {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| ours.unify_into(theirs, found))
        };
        match (self, concrete) {
            (Self::Named(ours, args), Self::Named(theirs, others)) => ours == theirs && all(args, others),
            (Self::Tuple(ours), Self::Tuple(theirs)) => all(ours, theirs),
            (Self::Param(name), _) => found.entry(name.clone()).or_insert_with(|| concrete.clone()) == concrete,
            (Self::Shared(ours), Self::Shared(theirs))
            | (Self::Mutable(ours), Self::Mutable(theirs))
            | (Self::Slice(ours), Self::Slice(theirs)) => ours.unify_into(theirs, found),
            (Self::Array(ours, length), Self::Array(theirs, other)) => {
                ours.unify_into(theirs, found) && length.unify_into(other, found)
            }
            _ => false,
        }
    }

    /// The type as source code, if it can be written.
    pub fn spell(&self) -> Option<String> {
        let list = |types: &[Self]| Some(types.iter().map(Self::spell).collect::<Option<Vec<_>>>()?.join(", "));
        Some(match self {
            Self::Named(path, _) if path.starts_with(UNNAMEABLE) => return None,
            Self::Named(path, args) if args.is_empty() => path.clone(),
            Self::Named(path, args) => format!("{path}<{}>", list(args)?),
            Self::Shared(inner) => format!("&{}", inner.spell()?),
            Self::Mutable(inner) => format!("&mut {}", inner.spell()?),
            Self::Slice(item) => format!("[{}]", item.spell()?),
            Self::Array(item, length) => format!("[{}; {}]", item.spell()?, length.spell()?),
            Self::Tuple(items) => format!("({}{})", list(items)?, if items.len() == 1 { "," } else { "" }),
            Self::Param(_) | Self::Projection(..) | Self::Opaque(_) | Self::Closure(..) | Self::Unknown => return None,
        })
    }

    /// The type as it is written before `::name` in an expression.
    pub fn spell_as_prefix(&self) -> Option<String> {
        let spelled = self.spell()?;
        Some(if matches!(self, Self::Named(..)) { spelled.replacen('<', "::<", 1) } else { format!("<{spelled}>") })
    }

    /// A few characters that tell a reader which type is meant.
    pub fn label(&self) -> String {
        match self.referent() {
            Self::Named(path, _) => last_segment(path).to_owned(),
            Self::Param(name) => name.clone(),
            other => other.spell().unwrap_or_else(|| "_".into()),
        }
    }
}
