//! From an item to its digest.

use super::attribute::is_remark;
use super::normalize::Normalizer;
use super::{Item, ItemKind, Source, TokenKind};
use crate::{Digest, Hasher};
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use std::fmt::Write;
use syn::visit_mut::VisitMut;
use syn::Lit;

/// Past either limit, parsing could overflow the stack.
const NESTING_LIMIT: usize = 64;
const OPERATOR_LIMIT: usize = 600;

pub struct Canonical {
    pub digest: Digest,
    /// The variables and type parameters that the item binds.
    pub locals: Vec<String>,
    /// `syn` rejected it, so the digest is of its tokens.
    pub is_unparsed: bool,
    /// The tokens that the digest is of, unless it could not be parsed.
    pub tokens: Option<TokenStream>,
}

impl Source {
    /// The digest of the items with this key, if there are any.
    pub fn digest(&self, key: &str) -> Option<Digest> {
        let digests: Vec<Digest> =
            self.named(key).iter().map(|item| self.canonical(&self.items[*item]).digest).collect();
        (!digests.is_empty()).then(|| self.combine(key, digests))
    }

    /// The same, from the digest of each of those items in source order.
    pub fn combine(&self, key: &str, digests: Vec<Digest>) -> Digest {
        if let [only] = digests[..] {
            return only;
        }
        // As text, because sorting one more type would lengthen every user's first build.
        let mut digests: Vec<String> = digests.iter().map(Digest::to_string).collect();
        // Of two macros with one name, the later wins.
        if !key.starts_with("macro_rules ") {
            digests.sort_unstable();
        }
        let mut hasher = Hasher::new();
        hasher.field(digests.concat());
        hasher.finish()
    }

    /// A module stands for the attributes that govern its tests, not for what it holds. Visibility never counts.
    pub fn canonical(&self, item: &Item) -> Canonical {
        let (mut text, mut normalizer) = (String::new(), Normalizer::default());
        let is_module = item.kind == ItemKind::Module;
        for attribute in &item.attributes {
            if !attribute.is_remark() && (!is_module || attribute.governs_tests()) {
                for tokens in attribute.conditions.iter().chain([&attribute.tokens]) {
                    text.extend(["#[", &self.text[self.bytes(tokens)], "]"]);
                }
                // Keeps a condition apart from the attribute after it.
                text.push_str(if attribute.conditions.is_empty() { "" } else { "#[cfg_attr]" });
            }
        }
        text.push_str(if is_module { "mod module;" } else { &self.text[self.bytes(&(item.head..item.tokens.end))] });
        let is_shallow = self.is_shallow(if is_module { item.tokens.start..item.head } else { item.tokens.clone() });
        let parsed = if is_shallow { syn::parse_str::<syn::Item>(&text).ok() } else { None };
        let is_unparsed = is_shallow && parsed.is_none();
        let mut canonical = String::new();
        let tokens = parsed.map(|mut parsed| {
            normalizer.visit_item_mut(&mut parsed);
            parsed.into_token_stream()
        });
        match &tokens {
            Some(tokens) => write_tokens(&mut canonical, tokens.clone()),
            None => write_unparsed(&mut canonical, &text),
        }
        Canonical { digest: Digest::of(canonical), locals: normalizer.locals, is_unparsed, tokens }
    }

    fn is_shallow(&self, tokens: std::ops::Range<usize>) -> bool {
        let (mut outer, mut operators) = (Vec::new(), 0);
        for at in tokens {
            match (self.tokens[at].kind, self.at(at)) {
                (TokenKind::Open, _) => outer.push(operators),
                (TokenKind::Close, "}") if self.at(at + 1) != "else" => operators = outer.pop().unwrap_or(0),
                (TokenKind::Close, _) => operators = outer.pop().unwrap_or(0) + 1,
                (_, "," | ";" | "=>") => operators = outer.last().copied().unwrap_or(0),
                (TokenKind::Punct, _) | (_, "return" | "break" | "as" | "if" | "match") => operators += 1,
                _ => {}
            }
            if outer.len() > NESTING_LIMIT || operators > OPERATOR_LIMIT {
                return false;
            }
        }
        true
    }
}

