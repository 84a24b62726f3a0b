//! Small edits to JavaScript and JSON that keep the rest of the text as it is, and can be undone exactly.

use crate::seal::core::{Kind, Node};
use std::ops::Range;

/// The white space at the start of the line that holds `at`.
fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn replaced(text: &str, range: Range<usize>, with: &str) -> String {
    format!("{}{with}{}", &text[..range.start], &text[range.end..])
}

/// What separates the children of `container`, after the comma.
fn gap(text: &str, container: &Node, child: &Node) -> String {
    match text[container.span.start..child.span.start].contains('\n') {
        true => format!("\n{}", indent_at(text, child.span.start)),
        false => " ".to_owned(),
    }
}

/// Adds a last property to an object. Tabs at the start of its further lines stand for levels of indentation, and those
/// lines end in commas, which stay only if the object has a trailing one. An empty object gets one where `may_trail`.
pub fn append(text: &str, object: &Node, property: &str, may_trail: bool) -> String {
    let last = object.children.last();
    let trails = last.map_or(may_trail, |last| text[last.span.end..].trim_start().starts_with(','));
    let without_commas = property.replace(",\n", "\n");
    let unit =
        text.lines().map(|line| indent_at(line, 0)).find(|indent| indent.len() > 1 || *indent == "\t").unwrap_or("  ");
    let laid_out = |gap: &str| match gap {
        " " => without_commas.replace('\n', " ").replace('\t', ""),
        _ if trails => property.replace('\t', unit).replace('\n', gap),
        _ => without_commas.replace('\t', unit).replace('\n', gap),
    };
    match last {
        Some(last) => {
            let gap = gap(text, object, last);
            replaced(text, last.span.end..last.span.end, &format!(",{gap}{}", laid_out(&gap)))
        }
        None => {
            let outer = format!("\n{}", indent_at(text, object.span.start));
            let gap = format!("{outer}{unit}");
            let (inside, comma) = (object.span.start + 1, if trails { "," } else { "" });
            replaced(text, inside..inside, &format!("{gap}{}{comma}{outer}", laid_out(&gap)))
        }
    }
}

/// Adds a first element to an array. Any other value becomes an array.
pub fn prepend(text: &str, list: &Node, element: &str) -> String {
    let start = list.span.start;
    match list.children.first() {
        _ if list.kind != Kind::List => {
            replaced(text, list.span.clone(), &format!("[{element}, {}]", &text[list.span.clone()]))
        }
        Some(first) if gap(text, list, first) != " " => {
            replaced(text, start + 1..start + 1, &format!("{}{element},", gap(text, list, first)))
        }
        Some(_) => replaced(text, start + 1..start + 1, &format!("{element}, ")),
        None => replaced(text, start + 1..start + 1, element),
    }
}

/// Takes the child at `index` out of an object or an array, with its comma.
pub fn remove(text: &str, container: &Node, index: usize) -> String {
    let own = container.children[index].span.clone();
    let (head, tail) = (&text[..own.start], &text[own.end..]);
    let after_comma = tail.trim_start().strip_prefix(',');
    match (head.trim_end().strip_suffix(','), after_comma) {
        (Some(before), _) if index > 0 => format!("{before}{tail}"),
        (_, Some(rest)) if container.children.len() > 1 && !rest.starts_with('\n') => {
            format!("{head}{}", rest.trim_start_matches(' '))
        }
        (_, rest) if container.children.len() == 1 => {
            format!("{}{}", head.trim_end(), rest.unwrap_or(tail).trim_start())
        }
        (_, rest) => format!("{}{}", head.trim_end(), rest.unwrap_or(tail)),
    }
}
