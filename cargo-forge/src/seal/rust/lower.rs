//! Converts a Rust item to the canonical tree.
//!
//! It starts from the normalised tokens that the item's digest covers, where every operation is in parentheses and
//! every statement ends in a semicolon. So a macro's arguments read like any other code. The nodes have no positions.

use crate::seal::core::{Kind, Node};
use forge_lock::rust::{Item, Source, is_remark};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Lit;

pub fn item(source: &Source, item: &Item) -> Node {
    match source.canonical(item).tokens {
        Some(tokens) => {
            let mut tokens = Vec::from_iter(tokens);
            tokens.pop_if(|last| is_sign(last, ';'));
            sequence(&tokens)
        }
        // Code that is too deep to parse, or that syn rejects, becomes a flat list of tokens.
        None => {
            let token = |at| {
                source
                    .string(at)
                    .map_or_else(|| node(Kind::Token, source.at(at), []), |text| node(Kind::Text, &text, []))
            };
            let attributes = item.attributes.iter().flat_map(|it| it.conditions.iter().chain([&it.tokens]));
            node(Kind::Other, "", attributes.chain([&item.tokens]).flat_map(Clone::clone).map(token))
        }
    }
}

fn node(kind: Kind, text: &str, children: impl IntoIterator<Item = Node>) -> Node {
    Node::new(kind, text, children.into_iter().collect(), 0..0)
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(name) if name == word)
}

fn inside(token: &TokenTree, delimiter: Delimiter) -> Option<TokenStream> {
    if let TokenTree::Group(group) = token { (group.delimiter() == delimiter).then(|| group.stream()) } else { None }
}

/// What stands between the commas.
fn list(tokens: TokenStream) -> Vec<Node> {
    let tokens = Vec::from_iter(tokens);
    tokens.split(|token| is_sign(token, ',')).filter(|run| !run.is_empty()).map(sequence).collect()
}

fn block(tokens: TokenStream) -> Node {
    let tokens = Vec::from_iter(tokens);
    let statement = |run: &[TokenTree]| match run.split_last().filter(|(last, _)| is_sign(last, ';')) {
        Some((_, run)) => match sequence(run) {
            own if matches!(own.kind, Kind::Define | Kind::Loop) => own,
            value => node(Kind::Statement, "", [value]),
        },
        None => sequence(run.split_last().filter(|(last, _)| is_sign(last, ',')).map_or(run, |(_, run)| run)),
    };
    node(Kind::Block, "", tokens.split_inclusive(|token| is_sign(token, ';')).map(statement))
}

fn sequence(tokens: &[TokenTree]) -> Node {
    let position = |wanted: &dyn Fn(&TokenTree) -> bool| tokens.iter().position(wanted);
    let target = |pattern: &[TokenTree]| {
        let names = pattern.split(|token| is_sign(token, ':')).next().unwrap_or_default();
        let (marks, name) = names.split_at(usize::from(names.len() == 2 && is_word(&names[0], "mut")));
        match name {
            [_] => [
                node(Kind::Target, "", [sequence(name)]),
                node(Kind::Group, "", pieces(marks).into_iter().chain(pieces(&pattern[names.len()..]))),
            ],
            _ => [node(Kind::Target, "", [sequence(pattern)]), node(Kind::Group, "", [])],
        }
    };
    let body = tokens.last().and_then(|last| inside(last, Delimiter::Brace));
    let (equals, keyword) = (position(&|it| is_sign(it, '=')), position(&|it| is_word(it, "fn") || is_word(it, "in")));
    match (tokens.first(), equals, keyword, body) {
        (Some(first), Some(at), ..)
            if ["let", "const", "static"].iter().any(|it| is_word(first, it))
                && !tokens[..at].iter().any(|it| is_word(it, "fn")) =>
        {
            node(
                Kind::Define,
                &first.to_string(),
                target(&tokens[1..at]).into_iter().chain([sequence(&tokens[at + 1..])]),
            )
        }
        (Some(first), _, Some(at), Some(body)) if is_word(first, "for") && at + 1 < tokens.len() => {
            let [target, more] = target(&tokens[1..at]);
            node(Kind::Loop, "", [target, sequence(&tokens[at + 1..tokens.len() - 1]), block(body), more])
        }
        (_, _, Some(at), Some(body)) if is_word(&tokens[at], "fn") && at + 2 < tokens.len() => {
            let parts =
                [&tokens[..at], &tokens[at + 2..tokens.len() - 1]].map(|run| node(Kind::Group, "", pieces(run)));
            node(Kind::Function, &tokens[at + 1].to_string(), parts.into_iter().chain([block(body)]))
        }
        (Some(first), ..) if ["return", "break", "continue"].iter().any(|it| is_word(first, it)) => {
            node(Kind::Jump, &first.to_string(), pieces(&tokens[1..]))
        }
        _ => {
            let mut pieces = pieces(tokens);
            match &pieces[..] {
                [_] => pieces.remove(0),
                [sign, value] if sign.kind == Kind::Token => node(Kind::Unary, &sign.text, [value.clone()]),
                _ => node(Kind::Other, "", pieces),
            }
        }
    }
}

