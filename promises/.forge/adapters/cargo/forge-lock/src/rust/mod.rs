//! Reads Rust source the same way in the binary and in the macros.
//!
//! A file is first cut into items, by its tokens alone. That gives positions, which `syn` cannot give inside a macro,
//! and an item that nobody asks about is never parsed. `syn` then parses single items, to digest them.

mod attribute;
mod build_script;
mod canonical;
mod imports;
mod lexer;
mod normalize;
mod outline;

pub use attribute::{is_remark, Attribute};
pub use canonical::Canonical;
pub use imports::{Binding, Import, Space};
pub use lexer::{Token, TokenKind};
pub use outline::{qualified, Item, ItemKind};

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The revision of the sealing rules that these digests belong to.
pub const REVISION: u32 = 3;

/// The stack that Rust locks name.
pub const STACK: &str = "cargo";

/// Where `init` vendors the library crates, from the repository's root.
pub const VENDOR_DIR: &str = ".forge/adapters/cargo";

/// The test target that holds the guard, and its file from the package's folder.
pub const GUARD_TARGET: &str = "forge_guard";
pub const GUARD_FILE: &str = "tests/forge_guard.rs";

/// The key of the item that stands for a file's own `#![…]` attributes.
pub const FILE_KEY: &str = "file attributes";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub detail: &'static str,
}

/// A file, cut into items.
pub struct Source {
    pub text: Arc<str>,
    pub tokens: Vec<Token>,
    /// In source order, each before what it holds. The first is the file itself.
    pub items: Vec<Item>,
    by_key: HashMap<String, Vec<usize>>,
    line_starts: Vec<usize>,
}

impl Source {
    /// `text` has LF line endings and no byte order mark.
    pub fn parse(text: Arc<str>) -> Result<Self, SyntaxError> {
        let mut line_starts = vec![0];
        for (offset, _) in text.match_indices('\n') {
            line_starts.push(offset + 1);
        }
        let mut source = Self { text, tokens: Vec::new(), items: Vec::new(), by_key: HashMap::new(), line_starts };
        source.tokens = lexer::tokens(&source.text).map_err(|(offset, detail)| source.error(offset, detail))?;
        source.items = outline::items(&source)?;
        for (index, item) in source.items.iter().enumerate() {
            source.by_key.entry(item.key.clone()).or_default().push(index);
        }
        Ok(source)
    }

    /// The items with this key. Several share one when `cfg` chooses between them.
    pub fn named(&self, key: &str) -> &[usize] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// The text of a token, or nothing past the end.
    pub fn at(&self, token: usize) -> &str {
        match self.tokens.get(token) {
            Some(token) => &self.text[token.start..token.end],
            None => "",
        }
    }

    /// The token after this one, or after the group that it opens.
    pub fn after(&self, token: usize) -> usize {
        self.tokens[token].partner.max(token) + 1
    }

    /// The bytes that a run of tokens covers.
    pub fn bytes(&self, tokens: &Range<usize>) -> Range<usize> {
        match tokens.is_empty() {
            true => 0..0,
            false => self.tokens[tokens.start].start..self.tokens[tokens.end - 1].end,
        }
    }

    /// The runs of tokens between the commas of a list.
    pub fn list(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let (mut runs, mut start, mut at) = (Vec::new(), tokens.start, tokens.start);
        while at < tokens.end {
            if self.at(at) == "," {
                runs.push(start..at);
                start = at + 1;
            }
            at = self.after(at);
        }
        if start < tokens.end {
            runs.push(start..tokens.end);
        }
        runs
    }

    /// A run of tokens on one line, spaced the same however it was laid out, without the commas that end lists.
    pub fn spell(&self, tokens: Range<usize>) -> String {
        let mut text = String::new();
        for at in tokens.clone() {
            let word = self.at(at);
            if word == "," && (at + 1 == tokens.end || matches!(self.at(at + 1), ")" | "]" | "}" | ">")) {
                continue;
            }
            let is_word = |at: usize| self.tokens[at].kind.is_wordlike();
            let apart = |at: usize| matches!(self.at(at), "=" | "for");
            if at > tokens.start
                && (is_word(at) && is_word(at - 1) || self.at(at - 1) == "," || apart(at) || apart(at - 1))
            {
                text.push(' ');
            }
            text.push_str(word);
        }
        text
    }

    /// The value of a string literal.
    pub fn string(&self, token: usize) -> Option<String> {
        let text = self.at(token);
        match self.tokens.get(token)?.kind {
            TokenKind::Text if text.starts_with('"') && !text.contains('\\') => Some(text.trim_matches('"').to_owned()),
            TokenKind::Text => Some(syn::parse_str::<syn::LitStr>(text).ok()?.value()),
            _ => None,
        }
    }

    /// Counted from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The line that names an item.
    pub fn line(&self, item: &Item) -> usize {
        self.tokens.get(item.head).map_or(1, |token| self.line_of(token.start))
    }

    /// The item that holds a position, given as the compiler does: a line and a character, both counted from 1.
    pub fn item_at(&self, line: usize, column: usize) -> Option<&Item> {
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        let offset = start + self.text[start..].char_indices().nth(column.checked_sub(1)?)?.0;
        let item = &self.items[self.items.partition_point(|item| self.bytes(&item.tokens).start <= offset).max(1) - 1];
        self.bytes(&item.tokens).contains(&offset).then_some(item)
    }

    fn error(&self, offset: usize, detail: &'static str) -> SyntaxError {
        SyntaxError { line: self.line_of(offset), detail }
    }
}
