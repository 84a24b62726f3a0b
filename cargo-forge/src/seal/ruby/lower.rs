//! Converts Prism's syntax tree to the canonical one.

use crate::error::{Error, Result};
use crate::seal::core::{Depth, Kind, Node};
use crate::syntax::line_at;
use ruby_prism::{ArgumentsNode, CallNode, Location, Node as Ruby, NodeList, StatementsNode};
use std::cell::RefCell;
use std::collections::HashMap;

/// The statements of a file, as one block.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    let options = ruby_prism::Options::default().partial_script(true).build();
    let parsed = ruby_prism::parse_with_options(text.as_bytes(), &options);
    if let Some(error) = parsed.errors().next() {
        return Err(Error::syntax(file, line_at(text, error.location().start() as usize), utf8(error.message())));
    }
    let lowering = Lowering { depth: Depth::default(), frames: RefCell::new(vec![Frame::default()]) };
    let root = parsed.node();
    let mut program = lowering.body(&root.location(), root.as_program_node().map(|it| it.statements().as_node()));
    lowering.depth.check(file, text)?;
    // The magic comment changes what every string of the file means, unless it names the default.
    let magic = parsed.magic_comments().filter(|comment| comment.key().to_ascii_lowercase().ends_with(b"coding"));
    let encoding = magic.map(|comment| utf8(comment.value()).to_lowercase()).next().filter(|name| name != "utf-8");
    let first_line = 0..text.find('\n').unwrap_or(0);
    program
        .children
        .splice(0..0, encoding.map(|it| Node::new(Kind::Other, format!("encoding {it}"), Vec::new(), first_line)));
    program
        .children
        .extend(parsed.data_loc().map(|at| node(&at, Kind::Other, "__END__", [string(&at, at.as_slice())])));
    Ok(program)
}

