//! What a declaration refers to and what it changes, with Go's scopes taken into account.

use super::canonical::{Canonical, Qualifiers};
use super::literal;
use super::parse::{bare, callee, field, field_text, fields, list, type_name};
use super::source::Import;
use crate::seal::syntax::{children, descendants, named_children, text_of};
use forge_lock::Digest;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use tree_sitter::Node;

/// No path is longer, and most of the text in a test is.
const PATH_LIMIT: usize = 200;

/// A name from outside a declaration.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// The import path. Empty for a name of the same package, of a dot import or of the language.
    pub package: String,
    pub name: String,
}

#[derive(Debug, Default)]
pub struct Uses {
    pub names: BTreeSet<Name>,
    /// Keys in literals, which are fields or constants.
    pub keys: BTreeSet<String>,
    /// `a.b`, where `a` is neither local nor the likely name of an import.
    pub qualified: BTreeSet<(String, String)>,
    /// Every field or method after a dot.
    pub selected: BTreeSet<String>,
    /// The functions that are given the test's `t`.
    pub given_t: BTreeSet<Name>,
    /// The names whose address is taken.
    pub lent: BTreeSet<Name>,
    pub effects: Vec<Effect>,
    /// It may change memory through a pointer, slice or map.
    pub mutates: bool,
    /// It has a `defer`, a `Cleanup`, or a `t.Chdir`, which cleans up after itself.
    pub defers: bool,
    /// Text that may name a file, with `*` for what is only known at run time.
    pub paths: BTreeSet<String>,
}

/// A statement that changes something which outlives its function.
#[derive(Debug)]
pub struct Effect {
    pub target: Target,
    /// The function also changes it when it ends, as one does to put a value back.
    pub undone: bool,
    pub digest: Digest,
    pub range: Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Variable(Name),
    Flag(String),
    /// A file that is written on every run.
    File(String),
    WorkingDirectory,
    /// The process ends, unseen by `go test`.
    Process,
}

/// Reads `nodes` as the content of one top-level declaration.
pub fn scan<'a>(nodes: &[Node<'a>], source: &'a str, imports: &'a [Import]) -> (Uses, Qualifiers<'a>) {
    let mut scanner = Scanner { source, imports, ..Scanner::default() };
    for node in nodes {
        scanner.visit(*node);
    }
    let Scanner { mut uses, qualifiers, changes, .. } = scanner;
    let timings: HashSet<(&Target, bool)> = changes.iter().map(|(target, _, deferred)| (target, *deferred)).collect();
    for (target, node, _) in &changes {
        uses.effects.push(Effect {
            target: target.clone(),
            undone: [false, true].into_iter().all(|deferred| timings.contains(&(target, deferred))),
            digest: Canonical::new(source, &qualifiers).node(*node).digest(),
            range: node.byte_range(),
        });
    }
    (uses, qualifiers)
}

#[derive(Default)]
struct Scanner<'a> {
    source: &'a str,
    imports: &'a [Import],
    uses: Uses,
    qualifiers: Qualifiers<'a>,
    /// For each declaration of a local name that is in scope, whether it holds a `testing.T`.
    locals: HashMap<&'a str, Vec<bool>>,
    declared: Vec<&'a str>,
    /// With whether each is deferred.
    changes: Vec<(Target, Node<'a>, bool)>,
    /// The nodes that are pieces of a path already noted.
    in_path: HashSet<usize>,
    deferred: usize,
    conditional: usize,
}

