//! The values that a locked test holds.

use super::source::{Literal, Source, language_of};
use crate::locks::Sealed;
use crate::seal::{Excerpt, Part, PartKind};
use crate::syntax::{descendants, named_children};
use crate::tree::Tree;
use forge_lock::store::Record;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use tree_sitter::Node;

/// The inputs and answers of one locked test.
#[derive(Default)]
pub struct Fixture {
    pub id: String,
    literals: HashSet<Literal>,
    /// The literals that stand in a list of their kind.
    listed: HashSet<Literal>,
    data: Vec<Arc<str>>,
}

impl Fixture {
    pub fn holds(&self, literal: &Literal) -> bool {
        let text = literal.as_str();
        // A fragment of an input counts if it is too long to be there by chance.
        let is_within = |own: &Literal| {
            text.chars().count() >= 8 && text.contains(|c: char| !c.is_alphabetic()) && own.as_str().contains(text)
        };
        self.literals.contains(literal)
            || self.data.iter().any(|data| has_word(data, text))
            || self.literals.iter().any(is_within)
    }

    /// Whether it is one value among many in the test's data, and so unlikely to be a keyword.
    pub fn is_sample(&self, literal: &Literal) -> bool {
        self.listed.contains(literal) || self.data.iter().any(|data| has_word(data, literal.as_str()))
    }

    pub fn is_named_after(&self, literal: &Literal) -> bool {
        self.id
            .split_once("::")
            .is_some_and(|(_, name)| has_word(&name.to_lowercase().replace('_', " "), &literal.as_str().to_lowercase()))
    }

    /// Whether `answer` is built around another string of the test, as a greeting is around a name.
    pub fn echoes_an_input(&self, answer: &str) -> bool {
        self.literals.iter().any(
            |own| matches!(own, Literal::Text(text) if text.len() >= 3 && text != answer && has_word(answer, text)),
        )
    }
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    let is_joined = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !is_joined(text[..at].chars().next_back()) && !is_joined(text[at + word.len()..].chars().next())
        })
}

/// Whether a part of this kind can hold a test's inputs or answers.
pub(super) fn holds_values(kind: PartKind) -> bool {
    matches!(kind, PartKind::Test | PartKind::Support | PartKind::Data | PartKind::Surroundings)
}

/// A fixture for each test of `record` that `tree` still has.
pub(super) fn of_record(tree: &Tree, record: &Record) -> Vec<Arc<Fixture>> {
    let Ok(sealed) = Sealed::for_record(tree, record) else { return Vec::new() };
    let mut reader = Reader::default();
    let mut fixtures = Vec::new();
    for test in record.locks.iter().filter_map(|lock| sealed.test(&lock.name)) {
        let mut fixture = Fixture { id: sealed.id(test), ..Fixture::default() };
        for part in sealed.parts_of(test).filter(|part| holds_values(part.kind)) {
            reader.add(part, &mut fixture);
        }
        fixtures.push(Arc::new(fixture));
    }
    fixtures
}

struct Occurrence {
    offset: usize,
    literal: Literal,
    is_listed: bool,
}

/// Parses each file of a seal once.
#[derive(Default)]
struct Reader {
    literals: HashMap<String, Vec<Occurrence>>,
    data: HashMap<String, Arc<str>>,
}

impl Reader {
    fn add(&mut self, part: &Part, fixture: &mut Fixture) {
        match &part.excerpt {
            Excerpt::Source { text, range } if language_of(&part.file).is_some() => {
                let all = self.literals.entry(part.file.clone()).or_insert_with(|| occurrences(&part.file, text));
                let first = all.partition_point(|found| found.offset < range.start);
                for found in all[first..].iter().take_while(|found| found.offset < range.end) {
                    fixture.literals.insert(found.literal.clone());
                    if found.is_listed {
                        fixture.listed.insert(found.literal.clone());
                    }
                }
            }
            Excerpt::Source { text, range } => fixture.data.extend(text.get(range.clone()).map(Arc::from)),
            Excerpt::Fact(text) => fixture.data.push(text.as_str().into()),
            Excerpt::File(bytes) => {
                let text = self.data.entry(part.file.clone()).or_insert_with(|| String::from_utf8_lossy(bytes).into());
                fixture.data.push(Arc::clone(text));
            }
        }
    }
}

/// The literals of a file, in order of their offsets.
fn occurrences(path: &str, text: &str) -> Vec<Occurrence> {
    let Some(source) = Source::parse(path, text) else { return Vec::new() };
    let is_list = |outer: Node<'_>| {
        let items: Vec<_> = named_children(outer).take(4).collect();
        (outer.kind().contains("array") || ["list", "set"].contains(&outer.kind()))
            && items.len() > 2
            && items.iter().all(|item| source.literal(*item).is_some())
    };
    let occurrence = |node: Node<'_>| {
        let literal = source.literal(node)?;
        Some(Occurrence { offset: node.start_byte(), literal, is_listed: node.parent().is_some_and(is_list) })
    };
    descendants(source.root()).filter_map(occurrence).collect()
}