fn utf8(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn node(at: &Location<'_>, kind: Kind, text: &str, children: impl IntoIterator<Item = Node>) -> Node {
    let children: Vec<Node> = children.into_iter().collect();
    // A heredoc's text lies beyond the expression that it belongs to.
    let end = children.iter().map(|child| child.span.end).fold(at.end() as usize, usize::max);
    Node::new(kind, text, children, at.start() as usize..end)
}

fn absent(at: &Location<'_>) -> Node {
    node(at, Kind::Absent, "", [])
}

fn send(at: &Location<'_>, receiver: Node, name: &str, arguments: Vec<Node>, block: Node) -> Node {
    node(at, Kind::Send, name, [receiver, node(at, Kind::Group, "", arguments), block])
}

fn string(at: &Location<'_>, bytes: &[u8]) -> Node {
    match std::str::from_utf8(bytes) {
        Ok(text) => node(at, Kind::Text, text, []),
        Err(_) => node(at, Kind::Bytes, &bytes.escape_ascii().to_string(), []),
    }
}

fn ending_at(mut literal: Node, closing: Option<Location<'_>>) -> Node {
    let end = closing.map_or(0, |it| it.start() as usize + it.as_slice().trim_ascii_end().len());
    literal.span.end = literal.span.end.max(end);
    literal
}

/// Returns the value of the first case whose conversion of the node succeeds.
macro_rules! cases {
    ($node:ident; $($($conversion:ident)|+ ($it:pat) => $value:expr,)*) => {
        $(cases!(@each $node, $it, $value, $($conversion)+);)*
    };
    (@each $node:ident, $it:pat, $value:expr, $($conversion:ident)+) => {
        $(if let Some($it) = $node.$conversion() { return Some($value); })+
    };
}

#[derive(Default)]
struct Frame {
    locals: HashMap<Vec<u8>, usize>,
    /// A block sees the variables around it; a method or class body does not.
    is_block: bool,
}

struct Lowering {
    depth: Depth,
    frames: RefCell<Vec<Frame>>,
}

impl Lowering {
    fn lower(&self, ruby: &Ruby<'_>) -> Node {
        let at = &ruby.location();
        self.depth.enter(&(at.start() as usize..at.end() as usize)).map_or_else(
            |too_deep| too_deep,
            |()| {
                let lowered =
                    self.value(ruby, at).or_else(|| self.assignment(ruby, at)).or_else(|| self.control(ruby, at));
                // Any other node has no children, like `nil` and `redo`, and is identified by its text.
                let lowered = lowered.or_else(|| self.definition(ruby, at)).or_else(|| self.pattern(ruby, at));
                self.depth.leave(lowered.unwrap_or_else(|| node(at, Kind::Other, &utf8(at.as_slice()), [])))
            },
        )
    }

    fn optional(&self, at: &Location<'_>, ruby: Option<Ruby<'_>>) -> Node {
        ruby.map_or_else(|| absent(at), |ruby| self.lower(&ruby))
    }

    fn all(&self, list: &NodeList<'_>) -> Vec<Node> {
        list.iter().map(|ruby| self.lower(&ruby)).collect()
    }

    /// Keyword arguments stand among the others, each as a pair.
    fn arguments(&self, arguments: Option<ArgumentsNode<'_>>) -> Vec<Node> {
        let lower = |it: Ruby<'_>| {
            it.as_keyword_hash_node().map_or_else(|| vec![self.lower(&it)], |it| self.all(&it.elements()))
        };
        arguments.map(|it| it.arguments().iter().flat_map(lower).collect()).unwrap_or_default()
    }

    fn statements(&self, at: &Location<'_>, statements: Option<StatementsNode<'_>>) -> Node {
        self.body(at, statements.map(|it| it.as_node()))
    }

    /// A block of statements. An empty one is at the end of `at`.
    fn body(&self, at: &Location<'_>, body: Option<Ruby<'_>>) -> Node {
        let Some(body) = body else {
            return Node::new(Kind::Block, "", Vec::new(), at.end() as usize..at.end() as usize);
        };
        let all = body.as_statements_node().map_or_else(|| vec![self.lower(&body)], |it| self.all(&it.body()));
        let mut block = node(&body.location(), Kind::Block, "", all);
        if matches!(&block.children[..], [only] if only.kind == Kind::Block) {
            block = block.children.remove(0);
        }
        // Prism starts a body with a `rescue` where its method or block starts.
        block.span.start = block.children.first().map_or(block.span.start, |first| first.span.start);
        block
    }

    fn in_frame<T>(&self, is_block: bool, content: impl FnOnce() -> T) -> T {
        self.frames.borrow_mut().push(Frame { is_block, ..Frame::default() });
        let lowered = content();
        self.frames.borrow_mut().pop();
        lowered
    }

    /// A local variable. A parameter, or a name that is not in sight, is declared here.
    fn local(&self, at: &Location<'_>, name: &[u8], is_parameter: bool) -> Node {
        let mut frames = self.frames.borrow_mut();
        let outermost = frames.iter().rposition(|frame| !frame.is_block || is_parameter).unwrap_or(0);
        let known = frames[outermost..].iter().rev().find_map(|frame| frame.locals.get(name).copied());
        let binding =
            known.or_else(|| Some(*frames.last_mut()?.locals.entry(name.to_vec()).or_insert(at.start() as usize)));
        node(at, Kind::Name, &utf8(name), []).bound_at(binding)
    }

    fn receiver(&self, at: &Location<'_>, receiver: Option<Ruby<'_>>, is_safe: bool) -> Node {
        let receiver = self.optional(at, receiver);
        if is_safe { node(at, Kind::Other, "&.", [receiver]) } else { receiver }
    }

    /// `block` is written out, or passed with `&`.
    fn with_block(
        &self,
        at: &Location<'_>,
        receiver: Node,
        name: &str,
        mut arguments: Vec<Node>,
        block: Option<Ruby<'_>>,
    ) -> Node {
        let mut block = self.optional(at, block);
        if block.is(Kind::Spread, "&") {
            arguments.push(std::mem::replace(&mut block, absent(at)));
        }
        send(at, receiver, name, arguments, block)
    }

    fn call(&self, at: &Location<'_>, call: &CallNode<'_>) -> Node {
        let (receiver, name) =
            (self.receiver(at, call.receiver(), call.is_safe_navigation()), utf8(call.name().as_slice()));
        let mut arguments = self.arguments(call.arguments());
        match arguments.pop_if(|_| call.is_attribute_write()) {
            Some(value) => {
                let target = self.with_block(at, receiver, name.trim_end_matches('='), arguments, call.block());
                node(at, Kind::Assign, "=", [target, value])
            }
            None => self.with_block(at, receiver, &name, arguments, call.block()),
        }
    }

    /// The text and the interpolations of a literal, with neighbouring text joined.
    fn template(&self, at: &Location<'_>, parts: &NodeList<'_>) -> Node {
        let mut pieces: Vec<Node> = Vec::new();
        let flat = |part: Node| if part.kind == Kind::Template { part.children.clone() } else { vec![part] };
        for piece in self.all(parts).into_iter().flat_map(flat).filter(|piece| !piece.is(Kind::Text, "")) {
            match pieces.last_mut().filter(|last| last.kind == Kind::Text && piece.kind == Kind::Text) {
                Some(last) => last.text += &piece.text,
                None => pieces.push(piece),
            }
        }
        match &pieces[..] {
            [] => string(at, b""),
            [only] if only.kind == Kind::Text => string(at, only.text.as_bytes()),
            _ => node(at, Kind::Template, "", pieces),
        }
    }

    fn value(&self, ruby: &Ruby<'_>, at: &Location<'_>) -> Option<Node> {
        let make = |kind, text: &str, children: Vec<Node>| node(at, kind, text, children);
        let own = |kind| make(kind, &utf8(at.as_slice()), Vec::new());
        let operation = |left: Ruby<'_>, sign: &str, right: Option<Ruby<'_>>| {
            send(at, self.lower(&left), sign, Vec::from_iter(right.map(|it| self.lower(&it))), absent(at))
        };
        let symbol = |text: Node| {
            if text.kind == Kind::Text {
                make(Kind::Symbol, &text.text, Vec::new())
            } else {
                make(Kind::Other, ":", vec![text])
            }
        };
        let pattern = |mut text: Node, closing: Location<'_>| {
            for piece in if text.kind == Kind::Text { std::slice::from_mut(&mut text) } else { &mut text.children[..] }
            {
                piece.text = piece.text.replace("\\/", "/");
            }
            make(Kind::Other, &format!("/{}", utf8(closing.as_slice().get(1..).unwrap_or_default())), vec![text])
        };
        cases! { ruby;
            as_call_node(it) => self.call(at, &it),
            as_string_node(it) => ending_at(string(at, it.unescaped()), it.closing_loc()),
            as_symbol_node(it) => symbol(string(at, it.unescaped())),
            as_local_variable_read_node | as_local_variable_target_node(it) => self.local(at, it.name().as_slice(), false),
            as_constant_read_node | as_constant_target_node(it) => make(Kind::Constant, &utf8(it.name().as_slice()), Vec::new()),
            as_constant_path_node | as_constant_path_target_node(it) => {
                make(Kind::Constant, &utf8(it.name_loc().as_slice()), vec![self.optional(at, it.parent())])
            },
            as_instance_variable_read_node | as_instance_variable_target_node | as_class_variable_read_node
            | as_class_variable_target_node | as_global_variable_read_node | as_global_variable_target_node(_) => own(Kind::Variable),
            as_integer_node | as_float_node(_) => make(Kind::Number, &utf8(at.as_slice()).replace('_', "").to_lowercase(), Vec::new()),
            as_array_node(it) => make(Kind::List, "", self.all(&it.elements())),
            as_hash_node | as_keyword_hash_node(it) => make(Kind::Map, "", self.all(&it.elements())),
            as_assoc_node(it) => make(Kind::Pair, "", vec![self.lower(&it.key()), self.lower(&it.value())]),
            as_implicit_node(it) => self.lower(&it.value()),
            as_block_node | as_lambda_node(it) => {
                let (parameters, body) = self.in_frame(true, || (self.optional(at, it.parameters()), self.body(at, it.body())));
                let parameters = if parameters.kind == Kind::Group { parameters } else { make(Kind::Group, "", Vec::new()) };
                let block = make(Kind::Lambda, "", vec![absent(at), parameters, body]);
                if ruby.as_lambda_node().is_some() { send(at, absent(at), "lambda", Vec::new(), block) } else { block }
            },
            as_interpolated_string_node(it) => ending_at(self.template(at, &it.parts()), it.closing_loc()),
            as_interpolated_symbol_node(it) => symbol(self.template(at, &it.parts())),
            as_embedded_statements_node(it) => make(Kind::Group, "", self.statements(at, it.statements()).children.clone()),
            as_embedded_variable_node(it) => make(Kind::Group, "", vec![self.lower(&it.variable())]),
            as_regular_expression_node | as_match_last_line_node(it) => pattern(string(at, it.unescaped()), it.closing_loc()),
            as_interpolated_regular_expression_node | as_interpolated_match_last_line_node(it) => {
                pattern(self.template(at, &it.parts()), it.closing_loc())
            },
            as_x_string_node(it) => make(Kind::Other, "`", vec![ending_at(string(at, it.unescaped()), Some(it.closing_loc()))]),
            as_interpolated_x_string_node(it) => {
                make(Kind::Other, "`", vec![ending_at(self.template(at, &it.parts()), Some(it.closing_loc()))])
            },
            as_and_node(it) => operation(it.left(), "&&", Some(it.right())),
            as_or_node(it) => operation(it.left(), "||", Some(it.right())),
            as_defined_node(it) => operation(it.value(), "defined?", None),
            as_range_node | as_flip_flop_node(it) => {
                make(Kind::Other, &utf8(it.operator_loc().as_slice()), vec![self.optional(at, it.left()), self.optional(at, it.right())])
            },
            as_splat_node(it) => make(Kind::Spread, "*", vec![self.optional(at, it.expression())]),
            as_assoc_splat_node(it) => make(Kind::Spread, "**", vec![self.optional(at, it.value())]),
            as_block_argument_node(it) => make(Kind::Spread, "&", vec![self.optional(at, it.expression())]),
            as_parentheses_node(it) => unwrapped(self.body(at, it.body())),
            // Without parentheses, `super` passes the method's own arguments on.
            as_forwarding_super_node(it) => self.with_block(at, absent(at), "super", Vec::new(), it.block().map(|it| it.as_node())),
            as_super_node(it) => self.with_block(at, absent(at), "super()", self.arguments(it.arguments()), it.block()),
            as_yield_node(it) => make(Kind::Other, "yield", self.arguments(it.arguments())),
            as_match_write_node(it) => self.call(at, &it.call()),
        }
        None
    }

    fn assignment(&self, ruby: &Ruby<'_>, at: &Location<'_>) -> Option<Node> {
        let assign = |target: Node, sign: Location<'_>, value: Ruby<'_>| {
            node(at, Kind::Assign, &utf8(sign.as_slice()), [target, self.lower(&value)])
        };
        let variable = |name: Location<'_>| match name.as_slice() {
            [b'@' | b'$', ..] => node(&name, Kind::Variable, &utf8(name.as_slice()), []),
            text if utf8(text).starts_with(char::is_uppercase) => node(&name, Kind::Constant, &utf8(text), []),
            text => self.local(&name, text, false),
        };
        let attribute = |receiver, is_safe, name: &[u8]| {
            send(at, self.receiver(at, receiver, is_safe), utf8(name).trim_end_matches('='), Vec::new(), absent(at))
        };
        let element =
            |receiver, arguments| send(at, self.optional(at, receiver), "[]", self.arguments(arguments), absent(at));
        let targets = |lefts, rest: Option<Ruby<'_>>, rights| {
            node(
                at,
                Kind::Tuple,
                "",
                [self.all(&lefts), Vec::from_iter(rest.map(|it| self.lower(&it))), self.all(&rights)].concat(),
            )
        };
        cases! { ruby;
            as_local_variable_write_node | as_local_variable_or_write_node | as_local_variable_and_write_node
            | as_instance_variable_write_node | as_instance_variable_or_write_node | as_instance_variable_and_write_node
            | as_class_variable_write_node | as_class_variable_or_write_node | as_class_variable_and_write_node
            | as_global_variable_write_node | as_global_variable_or_write_node | as_global_variable_and_write_node
            | as_constant_write_node | as_constant_or_write_node | as_constant_and_write_node(it) => {
                assign(variable(it.name_loc()), it.operator_loc(), it.value())
            },
            as_local_variable_operator_write_node | as_instance_variable_operator_write_node | as_class_variable_operator_write_node
            | as_global_variable_operator_write_node | as_constant_operator_write_node(it) => {
                assign(variable(it.name_loc()), it.binary_operator_loc(), it.value())
            },
            as_constant_path_write_node | as_constant_path_or_write_node | as_constant_path_and_write_node(it) => {
                assign(self.lower(&it.target().as_node()), it.operator_loc(), it.value())
            },
            as_constant_path_operator_write_node(it) => assign(self.lower(&it.target().as_node()), it.binary_operator_loc(), it.value()),
            as_call_or_write_node | as_call_and_write_node(it) => {
                assign(attribute(it.receiver(), it.is_safe_navigation(), it.read_name().as_slice()), it.operator_loc(), it.value())
            },
            as_call_operator_write_node(it) => {
                assign(attribute(it.receiver(), it.is_safe_navigation(), it.read_name().as_slice()), it.binary_operator_loc(), it.value())
            },
            as_index_or_write_node | as_index_and_write_node(it) => assign(element(it.receiver(), it.arguments()), it.operator_loc(), it.value()),
            as_index_operator_write_node(it) => assign(element(it.receiver(), it.arguments()), it.binary_operator_loc(), it.value()),
            as_call_target_node(it) => attribute(Some(it.receiver()), it.is_safe_navigation(), it.name().as_slice()),
            as_index_target_node(it) => element(Some(it.receiver()), it.arguments()),
            as_multi_write_node(it) => assign(targets(it.lefts(), it.rest(), it.rights()), it.operator_loc(), it.value()),
            as_multi_target_node(it) => targets(it.lefts(), it.rest(), it.rights()),
            as_shareable_constant_node(it) => self.lower(&it.write()),
        }
        None
    }

    fn control(&self, ruby: &Ruby<'_>, at: &Location<'_>) -> Option<Node> {
        let other = |word: &str, children: Vec<Node>| node(at, Kind::Other, word, children);
        let otherwise =
            |clause: Option<ruby_prism::ElseNode<'_>>| self.statements(at, clause.and_then(|it| it.statements()));
        cases! { ruby;
            as_if_node(it) => {
                let rest = it.subsequent().and_then(|rest| rest.as_else_node().map_or(Some(rest), |it| it.statements().map(|it| it.as_node())));
                node(at, Kind::If, "", [self.lower(&it.predicate()), self.statements(at, it.statements()), self.body(at, rest)])
            },
            as_unless_node(it) => {
                let condition = send(&it.predicate().location(), self.lower(&it.predicate()), "!", Vec::new(), absent(&it.predicate().location()));
                node(at, Kind::If, "", [condition, self.statements(at, it.statements()), otherwise(it.else_clause())])
            },
            as_begin_node(it) => {
                let mut block = node(at, Kind::Block, "", self.statements(at, it.statements()).children.clone());
                for clause in std::iter::successors(it.rescue_clause(), |clause| clause.subsequent()) {
                    let caught = [node(&clause.location(), Kind::Group, "", self.all(&clause.exceptions())), self.optional(at, clause.reference())];
                    block.children.push(node(&clause.location(), Kind::Other, "rescue", caught.into_iter().chain([self.statements(at, clause.statements())])));
                }
                block.children.extend(it.else_clause().map(|it| node(&it.location(), Kind::Other, "else", [self.statements(at, it.statements())])));
                block.children.extend(it.ensure_clause().map(|it| node(&it.location(), Kind::Other, "ensure", [self.statements(at, it.statements())])));
                if it.rescue_clause().is_some() || it.ensure_clause().is_some() { block } else { unwrapped(block) }
            },
            as_rescue_modifier_node(it) => other("or rescue", vec![self.lower(&it.expression()), self.lower(&it.rescue_expression())]),
            as_while_node | as_until_node(it) => {
                // `begin ... end while x` runs once in any case.
                let word = format!("{}{}", if it.is_begin_modifier() { "begin " } else { "" }, if ruby.as_while_node().is_some() { "while" } else { "until" });
                other(&word, vec![self.lower(&it.predicate()), self.statements(at, it.statements())])
            },
            as_for_node(it) => node(at, Kind::Loop, "", [self.lower(&it.index()), self.lower(&it.collection()), self.statements(at, it.statements())]),
            as_case_node | as_case_match_node(it) => {
                let rest = it.else_clause().map(|clause| otherwise(Some(clause)));
                other("case", [self.optional(at, it.predicate())].into_iter().chain(self.all(&it.conditions())).chain(rest).collect())
            },
            as_when_node(it) => other("when", [self.all(&it.conditions()), vec![self.statements(at, it.statements())]].concat()),
            as_in_node(it) => other("in", vec![self.lower(&it.pattern()), self.statements(at, it.statements())]),
            as_return_node | as_next_node | as_break_node(it) => node(at, Kind::Jump, &utf8(it.keyword_loc().as_slice()), self.arguments(it.arguments())),
            as_pre_execution_node | as_post_execution_node(it) => other(&utf8(it.keyword_loc().as_slice()), vec![self.statements(at, it.statements())]),
        }
        None
    }

    fn definition(&self, ruby: &Ruby<'_>, at: &Location<'_>) -> Option<Node> {
        let class = |kind, text: &str, name: Ruby<'_>, base, body| {
            node(
                at,
                kind,
                text,
                [self.lower(&name), self.optional(at, base), self.in_frame(false, || self.body(at, body))],
            )
        };
        let parameter = |mark: &str, name: Option<ruby_prism::ConstantId<'_>>, value: Option<Ruby<'_>>| {
            let name = name.map(|name| self.local(at, name.as_slice(), true));
            node(at, Kind::Other, mark, name.into_iter().chain(value.map(|value| self.lower(&value))))
        };
        cases! { ruby;
            as_def_node(it) => {
                let owner = self.optional(at, it.receiver());
                let parameters = || it.parameters().map_or_else(|| node(at, Kind::Group, "", []), |it| self.lower(&it.as_node()));
                let parts = self.in_frame(false, || [owner, parameters(), self.body(at, it.body())]);
                node(at, Kind::Function, &utf8(it.name().as_slice()), parts)
            },
            as_class_node(it) => class(Kind::Class, "", it.constant_path(), it.superclass(), it.body()),
            as_module_node(it) => class(Kind::Module, "", it.constant_path(), None, it.body()),
            as_singleton_class_node(it) => class(Kind::Class, "<<", it.expression(), None, it.body()),
            as_block_parameters_node(it) => {
                let plain = it.parameters().map(|it| self.lower(&it.as_node()).children.clone()).unwrap_or_default();
                node(at, Kind::Group, "", plain.into_iter().chain(self.all(&it.locals())))
            },
            as_parameters_node(it) => {
                let leading = it.requireds().iter().chain(it.optionals().iter()).chain(it.rest()).chain(it.posts().iter()).collect::<Vec<_>>();
                let trailing = it.keywords().iter().chain(it.keyword_rest()).chain(it.block()).collect::<Vec<_>>();
                node(at, Kind::Group, "", leading.iter().chain(&trailing).map(|it| self.lower(it)))
            },
            as_required_parameter_node(it) => self.local(at, it.name().as_slice(), true),
            as_block_local_variable_node(it) => parameter(";", Some(it.name()), None),
            as_optional_parameter_node(it) => parameter("=", Some(it.name()), Some(it.value())),
            as_required_keyword_parameter_node(it) => parameter(&format!("{}:", utf8(it.name().as_slice())), Some(it.name()), None),
            as_optional_keyword_parameter_node(it) => parameter(&format!("{}:", utf8(it.name().as_slice())), Some(it.name()), Some(it.value())),
            as_rest_parameter_node | as_keyword_rest_parameter_node | as_block_parameter_node(it) => {
                parameter(&utf8(it.operator_loc().as_slice()), it.name(), None)
            },
            as_alias_method_node | as_alias_global_variable_node(it) => {
                node(at, Kind::Other, "alias", [self.lower(&it.new_name()), self.lower(&it.old_name())])
            },
            as_undef_node(it) => node(at, Kind::Other, "undef", self.all(&it.names())),
        }
        None
    }

    fn pattern(&self, ruby: &Ruby<'_>, at: &Location<'_>) -> Option<Node> {
        let other = |word: &str, parts: Vec<Option<Ruby<'_>>>| {
            node(at, Kind::Other, word, parts.into_iter().map(|it| self.optional(at, it)))
        };
        cases! { ruby;
            as_match_predicate_node(it) => other("in?", vec![Some(it.value()), Some(it.pattern())]),
            as_match_required_node(it) => other("=>", vec![Some(it.value()), Some(it.pattern())]),
            as_array_pattern_node(it) => {
                other("in []", [it.constant()].into_iter().chain(it.requireds().iter().map(Some)).chain([it.rest()]).chain(it.posts().iter().map(Some)).collect())
            },
            as_find_pattern_node(it) => {
                other("in [*]", [it.constant(), Some(it.left().as_node()), Some(it.right().as_node())].into_iter().chain(it.requireds().iter().map(Some)).collect())
            },
            as_hash_pattern_node(it) => other("in {}", [it.constant(), it.rest()].into_iter().chain(it.elements().iter().map(Some)).collect()),
            as_alternation_pattern_node(it) => other("|", vec![Some(it.left()), Some(it.right())]),
            as_capture_pattern_node(it) => other("in =>", vec![Some(it.value()), Some(it.target().as_node())]),
            as_pinned_variable_node(it) => other("^", vec![Some(it.variable())]),
            as_pinned_expression_node(it) => other("^", vec![Some(it.expression())]),
        }
        None
    }
}

/// Parentheses or `begin` around one expression only group.
fn unwrapped(mut block: Node) -> Node {
    if block.children.len() == 1 { block.children.remove(0) } else { block }
}
