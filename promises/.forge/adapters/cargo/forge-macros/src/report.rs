//! The wording of build errors.

use crate::check::Breach;
use forge_lock::rust::Source;

/// The most lines that are shown of either side of a difference.
const SHOWN_LINES: usize = 6;
const SHOWN_WIDTH: usize = 160;

pub fn message(file: &str, test: &str, breach: &Breach) -> String {
    let id = format!("{file}::{test}");
    let id = if id.contains(|c: char| c.is_whitespace() || "'\"$`;&|<>()*?".contains(c)) {
        format!("'{}'", id.replace('\'', "'\\''"))
    } else {
        id
    };
    let other_way = match breach.is_gone {
        true => format!("if it only moved or was renamed, run `cargo forge lock`; a person can release it with `cargo forge unlock {id}`"),
        false => format!("if it only gained rows or assertions, lost its #[ignore] or uses new names, run `cargo forge lock`\nhelp: if the test is wrong, say why with `cargo forge dispute {id} --reason …`; a person accepts a change with `cargo forge approve`"),
    };
    format!(
        "locked test `{test}` {}\n{}help: fix the code under test instead; `cargo forge diff` shows the change, and `cargo forge restore` undoes it\nhelp: {other_way}",
        breach.summary, breach.detail
    )
}

/// Names the usual ways to switch a test off.
pub fn what_happened(before: Option<&Source>, now: &Source, key: &str) -> &'static str {
    let has = |source: &Source, name: &str| source.named(key).iter().any(|item| source.items[*item].has(name));
    let gained = |name: &str| has(now, name) && before.is_some_and(|before| !has(before, name));
    if gained("ignore") {
        "was marked #[ignore]"
    } else if gained("should_panic") {
        "was marked #[should_panic]"
    } else if gained("cfg") {
        "was put behind #[cfg]"
    } else if !now.named(key).iter().any(|item| now.items[*item].is_test()) {
        "is no longer marked as a test"
    } else if before.is_none() && has(now, "ignore") {
        "was changed, and is marked #[ignore]"
    } else {
        "was changed"
    }
}

/// The lines between the first and the last that differ. `new` begins at `line` of `path`.
pub fn difference(path: &str, line: usize, old: &str, new: &str) -> String {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let (mut head, mut tail, shorter) = (0, 0, old.len().min(new.len()));
    while head < shorter && old[head].trim() == new[head].trim() {
        head += 1;
    }
    while head + tail < shorter && old[old.len() - 1 - tail].trim() == new[new.len() - 1 - tail].trim() {
        tail += 1;
    }
    let mut text = format!("at {path}:{}\n", line + head);
    for (sign, lines) in [('-', &old[head..old.len() - tail]), ('+', &new[head..new.len() - tail])] {
        for line in lines.iter().take(SHOWN_LINES) {
            let line = masked(line);
            let printable = line.chars().filter(|c| *c == '\t' || !c.is_control()).take(SHOWN_WIDTH);
            text.extend([sign, ' '].into_iter().chain(printable).chain(['\n']));
        }
        if lines.len() > SHOWN_LINES {
            text += &format!("{sign} … and {} more lines\n", lines.len() - SHOWN_LINES);
        }
    }
    text
}

/// `line` without the long runs of letters and digits that a key would be.
fn masked(line: &str) -> String {
    let mut masked = line.to_owned();
    for word in line.split(|c: char| !c.is_ascii_alphanumeric()) {
        if word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic) {
            masked = masked.replace(word, "…");
        }
    }
    masked
}
