//! A parsed source file and its items.

use super::mentions::Mentions;
use crate::error::{Error, Result};
use crate::seal::core::{Kind, Node};
use crate::seal::{Part, PartKind};
use crate::tree::Tree;
use forge_lock::rust::{Item, ItemKind, Source};
use forge_lock::{Digest, Hasher};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

/// A parsed file. Each item's digest and mentions are computed on first use.
pub struct File {
    pub path: String,
    pub source: Source,
    /// For each item, the items directly in it.
    children: Vec<Vec<usize>>,
    studies: Vec<OnceLock<(Digest, Mentions)>>,
}

/// One item of one file.
#[derive(Clone)]
pub struct Entry {
    pub file: Arc<File>,
    pub index: usize,
}

impl File {
    pub fn load(tree: &Tree, path: &str) -> Result<Option<Arc<Self>>> {
        let parse = |tree: &Tree| tree.text(path)?.map(|text| Self::parse(path, text).map(Arc::new)).transpose();
        Ok(Option::clone(&*tree.memo(path, parse)?))
    }

    pub fn parse(path: &str, text: Arc<str>) -> Result<Self> {
        let source = Source::parse(text).map_err(|error| Error::syntax(path, error.line, error.detail))?;
        let mut children = vec![Vec::new(); source.items.len()];
        for (index, item) in source.items.iter().enumerate().skip(1) {
            children[item.parent].push(index);
        }
        let studies = source.items.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { path: path.to_owned(), source, children, studies })
    }

    pub fn entry(self: &Arc<Self>, index: usize) -> Entry {
        Entry { file: Arc::clone(self), index }
    }

    /// A digest of every item, which ignores their order and how the imports are grouped.
    pub fn digest(&self) -> Digest {
        let mut digests = Vec::new();
        for (index, item) in self.source.items.iter().enumerate() {
            let within = |what: &dyn AsRef<[u8]>| Hasher::new().field(&item.module).field(what.as_ref()).finish();
            match item.kind {
                ItemKind::Import => {
                    let imports = self.source.imports(item.head..item.tokens.end);
                    digests.extend(imports.iter().map(|it| within(&format!("{} as {}", it.path.join("::"), it.name))));
                }
                _ => digests.push(within(&format!("{} {}", item.key, self.study(index).0))),
            }
        }
        digests.sort_unstable();
        digests.iter().fold(&mut Hasher::new(), |hasher, digest| hasher.digest(*digest)).finish()
    }

    pub fn whole_part(&self, kind: PartKind) -> Part {
        Part::source(kind, &self.path, "", self.digest(), &self.source.text, 0..self.source.text.len())
    }

    fn study(&self, index: usize) -> &(Digest, Mentions) {
        self.studies[index].get_or_init(|| {
            let item = &self.source.items[index];
            let canonical = self.source.canonical(item);
            (canonical.digest, Mentions::of(&self.source, item, &canonical.locals))
        })
    }
}

impl Entry {
    pub fn item(&self) -> &Item {
        &self.file.source.items[self.index]
    }

    pub fn source(&self) -> &Source {
        &self.file.source
    }

    /// A name that stands for "this item was reached", so that other code can be offered under it.
    pub fn key(&self) -> String {
        format!("{} {}", self.index, self.file.path)
    }

    pub fn mentions(&self) -> &Mentions {
        &self.file.study(self.index).1
    }

    pub fn children(&self) -> impl Iterator<Item = Entry> + '_ {
        self.file.children[self.index].iter().map(|index| self.file.entry(*index))
    }

    /// The impl, trait and inline modules that it is in, innermost first.
    pub fn holders(&self) -> impl Iterator<Item = &Item> {
        let items = &self.source().items;
        let parents = std::iter::successors(Some(self.item().parent), |index| Some(items[*index].parent));
        parents.take_while(|index| *index != 0).map(|index| &items[index])
    }

    /// This item and the others of its name, between which `cfg` chooses.
    pub fn variants(&self) -> impl Iterator<Item = Entry> + '_ {
        self.source().named(&self.item().key).iter().map(|index| self.file.entry(*index))
    }

    /// The part for all the variants, with the digest that the macros compute.
    pub fn part(&self, kind: PartKind) -> Arc<Part> {
        let (source, item) = (self.source(), self.item());
        let digests = source.named(&item.key).iter().map(|index| self.file.study(*index).0).collect();
        let mut tokens = item.tokens.clone();
        if let Some(body) = item.body.as_ref().filter(|_| item.kind == ItemKind::Module && self.index > 0) {
            tokens.end = body.start;
            while source.at(tokens.end) == "#" && source.at(tokens.end + 1) == "!" {
                tokens.end = source.after(tokens.end + 2);
            }
        }
        let digest = source.combine(&item.key, digests);
        let also_shown = self
            .variants()
            .filter(|it| it != self && it.item().kind != ItemKind::Module)
            .map(|it| source.bytes(&it.item().tokens));
        let part = Part::source(kind, &self.file.path, &item.key, digest, &source.text, source.bytes(&tokens));
        let this = self.clone();
        Arc::new(Part { also_shown: also_shown.collect(), ..part.with_tree(move || this.tree()) })
    }

    /// The canonical tree of the item, or a group of those of its variants.
    pub fn tree(&self) -> Node {
        let mut trees: Vec<Node> = self.variants().map(|it| super::lower::item(it.source(), it.item())).collect();
        if trees.len() == 1 { trees.remove(0) } else { Node::new(Kind::Group, "", trees, 0..0) }
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.index == other.index
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.file), self.index).hash(state);
    }
}
