//! One Go file, as a list of top-level declarations.

use super::cases::{self, Plan};
use super::entry::{self, Entry};
use super::uses::{self, Name, Uses};
use super::{constraint, lower};
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::{Origin, PathUse, Reads};
use crate::seal::core::{self, Kind as Syntax, Node};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// Libraries that find their files by the test's name, as words in their import paths.
const SNAPSHOT_LIBRARIES: [&str; 6] = ["golden", "goldie", "autogold", "cupaloy", "go-snaps", "approval"];

/// A parsed file and its declarations.
#[derive(Debug)]
pub struct GoFile {
    pub file: Arc<File>,
    pub declarations: Vec<Arc<Declaration>>,
}

/// What the declarations of a file have in common.
#[derive(Debug)]
pub struct File {
    pub source: core::Source,
    pub package: String,
    pub constraint: Option<String>,
    pub imports: Vec<Import>,
    /// Comments that alter the whole program.
    pub directives: Vec<String>,
}

/// One imported package.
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
}

/// A top-level declaration, with what it uses and whether it is an entry point.
#[derive(Debug)]
pub struct Declaration {
    pub file: Arc<File>,
    pub kind: Kind,
    pub names: Vec<String>,
    /// The type that a method belongs to.
    pub receiver: String,
    /// With what its comments add: an example's output, and the patterns of `//go:embed`.
    pub node: Node,
    pub uses: Uses,
    pub entry: Option<Entry>,
    pub subtests: Plan,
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
    embeds: Vec<String>,
}

impl Declaration {
    fn new(file: &Arc<File>, node: &Node, comments: &[Range<usize>]) -> Self {
        let (mut node, text) = (node.clone(), &*file.source.text);
        let (names, kind) = match node.kind {
            Syntax::Define if node.text == "const" => (node.children[0].places(), Kind::Constant),
            Syntax::Define => (node.children[0].places(), Kind::Variable),
            Syntax::Class => (vec![&node], Kind::Type),
            _ => (vec![&node], if node.decorators().is_empty() { Kind::Function } else { Kind::Method }),
        };
        let names: Vec<String> = names.into_iter().map(|name| name.text.clone()).collect();
        let value = if kind == Kind::Variable { Value::of(&node, &text[..node.span.start]) } else { Value::default() };
        let output = entry::expected_output(&node, text, comments);
        let entry = Entry::of(&node, file, output.is_some());
        let notes: Vec<Node> =
            output.iter().chain(&value.embeds).map(|it| node.replaced(Syntax::Token, it, Vec::new())).collect();
        let at = if kind == Kind::Variable { 1 } else { node.children.len() };
        node.children.splice(at..at, notes);
        let uses = uses::scan([&node]);
        let subtests = if entry.is_some() && uses.selected.contains("Run") { Plan::of(&node) } else { Plan::default() };
        let receiver =
            node.decorators().first().filter(|_| kind == Kind::Method).map_or("", Node::type_name).to_owned();
        Self { file: Arc::clone(file), kind, names, receiver, node, uses, entry, subtests, value }
    }

    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    pub fn line(&self) -> usize {
        self.file.source.line(self.node.span.start)
    }

    /// The types that a struct embeds.
    pub fn embedded(&self) -> impl Iterator<Item = &str> {
        let members =
            self.node.signature().iter().filter(|it| it.is(Syntax::Other, "struct")).flat_map(|it| &it.children);
        members.filter(|member| member.text.is_empty()).map(Node::type_name)
    }

    pub fn part(&self, kind: PartKind) -> Part {
        let names = self.names.join(", ");
        let label = match self.kind {
            Kind::Function => format!("func {names}"),
            Kind::Method => format!("func {}.{names}", self.receiver),
            Kind::Variable => format!("var {names}"),
            Kind::Constant => format!("const {names}"),
            Kind::Type => format!("type {names}"),
        };
        let part = self.file.source.part(kind, label, &self.node);
        if kind == PartKind::Test { part } else { part.movable() }
    }

