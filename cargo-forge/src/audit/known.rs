//! What the rules can look up: the values in the locked tests, and the project's text before the change.

use super::ChangedFile;
use super::corpus::Corpus;
use super::source::constant::{Constant, Folder};
use super::source::{Literal, Source, language_of, without_inline_tests};
use super::special::facts::{self, TestFacts, has_word};
use crate::locks::{LockRef, Stored};
use crate::paths;
use crate::roles::{Role, Roles};
use crate::seal::PartKind;
use crate::tree::{Tree, project_files};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Up to this many test files, all are read. Beyond it, only this many of those that mention the code.
const FEW_RECORDS: usize = 24;

/// Answers those look-ups. Each source is read on first use and then cached.
pub struct Known<'a> {
    tree: &'a Tree,
    change: &'a [ChangedFile],
    locks: &'a [LockRef],
    roles: &'a Roles,
    tests: Mutex<HashMap<String, Vec<Arc<TestFacts>>>>,
    constants: OnceLock<HashMap<String, Constant>>,
    corpus: OnceLock<Corpus>,
    test_count: OnceLock<usize>,
    earlier_text: OnceLock<Vec<(String, String)>>,
    files: OnceLock<Vec<String>>,
}

impl<'a> Known<'a> {
    pub fn new(tree: &'a Tree, change: &'a [ChangedFile], locks: &'a [LockRef], roles: &'a Roles) -> Self {
        let (tests, test_count, constants, corpus, earlier_text, files) = Default::default();
        Self { tree, change, locks, roles, tests, test_count, constants, corpus, earlier_text, files }
    }

    pub fn test_count(&self) -> usize {
        *self.test_count.get_or_init(|| self.locks.iter().filter(|lock| lock.is_test()).count())
    }

    /// The locked tests that may hold `value`; without one, those that may call `function` of `file`.
    pub fn tests_near(&self, value: Option<&Literal>, file: &str, function: &str) -> Vec<Arc<TestFacts>> {
        let (corpus, lang) = (self.corpus(), |path: &str| language_of(path).map(|(lang, _)| lang));
        let stem = paths::file_name(file).split('.').next().unwrap_or("");
        let naming =
            |name: &str| if name.is_empty() { Vec::new() } else { corpus.mentioning(&Literal::Text(name.to_owned())) };
        let mut records = match value {
            _ if corpus.records().count() <= FEW_RECORDS => corpus.records().collect(),
            Some(value) => corpus.mentioning(value),
            None => Some(naming(function)).filter(|found| !found.is_empty()).unwrap_or_else(|| naming(stem)),
        };
        records.retain(|stored| lang(file).is_none_or(|own| lang(&stored.record.file) == Some(own)));
        records.sort_by_key(|stored| !stored.record.file.contains(stem));
        records
            .into_iter()
            .take(if value.is_some() { usize::MAX } else { FEW_RECORDS })
            .flat_map(|stored| self.tests_of(stored))
            .collect()
    }

    pub fn is_in_a_test(&self, value: &Literal, file: &str) -> bool {
        let pieces: Vec<Literal> = facts::tokens(value.as_str()).collect();
        let has = |test: &TestFacts, value: &Literal| test.facts().any(|fact| fact.value.as_str() == value.as_str());
        let holds =
            |test: &TestFacts| has(test, value) || pieces.len() > 1 && pieces.iter().all(|piece| has(test, piece));
        self.tests_near(Some(value), file, "").iter().any(|test| holds(test))
    }

    /// A constant that a changed file defines.
    pub fn constant(&self, name: &str) -> Option<Constant> {
        let read = || {
            let code = self.change.iter().filter(|file| self.roles.of(&file.path) != Role::Test);
            let sources = code.filter_map(|file| Source::parse(&file.path, file.after.as_deref()?));
            sources.flat_map(|source| Folder::new(&source, &|_| None).exported().collect::<Vec<_>>()).collect()
        };
        self.constants.get_or_init(read).get(name).cloned()
    }

    /// Whether the change mentions `value` in the docs.
    pub fn is_documented(&self, value: &Literal) -> bool {
        let mut prose =
            self.change.iter().filter(|file| is_prose(&file.path) && self.roles.of(&file.path) != Role::Test);
        prose.any(|file| file.added_lines().any(|line| has_word(line, value.as_str())))
    }

    fn corpus(&self) -> &Corpus {
        self.corpus.get_or_init(|| Corpus::read(self.tree, self.locks))
    }

    fn tests_of(&self, stored: &Stored) -> Vec<Arc<TestFacts>> {
        let cache = || self.tests.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tests) = cache().get(&stored.name) {
            return tests.clone();
        }
        let tests = facts::of_record(self.tree, &stored.record);
        cache().entry(stored.name.clone()).or_insert(tests).clone()
    }

    pub fn files(&self) -> &[String] {
        self.files.get_or_init(|| project_files(self.tree.root()))
    }

    /// The implementation and the docs, as they were before the change.
    fn read_earlier_text(&self) -> Vec<(String, String)> {
        let counts = |path: &str| self.roles.of(path) != Role::Test && (language_of(path).is_some() || is_prose(path));
        let changed: HashSet<&String> = self.change.iter().map(|file| &file.path).collect();
        let unchanged = self.files().iter().filter(|path| counts(path) && !changed.contains(path));
        let unchanged = unchanged.filter_map(|path| Some((path, self.tree.glance(path)?)));
        let earlier = self.change.iter().filter(|file| counts(&file.path));
        let earlier = earlier.filter_map(|file| Some((&file.path, file.before.clone()?)));
        unchanged.chain(earlier).map(|(path, text)| (path.clone(), without_inline_tests(path, text))).collect()
    }

    /// Whether the implementation or the docs had `literal` before the change, which makes it the project's vocabulary.
    pub fn is_established(&self, literal: &Literal) -> bool {
        let texts = self.earlier_text.get_or_init(|| self.read_earlier_text());
        let text = literal.as_str();
        match literal {
            Literal::Number(_) => texts.iter().any(|(path, known)| !is_prose(path) && has_number(known, text)),
            Literal::Text(_) => {
                let forms = [
                    format!("\"{text}\""),
                    format!("'{text}'"),
                    format!("`{text}`"),
                    format!(" :{text}"),
                    format!("[:{text}]"),
                ];
                texts.iter().any(|(_, known)| known.contains(text) && forms.iter().any(|form| known.contains(form)))
            }
        }
    }

    pub fn is_named_by_a_test(&self, name: &str, file: &str) -> bool {
        self.tests_near(Some(&Literal::Text(name.to_owned())), file, "").iter().any(|test| test.mentions(name))
    }

    /// The test-side file that `path`, as written in code, refers to. `None` if it also matches a file of another role.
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

/// Whether `code` contains `number` outside comment lines, where it would only be an example.
pub fn has_number(code: &str, number: &str) -> bool {
    let is_a_comment =
        |line: &str| ["//", "#", "*", "/*", ">>>"].iter().any(|start| line.trim_start().starts_with(start));
    let has_it = |line: &str| {
        has_word(line, number) || number.len() > 3 && line.contains('_') && has_word(&line.replace('_', ""), number)
    };
    code.lines().any(|line| has_it(line) && !is_a_comment(line))
}

fn is_prose(path: &str) -> bool {
    ["md", "mdx", "rst", "txt", "adoc"].contains(&paths::extension(path))
}
