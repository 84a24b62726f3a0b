//! Converts Ruff's syntax tree to the canonical one.

use crate::error::{Error, Result};
use crate::seal::core::{Depth, Kind, Node, among, split_root};
use crate::syntax::line_at;
use ruff_python_ast::{self as ast, Expr, InterpolatedStringElement, Pattern, Stmt};
use ruff_text_size::Ranged;
use std::ops::Range;

/// Decorators that do not read the annotations of what they decorate.
const BLIND_TO_ANNOTATIONS: &str = "fixture staticmethod classmethod property setter cached_property abstractmethod \
    contextmanager asynccontextmanager wraps cache lru_cache patch object dict multiple hookimpl override skip skipIf \
    skipUnless expectedFailure given settings example freeze_time parametrize";

/// The statements of a file, as one block.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    // Python ends a line, and so a comment, at a lone carriage return.
    let source = &text.replace('\r', "\n");
    crate::syntax::with_stack_for(file, source, || {
        let parsed = ruff_python_parser::parse_module(source)
            .map_err(|cause| Error::syntax(file, line_at(source, cause.location.start().into()), cause.error))?;
        let lowering = Lowering { source, depth: Depth::default() };
        let mut module = lowering.block(&parsed.syntax().body, false, 0);
        lowering.depth.check(file, source)?;
        let first_line = 0..source.find('\n').unwrap_or(0);
        let encoding = foreign_encoding(source).map(|name| Node::new(Kind::Text, name, Vec::new(), first_line.clone()));
        module.children.splice(0..0, encoding.map(|name| Node::new(Kind::Other, "encoding", vec![name], first_line)));
        Ok(module)
    })
}

/// An encoding declared in a comment that makes Python read other code than this parser does.
fn foreign_encoding(source: &str) -> Option<String> {
    source.lines().take(2).find_map(|line| {
        let comment = line.trim_start().strip_prefix('#')?;
        let value = comment.match_indices("coding").find_map(|(at, _)| comment[at + 6..].strip_prefix([':', '=']))?;
        let name = value.trim_start().chars().take_while(|letter| letter.is_alphanumeric() || "-_.".contains(*letter));
        let name = name.collect::<String>().to_lowercase().replace(['-', '_'], "");
        (!["", "utf8", "utf8sig", "ascii", "usascii", "latin1", "iso88591"].contains(&&*name)).then_some(name)
    })
}

fn span(at: &impl Ranged) -> Range<usize> {
    at.start().into()..at.end().into()
}

fn node(at: &impl Ranged, kind: Kind, text: &str, children: impl IntoIterator<Item = Node>) -> Node {
    Node::new(kind, text, children.into_iter().collect(), span(at))
}

/// A name that a statement binds without an expression for it.
fn bound(name: &ast::Identifier) -> Node {
    node(name, Kind::Target, "", [node(name, Kind::Name, name, [])])
}

struct Lowering<'a> {
    source: &'a str,
    depth: Depth,
}

