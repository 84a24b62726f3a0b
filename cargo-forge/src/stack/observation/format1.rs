//! What the adapters write that belong to a store in format 1. They are sealed with it, so they run until it is upgraded.

use super::Observation;
use serde_json::{Result, Value, json};

pub fn read(line: &str) -> Result<Vec<Observation>> {
    let mut seen = Value::Object(serde_json::from_str(line)?);
    let word = |key: &str| seen[key].as_str().unwrap_or("").to_owned();
    let (test, is_pytests) = (word("test"), seen.get("saw").is_some());
    let said = ["saw", "outcome", "event"].map(word).into_iter().find(|it| !it.is_empty()).unwrap_or_default();
    let is_of_a_test = !test.is_empty() || seen.get("titles").is_some();
    let (event, body) = match &*said {
        "passed" | "failed" if !is_pytests => (&*said, "returned"),
        "errored" => ("failed", "uncalled"),
        "subverted" if is_of_a_test => ("passed", "uncalled"),
        "subverted" => ("interference", ""),
        "not-here" => ("absent", ""),
        "succeeded" => ("exit", ""),
        // pytest's adapter made its own objection to a false success.
        "end" if is_pytests => return Ok(vec![serde_json::from_value(json!({ "event": "exit", "code": -1 }))?]),
        "uncovered" | "listed" => return Ok(Vec::new()),
        other => (other, ""),
    };
    let file = [word("file"), word("home")].concat();
    seen["file"] = json!(if event == "unvisited" { test.split("::").next().unwrap_or("") } else { &file });
    seen["event"] = json!(event);
    seen["installed"] = json!(Vec::from_iter((seen["by_library"] == true).then_some("library")));
    if !body.is_empty() {
        seen["body"] = json!(body);
    }
    let start = seen["argv"].as_array().and_then(|words| words.split_first());
    let start = start.map(|(program, rest)| json!({ "event": "start", "program": program, "arguments": rest }));
    start.into_iter().chain([seen]).map(serde_json::from_value).collect()
}
