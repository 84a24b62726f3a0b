//! One form for all the spellings of a piece of Go that `gofmt -s` and its relatives move between.

use super::literal;
use super::parse::{bare, callee, field, field_text, fields, list};
use crate::seal::syntax::{children, named_children, text_of};
use forge_lock::Digest;
use std::collections::HashMap;
use tree_sitter::Node;

/// The import path behind each name that stands for a package, by the name's first byte.
pub type Qualifiers<'a> = HashMap<usize, &'a str>;

pub struct Canonical<'a> {
    source: &'a str,
    qualifiers: &'a Qualifiers<'a>,
    bytes: Vec<u8>,
    /// The named results of the innermost function.
    results: Vec<&'a str>,
}

impl<'a> Canonical<'a> {
    pub fn new(source: &'a str, qualifiers: &'a Qualifiers<'a>) -> Self {
        Self { source, qualifiers, bytes: Vec::new(), results: Vec::new() }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    pub fn token(&mut self, kind: &str, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.bytes.extend_from_slice(kind.as_bytes());
        self.bytes.push(0);
        self.bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(value);
    }

    pub fn node(&mut self, node: Node<'_>) -> &mut Self {
        let text = text_of(node, self.source);
        match node.kind() {
            // The shape of the tree says all that these do.
            "comment" | "empty_statement" | "," | ";" | "(" | ")" | "{" | "}" | "[" | "]" | "\n" | "\0" | "" => {}
            "parenthesized_expression" | "parenthesized_type" | "literal_element" | "statement_list" => {
                self.all(named_children(node));
            }
            "identifier" | "type_identifier" | "package_identifier" => match self.qualifiers.get(&node.start_byte()) {
                Some(path) => self.token("import", path),
                None => self.token("name", text),
            },
            "interface_type" if named_children(node).next().is_none() => self.token("name", "any"),
            "interpreted_string_literal" | "raw_string_literal" => self.token("string", literal::unquote(text)),
            "rune_literal" => self.token("rune", literal::unquote(text)),
            "int_literal" | "float_literal" | "imaginary_literal" => self.token("number", literal::number(text)),
            "composite_literal" => self.group("composite", |this| {
                this.all(field(node, "type"));
                this.elements(list(node, "body"), field(node, "type"));
            }),
            "slice_expression" => self.slice(node),
            "return_statement" => self.return_statement(node),
            "range_clause" => self.range(node),
            "for_clause" => self.for_clause(node),
            "var_declaration" | "const_declaration" | "type_declaration" => self.declaration(node),
            "short_var_declaration" => self.definition(list(node, "left"), field(node, "right")),
            "parameter_declaration" | "type_parameter_declaration" | "field_declaration"
                if field(node, "name").is_some() =>
            {
                for name in fields(node, "name") {
                    let pieces = [Some(name), field(node, "type"), field(node, "tag")];
                    self.group("named", |this| this.all(pieces.into_iter().flatten()));
                }
            }
            "function_declaration" | "method_declaration" | "func_literal" | "function_type" | "method_elem" => {
                self.function(node);
            }
            "ERROR" => self.token("error", text),
            kind if !node.is_named() => self.token(kind, ""),
            kind if node.child_count() == 0 => self.token(kind, text),
            kind => self.group(kind, |this| this.all(children(node))),
        }
        self
    }

    fn all<'t>(&mut self, nodes: impl IntoIterator<Item = Node<'t>>) {
        for node in nodes {
            self.node(node);
        }
    }

    fn group(&mut self, kind: &str, content: impl FnOnce(&mut Self)) {
        self.token("<", kind);
        content(self);
        self.token(">", "");
    }

    fn function(&mut self, node: Node<'_>) {
        let result = field(node, "result");
        let names = list(node, "result").into_iter().filter(|result| result.kind() == "parameter_declaration");
        let names = names.flat_map(|result| fields(result, "name")).map(|name| text_of(name, self.source)).collect();
        let outer = std::mem::replace(&mut self.results, names);
        self.group(node.kind(), |this| {
            this.all(children(node).filter(|child| Some(*child) != result));
            this.token("result", "");
            match result.filter(|result| result.kind() == "parameter_list") {
                Some(_) => {
                    for result in list(node, "result") {
                        this.all(if field(result, "name").is_some() { Some(result) } else { field(result, "type") });
                    }
                }
                None => this.all(result),
            }
        });
        self.results = outer;
    }

