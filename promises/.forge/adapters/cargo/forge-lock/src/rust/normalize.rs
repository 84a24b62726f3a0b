//! Rewrites a syntax tree so that all the ways to format it become one. The result is hashed, never compiled.

use super::Source;
use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::ToTokens;
use std::mem;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, MacroDelimiter, Pat, Stmt, Token, Type};

#[derive(Default)]
pub(super) struct Normalizer {
    pub locals: Vec<String>,
}

/// A second element for a tuple of one, which then differs from `(x)` without its comma.
fn tuple_mark() -> TokenStream {
    word("__tuple_of_one").into()
}

fn word(text: &str) -> TokenTree {
    Ident::new(text, Span::call_site()).into()
}

fn group(delimiter: Delimiter, tokens: TokenStream) -> TokenTree {
    Group::new(delimiter, tokens).into()
}

fn take(expr: &mut Expr) -> Expr {
    mem::replace(expr, Expr::PLACEHOLDER)
}

/// Moves the call out. Cloning it would make every user compile syn's `clone-impls`.
fn as_expression(call: &mut syn::StmtMacro) -> Expr {
    let path = syn::Path {
        leading_colon: call.mac.path.leading_colon.take(),
        segments: mem::take(&mut call.mac.path.segments),
    };
    let (delimiter, tokens) = (MacroDelimiter::Paren(Default::default()), mem::take(&mut call.mac.tokens));
    let mac = syn::Macro { path, bang_token: Default::default(), delimiter, tokens };
    Expr::Macro(syn::ExprMacro { attrs: mem::take(&mut call.attrs), mac })
}

fn is_jump(expr: &Expr) -> bool {
    matches!(expr, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_))
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

/// `{ x }` becomes `x`, as the body of a closure or an arm.
fn unwrap_block(body: &mut Expr) {
    while let Expr::Block(syn::ExprBlock { attrs, label: None, block }) = body {
        block.stmts.retain(|stmt| !is_empty(stmt));
        *body = match &mut block.stmts[..] {
            _ if !attrs.is_empty() => return,
            [Stmt::Expr(expr, semi)] if semi.is_none() || needs_no_semicolon(expr) => take(expr),
            [Stmt::Macro(call)] if call.semi_token.is_none() => as_expression(call),
            _ => return,
        };
    }
}

fn needs_no_semicolon(expr: &Expr) -> bool {
    is_jump(expr) || matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_))
}

fn is_empty(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Expr(Expr::Verbatim(tokens), _) if tokens.is_empty())
}

/// One item for each leaf of a `use`, sorted, before the other statements.
fn sort_imports(stmts: &mut Vec<Stmt>) {
    let mut leaves = Vec::new();
    stmts.retain(|stmt| {
        let Stmt::Item(item @ (Item::Use(_) | Item::ExternCrate(_))) = stmt else { return true };
        let Ok(source) = Source::parse(item.to_token_stream().to_string().into()) else { return true };
        for item in &source.items[1..] {
            let attributes = item.attributes.iter().filter(|attribute| !attribute.is_remark());
            let tokens = attributes.flat_map(|attribute| attribute.conditions.iter().chain([&attribute.tokens]));
            let attributes: String = tokens.map(|tokens| source.spell(tokens.clone()) + " ").collect();
            for import in source.imports(item.head..item.tokens.end) {
                leaves.push(format!("{attributes}{} as {}", import.path.join("::"), import.name));
            }
        }
        false
    });
    if !leaves.is_empty() {
        leaves.sort_unstable();
        let tokens = [word("use"), Literal::string(&leaves.join(";")).into()];
        stmts.insert(0, Stmt::Item(Item::Verbatim(tokens.into_iter().collect())));
    }
}

/// Tokens that are not Rust syntax. A formatter leaves them as they are.
fn opaque(tokens: TokenStream) -> TokenStream {
    let mark = |token| match token {
        TokenTree::Group(inner) => {
            let mut tokens = opaque(inner.stream());
            let commas: Vec<bool> = inner.stream().into_iter().map(|token| is_sign(&token, ',')).collect();
            if inner.delimiter() == Delimiter::Parenthesis && commas.last() == Some(&true) {
                tokens.extend(tuple_mark());
            }
            group(inner.delimiter(), tokens)
        }
        other => other,
    };
    tokens.into_iter().map(mark).collect()
}

