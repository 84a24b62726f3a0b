//! The forms in which lanes answer, and reading them however they are wrapped.

use crate::error::{Error, Result};
use crate::harden::lane::Role;
use crate::severity::Severity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

pub const DISPUTE: &str = "DISPUTE";

const CLAIM_FIELDS: &str = r#""title": "…", "severity": "low|medium|high|critical", "input": "…", "observed": "…", "expected": "…", "contract": "the promise that is broken, and where it is made", "root_cause": "…", "suggested_fix": "…", "file": "the faulty source file", "line": 1"#;

pub const EDIT_FORM: &str = r#"Answer with one JSON object and nothing else:
{"edits": [{"path": "…", "find": "text that occurs exactly once in the file", "replace": "…"}], "disputes": [{"test": "a test's id", "reason": "…"}]}
An empty "find" replaces or creates the whole file."#;

pub const AUDIT_FORM: &str = r#"Answer with one JSON object and nothing else. With nothing to report, "findings" is [].
{"findings": [{"heading": "…", "severity": "low|medium|high", "title": "…", "file": "…", "line": 1, "evidence": "…", "fix": "one line"}]}"#;

/// How a Breaker reports: in `file` if it has tools, and in its reply if not.
pub fn claim_form(file: Option<&str>) -> String {
    let finding = format!(
        r#"{{{CLAIM_FIELDS}, "test_file": "its path", "tests": ["the name of the test that shows it"], "variants": ["the names of its variants"]}}"#
    );
    match file {
        Some(file) => format!(
            "Write your tests, run them, and report in {file} in the working directory. Bring that file up to date after each \
             finding, so that none is lost if your time runs out. With nothing found, \"findings\" is [].\n\
             {{\"findings\": [{finding}]}}\n\
             Only your test files, and the new data files and helpers that they name, are taken from this copy, and nothing that git ignores. \
             Install nothing, and do not run cargo-forge: it proves and locks your tests afterwards."
        ),
        None => format!(
            "Answer with one JSON object and nothing else. With nothing found, the lists are [].\n\
             {{\"files\": [{{\"path\": \"a new test file or data file\", \"text\": \"its whole text\"}}], \"findings\": [{finding}], \"withdrawn\": []}}"
        ),
    }
}

/// A Breaker's report.
pub struct Claims {
    pub claims: Vec<Claim>,
    pub files: Vec<File>,
    pub withdrawn: Vec<String>,
}

impl Claims {
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.withdrawn.is_empty()
    }
}

#[derive(Debug, Deserialize)]
pub struct File {
    pub path: String,
    pub text: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub title: String,
    pub severity: String,
    pub input: String,
    pub observed: String,
    pub expected: String,
    pub contract: String,
    pub root_cause: String,
    pub suggested_fix: String,
    pub file: String,
    #[serde(deserialize_with = "line")]
    pub line: Option<usize>,
    pub test: String,
    pub test_file: String,
    #[serde(deserialize_with = "names")]
    pub tests: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub variants: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub heading: String,
    pub severity: String,
    pub title: String,
    pub file: String,
    #[serde(deserialize_with = "line")]
    pub line: Option<usize>,
    pub evidence: String,
    pub fix: String,
}

#[derive(Debug, Deserialize)]
pub struct Change {
    pub path: String,
    #[serde(default)]
    pub find: String,
    pub replace: String,
}

#[derive(Debug, Deserialize)]
pub struct Dispute {
    pub test: String,
    pub reason: String,
}

#[derive(Debug)]
pub struct Work {
    pub edits: Vec<Change>,
    pub disputes: Vec<Dispute>,
}

/// The schema demands a number, so a model that does not know the line gives 0.
fn line<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<usize>, D::Error> {
    Ok(String::deserialize(deserializer)?.trim().parse().ok().filter(|line| *line > 0))
}

pub fn severity(word: &str) -> Severity {
    serde_json::from_value(json!(word.trim().to_lowercase())).unwrap_or_default()
}

