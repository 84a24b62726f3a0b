//! What the locked tests hold, and what the project said before the change. Read only when a rule asks.

use super::source::{Literal, Source, language_of, without_inline_tests};
use super::{ChangedFile, Role, Roles};
use crate::locks::{Held, Sealed, Stored};
use crate::paths;
use crate::seal::{Excerpt, Part, PartKind};
use crate::tree::{Tree, project_files};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The inputs and answers of one locked test.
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

fn has_word(text: &str, word: &str) -> bool {
    let is_joined = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !is_joined(text[..at].chars().next_back()) && !is_joined(text[at + word.len()..].chars().next())
        })
}

/// A record, with the text of its tests, support and data.
type SealedText = (Arc<Stored>, Vec<Arc<str>>);

pub struct Known<'a> {
    tree: &'a Tree,
    change: &'a [ChangedFile],
    locks: &'a [Held],
    roles: &'a Roles,
    fixtures: Mutex<HashMap<String, Arc<Vec<Arc<Fixture>>>>>,
    sealed_text: OnceLock<Vec<SealedText>>,
    trigrams: OnceLock<Trigrams>,
    earlier_text: OnceLock<Vec<String>>,
    files: OnceLock<Vec<String>>,
}

impl<'a> Known<'a> {
    pub fn new(tree: &'a Tree, change: &'a [ChangedFile], locks: &'a [Held], roles: &'a Roles) -> Self {
        let (fixtures, sealed_text, trigrams, earlier_text, files) = Default::default();
        Self { tree, change, locks, roles, fixtures, sealed_text, trigrams, earlier_text, files }
    }

    /// The locked tests that hold `literal`, and are in the language of `file`.
    pub fn tests_with(&self, literal: &Literal, file: &str) -> Vec<Arc<Fixture>> {
        let lang = |path: &str| language_of(path).map(|(lang, _)| lang);
        let needle = literal.as_str().split(['"', '\'']).max_by_key(|piece| piece.len()).unwrap_or("");
        let all_text = || Trigrams::of(self.sealed_text().iter().flat_map(|(_, texts)| texts));
        if matches!(literal, Literal::Text(_)) && !self.trigrams.get_or_init(all_text).may_hold(needle) {
            return Vec::new();
        }
        let mentions = |text: &Arc<str>| {
            text.contains(needle)
                || (matches!(literal, Literal::Number(_))
                    && (text.contains("0x") || text.replace('_', "").contains(needle)))
        };
        let records = self
            .sealed_text()
            .iter()
            .filter(|(stored, texts)| lang(&stored.record.file) == lang(file) && texts.iter().any(mentions));
        records
            .flat_map(|(stored, _)| self.fixtures_of(stored).to_vec())
            .filter(|fixture| fixture.holds(literal))
            .collect()
    }

    fn sealed_text(&self) -> &[SealedText] {
        self.sealed_text.get_or_init(|| {
            let mut texts: HashMap<&str, Option<Arc<str>>> = HashMap::new();
            let mut records = Vec::new();
            for group in
                self.locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)).filter(|group| group[0].is_test())
            {
                let files: BTreeSet<&str> = group[0]
                    .record()
                    .parts
                    .iter()
                    .filter(|part| is_fixture(part.kind))
                    .map(|part| &*part.file)
                    .collect();
                let own = files.into_iter().filter_map(|file| {
                    texts.entry(file).or_insert_with(|| self.tree.text(file).ok().flatten()).clone()
                });
                records.push((Arc::clone(&group[0].stored), own.collect()));
            }
            records
        })
    }

    fn fixtures_of(&self, stored: &Stored) -> Arc<Vec<Arc<Fixture>>> {
        let cache = || self.fixtures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fixtures) = cache().get(&stored.name) {
            return Arc::clone(fixtures);
        }
        let mut fixtures = Vec::new();
        if let Ok(sealed) = Sealed::for_record(self.tree, &stored.record) {
            let mut reader = Reader::default();
            for test in stored.record.locks.iter().filter_map(|lock| sealed.test(&lock.name)) {
                let mut fixture =
                    Fixture { id: sealed.id(test), literals: HashSet::new(), listed: HashSet::new(), data: Vec::new() };
                sealed
                    .parts_of(test)
                    .filter(|part| is_fixture(part.kind))
                    .for_each(|part| reader.add(part, &mut fixture));
                fixtures.push(Arc::new(fixture));
            }
        }
        Arc::clone(cache().entry(stored.name.clone()).or_insert(Arc::new(fixtures)))
    }

    fn files(&self) -> &[String] {
        self.files.get_or_init(|| project_files(self.tree.root()))
    }

    /// Whether the implementation or the docs had `literal` before the change, which makes it the project's vocabulary.
    pub fn is_established(&self, literal: &Literal) -> bool {
        let texts = self.earlier_text.get_or_init(|| {
            let counts = |path: &str| {
                self.roles.of(path) != Role::Test
                    && (language_of(path).is_some() || ["md", "rst", "txt", "adoc"].contains(&paths::extension(path)))
            };
            let changed: HashSet<&String> = self.change.iter().map(|file| &file.path).collect();
            let unchanged = self.files().iter().filter(|path| counts(path) && !changed.contains(path));
            let unchanged =
                unchanged.filter_map(|path| Some((path, std::fs::read_to_string(self.tree.root().join(path)).ok()?)));
            let earlier = self
                .change
                .iter()
                .filter(|file| counts(&file.path))
                .filter_map(|file| Some((&file.path, file.before.clone()?)));
            unchanged.chain(earlier).map(|(path, text)| without_inline_tests(path, text)).collect()
        });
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
        let mut parts = self.sealed_text().iter().flat_map(|(stored, _)| &stored.record.parts);
        parts.any(|part| part.kind == PartKind::Data && paths::file_name(&part.file) == name)
    }
}

