//! The canonical syntax tree: what is left of a program once layout, comments and erased types are gone.

use forge_lock::Digest;
use std::ops::Range;
use std::sync::Arc;

pub type Node = Arc<Syntax>;

#[derive(Debug, Clone, Default)]
pub struct Syntax {
    /// The grammar's name for the node, or the token itself.
    pub kind: &'static str,
    /// Its role in its parent, if the grammar names one.
    pub field: &'static str,
    /// The name or value of a leaf.
    pub text: String,
    pub children: Vec<Node>,
    pub range: Range<usize>,
    pub line: usize,
}

const FUNCTIONS: [&str; 6] = [
    "arrow_function",
    "function_expression",
    "function_declaration",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
];

/// Tells nodes apart for as long as their tree lives.
pub fn identity<T>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared).addr()
}

impl Syntax {
    pub fn get(&self, field: &str) -> Option<&Node> {
        self.children.iter().find(|child| child.field == field)
    }

    pub fn has(&self, kind: &str) -> bool {
        self.children.iter().any(|child| child.kind == kind)
    }

    pub fn is_function(&self) -> bool {
        FUNCTIONS.contains(&self.kind)
    }

    pub fn identifier(&self) -> Option<&str> {
        (self.kind == "identifier").then_some(&self.text)
    }

    pub fn string(&self) -> Option<&str> {
        (self.kind == "string").then_some(&self.text)
    }

    /// The name of a property of an object or a pattern, unless it is computed.
    pub fn key(&self) -> Option<&str> {
        self.get("key").or_else(|| self.get("name")).filter(|key| key.kind == "key").map(|key| key.text.as_str())
    }

    /// The object and the property's name, for `object.property`.
    pub fn member(&self) -> Option<(&Node, &str)> {
        (self.kind == "member_expression").then(|| Some((self.get("object")?, self.get("property")?.text.as_str())))?
    }

    /// The callee and the arguments of a call. A tagged template is a call with its template as the one argument.
    pub fn call(&self) -> Option<(&Node, &[Node])> {
        let callee = match self.kind {
            "call_expression" => self.get("function")?,
            "new_expression" => self.get("constructor")?,
            _ => return None,
        };
        let arguments = self.get("arguments")?;
        Some((
            callee,
            if arguments.kind == "arguments" { &arguments.children } else { std::slice::from_ref(arguments) },
        ))
    }

    /// The names of `a.b.c`, or nothing for any other expression.
    pub fn dotted(&self) -> Vec<&str> {
        let mut names = Vec::new();
        let mut node = self;
        while let Some((object, property)) = node.member() {
            names.push(property);
            node = object;
        }
        match node.kind {
            "identifier" => names.push(&node.text),
            "this" => names.push("this"),
            "meta_property" => names.push("import.meta"),
            _ => return Vec::new(),
        }
        names.reverse();
        names
    }

    pub fn digest(&self) -> Digest {
        self.digest_without(&[])
    }

    /// The digest with each of `holes` left blank.
    pub fn digest_without(&self, holes: &[Node]) -> Digest {
        let mut bytes = Vec::new();
        self.serialize(holes, &mut bytes);
        Digest::of(bytes)
    }

    fn serialize(&self, holes: &[Node], bytes: &mut Vec<u8>) {
        // 0xfe and 0xff never occur in UTF-8, so no text can pose as structure.
        for text in [self.kind, &self.text] {
            bytes.extend_from_slice(text.as_bytes());
            bytes.push(0xff);
        }
        for child in &self.children {
            bytes.extend_from_slice(child.field.as_bytes());
            bytes.push(0xff);
            if holes.iter().any(|hole| Arc::ptr_eq(hole, child)) {
                bytes.push(0xfd);
            } else {
                child.serialize(holes, bytes);
            }
        }
        bytes.push(0xfe);
    }

    /// A short description for people that does not depend on layout.
    pub fn sketch(&self) -> String {
        let part = |field| self.get(field).map_or_else(String::new, |child| child.sketch());
        let inner = || self.children.last().map_or_else(String::new, |child| child.sketch());
        match self.kind {
            "identifier" | "number" | "key" => self.text.clone(),
            "string" => format!("'{}'", self.text.chars().take(60).flat_map(char::escape_debug).collect::<String>()),
            "this" | "true" | "false" | "null" | "undefined" | "import" => self.kind.to_owned(),
            "meta_property" => "import.meta".to_owned(),
            "member_expression" => format!("{}.{}", part("object"), self.member().map_or("", |(_, name)| name)),
            "subscript_expression" => format!("{}[{}]", part("object"), part("index")),
            "binary_expression" => {
                format!("{} {} {}", part("left"), self.get("operator").map_or("", |token| token.kind), part("right"))
            }
            "unary_expression" => format!("{}{}", self.get("operator").map_or("", |token| token.kind), inner()),
            "assignment_expression" | "augmented_assignment_expression" => format!("{} =", part("left")),
            "variable_declarator" => part("name"),
            "expression_statement" | "await_expression" => inner(),
            "import_statement" => format!("import {}", part("source")),
            kind => match (self.call(), kind.strip_suffix("_statement")) {
                (Some((callee, arguments)), _) => {
                    let first = arguments.first().filter(|first| first.kind == "string");
                    format!("{}({})", callee.sketch(), first.map_or_else(String::new, |first| first.sketch()))
                }
                (None, Some(keyword)) => keyword.replace('_', " "),
                (None, None) => "…".to_owned(),
            },
        }
    }
}

/// Visits `node` and what is below it, in source order. `visit` says whether to go below the node that it is given.
pub fn walk(node: &Node, visit: &mut impl FnMut(&Node) -> bool) {
    if visit(node) {
        for child in &node.children {
            walk(child, visit);
        }
    }
}

/// Whether `node`, or anything below it, satisfies `wanted`.
pub fn contains(node: &Node, wanted: &impl Fn(&Node) -> bool) -> bool {
    wanted(node) || node.children.iter().any(|child| contains(child, wanted))
}

/// The expression without a leading `await`.
pub fn awaited(node: &Node) -> &Node {
    node.children.last().filter(|_| node.kind == "await_expression").unwrap_or(node)
}
