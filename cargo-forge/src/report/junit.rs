//! JUnit XML: a case for each locked test that was judged, and one for each other finding.

use super::text::inert;
use super::{Finding, Report, Verdict};
use crate::error::Exit;

pub(super) fn render(command: &str, report: &Report) -> String {
    let tests = report.tests.iter().map(|test| {
        let (file, name) = test.id.split_once("::").unwrap_or(("", &test.id));
        let element = match test.outcome {
            Verdict::Passed => None,
            Verdict::Failed | Verdict::Tampered => Some("failure"),
            Verdict::NotRun => Some("error"),
            Verdict::NotHere | Verdict::KnownFailure => Some("skipped"),
        };
        (file, name, element, test.detail.clone())
    });
    let findings = report.findings.iter().filter(|finding| finding.rule != Finding::RUN_FAILED).map(|finding| {
        let element = match finding.exit {
            Exit::Good => "skipped",
            Exit::CannotJudge => "error",
            Exit::Failing | Exit::Tampered => "failure",
        };
        (finding.rule.as_str(), finding.title.as_str(), Some(element), finding.message())
    });
    let mut cases: Vec<_> = tests.chain(findings).collect();
    if cases.is_empty() {
        cases.push(("cargo-forge", command, None, String::new()));
    }
    let total = |wanted: &str| cases.iter().filter(|(_, _, element, _)| *element == Some(wanted)).count();
    let totals = format!(r#"tests="{}" failures="{}" errors="{}""#, cases.len(), total("failure"), total("error"));
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  \
         <testsuite name=\"cargo forge {command}\" {totals} skipped=\"{}\">\n",
        total("skipped")
    );
    for (class, name, element, detail) in &cases {
        xml += &format!(r#"    <testcase classname="{}" name="{}""#, escaped(class), escaped(name));
        xml += &match element {
            None => "/>\n".to_owned(),
            Some(element) => {
                let message = escaped(detail.lines().next().unwrap_or(""));
                format!("><{element} message=\"{message}\">{}</{element}></testcase>\n", escaped(detail))
            }
        };
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

pub(super) fn escaped(text: &str) -> String {
    inert(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\n', "&#10;")
}
