//! From the parser's concrete tree to the canonical one.

use super::brackets;
use super::literal::{foreign_encoding, number_value, string_value};
use super::node::{Kind, Node};
use crate::error::Result;
use crate::seal::among;
use crate::seal::syntax::{self, children, named_children, text_of};
use tree_sitter::Node as Concrete;

/// Decorators that do not read the annotations of what they decorate.
const BLIND_TO_ANNOTATIONS: &str = "fixture staticmethod classmethod property setter cached_property abstractmethod \
    contextmanager asynccontextmanager wraps cache lru_cache patch object dict multiple hookimpl override skip skipIf \
    skipUnless expectedFailure given settings example freeze_time parametrize";

/// The statements of a file, as one [`Kind::Group`].
pub fn parse(file: &str, text: &str) -> Result<Node> {
    // Python ends a line, and so a comment, at a lone carriage return.
    let source = &text.replace('\r', "\n");
    lower_file(file, source).or_else(|error| {
        let mut module = lower_file(file, &brackets::on_one_line(source)).map_err(|_| error)?;
        brackets::restore_lines(&mut module, source);
        Ok(module)
    })
}

fn lower_file(file: &str, source: &str) -> Result<Node> {
    let tree = syntax::parse(tree_sitter_python::LANGUAGE, file, source)?;
    let root = tree.root_node();
    let mut module = Lowering { source }.block(root, false);
    if let Some(encoding) = foreign_encoding(source) {
        let declaration = made(root, Kind::Other, "encoding", vec![made(root, Kind::Str, encoding, Vec::new())]);
        module.children.insert(0, Node { span: 0..source.find('\n').unwrap_or(0), ..declaration });
    }
    Ok(module)
}

fn made(from: Concrete<'_>, kind: Kind, text: impl Into<String>, children: Vec<Node>) -> Node {
    Node { kind, text: text.into(), children, span: from.byte_range(), line: syntax::line(from) }
}

fn has_comma(node: Concrete<'_>) -> bool {
    children(node).any(|child| child.kind() == ",")
}

struct Lowering<'a> {
    source: &'a str,
}

