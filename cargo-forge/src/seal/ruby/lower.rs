//! From tree-sitter's concrete tree to the canonical one.

use super::ast::{Kind, Node};
use super::strings::{self, Piece};
use crate::error::Result;
use crate::seal::syntax::{self, children, named_children, text_of};
use std::collections::HashMap;
use tree_sitter::Node as Concrete;

/// Tokens that say nothing which the shape of the tree does not.
const PUNCTUATION: &[&str] = &["(", ")", ",", ";", "{", "}", "|", "do", "then", "end", "\n"];

/// The statements of a file, as a `List`.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    let tree = syntax::parse(tree_sitter_ruby::LANGUAGE, file, text)?;
    let root = tree.root_node();
    let mut lowering = Lowering { text, heredocs: strings::heredoc_bodies(root, text), frames: vec![Frame::default()] };
    let mut program = lowering.statements(root, Some(root));
    if let Some(encoding) = declared_encoding(text) {
        program.children.insert(0, node(root, Kind::Other, format!("encoding {encoding}"), Vec::new()));
    }
    Ok(program)
}

/// The magic comment changes what every string of the file means, unless it names the default.
fn declared_encoding(text: &str) -> Option<String> {
    let comment = text.lines().nth(usize::from(text.starts_with("#!")))?.trim_start().strip_prefix('#')?.to_lowercase();
    let value = comment.split_once("coding")?.1.trim_start().strip_prefix([':', '='])?;
    value.split([' ', '\t', ';']).find(|word| !word.is_empty()).filter(|name| *name != "utf-8").map(str::to_owned)
}

#[derive(Default)]
struct Frame<'a> {
    locals: HashMap<&'a str, usize>,
    /// A block sees the variables around it; a method or class body does not.
    is_block: bool,
}

struct Lowering<'a> {
    text: &'a str,
    heredocs: HashMap<usize, Concrete<'a>>,
    frames: Vec<Frame<'a>>,
}

fn node(at: Concrete<'_>, kind: Kind, text: impl Into<String>, children: Vec<Node>) -> Node {
    // A heredoc's text lies beyond the expression that it belongs to.
    let end = children.iter().map(|child| child.range.end).fold(at.end_byte(), usize::max);
    let (line, last_line) = (syntax::line(at), at.end_position().row + 1);
    Node { kind, text: text.into(), children, range: at.start_byte()..end, line, last_line, binding: 0 }
}

fn absent(at: Concrete<'_>) -> Node {
    node(at, Kind::Absent, "", Vec::new())
}

fn call(at: Concrete<'_>, receiver: Node, name: &str, arguments: Vec<Node>, block: Node) -> Node {
    node(at, Kind::Call, name, vec![receiver, node(at, Kind::List, "", arguments), block])
}

