//! Which files a test reads as data. `docs/lock-format.md` states this policy.

use super::path::{PathUse, ROOT, Reads, UNKNOWN, candidates, fits, split_glob};
use super::{DataSet, Part, Reach, among};
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Language, Role, Roles};
use crate::tree::{Tree, compile_glob};
use forge_lock::store::{BY_CONTENT, PartKind};
use forge_lock::{Digest, Hasher};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

/// Folders in which tests keep their data, and in which a name with an unknown start is looked for.
const DATA_FOLDERS: &str = "testdata test_data test-data _testdata fixtures __fixtures__ _fixtures test-fixtures data \
    golden goldens expected cases testcases samples resources inputs snapshots .snapshots cassettes corpus vectors";
/// A file with one of these extensions is what the file of the same name should give.
const EXPECTED: &str = "stderr stdout golden expected want out output";
const CODE_FOLDERS: &str = "src lib app pkg internal dist build public static assets templates config db locales";
const SCRIPTS: &str = "sh bash zsh fish ps1 bat cmd c h cc cpp s java vue svelte pyc pyi pyx gemspec ru mk cmake";
const DOCUMENTS: &str = "README CHANGELOG CHANGES LICENSE LICENCE CONTRIBUTING NOTICE AUTHORS VERSION";
const BUILD_FILES: &str = "package package-lock tsconfig jsconfig Cargo go pyproject setup tox Makefile Dockerfile \
    Gemfile Rakefile justfile requirements pnpm-lock pnpm-workspace yarn docker-compose deno jsr";
/// At the top of a project these are its own settings and docs.
const SETTINGS: &str = "toml ini cfg conf lock yml yaml md rst adoc";

/// Something about a test's data that the source does not settle. `lock` reports it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// A file outside the test folders that is taken for data.
    Sealed(String),
    /// One that is taken for part of the implementation.
    Unsealed(String),
    UnknownPath,
}

/// The files that one path may stand for.
#[derive(Default)]
struct Found {
    files: Vec<String>,
    unsealed: Vec<String>,
    folder: String,
    /// Where code picks among them: for each name that picks some, their positions.
    by_name: Option<BTreeMap<String, Vec<usize>>>,
    /// It is a bare folder, and it holds the test itself.
    is_folder: bool,
    holds_test: bool,
    /// Files beside them that differ in the extension alone.
    companions: HashMap<usize, Vec<String>>,
    companion_extensions: BTreeSet<String>,
}

/// Which of the files that a path may stand for are read.
struct Choice<'a> {
    found: &'a Found,
    files: Picked,
    /// Of the companions that are read too.
    extensions: Vec<&'a str>,
}

#[derive(Debug)]
enum Picked {
    These(BTreeSet<usize>),
    /// With nothing to go by, any file may be meant but those that are named after another test.
    Any,
}

impl<'a> Choice<'a> {
    fn files(&self) -> impl Iterator<Item = &'a String> {
        let found = self.found;
        let is_open = |at: &usize| found.by_name.is_none() || !names_a_test(&found.files[*at][found.folder.len()..]);
        let positions: Vec<usize> = match &self.files {
            Picked::These(positions) => positions.iter().copied().collect(),
            Picked::Any => (0..found.files.len()).filter(is_open).collect(),
        };
        positions.into_iter().flat_map(move |at| {
            let companions = found.companions.get(&at).into_iter().flatten();
            companions.filter(|file| self.extensions.contains(&paths::extension(file))).chain([&found.files[at]])
        })
    }
}

/// Finds the data of the tests in one file.
pub struct Data<'a> {
    tree: &'a Tree,
    project: &'a str,
    file: &'a str,
    found: HashMap<PathUse, Vec<Arc<Found>>>,
}

impl<'a> Data<'a> {
    pub fn new(tree: &'a Tree, project: &'a str, file: &'a str) -> Self {
        Self { tree, project, file, found: HashMap::new() }
    }

    /// The parts of `reach`, and the data that a test with that reach reads when it runs under `names`.
    /// `implied` is what a library reads for it.
    pub fn with_parts_of<V: Clone + Eq + Hash>(
        &mut self,
        reach: &Reach<'_, V>,
        names: &[&str],
        implied: Option<&Reads>,
    ) -> Result<(Vec<Arc<Part>>, Vec<Doubt>)> {
        let (data, doubts) = self.read_by(reach, names, implied)?;
        Ok(([&reach.parts(), data.parts()].concat(), doubts))
    }