impl Lowering<'_> {
    /// `has_fields` says that annotations here may declare the fields of a class. An empty block is at `or_at`.
    fn block(&self, body: &[Stmt], has_fields: bool, or_at: usize) -> Node {
        let whole =
            body.first().zip(body.last()).map_or(or_at..or_at, |(first, last)| span(first).start..span(last).end);
        if let Err(too_deep) = self.depth.enter(&whole) {
            return too_deep;
        }
        let mut statements = Vec::new();
        for statement in body {
            match statement {
                Stmt::Import(it) => {
                    statements.extend(it.names.iter().map(|name| import(statement, None, name, it.is_lazy)))
                }
                Stmt::ImportFrom(it) => {
                    let from = ".".repeat(it.level as usize) + it.module.as_ref().map_or("", |module| module.as_str());
                    statements.extend(it.names.iter().map(|name| import(statement, Some(&from), name, it.is_lazy)));
                }
                _ => statements.extend(self.statement(statement, has_fields)),
            }
        }
        // The sort is stable, so of two imports of one name the later still wins. Nothing crosses a `*`.
        let is_named_import = |node: &Node| node.kind == Kind::Import && node.text != "*";
        for run in statements.chunk_by_mut(|a, b| is_named_import(a) && is_named_import(b)) {
            run.sort_by(|a, b| a.text.cmp(&b.text));
        }
        self.depth.leave(Node::new(Kind::Block, "", statements, whole))
    }

    fn statement(&self, at: &Stmt, has_fields: bool) -> Option<Node> {
        let make = |kind, text: &str, children: Vec<Node>| node(at, kind, text, children);
        let block = |body: &[Stmt]| self.block(body, false, at.end().into());
        let optional = |value: &Option<Box<Expr>>| self.optional(at, value.as_deref());
        let names = |names: &[ast::Identifier]| names.iter().map(|name| node(name, Kind::Name, name, [])).collect();
        Some(match at {
            Stmt::Pass(_) | Stmt::Import(_) | Stmt::ImportFrom(_) | Stmt::IpyEscapeCommand(_) => return None,
            Stmt::Expr(it) if it.value.is_string_literal_expr() || it.value.is_ellipsis_literal_expr() => return None,
            Stmt::Expr(it) => make(Kind::Statement, "", vec![self.lower(&it.value)]),
            Stmt::Assert(it) => make(Kind::Assert, "", vec![self.lower(&it.test), optional(&it.msg)]),
            Stmt::Assign(it) => {
                let targets = it.targets.iter().map(|target| self.target(target));
                make(Kind::Assign, "", targets.chain([self.lower(&it.value)]).collect())
            }
            Stmt::AnnAssign(it) => {
                let value = it.value.as_deref().map(|value| self.lower(value));
                let rest: Vec<Node> =
                    self.annotation(Some(&it.annotation), has_fields).into_iter().chain(value).collect();
                (!rest.is_empty()).then(|| make(Kind::Assign, "", [vec![self.target(&it.target)], rest].concat()))?
            }
            Stmt::AugAssign(it) => {
                make(Kind::Update, it.op.as_str(), vec![self.lower(&it.target), self.lower(&it.value)])
            }
            Stmt::Delete(it) => {
                let places = self.all(&it.targets).iter().flat_map(Node::places).cloned().collect();
                make(Kind::Delete, "", vec![make(Kind::Target, "", places)])
            }
            Stmt::FunctionDef(it) => {
                let (decorators, is_read) = self.decorators(at, &it.decorator_list);
                let mut parts = vec![decorators, self.parameters(at, Some(&it.parameters), is_read), block(&it.body)];
                parts.extend(self.annotation(it.returns.as_deref(), is_read));
                parts.extend(it.is_async.then(|| make(Kind::Token, "async", Vec::new())));
                make(Kind::Function, &it.name, parts)
            }
            Stmt::ClassDef(it) => {
                let (decorators, is_read) = self.decorators(at, &it.decorator_list);
                let bases = it.arguments.as_deref().map(|bases| self.arguments(bases)).unwrap_or_default();
                let is_suite = it.name.starts_with("Test") || bases.iter().any(|base| base.text.ends_with("TestCase"));
                let body = self.block(&it.body, is_read || !(is_suite || bases.is_empty()), 0);
                make(Kind::Class, &it.name, vec![decorators, make(Kind::Group, "", bases), body])
            }
            Stmt::If(it) => {
                let others = it.elif_else_clauses.iter();
                let others = others.flat_map(|it| it.test.iter().map(|test| self.lower(test)).chain([block(&it.body)]));
                make(Kind::If, "", [self.lower(&it.test), block(&it.body)].into_iter().chain(others).collect())
            }
            Stmt::For(it) => {
                let parts = vec![self.target(&it.target), self.lower(&it.iter), block(&it.body), block(&it.orelse)];
                make(Kind::Loop, if it.is_async { "async" } else { "" }, parts)
            }
            Stmt::While(it) => {
                make(Kind::Other, "while", vec![self.lower(&it.test), block(&it.body), block(&it.orelse)])
            }
            Stmt::With(it) => {
                let item = |item: &ast::WithItem| match &item.optional_vars {
                    Some(name) => node(item, Kind::Define, "", [self.target(name), self.lower(&item.context_expr)]),
                    None => self.lower(&item.context_expr),
                };
                let parts = it.items.iter().map(item).chain([block(&it.body)]).collect();
                make(Kind::Other, if it.is_async { "async with" } else { "with" }, parts)
            }
            Stmt::Try(it) => {
                let handlers = it.handlers.iter().map(|ast::ExceptHandler::ExceptHandler(handler)| {
                    let parts = [optional(&handler.type_)].into_iter().chain(handler.name.as_ref().map(bound));
                    node(
                        handler,
                        Kind::Other,
                        if it.is_star { "except*" } else { "except" },
                        parts.chain([block(&handler.body)]),
                    )
                });
                let parts =
                    [block(&it.body)].into_iter().chain(handlers).chain([block(&it.orelse), block(&it.finalbody)]);
                make(Kind::Other, "try", parts.collect())
            }
            Stmt::Match(it) => {
                let cases = it.cases.iter().map(|case| {
                    node(
                        case,
                        Kind::Other,
                        "case",
                        [self.pattern(&case.pattern), optional(&case.guard), block(&case.body)],
                    )
                });
                make(Kind::Other, "match", [self.lower(&it.subject)].into_iter().chain(cases).collect())
            }
            Stmt::Return(it) => make(Kind::Jump, "return", self.all(it.value.as_deref())),
            Stmt::Raise(it) => make(Kind::Jump, "raise", vec![optional(&it.exc), optional(&it.cause)]),
            Stmt::Break(_) => make(Kind::Jump, "break", Vec::new()),
            Stmt::Continue(_) => make(Kind::Jump, "continue", Vec::new()),
            Stmt::Global(it) => make(Kind::Other, "global", names(&it.names)),
            Stmt::Nonlocal(it) => make(Kind::Other, "nonlocal", names(&it.names)),
            Stmt::TypeAlias(it) => make(Kind::Other, "type", vec![self.target(&it.name), self.lower(&it.value)]),
        })
    }

    /// The decorators, and whether one of them may read annotations.
    fn decorators(&self, at: &Stmt, decorators: &[ast::Decorator]) -> (Node, bool) {
        let lowered: Vec<Node> = decorators.iter().map(|it| without_empty_call(self.lower(&it.expression))).collect();
        let is_blind =
            |it: &Node| among(BLIND_TO_ANNOTATIONS, it.callee_name()) || it.callee().steps().contains(&"mark");
        let is_read = !lowered.iter().all(is_blind);
        (node(at, Kind::Group, "", lowered), is_read)
    }

    fn parameters(&self, at: &impl Ranged, parameters: Option<&ast::Parameters>, is_read: bool) -> Node {
        let Some(all) = parameters else { return node(at, Kind::Group, "", []) };
        let lower = |stars: &str, it: &ast::Parameter, default: Option<&Expr>| {
            let default = default.map(|value| node(value, Kind::Keyword, "", [self.lower(value)]));
            let parts = self.annotation(it.annotation.as_deref(), is_read).into_iter().chain(default);
            node(it, Kind::Parameter, &format!("{stars}{}", it.name), parts)
        };
        let plain = |it: &ast::ParameterWithDefault| lower("", &it.parameter, it.default.as_deref());
        let mark = |sign: &str, is_needed: bool| is_needed.then(|| node(all, Kind::Token, sign, []));
        let mut lowered: Vec<Node> = all.posonlyargs.iter().map(plain).collect();
        lowered.extend(mark("/", !all.posonlyargs.is_empty()).into_iter().chain(all.args.iter().map(plain)));
        lowered.extend(all.vararg.as_deref().map(|it| lower("*", it, None)).or(mark("*", !all.kwonlyargs.is_empty())));
        lowered.extend(all.kwonlyargs.iter().map(plain).chain(all.kwarg.as_deref().map(|it| lower("**", it, None))));
        node(all, Kind::Group, "", lowered)
    }

    /// An annotation counts where something may read it, or where evaluating it runs code.
    fn annotation(&self, annotation: Option<&Expr>, is_read: bool) -> Option<Node> {
        let lowered = self.lower(annotation?);
        (is_read || lowered.any(&|node| matches!(node.kind, Kind::Call | Kind::Define)))
            .then(|| lowered.replaced(Kind::Other, "annotation", vec![lowered.clone()]))
    }

    fn target(&self, place: &Expr) -> Node {
        node(place, Kind::Target, "", [self.lower(place)])
    }

    fn optional(&self, at: &impl Ranged, value: Option<&Expr>) -> Node {
        value.map_or_else(|| node(at, Kind::Absent, "", []), |value| self.lower(value))
    }

    fn all<'e>(&self, values: impl IntoIterator<Item = &'e Expr>) -> Vec<Node> {
        values.into_iter().map(|value| self.lower(value)).collect()
    }

    fn arguments(&self, arguments: &ast::Arguments) -> Vec<Node> {
        let keywords = arguments.keywords.iter().map(|it| match &it.arg {
            Some(name) => node(it, Kind::Keyword, name, [self.lower(&it.value)]),
            None => node(it, Kind::Spread, "**", [self.lower(&it.value)]),
        });
        self.all(&arguments.args).into_iter().chain(keywords).collect()
    }

    fn lower(&self, at: &Expr) -> Node {
        self.depth.enter(&span(at)).map_or_else(|too_deep| too_deep, |()| self.depth.leave(self.expression(at)))
    }

    fn expression(&self, at: &Expr) -> Node {
        let make = |kind, text: &str, children: Vec<Node>| node(at, kind, text, children);
        let of = |kind, text: &str, children: &[&Expr]| make(kind, text, self.all(children.iter().copied()));
        let comprehension = |brackets: &str, value: Node, clauses: &[ast::Comprehension]| {
            let clauses = clauses.iter().map(|it| {
                let is_async = it.is_async.then(|| node(it, Kind::Token, "async", []));
                let parts = [self.target(&it.target), self.lower(&it.iter)].into_iter().chain(self.all(&it.ifs));
                node(it, Kind::Other, "for", parts.chain(is_async))
            });
            make(Kind::Comprehension, brackets, [value].into_iter().chain(clauses).collect())
        };
        let entry = |key: Option<&Expr>, value: &Expr| match key {
            Some(key) => Node::new(Kind::Pair, "", self.all([key, value]), span(key).start..span(value).end),
            None => node(value, Kind::Spread, "**", [self.lower(value)]),
        };
        match at {
            Expr::Name(it) => of(Kind::Name, &it.id, &[]),
            Expr::Attribute(it) => of(Kind::Member, &it.attr, &[&it.value]),
            Expr::Subscript(it) => of(Kind::Index, "", &[&it.value, &it.slice]),
            Expr::Call(it) => {
                make(Kind::Call, "", [vec![self.lower(&it.func)], self.arguments(&it.arguments)].concat())
            }
            Expr::StringLiteral(it) => self.text(at, it.value.to_str()),
            Expr::BytesLiteral(it) => of(Kind::Bytes, &it.value.bytes().map(char::from).collect::<String>(), &[]),
            Expr::FString(it) => {
                let pieces = it.value.iter().flat_map(|part| match part {
                    ast::FStringPart::Literal(text) => vec![self.text(text, &text.value)],
                    ast::FStringPart::FString(text) => text.elements.iter().map(|piece| self.piece(piece)).collect(),
                });
                template(at, "", pieces)
            }
            Expr::TString(it) => template(at, "t", it.value.elements().map(|piece| self.piece(piece))),
            Expr::NumberLiteral(it) => match &it.value {
                ast::Number::Int(value) => of(Kind::Number, &value.to_string().replace('_', "").to_lowercase(), &[]),
                ast::Number::Float(value) => of(Kind::Number, &format!("{value:?}"), &[]),
                ast::Number::Complex { imag, .. } => of(Kind::Number, &format!("{imag:?}j"), &[]),
            },
            Expr::BooleanLiteral(_) | Expr::NoneLiteral(_) | Expr::EllipsisLiteral(_) | Expr::IpyEscapeCommand(_) => {
                of(Kind::Token, &self.source[span(at)], &[])
            }
            Expr::List(it) => make(Kind::List, "", self.all(&it.elts)),
            Expr::Tuple(it) => make(Kind::Tuple, "", self.all(&it.elts)),
            Expr::Set(it) => make(Kind::Set, "", self.all(&it.elts)),
            Expr::Dict(it) => {
                make(Kind::Map, "", it.items.iter().map(|it| entry(it.key.as_ref(), &it.value)).collect())
            }
            Expr::ListComp(it) => comprehension("[]", self.lower(&it.elt), &it.generators),
            Expr::SetComp(it) => comprehension("{}", self.lower(&it.elt), &it.generators),
            Expr::DictComp(it) => comprehension("{:}", entry(it.key.as_deref(), &it.value), &it.generators),
            Expr::Generator(it) => comprehension("()", self.lower(&it.elt), &it.generators),
            Expr::BinOp(it) => of(Kind::Binary, it.op.as_str(), &[&it.left, &it.right]),
            Expr::BoolOp(it) => make(Kind::Binary, it.op.as_str(), self.all(&it.values)),
            Expr::Compare(it) => {
                let signs: Vec<&str> = it.ops.iter().map(|sign| sign.as_str()).collect();
                make(Kind::Binary, &signs.join(", "), self.all([&*it.left].into_iter().chain(&it.comparators)))
            }
            Expr::UnaryOp(it) => of(Kind::Unary, it.op.as_str(), &[&it.operand]),
            Expr::Await(it) => of(Kind::Unary, "await", &[&it.value]),
            Expr::Yield(it) => make(Kind::Unary, "yield", self.all(it.value.as_deref())),
            Expr::YieldFrom(it) => of(Kind::Unary, "yield from", &[&it.value]),
            Expr::Starred(it) => of(Kind::Spread, "*", &[&it.value]),
            Expr::If(it) => of(Kind::Choice, "", &[&it.test, &it.body, &it.orelse]),
            Expr::Named(it) => make(Kind::Define, ":=", vec![self.target(&it.target), self.lower(&it.value)]),
            Expr::Lambda(it) => {
                let body = make(Kind::Block, "", vec![of(Kind::Jump, "return", &[&it.body])]);
                make(
                    Kind::Lambda,
                    "",
                    vec![of(Kind::Group, "", &[]), self.parameters(at, it.parameters.as_deref(), false), body],
                )
            }
            Expr::Slice(it) => make(
                Kind::Other,
                ":",
                [&it.lower, &it.upper, &it.step].map(|it| self.optional(at, it.as_deref())).into(),
            ),
        }
    }

    fn text(&self, at: &impl Ranged, value: &str) -> Node {
        // The parser gives the same character for every lone surrogate, so then the spelling has to count.
        let spelling = value.contains(char::REPLACEMENT_CHARACTER).then(|| &self.source[span(at)]);
        let spelling =
            spelling.map(|text| text.to_lowercase().replace(|it: char| "'\"()".contains(it) || it.is_whitespace(), ""));
        node(at, Kind::Text, value, spelling.map(|text| node(at, Kind::Token, &text, [])))
    }

    fn piece(&self, at: &InterpolatedStringElement) -> Node {
        let field = match at {
            InterpolatedStringElement::Literal(text) => return self.text(text, &text.value),
            InterpolatedStringElement::Interpolation(field) => field,
        };
        let mut parts = vec![self.lower(&field.expression)];
        // `{x = }` prints its own source.
        parts.extend(field.debug_text.as_ref().map(|_| node(at, Kind::Token, &self.source[span(at)], [])));
        parts.extend(field.conversion.to_char().map(|letter| node(at, Kind::Token, &letter.to_string(), [])));
        parts.extend(field.format_spec.iter().flat_map(|format| format.elements.iter()).map(|piece| self.piece(piece)));
        node(at, Kind::Group, "", parts)
    }

    fn pattern(&self, at: &Pattern) -> Node {
        if let Err(too_deep) = self.depth.enter(&span(at)) {
            return too_deep;
        }
        let all = |patterns: &[Pattern]| patterns.iter().map(|pattern| self.pattern(pattern)).collect::<Vec<_>>();
        self.depth.leave(match at {
            Pattern::MatchValue(it) => self.lower(&it.value),
            Pattern::MatchSingleton(_) => node(at, Kind::Token, &self.source[span(at)], []),
            Pattern::MatchSequence(it) => node(at, Kind::List, "", all(&it.patterns)),
            Pattern::MatchOr(it) => node(at, Kind::Binary, "|", all(&it.patterns)),
            Pattern::MatchStar(it) => node(at, Kind::Spread, "*", it.name.as_ref().map(bound)),
            Pattern::MatchAs(it) => node(
                at,
                Kind::Other,
                "as",
                it.pattern.iter().map(|it| self.pattern(it)).chain(it.name.as_ref().map(bound)),
            ),
            Pattern::MatchMapping(it) => {
                let pairs = self.all(&it.keys).into_iter().zip(all(&it.patterns));
                let pairs = pairs.map(|(key, value)| node(at, Kind::Pair, "", [key, value]));
                node(at, Kind::Map, "", pairs.chain(it.rest.as_ref().map(bound)))
            }
            Pattern::MatchClass(it) => {
                let keywords = it.arguments.keywords.iter();
                let keywords = keywords.map(|it| node(it, Kind::Keyword, &it.attr, [self.pattern(&it.pattern)]));
                node(
                    at,
                    Kind::Other,
                    "class",
                    [self.lower(&it.cls)].into_iter().chain(all(&it.arguments.patterns)).chain(keywords),
                )
            }
        })
    }
}

