//! The values of string literals, whichever of Ruby's many quotes they use.

use crate::seal::syntax::{children, descendants, named_children, text_of};
use std::collections::HashMap;
use std::iter::Peekable;
use std::str::Chars;
use tree_sitter::Node;

pub enum Piece<'a> {
    Bytes(Vec<u8>),
    Code(Node<'a>),
}

/// What a backslash means.
#[derive(Clone, Copy)]
enum Escapes {
    None,
    /// It escapes itself and these delimiters.
    Single(char, char),
    /// It escapes itself, white space and these delimiters.
    Word(char, char),
    Double,
    Pattern,
}

/// The body of each heredoc, by the id of its `<<NAME`.
pub fn heredoc_bodies<'a>(root: Node<'a>, source: &str) -> HashMap<usize, Node<'a>> {
    let mut bodies = HashMap::new();
    let mut waiting: Vec<Node<'a>> = Vec::new();
    if !source.contains("<<") {
        return bodies;
    }
    for node in descendants(root) {
        if node.kind() == "heredoc_beginning" {
            waiting.push(node);
        } else if node.kind() == "heredoc_body" {
            // The latest line is served first, since a heredoc can begin inside another.
            let row = waiting.last().map(|last| last.start_position().row);
            if let Some(first) = waiting.iter().position(|start| Some(start.start_position().row) == row) {
                bodies.insert(waiting.remove(first).id(), node);
            }
        }
    }
    bodies
}

/// The text and the interpolations of a literal, with neighbouring text joined and empty text left out.
pub fn pieces<'a>(node: Node<'a>, heredoc: Option<Node<'a>>, source: &str) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    let literals: Vec<Node<'a>> =
        if node.kind() == "chained_string" { named_children(node).collect() } else { vec![node] };
    for literal in literals {
        let (texts, codes, escapes) = match heredoc {
            Some(body) => heredoc_texts(text_of(node, source), body, source),
            None => quoted_texts(literal, source),
        };
        let mut codes = codes.into_iter();
        for text in texts {
            let bytes = unescape(&text, escapes);
            match pieces.last_mut() {
                Some(Piece::Bytes(earlier)) => earlier.extend(bytes),
                _ if bytes.is_empty() => {}
                _ => pieces.push(Piece::Bytes(bytes)),
            }
            pieces.extend(codes.next().map(Piece::Code));
        }
    }
    pieces
}

/// Raw text before, between and after the interpolations; the interpolations; and how to read the text.
type Split<'a> = (Vec<String>, Vec<Node<'a>>, Escapes);

fn split<'a>(node: Node<'a>, mut start: usize, end: usize, source: &str, escapes: Escapes) -> Split<'a> {
    let codes: Vec<Node<'a>> = children(node).filter(|child| child.kind() == "interpolation").collect();
    let mut texts = Vec::new();
    for (stop, resume) in codes.iter().map(|code| (code.start_byte(), code.end_byte())).chain([(end, end)]) {
        texts.push(source.get(start..stop).unwrap_or("").to_owned());
        start = resume;
    }
    (texts, codes, escapes)
}

fn quoted_texts<'a>(node: Node<'a>, source: &str) -> Split<'a> {
    if node.kind() == "character" {
        return split(node, node.start_byte() + 1, node.end_byte(), source, Escapes::Double);
    }
    let is_word = node.kind().starts_with("bare_");
    // Finding a parent is slow, and only a backslash makes the kind of array matter.
    let quoted = if is_word && text_of(node, source).contains('\\') { node.parent().unwrap_or(node) } else { node };
    let (first, last) = (children(quoted).next().unwrap_or(node), children(quoted).last().unwrap_or(node));
    let opening = text_of(first, source);
    let (open, close) = (opening.chars().last().unwrap_or('"'), text_of(last, source).chars().next().unwrap_or('"'));
    let escapes = match (node.kind(), opening.get(..2).unwrap_or(opening)) {
        ("regex", _) => Escapes::Pattern,
        (_, "%w" | "%i") => Escapes::Word(open, close),
        (_, "'" | ":'" | "%q" | "%s") => Escapes::Single(open, close),
        _ => Escapes::Double,
    };
    let (start, end) =
        if is_word { (node.start_byte(), node.end_byte()) } else { (first.end_byte(), last.start_byte()) };
    split(node, start, end, source, escapes)
}

