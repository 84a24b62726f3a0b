//! A Go module in memory, sealed without starting a process.

use cargo_forge::internals::files::Edit;
use cargo_forge::internals::seal::{FileSeal, Part, SealedTest};
use cargo_forge::internals::stack;
use cargo_forge::internals::tree::Tree;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone)]
pub struct Project(BTreeMap<String, String>);

impl Project {
    /// `archive` is in txtar form: each file starts with a line `-- NAME --`.
    pub fn new(archive: &str) -> Self {
        Self(BTreeMap::new()).with("-- go.mod --\nmodule example.com/m\n\ngo 1.22\n").with(archive)
    }

    pub fn with(mut self, archive: &str) -> Self {
        self.0.extend(files(archive).into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())));
        self
    }

    #[track_caller]
    pub fn replacing(mut self, file: &str, from: &str, to: &str) -> Self {
        let text = self.0.get_mut(file).unwrap();
        assert!(text.contains(from), "{file} has no `{from}`");
        *text = text.replacen(from, to, 1);
        self
    }

    pub fn appending(mut self, file: &str, more: &str) -> Self {
        *self.0.entry(file.to_owned()).or_default() += &format!("\n{more}\n");
        self
    }

    pub fn tree(&self) -> Tree {
        let edits = self.0.iter().map(|(path, text)| Edit::write(path, text.as_str()));
        Tree::open("/no/such/folder".as_ref()).edited(edits)
    }

    pub fn try_seal(&self, file: &str) -> cargo_forge::internals::error::Result<FileSeal> {
        let tree = self.tree();
        stack::named("go").unwrap().language(&tree, "")?.seal_file(&tree, file)
    }

    pub fn test(&self, file: &str, name: &str) -> SealedTest {
        self.try_seal(file).unwrap().tests.into_iter().find(|test| test.name == name).unwrap()
    }

    /// All that a lock on the test would hold.
    pub fn parts(&self, file: &str, name: &str) -> Option<Vec<Arc<Part>>> {
        let seal = self.try_seal(file).ok()?;
        let test = seal.tests.into_iter().find(|test| test.name == name)?;
        let settings = stack::named("go").unwrap().settings(&self.tree(), "").ok()?;
        Some([seal.shared, test.parts_and_data().cloned().collect(), settings].concat())
    }

    /// What a lock taken on this project would object to in `later`.
    pub fn objections(&self, later: &Self, file: &str, name: &str) -> Vec<String> {
        let before = self.parts(file, name).expect("the test is there to lock");
        let Some(after) = later.parts(file, name) else { return vec!["the test is gone".to_owned()] };
        let key = |part: &Part| (part.kind, part.file.clone(), part.name.clone(), part.digest);
        let lacks = |parts: &[Arc<Part>], part: &Part| parts.iter().all(|other| key(other) != key(part));
        let gone = before.iter().filter(|part| lacks(&after, part));
        let new = after.iter().filter(|part| !part.free_to_add && lacks(&before, part));
        gone.chain(new).map(|part| format!("{} {} {}", part.kind.as_str(), part.file, part.name)).collect()
    }
}

pub fn files(archive: &str) -> Vec<(&str, &str)> {
    let starts: Vec<usize> = archive.match_indices("-- ").map(|(at, _)| at).collect();
    let starts: Vec<usize> = starts.into_iter().filter(|at| *at == 0 || archive[..*at].ends_with('\n')).collect();
    let ends = starts.iter().skip(1).copied().chain([archive.len()]);
    starts.iter().zip(ends).map(|(start, end)| archive[start + 3..end].split_once(" --\n").unwrap()).collect()
}