/// Each operand with the calls, fields and paths that follow it, and the signs between operands.
fn pieces(tokens: &[TokenTree]) -> Vec<Node> {
    let (mut pieces, mut rest): (Vec<Node>, _) = (Vec::new(), tokens);
    while let [first, after @ ..] = rest {
        let operand = pieces.pop_if(|last| last.kind != Kind::Token);
        let (piece, length) = match (&operand, first, after) {
            (_, _, [TokenTree::Group(attribute), ..]) if is_sign(first, '#') => {
                let is_kept = attribute.stream().into_iter().next().is_none_or(|name| !is_remark(&name.to_string()));
                pieces.extend(
                    operand.into_iter().chain(is_kept.then(|| node(Kind::Other, "#", list(attribute.stream())))),
                );
                pieces.extend(is_kept.then(|| node(Kind::Token, "]", [])));
                rest = &after[1..];
                continue;
            }
            (Some(object), _, [TokenTree::Ident(name), ..]) if is_sign(first, '.') => {
                (node(Kind::Member, &name.to_string(), [object.clone()]), 2)
            }
            (Some(object), _, [colon, TokenTree::Ident(name), ..]) if is_sign(first, ':') && is_sign(colon, ':') => {
                (node(Kind::Member, &name.to_string(), [object.clone(), node(Kind::Token, "::", [])]), 3)
            }
            (Some(name), _, [TokenTree::Group(group), ..]) if is_sign(first, '!') => match list(group.stream()) {
                elements if name.name() == Some("vec") => (node(Kind::List, "vec", elements), 2),
                elements => (node(Kind::Call, "!", [name.clone()].into_iter().chain(elements)), 2),
            },
            (Some(value), ..) if is_sign(first, '?') => (node(Kind::Unary, "?", [value.clone()]), 1),
            (Some(callee), TokenTree::Group(group), _) if group.delimiter() == Delimiter::Parenthesis => {
                (node(Kind::Call, "", [callee.clone()].into_iter().chain(list(group.stream()))), 1)
            }
            _ => {
                pieces.extend(operand.clone());
                (single(first, after.first()), 1)
            }
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    pieces
}

fn single(token: &TokenTree, next: Option<&TokenTree>) -> Node {
    match token {
        TokenTree::Ident(name) if crate::seal::among(super::mentions::KEYWORDS, &name.to_string()) => {
            node(Kind::Token, &name.to_string(), [])
        }
        TokenTree::Ident(name) => node(Kind::Name, &name.to_string(), []),
        TokenTree::Punct(sign) => {
            // Only these mean one thing together and another apart: `a && b`, `a & &b`.
            let is_doubled = "&|<".contains(sign.as_char())
                && sign.spacing() == proc_macro2::Spacing::Joint
                && next.is_some_and(|it| is_sign(it, sign.as_char()));
            node(Kind::Token, &sign.to_string().repeat(1 + usize::from(is_doubled)), [])
        }
        TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
            Lit::Str(text) if text.suffix().is_empty() => node(Kind::Text, &text.value(), []),
            Lit::Int(number) => node(Kind::Number, &format!("{}{}", number.base10_digits(), number.suffix()), []),
            _ => node(Kind::Number, &literal.to_string(), []),
        },
        TokenTree::Group(group) => match (group.delimiter(), group.stream()) {
            (Delimiter::Brace, tokens) => block(tokens),
            (Delimiter::Bracket, tokens) => node(Kind::List, "", list(tokens)),
            (_, tokens) => {
                let mut elements = list(tokens);
                if elements.len() == 1 { elements.remove(0) } else { node(Kind::Tuple, "", elements) }
            }
        },
    }
}
