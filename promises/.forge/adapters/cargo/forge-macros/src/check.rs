//! Compares the recorded parts of locks with the files. It objects only where `cargo forge check` would.

use crate::repository::{join, Locks, Repository};
use crate::{bindings, manifest, report};
use forge_lock::rust::{Binding, Source, FILE_KEY, SCHEME};
use forge_lock::store::{Part, PartKind};

/// One way in which the files differ from a lock.
#[derive(Clone, PartialEq)]
pub struct Breach {
    /// Completes "locked test `name` …".
    pub summary: String,
    /// The place, and the lines that differ.
    pub detail: String,
    pub is_gone: bool,
}

impl Breach {
    pub fn new(summary: String) -> Self {
        Self { summary, detail: String::new(), is_gone: false }
    }
}

/// Whether every file that sealing read is as it was.
pub fn is_untouched(repository: &mut Repository, locks: &Locks) -> bool {
    // Each file must be read, so that a later change to it rebuilds the caller.
    let same =
        locks.read.iter().filter(|(path, digest)| repository.file(path).is_some_and(|file| file.digest == **digest));
    same.count() == locks.read.len()
}

/// The first breach of each lock that has one, by the lock's name.
pub fn breaches(repository: &mut Repository, locks: &Locks) -> Vec<(String, Breach)> {
    let record = &locks.record;
    // Digests of another scheme can be compared only by the binary, which recomputes them from the locked text.
    if record.scheme != SCHEME || is_untouched(repository, locks) {
        return Vec::new();
    }
    let verdicts: Vec<Option<Breach>> = record.parts.iter().map(|part| check_part(repository, locks, part)).collect();
    let manifest = manifest::Manifest::read(repository, &record.project);
    let ambient = new_ambient_code(repository, locks);
    let mut found = Vec::new();
    for lock in &record.locks {
        let broken = || lock.parts.iter().copied().chain(0..record.shared).filter(|part| verdicts[*part].is_some());
        let first = broken().find(|part| record.parts[*part].kind == PartKind::Test).or_else(|| broken().next());
        let breach = first.and_then(|part| verdicts[part].clone()).or_else(|| ambient.clone());
        if let Some(breach) = breach.or_else(|| manifest.unplugs(locks, lock).map(Breach::new)) {
            found.push((lock.name.clone(), breach));
        }
    }
    found
}

/// An item that runs unasked, added to a sealed file of an integration test.
fn new_ambient_code(repository: &mut Repository, locks: &Locks) -> Option<Breach> {
    let tests = join(&locks.record.project, "tests/");
    let is_code =
        |part: &&Part| matches!(part.kind, PartKind::Test | PartKind::Support) && part.file.starts_with(&tests);
    let mut paths: Vec<&str> = Vec::new();
    for part in locks.record.parts.iter().filter(is_code) {
        if !paths.contains(&part.file.as_str()) {
            paths.push(&part.file);
        }
    }
    paths.into_iter().filter(|_| locks.record.file.starts_with(&tests)).find_map(|path| {
        let file = repository.file(path).filter(|file| locks.read.get(path) != Some(&file.digest))?;
        let locked = repository.locked_file(locks, path)?;
        let (before, now) = (locked.source().ok()?, file.source().ok()?);
        let item = now.items.iter().find(|item| item.is_ambient() && before.named(&item.key).is_empty())?;
        Some(Breach::new(format!("would run beside `{}` in {path}, which is new and runs unasked", item.key)))
    })
}

fn check_part(repository: &mut Repository, locks: &Locks, part: &Part) -> Option<Breach> {
    let Part { kind, file: path, name, digest } = part;
    if *kind != PartKind::Data && !path.ends_with(".rs") {
        return None;
    }
    let gone = |summary| Some(Breach { is_gone: *kind == PartKind::Test, ..Breach::new(summary) });
    let Some(file) = repository.file(path) else {
        return gone(match kind {
            PartKind::Test => format!("is gone: {path} no longer exists"),
            _ => format!("needs {path}, which no longer exists"),
        });
    };
    if locks.read.get(path) == Some(&file.digest) {
        return None;
    }
    let locked = repository.locked_file(locks, path);
    if *kind == PartKind::Data {
        if file.digest == *digest || forge_lock::digest_before_checkout(&file.bytes) == Some(*digest) {
            return None;
        }
        let detail =
            locked.map_or_else(String::new, |locked| report::difference(path, 1, &locked.text(), &file.text()));
        return Some(Breach { detail, ..Breach::new(format!("reads {path}, which was changed")) });
    }
    let source = match file.source() {
        Ok(source) => source,
        Err(error) => return Some(Breach::new(format!("needs {path}, which does not parse at line {}", error.line))),
    };
    let before = locked.as_ref().and_then(|locked| locked.source().ok());
    if *kind == PartKind::Binding {
        return bindings::shadow(before?, source, path, &Binding::parse(name)?);
    }
    // A part that names no item of the locked text states a fact, which only the binary can work out again.
    if before.map_or(*kind != PartKind::Test, |before| before.named(name).is_empty()) {
        return None;
    }
    let Some(&first) = source.named(name).first() else {
        return gone(match kind {
            PartKind::Test => format!("is gone from {path}"),
            _ => format!("needs `{name}`, which is gone from {path}"),
        });
    };
    let (old, new) = (before.map(|before| text_of(before, name)), text_of(source, name));
    if old.as_ref() == Some(&new) || source.digest(name) == Some(*digest) {
        return None;
    }
    let summary = match kind {
        PartKind::Test => report::what_happened(before, source, name).to_owned(),
        _ if name == FILE_KEY => format!("is built under the attributes of {path}, which were changed"),
        _ => format!("depends on `{name}` in {path}, which was changed"),
    };
    let line = source.line_of(source.bytes(&source.items[first].tokens).start);
    Some(Breach { detail: report::difference(path, line, &old.unwrap_or_default(), &new), ..Breach::new(summary) })
}

/// The source that a digest covers.
fn text_of(source: &Source, key: &str) -> String {
    let mut text = String::new();
    for item in source.named(key).iter().map(|index| &source.items[*index]) {
        let mut tokens = item.tokens.clone();
        if let (Some(body), true) = (&item.body, key.starts_with("mod ")) {
            // The closing bracket of an inner attribute, or the module's opening brace.
            tokens.end = body.start;
            while source.at(tokens.end) == "#" && source.at(tokens.end + 1) == "!" {
                tokens.end = source.after(tokens.end + 2);
            }
        }
        let bytes = source.bytes(&tokens);
        let indented = source.text[..bytes.start].trim_end_matches([' ', '\t']).len();
        text.extend([&source.text[indented..bytes.end], "\n"]);
    }
    text
}
