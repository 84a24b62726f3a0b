use super::Node;
use crate::error::Result;
use crate::paths;
use crate::roles::{Role, Roles};
use crate::tree::Tree;
use forge_lock::store::{self, Key, PartKind};
use forge_lock::{Digest, Hasher, ShortDigest, digest_before_checkout};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

/// One sealed piece. Its kind, file and name identify it from one version of the code to the next.
///
/// A part that changes or goes is always a change. One that appears is a change unless it is `free_to_add`.
#[derive(Debug, Clone)]
pub struct Part {
    pub kind: PartKind,
    pub file: String,
    /// For people: `fn rate`, `fixture db`, `testMatch`. Empty for a whole file. It is stored, so it holds no secret.
    pub name: String,
    pub digest: Digest,
    /// What `diff` shows.
    pub excerpt: Excerpt,
    /// More of the excerpt's text that the digest covers: what follows a hole, or the conditions around it.
    pub also_shown: Vec<Range<usize>>,
    pub tree: Option<CanonicalTree>,
    /// It is data outside the test folders, and might be part of the implementation.
    pub is_doubtful: bool,
    pub free_to_add: bool,
    /// The spare code that leads to it. It is not free to add while one of these is locked.
    pub needed_by: Vec<Arc<Part>>,
    /// Of a binding, unless something shadows it.
    pub link: Option<Arc<Link>>,
    /// A locked digest that this part also satisfies: a data file's with the other line endings.
    pub also_matches: Option<Digest>,
    /// It is what this release ships, so it satisfies whatever was locked. That lets `init` upgrade an adapter.
    pub vouched: bool,
    /// It means the same in any file of its folder, so it satisfies a locked twin that has left another.
    pub movable: bool,
    /// Stored for the Rust macros, which have no locked text to compare with.
    pub hint: String,
}

/// Where an imported name leads.
#[derive(Debug, PartialEq, Eq)]
pub struct Link {
    /// Empty for a module that is loaded without a name.
    pub name: String,
    /// The module, then the name in it. An empty first step stands for the repository's root.
    pub steps: Vec<String>,
    pub is_test_side: bool,
}

/// Gives the tree that a digest stands for. Few are ever asked for, and some take a second parse.
#[derive(Clone)]
pub struct CanonicalTree(Arc<LazyLock<Node, Box<dyn FnOnce() -> Node + Send>>>);

impl CanonicalTree {
    pub fn get(&self) -> Node {
        Node::clone(&self.0)
    }
}

impl std::fmt::Debug for CanonicalTree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}

#[derive(Debug, Clone)]
pub enum Excerpt {
    /// A byte range of the file's decoded text.
    Source {
        text: Arc<str>,
        range: Range<usize>,
    },
    /// A statement about the project, such as a setting's value.
    Fact(String),
    File(Arc<[u8]>),
}

impl Part {
    /// A piece of code. `text` is the whole file as [`Tree::text`] gave it.
    pub fn source(
        kind: PartKind,
        file: &str,
        name: impl Into<String>,
        digest: Digest,
        text: &Arc<str>,
        range: Range<usize>,
    ) -> Self {
        Self::new(kind, file, name.into(), digest, Excerpt::Source { text: Arc::clone(text), range })
    }

    /// A fact that `file` decides. `value` is hashed as it is, so it must be canonical.
    pub fn fact(kind: PartKind, file: &str, name: impl Into<String>, value: impl Into<String>) -> Self {
        let value = value.into();
        Self::new(kind, file, name.into(), Digest::of(&value), Excerpt::Fact(value))
    }

    /// A data file, exact but for a checkout's CRLF. `None` if it is missing, ignored by git, or set aside by config.
    pub fn data(tree: &Tree, file: &str) -> Result<Option<Self>> {
        if paths::is_outside(file)
            || tree.is_ignored(file)?
            || Roles::of_tree(tree)?.configured(file) == Some(Role::Implementation)
        {
            return Ok(None);
        }
        Ok(tree.bytes(file)?.map(|bytes| {
            let (digest, other) = match (Digest::of(&bytes), digest_before_checkout(&bytes)) {
                (on_disk, Some(in_git)) if tree.checkout().converts_endings(file) => (in_git, Some(on_disk)),
                digests => digests,
            };
            Self { also_matches: other, ..Self::new(PartKind::Data, file, String::new(), digest, Excerpt::File(bytes)) }
        }))
    }

