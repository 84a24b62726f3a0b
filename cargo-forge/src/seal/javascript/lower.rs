//! From tree-sitter's concrete tree to the canonical one. Every rule that makes two spellings equal is here.

use super::ast::{Node, Syntax};
use super::literal;
use crate::error::Result;
use crate::paths;
use crate::seal::syntax;
use regex::{Captures, Regex};
use std::sync::{Arc, LazyLock};
use tree_sitter::Language;

type Concrete<'a> = tree_sitter::Node<'a>;

static JAVASCRIPT: LazyLock<Language> = LazyLock::new(|| tree_sitter_javascript::LANGUAGE.into());
static TYPESCRIPT: LazyLock<Language> = LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
static TSX: LazyLock<Language> = LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TSX.into());

/// Parses a program, or a JSON document as a program of one expression.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    let (grammar, fallback): (&'static Language, &'static Language) = match paths::extension(file) {
        "ts" | "mts" | "cts" => (&TYPESCRIPT, &TYPESCRIPT),
        "tsx" => (&TSX, &TSX),
        "json" | "jsonc" => return lower(&JAVASCRIPT, file, &format!("({text}\n)"), None, 1),
        // The TSX grammar also reads most Flow annotations.
        _ => (&JAVASCRIPT, &TSX),
    };
    lower(grammar, file, text, None, 0)
        .or_else(|error| lower(fallback, file, text, Some(&without_awkward_types(text)), 0).map_err(|_| error))
}

/// Replaces valid types that the grammar rejects with simple ones of the same length.
fn without_awkward_types(text: &str) -> String {
    static AWKWARD: LazyLock<Regex> = LazyLock::new(|| {
        let import = r#"(?<before>typeof\s+|[<:]\s*)(?<type>import\(\s*['"][^'"\n]*['"]\s*,?\s*\))"#;
        Regex::new(&format!(r"{import}|export (?<keyword>type) \*")).expect("the pattern is valid")
    });
    let replace = |found: &Captures<'_>| match found.name("type") {
        Some(awkward) => {
            let blank = awkward.as_str().bytes().skip(1).map(|byte| if byte == b'\n' { '\n' } else { ' ' });
            format!("{}{}T", &found["before"], blank.collect::<String>())
        }
        None => "export      *".to_owned(),
    };
    AWKWARD.replace_all(text, replace).into_owned()
}

fn lower(grammar: &'static Language, file: &str, text: &str, parsed: Option<&str>, shift: usize) -> Result<Node> {
    let tree = syntax::parse(grammar.clone(), file, parsed.unwrap_or(text))?;
    Ok(Arc::new(Lowering { grammar, text, shift }.node(tree.root_node()).unwrap_or_default()))
}

struct Lowering<'a> {
    grammar: &'static Language,
    text: &'a str,
    /// How many bytes were put before the file's own text.
    shift: usize,
}

