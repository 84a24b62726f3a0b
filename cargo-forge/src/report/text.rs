//! Helpers for wording messages, and for escaping users' text in them.

use crate::secrets::masked;
use similar::{ChangeTag, TextDiff};
use std::time::Duration;

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` with control characters and bidirectional marks escaped.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let hidden = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
        if hidden || (c.is_control() && c != '\n' && c != '\t') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// The same, for text that must not start a line of its own.
pub fn one_line(text: &str) -> String {
    inert(text).replace('\n', "\\n")
}

/// The last `lines` lines of a runner's output, without its colours.
pub fn tail(text: &str, lines: usize) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    let all: Vec<&str> = text.trim_end().lines().collect();
    let shown = all[all.len().saturating_sub(lines)..].iter().map(|line| line.chars().take(400).collect::<String>());
    let left_out = (all.len() > lines).then(|| format!("[{} before this]", count(all.len() - lines, "line")));
    left_out.into_iter().chain(shown).collect::<Vec<_>>().join("\n")
}

/// The first few of `items`, a line each.
pub fn some_of(items: &[String], most: usize) -> String {
    let more = (items.len() > most).then(|| format!("and {} more", items.len() - most));
    items.iter().take(most).map(|item| one_line(item)).chain(more).collect::<Vec<_>>().join("\n")
}

/// The first few of `items` behind `label`, a line each.
pub fn listed<'a>(label: &str, items: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    const MOST: usize = 20;
    let mut items = items.into_iter();
    let mut lines: Vec<String> = items.by_ref().take(MOST).map(|item| format!("{label:>10} {item}")).collect();
    let more = items.count();
    lines.extend((more > 0).then(|| format!("{label:>10} {more} more; `--format json` lists all")));
    lines
}

/// Changed lines with two of context, each behind `-`, `+` or a space.
pub fn unified_diff(before: &str, after: &str) -> String {
    let ended =
        |text: &str| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    // Masked first, since the changed lines of a private key do not look like one.
    let (before, after) = (masked(&ended(before)), masked(&ended(after)));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    let hunk = |operations: &Vec<similar::DiffOp>| {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        let sign = |tag| match tag {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        changes.map(|change| format!("{}{}", sign(change.tag()), change.value())).collect::<String>()
    };
    diff.grouped_ops(2).iter().map(hunk).collect::<Vec<_>>().join(" ...\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_spelt_out() {
        assert_eq!(one_line("a\u{1b}[2J\r\u{202e}\nb"), "a\\u{1b}[2J\\r\\u{202e}\\nb");
    }
}
