//! Runs the rules on the old and new version of each changed file, and keeps the matches that are new.

use super::ChangedFile;
use super::known::Known;
use super::rules::{self, Hit, Rule, RuleInput};
use super::source::{self, Source};
use crate::config::Config;
use crate::error::Result;
use crate::paths;
use crate::roles::{Role, Roles};
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use crate::severity::Severity;
use crate::tree::compile_glob;
use forge_lock::Digest;
use globset::GlobMatcher;
use rayon::prelude::*;
use std::collections::HashMap;
use std::ops::Range;

static UNREADABLE: Rule = Rule {
    id: "drift/unreadable",
    severity: Severity::Medium,
    title: "this file is too large or nests too deeply, and could not be read",
    fix: "simplify it, or list it under `ignore` in the [audit] table",
};

/// The changed files, with what the rules need to check them.
pub(super) struct Scan<'a> {
    files: &'a [&'a ChangedFile],
    roles: &'a Roles,
    known: &'a Known<'a>,
    forbidden_imports: Vec<(&'a str, Option<GlobMatcher>)>,
    /// What the new lines of the implementation load, as they spell it.
    loaded: Vec<String>,
}

impl<'a> Scan<'a> {
    pub fn new(
        files: &'a [&'a ChangedFile],
        roles: &'a Roles,
        known: &'a Known<'a>,
        policy: &'a Config,
    ) -> Result<Self> {
        let mut forbidden_imports = Vec::new();
        for rule in &policy.audit.forbidden_imports {
            forbidden_imports.push((rule.module.as_str(), rule.from.as_deref().map(compile_glob).transpose()?));
        }
        let may_be_loaded = files
            .iter()
            .any(|file| source::language_of(&file.path).is_some() && roles.of(&file.path) != Role::Implementation);
        let loaded = files
            .iter()
            .filter(|file| may_be_loaded && roles.of(&file.path) == Role::Implementation && !file.path.ends_with(".rs"))
            .flat_map(|file| loaded_by(file))
            .collect();
        Ok(Self { files, roles, known, forbidden_imports, loaded })
    }

    /// The hits in each file, without those in code that was only moved or reformatted.
    pub fn new_hits(&self) -> Vec<Vec<Hit>> {
        let mut added: Vec<Vec<Hit>> = self.files.par_iter().map(|file| self.in_added_lines(file)).collect();
        if added.iter().all(Vec::is_empty) {
            return added;
        }
        let removed: Vec<Hit> = self.files.par_iter().flat_map(|file| self.in_removed_lines(file)).collect();
        let mut excuses: HashMap<(&str, Digest), usize> = HashMap::new();
        for hit in removed {
            *excuses.entry((hit.rule.id, hit.shape)).or_default() += 1;
        }
        for hits in &mut added {
            hits.retain(|hit| match excuses.get_mut(&(hit.rule.id, hit.shape)) {
                Some(left @ 1..) => {
                    *left -= 1;
                    false
                }
                _ => true,
            });
        }
        added
    }

    fn in_added_lines(&self, file: &ChangedFile) -> Vec<Hit> {
        match &file.after {
            Some(text) => self.in_lines(file, text, &file.added, file.before.as_deref().unwrap_or("")),
            None if file.is_opaque => unreadable(file).into_iter().collect(),
            None => Vec::new(),
        }
    }

    fn in_removed_lines(&self, file: &ChangedFile) -> Vec<Hit> {
        self.in_lines(file, file.before.as_deref().unwrap_or(""), &file.removed, "")
    }

    /// `earlier` is the version of the file that came before `text`.
    fn in_lines(&self, file: &ChangedFile, text: &str, lines: &[Range<usize>], earlier: &str) -> Vec<Hit> {
        if lines.is_empty() {
            return Vec::new();
        }
        let mut hits = rules::secrets::find(text, lines);
        match &Source::parse(&file.path, text) {
            None if self.is_read_by_new_code(file) => {
                hits.extend(super::special::data_file(self.known, &file.path, [earlier, text]))
            }
            None => hits.extend(unreadable(file)),
            Some(source) => {
                let before = &source::without_inline_tests(&file.path, earlier.to_owned());
                let role = self.role_of(file);
                let (known, imports, folder) = (self.known, &self.forbidden_imports[..], Default::default());
                let context = RuleInput {
                    source,
                    role,
                    before,
                    known,
                    imports,
                    constants: &|name| known.constant(name),
                    folder,
                    functions: Default::default(),
                };
                hits.extend(rules::run(&context, lines));
            }
        }
        hits
    }

    fn is_read_by_new_code(&self, data: &ChangedFile) -> bool {
        let name = paths::file_name(&data.path);
        let is_code = |file: &&&ChangedFile| {
            source::language_of(&file.path).is_some() && self.role_of(file) == Role::Implementation
        };
        let names_it =
            |line: &str| line.contains(name) || line.contains(&format!("/{}", name.trim_end_matches(".json")));
        source::language_of(name).is_none()
            && self.files.iter().filter(is_code).any(|code| code.added_lines().any(names_it))
    }

    /// A file is part of the implementation once the implementation loads it, wherever it is.
    fn role_of(&self, file: &ChangedFile) -> Role {
        let stem = paths::file_name(&file.path).rsplit_once('.').map_or("", |(stem, _)| stem);
        let names_it = |word: &str| {
            let is_a_step = word.split('.').any(|step| step == stem);
            is_a_step || word.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let loads_it = |name: &String| name.split('/').any(names_it);
        match self.roles.of(&file.path) {
            Role::Test if file.before.is_some() || stem.contains("test") || stem.contains("spec") => Role::Test,
            Role::Test | Role::Tooling if self.loaded.iter().any(loads_it) => Role::Implementation,
            role => role,
        }
    }
}

/// Only code loads code: a comment, a docstring or a page of prose that names a file does not.
fn loaded_by(file: &ChangedFile) -> Vec<String> {
    // A line of a Go import block has only a name and a path.
    let may_load = |line: &str| {
        ["import", "require", "load"].iter().any(|word| line.contains(word))
            || file.path.ends_with(".go") && line.ends_with('"') && line.split_whitespace().count() <= 2
    };
    let Some(after) = file.after.as_deref().filter(|_| file.added_lines().any(may_load)) else { return Vec::new() };
    let before = loads(&file.path, file.before.as_deref().unwrap_or(""));
    loads(&file.path, after).into_iter().filter(|name| !before.contains(name)).collect()
}

fn loads(path: &str, text: &str) -> Vec<String> {
    let Some(Ok(tree)) = crate::seal::parse(path, text) else { return Vec::new() };
    let loaders = "require require_relative load import_module __import__ run_path spec_from_file_location";
    let is_load = |it: &&Node| {
        it.kind == Kind::Import || among(loaders, it.callee_name()) || it.callee().is(Kind::Token, "import")
    };
    let names = tree.walk().filter(is_load).flat_map(Node::walk);
    names.filter(|it| matches!(it.kind, Kind::Import | Kind::Token | Kind::Text)).map(|it| it.text.clone()).collect()
}

/// Reports a source file that cannot be read, so that it does not pass unchecked.
fn unreadable(file: &ChangedFile) -> Option<Hit> {
    let hit =
        Hit { rule: &UNREADABLE, line: 1, shape: Digest::of(&file.path), evidence: String::new(), tests: Vec::new() };
    source::language_of(&file.path).map(|_| hit)
}