/// Which runs of three bytes some texts have. It rules out most literals without a search.
struct Trigrams(Vec<bool>);

impl Trigrams {
    const BITS: u32 = 18;

    fn slots(text: &str) -> impl Iterator<Item = usize> {
        let slot =
            |run: &[u8]| u32::from_le_bytes([run[0], run[1], run[2], 0]).wrapping_mul(0x9e37_79b1) >> (32 - Self::BITS);
        text.as_bytes().windows(3).map(move |run| slot(run) as usize)
    }

    fn of<'t>(texts: impl Iterator<Item = &'t Arc<str>>) -> Self {
        let (mut present, mut seen) = (vec![false; 1 << Self::BITS], HashSet::new());
        for text in texts.filter(|text| seen.insert(text.as_ptr())) {
            Self::slots(text).for_each(|slot| present[slot] = true);
        }
        Self(present)
    }

    fn may_hold(&self, text: &str) -> bool {
        Self::slots(text).all(|slot| self.0[slot])
    }
}

fn is_fixture(kind: PartKind) -> bool {
    matches!(kind, PartKind::Test | PartKind::Support | PartKind::Data | PartKind::Surroundings)
}

/// Parses each file of a seal once.
#[derive(Default)]
struct Reader {
    /// By file, in order of their offsets.
    literals: HashMap<String, Vec<(usize, Literal, bool)>>,
    data: HashMap<String, Arc<str>>,
}

impl Reader {
    fn add(&mut self, part: &Part, fixture: &mut Fixture) {
        match &part.excerpt {
            Excerpt::Source { text, range } if language_of(&part.file).is_some() => {
                let all = self.literals.entry(part.file.clone()).or_insert_with(|| {
                    let Some(source) = Source::parse(&part.file, text) else { return Vec::new() };
                    let nodes = crate::seal::syntax::descendants(source.root());
                    let is_list = |outer: tree_sitter::Node<'_>| {
                        let items: Vec<_> = crate::seal::syntax::named_children(outer).take(4).collect();
                        (outer.kind().contains("array") || ["list", "set"].contains(&outer.kind()))
                            && items.len() > 2
                            && items.iter().all(|item| source.literal(*item).is_some())
                    };
                    nodes
                        .filter_map(|node| {
                            Some((node.start_byte(), source.literal(node)?, node.parent().is_some_and(is_list)))
                        })
                        .collect()
                });
                let own = all[all.partition_point(|(at, ..)| *at < range.start)..]
                    .iter()
                    .take_while(|(at, ..)| *at < range.end);
                fixture
                    .listed
                    .extend(own.clone().filter(|(.., is_listed)| *is_listed).map(|(_, literal, _)| literal.clone()));
                fixture.literals.extend(own.map(|(_, literal, _)| literal.clone()));
            }
            Excerpt::Source { text, range } => fixture.data.extend(text.get(range.clone()).map(Arc::from)),
            Excerpt::Fact(text) => fixture.data.push(text.as_str().into()),
            Excerpt::File(bytes) => fixture.data.push(Arc::clone(
                self.data.entry(part.file.clone()).or_insert_with(|| String::from_utf8_lossy(bytes).into()),
            )),
        }
    }
}
