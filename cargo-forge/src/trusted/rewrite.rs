//! The text of a file without its dropped statements.

use super::additions::{File, Setting};
use super::effects::bound_names;
use super::imports::Import;
use crate::files::Edit;
use crate::roles::Language;
use crate::seal;
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;
use std::ops::Range;

/// A piece of the text, and what takes its place.
type Cut = (Range<usize>, String);

impl File<'_> {
    pub fn edit(&self, setting: &Setting<'_>) -> Option<Edit> {
        let file = self.source.file;
        let mut cuts: Vec<Cut> = self.source.undo.iter().map(|undo| (undo.range.clone(), undo.text.clone())).collect();
        cuts.extend(self.dropped_names.iter().map(|pair| (pair.span.clone(), String::new())));
        if self.language != Language::Rust && !(self.language == Language::Go && setting.is_lenient) {
            cuts.extend(self.spare_members());
        }
        let (mut restored, mut dropped) = (String::new(), Vec::from_iter(self.dropped()));
        for (old, source) in &self.removed {
            let names = if old.kind == Kind::Import { Vec::new() } else { bound_names(old) };
            let replaces_it = |new: &Node| !names.is_empty() && bound_names(new) == names;
            if let Some(at) = dropped.iter().position(|new| replaces_it(new)) {
                cuts.push((dropped.remove(at).span.clone(), source.clone()));
            } else if !self.statements.iter().any(|it| replaces_it(&it.whole)) {
                restored += &format!("\n{source}\n");
            }
        }
        cuts.extend(dropped.into_iter().filter_map(|node| Some((node.span.clone(), self.stand_in(node)?))));
        if cuts.is_empty() && restored.is_empty() && self.dropped_imports.is_empty() {
            return None;
        }
        let mut edited = splice(&self.source.text, cuts) + &restored;
        if self.language == Language::Go {
            edited = self.without_unused_imports(edited);
        }
        let is_valid = self.language == Language::Rust || seal::parse(file, &edited).is_some_and(|it| it.is_ok());
        let old = self.source.olds.iter().find(|(old, _)| old == file).filter(|_| !is_valid);
        Some(Edit::write(file, old.map_or(edited, |(_, text)| text.to_string())))
    }

    fn dropped(&self) -> impl Iterator<Item = &Node> {
        self.statements.iter().zip(&self.is_dropped).filter(|(_, is_dropped)| **is_dropped).map(|(it, _)| &it.whole)
    }

    /// What was added to a fake or a shared suite, and no lock needs.
    fn spare_members(&self) -> impl Iterator<Item = Cut> {
        let free = self.source.added.iter().filter(|part| part.free_to_add && part.needed_by.is_empty());
        let spare = free.filter(|part| self.source.kept.iter().all(|it| it.key() != part.key()));
        spare.filter_map(|part| part.tree.as_ref()).map(|tree| {
            let node = tree.get();
            let filler = if node.kind == Kind::Pair { "" } else { self.language.empty_statement() };
            (node.span.clone(), filler.to_owned())
        })
    }

    /// What takes a dropped statement's place, unless it has to stay. Its names stay defined, for whoever imports them.
    fn stand_in(&self, node: &Node) -> Option<String> {
        // The names of one import statement share its place.
        let siblings = self.statements.iter().zip(&self.is_dropped).filter(|(it, _)| it.whole.span == node.span);
        match self.language {
            Language::Python => {
                let each = siblings.map(|(it, is_dropped)| match is_dropped {
                    true => self.python_stand_in(&it.whole, it.is_top_level),
                    false => python_import(&it.whole),
                });
                Some(Vec::from_iter(each.map(|it| it.unwrap_or_else(|| "pass".to_owned()))).join("; "))
            }
            Language::JavaScript if siblings.clone().any(|(_, is_dropped)| !is_dropped) => None,
            Language::JavaScript if node.kind == Kind::Export && Import::of(self.source.file, node).is_some() => {
                let names =
                    siblings.map(|(it, _)| &*it.whole.text).filter(|name| !matches!(*name, "" | "*" | "default"));
                Some(names.fold(";".to_owned(), |text, name| format!("{text}export var {name};")))
            }
            Language::JavaScript => {
                let names = Vec::from_iter(siblings.flat_map(|(it, _)| bound_names(&it.whole))).join(", ");
                let text = &self.source.text[node.span.clone()];
                let has_keyword = ["const ", "let ", "var ", "enum "].iter().any(|word| text.starts_with(word));
                Some(match node.kind {
                    Kind::Define if !has_keyword => format!("[{names}] = []"),
                    _ if names.is_empty() => ";".to_owned(),
                    _ => format!("var {names};"),
                })
            }
            language => Some(language.empty_statement().to_owned()),
        }
    }

    fn python_stand_in(&self, node: &Node, is_top_level: bool) -> Option<String> {
        // A method or a hook must not be found, and another import may bind the same name.
        let is_bound = |name: &&str| self.kept().any(|it| bound_names(&it.whole).contains(name));
        let names: Vec<&str> = bound_names(node).into_iter().filter(|name| !is_bound(name)).collect();
        let is_looked_up = node.kind == Kind::Function && (!is_top_level || node.text.starts_with("pytest_"));
        (!names.is_empty() && !is_looked_up).then(|| format!("{} = None", names.join(" = ")))
    }

    /// Go refuses an import that nothing uses.
    fn without_unused_imports(&self, mut text: String) -> String {
        let Some(Ok(root)) = seal::parse(self.source.file, &text) else { return text };
        let was_used = self.statements.iter().flat_map(|it| it.whole.walk()).filter(|node| node.kind == Kind::Import);
        let unused = was_used.map(|node| &node.text).filter(|path| !root.any(&|it| it.is(Kind::Import, path)));
        for path in unused.chain(&self.dropped_imports).collect::<HashSet<_>>() {
            let Some(at) = text.find(&format!("\"{path}\"")) else { continue };
            let line = text[..at].rfind(['\n', '(']).map_or(0, |end| end + 1);
            let start = if text[line..].starts_with("import") { line + "import".len() } else { line };
            let stays = if self.dropped_imports.contains(path) { "errors" } else { path };
            text.replace_range(start..at + path.len() + 2, &format!(" _ \"{stays}\""));
        }
        text
    }
}

/// One name of an import statement, as a statement of its own.
pub fn python_import(node: &Node) -> Option<String> {
    let is_python = node.child_of(Kind::Import, 0).is_some_and(|it| it.kind == Kind::Token);
    let import = Import::of("a.py", node).filter(|_| is_python)?;
    Some(match import.item {
        Some("*") => format!("from {} import *", import.written),
        Some(item) => format!("from {} import {item} as {}", import.written, node.text),
        None if import.written.split('.').next() == Some(&node.text) => format!("import {}", import.written),
        None => format!("import {} as {}", import.written, node.text),
    })
}

/// Of two cuts that overlap, the outer counts. An element that is cut takes its parentheses and its comma along.
fn splice(text: &str, mut cuts: Vec<Cut>) -> String {
    cuts.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut spliced, mut next) = (String::new(), 0);
    for (range, filler) in cuts {
        if range.start < next {
            continue;
        }
        let (mut before, mut after) = (&text[next..range.start], &text[range.end..]);
        if filler.is_empty() {
            while let Some(outer) = before.trim_end().strip_suffix('(').zip(after.trim_start().strip_prefix(')')) {
                (before, after) = outer;
            }
            after = after.trim_start().strip_prefix(',').unwrap_or(after);
        }
        spliced += before;
        spliced += &filler;
        next = text.len() - after.len();
    }
    spliced + &text[next..]
}
