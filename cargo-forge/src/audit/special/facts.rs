//! Collects a locked test's inputs and expected values from its code, tables and data files.

use crate::audit::source::{
    Literal, Source, ancestors, assignment, constant, field, is_call, is_function, language_of,
};
use crate::locks::Sealed;
use crate::seal::{Excerpt, Part, PartKind, among};
use crate::syntax::{descendants, named_children};
use crate::tree::Tree;
use forge_lock::store::Record;
use regex::Regex;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use tree_sitter::Node;

/// A longer text is not split into words.
const LONGEST: usize = 256 << 10;

static TOKENS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d+(\.\d+)?|[\p{L}_]\w*").expect("the pattern is valid"));
static VALUES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""((?:[^"\\\n]|\\.)*)"|[^\s,:;\[\]{}"]+"#).expect("the pattern is valid"));

/// Whether a value is a test's input or its expected result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Given,
    Expected,
    /// As in a table, a variable or a data file.
    Either,
}

/// One value that occurs in a test.
#[derive(Clone)]
pub struct Fact {
    pub value: Literal,
    /// It is a number or a word inside the string that came before.
    pub is_inside: bool,
    pub usage: Use,
    /// The key, argument or variable that it is the value of.
    pub label: String,
    /// Its own length, and those of the lists that begin with it.
    pub lengths: Vec<usize>,
    pub offset: usize,
}

/// The facts of a test's own code, of a helper or of a data file, in order.
pub struct Passage {
    pub file: String,
    /// Of the whole file.
    pub text: Arc<str>,
    pub range: Range<usize>,
    pub is_data: bool,
    pub facts: Vec<Fact>,
}

/// All the values of one locked test.
pub struct TestFacts {
    pub id: String,
    pub passages: Vec<Arc<Passage>>,
}

impl TestFacts {
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.passages.iter().flat_map(|passage| &passage.facts)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.passages.iter().any(|it| !it.is_data && has_word(&it.text[it.range.clone()], name))
    }

    /// Whether the test says in its name that it is about `value`.
    pub fn is_named_after(&self, value: &Literal) -> bool {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let (name, value) = (self.id.split_once("::").map_or("", |(_, name)| name), letters(value.as_str()));
        value.len() > 1 && letters(name).contains(&value)
    }
}

pub fn has_word(text: &str, word: &str) -> bool {
    let is_joined = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !is_joined(text[..at].chars().next_back()) && !is_joined(text[at + word.len()..].chars().next())
        })
}

pub fn tokens(text: &str) -> impl Iterator<Item = Literal> {
    TOKENS.find_iter(text).map(|token| Literal::of_token(token.as_str()))
}

/// Whether a part of this kind can hold a test's inputs or answers.
pub fn holds_values(kind: PartKind) -> bool {
    matches!(kind, PartKind::Test | PartKind::Support | PartKind::Data | PartKind::Surroundings)
}

/// The facts of each test of `record` that `tree` still has.
pub fn of_record(tree: &Tree, record: &Record) -> Vec<Arc<TestFacts>> {
    let Ok(sealed) = Sealed::for_record(tree, record) else { return Vec::new() };
    let mut reader = Reader::default();
    let tests = record.locks.iter().filter_map(|lock| sealed.test(&lock.name)).map(|test| {
        let parts = sealed.parts_of(test).filter(|part| holds_values(part.kind));
        Arc::new(TestFacts { id: sealed.id(test), passages: parts.map(|part| reader.passage(part)).collect() })
    });
    tests.collect()
}

/// Reads each file and each part of a seal once.
#[derive(Default)]
struct Reader {
    files: HashMap<String, (Arc<str>, Vec<Fact>)>,
    passages: HashMap<*const Part, Arc<Passage>>,
}

impl Reader {
    fn passage(&mut self, part: &Part) -> Arc<Passage> {
        let file = part.file.clone();
        let data = |text: &str| Passage {
            file: part.file.clone(),
            text: text.into(),
            range: 0..text.len(),
            is_data: true,
            facts: in_data(text),
        };
        let passage = self.passages.entry(part).or_insert_with(|| {
            Arc::new(match &part.excerpt {
                Excerpt::Source { text, range } if language_of(&file).is_some() => {
                    let (text, all) =
                        self.files.entry(file.clone()).or_insert_with(|| (text[..].into(), in_code(&file, text)));
                    let [start, end] =
                        [range.start, range.end].map(|edge| all.partition_point(|fact| fact.offset < edge));
                    Passage {
                        file,
                        text: Arc::clone(text),
                        range: range.clone(),
                        is_data: false,
                        facts: all[start..end].to_vec(),
                    }
                }
                Excerpt::Source { text, range } => data(text.get(range.clone()).unwrap_or("")),
                Excerpt::Fact(text) => data(text),
                Excerpt::File(bytes) => data(&String::from_utf8_lossy(bytes)),
            })
        });
        Arc::clone(passage)
    }
}