impl Lowering<'_> {
    /// `has_fields` says that annotations here may declare the fields of a class.
    fn block(&self, block: Concrete<'_>, has_fields: bool) -> Node {
        let mut statements = Vec::new();
        for statement in named_children(block) {
            match statement.kind() {
                "pass_statement" => {}
                "import_statement" | "import_from_statement" | "future_import_statement" => {
                    self.imports(statement, &mut statements);
                }
                "expression_statement" => statements.extend(self.expression_statement(statement, has_fields)),
                _ => statements.push(self.lower(statement)),
            }
        }
        // The sort is stable, so of two imports of one name the later still wins. Nothing crosses a `*`.
        let is_named_import = |node: &Node| node.kind == Kind::Import && node.text != "*";
        for run in statements.chunk_by_mut(|a, b| is_named_import(a) && is_named_import(b)) {
            run.sort_by(|a, b| a.text.cmp(&b.text));
        }
        made(block, Kind::Group, "", statements)
    }

    fn imports(&self, statement: Concrete<'_>, into: &mut Vec<Node>) {
        let compact = |node| text_of(node, self.source).replace([' ', '\t', '\n', '\\'], "");
        let from = match statement.kind() {
            "future_import_statement" => Some("__future__".to_owned()),
            _ => statement.child_by_field_name("module_name").map(compact),
        };
        let skipped = usize::from(statement.kind() == "import_from_statement");
        for entry in named_children(statement).skip(skipped) {
            let alias = entry.child_by_field_name("alias").map(compact);
            let name = compact(entry.child_by_field_name("name").unwrap_or(entry));
            let (module, target) = match &from {
                Some(from) if name == "*" => (from.clone(), from.clone()),
                Some(from) if from.ends_with('.') => (from.clone(), format!("{from}{name}")),
                Some(from) => (from.clone(), format!("{from}.{name}")),
                None if alias.is_some() => (name.clone(), name.clone()),
                None => (name.clone(), super::node::split_root(&name).0.to_owned()),
            };
            let bound = alias.unwrap_or_else(|| super::node::split_root(&name).0.to_owned());
            let names = [module, target].map(|name| made(entry, Kind::Token, name, Vec::new()));
            into.push(made(statement, Kind::Import, bound, names.into()));
        }
    }

    fn expression_statement(&self, statement: Concrete<'_>, has_fields: bool) -> Option<Node> {
        let first = named_children(statement).next()?;
        if first.kind() == "assignment" {
            return self.assignment(first, has_fields);
        }
        let value = self.sequence(statement);
        match value.kind {
            Kind::Str => None,
            Kind::Token if value.text == "..." => None,
            Kind::Update => Some(value),
            _ => Some(made(statement, Kind::Expression, "", vec![value])),
        }
    }

    fn assignment(&self, node: Concrete<'_>, has_fields: bool) -> Option<Node> {
        let mut parts = Vec::new();
        let mut rest = Some(node);
        while let Some(link) = rest.filter(|link| link.kind() == "assignment") {
            parts.extend(link.child_by_field_name("left").map(|left| self.target(left)));
            rest = link.child_by_field_name("right");
        }
        let annotation = self.annotation(node, "type", has_fields);
        if rest.is_none() && annotation.is_none() {
            return None;
        }
        parts.extend(annotation);
        parts.extend(rest.map(|value| self.lower(value)));
        Some(made(node, Kind::Assign, "", parts))
    }

    /// An annotation counts where something may read it, or where evaluating it runs code.
    fn annotation(&self, node: Concrete<'_>, field: &str, is_read: bool) -> Option<Node> {
        let annotation = node.child_by_field_name(field)?;
        let runs = |node: Concrete<'_>| matches!(node.kind(), "call" | "named_expression");
        (is_read || syntax::descendants(annotation).any(runs))
            .then(|| made(annotation, Kind::Other, "annotation", vec![self.lower(annotation)]))
    }

    fn target(&self, node: Concrete<'_>) -> Node {
        made(node, Kind::Target, "", vec![self.lower(node)])
    }

    fn all(&self, node: Concrete<'_>) -> Vec<Node> {
        named_children(node).map(|child| self.lower(child)).collect()
    }

    /// The children as a tuple, or the only child where no comma makes it one.
    fn sequence(&self, node: Concrete<'_>) -> Node {
        self.tuple_unless_single(node, self.all(node))
    }

    fn tuple_unless_single(&self, node: Concrete<'_>, mut items: Vec<Node>) -> Node {
        match items.len() {
            1 if !has_comma(node) => items.remove(0),
            _ => made(node, Kind::Tuple, "", items),
        }
    }

    fn field(&self, node: Concrete<'_>, name: &str) -> Vec<Node> {
        node.child_by_field_name(name).map(|child| self.lower(child)).into_iter().collect()
    }

    fn field_text(&self, node: Concrete<'_>, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| text_of(child, self.source))
    }

    fn lower(&self, node: Concrete<'_>) -> Node {
        let text = || text_of(node, self.source);
        let make = |kind, text: &str, children| made(node, kind, text, children);
        match node.kind() {
            "identifier" => make(Kind::Name, text(), Vec::new()),
            "integer" | "float" => make(Kind::Token, &number_value(text()), Vec::new()),
            "true" | "false" | "none" | "ellipsis" | "type_conversion" => make(Kind::Token, text(), Vec::new()),
            "string" | "concatenated_string" => self.string(node),
            "block" => self.block(node, false),
            "parenthesized_expression" | "parenthesized_list_splat" | "tuple_pattern" | "type" => self.sequence(node),
            "tuple" | "expression_list" | "pattern_list" => make(Kind::Tuple, "", self.all(node)),
            "list" | "list_pattern" => make(Kind::List, "", self.all(node)),
            "set" => make(Kind::Set, "", self.all(node)),
            "dictionary" => make(Kind::Dict, "", self.all(node)),
            "list_splat" | "list_splat_pattern" => make(Kind::Splat, "*", self.all(node)),
            "dictionary_splat" | "dictionary_splat_pattern" => make(Kind::Splat, "**", self.all(node)),
            "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
                make(Kind::Comprehension, node.kind(), self.all(node))
            }
            "keyword_argument" => make(Kind::Keyword, self.field_text(node, "name"), self.field(node, "value")),
            "attribute" => {
                hoisted(make(Kind::Attribute, self.field_text(node, "attribute"), self.field(node, "object")))
            }
            "binary_operator" => hoisted(make(Kind::Binary, self.field_text(node, "operator"), self.all(node))),
            "subscript" | "call" => hoisted(self.postfix(node)),
            "augmented_assignment" => make(Kind::Update, self.field_text(node, "operator"), self.all(node)),
            "delete_statement" => {
                let places = self.all(node).iter().flat_map(Node::places).cloned().collect();
                make(Kind::Delete, "", vec![make(Kind::Target, "", places)])
            }
            "as_pattern_target" => match named_children(node).next() {
                Some(_) => make(Kind::Target, "", self.all(node)),
                None => make(Kind::Target, "", vec![make(Kind::Name, text(), Vec::new())]),
            },
            "with_clause" => make(Kind::Group, "", self.with_items(node)),
            "lambda" => make(Kind::Lambda, "", [vec![self.parameters(node, false)], self.field(node, "body")].concat()),
            "if_statement" => make(Kind::If, "", self.branches(node)),
            "function_definition" | "class_definition" => self.definition(node, node, Vec::new()),
            "decorated_definition" => {
                let decorators = named_children(node).filter(|child| child.kind() == "decorator");
                let decorators = decorators.map(|decorator| without_empty_call(self.sequence(decorator))).collect();
                self.definition(node, node.child_by_field_name("definition").unwrap_or(node), decorators)
            }
            "case_pattern" if children(node).count() == 1 && node.named_child_count() == 1 => self.sequence(node),
            "case_clause" | "except_clause" | "match_statement" | "for_in_clause" => self.with_bare_tuple(node),
            _ if !node.is_named() => make(Kind::Token, node.kind(), Vec::new()),
            _ => self.other(node),
        }
    }

    /// Keeps every token but commas, which only separate things here.
    fn other(&self, node: Concrete<'_>) -> Node {
        let target = match node.kind() {
            "for_statement" | "for_in_clause" => node.child_by_field_name("left"),
            "named_expression" => node.child_by_field_name("name"),
            _ => None,
        };
        let kept = children(node).filter(|child| !child.is_extra() && child.kind() != ",");
        let lowered = kept.map(|child| if Some(child) == target { self.target(child) } else { self.lower(child) });
        made(node, Kind::Other, node.kind(), lowered.collect())
    }

    /// A construct in which the grammar leaves a tuple without parentheses as loose children.
    fn with_bare_tuple(&self, node: Concrete<'_>) -> Node {
        let mut lowered = self.other(node);
        if has_comma(node) {
            let opens = |child: &Node| ["case", "except", "*", "match", "in"].iter().any(|word| child.is_token(word));
            let start = lowered.children.iter().rposition(opens).map_or(0, |at| at + 1);
            let closes = |child: &&Node| child.is_token(":") || child.is_other("if_clause");
            let length = lowered.children[start..].iter().take_while(|child| !closes(child)).count();
            let items = lowered.children.drain(start..start + length).collect();
            lowered.children.insert(start, made(node, Kind::Tuple, "", items));
        }
        lowered
    }

    fn postfix(&self, node: Concrete<'_>) -> Node {
        if node.kind() == "subscript" {
            let mut value = self.all(node);
            let index = value.split_off(value.len().min(1));
            value.push(self.tuple_unless_single(node, index));
            return made(node, Kind::Subscript, "", value);
        }
        let mut parts = self.field(node, "function");
        match node.child_by_field_name("arguments") {
            Some(arguments) if arguments.kind() == "argument_list" => parts.extend(self.all(arguments)),
            generator => parts.extend(generator.map(|generator| self.lower(generator))),
        }
        made(node, Kind::Call, "", parts)
    }

    fn with_items(&self, clause: Concrete<'_>) -> Vec<Node> {
        let mut items: Vec<Node> = named_children(clause).flat_map(|item| self.all(item)).collect();
        match &mut items[..] {
            [only] if only.kind == Kind::Tuple => std::mem::take(&mut only.children),
            _ => items,
        }
    }

    fn branches(&self, node: Concrete<'_>) -> Vec<Node> {
        let branch = |child: Concrete<'_>| match child.kind() {
            "elif_clause" | "else_clause" => self.all(child),
            _ => vec![self.lower(child)],
        };
        named_children(node).flat_map(branch).collect()
    }

    fn definition(&self, whole: Concrete<'_>, node: Concrete<'_>, decorators: Vec<Node>) -> Node {
        let name = self.field_text(node, "name");
        let is_blind = |decorator: &Node| {
            among(BLIND_TO_ANNOTATIONS, decorator.callee_name())
                || decorator.callee().dotted().is_some_and(|name| name.split('.').any(|step| step == "mark"))
        };
        let is_read = !decorators.iter().all(is_blind);
        let body = node.child_by_field_name("body").unwrap_or(node);
        let mut parts = vec![made(whole, Kind::Group, "", decorators)];
        if node.kind() == "class_definition" {
            let bases = node.child_by_field_name("superclasses").map(|bases| self.all(bases)).unwrap_or_default();
            let is_suite = name.starts_with("Test") || bases.iter().any(|base| base.text.ends_with("TestCase"));
            let has_fields = is_read || !(is_suite || bases.is_empty());
            parts.extend([made(node, Kind::Group, "", bases), self.block(body, has_fields)]);
            return made(whole, Kind::Class, name, parts);
        }
        parts.extend([self.parameters(node, is_read), self.block(body, false)]);
        parts.extend(self.annotation(node, "return_type", is_read));
        parts.extend(node.child(0).filter(|first| first.kind() == "async").map(|first| self.lower(first)));
        made(whole, Kind::Function, name, parts)
    }

    fn parameters(&self, function: Concrete<'_>, is_read: bool) -> Node {
        let lower = |parameter: Concrete<'_>| {
            let name = match parameter.kind() {
                "typed_parameter" | "default_parameter" | "typed_default_parameter" => named_children(parameter).next(),
                _ => None,
            };
            let name = text_of(name.unwrap_or(parameter), self.source).replace(char::is_whitespace, "");
            let default = parameter.child_by_field_name("value");
            let default = default.map(|value| made(value, Kind::Keyword, "", vec![self.lower(value)]));
            let annotation = self.annotation(parameter, "type", is_read);
            made(parameter, Kind::Parameter, name, annotation.into_iter().chain(default).collect())
        };
        let parameters = function.child_by_field_name("parameters").into_iter().flat_map(named_children);
        made(function, Kind::Group, "", parameters.map(lower).collect())
    }

    /// Adjacent literals are joined, as the compiler and some formatters do.
    fn string(&self, node: Concrete<'_>) -> Node {
        let literals: Vec<_> = if node.kind() == "string" { vec![node] } else { named_children(node).collect() };
        let (mut pieces, mut value, mut prefix) = (Vec::new(), String::new(), String::new());
        for literal in literals {
            let mut from = literal.start_byte();
            for child in children(literal).filter(|child| child.kind() != "string_content" && !child.is_extra()) {
                let mut upto = child.start_byte();
                match child.kind() {
                    "string_start" => prefix = text_of(child, self.source).to_ascii_lowercase(),
                    // In a raw string the grammar counts trailing backslashes as part of the closing quote.
                    "string_end" => upto = child.end_byte().saturating_sub(prefix.matches(['"', '\'']).count()),
                    _ => {}
                }
                value += &string_value(&prefix, self.source.get(from..upto).unwrap_or(""));
                from = child.end_byte();
                if child.kind() == "interpolation" {
                    pieces.push(made(child, Kind::Str, std::mem::take(&mut value), Vec::new()));
                    pieces.push(self.replacement_field(child));
                }
            }
        }
        if pieces.is_empty() && !prefix.contains('t') {
            return made(node, if prefix.contains('b') { Kind::Bytes } else { Kind::Str }, value, Vec::new());
        }
        pieces.push(made(node, Kind::Str, value, Vec::new()));
        made(node, Kind::FormatString, if prefix.contains('t') { "t" } else { "" }, pieces)
    }

    fn replacement_field(&self, field: Concrete<'_>) -> Node {
        let mut parts = Vec::new();
        for child in children(field).filter(|child| !child.is_extra()) {
            match child.kind() {
                "{" | "}" => {}
                // `{x = }` prints its own source.
                "=" => parts.push(made(child, Kind::Token, text_of(field, self.source), Vec::new())),
                "format_specifier" => {
                    let mut from = child.start_byte();
                    for nested in named_children(child) {
                        let literal = self.source.get(from..nested.start_byte()).unwrap_or("");
                        parts.extend([made(child, Kind::Token, literal, Vec::new()), self.replacement_field(nested)]);
                        from = nested.end_byte();
                    }
                    let literal = self.source.get(from..child.end_byte()).unwrap_or("");
                    parts.push(made(child, Kind::Token, literal, Vec::new()));
                }
                _ => parts.push(self.lower(child)),
            }
        }
        made(field, Kind::Other, "field", parts)
    }
}

/// `@pytest.fixture()` is `@pytest.fixture`, and linters turn one into the other. So it is with marks.
fn without_empty_call(mut decorator: Node) -> Node {
    let name = decorator.callee().dotted().unwrap_or_default();
    let is_optional = name == "pytest.fixture" || name.starts_with("pytest.mark.");
    if is_optional && decorator.kind == Kind::Call && decorator.arguments().is_empty() {
        return decorator.children.remove(0);
    }
    decorator
}

/// The grammar reads `*a.b` as `(*a).b` in some places and as `*(a.b)` in others. Only the second is Python.
fn hoisted(mut node: Node) -> Node {
    let Some(first) = node.children.first_mut().filter(|first| first.kind == Kind::Splat) else { return node };
    let Some(operand) = first.children.pop() else { return node };
    let splat = std::mem::replace(first, operand);
    Node { span: node.span.clone(), children: vec![node], ..splat }
}
