//! SARIF 2.1.0, with the fields that GitHub code scanning requires.

use super::text::inert;
use super::{Finding, Report};
use crate::error::Exit;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub(super) fn render(report: &Report) -> Value {
    let rules: BTreeMap<&str, &Finding> =
        report.findings.iter().map(|finding| (finding.rule.as_str(), finding)).collect();
    let rule = |(id, finding): (&str, &Finding)| {
        let name = json!({ "text": id.replace('/', ": ").replace('-', " ") });
        let help = if finding.remedy.is_empty() { id } else { &finding.remedy };
        json!({ "id": id, "shortDescription": name, "fullDescription": name, "help": { "text": literal(help) } })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "cargo-forge",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_iter().map(rule).collect::<Vec<_>>(),
            } },
            "invocations": [{ "executionSuccessful": report.exit() != Exit::CannotJudge, "exitCode": report.exit() as u8 }],
            "results": report.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let (file, line) = finding.place.as_ref().map_or((crate::config::PATH, None), |place| (&place.file, place.line));
    json!({
        "ruleId": finding.rule,
        "level": if finding.exit == Exit::Good { "note" } else { "error" },
        "message": { "text": literal(&finding.message()) },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": uri(file) },
            "region": { "startLine": line.unwrap_or(1) },
        } }],
        "partialFingerprints": { "cargoForge/v1": finding.identity().to_string(), "primaryLocationLineHash": format!("{}:1", finding.identity().prefix(16)) },
    })
}

/// In a SARIF message, brackets make links and braces make placeholders.
fn literal(text: &str) -> String {
    inert(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn uri(path: &str) -> String {
    let encoded = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.bytes().map(encoded).collect()
}
