//! Where a Breaker's test file goes, and which of its other new files go with it.

use super::Run;
use crate::audit::source::language_of;
use crate::copy::{Difference, Snapshot};
use crate::error::Result;
use crate::files::Edit;
use crate::harden::gate::{OrRefused, Refusal, pattern};
use crate::harden::lane::Hypothesis;
use crate::locks::{Project, Sealed};
use crate::paths;
use crate::roles::{Role, Roles};
use crate::stack::TestWish;
use crate::tree::Tree;
use regex::Regex;
use std::sync::LazyLock;

impl Run<'_> {
    /// The project and the path for the file of `claim`. It stays in the folder where it was written and tried.
    pub(super) fn place_for(
        &self,
        tree: &Tree,
        attacked: &Project,
        claim: &Hypothesis,
        round: u32,
    ) -> OrRefused<(Project, String)> {
        let (test_dir, layout) = (self.state.options.test_dir.as_deref(), &claim.layout);
        let written =
            layout.path.as_deref().filter(|path| test_dir.is_none_or(|dir| paths::below(dir, path).is_some()));
        let with_it = tree.edited(written.map(|path| Edit::write(path, claim.file_text())));
        let runs = |project: &Project, path: &str| {
            paths::below(&project.dir, path).is_some() && project.stack.claims(&with_it, &project.dir, path) == Ok(true)
        };
        let holder = |path: &str| {
            let same_runner = self.projects.iter().filter(|project| project.stack.name() == attacked.stack.name());
            same_runner.into_iter().find(|project| paths::below(&project.dir, path).is_some())
        };
        let owner = written.and_then(|path| self.projects.iter().find(|project| runs(project, path)));
        let project = owner.or_else(|| holder(written.unwrap_or(&claim.file))).unwrap_or(attacked).clone();
        let is_code = |path: &str| {
            Roles::new(&self.repo.root, &self.config).is_ok_and(|roles| roles.of(path) == Role::Implementation)
        };
        let name = match (written, &layout.module) {
            (Some(path), _) if tree.is_file(path) && is_code(path) => {
                return Err(Refusal::Misplaced(format!(
                    "{path} is the project's own code; write a new file for the test"
                )));
            }
            (Some(path), _) if owner.is_some() && !is_taken(tree, &project, path) => {
                return Ok((project, path.to_owned()));
            }
            (Some(path), _) => module_in(paths::file_name(path)),
            (None, Some((module, _))) => module.clone(),
            (None, None) => claim.slug.clone(),
        };
        let subject =
            Some(claim.file.as_str()).filter(|file| tree.is_file(file) && paths::below(&project.dir, file).is_some());
        let free_in = |dir| free_path(tree, &project, &name, TestWish { slug: "", round, dir, subject });
        let beside = written.and_then(|path| free_in(Some(paths::parent(path))).ok());
        let path = beside.map_or_else(|| free_in(test_dir), Ok).map_err(|error| Refusal::Misplaced(error.message))?;
        Ok((project, path))
    }

    /// Those of `files` that lie among the tests, or beside `test_file`, and hold no tests of their own.
    pub(super) fn companions(
        &self,
        tree: &Tree,
        project: &Project,
        test_file: &str,
        files: &[Edit],
    ) -> Result<Vec<Edit>> {
        let (roles, with_them) = (Roles::new(&self.repo.root, &self.config)?, tree.edited(files.iter().cloned()));
        let holds_tests = |path: &str| {
            project.stack.claims(&with_them, &project.dir, path) == Ok(true)
                && Sealed::new(&with_them, project, path).map_or(true, |sealed| !sealed.seal.tests.is_empty())
        };
        let is_among_the_tests = |path: &str| {
            let is_new_data = language_of(path).is_none() && !tree.is_file(path);
            roles.of(path) == Role::Test || (is_new_data && paths::below(paths::parent(test_file), path).is_some())
        };
        let is_one =
            |file: &&Edit| file.path != test_file && is_among_the_tests(&file.path) && !holds_tests(&file.path);
        Ok(files.iter().filter(is_one).cloned().collect())
    }

    /// Those of `new_files` that the test file needs: what its seal reaches, and the data that it names.
    pub(super) fn support_for(
        &self,
        tree: &Tree,
        project: &Project,
        file: &Edit,
        new_files: &[Edit],
    ) -> Result<Vec<Edit>> {
        let companions = self.companions(tree, project, &file.path, new_files)?;
        let everything = tree.edited(companions.iter().filter(|it| !tree.is_file(&it.path)).chain([file]).cloned());
        let mut rest: Vec<&Edit> = companions.iter().collect();
        let sealed = Sealed::new(&everything, project, &file.path).ok();
        let parts = sealed.iter().flat_map(|it| it.seal.tests.iter().flat_map(|test| it.parts_of(test)));
        let reached: Vec<&str> = parts.map(|part| &*part.file).collect();
        let (mut needed, mut text) = (Vec::new(), text_of(file));
        loop {
            let is_needed =
                |it: &mut &Edit| reached.contains(&&*it.path) || is_named_in(&text, &it.path, &file.path, tree);
            let found: Vec<&Edit> = rest.extract_if(.., is_needed).collect();
            if found.is_empty() {
                return Ok(needed);
            }
            text.extend(found.iter().map(|edit| text_of(edit)));
            needed.extend(found.into_iter().cloned());
        }
    }

    /// Puts a test file into `snapshot` with all that it needs in order to run, and returns what that changed.
    pub(super) fn add_test_file(
        &self,
        snapshot: &mut Snapshot,
        project: &Project,
        path: &str,
        text: &str,
        support: &[Edit],
    ) -> Result<Vec<Difference>> {
        let before = snapshot.clone();
        snapshot.edit(&[support, &[Edit::write(path, text)]].concat(), &self.blobs)?;
        let declaration = project.stack.adopt(&self.work.sync(snapshot)?, &project.dir, path)?;
        snapshot.edit(&declaration, &self.blobs)?;
        Ok(before.differences(snapshot))
    }
}

