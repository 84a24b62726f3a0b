//! Where a project keeps its tests, their support and its implementation.

use super::Dialect;
use super::words::{CORE_CLASSES, FRAMEWORKS};
use crate::error::Result;
use crate::paths;
use crate::roles::{self, Language, Role, Roles};
use crate::tree::{Tree, compile_glob};
use globset::GlobMatcher;

/// The folders, load path and file patterns from the runner's settings. Paths are from the repository's root.
#[derive(Debug, Clone)]
pub struct Layout {
    pub dialect: Dialect,
    pub project: String,
    /// The folder that holds the tests.
    pub root: String,
    pub load_path: Vec<String>,
    /// Features that are required before any test file.
    pub preloads: Vec<String>,
    /// The test files, as pairs of a folder and a glob.
    pub patterns: Vec<(String, String)>,
    pub excluded: Vec<(String, String)>,
    /// The values of RSpec's `--tag`.
    pub tag_filters: Vec<String>,
}

impl Layout {
    /// A glob from the project's folder, as an entry of [`Layout::patterns`].
    pub fn pattern(project: &str, glob: &str) -> (String, String) {
        let glob = paths::join("", glob);
        let (folder, rest) = match crate::seal::core::path::split_glob(&glob) {
            (file, rest) if rest.is_empty() => (paths::parent(file), paths::file_name(file).to_owned()),
            split => split,
        };
        // RSpec's `**{,/*/**}` only adds linked folders to `**`.
        (paths::join(project, folder), rest.replace("{,/*/**}", ""))
    }

    /// The feature that defines the class called `name`, by convention.
    pub fn feature_of(name: &str) -> String {
        name.split("::").map(snake_case).collect::<Vec<_>>().join("/")
    }

    /// Whether the plain command loads `file` as a test file.
    pub fn runs(&self, tree: &Tree, file: &str) -> Result<bool> {
        let any_matches = |patterns: &[(String, String)]| -> Result<bool> {
            for (folder, glob) in patterns {
                let Some(rest) = paths::below(folder, file) else { continue };
                if tree.memo::<GlobMatcher>(glob, |_| compile_glob(glob))?.is_match(rest) {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        Ok(paths::extension(file) == "rb" && any_matches(&self.patterns)? && !any_matches(&self.excluded)?)
    }

    pub fn test_files(&self, tree: &Tree) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for (folder, glob) in &self.patterns {
            for file in tree.list_through_links(folder, glob)?.iter() {
                files.extend(self.runs(tree, file)?.then(|| file.clone()));
            }
        }
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    pub fn is_test_side(&self, tree: &Tree, path: &str) -> Result<bool> {
        // The folder that the runner is told to take its tests from is one, whatever it is called.
        let is_own_folder = self.root != self.project && !["lib", "app"].contains(&paths::file_name(&self.root));
        let is_in_root = is_own_folder
            && paths::below(&self.root, path).is_some()
            && Roles::of_tree(tree)?.configured(path).is_none();
        Ok(!path.contains(".forge/") && (is_in_root || roles::is_test_side(tree, Language::Ruby, &self.project, path)?))
    }

    /// Whether the class or module at `path` exists without the tests, as far as file names tell.
    pub(super) fn is_foreign(&self, tree: &Tree, path: &[&str]) -> bool {
        let Some((last, outer)) = path.split_last() else { return false };
        if (outer.is_empty() && CORE_CLASSES.contains(last)) || FRAMEWORKS.contains(&path[0]) {
            return true;
        }
        if last.ends_with("Test") || last.ends_with("Spec") || (last.len() > 4 && !last.contains(char::is_lowercase)) {
            return false;
        }
        let file = |path: &[&str]| Self::feature_of(&path.join("::")) + ".rb";
        let is_test_code =
            |file: &str| Roles::of_tree(tree).is_ok_and(|roles| roles.configured(file) == Some(Role::Test));
        let in_library = |path: &[&str]| {
            Some(paths::join(&self.project, &format!("lib/{}", file(path)))).filter(|file| !is_test_code(file))
        };
        let app = paths::join(&self.project, "app");
        let is_in_app = || tree.list(&app, &format!("*/{}", file(path))).is_ok_and(|found| !found.is_empty());
        let declares_it = |file: String| tree.text(&file).ok().flatten().is_some_and(|text| declares(&text, last));
        in_library(path).is_some_and(|file| tree.is_file(&file))
            || (tree.is_dir(&app) && is_in_app())
            || (!outer.is_empty() && in_library(outer).is_some_and(declares_it))
    }
}

/// Whether a line of `text` opens the class or module called `name`.
fn declares(text: &str, name: &str) -> bool {
    text.lines().any(|line| {
        let mut words = line.split([' ', '\t', ';']).filter(|word| !word.is_empty());
        matches!(words.next(), Some("class" | "module")) && words.next() == Some(name)
    })
}

fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let starts_word = index > 0
            && letter.is_uppercase()
            && (!letters[index - 1].is_uppercase() || letters.get(index + 1).is_some_and(|next| next.is_lowercase()));
        snake.extend(starts_word.then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    snake
}
