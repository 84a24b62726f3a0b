//! A function as a worker describes it, and what the sources and docs add.

use super::super::catalog::{ONE, REST, Template, Ty};
use super::super::javascript::Declarations;
use super::super::material::Material;
use super::super::sources::Sources;
use super::super::{Function, Language, code, is_chosen};
use crate::harden::lane::Brief;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Function,
    Method,
    Getter,
    Setter,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParamKind {
    #[default]
    Positional,
    Keyword,
    Rest,
    /// It takes the keywords that no other parameter does.
    Keywords,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Param {
    pub name: String,
    pub kind: ParamKind,
    pub is_optional: bool,
    /// It has a default, and cannot be given by name.
    pub is_left_out: bool,
    #[serde(deserialize_with = "annotation")]
    pub declared: Option<Ty>,
    /// The type of its default.
    #[serde(deserialize_with = "annotation")]
    pub default: Option<Ty>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Described {
    pub module: String,
    /// From the module, or from an object.
    pub path: String,
    pub kind: Kind,
    pub is_exported: bool,
    pub params: Vec<Param>,
    pub doc: String,
    pub place: Option<(String, usize)>,
    /// For JavaScript: its first counter, the name that it was defined with, and whether it takes `new`.
    pub block: Option<usize>,
    pub own_name: String,
    pub is_constructor: bool,
}

/// A Python type, as its worker writes it.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Annotation {
    Text,
    Bytes,
    Int,
    Float,
    Bool,
    None,
    Any,
    Unknown,
    Literal(serde_json::Value),
    /// A module, and a path within it.
    Constant(String, String),
    Object(String),
    List(Box<Self>),
    Tuple(Vec<Self>),
    Map(Box<Self>, Box<Self>),
    Union(Vec<Self>),
}

impl Annotation {
    fn ty(self) -> Option<Ty> {
        Some(match self {
            Self::Text => Ty::Text,
            Self::Bytes => Ty::Bytes,
            Self::Int => Ty::INT,
            Self::Float => Ty::Float(64),
            Self::Bool | Self::Literal(serde_json::Value::Bool(_)) => Ty::Bool,
            Self::None => Ty::constant("None"),
            Self::Any => Ty::Any,
            Self::Unknown => return None,
            Self::Literal(value) => {
                Ty::constant(value.as_str().map_or(value.to_string(), |it| code::quoted(Language::Python, it)))
            }
            Self::Constant(module, path) => {
                Ty::Written(Template { text: format!("{module}.{path}"), key: None, import: Some(module) }, Vec::new())
            }
            Self::Object(class) => Ty::Object(class),
            Self::List(item) => Ty::list(item.ty()?),
            Self::Tuple(parts) => {
                let text = if parts.len() == 1 { format!("({ONE},)") } else { format!("({REST})") };
                Ty::Written(Template::new(text), parts.into_iter().map(Self::ty).collect::<Option<_>>()?)
            }
            Self::Map(key, item) => Ty::map(key.ty().filter(|it| *it != Ty::Any).unwrap_or(Ty::Text), item.ty()?),
            Self::Union(members) => {
                Some(Ty::union(members.into_iter().filter_map(Self::ty))).filter(|it| *it != Ty::Union(Vec::new()))?
            }
        })
    }
}

/// An annotation that names no type which can be made is an empty union.
fn annotation<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Ty>, D::Error> {
    Ok(Option::<Annotation>::deserialize(input)?.map(|it| it.ty().unwrap_or(Ty::Union(Vec::new()))))
}

pub struct Signature {
    pub key: String,
    pub function: Function,
    /// The names by which examples may call it.
    pub names: Vec<String>,
    /// Its module's last name, or its class.
    pub qualifier: String,
    pub template: String,
    pub import: Option<String>,
    pub kind: Kind,
    /// The class of which it is a member.
    pub owner: Option<String>,
    pub params: Vec<Param>,
}

pub struct Reader<'a> {
    pub brief: &'a Brief<'a>,
    pub language: Language,
    pub sources: &'a Sources,
    pub material: &'a Material,
    pub declarations: Declarations<'a>,
}