fn add(facts: &mut Vec<Fact>, mut fact: Fact, is_taken_apart: bool) {
    let mut inner = Vec::new();
    if let Literal::Text(text) = &fact.value {
        fact.lengths.extend([text.len(), text.chars().count(), text.trim().len(), text.lines().count()]);
        inner.extend(tokens(text).filter(|token| is_taken_apart && token.as_str() != text));
    }
    let (usage, offset) = (fact.usage, fact.offset);
    facts.push(fact);
    let inside = |value| Fact { value, is_inside: true, usage, label: String::new(), lengths: Vec::new(), offset };
    facts.extend(inner.into_iter().map(inside));
}

fn in_data(text: &str) -> Vec<Fact> {
    let fact = |value, offset| Fact {
        value,
        is_inside: false,
        usage: Use::Either,
        label: String::new(),
        lengths: Vec::new(),
        offset,
    };
    let mut facts = Vec::new();
    add(&mut facts, fact(Literal::Text(text.to_owned()), 0), false);
    let mut key = "";
    for found in VALUES.captures_iter(text).take_while(|_| text.len() < LONGEST) {
        let whole = found.get_match();
        let quoted = || Literal::Text(serde_json::from_str(whole.as_str()).unwrap_or_else(|_| found[1].to_owned()));
        let value =
            found.get(1).map_or_else(|| Literal::of_token(whole.as_str().trim_start_matches('-')), |_| quoted());
        add(&mut facts, Fact { label: key.to_lowercase(), ..fact(value, whole.start()) }, true);
        key = if text[whole.end()..].starts_with(':') { whole.as_str().trim_matches('"') } else { "" };
    }
    facts
}

fn in_code(path: &str, text: &str) -> Vec<Fact> {
    let Some(source) = Source::parse(path, text) else { return Vec::new() };
    let (mut facts, mut lengths) = (Vec::new(), Vec::new());
    for node in descendants(source.root()) {
        if constant::is_a_collection(node.kind()) && node.kind() != "argument_list" {
            lengths.push((node.end_byte(), named_children(node).count()));
        } else if let Some((value, usage)) = source.literal(node).and_then(|value| Some((value, usage(&source, node)?)))
        {
            let offset = node.start_byte();
            let lengths = lengths.drain(..).filter(|(end, _)| offset < *end).map(|(_, length)| length).collect();
            let is_short = value.as_str().len() < LONGEST;
            add(
                &mut facts,
                Fact { value, is_inside: false, usage, label: label(&source, node), lengths, offset },
                is_short,
            );
        }
    }
    facts
}

fn label(source: &Source<'_>, value: Node<'_>) -> String {
    let name = |outer| assignment(outer).map(|(target, _)| target).or_else(|| field(outer, &["key", "name", "field"]));
    let name = ancestors(value).take(2).find_map(name).filter(|name| name.end_byte() <= value.start_byte());
    name.map_or("", |name| source.of(name)).trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
}

/// How the test uses a literal. `None` for a title, a message or a module's name.
fn usage(source: &Source<'_>, literal: Node<'_>) -> Option<Use> {
    let mut is_passed = false;
    for outer in ancestors(literal).take_while(|outer| !is_function(*outer) && !outer.kind().contains("block")) {
        // Rust's grammar leaves a macro's arguments as brackets and words.
        let before = || outer.prev_sibling().filter(|it| outer.kind() == "token_tree" && it.kind() == "identifier");
        let name = match is_call(outer) {
            true => source.called_name(outer).unwrap_or_default(),
            false => before().map_or("", |name| source.of(name)).to_owned(),
        };
        let is_direct = || literal.parent().and_then(|list| list.parent()) == Some(outer);
        let asserts = among("assert_statement comparison_operator", outer.kind())
            || source.has_token(outer, &["==", "!=", "===", "!=="])
            || name.starts_with("assert")
            || source
                .callee(outer)
                .is_some_and(|callee| ["assert.", "require.", "expect(", "_("].iter().any(|it| callee.starts_with(it)))
            || among("eq eql be", &name) && !is_passed;
        if outer.kind().starts_with("import")
            || among("it test describe context require Errorf Fatalf Fatal Logf expect", &name) && is_direct()
        {
            return None;
        } else if asserts {
            return Some(if is_passed { Use::Given } else { Use::Expected });
        }
        let wraps = among("Some Ok Decimal approx vec! to_string into from", &name);
        is_passed |= !name.is_empty() && !wraps;
        if name == "expect" {
            return Some(Use::Given);
        }
    }
    Some(Use::Either)
}
