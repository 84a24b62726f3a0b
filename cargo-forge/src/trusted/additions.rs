//! Which statements of test code a change has added, and the trusted run must remove.
//!
//! It starts from the present text, which builds against the present implementation. It removes additions to locked
//! code, and every new statement that may have an effect when it is loaded. Code that a lock needs is kept.

use super::effects::{self, Statement, Surroundings, bound_names};
use super::imports::{self, Import};
use super::rewrite::python_import;
use crate::files::Edit;
use crate::roles::Language;
use crate::seal::compare::{Implementation, Undo, mentions};
use crate::seal::core::{Kind, Node};
use crate::seal::{self, Excerpt, Part};
use forge_lock::Digest;
use std::collections::HashSet;
use std::sync::Arc;

pub struct Source<'a> {
    pub file: &'a str,
    pub text: Arc<str>,
    /// The trusted texts that its code comes from, by file.
    pub olds: Vec<(String, Arc<str>)>,
    /// The parts that locked tests need.
    pub kept: &'a [&'a Part],
    /// Those that they needed in the trusted text.
    pub sealed_before: &'a [&'a Part],
    /// Those that they reach, and did not when they were trusted.
    pub added: &'a [&'a Part],
    pub undo: Vec<&'a Undo>,
}

pub struct Setting<'a> {
    pub implementation: Implementation<'a>,
    pub needed_files: HashSet<&'a str>,
    pub runs_every_test: bool,
    /// Keep what code may need in order to be built, and put nothing back.
    pub is_lenient: bool,
}

pub fn take_out(sources: &[Source<'_>], setting: &Setting<'_>) -> Vec<Edit> {
    let mut files: Vec<File<'_>> = sources.iter().filter_map(|source| File::read(source, setting)).collect();
    // What uses a name that is gone has to go as well.
    let mut gone: HashSet<String> = files.iter().flat_map(|file| file.dropped_imports.clone()).collect();
    gone.extend(files.iter().flat_map(|file| &file.dropped_names).map(|pair| pair.children[1].text.clone()));
    loop {
        let before = gone.len();
        files.iter_mut().for_each(|file| file.drop_users(&mut gone));
        if gone.len() == before {
            return files.iter().filter_map(|file| file.edit(setting)).collect();
        }
    }
}

pub struct File<'a> {
    pub source: &'a Source<'a>,
    pub language: Language,
    pub statements: Vec<Statement>,
    pub is_dropped: Vec<bool>,
    /// Go's, by path.
    pub dropped_imports: Vec<String>,
    /// The new names that a `require` which stays is unpacked into. Reading one may run a getter.
    pub dropped_names: Vec<Node>,
    /// Statements of the trusted text that may have done something and are no longer there, with their text.
    pub removed: Vec<(Node, String)>,
}

impl<'a> File<'a> {
    fn read(source: &'a Source<'a>, setting: &Setting<'_>) -> Option<Self> {
        let (file, language) = (source.file, Language::of(source.file)?);
        let read = |file: &str, text: &str| {
            let root = seal::parse(file, text).and_then(Result::ok);
            root.map(|root| effects::statements(&root, language)).unwrap_or_default()
        };
        let statements = read(file, &source.text);
        let olds: Vec<_> = source.olds.iter().map(|(file, text)| (file, text, read(file, text))).collect();
        let old_statements = || olds.iter().flat_map(|(_, _, statements)| statements);
        let old_imports: Vec<Import<'_>> =
            olds.iter().flat_map(|(file, _, all)| all.iter().filter_map(|it| Import::of(file, &it.whole))).collect();
        let own = statements.iter().map(|it| (&it.whole, Import::of(file, &it.whole)));
        let own: Vec<_> =
            own.filter(|(_, it)| !it.as_ref().is_some_and(|it| it.is_foreign(file, &setting.implementation))).collect();
        let surroundings = Surroundings {
            language,
            own_names: own.iter().flat_map(|(node, _)| bound_names(node)).collect(),
            imported_names: own.iter().filter(|it| it.1.is_some()).flat_map(|(node, _)| bound_names(node)).collect(),
            old_words: old_statements().flat_map(|it| it.header.walk()).map(|node| &*node.text).collect(),
            runs_every_test: setting.runs_every_test,
        };
        let needed: HashSet<&str> = source.kept.iter().filter_map(|part| Some(&*part.link.as_ref()?.name)).collect();
        let mut unmatched: Vec<Digest> = old_statements().map(|it| it.header.digest()).collect();
        let is_dropped = |statement: &Statement| {
            let digest = statement.header.digest();
            let is_old = unmatched.iter().position(|old| *old == digest).map(|at| unmatched.swap_remove(at)).is_some();
            let stays = || match Import::of(file, &statement.whole) {
                Some(import) => {
                    import.names.iter().any(|name| needed.contains(name))
                        || import.loads_nothing_new(file, &old_imports, setting)
                }
                None => holds(statement, source.kept) || surroundings.is_inert(statement),
            };
            !is_old && !stays()
        };
        let is_dropped = statements.iter().map(is_dropped).collect();

        let patterns = own.iter().filter(|it| it.1.is_some()).filter_map(|(node, _)| node.child_of(Kind::Define, 0));
        let is_new = |name: &str| !needed.contains(name) && !surroundings.old_words.contains(name);
        let dropped_names = patterns.flat_map(Node::walk).filter(|it| it.kind == Kind::Pair);
        let dropped_names = dropped_names.filter(|pair| pair.children[1].name().is_some_and(is_new)).cloned().collect();

        let mut removed = Vec::new();
        for (_, text, all) in olds.iter().filter(|it| it.0 == file && language != Language::Go && !setting.is_lenient) {
            let is_gone = |it: &&Statement| {
                it.is_top_level && unmatched.contains(&it.header.digest()) && !holds(it, source.sealed_before)
            };
            let gone = all.iter().filter(is_gone).filter(|it| !surroundings.is_inert(it)).map(|it| &it.whole);
            let text_of = |node: &Node| python_import(node).unwrap_or_else(|| text[node.span.clone()].to_owned());
            let missed = gone.filter(|it| was_there_for_its_effect(file, it, [all, &statements], setting));
            removed.extend(missed.map(|it| (it.clone(), text_of(it))));
        }
        let dropped_imports = match language == Language::Go && !setting.is_lenient {
            true => imports::new_packages(source, &setting.implementation),
            false => Vec::new(),
        };
        Some(Self { source, language, statements, is_dropped, dropped_imports, dropped_names, removed })
    }