/// `$name` becomes a name, so that the body of a macro rule can be parsed.
fn without_dollars(tokens: TokenStream) -> TokenStream {
    let mut plain: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let token = match token {
            TokenTree::Group(inner) => group(inner.delimiter(), without_dollars(inner.stream())),
            TokenTree::Ident(name) if plain.last().is_some_and(|last| is_sign(last, '$')) => {
                plain.pop();
                word(&format!("__dollar_{}", name.to_string().replace('#', "_")))
            }
            other => other,
        };
        plain.push(token);
    }
    plain.into_iter().collect()
}

impl Normalizer {
    /// The arguments of a macro or attribute: expressions, types, patterns or items, as rustfmt reads them.
    fn arguments(&mut self, tokens: TokenStream) -> TokenStream {
        let list = |input: ParseStream<'_>| {
            let mut out = TokenStream::new();
            while !input.is_empty() {
                out.extend([self.argument(input)?]);
                out.extend(input.parse::<Option<TokenTree>>()?);
            }
            Ok(out)
        };
        list.parse2(tokens.clone()).unwrap_or_else(|_| self.statements(tokens))
    }

    fn argument(&mut self, input: ParseStream<'_>) -> syn::Result<TokenTree> {
        for reading in 0..3 {
            let fork = input.fork();
            let ends = || fork.is_empty() || fork.peek(Token![,]) || fork.peek(Token![;]);
            let tokens = match reading {
                0 => fork.parse().ok().filter(|_| ends()).map(|mut expr| {
                    self.visit_expr_mut(&mut expr);
                    expr.into_token_stream()
                }),
                1 => fork.parse().ok().filter(|_| ends()).map(|mut ty| {
                    self.visit_type_mut(&mut ty);
                    ty.into_token_stream()
                }),
                _ => Pat::parse_multi_with_leading_vert(&fork).ok().filter(|_| ends()).map(|mut pat| {
                    self.visit_pat_mut(&mut pat);
                    pat.into_token_stream()
                }),
            };
            if let Some(tokens) = tokens {
                input.advance_to(&fork);
                return Ok(group(Delimiter::Parenthesis, tokens));
            }
        }
        Err(input.error("not an argument"))
    }

    fn statements(&mut self, tokens: TokenStream) -> TokenStream {
        let Ok(stmts) = Block::parse_within.parse2(tokens.clone()) else { return opaque(tokens) };
        let mut block = Block { brace_token: Default::default(), stmts };
        self.visit_block_mut(&mut block);
        block.into_token_stream()
    }

    fn macro_rules(&mut self, rules: TokenStream) -> TokenStream {
        let mut out: Vec<TokenTree> = Vec::new();
        for token in rules {
            match token {
                TokenTree::Group(body) if out.last().is_some_and(|last| is_sign(last, '>')) => {
                    out.push(group(Delimiter::Brace, self.statements(without_dollars(body.stream()))));
                }
                TokenTree::Group(matcher) => {
                    let ended = matcher.stream().into_iter().chain([word("__end")]).collect();
                    out.push(group(Delimiter::Parenthesis, opaque(ended)));
                }
                separator if is_sign(&separator, ';') => {}
                other => out.push(other),
            }
        }
        out.into_iter().collect()
    }

    /// `static ref` is not Rust, but rustfmt formats it in `lazy_static!`.
    fn lazy_statics(&mut self, tokens: TokenStream) -> TokenStream {
        let is_ref = |token: &TokenTree| matches!(token, TokenTree::Ident(name) if name == "ref");
        self.statements(tokens.into_iter().filter(|token| !is_ref(token)).collect())
    }
}