    /// The same data alone.
    pub fn read_by<V: Clone + Eq + Hash>(
        &mut self,
        reach: &Reach<'_, V>,
        names: &[&str],
        implied: Option<&Reads>,
    ) -> Result<(Arc<DataSet>, Vec<Doubt>)> {
        let code: Vec<&Reads> = reach.steps().map(|step| &*step.reads).chain(implied).collect();
        let any = |flag: fn(&Reads) -> bool| code.iter().any(|reads| flag(reads));
        let mut sources: Vec<Arc<Found>> = Vec::new();
        for path in code.iter().flat_map(|reads| &reads.paths) {
            if !self.found.contains_key(path) {
                self.found.insert(path.clone(), self.find(path)?);
            }
            sources.extend(self.found[path].iter().cloned());
        }
        sources.sort_by_key(Arc::as_ptr);
        sources.dedup_by_key(|found| Arc::as_ptr(found));
        let words = || code.iter().flat_map(|reads| &reads.words).map(String::as_str);
        let mut choices = Vec::new();
        for found in &sources {
            let is_refined =
                |other: &Arc<Found>| !other.is_folder && paths::below(&found.folder, &other.folder).is_some();
            let chosen = match &found.by_name {
                Some(_) if found.is_folder && !found.holds_test && any(|it| it.lists_unknown_folder) => None,
                Some(by_name) => Some(picked(by_name, words(), names, found.holds_test)).filter(|picked| {
                    !picked.is_empty() || found.holds_test || found.is_folder && sources.iter().any(is_refined)
                }),
                None => None,
            };
            let is_read = |extension: &&str| {
                among(EXPECTED, extension) || words().any(|word| word.trim_start_matches([UNKNOWN, '.']) == *extension)
            };
            let extensions = found.companion_extensions.iter().map(String::as_str).filter(is_read).collect();
            choices.push(Choice { found, files: chosen.map_or(Picked::Any, Picked::These), extensions });
        }
        let data = self.data_set(&choices, any(|it| it.reads_text), any(|it| it.parses_json))?;
        let unsealed = sources.iter().flat_map(|found| &found.unsealed).cloned().map(Doubt::Unsealed);
        let sealed = data.doubtful.iter().cloned().map(Doubt::Sealed);
        let is_lost = sources.is_empty() && any(|it| it.reads_unknown_file) && !any(|it| it.uses_temporary_files);
        let doubts = sealed.chain(unsealed).chain(is_lost.then_some(Doubt::UnknownPath)).collect();
        Ok((data, doubts))
    }

