//! Ways to make a value that are not functions of the crate: literals of its types, and standard containers.

use super::solve::{HASHER, owned};
use super::{Operation, Param, Role, shape_of, split_reference};
use crate::harden::builtin::rust::api::{Api, Definition, Substitution, Ty};
use forge_search::plan::Pass;
use std::collections::BTreeSet;

const MOST_VARIANTS: usize = 48;

/// Standard types without parameters: the path, an expression, and the types of its arguments.
const STANDARD: &[(&str, &str, &str)] = &[
    ("std::time::Duration", "std::time::Duration::from_secs($0)", "u64"),
    ("std::time::Duration", "std::time::Duration::from_nanos($0)", "u64"),
    ("std::time::Duration", "std::time::Duration::MAX", ""),
    ("std::time::SystemTime", "std::time::UNIX_EPOCH.checked_add(std::time::Duration::from_secs($0))?", "u64"),
    ("std::time::SystemTime", "std::time::UNIX_EPOCH.checked_sub(std::time::Duration::from_secs($0))?", "u64"),
    ("std::net::Ipv4Addr", "std::net::Ipv4Addr::from($0)", "u32"),
    ("std::net::Ipv6Addr", "std::net::Ipv6Addr::from($0)", "u128"),
    ("std::net::IpAddr", "std::net::IpAddr::V4($0)", "std::net::Ipv4Addr"),
    ("std::net::IpAddr", "std::net::IpAddr::V6($0)", "std::net::Ipv6Addr"),
    ("std::net::SocketAddr", "std::net::SocketAddr::new($0, $1)", "std::net::IpAddr u16"),
    ("std::path::PathBuf", "std::path::PathBuf::from($0)", "&str"),
    ("std::ffi::OsString", "std::ffi::OsString::from($0)", "&str"),
    ("std::ops::RangeFull", "..", ""),
    ("std::cmp::Ordering", "$0.cmp(&1)", "u8"),
    (HASHER, "std::collections::hash_map::DefaultHasher::new()", ""),
];

pub fn operations(api: &Api, ty: &Ty) -> Vec<Operation> {
    match api.types.get(ty.path()) {
        Some(definition) => literals(api, ty, definition).unwrap_or_default(),
        None if shape_of(ty).is_none() => containers(ty).unwrap_or_default(),
        None => Vec::new(),
    }
}

fn holes(count: usize) -> String {
    (0..count).map(|index| format!("${index}")).collect::<Vec<_>>().join(", ")
}

fn containers(ty: &Ty) -> Option<Vec<Operation>> {
    let make = |template: &str, inputs: &[Ty]| {
        let fallible = template.strip_suffix('?');
        let operation = Operation {
            template: fallible.unwrap_or(template).to_owned(),
            params: inputs.iter().map(|input| Param::new("item", input, true)).collect(),
            output: Some((ty.clone(), Pass::Owned)),
            wrapper: fallible.map(|_| super::Wrapper::Option),
            loose: template.contains(".."),
            role: Role::Container,
            ..Operation::default()
        };
        vec![operation]
    };
    let prefix = ty.spell_as_prefix()?;
    Some(match ty {
        Ty::Shared(_) | Ty::Mutable(_) => make("$0", std::slice::from_ref(ty)),
        Ty::Tuple(items) => {
            make(&format!("({}{})", holes(items.len()), if items.len() == 1 { "," } else { "" }), items)
        }
        Ty::Array(item, length) => match length.path().parse().ok()? {
            length @ ..=32 => make(&format!("[{}]", holes(length)), &vec![(**item).clone(); length]),
            length => make(&format!("[$0; {length}]"), std::slice::from_ref(item)),
        },
        _ => match ty.parts() {
            ("Vec", items @ [_]) => make("vec![$*]", items),
            ("Option", items @ [item]) => {
                [make("Some($0)", items), make(&format!("None::<{}>", item.spell()?), &[])].concat()
            }
            ("std::vec::IntoIter", [item]) => make("$0.into_iter()", &[Ty::of("Vec", item.clone())]),
            ("std::borrow::Cow", [item]) => make("std::borrow::Cow::Borrowed($0)", &[item.clone().shared()]),
            ("Box" | "std::rc::Rc" | "std::sync::Arc", [item]) => {
                make(&format!("{prefix}::from($0)"), &[owned(item.clone())])
            }
            ("std::io::Cursor" | "std::io::BufReader", items @ [_]) => make(&format!("{}::new($0)", ty.path()), items),
            ("std::mem::MaybeUninit", [_]) => make(&format!("{prefix}::uninit()"), &[]),
            ("std::num::Wrapping", items @ [_]) => make("std::num::Wrapping($0)", items),
            ("std::num::NonZero", items @ [_]) => make("std::num::NonZero::new($0)?", items),
            ("std::ops::Range", [item]) => make("$0..$1", &[item.clone(), item.clone()]),
            ("std::ops::RangeInclusive", [item]) => make("$0..=$1", &[item.clone(), item.clone()]),
            ("std::ops::RangeFrom", items @ [_]) => make("$0..", items),
            ("std::ops::RangeTo", items @ [_]) => make("..$0", items),
            ("std::marker::PhantomData" | "std::hash::BuildHasherDefault", _) => {
                make(&format!("{prefix}::default()"), &[])
            }
            (path, [first, rest @ ..]) if path.starts_with("std::collections::") => {
                let item = if path.ends_with("Map") {
                    Ty::Tuple(vec![first.clone(), rest.first()?.clone()])
                } else {
                    first.clone()
                };
                make(&format!("$0.into_iter().collect::<{}>()", ty.spell()?), &[Ty::of("Vec", item)])
            }
            (path, []) if path.starts_with("std::num::NonZero") => {
                make(&format!("{path}::new($0)?"), &[Ty::plain(&path["std::num::NonZero".len()..].to_lowercase())])
            }
            (path, _) => {
                let input = |name: &str| {
                    name.strip_prefix('&').map_or_else(|| Ty::plain(name), |name| Ty::plain(name).shared())
                };
                let known = STANDARD.iter().filter(|(known, ..)| *known == path);
                known
                    .flat_map(|(_, template, inputs)| {
                        make(template, &Vec::from_iter(inputs.split_whitespace().map(input)))
                    })
                    .collect()
            }
        },
    })
}