impl<'a> Scanner<'a> {
    fn visit(&mut self, node: Node<'a>) {
        match node.kind() {
            "identifier" | "type_identifier" | "true" | "false" | "nil" | "iota" => {
                let name = self.outer_name(node);
                self.uses.names.extend(name);
            }
            "selector_expression" => self.selector(node, "operand", "field"),
            "qualified_type" => self.selector(node, "package", "name"),
            "interpreted_string_literal" | "raw_string_literal" => self.note_path(node, ""),
            "binary_expression" => {
                self.note_path(node, "");
                self.visit_all(named_children(node));
            }
            "call_expression" => self.call(node),
            "composite_literal" => self.composite(node),
            "keyed_element" => match field(node, "key").map(bare).filter(|key| key.kind() == "identifier") {
                Some(key) => {
                    let key = self.outer_name(key);
                    self.uses.keys.extend(key.map(|key| key.name));
                    self.visit_all(field(node, "value"));
                }
                None => self.visit_all(named_children(node)),
            },
            "unary_expression" => {
                let operand = field(node, "operand");
                if self.text(node).starts_with('&') && operand.is_some_and(|of| of.kind() != "composite_literal") {
                    let lent = operand.and_then(|operand| self.root(operand));
                    self.uses.lent.extend(lent);
                    self.uses.mutates = true;
                }
                self.visit_all(operand);
            }
            "function_declaration" | "method_declaration" | "func_literal" | "function_type" | "method_elem" => {
                self.scoped(|this| this.function(node));
            }
            "type_spec" | "type_alias" => {
                self.declare(fields(node, "name"), false);
                self.scoped(|this| {
                    this.type_parameters(node);
                    this.visit_all(field(node, "type"));
                });
            }
            "var_spec" | "const_spec" => {
                self.visit_all(field(node, "type").into_iter().chain(field(node, "value")));
                self.declare(fields(node, "name"), false);
            }
            "short_var_declaration" | "assignment_statement" | "range_clause" | "receive_statement" => {
                self.assign(node)
            }
            "inc_statement" | "dec_statement" => {
                named_children(node).for_each(|operand| self.write(operand, node));
                self.visit_all(named_children(node));
            }
            "defer_statement" => {
                self.uses.defers = true;
                self.deferred += 1;
                self.visit_all(named_children(node));
                self.deferred -= 1;
            }
            "if_statement" => self.scoped(|this| {
                this.visit_all(field(node, "initializer").into_iter().chain(field(node, "condition")));
                this.conditional += 1;
                this.visit_all(field(node, "consequence").into_iter().chain(field(node, "alternative")));
                this.conditional -= 1;
            }),
            "type_switch_statement" => self.scoped(|this| {
                this.visit_all(field(node, "initializer").into_iter().chain(field(node, "value")));
                this.declare(list(node, "alias"), false);
                this.visit_all(named_children(node).filter(|child| child.kind().ends_with("_case")));
            }),
            "block" | "for_statement" | "expression_switch_statement" => {
                self.scoped(|this| this.visit_all(named_children(node)));
            }
            kind if kind.ends_with("_case") => self.scoped(|this| this.visit_all(named_children(node))),
            _ if node.child_count() > 0 => self.visit_all(named_children(node)),
            _ => {}
        }
    }

    fn visit_all(&mut self, nodes: impl IntoIterator<Item = Node<'a>>) {
        for node in nodes {
            self.visit(node);
        }
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        text_of(node, self.source)
    }

    fn scoped(&mut self, content: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        content(self);
        for name in self.declared.split_off(outer) {
            self.locals.get_mut(name).and_then(Vec::pop);
        }
    }

    fn declare(&mut self, names: Vec<Node<'a>>, holds_t: bool) {
        for name in names {
            let name = self.text(name);
            self.locals.entry(name).or_default().push(holds_t);
            self.declared.push(name);
        }
    }

    fn local(&self, name: &str) -> Option<bool> {
        self.locals.get(name)?.last().copied()
    }

    fn outer_name(&self, node: Node<'_>) -> Option<Name> {
        let name = self.text(node);
        (name != "_" && self.local(name).is_none()).then(|| Name { package: String::new(), name: name.to_owned() })
    }

