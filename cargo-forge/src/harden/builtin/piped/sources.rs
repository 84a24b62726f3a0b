//! The project's code in a copy: its functions, and its blocks, which have counters for as long as this lives.

use super::Language;
use super::instrument::Instrumenter;
use crate::audit::source::Source;
use crate::error::{Context, Result};
use crate::harden::lane::Brief;
use crate::roles::{self, Role, Roles};
use crate::tree::Tree;
use crate::{files, paths};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

/// A longer file is generated or bundled, and is left as it is.
const LONGEST_FILE: usize = 2 << 20;

/// A function, which may lie within another.
pub struct Item {
    pub name: String,
    pub owner: String,
    pub file: String,
    pub lines: RangeInclusive<usize>,
    pub bytes: Range<usize>,
    pub comment: String,
}

pub struct Block {
    pub item: usize,
    pub line: usize,
    pub is_loop: bool,
}

pub struct Sources {
    pub root: PathBuf,
    /// As they were, by repository path.
    pub files: BTreeMap<String, String>,
    pub items: Vec<Item>,
    pub blocks: Vec<Block>,
    /// The files that have been written, and what they held.
    written: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Language {
    pub(super) fn has(self, path: &str) -> bool {
        roles::Language::of(path)
            == Some(match self {
                Self::Go => roles::Language::Go,
                Self::Python => roles::Language::Python,
                Self::JavaScript => roles::Language::JavaScript,
            })
    }
}

/// The files of the implementation in the copy at `root`.
pub fn implementation(brief: &Brief<'_>, language: Language, root: &Path) -> Result<Vec<String>> {
    let (roles, all) = (Roles::of_tree(brief.with_tests)?, Tree::open(root).list(brief.project, "**/*")?);
    let is_one = |file: &&String| language.has(file) && roles.within(brief.project, file) == Role::Implementation;
    Ok(all.iter().filter(is_one).cloned().collect())
}

impl Sources {
    pub fn new(root: &Path) -> Result<Self> {
        let root = root.canonicalize().cannot(|| format!("find {}", root.display()))?;
        Ok(Self { root, files: BTreeMap::new(), items: Vec::new(), blocks: Vec::new(), written: BTreeMap::new() })
    }

    /// The text of `file`, unless it is in another encoding, or is a link, through which nothing may be written.
    pub fn read(&self, file: &str) -> Option<String> {
        let path = self.root.join(file);
        let text = std::fs::read_to_string(path.canonicalize().ok().filter(|real| *real == path)?).ok()?;
        (text.len() <= LONGEST_FILE).then_some(text)
    }

    pub fn instrument(&mut self, language: Language, file: &str, has_effects: &dyn Fn(&str) -> bool) -> Result<()> {
        let Some(text) = self.read(file) else { return Ok(()) };
        if let Some(source) = Source::parse(file, &text) {
            let (items, blocks) = (&mut self.items, &mut self.blocks);
            let counted = Instrumenter { language, items, blocks, has_effects }.run(&source);
            if counted != text {
                self.write(file, &counted)?;
            }
        }
        self.files.insert(file.to_owned(), text);
        Ok(())
    }

    pub fn write(&mut self, file: &str, text: &str) -> Result<()> {
        let path = self.root.join(file);
        self.written.entry(path.clone()).or_insert_with(|| std::fs::read(&path).ok());
        files::write(&path, text.as_bytes())
    }

    /// The repository path of a file that a worker names, if it is one of these.
    pub fn file_of(&self, path: &str) -> Option<String> {
        paths::from_disk(&self.root, Path::new(path)).filter(|file| self.files.contains_key(file))
    }

    pub fn line(&self, file: &str, line: usize) -> &str {
        self.files.get(file).and_then(|text| text.lines().nth(line.checked_sub(1)?)).unwrap_or("").trim()
    }

    /// The innermost function around a line.
    pub fn item_at(&self, file: &str, line: usize) -> Option<usize> {
        self.items.iter().rposition(|item| item.lines.contains(&line) && item.file == file)
    }

    /// The functions that pass `test`, and those that may call them, going by names.
    pub fn with_callers(&self, test: &dyn Fn(&Item) -> bool) -> BTreeSet<usize> {
        let mut pending = Vec::from_iter((0..self.items.len()).filter(|&at| test(&self.items[at])));
        let mut found = BTreeSet::from_iter(pending.iter().copied());
        let mut users: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, item) in self.items.iter().enumerate().filter(|_| !pending.is_empty()) {
            let words = self.files[&item.file][item.bytes.clone()].split(|c: char| !c.is_alphanumeric() && c != '_');
            BTreeSet::from_iter(words).into_iter().for_each(|word| users.entry(word).or_default().push(at));
        }
        users.remove("");
        while let Some(at) = pending.pop() {
            let Item { name, owner, .. } = &self.items[at];
            let name = if name == "__init__" || name == "constructor" { owner } else { name };
            pending.extend(users.remove(&**name).into_iter().flatten().filter(|&user| found.insert(user)));
        }
        found
    }
}

impl Drop for Sources {
    fn drop(&mut self) {
        for (path, content) in &self.written {
            match content {
                Some(content) => _ = files::write(path, content),
                None => _ = std::fs::remove_file(path),
            }
        }
    }
}
