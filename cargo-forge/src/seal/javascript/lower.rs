//! Parses with oxc, and converts expressions and patterns to the canonical tree.

use crate::error::{Error, Result};
use crate::paths;
use crate::seal::core::{Depth, Kind, Node, among};
use crate::syntax::{line_at, with_stack_for};
use oxc_allocator::Allocator;
use oxc_ast::ast::{
    Argument, ArrayExpressionElement, AssignmentTarget, AssignmentTargetMaybeDefault, AssignmentTargetProperty,
    BindingPattern, CallExpression, ChainElement, Expression, FormalParameters, Function, MemberExpression,
    ObjectPropertyKind, PropertyKey, PropertyKind, SimpleAssignmentTarget, TemplateLiteral,
};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType};

/// Tags whose templates prettier lays out again, so that their white space says nothing.
const REFORMATTED_TAGS: &str = "each for css keyframes createGlobalStyle styled gql graphql html markdown md";

/// Parses a program, or a JSON document as a program of one expression.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    let (typescript, javascript) = (SourceType::ts().with_unambiguous(true), SourceType::unambiguous().with_jsx(true));
    let dialects = match paths::extension(file) {
        "ts" | "mts" | "cts" => vec![typescript, typescript.with_module(true)],
        "tsx" => vec![typescript.with_jsx(true), typescript.with_jsx(true).with_module(true)],
        _ => vec![javascript, javascript.with_module(true), typescript.with_jsx(true)],
    };
    with_stack_for(file, text, || {
        let error = match parse_as(file, text, dialects[0], true) {
            Ok(tree) => return Ok(tree),
            Err(error) => error,
        };
        // Runners do not check types or every syntax rule, so fall back on a lenient parse.
        let attempts = [true, false].into_iter().flat_map(|is_strict| dialects.iter().map(move |it| (*it, is_strict)));
        let parse = |text: &str| {
            attempts.clone().find_map(|(dialect, is_strict)| parse_as(file, text, dialect, is_strict).ok())
        };
        parse(text)
            .or_else(|| parse(&super::flow::without_types(file, text).filter(|_| dialects[0].is_javascript())?))
            .ok_or(error)
    })
}

fn parse_as(file: &str, text: &str, dialect: SourceType, is_strict: bool) -> Result<Node> {
    let (allocator, lowering) = (Allocator::default(), Lowering { text, depth: Depth::default() });
    let options = ParseOptions {
        allow_return_outside_function: true,
        allow_v8_intrinsics: true,
        preserve_parens: false,
        ..ParseOptions::default()
    };
    let parser = Parser::new(&allocator, text, dialect).with_options(options);
    let lowered = if matches!(paths::extension(file), "json" | "jsonc") {
        let statement =
            |value| node(&value, Kind::Block, "", [node(&value, Kind::Statement, "", [lowering.lower(&value)])]);
        parser.parse_expression().map(statement)
    } else {
        let parsed = parser.parse();
        match !(parsed.panicked || is_strict && parsed.diagnostics.has_errors()) {
            true => Ok(lowering.block(&parsed.program, &parsed.program.directives, &parsed.program.body)),
            false => Err(parsed.diagnostics),
        }
    };
    lowering.depth.check(file, text)?;
    lowered.map_err(|diagnostics| {
        let cause = diagnostics.errors().next();
        let offset = cause.and_then(|cause| Some(cause.labels.first()?.offset())).unwrap_or(0);
        Error::syntax(file, line_at(text, offset as usize), cause.map_or("unexpected syntax", |cause| &cause.message))
    })
}

pub(super) fn node(at: &impl GetSpan, kind: Kind, text: &str, children: impl IntoIterator<Item = Node>) -> Node {
    Node::new(kind, text, children.into_iter().collect(), at.span().start as usize..at.span().end as usize)
}

/// The state of one file's conversion.
pub(super) struct Lowering<'a> {
    text: &'a str,
    depth: Depth,
}

