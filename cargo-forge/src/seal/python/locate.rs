//! Works out which paths the expressions in test code stand for, without running them.

use super::imports::Imports;
use super::module::Module;
use super::node::{Kind, Node};
use crate::error::Result;
use crate::paths;
use crate::seal::among;
use crate::tree::Tree;
use std::collections::HashMap;
use std::sync::Arc;

/// Stands for a piece of a path that is only known at run time.
pub const UNKNOWN: &str = "\0";

/// Starts a path that is known from the repository's root on.
const ANCHOR: &str = "\u{1}/";

/// How many names are followed for one expression, so that names defined by each other end.
const LOOKUPS: usize = 32;

const SAME_PATH: &str = "resolve absolute abspath realpath normpath fspath str as_posix expanduser";
const JOINS: &str = "Path PurePath PosixPath PurePosixPath join joinpath";

pub struct Locator<'a> {
    tree: &'a Tree,
    imports: &'a Imports,
    module: &'a Arc<Module>,
    /// The values of the local names that are assigned exactly once.
    locals: HashMap<&'a str, Option<&'a Node>>,
}

impl<'a> Locator<'a> {
    pub fn new(tree: &'a Tree, imports: &'a Imports, module: &'a Arc<Module>, code: &'a Node) -> Self {
        let mut locals = HashMap::new();
        for node in code.walk().filter(|_| code.kind == Kind::Function) {
            if node.kind == Kind::Parameter {
                locals.insert(&*node.text, None);
            } else if let Some(value) = node.assigned_value() {
                for name in node.children[0].places() {
                    locals.entry(&*name.text).and_modify(|known| *known = None).or_insert(Some(value));
                }
            }
        }
        Self { tree, imports, module, locals }
    }

    /// The repository paths that `node` uses, each perhaps with [`UNKNOWN`] pieces or the wildcards of a glob.
    pub fn used_paths(&self, node: &Node, found: &mut Vec<String>) -> Result<()> {
        if is_search_path_change(node) {
            return Ok(());
        }
        // Naming a folder uses nothing in it: the uses of the name do.
        if let Some(value) = node.assigned_value()
            && node.children[0].places().iter().all(|name| self.locals.get(&*name.text).is_none_or(Option::is_some))
            && self.anchored(value)?.is_some()
        {
            return Ok(());
        }
        if let Some(path) = self.anchored(node)? {
            found.push(path);
            return Ok(());
        }
        if matches!(node.kind, Kind::Str | Kind::FormatString | Kind::Binary | Kind::Call)
            && let Some(text) = self.value(node, &mut LOOKUPS.clone())?.filter(|text| is_relative_path(text))
        {
            let bases = [&self.imports.project, paths::parent(&self.module.file)];
            found.extend(bases.map(|base| paths::join(base, &text)));
            return Ok(());
        }
        node.children.iter().try_for_each(|child| self.used_paths(child, found))
    }

    /// The repository path of an expression that starts from `__file__` or pytest's root folder.
    pub fn anchored(&self, node: &Node) -> Result<Option<String>> {
        let value = self.value(node, &mut LOOKUPS.clone())?;
        Ok(value.and_then(|value| Some(paths::join("", value.strip_prefix(ANCHOR)?))))
    }

    fn value(&self, node: &Node, lookups: &mut usize) -> Result<Option<String>> {
        let up = |path: String, levels: usize| format!("{path}{}", "/..".repeat(levels));
        Ok(match (node.kind, &node.children[..]) {
            (Kind::Str, _) => Some(node.text.replace(['\0', '\u{1}'], " ")).filter(|text| text.len() < 300),
            (Kind::Name, _) if node.text == "__file__" => Some(format!("{ANCHOR}{}", self.module.file)),
            (Kind::Attribute, _) if among("rootpath rootdir", &node.text) => {
                Some(format!("{ANCHOR}{}", self.imports.project))
            }
            (Kind::Attribute, [request]) if among("path fspath", &node.text) && request.text == "request" => {
                Some(format!("{ANCHOR}{}", self.module.file))
            }
            (Kind::Attribute, [path]) if node.text == "parent" => self.value(path, lookups)?.map(|path| up(path, 1)),
            (Kind::Name | Kind::Attribute, _) => self.named(node, lookups)?,
            (Kind::Subscript, [parents, level]) if parents.text == "parents" => {
                match (parents.children.first(), level.text.parse::<u8>()) {
                    (Some(path), Ok(level)) => self.value(path, lookups)?.map(|path| up(path, usize::from(level) + 1)),
                    _ => None,
                }
            }
            (Kind::Binary, [left, _]) if node.text == "%" => self.value(left, lookups)?.map(|text| cut_at(&text, '%')),
            (Kind::Binary, sides) if node.text == "/" => self.joined(sides, "/", lookups)?,
            (Kind::Binary, sides) if node.text == "+" => self.joined(sides, "", lookups)?,
            (Kind::FormatString, pieces) => self.joined(pieces, "", lookups)?,
            (Kind::Other, [inner]) if node.text == "field" => self.value(inner, lookups)?,
            (Kind::Call, _) => self.call(node, lookups)?,
            _ => None,
        })
    }