    fn import(&self, qualifier: &str) -> Option<&'a str> {
        let import = self.imports.iter().find(|import| import.name == qualifier)?;
        self.local(qualifier).is_none().then_some(&import.path)
    }

    fn selector(&mut self, node: Node<'a>, left: &str, right: &str) {
        let (Some(operand), name) = (field(node, left), field_text(node, right, self.source)) else { return };
        if let Some(package) = self.import(self.text(operand)) {
            self.qualifiers.insert(operand.start_byte(), package);
            self.uses.names.insert(Name { package: package.to_owned(), name: name.to_owned() });
            return;
        }
        if operand.child_count() == 0 && self.local(self.text(operand)).is_none() {
            self.uses.qualified.insert((self.text(operand).to_owned(), name.to_owned()));
        }
        self.uses.selected.insert(name.to_owned());
        self.visit(operand);
    }

    fn type_parameters(&mut self, node: Node<'a>) {
        let parameters = list(node, "type_parameters");
        self.declare(parameters.iter().flat_map(|parameter| fields(*parameter, "name")).collect(), false);
        self.visit_all(parameters.into_iter().filter_map(|parameter| field(parameter, "type")));
    }

    fn function(&mut self, node: Node<'a>) {
        self.type_parameters(node);
        let receiver = field(node, "receiver").into_iter().flat_map(descendants);
        self.declare(receiver.filter(|part| part.kind() == "type_elem").collect(), false);
        let mut parameters = [list(node, "receiver"), list(node, "parameters")].concat();
        match field(node, "result") {
            Some(results) if results.kind() == "parameter_list" => parameters.extend(named_children(results)),
            result => self.visit_all(result),
        }
        self.visit_all(parameters.iter().filter_map(|parameter| field(*parameter, "type")));
        for parameter in parameters {
            let holds_t = field(parameter, "type").is_some_and(|kind| {
                let from_testing =
                    descendants(kind).any(|part| self.qualifiers.get(&part.start_byte()) == Some(&"testing"));
                let name = type_name(kind, self.source);
                from_testing && matches!(name, "T" | "B" | "F" | "M") || matches!(name, "TB" | "TestingT")
            });
            self.declare(fields(parameter, "name"), holds_t);
        }
        self.visit_all(field(node, "body"));
    }

    fn assign(&mut self, node: Node<'a>) {
        self.visit_all(field(node, "right"));
        if children(node).any(|child| child.kind() == ":=") {
            return self.declare(list(node, "left"), false);
        }
        for target in list(node, "left") {
            self.write(target, node);
            self.visit(target);
        }
    }

    fn write(&mut self, place: Node<'a>, statement: Node<'a>) {
        self.uses.mutates |= place.kind() != "identifier" || statement.kind() == "call_expression";
        if let Some(name) = self.root(place) {
            self.change(Target::Variable(name), statement);
        }
    }

    fn change(&mut self, target: Target, statement: Node<'a>) {
        self.changes.push((target, statement, self.deferred > 0));
    }

    /// The outer variable that `place` is a part of.
    fn root(&self, mut place: Node<'a>) -> Option<Name> {
        loop {
            place = bare(place);
            if place.kind() == "identifier" {
                return self.outer_name(place);
            }
            let operand = field(place, "operand")?;
            if let Some(package) = self.import(self.text(operand)) {
                let name = field_text(place, "field", self.source).to_owned();
                return Some(Name { package: package.to_owned(), name });
            }
            place = operand;
        }
    }

    fn is_t(&self, node: Node<'_>) -> bool {
        self.local(self.text(node)) == Some(true) || callee(node, self.source).is_some_and(|(_, name)| name == "T")
    }

    fn composite(&mut self, node: Node<'a>) {
        let (kind, elements) = (field(node, "type"), list(node, "body"));
        if let Some(kind) = kind.filter(|kind| kind.kind() == "qualified_type")
            && let Some(package) = self.import(field_text(kind, "package", self.source))
            && elements.iter().any(|element| self.is_t(field(*element, "value").unwrap_or(*element)))
        {
            self.uses.given_t.insert(Name { package: package.to_owned(), name: type_name(kind, self.source).into() });
        }
        self.visit_all(kind);
        let keys_are_values = kind.is_some_and(|kind| field(kind, "key").or(field(kind, "element")).is_some());
        for element in elements {
            match keys_are_values {
                true => self.visit_all(named_children(element)),
                false => self.visit(element),
            }
        }
    }

    fn call(&mut self, call: Node<'a>) {
        let arguments = list(call, "arguments");
        let (operand, name) = callee(call, self.source).unwrap_or_default();
        let package = self.import(operand).or((operand.is_empty() && self.local(name).is_none()).then_some(""));
        if let Some(package) = package.filter(|_| arguments.iter().any(|argument| self.is_t(*argument))) {
            self.uses.given_t.insert(Name { package: package.to_owned(), name: name.to_owned() });
        }
        let package = package.or((operand == "flag.CommandLine").then_some("flag"));
        if let (Some(package), Some(first)) = (package, arguments.first()) {
            self.known_call(call, package, name, *first);
        }
        self.note_path(call, "");
        let cleans_up = usize::from(name == "Cleanup");
        self.uses.defers |= cleans_up > 0 || name == "Chdir" && package.is_none();
        self.deferred += cleans_up;
        self.visit_all(named_children(call));
        self.deferred -= cleans_up;
    }

    /// Notes the effect of a function of the language or its library.
    fn known_call(&mut self, call: Node<'a>, package: &str, name: &str, first: Node<'a>) {
        let is_system = package == "syscall" || package.starts_with("golang.org/x/sys/");
        match (package, name) {
            ("", "clear" | "copy" | "delete")
            | ("maps", "Copy" | "DeleteFunc")
            | ("slices", "Delete" | "DeleteFunc" | "Replace" | "Compact" | "CompactFunc") => self.write(first, call),
            ("", "append") if first.kind() == "slice_expression" => self.write(first, call),
            ("flag", "Set" | "Lookup") if name == "Set" || self.conditional == 0 => {
                self.change(Target::Flag(self.pattern(first, &mut Vec::new())), call);
            }
            ("os" | "io/ioutil", "WriteFile" | "Create" | "Remove" | "Truncate") if self.conditional == 0 => {
                self.change(Target::File(self.pattern(first, &mut Vec::new())), call);
            }
            ("os" | "io/ioutil" | "path/filepath", "ReadDir" | "DirFS" | "Walk" | "WalkDir") => {
                self.note_path(first, "/*");
            }
            ("os" | "syscall", "Chdir") => self.change(Target::WorkingDirectory, call),
            (_, "Exit" | "ExitProcess") if is_system => self.change(Target::Process, call),
            _ if is_system && self.text(first).contains("SYS_EXIT") => self.change(Target::Process, call),
            _ => {}
        }
    }

    fn note_path(&mut self, node: Node<'a>, ending: &str) {
        if self.in_path.contains(&node.id()) {
            return;
        }
        let mut pieces = Vec::new();
        let path = self.pattern(node, &mut pieces);
        self.in_path.extend(pieces);
        let is_plain = |c: char| !c.is_control() && !"\"<>|\\:".contains(c);
        if path.len() <= PATH_LIMIT && path.contains(char::is_alphabetic) && path.chars().all(is_plain) {
            self.uses.paths.insert(path + ending);
        }
    }

    /// The text that `node` makes, with `*` for what is not known. The nodes that went into it are added to `pieces`.
    fn pattern(&self, node: Node<'a>, pieces: &mut Vec<usize>) -> String {
        let node = bare(node);
        let function = callee(node, self.source).and_then(|(operand, name)| Some((self.import(operand)?, name)));
        let (operands, separator) = match (node.kind(), function) {
            _ if literal::is_string(node) => {
                pieces.push(node.id());
                return literal::string(node, self.source).unwrap_or_default();
            }
            ("binary_expression", _) if field_text(node, "operator", self.source) == "+" => {
                (named_children(node).collect(), "")
            }
            (_, Some(("path" | "path/filepath", "Join" | "FromSlash"))) => (list(node, "arguments"), "/"),
            (_, Some(("fmt", "Sprintf"))) => {
                let format = list(node, "arguments").first().map(|format| self.pattern(*format, pieces));
                let format = format.unwrap_or_default();
                return format.split_once('%').map_or_else(|| format.clone(), |(known, _)| format!("{known}*"));
            }
            _ => return "*".to_owned(),
        };
        pieces.push(node.id());
        operands.into_iter().map(|operand| self.pattern(operand, pieces)).collect::<Vec<_>>().join(separator)
    }
}
