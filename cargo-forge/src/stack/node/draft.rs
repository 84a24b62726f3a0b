//! Editing the object that a config file exports.

use super::{evaluate, shim, splice};
use crate::error::Result;
use crate::files::Edit;
use crate::seal::core::{Kind, Node};
use crate::seal::javascript::{Module, Runner, is_code};
use crate::tree::Tree;

/// A file being edited, which keeps its byte order mark and line endings.
pub struct Draft {
    file: String,
    pub text: String,
}

impl Draft {
    pub fn open(tree: &Tree, file: &str, default: &str) -> Result<Self> {
        Ok(Self { file: file.to_owned(), text: tree.text(file)?.as_deref().unwrap_or(default).to_owned() })
    }

    pub fn edit(self, tree: &Tree) -> Result<Edit> {
        let old = tree.bytes(&self.file)?.unwrap_or_default();
        let text = if old.windows(2).any(|pair| pair == b"\r\n") { self.text.replace('\n', "\r\n") } else { self.text };
        let mark = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
        Ok(Edit::write(self.file, format!("{mark}{text}")))
    }

    /// The object literal that the file exports.
    fn root(&self) -> Result<Option<Node>> {
        let module = Module::parse(&self.file, self.text.as_str().into())?;
        Ok(evaluate::chain(&module).last().filter(|last| last.kind == Kind::Map).copied().cloned())
    }

    /// The value that `keys` lead to.
    pub fn at(&self, keys: &[&str]) -> Result<Option<Node>> {
        Ok(keys.iter().fold(self.root()?, |node, key| property(&node?, key)?.value().cloned()))
    }

    pub fn quoted(&self, text: &str) -> String {
        let prefers_single = is_code(&self.file) && self.text.matches('\'').count() > self.text.matches('"').count();
        if prefers_single { format!("'{text}'") } else { format!("\"{text}\"") }
    }

    /// Sets the key at the end of `keys` to `value`, making the objects on the way. Says whether that was possible.
    pub fn set(&mut self, keys: &[&str], value: &str) -> Result<bool> {
        let Some((key, outer)) = keys.split_last() else { return Ok(false) };
        let name = if is_code(&self.file) { (*key).to_owned() } else { self.quoted(key) };
        match self.at(outer)? {
            Some(object) if object.kind == Kind::Map => {
                self.text = splice::append(&self.text, &object, &format!("{name}: {value}"), is_code(&self.file))
            }
            Some(_) => return Ok(false),
            None => return self.set(outer, &format!("{{\n\t{name}: {},\n}}", value.replace('\n', "\n\t"))),
        }
        Ok(true)
    }

    /// Puts `element` first in the list at `keys`. A new list also gets `usual`.
    pub fn add(&mut self, keys: &[&str], element: &str, usual: Option<&str>) -> Result<bool> {
        match self.at(keys)? {
            Some(list) if matches!(list.kind, Kind::List | Kind::Text) => {
                self.text = splice::prepend(&self.text, &list, &self.quoted(element))
            }
            Some(_) => return Ok(false),
            None => {
                let elements: Vec<String> = usual.into_iter().chain([element]).map(|text| self.quoted(text)).collect();
                return self.set(keys, &format!("[{}]", elements.join(", ")));
            }
        }
        Ok(true)
    }

    /// Removes one mention of the shim, with whatever `init` made to hold it. Says whether there was one.
    pub fn remove_shim(&mut self, runner: Runner) -> Result<bool> {
        let is_own = |node: &Node| node.string().is_some_and(|text| text.ends_with(&shim::entry(runner)));
        let Some(mut node) = self.root()?.filter(|root| root.any(&is_own)) else { return Ok(false) };
        let mut steps = Vec::new();
        while let Some(index) = node.children.iter().position(|child| child.any(&is_own)) {
            steps.push((node.clone(), index));
            node = node.children[index].clone();
        }
        let is_made_by_init = |(container, index): &(Node, usize)| match (container.kind, &container.children[..]) {
            (Kind::List, [usual, _]) => *index == 1 && usual.string() == Some("default"),
            (kind, children) => kind == Kind::Pair || children.len() == 1,
        };
        let Some((container, index)) = steps.iter().rfind(|step| !is_made_by_init(step)).or(steps.first()) else {
            return Ok(false);
        };
        let is_list = matches!(container.kind, Kind::List | Kind::Map);
        if is_list {
            self.text = splice::remove(&self.text, container, *index);
        }
        Ok(is_list)
    }
}

fn property<'a>(object: &'a Node, key: &str) -> Option<&'a Node> {
    object.children.iter().rfind(|property| property.key() == Some(key))
}