    fn data_set(&self, choices: &[Choice<'_>], is_text: bool, parses_json: bool) -> Result<Arc<DataSet>> {
        if choices.is_empty() {
            return Ok(Arc::default());
        }
        let language = Language::of(self.file);
        // The tree keeps each `Found` for as long as it lives, so its address names it.
        let picks = Vec::from_iter(choices.iter().map(|it| (std::ptr::from_ref(it.found), &it.files, &it.extensions)));
        self.tree.memo(&format!("{:?}", (self.project, language, is_text, parses_json, picks)), |tree| {
            let mut parts = Vec::new();
            for file in BTreeSet::from_iter(choices.iter().flat_map(Choice::files)) {
                let is_run =
                    (Language::of(file) == language || paths::extension(file).is_empty()) && self.file_is_interpreted();
                let by_content = !is_text && if paths::extension(file) == "json" { parses_json } else { is_run };
                parts.extend(Data::new(tree, self.project, self.file).part(file, by_content)?);
            }
            Ok(DataSet::new(parts))
        })
    }

    /// One file, sealed by its bytes or by what they parse to.
    pub fn part(&self, file: &str, by_content: bool) -> Result<Option<Arc<Part>>> {
        let part = self.tree.memo(&format!("data\0{}\0{by_content}\0{file}", self.project), |tree| {
            let is_doubtful = Roles::of_tree(tree)?.within(self.project, file) != Role::Test;
            Ok(seal(tree, file, by_content)?.map(|part| Arc::new(Part { is_doubtful, ..part.free_to_add() })))
        })?;
        Ok(Option::clone(&part))
    }

    fn file_is_interpreted(&self) -> bool {
        matches!(Language::of(self.file), Some(Language::JavaScript | Language::Python | Language::Ruby))
    }

    fn find(&self, PathUse { path, is_argument }: &PathUse) -> Result<Vec<Arc<Found>>> {
        let (tree, home) = (self.tree, paths::parent(self.file));
        let cwd = if Language::of(self.file) == Some(Language::Go) { home } else { self.project };
        let mut places: BTreeMap<String, bool> = BTreeMap::new();
        // A path without a known start is guessed at, and then counts only among the tests' own files.
        let rest = path.trim_start_matches([UNKNOWN, '/', '.']);
        if !path.starts_with(ROOT) && !path.starts_with("./") && !rest.starts_with(['*', UNKNOWN]) {
            let folders = data_folders(tree, self.project, home)?;
            let above = paths::ancestors(home).take(if rest.contains('/') { usize::MAX } else { 1 });
            let bases: Vec<&str> = above.chain(folders.iter().map(String::as_str)).collect();
            places.extend(candidates(rest, &bases).into_iter().map(|place| (place, true)));
        }
        if !path.starts_with([UNKNOWN, '*']) {
            places.extend(candidates(path, &[cwd, home]).into_iter().map(|place| (place, false)));
        }
        let mut all = Vec::new();
        for (place, is_guess) in places {
            // Asking about a missing folder, and not about each name in it, keeps the inputs of a lock few.
            let folder = paths::parent(split_glob(&place).0);
            if paths::ancestors(folder).collect::<Vec<_>>().iter().rev().skip(1).all(|dir| tree.is_dir(dir)) {
                let key = format!("found\0{}\0{home}\0{is_guess}{is_argument}\0{place}", self.project);
                all.push(tree.memo(&key, |tree| {
                    Finder { tree, project: self.project, home, is_guess }.find(&place, *is_argument)
                })?);
            }
        }
        all.retain(|found| !found.files.is_empty() || !found.unsealed.is_empty());
        Ok(all)
    }
}

/// The data folders in `home` and above it.
fn data_folders(tree: &Tree, project: &str, home: &str) -> Result<Arc<Vec<String>>> {
    tree.memo(&format!("data folders\0{project}\0{home}"), |tree| {
        let above = paths::ancestors(home).take_while(|dir| paths::below(project, dir).is_some());
        let names = || DATA_FOLDERS.split_whitespace().chain(["support/fixtures", "tests/fixtures", "tests/data"]);
        Ok(above.flat_map(|dir| names().map(|name| paths::join(dir, name))).filter(|dir| tree.is_dir(dir)).collect())
    })
}

/// The files that `words` or the test's `names` pick, with those whose names continue a word that picked one.
fn picked<'w>(
    by_name: &BTreeMap<String, Vec<usize>>,
    words: impl Iterator<Item = &'w str>,
    names: &[&'w str],
    only_file_names: bool,
) -> BTreeSet<usize> {
    let from = |start: &str| by_name.range(start.to_owned()..);
    let mut picked = BTreeSet::new();
    let words = words.map(|word| word.trim_start_matches([UNKNOWN, '/']).trim_start_matches("./"));
    let words = words.filter(|word| !word.is_empty() && (!only_file_names || word.contains('.')));
    for (word, is_own_name) in words.map(|word| (word, false)).chain(names.iter().map(|name| (*name, true))) {
        let pieces: Vec<&str> = word.split(UNKNOWN).collect();
        if pieces.len() > 1 || is_own_name || by_name.contains_key(word) {
            let is_meant = |name: &str| match pieces.len() {
                1 => !name[word.len()..].starts_with(char::is_alphanumeric),
                _ => fits(&pieces, name),
            };
            let near = from(pieces[0]).take_while(|(name, _)| name.starts_with(pieces[0]));
            picked.extend(near.filter(|(name, _)| is_meant(name)).flat_map(|(_, files)| files));
        }
    }
    picked
}

fn names_a_test(path: &str) -> bool {
    path.split('/').any(|step| step.strip_prefix("Test").is_some_and(|rest| rest.starts_with(char::is_uppercase)))
}

pub(super) fn has_data_word(path: &str) -> bool {
    path.split('/').any(|step| among(DATA_FOLDERS, step)) || path.contains('/') && roles::in_test_folder(path)
}

struct Finder<'a> {
    tree: &'a Tree,
    project: &'a str,
    /// The folder of the test.
    home: &'a str,
    is_guess: bool,
}

