//! Reads the items of rustdoc's JSON.

use super::names::{Names, identifier, list, tagged, text};
use super::types::type_params;
use super::{Api, Bound, Definition, Form, Function, Generic, Generics, Impl, Substitution, Ty, UNNAMEABLE};
use serde_json::Value;

/// What an `impl` block gives to each of its functions.
#[derive(Default)]
struct Context {
    owner: Option<Ty>,
    of_trait: Option<Bound>,
    generics: Generics,
    /// `Self`, and the parameters of the trait.
    known: Substitution,
    associated: Vec<(String, Ty)>,
    derived: bool,
}

pub fn read(json: &Value, crate_name: &str) -> Api {
    let names = Names::new(json, crate_name);
    let docs = text(&names.item(&json["root"])["docs"]).to_owned();
    let mut api = Api { name: crate_name.to_owned(), docs, synonyms: names.synonyms.clone(), ..Api::default() };
    for (&id, path) in &names.public {
        let item = names.item(&id.into());
        match tagged(&item["inner"]) {
            ("function", _) => api.functions.push(function(&names, item, path.clone(), &Context::default())),
            ("constant", content) => api.constants.push((path.clone(), names.ty(&content["type"]))),
            ("static", content) if content["is_mutable"] != true && content["is_unsafe"] != true => {
                api.constants.push(match names.ty(&content["type"]) {
                    ty @ Ty::Shared(_) => (path.clone(), ty),
                    ty => (format!("&{path}"), ty.shared()),
                });
            }
            ("struct" | "enum", _) => _ = api.types.insert(path.clone(), definition(&names, item)),
            ("type_alias", content) => api.aliased.push(names.ty(&content["type"])),
            _ => {}
        }
    }
    let items = json["index"].as_object().into_iter().flat_map(|index| index.values());
    let mut blocks: Vec<&Value> = items.filter(|item| is_own_impl(item)).collect();
    blocks.sort_by_key(|item| item["id"].as_u64());
    let (written, applied): (Vec<_>, Vec<_>) =
        blocks.into_iter().partition(|item| item["inner"]["impl"]["blanket_impl"].is_null());
    written.into_iter().for_each(|block| read_impl(&names, block, &mut api));
    applied.into_iter().for_each(|block| read_blanket_use(&names, &block["inner"]["impl"], &mut api));
    api
}

fn is_own_impl(item: &Value) -> bool {
    item["crate_id"] == 0 && item["inner"]["impl"]["is_synthetic"] == false
}

/// rustdoc leaves out the implementors of a private trait, but lists `impl<T: Private> Public for T` under each of them.
fn read_blanket_use(names: &Names<'_>, block: &Value, api: &mut Api) {
    let (owner, subject) = (names.ty(&block["for"]), names.ty(&block["blanket_impl"]));
    let bounds = names.generics(&block["generics"], false).bounds;
    let private = bounds.into_iter().filter(|(ty, bound)| *ty == subject && bound.path.starts_with(UNNAMEABLE));
    let mut traits: Vec<Bound> = private.map(|(_, bound)| bound).collect();
    if traits.is_empty() || owner.is_generic() || owner.spell().is_none() {
        return;
    }
    traits.push(names.bound(&block["trait"], 0));
    for of_trait in traits {
        if !api.implements(&owner, of_trait.name()) || api.is_local(&of_trait.path) {
            api.impls.push(Impl {
                of_trait,
                owner: owner.clone(),
                generics: Generics::default(),
                associated: Vec::new(),
            });
        }
    }
}

fn has_attribute(item: &Value, name: &str) -> bool {
    list(&item["attrs"]).iter().any(|attribute| text(attribute).contains(name))
}

fn definition(names: &Names<'_>, item: &Value) -> Definition {
    let (kind, content) = tagged(&item["inner"]);
    let params = type_params(&content["generics"]).map(|param| text(&param["name"]).to_owned()).collect();
    let forms = match kind {
        "struct" => vec![form(names, item, None)],
        _ => {
            let variants = list(&content["variants"]).iter().map(|id| names.item(id));
            variants.map(|variant| form(names, variant, Some(identifier(text(&variant["name"]))))).collect()
        }
    };
    Definition { params, docs: text(&item["docs"]).to_owned(), forms }
}

fn form(names: &Names<'_>, item: &Value, variant: Option<String>) -> Form {
    let (style, content) = tagged(&tagged(&item["inner"]).1["kind"]);
    let ids = list(if style == "tuple" { content } else { &content["fields"] });
    let field = |id: &Value| {
        let field = names.item(id);
        field.is_object().then(|| (identifier(text(&field["name"])), names.ty(&field["inner"]["struct_field"])))
    };
    let fields: Vec<_> = ids.iter().filter_map(field).collect();
    let whole = fields.len() == ids.len() && content["has_stripped_fields"] != true;
    Form { variant, fields, braces: content.is_object(), open: whole && !has_attribute(item, "non_exhaustive") }
}