impl Lowering<'_> {
    fn node(&self, concrete: Concrete<'_>) -> Option<Syntax> {
        let kind = self.grammar.node_kind_for_id(concrete.kind_id()).unwrap_or("");
        let source = syntax::text_of(concrete, self.text);
        let leaf = |kind, text: String| Syntax { text, ..self.empty(kind, concrete) };
        if !concrete.is_named() {
            return match kind {
                ";" | "," | "(" | ")" | "{" | "}" | "[" | "]" | "." | ":" | "=" | "=>" => None,
                "let" => Some(self.empty("const", concrete)),
                _ => Some(self.empty(kind, concrete)),
            };
        }
        Some(match kind {
            "comment" | "html_comment" | "hash_bang_line" | "empty_statement" => return None,
            _ if is_erased(kind, concrete) => return None,
            "identifier" | "type_identifier" => leaf("identifier", literal::unescape(source)),
            "property_identifier" | "private_property_identifier" | "statement_identifier" => {
                leaf(kind, literal::unescape(source))
            }
            "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                let name = |kind| leaf(kind, literal::unescape(source));
                let pair = if kind.ends_with("pattern") { "pair_pattern" } else { "pair" };
                let children = vec![placed("key", name("key")), placed("value", name("identifier"))];
                Syntax { children, ..self.empty(pair, concrete) }
            }
            "string" if concrete.parent().is_some_and(|parent| parent.kind() == "jsx_attribute") => {
                leaf(kind, literal::jsx_attribute(source))
            }
            "string" => leaf(kind, literal::unescape(literal::inside_quotes(source))),
            "number" => leaf(kind, literal::number(source)),
            "regex" => leaf(kind, literal::regex(source)),
            "template_string" => self.template(concrete, None),
            "parenthesized_expression" => return self.parenthesized(concrete),
            "as_expression" | "satisfies_expression" | "non_null_expression" | "instantiation_expression" => {
                return self.node(syntax::named_children(concrete).next()?);
            }
            "type_assertion" => return self.node(syntax::named_children(concrete).last()?),
            "required_parameter" | "optional_parameter" => return self.parameter(concrete),
            "array" | "array_pattern" => self.array(kind, concrete),
            "jsx_element" => self.jsx_element(concrete),
            _ => self.reshape(Syntax { children: self.children(concrete), ..self.empty(kind, concrete) }, concrete),
        })
    }

    fn empty(&self, kind: &'static str, concrete: Concrete<'_>) -> Syntax {
        let range = concrete.start_byte().saturating_sub(self.shift)..concrete.end_byte().saturating_sub(self.shift);
        Syntax { kind, range, line: syntax::line(concrete), ..Syntax::default() }
    }

    fn children(&self, concrete: Concrete<'_>) -> Vec<Node> {
        let mut children: Vec<Node> = Vec::new();
        let parent = concrete.kind();
        let mut cursor = concrete.walk();
        let mut more = cursor.goto_first_child();
        while more {
            let child = cursor.node();
            let field = cursor.field_id().and_then(|id| self.grammar.field_name_for_id(id.get())).unwrap_or("");
            let lowered = match (parent, field) {
                ("call_expression", "arguments") if child.kind() == "template_string" => {
                    Some(self.template(child, children.first().map(|tag| &**tag)))
                }
                ("public_field_definition", "") if !child.is_named() && child.kind() != "static" => None,
                ("variable_declarator", "") => None,
                _ => self.node(child).map(|lowered| in_role(parent, field, lowered)),
            };
            children.extend(lowered.map(|lowered| placed(field, lowered)));
            more = cursor.goto_next_sibling();
        }
        children
    }

    fn reshape(&self, mut node: Syntax, concrete: Concrete<'_>) -> Syntax {
        match node.kind {
            "arrow_function" => {
                for child in node.children.iter_mut().filter(|child| child.field == "parameter") {
                    *child = placed("parameters", wrapped("formal_parameters", (**child).clone()));
                }
            }
            "new_expression" if node.get("arguments").is_none() => {
                node.children.push(placed("arguments", self.empty("arguments", concrete)));
            }
            "subscript_expression" if node.get("index").is_some_and(|index| index.kind == "string") => {
                node.kind = "member_expression";
                for index in node.children.iter_mut().filter(|child| child.field == "index") {
                    *index = placed("property", Syntax { kind: "property_identifier", ..(**index).clone() });
                }
            }
            "binary_expression" => return lean_left(node),
            // A line break ends the statement, even inside a comment, which the grammar overlooks.
            "return_statement" | "yield_expression" => {
                let keyword_end = concrete.child(0).map_or(0, |keyword| keyword.end_byte());
                let value_start = syntax::named_children(concrete).next().map_or(0, |value| value.start_byte());
                let gap = self.text.get(keyword_end..value_start).unwrap_or("");
                if gap.contains(['\n', '\r', '\u{2028}', '\u{2029}']) {
                    node.text.push('\n');
                }
                node.children.retain(|child| child.kind != "return");
            }
            _ if concrete.child_count() == 0 => node.text = syntax::text_of(concrete, self.text).trim().to_owned(),
            _ => {}
        }
        node
    }

    /// Parentheses only group, except that they end an optional chain: `(a?.b).c` throws where `a?.b.c` does not.
    fn parenthesized(&self, concrete: Concrete<'_>) -> Option<Syntax> {
        let inner = self.node(syntax::named_children(concrete).next()?)?;
        let mut links = std::iter::successors(Some(&inner), |link| {
            link.get("object").or_else(|| link.get("function")).map(|next| &**next)
        });
        let optional = links.any(|link| link.has("optional_chain") || link.has("?."));
        let continued = || {
            concrete.parent().is_some_and(|parent| {
                matches!(parent.kind(), "member_expression" | "subscript_expression" | "call_expression")
                    && parent.start_byte() == concrete.start_byte()
                    && !syntax::children(parent).any(|child| matches!(child.kind(), "optional_chain" | "?."))
            })
        };
        Some(if optional && continued() { wrapped("parenthesized_expression", inner) } else { inner })
    }

    /// A typed parameter becomes a plain one, unless it also declares a property or carries a decorator.
    fn parameter(&self, concrete: Concrete<'_>) -> Option<Syntax> {
        let part = |field| self.node(concrete.child_by_field_name(field)?);
        let pattern = part("pattern").filter(|pattern| pattern.kind != "this")?;
        let plain = match part("value") {
            Some(value) => Syntax {
                children: vec![placed("left", pattern), placed("right", value)],
                ..self.empty("assignment_pattern", concrete)
            },
            None => pattern,
        };
        let marks = syntax::children(concrete).filter_map(|child| match child.kind() {
            "accessibility_modifier" | "readonly" => Some(self.empty("declares_property", child)),
            "decorator" => self.node(child),
            _ => None,
        });
        let mut children: Vec<Node> = marks.map(Arc::new).collect();
        if children.is_empty() {
            return Some(plain);
        }
        children.push(placed("left", plain));
        Some(Syntax { children, ..self.empty("assignment_pattern", concrete) })
    }

    /// Commas are optional punctuation only where they leave no hole: `[a,]` is `[a]`, but `[,a]` is not.
    fn array(&self, kind: &'static str, concrete: Concrete<'_>) -> Syntax {
        let mut array = self.empty(kind, concrete);
        let mut filled = false;
        for child in syntax::children(concrete) {
            if child.kind() == "," {
                if !std::mem::take(&mut filled) {
                    array.children.push(Arc::new(self.empty("hole", child)));
                }
            } else if let Some(element) = self.node(child) {
                array.children.push(Arc::new(element));
                filled = true;
            }
        }
        array
    }

    fn template(&self, concrete: Concrete<'_>, tag: Option<&Syntax>) -> Syntax {
        let mut template = self.empty("template_string", concrete);
        let piece = |start: usize, end: usize| {
            let raw = self.text.get(start..end).unwrap_or("");
            Arc::new(Syntax { text: literal::template_piece(raw, tag), ..self.empty("piece", concrete) })
        };
        let mut start = concrete.start_byte() + 1;
        for substitution in syntax::children(concrete).filter(|child| child.kind() == "template_substitution") {
            template.children.push(piece(start, substitution.start_byte()));
            template.children.extend(syntax::named_children(substitution).filter_map(|e| self.node(e)).map(Arc::new));
            start = substitution.end_byte();
        }
        let last = piece(start, concrete.end_byte().saturating_sub(1));
        if template.children.is_empty() && tag.is_none() {
            return Syntax { kind: "string", text: last.text.clone(), ..template };
        }
        template.children.push(last);
        template
    }

    /// Text is taken from between the other children, as JSX reads it, and `{" "}` counts as text.
    fn jsx_element(&self, concrete: Concrete<'_>) -> Syntax {
        let mut element = self.empty("jsx_element", concrete);
        let (mut text, mut start) = (String::new(), concrete.start_byte());
        let is_text =
            |child: &Concrete<'_>| matches!(child.kind(), "jsx_text" | "html_character_reference" | "comment");
        for child in syntax::children(concrete).filter(|child| !is_text(child)) {
            text += &literal::jsx_text(self.text.get(start..child.start_byte()).unwrap_or(""));
            start = child.end_byte();
            let Some(lowered) = self.node(child) else { continue };
            match (lowered.kind, &lowered.children[..]) {
                ("jsx_expression", []) => {}
                ("jsx_expression", [only]) if only.string() == Some(" ") => text.push(' '),
                _ => {
                    if !text.is_empty() {
                        let text = literal::single_spaced(&std::mem::take(&mut text));
                        element.children.push(Arc::new(Syntax { text, ..self.empty("jsx_text", child) }));
                    }
                    element.children.push(Arc::new(lowered));
                }
            }
        }
        element
    }
}

