//! Names repeat their groups and modules, which would be most of a record.

/// `name` as `12^middle^5`, where that stands for the first 12 and the last 5 bytes of `previous` around the middle.
/// It cuts only between words, so that a test's own name can still be searched for.
#[inline] // Only the binary calls it, so users do not compile it.
pub(super) fn shorten(name: &str, previous: &str) -> String {
    const LEAST_SAVING: usize = 8;
    let is_joint = |at: usize| matches!(name.as_bytes()[at], b' ' | b':' | b'.' | b'#');
    let same = name.bytes().zip(previous.bytes()).take_while(|(a, b)| a == b).count();
    let start = (0..same).rfind(|at| is_joint(*at)).map_or(0, |at| at + 1);
    let same = name[start..].bytes().rev().zip(previous.bytes().rev()).take_while(|(a, b)| a == b).count();
    let end = (name.len() - same..name.len()).find(|at| is_joint(*at)).unwrap_or(name.len());
    let count = |bytes: usize| if bytes == 0 { String::new() } else { bytes.to_string() };
    match start + name.len() - end >= LEAST_SAVING || name.contains('^') {
        true => format!("{}^{}^{}", count(start), &name[start..end], count(name.len() - end)),
        false => name.to_owned(),
    }
}

pub(super) fn lengthen(text: String, previous: &str) -> Option<String> {
    let Some((start, rest)) = text.split_once('^') else { return Some(text) };
    let (middle, end) = rest.rsplit_once('^')?;
    let count = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<usize>().ok() };
    let (start, end) = (previous.get(..count(start)?)?, previous.get(previous.len().checked_sub(count(end)?)?..)?);
    Some([start, middle, end].concat())
}

/// `text` with `*` in place of `name`, or `%` in place of that with dots for `::`, or else whole behind `=`.
#[inline] // Only the binary calls it, so users do not compile it.
pub(super) fn abbreviate(text: &str, name: &str) -> String {
    let forms = [text.replacen(name, "*", 1), text.replacen(&name.replace("::", "."), "%", 1), format!("={text}")];
    forms.into_iter().filter(|form| expand(form, name) == text).min_by_key(String::len).unwrap_or_default()
}

pub(super) fn expand(text: &str, name: &str) -> String {
    match text.strip_prefix('=') {
        Some(whole) => whole.to_owned(),
        None if text.contains('%') => text.replacen('%', &name.replace("::", "."), 1),
        None => text.replacen('*', name, 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back_as_it_was() {
        let names = [
            "",
            "^",
            "12^a^3",
            "=*",
            "50% of é",
            "Cart é::adds one",
            "Cart é::adds",
            "def Cart é.adds",
            "Cart é::adds one more",
            " ",
        ];
        for (name, other) in names.iter().flat_map(|name| names.iter().map(move |other| (name, other))) {
            assert_eq!(lengthen(shorten(name, other), other).as_deref(), Some(*name));
            assert_eq!(expand(&abbreviate(name, other), other), *name);
        }
        assert_eq!(shorten("CartTest::test_adds", "CartTest::test_added"), "10^test_adds^");
    }
}
