//! The shims' files, and the flags and options that load them.

use super::config::Config;
use crate::seal::javascript::{Runner, is_code};
use crate::{bundle, paths};

pub const DIR: &str = ".forge/js";
/// Keeps the project's linter and coverage tools off a shim. eslint warns of a directive that suppresses nothing, so a
/// rule is switched on for it to suppress, and those against such directives are switched off.
const HEADER: &str = "/* eslint-disable */
/* eslint max-lines: [\"error\", 1] */
/* eslint eslint-comments/no-unlimited-disable: 0, @eslint-community/eslint-comments/no-unlimited-disable: 0 */
/* eslint unicorn/no-abusive-eslint-disable: 0 */
/* istanbul ignore file */
/* c8 ignore start */
/* node:coverage disable */
// Written by `cargo forge init`, and sealed.
";
/// A config file for [`DIR`], with which `prettier --check` passes whatever the project's style is.
pub const PRETTIER_CONFIG: (&str, &str) = (".prettierrc", "{ \"requirePragma\": true }\n");

pub fn has_header(text: &str) -> bool {
    HEADER.lines().all(|line| text.contains(line))
}

pub fn is_entry(path: &str) -> bool {
    Runner::ALL.iter().any(|runner| {
        path.strip_suffix(&entry(*runner)).is_some_and(|before| before.is_empty() || before.ends_with('/'))
    })
}

/// The repository path of the file that the runner loads.
pub fn entry(runner: Runner) -> String {
    format!("{DIR}/{}.{}", runner.name(), if runner == Runner::Vitest { "mjs" } else { "cjs" })
}

pub fn glob(runner: Runner) -> String {
    format!("{{guard,witness,{}}}*", runner.name())
}

/// The name and text of each file that `runner` needs.
pub fn files(runner: Runner) -> Vec<(String, String)> {
    let is_needed =
        |name: &str| is_code(name) && ["guard", "witness", runner.name()].iter().any(|start| name.starts_with(start));
    let files = bundle::folder("adapters/js").into_iter().filter(|(name, _)| is_needed(name));
    files.map(|(name, text)| (name, format!("{HEADER}{text}"))).collect()
}

/// The flags that load the shim at `path`, and leave the usual output in place.
pub fn flags(runner: Runner, path: &str, has_reporter: bool) -> Vec<String> {
    let (usual, own) = match runner {
        Runner::Jest => (vec!["--reporters=default"], vec![format!("--reporters={path}")]),
        Runner::Vitest => (vec!["--reporter=default"], vec![format!("--reporter={path}")]),
        Runner::Mocha => (vec![], vec![format!("--require={path}")]),
        Runner::NodeTest => (
            vec!["--test-reporter=spec", "--test-reporter-destination=stdout"],
            vec![
                format!("--require={path}"),
                format!("--test-reporter={path}"),
                "--test-reporter-destination=stderr".to_owned(),
            ],
        ),
    };
    own.into_iter().chain(usual.into_iter().filter(|_| !has_reporter).map(str::to_owned)).collect()
}

pub fn is_loaded_by(config: &Config) -> bool {
    let keys: &[&str] = match config.runner {
        Runner::Jest | Runner::Vitest => &["globalSetup", "reporters", "reporter"],
        Runner::Mocha => &["require"],
        Runner::NodeTest => &["testReporter"],
    };
    let is_own = |text: &&str| [config.path(text), paths::join(&config.folder, text)].contains(&entry(config.runner));
    keys.iter().any(|key| config.strings(key).iter().any(is_own))
}
