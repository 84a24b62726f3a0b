//! TOML as plain data, for manifests and runners' settings.

use crate::error::{Error, Result};
use serde_json::Value;

pub fn parse(file: &str, text: &str) -> Result<Value> {
    toml_edit::de::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        Error::syntax(file, 1 + before.matches('\n').count(), error.message())
    })
}

/// The same with the keys of every table in order, as a digest needs them.
pub fn parse_sorted(file: &str, text: &str) -> Result<Value> {
    let mut value = parse(file, text)?;
    value.sort_all_objects();
    Ok(value)
}