impl Finder<'_> {
    fn find(&self, place: &str, is_argument: bool) -> Result<Found> {
        let (tree, roles) = (self.tree, Roles::of_tree(self.tree)?);
        let (folder, glob) = split_glob(place);
        let is_file = glob.is_empty() && !tree.is_dir(place);
        let folder = if is_file { paths::parent(place) } else { folder };
        let is_folder = glob.is_empty() && !is_file;
        let is_for_data =
            roles.within(self.project, folder) == Role::Test || has_data_word(&paths::relative(self.project, folder));
        let is_above = paths::below(folder, self.home).is_some();
        let has_fixed_end = !glob.ends_with('*') && !is_folder;
        let listed: Arc<[String]> = match glob.as_str() {
            _ if is_file => tree.is_file(place).then(|| place.to_owned()).into_iter().collect(),
            _ if !(is_for_data || has_fixed_end && !glob.contains("**")) || compile_glob(&glob).is_err() => {
                Arc::default()
            }
            "" => tree.list_through_links(folder, "**")?,
            // A computed name may lead into a subfolder.
            _ if is_for_data && !is_above && place[folder.len()..].starts_with("/\0") => {
                tree.list_through_links(folder, &format!("**/{glob}"))?
            }
            _ => tree.list_through_links(folder, &glob)?,
        };
        let holds_test = is_above && !has_fixed_end && !place.contains('*');
        let mut found = Found { folder: folder.to_owned(), is_folder, holds_test, ..Found::default() };
        for file in listed.iter() {
            // Code among the tests is sealed as it is used, and a snapshot file entry by entry.
            let in_data_folder =
                paths::relative(self.home, paths::parent(file)).split('/').any(|it| among(DATA_FOLDERS, it));
            let is_test_code = Language::of(file).is_some()
                && !in_data_folder
                && (roles::is_test_file(file, false)
                    || is_above && !is_file
                    || paths::file_name(file) == "__init__.py");
            let is_snapshot = file[folder.len()..].contains("__snapshots__/");
            let is_output =
                !is_file && !in_data_folder && file[folder.len()..].split('/').any(|step| among("log tmp", step));
            match self.is_data(&roles, file) {
                _ if is_test_code
                    || is_snapshot
                    || is_output
                    || !tree.is_inside(file)
                    || paths::extension(file) == "pyc" => {}
                Some(true) => found.files.push(file.clone()),
                Some(false) if is_file => found.unsealed.push(file.clone()),
                _ => {}
            }
        }
        let is_generic = among(DATA_FOLDERS, paths::file_name(folder));
        if place.contains(UNKNOWN) || is_folder && (is_generic || holds_test || !is_argument) {
            found.by_name = Some(names_of(&found.files, place, folder));
        }
        if is_for_data && !is_folder {
            found.companions = self.companions(&found.files)?;
            let companions = found.companions.values().flatten();
            found.companion_extensions = companions.map(|file| paths::extension(file).to_owned()).collect();
        }
        Ok(found)
    }

    /// `None` for a file that surely is the project's own: its code, scripts, docs and settings.
    fn is_data(&self, roles: &Roles, file: &str) -> Option<bool> {
        let role = roles.within(self.project, file);
        let (folder, name, extension) = (paths::parent(file), paths::file_name(file), paths::extension(file));
        let is_build_file = among(BUILD_FILES, name.split('.').next().unwrap_or(name));
        if role == Role::Test {
            return (!is_build_file || folder != self.project).then_some(true);
        }
        let is_code = Language::of(file).is_some() || among(SCRIPTS, extension) || extension.is_empty();
        let is_own = is_code
            || is_build_file
            || among(DOCUMENTS, name.split('.').next().unwrap_or(name))
            || paths::below(folder, self.project).is_some() && among(SETTINGS, extension) && folder != self.home
            || role == Role::Tooling && (among(SETTINGS, extension) || file.starts_with('.') || name.starts_with('.'));
        let is_kept_as_data =
            has_data_word(&paths::relative(self.home, folder)) && paths::below(self.home, file).is_some();
        if is_own && !(is_kept_as_data && self.home != self.project)
            || roles.configured(file).is_some()
            || self.is_guess && !is_kept_as_data
        {
            return None;
        }
        let is_beside = folder == self.home || self.home != self.project && paths::below(self.home, file).is_some();
        let is_code_folder = |dir: &str| {
            among(CODE_FOLDERS, paths::file_name(dir)) || self.tree.is_file(&paths::join(dir, "__init__.py"))
        };
        let mut own_folders = paths::ancestors(folder).take_while(|dir| paths::below(dir, self.project).is_none());
        Some(is_beside || role != Role::Tooling && !own_folders.any(is_code_folder))
    }

    fn companions(&self, files: &[String]) -> Result<HashMap<usize, Vec<String>>> {
        let mut companions = HashMap::new();
        for (at, file) in files.iter().enumerate() {
            let beside = self.tree.list(paths::parent(file), "*")?;
            let stem = file.strip_suffix(paths::extension(file)).filter(|stem| stem.ends_with('.')).unwrap_or(file);
            let near = beside[beside.partition_point(|other| other.as_str() < stem)..].iter();
            let near = near.take_while(|other| other.starts_with(stem)).filter(|other| *other != file);
            let near: Vec<String> = near
                .filter(|other| {
                    Language::of(other).is_none() || Language::of(file).is_none() && !roles::is_test_file(other, false)
                })
                .cloned()
                .collect();
            companions.extend((!near.is_empty()).then_some((at, near)));
        }
        Ok(companions)
    }
}

