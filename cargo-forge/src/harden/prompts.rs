//! What lanes are told. A file of the same name in `.forge/prompts/` replaces a bundled one.

use crate::bundle;
use crate::error::Result;
use crate::tree::Tree;

pub const ANGLES: [&str; 4] = [
    "security and boundaries: hostile, empty, huge and malformed input, and anything that crosses a line of trust",
    "correctness and concurrency: wrong results, order, state shared between calls, and races",
    "precision and false positives: what the code wrongly matches, rejects, rounds or reports",
    "contracts and drift: promises in the docs and types, old and new data formats, time, and leaked resources",
];

/// The prompt `name` with each `{{key}}` filled in. What is filled in is not searched for keys again.
pub fn render(tree: &Tree, name: &str, values: &[(&str, &str)]) -> Result<String> {
    let own = tree.text(&format!(".forge/prompts/{name}.md"))?;
    let template = own.map_or_else(|| bundle::file(&format!("prompts/{name}.md")), |text| text.to_string());
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let filled = piece
            .split_once("}}")
            .and_then(|(key, rest)| Some((values.iter().find(|(known, _)| *known == key)?.1, rest)));
        text += &filled.map_or_else(
            || format!("{{{{{piece}"),
            |(value, rest)| format!("{}{rest}", if value.trim().is_empty() { "(none)" } else { value.trim_end() }),
        );
    }
    Ok(text)
}

/// `text` between fences that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    if text.trim().is_empty() { String::new() } else { format!("{fence}\n{}\n{fence}\n", text.trim_end()) }
}

/// The start of `text`, with a word on what is missing.
pub fn abridged(text: &str, bytes: usize) -> String {
    match text.len() > bytes {
        true => {
            format!("{}\n[{} more bytes are left out]\n", &text[..text.floor_char_boundary(bytes)], text.len() - bytes)
        }
        false => text.to_owned(),
    }
}
