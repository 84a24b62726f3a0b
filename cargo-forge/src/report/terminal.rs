//! Findings as rustc would print them.

use super::text::{count, inert, one_line, some_of};
use super::{Finding, Report};
use crate::error::Exit;
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

const MOST_FINDINGS: usize = 20;
const MOST_DIFF_LINES: usize = 24;

pub(super) fn render(report: &Report) -> String {
    let mut out: String = report.lines.iter().map(|line| one_line(line) + "\n").collect();
    let mut findings: Vec<&Finding> = report.findings.iter().filter(|_| !report.shown).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.exit));
    let shown = if report.unabridged { findings.len() } else { MOST_FINDINGS };
    for finding in findings.iter().take(shown) {
        out += if out.is_empty() { "" } else { "\n" };
        out += &render_finding(finding, report.unabridged);
    }
    if findings.len() > shown {
        out += &format!("\n{} not shown; `--format json` has them all\n", count(findings.len() - shown, "finding"));
    }
    if !report.summary.is_empty() {
        let colour = if report.exit() == Exit::Good { AnsiColor::Green } else { AnsiColor::Red };
        let style = colour.on_default().bold();
        out +=
            &format!("{}{style}{}{style:#}\n", if findings.is_empty() { "" } else { "\n" }, one_line(&report.summary));
    }
    out
}

pub fn render_finding(finding: &Finding, unabridged: bool) -> String {
    let level = match finding.exit {
        Exit::Good if [Finding::FIXED, Finding::APPROVED].contains(&&*finding.rule) => Level::NOTE,
        Exit::Good => Level::WARNING,
        _ => Level::ERROR,
    };
    let (first_line, rest) = finding.title.split_once('\n').unwrap_or((&finding.title, ""));
    let mut title = level.primary_title(one_line(first_line));
    if finding.rule != Finding::ERROR {
        title = title.id(one_line(&finding.rule));
    }
    let mut group = Group::with_title(title);
    if let Some(place) = &finding.place {
        let file = one_line(&place.file);
        group = match (place.line, place.source.as_deref().map(one_line)) {
            (Some(line), Some(source)) => {
                let indent = source.len() - source.trim_start().len();
                let code = indent..indent + source.trim().len();
                let mark = AnnotationKind::Primary
                    .span(code)
                    .label(Some(place.label.as_str()).filter(|label| !label.is_empty()));
                group.element(Snippet::source(source).line_start(line).path(file).annotation(mark))
            }
            (Some(line), None) => group.element(Origin::path(file).line(line)),
            (None, _) => group.element(Origin::path(file)),
        };
    }
    let mut say = |name: &'static str, text: String| {
        if !text.trim().is_empty() {
            let level = if name == "help" { Level::HELP } else { Level::NOTE.with_name(name) };
            group = group.clone().element(level.message(text.trim_end().to_owned()));
        }
    };
    say("note", inert(rest));
    if let Some(diff) = &finding.diff {
        say("diff", render_diff(diff, if unabridged { usize::MAX } else { MOST_DIFF_LINES }));
    }
    say("evidence", inert(finding.evidence.as_deref().unwrap_or("")));
    for note in &finding.notes {
        say("note", inert(note));
    }
    say("locks", some_of(&finding.tests, if unabridged { 50 } else { 5 }));
    say("help", inert(&finding.remedy));
    Renderer::styled().render(&[group]) + "\n"
}

/// A diff in colour, cut after `most` lines.
pub fn render_diff(diff: &str, most: usize) -> String {
    let diff = inert(diff);
    let coloured = |line: &str| {
        let style = match line.chars().next() {
            Some('-') => AnsiColor::Red.on_default(),
            Some('+') => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    let mut out: String = diff.lines().take(most).map(coloured).collect();
    if let Some(more) = diff.lines().count().checked_sub(most).filter(|more| *more > 0) {
        out += &format!(" ... {} more; `{} diff` shows all\n", count(more, "line"), crate::invocation::command());
    }
    out
}
