//! What the locked tests hold, and what the project said before the change. Read only when a rule asks.

use super::ChangedFile;
use super::corpus::Corpus;
use super::fixture::{self, Fixture, has_word};
use super::source::{Literal, language_of, without_inline_tests};
use crate::locks::{Held, Stored};
use crate::paths;
use crate::roles::{Role, Roles};
use crate::seal::PartKind;
use crate::tree::{Tree, project_files};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub struct Known<'a> {
    tree: &'a Tree,
    change: &'a [ChangedFile],
    locks: &'a [Held],
    roles: &'a Roles,
    fixtures: Mutex<HashMap<String, Vec<Arc<Fixture>>>>,
    corpus: OnceLock<Corpus>,
    earlier_text: OnceLock<Vec<String>>,
    files: OnceLock<Vec<String>>,
}

impl<'a> Known<'a> {
    pub fn new(tree: &'a Tree, change: &'a [ChangedFile], locks: &'a [Held], roles: &'a Roles) -> Self {
        let (fixtures, corpus, earlier_text, files) = Default::default();
        Self { tree, change, locks, roles, fixtures, corpus, earlier_text, files }
    }

    /// The locked tests that hold `literal`, and are in the language of `file`.
    pub fn tests_with(&self, literal: &Literal, file: &str) -> Vec<Arc<Fixture>> {
        let lang = |path: &str| language_of(path).map(|(lang, _)| lang);
        let records = self.corpus().mentioning(literal).into_iter();
        let alike = records.filter(|stored| lang(&stored.record.file) == lang(file));
        alike.flat_map(|stored| self.fixtures_of(stored)).filter(|fixture| fixture.holds(literal)).collect()
    }

    fn corpus(&self) -> &Corpus {
        self.corpus.get_or_init(|| Corpus::read(self.tree, self.locks))
    }

    fn fixtures_of(&self, stored: &Stored) -> Vec<Arc<Fixture>> {
        let cache = || self.fixtures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fixtures) = cache().get(&stored.name) {
            return fixtures.clone();
        }
        let fixtures = fixture::of_record(self.tree, &stored.record);
        cache().entry(stored.name.clone()).or_insert(fixtures).clone()
    }

    fn files(&self) -> &[String] {
        self.files.get_or_init(|| project_files(self.tree.root()))
    }

    /// The implementation and the docs, as they were before the change.
    fn read_earlier_text(&self) -> Vec<String> {
        let is_prose = |path: &str| ["md", "rst", "txt", "adoc"].contains(&paths::extension(path));
        let counts = |path: &str| self.roles.of(path) != Role::Test && (language_of(path).is_some() || is_prose(path));
        let changed: HashSet<&String> = self.change.iter().map(|file| &file.path).collect();
        let unchanged = self.files().iter().filter(|path| counts(path) && !changed.contains(path));
        let unchanged = unchanged.filter_map(|path| Some((path, self.tree.glance(path)?)));
        let earlier = self.change.iter().filter(|file| counts(&file.path));
        let earlier = earlier.filter_map(|file| Some((&file.path, file.before.clone()?)));
        unchanged.chain(earlier).map(|(path, text)| without_inline_tests(path, text)).collect()
    }

    /// Whether the implementation or the docs had `literal` before the change, which makes it the project's vocabulary.
    pub fn is_established(&self, literal: &Literal) -> bool {
        let texts = self.earlier_text.get_or_init(|| self.read_earlier_text());
        let text = literal.as_str();
        match literal {
            Literal::Number(_) => texts
                .iter()
                .any(|known| has_word(known, text) || (text.len() > 3 && has_word(&known.replace('_', ""), text))),
            Literal::Text(_) => {
                let forms = [
                    format!("\"{text}\""),
                    format!("'{text}'"),
                    format!("`{text}`"),
                    format!(" :{text}"),
                    format!("[:{text}]"),
                ];
                texts.iter().any(|known| known.contains(text) && forms.iter().any(|form| known.contains(form)))
            }
        }
    }

    /// A test-side file that `path`, as written in code, names and that no file of the implementation answers to.
    pub fn test_file_named(&self, path: &str) -> Option<&str> {
        let steps: Vec<&str> = path.split(['/', '\\']).filter(|step| !["", ".", ".."].contains(step)).collect();
        let tail = format!("/{}", steps.join("/"));
        let matches = |file: &&String| {
            let file = format!("/{file}");
            file.ends_with(&tail)
                || ((steps.len() > 1 || path.ends_with('/'))
                    && [".", "/"].iter().any(|next| file.contains(&format!("{tail}{next}"))))
        };
        let mut named = self.files().iter().filter(matches).peekable();
        let first = named.peek().copied().filter(|_| !steps.is_empty())?;
        named.all(|file| self.roles.of(file) == Role::Test).then_some(first.as_str())
    }

    /// Whether a lock seals a data file of this name.
    pub fn seals_data_named(&self, name: &str) -> bool {
        let mut parts = self.corpus().records().flat_map(|stored| &stored.record.parts);
        parts.any(|part| part.kind == PartKind::Data && paths::file_name(&part.file) == name)
    }
}
