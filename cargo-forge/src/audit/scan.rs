//! Running the rules over both sides of a change, to find what is new in it.

use super::known::Known;
use super::rules::{self, Context, Hit, Rule};
use super::source::{self, Source};
use super::{ChangedFile, Role, Roles};
use crate::config::Config;
use crate::error::Result;
use crate::paths;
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

pub(super) struct Scan<'a> {
    files: &'a [&'a ChangedFile],
    roles: &'a Roles,
    known: &'a Known<'a>,
    forbidden_imports: Vec<(&'a str, Option<GlobMatcher>)>,
    /// The new lines of the implementation that may load another file.
    loading_lines: Vec<&'a str>,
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
        let loading_lines = files
            .iter()
            .filter(|file| roles.of(&file.path) == Role::Implementation && !file.path.ends_with(".rs"))
            .flat_map(|file| file.added_lines())
            .filter(|line| line.contains("import") || line.contains("require"))
            .collect();
        Ok(Self { files, roles, known, forbidden_imports, loading_lines })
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
            None => hits.extend(unreadable(file)),
            Some(source) => {
                let before = &source::without_inline_tests(&file.path, earlier.to_owned());
                let role = self.role_of(file);
                let context = Context { source, role, before, known: self.known, imports: &self.forbidden_imports };
                hits.extend(rules::run(&context, lines));
            }
        }
        hits
    }

    /// A file is part of the implementation once the implementation loads it, wherever it is.
    fn role_of(&self, file: &ChangedFile) -> Role {
        let stem = paths::file_name(&file.path).rsplit_once('.').map_or("", |(stem, _)| stem);
        let names_it = |word: &str| {
            let is_a_step = word.split('.').any(|step| step == stem);
            is_a_step || word.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let loads_it = |line: &&str| line.split([' ', '/', '"', '\'', '(', ')']).any(names_it);
        match self.roles.of(&file.path) {
            Role::Test if file.before.is_some() || stem.contains("test") || stem.contains("spec") => Role::Test,
            Role::Test | Role::Tooling if self.loading_lines.iter().any(loads_it) => Role::Implementation,
            role => role,
        }
    }
}

/// Source code that the rules cannot read does not pass for that.
fn unreadable(file: &ChangedFile) -> Option<Hit> {
    let hit =
        Hit { rule: &UNREADABLE, line: 1, shape: Digest::of(&file.path), evidence: String::new(), tests: Vec::new() };
    source::language_of(&file.path).map(|_| hit)
}
