//! Finds the functions and macros in a file's tokens.

use super::calls::{self, Mention};
use super::effects::{self, Effect};
use super::literals::{Literals, doc_text};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// A function or a `macro_rules!` macro.
#[derive(Debug)]
pub struct Item {
    pub file: String,
    pub name: String,
    /// The type or trait of the block that it is in.
    pub owner: Option<String>,
    /// Its block is a trait, a blanket `impl` or one that a macro fills in, so `Self` may be any type.
    pub(super) is_for_any_type: bool,
    pub lines: RangeInclusive<usize>,
    pub is_method: bool,
    pub literals: Literals,
    pub(super) mentions: Vec<Mention>,
    /// How it touches the world itself, whatever it calls.
    pub(super) effect: Option<Effect>,
}

impl Item {
    pub fn mentions(&self, name: &str) -> bool {
        self.mentions.iter().any(|mention| mention.name == name)
    }

    /// It asserts something, or keeps a number within limits.
    pub fn has_checks(&self) -> bool {
        let is_check =
            |name: &str| name.contains("assert") || ["panic", "expect", "clamp", "min", "max"].contains(&name);
        self.mentions.iter().any(|mention| is_check(&mention.name))
    }
}

/// The type of an `impl` block, or a trait.
struct Owner {
    name: String,
    is_any_type: bool,
}

struct Outline<'a> {
    file: &'a str,
    /// The names that the file imports from modules with effects.
    imported: BTreeSet<String>,
    items: Vec<Item>,
}

pub fn items(file: &str, tokens: TokenStream) -> Vec<Item> {
    let mut outline = Outline { file, imported: effects::imported_names(tokens.clone()), items: Vec::new() };
    outline.scan(tokens, None, false);
    outline.items
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub fn is_punct(token: &TokenTree, char: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == char)
}

impl Outline<'_> {
    /// Cuts `tokens` at each `;` and `{…}`, and looks at what leads up to the cut.
    fn scan(&mut self, tokens: TokenStream, owner: Option<&Owner>, foreign: bool) {
        let mut head: Vec<TokenTree> = Vec::new();
        for token in tokens {
            match &token {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    self.block(&std::mem::take(&mut head), &token, group.stream(), owner);
                }
                TokenTree::Group(group)
                    if head.last().is_some_and(|last| is_punct(last, '!') || is_punct(last, '$')) =>
                {
                    self.scan(group.stream(), owner, foreign);
                }
                _ if is_punct(&token, ';') => {
                    let head = std::mem::take(&mut head);
                    if let Some(item) = self.item(&head, &token, TokenStream::new(), owner).filter(|_| foreign) {
                        self.items.push(Item { effect: Some(Effect::Any), ..item });
                    }
                }
                _ => head.push(token),
            }
        }
    }

    fn block(&mut self, head: &[TokenTree], block: &TokenTree, body: TokenStream, owner: Option<&Owner>) {
        let is_test = |token: &TokenTree| {
            matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket
                && ["test", "cfg(test)"].contains(&&*group.stream().to_string().replace(' ', "")))
        };
        if head.iter().any(is_test) {
            return;
        }
        let item = self.item(head, block, body.clone(), owner);
        let inner_owner = if item.is_some() { None } else { owner_of(head) };
        let foreign = item.is_none() && head.iter().rev().take(2).any(|token| is_word(token, "extern"));
        self.items.extend(item);
        self.scan(body, inner_owner.as_ref().or(owner), foreign);
    }

    fn item(&self, head: &[TokenTree], end: &TokenTree, body: TokenStream, owner: Option<&Owner>) -> Option<Item> {
        let start = head.iter().position(|token| is_word(token, "fn") || is_word(token, "macro_rules"))?;
        if head[..start].iter().any(|token| is_word(token, "impl") || is_word(token, "struct")) {
            return None;
        }
        let name = head[start + 1..].iter().take(2).find(|token| matches!(token, TokenTree::Ident(_)))?;
        let takes_self = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.stream().into_iter().any(|token| is_word(&token, "self")));
        let mut literals = Literals::default();
        literals.add_prose(&head.iter().filter_map(doc_text).collect::<Vec<_>>().join("\n"));
        literals.add_tokens(body.clone());
        let mentions = calls::mentions(&head[start..], body);
        Some(Item {
            file: self.file.to_owned(),
            name: name.to_string().trim_start_matches("r#").to_owned(),
            owner: owner.map(|owner| owner.name.clone()),
            is_for_any_type: owner.is_some_and(|owner| owner.is_any_type),
            lines: head[start].span().start().line..=end.span().end().line,
            is_method: head[start..].iter().any(takes_self),
            effect: effects::of_body(&mentions, &literals, &self.imported),
            literals,
            mentions,
        })
    }
}

fn owner_of(head: &[TokenTree]) -> Option<Owner> {
    let start = head.iter().position(|token| is_word(token, "impl") || is_word(token, "trait"))?;
    if is_word(&head[start], "trait") {
        return head.get(start + 1).map(|name| Owner { name: name.to_string(), is_any_type: true });
    }
    let (mut depth, mut owner, mut params) = (0, None, BTreeSet::new());
    for token in head[start + 1..].iter().take_while(|token| !is_word(token, "where")) {
        match token {
            _ if is_punct(token, '<') => depth += 1,
            _ if is_punct(token, '>') && depth > 0 => depth -= 1,
            TokenTree::Ident(name) if depth == 0 => owner = Some(name.to_string()),
            TokenTree::Ident(name) if owner.is_none() => _ = params.insert(name.to_string()),
            _ => {}
        }
    }
    let is_in_a_macro = head[start..].iter().any(|token| is_punct(token, '$'));
    owner.map(|name| Owner { is_any_type: is_in_a_macro || params.contains(&name), name })
}
