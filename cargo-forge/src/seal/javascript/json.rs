//! JSON files, with the comments and trailing commas that JavaScript tools allow.

use crate::error::{Error, Result};
use crate::tree::Tree;
use serde_json::Value;
use std::sync::Arc;

/// The file's value; null if there is no such file.
pub fn read(tree: &Tree, file: &str) -> Result<Arc<Value>> {
    tree.memo(&format!("jsonc\0{file}"), |tree| {
        let text = tree.text(file)?.unwrap_or_default();
        let value: Option<Value> = jsonc_parser::parse_to_serde_value(&text, &jsonc_parser::ParseOptions::default())
            .map_err(|cause| Error::syntax(file, cause.line_display(), cause.kind()))?;
        Ok(value.unwrap_or_default())
    })
}

/// Every string in a value, in order.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