impl Reader<'_> {
    pub fn signature(&self, mut described: Described, owner: Option<&str>) -> Signature {
        let class =
            owner.map(|key| if key.starts_with('{') { "object" } else { key.rsplit('.').next().unwrap_or(key) });
        let by_place = described.place.as_ref().and_then(|(path, line)| {
            let file = self.sources.file_of(path)?;
            // A function's code starts at its first decorator.
            self.sources.items.iter().position(|item| item.file == file && item.lines.start() >= line)
        });
        let item = by_place.or_else(|| Some(self.sources.blocks.get(described.block?)?.item));
        if self.language == Language::JavaScript {
            self.declarations.complete(&mut described, item.map(|item| &self.sources.items[item]), class);
        }
        let Described { module, path, kind, own_name, .. } = &described;
        let name = path.rsplit('.').next().filter(|name| !["", "default"].contains(name));
        let names = Vec::from_iter(
            name.into_iter().chain([&**own_name]).filter(|it| !["", "default"].contains(it)).map(str::to_owned),
        );
        let qualifier = class.unwrap_or_else(|| module.rsplit('.').next().unwrap_or(module));
        let label = match (class, self.language) {
            (Some(class), _) => format!("{class}.{path}"),
            (None, Language::Python) => format!("{qualifier}.{path}"),
            (None, _) if name.is_some() => path.trim_start_matches("default.").to_owned(),
            (None, _) => names.first().unwrap_or(module).clone(),
        };
        let file = item.map(|item| &*self.sources.items[item].file);
        let is_documented = self.is_documented(&described, &names, qualifier, file);
        let is_in_a_guide = is_documented && names.iter().any(|name| self.material.in_guides.contains(name));
        Signature {
            key: format!("{} {path} {kind:?}", owner.unwrap_or(module)),
            template: template(&described),
            import: owner.is_none().then(|| module.clone()),
            qualifier: qualifier.to_owned(),
            names,
            kind: *kind,
            owner: owner.map(str::to_owned),
            params: described.params.into_iter().filter(|param| !param.is_left_out).collect(),
            function: Function { label, item, doc: described.doc, is_documented, is_in_a_guide },
        }
    }

    fn is_documented(&self, described: &Described, names: &[String], qualifier: &str, file: Option<&str>) -> bool {
        let mentioned = &self.material.mentioned;
        let is_mentioned = names.iter().any(|name| mentioned.contains(name));
        let says_how = !described.doc.is_empty() || described.params.iter().any(|param| param.declared.is_some());
        let has_examples = || self.material.snippets.iter().any(|(own, _)| Some(&**own) == file);
        let is_the_module = ["", "default"].contains(&&*described.path);
        match described.kind {
            _ if file.is_some_and(|file| is_chosen(self.brief, file)) => says_how || is_mentioned,
            Kind::Function if described.is_exported => says_how || is_mentioned || is_the_module,
            Kind::Function => is_mentioned && (mentioned.contains(qualifier) || has_examples()),
            _ => says_how || is_mentioned || described.path.starts_with("__"),
        }
    }
}

fn template(Described { module, path, kind, is_constructor, .. }: &Described) -> String {
    match (kind, &**path) {
        (Kind::Function, _) => {
            let (new, dot) = (if *is_constructor { "new " } else { "" }, if path.is_empty() { "" } else { "." });
            format!("{new}{module}{dot}{path}({REST})")
        }
        (Kind::Getter, _) => format!("{ONE}.{path}"),
        (Kind::Setter, _) => format!("{ONE}.{path} = {ONE}"),
        (_, "__str__") => format!("str({ONE})"),
        (_, "__len__") => format!("len({ONE})"),
        (_, "__iter__") => format!("iter({ONE})"),
        (_, "__call__") => format!("{ONE}({REST})"),
        (_, "__getitem__") => format!("{ONE}[{ONE}]"),
        (_, "__setitem__") => format!("{ONE}[{ONE}] = {ONE}"),
        (_, "__delitem__") => format!("del {ONE}[{ONE}]"),
        _ => format!("{ONE}.{path}({REST})"),
    }
}
