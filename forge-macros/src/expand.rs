//! The code that the macros write. It is built from the compiler's own tokens, since parsing every test with an
//! unoptimised `syn` would cost more than compiling it.

use proc_macro::{Delimiter, Group, Ident, Literal, Punct, Spacing, Span, TokenStream, TokenTree};

pub struct Function {
    /// Attributes and signature.
    head: Vec<TokenTree>,
    body: Group,
    /// Where the name is in `head`.
    name_at: usize,
    pub name: Span,
    pub needs_test: bool,
    pub is_ignored: bool,
    pub errors: Vec<(String, Span)>,
}

pub fn code(text: &str) -> TokenStream {
    text.parse().expect("the macro writes balanced code")
}

pub fn error(message: &str, span: Span) -> TokenStream {
    let text = group(Delimiter::Brace, TokenTree::from(Literal::string(message)).into());
    let mut tokens = [Ident::new("compile_error", span).into(), Punct::new('!', Spacing::Alone).into(), text];
    tokens.iter_mut().for_each(|token| token.set_span(span));
    tokens.into_iter().collect()
}

fn group(delimiter: Delimiter, tokens: TokenStream) -> TokenTree {
    Group::new(delimiter, tokens).into()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(name) if name.to_string() == word)
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

/// The `#![…]` attributes that `body` starts with, and the rest of it.
fn split_inner_attributes(body: TokenStream) -> (TokenStream, TokenStream) {
    let mut tokens: Vec<TokenTree> = body.clone().into_iter().collect();
    let mut end = 0;
    while tokens.len() > end + 2 && is_sign(&tokens[end], '#') && is_sign(&tokens[end + 1], '!') {
        end += 3;
    }
    // Handing tokens back to the compiler one by one is slow, and few bodies have any such attribute.
    if end == 0 {
        return (TokenStream::new(), body);
    }
    (tokens.drain(..end).collect(), tokens.into_iter().collect())
}

impl Function {
    pub fn parse(item: TokenStream) -> Option<Self> {
        let mut head: Vec<TokenTree> = item.into_iter().collect();
        let TokenTree::Group(body) = head.pop()? else { return None };
        let name_at = head.iter().position(|token| is_word(token, "fn"))? + 1;
        let name = head.get(name_at)?.span();
        Some(Self { head, body, name_at, name, needs_test: false, is_ignored: false, errors: Vec::new() })
    }

    /// The function as it was written, where there is no source file or no lock store to hold it to.
    pub fn unguarded(mut self) -> TokenStream {
        let marks_a_test = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.stream().into_iter().any(|word| word.to_string().contains("test") && matches!(word, TokenTree::Ident(_))));
        self.needs_test = !self.head[..self.name_at].iter().any(marks_a_test);
        let body = self.body.stream();
        self.with_body(body)
    }

    /// The function with `prelude` and a receipt at the start of its body.
    pub fn guarded(self, prelude: &str, label: &str, may_panic: bool) -> TokenStream {
        let (mut body, rest) = split_inner_attributes(self.body.stream());
        body.extend([code(&format!(
            "{prelude} let __receipt = ::forge_runtime::Receipt::begin({label:?}, {may_panic});"
        ))]);
        match self.return_type() {
            None => body.extend([rest]),
            Some(returns) => body.extend([self.observed(returns, rest)]),
        }
        self.with_body(body)
    }

    fn return_type(&self) -> Option<&[TokenTree]> {
        let is_parameters =
            |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis);
        let after_name = &self.head[self.name_at..];
        let is_arrow =
            |three: &[TokenTree]| is_parameters(&three[0]) && is_sign(&three[1], '-') && is_sign(&three[2], '>');
        let signature = after_name.split(|token| is_word(token, "where")).next()?;
        Some(&signature[signature.windows(3).rposition(is_arrow)? + 3..])
    }

    /// Runs `body` where `return` and `?` cannot skip the receipt, which must see an `Err`.
    fn observed(&self, returns: &[TokenTree], body: TokenStream) -> TokenStream {
        let mut typed = TokenStream::new();
        if !returns.iter().any(|token| is_word(token, "impl")) {
            // An async block has no other way to state its type.
            let mut never = code("let __never:");
            never.extend(returns.iter().cloned());
            never.extend(code("= ::core::unreachable!(); return __never;"));
            typed = code("#[allow(unreachable_code, clippy::all)] if false");
            typed.extend([group(Delimiter::Brace, never)]);
        }
        typed.extend(body);
        let block = group(Delimiter::Brace, typed);
        let mut out = code("#[allow(clippy::redundant_closure_call)] let __returned =");
        if self.head[..self.name_at].iter().any(|token| is_word(token, "async")) {
            out.extend([Ident::new("async", Span::call_site()).into(), block]);
            out.extend(code(".await"));
        } else {
            let closure = [Punct::new('|', Spacing::Joint).into(), Punct::new('|', Spacing::Alone).into(), block];
            out.extend([
                group(Delimiter::Parenthesis, closure.into_iter().collect()),
                group(Delimiter::Parenthesis, TokenStream::new()),
            ]);
        }
        out.extend(code("; __receipt.returned(::forge_runtime::Returned(&__returned).is_error()); __returned"));
        out
    }

    fn with_body(self, body: TokenStream) -> TokenStream {
        let mut out: TokenStream = self.errors.iter().map(|(message, span)| error(message, *span)).collect();
        if self.needs_test {
            out.extend([code("#[::core::prelude::v1::test]")]);
        }
        let mut head = self.head;
        if self.is_ignored {
            // After the other attributes, so that rstest applies it to every case.
            let attributes = head.chunks(2).take_while(|pair| is_sign(&pair[0], '#')).count() * 2;
            head.splice(attributes..attributes, code("#[ignore = \"a known failure; see `cargo forge status`\"]"));
        }
        let mut braces = Group::new(Delimiter::Brace, body);
        braces.set_span(self.body.span());
        head.push(braces.into());
        out.extend(head);
        out
    }
}