fn write_unparsed(out: &mut String, text: &str) {
    let tokens = super::lexer::tokens(text).unwrap_or_default();
    for (at, token) in tokens.iter().enumerate() {
        let word = &text[token.start..token.end];
        let next = tokens.get(at + 1);
        // Formatters add a last comma only where the list ends on a line of its own.
        let ends_a_list = |next: &super::Token| {
            (next.kind == TokenKind::Close || text[next.start..].starts_with('>'))
                && text[token.end..next.start].contains('\n')
        };
        if !(word == "," && next.is_some_and(ends_a_list)) {
            let is_doubled = matches!(word, "&" | "|" | "<") && text[token.end..].starts_with(word);
            out.extend([word, if is_doubled { "" } else { " " }]);
        }
    }
}

/// The normalizer has marked tuples of one, so a comma that ends a list means nothing here.
fn write_tokens(out: &mut String, stream: TokenStream) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut at = 0;
    while at < tokens.len() {
        if let Some(length) = write_attribute(out, &tokens[at..]) {
            at += length;
            continue;
        }
        match &tokens[at] {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
                };
                out.push_str(open);
                write_tokens(out, group.stream());
                out.push_str(close);
            }
            TokenTree::Ident(name) => drop(write!(out, "{name} ")),
            TokenTree::Literal(literal) => write_literal(out, &Lit::new(literal.clone())),
            TokenTree::Punct(punct) if punct.as_char() == ',' && at + 1 == tokens.len() => {}
            TokenTree::Punct(punct) => {
                let sign = punct.as_char();
                // Only these mean one thing together and another apart: `a && b`, `a & &b`.
                let is_doubled = matches!(sign, '&' | '|' | '<')
                    && punct.spacing() == Spacing::Joint
                    && matches!(tokens.get(at + 1), Some(TokenTree::Punct(next)) if next.as_char() == sign);
                out.push(sign);
                out.push_str(if is_doubled { "" } else { " " });
            }
        }
        at += 1;
    }
}

/// Leaves out a remark, or writes a `derive` so that merging two changes nothing. Says how many tokens that took.
fn write_attribute(out: &mut String, tokens: &[TokenTree]) -> Option<usize> {
    let is = |at: usize, sign: char| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == sign);
    let brackets = is(0, '#').then(|| 1 + usize::from(is(1, '!')))?;
    let TokenTree::Group(group) = tokens.get(brackets)? else { return None };
    let mut inner = group.stream().into_iter();
    match (&*inner.next().filter(|_| group.delimiter() == Delimiter::Bracket)?.to_string(), inner.next()) {
        ("derive", Some(TokenTree::Group(traits))) => {
            out.push_str(", ");
            write_tokens(out, traits.stream());
        }
        (name, _) if is_remark(name) => {}
        _ => return None,
    }
    Some(brackets + 1)
}

/// By value, so that quoting, escapes, digit separators and the case of hex digits do not count.
fn write_literal(out: &mut String, literal: &Lit) {
    let (kind, value) = match literal {
        Lit::Str(text) => ("str", text.value()),
        Lit::ByteStr(bytes) => ("bytes", bytes.value().into_iter().map(char::from).collect()),
        Lit::Char(character) => ("char", character.value().to_string()),
        Lit::Byte(byte) => ("byte", byte.value().to_string()),
        Lit::Int(number) => ("int", number.base10_digits().to_owned()),
        Lit::Float(number) => match number.base10_digits() {
            digits if digits.contains('.') && !digits.contains('e') => ("float", digits.trim_end_matches('0').into()),
            digits => ("float", digits.to_owned()),
        },
        other => ("other", other.to_token_stream().to_string()),
    };
    let _ = write!(out, "\"{kind} {} {value}{} ", value.len(), literal.suffix());
}
