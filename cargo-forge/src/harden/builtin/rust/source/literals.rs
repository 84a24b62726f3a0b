//! Mines the literals of code, and of the examples in its documentation.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeSet;
use syn::Lit;

const LONGEST_WORD: usize = 4096;
/// A longer list of literals is a table of data, which would crowd out the telling ones.
const LONGEST_LIST: usize = 600;
/// The strings of these are messages and settings.
const NOT_INPUT: &[&str] = &["panic", "unreachable", "expect", "cfg", "cfg_attr", "deprecated", "compile_error", "doc"];

#[derive(Debug, Default)]
pub struct Literals {
    pub words: BTreeSet<Vec<u8>>,
    pub numbers: BTreeSet<i128>,
    /// As bits.
    pub floats: BTreeSet<u64>,
}

/// The text of `[doc = "…"]`.
pub fn doc_text(token: &TokenTree) -> Option<String> {
    let TokenTree::Group(group) = token else { return None };
    match &*group.stream().into_iter().take(4).collect::<Vec<_>>() {
        [TokenTree::Ident(name), _, TokenTree::Literal(text)] if name == "doc" => match Lit::new(text.clone()) {
            Lit::Str(text) => Some(text.value()),
            _ => None,
        },
        _ => None,
    }
}

impl Literals {
    pub fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut docs, mut last_word, mut list) = (String::new(), String::new(), Vec::new());
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let is_table = tokens.len() > LONGEST_LIST
            && tokens.iter().skip(1).step_by(2).take(50).all(|token| token.to_string() == ",");
        for token in &tokens[..if is_table { 40 } else { tokens.len() }] {
            match token {
                TokenTree::Ident(word) => last_word = word.to_string(),
                TokenTree::Literal(literal) => list.push(self.add_literal(Lit::new(literal.clone()))),
                TokenTree::Group(group) => match doc_text(token) {
                    Some(line) => docs += &(line + "\n"),
                    None if group.delimiter() == Delimiter::Parenthesis && NOT_INPUT.contains(&&*last_word) => {}
                    None => self.add_tokens(group.stream()),
                },
                TokenTree::Punct(_) => {}
            }
        }
        if list.len() >= 2 && list.len() * 2 >= tokens.len() {
            self.words.extend(list.into_iter().collect::<Option<Vec<u8>>>());
        }
        self.add_prose(&docs);
    }

    /// Markdown: code blocks as Rust and as they stand, and short spans of code.
    pub fn add_prose(&mut self, text: &str) {
        for (index, part) in text.split("```").enumerate() {
            if index % 2 == 0 {
                let spans = part.split('`').skip(1).step_by(2);
                let is_name = |span: &str| span.chars().all(|char| char.is_alphabetic() || "_:()<>".contains(char));
                spans.filter(|span| span.len() <= 60 && !is_name(span)).for_each(|span| self.add_word(span.into()));
                continue;
            }
            let (language, block) = part.split_once('\n').unwrap_or_default();
            let is_rust = ["", "rust", "no_run", "ignore", "should_panic"]
                .contains(&language.split(',').next().unwrap_or("").trim());
            match block.parse::<TokenStream>() {
                Ok(tokens) if is_rust && block.contains(';') => self.add_tokens(tokens),
                _ => {
                    self.add_word(block.trim().into());
                    block.split('"').skip(1).step_by(2).for_each(|quoted| self.add_word(quoted.into()));
                }
            }
        }
    }

    /// Also gives its value as a byte, if it is one.
    fn add_literal(&mut self, literal: Lit) -> Option<u8> {
        match literal {
            Lit::Str(text) => self.add_word(text.value().into()),
            Lit::ByteStr(bytes) => self.add_word(bytes.value()),
            Lit::Char(char) => self.add_word(char.value().to_string().into()),
            Lit::Byte(byte) => {
                self.add_word(vec![byte.value()]);
                return Some(byte.value());
            }
            Lit::Float(float) => self.floats.extend(float.base10_parse::<f64>().ok().map(f64::to_bits)),
            Lit::Int(int) => {
                let value = int.base10_parse::<i128>().ok()?;
                self.numbers.insert(value);
                return value.try_into().ok();
            }
            _ => {}
        }
        None
    }

    fn add_word(&mut self, word: Vec<u8>) {
        let is_hex = word.len() >= 8 && word.len().is_multiple_of(2) && word.iter().all(u8::is_ascii_hexdigit);
        if is_hex {
            let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
            self.words.insert(word.chunks(2).filter_map(byte).take(LONGEST_WORD).collect());
        }
        if (1..=LONGEST_WORD).contains(&word.len()) {
            self.words.insert(word);
        }
    }
}