    /// `imports` are the modules that it uses.
    pub fn reads<'a>(&self, project: &str, mut imports: impl Iterator<Item = &'a String>) -> Reads {
        let file = &self.file.source.file;
        let mut reads = Origin { file, project, lookup: None }.reads(&self.node, &|_| false);
        let beside = |path: &str| paths::join(paths::parent(file), path);
        for pattern in self.value.embeds.iter().map(|it| beside(it.trim_start_matches("all:"))) {
            [format!("{pattern}/**"), pattern].iter().for_each(|path| reads.add(path));
        }
        if self.entry == Some(Entry::Fuzz) {
            reads.add(&beside(&format!("testdata/fuzz/{}/*", self.name())));
        }
        if imports.any(|import| SNAPSHOT_LIBRARIES.iter().any(|library| import.contains(library))) {
            let picked_from = |folder| PathUse { path: format!("./{folder}/\0"), is_argument: true };
            reads.paths.extend(["testdata", ".snapshots", "__snapshots__"].map(picked_from));
            reads.reads_text = true;
        }
        reads
    }
}

impl Value {
    /// `before` is the text up to the variable.
    fn of(variable: &Node, before: &str) -> Self {
        let Some((target, value)) = variable.assignment() else {
            let above =
                before.lines().rev().map(str::trim).take_while(|line| line.is_empty() || line.starts_with("//"));
            let lines = above.filter_map(|line| line.strip_prefix("//go:embed")).map(|line| line.replace('`', "\""));
            let embeds: BTreeSet<String> =
                lines.flat_map(|line| shlex::split(&line).unwrap_or_else(|| vec![line])).collect();
            return Self { is_given: !embeds.is_empty(), embeds: embeds.into_iter().collect(), ..Self::default() };
        };
        let converts_nil = |node: &Node| {
            node.callee().is(Syntax::Unary, "*") && matches!(node.arguments(), [only] if only.name() == Some("nil"))
        };
        // The wrappers of `sync` call their function later.
        let runs_code = |node: &Node| {
            node.kind == Syntax::Call && !converts_nil(node) && node.called().is_none_or(|it| it.0 != "sync")
        };
        let calls = value.outside_closures(runs_code);
        Self {
            is_given: true,
            is_discarded: variable.children.len() == 2 && target.children.iter().all(|name| name.text == "_"),
            startup: (!calls.is_empty()).then(|| uses::scan(calls)),
            converted: uses::scan(value.outside_closures(converts_nil)).names,
            rows: cases::rows(value),
            embeds: Vec::new(),
        }
    }
}

impl GoFile {
    /// A missing file reads as an empty one.
    pub fn load(tree: &Tree, path: &str) -> Result<Arc<Self>> {
        tree.memo(path, |tree| Self::read(path, tree.text(path)?.unwrap_or_default()))
    }

    pub fn read(path: &str, text: Arc<str>) -> Result<Self> {
        let lower::Parsed { root, package, imports, comments } = lower::parse(path, &text)?;
        let lines = || comments.iter().map(|comment| (comment.start, text[comment.clone()].trim_end()));
        let header: Vec<&str> = lines().take_while(|(start, _)| *start < package.start).map(|(_, line)| line).collect();
        let is_directive = |line: &&str| line.starts_with("//go:debug ") || line.starts_with("//go:linkname ");
        let file = Arc::new(File {
            package: text[package].to_owned(),
            constraint: constraint::of(path, &header),
            directives: lines().map(|(_, line)| line).filter(is_directive).map(str::to_owned).collect(),
            imports,
            source: core::Source::new(path, Arc::clone(&text)),
        });
        // The grammar also takes a statement at the top level.
        let is_statement = |node: &&Node| !(node.is_definition() || node.kind == Syntax::Define);
        if let Some(stray) = root.children.iter().find(is_statement) {
            return Err(crate::error::Error::syntax(
                path,
                file.source.line(stray.span.start),
                "expected a declaration",
            ));
        }
        let declarations =
            root.children.iter().map(|node| Arc::new(Declaration::new(&file, node, &comments))).collect();
        Ok(Self { file, declarations })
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
            hasher.digest(declaration.node.digest());
        }
        hasher.finish()
    }
}

impl File {
    /// Whether it belongs to the `_test` package beside the one under test.
    pub fn is_external(&self) -> bool {
        self.package.ends_with("_test")
    }
}

impl Import {
    pub fn new(path: String, alias: Option<&str>, text: &str) -> Option<Self> {
        if let Some(alias) = alias {
            return Some(Self { name: alias.to_owned(), path, misnamed: false });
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
