//! GitHub Actions: annotations on standard output, and Markdown for the job summary.

use super::junit::escaped;
use super::text::inert;
use super::{Finding, Report};
use crate::error::Exit;
use forge_lock::Digest;

/// A job summary may hold 1 MiB.
const SUMMARY_LIMIT: usize = 900 << 10;

/// GitHub's limit for each step and level.
const MOST_ANNOTATIONS: usize = 10;

pub(super) fn render(report: &Report) -> String {
    let text = report.plain_text();
    // The text cannot turn workflow commands back on, because it cannot contain its own digest.
    let token = Digest::of(&text);
    let (errors, others): (Vec<&Finding>, Vec<&Finding>) = report.findings.iter().partition(|it| it.exit != Exit::Good);
    let mut annotations: String = errors.iter().chain(&others).map(|finding| annotation(finding)).collect();
    if errors.len().max(others.len()) > MOST_ANNOTATIONS {
        let all = report.findings.len();
        // First, so that it is not cut itself.
        annotations.insert_str(0, &format!("::notice::GitHub shows only {MOST_ANNOTATIONS} annotations of a kind; the log and the job summary have all {all}\n"));
    }
    format!("{annotations}::stop-commands::{token}\n{text}::{token}::\n")
}

fn annotation(finding: &Finding) -> String {
    let data = |text: &str| inert(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let level = match finding.exit {
        Exit::Good if finding.rule == Finding::APPROVED => "notice",
        Exit::Good => "warning",
        _ => "error",
    };
    let place =
        finding.place.as_ref().map(|place| format!("file={},line={},", property(&place.file), place.line.unwrap_or(1)));
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(&finding.rule), data(&finding.message()))
}

/// Users' text sits in HTML blocks without blank lines, where Markdown is not interpreted.
pub(super) fn job_summary(command: &str, report: &Report) -> String {
    let mut summary = format!("## cargo forge {command}\n\n<p>{}</p>\n\n", escaped(&report.summary));
    for finding in &report.findings {
        let heading = format!("<code>{}</code> <code>{}</code>", escaped(&finding.rule), escaped(finding.file()));
        let entry = format!(
            "<details open><summary>{heading}</summary><pre>{}</pre></details>\n\n",
            escaped(&finding.message())
        );
        if summary.len() + entry.len() > SUMMARY_LIMIT {
            return summary + "The rest is in the log.\n";
        }
        summary += &entry;
    }
    summary
}
