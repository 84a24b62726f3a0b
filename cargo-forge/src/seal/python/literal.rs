//! The values of literals, so that quotes, escapes and the spelling of numbers do not count.

/// Stands before an escape that is kept as written. A literal that holds this character has it doubled.
const KEPT: char = '\u{f8ff}';

/// The value of the text between a string's quotes. `prefix` is in lowercase.
pub fn string_value(prefix: &str, source: &str) -> String {
    let (is_raw, is_bytes) = (prefix.contains('r'), prefix.contains('b'));
    let has_fields = prefix.contains(['f', 't']);
    let mut value = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '\\' if !is_raw => rest = &rest[escape(rest, is_bytes, &mut value)..],
            '{' | '}' if has_fields => {
                rest = rest.strip_prefix(next).unwrap_or(rest);
                value.push(next);
            }
            _ => push(&mut value, next),
        }
    }
    value
}

/// Adds the value of the escape that `rest` continues, and returns how much of `rest` that took.
fn escape(rest: &str, is_bytes: bool, value: &mut String) -> usize {
    let hex = |digits: usize| Some((u32::from_str_radix(rest.get(1..=digits)?, 16).ok()?, digits + 1));
    let coded = match rest.as_bytes().first() {
        Some(b'\n') => return 1,
        Some(same @ (b'\\' | b'\'' | b'"')) => Some((u32::from(*same), 1)),
        Some(b'x') => hex(2),
        Some(b'u') if !is_bytes => hex(4),
        Some(b'U') if !is_bytes => hex(8),
        Some(b'N') if !is_bytes && rest.contains('}') => {
            let length = rest.find('}').map_or(0, |end| end + 1);
            value.push(KEPT);
            value.push_str(&rest[..length].to_uppercase());
            return length;
        }
        Some(b'0'..=b'7') => {
            let length = rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            u32::from_str_radix(&rest[..length], 8).ok().map(|code| (code, length))
        }
        Some(letter) => b"abtnvfr".iter().zip(7..).find(|(known, _)| *known == letter).map(|(_, code)| (code, 1)),
        None => None,
    };
    let (code, length) = coded.unwrap_or((u32::from('\\'), 0));
    match char::from_u32(code) {
        Some(character) => push(value, character),
        None => value.push_str(&format!("{KEPT}{code:08x}")),
    }
    length
}

fn push(value: &mut String, character: char) {
    if character == KEPT {
        value.push(KEPT);
    }
    value.push(character);
}

pub fn number_value(source: &str) -> String {
    let text = source.to_ascii_lowercase().replace('_', "");
    let (digits, unit) = text.strip_suffix('j').map_or((&*text, ""), |digits| (digits, "j"));
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| text.starts_with(prefix));
    let value = match radix {
        Some((_, radix)) => u128::from_str_radix(&text[2..], radix).ok().map(|value| value.to_string()),
        None if digits.contains(['.', 'e']) => digits.parse::<f64>().ok().map(|value| format!("{value:?}{unit}")),
        None => None,
    };
    value.unwrap_or(text)
}

/// An encoding declared in a comment that makes Python read other code than this parser does.
pub fn foreign_encoding(source: &str) -> Option<String> {
    source.lines().take(2).find_map(|line| {
        let comment = line.trim_start().strip_prefix('#')?;
        let value = comment.match_indices("coding").find_map(|(at, _)| comment[at + 6..].strip_prefix([':', '=']))?;
        let name = value.trim_start().chars().take_while(|letter| letter.is_alphanumeric() || "-_.".contains(*letter));
        let name = name.collect::<String>().to_lowercase().replace(['-', '_'], "");
        (!["", "utf8", "utf8sig", "ascii", "usascii", "latin1", "iso88591"].contains(&&*name)).then_some(name)
    })
}
