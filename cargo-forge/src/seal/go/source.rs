//! One Go file, as a list of top-level declarations.

use super::canonical::{Canonical, Qualifiers, specs};
use super::cases::{self, Plan};
use super::entry::{self, Entry};
use super::parse::{self, callee, field, field_text, fields, list, outside_closures, type_name};
use super::uses::{self, Name, Uses};
use super::{constraint, literal};
use crate::error::{Error, Result};
use crate::seal::syntax::{children, descendants, line, named_children, text_of};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use tree_sitter::Node;

#[derive(Debug)]
pub struct Source {
    pub file: Arc<File>,
    pub declarations: Vec<Arc<Declaration>>,
    /// Why it does not parse. The declarations are then those that could be made out.
    pub error: Option<Error>,
}

/// What the declarations of a file have in common.
#[derive(Debug)]
pub struct File {
    pub path: Arc<str>,
    pub text: Arc<str>,
    pub package: String,
    pub constraint: Option<String>,
    pub imports: Vec<Import>,
    /// Comments that alter the whole program.
    pub directives: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Import {
    /// The alias, or else the name that the path suggests.
    pub name: String,
    pub path: String,
    /// The file never uses the suggested name, so the package has another.
    pub misnamed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Function,
    Method,
    Variable,
    Constant,
    Type,
    /// Text that does not parse.
    Unreadable,
}

#[derive(Debug)]
pub struct Declaration {
    pub file: Arc<File>,
    pub kind: Kind,
    pub names: Vec<String>,
    /// The type that a method belongs to.
    pub receiver: String,
    pub digest: Digest,
    pub range: Range<usize>,
    pub line: usize,
    pub uses: Uses,
    pub entry: Option<Entry>,
    pub subtests: Plan,
    /// The types that a struct embeds.
    pub embedded: Vec<String>,
    pub value: Value,
}

/// How a variable is initialised.
#[derive(Debug, Default)]
pub struct Value {
    pub is_given: bool,
    /// It is `var _ = …`, which exists only for its effect.
    pub is_discarded: bool,
    /// What its calls use when the program starts, if it makes any.
    pub startup: Option<Uses>,
    /// The names in what reads as `(*T)(nil)`. That is a call, and no conversion, if one is a variable.
    pub converted: BTreeSet<Name>,
    pub rows: Option<u32>,
    /// Its `//go:embed` patterns.
    pub embeds: Vec<String>,
}

impl Declaration {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    pub fn part(&self, kind: PartKind) -> Part {
        let names = self.names.join(", ");
        let label = match self.kind {
            Kind::Function => format!("func {names}"),
            Kind::Method => format!("func {}.{names}", self.receiver),
            Kind::Variable => format!("var {names}"),
            Kind::Constant => format!("const {names}"),
            Kind::Type => format!("type {names}"),
            Kind::Unreadable => "code that does not parse".to_owned(),
        };
        let part = Part::source(kind, &self.file.path, label, self.digest, &self.file.text, self.range.clone());
        if kind == PartKind::Test { part } else { part.movable() }
    }
}

impl Source {
    /// A missing file reads as an empty one.
    pub fn load(tree: &Tree, path: &str) -> Result<Arc<Self>> {
        tree.memo(path, |tree| Self::read(path, tree.text(path)?.unwrap_or_default()))
    }

    pub fn read(path: &str, text: Arc<str>) -> Result<Self> {
        let (syntax, error) = match parse::parse(path, &text, true) {
            Ok(syntax) => (syntax, None),
            Err(error) => (parse::parse(path, &text, false)?, Some(error)),
        };
        let root = syntax.root_node();
        let file = Arc::new(File::read(path, &text, root));
        let mut declarations = Vec::new();
        for node in children(root).filter(|node| node.is_named() && node.kind() != "comment") {
            let reader = Reader { file: &file };
            match node.kind() {
                "package_clause" | "import_declaration" => {}
                "function_declaration" | "method_declaration" => declarations.push(reader.function(node)),
                "var_declaration" => {
                    declarations.extend(specs(node).into_iter().map(|spec| reader.variable(spec, node)))
                }
                "type_declaration" => declarations.extend(specs(node).into_iter().map(|spec| reader.named_type(spec))),
                "const_declaration" => declarations.extend(reader.constants(node)),
                _ => declarations.push(reader.declaration(Kind::Unreadable, node, &[node], &[])),
            }
        }
        Ok(Self { file, declarations: declarations.into_iter().map(Arc::new).collect(), error })
    }