impl VisitMut for Normalizer {
    /// Drops the parentheses that were written, and puts a pair round everything that precedence applies to.
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        loop {
            match expr {
                Expr::Paren(inner) if inner.attrs.is_empty() => *expr = take(&mut inner.expr),
                _ => break,
            }
        }
        match expr {
            Expr::Closure(closure) => {
                closure.inputs.pop_punct();
                unwrap_block(&mut closure.body);
            }
            Expr::Tuple(tuple) if tuple.elems.len() == 1 => tuple.elems.push(Expr::Verbatim(tuple_mark())),
            Expr::Struct(literal) => {
                literal.fields.iter_mut().for_each(|field| field.colon_token = Some(Default::default()));
                literal.fields.pop_punct();
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
        let is_atom =
            matches!(expr, Expr::Path(_) | Expr::Lit(_) | Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_));
        if !is_atom {
            let inner = Box::new(take(expr));
            *expr = Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token: Default::default(), expr: inner });
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        block.stmts.retain(|stmt| !is_empty(stmt));
        sort_imports(&mut block.stmts);
        let count = block.stmts.len();
        for (index, stmt) in block.stmts.iter_mut().enumerate() {
            if let Stmt::Macro(call) = stmt {
                *stmt = Stmt::Expr(as_expression(call), call.semi_token.take());
            }
            match stmt {
                Stmt::Expr(expr, semi) if index + 1 < count || needs_no_semicolon(expr) => {
                    *semi = Some(Default::default())
                }
                _ => {}
            }
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        unwrap_block(&mut arm.body);
        arm.comma = Some(Default::default());
        visit_mut::visit_arm_mut(self, arm);
    }

    fn visit_pat_mut(&mut self, pat: &mut Pat) {
        match pat {
            Pat::Or(choice) if choice.cases.len() == 1 => {
                *pat = mem::replace(&mut choice.cases[0], Pat::Verbatim(TokenStream::new()));
                return self.visit_pat_mut(pat);
            }
            Pat::Or(choice) => choice.leading_vert = None,
            Pat::Tuple(tuple) if tuple.elems.len() == 1 => tuple.elems.push(Pat::Verbatim(tuple_mark())),
            Pat::Ident(name) => self.locals.push(name.ident.to_string()),
            _ => {}
        }
        visit_mut::visit_pat_mut(self, pat);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Tuple(tuple) if tuple.elems.len() == 1 => tuple.elems.push(Type::Verbatim(tuple_mark())),
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_angle_bracketed_generic_arguments_mut(&mut self, arguments: &mut syn::AngleBracketedGenericArguments) {
        arguments.args.pop_punct();
        arguments.colon2_token = Some(Default::default());
        visit_mut::visit_angle_bracketed_generic_arguments_mut(self, arguments);
    }

    fn visit_generics_mut(&mut self, generics: &mut syn::Generics) {
        generics.params.pop_punct();
        self.locals.extend(generics.type_params().map(|parameter| parameter.ident.to_string()));
        if let Some(clause) = &mut generics.where_clause {
            clause.predicates.pop_punct();
        }
        visit_mut::visit_generics_mut(self, generics);
    }

    fn visit_abi_mut(&mut self, abi: &mut syn::Abi) {
        abi.name.get_or_insert_with(|| syn::LitStr::new("C", Span::call_site()));
    }

    fn visit_vis_restricted_mut(&mut self, visibility: &mut syn::VisRestricted) {
        visibility.in_token = None;
    }

    fn visit_meta_list_mut(&mut self, list: &mut syn::MetaList) {
        list.tokens = self.arguments(mem::take(&mut list.tokens));
    }

    fn visit_item_macro_mut(&mut self, item: &mut syn::ItemMacro) {
        item.semi_token = None;
        visit_mut::visit_item_macro_mut(self, item);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let tokens = mem::take(&mut call.tokens);
        call.tokens = match call.path.segments.last() {
            Some(last) if last.ident == "macro_rules" => self.macro_rules(tokens),
            Some(last) if last.ident == "lazy_static" => self.lazy_statics(tokens),
            _ => self.arguments(tokens),
        };
        call.delimiter = MacroDelimiter::Paren(Default::default());
    }
}
