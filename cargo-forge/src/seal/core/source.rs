//! The text that a tree was parsed from.

use super::{Kind, Node, Part};
use forge_lock::store::PartKind;
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub struct Source {
    pub file: String,
    pub text: Arc<str>,
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(file: &str, text: Arc<str>) -> Self {
        Self { file: file.to_owned(), text, line_ends: OnceLock::new() }
    }

    /// Counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        let ends = self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        1 + ends.partition_point(|end| *end < offset)
    }

    /// The source of `node` on one line, for people.
    pub fn quote(&self, node: &Node) -> String {
        let words = self.text.get(node.span.clone()).unwrap_or("").split_whitespace().take(40);
        words.collect::<Vec<_>>().join(" ").chars().take(100).collect()
    }

    /// Seals `node`. Its excerpt is all of its text around the holes.
    pub fn part(&self, kind: PartKind, name: impl Into<String>, node: &Node) -> Part {
        let holes = node.walk().filter(|inner| inner.kind == Kind::Hole);
        let mut bounds: Vec<usize> = holes.flat_map(|hole| [hole.span.start, hole.span.end]).collect();
        bounds.extend([node.span.start, node.span.end]);
        bounds.sort_unstable();
        let mut pieces = bounds.chunks(2).map(|pair| pair[0]..pair[1]);
        let first = pieces.next().unwrap_or_default();
        let (part, node) = (Part::source(kind, &self.file, name, node.digest(), &self.text, first), node.clone());
        Part { also_shown: pieces.collect(), ..part.with_tree(move || node.clone()) }
    }
}
