//! Test code without what a change has added to it.
//!
//! It starts from the present text, which builds against the present implementation. Out go the additions to locked
//! code, and every new statement that may do something when it is loaded. What a lock needs stays.

use super::effects::{self, Import, Statement, Surroundings, bound_names};
use crate::files::Edit;
use crate::paths;
use crate::roles::Language;
use crate::seal::compare::{Implementation, Undo, mentions};
use crate::seal::core::{Kind, Node};
use crate::seal::{self, Excerpt, Part};
use forge_lock::Digest;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

pub struct Source<'a> {
    pub file: &'a str,
    pub text: Arc<str>,
    /// The trusted texts that its code comes from, by file.
    pub olds: Vec<(String, Arc<str>)>,
    pub kept: Kept<'a>,
    /// The parts that locked tests reach, and did not when they were trusted.
    pub added: &'a [&'a Part],
    pub undo: Vec<&'a Undo>,
}

pub struct Kept<'a> {
    pub parts: &'a [&'a Part],
    pub sealed_before: &'a [&'a Part],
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
    loop {
        let before = gone.len();
        files.iter_mut().for_each(|file| file.drop_users(&mut gone));
        if gone.len() == before {
            return files.iter().filter_map(|file| file.edit(setting)).collect();
        }
    }
}

fn start_of(part: &&Part) -> Option<usize> {
    if let Excerpt::Source { range, .. } = &part.excerpt { Some(range.start) } else { None }
}

struct File<'a> {
    source: &'a Source<'a>,
    language: Language,
    statements: Vec<Statement>,
    is_dropped: Vec<bool>,
    /// Go's, by path.
    dropped_imports: Vec<String>,
    /// Statements of the trusted text that may have done something, and are no longer there.
    removed: Vec<(Node, String)>,
}

impl<'a> File<'a> {
    fn read(source: &'a Source<'a>, setting: &Setting<'_>) -> Option<Self> {
        let language = Language::of(source.file)?;
        let parse = |file: &str, text: &str| seal::parse(file, text).and_then(Result::ok);
        let read = |file: &str, text: &str| {
            parse(file, text).map(|root| effects::statements(&root, language)).unwrap_or_default()
        };
        let statements = read(source.file, &source.text);
        let olds: Vec<_> = source.olds.iter().map(|(file, text)| (file, text, read(file, text))).collect();
        let old_statements = || olds.iter().flat_map(|(_, _, statements)| statements);
        let old_imports: Vec<Import<'_>> =
            olds.iter().flat_map(|(file, _, all)| all.iter().filter_map(|it| Import::of(file, &it.whole))).collect();
        let mut known: Vec<Digest> = old_statements().map(|it| it.header.digest()).collect();
        let is_own = |node: &&Node| {
            Import::of(source.file, node).is_none_or(|import| !is_foreign(source.file, &import, setting))
        };
        let surroundings = Surroundings {
            language,
            own_names: statements.iter().map(|it| &it.whole).filter(is_own).flat_map(bound_names).collect(),
            old_words: old_statements().flat_map(|it| it.header.walk()).map(|node| &*node.text).collect(),
            runs_every_test: setting.runs_every_test,
        };
        let needed: HashSet<&str> =
            source.kept.parts.iter().filter_map(|part| Some(&*part.link.as_ref()?.name)).collect();
        let is_dropped = |statement: &Statement| {
            let digest = statement.header.digest();
            let is_old = known.iter().position(|old| *old == digest).map(|at| known.swap_remove(at)).is_some();
            match Import::of(source.file, &statement.whole) {
                Some(import) => {
                    !(is_old
                        || import.names.iter().any(|name| needed.contains(name))
                        || loads_nothing_new(source.file, &import, &old_imports, setting))
                }
                None => !(is_old || holds(statement, source.kept.parts) || surroundings.is_inert(statement)),
            }
        };
        let is_dropped = statements.iter().map(is_dropped).collect();
        let mut removed = Vec::new();
        for (_, text, all) in
            olds.iter().filter(|it| it.0 == source.file && language != Language::Go && !setting.is_lenient)
        {
            let is_gone = |it: &&Statement| {
                it.is_top_level && known.contains(&it.header.digest()) && !holds(it, source.kept.sealed_before)
            };
            for Statement { whole, .. } in all.iter().filter(is_gone).filter(|it| !surroundings.is_inert(it)) {
                let uses = |name: &&str| {
                    all.iter()
                        .filter(|it| it.whole.id() != whole.id())
                        .any(|it| it.header.any(&|node| node.kind != Kind::Import && node.text == *name))
                };
                let is_replaced = statements.iter().any(|it| bound_names(&it.whole) == bound_names(whole));
                let is_there_for_its_effect = match Import::of(source.file, whole) {
                    Some(import) => {
                        let is_still_loaded = statements
                            .iter()
                            .filter_map(|it| Import::of(source.file, &it.whole))
                            .any(|it| it.module == import.module);
                        let last = Vec::from_iter(
                            import
                                .written
                                .rsplit_once('.')
                                .map(|it| it.1)
                                .filter(|_| import.item.is_none() && language == Language::Python),
                        );
                        !is_still_loaded
                            && !setting.implementation.files(&import.module).is_empty()
                            && !if last.is_empty() { &import.names } else { &last }.iter().any(uses)
                    }
                    None if whole.kind == Kind::Function => whole.text.starts_with("pytest_"),
                    None => !bound_names(whole).is_empty() && (is_replaced || !bound_names(whole).iter().any(uses)),
                };
                removed.extend(is_there_for_its_effect.then(|| {
                    (whole.clone(), python_import(whole).unwrap_or_else(|| text[whole.span.clone()].to_owned()))
                }));
            }
        }
        let dropped_imports = if language == Language::Go && !setting.is_lenient {
            starting_packages(source, setting)
        } else {
            Vec::new()
        };
        Some(Self { source, language, statements, is_dropped, dropped_imports, removed })
    }