impl Lowering<'_> {
    pub(super) fn source(&self, at: &impl GetSpan) -> &str {
        at.span().source_text(self.text)
    }

    pub(super) fn nested(&self, at: &impl GetSpan, lower: impl FnOnce() -> Node) -> Node {
        let span = at.span().start as usize..at.span().end as usize;
        self.depth.enter(&span).map_or_else(|too_deep| too_deep, |()| self.depth.leave(lower()))
    }

    pub(super) fn lower(&self, at: &Expression<'_>) -> Node {
        self.nested(at, || self.expression(at))
    }

    pub(super) fn all<'e>(&self, values: impl IntoIterator<Item = &'e Expression<'e>>) -> Vec<Node> {
        values.into_iter().map(|value| self.lower(value)).collect()
    }

    fn expression(&self, at: &Expression<'_>) -> Node {
        let make = |kind, text: &str, children: Vec<Node>| node(at, kind, text, children);
        let of = |kind, text: &str, children: &[&Expression<'_>]| {
            make(kind, text, children.iter().map(|it| self.lower(it)).collect())
        };
        let word = |text: &str| of(Kind::Token, text, &[]);
        match at {
            Expression::Identifier(it) => of(Kind::Name, &it.name, &[]),
            Expression::StringLiteral(it) => of(Kind::Text, &well_formed(&it.value, it.lone_surrogates), &[]),
            Expression::NumericLiteral(it) => of(Kind::Number, &it.value.to_string(), &[]),
            Expression::BigIntLiteral(it) => of(Kind::Number, &format!("{}n", it.value), &[]),
            Expression::RegExpLiteral(it) => {
                make(Kind::Other, "//", vec![word(&it.regex.pattern.text), word(&it.regex.flags.to_string())])
            }
            Expression::BooleanLiteral(it) => word(if it.value { "true" } else { "false" }),
            Expression::NullLiteral(_) => word("null"),
            Expression::ThisExpression(_) => word("this"),
            Expression::Super(_) => word("super"),
            Expression::ImportMeta(_) => word("import.meta"),
            Expression::NewTarget(_) => word("new.target"),
            Expression::TemplateLiteral(it) => self.template(it, None),
            Expression::TaggedTemplateExpression(it) => {
                let tag = self.lower(&it.tag);
                make(Kind::Call, "`", vec![tag.clone(), self.template(&it.quasi, Some(&tag))])
            }
            Expression::ArrayExpression(it) => {
                let elements = it.elements.iter().map(|element| match element {
                    ArrayExpressionElement::SpreadElement(it) => {
                        node(element, Kind::Spread, "", [self.lower(&it.argument)])
                    }
                    ArrayExpressionElement::Elision(_) => node(element, Kind::Absent, "", []),
                    _ => self.lower(element.to_expression()),
                });
                make(Kind::List, "", elements.collect())
            }
            Expression::ObjectExpression(it) => {
                make(Kind::Map, "", it.properties.iter().map(|it| self.property(it)).collect())
            }
            Expression::CallExpression(it) => self.call(it),
            Expression::NewExpression(it) => {
                make(Kind::Call, "new", self.arguments(self.lower(&it.callee), &it.arguments))
            }
            Expression::V8IntrinsicExpression(it) => {
                make(Kind::Call, "%", self.arguments(word(&it.name.name), &it.arguments))
            }
            Expression::ImportExpression(it) => {
                make(Kind::Call, "", [vec![word("import"), self.lower(&it.source)], self.all(&it.options)].concat())
            }
            Expression::ChainExpression(it) => match &it.expression {
                ChainElement::CallExpression(it) => self.call(it),
                ChainElement::TSNonNullExpression(it) => self.lower(&it.expression),
                member => self.member(member.to_member_expression()),
            },
            Expression::FunctionExpression(it) => self.function(it, Kind::Lambda).unwrap_or_else(|| word("function")),
            Expression::ArrowFunctionExpression(it) => {
                let body = match &it.body {
                    oxc_ast::ast::ArrowFunctionBody::FunctionBody(body) => {
                        self.block(&**body, &body.directives, &body.statements)
                    }
                    value => node(
                        value,
                        Kind::Block,
                        "",
                        [node(value, Kind::Jump, "return", [self.lower(value.to_expression())])],
                    ),
                };
                let modifiers = make(Kind::Group, "", vec![word(if it.r#async { "async =>" } else { "=>" })]);
                make(Kind::Lambda, "", vec![modifiers, self.parameters(&it.params), body])
            }
            Expression::ClassExpression(it) => make(Kind::Other, "class", vec![self.class(it)]),
            Expression::AssignmentExpression(it) if it.operator.is_assign() => make(
                Kind::Assign,
                "",
                vec![node(&it.left, Kind::Target, "", [self.target(&it.left)]), self.lower(&it.right)],
            ),
            Expression::AssignmentExpression(it) => {
                make(Kind::Update, it.operator.as_str(), vec![self.target(&it.left), self.lower(&it.right)])
            }
            Expression::UpdateExpression(it) => {
                let sign = format!("{}{}", if it.prefix { "" } else { "_" }, it.operator.as_str());
                make(Kind::Update, &sign, vec![self.place(&it.argument)])
            }
            Expression::UnaryExpression(it) => of(Kind::Unary, it.operator.as_str(), &[&it.argument]),
            Expression::AwaitExpression(it) => of(Kind::Unary, "await", &[&it.argument]),
            Expression::YieldExpression(it) => {
                make(Kind::Unary, if it.delegate { "yield*" } else { "yield" }, self.all(&it.argument))
            }
            Expression::BinaryExpression(it) => of(Kind::Binary, it.operator.as_str(), &[&it.left, &it.right]),
            Expression::LogicalExpression(it) => {
                lean_left(of(Kind::Binary, it.operator.as_str(), &[&it.left, &it.right]))
            }
            Expression::PrivateInExpression(it) => {
                make(Kind::Binary, "in", vec![word(self.source(&it.left)), self.lower(&it.right)])
            }
            Expression::ConditionalExpression(it) => of(Kind::Choice, "", &[&it.test, &it.consequent, &it.alternate]),
            Expression::SequenceExpression(it) => make(Kind::Other, ",", self.all(&it.expressions)),
            Expression::JSXElement(it) => self.element(it),
            Expression::JSXFragment(it) => self.fragment(it),
            Expression::ParenthesizedExpression(_)
            | Expression::TSAsExpression(_)
            | Expression::TSSatisfiesExpression(_)
            | Expression::TSTypeAssertion(_)
            | Expression::TSNonNullExpression(_)
            | Expression::TSInstantiationExpression(_) => self.lower(at.get_inner_expression()),
            Expression::ComputedMemberExpression(_)
            | Expression::StaticMemberExpression(_)
            | Expression::PrivateFieldExpression(_) => self.member(at.to_member_expression()),
        }
    }

    /// Parentheses only group, except that they end an optional chain: `(a?.b).c` throws where `a?.b.c` does not.
    fn link(&self, object: &Expression<'_>, is_optional: bool) -> Node {
        let ends_a_chain = !is_optional && matches!(object.get_inner_expression(), Expression::ChainExpression(_));
        if ends_a_chain { node(object, Kind::Other, "()", [self.lower(object)]) } else { self.lower(object) }
    }

    fn member(&self, at: &MemberExpression<'_>) -> Node {
        let (object, mark) =
            (self.link(at.object(), at.optional()), at.optional().then(|| node(at, Kind::Token, "?.", [])));
        let named = |name: &str| node(at, Kind::Member, name, [object.clone()].into_iter().chain(mark.clone()));
        match at {
            MemberExpression::StaticMemberExpression(it) => named(&it.property.name),
            MemberExpression::PrivateFieldExpression(it) => named(&format!("\0#{}", it.field.name)),
            MemberExpression::ComputedMemberExpression(it) => match self.lower(&it.expression) {
                index if index.kind == Kind::Text => named(&index.text),
                index => node(at, Kind::Index, "", [object.clone(), index].into_iter().chain(mark.clone())),
            },
        }
    }

    fn call(&self, at: &CallExpression<'_>) -> Node {
        let callee = self.link(&at.callee, at.optional);
        node(at, Kind::Call, if at.optional { "?." } else { "" }, self.arguments(callee, &at.arguments))
    }

    fn arguments(&self, callee: Node, arguments: &[Argument<'_>]) -> Vec<Node> {
        let arguments = arguments.iter().map(|argument| match argument {
            Argument::SpreadElement(it) => node(argument, Kind::Spread, "", [self.lower(&it.argument)]),
            _ => self.lower(argument.to_expression()),
        });
        [callee].into_iter().chain(arguments).collect()
    }

    fn property(&self, at: &ObjectPropertyKind<'_>) -> Node {
        let it = match at {
            ObjectPropertyKind::SpreadProperty(it) => return node(at, Kind::Spread, "", [self.lower(&it.argument)]),
            ObjectPropertyKind::ObjectProperty(it) => it,
        };
        let word = match it.kind {
            PropertyKind::Get => "get",
            PropertyKind::Set => "set",
            PropertyKind::Init if it.method => "method",
            PropertyKind::Init => "",
        };
        node(at, Kind::Pair, word, [self.key(&it.key, it.computed), self.lower(&it.value)])
    }

    /// A key is text, with or without quotes.
    pub(super) fn key(&self, at: &PropertyKey<'_>, is_computed: bool) -> Node {
        match at {
            PropertyKey::StaticIdentifier(it) => node(at, Kind::Text, &it.name, []),
            PropertyKey::PrivateIdentifier(it) => node(at, Kind::Token, &it.name, []),
            _ if is_computed => node(at, Kind::Group, "", [self.lower(at.to_expression())]),
            _ => node(at, Kind::Text, &self.lower(at.to_expression()).text, []),
        }
    }

    /// A tag sees the raw text. Without one, only the value matters.
    fn template(&self, at: &TemplateLiteral<'_>, tag: Option<&Node>) -> Node {
        let names = tag.map(|tag| tag.callee().steps()).unwrap_or_default();
        let is_reformatted =
            [names.first(), names.last()].into_iter().flatten().any(|name| among(REFORMATTED_TAGS, name));
        let mut pieces = Vec::new();
        for (index, piece) in at.quasis.iter().enumerate() {
            let text = match piece.value.cooked.filter(|_| tag.is_none()) {
                Some(value) => well_formed(&value, piece.lone_surrogates),
                None if is_reformatted => piece.value.raw.split_whitespace().collect(),
                None => piece.value.raw.to_string(),
            };
            pieces.push(node(at, Kind::Text, &text, []));
            pieces.extend(self.all(at.expressions.get(index)));
        }
        if pieces.len() == 1 && tag.is_none() { pieces.remove(0) } else { node(at, Kind::Template, "", pieces) }
    }

    /// Nothing for a signature without a body.
    pub(super) fn function(&self, at: &Function<'_>, kind: Kind) -> Option<Node> {
        let body = at.body.as_deref()?;
        let modifiers = [("async", at.r#async), ("*", at.generator)].into_iter().filter(|(_, holds)| *holds);
        let modifiers = node(at, Kind::Group, "", modifiers.map(|(word, _)| node(at, Kind::Token, word, [])));
        let parts = [modifiers, self.parameters(&at.params), self.block(body, &body.directives, &body.statements)];
        Some(node(at, kind, at.id.as_ref().map_or("", |id| id.name.as_str()), parts))
    }

    fn parameters(&self, at: &FormalParameters<'_>) -> Node {
        let plain = at.items.iter().map(|it| {
            let declares_property = it.accessibility.is_some() || it.readonly || it.r#override;
            let mut more = self.all(it.initializer.as_deref());
            more.extend(declares_property.then(|| node(it, Kind::Token, "this.", [])));
            more.extend(self.decorators(&it.decorators).into_iter().map(|value| node(it, Kind::Unary, "@", [value])));
            with_default(it, self.pattern(&it.pattern), more)
        });
        let rest = at.rest.iter().map(|it| node(&**it, Kind::Spread, "", [self.pattern(&it.rest.argument)]));
        node(at, Kind::Group, "", plain.chain(rest).map(|it| it.replaced(Kind::Target, "", vec![it.clone()])))
    }

    pub(super) fn pattern(&self, at: &BindingPattern<'_>) -> Node {
        let spread = |rest: &BindingPattern<'_>| node(rest, Kind::Spread, "", [self.pattern(rest)]);
        self.nested(at, || match at {
            BindingPattern::BindingIdentifier(it) => node(at, Kind::Name, &it.name, []),
            BindingPattern::AssignmentPattern(it) => with_default(at, self.pattern(&it.left), self.all([&it.right])),
            BindingPattern::ArrayPattern(it) => {
                let elements = it
                    .elements
                    .iter()
                    .map(|it| it.as_ref().map_or_else(|| node(at, Kind::Absent, "", []), |it| self.pattern(it)));
                node(at, Kind::List, "", elements.chain(it.rest.iter().map(|it| spread(&it.argument))))
            }
            BindingPattern::ObjectPattern(it) => {
                let pairs = it
                    .properties
                    .iter()
                    .map(|it| node(it, Kind::Pair, "", [self.key(&it.key, it.computed), self.pattern(&it.value)]));
                node(at, Kind::Map, "", pairs.chain(it.rest.iter().map(|it| spread(&it.argument))))
            }
        })
    }

    /// The left side of an assignment.
    pub(super) fn target(&self, at: &AssignmentTarget<'_>) -> Node {
        let spread = |rest: &AssignmentTarget<'_>| node(rest, Kind::Spread, "", [self.target(rest)]);
        let element = |it: &AssignmentTargetMaybeDefault<'_>| match it {
            AssignmentTargetMaybeDefault::AssignmentTargetWithDefault(it) => {
                with_default(&**it, self.target(&it.binding), self.all([&it.init]))
            }
            _ => self.target(it.to_assignment_target()),
        };
        self.nested(at, || match at {
            AssignmentTarget::ArrayAssignmentTarget(it) => {
                let elements =
                    it.elements.iter().map(|it| it.as_ref().map_or_else(|| node(at, Kind::Absent, "", []), element));
                node(at, Kind::List, "", elements.chain(it.rest.iter().map(|it| spread(&it.target))))
            }
            AssignmentTarget::ObjectAssignmentTarget(it) => {
                let pairs = it.properties.iter().map(|property| match property {
                    AssignmentTargetProperty::AssignmentTargetPropertyIdentifier(it) => {
                        let [key, name] =
                            [Kind::Text, Kind::Name].map(|kind| node(&it.binding, kind, &it.binding.name, []));
                        node(property, Kind::Pair, "", [key, with_default(property, name, self.all(&it.init))])
                    }
                    AssignmentTargetProperty::AssignmentTargetPropertyProperty(it) => {
                        node(property, Kind::Pair, "", [self.key(&it.name, it.computed), element(&it.binding)])
                    }
                });
                node(at, Kind::Map, "", pairs.chain(it.rest.iter().map(|it| spread(&it.target))))
            }
            _ => self.place(at.to_simple_assignment_target()),
        })
    }

    fn place(&self, at: &SimpleAssignmentTarget<'_>) -> Node {
        match (at, at.get_expression()) {
            (SimpleAssignmentTarget::AssignmentTargetIdentifier(it), _) => node(at, Kind::Name, &it.name, []),
            (_, Some(typed)) => self.lower(typed),
            _ => self.member(at.to_member_expression()),
        }
    }
}

/// The parser writes a lone surrogate as U+FFFD and its number. Here each gets a private-use character of its own.
fn well_formed(value: &str, has_lone_surrogates: bool) -> String {
    let mut pieces = value.splitn(if has_lone_surrogates { usize::MAX } else { 1 }, char::REPLACEMENT_CHARACTER);
    let mut text = pieces.next().unwrap_or("").to_owned();
    for (number, rest) in pieces.filter_map(|piece| piece.split_at_checked(4)) {
        let unit = u32::from_str_radix(number, 16).unwrap_or(0xfffd);
        text.extend(char::from_u32(unit).or(char::from_u32(0x10_0000 + unit)).into_iter().chain(rest.chars()));
    }
    text
}

fn with_default(at: &impl GetSpan, pattern: Node, more: Vec<Node>) -> Node {
    if more.is_empty() { pattern } else { node(at, Kind::Default, "", [pattern].into_iter().chain(more)) }
}

/// `a && (b && c)` becomes `(a && b) && c`, as a formatter writes it.
fn lean_left(node: Node) -> Node {
    let [left, right] = &node.children[..] else { return node };
    match &right.children[..] {
        [middle, last] if right.is(Kind::Binary, &node.text) => {
            node.holding(vec![lean_left(node.holding(vec![left.clone(), middle.clone()])), last.clone()])
        }
        _ => node,
    }
}
