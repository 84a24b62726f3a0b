//! The paths that code spells out, worked out without running it.

use super::{Kind, Node, among};
use crate::paths;
use std::collections::HashMap;

/// In a path: text that only a run would tell. A `*` is a glob's own wildcard.
pub const UNKNOWN: char = '\0';
/// Starts a path that is known from the repository's root on.
pub const ROOT: char = '\u{1}';
/// Starts a path in a temporary folder.
const TEMPORARY: char = '\u{2}';
const LONGEST: usize = 300;
/// How many names are followed for one expression, so that names defined by each other end.
pub const LOOKUPS: usize = 8;

type Lookup<'a> = &'a dyn Fn(&Node) -> Option<String>;

const SAME_PATH: &str = "absolute abspath realpath normpath normalize fspath str as_posix expanduser fileURLToPath \
    Clean Abs FromSlash to_s freeze cleanpath unwrap expect to_owned to_string into clone as_path to_path_buf to_str \
    canonicalize display as_ref as_str toString";
const JOINS: &str = "join Join joinpath resolve Path PurePath PosixPath PurePosixPath Pathname / glob Glob globSync";
/// Modules and types whose functions take a path, and are none.
const PATH_MODULES: &str = "path posix win32 filepath File Dir Path PathBuf Pathname pathlib posixpath osp nodePath \
    upath glob os fs ioutil require url import.meta";
const LISTERS: &str = "listdir iterdir scandir walk readdir readdirSync ReadDir Walk WalkDir DirFS read_dir children \
    each_child entries copytree cp_r cpSync CopyFS";
const READERS: &str = "read_text read_bytes readFile readFileSync ReadFile read_to_string binread readlines";
const TEXT_USERS: &str =
    "open Open read include_str include_bytes expect_file compile_fail toMatchFileSnapshot createReadStream";
const JSON_PARSERS: &str = "parse load loads load_file Unmarshal NewDecoder from_str from_slice from_reader";

/// Where an expression is written.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a str,
    pub project: &'a str,
    /// The path that a name from outside the code stands for, in the languages that can tell.
    pub lookup: Option<Lookup<'a>>,
}

/// What a piece of code shows of the files that it reads.
#[derive(Debug, Default)]
pub struct Reads {
    pub paths: Vec<PathUse>,
    /// Short texts, which may pick files out of a folder that other code names.
    pub words: Vec<String>,
    pub lists_unknown_folder: bool,
    pub reads_unknown_file: bool,
    pub uses_temporary_files: bool,
    pub parses_json: bool,
    /// It reads a file other than to parse it as JSON, so layout may matter.
    pub reads_text: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PathUse {
    pub path: String,
    /// It is given to a function, and not stored or returned for other code to build on.
    pub is_argument: bool,
}

impl Reads {
    /// Adds a repository path or glob that a library or the compiler reads for the code.
    pub fn add(&mut self, path: &str) {
        self.paths.push(PathUse { path: format!("{ROOT}/{path}"), is_argument: true });
        self.reads_text = true;
    }
}

impl Origin<'_> {
    pub fn evaluate(self, node: &Node) -> Option<String> {
        Evaluator { origin: self, locals: HashMap::new() }.value(node, LOOKUPS)
    }

    /// `is_code_path` marks what names code to load, which is sealed as it is used.
    pub fn reads(self, code: &Node, is_code_path: &dyn Fn(&Node) -> bool) -> Reads {
        let mut locals = HashMap::new();
        for node in code.walk().skip(1) {
            let (places, value) = match node.assignment() {
                Some((target, value)) => (target.places(), Some(value)),
                None if node.kind == Kind::Parameter => (vec![node], None),
                None if node.kind == Kind::Update => (node.children[0].places(), None),
                None => continue,
            };
            // Go's `dir, err := …` has its value first.
            for (at, place) in places.iter().filter(|it| matches!(it.kind, Kind::Name | Kind::Parameter)).enumerate() {
                locals.entry(&*place.text).and_modify(|known| *known = None).or_insert(value.filter(|_| at == 0));
            }
        }
        let evaluator = Evaluator { origin: self, locals };
        let mut scan = Scan { evaluator, code, is_code_path, reads: Reads::default() };
        scan.visit(code, false);
        scan.note_reading();
        scan.reads
    }
}