    pub fn kept(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().zip(&self.is_dropped).filter(|(_, is_dropped)| !**is_dropped).map(|(it, _)| it)
    }

    fn drop_users(&mut self, gone: &mut HashSet<String>) {
        let kept = self.source.kept;
        let is_still_bound =
            |name: &&str| kept.iter().any(|part| part.link.as_ref().is_some_and(|it| it.name == *name));
        for at in 0..self.statements.len() {
            let statement = &self.statements[at];
            if self.is_dropped[at] || !holds(statement, kept) && self.uses_one(statement, gone) {
                self.is_dropped[at] = true;
                // A Go type that lacks a method may no longer fit where it is used.
                let receivers = statement.whole.decorators().iter().filter(|_| self.language == Language::Go);
                let types = receivers.flat_map(Node::walk).filter_map(Node::name);
                let names = bound_names(&statement.whole).into_iter().chain(types);
                gone.extend(names.filter(|name| !is_still_bound(name)).map(str::to_owned));
            }
        }
    }

    /// Whether the statement needs one of `names` in order to be built or loaded.
    fn uses_one(&self, statement: &Statement, names: &HashSet<String>) -> bool {
        let Statement { whole, header, .. } = statement;
        if self.language == Language::Go {
            return !mentions(whole).is_disjoint(names);
        }
        if effects::is_an_export(whole) || Import::of(self.source.file, whole).is_some() {
            return false;
        }
        // Python evaluates annotations, which the tree lacks.
        let end = match whole.kind {
            Kind::Function if self.language == Language::Python => whole.body().first(),
            Kind::Define | Kind::Assign if self.language == Language::Python => whole.children.last(),
            _ => None,
        };
        let head = end.and_then(|end| self.source.text.get(whole.span.start..end.span.start)).unwrap_or_default();
        let annotations = head.split_once(':').map_or("", |it| it.1).split(',').filter_map(|it| it.rsplit(':').next());
        let mut words = annotations.chain(head.split("->").skip(1)).flat_map(|it| it.split(is_a_sign));
        let mut uses_one = words.any(|word| names.contains(word));
        effects::at_load(header, &mut |node| {
            uses_one |= matches!(node.kind, Kind::Name | Kind::Constant | Kind::Member) && names.contains(&node.text);
            node.kind != Kind::Target
        });
        uses_one
    }
}

fn is_a_sign(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

fn holds(statement: &Statement, parts: &[&Part]) -> bool {
    let is_within = |range: &std::ops::Range<usize>| statement.whole.span.contains(&range.start);
    parts.iter().any(|part| matches!(&part.excerpt, Excerpt::Source { range, .. } if is_within(range)))
}

/// For a statement of the trusted text that is gone, given the statements of that text and of the present one.
fn was_there_for_its_effect(file: &str, gone: &Node, [old, new]: [&[Statement]; 2], setting: &Setting<'_>) -> bool {
    let was_used = |name: &&str| {
        let mut others = old.iter().filter(|it| it.whole.id() != gone.id());
        others.any(|it| it.header.any(&|node| node.kind != Kind::Import && node.text == *name))
    };
    let names = bound_names(gone);
    match Import::of(file, gone) {
        Some(import) => {
            let mut present = new.iter().filter_map(|it| Import::of(file, &it.whole));
            // `import a.b` binds `a`, and is of use only where `b` is named.
            let is_a_submodule = import.item.is_none() && Language::of(file) == Some(Language::Python);
            let last = import.written.rsplit_once('.').filter(|_| is_a_submodule);
            !present.any(|it| it.module == import.module)
                && !setting.implementation.files(&import.module).is_empty()
                && !last.map_or(import.names, |(_, last)| vec![last]).iter().any(was_used)
        }
        None if gone.kind == Kind::Function => gone.text.starts_with("pytest_"),
        None => {
            let is_replaced = new.iter().any(|it| bound_names(&it.whole) == names);
            !names.is_empty() && (is_replaced || !names.iter().any(was_used))
        }
    }
}
