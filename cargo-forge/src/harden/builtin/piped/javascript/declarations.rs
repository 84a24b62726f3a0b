//! A function's parameters, from a declaration file, from TypeScript, or from its own text and its JSDoc.

use super::super::catalog::Ty;
use super::super::dynamic::{Described, Kind, Param, ParamKind};
use super::super::sources::Item;
use super::types::Types;
use crate::audit::source::{self, Source, field};
use crate::harden::gate::pattern;
use crate::syntax::{descendants, named_children};
use regex::Regex;
use std::collections::HashMap;
use std::sync::LazyLock;
use tree_sitter::Node;

/// A signature with no body.
struct Declared<'a> {
    source: &'a Source<'a>,
    node: Node<'a>,
    owner: Option<&'a str>,
}

pub struct Declarations<'a> {
    sources: &'a [Source<'a>],
    types: Types<'a>,
    by_name: HashMap<&'a str, Vec<Declared<'a>>>,
}

impl<'a> Declarations<'a> {
    pub fn new(sources: &'a [Source<'a>]) -> Self {
        let (mut types, mut by_name) = (Types::default(), HashMap::<_, Vec<_>>::new());
        for source in sources.iter().filter(|source| crate::paths::extension(source.path).contains("ts")) {
            for node in descendants(source.root()) {
                let Some(name) = field(node, &["name"]).map(|name| source.of(name)) else { continue };
                let annotated =
                    field(node, &["type"]).and_then(|it| it.named_child(0)).filter(|it| it.kind() == "function_type");
                match (node.kind(), annotated) {
                    ("function_signature" | "method_signature", _)
                    | ("variable_declarator" | "property_signature", Some(_)) => {
                        let owner = source::ancestors(node).find_map(|it| field(it, &["name"])).map(|it| source.of(it));
                        by_name.entry(name).or_default().push(Declared {
                            source,
                            node: annotated.unwrap_or(node),
                            owner,
                        });
                    }
                    _ => types.add(name, source, node),
                }
            }
        }
        Self { sources, types, by_name }
    }

    /// Adds the parameters and the doc. `item` is the function's own code, and `class` that of its receiver.
    pub fn complete(&self, described: &mut Described, item: Option<&Item>, class: Option<&str>) {
        let own = item.and_then(|item| {
            let source = self.sources.iter().find(|source| source.path == item.file)?;
            Some((source, source.root().descendant_for_byte_range(item.bytes.start, item.bytes.end)?))
        });
        described.doc = item.map(|item| item.comment.clone()).filter(|it| it.contains("/**")).unwrap_or_default();
        described.params = own.map(|(source, node)| self.params(source, node)).unwrap_or_default();
        self.apply_jsdoc(&described.doc, &mut described.params);
        let mut steps = described.path.rsplit('.');
        let (name, holder) = (steps.next().unwrap_or(""), steps.next());
        let (names, owners) = match described.is_constructor {
            true => (vec!["constructor"], vec![Some(name), Some(&*described.own_name)]),
            false if ["", "default"].contains(&name) => (vec![&*described.own_name, "_default"], vec![None]),
            false => (vec![name], vec![class.or(holder)]),
        };
        let all = Vec::from_iter(names.iter().filter_map(|name| self.by_name.get(name)).flatten());
        let mut overloads = Vec::from_iter(all.iter().filter(|it| owners.contains(&it.owner)));
        // A class may be built under another name than it is declared with.
        if overloads.is_empty() && !described.is_constructor && all.iter().all(|it| it.owner == all[0].owner) {
            overloads.extend(&all);
        }
        let overloads = Vec::from_iter(overloads.into_iter().map(|it| self.params(it.source, it.node)));
        if let Some(longest) =
            overloads.iter().max_by_key(|params| params.len()).filter(|_| described.kind != Kind::Getter)
        {
            let merged = |(at, param): (usize, &Param)| Param {
                is_optional: overloads.iter().any(|params| params.get(at).is_none_or(|it| it.is_optional)),
                declared: Some(Ty::union(overloads.iter().filter_map(|params| params.get(at)?.declared.clone()))),
                ..param.clone()
            };
            described.params = longest.iter().enumerate().map(merged).collect();
            described.doc += " ";
        }
        // Nothing marks a plain function's later parameters as needed.
        for param in
            described.params.iter_mut().skip(1).filter(|it| it.declared.is_none() && OPTIONS.is_match(&it.name))
        {
            param.is_optional = true;
        }
    }

    fn params(&self, source: &Source<'_>, function: Node<'_>) -> Vec<Param> {
        let listed = field(function, &["parameters"]).into_iter().flat_map(named_children).filter(|it| !it.is_extra());
        let param = |node: Node<'_>| {
            let (pattern, default) =
                (field(node, &["pattern", "left"]).unwrap_or(node), field(node, &["value", "right"]));
            let is_rest = pattern.kind() == "rest_pattern";
            let declared = field(node, &["type"]).map(|it| self.types.ty(source, it).unwrap_or(Ty::Union(Vec::new())));
            let name =
                if pattern.kind() == "object_pattern" { "options" } else { source.of(pattern).trim_start_matches('.') };
            Param {
                name: name.to_owned(),
                kind: if is_rest { ParamKind::Rest } else { ParamKind::Positional },
                is_optional: default.is_some() || node.kind() == "optional_parameter",
                declared: declared.map(|ty| if is_rest { item_of(ty) } else { ty }),
                default: default.and_then(|it| match it.kind() {
                    "string" => Some(Ty::Text),
                    "number" => Some(Ty::INT),
                    "true" | "false" => Some(Ty::Bool),
                    _ => None,
                }),
                ..Param::default()
            }
        };
        listed.chain(field(function, &["parameter"])).map(param).filter(|param| param.name != "this").collect()
    }

    fn apply_jsdoc(&self, doc: &str, params: &mut [Param]) {
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"@param\s+\{(\.\.\.)?[?!]?(.+?)(=)?\}\s+(\[)?([\w$]+)(?:[\]=\s]|$)"));
        for tag in TAG.captures_iter(doc) {
            let Some(param) = params.iter_mut().find(|it| it.name == tag[5] && it.declared.is_none()) else { continue };
            let text = format!("type T = {}", tag[2].replace(".<", "<").replace('*', "any"));
            let Some(source) = Source::parse("type.ts", &text) else { continue };
            let ty = source.root().named_child(0).and_then(|it| self.types.ty(&source, field(it, &["value"])?));
            param.declared =
                ty.map(|ty| if param.kind == ParamKind::Rest && tag.get(1).is_none() { item_of(ty) } else { ty });
            param.is_optional |= tag.get(3).or(tag.get(4)).is_some();
        }
    }
}

static OPTIONS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^_?(?:opt|conf|settings|callback|cb$)"));

fn item_of(ty: Ty) -> Ty {
    if let Ty::Repeated(_, item) = ty { *item } else { ty }
}