struct Scan<'a> {
    evaluator: Evaluator<'a>,
    code: &'a Node,
    is_code_path: &'a dyn Fn(&Node) -> bool,
    reads: Reads,
}

impl Scan<'_> {
    fn visit(&mut self, node: &Node, is_argument: bool) {
        if (self.is_code_path)(node) || self.only_names_a_path(node) {
            return;
        }
        match self.evaluator.value(node, LOOKUPS) {
            Some(path) if path.starts_with(TEMPORARY) => self.reads.uses_temporary_files = true,
            Some(path) if path.strip_prefix("\u{1}/") == Some(self.evaluator.origin.file) => {}
            Some(path) if path.starts_with(ROOT) => self.reads.paths.push(PathUse { path, is_argument }),
            Some(path) if node.kind == Kind::Text || looks_like_path(&path) => {
                self.reads.paths.extend(looks_like_path(&path).then(|| PathUse { path: path.clone(), is_argument }));
                self.reads.words.push(path);
            }
            value => {
                self.reads.words.extend(value.filter(|_| node.kind != Kind::Name));
                self.reads.words.extend((node.kind == Kind::Symbol).then(|| node.text.clone()));
                let passes = matches!(node.kind, Kind::Call | Kind::Send | Kind::Keyword | Kind::Pair);
                let passes = passes || is_argument && matches!(node.kind, Kind::Group | Kind::List);
                return node.children.iter().for_each(|child| self.visit(child, passes));
            }
        }
        // A path may have more code inside: a block that is run on it, or a call that gives one of its steps.
        for inner in node.block().into_iter().chain(node.arguments()) {
            if !inner.children.is_empty() && self.evaluator.value(inner, LOOKUPS).is_none() {
                self.visit(inner, true);
            }
        }
    }

    /// Giving a path a name uses nothing: the uses of the name do, where they can be followed.
    fn only_names_a_path(&self, node: &Node) -> bool {
        let Some((target, value)) = node.assignment() else { return false };
        let is_followed = match target.places()[..] {
            [place] if node.id() == self.code.id() => place.name().is_some() && self.evaluator.origin.lookup.is_some(),
            [place] => place.name().is_some_and(|name| self.evaluator.locals.get(name).is_some_and(Option::is_some)),
            _ => false,
        };
        is_followed && self.evaluator.value(value, LOOKUPS).is_some_and(|path| path.starts_with(ROOT))
    }

    fn note_reading(&mut self) {
        let calls = || self.code.walk().filter(|node| matches!(node.kind, Kind::Call | Kind::Send));
        let operand = |call: &Node| call.arguments().iter().chain(call.receiver()).find_map(|it| self.known(it));
        let parsed: Vec<&Node> = calls().filter(|call| parses_json(call)).flat_map(Node::walk).collect();
        let is_parsed = |call: &Node| {
            let holder = self.code.walk().filter_map(Node::assignment).find(|it| it.1.any(&|it| it.id() == call.id()));
            let name = holder.and_then(|(target, _)| target.places().first()?.name());
            let uses = |nodes: &mut dyn Iterator<Item = &Node>| nodes.filter(|it| it.name() == name).count();
            parsed.iter().any(|inner| inner.id() == call.id())
                || name.is_some() && uses(&mut self.code.walk()) == 1 + uses(&mut parsed.iter().copied())
        };
        let (mut lists, mut is_unknown, mut is_text) = (false, false, false);
        for call in calls() {
            let name = call.callee_name();
            let is_reader = among(READERS, name)
                || call.callee().name() == Some("open") && self.evaluator.origin.file.ends_with(".py");
            lists |= among(LISTERS, name) && name != "entries" && operand(call).is_none();
            is_unknown |= is_reader && operand(call).is_none();
            is_text |= (is_reader || among(TEXT_USERS, name)) && (parsed.is_empty() || !is_parsed(call));
        }
        let reads = &mut self.reads;
        (reads.lists_unknown_folder, reads.reads_unknown_file) = (lists, is_unknown);
        (reads.parses_json, reads.reads_text) = (!parsed.is_empty(), is_text);
    }

    fn known(&self, node: &Node) -> Option<String> {
        let is_path = |path: &String| path.starts_with([ROOT, TEMPORARY]) || looks_like_path(path);
        self.evaluator.value(node, LOOKUPS).filter(is_path)
    }
}

