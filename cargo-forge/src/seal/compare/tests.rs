//! Which changes are free, which are followed, and which need a person.
//!
//! Each language has a file in `tests/follow/`. There `== path FILE` starts a file of the project, and `== VERDICT: …`
//! a change to it. A change has the lines `FILE -> NEW PLACE` and `FILE: OLD ⇒ NEW`, where an empty OLD appends, and
//! `§` repeats OLD.

mod random;

use crate::files::Edit;
use crate::locks::projects::Survey;
use crate::locks::{self, Follower, LockRef, Sealed, Stored, Texts, acquire};
use crate::tree::Tree;
use std::sync::Arc;

struct Project {
    _root: tempfile::TempDir,
    tree: Tree,
    locks: Vec<LockRef>,
}

impl Project {
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let root = tempfile::tempdir().unwrap();
        files
            .into_iter()
            .for_each(|(path, text)| crate::files::write(&root.path().join(path), text.as_bytes()).unwrap());
        let tree = Tree::open(root.path());
        let survey = Survey::of(&tree).unwrap();
        let mut sealed: Vec<Sealed> =
            survey.files.iter().filter_map(|file| acquire::seal(&tree, &survey, file).unwrap()).collect();
        sealed.push(Sealed::new(&tree, &sealed[0].project, "").unwrap());
        let stored = |it: &Sealed| Arc::new(Stored::new(it.file.clone(), it.record(&Vec::from_iter(&it.seal.tests))));
        let locks = sealed.iter().flat_map(|it| LockRef::all_of(&stored(it)).collect::<Vec<_>>()).collect();
        Self { _root: root, tree, locks }
    }

    fn verdict(&self, edited: &Tree) -> &'static str {
        let texts = Texts::default().starting_with(&self.tree);
        let breaches = locks::judge(edited, &self.locks, &texts).unwrap();
        let locked = self.locks.iter().map(LockRef::id).collect();
        let found = Follower { tree: edited, texts: &texts }.find(&breaches, &locked).unwrap();
        match found.iter().filter(|it| it.followed.is_some()).count() {
            _ if breaches.iter().any(|it| matches!(it.cause, locks::Cause::Unsealable(_))) => "unreadable",
            _ if breaches.is_empty() => "free",
            followed if followed == breaches.len() => "followed",
            _ => "person",
        }
    }

    fn changed(&self, lines: &str) -> Tree {
        let change = |tree: Tree, line: &str| {
            let text = |path: &str| tree.text(path).unwrap().unwrap_or_default().to_string();
            let Some((path, (old, new))) =
                line.split_once(": ").and_then(|(path, it)| Some((path, it.split_once('⇒')?)))
            else {
                let (old, new) = line.split_once(" -> ").unwrap();
                return tree.edited([Edit::write(new, text(old)), Edit::remove(old)]);
            };
            let [old, new] = [old.trim_end(), new.trim_start()].map(|it| it.replace("\\n", "\n"));
            assert!(text(path).contains(&old), "{line}");
            let new = if old.is_empty() {
                format!("{}{new}\n", text(path))
            } else {
                text(path).replace(&old, &new.replace('§', &old))
            };
            tree.edited([Edit::write(path, new)])
        };
        lines.lines().filter(|line| !line.is_empty()).fold(self.tree.edited([]), change)
    }
}

fn cases(language: &str) {
    let text = std::fs::read_to_string(format!("{}/tests/follow/{language}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let sections = text[3..].split("\n== ").map(|section| section.split_once('\n').unwrap_or((section, "")));
    let (files, changes): (Vec<_>, Vec<_>) = sections.partition(|(title, _)| title.starts_with("path "));
    let files: Vec<_> = files.into_iter().map(|(title, text)| (&title[5..], format!("{text}\n"))).collect();
    let project = Project::new(files.iter().map(|(path, text)| (*path, &**text)));
    let verdicts = changes.iter().map(|(title, lines)| (*title, project.verdict(&project.changed(lines))));
    let wrong: Vec<_> = verdicts.filter(|(title, verdict)| !title.starts_with(verdict)).collect();
    assert!(
        wrong.is_empty(),
        "{}",
        wrong.iter().map(|(title, got)| format!("{title} (is {got})\n")).collect::<String>()
    );
}

#[test]
fn go() {
    cases("go");
}

#[test]
fn javascript() {
    cases("javascript");
}

#[test]
fn python() {
    cases("python");
}

#[test]
fn ruby() {
    cases("ruby");
}

#[test]
fn rust() {
    cases("rust");
}
