//! Converts tree-sitter's tree to the canonical one, which `gofmt -s` and similar formatters leave unchanged.
//!
//! It also resolves scopes: a local name gets its binding, and a package's name becomes its import path.

use super::literal;
use super::source::Import;
use crate::error::Result;
use crate::seal::core::{Kind, Node};
use crate::syntax::{self, children, descendants, named_children, text_of};
use std::collections::HashMap;
use std::ops::Range;
use tree_sitter::Node as Concrete;

/// A parsed Go file.
pub struct Parsed {
    /// The declarations. Each variable, constant and type of a group stands alone.
    pub root: Node,
    pub package: Range<usize>,
    pub imports: Vec<Import>,
    pub comments: Vec<Range<usize>>,
}

pub fn parse(file: &str, text: &str) -> Result<Parsed> {
    // The grammar wants a line break after the last declaration.
    let ended = format!("{text}\n");
    let parse = |text: &str| syntax::parse(tree_sitter_go::LANGUAGE, file, text);
    let tree = parse(&ended).or_else(|_| parse(&with_plain_calls(&ended)))?;
    let root = tree.root_node();
    let of_kind = |kind: &'static str| named_children(root).filter(move |node| node.kind() == kind);
    let import = |spec| {
        let path = String::from_utf8_lossy(&literal::unquote(text_of(field(spec, "path")?, text))).into_owned();
        Import::new(path, field(spec, "name").map(|alias| text_of(alias, text)), text)
    };
    let imports: Vec<Import> = of_kind("import_declaration").flat_map(specs).filter_map(import).collect();
    let mut lowering =
        Lowering { text, imports: &imports, locals: HashMap::new(), declared: None, results: Vec::new() };
    let declarations = named_children(root).filter(|it| !matches!(it.kind(), "package_clause" | "import_declaration"));
    let declarations = declarations.flat_map(|declaration| lowering.statement(declaration)).collect();
    let has_comments = |node: &Concrete<'_>| ["//", "/*"].iter().any(|start| text_of(*node, text).contains(start));
    let comments = children(root).filter(has_comments).flat_map(descendants).filter(|node| node.kind() == "comment");
    Ok(Parsed {
        root: Node::new(Kind::Block, "", declarations, 0..text.len()),
        package: of_kind("package_clause").find_map(|it| named_children(it).next()).map_or(0..0, |it| it.byte_range()),
        comments: comments.map(|comment| comment.byte_range()).collect(),
        imports,
    })
}

/// The grammar wants a type after `new(` and `make(`, but either may be redefined, and since Go 1.26 `new` takes a value.
/// Another name of the same length makes an ordinary call and moves no byte, so nodes still read the original text.
fn with_plain_calls(text: &str) -> String {
    let parses =
        |name: &str, rest: &str| syntax::parse(tree_sitter_go::LANGUAGE, "", &format!("_ = {name}{rest}\n")).is_ok();
    let mut plain = text.to_owned();
    for (at, opening) in text.match_indices("new(").chain(text.match_indices("make(")) {
        let rest = &text[at + opening.len() - 1..];
        let mut lists = rest.match_indices(')').take(256).map(|(end, _)| &rest[..=end]);
        if lists.find(|list| parses("New", list) || parses("new", list)).is_some_and(|list| !parses("new", list)) {
            plain.replace_range(at..=at, "N");
        }
    }
    plain
}

fn field<'a>(node: Concrete<'a>, name: &str) -> Option<Concrete<'a>> {
    node.child_by_field_name(name)
}

fn fields<'a>(node: Concrete<'a>, name: &str) -> Vec<Concrete<'a>> {
    node.children_by_field_name(name, &mut node.walk()).filter(|child| child.is_named() && !child.is_extra()).collect()
}

/// The members of the list in a field: arguments, parameters, the sides of an assignment.
fn list<'a>(node: Concrete<'a>, name: &str) -> Vec<Concrete<'a>> {
    field(node, name).into_iter().flat_map(named_children).collect()
}

/// The entries of a `var`, `const`, `type` or `import` declaration, grouped or not.
fn specs(declaration: Concrete<'_>) -> Vec<Concrete<'_>> {
    let entries =
        |it| if Concrete::kind(&it).ends_with("_spec_list") { named_children(it).collect() } else { vec![it] };
    named_children(declaration).flat_map(entries).collect()
}

fn node(at: Concrete<'_>, kind: Kind, text: &str, children: impl IntoIterator<Item = Node>) -> Node {
    Node::new(kind, text, children.into_iter().collect(), at.byte_range())
}

struct Lowering<'a> {
    text: &'a str,
    imports: &'a [Import],
    /// Where each local name in scope is declared, the innermost last.
    locals: HashMap<&'a str, Vec<usize>>,
    /// The names of the innermost scope. There is none at the top level.
    declared: Option<Vec<&'a str>>,
    /// The named results of the innermost function.
    results: Vec<String>,
}

