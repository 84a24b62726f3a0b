//! YAML as plain data, for runners' settings and tests' data.

use crate::error::{Error, Result};
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

/// The value of each document.
pub fn parse(file: &str, text: &str) -> Result<Vec<Value>> {
    let documents = YamlLoader::load_from_str(text);
    Ok(documents.map_err(|cause| Error::syntax(file, cause.marker().line(), cause.info()))?.iter().map(plain).collect())
}

fn plain(yaml: &Yaml) -> Value {
    let key = |key: &Yaml| key.as_str().map_or_else(|| plain(key).to_string(), str::to_owned);
    match yaml {
        Yaml::String(text) => text.as_str().into(),
        Yaml::Real(text) => text.parse().map_or_else(|_| text.as_str().into(), Value::Number),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Boolean(flag) => (*flag).into(),
        Yaml::Array(items) => items.iter().map(plain).collect(),
        Yaml::Hash(entries) => entries.iter().map(|(name, value)| (key(name), plain(value))).collect(),
        _ => Value::Null,
    }
}