    /// The digest of the whole file.
    pub fn digest(&self) -> Digest {
        let File { package, constraint, imports, directives, .. } = &*self.file;
        let mut imports: Vec<_> = imports.iter().map(|import| format!("{} {}", import.name, import.path)).collect();
        imports.sort();
        let mut hasher = Hasher::new();
        hasher.field(package).field(constraint.as_deref().unwrap_or(""));
        hasher.field(imports.join("\n")).field(directives.join("\n"));
        for declaration in &self.declarations {
            hasher.digest(declaration.digest);
        }
        hasher.finish()
    }
}

impl File {
    fn read(path: &str, text: &Arc<str>, root: Node<'_>) -> Self {
        let comment = |node: Node<'_>| (node.kind() == "comment").then(|| text_of(node, text).trim_end());
        let header: Vec<&str> = children(root).map_while(comment).collect();
        let is_directive = |line: &&str| line.starts_with("//go:debug ") || line.starts_with("//go:linkname ");
        let clause = named_children(root).find(|node| node.kind() == "package_clause");
        let package = clause.and_then(|clause| named_children(clause).next()).map_or("", |name| text_of(name, text));
        let declarations = named_children(root).filter(|node| node.kind() == "import_declaration");
        Self {
            path: path.into(),
            text: Arc::clone(text),
            package: package.to_owned(),
            constraint: constraint::of(path, &header),
            imports: declarations.flat_map(specs).filter_map(|spec| Import::read(spec, text)).collect(),
            directives: children(root).filter_map(comment).filter(is_directive).map(str::to_owned).collect(),
        }
    }

    /// Whether it belongs to the `_test` package beside the one under test.
    pub fn is_external(&self) -> bool {
        self.package.ends_with("_test")
    }
}

impl Import {
    fn read(spec: Node<'_>, text: &str) -> Option<Self> {
        let path = literal::string(field(spec, "path")?, text)?;
        if let Some(alias) = field(spec, "name") {
            return Some(Self { name: text_of(alias, text).to_owned(), path, misnamed: false });
        }
        let is_version = |step: &str| step.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
        let mut steps = path.rsplit('/');
        let last = steps.next()?;
        let qualifies = |name: &str| {
            let starts_a_word = |at: usize| !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_/".contains(c));
            text.match_indices(&format!("{name}.")).any(|(at, _)| starts_a_word(at))
        };
        let step = if is_version(last) && !qualifies(last) { steps.next().unwrap_or(last) } else { last };
        let name = step.trim_start_matches("go-").trim_start_matches("go.").split(['.', '-']).next()?.to_owned();
        Some(Self { misnamed: !qualifies(&name), name, path })
    }
}

struct Reader<'a> {
    file: &'a Arc<File>,
}

