//! Reads types, bounds and generics from rustdoc's JSON. A form that is not known becomes [`Ty::Unknown`].

use super::names::{Names, list, tagged, text};
use super::{Bound, Generic, Generics, Substitution, Ty, UNNAMEABLE};
use serde_json::Value;

/// Aliases and defaults may refer to one another.
const DEEPEST: usize = 24;

impl Names<'_> {
    pub fn ty(&self, json: &Value) -> Ty {
        self.nested(json, 0)
    }

    fn nested(&self, json: &Value, depth: usize) -> Ty {
        let inner = |json: &Value| Box::new(self.nested(json, depth + 1));
        let (tag, content) = tagged(json);
        match tag {
            _ if json.is_null() => Ty::UNIT,
            _ if depth > DEEPEST => Ty::Unknown,
            "primitive" => Ty::plain(text(content)),
            "generic" => Ty::Param(text(content).to_owned()),
            "resolved_path" => self.named(content, depth),
            "borrowed_ref" if content["is_mutable"] == true => Ty::Mutable(inner(&content["type"])),
            "borrowed_ref" => Ty::Shared(inner(&content["type"])),
            "slice" => Ty::Slice(inner(content)),
            "array" => Ty::Array(inner(&content["type"]), Box::new(constant(text(&content["len"])))),
            "tuple" => Ty::Tuple(list(content).iter().map(|item| *inner(item)).collect()),
            "qualified_path" => Ty::Projection(inner(&content["self_type"]), text(&content["name"]).to_owned()),
            "impl_trait" => Ty::Opaque(self.bounds(content, depth)),
            "dyn_trait" => {
                Ty::Opaque(list(&content["traits"]).iter().map(|one| self.bound(&one["trait"], depth)).collect())
            }
            "function_pointer" => {
                let inputs = list(&content["sig"]["inputs"]).iter().map(|input| *inner(&input[1])).collect();
                Ty::Closure(inputs, inner(&content["sig"]["output"]))
            }
            _ => Ty::Unknown,
        }
    }

    fn named(&self, json: &Value, depth: usize) -> Ty {
        let Bound { path, mut args, .. } = self.bound(json, depth);
        let (kind, definition) = tagged(&self.item(&json["id"])["inner"]);
        let mut given = Substitution::new();
        for (index, param) in type_params(&definition["generics"]).enumerate() {
            let default = &tagged(&param["kind"]).1["default"];
            if index == args.len() && !default.is_null() {
                let default = default.as_str().map_or_else(|| self.nested(default, depth + 1), constant);
                args.push(default.substitute(&given));
            }
            given.extend(args.get(index).map(|arg| (text(&param["name"]).to_owned(), arg.clone())));
        }
        let params: Vec<&Value> = type_params(&definition["generics"]).collect();
        if params.last().is_some_and(|last| self.is_a_default_allocator(last)) {
            args.truncate(params.len() - 1);
        }
        match kind {
            "type_alias" => self.nested(&definition["type"], depth + 1).substitute(&given),
            _ => Ty::Named(path, args),
        }
    }

    /// `A = Global`, where a test cannot name that type. Leaving the argument out is the only way to write it.
    fn is_a_default_allocator(&self, param: &Value) -> bool {
        let default = &tagged(&param["kind"]).1["default"]["resolved_path"];
        default.is_object() && self.path(&default["id"], text(&default["path"])) == format!("{UNNAMEABLE}Global")
    }

    pub fn bound(&self, json: &Value, depth: usize) -> Bound {
        let inner = |json: &Value| self.nested(json, depth + 1);
        let path = self.path(&json["id"], json["path"].as_str().unwrap_or(text(&json["name"])));
        let (style, content) = tagged(&json["args"]);
        if style == "parenthesized" {
            let inputs = list(&content["inputs"]).iter().map(inner).collect();
            return Bound {
                path,
                args: vec![Ty::Closure(inputs, Box::new(inner(&content["output"])))],
                bindings: vec![],
            };
        }
        let args = list(&content["args"]).iter().filter_map(|arg| match tagged(arg) {
            ("lifetime", _) => None,
            ("const", value) => Some(constant(text(&value["expr"]))),
            (_, ty) => Some(inner(ty)),
        });
        let bindings = list(&content["constraints"]).iter().map(|constraint| {
            let value = match tagged(&constraint["binding"]) {
                ("equality", value) => inner(&value["type"]),
                (_, bounds) => Ty::Opaque(self.bounds(bounds, depth)),
            };
            (text(&constraint["name"]).to_owned(), value)
        });
        Bound { path, args: args.collect(), bindings: bindings.collect() }
    }

    /// `Sized` stands for `?Sized`, the only form of it that tells anything.
    fn bounds(&self, json: &Value, depth: usize) -> Vec<Bound> {
        let traits = list(json).iter().map(|bound| &bound["trait_bound"]).filter(|bound| !bound.is_null());
        let with_defaults = |json: &Value| {
            let mut bound = self.bound(json, depth);
            let params = type_params(&self.item(&json["id"])["inner"]["trait"]["generics"]).skip(bound.args.len());
            let defaults = params.map(|param| &tagged(&param["kind"]).1["default"]).take_while(|it| it.is_object());
            bound.args.extend(defaults.map(|default| self.nested(default, depth + 1)));
            bound
        };
        let read = traits.map(|json| (with_defaults(&json["trait"]), json["modifier"] == "maybe"));
        read.filter(|(bound, maybe)| *maybe || bound.name() != "Sized").map(|(bound, _)| bound).collect()
    }

    pub fn generics(&self, json: &Value, of_function: bool) -> Generics {
        let mut generics = Generics::default();
        for param in type_params(json) {
            let (name, (kind, content)) = (text(&param["name"]).to_owned(), tagged(&param["kind"]));
            let bounds = self.bounds(&content["bounds"], 0);
            generics.bounds.extend(bounds.into_iter().map(|bound| (Ty::Param(name.clone()), bound)));
            let default = content["default"].is_object().then(|| self.ty(&content["default"]));
            let constant = (kind == "const").then(|| self.ty(&content["type"]));
            generics.params.push(Generic { name, default, constant, explicit: of_function });
        }
        for predicate in list(&json["where_predicates"]).iter().map(|predicate| &predicate["bound_predicate"]) {
            let bounds = self.bounds(&predicate["bounds"], 0);
            generics.bounds.extend(bounds.into_iter().map(|bound| (self.ty(&predicate["type"]), bound)));
        }
        generics
    }
}

/// The type and const parameters that were written as such.
pub fn type_params(generics: &Value) -> impl Iterator<Item = &Value> {
    list(&generics["params"]).iter().filter(|param| {
        let (kind, content) = tagged(&param["kind"]);
        kind != "lifetime" && content["is_synthetic"] != true
    })
}

fn constant(expression: &str) -> Ty {
    match expression {
        "true" | "false" => Ty::plain(expression),
        _ if expression.parse::<i128>().is_ok() || expression.starts_with('\'') => Ty::plain(expression),
        _ if expression.chars().all(|char| char.is_alphanumeric() || char == '_') => Ty::Param(expression.to_owned()),
        _ => Ty::Unknown,
    }
}