impl<'a> Lowering<'a> {
    fn lower(&mut self, at: Concrete<'a>) -> Node {
        let source = text_of(at, self.text);
        let field = |name: &str| at.child_by_field_name(name);
        match at.kind() {
            "identifier" => self.name(at, source),
            "constant" => node(at, Kind::Constant, source, Vec::new()),
            "scope_resolution" => {
                let scope = self.optional(at, field("scope"));
                node(at, Kind::Constant, self.text_of(field("name")), vec![scope])
            }
            "instance_variable" | "class_variable" | "global_variable" => node(at, Kind::Variable, source, Vec::new()),
            "call" => self.method_call(at),
            "element_reference" => {
                let receiver = self.optional(at, field("object"));
                let inside = named_children(at).skip(1).filter(|child| Some(*child) != field("block"));
                let arguments = inside.map(|child| self.lower(child)).collect();
                call(at, receiver, "[]", arguments, self.optional(at, field("block")))
            }
            "binary" | "unary" => self.operation(at),
            "block" | "do_block" => self.block(at, field("parameters"), field("body")),
            "lambda" => {
                let body = field("body").and_then(|block| block.child_by_field_name("body"));
                call(at, absent(at), "lambda", Vec::new(), self.block(at, field("parameters"), body))
            }
            "assignment" | "operator_assignment" => {
                let target = field("left").map_or_else(|| absent(at), |left| self.target(left));
                let value = self.optional(at, field("right"));
                node(
                    at,
                    Kind::Assign,
                    field("operator").map_or("=", |sign| text_of(sign, self.text)),
                    vec![target, value],
                )
            }
            "exception_variable" => self.target(at),
            "method" | "singleton_method" | "class" | "module" | "singleton_class" => self.definition(at),
            "if" | "unless" | "elsif" | "conditional" | "if_modifier" | "unless_modifier" => self.branch(at),
            "parenthesized_statements" | "interpolation" | "begin" => {
                let mut list = self.statements(at, Some(at));
                // `begin ... end while x` runs once in any case, so that `begin` stays.
                let is_redundant = at.kind() != "begin" || at.next_sibling().is_none_or(|next| !is_loop(next));
                if list.children.len() == 1 && is_redundant { list.children.remove(0) } else { list }
            }
            "then" | "else" | "do" if at.is_named() => {
                let list = self.statements(at, Some(at));
                node(at, Kind::Other, at.kind(), vec![list])
            }
            "array" | "string_array" | "symbol_array" | "right_assignment_list" => self.collection(at, Kind::Array),
            "hash" => self.collection(at, Kind::Hash),
            "pair" => {
                let key = field("key").map_or_else(|| absent(at), |key| self.lower(key));
                let is_label = children(at).any(|child| child.kind() == ":");
                let key = if is_label { symbol(at, key) } else { key };
                let value = match field("value") {
                    Some(value) => self.lower(value),
                    None => self.name(at, self.text_of(field("key"))),
                };
                node(at, Kind::Pair, "", vec![key, value])
            }
            "simple_symbol" | "hash_key_symbol" => node(at, Kind::Symbol, source.trim_start_matches(':'), Vec::new()),
            "delimited_symbol" | "bare_symbol" => symbol(at, self.string(at)),
            "string" | "bare_string" | "chained_string" | "character" | "heredoc_beginning" => self.string(at),
            "regex" | "subshell" => {
                let flags = source.rsplit(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or("");
                node(at, Kind::Other, format!("{} {flags}", at.kind()), vec![self.string(at)])
            }
            "integer" | "float" => node(at, Kind::Other, source.replace('_', "").to_ascii_lowercase(), Vec::new()),
            "uninterpreted" => node(at, Kind::Other, "__END__", vec![node(at, Kind::Text, source, Vec::new())]),
            _ if at.child_count() == 0 => node(at, Kind::Other, source, Vec::new()),
            kind => {
                let kept = children(at).filter(|child| !child.is_extra() && !is_punctuation(*child));
                let lowered = kept.map(|child| self.lower(child)).collect();
                node(at, Kind::Other, kind, lowered)
            }
        }
    }

    fn text_of(&self, at: Option<Concrete<'a>>) -> &'a str {
        at.map_or("", |at| text_of(at, self.text))
    }

    fn optional(&mut self, parent: Concrete<'a>, at: Option<Concrete<'a>>) -> Node {
        at.map_or_else(|| absent(parent), |at| self.lower(at))
    }

    fn collection(&mut self, at: Concrete<'a>, kind: Kind) -> Node {
        let elements = named_children(at).map(|child| self.lower(child)).collect();
        node(at, kind, "", elements)
    }

    /// The statements inside `body`, or `body` itself where it is a lone expression.
    fn statements(&mut self, parent: Concrete<'a>, body: Option<Concrete<'a>>) -> Node {
        let Some(body) = body else { return node(parent, Kind::List, "", Vec::new()) };
        let holds_statements =
            body == parent || matches!(body.kind(), "body_statement" | "block_body" | "then" | "else");
        let inside: Vec<_> = if holds_statements { named_children(body).collect() } else { vec![body] };
        let present = inside.into_iter().filter(|child| child.kind() != "empty_statement");
        let mut lowered: Vec<Node> = present.map(|child| self.lower(child)).collect();
        if lowered.len() == 1 && lowered[0].kind == Kind::List {
            return lowered.remove(0);
        }
        node(body, Kind::List, "", lowered)
    }

    /// A bare word is a variable if one is declared by now, and otherwise a call.
    fn name(&self, at: Concrete<'a>, name: &str) -> Node {
        match self.binding(name) {
            Some(binding) => Node { binding, ..node(at, Kind::Local, name, Vec::new()) },
            None => call(at, absent(at), name, Vec::new(), absent(at)),
        }
    }

    fn binding(&self, name: &str) -> Option<usize> {
        let outermost = self.frames.iter().rposition(|frame| !frame.is_block).unwrap_or(0);
        self.frames[outermost..].iter().rev().find_map(|frame| frame.locals.get(name).copied())
    }

    fn declare(&mut self, at: Concrete<'a>) -> Node {
        let name = text_of(at, self.text);
        if let Some(frame) = self.frames.last_mut() {
            frame.locals.insert(name, at.start_byte());
        }
        self.name(at, name)
    }

    fn target(&mut self, at: Concrete<'a>) -> Node {
        match at.kind() {
            "identifier" if self.binding(text_of(at, self.text)).is_none() => self.declare(at),
            "left_assignment_list" | "destructured_left_assignment" | "rest_assignment" | "exception_variable" => {
                let targets = named_children(at).map(|child| self.target(child)).collect();
                node(at, Kind::Other, at.kind(), targets)
            }
            _ => self.lower(at),
        }
    }

    fn parameter(&mut self, at: Concrete<'a>) -> Node {
        if at.kind() == "identifier" {
            return self.declare(at);
        }
        let default = at.child_by_field_name("value");
        let part = |child| if Some(child) == default { self.lower(child) } else { self.parameter(child) };
        let parts = named_children(at).map(part).collect();
        node(at, Kind::Other, at.kind(), parts)
    }

    fn parameters(&mut self, parent: Concrete<'a>, list: Option<Concrete<'a>>) -> Node {
        let mut lowered = Vec::new();
        let mut tokens = list.into_iter().flat_map(children).filter(|child| !child.is_extra()).peekable();
        while let Some(token) = tokens.next() {
            // `|a,|` takes the first element apart, and `|a; b|` declares a variable.
            let unpacks =
                token.kind() == "," && lowered.len() == 1 && tokens.peek().is_some_and(|next| next.kind() == "|");
            if token.is_named() {
                lowered.push(self.parameter(token));
            } else if unpacks || token.kind() == ";" {
                lowered.push(node(token, Kind::Other, token.kind(), Vec::new()));
            }
        }
        node(list.unwrap_or(parent), Kind::List, "", lowered)
    }

    fn block(&mut self, at: Concrete<'a>, parameters: Option<Concrete<'a>>, body: Option<Concrete<'a>>) -> Node {
        self.frames.push(Frame { is_block: true, ..Frame::default() });
        let parts = vec![self.parameters(at, parameters), self.statements(at, body)];
        self.frames.pop();
        node(at, Kind::Block, "", parts)
    }

    fn method_call(&mut self, at: Concrete<'a>) -> Node {
        let field = |name: &str| at.child_by_field_name(name);
        let mut receiver = self.optional(at, field("receiver"));
        if self.text_of(field("operator")) == "&." {
            receiver = node(at, Kind::Other, "&.", vec![receiver]);
        }
        let name = match field("method").map_or("call", |method| text_of(method, self.text)) {
            // Without parentheses, `super` passes the method's own arguments on.
            "super" if field("arguments").is_some() => "super()",
            name => name,
        };
        let arguments =
            field("arguments").into_iter().flat_map(named_children).map(|child| self.lower(child)).collect();
        call(at, receiver, name, arguments, self.optional(at, field("block")))
    }

    fn operation(&mut self, at: Concrete<'a>) -> Node {
        let field = |name: &str| at.child_by_field_name(name);
        let sign = match self.text_of(field("operator")) {
            "and" => "&&",
            "or" => "||",
            "not" => "!",
            sign => sign,
        };
        let receiver = self.optional(at, field("left").or(field("operand")));
        let arguments = field("right").map(|right| self.lower(right)).into_iter().collect();
        call(at, receiver, sign, arguments, absent(at))
    }

    fn definition(&mut self, at: Concrete<'a>) -> Node {
        let field = |name: &str| at.child_by_field_name(name);
        let (kind, name, first) = match at.kind() {
            "class" => (Kind::Class, "", field("name")),
            "module" => (Kind::Module, "", field("name")),
            "singleton_class" => (Kind::Class, "<<", field("value")),
            _ => (Kind::Def, self.text_of(field("name")), field("object")),
        };
        let mut parts = vec![self.optional(at, first)];
        if kind != Kind::Def {
            parts.push(self.optional(at, field("superclass").and_then(|clause| named_children(clause).next())));
        }
        self.frames.push(Frame::default());
        if kind == Kind::Def {
            parts.push(self.parameters(at, field("parameters")));
        }
        parts.push(self.statements(at, field("body")));
        self.frames.pop();
        node(at, kind, name, parts)
    }

    fn branch(&mut self, at: Concrete<'a>) -> Node {
        let field = |name: &str| at.child_by_field_name(name);
        let before = field("body").map(|body| self.statements(at, Some(body)));
        let mut condition = self.optional(at, field("condition"));
        if at.kind().starts_with("unless") {
            condition = call(at, condition, "!", Vec::new(), absent(at));
        }
        let taken = before.unwrap_or_else(|| self.statements(at, field("consequence")));
        let otherwise = self.statements(at, field("alternative"));
        node(at, Kind::If, "", vec![condition, taken, otherwise])
    }

    fn string(&mut self, at: Concrete<'a>) -> Node {
        let body = self.heredocs.get(&at.id()).copied();
        let place = body.unwrap_or(at);
        let pieces = strings::pieces(at, body, self.text);
        let lower = |piece| match piece {
            Piece::Code(code) => node(place, Kind::List, "", vec![self.lower(code)]),
            Piece::Bytes(bytes) => match String::from_utf8(bytes) {
                Ok(text) => node(place, Kind::Text, text, Vec::new()),
                Err(raw) => node(place, Kind::Other, format!("bytes {}", raw.as_bytes().escape_ascii()), Vec::new()),
            },
        };
        let pieces: Vec<Node> = pieces.into_iter().map(lower).collect();
        let value = node(at, Kind::Template, "", pieces);
        let value = match &value.children[..] {
            [] => Node { kind: Kind::Text, ..value },
            [only] if only.kind == Kind::Text => {
                Node { kind: Kind::Text, text: only.text.clone(), ..value.holding(Vec::new()) }
            }
            _ => value,
        };
        let runs = body.is_some() && text_of(at, self.text).ends_with('`');
        if runs { node(at, Kind::Other, "subshell ", vec![value]) } else { value }
    }
}

fn symbol(at: Concrete<'_>, text: Node) -> Node {
    match text.kind {
        Kind::Text | Kind::Symbol => Node { kind: Kind::Symbol, ..text },
        _ => node(at, Kind::Other, "symbol", vec![text]),
    }
}

fn is_punctuation(token: Concrete<'_>) -> bool {
    !token.is_named() && PUNCTUATION.contains(&token.kind())
}

fn is_loop(token: Concrete<'_>) -> bool {
    matches!(token.kind(), "while" | "until")
}