    fn drop_users(&mut self, gone: &mut HashSet<String>) {
        for (statement, is_dropped) in self.statements.iter().zip(&mut self.is_dropped) {
            let uses_one = || match self.language {
                Language::Go => !mentions(&statement.whole).is_disjoint(gone),
                _ => {
                    let mut uses_one = false;
                    effects::at_load(&statement.header, &mut |node| {
                        uses_one |= matches!(node.kind, Kind::Name | Kind::Constant | Kind::Member)
                            && gone.contains(&node.text);
                        node.kind != Kind::Target
                    });
                    uses_one
                        && !effects::is_an_export(&statement.whole)
                        && Import::of(self.source.file, &statement.whole).is_none()
                }
            };
            *is_dropped = *is_dropped || !holds(statement, self.source.kept.parts) && uses_one();
            if *is_dropped {
                let is_still_bound = |name: &&str| {
                    self.source.kept.parts.iter().any(|part| part.link.as_ref().is_some_and(|link| link.name == *name))
                };
                gone.extend(
                    bound_names(&statement.whole).into_iter().filter(|name| !is_still_bound(name)).map(str::to_owned),
                );
            }
        }
    }

    fn dropped(&self) -> impl Iterator<Item = &Node> {
        self.statements.iter().zip(&self.is_dropped).filter(|(_, is_dropped)| **is_dropped).map(|(it, _)| &it.whole)
    }

    fn edit(&self, setting: &Setting<'_>) -> Option<Edit> {
        let Source { file, text, kept, .. } = self.source;
        let mut cuts: Vec<(Range<usize>, String)> =
            self.source.undo.iter().map(|undo| (undo.range.clone(), undo.text.clone())).collect();
        let can_do_without = self.language != Language::Rust && !(self.language == Language::Go && setting.is_lenient);
        for part in
            self.source.added.iter().filter(|part| can_do_without && part.free_to_add && part.needed_by.is_empty())
        {
            let is_needed = kept.parts.iter().any(|it| it.key() == part.key());
            let node = part.tree.as_ref().map(|tree| tree.get()).filter(|_| !is_needed);
            cuts.extend(node.map(|node| {
                (
                    node.span.clone(),
                    if node.kind == Kind::Pair { "" } else { self.language.empty_statement() }.to_owned(),
                )
            }));
        }
        let mut restored = String::new();
        let mut replaced = HashSet::new();
        for (old, source) in &self.removed {
            let names = bound_names(old);
            match self.dropped().find(|it| !names.is_empty() && old.kind != Kind::Import && bound_names(it) == names) {
                Some(new) => {
                    replaced.insert(new.id());
                    cuts.push((new.span.clone(), source.clone()));
                }
                None if old.kind == Kind::Import
                    || self.statements.iter().all(|it| names.is_empty() || bound_names(&it.whole) != names) =>
                {
                    restored += &format!("\n{source}\n")
                }
                None => {}
            }
        }
        cuts.extend(
            self.dropped()
                .filter(|it| !replaced.contains(&it.id()))
                .map(|node| (node.span.clone(), self.stand_in(node))),
        );
        if cuts.is_empty() && restored.is_empty() && self.dropped_imports.is_empty() {
            return None;
        }
        let mut edited = splice(text, cuts) + &restored;
        if self.language == Language::Go {
            edited = self.without_unused_imports(edited);
        }
        let is_valid = self.language == Language::Rust || seal::parse(file, &edited).is_some_and(|it| it.is_ok());
        let old = self.source.olds.iter().find(|(old, _)| old == file).filter(|_| !is_valid);
        Some(Edit::write(*file, old.map_or(edited, |(_, text)| text.to_string())))
    }