/// A list of names, or a single one.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<String>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let names: Vec<String> = serde_json::from_str(&text).unwrap_or_else(|_| vec![text]);
    Ok(names.into_iter().filter(|name| !name.trim().is_empty()).collect())
}

pub fn claims(text: &str) -> Result<Claims> {
    let object = object_with(text, &["findings"])?;
    let withdrawn = object["withdrawn"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Ok(Claims {
        claims: list(&object["findings"])?,
        files: list(&object["files"]).unwrap_or_default(),
        withdrawn: withdrawn.map(str::to_owned).collect(),
    })
}

pub fn remarks(text: &str) -> Result<Vec<Remark>> {
    list(&object_with(text, &["findings"])?["findings"])
}

pub fn work(text: &str) -> Result<Work> {
    let object = object_with(text, &["edits", "disputes"])?;
    let or_empty = |key: &str| if object[key].is_null() { json!([]) } else { object[key].clone() };
    Ok(Work { edits: list(&or_empty("edits"))?, disputes: list(&or_empty("disputes"))? })
}

/// The last JSON object in `text` that has one of `keys`: a model may think aloud, or quote the form, before it answers.
fn object_with(text: &str, keys: &[&str]) -> Result<Value> {
    const MOST_TRIES: usize = 2_000;
    let (mut found, mut end) = (None, 0);
    for (at, _) in text.match_indices('{').take(MOST_TRIES) {
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>();
        if at >= end
            && let Some(Ok(value)) = values.next()
            && keys.iter().any(|key| value.get(key).is_some())
        {
            (found, end) = (Some(value), at + values.byte_offset());
        }
    }
    found.ok_or_else(|| {
        Error::new(format!(
            "the answer holds no JSON object with \"{}\": {}",
            keys[0],
            text.trim().chars().take(200).collect::<String>()
        ))
    })
}

/// Every field is read as text, whatever a model made of it.
fn list<T: DeserializeOwned>(value: &Value) -> Result<Vec<T>> {
    let as_text = |item: &Value| {
        let fields = item.as_object()?.iter().filter(|(_, value)| !value.is_null());
        Some(Value::Object(
            fields
                .map(|(key, value)| {
                    (key.clone(), json!(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
                })
                .collect(),
        ))
    };
    let items = value
        .as_array()
        .and_then(|items| items.iter().map(|item| serde_json::from_value(as_text(item)?).ok()).collect());
    items.ok_or_else(|| Error::new("the answer does not have the form that was asked for"))
}

pub fn without_reasoning(text: &str) -> &str {
    let text = text.trim();
    match text.split_once("</think>") {
        Some((_, answer)) if !text.starts_with('{') => answer.trim(),
        None if text.starts_with("<think>") => "",
        _ => text,
    }
}

pub fn schema(role: Role) -> Value {
    let object = |properties: Vec<(&str, Value)>| {
        let required: Vec<&str> = properties.iter().map(|(name, _)| *name).collect();
        json!({ "type": "object", "properties": Value::from_iter(properties), "required": required, "additionalProperties": false })
    };
    let texts = json!({ "type": "array", "items": { "type": "string" } });
    let list = |names: &'static str| {
        let field = |name: &'static str| match name {
            "line" => (name, json!({ "type": "integer" })),
            "tests" | "variants" => (name, texts.clone()),
            _ => (name, json!({ "type": "string" })),
        };
        json!({ "type": "array", "items": object(names.split(' ').map(field).collect()) })
    };
    object(match role {
        Role::Builder => vec![("edits", list("path find replace")), ("disputes", list("test reason"))],
        Role::Breaker => vec![
            ("files", list("path text")),
            (
                "findings",
                list(
                    "title severity input observed expected contract root_cause suggested_fix file line test_file tests variants",
                ),
            ),
            ("withdrawn", texts.clone()),
        ],
        Role::Auditor => vec![("findings", list("heading severity title file line evidence fix"))],
    })
}
