//! RSpec's option files.

use crate::error::Result;
use crate::paths;
use crate::tree::Tree;

/// Each option that takes a value: its long and short spelling.
const WITH_VALUE: &[(&str, &str)] = &[
    ("--require", "-r"),
    ("-I", "-I"),
    ("--options", "-O"),
    ("--order", ""),
    ("--seed", ""),
    ("--format", "-f"),
    ("--out", "-o"),
    ("--pattern", "-P"),
    ("--exclude-pattern", ""),
    ("--example", "-e"),
    ("--example-matches", "-E"),
    ("--tag", "-t"),
    ("--default-path", ""),
    ("--failure-exit-code", ""),
    ("--error-exit-code", ""),
    ("--deprecation-out", ""),
    ("--drb-port", ""),
];
const HARMLESS: &[&str] = &[
    // These two need no seal: a locked test that they exclude is reported as missing.
    "--pattern",
    "--exclude-pattern",
    "--order",
    "--seed",
    "--format",
    "--out",
    "--deprecation-out",
    "--color",
    "--colour",
    "--no-color",
    "--no-colour",
    "--force-color",
    "--force-colour",
    "--tty",
    "--backtrace",
    "--profile",
    "--no-profile",
    "--warnings",
    "--fail-fast",
    "--no-fail-fast",
    "-c",
    "-b",
    "-p",
    "-w",
];

pub struct Setting {
    pub file: String,
    pub name: String,
    pub value: String,
}

impl Setting {
    pub fn is_harmless(&self) -> bool {
        (HARMLESS.contains(&self.name.as_str()) && !self.value.contains("<%"))
            || (self.name == "-I" && ["lib", "spec"].contains(&self.value.as_str()))
    }
}

/// The option files that belong to the repository. A `.rspec-local` that git ignores is one person's own.
pub fn files(tree: &Tree, project: &str) -> Result<Vec<String>> {
    let (shared, local) = (paths::join(project, ".rspec"), paths::join(project, ".rspec-local"));
    let has_local = tree.is_file(&local) && !tree.is_ignored(&local)?;
    Ok(std::iter::once(shared).chain(has_local.then_some(local)).collect())
}

pub fn read(tree: &Tree, project: &str) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for file in files(tree, project)? {
        let found = parse(&tree.text(&file)?.unwrap_or_default());
        settings.extend(found.into_iter().map(|(name, value)| Setting { file: file.clone(), name, value }));
    }
    Ok(settings)
}

/// RSpec ignores words that are no options. Before 3.13 it reads options in comments too, so they count.
fn parse(text: &str) -> Vec<(String, String)> {
    let mut settings: Vec<(String, String)> = Vec::new();
    // A template can write any option, so only its whole text says what it means.
    settings.extend(text.contains("<%").then(|| ("template".to_owned(), text.to_owned())));
    let split = |line: &str| {
        let line = line.trim_start().trim_start_matches('#').replace(" #", " ");
        shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect())
    };
    let mut words = text.lines().flat_map(split);
    while let Some(word) = words.find(|word| word.starts_with('-') && word.contains(char::is_alphabetic)) {
        let (name, attached) = match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((name, value)) => (name, Some(value)),
            None => word
                .split_at_checked(2)
                .filter(|(flag, rest)| *flag != "--" && !rest.is_empty())
                .map_or((&*word, None), |(flag, rest)| (flag, Some(rest))),
        };
        settings.push(match WITH_VALUE.iter().find(|(long, short)| [*long, *short].contains(&name)) {
            Some((long, _)) => {
                ((*long).to_owned(), attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default())
            }
            // `-ce x` is `-c -e x`.
            None if !word.starts_with("--") => (word.clone(), String::new()),
            None => (name.to_owned(), attached.unwrap_or_default().to_owned()),
        });
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_is_one_setting() {
        for text in ["--tag ~slow", "--tag=~slow", "-t '~slow'", "-t~slow", "--tag\n~slow", "# note\n# --tag ~slow"] {
            assert_eq!(parse(text), [("--tag".to_owned(), "~slow".to_owned())], "{text}");
        }
    }

    #[test]
    fn a_harmless_flag_does_not_hide_the_ones_joined_to_it() {
        let (name, value) = parse("-cefast").remove(0);
        assert!(!Setting { file: String::new(), name, value }.is_harmless());
    }
}
