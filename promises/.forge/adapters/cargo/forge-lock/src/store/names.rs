//! Names repeat their groups and modules, which would be most of a record.

/// The name that `12^middle^5` stands for after `previous`.
pub(super) fn lengthen(text: String, previous: &str) -> Option<String> {
    let Some((start, rest)) = text.split_once('^') else { return Some(text) };
    let (middle, end) = rest.rsplit_once('^')?;
    let count = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<usize>().ok() };
    let (start, end) = (previous.get(..count(start)?)?, previous.get(previous.len().checked_sub(count(end)?)?..)?);
    Some([start, middle, end].concat())
}

/// `text` with the test's `name` in place of `*`, or with dots for `::` in place of `%`.
pub(super) fn expand(text: &str, name: &str) -> String {
    match text.strip_prefix('=') {
        Some(whole) => whole.to_owned(),
        None if text.contains('%') => text.replacen('%', &name.replace("::", "."), 1),
        None => text.replacen('*', name, 1),
    }
}