fn parses_json(call: &Node) -> bool {
    let is_json = |name: &str| name.to_ascii_lowercase().contains("json");
    let name = call.callee_name();
    among(JSON_PARSERS, name) && call.receiver().is_some_and(|module| is_json(&module.text))
        || among("readJson readJsonSync readJSON readJSONSync JSONEq", name)
}

/// Whether a text could name a file or a folder from somewhere in the repository, and is more than a word.
fn looks_like_path(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-/@+*\0".contains(letter);
    let (known, extension) = (text.trim_start_matches([UNKNOWN, '/']), paths::extension(text));
    let is_file = extension.starts_with(char::is_alphabetic)
        && extension.chars().all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit())
        && extension.len() <= 9
        && !among("com org net io", extension);
    let is_folder = || known.starts_with("./") || known.starts_with("../") || super::data::has_data_word(known);
    !text.starts_with('/')
        && (text.chars().all(is_plain) || is_file && known.contains('/') && !known.contains([':', '\n', '<', '\\']))
        && known
            .trim_start_matches(['.', '/'])
            .starts_with(|first: char| first.is_alphanumeric() || "_*".contains(first))
        && (is_file || known.contains('/') && is_folder() || crate::roles::in_test_folder(known) && is_folder())
}

struct Evaluator<'a> {
    origin: Origin<'a>,
    /// The names that the code binds, with a value where it assigns one exactly once.
    locals: HashMap<&'a str, Option<&'a Node>>,
}