    /// `return n, err` is `return` where those are the named results. If one is shadowed, only the first compiles.
    fn return_statement(&mut self, node: Node<'_>) {
        let values = named_children(node).flat_map(named_children).map(|value| text_of(bare(value), self.source));
        let is_implied = values.eq(self.results.iter().copied());
        self.group(node.kind(), |this| this.all(children(node).filter(|child| !is_implied || !child.is_named())));
    }

    /// Grouping means something only for constants, where it drives `iota`.
    fn declaration(&mut self, node: Node<'_>) {
        let specs = specs(node);
        if node.kind() == "const_declaration" && !specs.is_empty() {
            return self.group("constants", |this| this.all(specs));
        }
        for spec in specs {
            match field(spec, "type") {
                None => self.definition(fields(spec, "name"), field(spec, "value")),
                Some(_) => self.all([spec]),
            }
        }
    }

    fn definition(&mut self, names: Vec<Node<'_>>, values: Option<Node<'_>>) {
        self.group("define", |this| {
            this.all(names);
            this.all(values);
        });
    }

    /// The elements of a literal of type `container`.
    fn elements(&mut self, elements: Vec<Node<'_>>, container: Option<Node<'_>>) {
        let key_type = container.and_then(|container| field(container, "key"));
        let value_type = container.and_then(|container| field(container, "element").or(field(container, "value")));
        self.group("elements", |this| {
            for element in elements {
                match (element.kind(), field(element, "key"), field(element, "value")) {
                    ("keyed_element", Some(key), Some(value)) => this.group("keyed", |this| {
                        this.element(bare(key), key_type);
                        this.element(bare(value), value_type);
                    }),
                    _ => this.element(bare(element), value_type),
                }
            }
        });
    }

    /// An element without the type that its container implies.
    fn element(&mut self, element: Node<'_>, implied: Option<Node<'_>>) {
        let pointee = implied.filter(|implied| implied.kind() == "pointer_type").and_then(|p| named_children(p).next());
        let literal = match pointee {
            Some(_) if field_text(element, "operator", self.source) == "&" => field(element, "operand"),
            Some(_) => None,
            None => Some(element),
        };
        let implied = pointee.or(implied);
        let form =
            |node: Option<Node<'_>>| node.map(|node| Self::new(self.source, self.qualifiers).node(node).digest());
        match literal.filter(|literal| literal.kind() == "composite_literal" && implied.is_some()) {
            Some(literal) if form(field(literal, "type")) == form(implied) => {
                self.elements(list(literal, "body"), implied);
            }
            _ if element.kind() == "literal_value" => self.elements(named_children(element).collect(), implied),
            _ => self.all([element]),
        }
    }

    /// `s[a:len(s)]` is `s[a:]`.
    fn slice(&mut self, node: Node<'_>) {
        let operand = field(node, "operand").filter(|operand| operand.kind() == "identifier");
        let needless = field(node, "end").filter(|end| {
            let measured = list(*end, "arguments").first().map(|argument| text_of(*argument, self.source));
            callee(*end, self.source) == Some(("", "len"))
                && field(node, "capacity").is_none()
                && measured == operand.map(|operand| text_of(operand, self.source))
        });
        self.group("slice", |this| this.all(children(node).filter(|child| Some(*child) != needless)));
    }

    /// `for x, _ = range` is `for x = range`.
    fn range(&mut self, node: Node<'_>) {
        let mut names = list(node, "left");
        while names.last().is_some_and(|name| text_of(*name, self.source) == "_") {
            names.pop();
        }
        let operator = children(node).find(|child| matches!(child.kind(), "=" | ":=") && !names.is_empty());
        self.group("range", |this| this.all(names.into_iter().chain(operator).chain(field(node, "right"))));
    }

    /// `for ; x; {` is `for x {`.
    fn for_clause(&mut self, node: Node<'_>) {
        match ["initializer", "condition", "update"].map(|name| field(node, name)) {
            [None, condition, None] => self.all(condition),
            clauses => clauses.into_iter().for_each(|clause| self.group("clause", |this| this.all(clause))),
        }
    }
}

/// The entries of a `var`, `const`, `type` or `import` declaration, grouped or not.
pub fn specs(declaration: Node<'_>) -> Vec<Node<'_>> {
    let entries = |child| match child {
        group if Node::kind(&group).ends_with("_spec_list") => named_children(group).collect(),
        spec => vec![spec],
    };
    named_children(declaration).flat_map(entries).collect()
}
