//! Within brackets Python ignores indentation. The grammar does not, after an operator or a dot.

use super::node::Node;

/// `source` with the comments and line breaks within brackets turned into spaces. Every offset stays.
pub fn on_one_line(source: &str) -> String {
    let mut bytes = source.as_bytes().to_vec();
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let length = match byte {
            b'#' => rest.iter().take_while(|byte| **byte != b'\n').count(),
            b'\'' | b'"' => string_length(rest),
            _ => 1,
        };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'#' | b'\n' | b'\\' if depth > 0 => bytes[at..at + length].fill(b' '),
            _ => {}
        }
        at += length;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn string_length(text: &[u8]) -> usize {
    let quotes = &text[..if text.starts_with(&[text[0]; 3]) { 3 } else { 1 }];
    let mut at = quotes.len();
    while at < text.len() && !text[at..].starts_with(quotes) {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + quotes.len()
}

/// Gives nodes that were parsed from [`on_one_line`] their lines in `source`.
pub fn restore_lines(root: &mut Node, source: &str) {
    let breaks: Vec<usize> = source.match_indices('\n').map(|(at, _)| at).collect();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        node.line = 1 + breaks.partition_point(|at| *at < node.span.start);
        pending.extend(&mut node.children);
    }
}