impl Evaluator<'_> {
    fn value(&self, node: &Node, lookups: usize) -> Option<String> {
        let of = |node: &Node| self.value(node, lookups);
        let value = match (node.kind, &*node.text, &node.children[..]) {
            (Kind::Text, text, _) => text.replace([UNKNOWN, ROOT, TEMPORARY], " "),
            (Kind::Template, _, pieces) | (Kind::Binary, "+", pieces) => concatenate(pieces.iter().map(of), "")?,
            (Kind::Binary, "/", sides) => concatenate(sides.iter().map(of), "/")?,
            (Kind::Binary, "%", [template, _]) => fill(&of(template)?, std::iter::empty()),
            (Kind::Group, _, [inner]) | (Kind::Unary, "&" | "await" | "?", [inner]) => of(inner)?,
            (Kind::Index, _, [list, level]) if list.is(Kind::Member, "parents") => {
                of(&list.children[0])? + &"/..".repeat(1 + usize::from(level.text.parse::<u8>().ok()?))
            }
            (Kind::Index, _, [split, first]) if split.callee_name() == "split" && first.is(Kind::Number, "0") => {
                of(split.arguments().first()?).filter(|path| path.starts_with(ROOT))? + "/.."
            }
            (Kind::Call | Kind::Send, ..) => self.call(node, lookups)?,
            (Kind::Name | Kind::Member | Kind::Variable | Kind::Other, ..) => self.named(node, lookups)?,
            _ => return None,
        };
        Some(value).filter(|value| value.len() <= LONGEST && !value.contains('\n'))
    }

    fn named(&self, node: &Node, lookups: usize) -> Option<String> {
        let Origin { file, project, lookup } = self.origin;
        let object = node.child_of(Kind::Member, 0);
        let of_object = || self.value(object?, lookups);
        match (object.map_or("", |object| &object.text), &*node.text) {
            ("", "__file__" | "__filename" | "__FILE__")
            | ("import.meta", "url" | "filename")
            | ("request", "path" | "fspath") => Some(format!("{ROOT}/{file}")),
            ("", "__dirname") | ("import.meta", "dirname") => Some(format!("{ROOT}/{}", paths::parent(file))),
            (_, "rootpath" | "rootdir") => Some(format!("{ROOT}/{project}")),
            (_, "parent") if object.is_some() => Some(of_object()? + "/.."),
            (_, "pathname" | "href" | "path") if object.is_some() => of_object(),
            _ if node.kind == Kind::Other => None,
            (_, name) => {
                let value = match node.steps().first().and_then(|root| self.locals.get(root)) {
                    Some(local) => {
                        local.filter(|_| object.is_none() && lookups > 0).and_then(|it| self.value(it, lookups - 1))
                    }
                    None => lookup.and_then(|lookup| lookup(node)),
                };
                value.or_else(|| is_temporary(name).then(|| TEMPORARY.into()))
            }
        }
    }

    fn call(&self, call: &Node, lookups: usize) -> Option<String> {
        let Origin { file, project, .. } = self.origin;
        let of = |node: &Node| self.value(node, lookups);
        let arguments = || call.arguments().iter().filter(|it| !matches!(it.kind, Kind::Keyword | Kind::Pair));
        let is_module = |object: &Node| among(PATH_MODULES, &object.text) && !self.locals.contains_key(&*object.text);
        let object = call.receiver().filter(|object| !is_module(object));
        let operands = || object.into_iter().chain(arguments()).map(of);
        let first = || operands().next()?;
        let from_here =
            |path: String| if path.starts_with([ROOT, TEMPORARY, UNKNOWN]) { path } else { format!("./{path}") };
        let is_constructor = call.receiver().is_some_and(is_module);
        match call.callee_name() {
            "__dir__" => Some(format!("{ROOT}/{}", paths::parent(file))),
            "cwd" | "getcwd" | "pwd" | "current_dir" => Some(format!("{ROOT}/{project}")),
            "root" if call.kind == Kind::Send && object.is_some() => Some(format!("{ROOT}/{project}")),
            "env" | "var" if arguments().any(|name| name.text == "CARGO_MANIFEST_DIR") => {
                Some(format!("{ROOT}/{project}"))
            }
            "include_str" | "include_bytes" | "expect_file" => {
                concatenate([Some(format!("{ROOT}/{}", paths::parent(file))), first()], "/")
            }
            "dirname" | "parent" | "Dir" => Some(first()? + "/.."),
            "URL" => match call.arguments() {
                [path, base] => concatenate([of(base).map(|base| base + "/.."), of(path)], "/"),
                _ => None,
            },
            "expand_path" | "absolute_path" => concatenate(operands().collect::<Vec<_>>().into_iter().rev(), "/"),
            "+" | "concat" => concatenate(operands(), ""),
            "format" | "Sprintf" | "sprintf" => {
                let mut pieces = call.receiver().filter(|it| it.kind == Kind::Text).into_iter().chain(arguments());
                Some(fill(&of(pieces.next()?)?, pieces.map(of)))
            }
            "with_name" | "with_file_name" => concatenate([first().map(|path| path + "/.."), operands().nth(1)?], "/"),
            "with_suffix" | "with_extension" | "sub_ext" => {
                let (path, extension) = (first()?, operands().nth(1)?.unwrap_or(UNKNOWN.into()));
                let stem = path.strip_suffix(paths::extension(&path))?.trim_end_matches('.');
                Some(format!("{stem}.{}", extension.trim_start_matches('.')))
            }
            "rglob" => concatenate([first(), Some("**".into()), operands().nth(1)?], "/"),
            "[]" if call.receiver().is_some_and(|object| object.text == "Dir") => first().map(from_here),
            "new" | "from" if is_constructor => first(),
            "path" => first().filter(|path| path.starts_with(TEMPORARY)),
            name if among(LISTERS, name) => {
                first().filter(|path| path.starts_with(ROOT) || looks_like_path(path)).map(|path| path + "/**")
            }
            name if among(SAME_PATH, name) => first(),
            name if among(JOINS, name) && object.is_none_or(|object| object.kind != Kind::Text) => {
                let path = concatenate(operands(), "/")?;
                Some(if name.to_ascii_lowercase().starts_with("glob") { from_here(path) } else { path })
            }
            name => (is_temporary(name) || call.receiver().is_some_and(|it| is_temporary(&it.text)))
                .then(|| TEMPORARY.into()),
        }
    }
}

