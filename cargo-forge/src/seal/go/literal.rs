//! The values of Go's literals, whichever way they are spelt.

/// The bytes that a quoted string or rune stands for.
pub fn unquote(quoted: &str) -> Vec<u8> {
    let mut rest = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or("");
    if quoted.starts_with('`') {
        return rest.bytes().filter(|byte| *byte != b'\r').collect();
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let width = unescape(escape, &mut bytes).unwrap_or_else(|| {
            bytes.push(b'\\');
            0
        });
        rest = &escape[width..];
    }
    bytes.extend(rest.bytes());
    bytes
}

/// Appends what the text after a backslash stands for, and returns its length.
fn unescape(escape: &str, bytes: &mut Vec<u8>) -> Option<usize> {
    let first = escape.chars().next()?;
    let (digits, radix) = match first {
        '0'..='7' => (0..3, 8),
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        _ => {
            bytes.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""["abfnrtv\\'\"".find(first)?]);
            return Some(1);
        }
    };
    let value = u32::from_str_radix(escape.get(digits.clone())?, radix).ok()?;
    match first {
        'u' | 'U' => bytes.extend(char::from_u32(value)?.encode_utf8(&mut [0; 4]).bytes()),
        _ => bytes.push(u8::try_from(value).ok()?),
    }
    Some(digits.end)
}

/// An integer in decimal, or any other number without the spelling that formatters change.
pub fn number(literal: &str) -> String {
    let plain = literal.replace('_', "").to_ascii_lowercase();
    if plain.ends_with('i') && plain.trim_end_matches('i').bytes().all(|byte| byte.is_ascii_digit()) {
        return plain.trim_start_matches('0').to_owned();
    }
    let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
    let digits = prefixes.into_iter().find_map(|(prefix, radix)| Some((plain.strip_prefix(prefix)?, radix)));
    let value = digits.and_then(|(digits, radix)| u128::from_str_radix(digits, radix).ok());
    value.map_or(plain, |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_raw_strings_give_their_bytes() {
        assert_eq!(unquote(r#""a\tb\x41\101\u00e9\"\\""#), "a\tbAAé\"\\".as_bytes());
        assert_eq!(unquote(r"`a\tb`"), br"a\tb");
        assert_eq!(unquote(r#""\xff""#), [0xff]);
        assert_eq!(unquote(r#""\é\x4""#), r"\é\x4".as_bytes());
    }

    #[test]
    fn integers_are_compared_by_value_and_stay_apart_from_floats() {
        for spelling in ["0644", "0o644", "0X1A4", "4_20"] {
            assert_eq!(number(spelling), "420");
        }
        assert_eq!(["0", "1E3", "1.0", "012i"].map(number), ["0", "1e3", "1.0", "12i"]);
    }
}