/// Takes from the `support` of the file `shown` the data that only variants name. The texts are those of all new test files.
pub(super) fn hide_data(support: &mut Vec<Edit>, shown: &str, all_shown: &str, with_variants: &str) {
    static LISTS_A_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:glob|iterdir|listdir|scandir|read_?dir|walk)\w*\s*[(.]|\bDir(?:\[|\.(?:each|children|entries))",
        )
    });
    let is_code = |file: &&Edit| language_of(&file.path).is_some();
    let helpers: String = support.iter().filter(is_code).map(text_of).collect();
    if !LISTS_A_FOLDER.is_match(shown) && !LISTS_A_FOLDER.is_match(&helpers) {
        let is_shown = |path: &str| names_the_file(all_shown, path) || names_the_file(&helpers, path);
        support.retain(|file| is_code(&file) || is_shown(&file.path) || !names_the_file(with_variants, &file.path));
    }
}

fn text_of(file: &Edit) -> String {
    String::from_utf8_lossy(file.content.as_deref().unwrap_or_default()).into_owned()
}

/// Whether `text` names the file at `path`, or a new folder that holds it.
fn is_named_in(text: &str, path: &str, test_file: &str, tree: &Tree) -> bool {
    let mut new_folders = paths::ancestors(paths::parent(path)).take_while(|dir| !tree.is_dir(dir));
    let holds_the_test = |dir: &str| paths::below(dir, test_file).is_some();
    let is_a_package_mark = paths::file_name(path) == "__init__.py" && holds_the_test(paths::parent(path));
    is_a_package_mark
        || names_the_file(text, path)
        || new_folders.any(|dir| !holds_the_test(dir) && quotes(text, paths::file_name(dir)))
}

fn names_the_file(text: &str, path: &str) -> bool {
    let name = paths::file_name(path);
    quotes(text, name) || name.rsplit_once('.').is_some_and(|(stem, _)| !stem.is_empty() && quotes(text, stem))
}

fn quotes(text: &str, name: &str) -> bool {
    let is_an_edge = |c: char| "\"'`/".contains(c);
    text.match_indices(name)
        .any(|(at, _)| text[..at].ends_with(is_an_edge) && text[at + name.len()..].starts_with(is_an_edge))
}

/// The words of a test file's name that are not there for the runner or the round.
fn module_in(file_name: &str) -> String {
    let is_a_round = |word: &str| word.strip_prefix('r').is_some_and(|number| number.parse::<u32>().is_ok());
    let words = file_name.split('.').next().unwrap_or("").split(['_', '-']);
    words
        .filter(|word| !["test", "spec", "adversarial"].contains(word) && !is_a_round(word))
        .collect::<Vec<_>>()
        .join("_")
}

/// pytest imports a test file by its name, whatever its folder.
fn is_taken(tree: &Tree, project: &Project, path: &str) -> bool {
    let has_a_namesake = || {
        let namesakes = tree.list(&project.dir, &format!("**/{}", paths::file_name(path))).unwrap_or_default();
        namesakes.iter().any(|other| project.stack.claims(tree, &project.dir, other) == Ok(true))
    };
    tree.is_file(path) || (path.ends_with(".py") && has_a_namesake())
}

pub(super) fn free_path(tree: &Tree, project: &Project, name: &str, wish: TestWish<'_>) -> Result<String> {
    let mut number = 1;
    loop {
        let file = project.stack.test_path(tree, &project.dir, &TestWish { slug: &slug(name, number), ..wish })?;
        if !is_taken(tree, project, &file) {
            return Ok(file);
        }
        number += 1;
    }
}

/// A name that is safe in every language's file names.
fn slug(wish: &str, number: usize) -> String {
    const LONGEST: usize = 56;
    let mut slug = String::new();
    for word in wish.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() <= LONGEST {
            slug = format!("{slug}_{}", word.to_ascii_lowercase());
        }
    }
    let starting_with_a_letter = slug.strip_prefix('_').filter(|rest| rest.starts_with(char::is_alphabetic));
    let slug = starting_with_a_letter.map_or_else(|| format!("bug{slug}"), str::to_owned);
    if number == 1 { slug } else { format!("{slug}_{number}") }
}