    /// What takes a dropped statement's place. Its names stay defined, for whoever imports them.
    fn stand_in(&self, node: &Node) -> String {
        // The names of one import statement share its place.
        let siblings = self.statements.iter().zip(&self.is_dropped).filter(|(it, _)| it.whole.span == node.span);
        match self.language {
            Language::Python => {
                let each = siblings.map(|(Statement { whole, .. }, is_dropped)| match bound_names(whole) {
                    _ if !is_dropped => python_import(whole).unwrap_or_else(|| "pass".to_owned()),
                    // Another import may bind the same package, and a test or a hook must not be found.
                    names if names.is_empty() || matches!(whole.kind, Kind::Import | Kind::Function) => {
                        "pass".to_owned()
                    }
                    names => format!("{} = None", names.join(" = ")),
                });
                each.collect::<Vec<_>>().join("; ")
            }
            Language::JavaScript => {
                let names = Vec::from_iter(siblings.flat_map(|(it, _)| bound_names(&it.whole))).join(", ");
                let has_keyword =
                    ["const", "let", "var"].iter().any(|word| self.source.text[node.span.clone()].starts_with(word));
                match node.kind {
                    Kind::Define if !has_keyword => format!("[{names}] = []"),
                    _ if names.is_empty() => ";".to_owned(),
                    _ => format!("var {names};"),
                }
            }
            language => language.empty_statement().to_owned(),
        }
    }

    /// Go refuses an import that nothing uses.
    fn without_unused_imports(&self, mut text: String) -> String {
        let Some(Ok(root)) = seal::parse(self.source.file, &text) else { return text };
        let was_used = self.statements.iter().flat_map(|it| it.whole.walk()).filter(|node| node.kind == Kind::Import);
        let unused = was_used.map(|node| &node.text).filter(|path| !root.any(&|it| it.is(Kind::Import, path)));
        for path in unused.chain(&self.dropped_imports).collect::<HashSet<_>>() {
            let Some(at) = text.find(&format!("\"{path}\"")) else { continue };
            let line = text[..at].rfind(['\n', '(']).map_or(0, |end| end + 1);
            let start = if text[line..].starts_with("import") { line + "import".len() } else { line };
            let stays = if self.dropped_imports.contains(path) { "errors" } else { path };
            text.replace_range(start..at + path.len() + 2, &format!(" _ \"{stays}\""));
        }
        text
    }
}

fn holds(statement: &Statement, parts: &[&Part]) -> bool {
    parts.iter().filter_map(start_of).any(|start| statement.whole.span.contains(&start))
}

fn python_import(node: &Node) -> Option<String> {
    let import =
        Import::of("a.py", node).filter(|_| node.child_of(Kind::Import, 0).is_some_and(|it| it.kind == Kind::Token))?;
    Some(match import.item {
        Some("*") => format!("from {} import *", import.written),
        Some(item) => format!("from {} import {item} as {}", import.written, node.text),
        None if import.written.split('.').next() == Some(&node.text) => format!("import {}", import.written),
        None => format!("import {} as {}", import.written, node.text),
    })
}

