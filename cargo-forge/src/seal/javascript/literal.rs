//! The values of literals, whichever way they are spelt.

use super::ast::Syntax;

/// Tags whose templates prettier lays out again, so that their white space says nothing.
const REFORMATTED_TAGS: [&str; 11] =
    ["each", "for", "css", "keyframes", "createGlobalStyle", "styled", "gql", "graphql", "html", "markdown", "md"];

pub fn inside_quotes(source: &str) -> &str {
    source.get(1..source.len().saturating_sub(1)).unwrap_or("")
}

/// The value of a string or a name with escapes.
pub fn unescape(raw: &str) -> String {
    if !raw.contains('\\') {
        return raw.to_owned();
    }
    let mut units: Vec<u16> = Vec::new();
    let mut rest = raw;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (point, length) = escaped(escape);
        match point.map(|point| (point, char::from_u32(point))) {
            Some((_, Some(character))) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
            Some((surrogate, None)) => units.push(u16::try_from(surrogate).unwrap_or(0xfffd)),
            None => {}
        }
        rest = escape.get(length..).unwrap_or("");
    }
    units.extend(rest.encode_utf16());
    // Rust strings cannot hold a lone surrogate, so each gets a private-use character of its own.
    let stand_in = |unit: u16| char::from_u32(0x10_0000 + u32::from(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
    char::decode_utf16(units).map(|unit| unit.unwrap_or_else(|lone| stand_in(lone.unpaired_surrogate()))).collect()
}

/// The code point of the escape that `text` starts with, after its backslash, and the escape's length in bytes.
fn escaped(text: &str) -> (Option<u32>, usize) {
    let Some(first) = text.chars().next() else { return (None, 0) };
    let digits = |start: usize, end: usize, radix| u32::from_str_radix(text.get(start..end)?, radix).ok();
    let coded = match first {
        '\n' | '\u{2028}' | '\u{2029}' => return (None, first.len_utf8()),
        'x' => digits(1, 3, 16).map(|point| (point, 3)),
        'u' if text.starts_with("u{") => text.find('}').and_then(|end| Some((digits(2, end, 16)?, end + 1))),
        'u' => digits(1, 5, 16).map(|point| (point, 5)),
        '0'..='7' => (1..=3).rev().find_map(|end| Some((digits(0, end, 8).filter(|point| *point < 256)?, end))),
        _ => "btnvfr".find(first).map(|index| (8 + index as u32, 1)),
    };
    let (point, length) = coded.unwrap_or((first.into(), first.len_utf8()));
    (Some(point), length)
}

pub fn number(source: &str) -> String {
    let plain = source.replace('_', "").to_ascii_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| plain.starts_with(prefix));
    let is_legacy_octal = plain.starts_with('0') && plain.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
    let value = match radix {
        Some((_, radix)) => u128::from_str_radix(&plain[2..], radix).ok().map(|value| value as f64),
        None => plain.parse::<f64>().ok().filter(|_| !is_legacy_octal),
    };
    value.map_or(plain, |value| value.to_string())
}

pub fn regex(source: &str) -> String {
    let (pattern, flags) = source.rsplit_once('/').unwrap_or((source, ""));
    let mut flags: Vec<char> = flags.chars().collect();
    flags.sort_unstable();
    format!("{pattern}/{}", String::from_iter(flags))
}

/// A tag sees the raw text. Without one, only the value matters.
pub fn template_piece(raw: &str, tag: Option<&Syntax>) -> String {
    let Some(tag) = tag else { return unescape(raw) };
    let names = tag.call().map_or(tag, |(callee, _)| callee).dotted();
    match [names.first(), names.last()].into_iter().flatten().any(|name| REFORMATTED_TAGS.contains(name)) {
        true => raw.split_whitespace().collect(),
        false => raw.to_owned(),
    }
}

pub fn jsx_attribute(source: &str) -> String {
    inside_quotes(source).replace("&quot;", "\"").replace("&apos;", "'")
}

/// JSX drops the white space around line breaks, and joins the lines that are left with a space.
pub fn jsx_text(raw: &str) -> String {
    const BLANK: [char; 3] = [' ', '\t', '\r'];
    let last = raw.matches('\n').count();
    let lines = raw.split('\n').enumerate().map(|(index, line)| {
        let line = if index > 0 { line.trim_start_matches(BLANK) } else { line };
        if index < last { line.trim_end_matches(BLANK) } else { line }
    });
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn single_spaced(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    characters.dedup_by(|next, previous| *next == ' ' && *previous == ' ');
    String::from_iter(characters)
}

/// JSON without the white space between its tokens.
pub fn compact_json(text: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let keep = |character: &char| {
        let kept = quoted || !character.is_ascii_whitespace();
        quoted ^= *character == '"' && !escaped;
        escaped = quoted && *character == '\\' && !escaped;
        kept
    };
    text.chars().filter(keep).collect()
}