    fn call(&self, call: &Node, lookups: &mut usize) -> Result<Option<String>> {
        let name = call.callee_name();
        if !(among(SAME_PATH, name)
            || among(JOINS, name)
            || among("dirname glob rglob with_name with_suffix format", name))
        {
            return Ok(None);
        }
        let receiver = match call.callee().children.first() {
            Some(object) if name != "join" || object.kind != Kind::Str => self.value(object, lookups)?,
            Some(_) => return Ok(None),
            None => None,
        };
        let argument = self.joined(call.arguments(), "/", lookups)?;
        let or_unknown = argument.as_deref().unwrap_or(UNKNOWN);
        Ok(match (name, receiver) {
            ("dirname", _) => argument.map(|path| format!("{path}/..")),
            ("format", Some(text)) => Some(cut_at(&text, '{')),
            ("rglob", Some(path)) => Some(format!("{path}/**/{or_unknown}")),
            ("with_name", Some(path)) => Some(format!("{path}/../{or_unknown}")),
            ("with_suffix", Some(path)) => {
                let stem =
                    path.rsplit_once('.').filter(|(_, suffix)| !suffix.contains('/')).map_or(&*path, |(stem, _)| stem);
                Some(format!("{stem}{or_unknown}"))
            }
            (_, Some(path)) if among(SAME_PATH, name) => Some(path),
            (_, Some(path)) => Some(format!("{path}/{or_unknown}")),
            _ => argument,
        })
    }

    fn joined(&self, pieces: &[Node], separator: &str, lookups: &mut usize) -> Result<Option<String>> {
        let mut values = Vec::new();
        for piece in pieces.iter().filter(|piece| piece.kind != Kind::Keyword) {
            values.push(self.value(piece, lookups)?);
        }
        let is_known = values.iter().any(Option::is_some);
        let values: Vec<&str> = values.iter().map(|value| value.as_deref().unwrap_or(UNKNOWN)).collect();
        Ok(is_known.then(|| values.join(separator)).filter(|text| text.len() < 1000))
    }

    fn named(&self, node: &Node, lookups: &mut usize) -> Result<Option<String>> {
        let Some(dotted) = node.dotted().filter(|_| *lookups > 0) else { return Ok(None) };
        *lookups -= 1;
        if let Some(local) = self.locals.get(super::node::split_root(&dotted).0) {
            return local.filter(|_| node.kind == Kind::Name).map_or(Ok(None), |value| self.value(value, lookups));
        }
        let definitions = self.imports.definitions(self.tree, self.module, &dotted)?;
        let [only] = &definitions[..] else { return Ok(None) };
        let Some(value) = only.node().assigned_value() else { return Ok(None) };
        Locator::new(self.tree, self.imports, &only.module, value).value(value, lookups)
    }
}

/// `sys.path.insert(..)` and its like.
pub fn is_search_path_change(node: &Node) -> bool {
    node.kind == Kind::Call
        && among("sys.path.insert sys.path.append site.addsitedir", &node.callee().dotted().unwrap_or_default())
}

/// A template, with everything from its first placeholder on unknown.
fn cut_at(template: &str, placeholder: char) -> String {
    template.split_once(placeholder).map_or_else(|| template.to_owned(), |(known, _)| format!("{known}{UNKNOWN}"))
}

/// Whether a text could name a file or a folder from the working folder, and is more than a word.
fn is_relative_path(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-/*\0".contains(letter);
    let known = text.split(['\0', '*']).next().unwrap_or("");
    let has_extension = known.len() == text.len() && paths::extension(text).starts_with(char::is_alphabetic);
    text.chars().all(is_plain)
        && known.trim_start_matches(['.', '/']).starts_with(char::is_alphanumeric)
        && !known.starts_with('/')
        && (known.contains('/') || has_extension)
}
