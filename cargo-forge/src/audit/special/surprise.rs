//! Estimates, in bits, how unlikely it is that a test and honest code share a value by chance.

use crate::audit::source::Literal;

const MOST: f64 = 24.0;

pub fn bits(value: &Literal) -> f64 {
    match value {
        Literal::Number(number) => of_number(number),
        Literal::Text(text) => (2.0 * text.chars().filter(|c| c.is_alphanumeric()).count() as f64).min(MOST),
    }
}

/// Small and round numbers are everywhere, in base ten and in base two.
fn of_number(written: &str) -> f64 {
    let digits = written.replace('.', "").trim_matches('0').len() as f64;
    match written.parse::<u128>() {
        Ok(0) => 0.0,
        Ok(small @ ..=12) => (small as f64).log2(),
        Ok(large @ 63..) if large.is_power_of_two() || large.checked_add(1).is_none_or(u128::is_power_of_two) => 5.0,
        Ok(round) if written.ends_with('0') && round < 100 => 6.0,
        _ => (digits * 10_f64.log2()).min(MOST),
    }
}

/// Whether this text could be a keyword, a name or a symbol of the program, and not sample data.
pub fn may_be_a_keyword(value: &Literal) -> bool {
    let Literal::Text(text) = value else { return false };
    let words = || text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    // `sha256` is a name, but `250ms` is a quantity.
    let digits =
        words().filter(|word| word.starts_with(char::is_numeric)).flat_map(|word| word.matches(char::is_numeric));
    let is_an_address = text.trim_start_matches('@').contains('@') && text.contains('.');
    let is_a_phrase = words().count() > 1 && text.trim().contains([' ', '\n', ',']);
    let is_an_escape = text.len() <= 6 && text.starts_with(['%', '\\', '&']);
    is_an_escape || !is_a_phrase && !is_an_address && digits.count() < 2
}

/// Whether it looks like a checksum.
pub fn is_opaque(value: &Literal) -> bool {
    let text = value.as_str();
    let variety = text.bytes().collect::<std::collections::HashSet<_>>().len();
    let is_digits =
        if value.is_number() { text.len() >= 5 } else { text.len() >= 8 && text.contains(char::is_numeric) };
    is_digits && variety >= 4 && text.chars().all(|c| c.is_ascii_hexdigit())
}