impl<'a> Lowering<'a> {
    fn scoped<T>(&mut self, content: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.declared.replace(Vec::new());
        let lowered = content(self);
        for name in std::mem::replace(&mut self.declared, outer).into_iter().flatten() {
            self.locals.get_mut(name).and_then(Vec::pop);
        }
        lowered
    }

    /// `:=` only assigns to a name that its scope has already.
    fn declare(&mut self, at: Concrete<'_>) -> Node {
        let name = text_of(at, self.text);
        if let Some(declared) = self.declared.as_mut().filter(|declared| !declared.contains(&name)) {
            declared.push(name);
            self.locals.entry(name).or_default().push(at.start_byte());
        }
        self.name(at)
    }

    fn name(&self, at: Concrete<'_>) -> Node {
        let name = text_of(at, self.text);
        node(at, Kind::Name, name, []).bound_at(self.locals.get(name).and_then(|places| places.last().copied()))
    }

    fn all<'t>(&mut self, nodes: impl IntoIterator<Item = Concrete<'t>>) -> Vec<Node> {
        nodes.into_iter().map(|child| self.lower(child)).collect()
    }

    fn field(&mut self, at: Concrete<'_>, name: &str) -> Node {
        field(at, name).map_or_else(|| node(at, Kind::Absent, "", []), |child| self.lower(child))
    }

    fn word(&self, at: Concrete<'_>, name: &str) -> &'a str {
        field(at, name).map_or("", |child| text_of(child, self.text))
    }

    fn block(&mut self, at: Concrete<'_>) -> Node {
        let statements = if at.kind() == "block" {
            named_children(at).flat_map(named_children).collect()
        } else {
            Vec::from_iter(named_children(at))
        };
        node(at, Kind::Block, "", statements.into_iter().flat_map(|statement| self.statement(statement)))
    }

    fn statement(&mut self, at: Concrete<'_>) -> Vec<Node> {
        let entries = specs(at);
        // One that is not in a group starts at its keyword, below any `//go:embed`.
        let whole =
            |spec| if children(at).any(|it| it.kind() == "(" || it.kind().ends_with("_list")) { spec } else { at };
        match at.kind() {
            "empty_statement" => Vec::new(),
            "var_declaration" => {
                entries.into_iter().map(|spec| self.define(whole(spec), "", fields(spec, "name"), spec)).collect()
            }
            "type_declaration" => entries.into_iter().map(|spec| self.named_type(whole(spec), spec)).collect(),
            // Each constant gets the expression that it repeats, and its `iota`, so that a group can grow.
            "const_declaration" => {
                let mut repeated = at;
                let constant = |(index, spec): (usize, Concrete<'_>)| {
                    repeated = if field(spec, "value").is_some() { entries[index] } else { repeated };
                    let mut constant = self.define(whole(entries[index]), "const", fields(spec, "name"), repeated);
                    let iota = constant
                        .any(&|it| it.name() == Some("iota"))
                        .then(|| node(spec, Kind::Number, &index.to_string(), []));
                    constant.children.splice(1..1, iota);
                    constant
                };
                entries.iter().copied().enumerate().map(constant).collect()
            }
            _ => vec![self.lower(at)],
        }
    }

    /// `holder` has the type and the values.
    fn define(&mut self, at: Concrete<'_>, keyword: &str, names: Vec<Concrete<'_>>, holder: Concrete<'_>) -> Node {
        let kind = field(holder, "type").map(|kind| self.lower(kind));
        let value = self.field(holder, if field(holder, "right").is_some() { "right" } else { "value" });
        let names: Vec<Node> = names.into_iter().map(|name| self.declare(name)).collect();
        node(at, Kind::Define, keyword, [node(at, Kind::Target, "", names)].into_iter().chain(kind).chain([value]))
    }

    fn named_type(&mut self, at: Concrete<'_>, spec: Concrete<'_>) -> Node {
        field(spec, "name").map(|name| self.declare(name));
        self.scoped(|this| {
            let parts =
                [this.parameters(spec, "type_parameters"), node(at, Kind::Group, "", [this.field(spec, "type")])];
            let body = node(at, Kind::Group, if spec.kind() == "type_alias" { "=" } else { "" }, []);
            node(at, Kind::Class, this.word(spec, "name"), parts.into_iter().chain([body]))
        })
    }

    /// One parameter for each name, with its type.
    fn parameters(&mut self, at: Concrete<'_>, name: &str) -> Node {
        let (mut typed, is_generic) = (Vec::new(), name == "type_parameters");
        for entry in list(at, name) {
            // A constraint may name the type parameters, and no other type sees the parameters.
            fields(entry, "name").into_iter().filter(|_| is_generic).for_each(|name| drop(self.declare(name)));
            let kind = self.field(entry, "type");
            typed.push((
                entry,
                if entry.kind().starts_with("variadic") { node(entry, Kind::Spread, "", [kind]) } else { kind },
            ));
        }
        let mut parameters = Vec::new();
        for (entry, kind) in typed {
            let names: Vec<Node> = fields(entry, "name").into_iter().map(|name| self.declare(name)).collect();
            parameters.extend(names.is_empty().then(|| node(entry, Kind::Parameter, "", [kind.clone()])));
            parameters.extend(
                names.iter().map(|it| it.replaced(Kind::Parameter, &*it.text, vec![kind.clone()]).bound_at(it.binding)),
            );
        }
        node(at, Kind::Group, "", parameters)
    }

    /// The receiver, the parameters, the body, the results and the type parameters.
    fn function(&mut self, at: Concrete<'_>, kind: Kind) -> Node {
        self.scoped(|this| {
            let generics = this.parameters(at, "type_parameters");
            let of_receiver =
                field(at, "receiver").into_iter().flat_map(descendants).filter(|it| it.kind() == "type_elem");
            of_receiver.for_each(|name| drop(this.declare(name)));
            let only = field(at, "result").filter(|result| result.kind() != "parameter_list");
            let results =
                only.map(|only| node(at, Kind::Group, "", [node(only, Kind::Parameter, "", [this.lower(only)])]));
            let (receiver, parameters) = (this.parameters(at, "receiver"), this.parameters(at, "parameters"));
            let results = results.unwrap_or_else(|| this.parameters(at, "result"));
            let outer =
                std::mem::replace(&mut this.results, results.children.iter().map(|it| it.text.clone()).collect());
            let body = field(at, "body").map_or_else(|| node(at, Kind::Absent, "", []), |body| this.block(body));
            this.results = outer;
            node(at, kind, this.word(at, "name"), [receiver, parameters, body, results, generics])
        })
    }

    fn lower(&mut self, at: Concrete<'_>) -> Node {
        let text = text_of(at, self.text);
        let of = |this: &mut Self, kind, text: &str| node(at, kind, text, this.all(named_children(at)));
        let operator = || children(at).find(|it| !it.is_named()).map_or("", |it| it.kind());
        match at.kind() {
            "identifier" | "type_identifier" | "package_identifier" | "true" | "false" | "nil" | "iota" => {
                self.name(at)
            }
            "selector_expression" | "qualified_type" => {
                let mut parts = named_children(at);
                let (Some(operand), Some(name)) = (parts.next(), parts.next()) else {
                    return of(self, Kind::Other, ".");
                };
                let object = self.lower(operand);
                let import = self.imports.iter().find(|it| object.name() == Some(&it.name) && object.binding.is_none());
                let object = import.map_or(object, |import| node(operand, Kind::Import, &import.path, []));
                node(at, Kind::Member, text_of(name, self.text), [object])
            }
            "interpreted_string_literal" | "raw_string_literal" | "rune_literal" => {
                match String::from_utf8(literal::unquote(text)) {
                    Ok(value) if text.starts_with('\'') => node(at, Kind::Number, &format!("'{value}'"), []),
                    Ok(value) => node(at, Kind::Text, &value, []),
                    Err(raw) => node(
                        at,
                        Kind::Bytes,
                        &format!("{}{}", text.starts_with('\''), raw.as_bytes().escape_ascii()),
                        [],
                    ),
                }
            }
            "int_literal" | "float_literal" | "imaginary_literal" => node(at, Kind::Number, &literal::number(text), []),
            "call_expression" => {
                let mut callee = self.field(at, "function");
                if field(at, "type_arguments").is_some() {
                    callee =
                        node(at, Kind::Index, "", [callee].into_iter().chain(self.all(list(at, "type_arguments"))));
                }
                node(at, Kind::Call, "", [callee].into_iter().chain(self.all(list(at, "arguments"))))
            }
            "type_conversion_expression" => of(self, Kind::Call, ""),
            "variadic_argument" => of(self, Kind::Spread, ""),
            "index_expression" | "type_instantiation_expression" => of(self, Kind::Index, ""),
            "generic_type" => node(
                at,
                Kind::Index,
                "",
                [self.field(at, "type")].into_iter().chain(self.all(list(at, "type_arguments"))),
            ),
            "binary_expression" => of(self, Kind::Binary, operator()),
            "unary_expression" | "pointer_type" | "defer_statement" | "go_statement" => {
                of(self, Kind::Unary, operator())
            }
            "parenthesized_expression" | "parenthesized_type" | "literal_element" | "expression_list" | "type_elem" => {
                let mut inner = of(self, Kind::Tuple, "");
                if inner.children.len() == 1 { inner.children.remove(0) } else { inner }
            }
            "composite_literal" => {
                let kind = self.field(at, "type");
                node(
                    at,
                    Kind::Composite,
                    "",
                    [kind.clone(), self.elements(field(at, "body").unwrap_or(at), Some(&kind))],
                )
            }
            "slice_type" | "array_type" => of(self, Kind::Other, "[]"),
            "implicit_length_array_type" => of(self, Kind::Other, "[...]"),
            "map_type" => of(self, Kind::Other, "map"),
            "interface_type" if at.named_child_count() == 0 => node(at, Kind::Name, "any", []),
            "struct_type" => {
                let members = named_children(at).flat_map(named_children).flat_map(|member| {
                    let star = children(member).find(|it| it.kind() == "*");
                    let parts = self.all([field(member, "type"), star, field(member, "tag")].into_iter().flatten());
                    let mut names: Vec<&str> =
                        fields(member, "name").into_iter().map(|it| text_of(it, self.text)).collect();
                    names.extend(names.is_empty().then_some(""));
                    names.into_iter().map(move |name| node(member, Kind::Keyword, name, parts.clone()))
                });
                node(at, Kind::Other, "struct", members)
            }
            "slice_expression" => {
                let mut parts = ["operand", "start", "end", "capacity"].map(|name| self.field(at, name));
                // `s[a:len(s)]` is `s[a:]`.
                let measures_it = parts[2].callee().name() == Some("len")
                    && matches!(parts[2].arguments(), [only] if only.name().is_some() && only.name() == parts[0].name());
                if measures_it && parts[3].kind == Kind::Absent {
                    parts[2] = parts[3].clone();
                }
                node(at, Kind::Other, "[:]", parts)
            }
            "function_declaration" | "method_declaration" => self.function(at, Kind::Function),
            "func_literal" => self.function(at, Kind::Lambda),
            "function_type" | "method_elem" => node(at, Kind::Other, "func", [self.function(at, Kind::Lambda)]),
            "expression_statement" => of(self, Kind::Statement, ""),
            "short_var_declaration" | "receive_statement" if children(at).any(|it| it.kind() == ":=") => {
                self.define(at, "", list(at, "left"), at)
            }
            "assignment_statement" | "receive_statement" if operator() == "=" => node(
                at,
                Kind::Assign,
                "",
                [node(at, Kind::Target, "", self.all(list(at, "left"))), self.field(at, "right")],
            ),
            "assignment_statement" | "inc_statement" | "dec_statement" => of(self, Kind::Update, operator()),
            "return_statement" => {
                // `return n, err` is `return` where those are the named results. If one is shadowed, only the first compiles.
                let values = self.all(named_children(at).flat_map(named_children));
                let is_implied = values.iter().map(Node::name).eq(self.results.iter().map(|name| Some(&**name)));
                node(at, Kind::Jump, "return", values.into_iter().filter(|_| !is_implied))
            }
            "break_statement" | "continue_statement" | "goto_statement" => of(self, Kind::Jump, operator()),
            "block" | "statement_list" => self.scoped(|this| this.block(at)),
            "if_statement" => self.scoped(|this| {
                let start = field(at, "initializer").map(|start| this.lower(start));
                let branches =
                    ["condition", "consequence", "alternative"].into_iter().filter_map(|name| field(at, name));
                let branching = node(at, Kind::If, "", this.all(branches));
                start.map_or(branching.clone(), |start| node(at, Kind::Other, "if", [start, branching]))
            }),
            "for_statement" => self.scoped(|this| this.for_loop(at)),
            "type_switch_statement" => self.scoped(|this| {
                let mut parts = vec![this.field(at, "initializer"), this.field(at, "value")];
                parts.push(node(
                    at,
                    Kind::Target,
                    "",
                    Vec::from_iter(list(at, "alias").into_iter().map(|it| this.declare(it))),
                ));
                parts.extend(this.all(named_children(at).filter(|child| child.kind().ends_with("_case"))));
                node(at, Kind::Other, ".(type)", parts)
            }),
            _ if at.child_count() == 0 => node(at, Kind::Token, text, []),
            // Any other node is identified by its keywords and operators.
            kind => {
                let kept = children(at).filter(|it| {
                    !it.is_extra() && !matches!(it.kind(), "," | ";" | "(" | ")" | "{" | "}" | "\n" | "\0")
                });
                let has_scope = kind.ends_with("_case") || kind.ends_with("switch_statement");
                node(at, Kind::Other, "", if has_scope { self.scoped(|this| this.all(kept)) } else { self.all(kept) })
            }
        }
    }

    fn for_loop(&mut self, at: Concrete<'_>) -> Node {
        let head = named_children(at).next().filter(|head| head.kind() != "block");
        let Some(range) = head.filter(|head| head.kind() == "range_clause") else {
            // `for ; x; {` is `for x {`.
            let clauses = match head.filter(|head| head.kind() == "for_clause") {
                Some(head) => ["initializer", "condition", "update"].map(|name| field(head, name)),
                None => [None, head, None],
            };
            let clauses = clauses.map(|clause| node(at, Kind::Group, "", self.all(clause)));
            return node(at, Kind::Other, "for", clauses.into_iter().chain([self.field(at, "body")]));
        };
        // `for x, _ = range` is `for x = range`.
        let mut names = list(range, "left");
        while names.pop_if(|name| text_of(*name, self.text) == "_").is_some() {}
        let declares = names.is_empty() || children(range).any(|child| child.kind() == ":=");
        let table = self.field(range, "right");
        let names: Vec<Node> =
            names.into_iter().map(|it| if declares { self.declare(it) } else { self.lower(it) }).collect();
        node(
            at,
            Kind::Loop,
            if declares { "" } else { "=" },
            [node(range, Kind::Target, "", names), table, self.field(at, "body")],
        )
    }

    /// The elements of a literal of type `container`. A key that may be a field's name is a keyword.
    fn elements(&mut self, at: Concrete<'_>, container: Option<&Node>) -> Node {
        let collection = container.filter(|it| it.kind == Kind::Other && matches!(&*it.text, "[]" | "[...]" | "map"));
        let key_type = collection.filter(|it| it.text == "map").map(|map| &map.children[0]);
        let value_type = collection.and_then(|it| it.children.last());
        let elements = named_children(at).map(|element| match (field(element, "key"), field(element, "value")) {
            (Some(key), Some(value)) if element.kind() == "keyed_element" => {
                let (key, value) = (self.element(key, key_type), self.element(value, value_type));
                match key.name().filter(|_| collection.is_none()) {
                    Some(name) => node(element, Kind::Keyword, name, [value]),
                    None => node(element, Kind::Pair, "", [key, value]),
                }
            }
            _ => self.element(element, value_type),
        });
        node(at, Kind::List, "", elements)
    }

    /// An element without the type that its container implies.
    fn element(&mut self, at: Concrete<'_>, implied: Option<&Node>) -> Node {
        let at = named_children(at).next().filter(|_| at.kind() == "literal_element").unwrap_or(at);
        let pointee = implied.filter(|implied| implied.is(Kind::Unary, "*")).map(|pointer| &pointer.children[0]);
        let implied = pointee.or(implied);
        let untyped = |elements: Node| node(at, Kind::Composite, "", [node(at, Kind::Absent, "", []), elements]);
        if at.kind() == "literal_value" {
            return untyped(self.elements(at, implied));
        }
        let lowered = self.lower(at);
        let literal = if pointee.is_some() {
            lowered.child_of(Kind::Unary, 0).filter(|_| lowered.text == "&")
        } else {
            Some(&lowered)
        };
        let repeats =
            |it: &&Node| it.child_of(Kind::Composite, 0).zip(implied).is_some_and(|(a, b)| a.digest() == b.digest());
        literal.filter(repeats).map_or_else(|| lowered.clone(), |literal| untyped(literal.children[1].clone()))
    }
}
