//! Taking a dropped finding out of a file that it shares with others, such as the manifest that declares its test.

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// `content` without the declaration of the test file `name`, which came in between `before` and `after`.
/// Anything else that came with it stays, since the tests that are kept may rely on it.
pub(super) fn declaration(mut content: Vec<u8>, before: &[u8], after: &[u8], name: &str) -> Vec<u8> {
    let mut declarations = insertions(before, after).into_iter().filter_map(|text| paragraph_naming(&text, name));
    if let Some(declaration) = declarations.next()
        && let Some(at) = find(&content, &declaration)
    {
        content.drain(at..at + declaration.len());
    }
    content
}

/// One insertion may lie within a line; several are told apart by whole lines.
fn insertions(before: &[u8], after: &[u8]) -> Vec<Vec<u8>> {
    let start = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    if let Some(inserted) = after[start..].strip_suffix(&before[start..]) {
        return vec![inserted.to_vec()];
    }
    let (old, new) = (lines(before), lines(after));
    let hunks = capture_diff_slices(Algorithm::Myers, &old, &new);
    let inserted = hunks.iter().filter(|hunk| hunk.tag() == DiffTag::Insert);
    inserted.map(|hunk| new[hunk.new_range()].concat()).collect()
}

/// The end of `text`, from the last blank line before it mentions `name`.
fn paragraph_naming(text: &[u8], name: &str) -> Option<Vec<u8>> {
    let lines = lines(text);
    let named = lines.iter().position(|line| find(line, name.as_bytes()).is_some())?;
    let start = lines[..named].iter().rposition(|line| line.trim_ascii().is_empty()).unwrap_or(0);
    Some(lines[start..].concat())
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    text.windows(part.len().max(1)).position(|window| window == part)
}