fn field_types<'a>(api: &'a Api, ty: &Ty, definition: &Definition) -> impl Fn(&Ty) -> Ty + use<'a> {
    let arguments: Substitution = definition.params.iter().cloned().zip(ty.parts().1.iter().cloned()).collect();
    let known = (ty.clone(), arguments);
    move |field| {
        let own = Substitution::from([("Self".to_owned(), known.0.clone())]);
        api.normalize(&field.substitute(&known.1).substitute(&own))
    }
}

/// Variants, struct literals, and assignments to public fields.
fn literals(api: &Api, ty: &Ty, definition: &Definition) -> Option<Vec<Operation>> {
    let (prefix, concrete, mut found) = (ty.spell_as_prefix()?, field_types(api, ty, definition), Vec::new());
    for form in definition.forms.iter().step_by(definition.forms.len() / MOST_VARIANTS + 1) {
        let params: Vec<Param> =
            form.fields.iter().map(|(name, field)| Param::new(name, &concrete(field), false)).collect();
        let path = form.variant.as_ref().map_or(prefix.clone(), |variant| format!("{prefix}::{variant}"));
        let named =
            || Vec::from_iter(params.iter().enumerate().map(|(index, param)| format!("{}: ${index}", param.name)));
        let template = match form.braces {
            true => format!("{path} {{ {} }}", named().join(", ")),
            false if params.is_empty() => path,
            false => format!("{path}({})", holes(params.len())),
        };
        for param in params.iter().filter(|_| form.variant.is_none() && form.braces) {
            let params = vec![Param::new("self", &Ty::Mutable(Box::new(ty.clone())), true), param.clone()];
            found.push(Operation {
                template: format!("$0.{} = $1", param.name),
                params,
                role: Role::Fields,
                ..Operation::default()
            });
        }
        if form.open {
            let role = if params.is_empty() { Role::Constant } else { Role::Fields };
            found.push(Operation { template, params, role, loose: form.braces, ..Operation::default() }.giving(ty));
        }
    }
    Some(found)
}

/// Ways to take a wanted type out of another, where nothing gives it directly.
pub fn projections(api: &Api, operations: &[Operation]) -> Vec<Operation> {
    let wanted: BTreeSet<&Ty> =
        operations.iter().flat_map(|operation| &operation.params).map(|param| &param.ty).collect();
    let called =
        operations.iter().filter(|operation| operation.role != Role::Container && operation.role != Role::Fields);
    let given: BTreeSet<&(Ty, Pass)> = called.filter_map(|operation| operation.output.as_ref()).collect();
    let mut found = Vec::new();
    let mut offer = |template: String, from: Ty, result: Ty| {
        let loose = template.starts_with('&');
        let params = vec![Param::new("whole", &from, true)];
        let operation =
            Operation { template, params, role: Role::Container, loose, ..Operation::default() }.giving(&result);
        let useful = |output: &(Ty, Pass)| {
            api.is_local(output.0.path())
                && wanted.contains(&output.0)
                && !given.contains(&(output.0.clone(), Pass::Owned))
        };
        found.extend(operation.output.as_ref().is_some_and(useful).then(|| operation.clone()));
    };
    for (ty, pass) in &given {
        let whole = ty.clone().shared();
        match (ty, ty.parts(), api.types.get(ty.path())) {
            (_, ("Vec", [item]), _) => offer("$0.last()".into(), whole, Ty::of("Option", item.clone().shared())),
            (_, ("Box", [item]), _) => offer("$0.as_ref()".into(), whole, item.clone().shared()),
            (Ty::Tuple(items), ..) if *pass == Pass::Owned => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| offer(format!("$0.{index}"), ty.clone(), item.clone()));
            }
            (_, _, Some(definition)) => {
                if *pass != Pass::Owned && api.implements(ty, "Clone") {
                    offer("$0.clone()".into(), whole.clone(), ty.clone());
                }
                let concrete = field_types(api, ty, definition);
                for form in definition.forms.iter().filter(|form| form.open && !form.braces) {
                    if let (Some(variant), [(_, field)]) = (&form.variant, &*form.fields) {
                        let arms = format!("{}::{variant}(inner) => Some(inner), _ => None", ty.path());
                        let (from, inner) = match pass {
                            Pass::Owned => (ty.clone(), concrete(field)),
                            _ => (whole.clone(), concrete(field).shared()),
                        };
                        offer(format!("(match $0 {{ {arms} }})"), from, Ty::of("Option", inner));
                    }
                }
                for (name, field) in
                    definition.forms.iter().filter(|form| form.variant.is_none()).flat_map(|form| &form.fields)
                {
                    if split_reference(field).1 == Pass::Owned {
                        offer(format!("&$0.{name}"), whole.clone(), concrete(field).shared());
                    }
                }
            }
            _ => {}
        }
    }
    found
}
