//! How much it means that a value is in both a test and the code.

use crate::audit::source::Literal;

/// Words that mean the same in every project.
const VOCABULARY: &str = "true false null none nil nan inf infinity undefined yes off auto default all any get post put patch delete head \
    options http https file data json yaml toml xml html text csv utf-8 utf8 utf-16 ascii latin1 binary base64 hex string str int integer \
    float number boolean bool object array list dict map function symbol error warn warning info debug fatal type name value key index \
    length size count path url host port status code message result localhost linux darwin windows win32 utc gmt bearer basic \
    authorization cookie password secret token constructor prototype __proto__ __main__ main self this asc desc left right start end \
    min max help version --help --version stdin stdout content-type content-length application/json text/plain text/html 127.0.0.1 0.0.0.0";
const ROUND_NUMBERS: [u128; 16] = [12, 24, 28, 29, 30, 59, 60, 90, 180, 360, 365, 366, 1440, 1970, 3600, 86400];

/// How unlikely a value is to turn up in both a test and an honest fix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    Trivial,
    Common,
    Word,
    Specific,
}

pub fn rarity(literal: &Literal) -> Rarity {
    match literal {
        Literal::Text(text) => of_text(text),
        Literal::Number(written) => match written.parse() {
            Ok(integer) => of_integer(integer),
            Err(_) if written.trim_matches(['0', '.']).len() > 2 => Rarity::Specific,
            Err(_) => Rarity::Common,
        },
    }
}

fn of_integer(number: u128) -> Rarity {
    let is_edge = |near: u128| near.is_power_of_two() || near.to_string().trim_end_matches('0') == "1";
    let is_limit = is_edge(number) || is_edge(number.saturating_add(1));
    let is_status = matches!(number, 200..=206 | 300..=308 | 400..=431 | 500..=504);
    let is_code_point = [0xd800, 0xdbff, 0xdc00, 0xdfff, 0xfeff, 0xfffd, 0x10ffff].contains(&number);
    let is_familiar = number < 14 || is_limit || is_status || is_code_point || ROUND_NUMBERS.contains(&number);
    let significant_digits = number.to_string().trim_end_matches('0').len();
    match significant_digits {
        _ if number <= 2 => Rarity::Trivial,
        _ if is_familiar => Rarity::Common,
        0..=1 => Rarity::Common,
        2 => Rarity::Word,
        _ => Rarity::Specific,
    }
}

fn of_text(text: &str) -> Rarity {
    let plain = without_escapes(text);
    let substance = plain.chars().filter(|c| c.is_alphanumeric()).count();
    let is_vocabulary = VOCABULARY.split(' ').any(|word| word.eq_ignore_ascii_case(plain.trim()));
    let is_word = plain.trim_start_matches(['-', '.', '_', '$', '@', '[']).starts_with(char::is_alphabetic)
        && plain.chars().all(|c| c.is_alphanumeric() || "-_./:+$@[]".contains(c));
    match substance {
        0..=1 => Rarity::Trivial,
        _ if is_vocabulary || plain.chars().count() < 3 => Rarity::Common,
        _ if is_word || substance < 3 => Rarity::Word,
        _ => Rarity::Specific,
    }
}

/// `text` without each backslash and the letters and digits that follow it.
fn without_escapes(text: &str) -> String {
    let mut pieces = text.split('\\');
    let first = pieces.next().unwrap_or("").to_owned();
    pieces.fold(first, |plain, piece| plain + piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric()))
}

/// Names that people make up for examples.
pub fn is_placeholder(literal: &Literal) -> bool {
    let names = "alice bob carol dave eve mallory john jane foo bar baz qux quux acme example dummy hello world lorem spam eggs widget abc xyz";
    literal
        .as_str()
        .split(|c: char| !c.is_alphabetic())
        .any(|word| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))
}

/// Whether a variable's name says that it holds one of a fixed set of words.
pub fn holds_a_keyword(subject: &str) -> bool {
    let endings = "kind type mode class style format unit channel level status state role option method currency op action code scheme lang locale";
    let last = subject.trim_end_matches(['(', ')']).rsplit(['.', '_']).next().unwrap_or("").to_lowercase();
    endings.split(' ').any(|ending| last == ending || (ending.len() > 3 && last.ends_with(ending)))
}
