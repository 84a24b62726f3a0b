//! The adapter of each runner, as one file.

use crate::error::Result;
use crate::files::Edit;
use crate::seal::{self, Part, PartKind};
use crate::tree::Tree;
use crate::{bundle, paths};
use std::collections::BTreeSet;

/// Keeps the project's formatters, linters and type checkers off a generated file.
pub const HEADER: &str =
    "# type: ignore\n# ruff: noqa\n# flake8: noqa\n# pylint: skip-file\n# isort: skip_file\n# nosec\n# fmt: off\n";

/// By the name of its stack.
#[derive(Clone, Copy)]
pub struct Shim(pub &'static str);

impl Shim {
    pub fn module(self) -> String {
        format!("forge_{}", self.0)
    }

    pub fn file_name(self) -> String {
        format!("{}.py", self.module())
    }

    pub fn path(self) -> String {
        format!(".forge/{}/{}", self.0, self.file_name())
    }

    /// What both adapters share, and then this one's own.
    pub fn text(self) -> String {
        let own = bundle::file(&format!("adapters/python/{}", self.file_name()));
        let is_shared = |line: &&str| line.starts_with("from __future__") || line.starts_with("from forge_recorder");
        let own: String = own.split_inclusive('\n').filter(|line| !is_shared(line)).collect();
        format!("{HEADER}{}\n\n{own}", bundle::file("adapters/python/forge_recorder.py"))
    }

    pub fn part(self, tree: &Tree) -> Result<Part> {
        let shipped = [(self.file_name(), self.text())];
        seal::adapter_part(tree, seal::digest_file, paths::parent(&self.path()), "*.py", &shipped)
    }

    pub fn edits(self, tree: &Tree) -> Vec<Edit> {
        // No comment can silence ruff's rule against comments that silence everything.
        let settings = paths::join(paths::parent(&self.path()), "ruff.toml");
        let for_ruff = (!tree.is_file(&settings)).then(|| Edit::write(settings, "exclude = [\"*.py\"]\n"));
        renewed(tree, self.path(), self.text()).into_iter().chain(for_ruff).collect()
    }
}

/// Writes `text`, unless the file has it already. A copy that was only reformatted is kept.
pub fn renewed(tree: &Tree, path: String, text: String) -> Option<Edit> {
    let is_current = tree.text(&path).ok().flatten().is_some_and(|present| seal::is_same_code(&path, &present, &text));
    (!is_current).then(|| Edit::write(path, text))
}

/// Those of `modules` that lie in `folders`, and so come into a run on their own or stand in for the runner.
pub fn implicit_code(tree: &Tree, folders: &BTreeSet<String>, modules: &str) -> Result<Vec<Part>> {
    let modules = folders.iter().flat_map(|folder| modules.split(' ').map(|name| paths::join(folder, name)));
    let files = modules.flat_map(|module| [format!("{module}.py"), format!("{module}/__init__.py")]);
    let part = |file: String| {
        let text = tree.text(&file)?.unwrap_or_default();
        Ok(Part::source(PartKind::Ambient, &file, "", seal::digest_file(&file, &text)?, &text, 0..text.len()))
    };
    files.filter(|file| tree.is_file(file)).map(part).collect()
}

/// Whether the files that set up the tools of `project` have any of `words`, in their names or their text.
pub fn settings_mention(tree: &Tree, project: &str, words: &[&str]) -> bool {
    let files = tree.list(project, "{pyproject.toml,setup.cfg,tox.ini,*mypy.ini,*ruff.toml,.flake8,noxfile.py}");
    let mut texts = files
        .iter()
        .flat_map(|it| &**it)
        .flat_map(|file| [Some(paths::file_name(file).to_owned()), tree.glance(file)])
        .flatten();
    texts.any(|text| words.iter().any(|word| text.contains(word)))
}