fn read_impl(names: &Names<'_>, item: &Value, api: &mut Api) {
    let block = &item["inner"]["impl"];
    let owner = names.ty(&block["for"]);
    if owner.referent().path().starts_with(UNNAMEABLE) || block["is_negative"] == true {
        return;
    }
    let mut context = Context {
        known: Substitution::from([("Self".to_owned(), owner.clone())]),
        generics: without_default_allocator(names.generics(&block["generics"], false), &owner),
        derived: has_attribute(item, "automatically_derived"),
        owner: Some(owner.clone()),
        ..Context::default()
    };
    let members: Vec<&Value> = list(&block["items"]).iter().map(|id| names.item(id)).collect();
    for member in &members {
        let name = identifier(text(&member["name"]));
        match tagged(&member["inner"]) {
            ("assoc_type", content) => {
                context.associated.push((name, names.ty(&content["type"]).substitute(&context.known)));
            }
            ("assoc_const", content) if block["trait"].is_null() => {
                let ty = names.ty(&content["type"]).substitute(&context.known);
                api.constants.extend(owner.spell_as_prefix().map(|prefix| (format!("{prefix}::{name}"), ty)));
            }
            _ => {}
        }
    }
    let declaration = names.item(&block["trait"]["id"]);
    let declared = match declaration["crate_id"] == 0 {
        true => list(&declaration["inner"]["trait"]["items"]).iter().map(|id| names.item(id)).collect(),
        false => Vec::new(),
    };
    if !block["trait"].is_null() {
        let of_trait = names.bound(&block["trait"], 0).map(&mut |ty| ty.substitute(&context.known));
        let (generics, associated) = (context.generics.clone(), context.associated.clone());
        api.impls.push(Impl { of_trait: of_trait.clone(), owner, generics, associated });
        context.of_trait = Some(of_trait);
    }
    let is_function = |member: &&&Value| tagged(&member["inner"]).0 == "function";
    for member in members.iter().filter(is_function) {
        let mut function = function(names, member, identifier(text(&member["name"])), &context);
        let promised = declared.iter().find(|other| other["name"] == member["name"]);
        function.docs += promised.map_or("", |other| text(&other["docs"]));
        function.docs += &format!(
            "\n\n{}\n\n",
            text(&declaration["docs"]).split("```").next().filter(|_| !declared.is_empty()).unwrap_or_default()
        );
        function.docs += if block["trait"].is_null() { "" } else { text(&item["docs"]) };
        api.functions.push(function);
    }
    let params = type_params(&declaration["inner"]["trait"]["generics"]).map(|param| text(&param["name"]).to_owned());
    context.known.extend(params.zip(context.of_trait.iter().flat_map(|bound| bound.args.clone())));
    for provided in declared.iter().filter(is_function) {
        if provided["inner"]["function"]["has_body"] == true
            && members.iter().all(|own| own["name"] != provided["name"])
        {
            api.functions.push(function(names, provided, identifier(text(&provided["name"])), &context));
        }
    }
}

/// An allocator that was left out of `owner` needs no type.
fn without_default_allocator(mut generics: Generics, owner: &Ty) -> Generics {
    let is_an_allocator =
        |name: &str| generics.bounds.iter().any(|(ty, bound)| bound.name() == "Allocator" && ty.mentions(name));
    generics.params.retain(|param| owner.mentions(&param.name) || !is_an_allocator(&param.name));
    generics
}

fn function(names: &Names<'_>, item: &Value, name: String, context: &Context) -> Function {
    let content = &item["inner"]["function"];
    let mut resolve = |ty: Ty| match &ty {
        Ty::Param(name) => context.known.get(name).cloned().unwrap_or(ty),
        Ty::Projection(of, name) if Some(&**of) == context.owner.as_ref() => {
            context.associated.iter().find(|(known, _)| known == name).map_or(ty.clone(), |(_, value)| value.clone())
        }
        _ => ty,
    };
    let (own, mut generics) = (names.generics(&content["generics"], true), context.generics.clone());
    generics.params.extend(own.params);
    generics.bounds.extend(own.bounds.iter().map(|(ty, bound)| (ty.map(&mut resolve), bound.map(&mut resolve))));
    let mut inputs = Vec::new();
    for input in list(&content["sig"]["inputs"]) {
        let ty = names.ty(&input[1]).map(&mut resolve).map(&mut |ty| name_opaque(ty, &mut generics));
        inputs.push((text(&input[0]).to_owned(), ty));
    }
    let span = &item["span"];
    Function {
        name,
        owner: context.owner.clone(),
        of_trait: context.of_trait.clone(),
        generics,
        inputs,
        output: names.ty(&content["sig"]["output"]).map(&mut resolve),
        docs: text(&item["docs"]).to_owned(),
        place: span["begin"][0].as_u64().map(|line| (text(&span["filename"]).replace('\\', "/"), line as usize)),
        is_unsafe: content["header"]["is_unsafe"] != false,
        is_async: content["header"]["is_async"] == true,
        derived: context.derived,
    }
}

/// An argument of `impl Trait`, or a `dyn Trait` that one coerces to, is a type parameter without a name.
fn name_opaque(ty: Ty, generics: &mut Generics) -> Ty {
    let Ty::Opaque(bounds) = ty else { return ty };
    let name = format!("impl{}", generics.params.len());
    generics.bounds.extend(bounds.into_iter().map(|bound| (Ty::Param(name.clone()), bound)));
    generics.params.push(Generic { name: name.clone(), default: None, constant: None, explicit: false });
    Ty::Param(name)
}
