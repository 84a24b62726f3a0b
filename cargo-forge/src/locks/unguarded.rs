//! Test suites that are in the repository, and that no supported runner runs.

use super::Selection;
use super::projects::Survey;
use crate::paths;
use crate::report::{Finding, Place, count};
use crate::seal::among;
use crate::tree::Tree;
use std::collections::BTreeMap;

/// What a test file imports, or its package depends on, and the runner that it stands for.
const RUNNERS: [(&str, &str); 12] = [
    ("@playwright/", "Playwright"),
    ("bun:test", "bun"),
    ("Deno.test", "Deno"),
    ("\"cypress\"", "Cypress"),
    ("react-scripts", "react-scripts"),
    ("\"ava\"", "AVA"),
    ("\"tap\"", "tap"),
    ("\"tape\"", "tape"),
    ("\"uvu\"", "uvu"),
    ("\"karma\"", "Karma"),
    ("\"jasmine\"", "Jasmine"),
    ("bun test", "bun"),
];
const MANIFESTS: &str =
    "package.json pyproject.toml setup.py go.mod Gemfile pom.xml build.gradle build.gradle.kts composer.json mix.exs";

fn looks_like_tests(file: &str) -> bool {
    let (stem, extension) = paths::file_name(file).rsplit_once('.').unwrap_or_default();
    let ends = |words: &[&str]| words.iter().any(|word| stem.ends_with(word));
    let is_material = |step: &str| among("fixtures fixture testdata vendor templates", step.trim_matches('_'));
    !paths::parent(file).split('/').any(is_material)
        && match extension {
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => ends(&[".test", ".spec", ".cy", "_test"]),
            "py" => stem.starts_with("test_") && !stem.contains("forge_locks"),
            "rb" | "exs" => ends(&["_spec", "_test"]),
            "java" | "kt" | "cs" | "php" | "swift" => ends(&["Test", "Tests"]),
            "feature" | "bats" => true,
            _ => false,
        }
}

/// A warning for each package and runner that has such tests among the selected files.
pub fn warnings(tree: &Tree, survey: &Survey, selection: &Selection) -> Vec<Finding> {
    let mut suites: BTreeMap<(&str, Option<&str>), Vec<&String>> = BTreeMap::new();
    for file in survey.files.iter().filter(|file| selection.covers_file(file) && looks_like_tests(file)) {
        if survey.owners(tree, file).is_ok_and(|owners| owners.is_empty()) {
            let is_a_package = |dir: &&str| MANIFESTS.split(' ').any(|name| tree.is_file(&paths::join(dir, name)));
            let package = paths::ancestors(paths::parent(file)).find(is_a_package).unwrap_or("");
            let is_a_script = crate::seal::javascript::is_code(file);
            let texts =
                [file.clone(), paths::join(package, "package.json")].map(|it| tree.glance(&it).filter(|_| is_a_script));
            let runner = texts.iter().flatten().find_map(|text| RUNNERS.iter().find(|(sign, _)| text.contains(sign)));
            suites.entry((package, runner.map(|(_, name)| *name))).or_default().push(file);
        }
    }
    let warning = |((package, runner), files): ((&str, Option<&str>), Vec<&String>)| {
        let place = if package.is_empty() { String::new() } else { format!(" in {package}") };
        let cause = runner
            .map_or("no supported runner is set up to run them".to_owned(), |it| format!("{it} is not supported"));
        Finding::warning(
            "lock/unguarded",
            format!("{}{place} cannot be guarded: {cause}", count(files.len(), "test file")),
        )
        .at(Place::file(files[0]))
        .remedy("review changes to them yourself; `exclude` in .forge/config.toml silences this")
    };
    suites.into_iter().map(warning).collect()
}