fn is_temporary(name: &str) -> bool {
    let has = |word: &[u8]| name.as_bytes().windows(word.len()).any(|piece| piece.eq_ignore_ascii_case(word));
    (has(b"tmp") && !has(b"tmpl") || has(b"temp") && !has(b"templ") && !has(b"tempe") && !has(b"attempt"))
        && !has(b"temporal")
}

/// Nothing if no piece is known. A piece with a start of its own drops those before it, as an absolute path does.
fn concatenate(pieces: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    let pieces: Vec<Option<String>> = pieces.into_iter().filter(|piece| piece.as_deref() != Some("")).collect();
    let has_start = |piece: &Option<String>| piece.as_ref().is_some_and(|piece| piece.starts_with([ROOT, TEMPORARY]));
    let kept = &pieces[pieces.iter().rposition(has_start).unwrap_or(0)..];
    let texts: Vec<&str> = kept.iter().map(|piece| piece.as_deref().unwrap_or("\0")).collect();
    kept.iter().any(Option::is_some).then(|| texts.join(separator))
}

/// A format string with `values` in place of its `{}` and `%s`.
fn fill(template: &str, mut values: impl Iterator<Item = Option<String>>) -> String {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some(start) = rest.find(['{', '%']) {
        let is_end =
            |letter: char| if rest[start..].starts_with('{') { letter == '}' } else { "sdvq".contains(letter) };
        let Some(length) = rest[start..].find(is_end) else { break };
        let is_named = rest[start + 1..].starts_with(|next: char| next == '(' || next.is_alphabetic()) && length > 1;
        pieces.extend([Some(rest[..start].to_owned()), if is_named { None } else { values.next().flatten() }]);
        rest = &rest[start + length + 1..];
    }
    concatenate(pieces.into_iter().chain([Some(rest.to_owned())]), "").unwrap_or(UNKNOWN.into())
}

/// The repository paths that `path` may mean. An unknown or missing start is tried as each of `bases`.
pub fn candidates(path: &str, bases: &[&str]) -> Vec<String> {
    let found = match path.strip_prefix(ROOT) {
        Some(anchored) => vec![paths::join("", anchored)],
        None if path.starts_with(['/', TEMPORARY]) => Vec::new(),
        None => bases.iter().map(|base| paths::join(base, path.strip_prefix("\0/").unwrap_or(path))).collect(),
    };
    found.into_iter().filter(|path| !paths::is_outside(path)).collect()
}

/// Splits a path into the folder before its first wildcard and a glob for the rest, which is empty if it has none.
pub fn split_glob(path: &str) -> (&str, String) {
    let Some(first) = path.find([UNKNOWN, '*', '{']) else { return (path, String::new()) };
    let folder = paths::parent(&path[..=first]);
    let mut glob = String::new();
    for letter in path[folder.len()..].trim_start_matches('/').chars() {
        match letter {
            UNKNOWN if glob.ends_with('*') => {}
            UNKNOWN => glob.push('*'),
            _ => glob.push(letter),
        }
    }
    (folder, glob)
}

/// Whether `text` consists of `pieces`, with anything between them.
pub fn fits(pieces: &[impl AsRef<str>], text: &str) -> bool {
    let [first, middle @ .., last] = pieces else { return pieces.first().is_some_and(|whole| whole.as_ref() == text) };
    let inner = text.strip_prefix(first.as_ref()).and_then(|rest| rest.strip_suffix(last.as_ref()));
    inner
        .and_then(|inner| middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece.as_ref())?.1)))
        .is_some()
}
