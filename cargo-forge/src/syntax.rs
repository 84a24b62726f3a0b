//! Parsing with tree-sitter, which reads Go for sealing, and unfinished code in any language for `audit`.

use crate::error::{Context, Error, Result};
use tree_sitter::{Node, Parser, Tree};

/// The deepest syntax tree that is accepted. Worker threads have the stack to recurse this far.
pub const DEPTH_LIMIT: usize = 2_000;

/// Parses `text`, and refuses a syntax error: a tree with holes cannot be sealed.
pub fn parse(grammar: impl Into<tree_sitter::Language>, file: &str, text: &str) -> Result<Tree> {
    let tree = parse_leniently(grammar, file, text)?;
    let mut node = tree.root_node();
    if !node.has_error() {
        return Ok(tree);
    }
    while let Some(child) = children(node).find(|child| child.has_error()) {
        node = child;
    }
    let detail = if node.is_missing() { format!("expected `{}`", node.kind()) } else { "unexpected syntax".to_owned() };
    Err(Error::syntax(file, line(node), detail))
}

/// Parses `text`, leaving error nodes in the tree.
pub fn parse_leniently(grammar: impl Into<tree_sitter::Language>, file: &str, text: &str) -> Result<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).cannot(|| format!("load the grammar for {file}"))?;
    let tree = parser.parse(text, None).ok_or_else(|| Error::syntax(file, 1, "the parser gave up"))?;
    match too_deep(tree.root_node()) {
        Some(line) => Err(Error::too_deep(file, line)),
        None => Ok(tree),
    }
}

fn too_deep(root: Node<'_>) -> Option<usize> {
    let mut pending = vec![(root, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > DEPTH_LIMIT {
            return Some(line(node));
        }
        // A subtree is never deeper than it is large, which spares nearly all of them the visit.
        if depth + node.descendant_count() > DEPTH_LIMIT {
            pending.extend(children(node).map(|child| (child, depth + 1)));
        }
    }
    None
}

/// Every child, punctuation and comments included.
pub fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut more = cursor.goto_first_child();
    std::iter::from_fn(move || {
        let child = more.then(|| cursor.node())?;
        more = cursor.goto_next_sibling();
        Some(child)
    })
}

/// The named children, without comments.
pub fn named_children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    children(node).filter(|child| child.is_named() && !child.is_extra())
}

/// `node` and everything below it, in source order.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut more = true;
    std::iter::from_fn(move || {
        let node = more.then(|| cursor.node())?;
        if !cursor.goto_first_child() {
            while more && !cursor.goto_next_sibling() {
                more = cursor.goto_parent();
            }
        }
        Some(node)
    })
}

pub fn text_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or("")
}

/// The line where `node` starts, counted from 1.
pub fn line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

/// The line of a byte offset, counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Runs a recursive parser on a stack that is deep enough for `text`.
pub fn with_stack_for<T>(file: &str, text: &str, parse: impl FnOnce() -> Result<T>) -> Result<T> {
    const BYTES_A_LEVEL: usize = 16 << 10;
    // Brackets and the operators that nest, since the last separator. Strings and comments only raise the estimate.
    let (mut outer, mut depth, mut deepest) = (Vec::new(), 0, 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => {
                depth += 1;
                outer.push(depth);
            }
            b')' | b']' | b'}' => depth = outer.pop().map_or(0, |inside| inside - 1),
            b',' | b';' => depth = outer.last().copied().unwrap_or(0),
            b'!' | b'~' | b'?' | b'=' | b'<' | b'-' => depth += 1,
            _ => continue,
        }
        deepest = deepest.max(depth);
        if outer.len() > 25 * DEPTH_LIMIT {
            return Err(Error::too_deep(file, line_at(text, at)));
        }
    }
    let needed = (deepest.min(100 * DEPTH_LIMIT) + DEPTH_LIMIT) * BYTES_A_LEVEL;
    stacker::maybe_grow(needed, needed, parse)
}