fn heredoc_texts<'a>(opening: &str, body: Node<'a>, source: &str) -> Split<'a> {
    let end =
        children(body).find(|child| child.kind() == "heredoc_end").map_or(body.end_byte(), |end| end.start_byte());
    let escapes = if opening.ends_with('\'') { Escapes::None } else { Escapes::Double };
    let (mut texts, codes, escapes) = split(body, body.start_byte(), end, source, escapes);
    if let Some(last) = texts.last_mut() {
        last.truncate(last.trim_end_matches([' ', '\t']).len());
    }
    if opening.starts_with("<<~") {
        dedent(&mut texts);
    }
    // The body starts with the end of the line that announced it.
    texts[0] = texts[0].split_once('\n').map_or("", |(_, rest)| rest).to_owned();
    (texts, codes, escapes)
}

/// Removes the indentation of the least indented line that is not blank.
fn dedent(texts: &mut [String]) {
    let advance = |width: usize, blank: char| if blank == '\t' { (width / 8 + 1) * 8 } else { width + 1 };
    let mut least = usize::MAX;
    for (index, text) in texts.iter().enumerate() {
        let mut lines = text.split('\n').skip(1).peekable();
        while let Some(line) = lines.next() {
            let content = line.trim_start_matches([' ', '\t']);
            if !content.is_empty() || (lines.peek().is_none() && index + 1 < texts.len()) {
                least = least.min(line[..line.len() - content.len()].chars().fold(0, advance));
            }
        }
    }
    let least = if least == usize::MAX { 0 } else { least };
    for text in texts {
        let strip = |(index, line): (usize, &str)| {
            let mut width = 0;
            let is_indent = |blank: &char| {
                width = advance(width, *blank);
                index > 0 && matches!(blank, ' ' | '\t') && width <= least
            };
            line.chars().skip_while(is_indent).collect::<String>()
        };
        *text = text.split('\n').enumerate().map(strip).collect::<Vec<_>>().join("\n");
    }
}

fn unescape(text: &str, escapes: Escapes) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.chars().peekable();
    while let Some(letter) = rest.next() {
        let Some(next) = rest.next_if(|_| letter == '\\' && !matches!(escapes, Escapes::None)) else {
            push(&mut bytes, letter);
            continue;
        };
        match escapes {
            Escapes::Double => double_quoted(next, &mut rest, &mut bytes),
            Escapes::Single(open, close) | Escapes::Word(open, close) if [open, close, '\\'].contains(&next) => {
                push(&mut bytes, next);
            }
            Escapes::Word(..) if next.is_ascii_whitespace() => push(&mut bytes, next),
            Escapes::Pattern if next == '/' => push(&mut bytes, next),
            _ => {
                push(&mut bytes, '\\');
                push(&mut bytes, next);
            }
        }
    }
    bytes
}

fn double_quoted(letter: char, rest: &mut Peekable<Chars<'_>>, bytes: &mut Vec<u8>) {
    let digits = |rest: &mut Peekable<Chars<'_>>, radix: u32, most: usize, start: u32| {
        let taken = std::iter::from_fn(|| rest.next_if(|digit| digit.is_digit(radix))?.to_digit(radix)).take(most);
        taken.fold(start, |value, digit| value * radix + digit)
    };
    let code_point = |value: u32| char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER);
    match letter {
        '\n' => {}
        '0'..='7' => bytes.push(digits(rest, 8, 2, letter as u32 - '0' as u32) as u8),
        'x' => bytes.push(digits(rest, 16, 2, 0) as u8),
        'u' if rest.next_if_eq(&'{').is_some() => {
            while let Some(next) = rest.peek().copied() {
                if next.is_ascii_hexdigit() {
                    push(bytes, code_point(digits(rest, 16, 6, 0)));
                } else if rest.next() == Some('}') {
                    break;
                }
            }
        }
        'u' => push(bytes, code_point(digits(rest, 16, 4, 0))),
        // Control and meta escapes keep their spelling, behind a byte that no text has.
        'c' | 'C' | 'M' => bytes.extend([0xff, letter as u8]),
        _ => match "abefnrstv".find(letter) {
            Some(index) => bytes.push(b"\x07\x08\x1b\x0c\n\r \t\x0b"[index]),
            None => push(bytes, letter),
        },
    }
}

fn push(bytes: &mut Vec<u8>, letter: char) {
    bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
}