/// Each spelling that picks some of `files`: a step or a run of steps that the pattern `place` leaves open.
fn names_of(files: &[String], place: &str, folder: &str) -> BTreeMap<String, Vec<usize>> {
    let fixed_start = place.split_once(UNKNOWN).map_or(folder, |(start, _)| start);
    let fixed_end = place.rsplit_once(UNKNOWN).map_or("", |(_, end)| end);
    let mut by_name: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (at, file) in files.iter().enumerate() {
        let open = file.strip_prefix(fixed_start).unwrap_or(&file[folder.len()..]).trim_start_matches('/');
        let open = open.strip_suffix(fixed_end).unwrap_or(open);
        let runs = paths::ancestors(open).chain(open.split('/')).filter(|name| !name.is_empty());
        let extensions = |name: &str| paths::file_name(name).split_once('.').map_or(0, |(_, rest)| rest.len() + 1);
        let names: BTreeSet<&str> = runs.flat_map(|name| [name, &name[..name.len() - extensions(name)]]).collect();
        names.into_iter().for_each(|name| by_name.entry(name.to_owned()).or_default().push(at));
    }
    by_name
}

/// A data file. Formatters rewrite JSON and code, so where a test only parses or runs one, its layout does not count.
pub fn seal(tree: &Tree, file: &str, by_content: bool) -> Result<Option<Part>> {
    let Some(exact) = Part::data(tree, file)? else { return Ok(None) };
    let content = |text: Arc<str>| {
        let digest = match paths::extension(file) {
            "json" => {
                serde_json::from_str::<serde::de::IgnoredAny>(&text).ok().map(|_| forge_lock::json_digest(&text))?
            }
            _ => {
                let interpreters = [("node", ".js"), ("python", ".py"), ("ruby", ".rb")];
                let named = interpreters
                    .iter()
                    .find(|it| text.starts_with("#!") && text.lines().take(1).any(|line| line.contains(it.0)));
                let code = crate::seal::parse(&format!("{file}{}", named.map_or("", |it| it.1)), &text)?.ok()?.digest();
                // A linter's or a type checker's test keeps what it expects in comments.
                let lower = text.to_lowercase();
                let words = BTreeSet::from_iter(lower.split(|letter: char| !letter.is_alphabetic()));
                Hasher::new().digest(code).digest(Digest::of(Vec::from_iter(words).join(" ").trim())).finish()
            }
        };
        Some(Part::source(PartKind::Data, file, BY_CONTENT, digest, &text, 0..text.len()))
    };
    Ok(Some(by_content.then(|| tree.text(file).ok().flatten().and_then(content)).flatten().unwrap_or(exact)))
}