impl Reader<'_> {
    /// `content` is what it consists of besides its names, and `notes` what else belongs in its digest.
    fn declaration(&self, kind: Kind, node: Node<'_>, content: &[Node<'_>], notes: &[String]) -> Declaration {
        let text = &*self.file.text;
        let names: Vec<String> = fields(node, "name").into_iter().map(|name| text_of(name, text).to_owned()).collect();
        let (uses, qualifiers): (Uses, Qualifiers<'_>) = uses::scan(content, text, &self.file.imports);
        let mut canonical = Canonical::new(text, &qualifiers);
        names.iter().for_each(|name| canonical.token("declares", name));
        notes.iter().for_each(|note| canonical.token("note", note));
        for piece in content {
            canonical.node(*piece);
        }
        Declaration {
            file: Arc::clone(self.file),
            kind,
            names,
            receiver: String::new(),
            digest: canonical.digest(),
            range: node.byte_range(),
            line: line(node),
            uses,
            entry: None,
            subtests: Plan::default(),
            embedded: Vec::new(),
            value: Value::default(),
        }
    }

    fn function(&self, node: Node<'_>) -> Declaration {
        let text = &*self.file.text;
        let receiver = list(node, "receiver").first().and_then(|receiver| field(*receiver, "type"));
        let kind = if receiver.is_some() { Kind::Method } else { Kind::Function };
        let output = entry::expected_output(node, text);
        let mut function = self.declaration(kind, node, &[node], output.as_slice());
        function.receiver = receiver.map_or("", |receiver| type_name(receiver, text)).to_owned();
        function.entry = Entry::of(node, self.file, output.is_some());
        if function.entry.is_some() && function.uses.selected.contains("Run") {
            function.subtests = Plan::of(node, text);
        }
        function
    }

    fn named_type(&self, spec: Node<'_>) -> Declaration {
        let mut named = self.declaration(Kind::Type, spec, &[spec], &[]);
        let body = field(spec, "type").filter(|kind| kind.kind() == "struct_type");
        let members = body.into_iter().flat_map(named_children).flat_map(named_children);
        let embedded = members.filter(|member| field(*member, "name").is_none()).filter_map(|m| field(m, "type"));
        named.embedded = embedded.map(|kind| type_name(kind, &self.file.text).to_owned()).collect();
        named
    }

    /// Each constant stands alone, with the expression that it repeats and its `iota`, so a group can grow.
    fn constants(&self, group: Node<'_>) -> Vec<Declaration> {
        let mut content = Vec::new();
        let constant = |(index, spec): (usize, Node<'_>), content: &[Node<'_>]| {
            let counts = content.iter().flat_map(|piece| descendants(*piece)).any(|node| node.kind() == "iota");
            self.declaration(Kind::Constant, spec, content, counts.then(|| index.to_string()).as_slice())
        };
        let mut constants = Vec::new();
        for (index, spec) in specs(group).into_iter().enumerate() {
            if let Some(value) = field(spec, "value") {
                content = field(spec, "type").into_iter().chain([value]).collect();
            }
            constants.push(constant((index, spec), &content));
        }
        constants
    }

    fn variable(&self, spec: Node<'_>, group: Node<'_>) -> Declaration {
        let text = &*self.file.text;
        let embeds = embed_patterns(&text[..spec.start_byte().min(text.len())], spec, group);
        let content: Vec<Node<'_>> = field(spec, "type").into_iter().chain(field(spec, "value")).collect();
        let mut variable = self.declaration(Kind::Variable, spec, &content, &embeds);
        let values = list(spec, "value");
        let outermost = |wanted: &dyn Fn(Node<'_>) -> bool| -> Vec<Node<'_>> {
            values.iter().flat_map(|value| outside_closures(*value, wanted)).collect()
        };
        let calls = outermost(&|node| runs_code(node, self.file));
        let conversions = outermost(&|node| converts_nil(node, text));
        variable.value = Value {
            is_given: !values.is_empty() || !embeds.is_empty(),
            is_discarded: field(spec, "type").is_none() && variable.names.iter().all(|name| name == "_"),
            startup: (!calls.is_empty()).then(|| uses::scan(&calls, text, &self.file.imports).0),
            converted: uses::scan(&conversions, text, &self.file.imports).0.names,
            rows: values.first().filter(|_| values.len() == 1).and_then(|value| cases::rows(*value)),
            embeds,
        };
        variable
    }
}

/// Whether `node` is a call, and not a conversion of `nil` or a wrapper that calls its function later.
fn runs_code(node: Node<'_>, file: &File) -> bool {
    let is_sync = |qualifier: &str| file.imports.iter().any(|import| import.name == qualifier && import.path == "sync");
    node.kind() == "call_expression"
        && !converts_nil(node, &file.text)
        && !callee(node, &file.text).is_some_and(|(qualifier, _)| is_sync(qualifier))
}

fn converts_nil(node: Node<'_>, text: &str) -> bool {
    field_text(node, "function", text).starts_with("(*") && field_text(node, "arguments", text) == "(nil)"
}

/// The patterns of the `//go:embed` lines above a variable. `before` is the text up to its name.
fn embed_patterns(before: &str, spec: Node<'_>, group: Node<'_>) -> Vec<String> {
    if field(spec, "value").is_some() {
        return Vec::new();
    }
    let start = if before[group.start_byte()..].contains('(') { before.len() } else { group.start_byte() };
    let above =
        before[..start].lines().rev().map(str::trim).take_while(|line| line.is_empty() || line.starts_with("//"));
    let lines = above.filter_map(|line| line.strip_prefix("//go:embed")).map(|line| line.replace('`', "\""));
    let patterns: BTreeSet<String> = lines.flat_map(|line| shlex::split(&line).unwrap_or_else(|| vec![line])).collect();
    patterns.into_iter().collect()
}