fn is_erased(kind: &str, concrete: Concrete<'_>) -> bool {
    let has = |token: &str| syntax::children(concrete).any(|child| !child.is_named() && child.kind() == token);
    match kind {
        "type_annotation" | "type_arguments" | "type_parameters" | "type_predicate_annotation" => true,
        "asserts_annotation" | "implements_clause" | "accessibility_modifier" | "override_modifier" => true,
        "interface_declaration" | "type_alias_declaration" | "ambient_declaration" | "index_signature" => true,
        "function_signature" | "method_signature" | "abstract_method_signature" => true,
        "import_statement" | "import_specifier" | "export_specifier" => has("type") || has("typeof"),
        "public_field_definition" => has("declare") || has("abstract"),
        "export_statement" => {
            let declaration = concrete.child_by_field_name("declaration");
            has("type") || declaration.is_some_and(|declaration| is_erased(declaration.kind(), declaration))
        }
        _ => false,
    }
}

/// Applies the rules that depend on where a node stands: quotes around keys, and braces around bodies.
fn in_role(parent: &str, field: &str, node: Syntax) -> Syntax {
    let is_key = match parent {
        "pair" | "pair_pattern" => field == "key",
        "method_definition" | "public_field_definition" | "enum_assignment" | "enum_body" => field == "name",
        "field_definition" => field == "property",
        _ => false,
    };
    match (parent, field) {
        _ if is_key && matches!(node.kind, "property_identifier" | "string" | "number") => {
            Syntax { kind: "key", ..node }
        }
        _ if matches!(node.kind, "statement_block" | "else") => node,
        ("arrow_function", "body") => wrapped("statement_block", wrapped("return_statement", node)),
        ("if_statement", "consequence") | ("else_clause", _) => wrapped("statement_block", node),
        ("for_statement" | "for_in_statement" | "while_statement" | "do_statement", "body") => {
            wrapped("statement_block", node)
        }
        _ => node,
    }
}

/// `a && (b && c)` becomes `(a && b) && c`, as a formatter writes it.
fn lean_left(node: Syntax) -> Syntax {
    let [left, operator, right] = &node.children[..] else { return node };
    let [middle, same, last] = &right.children[..] else { return node };
    if !matches!(operator.kind, "&&" | "||" | "??") || right.kind != node.kind || same.kind != operator.kind {
        return node;
    }
    let children = vec![Arc::clone(left), Arc::clone(operator), placed("right", (**middle).clone())];
    let first = lean_left(Syntax { children, ..node.clone() });
    Syntax { children: vec![placed("left", first), Arc::clone(operator), Arc::clone(last)], ..node }
}

fn placed(field: &'static str, node: Syntax) -> Node {
    Arc::new(Syntax { field, ..node })
}

fn wrapped(kind: &'static str, inner: Syntax) -> Syntax {
    Syntax {
        kind,
        range: inner.range.clone(),
        line: inner.line,
        children: vec![placed("", inner)],
        ..Syntax::default()
    }
}