/// Whether the import leads out of the repository.
fn is_foreign(file: &str, import: &Import<'_>, setting: &Setting<'_>) -> bool {
    let is_in_the_repository =
        |steps: &[String]| steps[0].is_empty() || !setting.implementation.files(steps).is_empty();
    if Language::of(file) != Some(Language::JavaScript) {
        return !is_in_the_repository(&import.module) && !is_in_the_repository(&import.module[..1]);
    }
    let package = import
        .written
        .splitn(3, '/')
        .take(1 + usize::from(import.written.starts_with('@')))
        .collect::<Vec<_>>()
        .join("/");
    let root = setting.implementation.now.root();
    let installed = paths::ancestors(paths::parent(file))
        .find_map(|dir| root.join(dir).join("node_modules").join(&package).canonicalize().ok());
    !import.written.starts_with('.')
        && (seal::javascript::is_built_in(import.written)
            || installed.is_some_and(|path| path.iter().any(|step| step == "node_modules")))
}

fn loads_nothing_new(file: &str, import: &Import<'_>, old: &[Import<'_>], setting: &Setting<'_>) -> bool {
    let implementation = &setting.implementation;
    let was_loaded =
        |old: &Import<'_>| old.module == import.module || implementation.has_moved_whole(&old.module, &import.module);
    // pytest takes a fixture from wherever it is imported, and a name may be a module.
    let brings_more = |item: &str| {
        let may_act = |file: &String| {
            implementation
                .now
                .glance(file)
                .is_some_and(|text| text.contains("fixture") || text.contains("def __getattr__"))
        };
        !old.iter().any(|old| was_loaded(old) && old.item == Some(item))
            && (implementation.files(&import.module).iter().any(may_act)
                || !implementation.files(&[&import.module[..], &[item.to_owned()]].concat()).is_empty())
    };
    is_foreign(file, import, setting)
        || old.iter().any(was_loaded) && !import.item.is_some_and(brings_more)
        || import.names.is_empty()
            && implementation.files(&import.module).iter().any(|file| setting.needed_files.contains(&**file))
}

/// The packages of the repository that a Go file newly imports, and whose start-up code the change has touched.
fn starting_packages(source: &Source<'_>, setting: &Setting<'_>) -> Vec<String> {
    let Implementation { before, now, .. } = &setting.implementation;
    let surroundings = Surroundings {
        language: Language::Go,
        own_names: HashSet::new(),
        old_words: HashSet::new(),
        runs_every_test: false,
    };
    let starts = |file: &String| {
        let text =
            now.glance(file).filter(|text| !file.ends_with("_test.go") && before.glance(file).as_ref() != Some(text));
        let root = text.and_then(|text| seal::parse(file, &text)?.ok());
        root.is_some_and(|root| !effects::statements(&root, Language::Go).iter().all(|it| surroundings.is_inert(it)))
    };
    let is_new = |path: &&str| {
        source.olds.iter().all(|(_, old)| !old.contains(&format!("\"{path}\"")))
            && source.kept.parts.iter().all(|part| part.link.as_ref().is_none_or(|link| link.name != *path))
    };
    let folder = |path: &str| {
        setting.implementation.folder_of_package(now, path).filter(|it| it[1..].join("/") != paths::parent(source.file))
    };
    let root = seal::parse(source.file, &source.text).and_then(Result::ok);
    let paths: HashSet<&str> =
        root.iter().flat_map(Node::walk).filter(|it| it.kind == Kind::Import).map(|it| &*it.text).collect();
    let has_start_up_code =
        |path: &&str| folder(path).is_some_and(|folder| setting.implementation.files(&folder).iter().any(starts));
    paths.into_iter().filter(is_new).filter(has_start_up_code).map(str::to_owned).collect()
}

/// Of two cuts that overlap, the outer counts. An element that is cut takes its comma along.
fn splice(text: &str, mut cuts: Vec<(Range<usize>, String)>) -> String {
    cuts.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut spliced, mut next) = (String::new(), 0);
    for (range, filler) in cuts {
        if range.start >= next {
            spliced += &text[next..range.start];
            spliced += &filler;
            let rest = text[range.end..].trim_start().strip_prefix(',').filter(|_| filler.is_empty());
            next = rest.map_or(range.end, |rest| text.len() - rest.len());
        }
    }
    spliced + &text[next..]
}