    #[must_use]
    pub fn free_to_add(self) -> Self {
        Self { free_to_add: true, ..self }
    }

    #[must_use]
    pub fn with_tree(self, tree: impl FnOnce() -> Node + Send + 'static) -> Self {
        Self { tree: Some(CanonicalTree(Arc::new(LazyLock::new(Box::new(tree))))), ..self }
    }

    #[must_use]
    pub fn linking(self, name: &str, steps: Vec<String>, is_test_side: bool) -> Self {
        Self { link: Some(Arc::new(Link { name: name.to_owned(), steps, is_test_side })), ..self }
    }

    /// Whether it may appear beside a lock, which has the parts for which `is_locked` holds.
    pub fn may_appear(&self, is_locked: impl Fn(&Self) -> bool) -> bool {
        self.vouched || self.free_to_add && !self.needed_by.iter().any(|part| is_locked(part))
    }

    #[must_use]
    pub fn movable(self) -> Self {
        Self { movable: true, ..self }
    }

    fn new(kind: PartKind, file: &str, name: String, digest: Digest, excerpt: Excerpt) -> Self {
        Self {
            kind,
            file: file.to_owned(),
            name,
            digest,
            excerpt,
            also_shown: Vec::new(),
            tree: None,
            is_doubtful: false,
            free_to_add: false,
            needed_by: Vec::new(),
            link: None,
            also_matches: None,
            vouched: false,
            movable: false,
            hint: String::new(),
        }
    }

    pub fn satisfies(&self, locked: ShortDigest) -> bool {
        self.digest.short() == locked || self.also_matches.is_some_and(|other| other.short() == locked) || self.vouched
    }

    pub fn key(&self) -> Key<'_> {
        (self.kind, &self.file, &self.name)
    }

    /// As the store keeps it.
    pub fn stored(&self) -> store::Part {
        let (file, name, hint) = (self.file.clone(), self.name.clone(), self.hint.clone());
        store::Part { kind: self.kind, file, name, digest: self.digest.short(), since: 0, hint }
    }
}

/// Every data file below `dir` that matches `glob`. Adding another stays free.
pub fn data_folder(tree: &Tree, dir: &str, glob: &str) -> Result<Arc<Vec<Arc<Part>>>> {
    tree.memo(&format!("data\0{dir}\0{glob}"), |tree| {
        let mut parts = Vec::new();
        for file in tree.list_through_links(dir, glob)?.iter() {
            parts.extend(Part::data(tree, file)?.map(|part| Arc::new(part.free_to_add())));
        }
        Ok(parts)
    })
}

/// Seals the files that `init` wrote below `dir`, as one part. `shipped` is what this release writes there, by path
/// from `dir`; `glob` selects the files that count.
pub fn adapter_part(
    tree: &Tree,
    digest_file: fn(&str, &str) -> Result<Digest>,
    dir: &str,
    glob: &str,
    shipped: &[(String, String)],
) -> Result<Part> {
    let files = tree.list(dir, glob)?;
    let matcher = crate::tree::compile_glob(glob)?;
    let mut vouched = files.len() == shipped.iter().filter(|(name, _)| matcher.is_match(name)).count();
    let mut lines = String::new();
    let mut hasher = Hasher::new();
    for file in files.iter() {
        let name = paths::below(dir, file).unwrap_or(file);
        let text = tree.text(file)?.unwrap_or_default();
        let digest = digest_file(file, &text)?;
        vouched &= match shipped.iter().find(|(shipped, _)| shipped == name) {
            Some((_, original)) => **original == *text || digest_file(file, original)? == digest,
            None => false,
        };
        hasher.field(name).digest(digest);
        lines += &format!("{name} {}\n", digest.prefix(12));
    }
    Ok(Part { vouched, ..Part::new(PartKind::Adapter, dir, String::new(), hasher.finish(), Excerpt::Fact(lines)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_is_wholly_crlf_stands_for_its_lf_form() {
        assert_eq!(digest_before_checkout(b"a\r\nb\r\nc"), Some(Digest::of("a\nb\nc")));
        for own_endings in [&b"a\r\nb\n"[..], b"a\r\r\n", b"a\n", b"\0\r\n"] {
            assert_eq!(digest_before_checkout(own_endings), None);
        }
    }
}
