//! The patches of the `apply_patch` tool, which place each hunk by its text and not by line numbers.

use super::payload::{Change, Write};

#[derive(Debug, Clone, Default)]
pub struct Hunk {
    /// A line to find first, such as the enclosing function's.
    anchor: String,
    old: Vec<String>,
    new: Vec<String>,
    at_end: bool,
}

pub fn parse(patch: &str) -> Vec<Write> {
    let mut writes: Vec<Write> = Vec::new();
    for line in patch.lines() {
        let start = |marker: &str| line.trim_start().strip_prefix(marker).map(str::trim);
        let opened = [
            ("*** Add File:", Change::Content(String::new())),
            ("*** Delete File:", Change::Delete),
            ("*** Update File:", Change::Hunks(Vec::new())),
        ];
        if let Some(write) =
            opened.into_iter().find_map(|(marker, change)| Some(Write { path: start(marker)?.into(), change }))
        {
            writes.push(write);
            continue;
        }
        let Some(last) = writes.last_mut() else { continue };
        match (&mut last.change, start("*** Move to:")) {
            (Change::Hunks(_), Some(target)) => {
                last.change = Change::Delete;
                let change = Change::MovedFrom(last.path.clone(), Vec::new());
                writes.push(Write { path: target.into(), change });
            }
            (Change::Content(text), _) => text.extend(line.strip_prefix('+').map(|line| format!("{line}\n"))),
            (Change::Hunks(hunks) | Change::MovedFrom(_, hunks), _) => read_line(hunks, line),
            _ => {}
        }
    }
    writes
}

fn read_line(hunks: &mut Vec<Hunk>, line: &str) {
    if let Some(anchor) = line.strip_prefix("@@").or(hunks.is_empty().then_some("")) {
        hunks.push(Hunk { anchor: anchor.trim().to_owned(), ..Hunk::default() });
    }
    let Some(hunk) = hunks.last_mut() else { return };
    hunk.at_end |= line.starts_with("*** End of File");
    let (sign, text) = line.split_at_checked(1).unwrap_or((if line.is_empty() { " " } else { "" }, ""));
    hunk.old.extend([" ", "-"].contains(&sign).then(|| text.to_owned()));
    hunk.new.extend([" ", "+"].contains(&sign).then(|| text.to_owned()));
}

pub fn apply(text: &str, hunks: &[Hunk]) -> Option<String> {
    let mut lines: Vec<&str> = text.lines().collect();
    let mut from = 0;
    for hunk in hunks {
        if !hunk.anchor.is_empty() {
            from += 1 + lines[from..].iter().position(|line| line.trim() == hunk.anchor)?;
        }
        let last = lines.len().checked_sub(hunk.old.len())?;
        let first = if hunk.at_end || hunk.old.is_empty() { last } else { from };
        let find = |same: fn(&str, &str) -> bool| {
            (first..=last).find(|at| lines[*at..].iter().zip(&hunk.old).all(|(line, old)| same(line, old)))
        };
        if !hunk.old.is_empty() || !hunk.new.is_empty() {
            let at = find(|a, b| a == b).or_else(|| find(|a, b| a.trim() == b.trim()))?;
            lines.splice(at..at + hunk.old.len(), hunk.new.iter().map(String::as_str));
            from = at + hunk.new.len();
        }
    }
    Some(lines.iter().flat_map(|line| [line, "\n"]).collect())
}
