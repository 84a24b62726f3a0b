//! The names that a crate's examples use: those in its README, its doc comments, `examples/` and its own binaries.

use super::literals::doc_text;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub struct Examples(Vec<BTreeSet<String>>);

impl Examples {
    pub fn add_code(&mut self, code: &str) {
        let statements = code.lines().map(|line| line.split("//").next().unwrap_or_default());
        let words = statements.flat_map(|line| line.split(|char: char| !char.is_alphanumeric() && char != '_'));
        self.0.push(words.map(str::to_owned).collect());
    }

    pub fn add_prose(&mut self, markdown: &str) {
        markdown.split("```").skip(1).step_by(2).for_each(|block| self.add_code(block));
    }

    pub fn add_doc_comments(&mut self, tokens: TokenStream) {
        let mut docs = String::new();
        for token in tokens {
            match (doc_text(&token), token) {
                (Some(line), _) => docs += &(line + "\n"),
                (None, TokenTree::Group(group)) => self.add_doc_comments(group.stream()),
                _ => {}
            }
        }
        self.add_prose(&docs);
    }

    /// One example has all of `names`.
    pub fn mention(&self, names: &[&str]) -> bool {
        self.0.iter().any(|words| names.iter().all(|name| words.contains(*name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_one_example_counts() {
        let source = "/// Unlike `shut`:\n/// ```\n/// Door::new().open(); // not lock\n/// ```\nfn open() {}\n\
            mod inner { //! ```\n//! Key::cut()\n//! ```\n}";
        let mut examples = Examples::default();
        examples.add_doc_comments(source.parse().unwrap());
        assert!(examples.mention(&["Door", "new"]) && examples.mention(&["Key", "cut"]));
        assert!(!examples.mention(&["Key", "new"]) && !examples.mention(&["shut"]) && !examples.mention(&["lock"]));
    }
}