fn import(statement: &Stmt, from: Option<&str>, entry: &ast::Alias, is_lazy: bool) -> Node {
    let (name, alias) = (entry.name.as_str(), entry.asname.as_ref());
    let (module, target) = match from {
        Some(from) if name == "*" => (from, from.to_owned()),
        Some(from) if from.ends_with('.') => (from, format!("{from}{name}")),
        Some(from) => (from, format!("{from}.{name}")),
        None => (name, if alias.is_some() { name } else { split_root(name).0 }.to_owned()),
    };
    let words = [module, &target].into_iter().chain(is_lazy.then_some("lazy"));
    let bound = alias.map_or(split_root(name).0, |alias| alias.as_str());
    node(statement, Kind::Import, bound, words.map(|word| node(entry, Kind::Token, word, [])))
}

/// Adjacent literals are joined, as the compiler and some formatters do.
fn template(at: &Expr, prefix: &str, pieces: impl Iterator<Item = Node>) -> Node {
    let mut joined = vec![node(at, Kind::Text, "", [])];
    for piece in pieces {
        match joined.last_mut().filter(|_| piece.kind == Kind::Text) {
            Some(last) => {
                last.text += &piece.text;
                last.children.extend_from_slice(&piece.children);
            }
            None => joined.extend([piece, node(at, Kind::Text, "", [])]),
        }
    }
    if joined.len() == 1 && prefix.is_empty() { joined.remove(0) } else { node(at, Kind::Template, prefix, joined) }
}

/// `@pytest.fixture()` is `@pytest.fixture`, and linters turn one into the other. So it is with marks.
fn without_empty_call(decorator: Node) -> Node {
    let is_optional = matches!(decorator.callee().steps()[..], ["pytest", "fixture"] | ["pytest", "mark", _, ..]);
    if is_optional && decorator.arguments().is_empty() { decorator.callee().clone() } else { decorator }
}
