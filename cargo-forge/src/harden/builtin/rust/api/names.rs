//! The paths by which a test can name things.

use super::ty::UNNAMEABLE;
use serde_json::Value;
use std::collections::{BTreeMap, HashSet, VecDeque};

const PRELUDE: &str = "Vec String Option Result Box Default Clone From Into AsRef AsMut Iterator IntoIterator Extend \
    DoubleEndedIterator ExactSizeIterator PartialEq PartialOrd Ord ToString ToOwned Fn FnMut FnOnce";

/// Words that are keywords in some edition, and names in another.
const KEYWORDS: &str = "as async await box const do dyn else enum final fn for gen if impl in let loop macro match mod \
    move override priv pub ref return static struct trait try type typeof use virtual where while yield";

pub fn identifier(name: &str) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) { format!("r#{name}") } else { name.to_owned() }
}

/// The one key of an object such as `{"struct": {…}}`, and its value.
pub fn tagged(value: &Value) -> (&str, &Value) {
    match value {
        Value::String(tag) => (tag, &Value::Null),
        Value::Object(map) => map.iter().next().map_or(("", &Value::Null), |(tag, content)| (tag, content)),
        _ => ("", &Value::Null),
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub struct Names<'a> {
    json: &'a Value,
    /// The shortest public path of each item of the crate, by id.
    pub public: BTreeMap<u64, String>,
    /// Each further path of an item, and its path in `public`.
    pub synonyms: Vec<(String, String)>,
}

impl<'a> Names<'a> {
    pub fn new(json: &'a Value, crate_name: &str) -> Self {
        let mut names = Self { json, public: BTreeMap::new(), synonyms: Vec::new() };
        let mut modules = VecDeque::from([(&json["root"], crate_name.to_owned())]);
        let mut visited = HashSet::new();
        while let Some((module, prefix)) = modules.pop_front() {
            if !visited.insert(module.as_u64()) {
                continue;
            }
            for id in list(&names.item(module)["inner"]["module"]["items"]) {
                let import = &names.item(id)["inner"]["use"];
                let (id, name) = match import.is_null() {
                    true if names.item(id)["inner"]["module"]["is_stripped"] == true => continue,
                    true => (id, &names.item(id)["name"]),
                    false => (&import["id"], &import["name"]),
                };
                let path = format!("{prefix}::{}", identifier(text(name)));
                if import["is_glob"] == true {
                    modules.push_front((id, prefix.clone()));
                } else if tagged(&names.item(id)["inner"]).0 == "module" {
                    modules.push_back((id, path));
                } else if let Some(id) = id.as_u64().filter(|_| name != "_" && !name.is_null()) {
                    let first = names.public.entry(id).or_insert_with(|| path.clone());
                    names.synonyms.extend((*first != path).then(|| (path, first.clone())));
                }
            }
        }
        names
    }

    pub fn item(&self, id: &Value) -> &'a Value {
        &self.json["index"][id.to_string()]
    }

    /// The path of the type or trait with this id. That of another crate is a guess, which the compiler checks.
    pub fn path(&self, id: &Value, written: &str) -> String {
        let summary = &self.json["paths"][id.to_string()];
        let segments: Vec<&str> = list(&summary["path"]).iter().map(text).collect();
        match (&*segments, id.as_u64().and_then(|id| self.public.get(&id))) {
            (["std" | "core" | "alloc", module, .., name], _) => standard(module, name, &segments),
            ([.., "Result"], _) if summary["crate_id"] != 0 => "Result".into(),
            (_, Some(path)) => path.clone(),
            ([other, .., name], _) if summary["crate_id"] != 0 && summary["kind"] == "trait" => {
                format!("{other}::{name}")
            }
            _ => format!("{UNNAMEABLE}{}", segments.last().unwrap_or(&written)),
        }
    }
}

/// The standard library defines most things in private modules, and exports them one level below its root.
fn standard(module: &str, name: &str, segments: &[&str]) -> String {
    match (module, name) {
        _ if PRELUDE.split_whitespace().any(|known| known == name) => name.to_owned(),
        ("collections", _) if !["HashMap", "HashSet", "BTreeMap", "BTreeSet", "VecDeque"].contains(&name) => {
            format!("{UNNAMEABLE}{}", segments.join("::"))
        }
        _ => format!("std::{module}::{name}"),
    }
}
